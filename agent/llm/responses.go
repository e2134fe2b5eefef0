package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
)

// responsesAdapter implements OpenAI's Responses API without server-side state.
type responsesAdapter struct{}

func (responsesAdapter) writeRequest(b *requestBuilder) {
	b.setField("store", false)
	if b.maxOutputTokens > 0 {
		b.setField("max_output_tokens", max(b.maxOutputTokens, 16))
	}
	b.setCacheKeyField("prompt_cache_key")
	if b.capabilities.Thinking != thinkingUnsupported {
		var options reasoningOptions
		if b.useOptionalField("reasoning.summary") {
			options.Summary = "auto"
		}
		if b.effort != "" && b.useOptionalField("reasoning.effort") {
			options.Effort = b.effort
		}
		if options != (reasoningOptions{}) {
			b.setOptionalField("reasoning", options)
		}
		b.setOptionalField("include", []string{"reasoning.encrypted_content"})
	}
	if b.systemPrompt != "" {
		b.setField("instructions", b.systemPrompt)
	}
	b.setTools("none", func(tool Tool) toolDefinition {
		// If strict is omitted, the API makes every parameter required.
		return toolDefinition{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: tool.getParameterSchema(), Strict: new(false)}
	})
	b.setField("input", []jsontext.Value{})
}

type responsesPart struct {
	Type        string           `json:"type"`
	Annotations []jsontext.Value `json:"annotations,omitzero"`
	Text        string           `json:"text,omitzero"`
	ImageURL    string           `json:"image_url,omitzero"`
}

type responsesItem struct {
	Type             string         `json:"type"`
	ID               string         `json:"id,omitzero"`
	Role             string         `json:"role,omitzero"`
	Status           string         `json:"status,omitzero"`
	Phase            string         `json:"phase,omitzero"`
	Content          jsontext.Value `json:"content,omitzero"`
	CallID           string         `json:"call_id,omitzero"`
	Name             string         `json:"name,omitzero"`
	Arguments        string         `json:"arguments,omitzero"`
	Output           jsontext.Value `json:"output,omitzero"`
	EncryptedContent string         `json:"encrypted_content,omitzero"`
	Summary          jsontext.Value `json:"summary,omitzero"`
}

func (responsesAdapter) writeExchange(items *itemList, turn exchange) {
	for _, item := range turn.listReplyItems() {
		switch {
		case item.RawItem != nil:
			items.addEncodedItem(item.RawItem)
		case item.IsCall:
			items.addItem(responsesItem{Type: "function_call", ID: item.ID, Status: "completed", CallID: item.call.ID, Name: item.call.Name, Arguments: item.call.Arguments})
		case item.ID == "":
			items.addItem(responsesItem{Type: "message", Role: "assistant", Phase: item.Phase, Content: marshalJSON(item.text)})
		default:
			content := marshalJSON([]responsesPart{{Type: "output_text", Annotations: []jsontext.Value{}, Text: item.text}})
			items.addItem(responsesItem{Type: "message", Role: "assistant", ID: item.ID, Status: "completed", Phase: item.Phase, Content: content})
		}
	}
	for _, result := range turn.results {
		items.addItem(responsesItem{Type: "function_call_output", CallID: result.CallID, Output: encodeResponsesContent(result)})
	}
	for _, prompt := range turn.prompts {
		items.addItem(responsesItem{Type: "message", Role: "user", Content: encodeResponsesContent(prompt)})
	}
}

func encodeResponsesContent(m message.Message) jsontext.Value {
	if len(m.Images) == 0 {
		return marshalJSON(m.Text)
	}
	parts := []responsesPart{{Type: "input_text", Text: m.Text}}
	for _, image := range m.Images {
		parts = append(parts, responsesPart{Type: "input_image", ImageURL: formatDataURL(image)})
	}
	return marshalJSON(parts)
}

type responsesEvent struct {
	Type     string         `json:"type"`
	Delta    string         `json:"delta"`
	Index    int            `json:"output_index"`
	Item     responsesItem  `json:"item"`
	Error    jsontext.Value `json:"error"`
	Response struct {
		Status            string         `json:"status"`
		Error             jsontext.Value `json:"error"`
		Output            jsontext.Value `json:"output"`
		IncompleteDetails struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
		Usage struct {
			Input   int `json:"input_tokens"`
			Output  int `json:"output_tokens"`
			Details struct {
				CacheReadTokens  int `json:"cached_tokens"`
				CacheWriteTokens int `json:"cache_write_tokens"`
			} `json:"input_tokens_details"`
		} `json:"usage"`
	} `json:"response"`
}

type responsesDecoder struct {
	*responseBuilder
	completedTextBytes int
	hasTextDeltas      bool                  // whether the current item has received a text delta
	unencryptedItems   map[int]responsesItem // reasoning without ciphertext, by index in replay.Parts
}

func (responsesAdapter) newDecoder(builder *responseBuilder) eventDecoder {
	return &responsesDecoder{responseBuilder: builder, unencryptedItems: map[int]responsesItem{}}
}

func (d *responsesDecoder) decodeEvent(data []byte) (bool, error) {
	var event responsesEvent
	if unmarshalJSON(data, &event) != nil {
		return false, newDecodeError(data)
	}
	switch event.Type {
	case "response.output_text.delta":
		d.addText(event.Delta)
	case "response.refusal.delta":
		d.addRefusal(event.Delta)
	case "response.reasoning_summary_part.added":
		d.startReasoningParagraph()
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.addReasoning(event.Delta)
	case "response.output_item.added":
		if event.Item.Type != "message" {
			d.bufferedItemCount++
		}
		if event.Item.Type == "function_call" {
			d.startCall(event.Item.CallID, event.Item.Name, event.Index).isOpen = true
		}
	case "response.function_call_arguments.delta":
		if call := d.findCallByIndex(event.Index); call != nil {
			d.addArguments(call, event.Delta)
		}
	case "response.output_item.done":
		if event.Item.Type != "message" {
			d.bufferedItemCount = max(d.bufferedItemCount-1, 0)
		}
		d.finishItem(event.Index, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		return true, d.finishResponse(&event)
	default:
		if event.Type == "error" || hasJSONValue(event.Error) {
			return false, parseErrorResponse(0, nil, data)
		}
	}
	return false, nil
}

func (d *responsesDecoder) addText(s string) {
	if !d.hasTextDeltas && d.completedTextBytes > 0 {
		d.addContent(paragraphBreak)
	}
	d.hasTextDeltas = true
	d.addContent(s)
}

// finishItem records a completed output item. The content of item takes
// precedence over its deltas, whose ciphertext may be partial.
func (d *responsesDecoder) finishItem(index int, item responsesItem) {
	switch item.Type {
	case "reasoning":
		if item.EncryptedContent == "" {
			d.unencryptedItems[len(d.replay.Parts)] = item
		}
		d.addOpaqueItem(encodeReasoningItem(item))
	case "function_call":
		call := d.findCallByIndex(index)
		if call == nil || call.id != "" && call.id != item.CallID {
			call = d.startCall(item.CallID, item.Name, index)
		}
		call.id, call.name, call.isOpen = item.CallID, item.Name, false
		call.arguments.Reset()
		d.addArguments(call, item.Arguments)
		d.replay.Parts = append(d.replay.Parts, replayPart{IsCall: true, ID: item.ID})
	case "message":
		if !d.hasTextDeltas && d.refusalText.Len() == 0 {
			for _, content := range gjson.ParseBytes(item.Content).Array() {
				d.addText(content.Get("text").String())
				d.addRefusal(content.Get("refusal").String())
			}
		}
		d.replay.Parts = append(d.replay.Parts, replayPart{TextBytes: d.text.Len() - d.completedTextBytes, ID: item.ID, Phase: item.Phase})
		d.completedTextBytes, d.hasTextDeltas = d.text.Len(), false
	}
}

func encodeReasoningItem(item responsesItem) jsontext.Value {
	if !hasJSONValue(item.Summary) {
		item.Summary = jsontext.Value("[]")
	}
	return marshalJSON(responsesItem{Type: item.Type, ID: item.ID, Summary: item.Summary, EncryptedContent: item.EncryptedContent})
}

// addFinalCiphertext copies the ciphertext of each of d.unencryptedItems from
// the final response's output, because Azure may send it only there. It reports
// whether every reasoning item now has ciphertext.
func (d *responsesDecoder) addFinalCiphertext(output jsontext.Value) bool {
	for partIndex, item := range d.unencryptedItems {
		for _, finalItem := range gjson.ParseBytes(output).Array() {
			if finalItem.Get("id").String() == item.ID {
				item.EncryptedContent = finalItem.Get("encrypted_content").String()
			}
		}
		if item.EncryptedContent == "" {
			return false
		}
		d.replay.Parts[partIndex].RawItem = encodeReasoningItem(item)
	}
	return true
}

func (d *responsesDecoder) finishResponse(event *responsesEvent) error {
	usage := event.Response.Usage
	d.usage = tokenUsage{inputTokens: usage.Input, outputTokens: usage.Output, cacheReadTokens: usage.Details.CacheReadTokens, cacheWriteTokens: usage.Details.CacheWriteTokens}
	if event.Type == "response.failed" || event.Response.Status == "failed" {
		return parseErrorResponse(0, nil, event.Response.Error)
	}
	if !d.addFinalCiphertext(event.Response.Output) { // the API rejects an item ID without the associated reasoning item
		d.replay.Parts = slices.DeleteFunc(d.replay.Parts, func(p replayPart) bool { return p.RawItem != nil })
		for i := range d.replay.Parts {
			d.replay.Parts[i].ID = ""
		}
	}
	d.isTruncated = event.Type == "response.incomplete" || event.Response.Status == "incomplete"
	if !d.isTruncated && slices.ContainsFunc(d.calls, func(call *partialCall) bool { return call.isOpen && !isJSONObject(call.arguments.String()) }) {
		return &requestError{kind: kindTransient, message: "the response completed with an unfinished tool call"}
	}
	return d.applyFinishReason(cmp.Or(event.Response.IncompleteDetails.Reason, event.Response.Status, "completed"))
}
