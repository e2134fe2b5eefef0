package e2etest

import (
	"fmt"
	"regexp"
	"strings"
)

func waitForScreen(s *scenario, isNegated bool, args []string) {
	waitForMatch(s, "(?m)"+strings.Join(args, " "), s.terminal.Text, !isNegated)
}

func waitForIdle(s *scenario, _ []string) {
	waitForScreen(s, true, []string{`^── [⠀-⣿] |esc stop`})
}

func printScreen(s *scenario, args []string) {
	if len(args) > 0 {
		fmt.Fprint(s.Stdout(), s.terminal.RawOutput())
	} else {
		fmt.Fprint(s.Stdout(), s.terminal.Text())
	}
}

func waitForRawOutput(s *scenario, args []string) {
	waitForMatch(s, args[0], s.terminal.RawOutput, true)
}

func waitForMatch(s *scenario, expression string, readText func() string, shouldMatch bool) {
	pattern, err := regexp.Compile(expression)
	s.Check(err)
	s.Check(s.terminal.WaitUntil(expression, func() bool { return pattern.MatchString(readText()) == shouldMatch }))
}
