package transcript

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/toolcall"
)

func TestRendersCompleteTurn(t *testing.T) {
	m := newTestTranscript(40, 24,
		event.Prompt{ID: "1", Text: "Fix it"},
		event.Reply{Message: &message.Message{Reasoning: "Look\nfirst."}},
		newToolStartEvent("a", "read_file", "a.go"),
		event.ToolEnd{ID: "a", Status: event.Succeeded, Result: toolcall.Result{Summary: "3 lines", Text: "x"}, Duration: 1240 * time.Millisecond},
		newToolStartEvent("b", "replace_in_file", "a.go"), newEditEndEvent("b", "new"),
		newToolStartEvent("c", "bash", "go test"), newToolEndEvent("c", event.Failed, "exit 1", "exit 1\nstdout:\nFAIL\n"),
		newToolStartEvent("d", "bash", "make"), newToolEndEvent("d", event.Rejected, "", "The user said no."),
		event.ToolEnd{ID: "e", Tool: "nonesuch", Status: event.Failed, Result: toolcall.Result{Text: "Error: unknown tool"}},
		event.Reminder{Text: "hidden"}, event.Reminder{Text: "hidden", Label: "Reminded"},
		newReplyEvent("It is **done**."), event.Done{Outcome: event.Answered},
	)
	assertScreen(t, m,
		"┃ Fix it", "",
		"∴ Thought · Look first.",
		"✓ Read a.go · 3 lines · 1.2s",
		"✓ Edit a.go · +1 -1", "  │   1 - old", "  │   1 + new",
		"✗ Run go test · exit 1", "  │ FAIL",
		"⊘ Run make · rejected",
		"✗ nonesuch · failed", "  │ Error: unknown tool",
		"· Reminded", "",
		"  It is done.")
	if actual := m.LastAnswer(); actual != "It is **done**." {
		t.Errorf("last answer: %q", actual)
	}
}

func TestStreamedAndStoredEventsRenderIdentically(t *testing.T) {
	text := "# Plan\n\n```go\n/* a\nb */\nx := 1\n```\n- one\n- two"
	storedEvents := []event.Event{
		event.Prompt{ID: "1", Text: "Go"}, event.Notice{Text: "note"},
		event.Reply{Message: &message.Message{Reasoning: "Hm.", Text: text}},
		newToolStartEvent("a", "bash", "ls"), newToolEndEvent("a", event.Succeeded, "exit 0", "x"),
		event.Done{Outcome: event.Interrupted, Cause: "Interrupted."},
	}
	liveTranscript := newTestTranscript(40, 24, storedEvents[0], event.Reasoning{Delta: "H"})
	for _, r := range text {
		applyEvents(liveTranscript, event.Text{Delta: string(r)})
	}
	applyEvents(liveTranscript, event.Reasoning{Delta: "m."}, storedEvents[1], storedEvents[2], storedEvents[3], event.ToolOutput{ID: "a", Text: "x"}, storedEvents[4],
		event.Reasoning{Delta: "cut short"}, storedEvents[5])
	if expected := newTestTranscript(40, 24, storedEvents...); !slices.Equal(liveTranscript.View(), expected.View()) {
		t.Errorf("live\n%s\nstored\n%s", renderScreen(liveTranscript), renderScreen(expected))
	}
}

func TestRunningCallShowsOutputTail(t *testing.T) {
	m := newTestTranscript(40, 10, newToolStartEvent("a", "bash", "make"),
		event.ToolOutput{ID: "a", Text: repeatNumberedText("line %d\n", 20_000) + "1/3\r"}, event.ToolOutput{ID: "a", Text: "\x1b[32m3/3\r"})
	assertScreen(t, m, "● Run make", "  │ line 19997", "  │ line 19998", "  │ line 19999", "  │ line 20000", "  │ 3/3")
	m.SetAwaitingApproval("a", true)
	assertScreen(t, m, "? Run make · awaiting approval")
	applyEvents(m, event.Prompt{ID: "2", Text: "Again"})
	assertScreen(t, m, "⊘ Run make · interrupted", "", "┃ Again")
}

func TestReasoningCollapsesAfterStreaming(t *testing.T) {
	m := newTestTranscript(40, 10, event.Reasoning{Delta: "a\nb\nc\nd"})
	assertScreen(t, m, "∴ Thinking", "  │ b", "  │ c", "  │ d")
	applyEvents(m, event.Text{Delta: "Partial"})
	assertScreen(t, m, "∴ Thought · a b c d", "", "  Partial")
	applyEvents(m, event.Retry{AttemptNumber: 1, MaxAttempts: 5, Delay: time.Second, Cause: "Overloaded"})
	assertScreen(t, m, "! Overloaded (retry 1 of 5 in 1s)")
}

func TestSubagentsNestUnderTheirCalls(t *testing.T) {
	m := newTestTranscript(40, 20, newToolStartEvent("a", "run_agent", "one"), newToolStartEvent("b", "run_agent", "two"))
	applyNestedEvents := func(id string, events ...event.Event) {
		for _, e := range events {
			applyEvents(m, event.Nested{ID: id, Event: e})
		}
	}
	applyNestedEvents("b", event.Prompt{Text: "Task"}, newToolStartEvent("1", "bash", "ls"))
	for i := range 4 {
		applyNestedEvents("a", newToolStartEvent("1", "read_file", fmt.Sprint(i)), newToolEndEvent("1", event.Succeeded, "", ""))
	}
	m.SetAwaitingApproval("1", true)
	assertScreen(t, m, "● Agent one", "  │ ✓ Read 1", "  │ ✓ Read 2", "  │ ✓ Read 3", "● Agent two", "  │ ? Run ls · awaiting approval")
	applyNestedEvents("a", newReplyEvent("Found."))
	applyEvents(m, newToolEndEvent("a", event.Succeeded, "4 calls", "Found."), newToolEndEvent("b", event.Canceled, "", ""))
	assertScreen(t, m, "✓ Agent one · 4 calls", "⊘ Agent two · interrupted")
	m.ToggleExpandAll()
	assertScreen(t, m, "✓ Agent one · 4 calls", "  │ ✓ Read 0", "  │ ✓ Read 1", "  │ ✓ Read 2", "  │ ✓ Read 3", "  │   Found.",
		"⊘ Agent two · interrupted", "  │ ┃ Task", "  │ ⊘ Run ls · interrupted")
	if actual := m.LastAnswer(); actual != "" {
		t.Errorf("last answer: %q", actual)
	}
}

func TestCompactionAndRewind(t *testing.T) {
	m := newTestTranscript(60, 10)
	renderBanner := func(int) []string { return []string{"gantry"} }
	m.Reset(renderBanner)
	applyEvents(m, event.Prompt{ID: "1", Text: "One"}, event.Compaction{ID: "c", Summary: "So far", TokensBefore: 120_000, TokensAfter: 2500})
	title := "≡ Compacted the conversation · 120k → 2.5k tokens"
	assertScreen(t, m, "gantry", "", "┃ One", "", title, "  │ So far")
	applyEvents(m, event.Prompt{ID: "2", Text: "Two"})
	assertScreen(t, m, "gantry", "", "┃ One", "", title, "", "┃ Two")
	applyEvents(m, event.Rewind{ID: "c"}, event.Rewind{ID: "unknown"})
	assertScreen(t, m, "gantry", "", "┃ One")
	m.Reset(renderBanner)
	assertScreen(t, m, "gantry")
}

func TestScrollPositionIsStableDuringStreaming(t *testing.T) {
	m := newTestTranscript(20, 3, event.Text{Delta: "```\n" + repeatNumberedText("line %d\n", 100)})
	m.ScrollRows(-10)
	applyEvents(m, event.Text{Delta: repeatNumberedText("more %d\n", 2000)})
	m.SetSize(30, 3)
	assertScreen(t, m, "    line 88", "    line 89", "    line 90")
	if m.IsFollowing() {
		t.Error("expected the viewport not to follow new output")
	}
	m.ScrollToTop()
	assertScreen(t, m, "    line 1", "    line 2", "    line 3")
	m.ScrollRows(5000)
	applyEvents(m, event.Text{Delta: "last"})
	assertScreen(t, m, "    more 1999", "    more 2000", "    last")
}

func TestPlainTextIncludesCollapsedContent(t *testing.T) {
	m := newTestTranscript(40, 60, event.Prompt{Text: repeatNumberedText("ask %d\n", 3000)},
		newToolStartEvent("a", "write_file", "a.go"), newEditEndEvent("a", strings.Fields(repeatNumberedText("code%d ", 100))...),
		newToolStartEvent("b", event.UserShell, "seq"), newToolEndEvent("b", event.Succeeded, "", repeatNumberedText("out %d\n", 3000)))
	for _, hint := range []string{"┃ … 3000 lines total", "│ … 89 more lines", "│ … 3000 lines total"} {
		if !strings.Contains(renderScreen(m), hint) {
			t.Errorf("no %q in\n%s", hint, renderScreen(m))
		}
	}
	plainText := m.RenderPlainText(40)
	for _, expected := range []string{repeatNumberedText("┃ ask %d\n", 3000), repeatNumberedText("  │ %3[1]d + code%[1]d\n", 100), repeatNumberedText("  │ out %d\n", 3000)} {
		if !strings.Contains(plainText, expected) {
			t.Errorf("plain text does not contain %.30q", expected)
		}
	}
}

func TestClickTogglesBlockAndKeepsItVisible(t *testing.T) {
	m := newTestTranscript(40, 3, newToolStartEvent("a", "read_file", "a"), newToolEndEvent("a", event.Succeeded, "", "1\n2\n3\n4"), newReplyEvent("End"))
	clickRow := func(y int) { m.HandleMouseDown(5, y); m.HandleMouseUp(5, y) }
	clickRow(0)
	assertScreen(t, m, "✓ Read a", "  │ 1", "  │ 2")
	m.ScrollRows(2)
	clickRow(1)
	assertScreen(t, m, "✓ Read a", "", "  End")
}

func dragMouse(m *Model, x0, y0, x1, y1 int) string {
	m.HandleMouseDown(x0, y0)
	m.HandleMouseDrag(x1, y1)
	return m.HandleMouseUp(x1, y1)
}

func TestSelectionReturnsSourceText(t *testing.T) {
	code := "func f() {\n\treturn one(two, three, 日本語) + four\n}"
	m := newTestTranscript(24, 20, event.Prompt{Text: "a prompt that is long enough to wrap"}, newReplyEvent("```go\n"+code+"\n```"),
		newToolStartEvent("a", "write_file", "a.go"), newEditEndEvent("a", "\tx", "", "a line of code that wraps"))
	unselectedRows := slices.Clone(m.View())
	for _, testCase := range []struct{ actual, expected string }{
		{dragMouse(m, 0, 0, 23, 1), "a prompt that is long enough to wrap"},
		{dragMouse(m, 23, 7, 0, 3), code},
		{dragMouse(m, 0, 10, 0, 19), "old\n\tx\n\na line of code that wraps"},
		{dragMouse(m, 4, 0, 9, 0), "prompt"},
	} {
		if testCase.actual != testCase.expected {
			t.Errorf("got %q, expected %q on\n%s", testCase.actual, testCase.expected, renderScreen(m))
		}
	}
	if !strings.Contains(m.View()[0], m.resources.Selected.Render("prompt")) || m.View()[1] != unselectedRows[1] {
		t.Errorf("highlight: %q", m.View()[:2])
	}
}

func TestDragScrollsAtViewportEdge(t *testing.T) {
	m := newTestTranscript(20, 3, newReplyEvent(repeatNumberedText("line %d\n", 9)))
	m.HandleMouseDown(19, 2)
	m.HandleMouseDrag(0, 0)
	m.HandleMouseDrag(1, 0)
	if actual := m.HandleMouseUp(1, 0); actual != "line 5\nline 6\nline 7\nline 8\nline 9" {
		t.Errorf("got %q", actual)
	}
}

func TestFindNextHighlightsMatches(t *testing.T) {
	m := newTestTranscript(20, 3, newReplyEvent("the first **Big** needle"),
		newToolStartEvent("a", "read_file", "a"), newToolEndEvent("a", event.Succeeded, "", "1\n2\n3\nNEEDLE\n5"),
		newReplyEvent(repeatNumberedText("line %d\n", 50)))
	assertNextMatch := func(query string, isBackward bool, expectedMatch string) {
		t.Helper()
		if !m.FindNextMatch(query, isBackward) || !strings.Contains(strings.Join(m.View(), "\n"), m.resources.CurrentMatch.Render(expectedMatch)) {
			t.Fatalf("%q is not the current match in %q", expectedMatch, m.View())
		}
	}
	assertNextMatch("nee", true, "NEE")
	assertNextMatch("needle", true, "NEEDLE")
	assertNextMatch("needle", true, "needle")
	m.ScrollToTop()
	m.ScrollRows(3)
	assertScreen(t, m, "✓ Read a", "", "  line 1")
	assertNextMatch("needle", true, "NEEDLE")
	assertNextMatch("big needle", false, "Big")
	if m.FindNextMatch("big needles", false) {
		t.Error("expected no match")
	}
	assertNextMatch("line 50", false, "line 50")
	m.ClearSearch()
	if strings.Contains(m.View()[2], "\x1b") {
		t.Errorf("still highlighted: %q", m.View())
	}
}

func TestRowCacheEvictsOffscreenParts(t *testing.T) {
	m := newTestTranscript(40, 20, newReplyEvent(repeatNumberedText("- item %d\n", 10_000)))
	for range 500 {
		m.ScrollRows(-20)
	}
	if cachedPartCount := len(m.cache.currentParts) + len(m.cache.previousParts); cachedPartCount > 2*maxCachedRows || !strings.HasPrefix(renderScreen(m), "  • item 1\n") {
		t.Errorf("%d parts are cached with screen\n%s", cachedPartCount, renderScreen(m))
	}
}
