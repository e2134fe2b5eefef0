// Package mockmodel is a scripted model for tests, benchmarks and the demo.
package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"gantry/agent/llm"
	"gantry/agent/message"
)

// Script returns the reply to a request. It may be called concurrently.
type Script func(llm.Request) Step

// Step is one scripted reply.
type Step struct {
	// PromptFilter selects requests whose system prompt or first message has it.
	PromptFilter string `json:"when"`
	Reasoning    string `json:"reasoning"`
	Text         string `json:"text"`
	Calls        []Call `json:"calls"`
	// IsTruncated simulates reaching the output limit.
	IsTruncated bool `json:"cut"`
	// HTTPStatus, if set, rejects the request with Text as the error message.
	HTTPStatus int `json:"status"`
	// ShouldKeepOpen blocks after the text until the client cancels the request.
	ShouldKeepOpen bool `json:"hang"`
	// Delay precedes the reply, and ChunkInterval separates its chunks.
	Delay         time.Duration `json:"-"`
	ChunkInterval time.Duration `json:"-"`
}

// Call is a scripted tool call.
type Call struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// NewTextStep returns a text reply, which ends the turn.
func NewTextStep(text string) Step { return Step{Text: text} }

// NewCallStep returns a reply with one tool call.
func NewCallStep(toolName string, namesAndValues ...string) Step {
	return Step{Calls: []Call{NewCall(toolName, namesAndValues...)}}
}

// NewCall returns a tool call with string arguments.
func NewCall(name string, namesAndValues ...string) Call {
	args := map[string]string{}
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		args[namesAndValues[i]] = namesAndValues[i+1]
	}
	data, _ := json.Marshal(args) // encoding strings cannot fail
	return Call{name, data}
}

// NewSequence returns a Script that replies with the first unused step whose
// PromptFilter matches, and with HTTP 400 if there is none.
func NewSequence(steps ...Step) Script {
	var mu sync.Mutex
	steps = slices.Clone(steps)
	return func(req llm.Request) Step {
		mu.Lock()
		defer mu.Unlock()
		i := slices.IndexFunc(steps, func(s Step) bool {
			return strings.Contains(req.SystemPrompt, s.PromptFilter) || strings.Contains(req.Messages[0].Text, s.PromptFilter)
		})
		if i < 0 {
			return Step{HTTPStatus: 400, Text: "the script has no more replies"}
		}
		step := steps[i]
		steps = slices.Delete(steps, i, i+1)
		return step
	}
}

// GetLastMessageText returns the text of the last message in req.
func GetLastMessageText(req llm.Request) string {
	if len(req.Messages) == 0 {
		return ""
	}
	return req.Messages[len(req.Messages)-1].Text
}

// CountTokens returns the size of req at four bytes per token.
func CountTokens(req llm.Request) int {
	byteCount := len(req.SystemPrompt)
	for _, tool := range req.Tools {
		byteCount += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range req.Messages {
		byteCount += 16 + len(m.Text)
		for _, call := range m.Calls {
			byteCount += len(call.Name) + len(call.Arguments)
		}
	}
	return byteCount / 4
}

// validateCallPairing enforces the rule of real providers: every call is
// directly followed by its result, in order, and every result has a call.
func validateCallPairing(req llm.Request) error {
	var pendingCalls []message.Call
	for _, m := range append(slices.Clip(req.Messages), &message.Message{}) { // the appended empty message triggers the check for a missing final result
		switch {
		case m.Role == message.Tool && (len(pendingCalls) == 0 || pendingCalls[0].ID != m.CallID):
			return fmt.Errorf("tool result %q has no matching call", m.CallID)
		case m.Role == message.Tool:
			pendingCalls = pendingCalls[1:]
		case len(pendingCalls) > 0:
			return fmt.Errorf("the call %q must be followed by tool messages", pendingCalls[0].ID)
		default:
			pendingCalls = m.Calls
		}
	}
	return nil
}

// streamDeltas reports the reasoning and text in chunks until ctx is canceled.
func (s Step) streamDeltas(ctx context.Context, reportDelta func(llm.Delta)) error {
	sleepWithContext(ctx, s.Delay)
	s.sendChunks(ctx, s.Reasoning, func(chunk string) { reportDelta(llm.Delta{Reasoning: chunk}) })
	s.sendChunks(ctx, s.Text, func(chunk string) { reportDelta(llm.Delta{Text: chunk}) })
	if s.ShouldKeepOpen {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s Step) sendChunks(ctx context.Context, text string, sendChunk func(string)) {
	for text != "" && ctx.Err() == nil {
		n := min(8, len(text))
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		sendChunk(strings.Clone(text[:n]))
		text = text[n:]
		sleepWithContext(ctx, s.ChunkInterval)
	}
}

func sleepWithContext(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
}
