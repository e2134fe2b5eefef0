// Package setup implements the screen on which a new user selects a provider,
// an API key and a model, and tests them. It contacts only the selected provider,
// and saves nothing before the last step.
package setup

import (
	"context"
	"slices"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/config"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// Options configures the setup screen.
type Options struct {
	Theme     *theme.Theme
	Workspace *app.Workspace
	Reason    string // if set, explains why setup opened automatically
}

// Result is the user's selection. It is zero if setup was canceled.
type Result struct {
	Model  string      // the model name, as saved in the settings
	Mode   config.Mode // empty if the mode setting is unchanged
	IsDemo bool
}

// Model is the setup screen. It returns tea.Quit when it is done.
type Model struct {
	ctx           context.Context
	options       Options
	pages         []*page // navigation stack; the last page is displayed
	width, height int
	result        Result
	isDone        bool
	checkSandbox  func() (limitation string, err error) // runs the sandbox's self-test once, and caches the result
}

// stage is a step of setup, as labeled in the heading.
type stage string

const (
	providerStage stage = "provider"
	keyStage      stage = "key"
	modelStage    stage = "model"
	testStage     stage = "test"
	saveStage     stage = "save"
)

// page is one view of the setup screen: introductory text and an input field.
type page struct {
	stage     stage
	intro     string
	errorText string // if set, replaces intro
	field     field
}

// New returns the setup screen at its first page.
func New(ctx context.Context, options Options) *Model {
	m := &Model{ctx: ctx, options: options, checkSandbox: sync.OnceValues(options.Workspace.CheckSandbox)}
	m.showProviderList()
	return m
}

// Result returns the user's selection.
func (m *Model) Result() Result { return m.result }

// SetSize sets the size of the screen in cells.
func (m *Model) SetSize(width, height int) { m.width, m.height = width, height }

// SetTheme changes the theme.
func (m *Model) SetTheme(th *theme.Theme) { m.options.Theme = th }

// Update handles keys, pastes and provider responses.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	currentField := m.getCurrentPage().field
	switch response, isResponse := msg.(responseMsg); {
	case m.isDone:
		return nil
	case isResponse && currentField == response.request:
		m.popPage()
		return response.continuation()
	case !isKeyPress(msg, "esc"):
		return currentField.handleMessage(msg)
	case len(m.pages) == 1:
		return m.finishSetup(Result{})
	}
	if request, ok := currentField.(*pendingRequest); ok {
		request.cancel()
	}
	m.popPage()
	return nil
}

func (m *Model) getCurrentPage() *page { return m.pages[len(m.pages)-1] }

// pushPage displays p, and returns a nil tea.Cmd for the caller to return.
func (m *Model) pushPage(p *page) tea.Cmd {
	if len(m.pages) > 0 {
		m.getCurrentPage().errorText = ""
	}
	m.pages = append(m.pages, p)
	return nil
}

func (m *Model) popPage() { m.pages = m.pages[:len(m.pages)-1] }

func (m *Model) finishSetup(result Result) tea.Cmd {
	m.result, m.isDone = result, true
	return tea.Quit
}

func (m *Model) showError(errorText string) tea.Cmd {
	m.getCurrentPage().errorText = errorText
	return nil
}

// maxTextWidth keeps lines readable on a wide terminal.
const maxTextWidth = 96

// View returns the rows and the cursor position.
func (m *Model) View() ([]string, *tea.Cursor) {
	const footerRowCount, minFieldRows = 2, 4
	th, p := m.options.Theme, m.getCurrentPage()
	text, style := p.intro, theme.Style{}
	if p.errorText != "" {
		text, style = p.errorText, th.Error
	}
	rows := append([]string{m.renderHeading(), ""}, style.RenderAll(termtext.SanitizeAndWrap(text, min(m.width, maxTextWidth)))...)
	bodyHeight := max(m.height-footerRowCount, 1)
	rows = append(rows, "")
	rows = rows[:min(len(rows), max(bodyHeight-minFieldRows, 0))]
	bodyRows, cursor := p.field.renderRows(th, m.width, bodyHeight-len(rows))
	if cursor != nil {
		cursor.Y += len(rows)
	}
	rows = append(rows, bodyRows...)
	rows = append(rows, make([]string, max(bodyHeight-len(rows), 0))...)
	escapeLabel := "back"
	if len(m.pages) == 1 {
		escapeLabel = "quit"
	}
	rows = append(rows, th.RenderRule(m.width, ""), th.RenderHints(m.width, slices.Concat(p.field.listKeyHints(), []string{"esc", escapeLabel})...))
	termtext.TruncateAll(rows, m.width)
	return rows[:min(len(rows), max(m.height, 0))], cursor
}

func (m *Model) renderHeading() string {
	th := m.options.Theme
	var names []string
	for _, s := range []stage{providerStage, keyStage, modelStage, testStage, saveStage} {
		style := th.Dim
		if s == m.getCurrentPage().stage {
			style = th.Accent
		}
		names = append(names, style.Render(string(s)))
	}
	return th.Accent.WithOverlay(th.Bold).Render("gantry") + " " + th.Bold.Render("setup") + "   " + strings.Join(names, th.Dim.Render(" › "))
}
