// Package diff renders the diff of one file for the transcript, approvals and
// the review screen. It lays out and highlights only the requested rows.
package diff

import (
	"slices"
	"sort"

	"gantry/tools/patch"
	"gantry/ui/theme"
)

// View renders the diff of one file. It is not safe for concurrent use.
//
// It consists of entries, each of one or more rows: a banner, a hunk header, a
// line or, side by side, a pair of lines.
type View struct {
	theme *theme.Theme
	file  patch.File

	lines            []diffLine
	entries          []entry
	lineNumberDigits int
	isSideBySide     bool

	width          int
	entryStartRows []int // first row of each measured entry, followed by their total row count

	selectedHunks     []bool // nil unless hunk selection is enabled
	currentHunkIndex  int
	overlay           *Overlay
	annotationsByLine map[int][]string
}

// Overlay is the review state that is drawn over a diff.
type Overlay struct {
	CursorEntry                  int // index of the entry at the cursor
	SelectionStart, SelectionEnd int // inclusive range of selected entries
	IsRangeActive                bool
	StagedLines                  patch.LineSelection
	// FindMatches returns the byte ranges of search matches in text. It may be nil.
	FindMatches func(text string) [][]int
}

// New returns a view of file in the unified layout.
func New(th *theme.Theme, file patch.File) *View {
	return &View{theme: th, file: file}
}

// SetHunkSelection adds a checkbox to each hunk header, dims unselected hunks
// and marks currentHunkIndex. It does not change the height.
func (v *View) SetHunkSelection(selectedHunks []bool, currentHunkIndex int) {
	v.selectedHunks, v.currentHunkIndex = selectedHunks, currentHunkIndex
}

// SetOverlay adds a cursor gutter. A view with an overlay highlights syntax
// only through NewHighlightJob, so that key handling never blocks on the lexer.
func (v *View) SetOverlay(overlay Overlay) {
	if v.overlay == nil {
		v.entryStartRows = nil
	}
	v.overlay = &overlay
}

// SetSideBySide selects the layout. A change invalidates all entry indexes.
func (v *View) SetSideBySide(isEnabled bool) {
	if isEnabled != v.isSideBySide {
		v.isSideBySide, v.entries, v.entryStartRows = isEnabled, nil, nil
	}
}

// SetAnnotations shows annotations below lines, keyed by NumberedLines index. Key
// -1 applies to the whole file, and is shown below the first entry.
func (v *View) SetAnnotations(annotations map[int][]string) {
	if len(annotations)+len(v.annotationsByLine) > 0 {
		v.annotationsByLine, v.entryStartRows = annotations, nil
	}
}

// Height returns the number of rows at width.
func (v *View) Height(width int) int { return v.EntryStartRow(width, v.EntryCount()) }

// HunkStartRow returns the first row of hunkIndex, or Height if hunkIndex does not exist.
func (v *View) HunkStartRow(width, hunkIndex int) int {
	firstEntry, _ := v.HunkEntryRange(hunkIndex)
	return v.EntryStartRow(width, firstEntry)
}

// RenderRows renders up to rowCount rows from startRow. Each is at most width
// cells wide and closes its own styles.
func (v *View) RenderRows(width, startRow, rowCount int) []string {
	var rows []string
	startRow = max(startRow, 0)
	for e := v.EntryAtRow(width, startRow); e < len(v.entries) && len(rows) < rowCount; e++ {
		entryStartRow, entryEndRow := v.EntryStartRow(width, e), v.EntryStartRow(width, e+1)
		for rowIndex := max(startRow, entryStartRow); rowIndex < entryEndRow && len(rows) < rowCount; rowIndex++ {
			rows = append(rows, v.renderEntryRow(e, rowIndex-entryStartRow))
		}
	}
	return rows
}

// GutterWidth returns the width left of the code in the unified layout.
func (v *View) GutterWidth(width int) int {
	v.EntryStartRow(width, 0)
	return v.getCursorWidth() + v.getNumberWidth() + signWidth
}

// EntryCount returns the number of entries, which is at least 1.
func (v *View) EntryCount() int {
	v.buildEntries()
	return len(v.entries)
}

// EntryStartRow returns entryIndex's first row, or Height if entryIndex is EntryCount.
func (v *View) EntryStartRow(width, entryIndex int) int {
	v.measureEntries(width, func() bool { return len(v.entryStartRows) > entryIndex })
	return v.entryStartRows[min(entryIndex, len(v.entryStartRows)-1)]
}

// EntryAtRow returns the entry that contains rowIndex, or the nearest one.
func (v *View) EntryAtRow(width, rowIndex int) int {
	v.measureEntries(width, func() bool { return v.entryStartRows[len(v.entryStartRows)-1] > rowIndex })
	return min(max(sort.SearchInts(v.entryStartRows, rowIndex+1)-1, 0), len(v.entries)-1)
}

// HunkIndex returns the hunk of entryIndex, or -1 for the banner.
func (v *View) HunkIndex(entryIndex int) int {
	v.buildEntries()
	return v.entries[entryIndex].hunkIndex
}

// HunkEntryRange returns the header entry and the last entry of hunkIndex.
func (v *View) HunkEntryRange(hunkIndex int) (firstEntry, lastEntry int) {
	v.buildEntries()
	findFirstEntry := func(hunkIndex int) int {
		return sort.Search(len(v.entries), func(e int) bool { return v.entries[e].hunkIndex >= hunkIndex })
	}
	return findFirstEntry(hunkIndex), findFirstEntry(hunkIndex+1) - 1
}

// LinesInRange returns the lines of firstEntry through lastEntry, in order.
func (v *View) LinesInRange(firstEntry, lastEntry int) []patch.NumberedLine {
	v.buildEntries()
	var indexes []int
	for _, e := range v.entries[firstEntry : lastEntry+1] {
		indexes = slices.AppendSeq(indexes, e.iterateLines)
	}
	slices.Sort(indexes)
	lines := make([]patch.NumberedLine, len(indexes))
	for i, index := range indexes {
		lines[i] = v.lines[index].NumberedLine
	}
	return lines
}

// FindEntry returns the nearest entry with a line that satisfies predicate,
// searching from startEntry in direction step (1 or -1).
func (v *View) FindEntry(startEntry, direction int, predicate func(patch.NumberedLine) bool) (entryIndex int, found bool) {
	v.buildEntries()
	for entryIndex = startEntry; entryIndex >= 0 && entryIndex < len(v.entries); entryIndex += direction {
		e := v.entries[entryIndex]
		if e.leftLineIndex != noLine && predicate(v.lines[e.leftLineIndex].NumberedLine) || e.rightLineIndex != noLine && predicate(v.lines[e.rightLineIndex].NumberedLine) {
			return entryIndex, true
		}
	}
	return 0, false
}
