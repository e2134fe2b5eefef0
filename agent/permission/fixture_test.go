package permission_test

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools/toolcall"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "5")
	os.Exit(m.Run())
}

const (
	home = "/home/u"
	root = home + "/proj"
)

// newTestPolicy returns a policy backed by a small in-memory file system.
func newTestPolicy(t testing.TB, mode config.Mode, allowRules, denyRules string) permission.Policy {
	fileSystem := fstest.MapFS{"etc/passwd": {}}
	for _, name := range []string{
		"go.mod", "go.lock", "README.md", "notes.txt", "my notes.txt", "package.json", ".env", ".env.example", ".gitignore", ".git/config",
		"src/main.go", "src/util.go", "docs/a.md", "docs/private/plan.md", "config/server.key", "node_modules/x/test.key",
	} {
		fileSystem[root[1:]+"/"+name] = &fstest.MapFile{}
	}
	targetsBySymlink := map[string]string{root + "/innocent": root + "/.env", root + "/out": "/etc"}
	return permission.Policy{
		Mode: mode, AllowRules: mustParseRules(t, allowRules), DenyRules: mustParseRules(t, denyRules), Root: root, Home: home,
		ReadableDirs:    []string{home + "/go/pkg/mod", home + "/.local/state/gantry/output"},
		PrivateDirs:     []string{home + "/.local/state/gantry", home + "/.config/gantry"},
		CheckSandbox:    func() error { return nil },
		IsGitConfigSafe: func(dir string) bool { return !strings.Contains(dir, "evil") },
		RunGit: func(_ string, args ...string) (string, error) {
			switch {
			case slices.Contains(args, "leak"), slices.Contains(args, "--include-untracked"):
				return "go.mod\x00.env\x00", nil
			case slices.Contains(args, "private"):
				return "docs/private/plan.md\x00", nil
			case slices.Contains(args, "nosuch"):
				return "", errors.New("fatal: ambiguous argument 'nosuch': unknown revision")
			}
			return "src/main.go\x00", nil
		},
		ResolvePath: func(name string) string {
			realPath := "/"
			for component := range strings.SplitSeq(name, "/") {
				if realPath = path.Join(realPath, component); targetsBySymlink[realPath] != "" {
					realPath = targetsBySymlink[realPath]
				}
			}
			return realPath
		},
		Glob: func(pattern string) []string {
			matches, _ := fs.Glob(fileSystem, pattern[1:])
			for i := range matches {
				matches[i] = "/" + matches[i]
			}
			return matches
		},
		WalkDir: func(dir string, visit fs.WalkDirFunc) error {
			return fs.WalkDir(fileSystem, path.Clean("./"+dir), func(name string, entry fs.DirEntry, err error) error {
				return visit(path.Join("/", name), entry, err)
			})
		},
	}
}

func mustParseRules(t testing.TB, line string) []permission.Rule {
	t.Helper()
	ruleTexts, err := permission.SplitRules(line)
	if err != nil {
		t.Fatal(err)
	}
	rules, err := permission.ParseRules(ruleTexts)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func newBashIntent(command string) toolcall.Intent {
	return toolcall.Intent{Tool: "bash", Effect: toolcall.EffectCommand, Command: command, Dir: root}
}

// formatOutcome formats verdict in the notation of testdata/commands.txt.
func formatOutcome(verdict permission.Verdict) string {
	if verdict.IsSandboxed {
		return verdict.Decision.String() + "+"
	}
	return verdict.Decision.String()
}

type errorReporter interface {
	Helper()
	Errorf(format string, args ...any)
}

// decideWithInvariantChecks returns Decide's verdict and asserts that it has a
// reason, that its spans are within the command, and that its suggested rules
// allow the call after a round trip through text.
func decideWithInvariantChecks(t errorReporter, intent toolcall.Intent, policy permission.Policy) permission.Verdict {
	t.Helper()
	verdict := permission.Decide(intent, policy)
	if verdict.Decision != permission.Allowed && verdict.Reason == "" {
		t.Errorf("%q: %s without a reason", intent.Command, verdict.Decision)
	}
	previousEnd := -1
	for _, span := range verdict.ApprovalSpans {
		if span[0] <= previousEnd || span[1] <= span[0] || span[1] > len(intent.Command) {
			t.Errorf("%q: invalid spans %v", intent.Command, verdict.ApprovalSpans)
		}
		previousEnd = span[1]
	}
	if verdict.Decision != permission.NeedsApproval {
		return verdict
	}
	texts, err := permission.SplitRules(strings.Join(verdict.SuggestedRules, ", "))
	suggestedRules, _ := permission.ParseRules(texts)
	policy.AllowRules = slices.Concat(policy.AllowRules, suggestedRules)
	if secondVerdict := permission.Decide(intent, policy); err != nil || secondVerdict.Decision != permission.Allowed {
		t.Errorf("%q in %s: with %q it is still %s: %s (%v)", intent.Command, policy.Mode, verdict.SuggestedRules, secondVerdict.Decision, secondVerdict.Reason, err)
	}
	return verdict
}

func newFileIntent(tool, path string) toolcall.Intent {
	intent := toolcall.Intent{Tool: tool, Effect: toolcall.EffectRead, Target: path, Paths: []string{path}}
	if !filepath.IsAbs(path) {
		intent.Paths[0] = filepath.Join(root, path)
	}
	if tool == "write_file" || tool == "replace_in_file" {
		intent.Effect = toolcall.EffectWrite
	}
	return intent
}

func newCheckIntent(command string) toolcall.Intent {
	return toolcall.Intent{Tool: "run_check", Effect: toolcall.EffectCommand, Command: command, Dir: root}
}

func newDownloadIntent(url string) toolcall.Intent {
	return toolcall.Intent{Tool: "download_url", Effect: toolcall.EffectWeb, URL: url}
}

func newMCPIntent(name string, isReadOnly bool) toolcall.Intent {
	return toolcall.Intent{Tool: name, Effect: toolcall.EffectExternal, IsReadOnly: isReadOnly}
}

type commandCase struct {
	policy            permission.Policy
	expected, command string
}

func mustLoadCommandCases(t testing.TB) []commandCase {
	data, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	var testCases []commandCase
	var policy permission.Policy
	for line := range strings.SplitSeq(string(data), "\n") {
		switch firstField, remainder, _ := strings.Cut(line, " "); firstField {
		case "", "#":
		case "==":
			parts := append(strings.SplitN(remainder, " | ", 3), "", "")
			policy = newTestPolicy(t, config.Mode(parts[0]), parts[1], parts[2])
		default:
			testCases = append(testCases, commandCase{policy, firstField, strings.ReplaceAll(strings.TrimSpace(remainder), "⏎", "\n")})
		}
	}
	return testCases
}
