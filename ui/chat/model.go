// Package chat is the full-screen front end of an [app.Session]. It contains
// screen state only. The root model routes messages and lays out rows; each
// component owns its state and has no reference to the root.
package chat

import (
	"context"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/composer"
	"gantry/ui/review"
	"gantry/ui/undo"
)

// model is the root Bubble Tea model of the chat.
type model struct {
	ctx     context.Context
	options Options
	session *app.Session
	status  app.Status // refreshed by Update, so that View does not lock the session
	initCmd tea.Cmd

	display    *display
	transcript *transcriptPane
	composer   *composer.Model
	hintBar    *hintBar
	requests   *requestQueue
	overlays   *overlayHost
	menus      *menuController
	clipboard  clipboard
	activity   activityIndicator
	statusLine statusLine
	notifier   notifier

	bindings       []keyBinding
	lastEscapeTime time.Time
	pendingFixEnd  *event.FixEnd // a FixEnd event, deferred to the next Busy or Idle event
	result         Result
	isQuitCommand  bool // the user ran /quit
	// isAnswerExpected tells paste.Reader whether one key could answer a request.
	isAnswerExpected atomic.Bool
}

// callbackMsg delivers the result of a tea.Cmd as a function that runs in the update loop.
type callbackMsg func() tea.Cmd

// runAsync calls loadResult outside the update loop, and then onResult inside it.
func runAsync[T any](loadResult func() (T, error), onResult func(T, error)) tea.Cmd {
	return func() tea.Msg {
		result, err := loadResult()
		return callbackMsg(func() tea.Cmd {
			onResult(result, err)
			return nil
		})
	}
}

// newModel returns a chat whose first frame includes the session's initial events.
func newModel(ctx context.Context, options Options) *model {
	session, workspace := options.Session, options.Session.Workspace()
	m := &model{ctx: ctx, options: options, session: session, display: newDisplay(workspace), hintBar: &hintBar{}}
	m.transcript = newTranscriptPane(m.display, workspace, options)
	m.composer = composer.New(composer.Options{
		Theme: m.display.theme, HistoryFile: workspace.HistoryFile(), ListFiles: workspace.ListFiles,
		RedactRecord: func(record []byte) []byte { return workspace.Redactor().Redact(record) },
		ListCommands: func() []composer.Command { return listCompletions(workspace) },
	})
	m.requests = &requestQueue{session: session, display: m.display, draft: m.composer, transcript: m.transcript, hintBar: m.hintBar}
	m.overlays = &overlayHost{ctx: ctx, session: session, display: m.display}
	m.clipboard = clipboard{getenv: workspace.Getenv, hintBar: m.hintBar}
	m.menus = &menuController{ctx: ctx, session: session, overlays: m.overlays, transcript: m.transcript, clipboard: m.clipboard}
	m.bindings = m.listKeyBindings()
	m.initCmd = m.applyEvents(session.TakeEvents())
	m.status = session.Status()
	return m
}

// Init defers runStartupTasks to a message, so that it cannot delay the first frame.
func (m *model) Init() tea.Cmd {
	return tea.Batch(m.waitForEvents, m.initCmd, m.display.requestBackgroundColor(), func() tea.Msg { return callbackMsg(m.runStartupTasks) })
}

func (m *model) runStartupTasks() tea.Cmd {
	m.statusLine.refreshBranch(m.session)
	if m.options.Draft != "" && m.composer.IsEmpty() {
		m.composer.SetText(m.options.Draft)
	}
	m.session.Start()
	return nil
}

// Update routes msg, and then applies the session's pending events, so that the
// effects of one key are on screen before the next key is routed.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.routeMsg(msg)
	if events := m.session.TakeEvents(); len(events) > 0 {
		cmd = tea.Batch(cmd, m.applyEvents(events))
	}
	if m.activity.isBusy { // later notices come from the task, and must not move the viewport
		m.transcript.shouldScrollToNotices = false
	}
	m.status = m.session.Status()
	m.isAnswerExpected.Store(m.requests.isAnswerExpected() && !m.isFooterHidden() && m.overlays.panel == nil)
	return m, cmd
}

func (m *model) routeMsg(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case callbackMsg:
		return msg()
	case eventsPendingMsg:
		return m.waitForEvents
	case spinnerTickMsg:
		return m.activity.handleTick(msg, m.requests.getFirstPrompt() != nil)
	case tea.WindowSizeMsg, tea.BackgroundColorMsg:
		if m.display.applyTerminalReport(msg) {
			m.applyTheme()
		}
	case tea.FocusMsg:
		m.notifier = notifier{}
		m.statusLine.refreshBranch(m.session)
		return m.overlays.forwardMsg(msg)
	case tea.BlurMsg:
		m.notifier.isBlurred = true
	case review.ClosedMsg:
		m.overlays.hideClosedReview()
		return m.requests.restartArmingDelay()
	case review.SendCommentsMsg:
		m.session.Prompt(app.Message{LiteralText: msg.Text})
	case undo.DecisionMsg:
		m.session.Respond(msg.RequestID, msg.Answer)
	case tea.KeyPressMsg, tea.PasteMsg, tea.MouseMsg:
		return m.routeInput(msg)
	default:
		return tea.Batch(m.composer.Update(msg), m.overlays.forwardMsg(msg))
	}
	return nil
}

// isFooterHidden reports whether overlays.screen hides the footer and receives all
// input. The board hides a pending request only while the user types into it.
func (m *model) isFooterHidden() bool {
	return m.overlays.screen != nil && (m.requests.getFirstPrompt() == nil || !m.overlays.isBoardVisible() || m.overlays.board.IsTyping())
}

func (m *model) applyTheme() {
	m.transcript.SetTheme(m.display.theme)
	m.composer.SetTheme(m.display.theme)
	m.overlays.applyTheme()
}
