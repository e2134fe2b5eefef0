package shell

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// applyFilters passes raw through both filters in chunks of chunkSize bytes.
func applyFilters(rawOutput string, chunkSize int) string {
	var text strings.Builder
	var escapeStage escapeFilter
	lineStage := lineFilter{emitText: func(b []byte) { text.Write(b) }}
	for chunk := range slices.Chunk([]byte(rawOutput), chunkSize) {
		lineStage.writeText(escapeStage.filterChunk(chunk))
	}
	lineStage.writeText(escapeStage.flushPartialRune())
	lineStage.flushLine()
	return text.String()
}

var terminalCases = [][2]string{
	{"a\r\nb\r\r\n", "a\nb\n"},
	{"downloading 99%\r\x1b[Kdone\n", "done\n"},
	{"one\ntwo\x1b[2K\x1b[1Gthree", "one\nthree"},
	{"last\r", "last"},
	{"wait |\b/\b-\bé\bok\n\b\b", "wait ok\n"},
	{"\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\", "link"},
	{"\x1b]52;c;aGk=\aclip", "clip"},
	{"\x1bPq#0\x1b\\\x1b(B\x1b7\x1b[?25l\x1b[38;2;1;2;3mx", "x"},
	{"\x1b]never closed\nnext\x1b[1\nline\x1bé", "\nnext\nlineé"},
	{"a\x00\a\x7f\u009b2J\tb", "a2J\tb"},
	{"\xff日本\xe2\x82", "\uFFFD日本\uFFFD\uFFFD"},
}

func TestTerminalControlSequencesAreFiltered(t *testing.T) {
	for _, c := range terminalCases {
		if actual := applyFilters(c[0], 1<<10); actual != c[1] {
			t.Errorf("%q: got %q, expected %q", c[0], actual, c[1])
		}
	}
}

func FuzzTerminalFilters(f *testing.F) {
	for _, c := range terminalCases {
		f.Add(c[0], uint8(0))
	}
	f.Fuzz(func(t *testing.T, rawOutput string, chunkSize uint8) {
		if len(rawOutput) > maxLineBytes/3 {
			t.Skip("the input may exceed maxLineBytes")
		}
		unsplitText := applyFilters(rawOutput, len(rawOutput)+1)
		if chunkedText := applyFilters(rawOutput, int(chunkSize)+1); chunkedText != unsplitText {
			t.Errorf("unsplit %q, chunked %q", unsplitText, chunkedText)
		}
		if !utf8.ValidString(unsplitText) || strings.ContainsFunc(unsplitText, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("not plain text: %q", unsplitText)
		}
		if strings.Count(unsplitText, "\n") != strings.Count(rawOutput, "\n") || applyFilters(unsplitText, 7) != unsplitText {
			t.Errorf("%q lost text as %q", rawOutput, unsplitText)
		}
	})
}

func TestPlainPrefixEndsAtFirstNonPlainByte(t *testing.T) {
	for c := range 256 {
		for index := range 17 {
			text := []byte("a\t~ \nb\n~~  \t\tcdefgh")
			text[index] = byte(c)
			expected := index
			if ' ' <= c && c <= '~' || c == '\n' || c == '\t' {
				expected = len(text)
			}
			if actual := countPlainPrefix(text); actual != expected {
				t.Fatalf("%q has %d plain bytes, expected %d", text, actual, expected)
			}
		}
	}
}
