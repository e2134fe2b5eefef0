package secret

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// maxValueLength bounds a known value, a token and a URL, in bytes.
	maxValueLength = 4 << 10
	// maxLookahead bounds how far a rule reads past the start of a secret. It fits a private key on one line.
	maxLookahead = 16 << 10
	// maxLookbehind bounds how far a rule reads before the start of a secret.
	maxLookbehind = 1 << 10
)

// scanner applies all rules to one text. Each rule is triggered by a byte or a
// literal that package bytes finds with vector instructions.
type scanner struct {
	text  []byte
	spans []span
	// isComplete is true if text is the whole input. It enables the rules that look
	// back at earlier lines, which a Stream has already emitted.
	isComplete bool
	// pendingOffset is the offset from which a match may depend on input that has
	// not arrived yet.
	pendingOffset int
	// firstPendingOffset is the lowest offset at which such an incomplete match
	// starts. A Stream buffers the text from there.
	firstPendingOffset int
}

// applyRules stores the secrets of s.text in s.spans, and returns the private
// key state after the last line.
func (s *scanner) applyRules(values *valueIndex, state keyState) keyState {
	for _, trigger := range []byte(":=_-") {
		for index := s.findByte(trigger, 1); index >= 0; index = s.findByte(trigger, index+1) {
			switch {
			case s.text[index-1] == trigger: // a horizontal rule, or an operator such as ==
			case trigger == '_' || trigger == '-':
				s.matchSeparatedToken(index)
			case !s.matchURL(index):
				s.matchAssignment(index)
			}
		}
	}
	s.findUnseparatedTokens()
	s.findPasswordElements()
	state = s.findPrivateKeys(state)
	s.spans = slices.DeleteFunc(s.spans, func(match span) bool {
		return values.allowedValues[viewAsString(s.text[match.startOffset:match.endOffset])]
	})
	s.findKnownValues(values)
	s.spans = mergeSpans(s.spans)
	return state
}

func (s *scanner) findByte(target byte, startOffset int) int {
	if startOffset < len(s.text) {
		if index := bytes.IndexByte(s.text[startOffset:], target); index >= 0 {
			return startOffset + index
		}
	}
	return -1
}

func (s *scanner) findLiteral(literal string, startOffset int) int {
	if index := strings.Index(viewAsString(s.text[startOffset:]), literal); index >= 0 {
		return startOffset + index
	}
	return -1
}

// readTextAfter returns up to maxValueLength bytes from offset startOffset, where a
// secret may begin. A rule must call it before inspecting that text, so that a
// Stream buffers the text.
func (s *scanner) readTextAfter(startOffset int) string {
	if startOffset >= s.pendingOffset {
		s.firstPendingOffset = min(s.firstPendingOffset, startOffset)
	}
	return viewAsString(s.text[startOffset:min(startOffset+maxValueLength, len(s.text))])
}

func (s *scanner) readTextBefore(endOffset int) string {
	return viewAsString(s.text[max(endOffset-maxLookbehind/4, 0):endOffset])
}

func (s *scanner) addSpan(startOffset, length int) {
	s.spans = append(s.spans, span{startOffset, startOffset + length})
}

func isDigit(c byte) bool        { return c-'0' < 10 }
func isUpper(c byte) bool        { return c-'A' < 26 }
func isLower(c byte) bool        { return c-'a' < 26 }
func isLetter(c byte) bool       { return isLower(c | 0x20) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isBlank(c byte) bool        { return c == ' ' || c == '\t' }
func isQuote(c byte) bool        { return c == '"' || c == '\'' || c == '`' }
func isWordByte(c byte) bool     { return isAlphanumeric(c) || c == '_' || c == '-' }
func isBase64Byte(c byte) bool   { return isAlphanumeric(c) || c == '+' || c == '/' || c == '=' }

// isUnquotedByte reports whether c can be part of a URL or another value without quotes.
func isUnquotedByte(c byte) bool { return c > ' ' && !isQuote(c) && c != '\\' && c != '<' && c != '>' }

// takePrefix returns the longest prefix of text whose bytes all satisfy predicate.
func takePrefix(text string, predicate func(byte) bool) string {
	length := 0
	for length < len(text) && predicate(text[length]) {
		length++
	}
	return text[:length]
}

// takeSuffix returns the longest suffix of text whose bytes all satisfy predicate.
func takeSuffix(text string, predicate func(byte) bool) string {
	startOffset := len(text)
	for startOffset > 0 && predicate(text[startOffset-1]) {
		startOffset--
	}
	return text[startOffset:]
}

func consistsOf(text string, predicate func(byte) bool) bool {
	return len(takePrefix(text, predicate)) == len(text)
}

func containsByte(text string, predicate func(byte) bool) bool {
	return !consistsOf(text, func(c byte) bool { return !predicate(c) })
}

func hasSuffixFold(text, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(text[len(text)-len(suffix):], suffix)
}

func containsFold(text, part string) bool {
	for ; len(text) >= len(part); text = text[1:] {
		if text[0]|0x20 == part[0]|0x20 && strings.EqualFold(text[:len(part)], part) {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func containsAnyFold(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return containsFold(text, part) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
