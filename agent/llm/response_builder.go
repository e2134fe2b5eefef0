package llm

import (
	"encoding/json/jsontext"
	"strings"

	"gantry/agent/llm/react"
	"gantry/agent/message"
)

// responseBuilder accumulates the reply of one attempt, for any API.
type responseBuilder struct {
	text, reasoning         strings.Builder
	calls                   []*partialCall
	replay                  replayData
	usage                   tokenUsage
	isFinished, isTruncated bool
	refusalText             strings.Builder
	lacksFinishReason       bool
	bufferedItemCount       int // the number of unfinished tool calls and reasoning items, in APIs that report their start
	isOllama                bool
	byteCount               int // total size of the model output

	thinkSplitter thinkSplitter
	usesReAct     bool
	parser        *react.Parser // receives no text unless usesReAct is set

	reportDelta                               func(Delta)
	reportedTextBytes, reportedReasoningBytes int
	updatedCall                               *partialCall // the call that changed since the last flushDeltas
}

type partialCall struct {
	id, name        string
	index           int
	arguments       strings.Builder
	hasRepeatedName bool           // the last delta repeated the name
	isOpen          bool           // the Responses API has not yet sent the finished item
	extraContent    jsontext.Value // Gemini thought signature
}

// tokenUsage contains the token counts that a provider reports for an attempt.
type tokenUsage struct {
	inputTokens                       int // includes cacheReadTokens and cacheWriteTokens
	cacheReadTokens, cacheWriteTokens int
	outputTokens                      int
	reportedCost                      *float64 // US dollars; nil if not reported
}

func newResponseBuilder(reportDelta func(Delta), usesReAct bool) *responseBuilder {
	builder := &responseBuilder{reportDelta: reportDelta, usesReAct: usesReAct}
	builder.parser = react.NewParser(func(s string) { builder.reasoning.WriteString(s) }, func(s string) { builder.text.WriteString(s) })
	return builder
}

// addContent appends text that may contain a <think> block or a ReAct action.
func (b *responseBuilder) addContent(s string) {
	b.byteCount += len(s)
	b.appendSplitContent(b.thinkSplitter.splitChunk(s))
}

func (b *responseBuilder) appendSplitContent(thought, text string) {
	b.reasoning.WriteString(thought)
	if b.usesReAct {
		b.parser.Write(text)
	} else {
		b.text.WriteString(text)
	}
}

func (b *responseBuilder) addReasoning(s string) {
	b.byteCount += len(s)
	b.reasoning.WriteString(s)
}

func (b *responseBuilder) startReasoningParagraph() {
	if b.reasoning.Len() > 0 {
		b.addReasoning(paragraphBreak)
	}
}

// addOpaqueItem stores an item that later requests replay verbatim.
func (b *responseBuilder) addOpaqueItem(item jsontext.Value) {
	b.byteCount += len(item)
	b.replay.Parts = append(b.replay.Parts, replayPart{RawItem: item})
}

func (b *responseBuilder) startCall(id, name string, index int) *partialCall {
	const callOverheadBytes = 8 << 10 // makes maxReplyBytes also limit the number of calls
	b.byteCount += callOverheadBytes
	b.updatedCall = &partialCall{id: id, name: name, index: index}
	b.calls = append(b.calls, b.updatedCall)
	return b.updatedCall
}

func (b *responseBuilder) addArguments(c *partialCall, s string) {
	b.byteCount += len(s)
	c.arguments.WriteString(s)
	b.updatedCall = c
}

// findCallByIndex returns the most recent call with the given index, or nil.
func (b *responseBuilder) findCallByIndex(index int) *partialCall {
	for i := len(b.calls) - 1; i >= 0; i-- {
		if b.calls[i].index == index {
			return b.calls[i]
		}
	}
	return nil
}

func (b *responseBuilder) countOutputBytes() int {
	_, actionBytes := b.parser.PendingAction()
	byteCount := b.text.Len() + b.reasoning.Len() + actionBytes + b.parser.IgnoredBytes()
	for _, c := range b.calls {
		byteCount += len(c.name) + c.arguments.Len()
	}
	return byteCount
}

// isStreamingText reports whether reads may be paced. Calls are never delayed.
func (b *responseBuilder) isStreamingText() bool {
	_, actionBytes := b.parser.PendingAction()
	return b.reportedTextBytes+b.reportedReasoningBytes > 0 && len(b.calls) == 0 && actionBytes == 0 && !b.isFinished
}

// hasCompleteAction reports whether discarded output follows a ReAct action.
func (b *responseBuilder) hasCompleteAction() bool { return b.parser.IgnoredBytes() > 0 }

// shouldCancelAfterAction reports whether to cancel the request because the
// model keeps writing after a ReAct action, usually an invented observation. A
// stop sequence would also truncate an answer that contains "Observation:". A
// little trailing output is allowed, so that the usage event still arrives.
func (b *responseBuilder) shouldCancelAfterAction() bool {
	const maxIgnoredBytes = 128
	return b.parser.IgnoredBytes() > maxIgnoredBytes
}

// flushDeltas reports the output received since the previous call.
func (b *responseBuilder) flushDeltas() {
	if unreportedText := b.reasoning.String()[b.reportedReasoningBytes:]; unreportedText != "" {
		b.reportedReasoningBytes += len(unreportedText)
		b.reportDelta(Delta{Reasoning: unreportedText})
	}
	if unreportedText := b.text.String()[b.reportedTextBytes:]; unreportedText != "" {
		b.reportedTextBytes += len(unreportedText)
		b.reportDelta(Delta{Text: unreportedText})
	}
	if c := b.updatedCall; c != nil && c.name != "" {
		b.updatedCall = nil
		b.reportDelta(Delta{ToolName: c.name, ToolArgumentBytes: c.arguments.Len()})
	}
	if name, actionBytes := b.parser.PendingAction(); name != "" {
		b.reportDelta(Delta{ToolName: name, ToolArgumentBytes: actionBytes})
	}
}

// buildMessage finalizes the reply. In ReAct it also returns the parsed step.
func (b *responseBuilder) buildMessage(modelName string) (*message.Message, react.Step) {
	b.appendSplitContent(b.thinkSplitter.flushPendingText())
	step := b.parser.Close()
	b.flushDeltas()
	m := &message.Message{Role: message.Assistant, Model: modelName, Text: b.text.String(), Reasoning: b.reasoning.String()}
	if b.usesReAct {
		m.Text = step.Text
		b.replay = replayData{Thought: step.Thought}
		switch {
		case step.ToolName != "":
			b.addArguments(b.startCall("", step.ToolName, 0), step.Input)
		case b.isTruncated && step.MalformedToolName != "": // handled like a truncated native call
			b.startCall("", step.MalformedToolName, 0)
		case b.isTruncated: // a continuation is appended to this text
			m.Text += step.TrailingSpace
		}
	} else if m.Reasoning == "" {
		m.Reasoning, m.Text = splitUnopenedThink(m.Text)
	}
	for _, c := range b.calls {
		call := message.Call{ID: c.id, Name: c.name, Arguments: escapeControlCharacters(c.arguments.String())}
		if trimmedText := strings.TrimSpace(call.Arguments); trimmedText == "" || trimmedText == "null" {
			call.Arguments = "{}"
		}
		m.Calls = append(m.Calls, call)
	}
	m.ProviderData = b.replay.encodeWithCalls(b.calls)
	return m, step
}

// applyFinishReason marks the reply as finished, or returns the error that
// reason indicates. All APIs use this function, because gateways forward the
// vendor's reason unchanged.
func (b *responseBuilder) applyFinishReason(reason string) error {
	reason = strings.ToLower(reason)
	switch {
	case reason == "":
		return nil
	case strings.Contains(reason, "malformed_function_call"), reason == "unexpected_tool_call":
		return &requestError{kind: kindMalformedCall, message: "the model sent a malformed tool call"}
	case strings.HasPrefix(reason, "malformed_"):
		return &requestError{kind: kindTransient, message: "the reply ended with finish reason " + reason}
	case strings.HasPrefix(reason, "content_filter"):
		return &requestError{kind: kindContentFiltered, message: "the content filter blocked the reply"}
	case reason == "refusal" || b.refusalText.Len() > 0:
		return &requestError{kind: kindContentFiltered, message: strings.TrimSuffix("the model declined to answer: "+b.refusalText.String(), ": ")}
	}
	switch reason {
	case "safety", "recitation", "blocklist", "prohibited_content", "spii", "sensitive", "guardrail_intervened":
		return &requestError{kind: kindContentFiltered, message: "the content filter blocked the reply (" + reason + ")"}
	case "error", "other", "abort", "aborted", "cancelled", "canceled", "timeout", "network_error", "insufficient_system_resource":
		return &requestError{kind: kindTransient, message: "the reply ended with finish reason " + reason}
	case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "pause_turn", "incomplete":
		b.isTruncated = true
	}
	b.isFinished = true
	return nil
}

// addRefusal records a refusal, which is excluded from the reply text.
func (b *responseBuilder) addRefusal(text string) {
	b.byteCount += len(text)
	b.refusalText.WriteString(text)
}
