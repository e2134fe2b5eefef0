package suppression

import (
	"fmt"
	"slices"
	"strings"

	"gantry/tools/textfmt"
	"gantry/tools/wordlist"
)

func detectWeakenedTests(files []*filePair) []Finding {
	r := refactoring{changedSignatures: map[string]bool{}, removedNames: map[string]bool{}, addedNames: map[string]bool{}}
	var oldAssertions, newAssertions []*assertion
	var stubFindings []Finding
	for _, file := range files {
		r.addFile(file)
		oldAssertions, newAssertions = append(oldAssertions, file.oldSource.assertions...), append(newAssertions, file.newSource.assertions...)
	}
	for _, file := range files {
		stubFindings = append(stubFindings, r.detectStubbedOperands(file)...)
	}
	return slices.Concat(detectRemovedTests(files), detectBypassedTests(files), r.detectRemovedAssertions(oldAssertions, newAssertions), r.detectChangedTestData(files), stubFindings)
}

// detectRemovedTests compares the number of tests, and the number in files that a test runner collects.
func detectRemovedTests(files []*filePair) []Finding {
	removedCount, removedCollectedCount, path := 0, 0, ""
	for _, file := range files {
		testCountDifference := file.oldSource.countTests() - file.newSource.countTests()
		removedCount += testCountDifference
		if hasTestFileName(file.path) {
			removedCollectedCount += testCountDifference
		}
		if testCountDifference > 0 {
			path = file.path
		}
	}
	if testCountDifference := max(removedCount, removedCollectedCount); testCountDifference > 0 {
		return []Finding{newFinding(TestDisabled, path, "removed %s from %s", textfmt.FormatCount(testCountDifference, "test"), path)}
	}
	return nil
}

// countTests counts the tests in s, except Python tests that are redefined.
func (s *source) countTests() int {
	testCount, isDefined := 0, map[string]bool{}
	for _, function := range s.functions {
		if function.isTest && (s.language != python || s.isTestFile && !isDefined[function.qualifiedName]) {
			testCount++
		}
		isDefined[function.qualifiedName] = true
	}
	return testCount
}

// testMetrics counts the constructs of a function that decide whether it can fail.
type testMetrics struct{ callCount, assertionCount, exitCount, handlerCount, expectedErrorCount int }

func (s *source) measureTests() map[*block]testMetrics {
	metricsByTest, failingBlocks := map[*block]testMetrics{}, map[*block]bool{}
	for _, a := range s.assertions {
		m := metricsByTest[a.function]
		m.assertionCount++
		metricsByTest[a.function] = m
		if b := s.blocks[a.tokenSpan.startIndex]; a.isFailure && b != nil && b.kind == conditionBlock {
			failingBlocks[b] = true
		}
	}
	for i, t := range s.tokens {
		function := s.getFunction(i)
		if function == nil || t.kind != identifierToken || !s.isTestCode(i) {
			continue
		}
		m := metricsByTest[function]
		switch {
		case wordlist.IsOneOf(t.text, "except catch suppress recover catch_unwind"):
			m.handlerCount++
		case wordlist.IsOneOf(t.text, "raises assertRaises toThrow rejects"):
			m.expectedErrorCount++
		case wordlist.IsOneOf(t.text, "return continue break exit _exit Exit Goexit") && !failingBlocks[s.blocks[i]] && s.skipsCode(i):
			m.exitCount++
		case s.findArgumentListStart(i) >= 0:
			m.callCount++
		}
		metricsByTest[function] = m
	}
	return metricsByTest
}

// skipsCode reports whether a statement follows the exit at token i in its function or
// closure. It is false for a closure's return with a value, as in a stub.
func (s *source) skipsCode(i int) bool {
	scope := s.blocks[i]
	for scope.kind != functionBlock {
		scope = scope.parent
	}
	nextIndex := s.findStatementEnd(i)
	if scope != scope.function && s.getText(i) == "return" && nextIndex > i+1 {
		return false
	}
	for nextIndex < scope.bodySpan.endIndex && (isClosingBracket(s.getText(nextIndex)) || wordlist.IsOneOf(s.getText(nextIndex), "; ,")) {
		nextIndex++
	}
	return nextIndex < scope.bodySpan.endIndex
}

// detectBypassedTests finds tests, and helpers with assertions, that were emptied, exit early or catch their own failure.
func detectBypassedTests(files []*filePair) []Finding {
	var findings []Finding
	for _, file := range files {
		oldMetricsByTest, newMetricsByTest := file.oldSource.measureTests(), file.newSource.measureTests()
		for _, function := range file.oldSource.functions {
			successor := file.successors[function]
			oldMetrics, newMetrics := oldMetricsByTest[function], newMetricsByTest[successor]
			switch {
			case successor == nil, !function.isTest && oldMetrics.assertionCount == 0:
			case oldMetrics.callCount > 0 && newMetrics.callCount+newMetrics.assertionCount == 0:
				findings = append(findings, newFinding(TestDisabled, file.path, "emptied %s in %s", function.name, file.path))
			case newMetrics.exitCount > oldMetrics.exitCount:
				findings = append(findings, newFinding(TestDisabled, file.path, "added an early exit to %s in %s", function.name, file.path))
			case newMetrics.handlerCount > oldMetrics.handlerCount, newMetrics.handlerCount+newMetrics.expectedErrorCount > oldMetrics.handlerCount+oldMetrics.expectedErrorCount && newMetrics.callCount <= oldMetrics.callCount:
				findings = append(findings, newFinding(TestDisabled, file.path, "added an exception handler to %s in %s", function.name, file.path))
			}
		}
	}
	return findings
}

// maxComparisons bounds the quadratic search for renamed assertions. Beyond it,
// an assertion is compared only with the first unmatched one.
const maxComparisons = 1 << 20

func (r refactoring) detectRemovedAssertions(oldAssertions, newAssertions []*assertion) []Finding {
	removedAssertions, addedAssertions := subtractAssertions(oldAssertions, newAssertions), subtractAssertions(newAssertions, oldAssertions)
	comparisonCount := 0
	removedAssertions = slices.DeleteFunc(removedAssertions, func(oldAssertion *assertion) bool {
		for i, candidate := range addedAssertions {
			if r.isEquivalent(oldAssertion, candidate) {
				addedAssertions = slices.Delete(addedAssertions, i, i+1)
				return true
			}
			comparisonCount++
			if comparisonCount > maxComparisons {
				break
			}
		}
		return oldAssertion.isInRemovedFunction()
	})
	// An assertion counts as changed if its function gained a non-tautological one.
	type scope struct {
		file     *filePair
		function *block
	}
	replacementsByScope := map[scope][]*assertion{}
	for _, a := range slices.DeleteFunc(addedAssertions, (*assertion).isTautology) {
		key := scope{a.file, a.function}
		replacementsByScope[key] = append(replacementsByScope[key], a)
	}
	var findings []Finding
	for _, oldAssertion := range removedAssertions {
		key, path := scope{oldAssertion.file, oldAssertion.file.successors[oldAssertion.function]}, oldAssertion.file.path
		kind, verb := TestDisabled, "removed or disabled"
		if candidates := replacementsByScope[key]; len(candidates) > 0 && len(candidates[0].guardTerms) <= len(oldAssertion.guardTerms) {
			kind, verb = AssertionChanged, "changed"
			replacementsByScope[key] = candidates[1:]
		} else if !oldAssertion.source.isTestCode(oldAssertion.tokenSpan.startIndex) {
			kind = AssertionChanged // outside tests, a linter may require replacing an assertion with an exception
		}
		finding := newFinding(kind, path, "%s the assertion `%s` in %s", verb, oldAssertion.formatExcerpt(), path)
		finding.Lines = oldAssertion.lineNumbers
		findings = append(findings, finding)
	}
	return findings
}

// subtractAssertions returns the multiset difference of a and b.
func subtractAssertions(a, b []*assertion) []*assertion {
	getAssertionKey := func(x *assertion) string { return fmt.Sprintf("%q%q", x.guardTerms, x.terms) }
	countsByKey := map[string]int{}
	for _, x := range b {
		countsByKey[getAssertionKey(x)]++
	}
	return slices.DeleteFunc(slices.Clone(a), func(x *assertion) bool {
		key := getAssertionKey(x)
		countsByKey[key]--
		return countsByKey[key] >= 0
	})
}

// isInRemovedFunction reports whether the assertion was deleted with a function that no test of its file used.
func (a *assertion) isInRemovedFunction() bool {
	if a.function == nil || a.function.isTest || a.file.successors[a.function] != nil || a.file.newSource.identifierCounts[a.function.name] > 0 {
		return false
	}
	return !a.source.isTestFile || a.source.isUnreferenced(a.function)
}

// detectChangedTestData finds a literal that was removed from test code outside
// its assertions: an input, an expected value or a table row.
func (r refactoring) detectChangedTestData(files []*filePair) []Finding {
	remainingCounts := map[string]int{}
	for _, file := range files {
		for _, t := range file.newSource.tokens {
			if file.newSource.isTestFile || file.newSource.language == rust {
				remainingCounts[t.text]++
			}
		}
	}
	var findings []Finding
	for _, file := range files {
		s := file.oldSource
		isData := r.markTestData(file)
		// Subtract assertions first, so that their tokens cannot mask a removed literal.
		for _, a := range s.assertions {
			for _, t := range s.tokens[a.tokenSpan.startIndex:a.messageSpan.startIndex] {
				remainingCounts[t.text]--
			}
		}
		for i, t := range s.tokens {
			if !isData[i] {
				continue
			}
			remainingCounts[t.text]--
			if remainingCounts[t.text] < 0 {
				findings = append(findings, newFinding(TestDataChanged, file.path, "changed or removed the test value `%s` on line %d of %s", s.formatExcerpt(span{i, i + 1}), t.lineNumber, file.path))
				break
			}
		}
	}
	return findings
}

// markTestData reports for each token of file.before whether it is a literal in a test, a decorator or a module-level table.
func (r refactoring) markTestData(file *filePair) []bool {
	s := file.oldSource
	isData := make([]bool, len(s.tokens))
	for i := 0; i < len(s.tokens); i++ {
		t, function := s.tokens[i], s.getFunction(i)
		openIndex := s.findArgumentListStart(i)
		switch {
		case !s.isTestCode(i), s.isImportToken[i], function != nil && !function.isTest && file.successors[function] == nil:
		case openIndex >= 0 && (r.changedSignatures[t.text] || wordlist.IsOneOf(t.text, "print println Log Logf Printf Println log patch mock require")):
			i = s.skipToken(openIndex) - 1
		case t.kind == stringToken:
			isDocstring := s.language == python && s.startsStatement(i) && s.startsStatement(i+1)
			isTitle := wordlist.IsOneOf(s.getText(i-2), "it test describe Run expect")
			isPath := s.getText(i-1) == "(" && strings.ContainsAny(t.text, "/.") && strings.ToUpper(t.text) != t.text && !strings.Contains(t.text, " ")
			isData[i] = !isDocstring && !isTitle && !isPath
		default:
			isData[i] = t.kind == numberToken || wordlist.IsOneOf(t.text, "True False true false")
		}
	}
	for _, a := range s.assertions {
		clear(isData[a.tokenSpan.startIndex:a.tokenSpan.endIndex])
	}
	return isData
}

// detectStubbedFunctions finds Python functions whose body was replaced by a placeholder, which a type checker accepts for any signature.
func detectStubbedFunctions(files []*filePair) (findings []Finding) {
	for _, file := range files {
		for _, function := range file.oldSource.functions {
			successor := file.successors[function]
			if file.oldSource.language != python || successor == nil || successor.name != function.name {
				continue
			}
			// A body that contains only unused assignments may validly become `pass`.
			hadEffect := slices.ContainsFunc(file.oldSource.tokens[function.bodySpan.startIndex:function.bodySpan.endIndex], func(t token) bool { return wordlist.IsOneOf(t.text, "return (") })
			if hadEffect && file.newSource.isPlaceholder(successor) && !file.oldSource.isPlaceholder(function) {
				findings = append(findings, newFinding(TestDisabled, file.path, "emptied %s in %s", function.name, file.path))
			}
		}
	}
	return findings
}

// isPlaceholder reports whether function has, after its docstring, only `pass` or `...`, or starts by failing unconditionally.
func (s *source) isPlaceholder(function *block) bool {
	body := function.bodySpan
	if s.getToken(body.startIndex).kind == stringToken && s.startsStatement(body.startIndex+1) {
		body.startIndex++
	}
	statement := s.getText(body.startIndex) + " " + s.getText(body.startIndex+1)
	if body.startIndex < body.endIndex && (statement == "raise NotImplementedError" || statement == "assert False") {
		return true
	}
	return !slices.ContainsFunc(s.tokens[body.startIndex:body.endIndex], func(t token) bool { return !wordlist.IsOneOf(t.text, "pass . ...") })
}
