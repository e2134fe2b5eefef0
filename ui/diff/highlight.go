package diff

import (
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"gantry/tools/patch"
	"gantry/ui/syntax"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// chunkLineCount is the approximate size of a highlightChunk. A chunk starts at
// a probable declaration, so that it rarely starts inside a string or comment.
const chunkLineCount = 64

// highlightChunk is a run of lines that are highlighted together. Any goroutine
// may call computeSpans, because it writes only the atomic field spans.
type highlightChunk struct {
	firstLineIndex int
	lines          []patch.Line // each Text is the result of getDisplayText
	spans          atomic.Pointer[[]syntax.Line]
	isScheduled    bool // assigned to a job; accessed only by the view's goroutine
}

// NewHighlightJob returns a job, which any goroutine may run, that highlights
// rowCount rows from startRow. It returns nil if all are already scheduled.
func (v *View) NewHighlightJob(width, startRow, rowCount int) func() {
	var chunks []*highlightChunk
	firstEntry, lastEntry := v.EntryAtRow(width, startRow), v.EntryAtRow(width, startRow+rowCount)
	for _, e := range v.entries[firstEntry : lastEntry+1] {
		for i := range e.iterateLines {
			if c := v.getChunk(i); !c.isScheduled {
				c.isScheduled = true
				chunks = append(chunks, c)
			}
		}
	}
	if chunks == nil {
		return nil
	}
	th, path := v.theme, v.file.Path
	return func() {
		for _, c := range chunks {
			c.computeSpans(th, path)
		}
	}
}

// getSpans returns the syntax spans of line i, or nil while they are pending.
func (v *View) getSpans(i int) syntax.Line {
	if v.overlay == nil && v.getChunk(i).spans.Load() == nil {
		v.lines[i].chunk.computeSpans(v.theme, v.file.Path)
	}
	if c := v.lines[i].chunk; c != nil && c.spans.Load() != nil {
		return (*c.spans.Load())[i-c.firstLineIndex]
	}
	return nil
}

func (v *View) getChunk(i int) *highlightChunk {
	if v.lines[i].chunk != nil {
		return v.lines[i].chunk
	}
	hunkIndex := v.lines[i].HunkIndex
	startIndex, _ := slices.BinarySearchFunc(v.lines, hunkIndex, func(l diffLine, hunkIndex int) int { return l.HunkIndex - hunkIndex })
	endIndex := startIndex + len(v.file.Hunks[hunkIndex].Lines)
	chunkIndex := (i - startIndex) / chunkLineCount
	if v.findChunkStart(startIndex, endIndex, chunkIndex) > i {
		chunkIndex--
	}
	c := &highlightChunk{firstLineIndex: v.findChunkStart(startIndex, endIndex, chunkIndex)}
	for j, chunkEnd := c.firstLineIndex, v.findChunkStart(startIndex, endIndex, chunkIndex+1); j < chunkEnd; j++ {
		text := v.getDisplayText(j)
		if len(text) > syntax.MaxLineBytes/2 {
			text = "" // omit a long line, which would disable highlighting for the whole chunk
		}
		c.lines = append(c.lines, patch.Line{Op: v.lines[j].Op, Text: text})
		v.lines[j].chunk = c
	}
	return c
}

// findChunkStart returns the first line of chunkIndex in the hunk [startIndex, endIndex).
func (v *View) findChunkStart(startIndex, endIndex, chunkIndex int) int {
	minStartIndex := min(startIndex+chunkIndex*chunkLineCount, endIndex)
	for i := minStartIndex; chunkIndex > 0 && i < min(minStartIndex+chunkLineCount, endIndex); i++ {
		if text := v.getDisplayText(i); v.getDisplayText(i-1) == "" && text != "" && text[0] != ' ' {
			return i
		}
	}
	return minStartIndex
}

// computeSpans sets c.spans. It lexes the old and the new lines separately,
// because interleaved they are invalid code.
func (c *highlightChunk) computeSpans(th *theme.Theme, path string) {
	spans, language := make([]syntax.Line, len(c.lines)), syntax.LanguageForFile(path)
	highlightSide := func(includesOp func(patch.Op) bool) {
		var texts []string
		var indexes []int
		for i, l := range c.lines {
			if includesOp(l.Op) {
				texts, indexes = append(texts, l.Text), append(indexes, i)
			}
		}
		for i, line := range language.Highlight(th, strings.Join(texts, "\n"))[:len(texts)] {
			spans[indexes[i]] = line
		}
	}
	if slices.ContainsFunc(c.lines, func(l patch.Line) bool { return l.Op == patch.Delete }) {
		highlightSide(patch.Op.IsInOld)
	}
	highlightSide(patch.Op.IsInNew)
	c.spans.Store(&spans)
}

// maxWordBytes is the maximum length of a line that is compared word by word.
const maxWordBytes = 4 << 10

// getChangedRanges returns the byte ranges where line i and pairedLine differ.
func (v *View) getChangedRanges(i int) [][]int {
	l := &v.lines[i]
	if l.pairedLineIndex != noLine && !l.hasComparedWords {
		pairedLine := &v.lines[l.pairedLineIndex]
		l.changedRanges, pairedLine.changedRanges = compareWords(v.getDisplayText(i), v.getDisplayText(l.pairedLineIndex))
		l.hasComparedWords, pairedLine.hasComparedWords = true, true
	}
	return l.changedRanges
}

// compareWords returns the differing byte ranges of a and b, or nil if they
// share under 40% of the shorter line, where highlighting would be noise.
func compareWords(a, b string) (rangesA, rangesB [][]int) {
	if max(len(a), len(b)) > maxWordBytes {
		return nil, nil
	}
	wordsA, wordOffsetsA := splitWords(a)
	wordsB, wordOffsetsB := splitWords(b)
	commonBytes := len(strings.ReplaceAll(a, " ", ""))
	shorterLength := min(commonBytes, len(strings.ReplaceAll(b, " ", "")))
	for _, edit := range lcs.DiffLines(wordsA, wordsB) {
		rangesA = appendRange(rangesA, a, wordOffsetsA[edit.Start], wordOffsetsA[edit.End])
		rangesB = appendRange(rangesB, b, wordOffsetsB[edit.ReplStart], wordOffsetsB[edit.ReplEnd])
		commonBytes -= len(strings.ReplaceAll(a[wordOffsetsA[edit.Start]:wordOffsetsA[edit.End]], " ", ""))
	}
	if commonBytes*5 < shorterLength*2 {
		return nil, nil
	}
	return rangesA, rangesB
}

// appendRange appends [startOffset, endOffset) to ranges, merging across a single space.
func appendRange(ranges [][]int, text string, startOffset, endOffset int) [][]int {
	if lastIndex := len(ranges) - 1; startOffset < endOffset && lastIndex >= 0 && text[ranges[lastIndex][1]:startOffset] == " " {
		ranges[lastIndex][1] = endOffset
	} else if startOffset < endOffset {
		ranges = append(ranges, []int{startOffset, endOffset})
	}
	return ranges
}

// splitWords splits text into words, runs of spaces and single other
// characters. offsets contains the start of each token, followed by len(text).
func splitWords(text string) (tokens []string, offsets []int) {
	const classOther, classWord, classSpace = 0, 1, 2
	previousClass := classOther
	for offset := 0; offset < len(text); {
		charClass := classOther
		if r, _ := utf8.DecodeRuneInString(text[offset:]); r == ' ' {
			charClass = classSpace
		} else if r == '_' || unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.Is(unicode.Han, r) {
			charClass = classWord
		}
		if charClass == classOther || charClass != previousClass {
			offsets = append(offsets, offset)
		}
		clusterByteCount, _ := termtext.MeasureNextCluster(text[offset:])
		offset, previousClass = offset+clusterByteCount, charClass
	}
	offsets = append(offsets, len(text))
	for i := range len(offsets) - 1 {
		tokens = append(tokens, text[offsets[i]:offsets[i+1]])
	}
	return tokens, offsets
}
