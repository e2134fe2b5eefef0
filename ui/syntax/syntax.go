// Package syntax highlights code with Chroma. It never detects languages by content.
package syntax

import (
	"iter"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v3"

	"gantry/ui/theme"
)

// Code that exceeds either limit is not highlighted, because lexing it would
// block the UI. Highlight long text in chunks as they become visible.
const (
	MaxBytes     = 64 << 10
	MaxLineBytes = 2 << 10
)

// Span is a run of text in one style, which sets no background.
type Span struct {
	Text  string
	Style theme.Style
}

// Line is one line of code, without its newline.
type Line []Span

// Highlight returns a Line for each element of strings.Split(code, "\n"), whose
// spans concatenate to exactly that element. code must be valid UTF-8.
func (l Language) Highlight(th *theme.Theme, code string) []Line {
	if th.Syntax == (theme.SyntaxStyles{}) {
		l = Language{}
	}
	lines := make([]Line, 1, strings.Count(code, "\n")+1)
	appendText := func(text string, style theme.Style) {
		for {
			segment, remainingText, hasNewline := strings.Cut(text, "\n")
			lastLine := &lines[len(lines)-1]
			if n := len(*lastLine); n > 0 && (*lastLine)[n-1].Style == style {
				(*lastLine)[n-1].Text += segment
			} else if segment != "" {
				*lastLine = append(*lastLine, Span{segment, style})
			}
			if !hasNewline {
				return
			}
			lines, text = append(lines, nil), remainingText
		}
	}
	for token := range l.lexTokens(code) {
		// A lexer may append a newline or drop text; the remainder is then unstyled.
		text := token.Value[:min(len(token.Value), len(code))]
		if !strings.HasPrefix(code, text) {
			break
		}
		appendText(code[:len(text)], getTokenStyle(th, token.Type))
		code = code[len(text):]
	}
	appendText(code, theme.Style{})
	return lines
}

// lexTokens yields the tokens of code: none for plain text or oversized code.
func (l Language) lexTokens(code string) iter.Seq[chroma.Token] {
	return func(yield func(chroma.Token) bool) {
		isLineTooLong := func(line string) bool { return len(line) > MaxLineBytes }
		if l.lexer == nil || len(code) > MaxBytes || slices.ContainsFunc(strings.SplitAfter(code, "\n"), isLineTooLong) {
			return
		}
		defer func() { _ = recover() }() // Chroma panics on an invalid lexer rule.
		if tokens, err := l.lexer.Tokenise(code+"\n", chroma.WithEnsureLF(false)); err == nil {
			tokens(yield)
		}
	}
}

func getTokenStyle(th *theme.Theme, tokenType chroma.TokenType) theme.Style {
	switch tokenType {
	case chroma.KeywordType, chroma.NameClass, chroma.NameBuiltin, chroma.NameAttribute, chroma.NameException:
		return th.Syntax.Type
	case chroma.NameFunction, chroma.NameFunctionMagic, chroma.NameTag, chroma.NameDecorator:
		return th.Syntax.Function
	case chroma.KeywordConstant, chroma.NameConstant, chroma.LiteralStringEscape:
		return th.Syntax.Number
	case chroma.OperatorWord, chroma.CommentPreproc:
		return th.Syntax.Keyword
	case chroma.GenericInserted:
		return th.Added
	case chroma.GenericDeleted:
		return th.Removed
	case chroma.GenericHeading, chroma.GenericSubheading, chroma.GenericStrong:
		return th.Bold
	case chroma.GenericPrompt:
		return th.Dim
	}
	switch {
	case tokenType.InCategory(chroma.Keyword):
		return th.Syntax.Keyword
	case tokenType.InCategory(chroma.Comment):
		return th.Syntax.Comment
	case tokenType.InSubCategory(chroma.LiteralString):
		return th.Syntax.String
	case tokenType.InSubCategory(chroma.LiteralNumber):
		return th.Syntax.Number
	}
	return theme.Style{}
}
