package markdown

import (
	"bytes"
	"cmp"
	"html"
	"strings"

	glamour "charm.land/glamour/v2/ansi"
	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"gantry/ui/termtext"
	"gantry/ui/theme"

	"gantry/tools/lazyregexp"
)

func newGlamourOptions(th *theme.Theme) glamour.Options {
	styles := glamour.StyleConfig{
		Emph:          glamour.StylePrimitive{Italic: new(true)},
		Strong:        glamour.StylePrimitive{Bold: new(true)},
		Strikethrough: glamour.StylePrimitive{CrossedOut: new(true)},
		LinkText:      glamour.StylePrimitive{Underline: new(true)},
		Link:          glamour.StylePrimitive{BlockPrefix: "(", BlockSuffix: ")"},
	}
	if th.AccentColor != "" {
		styles.Link.Color, styles.Code.Color = &th.AccentColor, &th.CodeColor
	} else {
		styles.Code.Prefix, styles.Code.Suffix = "`", "`"
	}
	return glamour.Options{Styles: styles, InlineTableLinks: true}
}

// hyperlinkPattern matches the OSC 8 sequences around Glamour's links. They
// are removed so that targets stay visible and rows contain only SGR sequences.
var hyperlinkPattern = lazyregexp.New("\x1b]8;[^\a]*\a")

// renderInline renders a paragraph, heading or cell with the base style.
func (l *partLayout) renderInline(block ast.Node, style theme.Style) string {
	l.normalizeInlineNodes(block)
	var out strings.Builder
	for n := block.FirstChild(); n != nil; n = n.NextSibling() {
		if textNode, ok := n.(*ast.Text); ok && !mayContainEscapes(textNode.Value(l.source)) {
			// Fast path: Glamour would cascade its styles and return the same text.
			out.Write(textNode.Value(l.source))
			if textNode.SoftLineBreak() || textNode.HardLineBreak() {
				out.WriteByte('\n')
			}
			continue
		}
		// Ignore the error: these styles have no templates, and out cannot fail.
		_ = l.glamour.NewElement(n, l.source).Renderer.Render(&out, l.context)
	}
	styledText := strings.ReplaceAll(out.String(), continuationMarker, "")
	if strings.Contains(styledText, "\x1b]") {
		styledText = hyperlinkPattern().ReplaceAllString(styledText, "")
	}
	if style.Open == "" {
		return styledText
	}
	return style.Open + strings.ReplaceAll(styledText, ansi.ResetStyle, ansi.ResetStyle+style.Open) + ansi.ResetStyle
}

// normalizeInlineNodes rewrites inline nodes so that Glamour renders their
// literal text. Outside code spans it decodes entities and backslash escapes.
func (l *partLayout) normalizeInlineNodes(parent ast.Node) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		l.normalizeInlineNodes(n)
		switch node := n.(type) {
		case *ast.Text:
			value := node.Value(l.source)
			switch {
			case parent.Kind() == ast.KindCodeSpan:
				node.Segment = l.appendToSource(strings.ReplaceAll(string(value), "\n", " "))
			case mayContainEscapes(value):
				node.Segment = l.appendEscapedText(string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))))
			}
		case *ast.AutoLink:
			link := ast.NewLink()
			link.AppendChild(link, ast.NewTextSegment(l.appendEscapedText(string(node.Label(l.source)))))
			n = replaceWithLink(n, link, "")
		case *ast.Image:
			n = replaceWithLink(n, ast.NewLink(), string(node.Destination))
		case *ast.Link:
			if label, ok := node.FirstChild().(*ast.Text); ok && string(label.Value(l.source)) == string(node.Destination) {
				n = replaceWithLink(n, ast.NewLink(), "")
			}
		}
	}
}

// mayContainEscapes reports whether text may contain an entity or an escape.
func mayContainEscapes(text []byte) bool { return bytes.ContainsAny(text, `&\`) }

// replaceWithLink replaces originalNode with link, which receives its children.
// If target is empty, only the label is rendered.
func replaceWithLink(originalNode ast.Node, link *ast.Link, target string) ast.Node {
	link.Destination = []byte(cmp.Or(target, "#"))
	for originalNode.HasChildren() {
		link.AppendChild(link, originalNode.FirstChild())
	}
	originalNode.Parent().ReplaceChild(originalNode.Parent(), originalNode, link)
	return link
}

// appendEscapedText appends s to the source in a form that Glamour decodes to s.
func (l *partLayout) appendEscapedText(s string) text.Segment {
	return l.appendToSource(strings.ReplaceAll(html.EscapeString(termtext.Sanitize(s)), `\`, `\\`))
}

func (l *partLayout) appendToSource(s string) text.Segment {
	l.source = append(l.source, s...)
	return text.NewSegment(len(l.source)-len(s), len(l.source))
}
