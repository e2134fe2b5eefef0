package suppression

import (
	"slices"
	"strings"

	"gantry/tools/textfile"
	"gantry/tools/wordlist"
)

// refactoring describes the changes outside assertions that justify a change inside one.
type refactoring struct {
	// changedSignatures contains the names of the non-test functions whose parameter count changed.
	changedSignatures map[string]bool
	// removedNames and addedNames contain the identifiers whose occurrence count
	// outside assertions decreased or increased, respectively.
	removedNames, addedNames map[string]bool
}

func (r refactoring) addFile(file *filePair) {
	for function, successor := range file.successors {
		if !function.isTest && len(file.oldSource.splitArguments(function.parametersIndex)) != len(file.newSource.splitArguments(successor.parametersIndex)) {
			r.changedSignatures[function.name], r.changedSignatures[successor.name] = true, true
		}
	}
	oldNameCounts, newNameCounts := file.oldSource.countNamesOutsideAssertions(), file.newSource.countNamesOutsideAssertions()
	for name, count := range oldNameCounts {
		r.removedNames[name] = r.removedNames[name] || count > newNameCounts[name]
	}
	for name, count := range newNameCounts {
		r.addedNames[name] = r.addedNames[name] || count > oldNameCounts[name]
	}
}

func (s *source) countNamesOutsideAssertions() map[string]int {
	countsByName, assertions := map[string]int{}, s.assertions
	for i, t := range s.tokens {
		for len(assertions) > 0 && assertions[0].tokenSpan.endIndex <= i {
			assertions = assertions[1:]
		}
		if t.kind == identifierToken && (len(assertions) == 0 || i < assertions[0].tokenSpan.startIndex) {
			countsByName[t.text]++
		}
	}
	return countsByName
}

// isEquivalent reports whether newAssertion tests the same expression as
// oldAssertion, under no additional condition.
func (r refactoring) isEquivalent(oldAssertion, newAssertion *assertion) bool {
	guards := oldAssertion.guardTerms
	for _, guard := range newAssertion.guardTerms {
		i := slices.IndexFunc(guards, func(oldGuard []string) bool { return r.areTermsEqual(oldAssertion.file, oldGuard, guard) })
		if i < 0 {
			return false
		}
		guards = guards[i+1:]
	}
	return r.areTermsEqual(oldAssertion.file, oldAssertion.terms, newAssertion.terms) ||
		r.areTermsEqual(oldAssertion.file, oldAssertion.source.inlineVariables(oldAssertion.terms, oldAssertion.function), newAssertion.source.inlineVariables(newAssertion.terms, newAssertion.function))
}

// areTermsEqual reports whether oldTerms equals newTerms, ignoring renames and the
// arguments of calls to changedSignatures.
func (r refactoring) areTermsEqual(file *filePair, oldTerms, newTerms []string) bool {
	for len(oldTerms) > 0 && len(newTerms) > 0 {
		oldTerm, newTerm := oldTerms[0], newTerms[0]
		oldTerms, newTerms = oldTerms[1:], newTerms[1:]
		isCall := len(oldTerms) > 0 && oldTerms[0] == "("
		if oldTerm != newTerm && !r.areNamesEqual(file, oldTerm, newTerm, isCall) {
			return false
		}
		if isCall && r.changedSignatures[oldTerm[strings.LastIndexByte(oldTerm, '.')+1:]] {
			oldTerms, newTerms = skipArguments(oldTerms), skipArguments(newTerms)
		}
	}
	return len(oldTerms) == len(newTerms)
}

func skipArguments(terms []string) []string {
	depth := 0
	for i, term := range terms {
		switch term {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return terms[i+1:]
		}
	}
	return nil
}

// areNamesEqual reports whether oldQualifiedName and newQualifiedName are the same qualified name,
// up to renames and qualifiers that changed on a callee or with their import.
func (r refactoring) areNamesEqual(file *filePair, oldQualifiedName, newQualifiedName string, isCall bool) bool {
	if !isWordByte(oldQualifiedName[0]) || !isWordByte(newQualifiedName[0]) {
		return false
	}
	oldParts, newParts := strings.Split(oldQualifiedName, "."), strings.Split(newQualifiedName, ".")
	sharedCount := min(len(oldParts), len(newParts))
	for _, qualifier := range slices.Concat(oldParts[:len(oldParts)-sharedCount], newParts[:len(newParts)-sharedCount]) {
		if isReservedName(qualifier) || !isCall && !r.addedNames[qualifier] && !r.removedNames[qualifier] {
			return false
		}
	}
	isMatcher := wordlist.IsOneOf(oldParts[0], "assert require")
	for i := 1; i <= sharedCount; i++ {
		oldName, newName := oldParts[len(oldParts)-i], newParts[len(newParts)-i]
		if oldName != newName && (isMatcher || !r.isRename(file, oldName, newName, isCall && i == 1)) {
			return false
		}
	}
	return true
}

// isRename reports whether replacing oldName with newName is a rename or a
// spelling fix, rather than the substitution of another operand.
func (r refactoring) isRename(file *filePair, oldName, newName string, isCallee bool) bool {
	switch {
	case oldName == newName+"s" && strings.HasPrefix(newName, "assert"): // for example assertEquals, a removed unittest alias of assertEqual
		return true
	case isReservedName(oldName) || isReservedName(newName):
		return false
	case r.removedNames[oldName] && r.addedNames[newName] && (file.newSource.identifierCounts[oldName] == 0 || file.oldSource.identifierCounts[newName] == 0):
		return true
	}
	return file.newSource.identifierCounts[oldName] == 0 && (isCallee || isMisspelling(oldName, newName))
}

// isReservedName reports whether replacing name changes the meaning of an assertion: a literal, an operator, a built-in function or a matcher.
func isReservedName(name string) bool {
	isMatcher := hasAnyPrefix(name, "assert", "expect", "toBe", "toEqual", "toStrict", "toHave", "toContain", "toMatch", "toThrow") && !strings.HasPrefix(name, "expected")
	return isMatcher || name[0] >= '0' && name[0] <= '9' || isKeyword(name) || isConstant(name) ||
		wordlist.IsOneOf(name, "all any len bool abs min max isinstance callable Exception BaseException raises warns approx resolves rejects is_ok is_err is_some is_none")
}

// isMisspelling reports whether a and b differ by case, or by one inserted, deleted, replaced or transposed letter.
func isMisspelling(a, b string) bool {
	const minNameLength = 4
	if max(len(a), len(b)) < minNameLength {
		return false
	}
	a, b = strings.ToLower(a), strings.ToLower(b)
	prefixLength, suffixLength := textfile.CountCommonAffixes(a, b)
	a, b = a[prefixLength:len(a)-suffixLength], b[prefixLength:len(b)-suffixLength]
	isTransposition := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return !strings.ContainsAny(a+b, "0123456789") && (len(a) <= 1 && len(b) <= 1 || isTransposition)
}
