package team

import (
	"os"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/git/gittest"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

// newSubmoduleFixture adds the submodule vendor/outer, which has the submodule
// inner and the tag v1.
func newSubmoduleFixture(t *testing.T) *teamFixture {
	addSubmodule := func(parent, child *gittest.Repo, name string) {
		parent.MustRunGit("-c", "protocol.file.allow=always", "submodule", "add", "-q", child.Dir, name)
		parent.MustRunGit("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "--recursive")
		parent.CommitFiles()
	}
	innerRepo, outerRepo := gittest.NewRepo(t, "inner.txt", "inner\n"), gittest.NewRepo(t, "outer.txt", "outer\n", ".gitattributes", "* filter=marker\n")
	addSubmodule(outerRepo, innerRepo, "inner")
	outerRepo.MustRunGit("tag", "-am", "v1", "v1")
	f := newTeamFixture(t, "README", "hi\n")
	addSubmodule(f.Repo, outerRepo, "vendor/outer")
	f.AssertNoError(os.RemoveAll(innerRepo.Dir))
	f.AssertNoError(os.RemoveAll(outerRepo.Dir))
	return f
}

const submoduleCheck = "check: grep -qx outer vendor/outer/outer.txt && grep -qx inner vendor/outer/inner/inner.txt"

func TestSubmoduleCheckoutRunsNoHooksOrFilters(t *testing.T) {
	f := newSubmoduleFixture(t)
	markerPath := f.home + "/marker"
	f.WriteFiles("vendor/outer/outer.txt", "uncommitted\n", ".git/modules/vendor/outer/hooks/post-checkout", "#!/bin/sh\ntouch "+markerPath)
	f.AssertNoError(os.Chmod(f.ResolvePath(".git/modules/vendor/outer/hooks/post-checkout"), 0o755))
	for _, key := range []string{"filter.marker.smudge", "filter.marker.clean", "core.fsmonitor"} {
		f.MustRunGit("-C", "vendor/outer", "config", key, "touch "+markerPath+"; cat")
	}
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("cat vendor/outer/outer.txt vendor/outer/inner/inner.txt > a.txt; git -C vendor/outer describe >> a.txt")}}
	// The user commits during the run, so landing also checks a merge.
	f.beforeRequest = func(_ string, stepIndex int) {
		if stepIndex == 0 {
			f.MustRunGit("update-ref", "HEAD", strings.TrimSpace(f.MustRunGit("commit-tree", "-p", "HEAD", "-m", "later", "HEAD^{tree}")))
		}
	}
	f.mustRun(formatPlan("setup: git submodule update --init\n"+submoduleCheck+" && echo output > vendor/outer/product", "a: a.txt"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt")+f.ReadFile("vendor/outer/outer.txt"), "outer\ninner\nv1\nuncommitted")
	f.assertOmits(f.noticeText, "does not own", "not initialized")
	if fspath.Exists(markerPath) || fspath.Exists(f.ResolvePath(".git/modules/vendor/outer/worktrees")) {
		t.Error("a submodule hook or filter ran, or a worktree record remains in the submodule")
	}
	f.assertCleanedUp()
}

func TestGitWorksInSubmodulesInTheSandbox(t *testing.T) {
	f := newSubmoduleFixture(t)
	probeRunner := shell.NewRunner(shell.Options{Root: f.Dir})
	defer probeRunner.Close()
	shelltest.RequireSandbox(t, probeRunner.CheckSandbox())
	// This submodule keeps its own .git directory, outside the project's .git.
	f.MustRunGit("init", "-q", "embedded")
	f.MustRunGit("-C", "embedded", "commit", "-q", "--allow-empty", "-m", "embedded")
	f.CommitFiles()
	f.configureSettings = func(s *config.Settings) { s.Mode = "auto" }
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("(git -C embedded log --format=%s; git -C vendor/outer describe; git diff --stat vendor embedded) > a.txt 2>&1")}}
	f.mustRun(formatPlan(submoduleCheck+" && git status", "a: a.txt"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "embedded\nv1")
}

func TestUninitializedSubmoduleIsReportedAndCanBeAddedLater(t *testing.T) {
	f := newSubmoduleFixture(t)
	f.MustRunGit("-C", "vendor/outer", "submodule", "deinit", "-q", "inner")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("echo a > a.txt; echo substitute > vendor/outer/inner/inner.txt")}}
	done := f.mustRun(formatPlan(submoduleCheck, "a: a.txt"), event.Errored)
	for _, text := range []string{f.noticeText, done.Cause} {
		f.assertContains(text, "empty in the team's worktrees: vendor/outer/inner.", "git submodule update --init --recursive")
	}
	f.assertContains(f.getTaskMessages("a"), "not initialized, and empty here: vendor/outer/inner")
	f.assertEqual(f.readRunFile("aside/a/*/vendor/outer/inner/inner.txt"), "substitute")

	f.MustRunGit("submodule", "update", "-q", "--init", "--recursive")
	f.stepsByTask["integration"] = []mockmodel.Step{newBashStep("cp vendor/outer/inner/inner.txt copy")}
	f.mustRun("", event.Answered)
	f.assertEqual(f.ReadFile("copy"), "inner")
}

func TestEditsInSubmodulesAreDeniedOrQuarantined(t *testing.T) {
	f := newSubmoduleFixture(t)
	f.assertContains(f.mustRun(formatPlan(submoduleCheck, "a: vendor/outer/*.txt"), event.Errored).Cause, "task a: vendor/outer/*.txt is in the submodule vendor/outer")

	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {
			newWriteFileStep("vendor/outer/outer.txt", "x"), mockmodel.NewCallStep("request_file", "path", "vendor/outer/new"),
			newBashStep("echo a > vendor/a.txt; echo edited > vendor/outer/inner/inner.txt; echo new > vendor/outer/new"), finishStep,
			newBashStep("cat vendor/outer/inner/inner.txt > vendor/a.txt"),
		},
		"b": {newBashStep("echo b > b.txt; cd vendor/outer; echo committed > outer.txt; git commit -qam change"), finishStep, newBashStep("cat vendor/outer/inner/inner.txt > b.txt")},
	}
	done := f.mustRun(formatPlan(submoduleCheck, "a: vendor/**", "b: b.txt"), event.Answered)
	f.assertContains(f.getTaskMessages("a"), "vendor/outer/outer.txt is in the submodule", "vendor/outer/new is in the submodule", "No task can change a submodule")
	f.assertEqual(f.ReadFile("vendor/a.txt")+f.ReadFile("b.txt")+f.ReadStatus(), "inner\ninner")
	f.assertEqual(f.readRunFile("aside/a/*/vendor/outer/inner/inner.txt")+f.readRunFile("aside/a/*/vendor/outer/new"), "edited\nnew")
	f.assertEqual(f.readRunFile("aside/b/*/vendor/outer/outer.txt"), "committed")
	f.assertContains(done.Answer, "are quarantined in")
	f.assertCleanedUp()
}
