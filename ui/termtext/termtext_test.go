package termtext

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSanitize(t *testing.T) {
	for input, expected := range map[string]string{
		"plain\ttext\n":               "plain\ttext\n",
		"\x1b[32mok\x1b[0m\r\n":       "ok\n",
		"a\x1b]0;title\x07b":          "ab",
		"a\x1b]0;torn\nnext":          "a\nnext",
		"a\u009b31m\x00\x7fb":         "a31mb",
		"se\xf1al 日本 👩\u200d💻 \uFFFD": "se\uFFFDal 日本 👩\u200d💻 \uFFFD",
	} {
		if actual := Sanitize(input); actual != expected {
			t.Errorf("Sanitize(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestEscapeControlChars(t *testing.T) {
	for input, expected := range map[string]string{
		"ls\t-l\n":              "ls\t-l\n",
		"\x1b[2Krm\r\x7f":       "␛[2Krm␍␡",
		"a\u202eb\u200bc\u009b": "a<U+202E>b<U+200B>c<U+009B>",
		"\xff":                  `\xff`,
		"👩\u200d💻 a\u200db":     "👩\u200d💻 a<U+200D>b",
		"😀\U000e0041":           "😀<U+E0041>",
	} {
		if actual := EscapeControlChars(input); actual != expected {
			t.Errorf("EscapeControlChars(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestWidth(t *testing.T) {
	for input, expected := range map[string]int{"": 0, "abc": 3, "\x1b[1m日本\x1b[22m": 4, "e\u0301": 1, "👩\u200d💻": 2, "🇳🇴": 2} {
		if actual := Width(input); actual != expected {
			t.Errorf("Width(%q) = %d, expected %d", input, actual, expected)
		}
	}
}

func TestTruncateAndPad(t *testing.T) {
	for _, test := range []struct{ actual, expected string }{
		{Truncate("abc", 3), "abc"},
		{Truncate("abcd", 3), "ab…"},
		{Truncate("abcd", 0), ""},
		{Truncate("\x1b[1mabcd\x1b[22m", 3), "\x1b[1mab…\x1b[22m"},
		{PadToWidth("日本語", 4), "日… "},
		{PadToWidth("a", 3), "a  "},
	} {
		if test.actual != test.expected {
			t.Errorf("actual %q, expected %q", test.actual, test.expected)
		}
	}
}

func TestWrapText(t *testing.T) {
	for input, expected := range map[string][]string{
		"":              {""},
		"one two three": {"one two", "three"},
		"a\n\nb":        {"a", "", "b"},
		"abcdefghij":    {"abcdefg", "hij"},
		"a\tb":          {"a   b"},
		"  abcdefgh":    {"  abcde", "fgh"},
		"日本語です":         {"日本語", "です"},
	} {
		if actual := WrapText(input, 7); !slices.Equal(actual, expected) {
			t.Errorf("WrapText(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func FuzzSanitizeAndWrap(f *testing.F) {
	f.Add("a b\tc 日本 \x1b[1m\xff 👩\u200d💻\n\u009b", uint8(3))
	f.Fuzz(func(t *testing.T, input string, widthSeed uint8) {
		width := int(widthSeed) + 2
		for _, sanitizedText := range []string{Sanitize(input), EscapeControlChars(input)} {
			if !utf8.ValidString(sanitizedText) || strings.ContainsFunc(sanitizedText, isControl) {
				t.Fatalf("%q is not safe", sanitizedText)
			}
			rows := WrapText(sanitizedText, width)
			removeWhitespace := strings.NewReplacer(" ", "", "\t", "", "\n", "").Replace
			if removeWhitespace(strings.Join(rows, "")) != removeWhitespace(sanitizedText) {
				t.Fatalf("%q wraps to %q", sanitizedText, rows)
			}
			for _, row := range rows {
				if Width(row) > width {
					t.Fatalf("%q is wider than %d", row, width)
				}
			}
		}
	})
}
