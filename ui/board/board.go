// Package board is the team screen: tasks in columns, each worker's live chat,
// and the reviews of the plan and the result.
//
// Events only update state. A frame renders the visible cards and one
// transcript, so its cost is independent of the number of streaming workers.
package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/toolcall"
	"gantry/ui/composer"
	"gantry/ui/termtext"
	"gantry/ui/theme"
	"gantry/ui/transcript"
)

// Session is the part of app.Session that the board calls.
type Session interface {
	Team() app.TeamController
	Respond(requestID string, answer event.Answer) bool
}

// Options configures a Model.
type Options struct {
	Session Session
	Theme   *theme.Theme
	// StatusLabels are shown in the status line, such as the model and the mode.
	StatusLabels []string
	// OnLeave is called to return to the chat; the team keeps running.
	OnLeave func() tea.Cmd
	// OnQuit, if set, is called instead of OnLeave on Ctrl+C.
	OnQuit func() tea.Cmd
}

// Model is the board's screen state.
type Model struct {
	Options
	team          app.TeamController // nil if the run ended before New was called
	width, height int
	startTime     time.Time
	status        event.TeamStatus
	tasksByStage  map[event.TaskStage][]event.TaskProgress
	usage         message.Usage
	runFeed       *eventFeed // the designer's events and the run's notices
	taskFeeds     map[string]*eventFeed
	notice        event.Notice // shown in the footer until the next key press

	selectedName      string
	isSelectionPinned bool       // true if the user selected the task; if false, the selection follows the active task
	openFeed          *eventFeed // the feed that replaces the columns; nil while they are shown
	input             *composer.Line
	diffReview        *reviewScreen
	proposalReview    *reviewScreen
}

// New returns a board with no tasks.
func New(options Options) *Model {
	return &Model{
		Options: options, team: options.Session.Team(), startTime: time.Now(), taskFeeds: map[string]*eventFeed{},
		runFeed: &eventFeed{transcript: transcript.New(options.Theme)}, input: composer.NewLine(options.Theme, "› "),
	}
}

// Apply updates the board with an event of the run.
func (m *Model) Apply(e event.Event) {
	if usage, ok := event.Unwrap(e).(event.Usage); ok {
		m.usage = m.usage.Add(usage.Usage)
	}
	switch e := e.(type) {
	case event.TeamStatus:
		m.applyStatus(e)
	case event.TeamProposal:
		if m.team != nil {
			m.showProposal(e)
		}
	case event.TeamHistory:
		for _, storedEvent := range e.Events {
			m.getFeed(e.TaskName).applyEvent(storedEvent)
		}
	case event.Nested:
		m.getFeed(e.ID).applyEvent(e.Event)
	case event.Notice:
		m.runFeed.applyEvent(e)
		if e.IsWarning && m.status.Phase != event.TeamDesigning {
			m.notice = e
		}
	default:
		m.runFeed.applyEvent(e)
	}
}

func (m *Model) applyStatus(status event.TeamStatus) {
	if status.Phase != m.status.Phase {
		m.runFeed.currentAction = ""
	}
	if status.IsStalled && !m.status.IsStalled {
		m.isSelectionPinned = false // lets the loop below select the failed task
	}
	m.status = status
	m.tasksByStage = map[event.TaskStage][]event.TaskProgress{}
	for _, task := range status.Tasks {
		m.tasksByStage[task.Stage] = append(m.tasksByStage[task.Stage], task)
	}
	if m.isSelectionPinned || m.openFeed != nil || m.getSelectedTask().Stage == event.TaskRunning {
		return
	}
	for _, stage := range []event.TaskStage{event.TaskRunning, event.TaskMerging, event.TaskFailed, event.TaskWaiting, event.TaskDone} {
		if tasks := m.tasksByStage[stage]; len(tasks) > 0 {
			m.selectedName = tasks[0].Name
			return
		}
	}
}

func (m *Model) getFeed(taskName string) *eventFeed {
	if m.taskFeeds[taskName] == nil {
		m.taskFeeds[taskName] = &eventFeed{transcript: transcript.New(m.Theme)}
	}
	return m.taskFeeds[taskName]
}

// getSelectedTask returns the task named selectedName, or the zero value.
func (m *Model) getSelectedTask() event.TaskProgress {
	if i := slices.IndexFunc(m.status.Tasks, func(task event.TaskProgress) bool { return task.Name == m.selectedName }); i >= 0 {
		return m.status.Tasks[i]
	}
	return event.TaskProgress{}
}

// NeedsUserInput reports whether the run is blocked on the user.
func (m *Model) NeedsUserInput() bool { return m.proposalReview != nil || m.status.IsStalled }

// IsTyping reports whether the user has unsent input.
func (m *Model) IsTyping() bool {
	if screen := m.getVisibleReview(); screen != nil {
		return screen.IsPrompting()
	}
	return m.openFeed != nil && m.input.Value() != ""
}

// SetSize sets the size of the screen in cells.
func (m *Model) SetSize(width, height int) { m.width, m.height = max(width, 0), max(height, 0) }

// SetTheme changes the colors.
func (m *Model) SetTheme(newTheme *theme.Theme) {
	m.Theme = newTheme
	m.input.SetTheme(newTheme)
	m.runFeed.transcript.SetTheme(newTheme)
	for _, feed := range m.taskFeeds {
		feed.transcript.SetTheme(newTheme)
	}
	for _, screen := range []*reviewScreen{m.diffReview, m.proposalReview} {
		if screen != nil {
			screen.SetTheme(newTheme)
		}
	}
}

// sendMessage sends text to the selected task. It returns false on error.
func (m *Model) sendMessage(text string) bool {
	stage := m.getSelectedTask().Stage
	switch err := m.team.SendTaskMessage(m.selectedName, text); {
	case err != nil:
		m.notice = event.Notice{Text: err.Error(), IsWarning: true}
		return false
	case stage == event.TaskRunning:
		m.notice = event.Notice{Text: "Sent. The worker receives it at its next step."}
	case stage == event.TaskWaiting:
		m.notice = event.Notice{Text: "Saved. The worker receives it when it starts."}
	}
	m.getFeed(m.selectedName).transcript.ScrollToBottom()
	return true
}

type eventFeed struct {
	transcript    *transcript.Model
	currentAction string
	hasContent    bool
}

func (f *eventFeed) applyEvent(e event.Event) {
	f.transcript.ApplyEvent(e)
	_, isActivity := e.(event.Activity)
	f.hasContent = f.hasContent || !isActivity
	switch e := e.(type) {
	case event.Activity:
		f.currentAction = termtext.SanitizeLine(e.Label)
	case event.Retry:
		f.currentAction = "Retrying"
	case event.Text:
		f.currentAction = "Writing"
	case event.Prompt, event.Reasoning:
		f.currentAction = "Thinking"
	case event.ToolStart:
		f.currentAction = termtext.SanitizeLine(describeIntent(e.Intent))
	case event.ToolEnd:
		f.currentAction = "Thinking"
		if e.Tool == "setup" {
			f.currentAction = "Starting"
		}
	case event.Done:
		f.currentAction = ""
	}
}

func describeIntent(intent toolcall.Intent) string {
	toolMetadata := app.DescribeTool(intent.Tool)
	switch {
	case toolMetadata.RunsCheck:
		return "Checking"
	case intent.Tool == "setup":
		return "Setting up"
	case strings.HasPrefix(intent.Tool, "request_"):
		return "Requesting " + cmp.Or(intent.Target, "dependencies")
	}
	return cmp.Or(toolMetadata.ProgressVerb, intent.Tool) + " " + intent.Target
}
