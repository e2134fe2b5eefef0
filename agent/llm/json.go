package llm

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"sync"
)

// getJSONOptions returns options as lenient as json v1, because servers and
// models send invalid UTF-8, duplicate names and choices arrays of any length.
// Legacy error reporting is disabled because it parses the input twice.
var getJSONOptions = sync.OnceValue(func() json.Options {
	return json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false),
		jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false), json.FormatNilSliceAsNull(false))
})

// marshalJSON encodes value. Raw JSON in it must be valid.
func marshalJSON(value any) jsontext.Value {
	data, _ := json.Marshal(value, getJSONOptions())
	return data
}

func unmarshalJSON(data []byte, value any) error {
	return json.Unmarshal(data, value, getJSONOptions())
}

func isValidJSON(rawJSON jsontext.Value) bool { return rawJSON.IsValid(getJSONOptions()) }

func isJSONObject(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && isValidJSON(jsontext.Value(text))
}

func hasJSONValue(rawJSON jsontext.Value) bool { return len(rawJSON) > 0 && string(rawJSON) != "null" }

// unquoteJSON decodes a string or null, and returns other values verbatim.
func unquoteJSON(rawJSON jsontext.Value) string {
	switch {
	case !hasJSONValue(rawJSON):
		return ""
	case rawJSON.Kind() != jsontext.KindString:
		return string(rawJSON)
	}
	var buf [128]byte
	text, _ := jsontext.AppendUnquote(buf[:0], rawJSON) // invalid UTF-8 becomes U+FFFD
	return string(text)
}

// objectBuilder encodes an object whose fields are selected at run time. Fields
// keep their order, because prompt caching requires byte-stable requests.
type objectBuilder struct {
	buf     bytes.Buffer
	encoder jsontext.Encoder
}

func newObjectBuilder() *objectBuilder {
	b := new(objectBuilder)
	b.encoder.Reset(&b.buf, getJSONOptions())
	_ = b.encoder.WriteToken(jsontext.BeginObject)
	return b
}

// setField appends a field. Raw JSON in value must be valid.
func (b *objectBuilder) setField(name string, value any) {
	_ = b.encoder.WriteToken(jsontext.String(name))
	_ = json.MarshalEncode(&b.encoder, value)
}

func (b *objectBuilder) buildObject() jsontext.Value {
	_ = b.encoder.WriteToken(jsontext.EndObject)
	return bytes.TrimSuffix(b.buf.Bytes(), []byte("\n"))
}

// escapeControlCharacters escapes literal line breaks and tabs inside the JSON
// strings of text, if that makes text a valid JSON object. Otherwise it returns
// text unchanged. Providers do not validate the call arguments that they
// stream.
func escapeControlCharacters(text string) string {
	if !strings.ContainsAny(text, "\n\r\t") || isJSONObject(text) {
		return text
	}
	var escapedText strings.Builder
	isInString, isEscaped := false, false
	for _, character := range []byte(text) {
		if index := strings.IndexByte("\n\r\t", character); index >= 0 && isInString && !isEscaped {
			escapedText.Write([]byte{'\\', "nrt"[index]})
			continue
		}
		escapedText.WriteByte(character)
		if character == '"' && !isEscaped {
			isInString = !isInString
		}
		isEscaped = character == '\\' && !isEscaped
	}
	if !isJSONObject(escapedText.String()) {
		return text
	}
	return escapedText.String()
}
