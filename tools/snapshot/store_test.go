package snapshot

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gantry/tools/fspath"
)

func generateRandomContent(byteCount int) string {
	content := make([]byte, byteCount)
	rand.Read(content)
	return string(content)
}

func TestStoreFilesAreOwnerOnly(t *testing.T) {
	p := newRepository(t, "a", "1")
	p.mustRecordCommand(func() { p.writeFiles("a", "2") })
	p.startJob()
	p.assertNoError(filepath.Walk(p.stateDirectory, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestNoOpCommandDoesNotGrowStore(t *testing.T) {
	p := newProject(t, "a", "1", "dir/b", "2")
	p.mustRecordScript("true")
	packBytes := p.store.pack.getSize()
	p.restartStore()
	p.mustRecordScript("touch a")
	if p.store.pack.getSize() != packBytes || fspath.Exists(p.store.history.journal.path) || fspath.Exists(p.store.getMarkerPath()) {
		t.Errorf("the store grew: %s", p.mustRunShell("ls -l "+p.store.dir))
	}
}

func TestTornFrameLosesOnlyItsRecord(t *testing.T) {
	p := newProject(t, "a", "1")
	p.mustRecordCommand(func() { p.writeFiles("a", "2") })
	p.startTurn()
	p.mustRecordCommand(func() { p.writeFiles("b", "torn") })
	for _, log := range []*logFile{&p.store.pack.log, &p.store.tree.index, &p.store.history.journal} {
		p.assertNoError(os.Truncate(log.path, log.endOffset-3))
	}
	p.restartStore()
	p.startTurn()
	p.mustRecordCommand(func() { p.writeFiles("a", "3") })
	p.restartStore()
	p.mustUndo()
	p.mustUndo()
	p.assertFileContents("a", "1", "b", "torn")
}

func TestNewerFormatIsNotModified(t *testing.T) {
	p := newProject(t)
	p.mustRecordEdit("a", "1")
	journalPath := p.store.history.journal.path
	p.writeFiles(journalPath, "gantry snapshots 3\nnews")
	p.restartStore()
	assertContainsAll(t, p.mustRecordEdit("a", "2"), "newer gantry")
	p.assertFileContents("a", "2", journalPath, "gantry snapshots 3\nnews")
}

func TestLargeFilesLeaveQuotaForSource(t *testing.T) {
	p := newProject(t, "data/1", generateRandomContent(2500), "data/2", generateRandomContent(2500), "src/deep/a", "old")
	p.store.limits.largeFileBytes, p.store.limits.scanBytes = 1000, 6000
	assertContainsAll(t, p.mustRecordScript("echo new > src/deep/a; rm data/*"), "storage quota", "data/2")
	p.mustUndo()
	if p.assertFileContents("src/deep/a", "old"); !fspath.Exists(p.resolvePath("data/1")) {
		t.Error("data/1 fits the quota but was not restored")
	}
}

func TestOldTurnsArePruned(t *testing.T) {
	p := newProject(t)
	p.store.limits.turnBytes = 50_000
	var contents []string
	for i := range 40 {
		p.startTurn()
		contents = append(contents, generateRandomContent(10_000))
		p.mustRecordCommand(func() { p.writeFiles("f", contents[i]) })
	}
	if packBytes := p.store.pack.getSize(); packBytes > 150_000 {
		t.Errorf("the pack has %d bytes", packBytes)
	}
	p.restartStore()
	undoCount := 0
	for ; ; undoCount++ {
		plan, err := p.store.PlanUndo(t.Context(), Selection{})
		if errors.Is(err, ErrNoChanges) {
			break
		}
		p.mustApplyPlan(plan)
		p.assertFileContents("f", contents[38-undoCount])
	}
	if undoCount < 4 || undoCount > 10 {
		t.Errorf("%d turns were retained, expected 4 to 10", undoCount)
	}
}

func TestUnusedStoresAreDeleted(t *testing.T) {
	p := newProject(t, "../old/f", "1", "../recent/f", "1", "../deleted/f", "1")
	for name, idleDuration := range map[string]time.Duration{"old": 2 * maxRetentionAge, "recent": 48 * time.Hour, "deleted": 48 * time.Hour} {
		otherStore := Open(p.stateDirectory, p.resolvePath("../"+name))
		p.assertNoError(otherStore.RecordCommand(t.Context(), p.turn, ignoreWarning, func() error { return nil }))
		otherStore.Close()
		defer func() {
			if fspath.Exists(otherStore.dir) != (name == "recent") {
				t.Errorf("the %s store exists: %v", name, fspath.Exists(otherStore.dir))
			}
		}()
		filePaths, _ := filepath.Glob(otherStore.dir + "/*")
		for _, filePath := range filePaths {
			p.assertNoError(os.Chtimes(filePath, time.Time{}, time.Now().Add(-idleDuration)))
		}
	}
	p.assertNoError(os.RemoveAll(p.resolvePath("../deleted")))
	p.mustRecordScript("true")
}

func TestSnapshotIndexIsCompacted(t *testing.T) {
	p := newProject(t, "dir/keep", "old")
	p.mustRecordScript("true")
	oldSize := p.store.tree.index.endOffset
	p.store.tree.updateCount += 2 * maxUpdatesPerFrame
	p.mustRecordScript("touch dir/keep")
	if newSize := p.store.tree.index.endOffset; newSize > 2*oldSize+100 || p.store.tree.updateCount > 10 {
		t.Errorf("the index grew from %d to %d bytes", oldSize, newSize)
	}
	reloadedTree := snapshotTree{index: logFile{path: p.store.tree.index.path}}
	defer reloadedTree.index.closeFile()
	if _, err := reloadedTree.loadUpdates(); err != nil || reloadedTree.getEntry("dir/keep") != p.store.tree.getEntry("dir/keep") {
		t.Errorf("reloaded entry is %+v, error is %v", reloadedTree.getEntry("dir/keep"), err)
	}
}

// FuzzStoreCorruption checks that after any corruption of the store's files,
// undo writes the correct content or nothing.
func FuzzStoreCorruption(f *testing.F) {
	for fileIndex := range uint8(3) {
		f.Add(fileIndex, uint16(40), []byte{0xff, 0xff, 0xff, 0x7f})
		f.Add(fileIndex, uint16(60), []byte("noise"))
	}
	f.Fuzz(func(t *testing.T, fileIndex uint8, offset uint16, corruptBytes []byte) {
		p := newProject(t, "a", "before")
		p.store.watcher.closeWatches()
		p.mustRecordCommand(func() { p.writeFiles("a", "after") })
		log := []*logFile{&p.store.pack.log, &p.store.tree.index, &p.store.history.journal}[fileIndex%3]
		_, err := log.file.WriteAt(corruptBytes, int64(offset)%log.endOffset)
		p.assertNoError(err)
		p.restartStore()
		p.store.watcher.closeWatches()
		p.mustRecordCommand(func() {})
		if plan, err := p.store.PlanUndo(t.Context(), Selection{}); err == nil {
			_, _ = plan.Apply(t.Context())
		}
		if actual := p.readTreeState()["/a"]; !strings.HasSuffix(actual, " before") && !strings.HasSuffix(actual, " after") {
			t.Fatalf("a is %q", actual)
		}
	})
}
