package tools

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gantry/tools/fspath"

	"gantry/tools/lazyregexp"
)

const maxGlobLength = 1000

// glob filters the files of a fileSelection. The zero value includes all files.
type glob struct {
	pattern   string
	hasSlash  bool // if false, pattern matches base names at any depth
	isNegated bool // if true, the glob selects the files that pattern does not match
}

// parseGlob parses text, a glob that may be relative to any of directories.
func parseGlob(text string, directories ...string) (glob, error) {
	pattern, isExcluded := strings.CutPrefix(text, "!")
	g := glob{isNegated: isExcluded, hasSlash: strings.Contains(pattern, "/")}
	if len(pattern) > maxGlobLength {
		return g, fmt.Errorf("the glob has %d bytes, and the limit is %d", len(pattern), maxGlobLength)
	}
	if g.hasSlash {
		pattern = cleanPattern(pattern)
	}
	var literalPrefix string
	for _, directory := range directories {
		if prefix := findExistingPrefix(directory, pattern); len(prefix) > len(literalPrefix) {
			literalPrefix = prefix
		}
	}
	escapedPrefix := strings.ReplaceAll(fspath.EscapeGlob(literalPrefix), ",", `\,`) // a comma is special inside braces
	g.pattern = normalizeName(escapedPrefix + allowLiteralGroups(pattern[len(literalPrefix):]))
	switch {
	case strings.HasSuffix(pattern, "/"):
		g.pattern += "**"
	case literalPrefix == pattern && g.hasSlash:
		g.pattern = "{" + g.pattern + "," + g.pattern + "/**}"
	}
	if !doublestar.ValidatePattern(g.pattern) {
		return g, fmt.Errorf("the glob %.200q is malformed; write it like *.go or src/**/*.{ts,tsx}", text)
	}
	return g, nil
}

// cleanPattern removes empty, "." and resolvable ".." components from pattern, and keeps a trailing slash.
func cleanPattern(pattern string) string {
	cleanedPattern := path.Clean(pattern)
	if strings.HasSuffix(pattern, "/") {
		cleanedPattern = strings.TrimSuffix(cleanedPattern, "/") + "/"
	}
	return strings.TrimPrefix(cleanedPattern, "./")
}

// findExistingPrefix returns the leading components of pattern that exist in
// directory under exactly those names, such as "app/[id]/".
func findExistingPrefix(directory, pattern string) string {
	prefix := ""
	for component := range strings.SplitAfterSeq(pattern, "/") {
		if strings.ContainsAny(component, "*?") || !fspath.Exists(fspath.MakeAbsolute(directory, prefix+component)) {
			break
		}
		prefix += component
	}
	return prefix
}

// groupPattern matches an escaped character, or a bracket or brace group without a comma.
var groupPattern = lazyregexp.New(`\\.|\[+[^][{},/\\]+\]+|\{+[^][{},/\\]+\}+`)

// allowLiteralGroups makes [id], [[...slug]] and {x} also match literally.
func allowLiteralGroups(pattern string) string {
	return groupPattern().ReplaceAllStringFunc(pattern, func(group string) string {
		if group[0] == '\\' {
			return group
		}
		if !doublestar.ValidatePattern(group) {
			return fspath.EscapeGlob(group)
		}
		return "{" + fspath.EscapeGlob(group) + "," + group + "}"
	})
}

// includesFile reports whether g selects a file, given its equivalent paths.
func (g glob) includesFile(paths ...string) bool {
	isMatch := func(path string) bool { return doublestar.MatchUnvalidated(g.pattern, normalizeName(path)) }
	if !g.hasSlash {
		return g.pattern == "" || isMatch(path.Base(paths[0])) != g.isNegated
	}
	return slices.ContainsFunc(paths, isMatch) != g.isNegated
}

// mayIncludeDescendants reports whether g could select a file below a directory,
// given that directory's equivalent paths. It may return a false positive.
func (g glob) mayIncludeDescendants(paths ...string) bool {
	if !g.hasSlash {
		return true
	}
	if g.isNegated {
		return !strings.HasSuffix(g.pattern, "/**") || g.includesFile(paths...)
	}
	return slices.ContainsFunc(paths, g.matchesLeadingComponents)
}

func (g glob) matchesLeadingComponents(directory string) bool {
	remainingPattern := g.pattern
	for name := range strings.SplitSeq(normalizeName(directory), "/") {
		component, suffix, hasMore := strings.Cut(remainingPattern, "/")
		if component == "**" || !doublestar.ValidatePattern(component) { // component is invalid if the pattern was cut at a slash inside braces
			return true
		}
		if !hasMore || !doublestar.MatchUnvalidated(component, name) {
			return false
		}
		remainingPattern = suffix
	}
	return true
}
