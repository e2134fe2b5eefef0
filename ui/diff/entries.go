package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gantry/tools/patch"
)

// noLine is the line index of an absent line.
const noLine = -1

type diffLine struct {
	patch.NumberedLine
	pairedLineIndex int  // index of the line that this one replaces or is replaced by
	hasMixedEndings bool // true if the line's hunk has both LF and CRLF endings

	displayText      string // cached by getDisplayText
	wrapOffsets      []int  // offset in displayText of each row after the first
	changedRanges    [][]int
	hasComparedWords bool // true once changedRanges has been computed
	chunk            *highlightChunk
}

// entry is a banner, a hunk header or a row of code. left and right index
// View.lines, or are noLine. Side by side, a context line is in both; the
// unified layout uses only left.
type entry struct{ hunkIndex, leftLineIndex, rightLineIndex int }

// iterateLines yields the index of each distinct line of e.
func (e entry) iterateLines(yield func(int) bool) {
	if (e.leftLineIndex == noLine || yield(e.leftLineIndex)) && e.rightLineIndex != noLine && e.rightLineIndex != e.leftLineIndex {
		yield(e.rightLineIndex)
	}
}

// buildEntries populates lines and entries on first use.
func (v *View) buildEntries() {
	if v.entries != nil {
		return
	}
	if v.lines == nil {
		v.buildLines()
	}
	v.entries = make([]entry, 0, len(v.lines)+len(v.file.Hunks)+1)
	if formatBanner(v.file) != "" {
		v.entries = append(v.entries, entry{-1, noLine, noLine})
	}
	startIndex := 0
	for h, hunk := range v.file.Hunks {
		v.entries = append(v.entries, entry{h, noLine, noLine})
		endIndex := startIndex + len(hunk.Lines)
		if v.isSideBySide {
			v.pairLines(startIndex, endIndex, func(leftLineIndex, rightLineIndex int) {
				v.entries = append(v.entries, entry{h, leftLineIndex, rightLineIndex})
			})
		} else {
			for i := startIndex; i < endIndex; i++ {
				v.entries = append(v.entries, entry{h, i, noLine})
			}
		}
		startIndex = endIndex
	}
}

func (v *View) buildLines() {
	lineCount, maxLineNumber := 0, 0
	mixedEndingsByHunk := make([]bool, len(v.file.Hunks))
	for i, hunk := range v.file.Hunks {
		lineCount += len(hunk.Lines)
		mixedEndingsByHunk[i] = hasMixedLineEndings(hunk)
	}
	v.lines = make([]diffLine, 0, lineCount)
	for line := range v.file.NumberedLines() {
		v.lines = append(v.lines, diffLine{NumberedLine: line, pairedLineIndex: noLine, hasMixedEndings: mixedEndingsByHunk[line.HunkIndex]})
		maxLineNumber = max(line.OldNumber, line.NewNumber)
	}
	v.lineNumberDigits = max(len(strconv.Itoa(maxLineNumber)), 3)
	v.pairLines(0, lineCount, func(leftLineIndex, rightLineIndex int) {
		if leftLineIndex != noLine && rightLineIndex != noLine && leftLineIndex != rightLineIndex {
			v.lines[leftLineIndex].pairedLineIndex, v.lines[rightLineIndex].pairedLineIndex = rightLineIndex, leftLineIndex
		}
	})
}

// pairLines calls visitPair for each side-by-side row of v.lines[start:end]: a
// context line twice, or a removed and an added line, either of which may be
// noLine.
func (v *View) pairLines(startIndex, endIndex int, visitPair func(leftLineIndex, rightLineIndex int)) {
	for startIndex < endIndex {
		if v.lines[startIndex].Op == patch.Context {
			visitPair(startIndex, startIndex)
			startIndex++
			continue
		}
		leftLineIndex, rightLineIndex := startIndex, startIndex
		for startIndex < endIndex && v.lines[startIndex].Op != patch.Context && v.lines[startIndex].HunkIndex == v.lines[leftLineIndex].HunkIndex {
			startIndex++
		}
		takeNextLine := func(index *int, isAdded bool) int {
			for ; *index < startIndex; *index++ {
				if (v.lines[*index].Op == patch.Add) == isAdded {
					*index++
					return *index - 1
				}
			}
			return noLine
		}
		for l, r := takeNextLine(&leftLineIndex, false), takeNextLine(&rightLineIndex, true); l != noLine || r != noLine; l, r = takeNextLine(&leftLineIndex, false), takeNextLine(&rightLineIndex, true) {
			visitPair(l, r)
		}
	}
}

func hasMixedLineEndings(hunk patch.Hunk) bool {
	isCRLF := func(l patch.Line) bool { return strings.HasSuffix(l.Text, "\r\n") }
	isLF := func(l patch.Line) bool { return strings.HasSuffix(l.Text, "\n") && !isCRLF(l) }
	return slices.ContainsFunc(hunk.Lines, isCRLF) && slices.ContainsFunc(hunk.Lines, isLF)
}

// formatBanner describes the changes of f that hunks cannot show, such as a
// rename. The result is non-empty if f has no hunks.
func formatBanner(f patch.File) string {
	var labels []string
	addLabel := func(shouldAdd bool, label string) {
		if shouldAdd {
			labels = append(labels, label)
		}
	}
	addLabel(f.Status == patch.Conflicted, "conflict")
	addLabel(f.OldPath != "", "renamed from "+EscapePath(f.OldPath))
	addLabel(f.HasModeChange(), fmt.Sprintf("mode %o → %o", f.OldMode, f.NewMode))
	addLabel(f.NewMode == patch.ModeSymlink || f.NewMode == 0 && f.OldMode == patch.ModeSymlink, "symbolic link")
	addLabel(f.IsSubmodule, "submodule")
	addLabel(f.IsLarge, "too large to compare")
	addLabel(f.IsLarge && len(f.Hunks) > 0, "only the first change is shown")
	addLabel(f.IsBinary, "binary file")
	addLabel(f.IsUnreadable, "cannot be read")
	isEmpty := len(f.Hunks) == 0 && len(labels) == 0
	addLabel(isEmpty && (f.Status == patch.Added || f.Status == patch.Deleted), "empty file")
	addLabel(len(f.Hunks) == 0 && len(labels) == 0, "no change")
	return strings.Join(labels, ", ")
}
