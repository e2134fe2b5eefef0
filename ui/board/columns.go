package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gantry/agent/event"
	"gantry/ui/format"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func listStages() []event.TaskStage {
	return []event.TaskStage{event.TaskWaiting, event.TaskRunning, event.TaskMerging, event.TaskDone, event.TaskFailed}
}

// Below minColumnLayoutWidth, the board is a single list.
const minColumnLayoutWidth = 76

// renderColumns renders one column per task stage, in at most height rows.
func (m *Model) renderColumns(height int) []string {
	if m.width < minColumnLayoutWidth {
		return m.renderList(height)
	}
	if m.height > 30 { // reserve rows for the selected task's transcript
		height = min(height, m.height*3/5)
	}
	stages, wideStage := listStages(), event.TaskRunning
	if len(m.tasksByStage[event.TaskFailed]) == 0 {
		stages = stages[:len(stages)-1]
	} else if m.status.IsStalled {
		wideStage = event.TaskFailed
	}
	gapWidth := max(m.width/40, 2)
	widths := m.computeColumnWidths(stages, wideStage, gapWidth)
	rows, columnOffset := []string{""}, 0
	for columnIndex, stage := range stages {
		width := widths[columnIndex]
		for i, cell := range m.renderColumn(stage, width, height-2) {
			if i+1 == len(rows) {
				rows = append(rows, "")
			}
			rows[i+1] = termtext.PadToWidth(rows[i+1], columnOffset) + cell
		}
		columnOffset += width + gapWidth
	}
	return append(rows, "")[:max(min(len(rows)+1, height), 0)]
}

// computeColumnWidths returns a width per stage, with wideStage 1.5 times as
// wide as the others. On a narrow screen, an empty column only fits its title.
func (m *Model) computeColumnWidths(stages []event.TaskStage, wideStage event.TaskStage, gapWidth int) []int {
	const minFullLayoutWidth = 120
	availableWidth, totalWeight, weights := m.width-gapWidth*(len(stages)-1), 0, make([]int, len(stages))
	for i, stage := range stages {
		switch {
		case m.width < minFullLayoutWidth && len(m.tasksByStage[stage]) == 0:
			availableWidth -= len(stage)
		case stage == wideStage:
			weights[i] = 3
		default:
			weights[i] = 2
		}
		totalWeight += weights[i]
	}
	widths := make([]int, len(stages))
	for i, stage := range stages {
		widths[i] = cmp.Or(availableWidth*weights[i]/max(totalWeight, 1), len(stage))
	}
	return widths
}

func (m *Model) renderColumn(stage event.TaskStage, width, height int) []string {
	styles, tasks := m.Theme, m.tasksByStage[stage]
	title := strings.ToUpper(string(stage[:1])) + string(stage[1:])
	if len(tasks) == 0 {
		return []string{styles.Dim.Render(title)}
	}
	startIndex, endIndex := m.computeVisibleRange(tasks, (height-1)/len(m.renderCard(tasks[0], width)))
	countLabel := fmt.Sprint(" ", len(tasks))
	if endIndex-startIndex < len(tasks) {
		countLabel = fmt.Sprintf(" %d-%d/%d", startIndex+1, endIndex, len(tasks))
	}
	rows := []string{termtext.Truncate(styles.Bold.Render(title)+styles.Dim.Render(countLabel), width)}
	for _, task := range tasks[startIndex:endIndex] {
		rows = append(rows, m.renderCard(task, width)...)
	}
	return rows
}

// computeVisibleRange returns a range of at most maxTaskCount tasks that includes
// the selected task, if tasks contains it.
func (m *Model) computeVisibleRange(tasks []event.TaskProgress, maxTaskCount int) (startIndex, endIndex int) {
	maxTaskCount = max(maxTaskCount, 1)
	startIndex = max(slices.IndexFunc(tasks, func(task event.TaskProgress) bool { return task.Name == m.selectedName })-maxTaskCount+1, 0)
	return startIndex, min(startIndex+maxTaskCount, len(tasks))
}

func (m *Model) renderList(height int) (rows []string) {
	var tasks []event.TaskProgress
	for _, stage := range listStages() {
		tasks = append(tasks, m.tasksByStage[stage]...)
	}
	startIndex, endIndex := m.computeVisibleRange(tasks, height)
	for _, task := range tasks[startIndex:endIndex] {
		rows = append(rows, m.renderTaskName(task, min(termtext.Width(task.Name)+2, m.width))+"  "+m.Theme.Dim.Render(m.describeTaskState(task)))
	}
	return rows
}

// renderCard renders a title row and, unless task is done, a state row.
func (m *Model) renderCard(task event.TaskProgress, width int) []string {
	title, timeAndCost := m.renderTaskName(task, width), m.formatTimeAndCost(task)
	nameWidth := min(width-termtext.Width(timeAndCost)-2, max(termtext.Width(task.Name)+2, 24)) // keep the time and cost near the name
	if timeAndCost != "" && nameWidth >= min(termtext.Width(task.Name)+2, 16) {
		title = m.renderTaskName(task, nameWidth) + "  " + m.Theme.Dim.Render(timeAndCost)
	}
	if task.Stage == event.TaskDone {
		return []string{title}
	}
	return []string{title, "  " + m.Theme.Dim.Render(termtext.Truncate(m.describeTaskState(task), width-2))}
}

// renderTaskName returns task's icon and name in width cells. The selected
// task's icon is ›, which is visible without color.
func (m *Model) renderTaskName(task event.TaskProgress, width int) string {
	if task.Name == m.selectedName {
		return m.Theme.Accent.Render("›") + " " + termtext.PadToWidth(m.Theme.Selected.WithOverlay(m.Theme.Bold).Render(termtext.Truncate(task.Name, width-2)), width-2)
	}
	return m.renderStageIcon(task) + " " + termtext.PadToWidth(task.Name, width-2)
}

func (m *Model) renderStageIcon(task event.TaskProgress) string {
	switch task.Stage {
	case event.TaskWaiting:
		return m.Theme.Dim.Render("○")
	case event.TaskDone:
		return m.Theme.Success.Render("✓")
	case event.TaskFailed:
		return m.Theme.Error.Render("✗")
	}
	return m.Theme.Accent.Render(theme.SpinnerFrame(time.Since(m.startTime)))
}

func (m *Model) formatTimeAndCost(task event.TaskProgress) string {
	duration := task.Duration
	if !task.StartTime.IsZero() {
		duration += time.Since(task.StartTime)
	}
	switch {
	case duration == 0:
		return ""
	case task.Usage.Cost == 0:
		return format.Duration(duration)
	}
	return format.Duration(duration) + " " + format.Cost(task.Usage)
}

func (m *Model) describeTaskState(task event.TaskProgress) string {
	switch task.Stage {
	case event.TaskDone:
		return m.formatTimeAndCost(task)
	case event.TaskFailed:
		return termtext.SanitizeLine(fmt.Sprintf("%.200s", task.Cause))
	case event.TaskWaiting:
		pendingNames := slices.DeleteFunc(slices.Clone(task.Dependencies), func(name string) bool {
			return slices.ContainsFunc(m.status.Tasks, func(task event.TaskProgress) bool { return task.Name == name && task.Stage == event.TaskDone })
		})
		if len(pendingNames) == 0 {
			return "ready"
		}
		return "after " + strings.Join(pendingNames, ", ")
	}
	return cmp.Or(m.getFeed(task.Name).currentAction, "Working")
}
