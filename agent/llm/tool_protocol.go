package llm

import (
	"cmp"
	"strings"

	"gantry/agent/llm/react"
	"gantry/agent/message"
)

// maxCorrections limits the retries for malformed tool calls in one request.
const maxCorrections = 3

func buildReActSystemPrompt(systemPrompt string, tools []Tool) string {
	reactTools := make([]react.Tool, len(tools))
	for i, t := range tools {
		reactTools[i] = react.Tool{Name: t.Name, Description: t.Description, Schema: t.getParameterSchema()}
	}
	return strings.TrimSpace(systemPrompt + paragraphBreak + react.BuildPrompt(reactTools))
}

// applyToolProtocol returns the exchanges to encode for turn. In ReAct, each
// call becomes a text exchange, and roles strictly alternate, as the chat
// templates of models without tool calling require.
func (o encodingOptions) applyToolProtocol(turn exchange) []exchange {
	if !o.usesReAct {
		turn.requiresAlternatingRoles = o.requiresAlternatingRoles
		return []exchange{turn}
	}
	var steps []exchange
	for i, call := range turn.calls {
		thought := ""
		if i == 0 {
			thought = cmp.Or(turn.replay.Thought, turn.reply.Text)
		}
		step := newTextExchange(react.FormatAction(thought, call.Name, call.Arguments), react.FormatObservation(turn.results[i].Text))
		step.prompts[0].Images = turn.results[i].Images
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		steps = []exchange{{}}
		if turn.reply != nil {
			steps[0].reply = &message.Message{Text: react.FormatAnswer(turn.replay.Thought, turn.reply.Text)}
		}
	}
	lastStep := &steps[len(steps)-1]
	if prompts := append(lastStep.prompts, turn.prompts...); len(prompts) > 0 {
		lastStep.prompts = []message.Message{mergeMessages(prompts)}
	}
	return steps
}

func newTextExchange(reply, response string) exchange {
	return exchange{reply: &message.Message{Text: reply}, prompts: []message.Message{{Text: response}}}
}

func mergeMessages(messages []message.Message) message.Message {
	var texts []string
	var images []message.Image
	for _, m := range messages {
		texts, images = append(texts, m.Text), append(images, m.Images...)
	}
	return message.Message{Text: strings.Join(texts, paragraphBreak), Images: images}
}

// validateReply returns a kindMalformedCall error for an unusable reply.
func (r *requestState) validateReply(a *attempt) error {
	m := a.reply.Message
	isLastAttempt := len(r.corrections) >= maxCorrections
	errorText := ""
	switch {
	case len(r.Tools) == 0:
	case !r.ShouldForbidCalls && !a.encoding.usesReAct && len(m.Calls) == 0 && react.ContainsUnparsedCall(m.Text, r.listToolNames()):
		errorText = "the tool call was written as text, so it did not run"
	case a.reply.IsTruncated:
	case r.ShouldForbidCalls:
		hasForbiddenCall := len(m.Calls) > 0 && (!r.sendsToolChoiceNone || a.encoding.usesReAct || strings.TrimSpace(m.Text) == "")
		if !isLastAttempt && (hasForbiddenCall || a.step.ParseError != "") {
			errorText = "no tool may be called now"
		}
	case a.step.ParseError != "" && isLastAttempt && a.step.HasOnlyThought:
		m.Text = a.step.Thought // no corrections remain, so use the thought as the answer
	case a.step.ParseError != "":
		errorText = a.step.ParseError
	}
	if errorText != "" {
		return &requestError{kind: kindMalformedCall, message: errorText}
	}
	for i, call := range m.Calls {
		if a.encoding.usesReAct {
			m.Calls[i].Name = react.ResolveToolName(call.Name, r.listToolNames())
		}
	}
	return nil
}

func (r *requestState) listToolNames() []string {
	names := make([]string, len(r.Tools))
	for i, tool := range r.Tools {
		names[i] = tool.Name
	}
	return names
}

// addCorrection appends a retry prompt. It returns false after maxCorrections.
func (r *requestState) addCorrection(a *attempt, requestErr *requestError, cause string) bool {
	if len(r.corrections) >= maxCorrections {
		return false
	}
	errorText := r.client.provider.sanitizeMessage(requestErr.message)
	r.reportDelta(Delta{Retry: &Retry{AttemptNumber: len(r.corrections) + 1, MaxAttempts: maxCorrections, Cause: cause}})
	replyText := cmp.Or(strings.TrimSpace(a.step.RawText), strings.TrimSpace(a.reply.Message.Text), "(a tool call)")
	prompt := "That failed: " + errorText + ". Make the call again through the tool-calling interface, or answer without one."
	switch {
	case r.ShouldForbidCalls && a.encoding.usesReAct:
		prompt = `No tool may be called now. Start with "Final Answer:".`
	case r.ShouldForbidCalls:
		r.sendsToolChoiceNone = true
		prompt = "No tool may be called now. Answer in text."
	case a.encoding.usesReAct:
		prompt = react.FormatCorrection(errorText)
	case r.client.toolProtocol == "auto" && len(r.corrections) > 0 && requestErr.searchText == "" && a.reply.Message.Text != "":
		r.fallBackToReAct(cause) // repeated unparsed call: the server cannot parse this model's call format
		return true
	}
	r.corrections = append(r.corrections, newTextExchange(replyText, prompt))
	return true
}

// fallBackToReAct switches to ReAct for the lifetime of the Client.
func (r *requestState) fallBackToReAct(cause string) {
	r.corrections = nil
	r.client.updateState(func(state *modelState) { state.capabilities.LacksTools = true })
	r.client.notifyOnce(r.reportDelta, "tools", cause+". Switching to the ReAct protocol, in which calls are text.")
}
