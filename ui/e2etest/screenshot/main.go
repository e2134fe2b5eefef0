// Screenshot generates the README image. It runs the demo on a pseudo-terminal
// until the first approval prompt and writes that screen as SVG.
//
// Usage: screenshot PROGRAM FILE
package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"gantry/ui/e2etest"
)

const terminalWidth, initialHeight = 100, 60

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: screenshot PROGRAM FILE")
		os.Exit(2)
	}
	screen, err := captureScreen(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], renderSVG(screen, terminalWidth), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

// captureScreen returns the styled screen at the demo's first approval prompt,
// with the terminal resized to fit it.
func captureScreen(programPath string) (string, error) {
	cmd := exec.Command(programPath, "demo")
	cmd.Env = append(os.Environ(), "TERM=xterm-256color", "COLORTERM=truecolor", "NO_COLOR=")
	terminal, err := e2etest.StartTerminal(cmd, terminalWidth, initialHeight)
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	if err := waitForStableText(terminal, "stray dashes"); err != nil {
		return "", err
	}
	if err := cmp.Or(terminal.SendInput("\r"), waitForStableText(terminal, "Allow this edit")); err != nil {
		return "", err
	}
	compactedText := regexp.MustCompile(`\n{3,}`).ReplaceAllString(terminal.Text(), "\n\n")
	err = cmp.Or(terminal.Resize(terminalWidth, strings.Count(compactedText, "\n")), waitForStableText(terminal, "Allow this edit"))
	return terminal.StyledText(), err
}

// waitForStableText waits for text, then for a prompt's input delay to pass.
func waitForStableText(terminal *e2etest.Terminal, text string) error {
	err := terminal.WaitUntil(text, func() bool { return strings.Contains(terminal.Text(), text) })
	time.Sleep(time.Second)
	return err
}
