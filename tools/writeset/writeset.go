// Package writeset statically estimates which files a shell script writes, to attribute
// changes and select checks. It must not be used to decide permissions.
package writeset

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"gantry/tools/fspath"

	"gantry/tools/lazyregexp"
)

// Set describes the writes of a script.
type Set struct {
	// Calls contains the words of each simple command, without wrappers such as env and npx.
	Calls [][]string
	// RewritesFiles is set for a formatter, an automatic fix or an in-place editor.
	RewritesFiles bool
	// RunsCode is set for linters and tests, whose writes are side effects.
	RunsCode bool
	// MayFix is set for a linter whose settings can enable automatic fixes.
	MayFix bool
	// IsUnbounded is set if any file may be written: by an unknown program or computed path.
	IsUnbounded bool

	recursivePatterns []string // glob patterns of files and directories that are written recursively
	filePatterns      []string // glob patterns of files; one that starts with * applies in every directory
	directories       []string // the directories that the script passes to cd or pushd
	words             []string
	heredocs          string // the concatenated here-documents
	hasVariable       bool   // a written path is computed at run time, so any of words may name it
}

// AnalyzeScript returns the write set of script. A syntax error sets Unbounded.
func AnalyzeScript(script string) *Set {
	s := &Set{}
	s.addScript(script)
	if s.IsUnbounded {
		s.AddMentions(s.heredocs) // a here-document may contain a program's source
	}
	if s.hasVariable {
		s.AddMentions(strings.Join(s.words, " "))
	}
	return s
}

// Contains reports whether the script, started in directory, may write path
// according to its text. Both paths are absolute.
func (s *Set) Contains(directory, path string) bool {
	baseDirs := []string{directory}
	for _, targetDir := range s.directories {
		baseDirs = append(baseDirs, fspath.MakeAbsolute(directory, targetDir), fspath.MakeAbsolute(baseDirs[len(baseDirs)-1], targetDir))
	}
	matchesPattern := func(pattern, suffix string) bool {
		return slices.ContainsFunc(baseDirs, func(baseDir string) bool {
			absolutePattern := fspath.MakeAbsolute(baseDir, pattern)
			if !strings.ContainsAny(pattern, "*?[{") {
				return absolutePattern == path || suffix != "" && fspath.IsWithin(path, absolutePattern)
			}
			if strings.HasPrefix(pattern, "*.") && suffix == "" {
				absolutePattern = filepath.Join(baseDir, "**", pattern)
			}
			relativePattern, _ := filepath.Rel(baseDir, absolutePattern) // match relative paths, because base may contain glob syntax
			relativePath, _ := filepath.Rel(baseDir, path)
			return absolutePattern == path || doublestar.MatchUnvalidated(relativePattern, relativePath) || doublestar.MatchUnvalidated(relativePattern+suffix, relativePath)
		})
	}
	return slices.ContainsFunc(s.filePatterns, func(pattern string) bool { return matchesPattern(pattern, "") }) ||
		slices.ContainsFunc(s.recursivePatterns, func(pattern string) bool { return matchesPattern(pattern, "/**") })
}

var getPathPattern = lazyregexp.New(`[\pL\pN_./*@+-]*[\pL\pN]`)

// AddMentions adds each path and glob pattern in text, which is the source of a program that the script runs.
func (s *Set) AddMentions(text string) {
	s.filePatterns = append(s.filePatterns, slices.Compact(slices.Sorted(slices.Values(getPathPattern().FindAllString(text, -1))))...)
}

func (s *Set) addScript(script string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		s.IsUnbounded = true
		s.AddMentions(script)
		return
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Word:
			s.words = append(s.words, unquoteParts(node.Parts))
		case *syntax.Redirect:
			if node.Hdoc != nil {
				s.heredocs += unquoteParts(node.Hdoc.Parts)
			}
			if slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut}, node.Op) {
				s.addTargets(unquoteParts(node.Word.Parts))
			}
		case *syntax.CallExpr:
			var words []string
			for _, argument := range node.Args {
				words = append(words, unquoteParts(argument.Parts))
			}
			s.addCall(words)
		}
	}
}

// expansionPlaceholder replaces each expansion in the result of unquoteParts.
const expansionPlaceholder = "\x00"

func unquoteParts(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\ `, " "))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquoteParts(part.Parts))
		default:
			text.WriteString(expansionPlaceholder)
		}
	}
	return text.String()
}

func (s *Set) addTargets(targets ...string) {
	for _, target := range targets {
		if strings.Contains(target, expansionPlaceholder) || target == "{}" {
			s.IsUnbounded, s.hasVariable = true, true
		} else {
			s.recursivePatterns = append(s.recursivePatterns, target)
		}
	}
}
