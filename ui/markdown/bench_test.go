package markdown

import (
	"strings"
	"testing"

	"gantry/ui/theme"
)

const sectionTemplate = "## Step %d\n\nThe reader keeps **one buffer** for each connection and hands `Frame` values to the decoder, " +
	"which never holds on to them. A short read is tried again, and a long one is split at the limit.\n\n" +
	"- check the length before the body\n- return the buffer to its pool\n\n" +
	"```go\nfunc read%[1]d(r io.Reader) (Frame, error) {\n\tvar size uint32\n\tif err := binary.Read(r, order, &size); err != nil {\n" +
	"\t\treturn Frame{}, fmt.Errorf(\"read size: %%w\", err)\n\t}\n\treturn decode(r, size)\n}\n```\n\n" +
	"| field | use |\n|---|---|\n| size | bytes that follow |\n\n"

func buildSampleAnswer() string { return repeatNumberedText(sectionTemplate, 40)[:16<<10] }

// BenchmarkCompleteAnswer renders the last 40 rows of an unstreamed answer.
func BenchmarkCompleteAnswer(b *testing.B) {
	r, source := NewRenderer(theme.New("dark")), buildSampleAnswer()
	for b.Loop() {
		clear(r.highlightCache)
		var d Document
		d.Finish(source)
		for i, rowCount := d.PartCount()-1, 0; rowCount < 40; i-- {
			rowCount += len(r.RenderPart(&d, i, 120))
		}
	}
}

// BenchmarkStream renders a frame every 33 bytes, which simulates 1,000 4-byte
// deltas per second at 120 fps. Equal MB/s for the small and the large variant
// of a source means that the cost is linear.
func BenchmarkStream(b *testing.B) {
	buildCodeBlock := func(lineCount int) string {
		return "```go\n" + repeatNumberedText("\tsum += weigh(items[%d], \"kg\")\n", lineCount)
	}
	buildTable := func(rowCount int) string {
		return "| a | b |\n|---|---|\n" + repeatNumberedText("| row %d | some value |\n", rowCount)
	}
	for _, test := range []struct{ name, source string }{
		{"answer-16kB", buildSampleAnswer()},
		{"code-500", buildCodeBlock(500)}, {"code-5000", buildCodeBlock(5000)},
		{"list-200", repeatNumberedText("- item %d of the list\n", 200)}, {"list-2000", repeatNumberedText("- item %d of the list\n", 2000)},
		{"table-500", buildTable(500)}, {"table-5000", buildTable(5000)},
		{"line-100kB", strings.Repeat("word ", 20_000)}, {"line-1MB", strings.Repeat("word ", 200_000)},
	} {
		b.Run(test.name, func(b *testing.B) {
			b.SetBytes(int64(len(test.source)))
			for b.Loop() {
				renderStreamedDocument(test.source, 120, func() int { return 33 })
			}
		})
	}
}
