package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gantry/ui/termtext"
)

// maxQueryLength is the number of runes to which a query is truncated.
const maxQueryLength = 1000

type searchState struct {
	query          string
	pattern        *regexp.Regexp // nil if no search is active
	requiredWord   string         // the query's longest word in lowercase; the source of every match contains it
	currentMatch   match
	savedOverrides []savedOverride // previous overrides of the blocks that were expanded to show currentMatch
}

// match is an occurrence of the query. It may span several rows.
type match struct {
	rowPosition
	offset    int // byte offset in the row's plain text
	byteCount int
}

type savedOverride struct {
	block    *block
	override *expandOverride
}

// FindNextMatch scrolls to and expands the next case-insensitive match of query,
// also in collapsed blocks, and highlights all visible matches. A new query
// stays on the current match if it still applies; the same query advances,
// wrapping around.
func (m *Model) FindNextMatch(query string, isBackward bool) (found bool) {
	s := &m.search
	isRepeat := query == s.query && s.currentMatch.block != nil
	s.compileQuery(query)
	if s.pattern == nil || len(m.getVisibleRows()) == 0 {
		m.ClearSearch()
		return false
	}
	rows := m.getVisibleRows()
	viewportEdge, direction := match{rowPosition: rows[0].rowPosition}, 1
	if lastRow := rows[len(rows)-1]; isBackward {
		viewportEdge = match{rowPosition: lastRow.rowPosition, offset: len(lastRow.Text)}
		direction = -1
	}
	origin := cmp.Or(s.currentMatch, viewportEdge)
	isPastOrigin := func(candidate match) bool {
		order := direction * cmp.Or(candidate.compareTo(origin.rowPosition), candidate.offset-origin.offset)
		return order > 0 || order == 0 && !isRepeat
	}
	m.frame = nil
	for i, n := 0, len(m.blocks); i <= n; i++ {
		b := m.blocks[(origin.block.index+n+i*direction)%n]
		if candidate, ok := m.findInBlock(b, isBackward, func(candidate match) bool { return i > 0 || isPastOrigin(candidate) }); ok {
			m.scrollToMatch(candidate)
			return true
		}
	}
	return false
}

// ClearSearch ends the search without scrolling.
func (m *Model) ClearSearch() { m.search, m.frame = searchState{}, nil }

func (s *searchState) compileQuery(query string) {
	s.query = query
	s.pattern = nil
	s.requiredWord = ""
	runes := []rune(termtext.Sanitize(query))
	query = string(runes[:min(len(runes), maxQueryLength)])
	if query == "" {
		return
	}
	s.pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(query))
	// Markup and line wraps occur between words, so only a single word is
	// guaranteed to occur in the source.
	for word := range strings.FieldsFuncSeq(query, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > len(s.requiredWord) {
			s.requiredWord = strings.ToLower(word)
		}
	}
}

func (s *searchState) mayMatch(source string) bool {
	return strings.Contains(strings.ToLower(source), s.requiredWord)
}

// findInBlock returns b's first match, even if hidden, that satisfies isAcceptedMatch.
func (m *Model) findInBlock(b *block, isBackward bool, isAcceptedMatch func(match) bool) (match, bool) {
	if !b.containsText(m.search.mayMatch) {
		return match{}, false
	}
	defer restoreOverrides(m.expandWithAncestors(b))
	a, isAnswer := b.blockContent.(*answer)
	for i, partCount := 0, m.countVisibleParts(b); i < partCount; i++ {
		position := rowPosition{block: b, partIndex: i}
		if isBackward {
			position.partIndex = partCount - 1 - i
		}
		if isAnswer && !m.search.mayMatch(a.getDocument().PartSource(position.partIndex)) {
			continue
		}
		matches := m.findMatchesInPart(position)
		if isBackward {
			slices.Reverse(matches)
		}
		if j := slices.IndexFunc(matches, isAcceptedMatch); j >= 0 {
			return matches[j], true
		}
	}
	return match{}, false
}

// expandWithAncestors expands b and its ancestors, and returns old overrides.
func (m *Model) expandWithAncestors(b *block) (overrides []savedOverride) {
	for ; b != nil; b = b.parent {
		if b.isCollapsible && !m.isExpanded(b) {
			overrides = append(overrides, savedOverride{b, b.override})
			b.override = &expandOverride{true, m.overrideEpoch}
		}
	}
	return overrides
}

func restoreOverrides(overrides []savedOverride) {
	for _, entry := range overrides {
		entry.block.override = entry.override
	}
}

// scrollToMatch selects target, and collapses what the previous match expanded.
func (m *Model) scrollToMatch(target match) {
	s := &m.search
	restoreOverrides(s.savedOverrides)
	containerBlock := target.block
	if _, isCall := containerBlock.blockContent.(*toolCall); isCall && target.partIndex == 0 {
		containerBlock = containerBlock.parent // a call's header is visible without expanding the call
	}
	s.currentMatch = target
	s.savedOverrides = m.expandWithAncestors(containerBlock)
	m.selection = selection{}
	m.invalidateView()
	if !m.isVisible(target.rowPosition) {
		m.scrollToPosition(m.movePositionUp(target.rowPosition, m.height/3))
	}
}

// findMatchesInPart returns the matches in position's part, across soft wraps.
func (m *Model) findMatchesInPart(position rowPosition) (matches []match) {
	rows := m.getPartRows(position)
	rowOffsets := make([]int, len(rows))
	var text strings.Builder
	for i, row := range rows {
		text.WriteString(row.Break.String())
		rowOffsets[i] = text.Len()
		text.WriteString(row.PlainText())
	}
	for _, span := range m.search.pattern.FindAllStringIndex(text.String(), -1) {
		nextRow, _ := slices.BinarySearch(rowOffsets, span[0]+1)
		position.rowIndex = nextRow - 1
		if position.rowIndex >= 0 {
			matches = append(matches, match{position, span[0] - rowOffsets[position.rowIndex], span[1] - span[0]})
		}
	}
	return matches
}

func (m *Model) highlightMatches(rows []positionedRow, frame []string) {
	if m.search.pattern == nil {
		return
	}
	for y, visibleRow := range rows {
		if y > 0 && visibleRow.rowIndex > 0 {
			continue // this part was already highlighted
		}
		for _, target := range m.findMatchesInPart(visibleRow.rowPosition) {
			m.highlightMatch(target, frame, y-visibleRow.rowIndex)
		}
	}
}

// highlightMatch highlights target in frame. topRow is the index in frame of the
// first row of the part that contains target.
func (m *Model) highlightMatch(target match, frame []string, topRow int) {
	style := m.resources.Match
	if target == m.search.currentMatch {
		style = m.resources.CurrentMatch
	}
	startOffset, endOffset := target.offset, target.offset+target.byteCount
	for i, row := range m.getPartRows(target.rowPosition)[target.rowIndex:] {
		if i > 0 {
			endOffset -= len(row.Break.String())
		}
		byteCount := len(row.PlainText())
		if y := topRow + target.rowIndex + i; 0 <= y && y < len(frame) {
			frame[y] = highlightRange(frame[y], row, startOffset, min(endOffset, byteCount), style)
		}
		startOffset, endOffset = 0, endOffset-byteCount
		if endOffset <= 0 {
			return
		}
	}
}
