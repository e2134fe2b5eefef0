// Package llm implements the Chat Completions, Responses and Messages APIs.
// Differences between providers are data. No other package imports a model SDK.
//
// HTTP requests are hand-written, because bodies reuse cached message encodings
// and retries share a rate limiter. Only openai-go's SSE decoder is linked: its
// client accounted for 29 MB of a 68 MB binary and 7 MB of idle memory.
package llm

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"gantry/agent/message"
	"gantry/agent/modelinfo"
)

// Model generates replies. It is safe for concurrent use.
type Model interface {
	// Stream sends req, retries recoverable errors, and passes deltas to
	// reportDelta as they arrive. On error, Reply contains the usage so far and,
	// if ctx was canceled, the partial text without calls.
	Stream(ctx context.Context, req Request, reportDelta func(Delta)) (Reply, error)
	// Info returns the current model information without blocking.
	Info() modelinfo.Info
	// Discover queries the provider for the model's capabilities, once, and returns
	// Info. If the provider does not respond within a short timeout, Info is
	// unchanged.
	Discover(ctx context.Context) modelinfo.Info
}

// Request is the input for one model reply.
type Request struct {
	SystemPrompt string
	// Messages must contain a result for every call, directly after the call.
	Messages []*message.Message
	Tools    []Tool
	// ShouldForbidCalls restricts the reply to text.
	ShouldForbidCalls bool
	// CacheKey is the same for all requests of a conversation.
	CacheKey string
	// MaxOutputTokens limits the reply. Zero uses the model's default.
	MaxOutputTokens int

	// isContinuation means that the reply continues the text of the last assistant message.
	isContinuation bool
}

// Tool is a tool definition sent to the model.
type Tool struct {
	Name        string
	Description string
	Schema      jsontext.Value
}

// Delta is an incremental update to a streaming reply.
type Delta struct {
	Text      string
	Reasoning string
	// ToolName names the call being streamed; ToolArgumentBytes is its argument size so far.
	ToolName          string
	ToolArgumentBytes int
	// Notice is a message for the user, such as a tool protocol change.
	Notice string
	// IsQueued means that the request waits for the provider's rate limiter.
	IsQueued bool
	// Retry invalidates all earlier deltas.
	Retry *Retry
}

// Retry describes the next attempt after a failure.
type Retry struct {
	AttemptNumber, MaxAttempts int
	Delay                      time.Duration
	Cause                      string
}

// Reply is the result of a Request.
type Reply struct {
	Message *message.Message
	// IsTruncated means that the output limit was reached. The calls must not run.
	IsTruncated bool
	// Usage is the sum over all attempts.
	Usage message.Usage
	// ContextTokens is the last attempt's input plus output, or zero if unknown.
	ContextTokens int
}

// ErrContextOverflow indicates a request larger than the context window.
var ErrContextOverflow = errors.New("the conversation exceeds the model's context window")
