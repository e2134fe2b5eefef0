package permission_test

import (
	"slices"
	"strings"
	"testing"

	"gantry/agent/permission"
	"gantry/config"
)

func TestSplitRules(t *testing.T) {
	actual, err := permission.SplitRules(` Bash(echo a, b),run_check, write_file({a,b}/**), bash("echo ')'\nls"), download_url(https://Go.dev/), run_check, `)
	expected := []string{"bash(echo a, b)", "run_check", "write_file({a,b}/**)", `bash("echo ')'\nls")`, "download_url(go.dev)"}
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("%q, %v", actual, err)
	}
}

func TestInvalidRuleErrorNamesCause(t *testing.T) {
	for rule, expected := range map[string]string{
		"":                       "names no tool",
		"go test *":              "bash(go test *)",
		"bash(ls":                "closing parenthesis",
		"bash()":                 "bash alone",
		"read_file([a)":          "glob",
		"download_url(go.dev/x)": "host",
		"mcp__db(x)":             "no pattern",
	} {
		if _, err := permission.ParseRule(rule); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: %v", rule, err)
		}
	}
}

func TestMultilineQuotedCommandRuleRoundTrips(t *testing.T) {
	intent := newBashIntent("python3 -c 'print(\"a, b)\")\nprint(2)' \"$(date)\"\nmake")
	savedRules := permission.Decide(intent, newTestPolicy(t, config.ModeAsk, "", "")).SuggestedRules
	line := strings.Join(savedRules, ", ")
	if verdict := permission.Decide(intent, newTestPolicy(t, config.ModeAsk, line, "")); verdict.Decision != permission.Allowed || strings.Contains(line, "\n") {
		t.Errorf("%q: %s", savedRules, verdict.Decision)
	}
}

func FuzzRule(f *testing.F) {
	for _, seed := range []string{"bash(go test *)", "bash(a\n'b)')", `bash("a" b)`, "write_file(docs/**)", "download_url(*.go.dev)", "mcp__a__*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := permission.ParseRule(text)
		if err != nil {
			return
		}
		line := rule.String()
		if actual, err := permission.SplitRules(line + ", job, " + line); err != nil || actual[0] != line || len(actual) > 2 || strings.ContainsAny(line, "\r\n") {
			t.Errorf("%q is written as %q and read as %q: %v", text, line, actual, err)
		}
	})
}
