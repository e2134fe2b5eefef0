package transcript

import (
	"strings"
	"unicode/utf8"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// textPartBytes is the approximate number of bytes in one part of a chunkedText.
const textPartBytes = 4 << 10

// chunkedText is untrusted text of any size, with constant-time access to a part.
type chunkedText struct {
	text          string
	style         theme.Style
	isHardWrapped bool // wrap at the last column instead of at spaces
}

func newProseText(text string, style theme.Style) chunkedText {
	return chunkedText{strings.TrimSpace(text), style, false}
}

func newOutputText(text string, style theme.Style) chunkedText {
	return chunkedText{strings.TrimLeft(strings.TrimRight(text, " \t\r\n"), "\n"), style, true}
}

func (t chunkedText) countParts() int { return (len(t.text) + textPartBytes - 1) / textPartBytes }

// findBoundary returns the start of a line, word or rune shortly after offset.
func (t chunkedText) findBoundary(offset int) int {
	if offset <= 0 || offset >= len(t.text) {
		return min(max(offset, 0), len(t.text))
	}
	lookahead := t.text[offset:min(offset+textPartBytes/2, len(t.text))]
	if i := strings.IndexByte(lookahead, '\n'); i >= 0 {
		return offset + i + 1
	}
	if len(lookahead) < textPartBytes/2 {
		return len(t.text)
	}
	if i := strings.IndexByte(lookahead, ' '); i >= 0 {
		return offset + i + 1
	}
	for endOffset := offset + utf8.UTFMax; offset < endOffset && !utf8.RuneStart(t.text[offset]); {
		offset++
	}
	return offset
}

func (t chunkedText) renderPart(partIndex, width int) []termtext.Row {
	return t.renderRange(t.findBoundary(partIndex*textPartBytes), t.findBoundary((partIndex+1)*textPartBytes), width)
}

func (t chunkedText) renderRange(startOffset, endOffset, width int) []termtext.Row {
	if startOffset >= endOffset {
		return nil
	}
	text, wrapText := strings.TrimSuffix(t.text[startOffset:endOffset], "\n"), termtext.WrapStyledText
	if t.isHardWrapped {
		text = applyCarriageReturns(text)
		wrapText = termtext.WrapCode
	}
	rows := wrapText(termtext.Sanitize(text), width)
	for i := range rows {
		rows[i].Text = t.style.Render(rows[i].Text)
	}
	if startOffset > 0 && t.text[startOffset-1] != '\n' {
		rows[0].Break = termtext.CharWrap
	}
	return rows
}

// renderTail returns the last rowCount rows, and whether it omitted any.
func (t chunkedText) renderTail(rowCount, width int) (rows []termtext.Row, isTruncated bool) {
	startOffset := t.findBoundary(len(t.text) - textPartBytes)
	for offset, lineCount := len(t.text), 0; offset > startOffset; {
		offset = startOffset + strings.LastIndexByte(t.text[startOffset:offset], '\n')
		lineCount++
		if lineCount == rowCount && offset >= startOffset {
			startOffset = offset + 1
		}
	}
	rows = t.renderRange(startOffset, len(t.text), width)
	return rows[max(len(rows)-rowCount, 0):], startOffset > 0 || len(rows) > rowCount
}

func (t chunkedText) countLines() int { return strings.Count(t.text, "\n") + 1 }

// applyCarriageReturns keeps the text after each line's last CR, like a terminal.
func applyCarriageReturns(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// sanitizeLine returns the first KiB of text, which fills any screen, as one
// safe row.
func sanitizeLine(text string) string {
	return termtext.SanitizeLine(text[:min(len(text), 1<<10)])
}

// renderExpandHint returns the row that replaces a collapsed block's hidden rows.
func (c renderContext) renderExpandHint(summary string) termtext.Row {
	return termtext.Row{Text: c.Dim.Render("… " + summary + " · ctrl+o")}
}
