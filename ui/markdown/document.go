// Package markdown renders Markdown incrementally while it streams.
//
// A Document is split into parts of bounded size that render independently: a
// top-level block, a list item, or a slice of an oversized one. Only the last
// part changes as text arrives, and only visible parts are rendered.
//
// goldmark parses the blocks and Glamour styles inline text. Block layout is
// hand-written: Glamour's renderer takes 43 ms for the benchmark's 16 kB answer,
// against 12 ms here, and its output does not distinguish gutters and soft wraps
// from text, which copying a selection requires.
package markdown

import (
	"strings"

	"gantry/ui/termtext"
)

// Document is a Markdown text. The zero value is empty. It must not be copied.
type Document struct {
	text       string
	buffer     strings.Builder // backing storage of text until Finish is called
	isFinished bool

	frozenParts  []part
	tailPart     part // the last part, which extends to the end of text
	scannedBytes int  // length of the text that splitParts has processed
}

// part is a range of a Document's text, with the context needed to render it.
type part struct {
	startOffset, endOffset int
	prefix                 string             // Markdown that reopens the blocks enclosing start
	breakKind              termtext.BreakKind // the break before a part that starts inside a line
	hasBlankLineBefore     bool
	itemNumber             int // ordinal of the part's first list item if it continues a list; otherwise 0
}

// Append adds delta to an unfinished Document. Parsing is deferred.
func (d *Document) Append(delta string) {
	d.buffer.WriteString(termtext.Sanitize(delta))
	d.text = d.buffer.String()
}

// Finish replaces the appended text with the complete source.
func (d *Document) Finish(source string) {
	source = termtext.Sanitize(source)
	if source != d.text {
		*d = Document{}
	}
	d.text, d.buffer, d.isFinished = source, strings.Builder{}, true
}

// Text returns the source, without escape sequences and control characters.
func (d *Document) Text() string { return d.text }

// PartCount returns the number of parts. A part may render to no rows.
func (d *Document) PartCount() int {
	d.splitParts()
	if strings.TrimSpace(d.text) == "" {
		return 0
	}
	return len(d.frozenParts) + 1
}

// PartSource returns the source text of the part at index.
func (d *Document) PartSource(index int) string {
	p := d.getPart(index)
	return d.text[p.startOffset:p.endOffset]
}

// IsStreaming reports whether Append can still change the part at index.
func (d *Document) IsStreaming(index int) bool {
	d.splitParts()
	return !d.isFinished && index >= len(d.frozenParts)
}

func (d *Document) getPart(index int) part {
	d.splitParts()
	if index < len(d.frozenParts) {
		return d.frozenParts[index]
	}
	tail := d.tailPart
	tail.endOffset = len(d.text)
	return tail
}
