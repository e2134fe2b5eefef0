package chat

import (
	"context"
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/editor"
	"gantry/ui/picker"
	"gantry/ui/termtext"
	"gantry/ui/transcript"
)

// transcriptPane is the transcript with its banner, local notices and mouse state.
type transcriptPane struct {
	*transcript.Model
	display               *display
	version, demoNotice   string
	directory             string // the working directory, with the home directory shown as ~
	height                int    // number of rows above the footer in the last frame
	shouldScrollToNotices bool   // if true, a notice scrolls to the bottom; set by Enter, whose result it probably is
	isMouseReleased       bool   // if true, mouse capture is off, so that the terminal selects text
}

func newTranscriptPane(display *display, workspace *app.Workspace, options Options) *transcriptPane {
	directory := workspace.Project().Dir
	if relativePath, ok := strings.CutPrefix(directory+"/", workspace.Dirs().Home+"/"); ok {
		directory = strings.TrimSuffix("~/"+relativePath, "/")
	}
	return &transcriptPane{Model: transcript.New(display.theme), display: display, version: options.Version, demoNotice: options.Demo, directory: directory}
}

func (p *transcriptPane) renderBanner(width int) []string {
	th := p.display.theme
	title := th.Accent.WithOverlay(th.Bold).Render("gantry") + " " + th.Dim.Render(p.version+" · ")
	directory := termtext.TruncateStart(termtext.SanitizeLine(p.directory), width-termtext.Width(title))
	rows := []string{termtext.Truncate(title+th.Dim.Render(directory), width)}
	if p.demoNotice != "" {
		rows = append(rows, th.Warning.RenderAll(termtext.SanitizeAndWrap(p.demoNotice, width))...)
	}
	return rows
}

func (p *transcriptPane) applyEvent(e event.Event) {
	p.ApplyEvent(e)
	switch e := e.(type) {
	case event.Loaded:
		p.Reset(p.renderBanner)
		for _, storedEvent := range e.History {
			p.ApplyEvent(storedEvent)
		}
	case event.JobExit:
		p.ApplyEvent(event.Notice{Text: e.Text, IsWarning: true})
	case event.Busy:
		p.ScrollToBottom()
	case event.Notice:
		if p.shouldScrollToNotices {
			p.ScrollToBottom()
		}
	}
}

// showNotice displays text without logging it or sending it to the model.
func (p *transcriptPane) showNotice(text string) {
	p.ApplyEvent(event.Notice{Text: text})
	p.ScrollToBottom()
}

// showError adds a warning unless err is nil or a cancellation. It reports whether err is non-nil.
func (p *transcriptPane) showError(err error) bool {
	if err != nil && !errors.Is(err, context.Canceled) {
		p.ApplyEvent(event.Notice{Text: textfmt.CapitalizeSentence(err.Error()), IsWarning: true})
		p.ScrollToBottom()
	}
	return err != nil
}

// showReport displays markdown, or emptyNotice if markdown is empty.
func (p *transcriptPane) showReport(markdown, emptyNotice string) {
	if markdown == "" {
		p.showNotice(emptyNotice)
	} else {
		p.AppendMarkdown(markdown)
	}
}

func (p *transcriptPane) scrollPages(pageDelta int) { p.ScrollRows(pageDelta * max(p.height-2, 1)) }

func (p *transcriptPane) showInPager() tea.Cmd {
	return editor.ShowInPager(p.RenderPlainText(p.display.width), func(err error) tea.Msg {
		return callbackMsg(func() tea.Cmd {
			p.showError(err)
			return nil
		})
	})
}

// handleMouse scrolls, clicks or selects. It returns the text of a finished selection.
func (p *transcriptPane) handleMouse(msg tea.MouseMsg) (selectedText string) {
	switch msg := msg.(type) {
	case tea.MouseWheelMsg:
		p.ScrollRows(getWheelRows(msg))
	case tea.MouseClickMsg:
		if msg.Button == tea.MouseLeft {
			p.HandleMouseDown(msg.X, msg.Y)
		}
	case tea.MouseMotionMsg:
		p.HandleMouseDrag(msg.X, msg.Y)
	case tea.MouseReleaseMsg:
		return p.HandleMouseUp(msg.X, msg.Y)
	}
	return ""
}

func getWheelRows(msg tea.MouseMsg) int { return picker.WheelRows * picker.GetWheelDirection(msg) }

func (p *transcriptPane) toggleMouseCapture() {
	p.isMouseReleased = !p.isMouseReleased
	if p.isMouseReleased {
		p.showNotice("Mouse capture is off, so the terminal selects text. /mouse turns it on.")
	} else {
		p.showNotice("Mouse capture is on: the mouse scrolls, expands output and selects text.")
	}
}
