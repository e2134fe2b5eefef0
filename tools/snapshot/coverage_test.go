package snapshot

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestIgnoredFilesAreRestored(t *testing.T) {
	p := newRepository(t, ".gitignore", ".env\ndata/\n", ".env.example", "KEY=\n")
	p.writeFiles(".env", "KEY=secret\n", "data/x.csv", "good\n")
	p.mustRecordEdit("earlier", "stays")
	p.startTurn()
	stateBefore := p.readTreeState()
	if warning := p.mustRecordScript("cp .env.example .env; echo bad > data/x.csv; echo new > data/y.csv"); warning != "" {
		t.Errorf("unexpected warning %q", warning)
	}
	if files, err := p.store.ListChanges(t.Context(), Selection{}); err != nil || len(files) > 0 {
		t.Errorf("ListChanges exposes ignored content: %+v, %v", files, err)
	}
	p.mustUndo()
	p.assertTreeState(stateBefore)
}

func TestLargeFileIsStreamedAndDeduplicated(t *testing.T) {
	const fileBytes = 36 << 20
	p := newProject(t, "large", generateRandomContent(fileBytes))
	originalVersion, _, _ := readPath(p.resolvePath("large"), nil)
	p.mustRecordScript("echo appended >> large")
	if packSize := p.store.pack.getSize(); packSize > fileBytes+3*chunkSize {
		t.Errorf("the pack has %d bytes after an append", packSize)
	}
	p.mustRecordScript("echo small > large")
	p.restartStore()
	p.mustRecordScript("true") // triggers garbage collection
	var memoryStats runtime.MemStats
	var peakBytes uint64
	p.store.injectFault = func() error {
		runtime.GC()
		runtime.ReadMemStats(&memoryStats)
		peakBytes = max(peakBytes, memoryStats.HeapAlloc)
		return nil
	}
	p.mustUndo()
	if restoredVersion, _, _ := readPath(p.resolvePath("large"), nil); restoredVersion != originalVersion || peakBytes > fileBytes/2 {
		t.Errorf("restored %v, expected %v; the live heap reached %d bytes", restoredVersion, originalVersion, peakBytes)
	}
	p.mustRedo()
	p.assertFileContents("large", "small\n")
}

func TestCorruptChunkLeavesFileUnchanged(t *testing.T) {
	p := newProject(t, "large", generateRandomContent(3*chunkSize))
	p.mustRecordScript("echo small > large")
	_, err := p.store.pack.log.file.WriteAt([]byte("damage"), 2*chunkSize)
	p.assertNoError(err)
	if _, err := p.mustPlanUndo().Apply(t.Context()); !errors.Is(err, errContentMissing) {
		t.Errorf("error is %v, expected errContentMissing", err)
	}
	p.assertFileContents("large", "small\n")
}

func TestDeletedRepositoryDoesNotLoseFiles(t *testing.T) {
	var pathsAndContents []string
	for i := range 60 {
		pathsAndContents = append(pathsAndContents, fmt.Sprint("src/", i), generateRandomContent(500_000))
	}
	p := newProject(t, pathsAndContents...)
	stateBefore := p.readTreeState()
	p.mustRunShell("git init -q && git -c core.compression=0 add -A && git -c user.name=a -c user.email=a@example.com commit -qm all")
	assertContainsAll(t, p.mustRecordScript("rm -rf .git src"), ".git")
	plan := p.mustPlanUndo()
	if plan.HasHeadMoved {
		t.Error("a deleted repository counts as a move of HEAD")
	}
	p.mustApplyPlan(plan)
	p.assertTreeState(stateBefore)
}

func TestGeneratedDirectoriesAreSkippedSilently(t *testing.T) {
	generatedFiles := []string{"node_modules/a/index.js", "pkg/__pycache__/a.pyc", "env/lib/a.py", "target/debug/a"}
	sourceFiles := []string{"build/a", "src/target/a", "src/env/a", "vendor/a", "fake/a", "venv/a", "node_modules/tracked/a", "node_modules/edited/a"}
	p := newRepository(t, ".gitignore", "build/\nvendor/\nnode_modules/\n", "node_modules/tracked/a", "old")
	p.writeFiles("env/pyvenv.cfg", "home = /usr", "target/CACHEDIR.TAG", cacheTagSignature, "fake/CACHEDIR.TAG", "no signature")
	for _, path := range append(generatedFiles, sourceFiles...) {
		p.writeFiles(path, "old")
	}
	p.mustRecordScript("true")
	p.mustRecordEdit("node_modules/edited/a", "edited")
	script := "touch venv/pyvenv.cfg; mkdir __pycache__; for f in " + strings.Join(append(generatedFiles, sourceFiles...), " ") + "; do printf new > $f; done"
	if warning := p.mustRecordScript(script); warning != "" {
		t.Errorf("unexpected warning %q", warning)
	}
	if report := p.mustUndo(); report.IsIncomplete || len(report.RemainingPaths) > 0 {
		t.Errorf("report: %+v", report)
	}
	for _, path := range sourceFiles {
		p.assertFileContents(path, "old")
	}
	for _, path := range generatedFiles {
		p.assertFileContents(path, "new")
	}
	p.startTurn()
	p.mustRecordScript("rm -rf env target __pycache__")
	if _, err := p.store.PlanUndo(t.Context(), Selection{}); !errors.Is(err, ErrNoChanges) {
		t.Errorf("deleting generated directories counts as a turn: %v", err)
	}
}

func TestSourceBesideVirtualEnvironmentIsCovered(t *testing.T) {
	p := newProject(t, "backend/pyvenv.cfg", "home = /usr", "backend/main.py", "old", "backend/app/models.py", "old")
	stateBefore := p.readTreeState()
	p.mustRecordScript("echo new > backend/main.py; rm -r backend/app")
	p.mustUndo()
	p.assertTreeState(stateBefore)
}

func TestLinkThatReplacesGeneratedDirectoryIsRemoved(t *testing.T) {
	p := newProject(t, "node_modules/a", "1", "shared/a", "1")
	p.mustRecordScript("rm -r node_modules; ln -s shared node_modules")
	p.mustUndo()
	p.assertFileContents("node_modules", "", "shared/a", "1")
}

func TestNewlyCoveredFilesAreNotDeleted(t *testing.T) {
	p := newRepository(t, "a", "1")
	p.writeFiles("env/pyvenv.cfg", "home", "env/mine", "old", "node_modules/x/a", "old")
	p.mustRecordScript("rm env/pyvenv.cfg; git add -f node_modules; echo 2 > a")
	p.mustUndo()
	p.assertFileContents("env/mine", "old", "node_modules/x/a", "old", "a", "1")
}

func TestUncoveredTurnWarnsBeforeRunningAndIsSelectable(t *testing.T) {
	p := newProject(t, "dataset", generateRandomContent(5000))
	p.store.limits.largeFileBytes, p.store.limits.scanBytes = 1000, 6000
	p.mustRecordEdit("earlier", "stays")
	p.startTurn()
	var events []string
	p.assertNoError(p.store.RecordCommand(t.Context(), p.turn, func(text string) { events = append(events, text) }, func() error {
		events = append(events, "ran")
		return os.Remove(p.resolvePath("dataset"))
	}))
	assertContainsAll(t, events[0], "storage quota", "dataset")
	p.restartStore()
	_, err := p.store.PlanUndo(t.Context(), Selection{TurnIDs: []string{p.turn.ID}})
	if _, ok := errors.AsType[*UncoveredError](err); !ok {
		t.Errorf("error is %v, expected an UncoveredError", err)
	}
	plan := p.mustPlanUndo()
	assertContainsAll(t, strings.Join(plan.Warnings, " "), "dataset")
	if report := p.mustApplyPlan(plan); !report.IsIncomplete {
		t.Errorf("report: %+v", report)
	}
	p.assertFileContents("earlier", "stays")
	p.mustUndo()
	p.assertFileContents("earlier", "")
}

func TestIgnoredFilesLeaveQuotaForSource(t *testing.T) {
	p := newProject(t, ".gitignore", "data/\nimages/\n", "src/a/b/main.go", "old")
	for i := range 30 {
		p.writeFiles(fmt.Sprint("data/", i%4), generateRandomContent(900), fmt.Sprint("images/", i), "x")
	}
	p.store.ensureInitialized()
	p.store.limits.scanBytes, p.store.maxEntryCount = 4000, 40
	assertContainsAll(t, p.mustRecordScript("echo new > src/a/b/main.go"), "storage quota", "data/")
	p.mustUndo()
	p.assertFileContents("src/a/b/main.go", "old")

	p.startTurn()
	p.mustRecordScript("rm images/1") // the store misses this deletion, because images exceeds maxEntryCount and is not scanned
	plan := p.mustPlanUndo()
	assertContainsAll(t, plan.CoverageNote, "Too large to cover")
	if report := p.mustApplyPlan(plan); plan.Turns[0] != p.turn || !report.IsIncomplete {
		t.Errorf("undid %v with the report %+v", plan.Turns, report)
	}
}

func TestIgnoredFilesLeaveQuotaForLargeFiles(t *testing.T) {
	content := generateRandomContent(1000)
	p := newProject(t, ".gitignore", "data/\n", "assets/images/large", content)
	for i := range 6 {
		p.writeFiles(fmt.Sprint("data/", i), generateRandomContent(1000))
	}
	p.store.limits.largeFileBytes, p.store.limits.scanBytes = 1000, 8000
	assertContainsAll(t, p.mustRecordScript("echo small > assets/images/large"), "storage quota: data/4, data/5.")
	p.mustUndo()
	p.assertFileContents("assets/images/large", content)
}

func TestResultOverQuotaIsNotAttributedToUser(t *testing.T) {
	p := newProject(t, "a", "old")
	p.store.limits.largeFileBytes, p.store.limits.scanBytes = 1000, 1000
	p.mustRecordCommand(func() { p.writeFiles("a", generateRandomContent(2000)) })
	assertContainsAll(t, p.mustPlanUndo().Files[0].ConflictReason, "was not saved")
}

func TestOversizedResultNeedsConfirmation(t *testing.T) {
	p := newProject(t, "a", "old")
	p.mustRecordCommand(func() { p.assertNoError(os.Truncate(p.resolvePath("a"), maxFileBytes+1)) })
	plan := p.mustPlanUndo()
	if file := plan.Files[0]; file.ShouldWrite() || !file.HasNoBackup {
		t.Fatalf("file: %+v", file)
	}
	plan.Files[0].ShouldOverwrite = true
	p.mustApplyPlan(plan)
	p.mustRedo()
	p.assertFileContents("a", "old")
}
