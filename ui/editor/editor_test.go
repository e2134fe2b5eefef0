package editor

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

type resultMsg struct {
	text string
	err  error
}

// testModel runs one command, and quits with its result.
type testModel struct {
	cmd    tea.Cmd
	result resultMsg
}

func (m *testModel) Init() tea.Cmd  { return m.cmd }
func (m *testModel) View() tea.View { return tea.NewView("") }

func (m *testModel) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if result, ok := msg.(resultMsg); ok {
		m.result = result
		return m, tea.Quit
	}
	return m, nil
}

func runCommand(t *testing.T, cmd tea.Cmd) resultMsg {
	model := &testModel{cmd: cmd}
	if _, err := tea.NewProgram(model, tea.WithInput(strings.NewReader("")), tea.WithOutput(io.Discard)).Run(); err != nil {
		t.Fatal(err)
	}
	return model.result
}

func newEditResult(text string, err error) tea.Msg { return resultMsg{text, err} }
func newExitResult(err error) tea.Msg              { return resultMsg{err: err} }

func TestEditText(t *testing.T) {
	tempDir := t.TempDir()
	t.Setenv("TMPDIR", tempDir)
	t.Setenv("VISUAL", "")
	for _, testCase := range []struct{ editor, text, expected, expectedError string }{
		{`printf '\tb\n' >>`, "a", "a\tb", ""},
		{`printf 'b\n' >>`, "a\n", "a\nb\n", ""},
		{`f() { ls -l "$1" | cut -c1-10 >"$1"; echo "${1##*.}" >>"$1"; }; f`, "", "-rw-------\ngo", ""},
		{`f() { echo lost >"$1"; exit 1; }; f`, "original", "original", "exit status 1"},
		{`2>/dev/null ./no-such-editor`, "original", "original", "set EDITOR"},
	} {
		t.Setenv("EDITOR", testCase.editor)
		actual := runCommand(t, EditText(testCase.text, ".go", newEditResult))
		if actual.text != testCase.expected || (actual.err != nil) != (testCase.expectedError != "") || actual.err != nil && !strings.Contains(actual.err.Error(), testCase.expectedError) {
			t.Errorf("%s: got %q, %v", testCase.editor, actual.text, actual.err)
		}
	}
	if entries, _ := os.ReadDir(tempDir); len(entries) > 0 {
		t.Errorf("temporary files were not removed: %v", entries)
	}
}

func TestPathIsNotInterpretedByShell(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	script := filepath.Join(dir, "it's my", "vim")
	_ = os.Mkdir(filepath.Dir(script), 0o700)
	if err := os.WriteFile(script, []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >args"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("VISUAL", script)
	const name = "-c $(echo x) 'y'"
	err := runCommand(t, OpenFile(name, 7, newExitResult)).err
	if actual, _ := os.ReadFile("args"); string(actual) != "+7\n"+filepath.Join(dir, name)+"\n" || err != nil {
		t.Errorf("got %q, %v", actual, err)
	}
}

func TestBuildArguments(t *testing.T) {
	for script, expected := range map[string][]string{
		"code":           {"--wait", "--goto", "/f:3"},
		"/bin/subl -w":   {"/f:3"},
		"emacs -nw":      {"+3", "/f"},
		"unknown-editor": {"/f"},
	} {
		if actual := (program{script: script}).buildArguments("/f", 3); !slices.Equal(actual, expected) {
			t.Errorf("%s: got %q", script, actual)
		}
	}
}

func TestShowInPagerStripsEscapeSequences(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PAGER", "head -n 1 >output")
	err := runCommand(t, ShowInPager("one\x1b]0;title\a\n"+strings.Repeat("more\n", 100_000), newExitResult)).err
	if actual, _ := os.ReadFile("output"); string(actual) != "one\n" || err != nil {
		t.Errorf("got %q, %v", actual, err)
	}
}
