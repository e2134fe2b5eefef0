package secret

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"
)

// Stream redacts text that arrives in chunks. Its output does not depend on the
// chunk boundaries. It buffers only the part of an incomplete line that may
// become a secret, at most 32 kB.
type Stream struct {
	redactor         *Redactor
	line             []byte   // the incomplete line, or its suffix if it is long
	emittedByteCount int      // bytes of line that were already returned
	state            keyState // the private key state at the start of line
	input            []byte
	output           []byte
	spans            []span
}

// NewStream returns a Stream, which is not safe for concurrent use.
func (r *Redactor) NewStream() *Stream { return &Stream{redactor: r} }

// Redact consumes chunk and returns the redacted text that is now safe to emit.
// The result is valid until the next call, or until chunk is modified.
func (s *Stream) Redact(chunk []byte) []byte {
	if s.redactor == nil || len(chunk) == 0 {
		return chunk
	}
	text := chunk
	if len(s.line) > 0 {
		s.input = append(append(s.input[:0], s.line...), chunk...)
		text = s.input
	}
	values := s.redactor.loadValues()
	lineStartOffset := findLastSegment(text, '\n')
	completeLineScanner := scanner{text: text[:lineStartOffset], spans: s.spans[:0]}
	s.state = completeLineScanner.applyRules(values, s.state)
	spans := completeLineScanner.spans

	line := text[lineStartOffset:]
	partialLineScanner := scanner{
		text:               line,
		pendingOffset:      max(findLastSegment(line, '\r'), len(line)-maxValueLength),
		firstPendingOffset: values.findPartialValue(line),
	}
	partialLineScanner.applyRules(values, s.state)
	for _, match := range partialLineScanner.spans {
		spans = append(spans, span{lineStartOffset + match.startOffset, lineStartOffset + match.endOffset})
	}
	endOffset := findEmitBoundary(text, lineStartOffset+partialLineScanner.firstPendingOffset, spans)
	endOffset = max(endOffset, s.emittedByteCount)

	output := s.renderPendingOutput(text[:endOffset], spans)
	retainedOffset := max(lineStartOffset, endOffset-maxLookahead-maxLookbehind)
	s.line, s.emittedByteCount = append(s.line[:0], text[retainedOffset:]...), endOffset-retainedOffset
	return output
}

// findLastSegment returns the offset after the last separator in text, or 0.
func findLastSegment(text []byte, separator byte) int {
	if bytes.IndexByte(text, separator) < 0 { // vectorized, unlike LastIndexByte
		return 0
	}
	return bytes.LastIndexByte(text, separator) + 1
}

// findEmitBoundary returns endOffset, adjusted so that text[:end] splits neither a
// rune nor one of spans.
func findEmitBoundary(text []byte, endOffset int, spans []span) int {
	for minOffset := max(endOffset-utf8.UTFMax, 0); endOffset > minOffset && endOffset < len(text) && !utf8.RuneStart(text[endOffset]); {
		endOffset--
	}
	for _, match := range spans {
		if match.startOffset < endOffset && endOffset < match.endOffset {
			if len(text)-match.startOffset > 2*maxLookahead { // bound the buffer if overlapping matches keep extending the span
				return match.endOffset
			}
			return match.startOffset
		}
	}
	return endOffset
}

// Flush returns the buffered output. Call it at the end of the input.
func (s *Stream) Flush() []byte {
	if s.emittedByteCount == len(s.line) {
		return nil
	}
	lineScanner := scanner{text: s.line, spans: s.spans[:0]}
	lineScanner.applyRules(s.redactor.loadValues(), s.state)
	output := s.renderPendingOutput(s.line, lineScanner.spans)
	s.emittedByteCount = len(s.line)
	return output
}

// renderPendingOutput returns the redacted part of text that was not yet emitted.
func (s *Stream) renderPendingOutput(text []byte, spans []span) []byte {
	s.spans = spans
	if len(spans) == 0 {
		return text[s.emittedByteCount:]
	}
	spans = slices.DeleteFunc(spans, func(match span) bool { return match.startOffset >= len(text) })
	s.redactor.labels.recordLabels(text, spans)
	s.output = appendRedacted(s.output[:0], text, spans, s.emittedByteCount, Placeholder)
	return s.output
}

// NewReader returns a reader of the redacted content of source.
func (r *Redactor) NewReader(source io.Reader) io.Reader {
	if r == nil {
		return source
	}
	return &redactingReader{source: source, stream: Stream{redactor: r}}
}

type redactingReader struct {
	source        io.Reader
	stream        Stream
	pendingOutput []byte // output that did not fit the caller's buffer
	err           error  // the error from source, which Read returns once pending is empty
}

func (r *redactingReader) Read(buffer []byte) (int, error) {
	for len(r.pendingOutput) == 0 && r.err == nil && len(buffer) > 0 {
		var byteCount int
		byteCount, r.err = r.source.Read(buffer)
		output := r.stream.Redact(buffer[:byteCount])
		if r.err == nil && len(output) > 0 && len(output) <= len(buffer) {
			return copy(buffer, output), nil
		}
		r.pendingOutput = bytes.Clone(output)
		if r.err != nil {
			r.pendingOutput = append(r.pendingOutput, r.stream.Flush()...)
		}
	}
	if len(r.pendingOutput) == 0 {
		return 0, r.err
	}
	byteCount := copy(buffer, r.pendingOutput)
	r.pendingOutput = r.pendingOutput[byteCount:]
	return byteCount, nil
}
