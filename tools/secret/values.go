package secret

import (
	"encoding/binary"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	minValueLength = 8 // in bytes
	maxValueCount  = 20_000
	gramLength     = 4
	// gramStride is the largest sampling step at which every occurrence of a value
	// contains a sampled gram (gramLength consecutive bytes).
	gramStride = minValueLength - gramLength + 1
)

// valueIndex finds many values in one pass, which samples a 4-byte gram at every gramStride bytes. It is immutable.
type valueIndex struct {
	sortedValues  []string
	maxLength     int
	gramFilter    [1 << 16 / 64]uint64 // a bit set of the hashes of valuesByGram's keys, which avoids most map lookups
	valuesByGram  map[uint32][]valueGram
	allowedValues map[string]bool // exempt from the syntax rules
}

// valueGram records that a gram occurs in value at offset.
type valueGram struct {
	value  string
	offset int
}

func hashGram(gram uint32) uint32 { return gram * 0x9e3779b1 >> 16 }

func newValueIndex(values []string) *valueIndex {
	slices.Sort(values)
	index := &valueIndex{sortedValues: slices.Compact(values), valuesByGram: map[uint32][]valueGram{}}
	for _, value := range index.sortedValues {
		index.maxLength = max(index.maxLength, len(value))
		for offset := range gramStride {
			gram := binary.LittleEndian.Uint32(viewAsBytes(value[offset:]))
			hash := hashGram(gram)
			index.gramFilter[hash/64] |= 1 << (hash % 64)
			index.valuesByGram[gram] = append(index.valuesByGram[gram], valueGram{value, offset})
		}
	}
	return index
}

func (s *scanner) findKnownValues(index *valueIndex) {
	if len(index.sortedValues) == 0 {
		return
	}
	text := s.text
	for gramOffset := 0; gramOffset+gramLength <= len(text); gramOffset += gramStride {
		gram := binary.LittleEndian.Uint32(text[gramOffset : gramOffset+gramLength])
		if hash := hashGram(gram); index.gramFilter[hash/64]&(1<<(hash%64)) == 0 {
			continue
		}
		for _, candidate := range index.valuesByGram[gram] {
			if startOffset := gramOffset - candidate.offset; startOffset >= 0 && strings.HasPrefix(viewAsString(text[startOffset:]), candidate.value) {
				s.addSpan(startOffset, len(candidate.value))
			}
		}
	}
}

// findPartialValue returns the offset of the longest suffix of text that more input could extend to a value, or len(text).
func (index *valueIndex) findPartialValue(text []byte) int {
	for startOffset := max(len(text)-index.maxLength, 0); startOffset < len(text); startOffset++ {
		suffix := viewAsString(text[startOffset:])
		valuePosition, found := slices.BinarySearch(index.sortedValues, suffix)
		if found {
			valuePosition++
		}
		if valuePosition < len(index.sortedValues) && strings.HasPrefix(index.sortedValues[valuePosition], suffix) {
			return startOffset
		}
	}
	return len(text)
}

// loadValues returns the current index. The first call reads the API keys and the environment.
func (r *Redactor) loadValues() *valueIndex {
	r.loadOnce.Do(func() { r.values.Store(newValueIndex(expandValues(r.sources.listValues()))) })
	return r.values.Load()
}

// AddValues makes each of values a known value, unless it is shorter than 8 bytes.
func (r *Redactor) AddValues(values ...string) {
	if r == nil || len(values) == 0 {
		return
	}
	r.valuesMu.Lock()
	defer r.valuesMu.Unlock()
	knownValues := r.loadValues().sortedValues
	addedValues := slices.DeleteFunc(expandValues(values), func(value string) bool {
		_, found := slices.BinarySearch(knownValues, value)
		return found
	})
	if addedValues = addedValues[:min(len(addedValues), max(maxValueCount-len(knownValues), 0))]; len(addedValues) > 0 {
		index := newValueIndex(slices.Concat(knownValues, addedValues))
		index.allowedValues = r.loadValues().allowedValues
		r.values.Store(index)
	}
}

// AllowValues exempts values from the syntax rules and from Refresh. A known value stays redacted.
func (r *Redactor) AllowValues(values ...string) {
	if r == nil || len(values) == 0 {
		return
	}
	r.valuesMu.Lock()
	defer r.valuesMu.Unlock()
	index := *r.loadValues()
	allowedValues := make(map[string]bool, len(index.allowedValues)+len(values))
	maps.Copy(allowedValues, index.allowedValues)
	for _, value := range values {
		allowedValues[value] = true
	}
	index.allowedValues = allowedValues
	r.values.Store(&index)
}

// expandValues returns each line of values in its literal, JSON-escaped and
// URL-escaped forms.
func expandValues(values []string) (expandedValues []string) {
	for _, value := range values {
		for line := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '\n' || r == '\r' }) {
			line = strings.TrimSpace(line)
			if len(line) < minValueLength || strings.Contains(Placeholder, line) {
				continue
			}
			for part := range slices.Chunk([]byte(line), maxValueLength) {
				if len(part) >= minValueLength {
					expandedValues = append(expandedValues, string(part))
				}
			}
			if len(line) <= maxValueLength/6 { // escaping expands a byte to at most 6
				expandedValues = append(expandedValues, escapeJSON(line, false), escapeJSON(line, true), url.QueryEscape(line))
			}
		}
	}
	return slices.Compact(expandedValues)
}

func escapeJSON(text string, shouldEscapeHTML bool) string {
	// A string always encodes with these options.
	quotedText, _ := json.Marshal(text, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(shouldEscapeHTML))
	return string(quotedText[1 : len(quotedText)-1])
}
