// Package review implements the screen for viewing, staging, reverting,
// commenting on and committing changes.
//
// Actions that run git or write files execute in a tea.Cmd, one at a time. Keys
// received meanwhile are queued, so typing ahead applies to the result.
package review

import (
	"context"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/git"
	"gantry/tools/patch"
	"gantry/ui/theme"
)

// Scope is a set of changes that the caller supplies, such as the last turn's.
type Scope struct {
	Name string
	// Load returns files whose paths are relative to Options.Root.
	Load func(ctx context.Context) ([]patch.File, error)
}

// Options configures the reviewed changes and the available actions.
type Options struct {
	Root          string // the project root
	Revision      string // if set, the screen opens on the changes since this revision
	IsTrusted     bool
	SecretEnvVars []string // environment variables removed for hooks and filters
	Theme         *theme.Theme
	Scopes        []Scope
	// InitialScope is the name of the element of Scopes to show first. Empty
	// selects the working tree or, outside a repository, Scopes[0].
	InitialScope string
	// CanSend is true if comments can be sent to an agent.
	CanSend bool
	// RunWithSnapshot, if set, calls change under the working tree's lock, and
	// records its writes to paths, which are absolute, in the snapshot store.
	RunWithSnapshot func(label string, paths []string, modifyFiles func() error) error
	// IsSecretPath, if set, identifies more files that must not reach a model.
	IsSecretPath func(path string) bool
	// DraftCommitMessage, if set, generates a message. stagedDiff omits secrets.
	DraftCommitMessage func(ctx context.Context, stagedDiff string) (string, error)
	Proposal           *Proposal // may be nil
}

// ClosedMsg is emitted when the user closes the screen.
type ClosedMsg struct{}

// SendCommentsMsg contains all comments as one message. ClosedMsg follows it.
type SendCommentsMsg struct{ Text string }

// Model is the screen. Unsent comments and the undo stack persist across Open.
type Model struct {
	options             Options
	width, height       int
	isOpen              bool
	isOutsideRepository bool // true outside a git repository, where there is no working tree scope

	scope     scope
	changes   changeSet
	loadState loadState
	fileIndex int // index of the displayed file

	sideBySide, isListToggled bool
	helpRow                   int // first visible help row plus 1; 0 while the help is closed
	search                    searchState
	isDragging                bool

	status          statusMessage
	prompt          *textPrompt
	confirmation    *confirmation
	isActionRunning bool
	queuedKeys      []tea.KeyPressMsg // keys received while busy

	comments  []comment
	undoStack []*git.Revert
	commit    commitState
}

// New returns a closed screen. It starts no process.
func New(options Options) *Model {
	m := &Model{commit: commitState{cancel: func() {}}}
	m.SetOptions(options)
	return m
}

// SetOptions replaces the options, effective from the next Open.
func (m *Model) SetOptions(options Options) {
	if options.RunWithSnapshot == nil {
		options.RunWithSnapshot = func(_ string, _ []string, change func() error) error { return change() }
	}
	_, err := git.Open(options.Root)
	m.options = options
	m.isOutsideRepository = errors.Is(err, git.ErrNotRepository)
	m.setInitialScope(options.Revision, options.InitialScope)
}

// setInitialScope selects the scope for the next Open.
func (m *Model) setInitialScope(revision, scopeName string) {
	switch {
	case revision != "":
		m.scope, m.options.Revision = scope{revision: revision}, revision
	case slices.ContainsFunc(m.options.Scopes, func(s Scope) bool { return s.Name == scopeName }):
		m.scope = scope{customName: scopeName}
	case m.isOutsideRepository && len(m.options.Scopes) > 0:
		m.scope = scope{customName: m.options.Scopes[0].Name}
	default:
		m.scope = scope{}
	}
}

// Open loads the changes, and starts on the first hunk.
func (m *Model) Open() tea.Cmd {
	m.isOpen, m.helpRow, m.confirmation, m.status = true, 0, nil, statusMessage{}
	return m.showScope(m.scope)
}

// SetSize sets the size of the screen in cells.
func (m *Model) SetSize(width, height int) {
	m.width, m.height = max(width, 0), max(height, 0)
	m.resizePrompt()
	m.scrollToCursor()
}

// SetTheme changes the theme.
func (m *Model) SetTheme(th *theme.Theme) {
	m.options.Theme = th
	m.resizePrompt()
	for _, f := range m.changes.files {
		m.rebuildView(f)
	}
}

// Update handles msg. Unknown message types are ignored.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case callbackMsg:
		cmd = msg(m)
	case tea.KeyPressMsg:
		cmd = m.handleKey(msg)
	case tea.MouseMsg:
		m.handleMouse(msg)
	case tea.FocusMsg:
		cmd = m.Refresh()
	case tea.PasteMsg:
		if m.prompt != nil {
			cmd = m.updatePrompt(msg)
		}
	}
	return tea.Batch(cmd, m.replayQueuedKeys(), m.scheduleHighlighting())
}

// callbackMsg applies a command's result to the Model on the UI goroutine.
type callbackMsg func(*Model) tea.Cmd

func (m *Model) closeScreen() {
	m.isOpen, m.queuedKeys, m.prompt, m.confirmation = false, nil, nil, nil
	m.loadState.cancelAndReset()
	m.changes = changeSet{}
}

// IsOpen reports whether the screen is open.
func (m *Model) IsOpen() bool { return m.isOpen }

func (m *Model) exitScreen() tea.Cmd {
	if m.options.Proposal != nil {
		return m.finishProposal(false, "")
	}
	m.closeScreen()
	return func() tea.Msg { return ClosedMsg{} }
}

// runAction runs action, which modifies the repository or its files, in a
// command. It then calls onSuccess, which may be nil, and reloads the changes.
func (m *Model) runAction(progressText string, action func(context.Context) error, onSuccess func()) tea.Cmd {
	m.isActionRunning, m.status = true, statusMessage{text: progressText}
	return func() tea.Msg { return newActionResult(action(context.Background()), onSuccess) }
}

func newActionResult(err error, onSuccess func()) callbackMsg {
	return func(m *Model) tea.Cmd {
		m.isActionRunning, m.status = false, statusMessage{}
		switch {
		case errors.Is(err, git.ErrStale):
			m.showError(errors.New("the file changed on disk and was reloaded; the action was not applied"))
		case err != nil:
			m.showError(err)
		case onSuccess != nil:
			onSuccess()
		}
		return m.loadChanges(true)
	}
}

// statusMessage is displayed until the next key press.
type statusMessage struct {
	text    string
	isError bool
}

func (m *Model) showStatus(text string) { m.status = statusMessage{text: text} }

// showError displays err and discards queued keys, which assumed success. It returns nil.
func (m *Model) showError(err error) tea.Cmd {
	m.status = statusMessage{err.Error(), true}
	m.queuedKeys = nil
	return nil
}
