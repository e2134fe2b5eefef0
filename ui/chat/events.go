package chat

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/config"
)

// eventsPendingMsg triggers an Update, which applies pending session events.
type eventsPendingMsg struct{}

// waitForEvents is a tea.Cmd that blocks until the session has events. Exactly
// one instance runs at any time.
func (m *model) waitForEvents() tea.Msg {
	if m.session.WaitForEvents(m.ctx) {
		return eventsPendingMsg{}
	}
	return nil
}

func (m *model) applyEvents(events []event.Event) tea.Cmd {
	var cmds []tea.Cmd
	var hasToolEnded bool
	for _, e := range events {
		if nestedEvent, ok := e.(event.Nested); ok && nestedEvent.ID == event.TeamID && m.overlays.board != nil {
			cmds = append(cmds, m.routeTeamEvent(nestedEvent.Event))
			continue
		}
		m.transcript.applyEvent(e)
		cmds = append(cmds, m.activity.applyEvent(e), m.routeEvent(e))
		_, isToolEnd := event.Unwrap(e).(event.ToolEnd)
		hasToolEnded = hasToolEnded || isToolEnd
	}
	if hasToolEnded && m.overlays.isReviewVisible() {
		cmds = append(cmds, m.overlays.review.Refresh())
	}
	return tea.Batch(cmds...)
}

func (m *model) routeTeamEvent(e event.Event) (cmd tea.Cmd) {
	if notice, ok := e.(event.Notice); ok {
		m.transcript.ApplyEvent(notice)
	}
	wasWaiting := m.overlays.isTeamWaiting()
	m.overlays.board.Apply(e)
	if m.overlays.isBoardVisible() {
		cmd = m.overlays.board.LoadReview()
	}
	if m.overlays.isTeamWaiting() && !wasWaiting {
		return tea.Batch(cmd, m.notifier.sendNotification(teamWaitingLabel))
	}
	return cmd
}

func (m *model) routeEvent(e event.Event) tea.Cmd {
	switch e := e.(type) {
	case event.Ready:
		return m.runInitialAction()
	case event.Busy:
		return m.handleFixEnd()
	case event.Done:
		m.statusLine.refreshBranch(m.session)
	case event.Idle:
		m.statusLine.refreshBranch(m.session)
		m.restoreQueuedMessages()
		return tea.Batch(m.handleFixEnd(), m.notifier.notifyDone())
	case event.Approval, event.Question:
		if m.requests.addRequest(e) {
			return tea.Batch(m.requests.restartArmingDelay(), m.notifier.sendNotification("Waiting for your answer"))
		}
	case event.UndoPreview:
		m.overlays.showUndoPreview(e)
	case event.RequestClosed:
		m.overlays.hideUndoPreview(e.RequestID)
		return m.requests.removeRequest(e.RequestID)
	case event.ClientCommand:
		return m.runClientCommand(e.Name, e.Args)
	case event.ModeChange:
		m.hintBar.message = e.Mode + ": " + config.Mode(e.Mode).Describe()
	case event.Draft:
		m.hintBar.message = "To reverse the rewind, clear this prompt with Ctrl+C and run /redo."
		if m.composer.TakeText() != "" {
			m.hintBar.message = "Your draft was saved to the history; Ctrl+R searches it."
		}
		m.composer.SetText(e.Text)
	case event.JobExit:
		return m.notifier.sendNotification(fmt.Sprintf("Job %d exited", e.JobID))
	case event.FixEnd:
		m.pendingFixEnd = &e
	case event.TeamStart:
		return m.overlays.openBoard(e, m.options.Team != nil)
	case event.TeamEnd:
		return m.handleTeamEnd(e.Done)
	}
	return nil
}

// runInitialAction starts the Fix, Team or Prompt that is set in m.options.
func (m *model) runInitialAction() tea.Cmd {
	switch {
	case m.options.Fix != nil:
		m.result.UsageError = m.session.Fix(*m.options.Fix)
	case m.options.Team != nil:
		m.result.UsageError = m.session.StartTeam(*m.options.Team)
	case strings.TrimSpace(m.options.Prompt) != "":
		m.session.Submit(m.options.Prompt)
	}
	if m.result.UsageError != nil {
		return tea.Quit
	}
	return nil
}

// handleFixEnd opens the review of a finished fix run, or quits if the run of
// Options.Fix needed no round or could not start one. It does neither while the
// user is typing or another task runs.
func (m *model) handleFixEnd() tea.Cmd {
	fixEnd := m.pendingFixEnd
	if fixEnd == nil {
		return nil
	}
	m.pendingFixEnd = nil
	isUserIdle := m.composer.IsEmpty() && !m.activity.isBusy && m.overlays.screen == nil && m.overlays.panel == nil
	if m.options.Fix != nil && m.result.Done.Outcome == "" {
		m.result.Done = fixEnd.Done
		if fixEnd.UsageError != "" {
			m.result.UsageError = errors.New(fixEnd.UsageError)
		}
		if fixEnd.FindingCounts == "" && (fixEnd.UsageError != "" || fixEnd.Done.Outcome == event.Answered) && isUserIdle {
			return tea.Quit
		}
	}
	switch {
	case len(fixEnd.TurnIDs) == 0:
	case isUserIdle:
		return m.overlays.openReview("", newTurnsScope(m.session, "fix "+fixEnd.FindingCounts, fixEnd.TurnIDs...))
	default:
		m.transcript.showNotice("/diff shows the changes.")
	}
	return nil
}

func (m *model) handleTeamEnd(doneEvent event.Done) tea.Cmd {
	m.overlays.closeBoard()
	text := cmp.Or(doneEvent.Cause, doneEvent.Answer)
	switch {
	case m.options.Team != nil:
		m.result.Done = doneEvent
		return tea.Quit
	case doneEvent.Outcome == event.Answered:
		m.transcript.showNotice(text)
	default:
		m.transcript.showError(errors.New(text))
	}
	return nil
}

// restoreQueuedMessages moves the steering and queued messages into the composer, before any draft.
func (m *model) restoreQueuedMessages() {
	if texts := m.session.TakeQueuedTexts(); len(texts) > 0 {
		m.composer.SetText(strings.TrimSuffix(strings.Join(texts, "\n")+"\n"+m.composer.Text(), "\n"))
	}
}
