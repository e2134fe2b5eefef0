package suppression

import (
	"sync"

	"gantry/tools/wordlist"
)

// declaration is a parameter, a return type or a variable.
type declaration struct {
	function *block // nil at module level
	name     string
}

// precision orders annotations by how much they let a type checker verify.
type precision uint8

const (
	precisionUnannotated     precision = iota + 1
	precisionUnparameterized           // a generic type without arguments, such as list for list[int], or Any for *args
	precisionAnnotated
)

// detectRemovedAnnotations finds declarations with a removed or weakened annotation.
func detectRemovedAnnotations(files []*filePair) []Finding {
	var findings []Finding
	for _, file := range files {
		if file.oldSource.language != python && file.oldSource.language != typescript {
			continue
		}
		declarations, oldPrecisionsByDeclaration := file.oldSource.listDeclarations()
		_, newPrecisionsByDeclaration := file.newSource.listDeclarations()
		for _, d := range declarations {
			successor := declaration{file.successors[d.function], d.name}
			if d.function != nil && successor.function == nil || newPrecisionsByDeclaration[successor] == 0 || newPrecisionsByDeclaration[successor] >= oldPrecisionsByDeclaration[d] {
				continue
			}
			subject := "`" + d.name + "`"
			if d.name == "return" {
				subject = "the result of " + d.function.name
			}
			findings = append(findings, newFinding(TypeEscape, file.path, "removed or weakened the annotation of %s in %s", subject, file.path))
		}
	}
	return findings
}

// newNarrowingMatcher returns a predicate for an Any that adds precision: one
// in `dict[str, Any]` on a formerly unannotated or unparameterized declaration.
func (file *filePair) newNarrowingMatcher() func(escape) bool {
	getOldPrecisions := sync.OnceValue(func() map[declaration]precision {
		_, oldPrecisionsByDeclaration := file.oldSource.listDeclarations()
		oldPrecisions := map[declaration]precision{}
		for d, precision := range oldPrecisionsByDeclaration {
			oldPrecisions[declaration{file.successors[d.function], d.name}] = precision
		}
		return oldPrecisions
	})
	return func(e escape) bool {
		s, i := file.newSource, e.tokenIndex
		isMappingValue := wordlist.IsOneOf(s.getText(i-4), "dict Dict Mapping MutableMapping") && s.getText(i-2) == "str" && s.getText(i-1) == ","
		if e.label != "Any" || !isMappingValue || e.function == nil || i >= e.function.headerSpan.endIndex {
			return false
		}
		for !wordlist.IsOneOf(s.getText(i), ": ->") && i > e.function.headerSpan.startIndex {
			i--
		}
		d := declaration{e.function, s.getText(i - 1)}
		if s.getText(i) == "->" {
			d.name = "return"
		}
		oldPrecision := getOldPrecisions()[d]
		return oldPrecision == precisionUnannotated || oldPrecision == precisionUnparameterized
	}
}

// listDeclarations returns the declarations in source order, and the highest precision that each has.
func (s *source) listDeclarations() ([]declaration, map[declaration]precision) {
	var declarations []declaration
	precisions := map[declaration]precision{}
	addDeclaration := func(function *block, name string, colonIndex int) {
		d := declaration{function, name}
		if precisions[d] == 0 {
			declarations = append(declarations, d)
		}
		precisions[d] = max(precisions[d], s.measurePrecision(colonIndex))
	}
	addParameters := func(function *block, prefix string, openIndex int) {
		for _, parameter := range s.splitArguments(openIndex) {
			colonIndex := s.findToken(parameter, ": =")
			name := colonIndex - 1
			if s.getText(name) == "?" {
				name--
			}
			// Skip self and cls, and fragments such as the `V>` of a split Map<K, V>.
			if s.getToken(name).kind == identifierToken && !wordlist.IsOneOf(s.getText(name), "self cls") {
				addDeclaration(function, prefix+s.getText(name), colonIndex)
			}
		}
	}
	for _, function := range s.functions {
		if s.getText(function.parametersIndex) != "(" {
			continue
		}
		addParameters(function, "", function.parametersIndex)
		resultIndex := s.skipToken(function.parametersIndex)
		if resultIndex >= function.headerSpan.endIndex {
			resultIndex = -1
		}
		addDeclaration(function, "return", resultIndex)
	}
	for i := range s.tokens {
		name := s.findDeclaredName(i)
		if name < 0 {
			continue
		}
		function := s.getFunction(i)
		addDeclaration(function, s.getText(name), name+1)
		if openIndex := s.findArrowParameters(name); openIndex >= 0 {
			addParameters(function, s.getText(name)+".", openIndex)
			addDeclaration(function, s.getText(name)+"()", s.skipToken(openIndex))
		}
	}
	return declarations, precisions
}

// findDeclaredName returns the index of the variable that the statement at token i declares or assigns, or -1.
func (s *source) findDeclaredName(i int) int {
	nameIndex := i
	switch {
	case s.language == typescript && wordlist.IsOneOf(s.getText(i), "const let var"):
		nameIndex++
	case s.language == typescript, !s.startsStatement(i):
		return -1
	case s.getText(i) == "self" && s.getText(i+1) == ".":
		nameIndex += 2
	}
	if s.getToken(nameIndex).kind != identifierToken || wordlist.IsOneOf(s.getText(nameIndex), "else try finally except") || s.language == python && !wordlist.IsOneOf(s.getText(nameIndex+1), ": =") {
		return -1
	}
	return nameIndex
}

// findArrowParameters returns the index of the parameter list if the variable at nameIndex is an arrow function, or else -1.
func (s *source) findArrowParameters(nameIndex int) int {
	openIndex := nameIndex + 2
	if s.getText(openIndex) == "async" {
		openIndex++
	}
	if s.language != typescript || s.getText(nameIndex+1) != "=" || s.getText(openIndex) != "(" || !wordlist.IsOneOf(s.getText(s.skipToken(openIndex)), ": =>") {
		return -1
	}
	return openIndex
}

// measurePrecision classifies the annotation that follows the colon or arrow at colonIndex.
func (s *source) measurePrecision(colonIndex int) precision {
	name, value := s.getText(colonIndex+1), s.getToken(colonIndex+3)
	isInferable := name == "number" && value.kind == numberToken || name == "string" && value.kind == stringToken || name == "boolean" && wordlist.IsOneOf(value.text, "true false")
	switch {
	case !wordlist.IsOneOf(s.getText(colonIndex), ": ->"), isInferable && s.getText(colonIndex+2) == "=":
		return precisionUnannotated
	case s.language == python && wordlist.IsOneOf(name, "list dict set frozenset tuple List Dict Set Tuple Callable Sequence Mapping Iterable") && s.getText(colonIndex+2) != "[":
		return precisionUnparameterized
	case name == "Any" && s.annotatesVariadic(colonIndex+1):
		return precisionUnparameterized
	}
	return precisionAnnotated
}
