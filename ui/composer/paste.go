package composer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A paste that exceeds either limit is collapsed.
const (
	maxInlinePasteLines = 10
	maxInlinePasteBytes = 1000
)

// A collapsed paste is represented in the draft by one rune of an unassigned
// Unicode plane, so motion, deletion and undo treat it atomically.
const firstPlaceholder, lastPlaceholder = 0xD0000, 0xDFFFD

func isPlaceholder(r rune) bool { return firstPlaceholder <= r && r <= lastPlaceholder }

type collapsedPaste struct{ text, label string }

// pasteTable stores the collapsed pastes of a draft, indexed by placeholder.
type pasteTable []collapsedPaste

func (t pasteTable) findPaste(r rune) (collapsedPaste, bool) {
	if !isPlaceholder(r) || int(r-firstPlaceholder) >= len(t) {
		return collapsedPaste{}, false
	}
	return t[r-firstPlaceholder], true
}

// encodeText returns the representation of text in the draft: a new placeholder
// if shouldCollapse is set or text contains a placeholder rune, and otherwise text.
func (t *pasteTable) encodeText(text string, shouldCollapse bool) string {
	if !shouldCollapse && !strings.ContainsFunc(text, isPlaceholder) || len(*t) > lastPlaceholder-firstPlaceholder {
		return text
	}
	sizeLabel := fmt.Sprintf("%d lines", countLines(text))
	if countLines(text) == 1 {
		sizeLabel = fmt.Sprintf("%d characters", utf8.RuneCountInString(text))
	}
	*t = append(*t, collapsedPaste{text, "[pasted " + sizeLabel + ", ctrl+x expands]"})
	return string(rune(firstPlaceholder + len(*t) - 1))
}

func (t pasteTable) expandPlaceholders(text string) string {
	if len(t) == 0 {
		return text
	}
	var out strings.Builder
	copiedOffset := 0
	for offset, r := range text {
		if paste, ok := t.findPaste(r); ok {
			out.WriteString(text[copiedOffset:offset])
			out.WriteString(paste.text)
			copiedOffset = offset + utf8.RuneLen(r)
		}
	}
	out.WriteString(text[copiedOffset:])
	return out.String()
}

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

func normalizeNewlines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func (m *Model) insertPaste(text string) {
	text = normalizeNewlines(text)
	m.buf.insertText(m.pastes.encodeText(text, len(text) > maxInlinePasteBytes || countLines(text) > maxInlinePasteLines))
}

// expandNearestPaste expands the paste before the cursor, or else the next one.
func (m *Model) expandNearestPaste() {
	offset := strings.LastIndexFunc(m.buf.text[:m.buf.cursorOffset], isPlaceholder)
	if offset < 0 {
		offset = strings.IndexFunc(m.buf.text, isPlaceholder)
	}
	r, runeByteCount := utf8.DecodeRuneInString(m.buf.text[max(offset, 0):])
	if paste, ok := m.pastes.findPaste(r); ok {
		m.buf.replaceRange(offset, offset+runeByteCount, m.pastes.encodeText(paste.text, false))
	}
}
