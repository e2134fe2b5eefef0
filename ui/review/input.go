package review

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/picker"
)

// maxQueuedKeys limits the keys that are queued while an action runs.
const maxQueuedKeys = 64

func (m *Model) isBusy() bool { return m.isActionRunning || m.loadState.isBlocking }

func (m *Model) handleKey(keyMsg tea.KeyPressMsg) tea.Cmd {
	name := keyMsg.String()
	switch {
	case !m.isOpen:
	case m.commit.isRunning:
		if name == "esc" || name == "ctrl+c" {
			m.commit.cancel()
		}
	case m.prompt != nil:
		return m.updatePrompt(keyMsg)
	case name == "ctrl+c", !m.changes.isLoaded && len(m.queuedKeys) == 0 && (name == "q" || name == "esc"):
		return m.exitScreen()
	case !m.isBusy():
		return m.dispatchKey(name)
	case len(m.queuedKeys) < maxQueuedKeys:
		m.queuedKeys = append(m.queuedKeys, keyMsg)
	}
	return nil
}

func (m *Model) replayQueuedKeys() tea.Cmd {
	var cmds []tea.Cmd
	for len(m.queuedKeys) > 0 && !m.isBusy() {
		key := m.queuedKeys[0]
		m.queuedKeys = m.queuedKeys[1:]
		cmds = append(cmds, m.handleKey(key))
	}
	return tea.Batch(cmds...)
}

func (m *Model) dispatchKey(key string) tea.Cmd {
	m.status = statusMessage{}
	f := m.getCurrentFile()
	switch openConfirmation := m.confirmation; {
	case openConfirmation != nil:
		m.confirmation = nil
		if key == "y" {
			return openConfirmation.onConfirm()
		}
	case m.helpRow > 0:
		m.handleHelpKey(key)
	case m.isKeyDisabled(key):
	case f == nil:
		return m.handleScreenKey(key)
	case !m.handleNavigationKey(f, key):
		return m.handleFileKey(f, key)
	}
	return nil
}

func (m *Model) handleFileKey(f *fileState, key string) tea.Cmd {
	switch key {
	case "v":
		f.isRangeActive, f.anchorIndex = !f.isRangeActive, f.cursorIndex
	case "s", "space":
		return m.toggleStaging(f, f.isWholeFileTargeted())
	case "a":
		return m.toggleStaging(f, true)
	case "A":
		return m.toggleStagingForAllFiles()
	case "x":
		m.confirmRevert(f, f.isWholeFileTargeted())
	case "X":
		m.confirmRevert(f, true)
	case "c":
		m.promptComment(f)
	case "e":
		return m.openEditor(f)
	case "/":
		m.promptSearch()
	case "esc":
		if !f.isRangeActive && m.search.query == "" {
			return m.exitScreen()
		}
		f.isRangeActive, m.search = false, searchState{}
	default:
		return m.handleScreenKey(key)
	}
	return nil
}

func (m *Model) handleScreenKey(key string) tea.Cmd {
	switch key {
	case "q", "esc":
		return m.exitScreen()
	case "y":
		return m.acceptProposal()
	case "?":
		m.helpRow = 1
	case "w":
		scopes := m.listScopes()
		return m.showScope(scopes[(slices.Index(scopes, m.scope)+1)%len(scopes)])
	case "r":
		m.promptRevision()
	case "R":
		return m.loadChanges(true)
	case "u":
		return m.undoRevert()
	case "C":
		return m.beginCommit()
	case "S":
		return m.sendComments()
	case "D":
		m.confirmDiscardComments()
	}
	return nil
}

func (m *Model) handleMouse(msg tea.MouseMsg) {
	f, mouse := m.getCurrentFile(), msg.Mouse()
	if f == nil || m.isBusy() || m.prompt != nil || m.confirmation != nil || m.helpRow > 0 {
		return
	}
	isInList, rowIndex := mouse.X < m.getListWidth(), mouse.Y-1
	switch msg.(type) {
	case tea.MouseWheelMsg:
		m.handleWheel(f, isInList, picker.GetWheelDirection(msg))
	case tea.MouseClickMsg:
		m.isDragging = false
		switch {
		case mouse.Button != tea.MouseLeft || rowIndex < 0 || rowIndex >= m.getBodyHeight():
		case isInList && m.findFirstListedFile()+rowIndex < len(m.changes.files):
			m.selectFile(m.findFirstListedFile() + rowIndex)
			m.scrollToCursor()
		case !isInList && rowIndex > 0:
			f.cursorIndex = f.view.EntryAtRow(m.getDiffWidth(), f.topRow+rowIndex-1)
			f.anchorIndex, f.isRangeActive, m.isDragging = f.cursorIndex, false, true
		}
	case tea.MouseMotionMsg:
		if m.isDragging {
			f.cursorIndex = f.view.EntryAtRow(m.getDiffWidth(), f.topRow+rowIndex-1)
			f.isRangeActive = f.cursorIndex != f.anchorIndex
			if rowIndex < 1 || rowIndex > m.getDiffHeight() {
				m.scrollToCursor()
			}
		}
	case tea.MouseReleaseMsg:
		m.isDragging = false
	}
}

// handleWheel selects another file if isInList is set. Otherwise it scrolls the
// diff, and moves the cursor only to keep it visible.
func (m *Model) handleWheel(f *fileState, isInList bool, direction int) {
	if isInList {
		m.selectFile(min(max(m.fileIndex+direction, 0), len(m.changes.files)-1))
		m.scrollToCursor()
		return
	}
	m.scrollToRow(f, f.topRow+picker.WheelRows*direction)
	width := m.getDiffWidth()
	f.cursorIndex = min(max(f.cursorIndex, f.view.EntryAtRow(width, f.topRow)), f.view.EntryAtRow(width, f.topRow+m.getDiffHeight()-1))
}
