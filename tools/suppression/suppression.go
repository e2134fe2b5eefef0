// Package suppression detects edits that make a checker or a test pass without
// fixing the code: ignore markers, changed settings, type escapes, discarded
// errors and weakened tests. It compares tokens, not syntax trees, so that it
// also accepts files with syntax errors. It performs no I/O.
package suppression

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Change is the text of one file before and after an edit. The text of an
// absent file is empty, and a rename is a deletion and an addition.
type Change struct {
	Path             string
	OldText, NewText string
}

// Kind classifies a Finding.
type Kind int

// The kinds of suppression.
const (
	SettingsChanged  Kind = iota // a checker's configuration changed
	MarkerAdded                  // an ignore comment or a skip was added or widened
	TypeEscape                   // a cast or a dynamic type was added, or an annotation removed
	DiscardedResult              // an error or an unused value is discarded
	TestDisabled                 // a test or an assertion was removed, or can no longer fail
	AssertionChanged             // an assertion tests a different expression
	TestDataChanged              // a test's input or expected value changed
)

// Finding is one suppression.
type Finding struct {
	Kind Kind
	Path string
	// Lines are the lines of Change.OldText that an AssertionChanged finding concerns.
	Lines []int
	// Description is a verb phrase in the past tense that names Path, such as "added `Any` to a.py".
	Description string
}

// DetectFindings returns the suppressions in changes, ordered by Kind. Pass all
// files of an edit in one call, so that code moved between them is recognized.
func DetectFindings(changes []Change) []Finding {
	var findings []Finding
	var files []*filePair
	for _, change := range changes {
		if change.OldText == change.NewText {
			continue
		}
		findings = append(findings, detectSettingsChange(change)...)
		if language := detectLanguage(change.Path); language != unknownLanguage {
			files = append(files, parseFilePair(change, language))
		}
	}
	findings = slices.Concat(findings, detectMarkers(changes), detectEscapes(files), detectRemovedAnnotations(files), detectWeakenedTests(files), detectStubbedFunctions(files))
	slices.SortStableFunc(findings, func(a, b Finding) int { return int(a.Kind - b.Kind) })
	return findings
}

func newFinding(kind Kind, path, format string, args ...any) Finding {
	return Finding{Kind: kind, Path: path, Description: fmt.Sprintf(format, args...)}
}

type language int

const (
	unknownLanguage language = iota
	python
	golang
	typescript
	javascript
	rust
)

func detectLanguage(path string) language {
	return map[string]language{
		".py": python, ".pyi": python, ".go": golang, ".rs": rust,
		".ts": typescript, ".tsx": typescript, ".mts": typescript, ".cts": typescript,
		".js": javascript, ".jsx": javascript, ".mjs": javascript, ".cjs": javascript,
	}[strings.ToLower(filepath.Ext(path))]
}

func (l language) isECMAScript() bool { return l == typescript || l == javascript }

type filePair struct {
	path                 string
	oldSource, newSource *source
	// successors maps each function of before to the same or the renamed function of after.
	successors map[*block]*block
}

func parseFilePair(change Change, language language) *filePair {
	oldSource, newSource := parseSource(change.Path, change.OldText, language), parseSource(change.Path, change.NewText, language)
	file := &filePair{change.Path, oldSource, newSource, matchFunctions(oldSource.functions, newSource.functions)}
	oldSource.parseAssertions(file)
	newSource.parseAssertions(file)
	return file
}

// matchFunctions pairs functions by qualified name. If the same number remains
// unmatched on both sides, it pairs those in order, as renames.
func matchFunctions(oldFunctions, newFunctions []*block) map[*block]*block {
	functionsByName := map[string][]*block{}
	for _, function := range newFunctions {
		functionsByName[function.qualifiedName] = append(functionsByName[function.qualifiedName], function)
	}
	successors, isMatched := map[*block]*block{}, map[*block]bool{}
	var removedFunctions []*block
	for _, function := range oldFunctions {
		candidates := functionsByName[function.qualifiedName]
		if len(candidates) == 0 {
			removedFunctions = append(removedFunctions, function)
			continue
		}
		successors[function], isMatched[candidates[0]] = candidates[0], true
		functionsByName[function.qualifiedName] = candidates[1:]
	}
	addedFunctions := slices.DeleteFunc(slices.Clone(newFunctions), func(function *block) bool { return isMatched[function] })
	if len(addedFunctions) == len(removedFunctions) {
		for i, function := range removedFunctions {
			successors[function] = addedFunctions[i]
		}
	}
	return successors
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
