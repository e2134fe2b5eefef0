package textfile

import (
	"flag"
	"os"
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

func (m *Matches) replaceAll(replacement string) string {
	return m.ReplaceFirst(replacement, m.Count())
}

func TestReplaceAllTreatsCRLFLikeLF(t *testing.T) {
	newTextGenerator := func(minLength, maxLength int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.SampledFrom([]rune("ab\né")), minLength, maxLength, -1)
	}
	rapid.Check(t, func(t *rapid.T) {
		fileText, searchText, replacement := newTextGenerator(0, 12).Draw(t, "file"), newTextGenerator(1, 3).Draw(t, "old"), newTextGenerator(0, 4).Draw(t, "new")
		expected := strings.ReplaceAll(fileText, searchText, replacement)
		if actual := FindMatches(fileText, searchText).replaceAll(replacement); actual != expected {
			t.Fatalf("LF: got %q, expected %q", actual, expected)
		}
		if actual := FindMatches(convertToCRLF(fileText), searchText).replaceAll(replacement); strings.Contains(fileText, "\n") && actual != convertToCRLF(expected) {
			t.Fatalf("CRLF: got %q, expected %q", actual, convertToCRLF(expected))
		}
	})
}

func FuzzReplace(f *testing.F) {
	f.Add("a\r\nb\nc\r\r\n", "a\nb", "x")
	f.Fuzz(func(t *testing.T, text, searchText, replacement string) {
		if searchText == "" {
			return
		}
		m := FindMatches(text, searchText)
		m.replaceAll(replacement)
		if actual := m.replaceAll(searchText); actual != text {
			t.Errorf("replacing %q with itself turned %q into %q", searchText, text, actual)
		}
	})
}
