package textfmt_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"gantry/tools/textfmt"
)

func TestTruncationRespectsLimitAndRuneBoundaries(t *testing.T) {
	text := "start " + strings.Repeat("añ日😀", 20) + " end"
	for maxBytes := 60; maxBytes <= len(text); maxBytes++ {
		head, truncatedText, tailBuffer := textfmt.TruncateBytes(text, maxBytes), textfmt.TruncateMiddle(text, maxBytes), &textfmt.TailBuffer{MaxBytes: maxBytes}
		for _, b := range []byte(text) {
			_, _ = tailBuffer.Write([]byte{b})
		}
		for _, actual := range []string{head, truncatedText, tailBuffer.String()} {
			if len(actual) > maxBytes || !utf8.ValidString(actual) || maxBytes == len(text) && actual != text {
				t.Fatalf("limit %d: %q", maxBytes, actual)
			}
		}
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tailBuffer.String()) || !strings.HasPrefix(truncatedText, "start ") || !strings.HasSuffix(truncatedText, " end") {
			t.Fatalf("limit %d: %q, %q, %q", maxBytes, head, truncatedText, tailBuffer)
		}
	}
}

func TestCodeBlockFenceIsLongerThanContentFences(t *testing.T) {
	if actual := textfmt.FormatCodeBlock("md", "```go\n````\n"); actual != "``````md\n```go\n````\n``````\n" {
		t.Errorf("expected a six-backtick fence, got %q", actual)
	}
}
