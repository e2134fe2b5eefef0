package picker

import (
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func listTestItems() []Item {
	return []Item{
		{Label: "acme/big-2-mini", Detail: "32k"},
		{Label: "acme/big-2", Detail: "200k"},
		{Label: "local/tiny\x1b[2J\n1", Detail: "8k", SearchText: "Offline"},
	}
}

func newTestPicker() *Model { return New(theme.New("dark"), "Model", listTestItems()) }

func (m *Model) pressKeys(keyCodes ...rune) (result Result) {
	for _, keyCode := range keyCodes {
		k := tea.KeyPressMsg{Code: keyCode}
		if ' ' <= keyCode && keyCode <= '~' {
			k.Text = string(keyCode)
		}
		result = m.Update(k)
	}
	return result
}

func (m *Model) renderScreen(height int) string {
	rows, _ := m.View(40, height)
	return ansi.Strip(strings.Join(rows, "\n"))
}

func TestQuerySelectsItem(t *testing.T) {
	for query, expected := range map[string]int{"": 0, "200K acme": 1, "offline": 2, "acme/big-2": 1, "lcltny": 2, "zebra": -1} {
		m := newTestPicker()
		actual := m.pressKeys(append([]rune(query), tea.KeyEnter)...)
		if actual != (Result{IsConfirmed: expected >= 0, Index: max(expected, 0)}) || m.Query() != query {
			t.Errorf("%q: got %+v", query, actual)
		}
	}
	if actual := newTestPicker().pressKeys(tea.KeyUp, tea.KeyEnter); actual.Index != 2 {
		t.Errorf("up from the top: got %+v", actual)
	}
	if actual := newTestPicker().pressKeys('a', tea.KeyEscape); actual != (Result{IsCanceled: true}) {
		t.Errorf("esc: got %+v", actual)
	}
}

func TestViewShowsItemsAndStatus(t *testing.T) {
	m := newTestPicker()
	m.SelectItem(2)
	m.SetStatus("loading…")
	if actual := m.renderScreen(5); actual != "Model  3/3\n› type to search\n  acme/big-2       200k\n▸ local/tiny 1     8k\n  loading…" {
		t.Errorf("got %q", actual)
	}
	m.SetStatus("")
	m.pressKeys('z')
	if actual := m.renderScreen(20); actual != "Model  \n› z\n  no matches\n\n" {
		t.Errorf("got %q", actual)
	}
}

func TestSetItemsPreservesSelection(t *testing.T) {
	m := newTestPicker()
	m.pressKeys('b', tea.KeyDown)
	m.SetItems(append([]Item{{Label: "brand new"}}, listTestItems()...))
	if m.SelectedIndex() != 2 {
		t.Errorf("after adding: got %d", m.SelectedIndex())
	}
	m.SetItems(listTestItems()[:1])
	if m.SelectedIndex() != 0 {
		t.Errorf("after removing: got %d", m.SelectedIndex())
	}
	m.SetItems(nil)
	if m.pressKeys(tea.KeyDown, tea.KeyPgDown, tea.KeyEnter).IsConfirmed {
		t.Error("expected no result from an empty list")
	}
}

func TestViewFitsEverySize(t *testing.T) {
	m := newTestPicker()
	m.pressKeys('a')
	m.SetStatus("a long error that needs several rows")
	for width := 1; width < 30; width++ {
		for height := 1; height < 9; height++ {
			rows, cursor := m.View(width, height)
			if len(rows) > height || cursor.Y >= len(rows) || cursor.X >= width {
				t.Fatalf("%dx%d: cursor %v in %q", width, height, cursor, rows)
			}
			for _, row := range rows {
				if termtext.Width(row) > width {
					t.Fatalf("%dx%d: row %q", width, height, row)
				}
			}
		}
	}
}

func BenchmarkKeyPress(b *testing.B) {
	items := make([]Item, 10_000)
	for i := range items {
		items[i] = Item{Label: fmt.Sprint("Fix the parser, take ", i), Detail: "2 days ago", SearchText: "why does the second test fail"}
	}
	m := New(theme.New("dark"), "Resume", items)
	m.pressKeys([]rune("second 7")...)
	for i := 0; b.Loop(); i++ {
		m.pressKeys([]rune{'1', tea.KeyBackspace}[i%2])
		m.View(100, 20)
	}
}

func TestLongIdentifierLeavesDetailVisible(t *testing.T) {
	const longID = "fireworks/accounts/fireworks/models/llama4-maverick-instruct-basic"
	m := New(theme.New("dark"), "Model", []Item{
		{Label: longID, Detail: "262k tokens, $0.0375 in, $0.149 out per million, more above 128k"},
		{Label: "short", Detail: "context window unknown, price unknown"},
	})
	rows, _ := m.View(80, 10)
	screen := ansi.Strip(strings.Join(rows, "\n"))
	for _, expected := range []string{"1/2  " + longID, "▸ fireworks/ac…", "-instruct-basic  262k tokens, $0.0375 in, $0.149 out", "context window unknown, price unknown"} {
		if !strings.Contains(screen, expected) {
			t.Errorf("the screen lacks %q:\n%s", expected, screen)
		}
	}
	for width := range 80 {
		rows, _ := m.View(width, 10)
		for _, row := range rows {
			if termtext.Width(row) > width {
				t.Errorf("row %q exceeds width %d", row, width)
			}
		}
	}
}
