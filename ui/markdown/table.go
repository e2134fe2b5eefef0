package markdown

import (
	"slices"
	"strings"

	east "github.com/yuin/goldmark/extension/ast"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

const columnGap = "  "

// renderTable renders columns under a ruled header and wraps the widest to fit.
// If they cannot fit, each record is rendered as a list of fields.
func (l *partLayout) renderTable(n *east.Table, width int) []termtext.Row {
	records := l.renderCells(n)
	if len(records) == 1 && l.startsInPrefix(n) {
		return nil
	}
	widths, needsWrap := computeColumnWidths(records, width)
	if widths == nil {
		return renderStackedTable(records, width)
	}
	rules := make([]string, len(widths))
	for i, w := range widths {
		rules[i] = strings.Repeat("─", w)
	}
	rows := renderTableRow(records[0], widths, n.Alignments)
	rows = append(rows, termtext.Row{Text: l.theme.Dim.Render(strings.Join(rules, columnGap))})
	for i, record := range records[1:] {
		if needsWrap && i > 0 {
			rows = append(rows, termtext.Row{})
		}
		rows = append(rows, renderTableRow(record, widths, n.Alignments)...)
	}
	return rows
}

// renderCells returns the styled cells by row, header first.
func (l *partLayout) renderCells(n *east.Table) [][]string {
	var records [][]string
	lineBreakReplacer := strings.NewReplacer("<br>", "\n", "<br/>", "\n", "<br />", "\n", "\t", " ")
	for row, style := n.FirstChild(), l.theme.Bold; row != nil; row, style = row.NextSibling(), (theme.Style{}) {
		var record []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			text := l.renderInline(cell, style)
			if strings.ContainsAny(text, "<\t") {
				text = lineBreakReplacer.Replace(text)
			}
			record = append(record, text)
		}
		records = append(records, record)
	}
	return records
}

// computeColumnWidths fits the columns of records into width. widths is nil if
// a column would have to wrap at fewer than minTextWidth cells.
func computeColumnWidths(records [][]string, width int) (widths []int, needsWrap bool) {
	widths = slices.Repeat([]int{1}, len(records[0]))
	for _, record := range records {
		for i, cell := range record {
			for line := range strings.SplitSeq(cell, "\n") {
				widths[i] = max(widths[i], termtext.Width(line))
			}
		}
	}
	// In ascending order of width, each column gets at most an equal share of availableWidth.
	availableWidth, maxColumnWidth := width-len(columnGap)*(len(widths)-1), width
	for i, columnWidth := range slices.Sorted(slices.Values(widths)) {
		if widthPerColumn := availableWidth / (len(widths) - i); columnWidth > widthPerColumn {
			maxColumnWidth, needsWrap = widthPerColumn, true
			break
		}
		availableWidth -= columnWidth
	}
	if needsWrap && maxColumnWidth < minTextWidth {
		return nil, true
	}
	for i := range widths {
		widths[i] = min(widths[i], maxColumnWidth)
	}
	return widths, needsWrap
}

func renderTableRow(record []string, widths []int, alignments []east.Alignment) []termtext.Row {
	var rows []termtext.Row
	startColumn := 0
	for i, cell := range record {
		for y, line := range termtext.WrapStyledText(cell, widths[i]) {
			if y == len(rows) {
				rows = append(rows, termtext.Row{})
			}
			column := startColumn
			switch paddingWidth := widths[i] - termtext.Width(line.Text); alignments[i] {
			case east.AlignRight:
				column += paddingWidth
			case east.AlignCenter:
				column += paddingWidth / 2
			}
			if line.Text != "" {
				rows[y].Text = termtext.PadToWidth(rows[y].Text, column) + line.Text
			}
		}
		startColumn += widths[i] + len(columnGap)
	}
	return rows
}

func renderStackedTable(records [][]string, width int) []termtext.Row {
	if len(records) == 1 {
		return termtext.WrapStyledText(strings.Join(records[0], "\n"), width)
	}
	var lines []string
	for _, record := range records[1:] {
		lines = append(lines, "")
		for i, cell := range record {
			lines = append(lines, records[0][i]+": "+cell)
		}
	}
	return termtext.WrapStyledText(strings.Join(lines[1:], "\n"), width)
}
