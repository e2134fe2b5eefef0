package board

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/ui/picker"
)

// Update handles msg, and ignores unknown message types.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	key, isKey := msg.(tea.KeyPressMsg)
	if isKey {
		m.notice = event.Notice{}
	}
	var cmd tea.Cmd
	switch screen := m.getVisibleReview(); {
	case key.String() == "ctrl+c" && !m.IsTyping() && m.OnQuit != nil:
		return m.OnQuit()
	case key.String() == "ctrl+c" && !m.IsTyping():
		return m.OnLeave()
	case m.team == nil:
	case screen != nil:
		if _, isMouse := msg.(tea.MouseMsg); !isMouse || screen.warning == "" || picker.GetWheelDirection(msg) != 0 {
			cmd = screen.Update(msg)
		}
	case m.handleScroll(msg):
	case m.openFeed != nil && m.openFeed != m.runFeed:
		m.handleChatInput(msg, key.String())
	case m.openFeed != nil:
		if slices.Contains([]string{"esc", "q", "t"}, key.String()) {
			m.openFeed = nil
		}
	case isKey:
		cmd = m.handleBoardKey(key.String())
	}
	return tea.Batch(cmd, m.LoadReview())
}

func (m *Model) getVisibleFeed() *eventFeed {
	if m.openFeed == m.runFeed || m.selectedName == "" {
		return m.runFeed
	}
	return m.getFeed(m.selectedName)
}

// handleScroll reports whether msg scrolled or expanded the visible transcript.
func (m *Model) handleScroll(msg tea.Msg) bool {
	key, _ := msg.(tea.KeyPressMsg)
	switch transcriptView := m.getVisibleFeed().transcript; {
	case key.String() == "pgup":
		transcriptView.ScrollRows(-m.height / 2)
	case key.String() == "pgdown":
		transcriptView.ScrollRows(m.height / 2)
	case key.String() == "ctrl+o":
		transcriptView.ToggleExpandAll()
	case picker.GetWheelDirection(msg) != 0:
		transcriptView.ScrollRows(picker.WheelRows * picker.GetWheelDirection(msg))
	default:
		return false
	}
	return true
}

func (m *Model) handleChatInput(msg tea.Msg, key string) {
	text := m.input.Value()
	switch {
	case key == "esc":
		m.openFeed = nil
	case key == "ctrl+c":
		m.input.SetValue("")
	case key == "ctrl+x":
		m.team.StopTask(m.selectedName)
	case key == "ctrl+d" && text == "":
		m.showDiff()
	case key == "enter":
		if isRetry := m.getSelectedTask().Stage == event.TaskFailed; (isRetry || strings.TrimSpace(text) != "") && m.sendMessage(text) {
			m.input.SetValue("")
			if isRetry {
				m.openFeed = nil
			}
		}
	default:
		m.input.Update(msg)
	}
}

func (m *Model) handleBoardKey(key string) tea.Cmd {
	switch {
	case key == "q" && m.status.IsStalled, key == "L":
		m.team.ResolveStall(key == "L")
	case key == "q", key == "esc":
		return m.OnLeave()
	case m.selectedName == "":
	case key == "enter", key == "r" && m.getSelectedTask().Stage == event.TaskFailed:
		m.openFeed, m.isSelectionPinned = m.getFeed(m.selectedName), true
	case key == "d":
		m.isSelectionPinned = true
		m.showDiff()
	case key == "x":
		m.team.StopTask(m.selectedName)
	case key == "t":
		m.openFeed = m.runFeed
	default:
		m.moveSelection(key)
	}
	return nil
}

// moveSelection applies a navigation key. Moving past either end of a column
// selects a task in the adjacent column.
func (m *Model) moveSelection(key string) {
	var columns [][]event.TaskProgress
	var columnIndex, rowIndex int
	for _, stage := range listStages() {
		tasks := m.tasksByStage[stage]
		if i := slices.IndexFunc(tasks, func(task event.TaskProgress) bool { return task.Name == m.selectedName }); i >= 0 {
			columnIndex, rowIndex = len(columns), i
		}
		if len(tasks) > 0 {
			columns = append(columns, tasks)
		}
	}
	previousColumn, nextColumn := (columnIndex+len(columns)-1)%len(columns), (columnIndex+1)%len(columns)
	switch key {
	case "left", "h":
		columnIndex = previousColumn
	case "right", "l":
		columnIndex = nextColumn
	case "up", "k", "shift+tab":
		rowIndex--
		if rowIndex < 0 {
			columnIndex, rowIndex = previousColumn, len(columns[previousColumn])
		}
	case "down", "j", "tab":
		rowIndex++
		if rowIndex == len(columns[columnIndex]) {
			columnIndex, rowIndex = nextColumn, 0
		}
	default:
		return
	}
	m.selectedName, m.isSelectionPinned = columns[columnIndex][min(rowIndex, len(columns[columnIndex])-1)].Name, true
}

// listKeyHints returns the enabled keys and their labels, most useful first.
func (m *Model) listKeyHints() (hints []string) {
	addHint := func(isEnabled bool, key, label string) {
		if isEnabled {
			hints = append(hints, key, label)
		}
	}
	stage, isStalled := m.getSelectedTask().Stage, m.status.IsStalled
	isActive := stage == event.TaskRunning || stage == event.TaskMerging
	if m.openFeed != nil {
		isTaskChat := m.openFeed != m.runFeed
		addHint(isTaskChat && stage == event.TaskRunning, "enter", "steer")
		addHint(isTaskChat && stage == event.TaskWaiting, "enter", "add a note")
		addHint(isTaskChat && stage == event.TaskFailed, "enter", "retry")
		addHint(true, "esc", "board")
		addHint(isTaskChat && m.input.Value() == "", "ctrl+d", "diff")
		addHint(isTaskChat && isActive, "ctrl+x", "stop task")
		return append(hints, "ctrl+o", "expand output", "pgup", "scroll")
	}
	addHint(stage == event.TaskFailed, "r", "retry")
	addHint(isStalled, "L", "land merged tasks")
	addHint(isStalled, "q", "leave")
	addHint(stage != "", "enter", "open")
	addHint(len(m.status.Tasks) > 1, "←↓↑→", "move")
	addHint(stage != "", "d", "diff")
	addHint(isActive, "x", "stop task")
	addHint(stage != "", "t", "log")
	addHint(!isStalled, "q", "chat")
	addHint(m.OnQuit != nil, "ctrl+c", "quit")
	return hints
}
