package llm

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"slices"
	"strings"
)

// contentField is the ReasoningField for reasoning received in content parts.
const contentField = "content"

type chatChunk struct {
	Choices [1]struct {
		Delta              chatDelta      `json:"delta"`
		Message            *chatDelta     `json:"message"` // sent by non-streaming servers
		FinishReason       string         `json:"finish_reason"`
		NativeFinishReason string         `json:"native_finish_reason"` // OpenRouter only
		Usage              *chatUsage     `json:"usage"`
		Error              jsontext.Value `json:"error"` // OpenRouter only
	} `json:"choices"`
	Usage         *chatUsage     `json:"usage"`
	Error         jsontext.Value `json:"error"`
	IsError       errorFlag      `json:"object"`
	IsOllama      ollamaFlag     `json:"system_fingerprint"`
	GroqExtension struct {
		Usage *chatUsage     `json:"usage"`
		Error jsontext.Value `json:"error"`
	} `json:"x_groq"`
	Timings struct {
		CachedTokens int `json:"cache_n"`
	} `json:"timings"`
}

// errorFlag and ollamaFlag are true if their JSON field has one specific string
// value. They accept any JSON type, and decode without allocating.
type (
	errorFlag  bool
	ollamaFlag bool
)

func (f *errorFlag) UnmarshalJSON(data []byte) error {
	*f = string(data) == `"error"`
	return nil
}

func (f *ollamaFlag) UnmarshalJSON(data []byte) error {
	*f = string(data) == `"fp_ollama"`
	return nil
}

type chatDelta struct {
	Content          jsontext.Value   `json:"content"` // a string, or an array of parts (Mistral)
	Refusal          string           `json:"refusal"`
	ReasoningContent string           `json:"reasoning_content"`
	Reasoning        string           `json:"reasoning"`
	ReasoningText    string           `json:"reasoning_text"`
	ReasoningDetails []jsontext.Value `json:"reasoning_details"`
	ToolCalls        []chatCallDelta  `json:"tool_calls"`
	ExtraContent     jsontext.Value   `json:"extra_content"`
}

type chatCallDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"` // a string, or an object (Mistral)
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

type chatUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	CacheHitTokens   int `json:"prompt_cache_hit_tokens"`
	NumCachedTokens  int `json:"num_cached_tokens"` // Mistral
	PromptDetails    struct {
		CachedTokens     int `json:"cached_tokens"`
		CacheWriteTokens int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
	Cost        optionalNumber `json:"cost"`
	CostTicks   optionalNumber `json:"cost_in_usd_ticks"`
	IsBYOK      bool           `json:"is_byok"`
	CostDetails struct {
		UpstreamCost optionalNumber `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type chatDecoder struct {
	*responseBuilder
	completionExcludesReasoning bool
	details                     reasoningDetails
	signature                   jsontext.Value // Gemini thought signature received before its call
}

func (a chatAdapter) newDecoder(builder *responseBuilder) eventDecoder {
	return &chatDecoder{responseBuilder: builder, completionExcludesReasoning: a.completionExcludesReasoning}
}

func (d *chatDecoder) decodeEvent(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		d.replay.ReasoningDetails = d.details.encodeEntries()
		// Some servers omit finish_reason. Accept the reply if its calls are complete.
		if d.isFinished || slices.ContainsFunc(d.calls, (*partialCall).hasIncompleteArguments) {
			return true, nil
		}
		d.lacksFinishReason = true
		return true, d.applyFinishReason("stop")
	}
	var chunk chatChunk
	if unmarshalJSON(data, &chunk) != nil {
		return false, newDecodeError(data)
	}
	d.isOllama = d.isOllama || bool(chunk.IsOllama)
	d.recordUsage(cmp.Or(chunk.Usage, chunk.GroqExtension.Usage))
	d.usage.cacheReadTokens = cmp.Or(d.usage.cacheReadTokens, chunk.Timings.CachedTokens)
	switch {
	case hasJSONValue(chunk.Error) || bool(chunk.IsError):
		return false, parseErrorResponse(0, nil, data)
	case hasJSONValue(chunk.GroqExtension.Error):
		return false, parseErrorResponse(0, nil, chunk.GroqExtension.Error)
	}
	choice := &chunk.Choices[0]
	d.recordUsage(choice.Usage)
	if hasJSONValue(choice.Error) {
		return false, parseErrorResponse(0, nil, choice.Error)
	}
	if choice.Message != nil && d.byteCount == 0 {
		choice.Delta = *choice.Message
	}
	d.addDelta(&choice.Delta)
	// OpenRouter reports Gemini's malformed replies with the finish reason "stop".
	if strings.HasPrefix(strings.ToLower(choice.NativeFinishReason), "malformed_") {
		d.isFinished = false
		return false, d.applyFinishReason(choice.NativeFinishReason)
	}
	if choice.FinishReason != "" {
		d.replay.ReasoningDetails = d.details.encodeEntries()
	}
	return false, d.applyFinishReason(choice.FinishReason)
}

// recordUsage overwrites earlier usage, because the counts are cumulative.
func (d *chatDecoder) recordUsage(usage *chatUsage) {
	if usage == nil || usage.PromptTokens+usage.CompletionTokens == 0 {
		return
	}
	d.usage = tokenUsage{
		inputTokens: usage.PromptTokens, outputTokens: usage.CompletionTokens, cacheWriteTokens: usage.PromptDetails.CacheWriteTokens,
		cacheReadTokens: cmp.Or(usage.PromptDetails.CachedTokens, usage.CachedTokens, usage.CacheHitTokens, usage.NumCachedTokens, d.usage.cacheReadTokens),
	}
	if d.completionExcludesReasoning {
		d.usage.outputTokens = max(usage.CompletionTokens+usage.CompletionDetails.ReasoningTokens, usage.TotalTokens-usage.PromptTokens)
	}
	switch {
	case usage.CostTicks.isValid:
		d.usage.reportedCost = new(usage.CostTicks.value / 1e10)
	case usage.Cost.isValid && usage.IsBYOK: // OpenRouter's fee plus the upstream account's charge
		d.usage.reportedCost = new(usage.Cost.value + usage.CostDetails.UpstreamCost.value)
	case usage.Cost.isValid:
		d.usage.reportedCost = &usage.Cost.value
	}
}

func (d *chatDecoder) addDelta(delta *chatDelta) {
	detailsText := d.details.addFragments(delta.ReasoningDetails)
	switch {
	case delta.ReasoningContent != "":
		d.addReasoningFromField("reasoning_content", delta.ReasoningContent)
	case delta.Reasoning != "":
		d.addReasoningFromField("reasoning", delta.Reasoning)
	case delta.ReasoningText != "":
		d.addReasoningFromField("reasoning_text", delta.ReasoningText)
	default:
		d.addReasoning(detailsText)
	}
	if delta.Content.Kind() == jsontext.KindBeginArray {
		d.addContentParts(delta.Content)
	} else {
		d.addContent(unquoteJSON(delta.Content))
	}
	d.addRefusal(delta.Refusal)
	for _, callDelta := range delta.ToolCalls {
		d.addCallDelta(callDelta)
	}
	if hasJSONValue(delta.ExtraContent) {
		d.signature = delta.ExtraContent
	}
	if d.signature != nil && len(d.calls) > 0 && d.calls[0].extraContent == nil {
		d.calls[0].extraContent = d.signature
	}
}

func (d *chatDecoder) addReasoningFromField(field, text string) {
	d.replay.ReasoningField = cmp.Or(d.replay.ReasoningField, field)
	d.addReasoning(text)
}

func (d *chatDecoder) addContentParts(content jsontext.Value) {
	var parts []chatPart
	_ = jsonv1.Unmarshal(content, &parts) // unlike v2, continues after a part of another shape
	for _, part := range parts {
		for _, thoughtPart := range part.Thinking {
			d.addReasoningFromField(contentField, thoughtPart.Text)
		}
		d.addContent(part.Text)
	}
}

func (d *chatDecoder) addCallDelta(delta chatCallDelta) {
	if delta.ID == "null" {
		delta.ID = ""
	}
	name, arguments := delta.Function.Name, unquoteJSON(delta.Function.Arguments)
	call := d.findCallForDelta(delta)
	if call != nil {
		if delta.ID != "" && delta.ID == call.id && arguments == call.arguments.String() && isJSONObject(arguments) {
			arguments = "" // duplicate of the complete call
		}
		if call.isFollowedByNewCall(name, arguments) {
			name, call = cmp.Or(name, call.name), nil
		}
	}
	if call == nil {
		if name == "" && arguments == "" && delta.ID == "" {
			if hasJSONValue(delta.ExtraContent) {
				d.signature = delta.ExtraContent
			}
			return
		}
		call = d.startCall(delta.ID, name, *cmp.Or(delta.Index, new(-1)))
	} else {
		call.hasRepeatedName = name != ""
	}
	call.name, call.id = cmp.Or(call.name, name), cmp.Or(call.id, delta.ID)
	d.addArguments(call, arguments)
	if hasJSONValue(delta.ExtraContent) {
		call.extraContent = delta.ExtraContent
	}
}

// findCallForDelta returns the call that delta extends, or nil for a new call.
func (d *chatDecoder) findCallForDelta(delta chatCallDelta) *partialCall {
	if len(d.calls) == 0 {
		return nil
	}
	hasName, call := delta.Function.Name != "", d.calls[len(d.calls)-1]
	if delta.Index != nil && *delta.Index >= 0 {
		if indexedCall := d.findCallByIndex(*delta.Index); indexedCall != nil {
			call = indexedCall
		} else if hasName || delta.ID != "" && delta.ID != call.id {
			return nil
		}
	}
	if delta.ID == "" || delta.ID == call.id {
		return call
	}
	if i := slices.IndexFunc(d.calls, func(c *partialCall) bool { return c.id == delta.ID }); i >= 0 {
		return d.calls[i]
	}
	if hasName && call.name != "" {
		return nil
	}
	return call // some servers assign a new ID to every delta
}

// isFollowedByNewCall reports whether a delta with name and arguments starts a
// new call, whatever its ID and index. That is the case if name differs from
// c.name, or if the name is repeated and arguments opens a second JSON object.
func (c *partialCall) isFollowedByNewCall(name, arguments string) bool {
	if name != "" && c.name != "" && c.name != name {
		return true
	}
	return (name != "" || c.hasRepeatedName) && strings.HasPrefix(strings.TrimSpace(arguments), "{") && isJSONObject(c.arguments.String())
}

func (c *partialCall) hasIncompleteArguments() bool {
	return c.arguments.Len() > 0 && !isValidJSON(jsontext.Value(c.arguments.String()))
}
