package suppression

import (
	"slices"
	"strings"

	"gantry/tools/wordlist"
)

// assertion is a statement that can fail a test. Its terms are normalized
// tokens, which formatting and the failure message do not affect.
type assertion struct {
	file        *filePair
	source      *source
	tokenSpan   span
	messageSpan span // the tokens of its failure message, if it has one
	terms       []string
	guardTerms  [][]string // the terms of each condition under which it runs
	lineNumbers []int
	function    *block
	// isFailure marks a call that fails unconditionally, such as t.Fatal. Its last guard is the tested condition.
	isFailure bool
}

func (s *source) parseAssertions(file *filePair) {
	for i := 0; i < len(s.tokens); i++ {
		a := s.parseAssertion(i)
		if a == nil {
			continue
		}
		a.file, a.source, a.function = file, s, s.getFunction(i)
		for _, t := range s.tokens[i:a.tokenSpan.endIndex] {
			a.lineNumbers = append(a.lineNumbers, t.lineNumber)
		}
		if a.function != nil && s.isUnreferenced(a.function) {
			a.guardTerms = append(a.guardTerms, []string{"unreferenced function"})
		}
		for _, guard := range s.listGuards(i) {
			a.guardTerms = append(a.guardTerms, s.normalizeGuard(guard))
			a.lineNumbers = append(a.lineNumbers, s.tokens[guard.headerSpan.startIndex].lineNumber, s.tokens[guard.headerSpan.endIndex-1].lineNumber)
		}
		a.lineNumbers = slices.Compact(slices.Sorted(slices.Values(a.lineNumbers)))
		s.assertions = append(s.assertions, a)
		i = a.tokenSpan.endIndex - 1
	}
}

func (s *source) isUnreferenced(function *block) bool {
	return s.isTestFile && !function.isTest && s.identifierCounts[function.name] == 1
}

func (s *source) parseAssertion(i int) *assertion {
	name := s.getText(i)
	if s.tokens[i].kind != identifierToken || s.isImportToken[i] {
		return nil
	}
	if s.language == python && name == "assert" {
		endIndex := s.findStatementEnd(i)
		commaIndex := s.findToken(span{i, endIndex}, ",")
		return &assertion{tokenSpan: span{i, endIndex}, messageSpan: span{commaIndex, endIndex}, terms: s.normalizeSpan(span{i, commaIndex})}
	}
	openIndex := s.findArgumentListStart(i)
	isModule := wordlist.IsOneOf(name, "assert require expect") && s.getText(i+1) == "." && s.language != rust
	if openIndex < 0 && !isModule || !s.isTestCode(i) && s.language != rust {
		return nil
	}
	if openIndex >= 0 && s.isFailureCall(i) {
		endIndex := s.skipToken(openIndex)
		return &assertion{tokenSpan: span{i, endIndex}, messageSpan: span{openIndex, endIndex}, terms: []string{"fail"}, isFailure: true}
	}
	if !isModule && !s.isAssertionCall(i) {
		return nil
	}
	endIndex := i + 1
	if openIndex >= 0 {
		endIndex = s.skipToken(openIndex)
	}
	for s.getText(endIndex) == "." && s.getToken(endIndex+1).kind == identifierToken { // include chained matchers, as in expect(x).not.toBe(y)
		endIndex += 2
		if s.getText(endIndex) == "(" {
			endIndex = s.skipToken(endIndex)
		}
	}
	a := &assertion{tokenSpan: span{i, endIndex}, messageSpan: span{endIndex, endIndex}}
	if s.language == rust && s.getText(i+1) == "!" {
		operandCount := 1
		if strings.Contains(name, "assert_") {
			operandCount = 2
		}
		if arguments := s.splitArguments(openIndex); len(arguments) > operandCount {
			a.messageSpan = span{arguments[operandCount-1].endIndex, s.tokens[openIndex].matchIndex}
		}
	}
	a.terms = append(s.normalizeSpan(span{i, a.messageSpan.startIndex}), s.normalizeSpan(span{a.messageSpan.endIndex, endIndex})...)
	return a
}

func (s *source) isFailureCall(i int) bool {
	name, receiver := s.getText(i), s.getText(i-2)
	switch s.language {
	case golang:
		// Exclude err.Error(), http.Error and fmt.Errorf, which do not fail a test.
		isTestReceiver := s.getText(i-1) == "." && (wordlist.IsOneOf(receiver, "t b f tb tt T") || receiver == ")" && s.getText(i-4) == "T")
		return isTestReceiver && wordlist.IsOneOf(name, "Error Errorf Fatal Fatalf Fail FailNow")
	case rust:
		return s.isTestCode(i) && wordlist.IsOneOf(name, "panic unreachable")
	}
	return name == "fail" || name == "AssertionError" && s.getText(i-1) == "raise"
}

func (s *source) isAssertionCall(i int) bool {
	name := strings.ToLower(s.getText(i))
	if s.language == rust {
		return hasAnyPrefix(name, "assert", "debug_assert")
	}
	return hasAnyPrefix(name, "assert", "expect") || s.language == python && wordlist.IsOneOf(name, "raises warns")
}

// normalizeGuard returns the terms of a block's condition, without the init statement of a Go if.
func (s *source) normalizeGuard(guard *block) []string {
	if guard.kind == functionBlock {
		return []string{"closure"}
	}
	condition := span{guard.headerSpan.startIndex + 1, guard.headerSpan.endIndex}
	if semicolonIndex := s.findToken(condition, ";"); semicolonIndex < condition.endIndex && s.getText(guard.headerSpan.startIndex) == "if" {
		condition.startIndex = semicolonIndex + 1
	}
	return append([]string{s.getText(guard.headerSpan.startIndex)}, s.normalizeSpan(condition)...)
}

// normalizeSpan joins qualified names into one term, and drops grouping parentheses, trailing commas and await.
func (s *source) normalizeSpan(tokens span) []string {
	var terms []string
	for i := tokens.startIndex; i < min(tokens.endIndex, len(s.tokens)); i++ {
		t := s.tokens[i]
		switch {
		case t.text == "await", t.text == ";", t.text == "," && isClosingBracket(s.getText(i+1)):
		case t.text == "(" && s.isGroupingParen(i), t.text == ")" && s.isGroupingParen(t.matchIndex):
		case t.kind == identifierToken && i > tokens.startIndex+1 && wordlist.IsOneOf(s.getText(i-1), ". :: ?.") && s.tokens[i-2].kind == identifierToken && len(terms) > 1:
			terms = terms[:len(terms)-1]
			terms[len(terms)-1] += "." + t.text
		default:
			terms = append(terms, t.text)
		}
	}
	return terms
}

func (s *source) isGroupingParen(openIndex int) bool {
	previousToken := s.getToken(openIndex - 1)
	isCall := previousToken.kind == identifierToken && !isKeyword(previousToken.text) || isClosingBracket(previousToken.text) || s.language == rust && previousToken.text == "!"
	return !isCall
}

// isTautology reports whether the outcome of the assertion does not depend on the code under test.
func (a *assertion) isTautology() bool {
	terms := a.terms
	if a.isFailure && len(a.guardTerms) > 0 {
		terms = a.guardTerms[len(a.guardTerms)-1]
	}
	hasVariable := false
	for i := 1; i < len(terms); i++ {
		term := terms[i]
		isName := isWordByte(term[0]) && (term[0] < '0' || term[0] > '9')
		hasVariable = hasVariable || isName && !isConstant(term) && !isKeyword(term) && terms[i-1] != "."
		for _, neighbor := range terms[i-1 : min(i+2, len(terms))] {
			if wordlist.IsOneOf(term, "True true") && wordlist.IsOneOf(neighbor, "or ||") || term == "false" && neighbor == "&&" {
				return true
			}
		}
	}
	return !hasVariable
}

// formatExcerpt returns the assertion's text, or the condition of a failure call.
func (a *assertion) formatExcerpt() string {
	if guards := a.source.listGuards(a.tokenSpan.startIndex); a.isFailure && len(guards) > 0 {
		return a.source.formatExcerpt(guards[len(guards)-1].headerSpan)
	}
	return a.source.formatExcerpt(a.tokenSpan)
}
