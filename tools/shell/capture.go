package shell

import (
	"bytes"
	"fmt"

	"gantry/tools/outputstore"
)

// Stream is a command's stdout or stderr as plain text.
type Stream struct {
	Text           string // the full output, or its head and tail around a truncation marker
	TruncatedBytes int64  // number of bytes omitted from Text
	SavedPath      string // the file with the untruncated output, if any
}

const maxSavedBytes = 32 << 20

// captureBuffer stores the head and tail of a stream in memory. A stream longer
// than limit bytes is also written to a file.
type captureBuffer struct {
	maxRetainedBytes int
	totalBytes       int64
	head             []byte // the first limit bytes
	tail             []byte // at least the last limit bytes; nil until size exceeds limit

	// file stores the first maxSavedBytes of the stream. A write error does not
	// fail the command: the truncation marker reports savedBytes.
	outputDir  string
	file       *outputstore.File
	savedBytes int64
	isFileFull bool
}

func (c *captureBuffer) appendText(text []byte) {
	c.totalBytes += int64(len(text))
	if c.tail == nil {
		n := min(len(text), c.maxRetainedBytes-len(c.head))
		c.head, text = append(c.head, text[:n]...), text[n:]
		if len(text) == 0 {
			return
		}
		c.startOverflow()
	}
	c.saveText(text)
	if len(c.tail) > 2*c.maxRetainedBytes {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.maxRetainedBytes:]...)
	}
	c.tail = append(c.tail, text...)
}

// takeStream resets the buffer and returns at most maxBytes of its text, plus a
// truncation marker. maxBytes must not exceed limit.
func (c *captureBuffer) takeStream(maxBytes int) Stream {
	defer func() { *c = captureBuffer{maxRetainedBytes: c.maxRetainedBytes, outputDir: c.outputDir} }()
	if c.totalBytes <= int64(maxBytes) {
		return Stream{Text: string(c.head)}
	}
	if c.tail == nil {
		c.startOverflow()
	}
	// The tail gets two thirds, since commands print their errors last.
	head := truncateHead(c.head, maxBytes/3)
	tail := trimPartialStart(c.tail[len(c.tail)-(maxBytes-maxBytes/3):])
	stream := Stream{TruncatedBytes: c.totalBytes - int64(len(head)+len(tail)), SavedPath: c.finishFile()}
	savedNote := ""
	switch {
	case stream.SavedPath != "" && c.savedBytes < c.totalBytes:
		savedNote = fmt.Sprintf("; the first %d bytes are in %s", c.savedBytes, stream.SavedPath)
	case stream.SavedPath != "":
		savedNote = "; all of it is in " + stream.SavedPath
	}
	stream.Text = fmt.Sprintf("%s\n[%d bytes cut%s]\n%s", bytes.TrimSuffix(head, []byte{'\n'}), stream.TruncatedBytes, savedNote, tail)
	return stream
}

func (c *captureBuffer) startOverflow() {
	c.tail = bytes.Clone(c.head)
	c.file, _ = outputstore.CreateFile(c.outputDir)
	c.saveText(c.head)
}

func (c *captureBuffer) saveText(text []byte) {
	if c.file == nil || c.isFileFull {
		return
	}
	if remainingBytes := int(maxSavedBytes - c.savedBytes); len(text) > remainingBytes {
		text, c.isFileFull = truncateHead(text, remainingBytes), true
	}
	n, err := c.file.Write(text)
	c.savedBytes += int64(n)
	c.isFileFull = c.isFileFull || err != nil
}

func (c *captureBuffer) finishFile() string {
	if c.file != nil {
		if path, err := c.file.Finish(); err == nil {
			return path
		}
	}
	return ""
}

// truncateHead returns at most n bytes of text, which must be valid UTF-8. It cuts
// at a line boundary if that retains half of them, else at a rune boundary.
func truncateHead(text []byte, n int) []byte {
	if i := bytes.LastIndexByte(text[:n], '\n'); i >= n/2 {
		return text[:i+1]
	}
	return bytes.ToValidUTF8(text[:n], nil)
}

// trimPartialStart returns text without its leading partial line or rune.
func trimPartialStart(text []byte) []byte {
	if i := bytes.IndexByte(text[:len(text)/2], '\n'); i >= 0 {
		return text[i+1:]
	}
	return bytes.ToValidUTF8(text, nil)
}
