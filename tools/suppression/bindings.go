package suppression

import (
	"slices"

	"gantry/tools/wordlist"
)

type binding struct {
	function *block
	name     string
}

// listBindings returns the right-hand sides of the simple assignments in test
// functions, in source order. Top-level assignments have a nil function.
func (s *source) listBindings() map[binding][]span {
	bindings := map[binding][]span{}
	for i, t := range s.tokens {
		function := s.getFunction(i)
		isInScope := s.blocks[i] == nil || function != nil && function.isTest
		if !isInScope || t.kind != identifierToken || !wordlist.IsOneOf(s.getText(i+1), "= :=") {
			continue
		}
		if s.startsStatement(i) || wordlist.IsOneOf(s.getText(i-1), "const let var mut if") {
			key := binding{function, t.text}
			bindings[key] = append(bindings[key], span{i + 2, s.findStatementEnd(i)})
		}
	}
	return bindings
}

// inlineVariables returns terms with each variable that function assigns exactly once replaced by its value.
func (s *source) inlineVariables(terms []string, function *block) []string {
	var inlinedTerms []string
	for _, term := range terms {
		if values := s.bindings[binding{function, term}]; function != nil && len(values) == 1 {
			inlinedTerms = append(inlinedTerms, s.normalizeSpan(values[0])...)
		} else {
			inlinedTerms = append(inlinedTerms, term)
		}
	}
	return inlinedTerms
}

func (s *source) countCallFreeValues(key binding) (valueCount int) {
	for _, value := range s.bindings[key] {
		if !slices.Contains(s.normalizeSpan(value), "(") {
			valueCount++
		}
	}
	return valueCount
}

func (s *source) assignsGlobal(name string) bool { return len(s.bindings[binding{nil, name}]) > 0 }

// changesValue reports whether a test now assigns one of its parameters, or computes a variable's only value with another expression.
func (r refactoring) changesValue(file *filePair, oldBinding, newBinding binding) bool {
	oldValues, newValues := file.oldSource.bindings[oldBinding], file.newSource.bindings[newBinding]
	switch {
	case newBinding.function == nil || len(newValues) == 0:
		return false
	case len(oldValues) == 0:
		headerTokens := file.oldSource.tokens[oldBinding.function.headerSpan.startIndex:oldBinding.function.headerSpan.endIndex]
		return slices.ContainsFunc(headerTokens, func(t token) bool { return t.text == oldBinding.name })
	}
	return len(oldValues) == 1 && len(newValues) == 1 && !r.areTermsEqual(file, file.oldSource.normalizeSpan(oldValues[0]), file.newSource.normalizeSpan(newValues[0]))
}

// detectStubbedOperands finds an assertion operand that is no longer produced
// by the code under test: a variable that is overwritten or computed
// differently, or an imported name that the test file now defines.
func (r refactoring) detectStubbedOperands(file *filePair) (findings []Finding) {
	oldSource, newSource := file.oldSource, file.newSource
	isImported, addedDefinitionCounts := map[string]bool{}, map[string]int{}
	for i, t := range oldSource.tokens {
		isImported[t.text] = isImported[t.text] || oldSource.isImportToken[i]
	}
	for _, function := range newSource.functions {
		addedDefinitionCounts[function.qualifiedName]++
	}
	for _, function := range oldSource.functions {
		addedDefinitionCounts[function.qualifiedName]--
	}
	for _, a := range oldSource.assertions {
		if a.function == nil || !a.function.isTest {
			continue
		}
		for _, name := range a.terms {
			oldBinding, newBinding := binding{a.function, name}, binding{file.successors[a.function], name}
			isOverwritten := (isImported[name] || oldSource.bindings[oldBinding] != nil) && newSource.countCallFreeValues(newBinding) > oldSource.countCallFreeValues(oldBinding)
			isRedefined := isImported[name] && (addedDefinitionCounts["."+name] > 0 || newSource.assignsGlobal(name) && !oldSource.assignsGlobal(name))
			if isOverwritten || isRedefined {
				finding := newFinding(AssertionChanged, file.path, "replaced the tested value `%s` in %s", name, file.path)
				finding.Lines = a.lineNumbers
				return []Finding{finding}
			}
			if findings == nil && r.changesValue(file, oldBinding, newBinding) {
				findings = []Finding{newFinding(TestDataChanged, file.path, "changed the tested value `%s` in %s", name, file.path)}
			}
		}
	}
	return findings
}
