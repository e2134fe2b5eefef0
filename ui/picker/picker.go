// Package picker implements a selection list with an incremental filter.
package picker

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/sahilm/fuzzy"

	"gantry/ui/composer"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// Item is one entry. All fields are searched; SearchText is not displayed.
type Item struct{ Label, Detail, SearchText string }

// Result is returned by Update. It is zero while the picker stays open.
type Result struct {
	IsConfirmed bool
	Index       int // index of the confirmed item in the unfiltered list
	IsCanceled  bool
}

// Model is the state of a picker.
type Model struct {
	theme        *theme.Theme
	title        string
	status       string
	query        *composer.Line
	list         composer.List
	pageSize     int // number of item rows in the last View
	items        []Item
	labels       []string
	searchTexts  []string // lowercase searchable text of each item
	labelWidth   int      // maximum label width of the items that have a Detail
	detailWidth  int      // maximum Detail width of the items
	matchIndexes []int
}

// New returns a picker with the first item selected.
func New(th *theme.Theme, title string, items []Item) *Model {
	m := &Model{theme: th, title: title, query: composer.NewLine(th, "› "), pageSize: 1}
	m.query.Placeholder = "type to search"
	m.SetItems(items)
	return m
}

// SetItems replaces the items, keeping the query and the selection if possible.
func (m *Model) SetItems(items []Item) {
	previousLabel, previousMatchIndex := "", m.list.SelectedIndex
	if i := m.SelectedIndex(); i >= 0 {
		previousLabel = m.labels[i]
	}
	m.items = slices.Clone(items)
	m.labels = nil
	m.searchTexts = nil
	m.labelWidth, m.detailWidth = 0, 0
	for _, item := range items {
		label := termtext.SanitizeLine(item.Label)
		m.labels = append(m.labels, label)
		m.searchTexts = append(m.searchTexts, strings.ToLower(label+"\n"+item.Detail+"\n"+item.SearchText))
		if item.Detail != "" {
			m.labelWidth = max(m.labelWidth, termtext.Width(label))
			m.detailWidth = max(m.detailWidth, termtext.Width(termtext.SanitizeLine(item.Detail)))
		}
	}
	m.applyFilter()
	m.list.SelectedIndex = max(min(previousMatchIndex, len(m.matchIndexes)-1), 0)
	if i := m.SelectedIndex(); i >= 0 && m.labels[i] != previousLabel {
		m.SelectItem(slices.Index(m.labels, previousLabel))
	}
}

// SelectItem selects the item at index, if it matches the query.
func (m *Model) SelectItem(index int) {
	if matchIndex := slices.Index(m.matchIndexes, index); matchIndex >= 0 {
		m.list.SelectedIndex = matchIndex
	}
}

// SelectedIndex returns the selected item's index, or -1 if no item matches.
func (m *Model) SelectedIndex() int {
	if len(m.matchIndexes) == 0 {
		return -1
	}
	return m.matchIndexes[m.list.SelectedIndex]
}

// SetStatus sets a line under the items, such as "loading…" or an error.
func (m *Model) SetStatus(status string) { m.status = status }

// SetTheme changes the colors.
func (m *Model) SetTheme(th *theme.Theme) {
	m.theme = th
	m.query.SetTheme(th)
}

// Query returns the filter text.
func (m *Model) Query() string { return m.query.Value() }

// Hints returns key and label pairs. View does not render them.
func (m *Model) Hints() []string {
	return []string{"enter", "choose", "↑↓", "move", "esc", "cancel"}
}

// Update handles keys, pastes and the wheel. Enter requires a matching item.
func (m *Model) Update(msg tea.Msg) Result {
	switch msg := msg.(type) {
	case tea.MouseWheelMsg:
		m.moveSelection(GetWheelDirection(msg))
	case tea.KeyPressMsg:
		switch key := msg.Keystroke(); key {
		case "esc", "ctrl+c":
			return Result{IsCanceled: true}
		case "enter":
			if i := m.SelectedIndex(); i >= 0 {
				return Result{IsConfirmed: true, Index: i}
			}
		case "pgup":
			m.moveSelection(-m.pageSize)
		case "pgdown":
			m.moveSelection(m.pageSize)
		default:
			m.list.HandleKey(key, len(m.matchIndexes))
		}
	}
	previousQuery := m.Query()
	m.query.Update(msg)
	if m.Query() != previousQuery {
		m.applyFilter()
	}
	return Result{}
}

func (m *Model) moveSelection(indexDelta int) {
	m.list.SelectedIndex = max(min(m.list.SelectedIndex+indexDelta, len(m.matchIndexes)-1), 0)
}

// applyFilter sets matches to the items that contain every word of the query,
// in the caller's order. If there are none, it falls back to a fuzzy match.
func (m *Model) applyFilter() {
	query := strings.TrimSpace(m.Query())
	m.list.SelectedIndex = 0
	m.matchIndexes = composer.FilterByWords(m.searchTexts, query)
	if len(m.matchIndexes) == 0 {
		for _, match := range fuzzy.Find(strings.ReplaceAll(termtext.Sanitize(query), " ", ""), m.labels) {
			m.matchIndexes = append(m.matchIndexes, match.Index)
		}
	}
	if query != "" { // an exact label match takes precedence
		m.SelectItem(slices.IndexFunc(m.labels, func(label string) bool { return strings.EqualFold(label, query) }))
	}
}

// View returns the title, query, item and status rows, and a cursor relative to
// the first row. The row count is independent of the query.
func (m *Model) View(width, maxHeight int) (rows []string, cursor *tea.Cursor) {
	th := m.theme
	if maxHeight > 2 {
		rows = []string{th.Bold.Render(termtext.SanitizeLine(m.title)) + "  "}
		if len(m.matchIndexes) > 1 {
			rows[0] += th.Dim.Render(fmt.Sprintf("%d/%d", m.list.SelectedIndex+1, len(m.matchIndexes)))
		}
		if i := m.SelectedIndex(); i >= 0 && m.items[i].Detail != "" && isIdentifier(m.labels[i]) && termtext.Width(m.labels[i]) > m.computeLabelWidth(width) {
			// The item's row shortens this label, so the title row repeats it.
			rows[0] = strings.TrimRight(rows[0], " ") + "  "
			rows[0] += th.Dim.Render(termtext.TruncateStart(m.labels[i], width-termtext.Width(rows[0])))
		}
	}
	query, x := m.query.View(width)
	cursor = tea.NewCursor(x, len(rows))
	rows = append(rows, query)
	var statusRows []string
	if m.status != "" {
		statusRows = termtext.SanitizeAndWrap(m.status, width-2)
		statusRows = statusRows[:min(len(statusRows), 3, max(maxHeight-len(rows)-min(len(m.items), 1), 0))]
	}
	height := min(maxHeight-len(rows)-len(statusRows), max(len(m.items), 1-len(statusRows)))
	rows = append(rows, m.renderItems(width, max(height, 0))...)
	for _, row := range statusRows {
		rows = append(rows, "  "+th.Dim.Render(row))
	}
	return termtext.TruncateAll(rows, width), cursor
}

func (m *Model) renderItems(width, height int) []string {
	rows := make([]string, height)
	m.pageSize = max(height, 1)
	if len(m.matchIndexes) == 0 && height > 0 {
		rows[0] = "  " + m.theme.Dim.Render("no matches")
	}
	startIndex, endIndex := m.list.ComputeVisibleRange(len(m.matchIndexes), height)
	for position := startIndex; position < endIndex; position++ {
		i := m.matchIndexes[position]
		label, detail := m.labels[i], termtext.SanitizeLine(m.items[i].Detail)
		if detail != "" {
			label = fitLabel(label, m.computeLabelWidth(width))
		}
		rows[position-startIndex] = m.list.RenderRow(m.theme, position, label, detail)
	}
	return rows
}

// computeLabelWidth returns the width of the label column in a row of width cells.
// Long labels leave room for the start of the details, such as a model's context window and price.
func (m *Model) computeLabelWidth(width int) int {
	const (
		spacingWidth     = 4 // the selection marker, and the gap before the detail
		maxReservedWidth = 39
	)
	return min(m.labelWidth, width*3/5, width-spacingWidth-min(m.detailWidth, maxReservedWidth, width/2))
}

// isIdentifier reports whether label is one word, such as a model ID, rather than a sentence.
func isIdentifier(label string) bool { return !strings.Contains(label, " ") }

// fitLabel pads or shortens label to width cells. It shortens an identifier in
// the middle, because similar identifiers differ at the end.
func fitLabel(label string, width int) string {
	if isIdentifier(label) && termtext.Width(label) > width {
		prefix, suffix := termtext.SplitAtWidth(label, width/3)
		label = prefix + termtext.TruncateStart(suffix, width-termtext.Width(prefix))
	}
	return termtext.PadToWidth(label, width)
}
