// Package textfmt formats counts, sizes and lists, and truncates text, for both
// the model and the user. All results are plain text.
package textfmt

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// FormatCount returns itemCount followed by noun, as in "1 file" or "2 files".
func FormatCount(itemCount int, noun string) string {
	switch {
	case itemCount == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", itemCount, noun)
}

// FormatSize returns byteCount with a unit, as in "12 bytes" or "3.5 MB".
func FormatSize(byteCount int64) string {
	switch {
	case byteCount >= 1<<30:
		return fmt.Sprintf("%.1f GB", float64(byteCount)/(1<<30))
	case byteCount >= 1<<20:
		return fmt.Sprintf("%.1f MB", float64(byteCount)/(1<<20))
	case byteCount >= 1<<10:
		return fmt.Sprintf("%d kB", byteCount>>10)
	}
	return FormatCount(int(byteCount), "byte")
}

// FormatList joins the first maxItems items, and counts the omitted ones.
func FormatList(items []string, maxItems int) string {
	if len(items) <= maxItems {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxItems], ", "), len(items)-maxItems)
}

// CapitalizeSentence capitalizes text unless it starts with a path or program name.
func CapitalizeSentence(text string) string {
	firstWord, _, _ := strings.Cut(text, " ")
	if firstWord == "" || firstWord == "git" || firstWord == "gantry" || strings.ContainsAny(firstWord, "./_-:") {
		return text
	}
	firstRune, runeBytes := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(firstRune)) + text[runeBytes:]
}

// FormatCodeBlock returns a Markdown code block whose fence does not occur in body.
func FormatCodeBlock(language, body string) string {
	fence := "```"
	for strings.Contains(body, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimSuffix(body, "\n") + "\n" + fence + "\n"
}
