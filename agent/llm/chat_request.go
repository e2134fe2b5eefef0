package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"gantry/agent/message"
)

// chatAdapter implements the Chat Completions API, with provider quirks.
type chatAdapter struct {
	providerQuirks
	model string
}

const ephemeralCacheControl = `{"type":"ephemeral"}`

func (a chatAdapter) writeRequest(b *requestBuilder) {
	if !a.rejectsStreamOptions {
		b.setOptionalField("stream_options", jsontext.Value(`{"include_usage":true}`))
	}
	if b.maxOutputTokens > 0 {
		name, alternativeName := "max_tokens", "max_completion_tokens"
		if a.outputLimitField == alternativeName {
			name, alternativeName = alternativeName, name
		}
		if !b.useOptionalField(name) {
			name = alternativeName
		}
		b.setField(name, b.maxOutputTokens)
	}
	b.setCacheKeyField(a.cacheKeyField)
	switch {
	case a.acceptsOpenRouterFields:
		a.writeOpenRouterFields(b)
	case b.effort == "none" && a.disableReasoningField != "":
		b.setOptionalField(a.disableReasoningField, jsontext.Value(a.disableReasoningJSON))
	case b.effort != "":
		b.setOptionalField("reasoning_effort", b.effort)
	}
	b.setTools("none", func(tool Tool) toolDefinition {
		function := toolDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.getParameterSchema()}
		if a.requiresSimpleSchemas {
			function.Parameters = simplifySchema(function.Parameters)
		}
		return toolDefinition{Type: "function", Function: &function}
	})
	var messages []wireMessage[string]
	if b.systemPrompt != "" {
		messages = append(messages, wireMessage[string]{Role: "system", Content: b.systemPrompt})
	}
	b.setField("messages", messages)
}

func (a chatAdapter) writeOpenRouterFields(b *requestBuilder) {
	if b.effort != "" {
		b.setOptionalField("reasoning", reasoningOptions{Effort: b.effort})
	}
	if b.cacheKey != "" {
		b.setOptionalField("session_id", b.cacheKey)
	}
	if strings.Contains(a.model, "anthropic/") {
		b.setOptionalField("cache_control", jsontext.Value(ephemeralCacheControl))
	}
}

type reasoningOptions struct {
	Effort  string `json:"effort,omitzero"`
	Summary string `json:"summary,omitzero"`
}

type chatPart struct {
	Type     string     `json:"type"`
	Text     string     `json:"text,omitzero"`
	Thinking []chatPart `json:"thinking,omitzero"`
	Image    chatImage  `json:"image_url,omitzero"`
}

type chatImage struct {
	URL string `json:"url"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content,omitzero"`
}

func (a chatAdapter) writeExchange(items *itemList, turn exchange) {
	if turn.reply != nil {
		items.addEncodedItem(a.encodeAssistantMessage(turn))
	}
	// Tool messages accept only text, so their images follow in a user message.
	var images []message.Image
	for _, result := range turn.results {
		items.addItem(wireMessage[string]{"tool", result.Text, result.CallID})
		images = append(images, result.Images...)
	}
	if (a.requiresReplyAfterResults || turn.requiresAlternatingRoles) && len(turn.results) > 0 && len(images)+len(turn.prompts) > 0 {
		items.addItem(wireMessage[string]{Role: "assistant", Content: "I have the results."})
	}
	prompts := prependResultImages(images, turn.prompts)
	if turn.requiresAlternatingRoles && len(prompts) > 1 {
		prompts = []message.Message{mergeMessages(prompts)}
	}
	for _, prompt := range prompts {
		addChatUserMessage(items, prompt)
	}
}

func addChatUserMessage(items *itemList, m message.Message) {
	if len(m.Images) == 0 {
		items.addItem(wireMessage[string]{Role: "user", Content: m.Text})
		return
	}
	parts := []chatPart{{Type: "text", Text: m.Text}}
	for _, image := range m.Images {
		parts = append(parts, chatPart{Type: "image_url", Image: chatImage{formatDataURL(image)}})
	}
	items.addItem(wireMessage[[]chatPart]{Role: "user", Content: parts})
}

func (a chatAdapter) encodeAssistantMessage(turn exchange) jsontext.Value {
	b := newObjectBuilder()
	b.setField("role", "assistant")
	text, reasoning := turn.reply.Text, ""
	requiredField := a.requiredReasoningField
	switch turn.reasoningReplay {
	case replayAlways:
		requiredField = "reasoning_content"
	case replayNever:
		requiredField, turn.replay.ReasoningField = "", ""
	}
	if turn.replay.ReasoningField != "" {
		reasoning = turn.reply.Reasoning
	}
	hasText := strings.TrimSpace(text) != ""
	isReasoningInContent := reasoning != "" && (a.sendsReasoningAsContent || turn.replay.ReasoningField == contentField)
	if isReasoningInContent {
		parts := []chatPart{{Type: "thinking", Thinking: []chatPart{{Type: "text", Text: reasoning}}}}
		if hasText {
			parts = append(parts, chatPart{Type: "text", Text: text})
		}
		b.setField("content", parts)
	} else if hasText {
		b.setField("content", text)
	}
	if requiredField != "" || reasoning != "" && !isReasoningInContent {
		b.setField(cmp.Or(requiredField, turn.replay.ReasoningField), reasoning)
	}
	if turn.replay.ReasoningDetails != nil {
		b.setField("reasoning_details", turn.replay.ReasoningDetails)
	}
	if len(turn.calls) > 0 {
		b.setField("tool_calls", a.buildToolCalls(turn))
	}
	return b.buildObject()
}

func (a chatAdapter) buildToolCalls(turn exchange) []chatCall {
	calls := make([]chatCall, len(turn.calls))
	for i, call := range turn.calls {
		calls[i].ID, calls[i].Type = call.ID, "function"
		calls[i].Function.Name, calls[i].Function.Arguments = call.Name, call.Arguments
		if i < len(turn.replay.ExtraContents) && hasJSONValue(turn.replay.ExtraContents[i]) {
			calls[i].ExtraContent = turn.replay.ExtraContents[i]
		}
	}
	if a.requiresThoughtSignature && calls[0].ExtraContent == nil {
		// Google documents this placeholder signature for calls that another model
		// generated.
		calls[0].ExtraContent = jsontext.Value(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
	return calls
}
