package sandbox_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/fspath"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

func TestSandboxWritesOnlyToAllowedPaths(t *testing.T) {
	baseDir := filetest.CreateTempDir(t, "project/.git/config", "", "project/.gantry/config.toml", "", "project/lib/.git", "gitdir: ../.git/modules/lib",
		"project/node_modules/x/.git/config", "", "project/bare/HEAD", "", "project/bare/objects/o", "", "project/bare/refs/r", "")
	r := newSandboxedRunner(t, shell.Options{Root: baseDir + "/project", CacheDir: baseDir + "/cache"})
	_ = os.Symlink(baseDir, baseDir+"/project/out")
	mustSucceed(t, r, shell.Command{IsSandboxed: true, Script: `echo 1 >made && echo 2 >"$TMPDIR/kept" && echo 3 >"$XDG_CACHE_HOME/cached" && ! [ -w /proc/sys/kernel/core_pattern ]`})
	if o := mustRunSandboxed(t, r, `cat made "$TMPDIR/kept" ../cache/cached`); o.Stdout.Text != "1\n2\n3\n" || o.HasSandboxDenial() {
		t.Error(o)
	}
	for _, script := range []string{
		"touch ../outside", "touch out/outside", "echo x >.git/config", "touch .git/hook", "mv .git moved", "ln .git/config link",
		"echo x >.gantry/config.toml", "echo x >lib/.git", "mv lib/.git lib/moved", "touch node_modules/x/.git/hook", "touch bare/config",
	} {
		if o := mustRunSandboxed(t, r, script); o.IsSuccess() || !o.HasSandboxDenial() && !strings.HasPrefix(script, "ln") {
			t.Errorf("%s: %v", script, o)
		}
	}
	if o := mustRunSandboxed(t, r, "echo plain failure >&2; false"); o.HasSandboxDenial() {
		t.Error("an ordinary failure is reported as a sandbox denial")
	}
	r.Close()
	if fspath.Exists(baseDir + "/outside") {
		t.Error("files were left outside the project")
	}
}

func TestSandboxHidesSecrets(t *testing.T) {
	homeDir := filetest.CreateTempDir(t)
	t.Setenv("HOME", homeDir)
	t.Setenv("DEPLOY_TOKEN", "private-content")
	t.Setenv("DATABASE_URL", "postgres://me:private-content@localhost/db")
	t.Setenv("PLAIN", "open")
	filetest.WriteFiles(t, homeDir, ".ssh/id_ed25519", "private-content", ".netrc", "private-content", "state/sessions/s", "private-content", "state/output/out", "open", "linked", "private-content", "notes", "open",
		"p/.env", "private-content", "p/.gantry/.env", "private-content", "p/.gitignore", "deep", "p/deep/er/.env.local", "private-content", "p/.env.example", "open", "p/node_modules/x/test.key", "open")
	_ = os.Symlink("../linked", homeDir+"/p/.env.test")
	_ = os.Symlink(os.DevNull, homeDir+"/.bash_history")
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/p", HiddenPaths: []string{homeDir + "/state", homeDir + "/absent"}, OutputDir: homeDir + "/state/output"})
	assertSecretsHidden := func() {
		t.Helper()
		if o := mustRunSandboxed(t, r, `env; find ~ -type f -exec cat {} +; cat .env.test`); strings.Contains(o.String(), "private-content") || strings.Count(o.Stdout.Text, "open") < 4 {
			t.Errorf("a secret is readable, or a public file is not: %q", mustRunSandboxed(t, r, "grep -r -e private-content -e open ~; env | grep private-content"))
		}
	}
	assertSecretsHidden()
	mustSucceed(t, r, shell.Command{Script: "echo >/dev/null", IsSandboxed: true})
	filetest.WriteFiles(t, homeDir, "p/later/.env", "private-content")
	mustRunSandboxed(t, r, "echo lost >.env; mv deep node_modules/x/; chmod 0 later")
	assertSecretsHidden()
	if text, _ := os.ReadFile(homeDir + "/p/.env"); string(text) != "private-content" || fspath.Exists(homeDir+"/absent") {
		t.Errorf(".env contains %q, or a mount point was created", text)
	}
}

func TestSandboxQuarantinesNewControlPaths(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	r := newSandboxedRunner(t, shell.Options{})
	root := r.root
	mustRunSandboxed(t, r, "true")
	if entries, _ := os.ReadDir(root); len(entries) > 0 {
		t.Fatalf("mounting created %v", entries)
	}
	o := mustSucceed(t, r, shell.Command{IsSandboxed: true, Script: "git init -q && git config core.pager 'touch mark' && git init -q a/b && touch a/b/.git/hooks/pre-commit && " +
		"git init -q --bare bare && mkdir .gantry c && " +
		"echo kept >.gantry/config.toml && ln -s ../bare c/.git && chmod 555 c && chmod 111 a"})
	if len(o.QuarantinedPaths) != 5 || !o.HasSandboxDenial() {
		t.Errorf("quarantined: %q", o.QuarantinedPaths)
	}
	if o := mustExecute(t, r, shell.Command{Script: `find . -name .git -o -name .gantry -o -name HEAD; cat .gantry.blocked-*/config.toml`}); o.String() != "exit 0\nstdout:\nkept\n" {
		t.Error(o)
	}
}

func TestSandboxAcceptsRepositoriesCreatedOutside(t *testing.T) {
	r := newSandboxedRunner(t, shell.Options{})
	root := r.root
	mustRunSandboxed(t, r, "true")
	filetest.WriteFiles(t, root, "old/.git/config", "")
	job := mustExecute(t, r, shell.Command{Script: "sleep 300", IsSandboxed: true, IsBackground: true})
	mustSucceed(t, r, shell.Command{Script: "mkdir -p approved/.git"})
	if o, _ := r.TerminateJob(t.Context(), job.JobID); len(o.QuarantinedPaths) > 0 || !fspath.Exists(root+"/old/.git") || !fspath.Exists(root+"/approved/.git") {
		t.Errorf("quarantined: %q", o.QuarantinedPaths)
	}
}

func TestSandboxAcceptsNewRepositoryWhileInert(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	r := newSandboxedRunner(t, shell.Options{})
	root := r.root
	job := mustExecute(t, r, shell.Command{Script: "until [ -e go ]; do sleep 0.01; done; git -C later config alias.st '!touch mark'", IsSandboxed: true, IsBackground: true})
	mustSucceed(t, newRunner(t, shell.Options{Root: root}), shell.Command{Script: "git init -q later && git init -q mine && cd mine && " +
		gitCommand + " commit -q --allow-empty -m first && git remote add origin https://example.com/a.git"})
	mustSucceed(t, r, shell.Command{Script: "true"}) // an unsandboxed command must not add the repository to the baseline
	filetest.WriteFiles(t, root, "go", "")
	<-job.JobDone
	if o, _ := r.TerminateJob(t.Context(), job.JobID); !fspath.Exists(root+"/mine/.git") || fspath.Exists(root+"/later/.git") {
		t.Errorf("quarantined: %q", o.QuarantinedPaths)
	}
	for _, script := range []string{"ln .git/config link", "mkdir .git/logs && ln -s ../../x .git/logs/HEAD", "echo .. >.git/commondir", "git config include.path ../x"} {
		if o := mustSucceed(t, r, shell.Command{Script: "cd $(mktemp -d ./XXXX) && git init -q && " + script, IsSandboxed: true}); len(o.QuarantinedPaths) != 1 {
			t.Errorf("%s: quarantined %q", script, o.QuarantinedPaths)
		}
	}
}

func TestSandboxHidesReadDeniedPaths(t *testing.T) {
	root := filetest.CreateTempDir(t, "a/private/plan", "private-content", "a/private/.git/config", "private-content", "a/open", "open\n", "node_modules/x/private/lib", "open\n")
	r := newSandboxedRunner(t, shell.Options{Root: root, IsReadDenied: func(path string) bool { return strings.Contains(path, "/private") }})
	for _, script := range []string{"true", "mv a b", "true"} {
		if o := mustRunSandboxed(t, r, script+"; find . -type f -exec cat {} +"); o.Stdout.Text != "open\nopen\n" {
			t.Errorf("after %s: %v", script, o)
		}
	}
}

func TestSandboxInWorktreeBelowHiddenState(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	baseDir := filetest.CreateTempDir(t, "main/.env", "private-content", "state/key", "private-content")
	mustSucceed(t, newRunner(t, shell.Options{Root: baseDir + "/main"}), shell.Command{Script: strings.ReplaceAll(
		"GIT init -q && GIT commit -q --allow-empty -m first && GIT worktree add -q ../state/w", "GIT", gitCommand)})
	r := newSandboxedRunner(t, shell.Options{Root: baseDir + "/state/w", HiddenPaths: []string{baseDir + "/state"}, ReadOnlyPaths: []string{baseDir + "/main/.git"}})
	o := mustRunSandboxed(t, r, "touch new; git status --short; git log --format=%s; cat ../key ../../main/.env; git add new || touch ../../main/x || touch ../x || echo x >.git")
	if o.Stdout.Text != "?? new\nfirst\n" || o.IsSuccess() {
		t.Error(o)
	}
}

func TestCommandFailsWhenSandboxIsUnavailable(t *testing.T) {
	homeDir := filetest.CreateTempDir(t)
	t.Setenv("HOME", homeDir)
	filetest.WriteFiles(t, homeDir, ".config/x", "", "p/x", "", "bin/bwrap", "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; TMPDIR=$PWD exec \"$@\"\n")
	assertRefused := func(root, expectedError string) {
		t.Helper()
		r := newRunner(t, shell.Options{Root: root})
		_, err := r.Run(t.Context(), shell.Command{Script: "touch mark", IsSandboxed: true})
		if err == nil || !strings.Contains(err.Error(), expectedError) || r.CheckSandbox() == nil || fspath.Exists(root+"/mark") {
			t.Errorf("in %s: got %v, expected %q", root, err, expectedError)
		}
	}
	_ = os.Chmod(homeDir+"/bin/bwrap", 0o755) // the fake bwrap applies no restriction
	t.Setenv("PATH", homeDir+"/bin:"+os.Getenv("PATH"))
	assertRefused(homeDir, "must not be writable")
	assertRefused(homeDir+"/.config", "must not be writable")
	if runtime.GOOS == "linux" {
		assertRefused(homeDir+"/p", "allowed a write outside")
		assertRefused(homeDir+"/bin", "is inside the project")
	}
}
