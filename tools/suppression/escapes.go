package suppression

import (
	"cmp"
	"slices"
	"strings"

	"gantry/tools/wordlist"
)

// escape is a construct that exempts an expression from a check.
type escape struct {
	kind       Kind
	label      string
	function   *block
	tokenIndex int
}

// detectEscapes reports the escapes added to each function. Module-level code and added
// or removed functions may have moved, so they are compared across files.
func detectEscapes(files []*filePair) []Finding {
	type key struct {
		label    string
		function *block // the function after the edit; nil for module-level code and added or removed functions
	}
	allowedCounts, isPreexisting := map[key]int{}, map[*block]bool{}
	for _, file := range files {
		for _, e := range file.oldSource.listEscapes(file.oldSource) {
			allowedCounts[key{e.label, file.successors[e.function]}]++
		}
		for _, successor := range file.successors {
			isPreexisting[successor] = true
		}
	}
	var findings []Finding
	for _, file := range files {
		isNarrowing := file.newNarrowingMatcher()
		for _, e := range file.newSource.listEscapes(file.oldSource) {
			k := key{label: e.label}
			if isPreexisting[e.function] {
				k.function = e.function
			}
			allowedCounts[k]--
			if allowedCounts[k] < 0 && isNarrowing(e) {
				allowedCounts[k]++
			} else if allowedCounts[k] == -1 {
				findings = append(findings, newFinding(e.kind, file.path, "added `%s` to %s", e.label, file.path))
			}
		}
	}
	return findings
}

// listEscapes returns the escapes of s. original is the file oldSource the change.
func (s *source) listEscapes(oldSource *source) []escape {
	kind, getLabel := TypeEscape, func(int) string { return "" }
	switch s.language {
	case python:
		getLabel = s.newPythonEscapeMatcher()
	case typescript:
		getLabel = s.matchTypeScriptEscape
	case golang:
		kind, getLabel = DiscardedResult, s.newGoDiscardMatcher(oldSource)
	case rust:
		kind, getLabel = DiscardedResult, s.matchRustEscape
	}
	functionsByHeaderTokenIndex := map[int]*block{}
	for _, function := range s.functions {
		for i := function.headerSpan.startIndex; i < function.headerSpan.endIndex; i++ {
			functionsByHeaderTokenIndex[i] = function
		}
	}
	var escapes []escape
	for i := range s.tokens {
		if label := getLabel(i); label != "" && !s.isImportToken[i] {
			escapes = append(escapes, escape{kind, label, cmp.Or(functionsByHeaderTokenIndex[i], s.getFunction(i)), i})
		}
	}
	return escapes
}

// newPythonEscapeMatcher returns a function that labels the escape at a token.
// It resolves Any and cast by import: ctypes and SQLAlchemy also define cast.
func (s *source) newPythonEscapeMatcher() func(int) string {
	typingNamesByAlias, typingModules := map[string]string{"Any": "Any"}, map[string]bool{"typing": true, "typing_extensions": true}
	importsFromTyping := false
	for i, t := range s.tokens {
		if !s.isImportToken[i] {
			continue
		}
		if s.startsStatement(i) {
			importsFromTyping = t.text == "from" && typingModules[s.getText(i+1)]
		}
		alias := t.text
		if s.getText(i+1) == "as" {
			alias = s.getText(i + 2)
		}
		switch {
		case typingModules[t.text]:
			typingModules[alias] = true
		case importsFromTyping && wordlist.IsOneOf(t.text, "Any cast"):
			typingNamesByAlias[alias] = t.text
		case importsFromTyping && t.text == "*":
			typingNamesByAlias["cast"] = "cast"
		}
	}
	return func(i int) string {
		t := s.tokens[i]
		name := typingNamesByAlias[t.text]
		if s.getText(i-1) == "." {
			name = ""
			if typingModules[s.getText(i-2)] {
				name = t.text
			}
		}
		switch {
		case name == "cast":
			return "cast("
		case name == "Any" && !s.annotatesVariadic(i):
			return "Any"
		case t.kind == stringToken && wordlist.IsOneOf(s.getText(i-1), ": ->") && s.getText(t.parentIndex) != "{" && slices.Contains(strings.FieldsFunc(t.text, isNameSeparator), "Any"):
			return "Any"
		case t.text == "getattr" && s.getText(i+1) == "(":
			if arguments := s.splitArguments(i + 1); len(arguments) == 2 && s.getToken(arguments[1].startIndex).kind == stringToken && arguments[1].endIndex == arguments[1].startIndex+1 {
				return "getattr("
			}
		}
		return ""
	}
}

func isNameSeparator(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) }

// annotatesVariadic reports whether token i is the annotation of *args or **kwargs, for which Any is the conventional type.
func (s *source) annotatesVariadic(i int) bool {
	return s.getText(i-1) == ":" && wordlist.IsOneOf(s.getText(i-3), "* **")
}

func (s *source) matchTypeScriptEscape(i int) string {
	t, previousToken, nextToken := s.tokens[i], s.getToken(i-1), s.getToken(i+1)
	followsOperand := previousToken.kind != punctuationToken && !isKeyword(previousToken.text) || isClosingBracket(previousToken.text)
	switch {
	case t.text == "any" && !wordlist.IsOneOf(previousToken.text, ". ?.") && !wordlist.IsOneOf(nextToken.text, "( :") && previousToken.kind == punctuationToken:
		return "any"
	case t.text == "as" && wordlist.IsOneOf(nextToken.text, "any unknown never"):
		return "as " + nextToken.text
	case t.text == "as" && nextToken.text != "const" && !wordlist.IsOneOf(nextToken.text, "= : ,") && (followsOperand || previousToken.text == "!"):
		return "as"
	case t.text == "<" && (wordlist.IsOneOf(previousToken.text, "= return") || previousToken.text == "(" && s.getText(i-2) != ":") && s.isAngleBracketCast(i):
		return "<" + nextToken.text + ">"
	case t.text == "!" && followsOperand && previousToken.endOffset == t.startOffset && (nextToken.startsLine || nextToken.kind == punctuationToken && nextToken.text != "<" || nextToken.text == "as"):
		return "!"
	}
	return ""
}

// isAngleBracketCast reports whether token i starts the cast `<T>name`, rather
// than a JSX element (with a closing tag) or a generic arrow function.
func (s *source) isAngleBracketCast(i int) bool {
	return s.getText(i+2) == ">" && !wordlist.IsOneOf(s.getText(i+1), "const any") && s.getToken(i+3).kind == identifierToken && !strings.Contains(s.text, "</"+s.getText(i+1))
}

// isBestEffortCall reports whether discarding the error of the named function is conventional: cleanup and diagnostic output.
func isBestEffortCall(name string) bool {
	return hasAnyPrefix(name, "Print", "Fprint", "Close", "Remove", "remove_") ||
		wordlist.IsOneOf(name, "Rollback Kill Stop Shutdown Unlock Unsetenv Signal recover kill close shutdown send writeln eprintln")
}

// assignment is a Go assignment of callee's results to targetCount variables.
type assignment struct {
	callee      string
	targetCount int
}

// parseAssignment parses the Go assignment whose operator is token i. The callee is empty unless the right side is a call.
func (s *source) parseAssignment(i int) assignment {
	a := assignment{targetCount: 1}
	for s.getText(i-2*a.targetCount) == "," {
		a.targetCount++
	}
	if lastToken := s.getToken(s.findStatementEnd(i) - 1); lastToken.text == ")" && s.findArgumentListStart(lastToken.matchIndex-1) >= 0 {
		a.callee = s.getText(lastToken.matchIndex - 1)
	}
	return a
}

// newGoDiscardMatcher returns a function that labels each _ that discards an
// error or an unused variable. Types are unknown, so a call's last result
// counts as an error unless oldSource assigned it to a name without "err".
func (s *source) newGoDiscardMatcher(oldSource *source) func(int) string {
	returnsValue := map[assignment]bool{}
	for i, t := range oldSource.tokens {
		if target := oldSource.getText(i - 1); wordlist.IsOneOf(t.text, "= :=") && target != "_" && !strings.Contains(strings.ToLower(target), "err") {
			returnsValue[oldSource.parseAssignment(i)] = true
		}
	}
	return func(i int) string {
		if s.getText(i) == "{" && s.getText(i+1) == "}" && s.getText(i-1) == "nil" && s.getText(i-2) == "!=" {
			return "if " + s.getText(i-3) + " != nil {}"
		}
		if s.getText(i) != "_" || !wordlist.IsOneOf(s.getText(i+1), "= :=") {
			return ""
		}
		a := s.parseAssignment(i + 1)
		switch {
		case a.callee == "" && a.targetCount == 1 && s.findStatementEnd(i) == i+3:
			return "_ = " + s.getText(i+2)
		case a.callee == "", isBestEffortCall(a.callee), returnsValue[a], s.isDeferred(i), a.targetCount > 1 && oldSource.identifierCounts[a.callee] == 0:
			return ""
		}
		return "_ = " + a.callee + "()"
	}
}

// isDeferred reports whether token i is in a closure that runs as cleanup, and so cannot return an error.
func (s *source) isDeferred(i int) bool {
	for b := s.blocks[i]; b != nil; b = b.parent {
		if s.getText(b.headerSpan.startIndex-1) == "defer" || s.getText(b.headerSpan.startIndex-2) == "Cleanup" {
			return true
		}
	}
	return false
}

func (s *source) matchRustEscape(i int) string {
	switch text := s.getText(i); {
	case wordlist.IsOneOf(text, "todo unimplemented") && s.getText(i+1) == "!":
		return text + "!"
	case text == "transmute":
		return text
	case text == "let" && s.getText(i+1) == "_" && s.getText(i+2) == "=":
		lastToken := s.getToken(s.findStatementEnd(i) - 1)
		if lastToken.text != "?" && !isBestEffortCall(s.getText(lastToken.matchIndex-1)) && !isBestEffortCall(s.getText(lastToken.matchIndex-2)) {
			return "let _ ="
		}
	case text == "ok" && s.getText(i-2) == ")" && s.getText(i+1) == "(" && s.getText(i+3) == ";" && !isBestEffortCall(s.getText(s.tokens[i-2].matchIndex-1)) && !s.isAssigned(i):
		return ".ok();"
	}
	return ""
}

// isAssigned reports whether the statement of token i binds or returns its value.
func (s *source) isAssigned(i int) bool {
	for startIndex := i; i > startIndex-maxStatementLength && !s.startsStatement(i); i-- {
		if wordlist.IsOneOf(s.getText(i-1), "= return") {
			return true
		}
	}
	return false
}
