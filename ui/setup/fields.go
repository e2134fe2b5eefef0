package setup

import (
	"context"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/composer"
	"gantry/ui/picker"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// field is the input component of a page. Model handles Esc itself.
type field interface {
	handleMessage(tea.Msg) tea.Cmd
	renderRows(th *theme.Theme, width, height int) ([]string, *tea.Cursor)
	listKeyHints() []string
}

func isKeyPress(msg tea.Msg, keystroke string) bool {
	keyMsg, ok := msg.(tea.KeyPressMsg)
	return ok && keyMsg.Keystroke() == keystroke
}

type option struct {
	label, detail string
	onSelect      func() tea.Cmd
}

// menu is a short list. It has no search input, which could expose an API key.
type menu struct {
	title   string
	options []option
	list    composer.List
	onPaste func(tea.PasteMsg) tea.Cmd // may be nil
}

func (m *menu) handleMessage(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		if m.onPaste != nil {
			return m.onPaste(msg)
		}
	case tea.KeyPressMsg:
		if isKeyPress(msg, "enter") {
			return m.options[m.list.SelectedIndex].onSelect()
		}
		m.list.HandleKey(msg.Keystroke(), len(m.options))
	}
	return nil
}

func (m *menu) renderRows(th *theme.Theme, _, height int) ([]string, *tea.Cursor) {
	rows := renderTitle(th, m.title, height)
	startIndex, endIndex := m.list.ComputeVisibleRange(len(m.options), height-len(rows))
	for i := startIndex; i < endIndex; i++ {
		rows = append(rows, m.list.RenderRow(th, i, m.options[i].label, m.options[i].detail))
	}
	return rows, nil
}

func (m *menu) listKeyHints() []string { return []string{"enter", "select", "↑↓", "move"} }

// renderTitle returns title as a row, or no rows if height fits only the field.
func renderTitle(th *theme.Theme, title string, height int) []string {
	if height < 2 {
		return nil
	}
	return []string{th.Bold.Render(termtext.SanitizeLine(title))}
}

// searchList is a long list of options with a search input.
type searchList struct {
	*picker.Model
	options []option
	// onCustomValue, if set, receives a query that is not a listed option.
	onCustomValue func(query string) tea.Cmd
}

func (m *Model) newSearchList(title string, options []option) *searchList {
	items := make([]picker.Item, len(options))
	for i, o := range options {
		items[i] = picker.Item{Label: o.label, Detail: o.detail}
	}
	return &searchList{Model: picker.New(m.options.Theme, title, items), options: options}
}

func (l *searchList) handleMessage(msg tea.Msg) tea.Cmd {
	if l.onCustomValue != nil && (isKeyPress(msg, "tab") || isKeyPress(msg, "enter") && l.SelectedIndex() < 0) {
		return l.onCustomValue(strings.TrimSpace(l.Query()))
	}
	if result := l.Update(msg); result.IsConfirmed {
		return l.options[result.Index].onSelect()
	}
	return nil
}

func (l *searchList) listKeyHints() []string {
	hints := []string{"enter", "select", "↑↓", "move"}
	if l.onCustomValue != nil {
		hints = append(hints, "tab", "type an ID")
	}
	return hints
}

func (l *searchList) renderRows(th *theme.Theme, width, height int) ([]string, *tea.Cursor) {
	l.SetTheme(th)
	return l.View(width, height)
}

type textInput struct {
	*composer.Line
	title    string
	onSubmit func(trimmedText string) tea.Cmd
}

func (m *Model) newTextInput(title, placeholder string, onSubmit func(string) tea.Cmd) *textInput {
	input := &textInput{composer.NewLine(m.options.Theme, "› "), title, onSubmit}
	input.Placeholder = placeholder
	return input
}

func (t *textInput) handleMessage(msg tea.Msg) tea.Cmd {
	if isKeyPress(msg, "enter") {
		return t.onSubmit(strings.TrimSpace(t.Value()))
	}
	t.Update(msg)
	return nil
}

func (t *textInput) renderRows(th *theme.Theme, width, height int) ([]string, *tea.Cursor) {
	t.SetTheme(th)
	rows := renderTitle(th, t.title, height)
	row, x := t.View(width)
	return append(rows, row), tea.NewCursor(x, len(rows))
}

func (t *textInput) listKeyHints() []string { return []string{"enter", "continue"} }

// pendingRequest is the field of a page that waits for a provider's response.
type pendingRequest struct{ cancel context.CancelFunc }

// responseMsg is the result of request. Update ignores it after a cancellation.
type responseMsg struct {
	request      *pendingRequest
	continuation func() tea.Cmd
}

// runRequest shows a page with text while sendRequest runs in the background.
// Update then removes the page and calls sendRequest's continuation.
func (m *Model) runRequest(s stage, text string, sendRequest func(context.Context) (continuation func() tea.Cmd)) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	request := &pendingRequest{cancel}
	m.pushPage(&page{stage: s, intro: text, field: request})
	return func() tea.Msg {
		defer cancel()
		return responseMsg{request, sendRequest(ctx)}
	}
}

func (*pendingRequest) handleMessage(tea.Msg) tea.Cmd                             { return nil }
func (*pendingRequest) renderRows(*theme.Theme, int, int) ([]string, *tea.Cursor) { return nil, nil }
func (*pendingRequest) listKeyHints() []string                                    { return nil }
