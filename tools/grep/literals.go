package grep

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNeedleCount  = 8  // each needle costs a pass over the text; more passes are slower than the DFA
	maxNeedleLength = 32 // in bytes; a longer literal excludes no additional lines
)

// literalSet describes the matches of an expression: each contains one of strings or,
// if isExact, equals it. An empty set imposes no constraint.
type literalSet struct {
	strings []string
	isExact bool
}

// extractNeedles returns literals of which every match of re contains one. If
// isLowercased is set, match them against the result of appendLowercaseBytes.
func extractNeedles(re *syntax.Regexp) (needles []needle, isLowercased bool) {
	bestLiterals := literalExtractor{}.extractLiterals(re)
	if lowercasedLiterals := (literalExtractor{isLowercased: true}).extractLiterals(re); lowercasedLiterals.computeScore() > bestLiterals.computeScore()+1 {
		bestLiterals, isLowercased = lowercasedLiterals, true
	}
	if bestLiterals.computeScore() == 0 {
		return nil, false
	}
	for _, s := range bestLiterals.strings {
		needles = append(needles, newNeedle(s))
	}
	return needles, isLowercased
}

// computeScore rates l as a prefilter, higher for longer and fewer strings.
func (l literalSet) computeScore() int {
	if len(l.strings) == 0 {
		return 0
	}
	minLength := 8
	for _, s := range l.strings {
		minLength = min(minLength, len(s))
	}
	return max(0, 3*minLength-len(l.strings))
}

type literalExtractor struct{ isLowercased bool }

func (e literalExtractor) extractLiterals(re *syntax.Regexp) literalSet {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return literalSet{[]string{""}, true}
	case syntax.OpCapture:
		return e.extractLiterals(re.Sub[0])
	case syntax.OpPlus:
		return literalSet{strings: e.extractLiterals(re.Sub[0]).strings}
	case syntax.OpQuest:
		return computeUnion(e.extractLiterals(re.Sub[0]), literalSet{[]string{""}, true})
	case syntax.OpCharClass:
		return e.extractClassLiterals(re.Rune)
	case syntax.OpLiteral:
		return extractSequenceLiterals(len(re.Rune), func(i int) literalSet { return e.extractRuneLiterals(re.Rune[i], re.Flags) })
	case syntax.OpConcat:
		return extractSequenceLiterals(len(re.Sub), func(i int) literalSet { return e.extractLiterals(re.Sub[i]) })
	case syntax.OpAlternate:
		union := e.extractLiterals(re.Sub[0])
		for _, subexpression := range re.Sub[1:] {
			union = computeUnion(union, e.extractLiterals(subexpression))
		}
		return union
	}
	return literalSet{}
}

func (e literalExtractor) extractRuneLiterals(r rune, flags syntax.Flags) literalSet {
	ranges := []rune{r, r}
	for foldedRune := unicode.SimpleFold(r); flags&syntax.FoldCase != 0 && foldedRune != r; foldedRune = unicode.SimpleFold(foldedRune) {
		ranges = append(ranges, foldedRune, foldedRune)
	}
	return e.extractClassLiterals(ranges)
}

// extractClassLiterals returns the literals of ranges (first, last rune pairs).
func (e literalExtractor) extractClassLiterals(ranges []rune) literalSet {
	var values []string
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			// U+FFFD also matches any byte that is not valid UTF-8.
			if r == utf8.RuneError || len(values) > 2*maxNeedleCount {
				return literalSet{}
			}
			value := string(r)
			if e.isLowercased {
				value = string(appendLowercaseBytes(nil, []byte(value)))
			}
			values = append(values, value)
		}
	}
	return newLiteralSet(values, true)
}

func newLiteralSet(values []string, isExact bool) literalSet {
	slices.Sort(values)
	values = slices.Compact(values)
	if len(values) == 0 || len(values) > maxNeedleCount {
		return literalSet{}
	}
	return literalSet{values, isExact}
}

func computeUnion(a, b literalSet) literalSet {
	if a.strings == nil || b.strings == nil {
		return literalSet{}
	}
	return newLiteralSet(slices.Concat(a.strings, b.strings), a.isExact && b.isExact)
}

// extractSequenceLiterals returns the literals of a concatenation: exact if possible, and
// otherwise those of the highest-scoring part or run of exact parts.
func extractSequenceLiterals(partCount int, extractPart func(int) literalSet) literalSet {
	parts := make([]literalSet, partCount)
	for i := range parts {
		parts[i] = extractPart(i)
	}
	var bestLiterals literalSet
	for startIndex := range parts {
		prefix := parts[startIndex]
		for endIndex := startIndex + 1; prefix.strings != nil; endIndex++ {
			if startIndex == 0 && endIndex == partCount && prefix.isExact && prefix.computeScore() >= bestLiterals.computeScore() {
				return prefix
			}
			if prefix.computeScore() > bestLiterals.computeScore() {
				bestLiterals = literalSet{strings: prefix.strings}
			}
			if endIndex == partCount || endIndex-startIndex == maxNeedleLength {
				break
			}
			prefix = computeProduct(prefix, parts[endIndex])
		}
	}
	return bestLiterals
}

func computeProduct(a, b literalSet) literalSet {
	if !a.isExact || !b.isExact {
		return literalSet{}
	}
	var values []string
	for _, x := range a.strings {
		for _, y := range b.strings {
			values = append(values, x+y)
		}
	}
	return newLiteralSet(values, true)
}

// bytesByFrequency lists common bytes of code and English, most frequent first.
const bytesByFrequency = " \tetrnsiao0,lc.du()pfm/\"=g_h1xb:v2y-{}ASTEw*RICkPLNOMDF34;[]68B579VU'"

// needle is a literal that is located by searching for its rarest byte.
type needle struct {
	text        []byte
	rarestIndex int
}

func newNeedle(text string) needle {
	n := needle{text: []byte(text)}
	for i := range len(text) {
		if getRarityRank(text[i]) > getRarityRank(text[n.rarestIndex]) {
			n.rarestIndex = i
		}
	}
	return n
}

// getRarityRank returns c's index in bytesByFrequency, or MaxUint if absent.
func getRarityRank(c byte) uint { return uint(strings.IndexByte(bytesByFrequency, c)) }

// findIndex returns n's first offset at or after startOffset, or len(haystack).
func (n *needle) findIndex(haystack []byte, startOffset int) int {
	lastIndex := len(n.text) - 1
	for ; startOffset+lastIndex < len(haystack); startOffset++ {
		i := bytes.IndexByte(haystack[startOffset+n.rarestIndex:], n.text[n.rarestIndex])
		if startOffset += i; i < 0 || startOffset+lastIndex >= len(haystack) {
			break
		}
		if haystack[startOffset] == n.text[0] && haystack[startOffset+lastIndex] == n.text[lastIndex] && bytes.HasPrefix(haystack[startOffset:], n.text) {
			return startOffset
		}
	}
	return len(haystack)
}

// appendLowercaseBytes appends src to dst with the ASCII case bit set in every byte.
// This also merges some non-letter bytes, which only adds candidate lines.
func appendLowercaseBytes(dst, src []byte) []byte {
	const caseBits = 0x2020202020202020
	dst = slices.Grow(dst, len(src))
	output := dst[len(dst):][:len(src)]
	dst = dst[:len(dst)+len(src)]
	for ; len(src) >= 8 && len(output) >= 8; src, output = src[8:], output[8:] {
		binary.LittleEndian.PutUint64(output, binary.LittleEndian.Uint64(src)|caseBits)
	}
	for i, c := range src {
		output[i] = c | 0x20
	}
	return dst
}
