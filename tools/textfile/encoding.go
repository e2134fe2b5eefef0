// Package textfile reads and edits text files with a byte order mark, in UTF-16
// or a legacy encoding, and with CRLF or CR line endings. An edit preserves all
// other bytes, and the file's mode, owner and hard links.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrBinary is returned for content that is not text.
var ErrBinary = errors.New("it is a binary file")

const (
	// sniffBytes is the length of the prefix in which a NUL means binary, as in git.
	sniffBytes = 8000
	// sampleBytes is how many bytes, from the first non-ASCII one, decide whether a file is UTF-8.
	sampleBytes = 64 << 10
	// prefixBytes limits asciiPrefix to half of what package charset reads.
	prefixBytes = 512
	// fallbackEncoding is what charset.DetermineEncoding returns without evidence.
	fallbackEncoding = "windows-1252"
)

// IsBinary reports whether the prefix of decoded content contains a NUL byte.
func IsBinary(prefix []byte) bool {
	return bytes.IndexByte(prefix[:min(len(prefix), sniffBytes)], 0) >= 0
}

// codec converts between a file's bytes and UTF-8. The zero value is UTF-8
// without a byte order mark, and passes invalid bytes through.
type codec struct {
	encoding    encoding.Encoding
	name        string
	assumedName string // equals name if the encoding was guessed; empty if a byte order mark identified it
}

func detectByteOrderMark(prefix []byte) codec {
	switch {
	case bytes.HasPrefix(prefix, []byte("\xef\xbb\xbf")):
		return codec{encoding: unicode.UTF8BOM, name: "UTF-8"}
	case bytes.HasPrefix(prefix, []byte("\xff\xfe")):
		return codec{encoding: unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM), name: "UTF-16LE"}
	case bytes.HasPrefix(prefix, []byte("\xfe\xff")):
		return codec{encoding: unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM), name: "UTF-16BE"}
	}
	return codec{}
}

// detectCodec returns the codec of a file that has no byte order mark. The file
// starts with asciiPrefix, and remainder starts at its first non-ASCII byte.
func detectCodec(asciiPrefix, remainder []byte) codec {
	sample := remainder[:min(len(remainder), sampleBytes)]
	// Package charset would let one invalid byte or a meta tag override UTF-8.
	if isMostlyUTF8(sample) {
		return codec{}
	}
	_, name, _ := charset.DetermineEncoding(slices.Concat(asciiPrefix[:min(len(asciiPrefix), prefixBytes)], sample), "")
	// Package charset's encoder would write unsupported runes as HTML entities.
	detectedEncoding, err := htmlindex.Get(name)
	if err != nil || name == "utf-8" {
		return codec{}
	}
	return codec{encoding: detectedEncoding, name: name, assumedName: name}
}

// isMostlyUTF8 reports whether at least half of the non-ASCII bytes of sample are valid UTF-8.
func isMostlyUTF8(sample []byte) bool {
	if utf8.Valid(sample) {
		return true
	}
	validCount, invalidCount := 0, 0
	for utf8.FullRune(sample) { // the sample can end inside a character
		character, runeBytes := utf8.DecodeRune(sample)
		if runeBytes > 1 {
			validCount += runeBytes
		} else if character == utf8.RuneError {
			invalidCount++
		}
		sample = sample[runeBytes:]
	}
	return validCount > 0 && validCount >= invalidCount
}

func countASCIIBytes(data []byte) int {
	const highBits = 0x8080808080808080
	byteCount := 0
	for byteCount+8 <= len(data) && binary.LittleEndian.Uint64(data[byteCount:])&highBits == 0 {
		byteCount += 8
	}
	for byteCount < len(data) && data[byteCount] < utf8.RuneSelf {
		byteCount++
	}
	return byteCount
}

// Decode converts content to UTF-8 as Load would. assumedEncoding is empty
// unless a legacy encoding was guessed.
func Decode(content []byte) (text, assumedEncoding string) {
	text, detectedCodec := decodeContent(content)
	return text, detectedCodec.assumedName
}

func decodeContent(content []byte) (string, codec) {
	detectedCodec := detectByteOrderMark(content)
	if detectedCodec.encoding == nil {
		asciiLength := countASCIIBytes(content)
		detectedCodec = detectCodec(content[:asciiLength], content[asciiLength:])
	}
	if detectedCodec.encoding == nil {
		return string(content), detectedCodec
	}
	text, _, _ := transform.Bytes(detectedCodec.newDecoder(), content)
	return string(text), detectedCodec
}

func (c codec) newDecoder() transform.Transformer {
	if table, ok := c.encoding.(*charmap.Charmap); ok {
		return singleByteDecoder{table: table}
	}
	return c.encoding.NewDecoder()
}

func (c codec) encodeText(text string) ([]byte, error) {
	if c.encoding == nil {
		return []byte(text), nil
	}
	table, isSingleByte := c.encoding.(*charmap.Charmap)
	if !isSingleByte {
		encodedBytes, consumedCount, err := transform.Bytes(c.encoding.NewEncoder(), []byte(text))
		if err != nil {
			character, _ := utf8.DecodeRuneInString(text[consumedCount:])
			return nil, c.newEncodeError(character)
		}
		return encodedBytes, nil
	}
	encodedBytes := make([]byte, 0, len(text))
	for _, character := range text {
		value, ok := table.EncodeRune(character)
		if !ok {
			value = byte(character)
		}
		if decodeByte(table, value) != character {
			return nil, c.newEncodeError(character)
		}
		encodedBytes = append(encodedBytes, value)
	}
	return encodedBytes, nil
}

func (c codec) newEncodeError(character rune) error {
	return fmt.Errorf("it is not UTF-8, and its assumed encoding %s cannot represent %q (%U); use other text, or convert the file with iconv",
		c.name, character, character)
}

// decodeByte returns the rune for value in table. An undefined byte maps to the
// equal code point, so that edits preserve it.
func decodeByte(table *charmap.Charmap, value byte) rune {
	if character := table.DecodeByte(value); character != utf8.RuneError {
		return character
	}
	return rune(value)
}

type singleByteDecoder struct {
	transform.NopResetter
	table *charmap.Charmap
}

func (d singleByteDecoder) Transform(destination, source []byte, _ bool) (writtenCount, consumedCount int, err error) {
	for index, value := range source {
		if len(destination)-writtenCount < utf8.UTFMax {
			return writtenCount, index, transform.ErrShortDst
		}
		writtenCount += utf8.EncodeRune(destination[writtenCount:], decodeByte(d.table, value))
	}
	return writtenCount, len(source), nil
}
