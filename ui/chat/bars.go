package chat

import (
	"fmt"
	"slices"
	"strings"

	"gantry/agent/app"
	"gantry/config"
	"gantry/tools/textfmt"
	"gantry/ui/composer"
	"gantry/ui/format"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// hintBar is the row that lists the available keys, or shows a transient message.
type hintBar struct {
	message string // replaces the key hints until the next key press
}

func (h *hintBar) renderRow(th *theme.Theme, state inputState, width int) string {
	if h.message != "" {
		return termtext.Truncate(th.Accent.Render(termtext.SanitizeLine(h.message)), width)
	}
	return th.RenderHints(width, state.listHints()...)
}

// inputState is the part of the screen state that determines what keys do.
type inputState struct {
	draft                                  *composer.Model
	prompt                                 requestPrompt // nil if no request is pending
	isPromptFocused                        bool
	isBusy, isSteerable, hasQueuedMessages bool
	isFollowing, isAllExpanded             bool
}

func (s inputState) getPlaceholder() string {
	switch question, isQuestion := s.prompt.(*questionPrompt); {
	case isQuestion && len(question.Options) > 0:
		return "Or write your own answer"
	case isQuestion && !question.IsConfirmation:
		return "Your answer"
	case s.prompt != nil:
		return ""
	case s.isSteerable:
		return "Type to steer"
	case s.isBusy:
		return "Type a message to queue"
	}
	return "Ask, or describe a change"
}

// listHints returns key and label pairs, the most useful first.
func (s inputState) listHints() (hints []string) {
	switch {
	case s.draft.Hints() != nil:
		return s.draft.Hints()
	case s.prompt != nil && (s.draft.IsEmpty() || s.isPromptFocused):
		return s.prompt.listHints()
	case !s.draft.IsEmpty():
		return s.listDraftHints()
	}
	if !s.isFollowing {
		hints = []string{"end", "latest"}
	}
	expandLabel := "expand output"
	if s.isAllExpanded {
		expandLabel = "collapse output"
	}
	switch {
	case s.hasQueuedMessages:
		return append(hints, "esc", "stop", "↑", "edit queued messages", "ctrl+o", expandLabel)
	case s.isBusy:
		return append(hints, "esc", "stop", "ctrl+o", expandLabel, "pgup", "scroll", "/diff", "review")
	}
	return append(hints, "/", "commands", "@", "files", "!", "shell", "shift+tab", "mode", "/help", "keys", "ctrl+c", "quit")
}

func (s inputState) listDraftHints() []string {
	enterLabel, isQueuedOnEnter := s.describeEnter()
	switch {
	case s.prompt != nil && !s.isBusy:
		return []string{"ctrl+y", "focus the prompt", "enter", enterLabel}
	case s.prompt != nil:
		return []string{"ctrl+y", "focus the prompt", "enter", enterLabel, "esc", "stop"}
	case !s.isBusy:
		return []string{"enter", enterLabel, "ctrl+j", "new line", "ctrl+g", "editor", "ctrl+c", "clear"}
	case isQueuedOnEnter:
		return []string{"enter", enterLabel, "ctrl+j", "new line", "esc", "stop"}
	}
	return []string{"enter", enterLabel, "tab", "queue", "ctrl+j", "new line", "esc", "stop"}
}

// describeEnter returns Enter's hint label, and whether Enter queues the draft.
func (s inputState) describeEnter() (label string, isQueued bool) {
	name, _, isCommand := app.ParseCommand(s.draft.TextPrefix())
	isShellCommand := strings.HasPrefix(s.draft.TextPrefix(), "!")
	question, isQuestion := s.prompt.(*questionPrompt)
	switch {
	case isCommand && (!s.isBusy || !app.RequiresIdle(name)):
		return "run", false
	case isQuestion && !question.IsConfirmation && !isCommand:
		return "answer", false
	case isShellCommand && !s.isBusy:
		return "run", false
	case !s.isBusy:
		return "send", false
	case s.isSteerable && !isCommand && !isShellCommand:
		return "steer", false
	}
	return "queue", true
}

// statusLine is the last row of the chat.
type statusLine struct {
	branch string // git branch name; cached, because reading it accesses the disk
}

// statusField is a status line segment. Overflow drops the lowest priority.
type statusField struct {
	text     string
	style    theme.Style
	priority int
}

func (s *statusLine) refreshBranch(session *app.Session) {
	s.branch = termtext.Truncate(termtext.SanitizeLine(session.Workspace().ReadBranchName()), 32)
}

func (s *statusLine) renderRow(th *theme.Theme, status app.Status, width int) string {
	modeStyle := th.Accent
	if status.Mode == config.ModeYolo {
		modeStyle = th.Error
	}
	fields := []statusField{{termtext.SanitizeLine(status.Model.Name), th.Dim, 5}, {string(status.Mode), modeStyle, 9}}
	if status.AgentName != "" {
		fields = append(fields, statusField{"agent " + termtext.SanitizeLine(status.AgentName), th.Accent, 6})
	}
	if s.branch != "" {
		fields = append(fields, statusField{s.branch, th.Dim, 1})
	}
	switch contextWindow := status.Model.EffectiveContextWindow(); {
	case contextWindow > 0:
		contextPercent := status.ContextTokens * 100 / contextWindow
		field := statusField{fmt.Sprintf("%d%% of %s", contextPercent, format.Tokens(contextWindow)), th.Dim, 3}
		if contextPercent >= 70 {
			field = statusField{field.text, th.Warning, 7}
		}
		fields = append(fields, field)
	case status.ContextTokens > 0:
		fields = append(fields, statusField{format.Tokens(status.ContextTokens) + " tokens", th.Dim, 3})
	}
	if status.RequestCount > 0 {
		fields = append(fields, statusField{format.Cost(status.Usage), th.Dim, 4})
	}
	if status.JobCount > 0 {
		fields = append(fields, statusField{textfmt.FormatCount(status.JobCount, "job"), th.Accent, 2})
	}
	return joinFields(th, fields, width)
}

func joinFields(th *theme.Theme, fields []statusField, width int) string {
	for {
		parts := make([]string, len(fields))
		for i, field := range fields {
			parts[i] = field.style.Render(field.text)
		}
		row := strings.Join(parts, th.Dim.Render(" · "))
		if termtext.Width(row) <= width || len(fields) == 1 {
			return termtext.Truncate(row, width)
		}
		droppedField := slices.MinFunc(fields, func(a, b statusField) int { return a.priority - b.priority })
		fields = slices.DeleteFunc(fields, func(field statusField) bool { return field == droppedField })
	}
}
