package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// readBufferSize exceeds DefaultMaxResultBytes, so a line longer than the buffer
// is always truncated and need not be accumulated.
const readBufferSize = 64 << 10

type linePage struct {
	firstLine, lineLimit int // the first requested line (1-based) and the maximum line count (0 for the default)
	byteBudget           int
	fileSize             int64
	// collapsedRanges maps the first line of each collapsed range to its last line.
	// A range is skipped unless the page starts in it.
	collapsedRanges map[int]int

	text           []byte
	lineCount      int  // lines in text, including collapsed ones
	isTruncated    bool // the only line in text exceeds byteBudget
	hasMore        bool // more lines follow text
	totalLineCount int  // line count of the file; zero if readLines stopped before EOF
}

// readLines fills the page. With shouldCountAllLines, it reads to EOF and sets totalLineCount.
func (p *linePage) readLines(ctx context.Context, reader *bufio.Reader, shouldCountAllLines bool) error {
	lineNumber, isLineStart := 0, true
	for ctx.Err() == nil {
		chunk, err := reader.ReadSlice('\n')
		if isLineStart && len(chunk) > 0 {
			lineNumber++
			if lineNumber > p.getLastLine() && !p.hasMore {
				p.hasMore = !p.appendLine(lineNumber, chunk)
			}
		}
		isLineStart = err == nil
		switch {
		case errors.Is(err, io.EOF):
			p.totalLineCount = lineNumber
			if p.firstLine > max(lineNumber, 1) {
				return fmt.Errorf("startLine is %d, but the file has %s", p.firstLine, textfmt.FormatCount(lineNumber, "line"))
			}
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		case !shouldCountAllLines && (p.hasMore || p.isTruncated):
			p.hasMore = true
			return nil
		}
	}
	return ctx.Err()
}

// appendLine appends line to the page, and reports whether it fit.
func (p *linePage) appendLine(lineNumber int, line []byte) bool {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	rangeEnd, isCollapsed := p.collapsedRanges[lineNumber]
	isCollapsed = isCollapsed && lineNumber > p.firstLine
	if isCollapsed {
		line = fmt.Appendf(nil, "[%s not shown; read with startLine=%d]", textfmt.FormatCount(rangeEnd-lineNumber+1, "more line"), lineNumber)
	}
	if len(p.text)+len(line) > p.byteBudget {
		if p.lineCount > 0 {
			return false
		}
		line, p.isTruncated = []byte(textfmt.TruncateBytes(string(line), p.byteBudget)), true
	}
	if p.lineCount >= cmp.Or(p.lineLimit, defaultLineLimit) {
		return false
	}
	p.text = append(strconv.AppendInt(p.text, int64(lineNumber), 10), '\t')
	p.text = append(append(p.text, line...), '\n')
	p.lineCount++
	if isCollapsed {
		p.lineCount += rangeEnd - lineNumber
	}
	return true
}

func (p *linePage) getLastLine() int { return p.firstLine + p.lineCount - 1 }

func (p *linePage) getCompleteLines() lineRange {
	switch {
	case p.isTruncated:
		return lineRange{}
	case p.hasMore:
		return lineRange{p.firstLine, p.getLastLine()}
	}
	return lineRange{p.firstLine, endOfFileLine}
}

func (p *linePage) formatResult() toolcall.Result {
	if p.lineCount == 0 {
		return toolcall.Result{Text: "[The file is empty.]", Summary: "empty"}
	}
	var text strings.Builder
	text.WriteString(replaceInvalidUTF8(string(p.text)))
	if !utf8.Valid(p.text) {
		text.WriteString("[UTF-8 was assumed, and \uFFFD stands for bytes that are not UTF-8. Omit it from edits.]\n")
	}
	if p.isTruncated {
		fmt.Fprintf(&text, "[Line %d is truncated at %s. Search it with search_files.]\n", p.firstLine, textfmt.FormatSize(int64(p.byteBudget)))
	}
	if p.firstLine == 1 && !p.hasMore {
		return toolcall.Result{Text: text.String(), Summary: textfmt.FormatCount(p.lineCount, "line")}
	}
	totalText := textfmt.FormatSize(p.fileSize)
	if p.totalLineCount > 0 {
		totalText = strconv.Itoa(p.totalLineCount)
	}
	summary := fmt.Sprintf("lines %d-%d of %s", p.firstLine, p.getLastLine(), totalText)
	if p.hasMore {
		fmt.Fprintf(&text, "[Shown: %s. Continue at startLine=%d.]\n", summary, p.getLastLine()+1)
	}
	return toolcall.Result{Text: text.String(), Summary: summary}
}
