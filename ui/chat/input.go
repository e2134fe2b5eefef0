package chat

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
)

// doublePressInterval is the maximum time between the two presses of Esc Esc.
const doublePressInterval = 600 * time.Millisecond

// keyBinding maps keys to an action. /help shows only keys[0].
type keyBinding struct {
	keys        []string
	description string
	isEnabled   func() bool // nil means always enabled; if it returns false, the composer receives the key
	action      func() tea.Cmd
}

func (m *model) listKeyBindings() []keyBinding {
	wrapAction := func(action func()) func() tea.Cmd {
		return func() tea.Cmd {
			action()
			return nil
		}
	}
	pane, isDraftEmpty := m.transcript, m.composer.IsEmpty
	return []keyBinding{
		{[]string{"enter"}, "send, or steer a running turn", nil, wrapAction(m.submitDraft)},
		{[]string{"tab"}, "queue for after the turn", func() bool { return m.activity.isBusy && !isDraftEmpty() },
			wrapAction(func() { m.session.Enqueue(m.composer.TakeText()) })},
		{[]string{"up"}, "edit the queued messages", func() bool { return isDraftEmpty() && hasQueuedMessages(m.status) }, wrapAction(m.restoreQueuedMessages)},
		{[]string{"esc"}, "interrupt; twice when idle, rewind", nil, wrapAction(func() { m.handleEscape(time.Since(m.lastEscapeTime)) })},
		{[]string{"alt+esc"}, "", nil, wrapAction(func() { m.handleEscape(0) })}, // a fast Esc Esc is decoded as Alt+Esc
		{[]string{"shift+tab"}, "next mode", nil, wrapAction(func() { m.session.SetMode(m.status.Mode.Next()) })},
		{[]string{"pgup"}, "scroll up", nil, wrapAction(func() { pane.scrollPages(-1) })},
		{[]string{"pgdown"}, "scroll down", nil, wrapAction(func() { pane.scrollPages(1) })},
		{[]string{"home", "ctrl+home"}, "with no draft, scroll to the top", isDraftEmpty, wrapAction(pane.ScrollToTop)},
		{[]string{"end", "ctrl+end"}, "with no draft, scroll to the bottom", isDraftEmpty, wrapAction(pane.ScrollToBottom)},
		{[]string{"ctrl+o"}, "expand or collapse output and reasoning", nil, wrapAction(pane.ToggleExpandAll)},
		{[]string{"ctrl+f"}, "search the transcript", nil, wrapAction(func() { m.overlays.panel = newSearchPanel(m.display.theme, pane.Model) })},
		{[]string{"ctrl+t"}, "with no draft, the transcript in $PAGER", isDraftEmpty, pane.showInPager},
		{[]string{"ctrl+z"}, "suspend", nil, func() tea.Cmd { return tea.Suspend }},
		{[]string{"ctrl+c"}, "clear the draft, then quit", nil, m.clearDraftOrQuit},
		{[]string{"ctrl+d"}, "quit", func() bool { return isDraftEmpty() && !m.activity.isBusy }, func() tea.Cmd { return tea.Quit }},
	}
}

// routeInput passes a key, paste or mouse event to the focused component.
func (m *model) routeInput(msg tea.Msg) tea.Cmd {
	keyMsg, isKey := msg.(tea.KeyPressMsg)
	if isKey {
		m.hintBar.message = ""
	}
	m.transcript.shouldScrollToNotices = keyMsg.String() == "enter"
	mouseMsg, isMouse := msg.(tea.MouseMsg)
	_, isSearching := m.overlays.panel.(*searchPanel)
	var cmd tea.Cmd
	switch isFooterHidden := m.isFooterHidden(); {
	case isMouse && !isFooterHidden && (m.overlays.panel == nil || isSearching):
		return m.routeMouse(mouseMsg)
	case isFooterHidden || m.overlays.panel != nil:
		cmd = m.overlays.handleInput(msg, isFooterHidden)
	default:
		if cmd, isHandled := m.requests.handleInput(msg); isHandled {
			return cmd
		}
		cmd = m.routeDraftInput(msg)
	}
	// The user is typing elsewhere, so the next key must not answer a request.
	return tea.Batch(cmd, m.requests.restartArmingDelay())
}

func (m *model) routeDraftInput(msg tea.Msg) tea.Cmd {
	if key, isKey := msg.(tea.KeyPressMsg); isKey && key.Text == "" && !m.composer.CapturesKey(key) {
		for _, binding := range m.bindings {
			if slices.Contains(binding.keys, key.String()) && (binding.isEnabled == nil || binding.isEnabled()) {
				return binding.action()
			}
		}
	}
	return m.composer.Update(msg)
}

func (m *model) routeMouse(msg tea.MouseMsg) tea.Cmd {
	_, isWheel := msg.(tea.MouseWheelMsg)
	switch isInFooter := msg.Mouse().Y >= m.transcript.height; {
	case !isInFooter && m.overlays.screen != nil: // the screen is drawn in the transcript's area, above a pending request
		return m.overlays.screen.Update(msg)
	case isInFooter && isWheel && m.requests.getFirstPrompt() != nil:
		m.requests.getFirstPrompt().scrollRows(getWheelRows(msg))
	default:
		if selectedText := m.transcript.handleMouse(msg); selectedText != "" {
			return m.clipboard.copyText(selectedText, "the selection")
		}
	}
	return nil
}

// submitDraft submits the draft, unless it is an unknown slash command.
func (m *model) submitDraft() {
	text := m.composer.Text()
	if name, _, ok := app.ParseCommand(text); ok && !m.session.Workspace().HasCommand(name) {
		m.hintBar.message = "Unknown command /" + name + ". /help lists them; a leading space sends it as text."
	} else if strings.TrimSpace(text) != "" {
		m.session.Submit(m.composer.TakeText())
	}
}

func (m *model) handleEscape(pressInterval time.Duration) {
	m.lastEscapeTime = time.Time{}
	switch {
	case m.activity.isBusy:
		m.session.Cancel()
		m.activity.isStopping = true
		m.requests.removeTaskRequests()
	case pressInterval < doublePressInterval:
		m.menus.openRewindMenu()
	default:
		m.lastEscapeTime = time.Now()
		m.transcript.ScrollToBottom()
	}
}

func (m *model) clearDraftOrQuit() tea.Cmd {
	if m.composer.IsEmpty() {
		return tea.Quit
	}
	m.composer.TakeText()
	m.hintBar.message = "Cleared; ↑ restores it. Ctrl+C again quits."
	return nil
}
