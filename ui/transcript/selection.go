package transcript

import (
	"cmp"
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

type cellPosition struct {
	rowPosition
	column int
}

// selection is an inclusive range of transcript cells, unaffected by scrolling.
type selection struct {
	anchor, focus cellPosition // start and end of the drag; getBounds sorts them
	x, y          int          // screen coordinates of the mouse press
	isPressed     bool
	isDragged     bool
}

// HandleMouseDown clears the selection, and starts a click or drag at (x, y).
func (m *Model) HandleMouseDown(x, y int) {
	m.selection = selection{}
	m.frame = nil
	if position := m.getCellAt(x, y); position.block != nil && 0 <= y && y < m.height {
		m.selection = selection{anchor: position, focus: position, x: x, y: y, isPressed: true}
	}
}

// HandleMouseDrag extends the selection to (x, y), scrolling at the edges.
func (m *Model) HandleMouseDrag(x, y int) {
	s := &m.selection
	if !s.isPressed {
		return
	}
	if lastRow := m.height - 1; y != s.y && y <= 0 {
		m.ScrollRows(y - 1)
	} else if y != s.y && y >= lastRow {
		m.ScrollRows(y - lastRow + 1)
	}
	m.extendSelection(x, y)
}

func (m *Model) extendSelection(x, y int) {
	s := &m.selection
	if position := m.getCellAt(x, y); position.block != nil && (s.isDragged || x != s.x || y != s.y) {
		s.focus = position
		s.isDragged = true
		m.frame = nil
	}
}

// HandleMouseUp ends a drag and returns the selected text, which stays highlighted.
// A click instead toggles the block under the pointer.
func (m *Model) HandleMouseUp(x, y int) (selectedText string) {
	s := &m.selection
	if !s.isPressed {
		return ""
	}
	m.extendSelection(x, y)
	s.isPressed = false
	if s.isDragged {
		return m.getSelectedText()
	}
	if b := s.anchor.block; y < len(m.getVisibleRows()) && s.anchor.partIndex != separatorPart {
		if _, isPrompt := b.blockContent.(*prompt); b.parent != nil && (isPrompt || !b.isCollapsible) {
			b = b.parent
		}
		if b.isCollapsible {
			m.toggleBlock(b)
		}
	}
	return ""
}

// getCellAt returns the visible cell nearest to (x, y).
func (m *Model) getCellAt(x, y int) cellPosition {
	rows := m.getVisibleRows()
	switch {
	case len(rows) == 0:
		return cellPosition{}
	case y >= len(rows):
		return cellPosition{rows[len(rows)-1].rowPosition, m.width}
	}
	return cellPosition{rows[max(y, 0)].rowPosition, max(x, 0)}
}

func (s selection) getBounds() (firstCell, lastCell cellPosition) {
	if cmp.Or(s.anchor.compareTo(s.focus.rowPosition), s.anchor.column-s.focus.column) > 0 {
		return s.focus, s.anchor
	}
	return s.anchor, s.focus
}

// getByteRange returns the selected range of plainText, row's unstyled text.
func (s selection) getByteRange(row positionedRow, plainText string) (startOffset, endOffset int) {
	firstCell, lastCell := s.getBounds()
	if row.compareTo(firstCell.rowPosition) < 0 || row.compareTo(lastCell.rowPosition) > 0 {
		return 0, 0
	}
	leftColumn, rightColumn := 0, math.MaxInt
	if row.rowPosition == firstCell.rowPosition {
		leftColumn = firstCell.column - row.GutterWidth
	}
	if row.rowPosition == lastCell.rowPosition {
		rightColumn = lastCell.column - row.GutterWidth
	}
	for column := 0; endOffset < len(plainText) && column <= rightColumn; {
		byteCount, width := termtext.MeasureNextCluster(plainText[endOffset:])
		if plainText[endOffset] == '\t' {
			width = termtext.TabWidth - column%termtext.TabWidth
		}
		endOffset, column = endOffset+byteCount, column+width
		if column <= leftColumn {
			startOffset = endOffset
		}
	}
	return startOffset, endOffset
}

func (m *Model) getSelectedText() string {
	var out strings.Builder
	firstCell, lastCell := m.selection.getBounds()
	for row := range m.iterateRows(firstCell.rowPosition) {
		if row.compareTo(lastCell.rowPosition) > 0 {
			break
		}
		if out.Len() > 0 {
			out.WriteString(row.Break.String())
		}
		plainText := row.PlainText()
		startOffset, endOffset := m.selection.getByteRange(row, plainText)
		out.WriteString(plainText[startOffset:endOffset])
	}
	return strings.TrimRight(out.String(), "\n")
}

func (m *Model) highlightSelection(rows []positionedRow, frame []string) {
	if !m.selection.isDragged {
		return
	}
	for y, row := range rows {
		startOffset, endOffset := m.selection.getByteRange(row, row.PlainText())
		frame[y] = highlightRange(frame[y], row.Row, startOffset, endOffset, m.resources.Selected)
	}
}

// highlightRange applies style to the cells of text, the rendered form of row,
// that show bytes [startOffset, endOffset) of the row's plain text.
func highlightRange(text string, row termtext.Row, startOffset, endOffset int, style theme.Style) string {
	if startOffset >= endOffset {
		return text
	}
	plainText := row.PlainText()
	getColumn := func(offset int) int { return termtext.Width(termtext.ExpandTabs(plainText[:offset], 0)) }
	prefixText, remainingText := termtext.SplitAtWidth(text, row.GutterWidth+getColumn(startOffset))
	highlightedText, suffixText := termtext.SplitAtWidth(remainingText, getColumn(endOffset)-getColumn(startOffset))
	return prefixText + ansi.ResetStyle + style.Render(ansi.Strip(highlightedText)) + ansi.ResetStyle + termtext.ExtractActiveStyles(prefixText+highlightedText) + suffixText
}
