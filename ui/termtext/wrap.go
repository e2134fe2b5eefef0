package termtext

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// TabWidth is the distance between tab stops.
const TabWidth = 4

// ExpandTabs replaces the tabs of row, which starts at column, with spaces.
func ExpandTabs(row string, column int) string {
	if !strings.Contains(row, "\t") {
		return row
	}
	var builder strings.Builder
	for {
		textBeforeTab, textAfterTab, found := strings.Cut(row, "\t")
		builder.WriteString(textBeforeTab)
		if !found {
			return builder.String()
		}
		column += Width(textBeforeTab)
		spaceCount := TabWidth - column%TabWidth
		builder.WriteString(strings.Repeat(" ", spaceCount))
		row, column = textAfterTab, column+spaceCount
	}
}

// WrapText wraps sanitized, unstyled text to width cells, at spaces where
// possible. It returns at least one row and drops only the space at each wrap.
// A character wider than width gets its own row, which Truncate can shorten.
func WrapText(text string, width int) []string {
	wrappedRows := WrapStyledText(text, width)
	rows := make([]string, len(wrappedRows))
	for i, row := range wrappedRows {
		rows[i] = row.Text
	}
	return rows
}

// SanitizeAndWrap is WrapText for untrusted text. It accepts any width.
func SanitizeAndWrap(text string, width int) []string { return WrapText(Sanitize(text), max(width, 1)) }

// splitAtColumn returns the first row of line, which has at least one
// character, and the remainder.
func splitAtColumn(line string, width int) (row, remainingText string) {
	for endOffset, column := 0, 0; endOffset < len(line); {
		byteCount, clusterWidth := MeasureNextCluster(line[endOffset:])
		if line[endOffset] == '\t' {
			clusterWidth = TabWidth - column%TabWidth
		}
		if column > 0 && clusterWidth > 0 && column+clusterWidth > width {
			return line[:endOffset], line[endOffset:]
		}
		endOffset, column = endOffset+byteCount, column+clusterWidth
	}
	return line, ""
}

// splitAtSpace is like splitAtColumn, but splits at a space (dropped) if any.
func splitAtSpace(line string, width int) (row, remainingText string) {
	row, remainingText = splitAtColumn(line, width)
	if remainingText == "" || remainingText[0] == ' ' {
		return row, strings.TrimPrefix(remainingText, " ")
	}
	if spaceIndex := strings.LastIndexByte(row, ' '); spaceIndex > 0 && strings.TrimLeft(row[:spaceIndex], " ") != "" {
		return row[:spaceIndex], line[spaceIndex+1:]
	}
	return row, remainingText
}

// Row is a rendered row with the metadata needed to copy its source text.
type Row struct {
	Text        string
	GutterWidth int       // number of leading cells that are decoration, which a copy omits
	Break       BreakKind // the line break before this row
	// Source, if set, is the text after the gutter, unpadded and with tabs
	// unexpanded. Tab stops are relative to the end of the gutter.
	Source string
}

// BreakKind is the kind of line break before a row.
type BreakKind uint8

// The kinds of line break.
const (
	HardBreak BreakKind = iota
	WordWrap            // a soft wrap that consumed a space
	CharWrap            // a soft wrap between two characters
)

// String returns the source text that the break replaces.
func (k BreakKind) String() string { return [...]string{"\n", " ", ""}[k] }

// WithGutter returns the row with gutter prepended.
func (r Row) WithGutter(gutter string) Row {
	r.Text = gutter + r.Text
	r.GutterWidth += Width(gutter)
	return r
}

// PlainText returns the row's text without gutter or styles.
func (r Row) PlainText() string {
	if r.Source != "" {
		return r.Source
	}
	_, text := SplitAtWidth(r.Text, r.GutterWidth)
	return ansi.Strip(text)
}

// WrapStyledText is WrapText for text in which each style ends with a full
// reset. Every returned row opens and closes its own styles.
func WrapStyledText(text string, width int) []Row {
	var rows []Row
	for line := range strings.SplitSeq(text, "\n") {
		for line, breakKind := ExpandTabs(line, 0), HardBreak; ; {
			row, remainingText := splitAtSpace(line, width)
			rows = append(rows, Row{Text: row, Break: breakKind})
			breakKind = WordWrap
			if len(row)+len(remainingText) == len(line) {
				breakKind = CharWrap
			}
			if line = remainingText; line == "" {
				break
			}
		}
	}
	return balanceStyles(rows)
}

// WrapCode is WrapStyledText for text with significant whitespace: it wraps at
// the last column instead of at a space.
func WrapCode(text string, width int) []Row {
	var rows []Row
	for line := range strings.SplitSeq(text, "\n") {
		for breakKind := HardBreak; breakKind == HardBreak || line != ""; breakKind = CharWrap {
			row := Row{Break: breakKind}
			row.Text, line = splitAtColumn(line, width)
			if strings.Contains(row.Text, "\t") {
				row.Source = ansi.Strip(row.Text)
				row.Text, _ = SplitAtWidth(ExpandTabs(row.Text, 0), width)
			}
			rows = append(rows, row)
		}
	}
	return balanceStyles(rows)
}

// balanceStyles closes the active styles at the end of each row, and reopens them on the next.
func balanceStyles(rows []Row) []Row {
	activeStyles := ""
	for i := range rows {
		rows[i].Text = activeStyles + rows[i].Text
		if activeStyles = ExtractActiveStyles(rows[i].Text); activeStyles != "" {
			rows[i].Text += ansi.ResetStyle
		}
	}
	return rows
}

// ExtractActiveStyles returns the SGR sequences in effect at the end of row.
func ExtractActiveStyles(row string) string {
	if i := strings.LastIndex(row, ansi.ResetStyle); i >= 0 {
		row = row[i+len(ansi.ResetStyle):]
	}
	return extractStyles(row)
}
