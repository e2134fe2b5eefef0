package team

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/mockmodel"
)

func TestUncommittedContentOfOwnedFilesIsReportedAndNeverOverwritten(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "lib/\n*.ini\nlink\n", "staged", "old", "unstaged", "old", "other", "old")
	names := []string{"lib/a.py", "local.ini", "src/untracked", "staged", "unstaged"}
	for _, name := range append(names, "other", "src/unrelated.ini", "link") {
		f.WriteFiles(name, "user")
	}
	f.MustRunGit("add", "staged")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("mkdir lib src link; for f in link/a " + strings.Join(names, " ") + "; do echo worker > $f; done")}}
	var approvalWarning string
	f.onEvent = func(run *Run, e event.Event) {
		if proposal, ok := e.(event.TeamProposal); ok {
			if proposal.AcceptLabel == "approve" {
				approvalWarning = proposal.Warning
			}
			run.Runtime.Requests.Respond(proposal.RequestID, event.Answer{IsAllowed: true})
		}
	}
	done := f.mustRun(formatPlan("check: 'true'", "a: src/** lib/ local.ini staged unstaged link/a"), event.Errored)
	f.assertContains(approvalWarning, "uncommitted content in your checkout: "+strings.Join(names, " (task a), ")+" (task a). ")
	f.assertContains(done.Cause, "cannot fast-forward main", "ignored files: lib/a.py, link, local.ini, src/untracked, staged, unstaged\n", "move them away", "--continue")
	f.assertOmits(done.Cause, "git merge:", "error:")
	for _, name := range names {
		f.assertEqual(f.ReadFile(name), "user")
	}
	f.MustRunGit("stash", "--all")
	f.mustRun("", event.Answered)
	f.assertEqual(f.ReadFile("local.ini"), "worker")
}

func TestFirstCommitDoesNotOverwriteIgnoredFile(t *testing.T) {
	f := newTeamFixture(t)
	f.WriteFiles(".gitignore", "*.cfg\n")
	f.scaffoldStep = mockmodel.NewTextStep(`[{"path": "app.cfg", "content": "scaffold"}]`)
	f.onEvent = func(run *Run, e event.Event) {
		if proposal, ok := e.(event.TeamProposal); ok {
			f.WriteFiles("app.cfg", "user")
			run.Runtime.Requests.Respond(proposal.RequestID, event.Answer{IsAllowed: true})
		}
	}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: a.txt"), event.Errored).Cause, "ignored files: app.cfg")
	f.assertEqual(f.ReadFile("app.cfg"), "user")
}

func TestOverlapIsReportedOutsideRepository(t *testing.T) {
	f := newTeamFixture(t)
	f.AssertNoError(os.RemoveAll(f.ResolvePath(".git")))
	f.WriteFiles("a.txt", "user")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "worker")}}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: a.txt"), event.Errored).Cause, "ignored files: a.txt")
	f.assertContains(strings.SplitN(f.noticeText, "\n", 2)[0], "a.txt (task a)")
	f.assertEqual(f.ReadFile("a.txt"), "user")
}

func TestLandingErrorsIncludeCause(t *testing.T) {
	f := newTeamFixture(t, "a.txt", "old\n")
	f.MustRunGit("update-index", "--skip-worktree", "a.txt")
	f.WriteFiles("a.txt", "user")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "worker")}}
	f.assertContains(f.mustRun(formatPlan("check: '! test -e broken'", "a: a.txt"), event.Errored).Cause, "ignored files: a.txt")
	f.MustRunGit("update-index", "--no-skip-worktree", "a.txt")
	f.MustRunGit("checkout", "a.txt")

	f.WriteFiles(".git/index.lock", "")
	f.assertContains(f.mustRun("", event.Errored).Cause, "another git process has locked the index")
	f.AssertNoError(os.Remove(f.ResolvePath(".git/index.lock")))

	branch := f.getIntegrationBranch()
	commit := strings.TrimSpace(f.MustRunGit("rev-parse", branch))
	f.MustRunGit("branch", "-D", branch)
	f.assertContains(f.mustRun("", event.Errored).Cause, "deleted before it landed; restore it with `git branch "+branch+" "+commit)

	// A commit that the user adds to the integration branch is checked first.
	f.MustRunGit("switch", "-qc", branch, commit)
	f.CommitFiles("broken", "x")
	f.MustRunGit("switch", "-q", "main")
	f.stepsByTask["integration"] = []mockmodel.Step{newBashStep("rm broken")}
	f.mustRun("", event.Answered)
	f.assertEqual(f.MustRunGit("ls-files"), "a.txt\ndocs/PLAN.md")
}

func TestInitialPromptListsFilesMissingFromWorktree(t *testing.T) {
	f := newTeamFixture(t, ".gitignore", "*.ini\ndata/\ndeps/\n*.tmp\n", "src/edited", "old", "src/tracked", "")
	f.WriteFiles("local-settings.ini", "content", "data/a/b", "", "deps/a", "", "new/a/b", "", "new/c", "", "src/line\nbreak", "", "src/edited", "new")
	for i := range 100 {
		f.WriteFiles(fmt.Sprintf("src/%03d.tmp", i), "")
	}
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
	f.mustRun(formatPlan("setup: mkdir -p deps\ncheck: 'true'", "a: a.txt"), event.Answered)
	f.assertContains(f.getTaskMessages("a"), "Ignored by git, and absent here: data/, local-settings.ini, src/000.tmp", "src/037.tmp and 62 more\n",
		`Untracked, and absent here: new/, "src/line\nbreak"`+"\n", "committed version: src/edited\n")
	f.assertOmits(f.getTaskMessages("a"), "deps/", "content")
}

func TestSparseCheckoutGetsCompleteWorktrees(t *testing.T) {
	f := newTeamFixture(t, "inside/a", "old\n", "outside/b", "old\n", "outside/c", "old\n")
	f.MustRunGit("sparse-checkout", "set", "--sparse-index", "inside")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("echo new >> outside/b")}}
	f.mustRun(formatPlan("check: test -f outside/c", "a: outside/b"), event.Answered)
	f.assertEqual(f.MustRunGit("show", "HEAD:outside/b", "HEAD:outside/c"), "old\nnew\nold")
	f.assertEqual(f.MustRunGit("sparse-checkout", "list")+f.ReadStatus(), "inside")
}

func TestSparsePartialCloneRejectsUncheckedPaths(t *testing.T) {
	f := newTeamFixture(t, "inside/a", "old\n", "outside/b", "absent\n")
	blobID := f.MustRunGit("rev-parse", "HEAD:outside/b")
	f.MustRunGit("sparse-checkout", "set", "inside")
	f.MustRunGit("config", "remote.origin.promisor", "true")
	f.AssertNoError(os.Remove(f.ResolvePath(".git/objects/" + blobID[:2] + "/" + strings.TrimSpace(blobID[2:]))))
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("inside/a", "new")}, "b": {newWriteFileStep("outside/b", "new")}}
	done := f.mustRun(formatPlan("check: test -f inside/a", "a: inside/a", "b: outside/b"), event.Errored)
	f.assertContains(done.Cause, "1 of 2 tasks", "b failed: the sparse checkout of this partial clone excludes outside/b", "git sparse-checkout add")
	f.assertEqual(f.MustRunGit("rev-parse", f.getIntegrationBranch()+":outside/b"), strings.TrimSpace(blobID))
}

func TestLFSContentIsAvailableWithoutTheFilter(t *testing.T) {
	newPointer := func(content string) (pointer, objectPath string) {
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content)), ".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id
	}
	pointer, objectPath := newPointer("large\n")
	absentPointer, _ := newPointer("absent\n")
	f := newTeamFixture(t, ".gitattributes", "*.bin filter=lfs\n", "data/a.bin", pointer, "absent.bin", absentPointer)
	f.WriteFiles(objectPath, "large\n")
	f.MustRunGit("config", "filter.lfs.smudge", "false")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("cp data/a.bin data/copy")}}
	f.mustRun(formatPlan("setup: grep large data/a.bin\ncheck: grep large data/a.bin && git diff --no-ext-diff --exit-code", "a: data/"), event.Answered)
	f.assertEqual(f.ReadFile("data/copy")+f.MustRunGit("show", "HEAD:data/a.bin"), strings.TrimSpace("large\n"+pointer))
	f.assertContains(f.noticeText, "only pointers in the team's worktrees: absent.bin.", "git lfs pull")
	f.assertOmits(f.noticeText, "does not own")
	f.assertCleanedUp()

	f.stepsByTask["a"] = []mockmodel.Step{newBashStep("echo other > data/a.bin")}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: data/"), event.Errored).Cause, `data/a.bin requires the git filter "lfs"`, "gantry trust")
}

func TestEditsLandDespiteIgnoreStat(t *testing.T) {
	f := newTeamFixture(t, "a.txt", "old\n")
	f.MustRunGit("config", "core.ignoreStat", "true")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "new"), newWriteFileStep("b.txt", "new")}}
	f.mustRun(formatPlan("check: 'true'", "a: a.txt b.txt"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "new")
}
