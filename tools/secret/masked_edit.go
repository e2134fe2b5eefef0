package secret

import (
	"slices"
	"strings"
)

// maskSentinel and deletionMarker are invalid UTF-8, so a tool argument, which
// is decoded from JSON, cannot match any part of either.
const (
	// maskSentinel replaces a secret in MaskedEdit.Text. The Nth sentinel
	// corresponds to the Nth secret.
	maskSentinel = "\xff\xfd\xfe\xfc\xf9\xfb\xfa\xff"
	// deletionMarker follows a maskSentinel whose secret the edit removes.
	deletionMarker = "\xf8\xf7\xf6"
)

// MaskedEdit is a search and replace whose outcome is independent of the secrets'
// values: a secret matches only a Placeholder, and only as a whole.
type MaskedEdit struct {
	// Text and OldText are the text to search and the text to find, with a sentinel for each secret.
	Text, OldText string
	secrets       []string
}

// MaskEdit returns a MaskedEdit that replaces oldText in text. If text contains
// oldText literally, the placeholders in oldText are ordinary text.
func (r *Redactor) MaskEdit(text, oldText string) MaskedEdit {
	edit := MaskedEdit{Text: text, OldText: oldText}
	spans := r.findSpans(viewAsBytes(text))
	if len(spans) == 0 || strings.Contains(text, maskSentinel) {
		return edit
	}
	for _, match := range spans {
		edit.secrets = append(edit.secrets, text[match.startOffset:match.endOffset])
	}
	edit.Text = viewAsString(appendRedacted(nil, viewAsBytes(text), spans, 0, maskSentinel))
	if strings.Contains(oldText, Placeholder) && !strings.Contains(strings.ReplaceAll(edit.Text, "\r\n", "\n"), oldText) {
		edit.OldText = strings.ReplaceAll(oldText, Placeholder, maskSentinel)
	}
	return edit
}

// MaskNewText returns the replacement for a match of OldText. It keeps the secrets
// of the match if newText has as many placeholders, with the same text between them,
// so that no two values can be swapped. Otherwise it removes those secrets, and any
// placeholder in newText stays literal.
func (e MaskedEdit) MaskNewText(newText string) string {
	oldParts, newParts := strings.Split(e.OldText, maskSentinel), strings.Split(newText, Placeholder)
	secretCount := len(oldParts) - 1
	if secretCount > 0 && len(newParts) == len(oldParts) && slices.Equal(oldParts[1:secretCount], newParts[1:secretCount]) {
		return strings.Join(newParts, maskSentinel)
	}
	return strings.Repeat(maskSentinel+deletionMarker, secretCount) + newText
}

// Unmask returns editedText, which is e.Text after the replacement, with the
// secrets restored.
func (e MaskedEdit) Unmask(editedText string) string {
	if len(e.secrets) == 0 {
		return editedText
	}
	var restoredText strings.Builder
	for _, value := range e.secrets {
		precedingText, followingText, _ := strings.Cut(editedText, maskSentinel)
		restoredText.WriteString(precedingText)
		var isDeleted bool
		editedText, isDeleted = strings.CutPrefix(followingText, deletionMarker)
		if !isDeleted {
			restoredText.WriteString(value)
		}
	}
	restoredText.WriteString(editedText)
	return restoredText.String()
}
