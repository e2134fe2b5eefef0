package suppression

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/textfmt"
	"gantry/tools/wordlist"
)

// source is one version of a file. Its methods accept out-of-range token indexes.
type source struct {
	text       string
	language   language
	isTestFile bool
	tokens     []token
	// blocks contains the innermost block whose body contains each token, or nil.
	blocks           []*block
	functions        []*block // named functions and tests
	identifierCounts map[string]int
	bindings         map[binding][]span
	assertions       []*assertion // nil until parseAssertions runs
	isImportToken    []bool       // for each token, whether it is part of an import statement
}

// span is a half-open range of token indexes.
type span struct{ startIndex, endIndex int }

func parseSource(path, text string, language language) *source {
	s := &source{text: text, language: language, isTestFile: isTestPath(path), tokens: tokenizeSource(text, language), identifierCounts: map[string]int{}}
	s.isTestFile = s.isTestFile || language == python && hasTestFileName(path) && strings.Contains(text, "TestCase")
	s.isImportToken = make([]bool, len(s.tokens))
	for i, t := range s.tokens {
		if t.kind == identifierToken {
			s.identifierCounts[t.text]++
		}
		if !s.isImportToken[i] && s.startsImport(i) {
			for j := range s.findStatementEnd(i) - i {
				s.isImportToken[i+j] = true
			}
		}
	}
	s.parseBlocks()
	s.bindings = s.listBindings()
	return s
}

// hasTestFileName reports whether test runners collect the file by default.
func hasTestFileName(path string) bool {
	name := filepath.Base(path)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	return strings.HasPrefix(name, "test") || strings.HasSuffix(stem, "_test") || wordlist.IsOneOf(filepath.Ext(stem), ".test .spec") ||
		strings.Contains(path, "__tests__/") || filepath.Ext(name) == ".rs"
}

func isTestPath(path string) bool {
	isInTestDirectory := slices.ContainsFunc(strings.Split(filepath.Dir(path), "/"), func(name string) bool {
		return wordlist.IsOneOf(name, "test tests") || name == "spec" && detectLanguage(path).isECMAScript()
	})
	name := filepath.Base(path)
	// The prefix of testimonials.py alone does not make it a test file.
	hasPrefixOnly := strings.HasPrefix(name, "test") && !hasAnyPrefix(name, "test_", "test-", "test.", "tests.") && !hasTestFileName(strings.TrimPrefix(name, "test"))
	return isInTestDirectory || name == "conftest.py" || filepath.Ext(path) != ".rs" && hasTestFileName(path) && (!hasPrefixOnly || strings.Contains(path, "__tests__/"))
}

func (s *source) getToken(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{startsLine: true, parentIndex: -1, matchIndex: -1}
	}
	return s.tokens[i]
}

func (s *source) getText(i int) string { return s.getToken(i).text }

// formatExcerpt returns the truncated source text of tokens on one line.
func (s *source) formatExcerpt(tokens span) string {
	const maxExcerptSize = 60
	startOffset, endOffset := s.tokens[tokens.startIndex].startOffset, s.tokens[min(tokens.endIndex, len(s.tokens))-1].endOffset
	text := strings.Join(strings.Fields(s.text[startOffset:min(endOffset, startOffset+4*maxExcerptSize)]), " ")
	return textfmt.TruncateWithEllipsis(text, maxExcerptSize)
}

// skipToken returns the index after token i, or after its bracket group if it opens one.
func (s *source) skipToken(i int) int { return min(max(i, s.getToken(i).matchIndex)+1, len(s.tokens)) }

func (s *source) startsStatement(i int) bool {
	t, previousToken := s.getToken(i), s.getToken(i-1)
	switch {
	case i <= 0 || i >= len(s.tokens) || previousToken.text == ";":
		return true
	case s.language == python:
		return t.parentIndex < 0 && t.startsLine && !isClosingBracket(t.text)
	case t.parentIndex >= 0 && s.getText(t.parentIndex) != "{":
		return false
	case previousToken.text == "{":
		return true
	}
	continuesLine := previousToken.kind == punctuationToken && !isClosingBracket(previousToken.text) && !wordlist.IsOneOf(previousToken.text, ": ! + - >")
	return t.startsLine && !continuesLine && (t.kind != punctuationToken || t.text == "#")
}

// maxStatementLength bounds the scan of one statement, in tokens outside its brackets, so that parsing takes linear time.
const maxStatementLength = 256

// findStatementEnd returns the index after the statement that contains token i, without its semicolon.
func (s *source) findStatementEnd(i int) int {
	endIndex := s.skipToken(i)
	for range maxStatementLength {
		if s.startsStatement(endIndex) || s.getText(endIndex) == ";" || isClosingBracket(s.getText(endIndex)) {
			break
		}
		endIndex = s.skipToken(endIndex)
	}
	return endIndex
}

// findToken returns the index of the first token of tokens, outside nested brackets, that is in the space-separated list, or else tokens.end.
func (s *source) findToken(tokens span, tokenTexts string) int {
	for i := tokens.startIndex; i < min(tokens.endIndex, len(s.tokens)); i = s.skipToken(i) {
		if wordlist.IsOneOf(s.getText(i), tokenTexts) {
			return i
		}
	}
	return tokens.endIndex
}

// splitArguments returns the comma-separated items in the bracket group that token openIndex starts.
func (s *source) splitArguments(openIndex int) []span {
	var items []span
	for startIndex, endIndex := openIndex+1, s.getToken(openIndex).matchIndex; startIndex < endIndex; {
		commaIndex := s.findToken(span{startIndex, endIndex}, ",")
		items = append(items, span{startIndex, commaIndex})
		startIndex = commaIndex + 1
	}
	return items
}

func (s *source) startsImport(i int) bool {
	switch text := s.getText(i); {
	case s.language == python:
		return (text == "import" || text == "from") && s.startsStatement(i)
	case s.language == rust:
		return text == "use"
	case text == "export":
		return wordlist.IsOneOf(s.getText(i+1), "{ *") || s.getText(i+1) == "type" && s.getText(i+2) == "{"
	default:
		return text == "import" && s.startsStatement(i)
	}
}

func isKeyword(text string) bool {
	return wordlist.IsOneOf(text, "and or not in is if else elif for while return assert await yield lambda with as case match switch typeof instanceof new let const var func function fn def catch range")
}

func isConstant(text string) bool {
	return wordlist.IsOneOf(text, "True False None true false nil null undefined")
}

// findArgumentListStart returns the index of the opening bracket if token i names a called function or macro, or else -1.
func (s *source) findArgumentListStart(i int) int {
	switch {
	case s.getToken(i).kind != identifierToken:
		return -1
	case s.language == rust && s.getText(i+1) == "!" && isOpeningBracket(s.getText(i+2)):
		return i + 2
	case s.getText(i+1) == "(" && !isKeyword(s.getText(i)) && !wordlist.IsOneOf(s.getText(i-1), "def func fn function class"):
		return i + 1
	}
	return -1
}
