package agent

import (
	"slices"
	"strings"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/prompts"
	"gantry/tools/textfmt"
)

// history is the conversation that the model receives. It is built only by
// applying events, so a resumed session equals the live one. Every tool call
// has a result: interruptedResultText until its ToolEnd arrives.
type history struct {
	conversationState
	checkpoints []Checkpoint
	turnIDs     []string // IDs of all turns, including rewound turns and those from Reminder.TurnIDs
	// rewinds are the Rewind events since the last checkpoint, for Redo.
	rewinds []event.Rewind
}

// conversationState is the part of history that a rewind restores.
type conversationState struct {
	entries         []historyEntry
	stickyReminders []string  // instructions that survive a compaction
	isPlanMode      bool      // true if the last mode reminder was planModeOnReminder
	undosReportedAt time.Time // undos and reverts before this time were reported to the model
	// countedTokens is the provider's count of the first countedEntryCount entries.
	countedEntryCount, countedTokens int
}

type historyEntry struct {
	*message.Message
	userTexts []string // the parts of Message that the user wrote
}

// startsExchange reports whether e is a prompt or a reply. Tool results and
// reminders belong to the preceding exchange.
func (e historyEntry) startsExchange() bool { return e.Role == message.Assistant || e.userTexts != nil }

// Checkpoint is a possible target of a rewind.
type Checkpoint struct {
	ID string
	// Prompt started the turn after the checkpoint. It is nil for a compaction.
	Prompt        *event.Prompt
	previousState conversationState
	turnIDs       []string // IDs of the checkpoint's turn and of the turns that other agents ran for its prompt
}

const interruptedResultText = "Interrupted before a result was returned. The call may have run partially, or not at all."

func (h *history) applyEvent(e event.Event) {
	switch e := e.(type) {
	case event.Prompt:
		if e.ID != "" {
			h.addCheckpoint(e.ID, &e)
			h.undosReportedAt, h.turnIDs = e.Timestamp, append(h.turnIDs, e.ID)
		}
		text := e.Text
		if e.Attachments != "" {
			text += "\n\n" + e.Attachments
		}
		h.appendMessage(&message.Message{Role: message.User, Text: text, Images: e.Images}, e.Text)
	case event.Reminder:
		h.applyReminder(e)
	case event.Reply:
		h.appendMessage(e.Message)
		for _, call := range e.Message.Calls {
			h.appendMessage(&message.Message{Role: message.Tool, CallID: call.ID, Text: interruptedResultText, IsFailure: true})
		}
	case event.ToolEnd:
		h.applyToolResult(e)
	case event.Usage:
		if e.ContextTokens > 0 {
			h.countedEntryCount, h.countedTokens = len(h.entries), e.ContextTokens
			for h.countedEntryCount > 0 && h.entries[h.countedEntryCount-1].Role == message.Tool {
				h.countedEntryCount-- // exclude tool results, which ContextTokens does not count
			}
		}
	case event.Compaction:
		h.addCheckpoint(e.ID, nil)
		h.conversationState = h.applyCompaction(e)
	case event.Rewind:
		if i := slices.IndexFunc(h.checkpoints, func(c Checkpoint) bool { return c.ID == e.ID }); i >= 0 {
			h.conversationState, h.checkpoints = h.checkpoints[i].previousState, h.checkpoints[:i]
			h.rewinds = append(h.rewinds, e)
		}
	}
}

func (h *history) appendMessage(m *message.Message, userText ...string) {
	h.entries = append(h.entries, historyEntry{m, userText})
}

func (h *history) addCheckpoint(id string, prompt *event.Prompt) {
	previousState := h.conversationState
	previousState.entries, previousState.stickyReminders = slices.Clip(h.entries), slices.Clip(h.stickyReminders)
	h.checkpoints = append(h.checkpoints, Checkpoint{id, prompt, previousState, []string{id}})
	h.rewinds = nil
}

func (h *history) applyReminder(e event.Reminder) {
	h.appendMessage(&message.Message{Role: message.User, Text: e.Text})
	if !e.Timestamp.IsZero() {
		h.undosReportedAt = e.Timestamp
	}
	if lastIndex := len(h.checkpoints) - 1; lastIndex >= 0 && e.TurnIDs != nil {
		h.turnIDs, h.checkpoints[lastIndex].turnIDs = append(h.turnIDs, e.TurnIDs...), slices.Concat(h.checkpoints[lastIndex].turnIDs, e.TurnIDs)
	}
	if e.IsSticky {
		h.stickyReminders = append(h.stickyReminders, e.Text)
	}
	if e.IsPlanMode != nil {
		h.isPlanMode = *e.IsPlanMode
	}
}

// applyToolResult replaces the placeholder result of the call e.ID.
func (h *history) applyToolResult(e event.ToolEnd) {
	for i := len(h.entries) - 1; i >= 0 && h.entries[i].Role != message.Assistant; i-- {
		if h.entries[i].CallID == e.ID {
			result := &message.Message{Role: message.Tool, CallID: e.ID, Text: e.Result.Text, IsFailure: e.Status != event.Succeeded}
			for _, image := range e.Result.Images {
				result.Images = append(result.Images, message.Image(image))
			}
			h.entries[i].Message = result
		}
	}
}

const (
	trimmedOutputMarker = "[Old output removed to save space. Repeat the call if you need it.]"
	minTrimBytes        = 400 // tool results of at most this size are never trimmed
)

// applyCompaction returns the state after c. It does not modify s.
func (s conversationState) applyCompaction(c event.Compaction) conversationState {
	entryCount := min(max(c.MessageCount, 0), len(s.entries))
	compactedState := conversationState{stickyReminders: s.stickyReminders, isPlanMode: s.isPlanMode, undosReportedAt: s.undosReportedAt}
	if c.Summary != "" {
		compactedState.entries = []historyEntry{{&message.Message{Role: message.User, Text: s.formatSummaryMessage(c)}, c.PreservedPrompts}}
	} else {
		for _, entry := range s.entries[:entryCount] {
			if entry.Role == message.Tool && (len(entry.Text) > minTrimBytes || entry.Images != nil) {
				entry.Message = entry.withResult(trimmedOutputMarker)
			}
			compactedState.entries = append(compactedState.entries, entry)
		}
	}
	for _, entry := range s.entries[entryCount:] {
		if entry.Role == message.Tool && c.MaxResultBytes > 0 && len(entry.Text) > c.MaxResultBytes {
			entry.Message = entry.withResult(textfmt.TruncateMiddle(entry.Text, c.MaxResultBytes))
		}
		compactedState.entries = append(compactedState.entries, entry)
	}
	return compactedState
}

func (e historyEntry) withResult(text string) *message.Message {
	return &message.Message{Role: message.Tool, CallID: e.CallID, Text: text, IsFailure: e.IsFailure}
}

// formatSummaryMessage returns the text that replaces the summarized messages.
func (s conversationState) formatSummaryMessage(c event.Compaction) string {
	parts := []string{prompts.BuiltinText("recap"), "<summary>\n" + c.Summary + "\n</summary>"}
	parts = append(parts, s.stickyReminders...)
	if s.isPlanMode {
		parts = append(parts, planModeOnReminder)
	}
	for _, userText := range c.PreservedPrompts {
		parts = append(parts, "<user_message>\n"+userText+"\n</user_message>")
	}
	return strings.Join(parts, "\n\n")
}

func (s conversationState) listMessages() []*message.Message {
	messages := make([]*message.Message, len(s.entries))
	for i, e := range s.entries {
		messages[i] = e.Message
	}
	return messages
}

// snapshotState returns a copy of the agent's conversationState.
func (a *Agent) snapshotState() conversationState {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.history.conversationState
	s.entries = slices.Clone(s.entries)
	return s
}
