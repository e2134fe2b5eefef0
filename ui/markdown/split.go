package markdown

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"

	"gantry/ui/termtext"
)

const (
	// maxPartBytes limits the size of a part, and therefore the work per frame.
	maxPartBytes = 3 << 10
	// continuationMarker replaces the start of a split line in a prefix, so that
	// the remainder cannot open a block. Sanitized text never contains it.
	continuationMarker = "\x01"
)

// splitParts appends to frozenParts each part that later text cannot change. It
// examines only complete lines within maxPartBytes of the tail's start, so the
// result does not depend on delta boundaries.
func (d *Document) splitParts() {
	for d.scannedBytes < len(d.text) {
		tailText := d.text[d.tailPart.startOffset:]
		window := tailText[:min(len(tailText), maxPartBytes)]
		lines := window[:strings.LastIndexByte(window, '\n')+1]
		didFreeze := d.tailPart.startOffset+len(lines) > d.scannedBytes && d.freezeBlocks(lines)
		if len(tailText) <= maxPartBytes {
			d.scannedBytes = len(d.text)
			return
		}
		if !didFreeze {
			d.splitOversizedBlock(tailText[:maxPartBytes+1])
		}
		d.scannedBytes = d.tailPart.startOffset
	}
}

// freezeTail freezes d.tail up to newTail.start, and replaces it with newTail.
func (d *Document) freezeTail(newTail part) {
	d.tailPart.endOffset = newTail.startOffset
	if d.tailPart.endOffset > d.tailPart.startOffset {
		d.frozenParts = append(d.frozenParts, d.tailPart)
	}
	d.tailPart = newTail
}

// freezeBlocks freezes all but the last top-level block or list item in lines,
// and reports whether it froze any.
func (d *Document) freezeBlocks(lines string) bool {
	source := []byte(d.tailPart.prefix + lines)
	initialTailStart, prefixLength, itemNumber := d.tailPart.startOffset, len(d.tailPart.prefix), d.tailPart.itemNumber
	startPart := func(n ast.Node, newTail part) {
		newTail.startOffset = initialTailStart + findLineStart(source, findBlockStart(n, source)) - prefixLength
		if newTail.startOffset >= d.tailPart.startOffset {
			d.freezeTail(newTail)
		}
	}
	for block := parseSource(getBlockParser(), source).FirstChild(); block != nil; block = block.NextSibling() {
		if block.PreviousSibling() != nil {
			startPart(block, part{hasBlankLineBefore: true})
			itemNumber = 0
		}
		list, ok := block.(*ast.List)
		if !ok {
			continue
		}
		if itemNumber == 0 {
			itemNumber = list.Start
		}
		for item := list.FirstChild().NextSibling(); item != nil; item = item.NextSibling() {
			itemNumber++
			startPart(item, part{hasBlankLineBefore: isAfterBlankLine(source, findBlockStart(item, source)), itemNumber: itemNumber})
		}
	}
	return d.tailPart.startOffset > initialTailStart
}

// splitOversizedBlock freezes the start of a block larger than maxPartBytes.
func (d *Document) splitOversizedBlock(window string) {
	endOffset, breakKind := findSplitPoint(window)
	source := []byte(d.tailPart.prefix + window[:endOffset])
	newTail := part{startOffset: d.tailPart.startOffset + endOffset, breakKind: breakKind, itemNumber: d.tailPart.itemNumber}
	newTail.prefix, newTail.hasBlankLineBefore = buildReopenPrefix(source)
	if len(newTail.prefix) > maxPartBytes {
		newTail.prefix = ""
	}
	if breakKind != termtext.HardBreak {
		newTail.prefix += continuationMarker
	}
	d.freezeTail(newTail)
}

// findSplitPoint returns the offset at which to end a part, before the last
// byte of window. It prefers a blank line outside a string or comment, because
// each part of a code block is lexed separately.
func findSplitPoint(window string) (endOffset int, breakKind termtext.BreakKind) {
	text := window[:len(window)-1]
	for prefixText := text; ; {
		i := strings.LastIndex(prefixText, "\n\n")
		if i < len(text)/3 {
			break
		}
		if prefixText = prefixText[:i]; endsOutsideStringOrComment(prefixText) {
			return i + 2, termtext.HardBreak
		}
	}
	if i := strings.LastIndexByte(text, '\n'); i >= 0 {
		return i + 1, termtext.HardBreak
	}
	if i := strings.LastIndexByte(text, ' '); i > len(text)/2 {
		return i, termtext.WordWrap
	}
	for endOffset = len(text); !utf8.RuneStart(window[endOffset]); {
		endOffset--
	}
	return endOffset, termtext.CharWrap
}

func endsOutsideStringOrComment(code string) bool {
	backtickCount := strings.Count(code, "`") - 3*strings.Count(code, "```")
	return backtickCount%2 == 0 && strings.Count(code, `"""`)%2 == 0 &&
		strings.LastIndex(code, "/*") <= strings.LastIndex(code, "*/")
}

// buildReopenPrefix returns Markdown that reopens the blocks open at the end of
// source, and whether a blank row follows. Each blockquote or list item gets an
// empty heading, which is not rendered; a table repeats its header.
func buildReopenPrefix(source []byte) (prefix string, hasBlankLineBefore bool) {
	var out []byte
	lastLineStart := -1
	// appendLinePrefix appends to out the source line that contains end, up to end,
	// and suffix. It replaces any shorter prefix of the same line.
	appendLinePrefix := func(endOffset int, suffix string) {
		startOffset := findLineStart(source, endOffset)
		if startOffset == lastLineStart {
			out = out[:findLineStart(out, len(out)-1)]
		}
		out = append(append(out, source[startOffset:endOffset]...), suffix...)
		lastLineStart = startOffset
	}
	findLineEnd := func(offset int) int { return offset + max(bytes.IndexByte(source[offset:], '\n'), 0) }

	block := parseSource(getFullParser(), source).LastChild()
	for ; block != nil && isContainer(block) && block.HasChildren(); block = block.LastChild() {
		if block.Kind() != ast.KindList {
			appendLinePrefix(findBlockStart(block.FirstChild(), source), "#\n")
		}
	}
	endsWithNewline := bytes.HasSuffix(source, []byte("\n"))
	hasBlankLineBefore = endsWithNewline && isAfterBlankLine(source, len(source))
	switch {
	case block == nil:
	case block.Kind() == ast.KindFencedCodeBlock && isFenceOpen(block, source):
		appendLinePrefix(findLineEnd(findBlockStart(block, source)), "\n")
		hasBlankLineBefore = false
	case block.Kind() == east.KindTable && !hasBlankLineBefore:
		headerEnd := findLineEnd(findBlockStart(block.FirstChild(), source))
		appendLinePrefix(headerEnd, "\n")
		appendLinePrefix(findLineEnd(headerEnd+1), "\n")
		hasBlankLineBefore = true
	case block.Kind() != ast.KindCodeBlock && !ast.IsParagraph(block) && block.Parent().Kind() != ast.KindListItem:
		hasBlankLineBefore = hasBlankLineBefore || endsWithNewline && block.Kind() != ast.KindListItem
	}
	if !endsWithNewline && block != nil && block.Lines().Len() > 0 {
		appendLinePrefix(min(block.Lines().At(block.Lines().Len()-1).Start, len(source)), "")
	}
	return string(out), hasBlankLineBefore
}

func isContainer(n ast.Node) bool {
	return n.Kind() == ast.KindList || n.Kind() == ast.KindListItem || n.Kind() == ast.KindBlockquote
}

// isFenceOpen reports whether fence is still unclosed at the end of source.
func isFenceOpen(fence ast.Node, source []byte) bool {
	offset := findBlockStart(fence, source)
	if lines := fence.Lines(); lines.Len() > 0 {
		offset = lines.At(lines.Len() - 1).Start
	}
	return offset >= findLineStart(source, len(source)-1)
}
