package markdown

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func renderAllParts(r *Renderer, d *Document, width int) []termtext.Row {
	var rows []termtext.Row
	for i := range d.PartCount() {
		rows = append(rows, r.RenderPart(d, i, width)...)
	}
	return rows
}

func renderCompleteDocument(themeName, source string, width int) []termtext.Row {
	var d Document
	d.Finish(source)
	return renderAllParts(NewRenderer(theme.New(themeName)), &d, width)
}

func joinPlainRows(rows []termtext.Row) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.TrimRight(ansi.Strip(row.Text), " ")
	}
	return strings.Join(lines, "\n")
}

func extractCopyText(rows []termtext.Row) string {
	var out strings.Builder
	for _, row := range rows {
		out.WriteString(row.Break.String() + row.PlainText())
	}
	return strings.TrimPrefix(out.String(), "\n")
}

func TestLayout(t *testing.T) {
	for _, test := range []struct{ name, source, expected string }{
		{"blocks", "# Title\ntext **bold**\nnext\n\n> quoted", "Title\n\ntext bold\nnext\n\n│ quoted"},
		{"underlined heading", "a\n\nTitle\n===\nb\n", "a\n\nTitle\n\nb"},
		{"hanging list", "- one two three four five six\n  - inner\n- b\n", "• one two three four\n  five six\n  • inner\n• b"},
		{"numbers", "1. a\n1. b\n\n1. c\n", "1. a\n2. b\n\n3. c"},
		{"code in an item", "1. run\n   ```sh\n   ls\n   ```\n", "1. run\n     ls"},
		{"long code", "```\nabcdefghijklmnopqrstuvwxyz\n```", "  abcdefghijklmnopqr\n↪ stuvwxyz"},
		{"angle brackets", "<div>\nVec<T> &amp; `&lt;\\*`", "<div>\nVec<T> & &lt;\\*"},
		{"nested code spans", "**`a<b`** ~~`c&d`~~ [`\"`](x)", "a<b c&d \" (x)"},
		{"escapes", `\*a\* \~ \\ C:\x`, `*a* ~ \ C:\x`},
		{"links", "[a](x.md) ![b](y)\n<http://z>", "a (x.md) b (y)\nhttp://z"},
		{"table", "a | num\n--|--:\nxyz | 1<br>2\n", "a    num\n───  ───\nxyz    1\n       2"},
		{"narrow table", "a|b|c\n-|-|-\nfirst one|second one|third one\n", "a: first one\nb: second one\nc: third one"},
		{"CRLF", "- a\r\n\r\n- b\r\n", "• a\n\n• b"},
	} {
		if actual := joinPlainRows(renderCompleteDocument("dark", test.source, 20)); actual != test.expected {
			t.Errorf("%s: actual\n%s\nexpected\n%s", test.name, actual, test.expected)
		}
	}
}

func repeatNumberedText(format string, repeatCount int) string {
	var out strings.Builder
	for i := range repeatCount {
		fmt.Fprintf(&out, format, i+1)
	}
	return out.String()
}

func TestLargeBlocksRenderIdenticallyAcrossParts(t *testing.T) {
	code := repeatNumberedText("\t# line %d of the code\n\n", 400) + "end"
	words := repeatNumberedText("- word%d ", 2000) + "end"
	for _, test := range []struct{ name, source, expected string }{
		{"code", "```\n" + code + "\n```\nafter", code + "\n\nafter"},
		{"code in an item", "1. a\n   ```\n" + repeatNumberedText("   x%d\n", 2000) + "   ```\n2. b", "1. a\n" + repeatNumberedText("x%d\n", 2000) + "2. b"},
		{"nested list", "- a\n" + repeatNumberedText("  %d. x\n", 900) + "- b", "• a\n" + repeatNumberedText("  %d. x\n", 900) + "• b"},
		{"quote", repeatNumberedText("> q%d\n", 2000) + "\nb", repeatNumberedText("q%d\n", 2000) + "\nb"},
		{"line", "a\n\nb " + words, "a\n\nb " + words},
		{"line after code", "```\na\n```\nb " + words, "a\n\nb " + words},
		{"line of code", "```\n" + words + "\n```\nb", words + "\n\nb"},
		{"word", strings.Repeat("日本", 3000), strings.Repeat("日本", 3000)},
	} {
		if actual := extractCopyText(renderCompleteDocument("dark", test.source, 40)); actual != test.expected {
			i := 0
			for i < min(len(actual), len(test.expected)) && actual[i] == test.expected[i] {
				i++
			}
			t.Errorf("%s differs at %d: actual %.60q, expected %.60q", test.name, i, actual[i:], test.expected[i:])
		}
	}
}

func TestLargeTableRepeatsHeader(t *testing.T) {
	actual := joinPlainRows(renderCompleteDocument("dark", "| key | value |\n|---|---|\n"+repeatNumberedText("| k%d | some value |\n", 500), 40))
	if rowCount := strings.Count(actual, "  some value"); rowCount != 500 || strings.Contains(actual, "|") || strings.Count(actual, "key") < 2 {
		t.Errorf("actual %d rows:\n%s", rowCount, actual)
	}
}

func TestNarrowWidthsPreserveText(t *testing.T) {
	source := "# Aa\n\n> - Bb **Cc**\n>   1. Dd\n\n```go\n\tEe(Ff)\n```\n\nGg|Hh\n-|-\nIi|Jj\n"
	for width := 1; width < 30; width++ {
		actual := regexp.MustCompile(`[^A-Za-z]`).ReplaceAllString(joinPlainRows(renderCompleteDocument("dark", source, width)), "")
		if actual != "AaBbCcDdEeFfGgHhIiJj" && actual != "AaBbCcDdEeFfGgIiHhJj" {
			t.Errorf("width %d: actual %s", width, actual)
		}
	}
}

func TestExtractCodeBlocks(t *testing.T) {
	actual := ExtractCodeBlocks("a\n```go\n\tx\n```\n- b\n  ~~~\n  y\n  ~~~\n\n```sh\nopen")
	if expected := []CodeBlock{{"go", "\tx"}, {"", "y"}, {"sh", "open"}}; !reflect.DeepEqual(actual, expected) {
		t.Errorf("actual %q", actual)
	}
}

// renderStreamedDocument renders source as the transcript does: a part is rendered
// again only while it is streaming.
func renderStreamedDocument(source string, width int, getNextChunkSize func() int) []termtext.Row {
	r, d := NewRenderer(theme.New("dark")), &Document{}
	var rows []termtext.Row
	completedPartCount := 0
	for remainingRunes := []rune(source); len(remainingRunes) > 0; {
		n := min(getNextChunkSize(), len(remainingRunes))
		d.Append(string(remainingRunes[:n]))
		for remainingRunes = remainingRunes[n:]; completedPartCount < d.PartCount(); completedPartCount++ {
			partRows := r.RenderPart(d, completedPartCount, width)
			if d.IsStreaming(completedPartCount) {
				break
			}
			rows = append(rows, partRows...)
		}
	}
	for d.Finish(source); completedPartCount < d.PartCount(); completedPartCount++ {
		rows = append(rows, r.RenderPart(d, completedPartCount, width)...)
	}
	return rows
}

func TestStreamedRenderMatchesCompleteRender(t *testing.T) {
	fragments := []string{
		"\n", "\n", "\n\n", "\r\n", "text ", "日本", "# ", "- ", "1. ", "7) ", "> ", "  ", "    ", "\t", "```", "```go\n", "~~~\n",
		"---", "===", "| a | b |\n", "|---|---|\n", "**", "`", "[a](b)", "&amp;", "/* c\n", `"s"`, "<br>",
		repeatNumberedText("line %d\n", 200), repeatNumberedText("  - item %d\n", 150), repeatNumberedText("w%d ", 700),
	}
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 1, 40).Draw(t, "pieces"), "")
		width := rapid.IntRange(1, 100).Draw(t, "width")
		chunkSizeGenerator := rapid.IntRange(1+len(source)/200, 1+len(source)/4)
		actual, expected := renderStreamedDocument(source, width, func() int { return chunkSizeGenerator.Draw(t, "size") }), renderCompleteDocument("dark", source, width)
		if !reflect.DeepEqual(actual, expected) {
			t.Fatalf("streamed:\n%s\ncomplete:\n%s", joinPlainRows(actual), joinPlainRows(expected))
		}
	})
}

func FuzzRenderPart(f *testing.F) {
	for _, seed := range []string{
		"&#27;[31mred `&#x1b;[5m` &#155;5m &#7; &#27[5m &amp;#27;[5m",
		"[a](http://x/&#27;]0;t&#7;) ![&#27;[5m](&#27;) <http://x/&#27;[5m> ~~&#*27*;[5m <a:&#27;[5m>~~",
		"\x1b[5m\x1b]8;;x\x07\u009b5m\xff", "a|b\n-|-\n&#27;[5m|日本&#9;&#10;x", "> 1. ```go\n>    \tx", "-\t-\t-\ta\n\n\t\tb",
	} {
		f.Add(seed, uint8(12), uint8(0))
	}
	stylePattern := regexp.MustCompile(`\x1b\[((1|2|3|4|9|22);?)*m`)
	f.Fuzz(func(t *testing.T, source string, widthSeed, repeatCount uint8) {
		width := int(widthSeed) + 1
		source = strings.Repeat(source, 1+min(int(repeatCount), 2*maxPartBytes/(len(source)+1)))
		for _, row := range renderCompleteDocument("plain", source, width) {
			text := stylePattern.ReplaceAllString(row.Text, "")
			if termtext.Width(row.Text) > width || text != termtext.Sanitize(text) || strings.ContainsAny(text, "\n\t") {
				t.Fatalf("row %q at width %d", row.Text, width)
			}
		}
	})
}

// Every word is rendered exactly once, whichever blocks are open at a split.
func TestSplittingPreservesEveryWord(t *testing.T) {
	fragments := []string{"\n", "\n", "\n\n", "- ", "-\t", "1. ", "> ", ">\t", "  ", "    ", "\t", "# ", "\n```\n", "```\n", "---\n", "===\n", "*", "`"}
	separators := []string{"", "", " ", "\n", "\n\n", "\n  ", "\n> ", "\n  - ", "\n\t"}
	wordPattern := regexp.MustCompile(`w\d+x`)
	rapid.Check(t, func(t *rapid.T) {
		var source strings.Builder
		for n := 0; n < 1200; {
			source.WriteString(strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 5).Draw(t, "markup"), ""))
			separator := rapid.SampledFrom(separators).Draw(t, "between")
			for range rapid.SampledFrom([]int{1, 1, 3, 600}).Draw(t, "count") {
				n++
				fmt.Fprintf(&source, ".w%dx%s", n, separator)
			}
			source.WriteString(" `\n") // the backtick prevents the line from opening a fence, whose info string is not rendered
		}
		actual := strings.Join(strings.Fields(extractCopyText(renderCompleteDocument("plain", source.String(), 200))), "")
		if actual, expected := wordPattern.FindAllString(actual, -1), wordPattern.FindAllString(source.String(), -1); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%d words became %d", len(expected), len(actual))
		}
	})
}
