package markdown

import (
	"strconv"
	"strings"

	glamour "charm.land/glamour/v2/ansi"
	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// minTextWidth is the width below which nested blocks are no longer indented.
const minTextWidth = 8

// Renderer renders Document parts in one theme. It is not goroutine-safe.
type Renderer struct {
	theme   *theme.Theme
	glamour *glamour.ANSIRenderer
	context glamour.RenderContext

	highlighter    incrementalHighlighter
	highlightCache map[CodeBlock]string
}

// NewRenderer returns a Renderer for a theme.
func NewRenderer(th *theme.Theme) *Renderer {
	options := newGlamourOptions(th)
	return &Renderer{
		theme: th, glamour: glamour.NewRenderer(options), context: glamour.NewRenderContext(options),
		highlightCache: map[CodeBlock]string{},
	}
}

// RenderPart renders the part at index in at most width (>= 1) columns.
func (r *Renderer) RenderPart(d *Document, index, width int) []termtext.Row {
	p := d.getPart(index)
	if p.breakKind == termtext.WordWrap {
		p.startOffset++ // skip the leading space, which the soft wrap replaces
	}
	l := partLayout{Renderer: r, part: p, isStreaming: d.IsStreaming(index)}
	l.source = []byte(p.prefix + d.text[p.startOffset:p.endOffset])
	rows := l.renderChildren(parseSource(getFullParser(), l.source), width)
	if len(rows) == 0 {
		return nil
	}
	if width == 1 { // a two-cell character would exceed width
		for i := range rows {
			rows[i].Text = termtext.Truncate(rows[i].Text, 1)
		}
	}
	rows[0].Break = p.breakKind
	if p.hasBlankLineBefore {
		rows = append([]termtext.Row{{}}, rows...)
	}
	return rows
}

// partLayout is the state for rendering one part.
type partLayout struct {
	*Renderer
	part
	source      []byte
	isStreaming bool
}

// startsInPrefix reports whether block n was opened by an earlier part.
func (l *partLayout) startsInPrefix(n ast.Node) bool {
	return findBlockStart(n, l.source) < len(l.prefix)
}

// renderChildren renders the children of parent, separated by a blank row. In a
// list or list item they are separated only where the source has a blank line.
func (l *partLayout) renderChildren(parent ast.Node, width int) []termtext.Row {
	var rows []termtext.Row
	isTight := parent.Kind() == ast.KindList || parent.Kind() == ast.KindListItem
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		childRows := l.renderBlock(n, width)
		if len(rows) > 0 && len(childRows) > 0 && (!isTight || isAfterBlankLine(l.source, findBlockStart(n, l.source))) {
			rows = append(rows, termtext.Row{})
		}
		rows = append(rows, childRows...)
	}
	return rows
}

func (l *partLayout) renderBlock(n ast.Node, width int) []termtext.Row {
	switch n := n.(type) {
	case *ast.Heading:
		return l.renderHeading(n, width)
	case *ast.ThematicBreak:
		return []termtext.Row{{Text: l.theme.RenderRule(min(width, 40), "")}}
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return l.renderCodeBlock(n, width)
	case *ast.Blockquote:
		return l.renderBlockquote(n, width)
	case *ast.List:
		return l.renderChildren(n, width)
	case *ast.ListItem:
		return l.renderListItem(n, width)
	case *east.Table:
		return l.renderTable(n, width)
	}
	return termtext.WrapStyledText(l.renderInline(n, theme.Style{}), width)
}

func (l *partLayout) renderHeading(n *ast.Heading, width int) []termtext.Row {
	if !n.HasChildren() {
		return nil
	}
	style := l.theme.Bold
	if n.Level <= 2 {
		style = style.WithOverlay(l.theme.Accent)
	}
	return termtext.WrapStyledText(l.renderInline(n, style), width)
}

func (l *partLayout) renderBlockquote(n ast.Node, width int) []termtext.Row {
	if width-2 < minTextWidth {
		return l.renderChildren(n, width)
	}
	rows := l.renderChildren(n, width-2)
	for i := range rows {
		rows[i] = rows[i].WithGutter(l.theme.Dim.Render("│") + " ")
	}
	return rows
}

// renderListItem renders n with a hanging indent. Selections include the marker
// and the indent of source lines, but not the indent of wrapped rows or code.
func (l *partLayout) renderListItem(n *ast.ListItem, width int) []termtext.Row {
	marker := l.formatListMarker(n)
	indent := strings.Repeat(" ", termtext.Width(marker))
	if l.startsInPrefix(n) {
		marker = indent
	}
	if width-len(indent) < minTextWidth {
		return append(termtext.WrapStyledText(strings.TrimSpace(marker), width), l.renderChildren(n, width)...)
	}
	rows := l.renderChildren(n, width-len(indent))
	if len(rows) == 0 && !l.startsInPrefix(n) {
		rows = []termtext.Row{{}}
	}
	prefix := l.theme.Dim.Render(marker)
	for i, row := range rows {
		switch {
		case row.GutterWidth > 0 || row.Break != termtext.HardBreak || row.Source != "":
			rows[i] = row.WithGutter(prefix)
		case i == 0 || row.Text != "":
			rows[i].Text = prefix + row.Text
		}
		prefix = indent
	}
	return rows
}

func (l *partLayout) formatListMarker(item *ast.ListItem) string {
	list := item.Parent().(*ast.List)
	if !list.IsOrdered() {
		return "• "
	}
	itemNumber := list.Start
	if l.itemNumber > 0 && list.Parent().Kind() == ast.KindDocument && list.PreviousSibling() == nil {
		itemNumber = l.itemNumber
	}
	for n := item.PreviousSibling(); n != nil; n = n.PreviousSibling() {
		itemNumber++
	}
	return strconv.Itoa(itemNumber) + ". "
}
