package composer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gantry/ui/termtext"
)

// Undo stack limits. Each entry is a complete draft, so bytes are limited too.
const (
	maxUndoEntries = 100
	maxUndoBytes   = 8 << 20
)

// draft is text with a cursor, which is a byte offset.
type draft struct {
	text         string
	cursorOffset int
}

// buffer is a draft with readline editing operations.
type buffer struct {
	draft
	killBuffer   string
	undoStack    []draft
	previousEdit editKind // kind of the previous key's edit
	currentEdit  editKind
}

// editKind classifies a key press. Consecutive edits of one kind are coalesced.
type editKind int

const (
	editOther editKind = iota
	editTyping
	editKilling
	editVerticalMove // cursor moved by a row
	editHistoryMove  // history entry loaded
)

// beginEdit moves currentEdit to previousEdit. Call it before each key.
func (b *buffer) beginEdit() { b.previousEdit, b.currentEdit = b.currentEdit, editOther }

// replaceRange replaces text[start:end], and moves the cursor past replacement.
func (b *buffer) replaceRange(startOffset, endOffset int, replacement string) {
	if startOffset == endOffset && replacement == "" {
		return
	}
	if b.currentEdit != editTyping || b.previousEdit != editTyping || replacement == " " {
		maxEntries := min(maxUndoEntries, maxUndoBytes/(len(b.text)+1))
		b.undoStack = append(slices.Delete(b.undoStack, 0, max(len(b.undoStack)-maxEntries, 0)), b.draft)
	}
	b.text = b.text[:startOffset] + replacement + b.text[endOffset:]
	b.cursorOffset = startOffset + len(replacement)
}

func (b *buffer) insertText(text string) { b.replaceRange(b.cursorOffset, b.cursorOffset, text) }

// deleteToOffset deletes the text between the cursor and offset, in either direction.
func (b *buffer) deleteToOffset(offset int) {
	b.replaceRange(min(b.cursorOffset, offset), max(b.cursorOffset, offset), "")
}

// killToOffset is like deleteToOffset, but saves the text in the kill buffer.
func (b *buffer) killToOffset(offset int) {
	if offset == b.cursorOffset {
		return
	}
	b.currentEdit = editKilling
	if b.previousEdit != editKilling {
		b.killBuffer = ""
	}
	if offset < b.cursorOffset {
		b.killBuffer = b.text[offset:b.cursorOffset] + b.killBuffer
	} else {
		b.killBuffer += b.text[b.cursorOffset:offset]
	}
	b.deleteToOffset(offset)
}

func (b *buffer) undoEdit() {
	if lastIndex := len(b.undoStack) - 1; lastIndex >= 0 {
		b.draft = b.undoStack[lastIndex]
		b.undoStack = b.undoStack[:lastIndex]
	}
}

// transposeChars swaps the characters around the cursor, or a line's last two.
func (b *buffer) transposeChars() {
	pivotDraft := b.draft
	if pivotDraft.cursorOffset == pivotDraft.findLineEnd() {
		pivotDraft.cursorOffset = pivotDraft.findPreviousChar()
	}
	if startOffset, endOffset := pivotDraft.findPreviousChar(), pivotDraft.findNextChar(); startOffset >= b.findLineStart() && startOffset < pivotDraft.cursorOffset {
		b.replaceRange(startOffset, endOffset, b.text[pivotDraft.cursorOffset:endOffset]+b.text[startOffset:pivotDraft.cursorOffset])
	}
}

// getGraphemeSize returns the byte size of the first grapheme or placeholder of s.
func getGraphemeSize(s string) int {
	r, byteCount := utf8.DecodeRuneInString(s)
	if r < ' ' || r == utf8.RuneError || isPlaceholder(r) {
		return byteCount
	}
	byteCount, _ = termtext.MeasureNextCluster(s)
	if placeholderIndex := strings.IndexFunc(s[:byteCount], isPlaceholder); placeholderIndex > 0 {
		return placeholderIndex
	}
	return byteCount
}

// The find methods return the target offset of a cursor motion.

func (d draft) findNextChar() int { return d.cursorOffset + getGraphemeSize(d.text[d.cursorOffset:]) }

func (d draft) findPreviousChar() int {
	// Grapheme clusters can only be segmented forward, so start at an ASCII byte.
	offset := max(d.cursorOffset-1, 0)
	for offset > 0 && d.text[offset] >= utf8.RuneSelf {
		offset--
	}
	for {
		nextOffset := offset + getGraphemeSize(d.text[offset:])
		if nextOffset >= d.cursorOffset {
			return offset
		}
		offset = nextOffset
	}
}

func (d draft) findLineStart() int { return strings.LastIndexByte(d.text[:d.cursorOffset], '\n') + 1 }

func (d draft) findLineEnd() int {
	if n := strings.IndexByte(d.text[d.cursorOffset:], '\n'); n >= 0 {
		return d.cursorOffset + n
	}
	return len(d.text)
}

// findKillLineStart and findKillLineEnd return the start and the end of the
// line, or the offset across the newline if the cursor is already there.
func (d draft) findKillLineStart() int { return min(d.findLineStart(), max(d.cursorOffset-1, 0)) }
func (d draft) findKillLineEnd() int   { return max(d.findLineEnd(), min(d.cursorOffset+1, len(d.text))) }

func (d draft) findPreviousWord() int { return d.findTokenStart(isWordRune) }
func (d draft) findPreviousField() int {
	return d.findTokenStart(func(r rune) bool { return !unicode.IsSpace(r) })
}

// findTokenStart returns the start of the run of isTokenRune runes, or of the
// paste placeholder, that precedes the cursor.
func (d draft) findTokenStart(isTokenRune func(rune) bool) int {
	textBeforeCursor := strings.TrimRightFunc(d.text[:d.cursorOffset], func(r rune) bool { return !isTokenRune(r) && !isPlaceholder(r) })
	if r, runeByteCount := utf8.DecodeLastRuneInString(textBeforeCursor); isPlaceholder(r) {
		return len(textBeforeCursor) - runeByteCount
	}
	d.cursorOffset = len(strings.TrimRightFunc(textBeforeCursor, func(r rune) bool { return isTokenRune(r) && !isPlaceholder(r) }))
	return d.alignToGrapheme()
}

func (d draft) findNextWordEnd() int {
	textAfterCursor := strings.TrimLeftFunc(d.text[d.cursorOffset:], func(r rune) bool { return !isWordRune(r) && !isPlaceholder(r) })
	if r, runeByteCount := utf8.DecodeRuneInString(textAfterCursor); isPlaceholder(r) {
		return len(d.text) - len(textAfterCursor) + runeByteCount
	}
	d.cursorOffset = len(d.text) - len(strings.TrimLeftFunc(textAfterCursor, isWordRune))
	return d.alignToGrapheme()
}

// alignToGrapheme returns the first grapheme boundary at or after the cursor.
func (d draft) alignToGrapheme() int {
	if d.cursorOffset == 0 {
		return 0
	}
	d.cursorOffset = d.findPreviousChar()
	return d.findNextChar()
}

func isWordRune(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !unicode.Is(unicode.Variation_Selector, r)
}
