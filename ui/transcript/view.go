package transcript

// View returns exactly height rows. Each is at most width cells wide and resets
// its styles. The caller must not modify them.
func (m *Model) View() []string {
	if m.frame == nil {
		rows := m.getVisibleRows()
		frame := make([]string, m.height)
		for y, row := range rows {
			frame[y] = row.Text
		}
		m.highlightMatches(rows, frame)
		m.highlightSelection(rows, frame)
		m.frame = frame
	}
	return m.frame
}

// getVisibleRows returns the viewport's rows, and clears isScrolledUp at the
// end.
func (m *Model) getVisibleRows() []positionedRow {
	if m.visibleRows != nil || m.height == 0 || len(m.blocks) == 0 {
		return m.visibleRows
	}
	if m.isScrolledUp {
		m.visibleRows = m.collectRows(m.topPosition, m.height+1)
		m.isScrolledUp = len(m.visibleRows) > m.height
	}
	if !m.isScrolledUp {
		lastBlock := m.blocks[len(m.blocks)-1]
		endPosition := rowPosition{block: lastBlock, partIndex: m.countVisibleParts(lastBlock)}
		m.visibleRows = m.collectRows(m.movePositionUp(endPosition, m.height), m.height)
	}
	m.visibleRows = m.visibleRows[:min(len(m.visibleRows), m.height)]
	if len(m.visibleRows) > 0 {
		m.topPosition = m.visibleRows[0].rowPosition
	}
	return m.visibleRows
}

func (m *Model) collectRows(startPosition rowPosition, rowCount int) []positionedRow {
	rows := make([]positionedRow, 0, rowCount)
	for row := range m.iterateRows(startPosition) {
		rows = append(rows, row)
		if len(rows) == rowCount {
			break
		}
	}
	return rows
}

func (m *Model) isVisible(position rowPosition) bool {
	rows := m.getVisibleRows()
	return len(rows) > 0 && rows[0].compareTo(position) <= 0 && position.compareTo(rows[len(rows)-1].rowPosition) <= 0
}

func (m *Model) scrollToPosition(topPosition rowPosition) {
	m.topPosition = topPosition
	m.isScrolledUp = topPosition.block != nil
	m.invalidateView()
}

// ScrollRows scrolls down by rowDelta rows, or up if rowDelta is negative.
func (m *Model) ScrollRows(rowDelta int) {
	if len(m.getVisibleRows()) == 0 || rowDelta >= 0 && !m.isScrolledUp {
		return
	}
	m.scrollToPosition(m.movePositionUp(m.topPosition, -rowDelta))
	m.getVisibleRows()
}

// ScrollToTop scrolls to the first row.
func (m *Model) ScrollToTop() { m.scrollToPosition(m.getStartPosition()) }

// ScrollToBottom scrolls to the last row, and follows new output.
func (m *Model) ScrollToBottom() { m.scrollToPosition(rowPosition{}) }

// IsFollowing reports whether the viewport scrolls with new output.
func (m *Model) IsFollowing() bool {
	if m.isScrolledUp {
		m.getVisibleRows()
	}
	return !m.isScrolledUp
}

func (m *Model) isExpanded(b *block) bool {
	if !b.isCollapsible {
		return false
	}
	if b.override != nil && b.override.epoch == m.overrideEpoch {
		return b.override.isExpanded
	}
	_, isCompaction := b.blockContent.(*compaction)
	return m.isAllExpanded || isCompaction && b.index == len(m.blocks)-1
}

// ToggleExpandAll expands or collapses tool calls, reasoning and long prompts.
func (m *Model) ToggleExpandAll() {
	if !m.IsFollowing() && m.topPosition.block.getRoot().isCollapsible {
		m.topPosition = rowPosition{block: m.topPosition.block.getRoot()}
	}
	m.isAllExpanded = !m.isAllExpanded
	m.selection = selection{}
	m.overrideEpoch++
	m.invalidateView()
}

// IsAllExpanded reports whether ToggleExpandAll has expanded the blocks.
func (m *Model) IsAllExpanded() bool { return m.isAllExpanded }

// toggleBlock expands or collapses b, and keeps its first row visible.
func (m *Model) toggleBlock(b *block) {
	headerPosition, topPosition, wasFollowing := rowPosition{block: b}, m.topPosition, m.IsFollowing()
	if !m.isVisible(headerPosition) {
		topPosition = headerPosition
	}
	b.override = &expandOverride{!m.isExpanded(b), m.overrideEpoch}
	m.invalidateView()
	if !wasFollowing || !m.isVisible(headerPosition) {
		m.scrollToPosition(topPosition)
	}
}
