package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Sanitize makes untrusted text safe to display. It removes escape sequences and
// control characters other than newline and tab, and replaces invalid UTF-8. A
// newline ends any sequence, so an incomplete one cannot consume later lines.
func Sanitize(s string) string {
	if !containsRuneOrInvalidUTF8(s, isControl) {
		return s
	}
	var builder strings.Builder
	builder.Grow(len(s))
	for line := range strings.Lines(strings.ToValidUTF8(s, "\uFFFD")) {
		line, hasNewline := strings.CutSuffix(line, "\n")
		if strings.Contains(line, "\x1b") {
			line = ansi.Strip(line)
		}
		for _, r := range line {
			if !isControl(r) {
				builder.WriteRune(r)
			}
		}
		if hasNewline {
			builder.WriteByte('\n')
		}
	}
	return builder.String()
}

// EscapeControlChars is Sanitize for text that the user reviews or approves. It
// shows control characters, invalid bytes, and bidirectional or zero-width
// characters as ␛, \xff or <U+202E>.
func EscapeControlChars(s string) string {
	if !containsRuneOrInvalidUTF8(s, isInvisible) {
		return s
	}
	var builder strings.Builder
	for s != "" {
		r, byteCount := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && byteCount == 1:
			fmt.Fprintf(&builder, `\x%02x`, s[0])
		case r == 0x7f:
			builder.WriteRune('␡')
		case r < ' ' && isControl(r):
			builder.WriteRune('␀' + r)
		case isInvisible(r):
			fmt.Fprintf(&builder, "<U+%04X>", r)
		default:
			if emoji := findLeadingEmoji(s, r); emoji != "" {
				byteCount = len(emoji)
			}
			builder.WriteString(s[:byteCount])
		}
		s = s[byteCount:]
	}
	return builder.String()
}

// findLeadingEmoji returns the emoji at the start of s, including its joiners
// and variation selector. It returns "" if there is none or if the cluster
// contains other invisible characters.
func findLeadingEmoji(s string, firstRune rune) string {
	if !unicode.Is(unicode.So, firstRune) {
		return ""
	}
	cluster, _ := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	if containsRuneOrInvalidUTF8(cluster, func(r rune) bool { return isInvisible(r) && r != '\u200d' && r != '\ufe0f' }) {
		return ""
	}
	return cluster
}

// containsRuneOrInvalidUTF8 reports whether s is invalid UTF-8 or contains a
// rune that satisfies predicate. Printable ASCII is skipped.
func containsRuneOrInvalidUTF8(s string, predicate func(rune) bool) bool {
	for i, r := range s {
		if ' ' <= r && r <= '~' {
			continue
		}
		if predicate(r) || r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD") {
			return true
		}
	}
	return false
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

func isInvisible(r rune) bool {
	return isControl(r) || r > '~' && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// SanitizeLine sanitizes text and collapses its whitespace into a single row.
func SanitizeLine(text string) string { return strings.Join(strings.Fields(Sanitize(text)), " ") }
