package diff

import (
	"fmt"
	"strings"

	"gantry/tools/patch"
	"gantry/ui/syntax"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func (v *View) renderEntryRow(index, rowIndex int) string {
	e, th := v.entries[index], v.theme
	var text string
	switch height := v.countCodeRows(e); {
	case rowIndex >= height:
		text = strings.Repeat(" ", v.getNumberWidth()) + th.Warning.Render("» "+v.wrapAnnotations(index)[rowIndex-height])
	case e.hunkIndex < 0:
		text = strings.Repeat(" ", v.getCursorWidth()) + th.Warning.Render(formatBanner(v.file))
	case e.leftLineIndex == noLine && e.rightLineIndex == noLine:
		text = strings.Repeat(" ", v.getCursorWidth()) + v.renderHunkHeader(e.hunkIndex)
	case v.isSideBySide:
		text = termtext.PadToWidth(v.renderLineRow(index, e.leftLineIndex, rowIndex, true), v.getSideWidth()) + th.Dim.Render("│") + v.renderLineRow(index, e.rightLineIndex, rowIndex, false)
	default:
		text = v.renderLineRow(index, e.leftLineIndex, rowIndex, false)
	}
	return termtext.Truncate(v.renderCursor(index, rowIndex)+text, v.width)
}

func (v *View) renderCursor(entryIndex, rowIndex int) string {
	switch overlay := v.overlay; {
	case overlay == nil:
		return ""
	case entryIndex == overlay.CursorEntry && rowIndex == 0:
		return v.theme.Accent.Render("▶")
	case entryIndex < overlay.SelectionStart || entryIndex > overlay.SelectionEnd:
		return " "
	case overlay.IsRangeActive:
		return v.theme.Accent.Render("▌")
	}
	return v.theme.Dim.Render("▏")
}

func (v *View) isHunkExcluded(hunkIndex int) bool {
	return hunkIndex < len(v.selectedHunks) && !v.selectedHunks[hunkIndex]
}

func (v *View) renderHunkHeader(hunkIndex int) string {
	text := v.theme.Dim.Render(EscapePath(v.file.Hunks[hunkIndex].Header()))
	if v.selectedHunks == nil {
		return text
	}
	checkbox := "[x] "
	if v.isHunkExcluded(hunkIndex) {
		checkbox = "[ ] "
	}
	if hunkIndex == v.currentHunkIndex {
		return v.theme.Accent.Render("▶ "+checkbox) + text
	}
	return "  " + checkbox + text
}

// renderLineRow renders one row of line i with its line number and sign.
func (v *View) renderLineRow(entryIndex, i, rowIndex int, isLeft bool) string {
	if i == noLine || rowIndex >= v.lines[i].countRows() {
		return ""
	}
	l, th := &v.lines[i], v.theme
	numberStyle, isDimmed := th.Dim, v.isHunkExcluded(l.HunkIndex) || l.Op == patch.Intermediate
	var signStyle, backgroundStyle, wordStyle theme.Style
	if !isDimmed && l.Op == patch.Add {
		numberStyle, signStyle, backgroundStyle, wordStyle = th.Added, th.Added, th.AddedLine, th.AddedWord
	} else if !isDimmed && l.Op == patch.Delete {
		numberStyle, signStyle, backgroundStyle, wordStyle = th.Removed, th.Removed, th.RemovedLine, th.RemovedWord
	}
	gutter := v.renderGutter(entryIndex, l, rowIndex, isLeft, numberStyle)
	if rowIndex > len(l.wrapOffsets) {
		return gutter + th.Dim.Render(`\ no newline at end of file`)
	}
	text := v.getDisplayText(i)
	startOffset, endOffset := 0, len(text)
	if rowIndex > 0 {
		startOffset = l.wrapOffsets[rowIndex-1]
	}
	if rowIndex < len(l.wrapOffsets) {
		endOffset = l.wrapOffsets[rowIndex]
	}
	sign := string(rune(l.Op)) + " "
	if isDimmed {
		return gutter + th.Dim.Render(sign+text[startOffset:endOffset])
	}
	layers := []styleLayer{{v.getChangedRanges(i), wordStyle}}
	if v.overlay != nil && v.overlay.FindMatches != nil {
		layers = append(layers, styleLayer{findMatchesInRange(text, startOffset, endOffset, v.overlay.FindMatches), th.Match})
	}
	spans := v.getSpans(i)
	if l.Op == patch.Delete && backgroundStyle == (theme.Style{}) { // without a background color, the sign alone is easy to miss
		spans = syntax.Line{{Text: text, Style: signStyle}}
	}
	body := renderSpans(text, startOffset, endOffset, spans, backgroundStyle, layers)
	if backgroundStyle != (theme.Style{}) {
		body += strings.Repeat(" ", max(v.getTextWidth()-termtext.Width(text[startOffset:endOffset]), 0))
	}
	return gutter + backgroundStyle.Render(signStyle.Render(sign)+body)
}

func (v *View) renderGutter(entryIndex int, l *diffLine, rowIndex int, isLeft bool, style theme.Style) string {
	var stagedMarker, numberText string
	if overlay := v.overlay; overlay != nil {
		stagedMarker = " "
		if overlay.StagedLines.Contains(l.NumberedLine) {
			stagedMarker = v.theme.Success.Render("●")
		}
		if entryIndex == overlay.CursorEntry || overlay.IsRangeActive && overlay.SelectionStart <= entryIndex && entryIndex <= overlay.SelectionEnd {
			style = v.theme.Selected
		}
	}
	switch {
	case v.getNumberWidth() == v.getCursorWidth():
		return stagedMarker
	case rowIndex > 0 || l.Op == patch.Intermediate:
		numberText = strings.Repeat(" ", v.lineNumberDigits+1)
	case isLeft || l.Op == patch.Delete:
		numberText = fmt.Sprintf("%*d ", v.lineNumberDigits, l.OldNumber)
	default:
		numberText = fmt.Sprintf("%*d ", v.lineNumberDigits, l.NewNumber)
	}
	return stagedMarker + style.Render(numberText)
}

// findMatchesInRange returns the matches in and near text[start:end], without
// searching all of a very long line.
func findMatchesInRange(text string, startOffset, endOffset int, findMatches func(string) [][]int) [][]int {
	const contextBytes = 256
	windowStart := max(startOffset-contextBytes, 0)
	matches := findMatches(text[windowStart:min(endOffset+contextBytes, len(text))])
	for _, r := range matches {
		r[0], r[1] = r[0]+windowStart, r[1]+windowStart
	}
	return matches
}

// styleLayer applies a style to sorted byte ranges.
type styleLayer struct {
	ranges [][]int
	style  theme.Style
}

// renderSpans renders text[start:end] with its syntax styles, on backgroundStyle,
// which the caller has opened. The last layer that covers a byte applies to it.
func renderSpans(text string, startOffset, endOffset int, spans syntax.Line, backgroundStyle theme.Style, layers []styleLayer) string {
	var out strings.Builder
	for spanStart := 0; startOffset < endOffset; {
		for len(spans) > 0 && spanStart+len(spans[0].Text) <= startOffset {
			spanStart, spans = spanStart+len(spans[0].Text), spans[1:]
		}
		var style, layerStyle theme.Style
		segmentEnd := endOffset
		if len(spans) > 0 {
			style, segmentEnd = spans[0].Style, min(segmentEnd, spanStart+len(spans[0].Text))
		}
		for i := range layers {
			l := &layers[i]
			for len(l.ranges) > 0 && l.ranges[0][1] <= startOffset {
				l.ranges = l.ranges[1:]
			}
			switch {
			case len(l.ranges) == 0:
			case l.ranges[0][0] > startOffset:
				segmentEnd = min(segmentEnd, l.ranges[0][0])
			default:
				layerStyle, segmentEnd = l.style, min(segmentEnd, l.ranges[0][1])
			}
		}
		out.WriteString(layerStyle.WithOverlay(style).Render(text[startOffset:segmentEnd]))
		if layerStyle != (theme.Style{}) {
			out.WriteString(backgroundStyle.Open)
		}
		startOffset = segmentEnd
	}
	return out.String()
}
