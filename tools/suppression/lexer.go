package suppression

import (
	"strings"

	"gantry/tools/wordlist"
)

type tokenKind uint8

const (
	punctuationToken tokenKind = iota
	identifierToken
	numberToken
	stringToken
)

type token struct {
	kind tokenKind
	// text is the source text. A string literal is normalized to one `"` followed by its content.
	text                   string
	startOffset, endOffset int // byte offsets
	lineNumber             int
	column                 int  // byte offset in the line; valid only if startsLine
	startsLine             bool // the token is the first on its line, and no backslash continuation precedes it
	// parentIndex is the index of the enclosing opening bracket, and matchIndex that
	// of the matching bracket. Each is -1 if there is none.
	parentIndex, matchIndex int
}

// tokenizeSource returns the tokens of text, without comments. The matchIndex
// of an unclosed bracket is the token count.
func tokenizeSource(text string, language language) []token {
	var tokens []token
	var openBracketIndexes []int
	line, lineStartOffset, startsLine := 1, 0, true
	for offset := len(text) - len(strings.TrimPrefix(text, "\uFEFF")); offset < len(text); {
		remainder := text[offset:]
		byteCount := measureTrivia(remainder, language)
		isTrivia := byteCount > 0
		if !isTrivia {
			newToken := token{startOffset: offset, lineNumber: line, column: offset - lineStartOffset, startsLine: startsLine, parentIndex: -1, matchIndex: -1}
			byteCount = newToken.scanText(remainder, language, expectsOperand(tokens))
			newToken.endOffset = offset + byteCount
			if isClosingBracket(newToken.text) && len(openBracketIndexes) > 0 {
				newToken.matchIndex = openBracketIndexes[len(openBracketIndexes)-1]
				tokens[newToken.matchIndex].matchIndex = len(tokens)
				openBracketIndexes = openBracketIndexes[:len(openBracketIndexes)-1]
			}
			if len(openBracketIndexes) > 0 {
				newToken.parentIndex = openBracketIndexes[len(openBracketIndexes)-1]
			}
			if isOpeningBracket(newToken.text) {
				openBracketIndexes = append(openBracketIndexes, len(tokens))
			}
			tokens = append(tokens, newToken)
			startsLine = false
		}
		if newlineIndex := strings.LastIndexByte(remainder[:byteCount], '\n'); newlineIndex >= 0 {
			line += strings.Count(remainder[:byteCount], "\n")
			lineStartOffset = offset + newlineIndex + 1
			startsLine = isTrivia && remainder[0] != '\\'
		}
		offset += byteCount
	}
	for _, index := range openBracketIndexes {
		tokens[index].matchIndex = len(tokens)
	}
	return tokens
}

func isOpeningBracket(text string) bool { return text == "(" || text == "[" || text == "{" }
func isClosingBracket(text string) bool { return text == ")" || text == "]" || text == "}" }

// measureTrivia returns the size of the whitespace, comment or line continuation that starts text, or 0.
func measureTrivia(text string, language language) int {
	switch {
	case text[0] <= ' ':
		return 1
	case hasAnyPrefix(text, "\\\n", "\\\r\n"):
		return strings.IndexByte(text, '\n') + 1
	case language == python && text[0] == '#', language != python && strings.HasPrefix(text, "//"):
		comment, _, _ := strings.Cut(text, "\n")
		return len(comment)
	case language != python && strings.HasPrefix(text, "/*"):
		comment, _, _ := strings.Cut(text[2:], "*/")
		return min(len(comment)+4, len(text))
	}
	return 0
}

// expectsOperand reports whether a slash after tokens starts a regular expression literal.
func expectsOperand(tokens []token) bool {
	return len(tokens) == 0 || wordlist.IsOneOf(tokens[len(tokens)-1].text, "( , = : [ && || ? => return")
}

// scanText sets t.kind and t.text from the start of text, and returns the size.
func (t *token) scanText(text string, language language, isOperand bool) int {
	byteCount := 0
	for byteCount < len(text) && isWordByte(text[byteCount]) {
		byteCount++
	}
	word, remainder := text[:byteCount], text[byteCount:]
	isPrefix := language == python && wordlist.IsOneOf(strings.ToLower(word), "r b f u t rb br fr rf") || language == rust && wordlist.IsOneOf(word, "r b br c")
	if word == "" || isPrefix {
		if content, literalByteCount := scanString(remainder, word, language, isOperand); literalByteCount > 0 {
			t.kind, t.text = stringToken, `"`+content
			return byteCount + literalByteCount
		}
	}
	switch {
	case byteCount > 0 && text[0] >= '0' && text[0] <= '9':
		t.kind = numberToken
	case byteCount > 0:
		t.kind = identifierToken
	case hasAnyPrefix(text, "===", "!==", "..."):
		byteCount = 3
	case hasAnyPrefix(text, "==", "!=", "<=", ":=", "->", "=>", "&&", "||", "::", "**", "?.", "+=", "-="):
		byteCount = 2
	default:
		byteCount = 1
	}
	t.text = text[:byteCount]
	return byteCount
}

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= 0x80 || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// scanString returns the content and size of the string literal that starts text. The size is 0 if there is none.
func scanString(text, prefix string, language language, isOperand bool) (content string, byteCount int) {
	if text == "" {
		return "", 0
	}
	openingQuote, closingQuote := text[:1], text[:1]
	isMultiline, isRaw := false, false
	switch textAfterHashes := strings.TrimLeft(text[:min(len(text), 8)], "#"); {
	case language == python && hasAnyPrefix(text, `"""`, `'''`):
		openingQuote, closingQuote, isMultiline = text[:3], text[:3], true
	case language == rust && strings.HasSuffix(prefix, "r") && strings.HasPrefix(textAfterHashes, `"`):
		hashes := text[:strings.IndexByte(text, '"')]
		openingQuote, closingQuote, isMultiline, isRaw = hashes+`"`, `"`+hashes, true, true
	case language == rust && openingQuote == "'" && len(text) > 2 && isWordByte(text[1]) && text[1] < 0x80 && text[2] != '\'':
		return "", 0 // a Rust lifetime such as 'a, not a character literal
	case openingQuote == "`" && language != python:
		isMultiline, isRaw = true, language == golang
	case openingQuote == `"`, openingQuote == "'":
		isMultiline = language == rust && openingQuote == `"`
	case openingQuote != "/" || !language.isECMAScript() || !isOperand:
		return "", 0
	}
	for i := len(openingQuote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && !isRaw:
			i++
		case strings.HasPrefix(text[i:], closingQuote):
			return text[len(openingQuote):i], i + len(closingQuote)
		case text[i] == '\n' && !isMultiline:
			return text[len(openingQuote):i], i
		}
	}
	return text[len(openingQuote):], len(text)
}
