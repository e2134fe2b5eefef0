package chat

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/tools/textfmt"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// View builds the frame from cached rows, because it runs after every message.
func (m *model) View() tea.View {
	view := m.layOutRows().buildView(m.display.width, m.display.height)
	view.WindowTitle = "gantry: " + m.formatWindowState()
	if m.transcript.isMouseReleased {
		view.MouseMode = tea.MouseModeNone
	}
	return view
}

func (m *model) formatWindowState() string {
	switch {
	case m.requests.getFirstPrompt() != nil:
		return "waiting for you"
	case m.activity.isBusy:
		return "working"
	case m.notifier.hasUnseenResult:
		return "done"
	}
	return termtext.SanitizeLine(filepath.Base(m.session.Workspace().Project().Root))
}

func (m *model) layOutRows() (frame rowStack) {
	width, height, screen, pane := m.display.width, m.display.height, m.overlays.screen, m.transcript
	var footer rowStack
	if m.isFooterHidden() {
		if m.requests.getFirstPrompt() != nil {
			footer.addRows(termtext.Truncate(m.display.theme.Warning.Render("The agent is waiting for you. Return to the chat to answer."), width))
		}
		screen.SetSize(width, max(height-len(footer.rows), 1))
		frame.addView(screen.View())
		frame.addRows(footer.rows...)
		return frame
	}
	footer = m.renderFooter()
	pane.height = max(height-len(footer.rows), 0)
	if pane.height > 0 && screen != nil {
		screen.SetSize(width, pane.height)
		rows, _ := screen.View()
		frame.addRows(rows...)
	} else if pane.height > 0 {
		wasFollowing := pane.IsFollowing()
		pane.SetSize(width, pane.height)
		if pane.IsFollowing() != wasFollowing {
			footer = m.renderFooter() // the footer's "more below" label depends on IsFollowing
		}
		frame.addRows(pane.View()...)
	}
	frame.addView(footer.rows, footer.cursor)
	return frame
}

// renderFooter returns all rows below the transcript.
func (m *model) renderFooter() (footer rowStack) {
	const fixedRowCount = 3 // a rule, the hint bar and the status line
	th, width, maxHeight := m.display.theme, m.display.width, max(m.display.height-fixedRowCount, 1)
	statusRow := m.statusLine.renderRow(th, m.status, width)
	if panel := m.overlays.panel; panel != nil {
		footer.addRows(m.renderActivityRule())
		footer.addView(panel.View(width, max(maxHeight*2/3, min(maxHeight, 4))))
		footer.addRows(th.RenderHints(width, panel.Hints()...), statusRow)
		return footer
	}
	state := inputState{
		draft: m.composer, prompt: m.requests.getFirstPrompt(), isPromptFocused: m.requests.isFocused,
		isBusy: m.activity.isBusy, isSteerable: m.activity.isSteerable, hasQueuedMessages: hasQueuedMessages(m.status),
		isFollowing: m.transcript.IsFollowing(), isAllExpanded: m.transcript.IsAllExpanded(),
	}
	m.composer.SetWidth(width)
	m.composer.SetPlaceholder(state.getPlaceholder())
	if state.prompt != nil {
		m.composer.SetMaxHeight(max(maxHeight/4, 1))
	} else {
		m.composer.SetMaxHeight(max(maxHeight/2, min(maxHeight, 3)))
	}
	draftRows, cursor := m.composer.View()
	queuedRows := renderQueuedMessages(th, m.status, width)
	if state.prompt != nil {
		// Reserve a few rows of the transcript, as context for the request.
		freeRowCount := maxHeight - len(queuedRows) - len(draftRows) - 1
		footer.addView(state.prompt.renderRows(max(freeRowCount-min(freeRowCount/4, 6), 1), m.requests.isArmed()))
		footer.addRows(th.RenderRule(width, ""))
	} else {
		footer.addRows(m.renderActivityRule())
	}
	footer.addRows(queuedRows...)
	footer.addView(draftRows, cursor)
	footer.addRows(m.hintBar.renderRow(th, state, width), statusRow)
	return footer
}

// renderActivityRule returns the labeled rule above the composer or a panel.
func (m *model) renderActivityRule() string {
	th := m.display.theme
	var labels []string
	if m.requests.getFirstPrompt() != nil {
		labels = append(labels, th.Warning.Render("Waiting for your answer; esc shows the prompt"))
	} else if m.activity.isBusy {
		labels = append(labels, m.activity.renderLabel(th, m.overlays.isTeamWaiting()))
	}
	if !m.transcript.IsFollowing() {
		labels = append(labels, th.Warning.Render("↓ more below"))
	}
	return th.RenderRule(m.display.width, strings.Join(labels, th.Dim.Render(" · ")))
}

func hasQueuedMessages(status app.Status) bool {
	return len(status.SteeringTexts)+len(status.QueuedTexts) > 0
}

// renderQueuedMessages lists the newest messages that the agent has not received yet.
func renderQueuedMessages(th *theme.Theme, status app.Status, width int) (rows []string) {
	const maxRows = 3
	for i, text := range slices.Concat(status.SteeringTexts, status.QueuedTexts) {
		label := "  queued     "
		if i < len(status.SteeringTexts) {
			label = "  next step  "
		}
		rows = append(rows, th.Dim.Render(label)+termtext.SanitizeLine(text[:min(len(text), 4*width)]))
	}
	if hiddenCount := len(rows) - maxRows + 1; hiddenCount > 1 {
		rows = rows[hiddenCount-1:]
		rows[0] = th.Dim.Render("  " + textfmt.FormatCount(hiddenCount, "earlier message"))
	}
	return termtext.TruncateAll(rows, width)
}

// rowStack concatenates views vertically, keeping the first non-nil cursor.
type rowStack struct {
	rows   []string
	cursor *tea.Cursor
}

func (s *rowStack) addRows(rows ...string) { s.rows = append(s.rows, rows...) }

func (s *rowStack) addView(rows []string, cursor *tea.Cursor) {
	if cursor != nil && s.cursor == nil {
		s.cursor = new(*cursor)
		s.cursor.Y += len(s.rows)
	}
	s.addRows(rows...)
}

// buildView returns a view of exactly height rows. It drops excess rows from the top.
func (s rowStack) buildView(width, height int) tea.View {
	excessRowCount := max(len(s.rows)-height, 0)
	rows := append(slices.Clip(s.rows[excessRowCount:]), make([]string, height-len(s.rows[excessRowCount:]))...)
	view := tea.View{Content: strings.Join(rows, "\n"), AltScreen: true, ReportFocus: true, MouseMode: tea.MouseModeCellMotion}
	if s.cursor != nil && s.cursor.Y >= excessRowCount && width > 0 {
		view.Cursor = new(*s.cursor)
		view.Cursor.Position = tea.Position{X: min(s.cursor.X, width-1), Y: s.cursor.Y - excessRowCount}
	}
	return view
}

func indentRows(rows []string, width int) []string {
	for i, row := range rows {
		rows[i] = termtext.Truncate("  "+row, width)
	}
	return rows
}

// viewport is the visible range of a scrollable list of rows.
type viewport struct{ rowOffset, height, rowCount int }

// setSize returns the visible range of rowCount rows, at most maxHeight long.
func (v *viewport) setSize(rowCount, maxHeight int) (startRow, endRow int) {
	v.rowCount = rowCount
	v.height = min(rowCount, max(maxHeight, 1))
	v.scrollRows(0)
	return v.rowOffset, v.rowOffset + v.height
}

func (v *viewport) scrollRows(rowDelta int) (hasMoved bool) {
	previousOffset := v.rowOffset
	v.rowOffset = max(min(v.rowOffset+rowDelta, v.rowCount-v.height), 0)
	return v.rowOffset != previousOffset
}

func (v *viewport) isScrollable() bool { return v.rowCount > v.height }

func (v *viewport) describeHiddenRows() string {
	switch belowCount := v.rowCount - v.rowOffset - v.height; {
	case belowCount > 0:
		return "↓ " + textfmt.FormatCount(belowCount, "more row")
	case v.rowOffset > 0:
		return "↑ " + textfmt.FormatCount(v.rowOffset, "row") + " above"
	}
	return ""
}

// handleScrollKey scrolls for an arrow or page key. It returns false for a page
// key that cannot scroll further, so that the transcript scrolls instead.
func (v *viewport) handleScrollKey(key string) (isHandled bool) {
	switch key {
	case "up":
		v.scrollRows(-1)
	case "down":
		v.scrollRows(1)
	case "pgup":
		return v.scrollRows(-max(v.height-1, 1))
	case "pgdown":
		return v.scrollRows(max(v.height-1, 1))
	default:
		return false
	}
	return true
}
