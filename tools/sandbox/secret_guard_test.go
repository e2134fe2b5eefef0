package sandbox_test

import (
	"strings"
	"testing"

	"gantry/tools/fspath"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

func TestOnlyTheUserCanMakeASecretTracked(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	homeDir := createHomeDir(t, "project/fixtures/.env", "fixture\n", "project/config/.env", "private-content\n", "project/.env.test", "test\n", "project/.env.local", "-> config/.env")
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"})
	mustSucceed(t, r, shell.Command{Script: "git init -q && git add fixtures .env.local"})
	assertSandboxOutput(t, r, "cat fixtures/.env .env.test .env.local", "fixture\n")
	mustSucceed(t, r, shell.Command{Script: "git add .env.test"})
	assertSandboxOutput(t, r, "cat .env.test", "test\n")
	for _, script := range []string{"git init -q config && git -C config update-index --add --cacheinfo 100644,$(git hash-object --stdin),.env", "rm -r fixtures && mkdir fixtures && mv config fixtures/inner", "mv fixtures/inner x && rmdir fixtures && mv x fixtures"} {
		mustSucceed(t, r, shell.Command{Script: script, IsSandboxed: true})
		assertSandboxOutput(t, r, listPrivateFilesScript, "")
	}
}

func TestReplacedPathsStayProtected(t *testing.T) {
	homeDir := createHomeDir(t, "project/.env", "private-content", "project/denied/a", "private-content", "project/locked/a", "")
	r := newSandboxedRunner(t, shell.Options{
		Root:          homeDir + "/project",
		IsReadDenied:  func(path string) bool { return fspath.IsWithin(path, homeDir+"/project/denied") },
		IsWriteDenied: func(path string) bool { return fspath.IsWithin(path, homeDir+"/project/locked") },
	})
	for _, replacement := range []string{
		"true", "rm .env; echo private-content >.env", "ln .env a; rm .env; mv a .env", "rm -r denied; mkdir denied; echo private-content >denied/a", "rm -r locked; mkdir locked",
	} {
		mustSucceed(t, r, shell.Command{Script: replacement})
		assertSandboxOutput(t, r, "touch locked/b && echo written; cat .env && echo opened; "+listPrivateFilesScript, "")
	}
}

func TestCheckoutDuringAJobIsNotQuarantined(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	root := createHomeDir(t, "project/tracked.lock", "") + "/project"
	r := newSandboxedRunner(t, shell.Options{Root: root, IsWriteDenied: func(path string) bool { return strings.HasSuffix(path, ".lock") }})
	mustSucceed(t, r, shell.Command{Script: "git init -q && git add . && rm tracked.lock"})
	job := mustExecute(t, r, shell.Command{Script: "sleep 300", IsSandboxed: true, IsBackground: true})
	mustSucceed(t, newRunner(t, shell.Options{Root: root}), shell.Command{Script: "git checkout -q ."})
	if outcome, _ := r.TerminateJob(t.Context(), job.JobID); len(outcome.QuarantinedPaths) > 0 || !fspath.Exists(root+"/tracked.lock") {
		t.Errorf("quarantined %q", outcome.QuarantinedPaths)
	}
}

func TestUserInstallsHooksDuringAJob(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	root := createHomeDir(t, "project/.husky/pre-commit", "") + "/project"
	r := newSandboxedRunner(t, shell.Options{Root: root})
	mustSucceed(t, r, shell.Command{Script: "git init -q && git config core.hooksPath .husky/_"})
	job := mustExecute(t, r, shell.Command{Script: "sleep 300", IsSandboxed: true, IsBackground: true})
	mustSucceed(t, newRunner(t, shell.Options{Root: root}), shell.Command{Script: "mkdir .husky/_"})
	if outcome, _ := r.TerminateJob(t.Context(), job.JobID); len(outcome.QuarantinedPaths) > 0 {
		t.Errorf("quarantined %q", outcome.QuarantinedPaths)
	}
}
