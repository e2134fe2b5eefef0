package shellanalysis

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// ResolvedPath is an absolute, clean path before and after symlink resolution.
type ResolvedPath struct{ LexicalPath, RealPath string }

// FileSystem resolves symlinks and globs.
type FileSystem struct {
	ResolvePath func(path string) string      // defaults to fspath.RealPath
	Glob        func(pattern string) []string // defaults to filepath.Glob
}

// ResolveSymlinks returns the real path for the absolute path.
func (f FileSystem) ResolveSymlinks(path string) string {
	switch {
	case strings.HasPrefix(path, "/proc/"):
		// The targets of these symlinks depend on the calling process.
		return filepath.Clean(path)
	case f.ResolvePath == nil:
		return fspath.RealPath(path)
	}
	return filepath.Clean(f.ResolvePath(path))
}

// Exists reports whether the absolute path exists.
func (f FileSystem) Exists(path string) bool {
	return len(f.listGlobMatches(fspath.EscapeGlob(path))) > 0
}

func (f FileSystem) listGlobMatches(pattern string) []string {
	if f.Glob != nil {
		return f.Glob(pattern)
	}
	matches, _ := filepath.Glob(pattern) // as in the shell, a malformed pattern matches nothing
	return matches
}

// resolvePaths resolves path in each of scope.dirs, or returns nil if path is unknown.
func (a *analyzer) resolvePaths(path Word, scope scope) []ResolvedPath {
	if !path.IsKnown || !a.consumeWorkUnits(len(scope.dirs)+len(path.Text)/16) {
		return nil
	}
	if filepath.IsAbs(path.Text) {
		return []ResolvedPath{{LexicalPath: filepath.Clean(path.Text), RealPath: a.ResolveSymlinks(path.Text)}}
	}
	paths := make([]ResolvedPath, len(scope.dirs))
	for i, dir := range scope.dirs {
		// Resolve the uncleaned path: .. after a symlink is relative to its target.
		paths[i] = ResolvedPath{LexicalPath: filepath.Join(dir, path.Text), RealPath: a.ResolveSymlinks(dir + "/" + path.Text)}
	}
	return paths
}

func (a *analyzer) reportAccess(word Word, access Access, origin EffectOrigin, scope scope) {
	switch {
	case word.IsKnown && isStreamDevice(word.Text), a.SkipPaths:
	case word.findOutput == nil, access == AccessWrite:
		effect := FileAccess{Access: access, Paths: a.resolvePaths(word, scope)}
		if word.glob == "" {
			effect.PathWords = []string{word.Text}
		}
		a.reportEffect(origin, effect)
	case access == AccessRead:
		a.reportTreeRead(*word.findOutput, origin, scope)
	}
}

// isStreamDevice reports whether path is /dev/null, an output stream, or
// /dev/fd/63, which represents a process substitution.
func isStreamDevice(path string) bool {
	return isOneOf(path, "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", "/dev/fd/63")
}

// appendGlobMatches appends expandedWord's glob matches, or its text, to words.
func (a *analyzer) appendGlobMatches(words []Word, expandedWord expansion, scope scope) []Word {
	if !expandedWord.IsKnown || a.isPattern || !strings.ContainsAny(expandedWord.pattern, "*?]") {
		return append(words, expandedWord.Word)
	}
	matches, ok := a.expandGlob(expandedWord.pattern, scope)
	if !ok {
		return append(words, Word{Text: expandedWord.Text, glob: expandedWord.Text})
	}
	if len(matches) == 0 {
		matches = []string{expandedWord.Text}
	}
	for i, match := range matches {
		words = append(words, Word{Text: match, IsKnown: true, glob: expandedWord.Text, isExtraMatch: i > 0})
	}
	return words
}

// expandGlob performs pathname expansion, and reports whether it succeeded.
func (a *analyzer) expandGlob(pattern string, scope scope) ([]string, bool) {
	components := strings.Split(strings.ReplaceAll(pattern, "[!", "[^"), "/")
	globIndex := slices.IndexFunc(components, fspath.HasGlob)
	if globIndex < 0 {
		return nil, true
	}
	globSuffix := strings.TrimSuffix(strings.Join(components[globIndex:], "/"), "/")
	if _, err := filepath.Match(globSuffix, ""); err != nil || len(components)-globIndex > maxGlobLevels ||
		containsAny(globSuffix, "[:", "[=", "[.") || globSuffix != filepath.Clean(globSuffix) || slices.Contains(components[globIndex:], "..") {
		return nil, false
	}
	var prefix string
	if globIndex > 0 {
		prefix = removeEscapes(strings.Join(components[:globIndex], "/"), fspath.GlobCharacters) + "/"
	}
	baseDirs := a.resolvePaths(NewLiteral(prefix+"."), scope)
	var matches []string
	for _, dir := range baseDirs {
		for _, match := range a.listGlobMatches(filepath.Join(fspath.EscapeGlob(dir.RealPath), globSuffix)) {
			relativePath := strings.TrimPrefix(strings.TrimPrefix(match, dir.RealPath), "/")
			if !matchesLeadingDot(components[globIndex:], relativePath) {
				matches = append(matches, prefix+relativePath+pattern[len(strings.TrimSuffix(pattern, "/")):])
			}
		}
	}
	return matches, len(baseDirs) > 0 && len(matches) <= maxGlobWords && a.consumeWorkUnits(10)
}

// matchesLeadingDot reports whether a wildcard in components matched a leading
// dot in path, which the shell would not do.
func matchesLeadingDot(components []string, path string) bool {
	for i, name := range strings.Split(path, "/") {
		if i < len(components) && strings.HasPrefix(name, ".") && !strings.HasPrefix(strings.TrimPrefix(components[i], `\`), ".") {
			return true
		}
	}
	return false
}
