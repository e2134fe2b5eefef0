// Package composer implements the message editor: readline keys, history,
// collapsed pastes, and completion of commands and paths. The caller handles
// Enter and reads the text.
//
// The editor is hand-written because Bubbles' textarea adds to startup time,
// replaces tabs, pads every row and renders all lines on each key. This one
// lays out only the rows near the cursor (BenchmarkKeyPress). The fuzzy match
// is hand-written because a general matcher scores every character of every
// path, which exceeds a frame in a large repository (BenchmarkFileCompletion).
package composer

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/editor"
	"gantry/ui/theme"
)

// Command is a slash command. The leading slash of Name is optional.
type Command struct{ Name, Description string }

// Options configures a composer. Only Theme is required.
type Options struct {
	Theme       *theme.Theme
	HistoryFile string
	// RedactRecord removes secrets from a history record before it is written.
	RedactRecord func([]byte) []byte
	ListCommands func() []Command
	// ListFiles returns the paths that @ completes. It runs in a tea.Cmd when a
	// mention starts, and ctx is canceled when the mention ends.
	ListFiles func(ctx context.Context) []string
}

// Model is the state of a composer.
type Model struct {
	options          Options
	width, maxHeight int
	placeholder      string

	buf           buffer
	pastes        pasteTable
	goalColumn    int // target column of Up and Down
	history       history
	historyCursor *historyCursor // non-nil while Up and Down navigate the history
	menu          *completionMenu
	commands      []Command // result of Options.ListCommands; reloaded when the menu opens
	search        *historySearch
	files         fileSource
	errorText     string // error message that is shown until the next key press

	scrollOffset int      // byte offset of the first visible row
	cachedRows   []string // the rows that View returns; nil if stale
	cursor       tea.Position
}

// New returns an empty composer. The history file is read lazily.
func New(options Options) *Model {
	return &Model{options: options, width: 80, maxHeight: 16, history: history{path: options.HistoryFile, redactRecord: options.RedactRecord}}
}

// editorClosedMsg contains the draft after $EDITOR has exited.
type editorClosedMsg struct {
	text string
	err  error
}

// Update handles keys, pastes and the results of commands that it returned.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		m.beginEdit()
		return m.handleKey(msg)
	case tea.PasteMsg:
		m.beginEdit()
		if m.search != nil {
			m.search.updateQuery(msg)
		} else {
			m.closeMenu()
			m.insertPaste(msg.Content)
		}
	case fileListMsg:
		m.handleFileList(msg)
	case editorClosedMsg:
		if msg.err != nil {
			m.errorText = msg.err.Error()
			m.cachedRows = nil
		} else {
			m.SetText(normalizeNewlines(msg.text))
		}
	}
	return nil
}

func (m *Model) beginEdit() {
	m.buf.beginEdit()
	m.errorText = ""
	m.cachedRows = nil
}

func (m *Model) handleKey(keyMsg tea.KeyPressMsg) tea.Cmd {
	if m.search != nil {
		m.handleSearchKey(keyMsg)
		return nil
	}
	if m.CapturesKey(keyMsg) {
		m.handleMenuKey(keyMsg)
		return nil
	}
	if action := getComposerActions()[getKeyName(keyMsg)]; action != nil {
		m.closeMenu()
		return action(m)
	}
	previousDraft := m.buf.draft
	m.buf.handleKey(keyMsg)
	if isTextKey(keyMsg) && strings.ContainsFunc(keyMsg.Text, isPlaceholder) {
		m.buf.replaceRange(previousDraft.cursorOffset, m.buf.cursorOffset, m.pastes.encodeText(keyMsg.Text, false))
	}
	if m.buf.text != previousDraft.text {
		return m.updateCompletion()
	}
	if m.buf.cursorOffset != previousDraft.cursorOffset {
		m.closeMenu()
	}
	return nil
}

// CapturesKey reports whether an open menu or search requires keyMsg to be passed
// to Update. Enter on a fully typed completion is not captured.
func (m *Model) CapturesKey(keyMsg tea.KeyPressMsg) bool {
	if m.search != nil {
		return !slices.Contains([]string{"pgup", "pgdown", "ctrl+z"}, getKeyName(keyMsg))
	}
	return m.menu != nil && m.menu.shouldCaptureKey(getKeyName(keyMsg))
}

// Hints returns the key and label pairs of an open menu or search, or nil.
func (m *Model) Hints() []string {
	switch {
	case m.search != nil:
		return []string{"enter", "use", "↑↓", "choose", "esc", "cancel"}
	case m.menu == nil || len(m.menu.completions) == 0:
		return nil
	case m.menu.shouldCaptureKey("enter"):
		return []string{"tab", "complete", "↑↓", "choose", "esc", "close"}
	}
	return []string{"enter", "send", "↑↓", "choose", "esc", "close"}
}

// IsEmpty reports whether the draft is empty and no search is open.
func (m *Model) IsEmpty() bool { return m.buf.text == "" && m.search == nil }

// Text returns the draft with its pastes expanded.
func (m *Model) Text() string { return m.pastes.expandPlaceholders(m.buf.text) }

// TextPrefix returns the draft's first 64 bytes, for cheap command detection.
func (m *Model) TextPrefix() string { return m.buf.text[:min(len(m.buf.text), 64)] }

// TakeText returns Text, adds it to the history and clears the draft.
func (m *Model) TakeText() string {
	text := m.Text()
	m.SetText("")
	m.buf = buffer{killBuffer: m.pastes.expandPlaceholders(m.buf.killBuffer)}
	if strings.ContainsFunc(m.buf.killBuffer, isPlaceholder) {
		m.buf.killBuffer = ""
	}
	m.pastes = nil
	m.files.index = nil
	if err := m.history.addEntry(text); err != nil {
		m.errorText = "cannot save the history: " + err.Error()
	}
	return text
}

// SetText replaces the draft verbatim. The replacement can be undone.
func (m *Model) SetText(text string) {
	m.beginEdit()
	m.closeMenu()
	m.endHistoryNavigation()
	m.search = nil
	m.buf.replaceRange(0, len(m.buf.text), m.pastes.encodeText(text, false))
}

// MoveToFirstLineEnd moves the cursor to the end of the draft's first line.
func (m *Model) MoveToFirstLineEnd() {
	m.beginEdit()
	m.buf.cursorOffset = draft{text: m.buf.text}.findLineEnd()
}

func (m *Model) openEditor() tea.Cmd {
	return editor.EditText(m.Text(), ".md", func(text string, err error) tea.Msg { return editorClosedMsg{text, err} })
}

// moveVertically moves the cursor by rowDelta rows. On the first or last row, or
// directly after loading a history entry, it navigates the history instead.
func (m *Model) moveVertically(rowDelta int) {
	l := m.newLayout()
	rows, cursorRow := l.wrapAroundCursor(1)
	if m.buf.previousEdit == editHistoryMove || cursorRow+rowDelta < 0 || cursorRow+rowDelta >= len(rows) {
		m.navigateHistory(rowDelta)
		return
	}
	m.buf.currentEdit = editVerticalMove
	if m.buf.previousEdit != editVerticalMove {
		m.goalColumn = l.getColumn(rows[cursorRow], l.cursorOffset)
	}
	m.buf.cursorOffset = l.getOffset(rows[cursorRow+rowDelta], m.goalColumn)
}
