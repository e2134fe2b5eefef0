package tools

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestSearchExcludesSecretsBinariesAndLinks(t *testing.T) {
	fixture := newToolFixture(t, "b", "x\nkey\n", "a/c", "KEY\n", ".env", "key=1\n", "bin", "key\x00", ".gitignore", "out\n", "out", "key\n")
	fixture.assertNoError(os.Symlink(".env", fixture.resolvePath("link")))
	const note = "[Not searched: 1 file excluded as secret or denied.]\n"
	result := fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "(?i)key"})
	fixture.assertEqual(result.Text, "a/c:1:KEY\nb:2:key\n[Not searched: 1 binary file.]\n"+note)
	fixture.assertEqual(result.Summary, "2 matches")
	for _, query := range []string{"key=1", "key=2"} {
		fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: query, Path: "link"}).Text, "No matches.\n"+note)
	}
	fixture.assertCallFails(NewSearchFilesTool(), searchParams{Query: "f("}, "missing closing )", `\Q`)
}

func TestSearchIsBounded(t *testing.T) {
	fixture := newToolFixture(t, "long", strings.Repeat("é", 100_000)+"needle"+strings.Repeat("é", 1000))
	for i := range 10 {
		fixture.writeFiles(fmt.Sprint("f", i), generateNumberedLines(150))
	}
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "line"}).Text, "f0:150:line 150\nf1:1:", "f1:50:line 50\n[Shown: 200 of 1500 matches in 10 files.")
	text := fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text
	fixture.assertContains(text, "long:1:…é", "éneedleé", "é…\n")
	fixture.env.MaxResultBytes = 1000
	if byteCount := max(len(text), len(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "line"}).Text)); byteCount > 1000 {
		t.Errorf("%d bytes", byteCount)
	}
}

func TestSearchWithoutMatchesReportsBinaryFiles(t *testing.T) {
	fixture := newToolFixture(t, "app.log", "\x00\x00timeout\n")
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "timeout", Path: "app.log"}).Text, "No matches", "Binary, not searched: app.log")
}
