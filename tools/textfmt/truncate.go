package textfmt

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// TruncateBytes returns at most maxBytes leading bytes of text, splitting no rune.
func TruncateBytes(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	for minLimit := max(0, maxBytes-utf8.UTFMax); maxBytes > minLimit && !utf8.RuneStart(text[maxBytes]); {
		maxBytes--
	}
	return text[:maxBytes]
}

// TruncateWithEllipsis is TruncateBytes with an ellipsis after truncated text.
func TruncateWithEllipsis(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return TruncateBytes(text, maxBytes) + "…"
}

// TruncateToFirstLine returns the first non-blank line of text, truncated to
// maxBytes bytes. An ellipsis marks truncation or further lines.
func TruncateToFirstLine(text string, maxBytes int) string {
	line, _, hasMore := strings.Cut(strings.TrimSpace(text), "\n")
	if hasMore {
		line += " …"
	}
	return TruncateWithEllipsis(line, maxBytes)
}

// ExtractLastLines returns the last lineCount lines of the trimmed text.
func ExtractLastLines(text string, lineCount int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-lineCount, 0):], "\n")
}

// TruncateMiddle shortens text to maxBytes bytes by replacing its middle with the
// omitted byte count. The suffix gets two thirds of maxBytes, since commands
// report errors at the end of their output.
func TruncateMiddle(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	const maxNoteBytes = 40
	retainedBytes := max(maxBytes-maxNoteBytes, 0)
	head, tail := text[:retainedBytes/3], text[len(text)-(retainedBytes-retainedBytes/3):]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", head, len(text)-retainedBytes, tail), "")
}

// TailBuffer is a writer that retains the last Limit bytes of a program's
// output, which is where errors are usually reported.
type TailBuffer struct {
	MaxBytes int
	buffer   []byte
}

func (t *TailBuffer) Write(data []byte) (int, error) {
	t.buffer = append(t.buffer, data[max(len(data)-t.MaxBytes, 0):]...)
	t.buffer = t.buffer[max(len(t.buffer)-t.MaxBytes, 0):]
	return len(data), nil
}

// String returns the buffer without invalid UTF-8 or surrounding whitespace.
func (t *TailBuffer) String() string {
	return strings.TrimSpace(strings.ToValidUTF8(string(t.buffer), ""))
}

// BreakLongLines splits each line longer than maxLineBytes bytes (at least 4), so that
// pagination by lines can reach all of a text such as minified JSON.
func BreakLongLines(text string, maxLineBytes int) string {
	var output strings.Builder
	for line := range strings.Lines(text) {
		for len(line) > maxLineBytes+1 {
			chunk := TruncateBytes(line, maxLineBytes)
			output.WriteString(chunk + "\n")
			line = line[len(chunk):]
		}
		output.WriteString(line)
	}
	return output.String()
}
