package llm

import (
	"fmt"
	"strings"
)

// keyRedactor redacts the configured secrets, and the keys that commands have printed so far.
type keyRedactor struct {
	secrets     []string
	keyCommands *KeyCommands
}

// Replace returns text with "[key]" in place of each secret.
func (r keyRedactor) Replace(text string) string {
	for _, secret := range filterSecrets(append(r.keyCommands.listKeys(), r.secrets...)) {
		text = redactSecret(text, secret)
	}
	return text
}

// redactSecret replaces secret in text with "[key]", even if its punctuation is escaped.
// Servers differ in the characters that they escape when they echo a key in JSON or a URL.
func redactSecret(text, secret string) string {
	prefixLength := strings.IndexAny(secret, escapableCharacters)
	if prefixLength < 0 {
		return strings.ReplaceAll(text, secret, "[key]")
	}
	var output strings.Builder
	for text != "" {
		startIndex := strings.Index(text, secret[:prefixLength])
		if startIndex < 0 {
			break
		}
		output.WriteString(text[:startIndex])
		if remainder, found := cutEscapedPrefix(text[startIndex:], secret); found {
			output.WriteString("[key]")
			text = remainder
		} else {
			output.WriteByte(text[startIndex])
			text = text[startIndex+1:]
		}
	}
	// cutEscapedPrefix misses a literal secret that itself contains an escape sequence.
	return strings.ReplaceAll(output.String()+text, secret, "[key]")
}

// escapableCharacters are the ASCII characters that JSON or URL encoders commonly escape.
const escapableCharacters = " !\"#$%&'()*+,/:;<=>?@[\\]^`{|}"

// cutEscapedPrefix is like strings.CutPrefix, but each of escapableCharacters in prefix
// also matches its escaped forms: for a slash, those are \/, \u002f and %2F.
func cutEscapedPrefix(text, prefix string) (remainder string, found bool) {
	for _, character := range []byte(prefix) {
		sequenceLength := measureEscapeSequence(text, character)
		if sequenceLength == 0 && (text == "" || text[0] != character) {
			return "", false
		}
		text = text[max(sequenceLength, 1):]
	}
	return text, true
}

// measureEscapeSequence returns the length of the escaped form of character at the start of text, or 0.
func measureEscapeSequence(text string, character byte) int {
	if text == "" || text[0] != '\\' && text[0] != '%' {
		return 0
	}
	for _, format := range []string{`\u%04x`, `\%c`, `%%%02x`} {
		sequence := fmt.Sprintf(format, character)
		if len(text) >= len(sequence) && strings.EqualFold(text[:len(sequence)], sequence) {
			return len(sequence)
		}
	}
	return 0
}
