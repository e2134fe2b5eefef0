package review

import (
	"context"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/tools/git/gittest"
	"gantry/tools/patch"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "12")
	os.Exit(m.Run())
}

// screenFixture drives the screen. Each method waits for all commands.
type screenFixture struct {
	*Model
	t               testing.TB
	emittedMessages []tea.Msg
}

func openScreen(t testing.TB, options Options) *screenFixture {
	options.Theme = theme.New("dark")
	fixture := &screenFixture{Model: New(options), t: t}
	fixture.SetSize(80, 24)
	fixture.runCommand(fixture.Open())
	return fixture
}

func (f *screenFixture) runCommand(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case nil:
	case SendCommentsMsg, ClosedMsg:
		f.emittedMessages = append(f.emittedMessages, msg)
	default:
		if msgValue := reflect.ValueOf(msg); msgValue.Kind() == reflect.Slice { // the message of a tea.Batch or tea.Sequence is a slice of commands
			for i := range msgValue.Len() {
				f.runCommand(msgValue.Index(i).Interface().(tea.Cmd))
			}
			return
		}
		f.runCommand(f.Update(msg))
	}
}

// newKeyPress maps '\t', '\n' and '\x1b' to Tab, Enter and Escape.
func newKeyPress(r rune) tea.KeyPressMsg {
	if keyCode, ok := map[rune]rune{'\t': tea.KeyTab, '\n': tea.KeyEnter, '\x1b': tea.KeyEscape}[r]; ok {
		return tea.KeyPressMsg{Code: keyCode}
	}
	return tea.KeyPressMsg{Code: r, Text: string(r)}
}

// typeKeys sends all keys before running any command, to simulate typing ahead.
func (f *screenFixture) typeKeys(keys string) *screenFixture {
	var cmds []tea.Cmd
	for _, r := range keys {
		cmds = append(cmds, f.Update(newKeyPress(r)))
	}
	f.runCommand(tea.Batch(cmds...))
	return f
}

func (f *screenFixture) renderScreen() string {
	f.t.Helper()
	rows, _ := f.View()
	if len(rows) != f.height {
		f.t.Fatalf("%d rows on a screen of %d", len(rows), f.height)
	}
	for i, row := range rows {
		if termtext.Width(row) > f.width {
			f.t.Fatalf("a row is wider than %d: %q", f.width, row)
		}
		rows[i] = strings.TrimRight(ansi.Strip(row), " ")
	}
	return strings.Join(rows, "\n")
}

func (f *screenFixture) assertScreenContains(parts ...string) *screenFixture {
	f.t.Helper()
	for _, part := range parts {
		if screen := f.renderScreen(); !strings.Contains(screen, part) {
			f.t.Fatalf("%q is not on the screen:\n%s", part, screen)
		}
	}
	return f
}

func assertEqual(t testing.TB, label, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s: actual\n%s\nexpected\n%s", label, actual, expected)
	}
}

const unchangedLines = "1\n2\n3\n4\n5\n6\n7\n8\n"

// newTwoHunkRepo returns a repository with a two-hunk change and an untracked file.
func newTwoHunkRepo(t *testing.T) *gittest.Repo {
	repo := gittest.NewRepo(t, "a.txt", "top\n"+unchangedLines+"end\n")
	repo.WriteFiles("a.txt", "TOP\n"+unchangedLines+"END\nmore\n", "b.txt", "new\n")
	return repo
}

func newTurnScopes(files ...patch.File) []Scope {
	return []Scope{{"last turn", func(context.Context) ([]patch.File, error) { return files, nil }}}
}
