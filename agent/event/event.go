// Package event defines the immutable, serializable events that sessions and
// agents emit. The screen, the plain printer, the session log and the model's
// history are all derived from them. The JSON names are the format of session
// logs and of `gantry run --json`.
package event

import (
	"time"

	"gantry/agent/message"
	"gantry/tools/toolcall"
)

// Event is implemented by this package's event types, as values.
type Event interface {
	// Kind returns the value of the JSON field "type".
	Kind() string
}

// Prompt is a message from the user.
type Prompt struct {
	// ID identifies the prompt's turn. It is empty for a steering message.
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
	// Attachments, the mentioned files, are sent after Text but not displayed.
	Attachments string          `json:"attached,omitempty"`
	Images      []message.Image `json:"images,omitempty"`
	Timestamp   time.Time       `json:"at,omitzero"`
	// Agent is the name of the turn's prompt file.
	Agent string `json:"agent,omitempty"`
}

// Reminder is a message from gantry to the model.
type Reminder struct {
	Text string `json:"text"`
	// Label is displayed instead of Text. If it is empty, nothing is displayed.
	Label string `json:"label,omitempty"`
	// IsSticky marks instructions that a compaction preserves verbatim.
	IsSticky bool `json:"standing,omitempty"`
	// Timestamp, if set, is the time up to which undos and reverts were reported.
	Timestamp time.Time `json:"at,omitzero"`
	// TurnIDs are the snapshot turns that other agents ran for the last prompt.
	TurnIDs []string `json:"turns,omitempty"`
	// IsPlanMode is set if the reminder reports that plan mode started (true) or ended (false).
	IsPlanMode *bool `json:"planMode,omitempty"`
}

// Text is a chunk of the streaming reply.
type Text struct {
	Delta string `json:"delta"`
}

// Reasoning is a chunk of the streaming reply's reasoning.
type Reasoning struct {
	Delta string `json:"delta"`
}

// Activity labels work that emits no other event, such as streaming a long tool
// call. It applies until the next event of another kind.
type Activity struct {
	Label string `json:"label"`
}

// Retry discards the streamed Text and Reasoning before a request is resent.
type Retry struct {
	AttemptNumber int           `json:"attempt"`
	MaxAttempts   int           `json:"of"`
	Delay         time.Duration `json:"waitNs"`
	Cause         string        `json:"cause"`
}

// Reply completes the streaming reply. Its text and reasoning replace the
// deltas, which are not stored.
type Reply struct {
	Message *message.Message `json:"message"`
}

// UserShell is the tool name of commands that the user runs with "!".
const UserShell = "shell"

// ToolStart reports a prepared call. It is emitted again, with the same ID, if
// the call is amended or prepared again.
type ToolStart struct {
	ID     string          `json:"id"`
	Intent toolcall.Intent `json:"intent"`
}

// ToolOutput is a chunk of a call's live output. Queue may drop old chunks.
type ToolOutput struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// ToolEnd reports a call's result. No ToolStart precedes it if Prepare failed.
type ToolEnd struct {
	ID       string          `json:"id"`
	Tool     string          `json:"tool"`
	Status   Status          `json:"status"`
	Result   toolcall.Result `json:"result"`
	Duration time.Duration   `json:"tookNs,omitempty"`
	// Rules are the allow rules that would have permitted an Unapproved call.
	Rules []string `json:"rules,omitempty"`
}

// Status is the final state of a call.
type Status string

// The values of Status.
const (
	Succeeded  Status = "ok"
	Failed     Status = "failed"
	Rejected   Status = "rejected"   // the user rejected the call
	Denied     Status = "denied"     // the permission mode or a deny rule forbids the call
	Unapproved Status = "unapproved" // the call needed approval in a non-interactive session
	Canceled   Status = "interrupted"
)

// Usage reports the tokens of one request.
type Usage struct {
	message.Usage
	// ContextTokens is the conversation's size, or zero for a one-shot request.
	ContextTokens int `json:"context,omitempty"`
}

// Notice is a message for the user that is not sent to the model.
type Notice struct {
	Text      string `json:"text"`
	IsWarning bool   `json:"warning,omitempty"`
}

// Compaction shortens the model's history. The transcript is unchanged.
type Compaction struct {
	// ID identifies the checkpoint before the compaction, for Rewind.
	ID string `json:"id"`
	// MessageCount is the number of leading messages that are compacted.
	MessageCount int `json:"upto"`
	// Summary replaces the compacted messages. If it is empty, the messages are
	// kept and their tool results are truncated.
	Summary string `json:"summary,omitempty"`
	// PreservedPrompts are the compacted user messages that are kept verbatim.
	PreservedPrompts []string `json:"kept,omitempty"`
	// MaxResultBytes, if set, is the byte limit of tool results after MessageCount.
	MaxResultBytes int `json:"cap,omitempty"`
	TokensBefore   int `json:"before"`
	TokensAfter    int `json:"after"`
}

// Rewind restores the state before the Prompt or Compaction with that ID.
type Rewind struct {
	ID        string    `json:"id"`
	Timestamp time.Time `json:"at,omitzero"`
	// TurnIDs are the snapshot turns whose file changes the rewind undid.
	TurnIDs []string `json:"turns,omitempty"`
}

// Redo cancels the latest Rewind with the same ID. [ResolveRedos] removes both
// events from a stored session, so consumers need not handle Redo.
type Redo struct {
	ID string `json:"id"`
}

// Nested wraps an event of the subagent that tool call ID started. See [Nest].
type Nested struct {
	ID    string
	Agent string
	Event Event
}

// Nest wraps e for the parent agent, unless e is an Approval or a Question.
func Nest(id, agent string, e Event) Event {
	switch e.(type) {
	case Approval, Question:
		return e
	}
	return Nested{id, agent, e}
}

// Unwrap returns e without any Nested wrappers.
func Unwrap(e Event) Event {
	for {
		nestedEvent, ok := e.(Nested)
		if !ok {
			return e
		}
		e = nestedEvent.Event
	}
}

// Done ends a turn.
type Done struct {
	Outcome Outcome `json:"outcome"`
	// Answer is the model's last message.
	Answer string `json:"answer,omitempty"`
	// Cause explains every outcome except Answered, and names the next step.
	Cause string `json:"cause,omitempty"`
	// Usage is the turn's total, including subagents and summaries.
	Usage message.Usage `json:"usage"`
	// UnapprovedCount is the number of calls with the status Unapproved.
	UnapprovedCount int           `json:"unapproved,omitempty"`
	Duration        time.Duration `json:"tookNs,omitempty"`
}

// Outcome is the reason why a turn ended.
type Outcome string

// The values of Outcome.
const (
	Answered    Outcome = "answered"
	Interrupted Outcome = "interrupted"
	Errored     Outcome = "error"
	StepLimit   Outcome = "step_limit"
	CostLimit   Outcome = "cost_limit"
	Truncated   Outcome = "truncated" // the reply is incomplete even after continuation; Done.Answer has the partial text
	Repetition  Outcome = "repetition"
)

func (Prompt) Kind() string     { return "prompt" }
func (Reminder) Kind() string   { return "reminder" }
func (Text) Kind() string       { return "text" }
func (Reasoning) Kind() string  { return "reasoning" }
func (Activity) Kind() string   { return "activity" }
func (Retry) Kind() string      { return "retry" }
func (Reply) Kind() string      { return "reply" }
func (ToolStart) Kind() string  { return "tool_start" }
func (ToolOutput) Kind() string { return "tool_output" }
func (ToolEnd) Kind() string    { return "tool_end" }
func (Usage) Kind() string      { return "usage" }
func (Notice) Kind() string     { return "notice" }
func (Compaction) Kind() string { return "compaction" }
func (Rewind) Kind() string     { return "rewind" }
func (Redo) Kind() string       { return "redo" }
func (Nested) Kind() string     { return "nested" }
func (Done) Kind() string       { return "done" }
