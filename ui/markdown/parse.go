package markdown

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"gantry/ui/termtext"
)

// newBlockParsers configures GitHub Flavored Markdown without HTML and link
// reference definitions, which render as literal text: Vec<T> must stay
// visible, and a definition would change parts that are already frozen.
func newBlockParsers() parser.Option {
	return parser.WithBlockParsers(removeParser(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...)
}

func removeParser(parsers []util.PrioritizedValue, excludedParser any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == excludedParser })
}

// getBlockParser returns a parser without inline or table support.
var getBlockParser = sync.OnceValue(func() parser.Parser { return parser.NewParser(newBlockParsers()) })

var getFullParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(newBlockParsers(),
		parser.WithInlineParsers(removeParser(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithInlineParsers(util.Prioritized(extension.NewStrikethroughParser(), 500), util.Prioritized(extension.NewLinkifyParser(), 999)),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
		parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0)),
	)
})

func parseSource(p parser.Parser, source []byte) ast.Node { return p.Parse(text.NewReader(source)) }

// findBlockStart returns the offset of block in source.
func findBlockStart(block ast.Node, source []byte) int {
	offset := block.Pos()
	if block.Kind() == ast.KindHeading && block.Lines().Len() > 0 {
		offset = min(offset, block.Lines().At(0).Start) // goldmark positions a setext heading at its underline
	}
	return max(min(offset, len(source)-1), 0)
}

func findLineStart(source []byte, offset int) int {
	return bytes.LastIndexByte(source[:offset], '\n') + 1
}

// isAfterBlankLine reports whether the line before offset is blank, ignoring ">".
func isAfterBlankLine(source []byte, offset int) bool {
	lineStartOffset := findLineStart(source, offset)
	return lineStartOffset > 0 && len(bytes.Trim(source[findLineStart(source, lineStartOffset-1):lineStartOffset], "> \t\n")) == 0
}

// CodeBlock is a fenced or indented block of code.
type CodeBlock struct {
	Language string // from the fence's info string; empty if there is none
	Source   string // the code, without a final newline
}

// ExtractCodeBlocks returns the code blocks of source, in order.
func ExtractCodeBlocks(source string) []CodeBlock {
	var blocks []CodeBlock
	sanitizedSource := []byte(termtext.Sanitize(source))
	_ = ast.Walk(parseSource(getBlockParser(), sanitizedSource), func(n ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if isEntering && n.IsRaw() {
			blocks = append(blocks, newCodeBlock(n, sanitizedSource))
		}
		return ast.WalkContinue, nil
	})
	return blocks
}

func newCodeBlock(n ast.Node, source []byte) CodeBlock {
	block := CodeBlock{Source: strings.TrimSuffix(string(n.Lines().Value(source)), "\n")}
	if fence, ok := n.(*ast.FencedCodeBlock); ok {
		block.Language = string(fence.Language(source))
	}
	return block
}
