package patch

import (
	"slices"
	"strings"
)

// Merge performs a line-based three-way merge. Edits conflict if they change
// the same line differently, or if one inserts lines adjacent to the other,
// which makes their order ambiguous. In a conflict, mergedText takes theirText and
// isClean is false. Binary content conflicts as a whole.
func Merge(baseText, ourText, theirText string) (mergedText string, isClean bool) {
	switch {
	case ourText == baseText || ourText == theirText:
		return theirText, true
	case theirText == baseText:
		return ourText, true
	case IsBinary(baseText) || IsBinary(ourText) || IsBinary(theirText):
		return theirText, false
	}
	baseLines, ourLines, theirLines := splitLines(baseText), splitLines(ourText), splitLines(theirText)
	ourEdits, theirEdits := computeEdits(baseLines, ourLines), computeEdits(baseLines, theirLines)
	ourReplacements, theirReplacements := buildReplacements(ourEdits, ourLines), buildReplacements(theirEdits, theirLines)
	isClean = true
	pendingReplacements := theirReplacements
	ourReplacements = slices.DeleteFunc(ourReplacements, func(r replacement) bool {
		for len(pendingReplacements) > 0 && pendingReplacements[0].isBefore(r) {
			pendingReplacements = pendingReplacements[1:]
		}
		hasOverlap := len(pendingReplacements) > 0 && !r.isBefore(pendingReplacements[0])
		isClean = isClean && (!hasOverlap || r == pendingReplacements[0])
		return hasOverlap
	})
	// Among repeated lines, an edit that both sides made can be located at two
	// positions. Return theirs if it includes our edits, so none is applied twice.
	if len(ourReplacements) > 0 && computeEditDistance(ourEdits)+computeEditDistance(computeEdits(ourLines, theirLines)) <= computeEditDistance(theirEdits) {
		return theirText, isClean
	}
	allReplacements := append(ourReplacements, theirReplacements...)
	slices.SortFunc(allReplacements, func(x, y replacement) int { return x.startIndex - y.startIndex })
	var builder strings.Builder
	baseIndex := 0
	for _, r := range allReplacements {
		builder.WriteString(strings.Join(baseLines[baseIndex:r.startIndex], ""))
		builder.WriteString(r.text)
		baseIndex = r.endIndex
	}
	builder.WriteString(strings.Join(baseLines[baseIndex:], ""))
	return builder.String(), isClean
}

type replacement struct {
	startIndex, endIndex int
	text                 string
}

func (r replacement) isBefore(otherReplacement replacement) bool {
	return r.endIndex < otherReplacement.startIndex || r.endIndex == otherReplacement.startIndex && r.startIndex < r.endIndex && otherReplacement.startIndex < otherReplacement.endIndex
}

func buildReplacements(edits []edit, newLines []string) (replacements []replacement) {
	for _, e := range edits {
		replacements = append(replacements, replacement{e.Start, e.End, strings.Join(newLines[e.ReplStart:e.ReplEnd], "")})
	}
	return replacements
}

func computeEditDistance(edits []edit) (lineCount int) {
	for _, e := range edits {
		lineCount += countEditLines(e)
	}
	return lineCount
}
