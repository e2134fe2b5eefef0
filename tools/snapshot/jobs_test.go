package snapshot

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// startJob records a command that starts a background job. stopJob returns
// once the store has handled the job's exit.
func (p *projectFixture) startJob() (stopJob func()) { return p.startJobScript("make && git add -u") }

func (p *projectFixture) startJobScript(script string) (stopJob func()) {
	done, store := make(chan struct{}), p.store
	p.mustRecordCommand(func() { p.assertNoError(store.TrackJob(p.turn, script, done)) })
	return func() {
		close(done)
		store.jobWatchers.Wait()
	}
}

func TestJobChangesBelongToTheStartingTurn(t *testing.T) {
	p := newRepository(t, "a", "old", "b", "old", "c", "old", "mine", "old")
	stopJob := p.startJob()
	p.writeFiles("a", "job")
	p.startTurn()
	p.mustRecordEdit("b", "second turn")
	p.writeFiles("c", "job")
	p.mustRecordScript("echo second > d")
	p.mustRunShell("echo job > e; git add e")
	stopJob()
	p.mustRunShell("printf user > mine; git add mine")

	p.restartStore()
	p.mustUndo()
	p.assertFileContents("a", "job", "b", "old", "c", "job", "d", "", "e", "job\n")
	plan := p.mustPlanUndo()
	for _, file := range plan.Files {
		if !file.IsChangedDuringJob || !file.IsChangedDuringCommand {
			t.Errorf("%s does not have DuringJob and DuringCommand set", file.Diff.Path)
		}
	}
	p.mustApplyPlan(plan)
	p.assertGitStatus(".", "M  mine\n")
	p.assertFileContents("mine", "user")
}

func TestRunningJobIsUndoneFromAnotherProcess(t *testing.T) {
	p := newRepository(t, "a", "old", "mine", "old")
	p.mustRunShell("printf user > mine")
	stopJob := p.startJob()
	p.writeFiles("a", "job")
	p.mustRunShell("git add mine")
	p.restartStore()
	plan := p.mustPlanUndo()
	assertContainsAll(t, strings.Join(plan.Warnings, " "), "still running")
	p.mustApplyPlan(plan)
	p.assertGitStatus(".", "M  mine\n")
	stopJob()
	if _, err := p.store.PlanUndo(t.Context(), Selection{}); err == nil {
		t.Error("the undo's own writes are attributed to the job")
	}
	p.mustRedo()
	p.assertFileContents("a", "job")
}

func TestJobLogIsNotAttributedToLaterCommand(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs file leases")
	}
	p := newProject(t, "a", "old")
	defer p.startJob()()
	serverLogFile, err := os.Create(p.resolvePath("server.log"))
	p.assertNoError(err)
	defer serverLogFile.Close()
	p.startTurn()
	p.mustRecordScript("echo request >> server.log; echo new > a")
	if report := p.mustUndo(); strings.Join(report.ChangedPaths, ",") != "a" {
		t.Errorf("the later turn includes %q", report.ChangedPaths)
	}
	p.assertNoError(serverLogFile.Close())
	p.mustUndo()
	p.assertFileContents("server.log", "")
}

func TestUserStagingDuringServerJobIsPreserved(t *testing.T) {
	p := newRepository(t, "a", "old", "mine", "old", "bundle", "old")
	p.mustRecordEdit("a", "agent")
	stopJob := p.startJobScript("watch --exclude .git make")
	p.writeFiles("mine", "user", "bundle", "job")
	p.mustRunShell("git add a mine")
	stopJob()
	if report := p.mustUndo(); strings.Join(report.RemainingPaths, ",") != "mine" {
		t.Errorf("report: %+v", report)
	}
	p.assertFileContents("a", "old", "mine", "user", "bundle", "old")
	p.assertGitStatus(".", "MM a\nM  mine\n")
}

func TestCheckoutDuringJobIsReportedAsHeadMove(t *testing.T) {
	p := newRepository(t, "a", "old")
	p.mustRunShell("git checkout -qb topic; echo topic > a; git commit -qam topic; git checkout -q main")
	stopJob := p.startJob()
	p.mustRunShell("git checkout -q topic")
	stopJob()
	plan := p.mustPlanUndo()
	if !plan.HasHeadMoved {
		t.Fatalf("HeadMoved is false; warnings: %q", plan.Warnings)
	}
	assertContainsAll(t, plan.Warnings[0], "to topic")
}

func TestCommitIsNotAttributedToJob(t *testing.T) {
	p := newRepository(t, "a", "old")
	stopJob := p.startJob()
	p.startTurn()
	p.mustRecordScript("git commit -q --allow-empty -m agent")
	p.writeFiles("a", "job")
	stopJob()
	plan, err := p.store.PlanUndo(t.Context(), Selection{TurnIDs: []string{"0001"}})
	if err != nil || plan.HasHeadMoved {
		t.Errorf("plan: %+v, error: %v", plan, err)
	}
}

func TestJobChangesSurviveKill(t *testing.T) {
	if root := os.Getenv("KILLED_IN"); root != "" {
		p := &projectFixture{t: t, root: root, store: Open(root+"/../state", root), turn: Turn{ID: "1"}}
		p.startJob()
		p.writeFiles("a", "job")
		_ = os.Chtimes(p.store.listJobs()[0].markerPath, time.Time{}, time.Now())
		_ = killCurrentProcess(p.store)
	}
	p := newProject(t, "a", "old", "b", "old")
	runChildUntilKilled(t, p)
	time.Sleep(3 * heartbeatInterval) // the ctime of the next write must exceed the kill time
	p.writeFiles("b", "user")
	p.mustUndo()
	p.assertFileContents("a", "old", "b", "user")
}
