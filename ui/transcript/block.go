package transcript

import (
	"slices"

	"gantry/tools/patch"
	"gantry/ui/diff"
	"gantry/ui/markdown"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// blockContent renders a block. It must be a pointer, since it is a cache key.
type blockContent interface {
	// countParts returns the number of parts without rendering them.
	countParts(c renderContext) int
	// renderPart returns the rows of one part, possibly none, in a new slice.
	renderPart(c renderContext, partIndex int) []termtext.Row
	// containsText reports whether any text, even if hidden, satisfies predicate.
	containsText(predicate func(text string) bool) bool
}

// block is one entry of the transcript.
type block struct {
	blockContent
	index         int    // index in Model.blocks; -1 once removed
	parent        *block // the tool call whose subagent produced this block; nil for the main agent
	id            string // prompt or compaction ID, which an event.Rewind refers to
	isStep        bool   // if true, no blank row separates this block from a preceding step
	isCollapsible bool

	revision int
	override *expandOverride
}

// expandOverride is one block's expansion state until the next ToggleExpandAll.
type expandOverride struct {
	isExpanded bool
	epoch      int
}

// themeResources caches the renderers of one theme.
type themeResources struct {
	*theme.Theme
	markdown  *markdown.Renderer
	diffViews map[*patch.File]*diff.View
}

func newThemeResources(th *theme.Theme) *themeResources {
	return &themeResources{Theme: th, diffViews: map[*patch.File]*diff.View{}}
}

func (r *themeResources) getMarkdownRenderer() *markdown.Renderer {
	if r.markdown == nil {
		r.markdown = markdown.NewRenderer(r.Theme)
	}
	return r.markdown
}

func (r *themeResources) getDiffView(file *patch.File) *diff.View {
	const maxDiffViews = 16
	if r.diffViews[file] == nil {
		if len(r.diffViews) == maxDiffViews {
			clear(r.diffViews)
		}
		r.diffViews[file] = diff.New(r.Theme, *file)
	}
	return r.diffViews[file]
}

// renderContext is the theme, width and expansion state of a block.
type renderContext struct {
	*themeResources
	width    int
	expanded bool
}

// minTextWidth is the width in cells below which a gutter is omitted.
const minTextWidth = 8

// subtractGutter returns c with its width reduced by gutterWidth.
func (c renderContext) subtractGutter(gutterWidth int) renderContext {
	if c.width-gutterWidth >= minTextWidth {
		c.width -= gutterWidth
	}
	return c
}

// prependGutter adds gutter to rows that were rendered with subtractGutter.
func (c renderContext) prependGutter(gutter string, rows []termtext.Row) []termtext.Row {
	if c.subtractGutter(termtext.Width(gutter)).width < c.width {
		for i := range rows {
			rows[i] = rows[i].WithGutter(gutter)
		}
	}
	return rows
}

// prependMarker prefixes the first row with marker, and the others with spaces.
func (c renderContext) prependMarker(marker string, rows []termtext.Row) []termtext.Row {
	c.prependGutter(marker+" ", rows[:1])
	c.prependGutter("  ", rows[1:])
	return rows
}

// borderWidth is the width of the result of renderBorder.
const borderWidth = 4

func (c renderContext) renderBorder() string { return "  " + c.Dim.Render("│") + " " }

// isNestedIn reports whether ancestor is nil, b itself or an ancestor of b.
func (b *block) isNestedIn(ancestor *block) bool {
	for b != nil && b != ancestor {
		b = b.parent
	}
	return b == ancestor
}

func (m *Model) removeBlocks(startIndex, endIndex int) {
	for _, b := range m.blocks[startIndex:endIndex] {
		m.invalidateBlock(b)
		b.index = -1
	}
	m.blocks = slices.Delete(m.blocks, startIndex, endIndex)
	m.reindexBlocks(startIndex)
	if m.topPosition.isRemoved() {
		m.topPosition = rowPosition{}
		m.isScrolledUp = m.isScrolledUp && startIndex < len(m.blocks)
		if m.isScrolledUp {
			m.topPosition = rowPosition{block: m.blocks[startIndex]}
		}
	}
	if m.selection.anchor.isRemoved() || m.selection.focus.isRemoved() {
		m.selection = selection{}
	}
	if m.search.currentMatch.isRemoved() {
		m.search.currentMatch = match{}
	}
	m.invalidateView()
}

// truncateBlocks interrupts the main stream, and removes m.blocks[start:].
func (m *Model) truncateBlocks(startIndex int) {
	m.interruptStream(&m.mainStream)
	m.removeBlocks(min(startIndex, len(m.blocks)), len(m.blocks))
	m.cache = rowCache{}
	m.isScrolledUp = false
}

func (m *Model) reindexBlocks(startIndex int) {
	for i := startIndex; i < len(m.blocks); i++ {
		m.blocks[i].index = i
	}
}

// invalidateBlock marks b and its ancestors, whose previews show b, as stale.
func (m *Model) invalidateBlock(b *block) {
	for ; b != nil; b = b.parent {
		b.revision++
	}
	m.invalidateView()
}
