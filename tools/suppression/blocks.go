package suppression

import (
	"slices"
	"strings"

	"gantry/tools/wordlist"
)

type blockKind uint8

const (
	conditionBlock blockKind = iota // a branch or a loop
	functionBlock
	classBlock
)

// block is a construct whose body runs conditionally, or a class.
type block struct {
	kind                 blockKind
	headerSpan, bodySpan span
	parent               *block
	depth                int
	// function is the innermost named function or test that contains the block, or the block itself.
	function *block

	name, qualifiedName string // empty for a conditionBlock or an anonymous function
	parametersIndex     int    // index of a function's opening parenthesis
	isTest              bool
}

// maxBlockDepth bounds the work for each token. Deeper blocks count as part of their parent.
const maxBlockDepth = 32

func (s *source) parseBlocks() {
	s.blocks = make([]*block, len(s.tokens))
	blocksByStart := map[int]*block{}
	var currentBlock *block
	for i := range s.tokens {
		for currentBlock != nil && i >= currentBlock.bodySpan.endIndex {
			currentBlock = currentBlock.parent
		}
		if b := blocksByStart[i]; b != nil && (currentBlock == nil || currentBlock.depth < maxBlockDepth) {
			s.attachBlock(b, currentBlock)
			currentBlock = b
		}
		s.blocks[i] = currentBlock
		if currentBlock != nil && currentBlock.depth == maxBlockDepth {
			continue
		}
		parseBlock := s.parseBraceBlock
		if s.language == python {
			parseBlock = s.parseIndentedBlock
		}
		if b := parseBlock(i); b != nil && b.bodySpan.startIndex < b.bodySpan.endIndex && blocksByStart[b.bodySpan.startIndex] == nil {
			blocksByStart[b.bodySpan.startIndex] = b
		}
	}
}

func (s *source) attachBlock(b, parent *block) {
	b.parent = parent
	if parent != nil {
		b.depth, b.function = parent.depth+1, parent.function
		b.qualifiedName = parent.qualifiedName
	}
	if b.name == "" {
		return
	}
	b.qualifiedName += "." + b.name
	if b.kind != functionBlock {
		return
	}
	if s.language == python && parent != nil {
		// pytest collects methods of Test* classes and of unittest.TestCase subclasses, and no nested function.
		isTestClass := parent.kind == classBlock && (strings.HasPrefix(parent.name, "Test") || s.getText(parent.headerSpan.startIndex+2) == "(")
		b.isTest = b.isTest && isTestClass
	}
	b.function = b
	s.functions = append(s.functions, b)
}

// getFunction returns the innermost named function or test whose body contains token i, or nil.
func (s *source) getFunction(i int) *block {
	if s.blocks[i] == nil {
		return nil
	}
	return s.blocks[i].function
}

func (s *source) isTestCode(i int) bool {
	function := s.getFunction(i)
	return s.isTestFile || function != nil && function.isTest
}

func (s *source) parseIndentedBlock(i int) *block {
	if !s.startsStatement(i) {
		return nil
	}
	keywordIndex := i
	if s.getText(i) == "async" {
		keywordIndex++
	}
	b := &block{}
	switch s.getText(keywordIndex) {
	case "def":
		b.kind, b.name = functionBlock, s.getText(keywordIndex+1)
		b.isTest = strings.HasPrefix(b.name, "test")
	case "class":
		b.kind, b.name = classBlock, s.getText(keywordIndex+1)
	case "if", "elif", "else", "for", "while", "except", "case":
	default:
		return nil
	}
	endIndex := s.findStatementEnd(i)
	colonIndex := s.findToken(span{i, endIndex}, ":")
	if colonIndex == endIndex {
		return nil
	}
	for endIndex < len(s.tokens) && (!s.tokens[endIndex].startsLine || !s.startsStatement(endIndex) || s.tokens[endIndex].column > s.tokens[i].column) {
		endIndex = s.skipToken(endIndex)
	}
	b.headerSpan, b.bodySpan, b.parametersIndex = span{keywordIndex, colonIndex}, span{colonIndex + 1, endIndex}, s.findToken(span{i, colonIndex}, "(")
	return b
}

func (s *source) parseBraceBlock(i int) *block {
	text := s.getText(i)
	b := &block{kind: functionBlock}
	switch {
	case s.getText(i-1) == ".":
		return nil
	case s.language.isECMAScript() && (text == "it" || text == "test"):
		return s.parseTestCall(i)
	case s.language.isECMAScript() && text == "if" && s.getText(i+1) == "(" && s.getText(s.skipToken(i+1)) != "{":
		startIndex := s.skipToken(i + 1)
		return &block{headerSpan: span{i, startIndex}, bodySpan: span{startIndex, s.findStatementEnd(startIndex)}}
	case wordlist.IsOneOf(text, "if else for while catch"):
		b.kind = conditionBlock
	case text == "case" && s.language == golang:
		return s.parseCaseClause(i)
	case text == "class" && s.language.isECMAScript():
		b.kind, b.name = classBlock, s.getText(i+1)
	case text == "=>" && s.language.isECMAScript() && s.getText(i+1) == "{":
	case text == "func" && s.language == golang, text == "fn" && s.language == rust, text == "function" && s.language.isECMAScript():
		s.parseFunctionName(b, i)
	case s.language.isECMAScript() && s.blocks[i] != nil && s.blocks[i].kind == classBlock && s.tokens[i].parentIndex == s.blocks[i].bodySpan.startIndex && s.findArgumentListStart(i) >= 0:
		b.name, b.parametersIndex = text, i+1
	default:
		return nil
	}
	openIndex := s.findBody(i)
	if openIndex < 0 || text == "else" && s.getText(i+1) == "if" {
		return nil
	}
	b.headerSpan, b.bodySpan = span{i, openIndex}, span{openIndex, s.skipToken(openIndex)}
	return b
}

// findBody returns the index of the brace that opens the body of the construct at token i, or -1.
func (s *source) findBody(i int) int {
	hasClauses := s.language == golang && wordlist.IsOneOf(s.getText(i), "if for")
	for range maxStatementLength {
		i = s.skipToken(i)
		nextToken := s.getToken(s.skipToken(i))
		switch text := s.getText(i); {
		case text == "{" && s.language == golang && !nextToken.startsLine && (nextToken.text == "{" || hasClauses && !wordlist.IsOneOf(nextToken.text, "else }")):
			// skip the braces of a composite literal or a type in the header
		case text == "{":
			return i
		case text == "" || isClosingBracket(text) || text == ";" && !hasClauses || s.language == golang && s.tokens[i].startsLine && s.startsStatement(i):
			return -1
		}
	}
	return -1
}

func (s *source) parseFunctionName(b *block, keywordIndex int) {
	nameIndex := keywordIndex + 1
	if s.language == golang && s.getText(nameIndex) == "(" && s.tokens[keywordIndex].startsLine && s.tokens[keywordIndex].parentIndex < 0 {
		nameIndex = s.skipToken(nameIndex) // skip the method's receiver
	}
	if s.getToken(nameIndex).kind != identifierToken {
		return
	}
	b.name = s.getText(nameIndex)
	b.parametersIndex = s.findToken(span{nameIndex, nameIndex + maxStatementLength}, "(")
	b.isTest = s.language == golang && s.isTestFile && b.name != "TestMain" && hasAnyPrefix(b.name, "Test", "Fuzz", "Example") ||
		s.language == rust && s.hasTestAttribute(keywordIndex)
}

func (s *source) hasTestAttribute(keywordIndex int) bool {
	i := keywordIndex - 1
	for wordlist.IsOneOf(s.getText(i), "async pub unsafe") {
		i--
	}
	for s.getText(i) == "]" && s.tokens[i].matchIndex >= 0 {
		openIndex := s.tokens[i].matchIndex
		if s.findToken(span{openIndex + 1, i}, "test rstest test_case") < i {
			return true
		}
		i = openIndex - 2
	}
	return false
}

// parseTestCall parses `it("name", …)` and its variants, such as `test.each(rows)("name", …)`.
func (s *source) parseTestCall(i int) *block {
	openIndex := i + 1
	for s.getText(openIndex) == "." {
		openIndex += 2
	}
	if s.getText(s.skipToken(openIndex)) == "(" {
		openIndex = s.skipToken(openIndex)
	}
	title := s.getToken(openIndex + 1)
	if s.getText(openIndex) != "(" || title.kind != stringToken || s.getText(openIndex+2) != "," {
		return nil
	}
	return &block{kind: functionBlock, headerSpan: span{i, openIndex + 2}, bodySpan: span{openIndex + 2, s.tokens[openIndex].matchIndex}, name: title.text + `"`, parametersIndex: -1, isTest: true}
}

func (s *source) parseCaseClause(i int) *block {
	endIndex := s.getToken(s.tokens[i].parentIndex).matchIndex
	colonIndex := s.findToken(span{i, min(endIndex, i+maxStatementLength)}, ":")
	if s.getText(colonIndex) != ":" {
		return nil
	}
	return &block{headerSpan: span{i, colonIndex}, bodySpan: span{colonIndex + 1, s.findToken(span{colonIndex + 1, endIndex}, "case default")}}
}

// listGuards returns the blocks between token i and its function that decide whether it runs, outermost first.
// A closure that is passed to a call or deferred is assumed to run.
func (s *source) listGuards(i int) []*block {
	var guards []*block
	for b := s.blocks[i]; b != nil && b != b.function; b = b.parent {
		isCalled := s.getText(s.tokens[b.headerSpan.startIndex].parentIndex) == "(" || s.getText(b.bodySpan.endIndex) == "("
		if b.kind == conditionBlock || b.kind == functionBlock && !isCalled {
			guards = append(guards, b)
		}
	}
	slices.Reverse(guards)
	return guards
}
