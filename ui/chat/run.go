package chat

import (
	"context"
	"errors"
	"os"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/term"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/paste"
	"gantry/ui/review"
	"gantry/ui/setup"
	"gantry/ui/undo"
)

// Options configures Run.
type Options struct {
	// Session is started by Run, and closed by the caller.
	Session *app.Session
	// At most one of Prompt, Fix and Team is set. Run starts it on event.Ready.
	Prompt string
	Fix    *app.FixRequest
	Team   *app.TeamRequest
	// Draft is the initial text of the composer.
	Draft string
	// Demo, if set, is a banner notice that identifies a scripted session.
	Demo    string
	Version string
}

// Result describes how the chat ended.
type Result struct {
	IsInterrupted bool
	// Done is the outcome of Options.Fix or Options.Team, or zero if it never ran.
	Done event.Done
	// UsageError is the reason why Options.Fix or Options.Team could not start.
	UsageError error
}

// Run shows the chat until the user quits or ctx is canceled. It always restores
// the terminal, and saves unsent text to the history.
func Run(ctx context.Context, options Options) (Result, error) {
	modelCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(modelCtx, options)
	isSignaled, err := runProgram(ctx, m, m.isAnswerExpected.Load)
	cancel()
	m.saveUnsentText()
	// /quit while busy is an interruption only with options.Fix or options.Team.
	hasRun := options.Fix != nil || options.Team != nil
	m.result.IsInterrupted = isSignaled || m.activity.isBusy && (!m.isQuitCommand || hasRun)
	if hasRun && err == nil {
		m.session.Cancel()
		for m.activity.isBusy && m.result.Done.Outcome == "" && m.session.WaitForEvents(context.WithoutCancel(ctx)) {
			m.applyEvents(m.session.TakeEvents())
		}
	}
	return m.result, err
}

// saveUnsentText adds review comments, queued messages and the draft to the history.
func (m *model) saveUnsentText() {
	if reviewScreen := m.overlays.review; reviewScreen != nil {
		draft := m.composer.Text()
		m.composer.SetText(reviewScreen.FormatComments())
		m.composer.TakeText()
		m.composer.SetText(draft)
	}
	m.restoreQueuedMessages()
	m.composer.TakeText()
}

// runProgram runs rootModel on the terminal, and reports whether a signal ended it.
// isAnswerExpected is passed to [paste.NewReader].
func runProgram(ctx context.Context, rootModel tea.Model, isAnswerExpected func() bool) (isSignaled bool, err error) {
	// Reuse Lip Gloss's color profile, because detecting it starts a process in tmux.
	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithFPS(120), tea.WithColorProfile(lipgloss.Writer.Profile)}
	options = append(options, tea.WithFilter(new(interruptFilter).filterMsg))
	if term.IsTerminal(os.Stdin.Fd()) {
		options = append(options, tea.WithInput(paste.NewReader(os.Stdin, isAnswerExpected)))
	}
	_, err = tea.NewProgram(rootModel, options...).Run()
	if errors.Is(err, tea.ErrInterrupted) || ctx.Err() != nil {
		return true, nil
	}
	return false, err
}

// RunReview shows the review screen without the chat, and returns the user's comments.
func RunReview(ctx context.Context, session *app.Session, revision string) (comments string, err error) {
	m := &standaloneModel{display: newDisplay(session.Workspace())}
	options := newReviewOptions(ctx, session, m.display.theme, revision)
	if session.OpenModel() != nil {
		options.DraftCommitMessage = nil
	}
	reviewScreen := review.New(options)
	m.initCmd = reviewScreen.Open()
	err = m.runScreen(ctx, reviewScreen)
	return m.sentComments + reviewScreen.FormatComments(), err
}

// RunUndoPreview shows preview without the chat, and returns the user's answer.
func RunUndoPreview(ctx context.Context, workspace *app.Workspace, preview event.UndoPreview) (event.Answer, error) {
	m := &standaloneModel{display: newDisplay(workspace)}
	err := m.runScreen(ctx, undo.New(m.display.theme, preview))
	return m.undoAnswer, err
}

// RunSetup shows the setup screen. reason, if set, explains why it opened automatically.
func RunSetup(ctx context.Context, workspace *app.Workspace, reason string) (setup.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &standaloneModel{display: newDisplay(workspace)}
	setupScreen := setup.New(ctx, setup.Options{Theme: m.display.theme, Workspace: workspace, Reason: reason})
	err := m.runScreen(ctx, setupScreen)
	return setupScreen.Result(), err
}

// standaloneModel is the root model of a program that consists of one screen.
type standaloneModel struct {
	display      *display
	screen       screen
	initCmd      tea.Cmd
	sentComments string
	undoAnswer   event.Answer
}

// runScreen shows s until it exits. It returns context.Canceled if interrupted.
func (m *standaloneModel) runScreen(ctx context.Context, s screen) error {
	m.screen = s
	s.SetSize(m.display.width, m.display.height)
	isSignaled, err := runProgram(ctx, m, func() bool { return false })
	if isSignaled {
		return context.Canceled
	}
	return err
}

func (m *standaloneModel) Init() tea.Cmd {
	return tea.Batch(m.initCmd, m.display.requestBackgroundColor())
}

func (m *standaloneModel) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if m.display.applyTerminalReport(msg) {
		m.screen.SetTheme(m.display.theme)
	}
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.screen.SetSize(msg.Width, msg.Height)
	case review.SendCommentsMsg:
		m.sentComments = msg.Text
	case review.ClosedMsg:
		return m, tea.Quit
	case undo.DecisionMsg:
		m.undoAnswer = msg.Answer
		return m, tea.Quit
	case tea.KeyPressMsg:
		switch msg.String() {
		case "ctrl+c":
			return m, tea.Interrupt
		case "ctrl+z":
			return m, tea.Suspend
		}
	}
	return m, m.screen.Update(msg)
}

func (m *standaloneModel) View() tea.View {
	rows, cursor := m.screen.View()
	return rowStack{rows, cursor}.buildView(m.display.width, m.display.height)
}
