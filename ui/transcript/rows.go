package transcript

import (
	"cmp"
	"iter"

	"gantry/ui/termtext"
)

// separatorPart is the index of the optional blank row above a block.
const separatorPart = -1

// rowPosition identifies a row. A row index past the end of its part overflows
// into the following parts, so a position stays valid while its block changes.
// The zero value is no position.
type rowPosition struct {
	block               *block
	partIndex, rowIndex int
}

func (p rowPosition) isRemoved() bool { return p.block != nil && p.block.index < 0 }

func (p rowPosition) compareTo(otherPosition rowPosition) int {
	return cmp.Or(p.block.index-otherPosition.block.index, p.partIndex-otherPosition.partIndex, p.rowIndex-otherPosition.rowIndex)
}

// positionedRow is a rendered row with its position.
type positionedRow struct {
	rowPosition
	termtext.Row
}

// rowCache is a two-generation cache of rendered parts. When current is full it
// replaces previous, so visible parts stay cached and memory is bounded.
type rowCache struct {
	currentParts, previousParts map[partKey]renderedPart
	rowCount                    int // number of rows in current
}

const maxCachedRows = 1000

type partKey struct {
	content  blockContent
	part     int
	expanded bool
}

type renderedPart struct {
	rows     []termtext.Row
	revision int
	isFinal  bool // if true, rows stay valid when the block's revision changes
}

// getPartRows returns the cached, read-only rows of the part at position.
func (m *Model) getPartRows(position rowPosition) []termtext.Row {
	b, cache := position.block, &m.cache
	if b == nil || position.partIndex >= m.countVisibleParts(b) {
		return nil
	}
	if position.partIndex == separatorPart {
		return m.renderSeparator(b)
	}
	key := partKey{b.blockContent, position.partIndex, m.isExpanded(b)}
	cachedPart, isCurrent := cache.currentParts[key]
	found := isCurrent
	if !isCurrent {
		cachedPart, found = cache.previousParts[key]
	}
	if !found || !cachedPart.isFinal && cachedPart.revision != b.revision {
		a, isAnswer := b.blockContent.(*answer)
		cachedPart = renderedPart{m.renderBlockPart(b, position.partIndex), b.revision, isAnswer && !a.getDocument().IsStreaming(position.partIndex)}
	} else if isCurrent {
		return cachedPart.rows
	}
	if cache.currentParts == nil || cache.rowCount > maxCachedRows {
		*cache = rowCache{currentParts: map[partKey]renderedPart{}, previousParts: cache.currentParts}
	}
	cache.currentParts[key] = cachedPart
	if !isCurrent {
		cache.rowCount += len(cachedPart.rows) + 1
	}
	return cachedPart.rows
}

// newRenderContext returns b's context, with a width that excludes borders.
func (m *Model) newRenderContext(b *block) renderContext {
	c := renderContext{themeResources: m.resources, width: m.width}
	if b.parent != nil {
		c = m.newRenderContext(b.parent).subtractGutter(borderWidth)
	}
	c.expanded = m.isExpanded(b)
	return c
}

func (m *Model) renderBlockPart(b *block, partIndex int) []termtext.Row {
	rows := b.renderPart(m.newRenderContext(b), partIndex)
	for ancestor := b.parent; ancestor != nil; ancestor = ancestor.parent {
		c := m.newRenderContext(ancestor)
		c.prependGutter(c.renderBorder(), rows)
	}
	for i := range rows {
		rows[i].Text = termtext.Truncate(rows[i].Text, m.width)
	}
	return rows
}

// countVisibleParts returns b's part count, or 0 if an ancestor is collapsed.
func (m *Model) countVisibleParts(b *block) int {
	for ancestor := b.parent; ancestor != nil; ancestor = ancestor.parent {
		if !m.isExpanded(ancestor) {
			return 0
		}
	}
	return b.countParts(m.newRenderContext(b))
}

func (m *Model) renderSeparator(b *block) []termtext.Row {
	if b.index == 0 || b.parent != nil || m.countVisibleParts(b) == 0 || b.isStep && m.blocks[b.index-1].getRoot().isStep {
		return nil
	}
	return []termtext.Row{{}}
}

func (b *block) getRoot() *block {
	for b.parent != nil {
		b = b.parent
	}
	return b
}

func (m *Model) getStartPosition() rowPosition {
	if len(m.blocks) == 0 {
		return rowPosition{}
	}
	return rowPosition{block: m.blocks[0]}
}

// iterateRows returns the rows from position to the end, rendering them lazily.
func (m *Model) iterateRows(position rowPosition) iter.Seq[positionedRow] {
	return func(yield func(positionedRow) bool) {
		for position := position; position.block != nil; {
			rows := m.getPartRows(position)
			for ; position.rowIndex < len(rows); position.rowIndex++ {
				if !yield(positionedRow{position, rows[position.rowIndex]}) {
					return
				}
			}
			position.rowIndex -= len(rows)
			position.partIndex++
			if position.partIndex >= m.countVisibleParts(position.block) {
				if position.block.index == len(m.blocks)-1 {
					return
				}
				position.block = m.blocks[position.block.index+1]
				position.partIndex = separatorPart
			}
		}
	}
}

// movePositionUp returns the position rowCount rows above position, clamped to the
// start. A negative rowCount moves down.
func (m *Model) movePositionUp(position rowPosition, rowCount int) rowPosition {
	for position.block != nil && rowCount > position.rowIndex {
		rowCount -= position.rowIndex
		switch {
		case position.partIndex > separatorPart:
			position.partIndex = min(position.partIndex, m.countVisibleParts(position.block)) - 1
		case position.block.index == 0:
			return m.getStartPosition()
		default:
			position.block = m.blocks[position.block.index-1]
			position.partIndex = m.countVisibleParts(position.block) - 1
		}
		position.rowIndex = len(m.getPartRows(position))
	}
	position.rowIndex -= rowCount
	return position
}
