package review

import (
	"errors"
	"slices"
	"sort"

	"gantry/tools/git"
	"gantry/tools/patch"
	"gantry/ui/diff"
)

type fileState struct {
	patch.File
	addedCount, removedCount int

	change      *git.Change         // the file's uncommitted change, or nil
	stagedLines patch.LineSelection // changed lines that are in the index
	// Outside the working tree scope, changeIndexes maps each changed line to its
	// index in change, or -1, and fingerprint identifies the loaded file version.
	changeIndexes []int
	fingerprint   string

	viewPosition
	view          *diff.View // created on first use
	displayedDiff patch.File // File, resized to contextLines lines of context
	isSideBySide  bool       // value of Model.sideBySide when view was created
}

// viewPosition is the cursor and scroll state of a file.
type viewPosition struct {
	cursorIndex, anchorIndex int // entry indexes of the cursor and of the start of the range
	isRangeActive            bool
	topRow                   int // the first visible row
	contextLineCount         int
}

// getCurrentFile returns the displayed file, or nil.
func (m *Model) getCurrentFile() *fileState {
	if m.fileIndex >= len(m.changes.files) {
		return nil
	}
	f := m.changes.files[m.fileIndex]
	m.ensureView(f)
	return f
}

// ensureView returns f.view. A new view has its cursor on the first change.
func (m *Model) ensureView(f *fileState) *diff.View {
	if f.isSideBySide != m.sideBySide {
		m.rebuildView(f)
	}
	if f.view != nil {
		return f.view
	}
	f.displayedDiff, f.isSideBySide = f.File, m.sideBySide
	if f.contextLineCount != patch.ContextLines {
		if resizedDiff, err := m.resizeContext(f, f.contextLineCount); err == nil {
			f.displayedDiff = resizedDiff
		}
	}
	f.view = diff.New(m.options.Theme, f.displayedDiff)
	f.view.SetSideBySide(m.sideBySide && f.Status != patch.Added && f.Status != patch.Deleted) // added and deleted files have one side
	f.view.SetOverlay(diff.Overlay{})
	f.view.SetAnnotations(m.buildAnnotations(f))
	if f.viewPosition == (viewPosition{contextLineCount: f.contextLineCount}) {
		f.cursorIndex, _ = f.view.FindEntry(0, 1, isChangedLine)
	}
	f.cursorIndex = min(f.cursorIndex, f.view.EntryCount()-1)
	return f.view
}

func isAnyLine(patch.NumberedLine) bool       { return true }
func isChangedLine(l patch.NumberedLine) bool { return l.Op != patch.Context }

// rebuildView recreates f's view, keeping the cursor on the same line.
func (m *Model) rebuildView(f *fileState) {
	if oldView := f.view; oldView != nil {
		previousPosition := f.viewPosition
		f.view, f.isRangeActive = nil, false
		view := m.ensureView(f)
		f.restoreCursor(oldView, view, previousPosition.cursorIndex)
		f.topRow += view.EntryStartRow(m.getDiffWidth(), f.cursorIndex) - oldView.EntryStartRow(m.getDiffWidth(), previousPosition.cursorIndex)
	}
}

// restoreCursor sets f.cursor to the entry of view with the same line as entry
// cursorIndex of oldView or, if that line is gone, to the next change.
func (f *fileState) restoreCursor(oldView, view *diff.View, cursorIndex int) {
	entryIndex, found := oldView.FindEntry(cursorIndex, 1, isAnyLine)
	f.cursorIndex = 0
	if !found || oldView.HunkIndex(cursorIndex) < 0 {
		return
	}
	targetLine := oldView.LinesInRange(entryIndex, entryIndex)[0]
	for _, predicate := range []func(patch.NumberedLine) bool{
		func(l patch.NumberedLine) bool {
			return l.Line == targetLine.Line && l.OldNumber == targetLine.OldNumber && l.NewNumber >= targetLine.NewNumber
		},
		func(l patch.NumberedLine) bool {
			return l.Line == targetLine.Line && l.OldNumber == targetLine.OldNumber
		},
		func(l patch.NumberedLine) bool { return isChangedLine(l) && l.OldNumber >= targetLine.OldNumber },
	} {
		f.cursorIndex, found = view.FindEntry(0, 1, predicate)
		if found {
			return
		}
	}
	f.cursorIndex, _ = view.FindEntry(view.EntryCount()-1, -1, isChangedLine)
}

func (m *Model) resizeContext(f *fileState, contextLines int) (patch.File, error) {
	if m.changes.isReadOnly {
		return f.File, errors.New("context lines cannot be changed in a diff between two commits")
	}
	return git.ResizeContext(m.changes.rootDir, f.File, contextLines)
}

// getSelectedEntries returns the active range, or else the cursor's hunk.
func (f *fileState) getSelectedEntries() (firstEntry, lastEntry int) {
	if f.isRangeActive {
		return min(f.anchorIndex, f.cursorIndex), max(f.anchorIndex, f.cursorIndex)
	}
	return f.view.HunkEntryRange(f.view.HunkIndex(f.cursorIndex))
}

// isWholeFileTargeted reports whether an action applies to the whole file, because
// the cursor is on the banner or the diff cannot be split.
func (f *fileState) isWholeFileTargeted() bool {
	return !f.CanSplit() || !f.isRangeActive && f.view.HunkIndex(f.cursorIndex) < 0
}

// getSelectedLines returns the selected changed lines and their count.
func (f *fileState) getSelectedLines() (selection patch.LineSelection, lineCount int) {
	selection = f.SelectLines(func(patch.NumberedLine) bool { return false })
	for _, l := range f.view.LinesInRange(f.getSelectedEntries()) {
		if isChangedLine(l) {
			selection[l.ChangeIndex] = true
			lineCount++
		}
	}
	return selection, lineCount
}

// linkChange maps f's changed lines to those of the uncommitted change. Both
// diffs end at the file on disk, so an added line has the same number in both,
// and a removed line is in a run of changes at the same position.
func (f *fileState) linkChange(change *git.Change) {
	f.change = change
	if change == nil {
		return
	}
	var runStarts []int // first new line number of each run of uncommitted changes
	type lineKey struct {
		patch.Line
		lineNumber int
	}
	makeKey := func(l patch.NumberedLine) lineKey {
		if runIndex := sort.SearchInts(runStarts, l.NewNumber+1) - 1; l.Op == patch.Delete && runIndex >= 0 {
			return lineKey{l.Line, runStarts[runIndex]}
		}
		return lineKey{l.Line, l.NewNumber}
	}
	indexesByKey, isInRun := map[lineKey][]int{}, false
	for l := range change.NumberedLines() {
		if isChangedLine(l) && !isInRun {
			runStarts = append(runStarts, l.NewNumber)
		}
		if isInRun = isChangedLine(l); isInRun {
			indexesByKey[makeKey(l)] = append(indexesByKey[makeKey(l)], l.ChangeIndex)
		}
	}
	f.changeIndexes = []int{}
	f.stagedLines = f.SelectLines(func(l patch.NumberedLine) bool {
		index, key := -1, makeKey(l)
		if candidateIndexes := indexesByKey[key]; len(candidateIndexes) > 0 {
			index, indexesByKey[key] = candidateIndexes[0], candidateIndexes[1:]
		}
		f.changeIndexes = append(f.changeIndexes, index)
		return index >= 0 && index < len(change.FirstDiffLines) && change.FirstDiffLines[index]
	})
}

// mapToUncommittedLines maps a selection of f's lines to the lines of f.change.
func (f *fileState) mapToUncommittedLines(selection patch.LineSelection) (patch.LineSelection, error) {
	if f.changeIndexes == nil {
		return selection, nil
	}
	lines := make(patch.LineSelection, slices.Max(append(f.changeIndexes, 0))+1)
	for i, index := range f.changeIndexes {
		if selection[i] && index < 0 {
			return nil, errors.New("these lines are not part of the diff against HEAD; stage them in the working tree scope")
		} else if selection[i] {
			lines[index] = true
		}
	}
	return lines, nil
}
