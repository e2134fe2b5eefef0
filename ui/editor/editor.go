// Package editor suspends the UI to run the user's editor or pager.
package editor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/term"

	"gantry/ui/termtext"
)

// OpenFile opens path in $VISUAL or $EDITOR, at line if line is positive.
func OpenFile(path string, line int, onExit func(error) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		// An absolute path cannot be parsed as an option.
		path, err := filepath.Abs(path)
		if err != nil {
			return onExit(err)
		}
		editor := findEditor()
		return editor.runInTerminal(editor.buildCommand(editor.buildArguments(path, line)...), onExit)
	}
}

// EditText opens text in the editor, in a private temporary file whose name
// ends in suffix. A final newline that the editor added is removed. On error,
// onExit receives the original text.
func EditText(text, suffix string, onExit func(string, error) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		// A dedicated directory also collects the editor's swap and backup files.
		dir, err := os.MkdirTemp("", "gantry-")
		if err != nil {
			return onExit(text, err)
		}
		path := filepath.Join(dir, "edit"+strings.ReplaceAll(suffix, "/", "-"))
		readResult := func(err error) tea.Msg {
			defer os.RemoveAll(dir)
			data, readErr := os.ReadFile(path)
			if err = cmp.Or(err, readErr); err != nil {
				return onExit(text, err)
			}
			editedText := string(data)
			if trimmedText, ok := strings.CutSuffix(editedText, "\n"); ok && !strings.HasSuffix(text, "\n") {
				editedText = strings.TrimSuffix(trimmedText, "\r")
			}
			return onExit(editedText, nil)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return readResult(err)
		}
		return OpenFile(path, 0, readResult)()
	}
}

// ShowInPager shows text in $PAGER, with escape sequences removed.
func ShowInPager(text string, onExit func(error) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		pager := program{"PAGER", cmp.Or(readCommandVariable("PAGER"), findInstalledProgram("less", "more"))}
		cmd := pager.buildCommand()
		cmd.Stdin = strings.NewReader(termtext.Sanitize(text))
		// Disable less -F, which exits on short text before the user can read it.
		cmd.Env = append(os.Environ(), "LESS="+os.Getenv("LESS")+" -+F")
		return pager.runInTerminal(cmd, onExit)
	}
}

// program is a shell command, and the environment variable that configures it.
type program struct{ variableName, script string }

func findEditor() program {
	if visualCommand := readCommandVariable("VISUAL"); visualCommand != "" {
		return program{"VISUAL", visualCommand}
	}
	return program{"EDITOR", cmp.Or(readCommandVariable("EDITOR"), findInstalledProgram("nano", "vim", "vi"))}
}

// readCommandVariable returns the value of variableName as shell source. The
// absolute path of an existing file is quoted, since it may contain spaces.
func readCommandVariable(variableName string) string {
	value := strings.TrimSpace(os.Getenv(variableName))
	if _, err := os.Stat(value); err == nil && filepath.IsAbs(value) {
		return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return value
}

// findInstalledProgram returns the first of names in PATH, or the last name.
func findInstalledProgram(names ...string) string {
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return names[len(names)-1]
}

// buildArguments returns the editor-specific arguments that open path at line.
// GUI editors get --wait, since they otherwise exit before the file is saved.
func (p program) buildArguments(path string, line int) []string {
	containsWord := func(names ...string) bool {
		return slices.ContainsFunc(strings.Fields(p.script), func(word string) bool {
			return slices.Contains(names, filepath.Base(strings.Trim(word, `'"`)))
		})
	}
	location := path
	if line > 0 {
		location = fmt.Sprintf("%s:%d", path, line)
	}
	var waitFlags []string
	if !containsWord("--wait", "-w") {
		waitFlags = []string{"--wait"}
	}
	switch {
	case containsWord("code", "code-insiders", "codium", "cursor", "windsurf"):
		return append(waitFlags, "--goto", location)
	case containsWord("subl", "zed"):
		return append(waitFlags, location)
	case containsWord("hx", "helix"):
		return []string{location}
	case line > 0 && containsWord("vi", "vim", "nvim", "gvim", "mvim", "nano", "pico", "emacs", "emacsclient", "micro", "kak", "joe", "mg"):
		return []string{fmt.Sprintf("+%d", line), path}
	}
	return []string{path}
}

// buildCommand passes p.script to the shell as source, and args as literal
// parameters. The shell traps SIGINT, so that only the program handles Ctrl+C.
func (p program) buildCommand(args ...string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", "trap : INT; " + p.script + ` "$@"`, "sh"}, args...)...)
}

func (p program) runInTerminal(cmd *exec.Cmd, onExit func(error) tea.Msg) tea.Msg {
	if cmd.Stdin == nil && term.IsTerminal(os.Stdin.Fd()) {
		cmd.Stdin = os.Stdin // by default, Bubble Tea passes its wrapped reader, for which exec creates a pipe
	}
	return tea.ExecProcess(cmd, func(err error) tea.Msg {
		const exitCodeNotFound = 127
		if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && exitErr.ExitCode() == exitCodeNotFound {
			err = fmt.Errorf("%s was not found; set %s to an installed program", p.script, p.variableName)
		} else if err != nil {
			err = fmt.Errorf("%s failed: %w", p.script, err)
		}
		return onExit(err)
	})()
}
