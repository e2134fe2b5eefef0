// Package termtext measures and wraps text in terminal cells, and sanitizes it
// for display. A row is one line of sanitized text with optional SGR sequences.
package termtext

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// MeasureNextCluster returns the size in bytes and the width in cells of the
// grapheme cluster or SGR sequence at the start of s, which must not be empty.
func MeasureNextCluster(s string) (byteCount, width int) {
	switch c := s[0]; {
	case c == '\x1b':
		return max(strings.IndexByte(s, 'm')+1, 1), 0
	case c < ' ' || c == 0x7f:
		return 1, 0
	case c < utf8.RuneSelf && (len(s) == 1 || s[1] < utf8.RuneSelf):
		return 1, 1
	}
	cluster, width := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	return len(cluster), width
}

// Width returns the width of the row s in cells.
func Width(s string) int {
	totalWidth := 0
	for s != "" {
		byteCount, width := MeasureNextCluster(s)
		s = s[byteCount:]
		totalWidth += width
	}
	return totalWidth
}

// SplitAtWidth splits row after the last character that fits in width.
func SplitAtWidth(row string, width int) (prefix, remainingText string) {
	for endOffset := 0; endOffset < len(row); {
		byteCount, clusterWidth := MeasureNextCluster(row[endOffset:])
		if width -= clusterWidth; width < 0 {
			return row[:endOffset], row[endOffset:]
		}
		endOffset += byteCount
	}
	return row, ""
}

// Truncate shortens row to width cells, ending in an ellipsis. It keeps the SGR
// sequences of the removed text, so every opened style is still closed.
func Truncate(row string, width int) string {
	if width <= 0 {
		return ""
	}
	if _, remainingText := SplitAtWidth(row, width); remainingText == "" {
		return row
	}
	prefix, remainingText := SplitAtWidth(row, width-1)
	return prefix + "…" + extractStyles(remainingText)
}

// TruncateAll applies Truncate to each of rows, in place.
func TruncateAll(rows []string, width int) []string {
	for i, row := range rows {
		rows[i] = Truncate(row, width)
	}
	return rows
}

// TruncateStart shortens unstyled text to width cells, with a leading ellipsis.
func TruncateStart(text string, width int) string {
	excessWidth := Width(text) - width
	if excessWidth <= 0 {
		return text
	}
	_, suffix := SplitAtWidth(text, excessWidth+1)
	if Width(suffix) >= width { // the split point was inside a wide character
		_, suffix = SplitAtWidth(text, excessWidth+2)
	}
	return Truncate("…"+suffix, width)
}

// JustifyRow aligns leftText and rightText to the ends of a row of width cells,
// truncating leftText if necessary.
func JustifyRow(leftText, rightText string, width int) string {
	return PadToWidth(leftText, width-Width(rightText)-1) + " " + rightText
}

// PadToWidth truncates row or pads it with spaces to exactly width cells.
func PadToWidth(row string, width int) string {
	row = Truncate(row, width)
	return row + strings.Repeat(" ", max(width-Width(row), 0))
}

// extractStyles returns the SGR sequences of row without its text.
func extractStyles(row string) string {
	var styles strings.Builder
	for {
		startOffset := strings.IndexByte(row, '\x1b')
		if startOffset < 0 {
			return styles.String()
		}
		byteCount, _ := MeasureNextCluster(row[startOffset:])
		styles.WriteString(row[startOffset : startOffset+byteCount])
		row = row[startOffset+byteCount:]
	}
}
