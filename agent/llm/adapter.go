package llm

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"net"
	"slices"

	"gantry/agent/message"
)

// protocolAdapter implements one API: Chat Completions, Responses or Messages.
type protocolAdapter interface {
	// writeExchange appends the encoded messages of turn to items.
	writeExchange(items *itemList, turn exchange)
	// writeRequest writes the request's fields. The last field must be the message
	// array, to which buildBody appends the conversation.
	writeRequest(b *requestBuilder)
	newDecoder(builder *responseBuilder) eventDecoder
}

// requestBuilder contains the parameters and the encoded fields of a request.
type requestBuilder struct {
	*objectBuilder
	effort            string
	systemPrompt      string
	tools             []Tool
	shouldForbidCalls bool
	cacheKey          string
	maxOutputTokens   int
	capabilities      modelCapabilities
	rejectedFields    []string // optional fields that the provider has rejected
	optionalFields    []string // optional fields used in this request

	// Options of the Messages API.
	usesBetweenTools      bool
	lacksAutomaticCaching bool
	shouldMarkLastBlock   bool // buildBody adds cache_control to the last content block
}

// useOptionalField reports whether the field name may be sent, which is true
// until the provider rejects it. If so, it adds name to b.optionalFields.
func (b *requestBuilder) useOptionalField(name string) bool {
	if slices.Contains(b.rejectedFields, name) {
		return false
	}
	b.optionalFields = append(b.optionalFields, name)
	return true
}

func (b *requestBuilder) setOptionalField(name string, value any) {
	if b.useOptionalField(name) {
		b.setField(name, value)
	}
}

// setCacheKeyField writes b.cacheKey to the field name, unless either is empty.
func (b *requestBuilder) setCacheKeyField(name string) {
	const maxLength = 64
	if name != "" && b.cacheKey != "" {
		b.setOptionalField(name, b.cacheKey[:min(len(b.cacheKey), maxLength)])
	}
}

// buildBody returns the request body, with the encoded items of itemLists appended
// to its last array. The result references itemLists without copying or validating
// them.
func (b *requestBuilder) buildBody(itemLists [][]byte) net.Buffers {
	const suffix = "]}"
	prefix := bytes.TrimSuffix(b.buildObject(), []byte(suffix))
	buffers := append(make(net.Buffers, 0, len(itemLists)+2), prefix)
	for _, items := range itemLists {
		if len(buffers) == 1 && bytes.HasSuffix(prefix, []byte("[")) {
			items = bytes.TrimPrefix(items, []byte(","))
		}
		if len(items) > 0 {
			buffers = append(buffers, items)
		}
	}
	const lastBlockSuffix = "}]}"
	if lastItems, found := bytes.CutSuffix(buffers[len(buffers)-1], []byte(lastBlockSuffix)); found && b.shouldMarkLastBlock {
		buffers[len(buffers)-1] = lastItems
		buffers = append(buffers, []byte(`,"cache_control":`+ephemeralCacheControl+lastBlockSuffix))
	}
	return append(buffers, []byte(suffix))
}

// itemList contains encoded JSON array elements, each prefixed by a comma.
type itemList []byte

func (l *itemList) addItem(item any) { l.addEncodedItem(marshalJSON(item)) }

func (l *itemList) addEncodedItem(item jsontext.Value) { *l = append(append(*l, ','), item...) }

// wireMessage is a message of the Chat Completions or Messages API.
type wireMessage[Content any] struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
	CallID  string  `json:"tool_call_id,omitzero"`
}

// toolDefinition is the union of the tool formats of all APIs.
type toolDefinition struct {
	Type         string          `json:"type,omitzero"`
	Function     *toolDefinition `json:"function,omitzero"`
	Name         string          `json:"name,omitzero"`
	Description  string          `json:"description,omitzero"`
	Parameters   jsontext.Value  `json:"parameters,omitzero"`
	InputSchema  jsontext.Value  `json:"input_schema,omitzero"`
	Strict       *bool           `json:"strict,omitzero"`
	StreamsInput bool            `json:"eager_input_streaming,omitzero"`
}

// setTools writes the tool definitions. If calls are forbidden, it also writes
// noneChoice as the value of tool_choice.
func (b *requestBuilder) setTools(noneChoice any, buildDefinition func(Tool) toolDefinition) {
	if len(b.tools) == 0 {
		return
	}
	definitions := make([]toolDefinition, len(b.tools))
	for i, tool := range b.tools {
		definitions[i] = buildDefinition(tool)
	}
	b.setField("tools", definitions)
	if b.shouldForbidCalls {
		b.setOptionalField("tool_choice", noneChoice)
	}
}

func formatDataURL(image message.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
