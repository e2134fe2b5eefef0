package composer

import (
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/ui/theme"
)

func TestLineEditsScrollsAndMasks(t *testing.T) {
	l := NewLine(theme.New("dark"), "key: ")
	assertView := func(expected string, expectedX int) {
		t.Helper()
		if row, x := l.View(12); ansi.Strip(row) != expected || x != expectedX {
			t.Errorf("got %q with the cursor at %d", ansi.Strip(row), x)
		}
	}
	l.Update(tea.PasteMsg{Content: "0123\r\n56789\n"})
	assertView("key:  56789", 11)
	l.Update(parseKey("home"))
	assertView("key: 0123 56", 5)
	l.SetValue("日\nb")
	assertView("key: 日↵b", 9)
	l.IsMasked = true
	assertView("key: •••", 8)
	if l.Value() != "日\nb" {
		t.Errorf("got %q", l.Value())
	}
}
