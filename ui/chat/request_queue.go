package chat

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/composer"
)

// armingDelay is the time until a new prompt is armed, that is, accepts keys.
// Earlier keys were probably typed for another component.
const armingDelay = 300 * time.Millisecond

// requestPrompt is the component above the composer that answers one request.
type requestPrompt interface {
	renderRows(maxHeight int, isArmed bool) ([]string, *tea.Cursor)
	handleInput(msg tea.Msg) (cmd tea.Cmd, handled bool)
	scrollRows(delta int) (hasMoved bool)
	listHints() []string
}

type pendingRequest struct {
	id            string
	prompt        requestPrompt
	isDismissible bool // true if no task is blocked on the answer
}

// requestQueue shows approvals and questions one at a time, in order of arrival.
type requestQueue struct {
	session    *app.Session
	display    *display
	draft      *composer.Model
	transcript *transcriptPane
	hintBar    *hintBar

	pendingRequests []pendingRequest
	armTime         time.Time
	isFocused       bool // if true, the prompt receives keys even if the draft is not empty
}

// getFirstPrompt returns the visible prompt, or nil.
func (q *requestQueue) getFirstPrompt() requestPrompt {
	if len(q.pendingRequests) == 0 {
		return nil
	}
	return q.pendingRequests[0].prompt
}

// addRequest appends an Approval or a Question, and reports whether it is now visible.
func (q *requestQueue) addRequest(e event.Event) (isVisible bool) {
	switch e := e.(type) {
	case event.Approval:
		q.transcript.SetAwaitingApproval(e.CallID, true)
		q.pendingRequests = append(q.pendingRequests, pendingRequest{e.RequestID, newApprovalPrompt(q, e), false})
	case event.Question:
		q.pendingRequests = append(q.pendingRequests, pendingRequest{e.RequestID, newQuestionPrompt(q, e), e.IsDismissible})
	}
	if len(q.pendingRequests) > 1 {
		return false
	}
	q.hintBar.message = "" // the message would hide the new prompt's key hints
	return true
}

// sendAnswer answers and removes a request. It has no effect on a closed request,
// such as one whose turn ended while $EDITOR was open.
func (q *requestQueue) sendAnswer(requestID string, answer event.Answer) tea.Cmd {
	q.session.Respond(requestID, answer)
	return q.removeRequest(requestID)
}

func (q *requestQueue) removeRequest(requestID string) tea.Cmd {
	i := slices.IndexFunc(q.pendingRequests, func(request pendingRequest) bool { return request.id == requestID })
	if i < 0 {
		return nil
	}
	q.pendingRequests = slices.Delete(q.pendingRequests, i, i+1)
	return q.restartArmingDelay()
}

// removeTaskRequests hides the requests of a canceled task before their RequestClosed events arrive.
func (q *requestQueue) removeTaskRequests() {
	q.pendingRequests = slices.DeleteFunc(q.pendingRequests, func(request pendingRequest) bool { return !request.isDismissible })
}

// restartArmingDelay unfocuses the prompt. Its command causes a redraw once the prompt is armed.
func (q *requestQueue) restartArmingDelay() tea.Cmd {
	q.isFocused = false
	if len(q.pendingRequests) == 0 {
		return nil
	}
	q.armTime = time.Now().Add(armingDelay)
	return tea.Tick(armingDelay, func(time.Time) tea.Msg { return callbackMsg(func() tea.Cmd { return nil }) })
}

// isAnswerExpected reports whether the prompt receives keys once armingDelay has passed.
func (q *requestQueue) isAnswerExpected() bool {
	return len(q.pendingRequests) > 0 && (q.isFocused || q.draft.IsEmpty())
}

func (q *requestQueue) isArmed() bool {
	return q.isAnswerExpected() && (q.isFocused || !time.Now().Before(q.armTime))
}

func (q *requestQueue) handleInput(msg tea.Msg) (cmd tea.Cmd, isHandled bool) {
	prompt := q.getFirstPrompt()
	key, _ := msg.(tea.KeyPressMsg)
	switch {
	case prompt == nil:
		return nil, false
	case key.String() == "ctrl+y":
		q.isFocused = !q.isFocused
		return nil, true
	case q.isArmed():
		cmd, isHandled = prompt.handleInput(msg)
	}
	if question, ok := prompt.(*questionPrompt); ok && !isHandled && key.String() == "enter" && !q.draft.CapturesKey(key) {
		return question.answerWithDraft()
	}
	return cmd, isHandled
}

// renderPromptHeader returns a rule with title (colored if isArmed) and detail.
func renderPromptHeader(d *display, title, detail string, isArmed bool) string {
	label := d.theme.Bold.Render(title)
	if isArmed {
		label = d.theme.Warning.Render(label)
	}
	if detail != "" {
		label += "  " + d.theme.Accent.Render(detail)
	}
	return d.theme.RenderRule(d.width, label)
}
