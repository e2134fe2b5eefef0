package team

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/agent"
	"gantry/agent/agenttest"
	"gantry/agent/event"
	"gantry/agent/mockmodel"
	"gantry/agent/worktree"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
	"gantry/tools/toolcall"
)

func TestWorkersRunConcurrentlyAndBranchesAreDeleted(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{}
	var tasks []string
	var barrier sync.WaitGroup
	for i := range 8 {
		name := fmt.Sprint("t", i)
		tasks, f.stepsByTask[name] = append(tasks, name+": "+name+".txt"), []mockmodel.Step{newWriteFileStep(name+".txt", name)}
		barrier.Add(1)
	}
	f.beforeRequest = func(_ string, stepIndex int) {
		if stepIndex == 0 {
			barrier.Done()
			barrier.Wait()
		}
	}
	f.mustRun(formatPlan("check: test -f README", tasks...), event.Answered)
	for name := range f.stepsByTask {
		f.assertEqual(f.ReadFile(name+".txt"), name)
	}
	f.assertEqual(fmt.Sprint(len(f.model.Requests())), "17")
	f.assertEqual(f.ReadStatus(), "")
	f.assertCleanedUp()
}

func TestRunStartsFromHeadAndPreservesUncommittedChanges(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n", "staged", "old\n")
	f.MustRunGit("switch", "-qc", "topic")
	f.CommitFiles("topic.txt", "topic\n", ".gitignore", "node_modules\n")
	f.WriteFiles("README", "edited\n", "staged", "new\n", "notes", "mine\n")
	f.MustRunGit("add", "staged")
	status := f.ReadStatus()
	f.scaffoldStep = mockmodel.NewTextStep(`[{"path": "notes", "content": "x"}, {"path": "README/x", "content": "x"}, {"path": "/tmp/x", "content": "x"}]`)
	f.stepsByTask = map[string][]mockmodel.Step{"a": {
		newWriteFileStep(f.ResolvePath("README"), "wrong"), newBashStep("cat topic.txt README node_modules/dep > a.txt"),
	}}
	f.mustRun(formatPlan("setup: mkdir -p node_modules && echo dep > node_modules/dep\ncheck: test -f node_modules/dep", "a: a.txt"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "topic\nhi\ndep")
	f.assertEqual(f.ReadStatus(), strings.TrimSpace(status))
	f.assertEqual(f.ReadFile("README")+f.ReadFile("notes"), "edited\nmine")
	f.assertEqual(f.MustRunGit("ls-tree", "--name-only", "main"), "README\nstaged")
	f.assertContains(f.noticeText, "are excluded", "README, notes, staged", `"notes" from the scaffold: it already exists`, "is below README", "not inside the project")
	f.assertContains(f.getTaskMessages("a"), "user's checkout", "/tasks/a/README")
	f.assertCleanedUp()
}

func TestOwnershipIsEnforcedForFileToolsAndShell(t *testing.T) {
	f := newTeamFixture(t, "shared", "old\n", "other", "old\n", "deleted", "old\n")
	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {
			newWriteFileStep("b.txt", "mine"), mockmodel.NewCallStep("request_file", "path", "b.txt"), mockmodel.NewCallStep("request_file", "path", "shared"),
			newBashStep("echo new > shared; echo unowned > other; rm deleted; echo extra > extra; echo a > a.txt; git commit -qam unowned"), finishStep,
			newBashStep("echo extra > extra"),
		},
		"b": {newWriteFileStep("b.txt", "b")},
	}
	requestDone := make(chan struct{})
	f.beforeRequest = func(task string, stepIndex int) {
		if task == "b" {
			<-requestDone
		} else if stepIndex == 2 {
			close(requestDone)
		}
	}
	f.mustRun(formatPlan("check: 'true'", "a: a.txt", "b: b.txt"), event.Answered)
	f.assertContains(f.getTaskMessages("a"), "b.txt is not yours: task b owns it", "the running task b owns b.txt", "shared is yours now", "reverted: deleted, extra, other")
	f.assertEqual(f.ReadFile("shared")+f.ReadFile("other")+f.ReadFile("deleted")+f.ReadFile("a.txt")+f.ReadFile("b.txt"), "new\nold\nold\na\nb")
	f.assertEqual(f.MustRunGit("log", "--all", "--format=%s", "--", "extra"), "")
	if quarantinedPaths, _ := filepath.Glob(f.home + "/.local/state/gantry/projects/*/team/*/aside/a/*/other"); len(quarantinedPaths) != 1 {
		t.Errorf("expected one quarantined file, found %q", quarantinedPaths)
	}
}

func TestOwnershipIsEnforcedOnAmendedAction(t *testing.T) {
	root := t.TempDir()
	f := newTeamFixture(t, "README", "hi\n")
	run := &Run{Runtime: agenttest.NewRuntime(t, agenttest.NewSetup(t, f.home, f.Dir))}
	w := &worker{Run: run, task: newTaskState(Task{Name: "a", OwnedPatterns: []string{"a.txt"}}), worktree: &runWorktree{Worktree: &worktree.Worktree{Repo: &git.Repo{Root: root}}}}
	for name, isDenied := range map[string]bool{"a.txt": false, "b.txt": true} {
		action := &tools.Action{Intent: toolcall.Intent{Effect: toolcall.EffectWrite, Paths: []string{filepath.Join(root, name)}}}
		if err := w.newOwnershipInterceptor().BeforeRun(t.Context(), &agent.Call{Action: action, IsAmended: true}); (err != nil) != isDenied {
			t.Errorf("an amended write to %s returned %v", name, err)
		}
	}
}

func TestMergeConflictTriggersRework(t *testing.T) {
	f := newTeamFixture(t, "shared", "old\n")
	requestStep := mockmodel.NewCallStep("request_file", "path", "shared")
	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {newBashStep("echo a > shared")},
		"b": {requestStep, newBashStep("echo b > shared"), finishStep, finishStep, newBashStep("grep -c '^[ab]$' shared > b.txt; echo ab > shared")},
	}
	mergeDone := make(chan struct{})
	f.beforeRequest = func(task string, stepIndex int) {
		switch {
		case task == "b":
			<-mergeDone
		case task == "c" && stepIndex == 0:
			close(mergeDone)
		}
	}
	f.stepsByTask["c"] = []mockmodel.Step{newWriteFileStep("c.txt", "c")}
	f.mustRun(formatPlan("check: 'true'", "a: shared", "b: b.txt", "c: c.txt < a"), event.Answered)
	f.assertEqual(f.ReadFile("shared")+f.ReadFile("b.txt"), "ab\n2")
	f.assertEqual(fmt.Sprint(strings.Count(f.getTaskMessages("b"), "Resolve the conflict in: shared")), "2")
	f.assertEqual(f.MustRunGit("log", "--format=%s", "-S<<<<<<<"), "")
	f.assertCleanedUp()
}

func TestFailedTaskKeepsWorktreeAndBlocksOnlyDependents(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	headCommit := f.MustRunGit("rev-parse", "HEAD")
	f.stepsByTask = map[string][]mockmodel.Step{
		"bad":  {newWriteFileStep("bad.txt", "BROKEN\n"), finishStep, finishStep, finishStep, newBashStep("echo note > untracked")},
		"good": {newWriteFileStep("good.txt", "good")}, "next": {newWriteFileStep("next.txt", "next")},
	}
	done := f.mustRun(formatPlan("check: '! grep BROKEN *.txt'", "bad: bad.txt", "good: good.txt", "next: next.txt < bad"), event.Errored)
	f.assertContains(done.Cause, "2 of 3 tasks did not merge", "bad.txt:BROKEN", "Still waiting: next", "/task/bad, in "+fspath.RealPath(f.home))
	f.assertEqual(fmt.Sprint(strings.Count(f.getTaskMessages("bad"), "the check fails")), "3")
	f.assertEqual(f.MustRunGit("rev-parse", "HEAD")+f.ReadStatus(), strings.TrimSpace(headCommit))
	f.assertEqual(f.MustRunGit("show", f.getIntegrationBranch()+":good.txt"), "good")
	f.assertEqual(f.MustRunGit("show", strings.Replace(f.getIntegrationBranch(), "trunk", "task/bad:bad.txt", 1)), "BROKEN")
	f.assertEqual(f.getTaskMessages("next"), "")
	_, chatsDir, _ := strings.Cut(done.Cause, "chats are in ")
	chatsDir, _, _ = strings.Cut(chatsDir, "\n")
	chat, err := os.ReadFile(filepath.Join(chatsDir, "bad.md"))
	f.AssertNoError(err)
	f.assertContains(string(chat), "Task: bad", "echo note > untracked", "bad.txt:BROKEN")

	// The user commits between the runs, so landing requires a merge.
	f.CommitFiles("README", "more\n")
	previousMessages := f.getTaskMessages("good")
	f.stepsByTask["bad"] = []mockmodel.Step{newWriteFileStep("bad.txt", "fixed")}
	f.mustRun("", event.Answered)
	f.assertContains(f.getTaskMessages("bad"), "Why the last attempt failed")
	f.assertContains(f.historyText, "Task: good", "echo note > untracked")
	f.assertEqual(f.getTaskMessages("good"), strings.TrimSpace(previousMessages))
	f.assertEqual(f.ReadFile("bad.txt")+f.ReadFile("good.txt")+f.ReadFile("next.txt")+f.ReadFile("README"), "fixedgoodnextmore")
	f.assertCleanedUp()
}

func TestIntermediateChecksMayFailButFinalCheckMustPass(t *testing.T) {
	f := newTeamFixture(t, "check.sh", `bad=0
for f in a.txt b.txt glue; do grep -qs done $f || { echo "$f:$$: error: not done (0.$$s)"; bad=1; }; done
grep -s oops a.txt && echo "--- FAIL: TestOops"
exit $bad`)
	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {newWriteFileStep("a.txt", "done oops"), finishStep, newBashStep("echo done > a.txt")}, "b": {newWriteFileStep("b.txt", "done")},
		"integration": {finishStep, newWriteFileStep("glue", "done")},
	}
	f.mustRun(formatPlan("check: sh check.sh", "a: a.txt", "b: b.txt < a"), event.Answered)
	f.assertContains(f.getTaskMessages("a"), "only what is new (# stands for a number):\n--- FAIL: TestOops\n\n")
	f.assertContains(f.getTaskMessages("integration"), "glue:", "the check fails. Fix that")
	f.assertEqual(f.ReadFile("a.txt")+f.ReadFile("glue"), "done\ndone")
}

func TestNewDependencyIsInstalledAndLocked(t *testing.T) {
	f := newTeamFixture(t)
	f.scaffoldStep = mockmodel.NewTextStep(`[{"path": "manifest", "content": "one\n"}]`)
	f.stepsByTask = map[string][]mockmodel.Step{"a": {
		mockmodel.NewCallStep("request_file", "path", "manifest"), newBashStep("echo two >> manifest"), mockmodel.NewCallStep("request_dependencies"), newBashStep("cat vendor/two > a.txt"),
	}}
	setupLine := "setup: mkdir -p vendor; cp manifest deps.lock; for d in $(cat manifest); do echo got $d > vendor/$d; done"
	f.mustRun(formatPlan(setupLine+"\ncheck: cmp manifest deps.lock", "a: a.txt"), event.Answered)
	f.assertEqual(f.MustRunGit("ls-files"), "a.txt\ndeps.lock\ndocs/PLAN.md\nmanifest")
	f.assertEqual(f.ReadFile("a.txt")+f.ReadFile("deps.lock"), "got two\none\ntwo")
	f.assertCleanedUp()
}

func TestLandingPreservesModifiedFile(t *testing.T) {
	f := newTeamFixture(t, "a.txt", "old\n")
	f.MustRunGit("config", "merge.autoStash", "true")
	f.WriteFiles("a.txt", "mine\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "theirs\n")}}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: a.txt"), event.Errored).Cause, "a.txt", "The result is on the branch gantry/")
	f.assertEqual(f.ReadFile("a.txt")+f.MustRunGit("stash", "list"), "mine")
	f.MustRunGit("checkout", "a.txt")
	f.mustRun("", event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "theirs")
}

func TestWorktreeWithUnmergedChangesIsRetained(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
	// The setup command simulates a user's edit to the task's worktree during the
	// merge.
	done := f.mustRun(formatPlan("setup: test ! -d ../tasks/a || echo mine > ../tasks/a/late\ncheck: 'true'", "a: a.txt"), event.Answered)
	_, dir, _ := strings.Cut(done.Answer, "/task/a, in ")
	content, err := os.ReadFile(filepath.Join(dir, "late"))
	f.AssertNoError(err)
	f.assertEqual(string(content), "mine")
}

func TestCostLimitIsSharedByAllWorkers(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.model.RequestCost, f.configureSettings = 1, func(s *config.Settings) { s.MaxCost = 4 }
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}, "b": {newWriteFileStep("b.txt", "b")}}
	f.mustRun(formatPlan("check: 'true'", "a: a.txt", "b: b.txt < a"), event.CostLimit)
	f.assertEqual(fmt.Sprint(len(f.model.Requests())), "4")
	f.mustRun("", event.Answered)
	f.assertEqual(f.ReadFile("a.txt")+f.ReadFile("b.txt"), "ab")
}

func TestScaffoldFailureIsNonFatal(t *testing.T) {
	for _, step := range []mockmodel.Step{{HTTPStatus: 400, Text: "no"}, mockmodel.NewTextStep(`[{"path": "x", `)} {
		f := newTeamFixture(t)
		f.MustRunGit("symbolic-ref", "HEAD", "refs/heads/master")
		f.scaffoldStep, f.stepsByTask = step, map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
		f.mustRun(formatPlan("check: test -f a.txt", "a: a.txt"), event.Answered)
		f.assertContains(f.noticeText, "without a scaffold")
		f.assertEqual(f.MustRunGit("ls-tree", "-r", "--name-only", "main~"), "docs/PLAN.md")
	}
}

func TestDeniedOrFailingSetupCommitsNothing(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	head := f.MustRunGit("rev-parse", "HEAD")
	f.configureSettings = func(s *config.Settings) { s.Deny = []string{"bash(touch *)"} }
	f.assertContains(f.mustRun(formatPlan("setup: touch mark\ncheck: 'true'", "a: a.txt"), event.Errored).Cause, "may not run", "bash(touch *)")
	f.assertContains(f.mustRun(formatPlan("setup: echo no such package; false\ncheck: 'true'", "a: a.txt"), event.Errored).Cause, "setup failed", "no such package")
	f.assertEqual(f.MustRunGit("rev-parse", "HEAD")+f.ReadStatus(), strings.TrimSpace(head))
	f.assertCleanedUp()
}

func TestPartialResultCanBeReviewedAndLanded(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{
		"a": {newWriteFileStep("a.txt", "a")}, "b": {{HTTPStatus: 400, Text: "refused"}}, "review": {newBashStep("echo revised > a.txt")},
	}
	decisions := make(chan event.Answer, 3)
	for _, decision := range []event.Answer{{IsAllowed: true}, {Text: "Rename it"}, {IsAllowed: true}} {
		decisions <- decision
	}
	f.onEvent = func(run *Run, e event.Event) {
		switch e := e.(type) {
		case event.TeamProposal:
			files, err := run.LoadProposalChanges(t.Context())
			expectedPath := "docs/PLAN.md"
			if e.AcceptLabel == "land" {
				f.assertContains(e.Warning, "did not merge")
				expectedPath = "a.txt"
			}
			if err != nil || len(files) == 0 || files[0].Path != expectedPath {
				t.Errorf("the proposal to %s has the files %v and the error %v, expected %s first", e.AcceptLabel, files, err, expectedPath)
			}
			run.Runtime.Requests.Respond(e.RequestID, <-decisions)
		case event.TeamStatus:
			run.ResolveStall(true)
		}
	}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: a.txt", "b: b.txt"), event.Errored).Cause, "have landed on main", "b failed: refused")
	f.assertContains(f.getTaskMessages("review"), "Rename it")
	f.assertEqual(f.ReadFile("a.txt"), "revised")
}

func TestRulesAreRequestedOnceWithoutSandbox(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.configureSettings = func(s *config.Settings) { s.Mode = "auto" }
	newProbeSteps := func(task string) []mockmodel.Step {
		return []mockmodel.Step{newBashStep("sh check.sh"), newBashStep("git log -1 --format=%s > " + task + ".txt")}
	}
	f.CommitFiles("check.sh", `test -z "$GANTRY_SANDBOX" || ! touch "$(git rev-parse --git-common-dir)/mark" `+f.ResolvePath("mark"))
	f.stepsByTask = map[string][]mockmodel.Step{"a": newProbeSteps("a"), "b": newProbeSteps("b")}
	var requests []string
	f.onEvent = func(run *Run, e event.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch e := e.(type) {
		case event.TeamProposal:
			run.Runtime.Requests.Respond(e.RequestID, event.Answer{IsAllowed: true})
		case event.Question:
			requests = append(requests, e.Text)
			run.Runtime.Requests.Respond(e.RequestID, event.Answer{IsAllowed: true})
		case event.Approval:
			requests = append(requests, "approval of "+e.Intent.Command)
			run.Runtime.Requests.Respond(e.RequestID, event.Answer{IsAllowed: true})
		}
	}
	f.mustRun(formatPlan("check: sh check.sh", "a: a.txt", "b: b.txt"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "Add the plan and the scaffold")
	f.assertEqual(f.ReadStatus(), "")

	// A bubblewrap that fails the probe makes the sandbox unavailable.
	stubDir := t.TempDir()
	for _, name := range []string{"bwrap", "sandbox-exec"} {
		f.AssertNoError(os.WriteFile(filepath.Join(stubDir, name), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	t.Setenv("PATH", stubDir+":"+os.Getenv("PATH"))
	requests = nil
	f.mustRun(formatPlan("check: sh check.sh", "a: a.txt", "b: b.txt"), event.Answered)
	if len(requests) != 1 || !slices.ContainsFunc(requests, func(text string) bool { return strings.Contains(text, "bash(sh check.sh") }) {
		t.Errorf("expected one request for the check's rule, found %q", requests)
	}
}

func TestUnsupportedStateVersionIsRejected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	if err := writeJSONFile(path, runState{Version: stateVersion + 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := readVersionedJSON[runState](path); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Error(err)
	}
}

func TestSetupCannotWriteOutsideItsWorktree(t *testing.T) {
	f := newTeamFixture(t, "install.sh", "test -n \"$GANTRY_SANDBOX\" || exit 1\nmkdir -p \"$GOMODCACHE\" && echo fetched > \"$GOMODCACHE/dep\"\n")
	probeRunner := shell.NewRunner(shell.Options{Root: f.Dir})
	defer probeRunner.Close()
	shelltest.RequireSandbox(t, probeRunner.CheckSandbox())
	f.configureSettings = func(s *config.Settings) { s.Mode = "auto" }
	f.stepsByTask = map[string][]mockmodel.Step{"a": {
		newBashStep(`cp "$GOMODCACHE/dep" a.txt; echo 'touch ` + f.ResolvePath("mark") + ` || echo refused' >> install.sh`), mockmodel.NewCallStep("request_dependencies"),
	}}
	f.mustRun(formatPlan("setup: sh install.sh > setup.lock\ncheck: grep fetched $GOMODCACHE/dep", "a: a.txt install.sh"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt")+f.ReadFile("setup.lock")+f.ReadStatus(), "fetched\nrefused")
}

func TestUnchangedTaskSucceedsOnlyIfItsFilesPassCheck(t *testing.T) {
	f := newTeamFixture(t, "fine.txt", "ok\n", "broken.txt", "BROKEN error\n")
	done := f.mustRun(formatPlan("check: '! grep BROKEN *.txt'", "idle: idle.go", "glob: src/**", "fine: fine.txt", "broken: broken.txt"), event.Errored)
	f.assertContains(done.Cause, "3 of 4 tasks", "idle.go is still its placeholder", "glob failed: it wrote none", "broken failed: it changed nothing")
	f.assertContains(f.noticeText, "fine finished without changing a file")
}

func TestQuarantineDoesNotFollowSymlinks(t *testing.T) {
	f := newTeamFixture(t, "data/notes", "old\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newBashStep("echo a > a.txt; rm -r data; ln -s " + f.ResolvePath("data") + " data")}}
	f.mustRun(formatPlan("check: 'true'", "a: a.txt *"), event.Answered)
	f.assertEqual(f.ReadFile("data/notes"), "old")
}

func TestResumeClearsStartTimeOfCrashedRun(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	options := Options{Runtime: agenttest.NewRuntime(t, agenttest.NewSetup(t, f.home, f.Dir)), Goal: "A goal", ShouldResume: true}
	crashedRun, err := Open(options)
	f.AssertNoError(err)
	crashedRun.state.Tasks = []*taskState{{Name: "a", Stage: event.TaskRunning, StartTime: time.Now()}}
	f.AssertNoError(writeJSONFile(crashedRun.getStatePath(), crashedRun.state))
	crashedRun.Close()
	resumedRun, err := Open(options)
	f.AssertNoError(err)
	defer resumedRun.Close()
	if startTime := resumedRun.state.Tasks[0].StartTime; !startTime.IsZero() {
		t.Errorf("StartTime is %v, expected zero", startTime)
	}
}
