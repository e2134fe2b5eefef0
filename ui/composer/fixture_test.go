package composer

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func parseKey(name string) tea.KeyPressMsg {
	var keyMsg tea.KeyPressMsg
	for prefix, modifier := range map[string]tea.KeyMod{"ctrl+": tea.ModCtrl, "alt+": tea.ModAlt, "shift+": tea.ModShift} {
		if strings.Contains(name, prefix) {
			name = strings.Replace(name, prefix, "", 1)
			keyMsg.Mod |= modifier
		}
	}
	keyMsg.Code = map[string]rune{
		"enter": tea.KeyEnter, "tab": tea.KeyTab, "esc": tea.KeyEscape, "backspace": tea.KeyBackspace, "delete": tea.KeyDelete,
		"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight, "home": tea.KeyHome, "end": tea.KeyEnd,
	}[name]
	if keyMsg.Code == 0 {
		keyMsg.Code = rune(name[0])
	}
	return keyMsg
}

// parseKeyScript converts script to key presses. <name> is a named key, and
// other text is typed.
func parseKeyScript(script string) (keyMsgs []tea.KeyPressMsg) {
	for script != "" {
		var text, name string
		text, script, _ = strings.Cut(script, "<")
		for _, r := range text {
			keyMsgs = append(keyMsgs, tea.KeyPressMsg{Code: r, Text: string(r)})
		}
		name, script, _ = strings.Cut(script, ">")
		if name != "" {
			keyMsgs = append(keyMsgs, parseKey(name))
		}
	}
	return keyMsgs
}

func (m *Model) playScript(script string) *Model {
	for _, keyMsg := range parseKeyScript(script) {
		if cmd := m.Update(keyMsg); cmd != nil {
			m.Update(cmd())
		}
		m.View()
	}
	return m
}

// renderScreen returns the view without styles, with | at the cursor.
func (m *Model) renderScreen() string {
	styledRows, cursor := m.View()
	var rows []string
	for y, row := range styledRows {
		row = ansi.Strip(row)
		if y == cursor.Y {
			textBeforeCursor, textAfterCursor := termtext.SplitAtWidth(row, cursor.X)
			row = textBeforeCursor + "|" + textAfterCursor
		}
		rows = append(rows, strings.TrimRight(row, " "))
	}
	return strings.Join(rows, "\n")
}

func newTestComposer() *Model {
	return New(Options{
		Theme: theme.New("dark"),
		ListCommands: func() []Command {
			return []Command{{"model", "Choose a model"}, {"/mode", "Choose a mode"}, {"diff", "Review\x1b[2J"}}
		},
		ListFiles: func(context.Context) []string {
			return []string{"docs/domain.md", "cmd/app/main.go", "main.go", "my notes.txt", "main_test.go"}
		},
	})
}
