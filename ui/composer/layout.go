package composer

import (
	"slices"
	"strings"
	"unicode/utf8"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// glyph is the rendered form of one grapheme cluster or paste placeholder.
type glyph struct {
	byteCount, width int
	text             string
	isPaste          bool
}

// decodeGlyph renders the first glyph of s at column, escaping invisible runes.
func decodeGlyph(s string, column int, pastes pasteTable) glyph {
	if c := s[0]; ' ' <= c && c <= '~' && (len(s) == 1 || s[1] < utf8.RuneSelf) {
		return glyph{byteCount: 1, width: 1, text: s[:1]}
	}
	g := glyph{byteCount: getGraphemeSize(s)}
	grapheme := s[:g.byteCount]
	r, _ := utf8.DecodeRuneInString(s)
	switch paste, isPaste := pastes.findPaste(r); {
	case isPaste:
		g.text = paste.label
		g.isPaste = true
	case r == '\t':
		g.text = termtext.ExpandTabs("\t", column)
	case r == '\n':
		g.text = "↵"
	case termtext.Sanitize(grapheme) == grapheme && termtext.Width(grapheme) > 0:
		g.text = grapheme
	default:
		g.text = termtext.EscapeControlChars(grapheme)
		if termtext.Width(g.text) == 0 {
			g.text = "◌" + g.text
		}
	}
	g.width = termtext.Width(g.text)
	return g
}

// span is a byte range of a draft.
type span struct{ startOffset, endOffset int }

// layout wraps a draft into rows. It processes only the lines near the cursor,
// so the cost of a key is independent of the line count.
type layout struct {
	draft
	pastes pasteTable
	width  int
}

// wrapLine returns the rows of the line that contains lineOffset. The last
// column is reserved for a trailing space or the cursor.
func (l layout) wrapLine(lineOffset int) (rows []span) {
	line := draft{l.text, lineOffset}
	startOffset, endOffset := line.findLineStart(), line.findLineEnd()
	offset, column, breakOffset := startOffset, 0, startOffset
	for offset < endOffset {
		g := decodeGlyph(l.text[offset:endOffset], column, l.pastes)
		isSpace, maxColumn := l.text[offset] == ' ' || l.text[offset] == '\t', l.width-1
		if isSpace {
			maxColumn++
		}
		if column+g.width > maxColumn && offset > startOffset {
			if breakOffset > startOffset && !g.isPaste {
				offset = breakOffset
			}
			rows = append(rows, span{startOffset, offset})
			startOffset = offset
			column = 0
			breakOffset = offset
			continue
		}
		offset, column = offset+g.byteCount, column+g.width
		if isSpace || g.isPaste {
			breakOffset = offset
		}
	}
	if column >= l.width {
		rows = append(rows, span{startOffset, endOffset})
		startOffset = endOffset
	}
	return append(rows, span{startOffset, endOffset})
}

// wrapAroundCursor returns the cursor's row, at index cursorRow, and at least
// contextRows rows on each side if the draft has that many.
func (l layout) wrapAroundCursor(contextRows int) (rows []span, cursorRow int) {
	rows = l.wrapLine(l.cursorOffset)
	for cursorRow+1 < len(rows) && rows[cursorRow+1].startOffset <= l.cursorOffset {
		cursorRow++
	}
	for cursorRow < contextRows && rows[0].startOffset > 0 {
		previousRows := l.wrapLine(rows[0].startOffset - 1)
		rows = slices.Insert(rows, 0, previousRows...)
		cursorRow += len(previousRows)
	}
	for len(rows)-1-cursorRow < contextRows && rows[len(rows)-1].endOffset < len(l.text) {
		rows = append(rows, l.wrapLine(rows[len(rows)-1].endOffset+1)...)
	}
	return rows, cursorRow
}

// getColumn returns the width of row up to endOffset.
func (l layout) getColumn(row span, endOffset int) (column int) {
	for offset := row.startOffset; offset < endOffset; {
		g := decodeGlyph(l.text[offset:row.endOffset], column, l.pastes)
		offset, column = offset+g.byteCount, column+g.width
	}
	return column
}

// getOffset returns the offset in row that is nearest to goalColumn.
func (l layout) getOffset(row span, goalColumn int) int {
	isSoftWrapped := row.endOffset < len(l.text) && l.text[row.endOffset] != '\n' // if true, row.end is the start of the next row
	offset := row.startOffset
	for column := 0; offset < row.endOffset; {
		g := decodeGlyph(l.text[offset:row.endOffset], column, l.pastes)
		column += g.width
		if column > goalColumn || isSoftWrapped && offset+g.byteCount == row.endOffset {
			break
		}
		offset += g.byteCount
	}
	return offset
}

func (l layout) renderRow(row span, pasteStyle theme.Style) string {
	var out strings.Builder
	out.Grow(row.endOffset - row.startOffset)
	for offset, column := row.startOffset, 0; offset < row.endOffset; {
		g := decodeGlyph(l.text[offset:row.endOffset], column, l.pastes)
		if g.isPaste {
			g.text = pasteStyle.Render(g.text)
		}
		out.WriteString(g.text)
		offset, column = offset+g.byteCount, column+g.width
	}
	return out.String()
}
