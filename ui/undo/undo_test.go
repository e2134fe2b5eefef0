package undo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// previewFixture previews a turn that edited two files and ran a command, after
// which the user edited one file.
type previewFixture struct {
	*Model
	t *testing.T
}

func newPreviewFixture(t *testing.T) *previewFixture {
	var longContent strings.Builder
	for i := range 100 {
		fmt.Fprintf(&longContent, "line %d\n", i)
	}
	f := &previewFixture{t: t, Model: New(theme.New("dark"), event.UndoPreview{
		RequestID: "1", Title: "Undo", TurnLabels: []string{"tidy\nup\x1b[2J"},
		Files: []event.UndoFile{
			{Diff: patch.ComputeDiff("a.txt", "agent\n", "old\n"), Action: "revert"},
			{Diff: patch.ComputeDiff("both.txt", "mine\n", "old\n"), Action: "revert", Conflict: "you changed the same lines"},
			{Diff: patch.ComputeDiff("made\x1b[2J", longContent.String(), ""), Action: "delete", WasChangedDuringCommand: true},
		},
		CoverageNote: "Not covered: changes outside the project.",
	})}
	f.SetSize(80, 24)
	return f
}

func (f *previewFixture) pressKeys(keyCodes ...rune) (decision DecisionMsg) {
	for _, keyCode := range keyCodes {
		if cmd := f.Update(tea.KeyPressMsg{Code: keyCode}); cmd != nil {
			decision = cmd().(DecisionMsg)
		}
	}
	return decision
}

// assertScreenContains checks that the screen contains texts, in order.
func (f *previewFixture) assertScreenContains(texts ...string) {
	f.t.Helper()
	rows, _ := f.View()
	screen := ansi.Strip(strings.Join(rows, "\n"))
	remainingText := screen
	for _, text := range texts {
		var found bool
		_, remainingText, found = strings.Cut(remainingText, text)
		if !found {
			f.t.Fatalf("%q is missing or out of order in:\n%s", text, screen)
		}
	}
}

func TestKeysSelectFilesToRestore(t *testing.T) {
	for keys, expected := range map[string]string{
		"y":      "a.txt made\x1b[2J",
		" \r":    "a.txt made\x1b[2J", // Space does not overwrite a conflicting file
		"oy":     "a.txt both.txt made\x1b[2J",
		"o y":    "a.txt made\x1b[2J",
		"jj y":   "a.txt",
		"j j  y": "made\x1b[2J",
	} {
		f := newPreviewFixture(t)
		decision := f.pressKeys([]rune(keys)...)
		if decision.RequestID != "1" || !decision.Answer.IsAllowed {
			t.Fatalf("%q: got %+v", keys, decision)
		}
		var writtenPaths []string
		for i, file := range f.preview.Files {
			file.UndoChoice = decision.Answer.UndoChoices[i]
			if file.ShouldWrite() {
				writtenPaths = append(writtenPaths, file.Diff.Path)
			} else if !file.ShouldSkip {
				t.Errorf("%q: %s is neither written nor skipped", keys, file.Diff.Path)
			}
		}
		if actual := strings.Join(writtenPaths, " "); actual != expected {
			t.Errorf("%q: got %q, expected %q", keys, actual, expected)
		}
	}
}

func TestKeysAfterCancelAreIgnored(t *testing.T) {
	for _, key := range []rune{'n', 'q', tea.KeyEscape} {
		if actual := newPreviewFixture(t).pressKeys(key, 'y'); actual.RequestID != "1" || actual.Answer.IsAllowed {
			t.Errorf("%q: got %v", key, actual)
		}
	}
}

func TestViewShowsFileListAndDiff(t *testing.T) {
	f := newPreviewFixture(t)
	f.assertScreenContains("Undo  tidy up", "› [ ] keep    both.txt", "conflict", "[x] revert  a.txt", commandHeading, "[x] delete  made",
		"Skipped: you changed", "mine", "old", "Not covered", "undo 2 files", "overwrite")
	f.pressKeys('j', 'j')
	f.assertScreenContains("3/3", "line 0", "scroll")
	f.pressKeys(slices.Repeat([]rune{tea.KeyPgDown}, 20)...)
	f.assertScreenContains("line 99")
}

func TestWarningsPaneShowsTruncatedWarnings(t *testing.T) {
	f := newPreviewFixture(t)
	for i := range 9 {
		f.preview.Warnings = append(f.preview.Warnings, fmt.Sprint("warning ", i))
	}
	f.assertScreenContains("! warning 0", "both.txt", "more warnings")
	f.pressKeys('w')
	f.assertScreenContains("Warnings", "! warning 8")
}

func TestViewFitsEverySize(t *testing.T) {
	f := newPreviewFixture(t)
	f.preview.Warnings = []string{strings.Repeat("long \x1b[2J", 30)}
	emptyPreview := New(f.theme, event.UndoPreview{Title: "Redo", IsRedo: true})
	for _, m := range []*Model{f.Model, emptyPreview} {
		for _, width := range []int{0, 1, 2, 9, 30, 80} {
			for height := range 26 {
				m.SetSize(width, height)
				for _, key := range []string{"g", "j", "j", "pgdown", "w", "space"} {
					m.handleKey(key)
					rows, _ := m.View()
					if len(rows) != height || slices.ContainsFunc(rows, func(row string) bool { return termtext.Width(row) > width || strings.Contains(row, "\x1b[2J") }) {
						t.Fatalf("%dx%d after %s: %q", width, height, key, rows)
					}
				}
			}
		}
	}
}

func TestRenderPlainText(t *testing.T) {
	f := newPreviewFixture(t)
	f.preview.Warnings = []string{"HEAD\x1b[2J moved"}
	expected := `To undo: tidy up
  keep    both.txt  Skipped: you changed the same lines.
  revert  a.txt  +1 -1
Changed during a command, possibly by you:
  delete  made␛[2J  +0 -100
Warning: HEAD moved
Not covered: changes outside the project.
`
	if actual := RenderPlainText(f.preview); actual != expected {
		t.Errorf("got:\n%s", actual)
	}
}
