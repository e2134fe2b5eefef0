package textfile

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzDecode checks that streaming agrees with Decode, that UTF-8 stays UTF-8, and that Windows-1252 loses no byte.
func FuzzDecode(f *testing.F) {
	for _, padding := range []uint16{0, 511, 20_000, sampleBytes - 2} {
		f.Add(padding, []byte("a\xe7\xe3o \x81\x8d\x8f\x90\x9d"))
		f.Add(padding, []byte(`<meta charset="shift_jis">`+strings.Repeat("表é", 300)))
		f.Add(padding, []byte("\xa9"+strings.Repeat("\n", 2000)+"é"))
		f.Add(padding, []byte("é"+strings.Repeat("\n", sampleBytes-5)+"🙂"))
		f.Add(padding, []byte("<meta charset=\"shift_jis\">\x95\\"))
	}
	f.Fuzz(func(t *testing.T, padding uint16, suffix []byte) {
		content := append(bytes.Repeat([]byte("\n"), int(padding)+1), suffix...)
		text, detectedCodec := decodeContent(content)
		if utf8.Valid(content) && text != string(content) {
			t.Fatalf("UTF-8 was decoded as %s", detectedCodec.name)
		}
		if encodedBytes, _ := detectedCodec.encodeText(text); detectedCodec.name == fallbackEncoding && !bytes.Equal(encodedBytes, content) {
			t.Fatalf("%q became %q", suffix, encodedBytes[padding:])
		}
		reader, err := NewReader(bufio.NewReaderSize(bytes.NewReader(content), sampleBytes))
		if err != nil {
			return
		}
		if streamedText, _ := io.ReadAll(reader); string(streamedText) != text || reader.AssumedEncoding() != detectedCodec.assumedName {
			t.Fatalf("streamed %q, expected %q", streamedText[padding:], text[padding:])
		}
	})
}
