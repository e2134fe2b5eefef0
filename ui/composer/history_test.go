package composer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func newComposerWithHistory(path string, entries ...string) *Model {
	m := newTestComposer()
	m.history.path = path
	for _, text := range entries {
		m.SetText(text)
		m.TakeText()
	}
	return m
}

func TestHistoryNavigationAndSearch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "history.jsonl")
	newComposerWithHistory(path, "first", "/mode", "two\n\tlines", " ", "/mode")
	for script, expected := range map[string]string{
		"<up>":                            "› /mode|",
		"<up><up><up><up>":                "› first|",
		"<up><up><left><up>":              "› two|\n      lines",
		"draft<up><up><down><down>":       "› draft|",
		"<up><up>!<down><up>":             "› two\n      lines!|",
		"<ctrl+r>S":                       "▸ two lines\n  first\nhistory › S|",
		"<ctrl+r>s<ctrl+r><enter>":        "› first|",
		"draft<ctrl+r>lin two<esc>":       "› draft|",
		"draft<ctrl+r>no such<enter>":     "› draft|",
		"draft<ctrl+r>fir<enter><ctrl+_>": "› draft|",
	} {
		if actual := newComposerWithHistory(path).playScript(script).renderScreen(); actual != expected {
			t.Errorf("%s: got %q", script, actual)
		}
	}
	if fileInfo, err := os.Stat(path); err != nil || fileInfo.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", fileInfo, err)
	}
	if m := newComposerWithHistory(path).playScript("<ctrl+r>"); m.IsEmpty() || !m.CapturesKey(parseKeyScript("y")[0]) {
		t.Error("expected an open search to capture keys")
	}
}

func TestSendingHistoryEntryPreservesDraft(t *testing.T) {
	m := newComposerWithHistory("", "old").playScript("draft<up>")
	m.TakeText()
	if actual := m.playScript("<up><up>").Text(); actual != "draft" {
		t.Errorf("got %q", actual)
	}
}

func TestHistoryToleratesCorruptionAndConcurrentWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	if err := os.WriteFile(path, []byte(`{"v":1,"text":"old"}`+"\n"+`{"v":2,"text":"later"}`+"\n"+`{"v":1,"te`), 0o600); err != nil {
		t.Fatal(err)
	}
	m := newComposerWithHistory(path, "mine")
	newComposerWithHistory(path, "theirs")
	if actual := m.history.listEntries(); !slices.Equal(actual, []string{"mine", "theirs", "old"}) {
		t.Errorf("got %q", actual)
	}
}

func TestHistoryFileSizeIsLimited(t *testing.T) {
	h := history{path: filepath.Join(t.TempDir(), "history.jsonl")}
	for i := range 30 {
		if err := h.addEntry(fmt.Sprint(i, strings.Repeat("x", 100_000))); err != nil {
			t.Fatal(err)
		}
	}
	info, _ := os.Stat(h.path)
	actual := (&history{path: h.path}).listEntries()
	if info.Size() > maxHistoryBytes || info.Mode().Perm() != 0o600 || len(actual) < 10 || !strings.HasPrefix(actual[0], "29x") {
		t.Errorf("history has %d bytes and %d entries", info.Size(), len(actual))
	}
}

func TestHistoryWriteErrorIsDisplayed(t *testing.T) {
	m := newComposerWithHistory(t.TempDir(), "sent")
	if !strings.Contains(m.renderScreen(), "cannot save") || m.playScript("<up>").renderScreen() != "› sent|" {
		t.Errorf("got %q", m.renderScreen())
	}
}
