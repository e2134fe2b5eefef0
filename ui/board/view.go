package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/format"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// View returns one row per screen line, and the cursor if an input has focus.
func (m *Model) View() (rows []string, cursor *tea.Cursor) {
	if screen := m.getVisibleReview(); screen != nil {
		rows, cursor = m.renderReview(screen)
	} else {
		rows, cursor = m.renderBoard()
	}
	overflowRowCount := max(len(rows)-m.height, 0)
	rows = rows[overflowRowCount:]
	if cursor != nil {
		cursor.Y -= overflowRowCount
	}
	return termtext.TruncateAll(rows, m.width), cursor
}

func (m *Model) renderMessage(text string, isWarning bool, maxRows int) []string {
	style := m.Theme.Accent
	if isWarning {
		style = m.Theme.Warning
	}
	rows := termtext.SanitizeAndWrap(text, m.width)
	return style.RenderAll(rows[:min(len(rows), max(maxRows, 1))])
}

func (m *Model) renderBoard() (rows []string, cursor *tea.Cursor) {
	task, footerRows := m.getSelectedTask(), []string{m.Theme.RenderHints(m.width, m.listKeyHints()...), m.renderStatusLine()}
	if m.notice.Text != "" && m.getVisibleFeed() != m.runFeed {
		footerRows = append(m.renderMessage(m.notice.Text, m.notice.IsWarning, 3), footerRows...)
	} else if m.proposalReview != nil {
		footerRows = append(m.renderMessage("The team waits for your review; Esc shows it.", true, 1), footerRows...)
	}
	bodyHeight := m.height - 1 - len(footerRows)
	rows = []string{m.renderHeader()}
	switch {
	case m.openFeed == m.runFeed || task.Name == "":
		rows = append(rows, m.renderTranscript(m.runFeed, bodyHeight-1)...)
		rows = append(rows, m.Theme.RenderRule(m.width, m.renderActivity()))
	case m.openFeed != nil:
		rows = append(rows, m.renderDetail(task, bodyHeight-2)...)
		m.input.Placeholder = getInputPlaceholder(task.Stage)
		line, cursorX := m.input.View(m.width)
		rows = append(rows, m.Theme.RenderRule(m.width, ""), line)
		cursor = tea.NewCursor(cursorX, len(rows)-1)
	default:
		rows = append(rows, m.renderColumns(bodyHeight-1)...)
		rows = append(rows, m.renderDetail(task, bodyHeight-len(rows))...)
		rows = append(rows, m.Theme.RenderRule(m.width, ""))
	}
	return append(rows, footerRows...), cursor
}

func getInputPlaceholder(stage event.TaskStage) string {
	switch stage {
	case event.TaskRunning:
		return "Type to steer"
	case event.TaskWaiting:
		return "A note for its worker"
	case event.TaskFailed:
		return "A note for the retry, or just Enter"
	}
	return "The task has finished"
}

func (m *Model) renderHeader() string {
	styles := m.Theme
	steps, currentStep := []string{"design", "scaffold", "approve", "build", "land"}, string(m.status.Phase)
	if m.status.Phase == event.TeamCommitting {
		currentStep = "build"
	}
	for i, step := range steps {
		steps[i] = styles.Dim.Render(step)
		if step == currentStep {
			steps[i] = styles.Accent.Render("● " + step)
		}
	}
	title := styles.Accent.WithOverlay(styles.Bold).Render("team") + " " + termtext.SanitizeLine(fmt.Sprintf("%.300s", m.status.Goal))
	if m.width < 72 {
		return title
	}
	return termtext.JustifyRow(title, " "+strings.Join(steps, styles.Dim.Render(" › ")), m.width)
}

func (m *Model) renderStatusLine() string {
	var segments []string
	if taskCount := len(m.status.Tasks); taskCount > 0 {
		segments = append(segments, fmt.Sprintf("%d of %d done", len(m.tasksByStage[event.TaskDone]), taskCount))
	}
	segments = append(segments, format.Duration(time.Since(m.startTime)))
	if m.usage.InputTokens > 0 {
		segments = append(segments, format.Cost(m.usage))
	}
	segments = append(segments, m.StatusLabels...)
	if m.status.IntegrationBranch != "" {
		segments = append(segments, m.status.IntegrationBranch)
	}
	for len(segments) > 1 && termtext.Width(strings.Join(segments, " · ")) > m.width {
		segments = segments[:len(segments)-1]
	}
	return m.Theme.Dim.Render(termtext.SanitizeLine(strings.Join(segments, " · ")))
}

func (m *Model) renderActivity() string {
	var label, detail string
	switch action := m.runFeed.currentAction; m.status.Phase {
	case event.TeamDesigning:
		label = "Designing the plan"
		if action != "" {
			detail = m.Theme.Dim.Render(" · " + action)
		}
	case event.TeamScaffolding:
		label = cmp.Or(action, "Writing the scaffold")
	case event.TeamApproving, event.TeamCommitting:
		label = cmp.Or(action, "Committing the scaffold")
	case event.TeamLanding:
		label = cmp.Or(action, "Landing")
	default:
		return ""
	}
	return m.Theme.Accent.Render(theme.SpinnerFrame(time.Since(m.startTime))+" "+label) + detail
}

func (m *Model) renderTranscript(feed *eventFeed, height int) []string {
	if height <= 0 {
		return nil
	}
	feed.transcript.SetSize(m.width, height)
	return feed.transcript.View()
}

// renderDetail renders task's title and transcript in exactly height rows.
func (m *Model) renderDetail(task event.TaskProgress, height int) []string {
	rows, styles := make([]string, max(height, 0)), m.Theme
	if height < 3 {
		return rows
	}
	title := m.renderStageIcon(task) + " " + styles.Bold.Render(task.Name) + styles.Dim.Render(" · "+string(task.Stage))
	if timeAndCost := m.formatTimeAndCost(task); timeAndCost != "" {
		title += styles.Dim.Render(" · " + timeAndCost)
	}
	feed := m.getFeed(task.Name)
	if !feed.transcript.IsFollowing() {
		title += styles.Dim.Render(" · ") + styles.Warning.Render("↓ more below")
	}
	var causeRows []string
	if task.Stage == event.TaskFailed {
		causeRows = m.renderMessage("Failed: "+task.Cause, true, height/2)
	}
	bodyRows := m.renderTranscript(feed, height-1-len(causeRows))
	if !feed.hasContent {
		bodyRows = m.renderTaskSummary(task)
	}
	copy(rows, slices.Concat([]string{m.Theme.RenderRule(m.width, title)}, causeRows, bodyRows))
	return rows
}

// renderTaskSummary describes task, for display while its transcript is empty.
func (m *Model) renderTaskSummary(task event.TaskProgress) []string {
	wrapText := func(text string) []string {
		return termtext.SanitizeAndWrap(textfmt.TruncateBytes(strings.TrimSpace(text), 4000), m.width)
	}

	details := "Owns " + strings.Join(task.OwnedPatterns, ", ")
	if len(task.Dependencies) > 0 {
		details += "\nComes after " + strings.Join(task.Dependencies, ", ")
	}
	return slices.Concat(wrapText(task.Description), m.Theme.Dim.RenderAll(wrapText(details)), []string{""}, wrapText(task.Report))
}
