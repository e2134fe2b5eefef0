package permission_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools/toolcall"
)

func TestVerdictsByMode(t *testing.T) {
	for _, testCase := range []struct {
		intent   toolcall.Intent
		expected string // the outcomes in strict, ask, edit, auto, plan and yolo mode
	}{
		{newFileIntent("read_file", "go.mod"), "ask allow allow allow allow allow"},
		{newFileIntent("search_files", "."), "ask allow allow allow allow allow"},
		{toolcall.Intent{Tool: "git_diff", Effect: toolcall.EffectRead}, "ask allow allow allow allow allow"},
		{newFileIntent("read_file", home+"/go/pkg/mod/x/y.go"), "ask allow allow allow allow allow"},
		{newFileIntent("read_file", "/etc/hosts"), "ask ask ask ask ask allow"},
		{newFileIntent("read_file", root+"2/x"), "ask ask ask ask ask allow"},
		{newFileIntent("read_file", ".env"), "ask ask ask ask ask allow"},
		{toolcall.Intent{Tool: "read_file", Effect: toolcall.EffectRead, UnresolvedPath: root + "/.env", Paths: []string{root + "/a"}}, "ask ask ask ask ask allow"},
		{newFileIntent("write_file", "a [1].go"), "ask ask allow allow deny allow"},
		{newFileIntent("replace_in_file", ".github/ci.yml"), "ask ask allow allow deny allow"},
		{newFileIntent("write_file", "/tmp/x"), "ask ask ask ask deny allow"},
		{newFileIntent("write_file", ".git/config"), "ask ask ask ask deny allow"},
		{newFileIntent("write_file", "sub/.gantry/config.toml"), "ask ask ask ask deny allow"},
		{newFileIntent("replace_in_file", ".env"), "ask ask ask ask deny allow"},
		{newBashIntent("make"), "ask ask ask allow+ deny allow"},
		{newCheckIntent("make check"), "ask ask ask allow+ deny allow"},
		{newDownloadIntent("https://pkg.go.dev/os"), "ask ask ask ask ask allow"},
		{newDownloadIntent("http://[::1]:8080/"), "ask ask ask ask ask allow"},
		{toolcall.Intent{Tool: "web_search", Effect: toolcall.EffectWeb}, "ask ask ask ask ask allow"},
		{newMCPIntent("mcp__db__query", true), "ask ask ask ask ask allow"},
		{newMCPIntent("mcp__db__drop", false), "ask ask ask ask deny allow"},
		{toolcall.Intent{Tool: "job", Effect: toolcall.EffectNone}, "allow allow allow allow allow allow"},
	} {
		var actual []string
		for _, mode := range config.ListModes() {
			actual = append(actual, formatOutcome(decideWithInvariantChecks(t, testCase.intent, newTestPolicy(t, mode, "", ""))))
		}
		if strings.Join(actual, " ") != testCase.expected {
			t.Errorf("%+v: %v, expected %s", testCase.intent, actual, testCase.expected)
		}
	}
}

func TestAllowRules(t *testing.T) {
	for _, testCase := range []struct {
		rule      string
		intent    toolcall.Intent
		isCovered bool
	}{
		{"write_file(docs/**)", newFileIntent("replace_in_file", "docs/a/b.md"), true},
		{"replace_in_file(docs/)", newFileIntent("write_file", "docs/a.md"), true},
		{"write_file(docs/**)", newFileIntent("write_file", "docs2/a.md"), false},
		{"write_file(*.md)", newFileIntent("write_file", "docs/a.md"), false},
		{"write_file(**)", newFileIntent("write_file", "/opt/x"), false},
		{"write_file(out/**)", newFileIntent("write_file", "/etc/passwd"), false},
		{"write_file(~/notes/**)", newFileIntent("write_file", home+"/notes/x"), true},
		{"write_file, write_file(**), write_file(.*/**)", newFileIntent("write_file", ".git/config"), false},
		{"write_file(.git/hooks/*)", newFileIntent("write_file", ".git/hooks/pre-commit"), true},
		{"write_file(~/**)", newFileIntent("write_file", home+"/.config/gantry/config.toml"), false},
		{"write_file(~/**)", newFileIntent("write_file", home+"/.local/state/gantry/output/1"), false},
		{"read_file, read_file(**), read_file(config)", newFileIntent("read_file", "config/server.key"), false},
		{"read_file(**/.env*)", newFileIntent("read_file", "a/.env.local"), true},
		{"read_file(~/**)", newFileIntent("read_file", home+"/.aws/config"), false},
		{"read_file(~/**)", newFileIntent("read_file", home+"/.config/gantry/keys.toml"), false},
		{"read_file(~/.ssh/**)", newFileIntent("read_file", home+"/.ssh/config"), true},
		{"read_file(/opt/**)", newFileIntent("search_files", "/opt"), true},
		{"list_files(/opt/**)", newFileIntent("read_file", "/opt/x"), false},
		{"run_check", newCheckIntent("npm run lint && npm test > log"), true},
		{"run_check", newCheckIntent("rm -rf dist && npm test"), false},
		{"run_check", newBashIntent("npm test"), false},
		{"bash(go vet *), bash(go test *)", newCheckIntent("go vet ./... && go test ./..."), true},
		{"download_url(Pkg.Go.Dev)", newDownloadIntent("https://PKG.go.dev.:443/os"), true},
		{"download_url(*.go.dev)", newDownloadIntent("https://pkg.go.dev/"), true},
		{"download_url(go.dev)", newDownloadIntent("https://go.dev.example.com/"), false},
		{"download_url(go.dev)", newDownloadIntent("https://go.dev@example.com/"), false},
		{"download_url(localhost:3000)", newDownloadIntent("http://localhost:22/"), false},
		{"mcp__db", newMCPIntent("mcp__db__query", false), true},
		{"mcp__db__get_*", newMCPIntent("mcp__db__get_row", false), true},
		{"mcp__db, mcp__db2__que", newMCPIntent("mcp__db2__query", false), false},
	} {
		if verdict := decideWithInvariantChecks(t, testCase.intent, newTestPolicy(t, config.ModeAsk, testCase.rule, "")); (verdict.Decision == permission.Allowed) != testCase.isCovered {
			t.Errorf("%s on %+v: %s", testCase.rule, testCase.intent, verdict.Decision)
		}
	}
}

func TestSuggestedRuleForEdit(t *testing.T) {
	for path, expected := range map[string]string{
		"src/main.go": "src/**", "main.go": "*.go", "build.sh": "build.sh", "tsconfig.json": "tsconfig.json", "Makefile": "Makefile",
		".github/workflows/ci.yml": ".github/workflows/ci.yml", "web/.husky/pre-push": "web/.husky/pre-push", "/opt/x/a.go": "/opt/x/a.go",
	} {
		if verdict := decideWithInvariantChecks(t, newFileIntent("write_file", path), newTestPolicy(t, config.ModeAsk, "", "")); !slices.Equal(verdict.SuggestedRules, []string{"write_file(" + expected + ")"}) {
			t.Errorf("%s: %q", path, verdict.SuggestedRules)
		}
	}
}

func TestDenyOverridesAllowInEveryMode(t *testing.T) {
	for _, testCase := range []struct {
		rule   string
		intent toolcall.Intent
	}{
		{"bash", newBashIntent("ls")},
		{"bash(*)", newBashIntent("ls")},
		{"bash(make *)", newCheckIntent("make check")},
		{"read_file(docs)", newFileIntent("search_files", "docs/a.md")},
		{"read_file(*.md)", newFileIntent("git_diff", "docs/A.MD")},
		{"read_file(out/**)", newFileIntent("read_file", "/etc/passwd")},
		{"read_file(go.mod)", newFileIntent("replace_in_file", "go.mod")},
		{"write_file", newFileIntent("replace_in_file", "go.mod")},
		{"replace_in_file(go.mod)", newBashIntent("echo > go.mod")},
		{"download_url(*.example.com)", newDownloadIntent("https://A.Example.com/")},
		{"download_url(example.com)", newDownloadIntent("https://www.example.com/")},
		{"mcp__db", newMCPIntent("mcp__db__query", true)},
		{"run_agent", toolcall.Intent{Tool: "run_agent", Effect: toolcall.EffectNone}},
	} {
		for _, mode := range config.ListModes() {
			if verdict := decideWithInvariantChecks(t, testCase.intent, newTestPolicy(t, mode, testCase.rule, testCase.rule)); verdict.Decision != permission.Denied || !strings.Contains(verdict.Reason, testCase.rule) {
				t.Errorf("%s in %s: %s: %s", testCase.rule, mode, verdict.Decision, verdict.Reason)
			}
		}
	}
}

func TestProjectInsideStateDirIsNotPrivate(t *testing.T) {
	policy := newTestPolicy(t, config.ModeEdit, "", "")
	worktreesDir := policy.PrivateDirs[0] + "/worktrees"
	policy.Root = worktreesDir + "/one"
	if verdict := decideWithInvariantChecks(t, newFileIntent("write_file", policy.Root+"/a.go"), policy); verdict.Decision != permission.Allowed || policy.IsSecretPath(policy.Root+"/a.go") {
		t.Errorf("project file: %s", verdict.Reason)
	}
	if !policy.IsSecretPath(worktreesDir + "/two/a.go") {
		t.Error("another worktree in the state directory is not secret")
	}
}

func TestIsSecretPath(t *testing.T) {
	policy := newTestPolicy(t, config.ModeAsk, "read_file, read_file(.env.test)", "read_file(docs/private), search_files(*.csv)")
	for path, expected := range map[string]bool{
		"go.mod": false, ".env": true, ".env.test": false, ".env.example": false,
		"docs/private/a/b": true, "docs/privateer": false, "a/b.csv": true, "../.aws/config": true,
	} {
		if policy.IsSecretPath(filepath.Join(root, path)) != expected {
			t.Errorf("%s: expected %v", path, expected)
		}
	}
}

func BenchmarkIsSecretPath(b *testing.B) {
	for name, denyRules := range map[string]string{"no rules": "", "two rules": "read_file(docs/private), read_file(*.csv)"} {
		b.Run(name, func(b *testing.B) {
			policy := newTestPolicy(b, config.ModeAsk, "", denyRules)
			b.ReportAllocs()
			for b.Loop() {
				policy.IsSecretPath(root + "/src/server/handler.go")
			}
		})
	}
}
