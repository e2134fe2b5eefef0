package team

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gantry/tools/fspath"
)

// A pattern is a path, which also matches its descendants, or a glob of *, ?,
// ** and {a,b}. Brackets are literal, as in app/[id]/page.tsx.

const (
	matchAllPattern = "**"
	maxPatternBytes = 300
	maxAlternatives = 64
)

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?{") }

func cleanPattern(pattern string) (string, error) {
	if pattern = strings.TrimSpace(pattern); strings.HasSuffix(pattern, "/") || pattern == "." {
		pattern += "/" + matchAllPattern
	}
	pattern, err := cleanPath(pattern)
	if err == nil && (!doublestar.ValidatePattern(escapeBrackets(pattern)) || len(expandBraces(pattern)) > maxAlternatives) {
		err = errors.New("is not a valid glob, or has too many alternatives")
	}
	return pattern, err
}

// cleanPath validates and cleans name. Errors omit the subject: "is too long".
func cleanPath(name string) (string, error) {
	name = path.Clean(name)
	switch {
	case len(name) > maxPatternBytes || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }):
		return "", errors.New("is too long, or contains a control character")
	case !filepath.IsLocal(name) || name == "." || strings.HasPrefix(name, "~/"):
		return "", errors.New("is not inside the project")
	}
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		if part == ".git" || part == ".gantry" {
			return "", errors.New("is under " + part)
		}
	}
	return name, nil
}

func escapeBrackets(glob string) string {
	if !strings.ContainsAny(glob, `\[]`) {
		return glob
	}
	return strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(glob)
}

func matchPattern(pattern, name string) bool {
	if isGlob(pattern) {
		return doublestar.MatchUnvalidated(escapeBrackets(pattern), name)
	}
	return fspath.IsWithin(name, pattern)
}

func matchAnyPattern(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matchPattern(pattern, name) })
}

// findOverlap returns one pattern of each list that can match the same
// path. It ignores case, as some file systems do.
func findOverlap(patterns, otherPatterns []string) (pattern, otherPattern string, hasOverlap bool) {
	for _, pattern := range patterns {
		for _, otherPattern := range otherPatterns {
			if hasPatternOverlap(strings.ToLower(pattern), strings.ToLower(otherPattern)) {
				return pattern, otherPattern, true
			}
		}
	}
	return "", "", false
}

func hasPatternOverlap(a, b string) bool {
	switch {
	case !isGlob(a) && !isGlob(b):
		return matchPattern(a, b) || matchPattern(b, a)
	case !isGlob(a):
		return matchPattern(b, a) || strings.HasPrefix(b, a+"/")
	case !isGlob(b):
		return hasPatternOverlap(b, a)
	}
	hasSegmentIntersection := func(x, y string) bool {
		return hasSequenceIntersection([]rune(x), []rune(y), '*', func(x, y rune) bool { return x == y || x == '?' || y == '?' })
	}
	otherGlobs := expandBraces(b)
	return slices.ContainsFunc(expandBraces(a), func(a string) bool {
		return slices.ContainsFunc(otherGlobs, func(b string) bool {
			return hasSequenceIntersection(strings.Split(a, "/"), strings.Split(b, "/"), matchAllPattern, hasSegmentIntersection)
		})
	})
}

// hasSequenceIntersection reports whether some sequence matches both a and b, in
// which wildcard matches any number of elements.
func hasSequenceIntersection[T comparable](a, b []T, wildcard T, isCompatible func(x, y T) bool) bool {
	// row[j] is the result for a[i:] and b[j:], and nextRow[j] for a[i+1:].
	row, nextRow := make([]bool, len(b)+1), make([]bool, len(b)+1)
	for i := len(a); i >= 0; i-- {
		row, nextRow = nextRow, row
		for j := len(b); j >= 0; j-- {
			hasA, hasB := i < len(a), j < len(b)
			if hasA && a[i] == wildcard || hasB && b[j] == wildcard {
				row[j] = hasA && nextRow[j] || hasB && row[j+1]
			} else {
				row[j] = !hasA && !hasB || hasA && hasB && nextRow[j+1] && isCompatible(a[i], b[j])
			}
		}
	}
	return row[0]
}

// expandBraces expands each {a,b} in glob, stopping after maxAlternatives.
func expandBraces(glob string) (expansions []string) {
	closeIndex := strings.IndexByte(glob, '}')
	openIndex := strings.LastIndexByte(glob[:max(closeIndex, 0)], '{')
	if openIndex < 0 {
		return []string{glob}
	}
	for alternative := range strings.SplitSeq(glob[openIndex+1:closeIndex], ",") {
		expansions = append(expansions, expandBraces(glob[:openIndex]+alternative+glob[closeIndex+1:])...)
		if len(expansions) > maxAlternatives {
			break
		}
	}
	return expansions
}

// isLockfile reports whether name is that of a file that pins dependencies.
func isLockfile(name string) bool {
	baseName := strings.ToLower(path.Base(name))
	if slices.Contains([]string{"go.mod", "go.sum", "go.work.sum", "npm-shrinkwrap.json", "package.resolved", "manifest.toml"}, baseName) {
		return true
	}
	words := strings.FieldsFunc(baseName, func(r rune) bool { return strings.ContainsRune(".-_", r) })
	isLockWord := func(word string) bool { return slices.Contains([]string{"lock", "lockb", "locked", "lockfile"}, word) }
	extension := strings.TrimPrefix(path.Ext(baseName), ".")
	return isLockWord(extension) || slices.Contains([]string{"", "json", "yaml", "yml", "toml", "hcl", "txt"}, extension) && slices.ContainsFunc(words, isLockWord)
}

// getPatternBase returns the segments of pattern before the first glob, or ".".
func getPatternBase(pattern string) string {
	for isGlob(pattern) {
		pattern = path.Dir(pattern)
	}
	return pattern
}
