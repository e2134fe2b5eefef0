package shell

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// escapeFilter converts a byte stream to valid UTF-8 without escape sequences
// or control characters other than \t, \n, \r and \b, regardless of chunking.
type escapeFilter struct {
	state       escapeState
	partialRune []byte // an incomplete UTF-8 sequence from the previous chunk
	text        []byte // the buffer that filterChunk reuses for its result
}

type escapeState uint8

const (
	inText            escapeState = iota
	inEscape                      // after ESC
	inIntermediate                // after ESC and an intermediate byte, as in ESC ( B
	inControlSequence             // after ESC [
	inControlString               // in an OSC, DCS, SOS, PM or APC string
)

const (
	escapeByte = 0x1b
	deleteByte = 0x7f
)

// filterChunk returns the filtered text of chunk. The result may alias chunk,
// and is valid until the next call.
func (f *escapeFilter) filterChunk(chunk []byte) []byte {
	if len(f.partialRune) > 0 {
		chunk, f.partialRune = append(f.partialRune, chunk...), nil
	}
	if f.state == inText && countPlainPrefix(chunk) == len(chunk) {
		return chunk
	}
	f.text = f.text[:0]
	for len(chunk) > 0 {
		if f.state != inText {
			if f.consumeEscapeByte(chunk[0]) {
				chunk = chunk[1:]
			}
			continue
		}
		n := countPlainPrefix(chunk)
		f.text, chunk = append(f.text, chunk[:n]...), chunk[n:]
		if !utf8.FullRune(chunk) {
			f.partialRune = append(f.partialRune, chunk...)
			break
		}
		r, runeByteCount := utf8.DecodeRune(chunk)
		chunk = chunk[runeByteCount:]
		switch {
		case r == escapeByte:
			f.state = inEscape
		case r == '\r' || r == '\b' || !unicode.IsControl(r):
			f.text = utf8.AppendRune(f.text, r)
		}
	}
	return f.text
}

// flushPartialRune returns U+FFFD for each byte of an incomplete final rune.
func (f *escapeFilter) flushPartialRune() []byte {
	return bytes.Repeat([]byte(string(utf8.RuneError)), len(f.partialRune))
}

// countPlainPrefix counts the leading bytes of b that are printable ASCII, tabs
// or line feeds. It is on the hot path, so it tests eight bytes at a time.
func countPlainPrefix(b []byte) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(b); n += 8 {
		word := binary.LittleEndian.Uint64(b[n:])
		// Adding 0x80-c to an ASCII byte sets its high bit if the byte is at least c.
		printableMask := (word + lowBits*(0x80-' ')) &^ (word + lowBits*(0x80-deleteByte))
		tabOrLineFeedMask := (word + lowBits*(0x80-'\t')) &^ (word + lowBits*(0x80-'\v'))
		if (printableMask|tabOrLineFeedMask)&^word&highBits != highBits {
			break
		}
	}
	for n < len(b) && (b[n]-' ' < deleteByte-' ' || b[n] == '\n' || b[n] == '\t') {
		n++
	}
	return n
}

// consumeEscapeByte reports whether c is part of the current escape sequence. A
// line feed ends any sequence, so a stray ESC cannot discard later output.
func (f *escapeFilter) consumeEscapeByte(c byte) bool {
	switch {
	case c == escapeByte: // also ends a control string, whose terminator ESC \ is parsed as a new sequence
		f.state = inEscape
	case f.state == inControlString && c != '\n':
		if c == '\a' {
			f.state = inText
		}
	case c < ' ' || c >= deleteByte:
		f.state = inText
		return false
	case f.state == inControlSequence:
		if c == 'G' { // CSI G moves the cursor to a column; progress bars use it like \r
			f.text = append(f.text, '\r')
		}
		if c >= '@' {
			f.state = inText
		}
	case c < '0':
		f.state = inIntermediate
	case f.state == inEscape && c == '[':
		f.state = inControlSequence
	case f.state == inEscape && (c == ']' || c == 'P' || c == 'X' || c == '^' || c == '_'):
		f.state = inControlString
	default:
		f.state = inText
	}
	return true
}

// lineFilter applies the control characters that escapeFilter preserves: text
// after \r replaces the current line, and \b deletes the previous rune.
type lineFilter struct {
	emitText          func([]byte) // receives complete lines, except from flushLine
	line              []byte
	hasCarriageReturn bool // no text has followed the last \r
}

// maxLineBytes limits the partial line that is buffered in case it is redrawn.
const maxLineBytes = 64 << 10

func (f *lineFilter) writeText(text []byte) {
	for segment := range bytes.SplitAfterSeq(text, []byte{'\r'}) {
		segment, endsWithReturn := bytes.CutSuffix(segment, []byte{'\r'})
		for {
			plainText, unprocessedText, hasBackspace := bytes.Cut(segment, []byte{'\b'})
			f.appendText(plainText)
			if !hasBackspace {
				break
			}
			_, runeByteCount := utf8.DecodeLastRune(f.line)
			f.line, segment = f.line[:len(f.line)-runeByteCount], unprocessedText
		}
		f.hasCarriageReturn = f.hasCarriageReturn || endsWithReturn
	}
}

func (f *lineFilter) appendText(text []byte) {
	if len(text) == 0 {
		return
	}
	if f.hasCarriageReturn && text[0] != '\n' {
		f.line = f.line[:0]
	}
	f.hasCarriageReturn = false
	if firstLineEnd := bytes.IndexByte(text, '\n') + 1; firstLineEnd > 0 {
		lastLineEnd := bytes.LastIndexByte(text, '\n') + 1
		f.line = append(f.line, text[:firstLineEnd]...)
		f.flushLine()
		f.emitText(text[firstLineEnd:lastLineEnd])
		text = text[lastLineEnd:]
	}
	f.line = append(f.line, text...)
	if len(f.line) > maxLineBytes {
		f.flushLine()
	}
}

func (f *lineFilter) flushLine() {
	f.emitText(f.line)
	f.line = f.line[:0]
}
