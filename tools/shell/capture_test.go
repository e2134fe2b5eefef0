package shell

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestCaptureAccountsForEveryByte(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		buffer := captureBuffer{maxRetainedBytes: rapid.IntRange(1, 60).Draw(t, "limit"), outputDir: dir}
		maxBytes := rapid.IntRange(0, buffer.maxRetainedBytes).Draw(t, "maxBytes")
		chunks := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("ab日é\n")))).Draw(t, "chunks")
		for _, chunk := range chunks {
			buffer.appendText([]byte(chunk))
		}
		fullText, stream := strings.Join(chunks, ""), buffer.takeStream(maxBytes)
		if len(fullText) <= maxBytes {
			if stream != (Stream{Text: fullText}) {
				t.Fatalf("got %+v", stream)
			}
			return
		}
		savedText, _ := os.ReadFile(stream.SavedPath)
		os.Remove(stream.SavedPath)
		head, tail, hasMarker := strings.Cut(stream.Text, fmt.Sprintf("\n[%d bytes cut; all of it is in %s]\n", stream.TruncatedBytes, stream.SavedPath))
		retainedBytes := len(fullText) - int(stream.TruncatedBytes)
		if !hasMarker || string(savedText) != fullText || !utf8.ValidString(stream.Text) || retainedBytes > maxBytes ||
			!strings.HasSuffix(fullText, tail) || strings.TrimSuffix(fullText[:retainedBytes-len(tail)], "\n") != head {
			t.Fatalf("got %+v and saved %q", stream, savedText)
		}
	})
}
