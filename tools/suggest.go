package tools

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/tools/fspath"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/walk"
)

// suggestionTimeout limits the project-wide search in suggestPaths.
const suggestionTimeout = 300 * time.Millisecond

func (e *Env) newNotExistError(ctx context.Context, path string) error {
	return errors.New(strings.TrimSpace(e.RelativePath(path) + " does not exist. " + e.suggestPaths(ctx, path)))
}

// suggestPaths returns a hint for a nonexistent path. It lists the siblings
// with a similar name and the project files with the same name.
func (e *Env) suggestPaths(ctx context.Context, path string) string {
	if correctedPath := resolveEquivalentPath(path, foldName); correctedPath != path && fspath.Exists(correctedPath) {
		return "Did you mean " + quoteNameIfNeeded(e.RelativePath(correctedPath)) + "?"
	}
	dir, name := filepath.Split(path)
	foldedName := foldName(name)
	var suggestions []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if areNamesSimilar(name, entry.Name()) {
			suggestions = append(suggestions, quoteNameIfNeeded(e.RelativePath(dir+entry.Name())))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, suggestionTimeout)
	defer cancel()
	for _, relativePath := range walk.ListFiles(ctx, e.Root, math.MaxInt, func(entryName string) bool { return foldName(entryName) == foldedName }) {
		if candidatePath := filepath.Join(e.Root, relativePath); filepath.Dir(candidatePath) != filepath.Dir(path) {
			suggestions = append(suggestions, quoteNameIfNeeded(e.RelativePath(candidatePath)))
		}
	}
	if len(suggestions) > 0 {
		return "Did you mean " + textfmt.FormatList(suggestions, 5) + "?"
	}
	return ""
}

// areNamesSimilar reports whether a and b differ by case, extension or one typo.
func areNamesSimilar(a, b string) bool {
	a, b = foldName(a), foldName(b)
	stemA, stemB := strings.TrimSuffix(a, filepath.Ext(a)), strings.TrimSuffix(b, filepath.Ext(b))
	prefixLength, suffixLength := textfile.CountCommonAffixes(stemA, stemB)
	differenceLength := max(len(stemA), len(stemB)) - prefixLength - suffixLength
	return prefixLength+suffixLength > 0 && differenceLength == 0 || differenceLength <= 2 && differenceLength <= prefixLength+suffixLength && filepath.Ext(a) == filepath.Ext(b)
}

// maxClosestLines limits the lines that formatClosestLines compares and returns.
const maxClosestLines = 40

// maxClosestSearchLines limits the time and memory used by formatClosestLines.
const maxClosestSearchLines = 500_000

// formatClosestLines returns the lines of text most similar to oldText, if any, with a
// hint if they differ only in whitespace or confusable characters.
func formatClosestLines(text, oldText string) string {
	if strings.Count(text, "\n") > maxClosestSearchLines {
		return ""
	}
	lines, expectedLines := splitLines(text), splitLines(strings.Trim(oldText, "\r\n"))
	expectedLines = expectedLines[:min(len(expectedLines), maxClosestLines, len(lines))]
	strippedLines, strippedExpectedLines := stripWhitespace(lines), stripWhitespace(expectedLines)
	startIndex, bestScore := -1, len(strings.Join(strippedExpectedLines, ""))/2
	for i := range len(lines) - len(strippedExpectedLines) + 1 {
		score := 0
		for j, expectedLine := range strippedExpectedLines {
			prefixLength, suffixLength := textfile.CountCommonAffixes(strippedLines[i+j], expectedLine)
			score += prefixLength + suffixLength
		}
		if score > bestScore {
			startIndex, bestScore = i, score
		}
	}
	if startIndex < 0 && len(strippedExpectedLines) > 0 && strippedExpectedLines[0] != "" {
		startIndex = slices.IndexFunc(strippedLines[:len(strippedLines)-len(strippedExpectedLines)+1], func(line string) bool { return strings.Contains(line, strippedExpectedLines[0]) })
	}
	if startIndex < 0 {
		return ""
	}
	closestLines := lines[startIndex : startIndex+len(expectedLines)]
	var excerpt strings.Builder
	excerpt.WriteString("The closest lines" + describeMismatch(closestLines, expectedLines) + ":\n")
	for i, line := range closestLines {
		fmt.Fprintf(&excerpt, "%d\t%s\n", startIndex+i+1, textfmt.TruncateWithEllipsis(line, maxExcerptBytes))
	}
	return replaceInvalidUTF8(excerpt.String())
}

func describeMismatch(actual, expected []string) string {
	hasIndent := func(lines []string, indent string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, indent) })
	}
	switch {
	case hasIndent(actual, "\t") && hasIndent(expected, " ") && !hasIndent(expected, "\t"):
		return " use tabs where oldText has spaces"
	case hasIndent(actual, " ") && hasIndent(expected, "\t") && !hasIndent(actual, "\t"):
		return " use spaces where oldText has tabs"
	case slices.Equal(stripWhitespace(actual), stripWhitespace(expected)) && !slices.Equal(actual, expected):
		return " differ in whitespace"
	case strings.Contains(normalizeName(strings.Join(actual, "\n")), normalizeName(strings.Join(expected, "\n"))) && !slices.Equal(actual, expected):
		return " may differ in characters that look alike (curly quotes, no-break spaces, combining accents)"
	}
	return ""
}

func splitLines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
}

func stripWhitespace(lines []string) []string {
	strippedLines := make([]string, len(lines))
	for i, line := range lines {
		strippedLines[i] = strings.Join(strings.Fields(line), "")
	}
	return strippedLines
}
