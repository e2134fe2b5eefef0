package textfile

import (
	"iter"
	"strings"
)

// Matches are the occurrences of a search text. A line break in the search text
// matches both LF and CRLF, unless it has a CR and occurs verbatim.
type Matches struct {
	text           string // the searched text, with its original line endings
	isVerbatim     bool   // line endings are compared exactly
	normalizedText string // text, with CRLF replaced by LF unless isVerbatim
	searchText     string
	matchCount     int
}

// FindMatches searches text for searchText, which must not be empty.
func FindMatches(text, searchText string) *Matches {
	m := &Matches{text: text, normalizedText: text, searchText: searchText}
	m.isVerbatim = strings.Contains(searchText, "\r") && strings.Contains(text, searchText)
	if !m.isVerbatim {
		m.normalizedText, m.searchText = convertToLF(text), convertToLF(searchText)
	}
	m.matchCount = strings.Count(m.normalizedText, m.searchText)
	return m
}

// LineNumbers iterates over each match's offset in the normalized text and its line number.
func (m *Matches) LineNumbers() iter.Seq2[int, int] {
	return func(yield func(startOffset, line int) bool) {
		line, countedOffset := 1, 0
		for startOffset := m.findNextMatch(0); startOffset >= 0; startOffset = m.findNextMatch(startOffset + len(m.searchText)) {
			line += strings.Count(m.normalizedText[countedOffset:startOffset], "\n")
			countedOffset = startOffset
			if !yield(startOffset, line) {
				return
			}
		}
	}
}

func (m *Matches) findNextMatch(startOffset int) int {
	if i := strings.Index(m.normalizedText[startOffset:], m.searchText); i >= 0 {
		return startOffset + i
	}
	return -1
}

// Count returns the number of non-overlapping matches.
func (m *Matches) Count() int { return m.matchCount }

// HasOverlap reports whether a second occurrence of the search text starts
// inside the first, which makes the match ambiguous even if Count is 1.
func (m *Matches) HasOverlap() bool {
	firstOffset := m.findNextMatch(0)
	secondOffset := m.findNextMatch(min(firstOffset+1, len(m.normalizedText)))
	return firstOffset >= 0 && secondOffset >= 0 && secondOffset < firstOffset+len(m.searchText)
}

// ReplaceFirst returns the text with the first maxMatchCount matches replaced. Inserted
// lines use the line ending of the matched line.
func (m *Matches) ReplaceFirst(replacement string, maxMatchCount int) string {
	if m.isVerbatim {
		return strings.Replace(m.text, m.searchText, replacement, maxMatchCount)
	}
	// Preserve the common prefix and suffix, including their line endings.
	replacement = convertToLF(replacement)
	prefixLength, suffixLength := CountCommonAffixes(m.searchText, replacement)
	replacement = replacement[prefixLength : len(replacement)-suffixLength]

	var result strings.Builder
	result.Grow(len(m.text) + min(maxMatchCount, m.matchCount)*max(len(replacement)+prefixLength+suffixLength-len(m.searchText), 0))
	remainder, consumedOffset := m.text, 0
	lineEnd, isCRLF := -1, false
	for startOffset := range m.LineNumbers() {
		if maxMatchCount == 0 {
			break
		}
		maxMatchCount--
		startOffset, endOffset := startOffset+prefixLength, startOffset+len(m.searchText)-suffixLength
		unchangedLength := countRawBytes(remainder, startOffset-consumedOffset)
		result.WriteString(remainder[:unchangedLength])
		remainder, consumedOffset = remainder[unchangedLength:], endOffset
		if offset := len(m.text) - len(remainder); offset > lineEnd {
			lineEnd, isCRLF = findLineEnd(m.text, offset)
		}
		if isCRLF {
			result.WriteString(convertToCRLF(replacement))
		} else {
			result.WriteString(replacement)
		}
		remainder = remainder[countRawBytes(remainder, endOffset-startOffset):]
	}
	result.WriteString(remainder)
	return result.String()
}

// countRawBytes converts a prefix length in convertToLF(text) to one in text.
func countRawBytes(text string, normalizedLength int) int {
	rawLength := 0
	for range normalizedLength {
		if strings.HasPrefix(text[rawLength:], "\r\n") {
			rawLength++
		}
		rawLength++
	}
	return rawLength
}

// findLineEnd returns the end of the line that contains offset. For an
// unterminated last line, isCRLF describes the previous line.
func findLineEnd(text string, offset int) (endOffset int, isCRLF bool) {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i, strings.HasSuffix(text[:offset+i], "\r")
	}
	return len(text), strings.HasSuffix(text[:strings.LastIndexByte(text, '\n')+1], "\r\n")
}

// CountCommonAffixes returns the byte lengths of the common prefix and suffix
// of a and b, which do not overlap.
func CountCommonAffixes(a, b string) (prefixLength, suffixLength int) {
	maxLength := min(len(a), len(b))
	for prefixLength < maxLength && a[prefixLength] == b[prefixLength] {
		prefixLength++
	}
	for prefixLength+suffixLength < maxLength && a[len(a)-1-suffixLength] == b[len(b)-1-suffixLength] {
		suffixLength++
	}
	return prefixLength, suffixLength
}

func convertToLF(s string) string   { return strings.ReplaceAll(s, "\r\n", "\n") }
func convertToCRLF(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
