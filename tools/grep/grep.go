// Package grep finds the lines that match a regular expression.
//
// It is hand-written because package regexp, applied to each line, took 8 to 250
// times as much CPU time for five typical queries on the source of package net.
// A search skips to the literals that every match must contain, and tests only
// those lines, with a lazy DFA that makes one transition per byte.
package grep

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp/syntax"
	"slices"
	"sync"

	"golang.org/x/text/unicode/norm"
)

const maxLineBytes = 64 << 20

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	needles      []needle // if non-empty, every matching line contains one of the needles
	isLowercased bool     // needles are matched against lowercased text
	scannerPool  sync.Pool
}

// Compile parses expr, which has the syntax of package regexp.
func Compile(expr string) (*Pattern, error) {
	re, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	re = re.Simplify()
	prog, err := syntax.Compile(re)
	if err != nil {
		return nil, err
	}
	p := &Pattern{}
	p.needles, p.isLowercased = extractNeedles(re)
	p.scannerPool.New = func() any {
		return &scanner{Pattern: p, dfa: newDFA(prog), nextOffsets: make([]int, len(p.needles))}
	}
	return p, nil
}

// ScanLines calls onMatch for each matching line of r until it returns false.
// lineNumber is 1-based. line has no terminator, and is valid only during the call.
func (p *Pattern) ScanLines(ctx context.Context, r *bufio.Reader, onMatch func(lineNumber int, line []byte) bool) error {
	s := p.scannerPool.Get().(*scanner)
	defer p.scannerPool.Put(s)
	s.lineNumber = 1
	for ctx.Err() == nil {
		block, err := readCompleteLines(r)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !s.searchBlock(block, onMatch) || err != nil {
			return nil
		}
	}
	return ctx.Err()
}

// readCompleteLines returns the complete lines in r's buffer without copying
// them, or else one line that is longer than the buffer.
func readCompleteLines(r *bufio.Reader) ([]byte, error) {
	block, err := r.Peek(r.Size())
	if err != nil {
		return block, err
	}
	if endOffset := bytes.LastIndexByte(block, '\n') + 1; endOffset > 0 {
		_, err = r.Discard(endOffset)
		return block[:endOffset], err
	}
	var line []byte
	for len(line) <= maxLineBytes {
		block, err = r.ReadSlice('\n')
		if line = append(line, block...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	return nil, fmt.Errorf("a line is longer than %d MB", maxLineBytes>>20)
}

// scanner is the state of one search. It is not safe for concurrent use.
type scanner struct {
	*Pattern
	dfa             *dfa
	lowercaseBuffer []byte
	nextOffsets     []int // offset in the block of each needle's next occurrence
	lineNumber      int   // line number at the offset up to which newlines have been counted
}

func (s *scanner) searchBlock(block []byte, onMatch func(int, []byte) bool) bool {
	haystack := block
	if s.isLowercased {
		s.lowercaseBuffer = appendLowercaseBytes(s.lowercaseBuffer[:0], block)
		haystack = s.lowercaseBuffer
	}
	for i := range s.nextOffsets {
		s.nextOffsets[i] = -1
	}
	countedOffset := 0
	for offset := s.findCandidate(haystack, 0); offset < len(block); offset = s.findCandidate(haystack, offset) {
		lineStart := bytes.LastIndexByte(block[:offset], '\n') + 1
		line, remainder, _ := bytes.Cut(block[lineStart:], []byte("\n"))
		offset = len(block) - len(remainder)
		if line = bytes.TrimSuffix(line, []byte("\r")); !s.dfa.matchLine(line) {
			continue
		}
		s.lineNumber += bytes.Count(block[countedOffset:lineStart], []byte("\n"))
		countedOffset = lineStart
		if !onMatch(s.lineNumber, line) {
			return false
		}
	}
	s.lineNumber += bytes.Count(block[countedOffset:], []byte("\n"))
	return true
}

// findCandidate returns an offset in the next candidate line, or len(haystack).
func (s *scanner) findCandidate(haystack []byte, startOffset int) int {
	if len(s.needles) == 0 {
		return startOffset
	}
	minOffset := len(haystack)
	for i := range s.needles {
		if s.nextOffsets[i] < startOffset {
			s.nextOffsets[i] = s.needles[i].findIndex(haystack, startOffset)
		}
		minOffset = min(minOffset, s.nextOffsets[i])
	}
	return minOffset
}

// acceptEquivalentForms rewrites each literal of re to match its NFC and NFD
// forms too, since they are visually identical.
func acceptEquivalentForms(re *syntax.Regexp) {
	for _, subexpression := range re.Sub {
		acceptEquivalentForms(subexpression)
	}
	if re.Op != syntax.OpLiteral {
		return
	}
	alternatives := []*syntax.Regexp{{Op: syntax.OpLiteral, Flags: re.Flags, Rune: slices.Clone(re.Rune)}}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if text := form.String(string(re.Rune)); text != string(re.Rune) {
			alternatives = append(alternatives, &syntax.Regexp{Op: syntax.OpLiteral, Flags: re.Flags, Rune: []rune(text)})
		}
	}
	if len(alternatives) > 1 {
		*re = syntax.Regexp{Op: syntax.OpAlternate, Flags: re.Flags, Sub: alternatives}
	}
}

// ExpandEquivalentForms returns an expression like expr whose literals match
// in both Unicode normalization forms. It returns an invalid expr unchanged.
func ExpandEquivalentForms(expr string) string {
	re, err := syntax.Parse(expr, syntax.Perl)
	if err != nil || norm.NFC.IsNormalString(expr) && norm.NFD.IsNormalString(expr) {
		return expr
	}
	acceptEquivalentForms(re)
	return re.String()
}
