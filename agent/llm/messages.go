package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"gantry/agent/message"
	"gantry/config"
)

// messagesAdapter implements Anthropic's Messages API.
type messagesAdapter struct{}

// eagerStreamingField is the tool option that stops the API from buffering each
// call argument until it is complete.
const eagerStreamingField = "eager_input_streaming"

func (a messagesAdapter) writeRequest(b *requestBuilder) {
	b.setField("max_tokens", b.maxOutputTokens)
	a.writeThinkingOptions(b)
	// The top-level cache_control marks the conversation's end, so encoded messages
	// never change. The system prompt's marker caches it across conversations.
	var cacheControl jsontext.Value
	if b.useOptionalField("cache_control") {
		cacheControl = jsontext.Value(ephemeralCacheControl)
		b.shouldMarkLastBlock = b.lacksAutomaticCaching
		if !b.shouldMarkLastBlock {
			b.setField("cache_control", cacheControl)
		}
	}
	if b.systemPrompt != "" {
		b.setField("system", []contentBlock{{Type: "text", Text: b.systemPrompt, CacheControl: cacheControl}})
	}
	streamsInput := len(b.tools) > 0 && b.useOptionalField(eagerStreamingField)
	b.setTools(jsontext.Value(`{"type":"none"}`), func(tool Tool) toolDefinition {
		return toolDefinition{Name: tool.Name, Description: tool.Description, InputSchema: tool.getParameterSchema(), StreamsInput: streamsInput}
	})
	b.setField("messages", []jsontext.Value{})
}

type thinkingOptions struct {
	Type         string `json:"type"`
	Display      string `json:"display,omitzero"`
	BudgetTokens int    `json:"budget_tokens,omitzero"`
}

func (messagesAdapter) writeThinkingOptions(b *requestBuilder) {
	const minBudgetTokens = 1024
	switch {
	case b.effort == "none" && b.usesBetweenTools:
		b.setOptionalField("thinking", thinkingOptions{Type: "between_tools"})
	case b.effort == "none":
		b.setOptionalField("thinking", thinkingOptions{Type: "disabled"})
	case b.capabilities.Thinking == thinkingAdaptive:
		if b.effort != "" && b.useOptionalField("effort") {
			b.setField("output_config", reasoningOptions{Effort: strings.Replace(b.effort, "minimal", "low", 1)})
		}
		b.setOptionalField("thinking", thinkingOptions{Type: "adaptive", Display: "summarized"})
	case b.effort != "" && b.capabilities.Thinking != thinkingUnsupported && b.maxOutputTokens >= 2*minBudgetTokens:
		budgetTokens := min(minBudgetTokens<<max(slices.Index(config.EffortLevels(), b.effort)-1, 0), b.maxOutputTokens/2)
		b.setOptionalField("thinking", thinkingOptions{Type: "enabled", BudgetTokens: budgetTokens})
	}
}

// contentBlock is an element of a message's content array.
type contentBlock struct {
	Type         string         `json:"type"`
	Text         string         `json:"text,omitzero"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
	Source       imageSource    `json:"source,omitzero"`
	ID           string         `json:"id,omitzero"`
	Name         string         `json:"name,omitzero"`
	Input        jsontext.Value `json:"input,omitzero"`
	Thinking     *string        `json:"thinking,omitzero"` // replayed even if empty
	Signature    string         `json:"signature,omitzero"`
	Data         string         `json:"data,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type toolResultBlock struct {
	Type    string         `json:"type"`
	CallID  string         `json:"tool_use_id"`
	Content []contentBlock `json:"content"`
	IsError bool           `json:"is_error,omitzero"`
}

func (messagesAdapter) writeExchange(items *itemList, turn exchange) {
	var replyBlocks []jsontext.Value
	for _, item := range turn.listReplyItems() {
		switch {
		case item.RawItem != nil:
			replyBlocks = append(replyBlocks, item.RawItem)
		case item.IsCall:
			replyBlocks = append(replyBlocks, marshalJSON(contentBlock{Type: "tool_use", ID: item.call.ID, Name: item.call.Name, Input: jsontext.Value(item.call.Arguments)}))
		default:
			replyBlocks = append(replyBlocks, marshalJSON(contentBlock{Type: "text", Text: item.text}))
		}
	}
	if replyBlocks != nil {
		items.addItem(wireMessage[[]jsontext.Value]{Role: "assistant", Content: replyBlocks})
	}
	var results []toolResultBlock
	var errorImages []message.Image // the API accepts only text in an error result
	for _, result := range turn.results {
		if result.IsFailure {
			errorImages = append(errorImages, result.Images...)
			result.Images = nil
		}
		results = append(results, toolResultBlock{"tool_result", result.CallID, buildContentBlocks(result), result.IsFailure})
	}
	if results != nil {
		items.addItem(wireMessage[[]toolResultBlock]{Role: "user", Content: results})
	}
	for _, prompt := range prependResultImages(errorImages, turn.prompts) {
		items.addItem(wireMessage[[]contentBlock]{Role: "user", Content: buildContentBlocks(prompt)})
	}
}

func buildContentBlocks(m message.Message) (blocks []contentBlock) {
	for _, image := range m.Images {
		blocks = append(blocks, contentBlock{Type: "image", Source: imageSource{"base64", image.MediaType, image.Data}})
	}
	return append(blocks, contentBlock{Type: "text", Text: m.Text})
}

type messagesEvent struct {
	Type  string       `json:"type"`
	Index int          `json:"index"`
	Block contentBlock `json:"content_block"`
	Delta struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		Arguments   string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
		StopDetails struct {
			Explanation string `json:"explanation"`
		} `json:"stop_details"`
	} `json:"delta"`
	Message struct {
		Usage messagesUsage `json:"usage"`
	} `json:"message"`
	Usage messagesUsage  `json:"usage"`
	Error jsontext.Value `json:"error"`
}

type messagesUsage struct {
	UncachedTokens   int `json:"input_tokens"` // excludes cache reads and writes
	CacheReadTokens  int `json:"cache_read_input_tokens"`
	CacheWriteTokens int `json:"cache_creation_input_tokens"`
	OutputTokens     int `json:"output_tokens"`
}

type messagesDecoder struct {
	*responseBuilder
	uncachedTokens int
	currentBlock   contentBlock
	blockOffset    int // start of currentBlock in the text or reasoning
}

func (messagesAdapter) newDecoder(builder *responseBuilder) eventDecoder {
	return &messagesDecoder{responseBuilder: builder}
}

func (d *messagesDecoder) decodeEvent(data []byte) (bool, error) {
	var event messagesEvent
	if unmarshalJSON(data, &event) != nil {
		return false, newDecodeError(data)
	}
	if hasJSONValue(event.Error) {
		return false, parseErrorResponse(0, nil, data)
	}
	switch event.Type {
	case "message_start":
		d.recordUsage(event.Message.Usage)
	case "content_block_start":
		d.openBlock(event.Index, event.Block)
	case "content_block_delta":
		d.addContent(event.Delta.Text)
		d.addReasoning(event.Delta.Thinking)
		d.currentBlock.Signature += event.Delta.Signature
		if call := d.findCallByIndex(event.Index); call != nil {
			d.addArguments(call, event.Delta.Arguments)
		}
	case "content_block_stop":
		d.closeBlock(event.Index)
	case "message_delta":
		d.recordUsage(event.Usage)
		if event.Delta.StopReason == "refusal" {
			d.addRefusal(event.Delta.StopDetails.Explanation)
		}
		return false, d.applyFinishReason(event.Delta.StopReason)
	}
	return event.Type == "message_stop", nil
}

func (d *messagesDecoder) openBlock(index int, block contentBlock) {
	d.currentBlock = block
	if block.Type != "text" {
		d.bufferedItemCount = 1
	}
	switch block.Type {
	case "text":
		d.blockOffset = d.text.Len()
		if d.blockOffset > 0 {
			d.addContent(paragraphBreak)
		}
		d.addContent(block.Text)
	case "thinking":
		d.startReasoningParagraph()
		d.blockOffset = d.reasoning.Len()
		d.addReasoning(*cmp.Or(block.Thinking, new("")))
	case "tool_use":
		d.startCall(block.ID, block.Name, index)
	}
}

func (d *messagesDecoder) closeBlock(index int) {
	switch block := d.currentBlock; block.Type {
	case "text":
		d.replay.Parts = append(d.replay.Parts, replayPart{TextBytes: d.text.Len() - d.blockOffset})
	case "thinking":
		if block.Signature != "" {
			d.addOpaqueItem(marshalJSON(contentBlock{Type: block.Type, Thinking: new(d.reasoning.String()[d.blockOffset:]), Signature: block.Signature}))
		}
	case "redacted_thinking":
		d.addOpaqueItem(marshalJSON(contentBlock{Type: block.Type, Data: block.Data}))
	case "tool_use":
		if call := d.findCallByIndex(index); call != nil && call.arguments.Len() == 0 {
			d.addArguments(call, string(block.Input))
		}
		d.replay.Parts = append(d.replay.Parts, replayPart{IsCall: true})
	}
	d.currentBlock, d.bufferedItemCount = contentBlock{}, 0
}

// recordUsage merges cumulative counts; an omitted field keeps its value.
func (d *messagesDecoder) recordUsage(usage messagesUsage) {
	d.uncachedTokens = cmp.Or(usage.UncachedTokens, d.uncachedTokens)
	d.usage.cacheReadTokens = cmp.Or(usage.CacheReadTokens, d.usage.cacheReadTokens)
	d.usage.cacheWriteTokens = cmp.Or(usage.CacheWriteTokens, d.usage.cacheWriteTokens)
	d.usage.outputTokens = cmp.Or(usage.OutputTokens, d.usage.outputTokens)
	d.usage.inputTokens = d.uncachedTokens + d.usage.cacheReadTokens + d.usage.cacheWriteTokens
}
