package snapshot

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gantry/tools/fspath"
	"gantry/tools/patch"
)

func TestUndoRevertsOnlyAgentChanges(t *testing.T) {
	p := newRepository(t, "a", "a\n", "b", "b\n", "dir/c", "c\r\n", "run.sh", "#!/bin/sh")
	p.mustRunShell("chmod 755 run.sh; echo stashed >> a; git stash -q; echo staged >> b; git add b; echo mine > notes")
	stateBefore := p.readTreeState()
	p.mustRecordEdit("b", "agent\n")
	p.mustRecordEdit("run.sh", "changed")
	p.mustRecordEdit("new/deep/file", "new")
	p.mustRecordScript("rm notes; mv dir moved; chmod 600 a; ln -s a link; mkdir empty; printf 'x' > \"$(printf 'se\\303\\261al uno')\"")
	stateAfter := p.readTreeState()
	p.restartStore()
	p.mustUndo()
	p.assertTreeState(stateBefore)
	assertContainsAll(t, p.store.DescribeUserChanges(func(Turn) bool { return true }, time.Time{}), "undid your changes to a, b, dir/c, link,", "deleted: link, moved/c, new/deep/file, señal uno.")
	p.restartStore()
	p.mustRedo()
	p.assertTreeState(stateAfter)
}

func TestNonUTF8FileNamesAreRestored(t *testing.T) {
	p := newProject(t)
	if os.WriteFile(p.resolvePath("\xff\n"), []byte("one"), 0o644) != nil {
		t.Skip("the file system rejects non-UTF-8 names")
	}
	p.mustRecordCommand(func() { p.writeFiles("\xff\n", "two") })
	p.restartStore()
	p.mustUndo()
	p.assertFileContents("\xff\n", "one")
}

func TestUndoPreservesUserEdits(t *testing.T) {
	p := newProject(t, "f", convertWordsToLines("1 2 3 4 5 6 7"))
	p.mustRecordEdit("f", convertWordsToLines("one 2 3 4 5 6 7"))
	p.writeFiles("f", convertWordsToLines("one 2 mine 4 5 6 7"), "other", "mine")
	p.mustRecordScript("sed s/5/five/ f > g; mv g f")
	p.writeFiles("f", convertWordsToLines("one 2 mine 4 five 6 later"))
	p.mustRunShell("chmod 600 f")
	p.mustUndo()
	p.assertFileContents("f", convertWordsToLines("1 2 mine 4 5 6 later"), "other", "mine")
	assertContainsAll(t, p.readTreeState()["/f"], "-rw-------")
	p.mustRedo()
	p.assertFileContents("f", convertWordsToLines("one 2 mine 4 five 6 later"))
}

func TestModeIsRevertedAfterUserEdit(t *testing.T) {
	p := newProject(t, "f", "old\n")
	p.mustRecordScript("chmod 755 f")
	p.writeFiles("f", "mine\n")
	if files, err := p.store.ListChanges(t.Context(), Selection{}); err != nil || len(files) != 1 || !files[0].HasModeChange() {
		t.Errorf("unexpected files %+v or error %v", files, err)
	}
	p.mustUndo()
	assertContainsAll(t, p.readTreeState()["/f"], "-rw-r--r-- mine")
}

func TestConflictStaysPendingUntilOverwritten(t *testing.T) {
	p := newProject(t, "f", "old\n", "g", "old\n")
	p.mustRecordEdit("f", "agent\n")
	p.mustRecordEdit("g", "agent\n")
	p.mustRecordEdit("dir/new", "agent\n")
	p.writeFiles("f", "mine\n", "dir/new", "agent\nmine\n")
	if report := p.mustUndo(); !slices.Equal(report.RemainingPaths, []string{"dir/new", "f"}) {
		t.Fatalf("RemainingPaths = %q", report.RemainingPaths)
	}
	p.assertFileContents("f", "mine\n", "g", "old\n", "dir/new", "agent\nmine\n")

	plan := p.mustPlanUndo()
	plan.Files[0].ShouldOverwrite, plan.Files[1].ShouldOverwrite = true, true
	p.mustApplyPlan(plan)
	p.assertFileContents("f", "old\n", "dir", "")
	p.mustRedo()
	p.assertFileContents("f", "mine\n", "g", "old\n", "dir/new", "agent\nmine\n")
	p.mustRedo()
	p.assertFileContents("g", "agent\n")
}

func TestUndoRestoresContentOverwrittenByRedo(t *testing.T) {
	p := newProject(t, "f", "old\n")
	p.mustRecordEdit("f", "agent\n")
	p.mustUndo()
	p.writeFiles("f", "mine\n")
	if report := p.mustRedo(); len(report.RemainingPaths) != 1 {
		t.Fatalf("redo overwrote a user edit: %+v", report)
	}
	plan := p.mustPlanRedo()
	plan.Files[0].ShouldOverwrite = true
	p.mustApplyPlan(plan)
	p.assertFileContents("f", "agent\n")
	p.restartStore()
	p.mustUndo()
	p.assertFileContents("f", "mine\n")
}

func TestUserWriteDuringCommandCanBeSkipped(t *testing.T) {
	p := newProject(t, "a", "1")
	p.mustRecordEdit("first", "x")
	p.startTurn()
	p.mustRecordEdit("a", "2")
	p.mustRecordScript("mkdir dir; echo mine > dir/b")
	plan := p.mustPlanUndo()
	if plan.Files[0].IsChangedDuringCommand || !plan.Files[1].IsChangedDuringCommand {
		t.Fatalf("files: %+v", plan.Files)
	}
	plan.Files[1].ShouldSkip = true
	if report := p.mustApplyPlan(plan); len(report.RemainingPaths) > 0 {
		t.Fatalf("RemainingPaths = %q", report.RemainingPaths)
	}
	p.mustUndo()
	p.assertFileContents("a", "1", "dir/b", "mine\n", "first", "")
}

func TestStalePlanWritesNothing(t *testing.T) {
	p := newProject(t, "a", "1", "b", "1")
	p.mustRecordScript("echo 2 > a; echo 2 > b")
	plan := p.mustPlanUndo()
	p.writeFiles("b", "mine")
	if _, err := plan.Apply(t.Context()); !errors.Is(err, ErrStalePlan) {
		t.Fatalf("unexpected error: %v", err)
	}
	p.assertFileContents("a", "2\n", "b", "mine")
}

func TestMissingContentLeavesFileUnchanged(t *testing.T) {
	for name, script := range map[string]string{"deleted": "rm %s", "corrupt": "printf XXXX | dd of=%s bs=1 seek=46 conv=notrunc"} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "a", "the original")
			p.mustRecordEdit("a", "agent")
			p.mustRunShell(fmt.Sprintf(script, p.store.pack.log.path))
			report, err := p.mustPlanUndo().Apply(t.Context())
			if !errors.Is(err, errContentMissing) || len(report.RemainingPaths) != 1 {
				t.Fatalf("unexpected report %+v or error %v", report, err)
			}
			p.assertFileContents("a", "agent")
		})
	}
}

func TestEditsOfIgnoredAndExternalPathsAreRestored(t *testing.T) {
	p := newProject(t, ".gitignore", ".env\nbuild/\n", ".env", "old\n", "../outside/target", "old\n")
	p.mustRunShell("ln -s ../outside/target link; ln .env ../hard")
	stateBefore := p.readTreeState()
	p.mustRecordEdit(".env", "new\n")
	p.mustRecordEdit("build/out", "new\n")
	p.mustRecordEdit("link", "new\n")
	p.mustRecordEdit("../made/file", "new\n")
	p.mustRecordScript("echo more >> .env; echo more >> build/out")
	p.mustUndo()
	p.assertTreeState(stateBefore)
	p.assertFileContents("../outside/target", "old\n", "../made", "", "../hard", "old\n")
}

func TestUndoDoesNotWriteThroughLinks(t *testing.T) {
	p := newProject(t, "dir/f", "ours", "a", "a", "b", "b", "../elsewhere/f", "theirs")
	stateBefore := p.readTreeState()
	p.mustRecordScript("rm -r dir; ln -s ../elsewhere dir; ln -f b a")
	p.mustUndo()
	p.assertTreeState(stateBefore)

	p.startTurn()
	p.mustRecordScript("rm dir/f")
	p.mustRunShell("rmdir dir; ln -s ../elsewhere dir")
	if _, err := p.mustPlanUndo().Apply(t.Context()); err == nil {
		t.Error("restored a file below a link")
	}
	p.assertFileContents("../elsewhere/f", "theirs")
}

func TestDirectoryWithUserFilesIsNotRemoved(t *testing.T) {
	p := newProject(t, "swap", "file")
	p.mustRecordScript("mkdir made; echo x > made/x; rm swap; mkdir swap; echo x > swap/x")
	p.writeFiles("made/mine", "mine", "swap/mine", "mine")
	report, err := p.mustPlanUndo().Apply(t.Context())
	if err == nil || !slices.Equal(report.RemainingPaths, []string{"swap"}) {
		t.Fatalf("unexpected report %+v or error %v", report, err)
	}
	p.assertFileContents("made/x", "", "made/mine", "mine", "swap/mine", "mine")
	p.mustRunShell("rm swap/mine")
	p.mustUndo()
	p.assertFileContents("swap", "file")
}

func TestReadOnlyPathsAreRestored(t *testing.T) {
	p := newProject(t, "f", "old")
	stateBefore := p.readTreeState()
	p.mustRecordScript("echo new > f; mkdir d; echo x > d/x; chmod 444 f d/x; chmod 555 d")
	stateAfter := p.readTreeState()
	p.mustUndo()
	p.assertTreeState(stateBefore)
	p.mustRedo()
	p.assertTreeState(stateAfter)
	p.mustUndo()
}

func TestGitDirectoryIsNotModified(t *testing.T) {
	p := newRepository(t, "a", "1\n")
	assertContainsAll(t, p.mustRecordEdit(".git/description", "edited"), ".git")
	p.mustRecordScript("git init -q sub; echo x > sub/x; echo 2 > a; git commit -qm second a; git checkout -qb topic")
	expected := p.readTreeState()
	expected["/a"] = strings.Replace(expected["/a"], "2\n", "1\n", 1)
	delete(expected, "/sub/x")
	plan := p.mustPlanUndo()
	assertContainsAll(t, strings.Join(plan.Warnings, " "), fmt.Sprintf("HEAD moved from main (%.7s) to topic (%.7s)", p.mustRunShell("git rev-parse HEAD^"), p.mustRunShell("git rev-parse HEAD")))
	p.mustApplyPlan(plan)
	p.assertTreeState(expected)
}

func TestCommitInLaterTurnIsReported(t *testing.T) {
	p := newRepository(t, "a", "1\n")
	p.mustRecordEdit("a", "2\n")
	p.startTurn()
	p.mustRecordScript("git commit -qam second")
	assertContainsAll(t, strings.Join(p.mustPlanUndo().Warnings, " "), "later turn", "HEAD moved")
}

func TestSelectionFiltersTurns(t *testing.T) {
	p := newProject(t, "f", convertWordsToLines("1 2 3"), "old", "moved")
	p.mustRecordEdit("f", convertWordsToLines("one 2 3"))
	firstTurnID := p.turn.ID
	p.startTurn()
	p.mustRecordScript("mv old new")
	p.startTurn()
	p.turn.Session = "other"
	p.mustRecordEdit("theirs", "x")
	p.writeFiles("f", convertWordsToLines("one 2 3 mine"))

	for expected, selection := range map[string]Selection{
		"added theirs;":                        {},
		"renamed new;":                         {SessionID: "s"},
		"modified f;renamed new;":              {SessionID: "s", IncludesAllTurns: true},
		"modified f;":                          {TurnIDs: []string{firstTurnID}},
		"modified f;renamed new;added theirs;": {IncludesAllTurns: true},
		"":                                     {SessionID: "none"},
	} {
		files, err := p.store.ListChanges(t.Context(), selection)
		p.assertNoError(err)
		actual := ""
		for _, f := range files {
			actual += fmt.Sprintf("%s %s;", f.Status, f.Path)
		}
		if actual != expected {
			t.Errorf("%+v: changes are %q, expected %q", selection, actual, expected)
		}
	}

	files, _ := p.store.ListChanges(t.Context(), Selection{TurnIDs: []string{firstTurnID}})
	if expected := patch.ComputeDiff("f", convertWordsToLines("1 2 3 mine"), convertWordsToLines("one 2 3 mine")); !slices.Equal(files[0].Hunks[0].Lines, expected.Hunks[0].Lines) {
		t.Errorf("the hunks do not match the current file: %s", files[0].FormatUnified())
	}
	plan, err := p.store.PlanUndo(t.Context(), Selection{TurnIDs: []string{firstTurnID}})
	p.assertNoError(err)
	p.mustApplyPlan(plan)
	p.assertFileContents("f", convertWordsToLines("1 2 3 mine"), "new", "moved", "theirs", "x")
}

func TestUndoneRevertDoesNotSuppressConflict(t *testing.T) {
	p := newProject(t, "f", "old\n")
	p.mustRecordEdit("f", "agent\n")
	p.writeFiles("f", "mine\n")
	p.mustRecordRevert("f", "agent\n")
	p.mustRecordRevert("f", "mine\n")
	p.mustUndo()
	p.assertFileContents("f", "mine\n")
}

func TestDescribeUserChangesReportsNetEffect(t *testing.T) {
	p := newProject(t, "a", "1")
	p.mustRecordEdit("a", "2")
	isKnownTurn, startTime := func(turn Turn) bool { return turn == p.turn }, time.Now()
	p.mustUndo()
	undoTime := time.Now()
	if notice := p.store.DescribeUserChanges(func(Turn) bool { return false }, startTime); notice != "" {
		t.Errorf("unexpected notice for an unknown turn: %q", notice)
	}
	p.mustRedo()
	if notice := p.store.DescribeUserChanges(isKnownTurn, startTime); notice != "" {
		t.Errorf("unexpected notice after an undo and its redo: %q", notice)
	}
	assertContainsAll(t, p.store.DescribeUserChanges(isKnownTurn, undoTime), redoNotice+" a.")
}

func TestOversizedFileIsListedAsLarge(t *testing.T) {
	p := newProject(t, "a", "1")
	p.mustRecordEdit("a", "2")
	p.assertNoError(os.Truncate(p.resolvePath("a"), maxLoadBytes+1))
	if files, err := p.store.ListChanges(t.Context(), Selection{}); err != nil || len(files) != 1 || !files[0].IsLarge || files[0].Hunks != nil {
		t.Errorf("unexpected files %+v or error %v", files, err)
	}
}

func TestPlanningDoesNotCreateStore(t *testing.T) {
	p := newProject(t)
	_, undoErr := p.store.PlanUndo(t.Context(), Selection{})
	_, redoErr := p.store.PlanRedo(t.Context())
	if !errors.Is(undoErr, ErrNoChanges) || !errors.Is(redoErr, ErrNoChanges) || fspath.Exists(p.stateDirectory) {
		t.Errorf("errors are %v and %v, expected ErrNoChanges; the store exists: %v", undoErr, redoErr, fspath.Exists(p.stateDirectory))
	}
}

func TestPermanentUndoIsRemovedFromHistory(t *testing.T) {
	p := newProject(t, "f", "old\n", "g", "old\n")
	p.mustRecordEdit("g", "earlier\n")
	p.mustUndo()
	p.startTurn()
	startTime := time.Now()
	p.mustRecordEdit("f", "agent\n")
	plan := p.mustPlanUndo()
	plan.IsPermanent = true
	p.mustApplyPlan(plan)
	p.restartStore()
	if notice := p.store.DescribeUserChanges(func(Turn) bool { return true }, startTime); notice != "" {
		t.Errorf("unexpected notice after a permanent undo: %s", notice)
	}
	p.mustRedo()
	p.assertFileContents("f", "old\n", "g", "earlier\n")
}

func TestFileNameInWarningIsNotAHeadMove(t *testing.T) {
	p := newProject(t, "a", "old")
	p.mustRecordEdit("a", "new")
	p.mustRecordEdit(".git/HEAD moved from here", "new")
	if plan := p.mustPlanUndo(); plan.HasHeadMoved || len(plan.Warnings) != 1 {
		t.Errorf("HeadMoved = %v, Warnings = %q", plan.HasHeadMoved, plan.Warnings)
	}
}
