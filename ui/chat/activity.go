package chat

import (
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/tools/toolcall"
	"gantry/ui/format"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// activityIndicator is the spinner, label and elapsed time of the session's task.
type activityIndicator struct {
	isBusy, isSteerable, isStopping bool

	taskNumber   int // identifies the current task, so that stale ticks are ignored
	label        string
	elapsedTime  time.Duration // the task's run time, excluding waits for the user
	lastTickTime time.Time
	retryTime    time.Time // when the pending retry starts; zero if there is none
}

type spinnerTickMsg struct {
	taskNumber int
	time       time.Time
}

func (a *activityIndicator) applyEvent(e event.Event) tea.Cmd {
	if _, isStatusChange := e.(event.StatusChange); !isStatusChange {
		a.retryTime = time.Time{}
	}
	switch e := e.(type) {
	case event.Busy:
		*a = activityIndicator{isBusy: true, isSteerable: e.IsSteerable, taskNumber: a.taskNumber + 1, label: e.Label, lastTickTime: time.Now()}
		return a.scheduleTick()
	case event.Idle:
		*a = activityIndicator{taskNumber: a.taskNumber + 1}
	case event.Activity:
		a.label = termtext.SanitizeLine(e.Label)
	case event.Retry:
		a.label = fmt.Sprintf("Retry %d of %d", e.AttemptNumber, e.MaxAttempts)
		a.retryTime = time.Now().Add(e.Delay)
	case event.Text:
		a.label = "Writing"
	case event.Reasoning, event.ToolEnd, event.Compaction, event.Prompt:
		a.label = "Thinking"
	case event.ToolStart:
		a.label = "Working"
		if e.Intent.Effect == toolcall.EffectCommand {
			a.label = "Running"
		}
	}
	return nil
}

func (a *activityIndicator) scheduleTick() tea.Cmd {
	taskNumber := a.taskNumber
	return tea.Tick(theme.SpinnerInterval, func(tickTime time.Time) tea.Msg { return spinnerTickMsg{taskNumber, tickTime} })
}

// handleTick updates elapsed and returns the next tick. It returns nil for the
// tick of a finished task, so that no timer runs while idle.
func (a *activityIndicator) handleTick(msg spinnerTickMsg, isWaitingForUser bool) tea.Cmd {
	if msg.taskNumber != a.taskNumber {
		return nil
	}
	if !isWaitingForUser {
		a.elapsedTime += msg.time.Sub(a.lastTickTime)
	}
	a.lastTickTime = msg.time
	return a.scheduleTick()
}

func (a *activityIndicator) renderLabel(th *theme.Theme, isTeamWaiting bool) string {
	label, duration := a.label, a.elapsedTime
	switch retryDelay := time.Until(a.retryTime); {
	case a.isStopping:
		label = "Stopping"
	case isTeamWaiting:
		label = teamWaitingLabel + "; /team shows its board"
	case retryDelay > 0:
		label += " in"
		duration = retryDelay + time.Second
	}
	return th.Accent.Render(theme.SpinnerFrame(a.elapsedTime)+" "+label) + " " + th.Dim.Render(format.Duration(duration))
}

// notifier alerts the user while the terminal does not have the focus.
type notifier struct {
	isBlurred       bool
	hasUnseenResult bool // true if a task ended while the terminal was unfocused
}

// sendNotification shows body as a desktop notification if the terminal is
// unfocused. It also rings the bell, for terminals without notifications.
func (n *notifier) sendNotification(body string) tea.Cmd {
	if !n.isBlurred {
		return nil
	}
	return tea.Batch(tea.Notify("gantry", body), tea.Raw("\a"))
}

func (n *notifier) notifyDone() tea.Cmd {
	n.hasUnseenResult = n.isBlurred
	return n.sendNotification("Done")
}
