package secret

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Placeholder replaces each secret. Redaction never adds or removes a line.
const Placeholder = "[redacted]"

// Redactor finds secrets in text, both the known values from its Sources and
// values with a recognizable syntax. It is safe for concurrent use. A nil
// Redactor redacts nothing.
type Redactor struct {
	sources   Sources
	loadOnce  sync.Once
	values    atomic.Pointer[valueIndex]
	valuesMu  sync.Mutex // serializes the writers of values
	fileCache fileCache
	labels    labelSet
}

// NewRedactor returns a Redactor that reads sources on first use.
func NewRedactor(sources Sources) *Redactor { return &Redactor{sources: sources} }

// Redact returns text with Placeholder in place of each secret. It never
// modifies text, and returns it without a copy if it contains no secret.
func (r *Redactor) Redact(text []byte) []byte {
	spans := r.findSpans(text)
	if len(spans) == 0 {
		return text
	}
	r.labels.recordLabels(text, spans)
	return appendRedacted(nil, text, spans, 0, Placeholder)
}

// RedactString is Redact for a string.
func (r *Redactor) RedactString(text string) string {
	data := viewAsBytes(text)
	if redactedData := r.Redact(data); !bytes.Equal(redactedData, data) {
		return string(redactedData)
	}
	return text
}

// RedactKnownValues redacts only known values, and keeps valid JSON valid. It
// is for text that the model wrote, where a password is most likely an example.
func (r *Redactor) RedactKnownValues(text []byte) []byte {
	if r == nil {
		return text
	}
	s := scanner{text: text}
	s.findKnownValues(r.loadValues())
	if len(s.spans) == 0 {
		return text
	}
	for i, match := range s.spans {
		// An odd number of backslashes means that the match starts inside an escape sequence.
		s.spans[i].startOffset -= (match.startOffset - len(bytes.TrimRight(text[:match.startOffset], `\`))) % 2
	}
	return appendRedacted(nil, text, mergeSpans(s.spans), 0, Placeholder)
}

// CountSecrets returns how often each secret occurs in text.
func (r *Redactor) CountSecrets(text string) map[string]int {
	countsBySecret := map[string]int{}
	for _, match := range r.findSpans(viewAsBytes(text)) {
		countsBySecret[text[match.startOffset:match.endOffset]]++
	}
	return countsBySecret
}

// findSpans returns the sorted, disjoint byte ranges of the secrets in a complete text.
func (r *Redactor) findSpans(text []byte) []span {
	if r == nil || len(text) == 0 {
		return nil
	}
	s := scanner{text: text, isComplete: true}
	s.applyRules(r.loadValues(), keyState{})
	return s.spans
}

// span is the byte range of a secret.
type span struct{ startOffset, endOffset int }

// mergeSpans sorts spans and joins those that overlap.
func mergeSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.startOffset - b.startOffset })
	mergedSpans := spans[:0]
	for _, match := range spans {
		if lastIndex := len(mergedSpans) - 1; lastIndex >= 0 && match.startOffset < mergedSpans[lastIndex].endOffset {
			mergedSpans[lastIndex].endOffset = max(mergedSpans[lastIndex].endOffset, match.endOffset)
		} else {
			mergedSpans = append(mergedSpans, match)
		}
	}
	return mergedSpans
}

// appendRedacted appends text[offset:] to output, with replacement for each of spans.
func appendRedacted(output, text []byte, spans []span, offset int, replacement string) []byte {
	output = slices.Grow(output, len(text)-offset)
	for _, match := range spans {
		if match.startOffset >= offset {
			output = append(append(output, text[offset:match.startOffset]...), replacement...)
		}
		offset = max(offset, match.endOffset)
	}
	return append(output, text[offset:]...)
}

// viewAsBytes returns the bytes of text without a copy. They must not be modified.
func viewAsBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// viewAsString returns data as a string without a copy. The string is valid only
// until data is modified.
func viewAsString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

const maxLabelCount = 4096

// labelSet contains the label of each redacted secret: the word and punctuation
// before it, such as `password = "`. It contains no secret.
type labelSet struct {
	mu     sync.Mutex
	labels map[string]bool
}

func (l *labelSet) recordLabels(text []byte, spans []span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.labels == nil {
		l.labels = map[string]bool{}
	}
	previousEnd := 0
	for _, match := range spans {
		if label := cutLabel(viewAsString(text[previousEnd:match.startOffset])); label != "" && len(l.labels) < maxLabelCount && !l.labels[label] {
			l.labels[strings.Clone(label)] = true
		}
		previousEnd = match.endOffset
	}
}

// cutLabel returns the label (see labelSet) at the end of precedingText, or ""
// if the text ends in prose or a line number.
func cutLabel(precedingText string) string {
	precedingText = precedingText[max(len(precedingText)-128, 0):]
	punctuation := takeSuffix(precedingText, func(c byte) bool { return !isWordByte(c) })
	word := takeSuffix(precedingText[:len(precedingText)-len(punctuation)], isWordByte)
	if !containsByte(word, isLetter) || punctuation != "" && strings.TrimSpace(punctuation) == "" && word != "KEY-----" {
		return ""
	}
	return precedingText[len(precedingText)-len(punctuation)-len(word):]
}

// CountCopiedPlaceholders counts the placeholders in text that have the label of a redacted secret, and so were copied from redacted output.
func (r *Redactor) CountCopiedPlaceholders(text string) (placeholderCount int) {
	if r == nil {
		return 0
	}
	r.labels.mu.Lock()
	defer r.labels.mu.Unlock()
	segments := strings.Split(text, Placeholder)
	for _, segment := range segments[:len(segments)-1] {
		if r.labels.labels[cutLabel(segment)] {
			placeholderCount++
		}
	}
	return placeholderCount
}
