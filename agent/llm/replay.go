package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
)

const replayVersion = 1

// replayData is the format of Message.ProviderData. It stores only what the
// other fields of Message lack.
type replayData struct {
	Version int `json:"v"`

	// Chat Completions.
	ReasoningField   string           `json:"field,omitzero"`   // the field that contained Message.Reasoning
	ReasoningDetails []jsontext.Value `json:"details,omitzero"` // an empty list is replayed too
	ExtraContents    []jsontext.Value `json:"extras,omitzero"`  // each call's extra_content (Gemini thought signature)

	// Parts is the item order in the Responses and Messages APIs.
	Parts []replayPart `json:"parts,omitempty"`

	// Thought is the text of the ReAct Thought section.
	Thought string `json:"thought,omitzero"`
}

// replayPart is one item of a reply: an opaque item (Raw), the message's next
// call (IsCall), or the next TextBytes bytes of the message's text.
type replayPart struct {
	RawItem   jsontext.Value `json:"raw,omitzero"`
	IsCall    bool           `json:"call,omitzero"`
	TextBytes int            `json:"bytes,omitzero"`
	ID        string         `json:"id,omitzero"`
	Phase     string         `json:"phase,omitzero"`
}

func (r replayData) encodeWithCalls(calls []*partialCall) jsontext.Value {
	if slices.ContainsFunc(calls, func(c *partialCall) bool { return c.extraContent != nil }) {
		for _, c := range calls {
			r.ExtraContents = append(r.ExtraContents, c.extraContent)
		}
	}
	if reflect.ValueOf(r).IsZero() {
		return nil
	}
	r.Version = replayVersion
	// Escape HTML and JavaScript characters as the session log may, so that a
	// resumed session sends the same bytes.
	data, _ := json.Marshal(r, getJSONOptions(), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
	return data
}

// decodeReplay returns the zero value for invalid data or an unknown version,
// because requests also work without replay data.
func decodeReplay(data jsontext.Value) replayData {
	var r replayData
	if unmarshalJSON(data, &r) != nil || r.Version != replayVersion {
		return replayData{}
	}
	return r
}

// paragraphBreak separates text that a provider sent as separate items.
const paragraphBreak = "\n\n"

// replyItem is a replayPart with its text or call from the message.
type replyItem struct {
	replayPart
	text string
	call message.Call
}

// listReplyItems returns the reply's items in their original order. A reasoning
// item is included only if an item follows it. All text and calls are included.
func (e exchange) listReplyItems() []replyItem {
	if e.reply == nil {
		return nil
	}
	var items, reasoningItems []replyItem
	text, calls := e.reply.Text, e.calls
	addPart := func(p replayPart) {
		item := replyItem{replayPart: p}
		if p.IsCall && len(calls) > 0 {
			item.call, calls = calls[0], calls[1:]
		} else if n := min(max(p.TextBytes, 0), len(text)); !p.IsCall {
			item.text, text = text[:n], text[n:]
		}
		if item.call.ID != "" || strings.TrimSpace(item.text) != "" {
			if len(items) > 0 {
				item.text = strings.TrimPrefix(item.text, paragraphBreak)
			}
			items, reasoningItems = append(append(items, reasoningItems...), item), nil
		}
	}
	for _, p := range e.replay.Parts {
		if p.RawItem != nil {
			reasoningItems = append(reasoningItems, replyItem{replayPart: p})
		} else {
			addPart(p)
		}
	}
	reasoningItems = nil
	addPart(replayPart{TextBytes: len(text)})
	for range calls {
		addPart(replayPart{IsCall: true})
	}
	return items
}

// reasoningDetails merges reasoning_details fragments into replayable entries.
type reasoningDetails struct {
	isPresent bool
	entries   []*reasoningDetail
}

type reasoningDetail struct {
	detailType string
	fields     []reasoningField // all fields except the text and the signature, in order of arrival
	text       strings.Builder
	signature  string
}

type reasoningField struct {
	name  string
	value gjson.Result
}

const (
	textDetailType    = "reasoning.text"
	summaryDetailType = "reasoning.summary"
)

// addFragments records the fragments of one chunk and returns their text.
func (d *reasoningDetails) addFragments(fragments []jsontext.Value) (reasoningText string) {
	d.isPresent = d.isPresent || fragments != nil
	for _, rawFragment := range fragments {
		fragment := gjson.ParseBytes(rawFragment)
		if !fragment.IsObject() {
			continue
		}
		reasoningText += fragment.Get("text").String() + fragment.Get("summary").String()
		if len(d.entries) == 0 || !d.entries[len(d.entries)-1].isContinuedBy(fragment) {
			d.entries = append(d.entries, &reasoningDetail{detailType: fragment.Get("type").String()})
		}
		d.entries[len(d.entries)-1].addFragment(fragment)
	}
	return reasoningText
}

// getTextField returns the field that streams in fragments, or "" if entries of this type arrive whole.
func (d *reasoningDetail) getTextField() string {
	switch d.detailType {
	case textDetailType:
		return "text"
	case summaryDetailType:
		return "summary"
	}
	return ""
}

func (d *reasoningDetail) getField(name string) gjson.Result {
	if index := slices.IndexFunc(d.fields, func(field reasoningField) bool { return field.name == name }); index >= 0 {
		return d.fields[index].value
	}
	return gjson.Result{}
}

// isContinuedBy reports whether fragment belongs to the entry d. Once d has a
// signature, further text or another signature starts a new entry.
func (d *reasoningDetail) isContinuedBy(fragment gjson.Result) bool {
	entryIndex, fragmentIndex, signature := d.getField("index"), fragment.Get("index"), fragment.Get("signature").String()
	switch {
	case d.getTextField() == "" || fragment.Get("type").String() != d.detailType:
		return false
	case entryIndex.Type == gjson.Number && fragmentIndex.Type == gjson.Number && entryIndex.Num != fragmentIndex.Num:
		return false
	}
	return d.signature == "" || fragment.Get(d.getTextField()).String() == "" && (signature == "" || signature == d.signature)
}

func (d *reasoningDetail) addFragment(fragment gjson.Result) {
	for key, value := range fragment.ForEach {
		switch name := key.String(); {
		case name != "" && name == d.getTextField():
			d.text.WriteString(value.String())
		case name == "signature" && d.getTextField() != "":
			d.signature = cmp.Or(value.String(), d.signature)
		case !d.getField(name).Exists():
			d.fields = append(d.fields, reasoningField{name, value})
		}
	}
}

func (d *reasoningDetails) encodeEntries() []jsontext.Value {
	if !d.isPresent {
		return nil
	}
	encodings := []jsontext.Value{}
	for _, entry := range d.entries {
		format := entry.getField("format").String()
		isRejectedUpstream := strings.HasPrefix(format, "google-gemini") || strings.HasPrefix(format, "anthropic") && entry.signature == ""
		if entry.detailType != textDetailType || !isRejectedUpstream {
			encodings = append(encodings, entry.encodeMergedEntry())
		}
	}
	return encodings
}

func (d *reasoningDetail) encodeMergedEntry() jsontext.Value {
	b := newObjectBuilder()
	for _, field := range d.fields {
		b.setField(field.name, jsontext.Value(field.value.Raw))
	}
	if name := d.getTextField(); name != "" {
		b.setField(name, d.text.String())
	}
	if d.signature != "" {
		b.setField("signature", d.signature)
	}
	return b.buildObject()
}
