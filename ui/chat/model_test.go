package chat

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
	"gantry/ui/theme"
)

func typeText(m *model, text string) {
	for _, r := range text {
		m.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func assertScreenContains(t *testing.T, m *model, expected string) {
	t.Helper()
	if screen := ansi.Strip(m.View().Content); !strings.Contains(screen, expected) {
		t.Errorf("expected %q in:\n%s", expected, screen)
	}
}

func TestFirstFrameContainsBanner(t *testing.T) {
	assertScreenContains(t, newTestModel(t.Context(), t, nil), "gantry ")
}

func TestCommandOpensMenuBeforeNextKey(t *testing.T) {
	m := newTestModel(t.Context(), t, nil)
	typeText(m, "/mode")
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	typeText(m, "plan")
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if m.status.Mode != "plan" || !m.composer.IsEmpty() {
		t.Errorf("mode %q, draft %q", m.status.Mode, m.composer.Text())
	}
}

func TestPromptIgnoresKeysUntilArmed(t *testing.T) {
	m := newTestModel(t.Context(), t, nil)
	synctest.Test(t, func(t *testing.T) {
		assertPending := func(expectedCount int, expectedDraft string) {
			t.Helper()
			if len(m.requests.pendingRequests) != expectedCount || m.composer.Text() != expectedDraft {
				t.Fatalf("%d requests and draft %q, expected %d and %q", len(m.requests.pendingRequests), m.composer.Text(), expectedCount, expectedDraft)
			}
		}
		m.applyEvents([]event.Event{event.Approval{RequestID: "1"}, event.Approval{RequestID: "2"}})
		time.Sleep(armingDelay - time.Millisecond)
		typeText(m, "y")
		assertPending(2, "y")

		time.Sleep(armingDelay)
		typeText(m, "y") // a non-empty draft keeps the focus after armingDelay
		assertPending(2, "yy")

		m.Update(tea.KeyPressMsg{Code: 'u', Mod: tea.ModCtrl})
		time.Sleep(armingDelay)
		typeText(m, "yy") // the first y answers request 1; request 2 is not yet armed
		assertPending(1, "y")

		m.Update(tea.KeyPressMsg{Code: 'y', Mod: tea.ModCtrl})
		typeText(m, "n")
		assertPending(0, "y")
	})
}

func TestTaskNoticePreservesScrollPosition(t *testing.T) {
	m := newTestModel(t.Context(), t, nil)
	m.applyEvents([]event.Event{event.Busy{}, event.Notice{Text: "needle" + strings.Repeat("\nfiller", 50)}})
	m.Update(tea.KeyPressMsg{Code: 'f', Mod: tea.ModCtrl})
	typeText(m, "needle")
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	m.applyEvents([]event.Event{event.Notice{Text: "from the task"}})
	assertScreenContains(t, m, "· needle")

	m.Update(tea.KeyPressMsg{Code: tea.KeyEscape})
	typeText(m, "/mode unknown")
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if !m.transcript.IsFollowing() {
		t.Error("expected the notice of a command to scroll to the bottom")
	}
}

func TestWrapCommandPreservesWhitespaceAndHighlights(t *testing.T) {
	th := theme.New("dark")
	rows := wrapCommand(th, "ls;  touch\n\ta\x1b", [][2]int{{5, 10}, {0, 99}}, 6)
	if actual, expected := ansi.Strip(strings.Join(rows, "|")), "ls;  t|ouch|    a␛"; actual != expected {
		t.Errorf("rows = %q, expected %q", actual, expected)
	}
	for i, expected := range []bool{true, true, false} {
		if actual := strings.Contains(rows[i], th.Warning.Open); actual != expected {
			t.Errorf("row %q: highlighted = %v, expected %v", rows[i], actual, expected)
		}
	}
}

func TestApprovalHintsFitIn80Columns(t *testing.T) {
	unchangedLines := strings.Repeat("same\n", 20)
	for _, newText := range []string{"x\n" + unchangedLines + "b\n", "x\n" + unchangedLines + "y\n"} {
		m := newTestModel(t.Context(), t, nil)
		intent := toolcall.Intent{Diff: new(patch.ComputeDiff("a.txt", "a\n"+unchangedLines+"b\n", newText))}
		m.applyEvents([]event.Event{event.Approval{Intent: intent, IsAmendable: true, SuggestedRules: []string{"edit(a.txt)"}}})
		assertScreenContains(t, m, "esc stop")
	}
}

func TestActivityTimerStopsWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var activity activityIndicator
		tickCmd := activity.applyEvent(event.Busy{Label: "Thinking"})
		tickCmd = activity.handleTick(tickCmd().(spinnerTickMsg), false)
		tickCmd = activity.handleTick(tickCmd().(spinnerTickMsg), true)
		if activity.elapsedTime != theme.SpinnerInterval {
			t.Errorf("elapsed = %v, expected it to exclude the wait for the user", activity.elapsedTime)
		}
		activity.applyEvent(event.Idle{})
		if activity.handleTick(tickCmd().(spinnerTickMsg), false) != nil {
			t.Error("expected no timer after Idle")
		}
	})
}
