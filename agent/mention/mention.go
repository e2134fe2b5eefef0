// Package mention parses and formats the @ mentions of files in a prompt.
package mention

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"gantry/tools/lazyregexp"
)

// punctuation lists the characters that are trimmed from the end of a path.
const punctuation = `.,;:!?)]}>*'"` + "`。，、；：！？）」”’…"

// mentionPattern has a group for each syntax: @"quoted" or @'quoted' with a
// line range, @bare, and the quoted or backslash-escaped paths that terminals
// paste for a dropped file.
var mentionPattern = sync.OnceValue(func() *regexp.Regexp {
	const pathPrefixPattern = `(?:~/|\.{0,2}/|file://)`
	return regexp.MustCompile(`(?:^|[\s(\[*（，、：])(?:@("(?:\\.|[^"\\\n])+"|'[^'\n]+')([:#]L?\d[-\dL]*)?|@((?:\\ |[^\s，。、；])+)` +
		`|'(` + pathPrefixPattern + `(?:'\\''|[^'\n])+)'|"(` + pathPrefixPattern + `[^"\n]+)"|(` + pathPrefixPattern + `(?:\\.|\S)+))`)
})

// shellEscapePattern matches a backslash before a space or an ASCII symbol.
var shellEscapePattern = lazyregexp.New(`\\([ [:punct:]])`)

// FindPaths returns the distinct paths mentioned in text, each with its line
// range suffix: paths after an @, and image paths that a terminal pasted for a
// dropped file. They may not exist, and may start with ~/.
func FindPaths(text string) (paths []string) {
	if !strings.ContainsAny(text, "@/") {
		return nil
	}
	seenPaths := map[string]bool{"": true}
	addPath := func(path string) {
		if !seenPaths[path] {
			seenPaths[path] = true
			paths = append(paths, path)
		}
	}
	isInFence := false // mentions in fenced code, such as lines quoted by a review comment, are ignored
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimLeft(line, "`"), "`") {
			isInFence = !isInFence
		}
		if isInFence {
			continue
		}
		previousCount := len(paths)
		for _, groups := range mentionPattern().FindAllStringSubmatch(line, -1) {
			quotedPath, lineRange, barePaths, quotedDroppedPath, escapedDroppedPath := groups[1], groups[2], groups[3], groups[4]+groups[5], groups[6]
			switch {
			case quotedPath != "":
				addPath(unquotePath(quotedPath) + lineRange)
			case barePaths != "":
				for path := range strings.SplitSeq(barePaths, ",@") {
					addPath(shellEscapePattern().ReplaceAllString(trimPunctuation(path), "$1"))
				}
			case quotedDroppedPath != "":
				addPath(parseImagePath(strings.ReplaceAll(quotedDroppedPath, `'\''`, "'")))
			default:
				addPath(parseImagePath(strings.NewReplacer(`\\`, `\`, `\`, "").Replace(trimPunctuation(escapedDroppedPath))))
			}
		}
		// Some terminals paste a dropped file's path unescaped, as a whole line.
		if line = strings.TrimSpace(line); len(paths) == previousCount && filepath.IsAbs(line) && !strings.Contains(line, `\`) {
			addPath(parseImagePath(line))
		}
	}
	return paths
}

// unquotePath removes the quotes around a path, and interprets Go escapes in double quotes if they are valid.
func unquotePath(quotedPath string) string {
	if path, err := strconv.Unquote(quotedPath); err == nil {
		return path
	}
	return quotedPath[1 : len(quotedPath)-1]
}

// trimPunctuation removes trailing punctuation and a possessive from path. It
// keeps a bracket that closes one within the path, as in app/[id].
func trimPunctuation(path string) string {
	trimmedPath := strings.TrimRight(path, punctuation)
	for _, suffix := range []string{"'s", "’s"} {
		if stem, found := strings.CutSuffix(trimmedPath, suffix); found {
			return stem
		}
	}
	unclosedCount := strings.Count(trimmedPath, "(") + strings.Count(trimmedPath, "[") - strings.Count(trimmedPath, ")") - strings.Count(trimmedPath, "]")
	endIndex := len(trimmedPath)
	for ; unclosedCount > 0 && endIndex < len(path) && strings.ContainsRune(")]", rune(path[endIndex])); unclosedCount-- {
		endIndex++
	}
	return path[:endIndex]
}

// parseImagePath converts a path or file URL to an image's path, or returns "".
func parseImagePath(path string) string {
	if strings.HasPrefix(path, "file://") {
		u, err := url.Parse(path)
		if err != nil {
			return ""
		}
		path = u.Path
	}
	if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(path))) {
		return path
	}
	return ""
}

// Format returns a mention that FindPaths parses as path.
func Format(path string) string {
	isUnprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if strings.ContainsFunc(path, isUnprintable) || !slices.Equal(FindPaths("@"+path), []string{path}) || strings.ContainsAny(path, ` "'\`) {
		return "@" + strconv.Quote(path)
	}
	return "@" + path
}
