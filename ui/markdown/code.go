package markdown

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"

	"gantry/ui/syntax"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// renderCodeBlock indents the code and marks each continuation row.
func (l *partLayout) renderCodeBlock(n ast.Node, width int) []termtext.Row {
	if n.Lines().Len() == 0 {
		return nil
	}
	block := newCodeBlock(n, l.source)
	block.Source = strings.ReplaceAll(block.Source, continuationMarker, "")
	var text string
	if l.isStreaming {
		text = renderLines(l.highlighter.highlightBlock(l.theme, block))
	} else {
		text = l.highlightBlockWithCache(block)
	}
	if width-2 < minTextWidth {
		return termtext.WrapCode(text, width)
	}
	rows := termtext.WrapCode(text, width-2)
	for i, row := range rows {
		gutter := "  "
		if row.Break != termtext.HardBreak {
			gutter = l.theme.Dim.Render("↪") + " "
		}
		rows[i] = row.WithGutter(gutter)
	}
	return rows
}

// highlightBlockWithCache highlights block through a cache, so a resize skips lexing.
func (r *Renderer) highlightBlockWithCache(block CodeBlock) string {
	const maxCacheEntries = 32
	text, ok := r.highlightCache[block]
	if !ok {
		if len(r.highlightCache) == maxCacheEntries {
			clear(r.highlightCache)
		}
		text = renderLines(syntax.LanguageForName(block.Language).Highlight(r.theme, block.Source))
		r.highlightCache[block] = text
	}
	return text
}

func renderLines(lines []syntax.Line) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		for _, span := range line {
			out.WriteString(span.Style.Open)
			out.WriteString(span.Text)
			if span.Style.Open != "" {
				out.WriteString(ansi.ResetStyle)
			}
		}
	}
	return out.String()
}

// incrementalHighlighter highlights the streaming code block. Lexing dominates
// frame time, so it keeps the lines that appear stable and lexes only the rest.
// This can mislex a line; the block is lexed in full once its part is complete.
type incrementalHighlighter struct {
	stableBlock CodeBlock // the source of stableLines, including the last newline
	stableLines []syntax.Line
}

func (h *incrementalHighlighter) highlightBlock(th *theme.Theme, block CodeBlock) []syntax.Line {
	if block.Language != h.stableBlock.Language || !strings.HasPrefix(block.Source, h.stableBlock.Source) {
		*h = incrementalHighlighter{}
	}
	stableCount, endOffset := len(h.stableLines), len(h.stableBlock.Source)
	lines := append(h.stableLines, syntax.LanguageForName(block.Language).Highlight(th, block.Source[endOffset:])...)
	for i, offset := stableCount, endOffset; i < len(lines)-1; i++ {
		offset += strings.IndexByte(block.Source[offset:], '\n') + 1
		if endsOutsideStringOrComment(block.Source[endOffset:offset]) {
			stableCount, endOffset = i+1, offset
		}
	}
	h.stableBlock, h.stableLines = CodeBlock{block.Language, block.Source[:endOffset]}, lines[:stableCount]
	return lines
}
