package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Reader streams the text of a file as UTF-8, as Load would decode it.
type Reader struct {
	*bufio.Reader
	decoder *lazyDecoder // nil if the file has a byte order mark, or is known to be valid UTF-8
}

// NewReader returns the text in source without its byte order mark, or
// ErrBinary. It may reuse source's buffer, which must be at least 64 KiB.
func NewReader(source *bufio.Reader) (Reader, error) {
	reader := Reader{Reader: source}
	prefix, _ := source.Peek(3)
	bomCodec := detectByteOrderMark(prefix)
	if bomCodec.encoding != nil {
		reader.setSource(transform.NewReader(source, bomCodec.newDecoder()))
	}
	prefix, err := reader.Peek(reader.Size())
	isComplete := errors.Is(err, io.EOF)
	if err != nil && !isComplete {
		return Reader{}, err
	}
	if IsBinary(prefix) {
		return Reader{}, ErrBinary
	}
	if bomCodec.encoding == nil && (!isComplete || !utf8.Valid(prefix)) {
		reader.decoder = &lazyDecoder{source: source, asciiPrefix: slices.Clone(prefix[:countASCIIBytes(prefix[:min(len(prefix), prefixBytes)])])}
		reader.setSource(reader.decoder)
	}
	if bytes.IndexByte(prefix, '\n') < 0 && bytes.IndexByte(prefix, '\r') >= 0 {
		reader.setSource(carriageReturnReader{reader.Reader})
	}
	return reader, nil
}

func (r *Reader) setSource(source io.Reader) { r.Reader = bufio.NewReaderSize(source, r.Size()) }

// AssumedEncoding names the encoding that was assumed for the text read so far.
// It is empty for UTF-8, and for a file with a byte order mark.
func (r Reader) AssumedEncoding() string {
	if r.decoder == nil {
		return ""
	}
	return r.decoder.codec.assumedName
}

// lazyDecoder passes ASCII through, and selects a codec at the first other byte.
type lazyDecoder struct {
	source        *bufio.Reader
	asciiPrefix   []byte
	codec         codec
	decodedReader io.Reader // nil until the codec is selected
}

func (d *lazyDecoder) Read(buffer []byte) (int, error) {
	if d.decodedReader != nil {
		return d.decodedReader.Read(buffer)
	}
	block, err := d.source.Peek(min(len(buffer), d.source.Size()))
	if len(block) == 0 {
		return 0, err
	}
	if asciiLength := countASCIIBytes(block); asciiLength > 0 {
		return d.source.Discard(copy(buffer, block[:asciiLength]))
	}
	sample, _ := d.source.Peek(sampleBytes)
	d.codec = detectCodec(d.asciiPrefix, sample)
	d.decodedReader = d.source
	if d.codec.encoding != nil {
		d.decodedReader = transform.NewReader(d.source, d.codec.newDecoder())
	}
	return d.decodedReader.Read(buffer)
}

// carriageReturnReader replaces each CR that no LF follows with LF.
type carriageReturnReader struct{ source *bufio.Reader }

func (r carriageReturnReader) Read(buffer []byte) (int, error) {
	byteCount, err := r.source.Read(buffer)
	for index, value := range buffer[:byteCount] {
		if value != '\r' {
			continue
		}
		followingBytes := buffer[index+1 : byteCount]
		if len(followingBytes) == 0 {
			followingBytes, _ = r.source.Peek(1)
		}
		if len(followingBytes) == 0 || followingBytes[0] != '\n' {
			buffer[index] = '\n'
		}
	}
	return byteCount, err
}
