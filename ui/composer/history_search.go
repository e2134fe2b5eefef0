package composer

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// historySearch lists the history entries that contain every word of a query.
type historySearch struct {
	List
	query                 *Line
	entries, lowerEntries []string
	matches               []string
}

func (m *Model) startSearch() {
	s := &historySearch{query: NewLine(m.options.Theme, "history › "), entries: m.history.listEntries()}
	for _, text := range s.entries {
		s.lowerEntries = append(s.lowerEntries, strings.ToLower(text))
	}
	s.matches = s.entries
	m.search = s
}

func (m *Model) handleSearchKey(keyMsg tea.KeyPressMsg) {
	s := m.search
	switch key := getKeyName(keyMsg); key {
	case "esc", "ctrl+c", "ctrl+g":
		m.search = nil
	case "enter", "tab":
		m.search = nil
		if len(s.matches) > 0 {
			m.SetText(s.matches[s.SelectedIndex])
		}
	case "ctrl+r":
		s.HandleKey("down", len(s.matches))
	default:
		if !s.HandleKey(key, len(s.matches)) {
			s.updateQuery(keyMsg)
		}
	}
}

func (s *historySearch) updateQuery(msg tea.Msg) {
	previousQuery := s.query.Value()
	s.query.Update(msg)
	if s.query.Value() == previousQuery {
		return
	}
	s.List = List{}
	s.matches = nil
	for _, i := range FilterByWords(s.lowerEntries, s.query.Value()) {
		s.matches = append(s.matches, s.entries[i])
	}
}

// FilterByWords returns the indexes of the texts that contain every word of
// query. The texts must be lowercase.
func FilterByWords(texts []string, query string) (indexes []int) {
	words := strings.Fields(strings.ToLower(query))
	for i, text := range texts {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (s *historySearch) renderRows(th *theme.Theme, height, width int) (rows []string) {
	if len(s.matches) == 0 && height > 0 {
		return []string{"  " + th.Dim.Render("no matches")}
	}
	startIndex, endIndex := s.ComputeVisibleRange(len(s.matches), height)
	for i := startIndex; i < endIndex; i++ {
		prefix := s.matches[i][:min(len(s.matches[i]), 8*width)]
		rows = append(rows, s.RenderRow(th, i, termtext.SanitizeLine(strings.ToValidUTF8(prefix, "")), ""))
	}
	return rows
}
