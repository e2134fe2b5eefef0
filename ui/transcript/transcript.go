// Package transcript renders a conversation from its events.
//
// A transcript is a list of blocks, and a block is a list of independently
// rendered parts of bounded size. The viewport is anchored at a row of a part
// and never needs the total height, so a frame, a scroll and a resize each cost
// O(screen size).
package transcript

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"gantry/ui/theme"
)

// Model is a transcript and its viewport. It is not safe for concurrent use.
type Model struct {
	blocks     []*block // in display order; a subagent's blocks follow its call
	mainStream agentStream

	resources     *themeResources
	width, height int
	cache         rowCache

	isAllExpanded bool // expansion state of the blocks that have no override
	overrideEpoch int  // incremented by ToggleExpandAll to invalidate overrides

	isScrolledUp bool // if true, the viewport starts at topPosition; if false, it follows the last row
	topPosition  rowPosition
	visibleRows  []positionedRow // the rows in the viewport; nil if stale
	frame        []string        // visibleRows with highlights; nil if stale

	selection selection
	search    searchState
}

// New returns an empty transcript of 80 by 24 cells.
func New(th *theme.Theme) *Model {
	return &Model{resources: newThemeResources(th), width: 80, height: 24}
}

// SetSize sets the size of the viewport, in cells.
func (m *Model) SetSize(width, height int) {
	width, height = max(width, 1), max(height, 0)
	if width == m.width && height == m.height {
		return
	}
	if width != m.width {
		previousRowCount := len(m.getPartRows(m.topPosition))
		m.width = width
		m.cache = rowCache{}
		m.selection = selection{}
		if m.isScrolledUp {
			m.topPosition.rowIndex = m.topPosition.rowIndex * len(m.getPartRows(m.topPosition)) / max(previousRowCount, 1)
		}
	}
	m.height = height
	m.invalidateView()
}

// SetTheme changes the colors and clears the row cache.
func (m *Model) SetTheme(th *theme.Theme) {
	m.resources = newThemeResources(th)
	m.cache = rowCache{}
	m.invalidateView()
}

// Reset replaces all blocks with a banner, whose rows renderBanner returns.
func (m *Model) Reset(renderBanner func(width int) []string) {
	m.truncateBlocks(0)
	m.appendBlock(&m.mainStream, &block{blockContent: &banner{renderBanner}})
}

// AppendMarkdown adds local text, such as help, and scrolls to its start.
func (m *Model) AppendMarkdown(markdown string) {
	markdownBlock := &block{blockContent: &answer{source: markdown, isLocal: true}}
	m.appendBlock(&m.mainStream, markdownBlock)
	m.scrollToPosition(rowPosition{block: markdownBlock})
}

// LastAnswer returns the Markdown of the main agent's latest message, if any.
func (m *Model) LastAnswer() string {
	for _, b := range slices.Backward(m.blocks) {
		if a, ok := b.blockContent.(*answer); ok && b.parent == nil && !a.isLocal {
			return a.getDocument().Text()
		}
	}
	return ""
}

// RenderPlainText returns the whole transcript, expanded and without styles.
func (m *Model) RenderPlainText(width int) string {
	th := *theme.New("plain")
	th.Syntax = theme.SyntaxStyles{}
	expandedModel := Model{blocks: m.blocks, resources: newThemeResources(&th), width: max(width, 1), isAllExpanded: true, overrideEpoch: -1}
	var out strings.Builder
	for row := range expandedModel.iterateRows(expandedModel.getStartPosition()) {
		out.WriteString(strings.TrimRight(ansi.Strip(row.Text), " "))
		out.WriteByte('\n')
	}
	return out.String()
}

func (m *Model) invalidateView() { m.visibleRows, m.frame = nil, nil }
