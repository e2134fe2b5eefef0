// Package undo implements the screen that previews and confirms an undo or redo.
package undo

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/ui/diff"
	"gantry/ui/picker"
	"gantry/ui/theme"
)

// DecisionMsg contains the user's answer, and is emitted as the preview closes.
type DecisionMsg struct {
	RequestID string
	Answer    event.Answer
}

// Model is the preview screen.
type Model struct {
	theme           *theme.Theme
	preview         event.UndoPreview // its Files slice is a private copy, which the screen modifies
	files           []*event.UndoFile // pointers into preview.Files, in display order
	editedFileCount int               // number of leading files that were edited directly, not during a command

	width, height     int
	selectedIndex     int
	listOffset        int // first visible row of the list
	paneOffset        int // first visible row of the pane; View clamps it
	diffView          *diff.View
	isShowingWarnings bool // if true, the pane shows the warnings instead of the diff
	hasDecided        bool
}

// New returns the screen for preview, with the first file selected.
func New(th *theme.Theme, preview event.UndoPreview) *Model {
	preview.Files = slices.Clone(preview.Files)
	editedFiles, commandFiles := partitionFiles(preview)
	m := &Model{theme: th, preview: preview, files: slices.Concat(editedFiles, commandFiles), editedFileCount: len(editedFiles)}
	m.selectFile(0)
	return m
}

// partitionFiles separates edited files from those that changed during a
// command. In each group, files with a conflict or an error come first.
func partitionFiles(preview event.UndoPreview) (editedFiles, commandFiles []*event.UndoFile) {
	for _, needsDecision := range []bool{true, false} {
		for i := range preview.Files {
			switch f := &preview.Files[i]; {
			case (f.Conflict != "" || f.Error != "") != needsDecision:
			case f.WasChangedDuringCommand:
				commandFiles = append(commandFiles, f)
			default:
				editedFiles = append(editedFiles, f)
			}
		}
	}
	return editedFiles, commandFiles
}

// SetTheme changes the colors.
func (m *Model) SetTheme(th *theme.Theme) {
	m.theme = th
	m.diffView = nil
	m.selectFile(m.selectedIndex)
}

// SetSize sets the size of the screen, in cells.
func (m *Model) SetSize(width, height int) { m.width, m.height = max(width, 0), max(height, 0) }

// Update handles keys and the mouse wheel. It emits DecisionMsg once.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	if m.hasDecided {
		return nil
	}
	switch msg := msg.(type) {
	case tea.MouseWheelMsg:
		m.paneOffset += picker.WheelRows * picker.GetWheelDirection(msg)
	case tea.KeyPressMsg:
		return m.handleKey(msg.String())
	}
	return nil
}

func (m *Model) handleKey(key string) tea.Cmd {
	switch key {
	case "y", "enter":
		return m.sendDecision(true)
	case "n", "q", "esc", "ctrl+c":
		return m.sendDecision(false)
	case "j", "down", "tab":
		m.selectFile(m.selectedIndex + 1)
	case "k", "up", "shift+tab":
		m.selectFile(m.selectedIndex - 1)
	case "g", "home":
		m.selectFile(0)
	case "G", "end":
		m.selectFile(len(m.files))
	case "pgdown", "ctrl+d":
		m.paneOffset += max(m.computeLayout().paneHeight-1, 1)
	case "pgup", "ctrl+u":
		m.paneOffset -= max(m.computeLayout().paneHeight-1, 1)
	case "J":
		m.paneOffset++
	case "K":
		m.paneOffset--
	case "w":
		m.isShowingWarnings = !m.isShowingWarnings && len(m.preview.Warnings) > 0
		m.paneOffset = 0
	case "space", "o":
		m.toggleSelectedFile(key == "o")
	}
	return nil
}

func (m *Model) getSelectedFile() *event.UndoFile {
	if len(m.files) == 0 {
		return nil
	}
	return m.files[m.selectedIndex]
}

func (m *Model) selectFile(i int) {
	i = max(min(i, len(m.files)-1), 0)
	m.isShowingWarnings = false
	if len(m.files) > 0 && (m.diffView == nil || i != m.selectedIndex) {
		m.selectedIndex = i
		m.paneOffset = 0
		m.diffView = diff.New(m.theme, m.files[i].Diff)
	}
}

// toggleSelectedFile toggles Overwrite if shouldOverwrite is set, and otherwise Skip.
// Only shouldOverwrite affects a conflict, so that a habitual Space cannot discard
// user edits.
func (m *Model) toggleSelectedFile(shouldOverwrite bool) {
	switch f := m.getSelectedFile(); {
	case f == nil || f.Error != "":
	case f.Conflict != "":
		f.ShouldOverwrite = shouldOverwrite && !f.ShouldOverwrite
	case !shouldOverwrite:
		f.ShouldSkip = !f.ShouldSkip
	}
}

// sendDecision emits the DecisionMsg. If shouldApply is set, it marks unselected
// files as skipped, so that the next undo proceeds to the previous turn.
func (m *Model) sendDecision(shouldApply bool) tea.Cmd {
	m.hasDecided = true
	answer := event.Answer{IsAllowed: shouldApply}
	for _, f := range m.preview.Files {
		answer.UndoChoices = append(answer.UndoChoices, event.UndoChoice{ShouldSkip: shouldApply && !f.ShouldWrite(), ShouldOverwrite: f.ShouldOverwrite})
	}
	return func() tea.Msg { return DecisionMsg{m.preview.RequestID, answer} }
}
