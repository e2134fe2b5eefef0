package patch

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// edit replaces a[Start:End] with b[ReplStart:ReplEnd].
type edit = lcs.Diff

// maxExactDiffLines is the changed line count below which lcs diffs are minimal.
const maxExactDiffLines = 100

// computeEdits returns the ordered, non-adjacent edits that convert a to b. It
// runs in linear time, so the edits are always correct but may not be minimal.
func computeEdits(a, b []string) []edit {
	c := comparison{a: a, b: b, remainingLines: 1<<20 + 16*(len(a)+len(b))}
	c.refineEdit(edit{End: len(a), ReplEnd: len(b)})
	for i := range c.edits {
		c.slideEdit(i)
	}
	return c.edits
}

type comparison struct {
	a, b           []string
	edits          []edit
	remainingLines int // number of lines that refineEdit may still compare, which keeps the time linear
}

func countEditLines(e edit) int { return e.End - e.Start + e.ReplEnd - e.ReplStart }

func (c *comparison) refineEdit(e edit) {
	for e.Start < e.End && e.ReplStart < e.ReplEnd && c.a[e.Start] == c.b[e.ReplStart] {
		e.Start, e.ReplStart = e.Start+1, e.ReplStart+1
	}
	for e.Start < e.End && e.ReplStart < e.ReplEnd && c.a[e.End-1] == c.b[e.ReplEnd-1] {
		e.End, e.ReplEnd = e.End-1, e.ReplEnd-1
	}
	if e.Start == e.End || e.ReplStart == e.ReplEnd || countEditLines(e) == 2 || c.remainingLines < 0 {
		c.appendEdit(e)
		return
	}
	c.remainingLines -= countEditLines(e)
	a, b := c.a[e.Start:e.End], c.b[e.ReplStart:e.ReplEnd]
	parts := lcs.DiffLines(a, b)
	changedCount := computeEditDistance(parts)
	handleEdit := c.appendEdit
	if changedCount >= maxExactDiffLines {
		if gaps := splitAtUniqueLines(a, b); len(gaps) > 1 {
			parts, handleEdit = gaps, c.refineEdit
		} else if changedCount < countEditLines(e) {
			handleEdit = c.refineEdit
		}
	}
	for _, p := range parts {
		handleEdit(edit{Start: e.Start + p.Start, End: e.Start + p.End, ReplStart: e.ReplStart + p.ReplStart, ReplEnd: e.ReplStart + p.ReplEnd})
	}
}

func (c *comparison) appendEdit(e edit) {
	switch lastIndex := len(c.edits) - 1; {
	case countEditLines(e) == 0:
	case lastIndex >= 0 && c.edits[lastIndex].End == e.Start:
		c.edits[lastIndex].End, c.edits[lastIndex].ReplEnd = e.End, e.ReplEnd
	default:
		c.edits = append(c.edits, e)
	}
}

// splitAtUniqueLines returns the gaps in the longest common subsequence of the
// lines that occur exactly once on each side.
func splitAtUniqueLines(a, b []string) []edit {
	type occurrences struct{ countA, countB, indexB int }
	occurrencesByLine := make(map[string]occurrences, len(a))
	for _, line := range a {
		occurrencesByLine[line] = occurrences{countA: occurrencesByLine[line].countA + 1}
	}
	for j, line := range b {
		if counts, ok := occurrencesByLine[line]; ok {
			occurrencesByLine[line] = occurrences{counts.countA, counts.countB + 1, j}
		}
	}
	type anchor struct{ i, j, previousIndex int }
	anchors := []anchor{{-1, -1, -1}}
	sequenceEnds := []int{0} // sequenceEnds[n] is the last anchor of the best sequence of length n
	for i, line := range a {
		if counts := occurrencesByLine[line]; counts.countA == 1 && counts.countB == 1 {
			n := sort.Search(len(sequenceEnds), func(n int) bool { return anchors[sequenceEnds[n]].j > counts.indexB })
			anchors = append(anchors, anchor{i, counts.indexB, sequenceEnds[n-1]})
			if n == len(sequenceEnds) {
				sequenceEnds = append(sequenceEnds, 0)
			}
			sequenceEnds[n] = len(anchors) - 1
		}
	}
	var gaps []edit
	endA, endB := len(a), len(b)
	for n := sequenceEnds[len(sequenceEnds)-1]; n >= 0; n = anchors[n].previousIndex {
		currentAnchor := anchors[n]
		gaps = append(gaps, edit{Start: currentAnchor.i + 1, End: endA, ReplStart: currentAnchor.j + 1, ReplEnd: endB})
		endA, endB = currentAnchor.i, currentAnchor.j
	}
	slices.Reverse(gaps)
	return gaps
}

// slideEdit shifts c.edits[i], if a pure insertion or deletion, to the position
// with the lowest scoreBoundary.
func (c *comparison) slideEdit(i int) {
	e := &c.edits[i]
	lines, startIndex, endIndex := c.a, e.Start, e.End
	if e.Start == e.End {
		lines, startIndex, endIndex = c.b, e.ReplStart, e.ReplEnd
	} else if e.ReplStart != e.ReplEnd {
		return
	}
	maxShiftUp, maxShiftDown := e.Start, len(c.a)-e.End
	if i > 0 {
		maxShiftUp -= c.edits[i-1].End + 1
	}
	if i+1 < len(c.edits) {
		maxShiftDown = c.edits[i+1].Start - e.End - 1
	}
	minShift := 0
	for -minShift < maxShiftUp && lines[startIndex+minShift-1] == lines[endIndex+minShift-1] {
		minShift--
	}
	bestShift := minShift
	for shift := minShift; shift < maxShiftDown && lines[startIndex+shift] == lines[endIndex+shift]; shift++ {
		if scoreBoundary(lines, startIndex+shift+1)+scoreBoundary(lines, endIndex+shift+1) <= scoreBoundary(lines, startIndex+bestShift)+scoreBoundary(lines, endIndex+bestShift) {
			bestShift = shift + 1
		}
	}
	*e = edit{Start: e.Start + bestShift, End: e.End + bestShift, ReplStart: e.ReplStart + bestShift, ReplEnd: e.ReplEnd + bestShift}
}

// scoreBoundary scores a split before lines[i]. The best (lowest) score is
// after a blank line and before an unindented one.
func scoreBoundary(lines []string, i int) int {
	if i == 0 || i == len(lines) {
		return 0
	}
	score := len(lines[i]) - len(strings.TrimLeft(lines[i], " \t\r\n"))
	if strings.TrimSpace(lines[i-1]) != "" {
		score += 4
	}
	return score
}
