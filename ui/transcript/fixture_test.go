package transcript

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
	"gantry/ui/theme"
)

func newTestTranscript(width, height int, events ...event.Event) *Model {
	m := New(theme.New("dark"))
	m.SetSize(width, height)
	applyEvents(m, events...)
	return m
}

// applyEvents renders a frame after each event, to exercise cache invalidation.
func applyEvents(m *Model, events ...event.Event) {
	for _, e := range events {
		m.ApplyEvent(e)
		m.View()
	}
}

func renderScreen(m *Model) string {
	var rows []string
	for _, row := range m.View() {
		rows = append(rows, strings.TrimRight(ansi.Strip(row), " "))
	}
	return strings.TrimRight(strings.Join(rows, "\n"), "\n")
}

func assertScreen(t *testing.T, m *Model, rows ...string) {
	t.Helper()
	if actual, expected := renderScreen(m), strings.Join(rows, "\n"); actual != expected {
		t.Errorf("got\n%s\nexpected\n%s", actual, expected)
	}
}

func newReplyEvent(text string) event.Reply {
	return event.Reply{Message: &message.Message{Text: text}}
}

func newToolStartEvent(id, tool, target string) event.ToolStart {
	return event.ToolStart{ID: id, Intent: toolcall.Intent{Tool: tool, Target: target}}
}

func newToolEndEvent(id string, status event.Status, summary, text string) event.ToolEnd {
	return event.ToolEnd{ID: id, Status: status, Result: toolcall.Result{Summary: summary, Text: text}}
}

func newEditEndEvent(id string, addedLines ...string) event.ToolEnd {
	hunk := patch.Hunk{OldStart: 1, NewStart: 1, Lines: []patch.Line{{Op: patch.Delete, Text: "old\n"}}}
	for _, text := range addedLines {
		hunk.Lines = append(hunk.Lines, patch.Line{Op: patch.Add, Text: text + "\n"})
	}
	file := &patch.File{Path: "a.go", Status: patch.Modified, Hunks: []patch.Hunk{hunk}}
	return event.ToolEnd{ID: id, Status: event.Succeeded, Result: toolcall.Result{Diff: file}}
}

func repeatNumberedText(format string, repeatCount int) string {
	var out strings.Builder
	for i := range repeatCount {
		fmt.Fprintf(&out, format, i+1)
	}
	return out.String()
}
