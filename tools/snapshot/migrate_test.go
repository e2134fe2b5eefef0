package snapshot

import (
	"os"
	"testing"
)

func TestFormatOneCommandRecoversBlobsFromRepository(t *testing.T) {
	p := newRepository(t, ".gitignore", "data/\n", "borrowed", "only in git")
	p.writeFiles("data/mine", "never copied")
	p.mustRecordScript("true")
	// Recreate the state of a format 1 store whose process was killed during a
	// command.
	store := p.store
	ignoredEntry := store.tree.getEntry("data")
	ignoredEntry.Version, ignoredEntry.Ignored = fileVersion{Kind: kindIgnored}, true
	p.assertNoError(store.tree.saveDeltas([]entryDelta{{entryUpdate: entryUpdate{Path: "data/mine"}}, {entryUpdate: entryUpdate{"data", ignoredEntry}}}))
	p.assertNoError(store.pack.retainFrames(map[contentID]bool{store.tree.getEntry(".gitignore").Version.ID: true}))
	p.assertNoError(os.Remove(p.resolvePath("borrowed")))
	_, err := writeMarker(store.getMarkerPath(), operation{Turn: p.turn})
	p.assertNoError(err)
	for _, log := range []*logFile{&store.pack.log, &store.tree.index} {
		_, err := log.file.WriteAt([]byte(formatOneHeader), 0)
		p.assertNoError(err)
	}

	p.restartStore()
	p.mustUndo()
	p.assertFileContents("borrowed", "only in git", "data/mine", "never copied")
	if p.store.pack.log.isFormatOne || p.store.tree.index.isFormatOne {
		t.Error("the store was not migrated")
	}
}

func TestHeadMoveIsDetectedInRecordWithoutHeadMoves(t *testing.T) {
	p := newProject(t, "a", "old")
	p.mustRecordEdit("a", "new")
	const headMove = "HEAD moved from main (1111111) to main (2222222). Undo leaves commits and branches as they are."
	p.assertNoError(p.store.history.appendRecord(journalRecord{Step: &stepRecord{Turn: p.turn, Warnings: []string{"other", headMove}}}))
	p.restartStore()
	if plan := p.mustPlanUndo(); !plan.HasHeadMoved || plan.Warnings[0] != headMove {
		t.Errorf("HeadMoved = %v, Warnings = %q", plan.HasHeadMoved, plan.Warnings)
	}
}
