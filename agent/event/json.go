package event

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// listEventTypes returns the zero value of every event type.
func listEventTypes() []Event {
	return []Event{
		Prompt{}, Reminder{}, Text{}, Reasoning{}, Activity{}, Retry{}, Reply{}, ToolStart{}, ToolOutput{}, ToolEnd{},
		Usage{}, Notice{}, Compaction{}, Rewind{}, Redo{}, Nested{}, Done{},
		Approval{}, Question{}, UndoPreview{}, RequestClosed{},
		Loaded{}, Ready{}, Busy{}, Idle{}, StatusChange{}, ModeChange{}, ClientCommand{}, Draft{}, JobExit{}, FixEnd{},
		TeamStart{}, TeamStatus{}, TeamHistory{}, TeamProposal{}, TeamEnd{},
	}
}

var typesByKind = sync.OnceValue(func() map[string]reflect.Type {
	eventTypes := map[string]reflect.Type{}
	for _, e := range listEventTypes() {
		eventTypes[e.Kind()] = reflect.TypeOf(e)
	}
	return eventTypes
})

// IsPersistent reports whether e belongs in a session log. Other events are
// either superseded by a later event or only meaningful to a live front end.
func IsPersistent(e Event) bool {
	switch Unwrap(e).(type) {
	case Prompt, Reminder, Reply, ToolStart, ToolEnd, Usage, Notice, Compaction, Rewind, Redo, Done:
		return true
	}
	return false
}

const typePrefix = `{"type":"`

// Marshal returns e as one line of JSON whose first field, "type", is its kind.
func Marshal(e Event) ([]byte, error) {
	// Logs use json v1's rules for omitempty, durations and invalid UTF-8.
	encodedFields, err := json.Marshal(e, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	if err != nil {
		return nil, err
	}
	// Prepend "type" as bytes: a wrapper struct reparses fields, twice as slowly.
	header := typePrefix + e.Kind() + `"`
	if string(encodedFields) != "{}" {
		header += ","
	}
	return slices.Concat([]byte(header), encodedFields[1:], []byte("\n")), nil
}

// PeekKind returns the kind of an event that Marshal encoded, without parsing the rest of line.
func PeekKind(line []byte) string {
	suffix, found := bytes.CutPrefix(line, []byte(typePrefix))
	if !found {
		return ""
	}
	kind, _, _ := bytes.Cut(suffix, []byte(`"`))
	return string(kind)
}

// Unmarshal decodes an event that Marshal encoded.
func Unmarshal(line []byte) (Event, error) {
	eventType, found := typesByKind()[PeekKind(line)]
	if !found {
		return nil, fmt.Errorf("unknown event type %.40q", PeekKind(line))
	}
	eventPointer := reflect.New(eventType)
	if err := jsonv1.Unmarshal(line, eventPointer.Interface()); err != nil {
		return nil, err
	}
	e := eventPointer.Elem().Interface().(Event)
	if reply, isReply := e.(Reply); isReply && reply.Message == nil {
		return nil, errors.New("a reply event has no message")
	}
	return e, nil
}

// taggedEvent marshals an inner Event together with its "type" field.
type taggedEvent struct{ Event }

func (t taggedEvent) MarshalJSON() ([]byte, error) { return Marshal(t.Event) }

func (t *taggedEvent) UnmarshalJSON(data []byte) (err error) {
	t.Event, err = Unmarshal(data)
	return err
}

type nestedJSON struct {
	ID    string      `json:"id"`
	Agent string      `json:"agent"`
	Event taggedEvent `json:"event"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (n Nested) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, nestedJSON{n.ID, n.Agent, taggedEvent{n.Event}})
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (n *Nested) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var decodedJSON nestedJSON
	if err := json.UnmarshalDecode(decoder, &decodedJSON); err != nil {
		return err
	} else if decodedJSON.Event.Event == nil {
		return errors.New("a nested event has no inner event")
	}
	*n = Nested{decodedJSON.ID, decodedJSON.Agent, decodedJSON.Event.Event}
	return nil
}

// List is a slice of events that marshals each element with its "type" field.
type List []Event

// MarshalJSONTo implements json.MarshalerTo.
func (l List) MarshalJSONTo(encoder *jsontext.Encoder) error {
	taggedEvents := make([]taggedEvent, len(l))
	for i, e := range l {
		taggedEvents[i].Event = e
	}
	return json.MarshalEncode(encoder, taggedEvents)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *List) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var taggedEvents []taggedEvent
	err := json.UnmarshalDecode(decoder, &taggedEvents)
	for _, e := range taggedEvents {
		*l = append(*l, e.Event)
	}
	return err
}
