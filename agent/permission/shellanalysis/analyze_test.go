package shellanalysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gantry/agent/permission/shellanalysis"
)

func newTestConfig() shellanalysis.Config {
	return shellanalysis.Config{
		Dir: "/p", RepositoryRoot: "/p", Home: "/home/u", SkipInvocations: true,
		ResolvePath: func(path string) string { return path },
		Glob:        func(string) []string { return nil },
	}
}

func formatEffect(effect shellanalysis.Effect) string {
	switch effect := effect.(type) {
	case shellanalysis.ProgramCall:
		return fmt.Sprint("run ", effect.Name, effect.Hazard.PathWords)
	case shellanalysis.FileAccess:
		return fmt.Sprint([]string{"list ", "read ", "write "}[effect.Access], effect.Paths)
	case shellanalysis.TreeRead:
		return fmt.Sprint("tree ", effect.Roots)
	case shellanalysis.ShellOperation:
		return fmt.Sprint("shell opaque=", effect.IsOpaque)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", effect), "shellanalysis.")
}

// The scripts are only analyzed, never executed.
func TestAnalyzeReportsEffectsInSourceOrder(t *testing.T) {
	for script, expected := range map[string][]string{
		"cd a && make > log": {"list [{/p/a /p/a}]", "write [{/p/a/log /p/a/log}]", "run make[]"},
		"cat $1":             {"read []", "run cat[]"},
		"grep -r x src":      {"read [{/p/src /p/src}]", "tree [/p/src]", "ReadOnlyCall"},
		"sh -c 'rm -r ~'":    {"CriticalErasure", "run rm[rm]"},
		"git status":         {"GitRead"},
		"PATH=. eval $1":     {"shell opaque=false", "shell opaque=true"},

		strings.Repeat("( ", 100) + "ls" + strings.Repeat(" )", 100): {"LimitExceeded"},
	} {
		var actual []string
		for _, effect := range shellanalysis.Analyze(script, newTestConfig()) {
			actual = append(actual, formatEffect(effect))
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%.40q: actual %q, expected %q", script, actual, expected)
		}
	}
}

func TestAnalyzeStopsWhenIterationEnds(t *testing.T) {
	config := newTestConfig()
	config.ResolvePath = func(path string) string {
		t.Errorf("resolved %s after the iteration ended", path)
		return path
	}
	for origin := range shellanalysis.Analyze("make; cat a", config) {
		if expected := (shellanalysis.Span{0, 4}); origin.Span != expected {
			t.Errorf("actual span %v, expected %v", origin.Span, expected)
		}
		break
	}
}
