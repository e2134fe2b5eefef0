package chat

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/ui/board"
	"gantry/ui/composer"
	"gantry/ui/picker"
	"gantry/ui/review"
	"gantry/ui/termtext"
	"gantry/ui/theme"
	"gantry/ui/transcript"
	"gantry/ui/undo"
)

const teamWaitingLabel = "The team is waiting for you"

// screen is a component that uses the whole terminal.
type screen interface {
	SetSize(width, height int)
	SetTheme(*theme.Theme)
	Update(tea.Msg) tea.Cmd
	View() ([]string, *tea.Cursor)
}

// panel is a component that replaces the composer.
type panel interface {
	// handleInput closes the panel on Esc or Ctrl+C.
	handleInput(msg tea.Msg) (cmd tea.Cmd, isClosed bool)
	View(width, maxHeight int) ([]string, *tea.Cursor)
	Hints() []string
}

// overlayHost owns the screens and panels that take the focus from the composer.
type overlayHost struct {
	ctx     context.Context
	session *app.Session
	display *display

	screen        screen        // nil if none is open
	panel         panel         // nil if none is open
	review        *review.Model // retained while closed, for its unsent comments
	board         *board.Model  // nil unless a team is running
	undoRequestID string        // request ID of the last undo preview
}

func (h *overlayHost) isBoardVisible() bool { return h.board != nil && h.screen == screen(h.board) }

func (h *overlayHost) isReviewVisible() bool { return h.review != nil && h.screen == screen(h.review) }

// handleInput passes msg to the screen if isScreenFocused is set, and otherwise to the panel.
func (h *overlayHost) handleInput(msg tea.Msg, isScreenFocused bool) tea.Cmd {
	switch key, _ := msg.(tea.KeyPressMsg); {
	case key.String() == "ctrl+z":
		return tea.Suspend
	case key.String() == "ctrl+c" && isScreenFocused && !h.isBoardVisible():
		h.session.Respond(h.undoRequestID, event.Answer{})
		h.screen = nil
	case isScreenFocused:
		defer h.hideClosedReview() // hide it without waiting for ClosedMsg, so that the composer receives the next key
		return h.screen.Update(msg)
	default:
		focusedPanel := h.panel
		cmd, isClosed := focusedPanel.handleInput(msg)
		if isClosed && h.panel == focusedPanel { // onConfirm may have replaced h.panel with another menu
			h.panel = nil
		}
		return cmd
	}
	return nil
}

// forwardMsg passes the result of a command to the screens that may have started it.
func (h *overlayHost) forwardMsg(msg tea.Msg) tea.Cmd {
	var cmds []tea.Cmd
	if h.review != nil && !h.isBoardVisible() { // the board has its own review models
		cmds = append(cmds, h.review.Update(msg))
	}
	if h.screen != nil && !h.isReviewVisible() {
		cmds = append(cmds, h.screen.Update(msg))
	}
	return tea.Batch(cmds...)
}

func (h *overlayHost) applyTheme() {
	if h.review != nil {
		h.review.SetTheme(h.display.theme)
	}
	if h.board != nil {
		h.board.SetTheme(h.display.theme)
	}
}

func (h *overlayHost) showScreen(s screen) {
	h.screen = s
	s.SetSize(h.display.width, h.display.height)
}

func (h *overlayHost) showUndoPreview(preview event.UndoPreview) {
	h.undoRequestID = preview.RequestID
	h.showScreen(undo.New(h.display.theme, preview))
}

func (h *overlayHost) hideUndoPreview(requestID string) {
	if _, isVisible := h.screen.(*undo.Model); isVisible && requestID == h.undoRequestID {
		h.screen = nil
	}
}

// openReview opens the review screen on revision or, if given, extraScopes[0].
func (h *overlayHost) openReview(revision string, extraScopes ...review.Scope) tea.Cmd {
	options := newReviewOptions(h.ctx, h.session, h.display.theme, revision)
	options.CanSend = true
	options.Scopes = append(append(extraScopes, options.Scopes...), newTurnsScope(h.session, "session"))
	if len(extraScopes) > 0 {
		options.InitialScope = extraScopes[0].Name
	}
	if h.review == nil {
		h.review = review.New(options)
	} else {
		h.review.SetOptions(options)
	}
	h.showScreen(h.review)
	return h.review.Open()
}

func (h *overlayHost) hideClosedReview() {
	if h.isReviewVisible() && !h.review.IsOpen() {
		h.screen = nil
	}
}

// newReviewOptions returns the options that the chat and the standalone review share.
func newReviewOptions(ctx context.Context, session *app.Session, th *theme.Theme, revision string) review.Options {
	workspace := session.Workspace()
	return review.Options{
		Root: workspace.Project().Root, Revision: revision, IsTrusted: workspace.Settings().IsTrusted, Theme: th,
		SecretEnvVars: session.ListAPIKeyVariables(), IsSecretPath: session.IsSecretPath, DraftCommitMessage: session.DraftCommitMessage,
		Scopes: []review.Scope{{Name: "last turn", Load: session.ListLastTurnChanges}},
		RunWithSnapshot: func(label string, paths []string, modifyFiles func() error) error {
			return session.RecordManualEdit(ctx, label, paths, modifyFiles)
		},
	}
}

// newTurnsScope returns a scope for the changes of turnIDs (default: all).
func newTurnsScope(session *app.Session, name string, turnIDs ...string) review.Scope {
	return review.Scope{Name: name, Load: func(ctx context.Context) ([]patch.File, error) { return session.ListChanges(ctx, turnIDs...) }}
}

// openBoard shows the board of a new run. If shouldQuitOnInterrupt is set, Ctrl+C there quits the program.
func (h *overlayHost) openBoard(startEvent event.TeamStart, shouldQuitOnInterrupt bool) tea.Cmd {
	options := board.Options{
		Session: h.session, Theme: h.display.theme, StatusLabels: []string{startEvent.Mode, h.session.Status().Model.Name},
		OnLeave: func() tea.Cmd {
			h.board.Hide()
			h.screen = nil
			return nil
		},
	}
	if shouldQuitOnInterrupt {
		options.OnQuit = func() tea.Cmd { return tea.Quit }
	}
	h.board = board.New(options)
	return h.showBoard()
}

func (h *overlayHost) showBoard() tea.Cmd {
	if h.board == nil {
		return nil
	}
	h.panel = nil
	h.showScreen(h.board)
	return h.board.LoadReview()
}

func (h *overlayHost) isTeamWaiting() bool { return h.board != nil && h.board.NeedsUserInput() }

func (h *overlayHost) closeBoard() {
	if h.isBoardVisible() {
		h.screen = nil
	}
	h.board = nil
}

type menuPanel struct {
	*picker.Model
	onConfirm func(index int) tea.Cmd
}

func (p *menuPanel) handleInput(msg tea.Msg) (cmd tea.Cmd, isClosed bool) {
	result := p.Update(msg)
	if result.IsConfirmed {
		return p.onConfirm(result.Index), true
	}
	return nil, result.IsCanceled
}

type searchPanel struct {
	theme      *theme.Theme
	transcript *transcript.Model
	query      *composer.Line
	hasNoMatch bool
}

func newSearchPanel(th *theme.Theme, target *transcript.Model) *searchPanel {
	return &searchPanel{theme: th, transcript: target, query: composer.NewLine(th, "Find: ")}
}

func (p *searchPanel) handleInput(msg tea.Msg) (cmd tea.Cmd, isClosed bool) {
	key, _ := msg.(tea.KeyPressMsg)
	previousQuery, isBackward := p.query.Value(), true
	switch key.String() {
	case "esc", "ctrl+c":
		p.transcript.ClearSearch()
		return nil, true
	case "enter", "up", "ctrl+f":
	case "down", "shift+enter":
		isBackward = false
	default:
		p.query.Update(msg)
		if p.query.Value() == previousQuery {
			return nil, false
		}
	}
	// An empty query clears the search.
	p.hasNoMatch = !p.transcript.FindNextMatch(p.query.Value(), isBackward) && p.query.Value() != ""
	return nil, false
}

func (p *searchPanel) View(width, _ int) ([]string, *tea.Cursor) {
	row, cursorX := p.query.View(width)
	if p.hasNoMatch {
		row = termtext.Truncate(row+"  "+p.theme.Warning.Render("no match"), width)
	}
	return []string{row}, tea.NewCursor(cursorX, 0)
}

func (p *searchPanel) Hints() []string {
	return []string{"enter", "earlier", "↓", "later", "esc", "close"}
}
