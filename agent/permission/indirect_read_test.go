package permission_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Only the git listings that Decide requests run, never the commands under
// test.
func TestGitCommandsInRepositoryWithTrackedSecret(t *testing.T) {
	dir := filepath.Join(fspath.RealPath(t.TempDir()), "my [repo]")
	mustSucceed(t, os.MkdirAll(dir+"/src", 0o755))
	runGit := func(_ string, args ...string) (string, error) {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1"}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if stderr.Len() > 0 && err != nil {
			err = fmt.Errorf("%w: %s", err, &stderr)
		}
		return string(output), err
	}
	mustRunGit := func(args ...string) { _, err := runGit(dir, args...); mustSucceed(t, err) }
	mustWriteFile := func(name, text string) { mustSucceed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	mustRunGit("init")
	mustWriteFile(".env", "KEY=1\n")
	mustWriteFile("src/a.go", "one\n")
	mustRunGit("add", ".")
	mustRunGit("commit", "-m", "first")
	mustWriteFile("src/a.go", "two\n")
	mustRunGit("commit", "-am", "second")
	mustWriteFile(".env", "KEY=2\n")
	mustRunGit("stash")
	mustWriteFile("src/a.go", "three\n")
	mustSucceed(t, os.Symlink("../.env", dir+"/src/link.txt"))

	policy := permission.Policy{Root: dir, Home: home, IsGitConfigSafe: func(string) bool { return true }, RunGit: runGit}
	for expected, commands := range map[string][]string{
		"allow": {"git diff", "git diff --check", "git diff -U1 --color HEAD~1 -- src", "git show", "git show --stat -p --format=%h", "git log -p -1", "git log -p --graph --oneline -- src",
			"git log -p -n 1", "cd src && git log -p a.go", "git -C src log -p -- .", "git log --stat", "git grep -n three", "git grep -c absent", "git stash show", "git diff HEAD~9", "git log -L1,1:src/a.go", "git log -p --follow src/a.go",
			"git show HEAD:src/a.go", "cat src/*.go", "grep -r x src", "rg x"},
		"ask": {"git show HEAD~1", "git log -p", "git log -p --graph --oneline", "git log -pS KEY", "git grep KEY", "git grep -nh KEY HEAD", "git stash show -p", "cd src && git show HEAD~1",
			"git diff stash", "git log -p -1 -- '*v'", "git log -p stash --not HEAD", "git log -p -- '*v'", "git log -p -- ':!src'", "cd src && git log -p ..", "git log -L1,1:.env", "git show --stat -p HEAD~1", "cat src/*", "cat .e?v", "grep -r x .", "grep -R x src", "find src -name '*.txt' | xargs cat"},
	} {
		for _, command := range commands {
			verdict := decideWithInvariantChecks(t, toolcall.Intent{Tool: "bash", Effect: toolcall.EffectCommand, Command: command, Dir: dir}, policy)
			if formatOutcome(verdict) != expected || expected == "ask" && !strings.Contains(verdict.Reason, "secrets") {
				t.Errorf("%s: %s: %s", command, formatOutcome(verdict), verdict.Reason)
			}
		}
	}

	// An unknown git flag needs a rule or the sandbox, and neither allows a secret.
	policy.Mode, policy.CheckSandbox = config.ModeAuto, func() error { return nil }
	for _, policy.AllowRules = range [][]permission.Rule{nil, mustParseRules(t, "bash(git *)")} {
		for command, expected := range map[string]string{
			"git diff --ignore-submodules": "allow+", "git diff --output=mark": "allow+", "git status -v": "allow+",
			"git show --ignore-submodules HEAD~1": "ask+", "git log --patch-with-stat": "ask+", "git diff --anchored x stash": "ask+",
			"git diff $(git rev-parse stash)": "ask+", "git -p diff stash": "ask+",
		} {
			if verdict := decideWithInvariantChecks(t, toolcall.Intent{Tool: "bash", Effect: toolcall.EffectCommand, Command: command, Dir: dir}, policy); formatOutcome(verdict) != expected {
				t.Errorf("%s: %s: %s", command, formatOutcome(verdict), verdict.Reason)
			}
		}
	}
	if _, err := os.Stat(dir + "/mark"); err == nil {
		t.Error("evaluating a command wrote a file")
	}
}
