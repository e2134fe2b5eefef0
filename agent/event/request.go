package event

import (
	"gantry/tools/patch"
	"gantry/tools/toolcall"
)

// A request is an Approval, a Question, an UndoPreview or a TeamProposal. The
// front end passes its RequestID and the user's Answer to Session.Respond.

// Approval requests permission to run a tool call.
type Approval struct {
	RequestID string          `json:"requestId"`
	CallID    string          `json:"callId"`
	Agent     string          `json:"agent,omitempty"` // empty for the main agent
	Intent    toolcall.Intent `json:"intent"`
	// IsAmendable is true if the answer may select hunks or replace EditableText.
	IsAmendable  bool   `json:"amendable,omitempty"`
	EditableText string `json:"editableText,omitempty"`
	OriginalText string `json:"originalText,omitempty"` // the file content that Intent.Diff applies to
	// AcceptedHunks, if not nil, are the hunks that the user selected before the file changed.
	AcceptedHunks []patch.Hunk `json:"acceptedHunks,omitzero"`
	Reason        string       `json:"reason,omitempty"` // why approval is required
	// HighlightRanges are the byte ranges of Intent.Command that require approval.
	HighlightRanges [][2]int `json:"highlights,omitempty"`
	// SuggestedRules are the narrowest useful rules that would allow the call.
	SuggestedRules []string `json:"suggestedRules,omitempty"`
}

// Question asks the user for Answer.Text: an option, free text, or "" to skip.
type Question struct {
	RequestID string   `json:"requestId"`
	Agent     string   `json:"agent,omitempty"`
	Title     string   `json:"title,omitempty"`
	Text      string   `json:"text"`
	Options   []string `json:"options,omitempty"`
	// IsConfirmation is true for a yes-or-no question, which Answer.IsAllowed answers.
	IsConfirmation bool `json:"confirmation,omitempty"`
	// IsDismissible is true if no task waits for the answer, so Esc means no.
	IsDismissible bool `json:"dismissible,omitempty"`
}

// RequestClosed reports that a request was answered or canceled.
type RequestClosed struct {
	RequestID string `json:"requestId"`
}

// Answer is the response to a request.
type Answer struct {
	// IsAllowed approves a call, a confirmation, an undo or a proposal.
	IsAllowed bool `json:"allow,omitempty"`
	// Text is feedback on a rejection, or the answer to a Question.
	Text string `json:"text,omitempty"`
	// Amendment, if set, modifies the approved call.
	Amendment *toolcall.Amendment `json:"amendment,omitempty"`
	// UndoChoices has one element for each of UndoPreview.Files, or is nil for the defaults.
	UndoChoices []UndoChoice `json:"undoChoices,omitempty"`
}

// Scope is the lifetime of an allow rule.
type Scope string

// The values of Scope.
const (
	ScopeSettings Scope = "settings" // the rule comes from a settings file or a flag
	ScopeProject  Scope = "project"  // the rule is saved for the project in gantry's state directory
	ScopeSession  Scope = "session"
)

func (Approval) Kind() string      { return "approval" }
func (Question) Kind() string      { return "question" }
func (RequestClosed) Kind() string { return "request_closed" }
