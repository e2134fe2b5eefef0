package grep

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// assertMatchesRegexp compares ScanLines, through a 32-byte buffer, with
// package regexp on each line of text.
func assertMatchesRegexp(t interface{ Fatalf(string, ...any) }, expr, text string) {
	re, expectedErr := regexp.Compile(expr)
	pattern, err := Compile(expr)
	if (err == nil) != (expectedErr == nil) {
		t.Fatalf("%q: got error %v, expected %v", expr, err, expectedErr)
	}
	if err != nil {
		return
	}
	var actual, expected []string
	for i, line := range slices.Collect(strings.Lines(text)) {
		if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); re.MatchString(line) {
			expected = append(expected, fmt.Sprint(i+1, ":", line))
		}
	}
	err = pattern.ScanLines(context.Background(), bufio.NewReaderSize(strings.NewReader(text), 32), func(lineNumber int, line []byte) bool {
		actual = append(actual, fmt.Sprint(lineNumber, ":", string(line)))
		return true
	})
	if err != nil || !slices.Equal(actual, expected) {
		t.Fatalf("%q in %q: got %q, %v; expected %q", expr, text, actual, err, expected)
	}
}

func newJoinedGenerator(parts []string, maxCount int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, maxCount), func(elements []string) string { return strings.Join(elements, "") })
}

func TestResultsEqualRegexpPackage(t *testing.T) {
	exprGenerator := newJoinedGenerator([]string{
		"a", "b", "ab", "ks", "é", " ", "(?i)", "|", "|", "?", "*", "+", "{2}", ".", "^", "$", `\b`, `\B`, `\w`, `\s`, `\n`,
		"[ab]", "[^a]", "(a|bk)", "(ab)", "(?i:Ab)", "(|b)", `\x{fffd}`, "(?m)", "(?s)",
	}, 6)
	text := newJoinedGenerator([]string{"a", "b", "ab", "AB", "ks", "Kſ", "\u212As", "é", "É", " ", "\n", "\n", "\r\n", "\xff", "*", strings.Repeat("-", 30)}, 40)
	rapid.Check(t, func(t *rapid.T) { assertMatchesRegexp(t, exprGenerator.Draw(t, "expr"), text.Draw(t, "text")) })
}

func TestStateCacheOverflow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 30_000)
	for i := range text {
		text[i] = "aaaaaaaaaaaaaaaabbbbbbbbbbbbbbbb\n"[random.IntN(33)]
	}
	assertMatchesRegexp(t, "a[ab]{14}$", string(text))
}

func TestNeedleExtraction(t *testing.T) {
	for expr, expected := range map[string]string{
		`func \w+Reader\(`: "Reader(",
		`TODO|TOFIX`:       "TODO TOFIX",
		`(?i)DeadLine`:     "deadline",
		`x*(foo|bar)+\d`:   "bar foo",
		`foo|\w+`:          "",
	} {
		pattern, _ := Compile(expr)
		var actual []string
		for _, needle := range pattern.needles {
			actual = append(actual, string(needle.text))
		}
		if strings.Join(actual, " ") != expected {
			t.Errorf("%s: got %q, expected %q", expr, actual, expected)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add(`(?i)^fo+\b|[a-c]é$`, "FOO bar\r\nbÉ\n\xff")
	f.Fuzz(func(t *testing.T, expr, text string) { assertMatchesRegexp(t, expr, text) })
}
