package walk

import (
	"slices"
	"strings"
)

// pattern is one line of an ignore file. Like git, it matches bytes, not characters.
type pattern struct {
	isNegated  bool
	isDirOnly  bool
	isAnchored bool   // if true, match the whole relative path; if false, only the base name
	globs      []glob // one per path component
}

// glob matches one path component.
type glob []token

// token matches one byte or, if isStar is set, any number of bytes.
type token struct {
	isStar bool
	char   byte
	class  *[256]bool // if set, the bytes that match; char is then unused
}

func parsePatterns(text string, shouldIgnoreCase bool) (patterns []pattern) {
	for line := range strings.SplitSeq(text, "\n") {
		if p, ok := parsePattern(trimTrailingSpaces(strings.TrimSuffix(line, "\r")), shouldIgnoreCase); ok {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func trimTrailingSpaces(line string) string {
	trimmedLine := strings.TrimRight(line, " ")
	if backslashCount := len(trimmedLine) - len(strings.TrimRight(trimmedLine, `\`)); backslashCount%2 == 1 && trimmedLine != line {
		return trimmedLine + " "
	}
	return trimmedLine
}

// parsePattern parses line. ok is false if the line can match nothing.
func parsePattern(line string, shouldIgnoreCase bool) (p pattern, ok bool) {
	if line == "" || line[0] == '#' {
		return p, false
	}
	line, p.isNegated = strings.CutPrefix(line, "!")
	line, p.isDirOnly = strings.CutSuffix(line, "/")
	p.isAnchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	if shouldIgnoreCase {
		line = lowerASCII(line)
	}
	var g glob
	for line != "" {
		t := token{char: line[0]}
		line = line[1:]
		switch t.char {
		case '*':
			t = token{isStar: true}
		case '?':
			t = token{class: invertClass(new([256]bool))}
		case '[':
			t.class, line = parseClass(line)
			if t.class == nil {
				return p, false
			}
		case '\\':
			if line == "" {
				return p, false
			}
			t.char, line = line[0], line[1:]
		}
		if t.char == '/' {
			p.globs, g = append(p.globs, g), nil
		} else {
			g = append(g, t)
		}
	}
	if p.isAnchored && g.isDoubleStar() {
		// A trailing ** matches at least one component.
		p.globs = append(p.globs, glob{{isStar: true}})
	}
	p.globs = append(p.globs, g)
	return p, true
}

// parseClass parses text, which follows '['. A malformed class returns nil.
func parseClass(text string) (class *[256]bool, remainder string) {
	class = new([256]bool)
	isNegated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if isNegated {
		text = text[1:]
	}
	rangeStart := -1 // the previous byte, if it can start a range
	for isFirst := true; text != "" && (isFirst || text[0] != ']'); isFirst = false {
		if prefix, suffix, _ := strings.Cut(text, "]"); len(prefix) > 2 && prefix[:2] == "[:" && prefix[len(prefix)-1] == ':' {
			ranges := lookupNamedClass(prefix[2 : len(prefix)-1])
			if ranges == "" {
				return nil, ""
			}
			for ; ranges != ""; ranges = ranges[2:] {
				addClassRange(class, int(ranges[0]), int(ranges[1]))
			}
			text, rangeStart = suffix, -1
			continue
		}
		isRange := text[0] == '-' && rangeStart >= 0 && len(text) > 1 && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		if text = strings.TrimPrefix(text, `\`); text == "" {
			break
		}
		if c := int(text[0]); isRange {
			addClassRange(class, rangeStart, c)
			rangeStart = -1
		} else {
			class[c], rangeStart = true, c
		}
		text = text[1:]
	}
	if text == "" {
		return nil, ""
	}
	if isNegated {
		invertClass(class)
	}
	return class, text[1:]
}

// lookupNamedClass returns a POSIX class as pairs of first and last byte.
func lookupNamedClass(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
		"punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}

func addClassRange(class *[256]bool, firstByte, lastByte int) {
	for c := firstByte; c <= lastByte; c++ {
		class[c] = true
	}
}

func invertClass(class *[256]bool) *[256]bool {
	for c := range class {
		class[c] = !class[c]
	}
	return class
}

func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

// matchPath reports whether p matches relativePath, whose base name is name.
func (p *pattern) matchPath(relativePath, name string, isDir bool) bool {
	if p.isDirOnly && !isDir {
		return false
	}
	if !p.isAnchored {
		return p.globs[0].matchName(name)
	}
	// On a mismatch, backtrack only to the latest **.
	globIndex, retryIndex, retryPath := 0, -1, ""
	for relativePath != "" {
		component, remainder, _ := strings.Cut(relativePath, "/")
		switch {
		case globIndex < len(p.globs) && p.globs[globIndex].isDoubleStar():
			globIndex++
			retryIndex, retryPath = globIndex, remainder
		case globIndex < len(p.globs) && p.globs[globIndex].matchName(component):
			globIndex, relativePath = globIndex+1, remainder
		case retryIndex >= 0:
			globIndex, relativePath = retryIndex, retryPath
			_, retryPath, _ = strings.Cut(relativePath, "/")
		default:
			return false
		}
	}
	for globIndex < len(p.globs) && p.globs[globIndex].isDoubleStar() {
		globIndex++
	}
	return globIndex == len(p.globs)
}

// isDoubleStar reports whether g is **, which matches any number of components.
func (g glob) isDoubleStar() bool {
	return len(g) > 1 && !slices.ContainsFunc(g, func(t token) bool { return !t.isStar })
}

// matchName reports whether g matches name. It compares from the end, where
// most patterns and names first differ.
func (g glob) matchName(name string) bool {
	i, j := len(g)-1, len(name)-1
	starTokenIndex, starNameIndex := -1, 0
	for j >= 0 {
		switch {
		case i >= 0 && g[i].isStar:
			starTokenIndex, starNameIndex = i, j
			i--
		case i >= 0 && g[i].matchByte(name[j]):
			i, j = i-1, j-1
		case starTokenIndex >= 0:
			starNameIndex--
			i, j = starTokenIndex-1, starNameIndex
		default:
			return false
		}
	}
	for i >= 0 && g[i].isStar {
		i--
	}
	return i < 0
}

func (t token) matchByte(c byte) bool {
	if t.class != nil {
		return t.class[c]
	}
	return t.char == c
}
