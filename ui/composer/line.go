package composer

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// Line is a single-row input with the composer's keys. It ignores Enter and Esc.
type Line struct {
	// IsMasked renders each character as a dot.
	IsMasked bool
	// Placeholder is shown while the value is empty.
	Placeholder string

	theme             *theme.Theme
	prompt            string
	buf               buffer
	firstVisibleIndex int // index of the first visible glyph
}

// NewLine returns an empty input. No space is added after prompt.
func NewLine(th *theme.Theme, prompt string) *Line { return &Line{theme: th, prompt: prompt} }

// SetTheme changes the colors.
func (l *Line) SetTheme(th *theme.Theme) { l.theme = th }

// Value returns the text.
func (l *Line) Value() string { return l.buf.text }

// SetValue replaces the text verbatim. A newline is rendered as ↵.
func (l *Line) SetValue(text string) { l.buf = buffer{draft: draft{text, len(text)}} }

// Update handles keys and pastes. Newlines in a paste become spaces.
func (l *Line) Update(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		l.buf.beginEdit()
		l.buf.handleKey(msg)
	case tea.PasteMsg:
		l.buf.beginEdit()
		l.buf.insertText(strings.ReplaceAll(strings.Trim(normalizeNewlines(msg.Content), "\n"), "\n", " "))
	}
}

// View returns the row, scrolled to the cursor, and the cursor's column.
func (l *Line) View(width int) (row string, cursorX int) {
	prompt := termtext.Truncate(termtext.Sanitize(strings.ReplaceAll(termtext.ExpandTabs(l.prompt, 0), "\n", " ")), width*2/3)
	cursorX = termtext.Width(prompt)
	glyphs, cursorIndex := l.decodeGlyphs()
	remainingWidth := width - cursorX
	l.firstVisibleIndex = max(min(l.firstVisibleIndex, cursorIndex, findFittingSuffix(glyphs, remainingWidth-1)), findFittingSuffix(glyphs[:cursorIndex], remainingWidth-1))
	var text strings.Builder
	for i := l.firstVisibleIndex; i < len(glyphs); i++ {
		remainingWidth -= glyphs[i].width
		if remainingWidth < 0 {
			break
		}
		text.WriteString(glyphs[i].text)
		if i < cursorIndex {
			cursorX += glyphs[i].width
		}
	}
	if len(glyphs) == 0 {
		text.WriteString(l.theme.Dim.Render(termtext.SanitizeLine(l.Placeholder)))
	}
	return termtext.Truncate(l.theme.Accent.Render(prompt)+text.String(), width), cursorX
}

// decodeGlyphs returns the glyphs of the text, and the cursor's index in them.
func (l *Line) decodeGlyphs() (glyphs []glyph, cursorIndex int) {
	for offset := 0; offset < len(l.buf.text); {
		g := decodeGlyph(l.buf.text[offset:], termtext.TabWidth-1, nil) // at column TabWidth-1, a tab renders as one cell
		if l.IsMasked {
			g.text = "•"
			g.width = 1
		}
		if offset < l.buf.cursorOffset {
			cursorIndex++
		}
		glyphs = append(glyphs, g)
		offset += g.byteCount
	}
	return glyphs, cursorIndex
}

// findFittingSuffix returns the start of the longest suffix that fits in width.
func findFittingSuffix(glyphs []glyph, width int) int {
	startIndex := len(glyphs)
	for startIndex > 0 && glyphs[startIndex-1].width <= width {
		startIndex--
		width -= glyphs[startIndex].width
	}
	return startIndex
}
