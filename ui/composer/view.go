package composer

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

const (
	gutterWidth = 2 // width in cells of the marker before each row
	maxMenuRows = 8
)

// SetWidth sets the width in cells.
func (m *Model) SetWidth(width int) { setAndInvalidate(m, &m.width, max(width, 1)) }

// SetMaxHeight limits the number of rows that View returns, including a menu.
func (m *Model) SetMaxHeight(height int) { setAndInvalidate(m, &m.maxHeight, max(height, 1)) }

// SetTheme changes the colors.
func (m *Model) SetTheme(th *theme.Theme) { setAndInvalidate(m, &m.options.Theme, th) }

// SetPlaceholder sets the text that is shown while the draft is empty.
func (m *Model) SetPlaceholder(text string) { setAndInvalidate(m, &m.placeholder, text) }

func setAndInvalidate[T comparable](m *Model, field *T, value T) {
	if *field != value {
		*field = value
		m.cachedRows = nil
	}
}

// View returns the rows of any open menu followed by the draft's rows, and a
// new cursor relative to the first row. The caller must not modify rows.
func (m *Model) View() (rows []string, cursor *tea.Cursor) {
	if m.cachedRows == nil {
		m.renderRows()
	}
	return slices.Clip(m.cachedRows), tea.NewCursor(m.cursor.X, m.cursor.Y)
}

func (m *Model) newLayout() layout { return layout{m.buf.draft, m.pastes, max(m.width-gutterWidth, 1)} }

func (m *Model) renderRows() {
	th, maxMenuHeight := m.options.Theme, min(m.maxHeight-1, maxMenuRows)
	switch {
	case m.errorText != "" && maxMenuHeight > 0:
		m.cachedRows = []string{th.Error.Render(termtext.SanitizeLine(m.errorText))}
	case m.search != nil:
		m.cachedRows = m.search.renderRows(th, maxMenuHeight, m.width)
	case m.menu != nil:
		m.cachedRows = m.menu.renderRows(th, maxMenuHeight, m.width)
	}
	if m.search != nil {
		m.search.query.SetTheme(th)
		row, x := m.search.query.View(m.width)
		m.cursor = tea.Position{X: x, Y: len(m.cachedRows)}
		m.cachedRows = append(m.cachedRows, row)
	} else {
		m.renderDraft(m.maxHeight - len(m.cachedRows))
	}
	termtext.TruncateAll(m.cachedRows, m.width)
}

func (m *Model) renderDraft(height int) {
	l, th := m.newLayout(), m.options.Theme
	rows, cursorRow := l.wrapAroundCursor(height)
	// Scroll the minimum distance that keeps the cursor visible.
	firstRow, _ := slices.BinarySearchFunc(rows, m.scrollOffset, func(row span, offset int) int { return row.startOffset - offset })
	firstRow = max(min(firstRow, cursorRow, len(rows)-height), cursorRow-height+1, 0)
	lastRow := min(firstRow+height, len(rows)) - 1
	m.scrollOffset = rows[firstRow].startOffset
	m.cursor = tea.Position{X: min(gutterWidth+l.getColumn(rows[cursorRow], l.cursorOffset), m.width-1), Y: len(m.cachedRows) + cursorRow - firstRow}
	for i := firstRow; i <= lastRow; i++ {
		marker := "  "
		switch {
		case rows[i].startOffset == 0 && strings.HasPrefix(l.text, "!"):
			marker = th.Warning.Render("›") + " "
		case rows[i].startOffset == 0:
			marker = th.Accent.Render("›") + " "
		case i == firstRow:
			marker = th.Dim.Render("↑") + " "
		case i == lastRow && lastRow < len(rows)-1:
			marker = th.Dim.Render("↓") + " "
		}
		text := l.renderRow(rows[i], th.Accent)
		if l.text == "" {
			text = th.Dim.Render(termtext.SanitizeLine(m.placeholder))
		}
		m.cachedRows = append(m.cachedRows, marker+text)
	}
}
