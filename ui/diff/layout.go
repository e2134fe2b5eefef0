package diff

import (
	"slices"
	"strings"

	"gantry/tools/patch"
	"gantry/ui/termtext"
)

// EscapePath makes path safe to display on one row.
func EscapePath(path string) string {
	return strings.ReplaceAll(strings.ReplaceAll(termtext.EscapeControlChars(path), "\n", "␊"), "\t", "␉")
}

// getDisplayText returns line i with control characters and tabs replaced.
func (v *View) getDisplayText(i int) string {
	l := &v.lines[i]
	if l.displayText != "" {
		return l.displayText
	}
	l.displayText = l.escapeText()
	// Mark tabs with → if the paired lines differ only in tabs versus spaces.
	if l.pairedLineIndex != noLine && strings.Contains(l.Text, "\t") {
		if pairedText := v.lines[l.pairedLineIndex].escapeText(); pairedText != l.displayText && termtext.ExpandTabs(pairedText, 0) == termtext.ExpandTabs(l.displayText, 0) {
			l.displayText = strings.ReplaceAll(l.displayText, "\t", "→\t")
		}
	}
	l.displayText = termtext.ExpandTabs(l.displayText, 0)
	return l.displayText
}

func (l *diffLine) escapeText() string {
	text, hasNewline := strings.CutSuffix(l.Text, "\n")
	if hasNewline && (!l.hasMixedEndings || l.Op == patch.Context) {
		text = strings.TrimSuffix(text, "\r")
	}
	if l.Op == patch.Context && l.NewNumber == 1 {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	return strings.ReplaceAll(termtext.EscapeControlChars(text), "\n", "␊")
}

// countRows returns the height of l, including any "no newline" marker row.
func (l *diffLine) countRows() int {
	if l.Op != patch.Context && !strings.HasSuffix(l.Text, "\n") {
		return len(l.wrapOffsets) + 2
	}
	return len(l.wrapOffsets) + 1
}

// measureEntries computes entry heights in order until isDone returns true.
func (v *View) measureEntries(width int, isDone func() bool) {
	v.buildEntries()
	if width != v.width || v.entryStartRows == nil {
		v.width, v.entryStartRows = width, []int{0}
	}
	textWidth := v.getTextWidth()
	for len(v.entryStartRows) <= len(v.entries) && !isDone() {
		index := len(v.entryStartRows) - 1
		e := v.entries[index]
		for i := range e.iterateLines {
			v.lines[i].wrapOffsets = findWrapOffsets(v.getDisplayText(i), textWidth)
		}
		v.entryStartRows = append(v.entryStartRows, v.entryStartRows[index]+v.countCodeRows(e)+len(v.wrapAnnotations(index)))
	}
}

// findWrapOffsets returns the offset of each continuation row of text. It prefers
// to wrap after a space, which it keeps, since spaces matter in code.
func findWrapOffsets(text string, width int) []int {
	var offsets []int
	for offset := 0; len(text)-offset > width; {
		rowText, remainingText := termtext.SplitAtWidth(text[offset:], width)
		clusterByteCount, _ := termtext.MeasureNextCluster(text[offset:])
		if spaceIndex := strings.LastIndexByte(rowText, ' '); remainingText != "" && remainingText[0] != ' ' && spaceIndex > len(rowText)/2 {
			rowText = rowText[:spaceIndex+1]
		}
		if offset += max(len(rowText), clusterByteCount); offset == len(text) {
			break
		}
		offsets = append(offsets, offset)
	}
	return offsets
}

func (v *View) countCodeRows(e entry) int {
	height := 1
	for i := range e.iterateLines {
		height = max(height, v.lines[i].countRows())
	}
	return height
}

func (v *View) wrapAnnotations(index int) []string {
	if len(v.annotationsByLine) == 0 {
		return nil
	}
	var rows []string
	lineIndexes := slices.Collect(v.entries[index].iterateLines)
	if index == 0 {
		lineIndexes = []int{noLine}
	}
	for _, i := range lineIndexes {
		for _, annotation := range v.annotationsByLine[i] {
			rows = append(rows, termtext.SanitizeAndWrap(annotation, v.width-v.getCursorWidth()-v.getNumberWidth()-2)...)
		}
	}
	return rows
}

func (v *View) getCursorWidth() int {
	if v.overlay == nil {
		return 0
	}
	return 1
}

func (v *View) getSideWidth() int {
	if v.isSideBySide {
		return (v.width - v.getCursorWidth() - 1) / 2
	}
	return v.width - v.getCursorWidth()
}

// getNumberWidth returns the width of the staged marker, line number and space
// before the sign. A narrow view omits the line number.
func (v *View) getNumberWidth() int {
	if v.getSideWidth() < v.lineNumberDigits+16 {
		return v.getCursorWidth()
	}
	return v.getCursorWidth() + v.lineNumberDigits + 1
}

// signWidth is the width of a line's + or - sign and the following space.
const signWidth = 2

func (v *View) getTextWidth() int { return max(v.getSideWidth()-v.getNumberWidth()-signWidth, 1) }
