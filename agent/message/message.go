// Package message defines provider-independent conversation messages.
package message

import "encoding/json"

// Role identifies the author of a message.
type Role string

// The values of Role. The system prompt is a separate field of a request.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of a conversation. It is immutable, shared by pointer,
// and stored in sessions as JSON.
type Message struct {
	Role   Role    `json:"role"`
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`

	// Fields of an assistant message.
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	Model     string `json:"origin,omitempty"` // the model that generated the message, as PROVIDER/ID
	// ProviderData must be sent back to Model verbatim, such as signed reasoning.
	// Only package llm reads it.
	ProviderData json.RawMessage `json:"replay,omitempty"`

	// Fields of a tool message.
	CallID    string `json:"callId,omitempty"`
	IsFailure bool   `json:"failed,omitempty"`
}

// Call is a model's request to run a tool.
type Call struct {
	ID        string `json:"id"` // unique within the conversation
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // raw model output, which may be invalid JSON
}

// Image is an encoded image for the model.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// Usage counts the tokens of one or more requests, and their cost.
type Usage struct {
	InputTokens  int     `json:"input"` // input tokens, including Cached
	CachedTokens int     `json:"cached,omitempty"`
	OutputTokens int     `json:"output"` // output tokens, including reasoning
	Cost         float64 `json:"cost"`   // in US dollars
	// HasUnpricedTokens is true if Cost excludes tokens whose price is unknown.
	HasUnpricedTokens bool `json:"unpriced,omitempty"`
}

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.CachedTokens + v.CachedTokens, u.OutputTokens + v.OutputTokens, u.Cost + v.Cost, u.HasUnpricedTokens || v.HasUnpricedTokens}
}

// ContextUsage breaks the next request down into estimated token counts.
type ContextUsage struct {
	ContextWindow, TotalTokens                                                               int // ContextWindow is zero if unknown
	SystemTokens, ToolSchemaTokens, PromptTokens, AnswerTokens, CallTokens, ToolOutputTokens int
}
