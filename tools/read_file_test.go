package tools

import (
	"image"
	"image/png"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gantry/tools/toolcall"
)

func TestReadShowsPlainText(t *testing.T) {
	for _, content := range []string{"a\nb\n", "a\nb", "a\r\nb\r\n", "\uFEFFa\nb\n", "\xff\xfea\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00b"} {
		fixture := newToolFixture(t, "f", content)
		fixture.assertEqual(fixture.mustReadFile("f"), "1\ta\n2\tb\n")
		fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "^[ab]$"}).Text, "f:1:a\nf:2:b\n")
	}
}

func TestPaginationCoversEveryLine(t *testing.T) {
	fixture := newToolFixture(t, "f", generateNumberedLines(1000))
	fixture.env.MaxResultBytes = 2000
	var allLines string
	for startLine := 1; startLine > 0; {
		text := fixture.mustCall(NewReadFileTool(), readParams{Path: "f", StartLine: startLine}).Text
		if len(text) > fixture.env.MaxResultBytes {
			t.Fatalf("%d bytes", len(text))
		}
		pageText, note, _ := strings.Cut(text, "[")
		allLines += regexp.MustCompile(`\d+\t`).ReplaceAllString(pageText, "")
		_, nextLine, _ := strings.Cut(note, "startLine=")
		startLine, _ = strconv.Atoi(strings.TrimSuffix(nextLine, ".]\n"))
	}
	fixture.assertEqual(allLines, generateNumberedLines(1000))
	fixture.mustCall(NewWriteFileTool(), writeParams{"f", ""})
	fixture.assertContains(fixture.mustReadFile("f"), "empty")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "f", StartLine: 2}, "has 0 lines")
}

func TestReadTruncatesLongLine(t *testing.T) {
	fixture := newToolFixture(t, "f", strings.Repeat("é", 100_000)+"\nnext\n")
	fixture.assertContains(fixture.mustReadFile("f"), "é\n[Line 1 is truncated", "startLine=2")
	fixture.assertEqual(fixture.mustCall(NewReadFileTool(), readParams{Path: "f", StartLine: 2}).Text, "2\tnext\n")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"f", "x"}, "not read")
}

func TestReadSuggestsSimilarNames(t *testing.T) {
	fixture := newToolFixture(t, "README.md", "", "app.tsx", "", "src/deep/main.go", "")
	for path, expected := range map[string]string{"readme.md": "README.md", "app.ts": "app.tsx", "main.go": "src/deep/main.go"} {
		fixture.assertCallFails(NewReadFileTool(), readParams{Path: path}, path+" does not exist. Did you mean "+expected+"?")
	}
	fixture.assertEqual(fixture.mustFail(NewReadFileTool(), readParams{Path: "other.md"}).Error(), "other.md does not exist.")
}

func TestAttachLinesReadsFilesAndDirectories(t *testing.T) {
	fixture := newToolFixture(t, "dir/f", "a\n", "dir/shot", pngHeader)
	mustAttach := func(path string) toolcall.Result {
		result, err := fixture.env.AttachLines(t.Context(), path, 0, 0)
		fixture.assertNoError(err)
		return result
	}
	fixture.assertEqual(mustAttach("dir").Text, "dir/f\ndir/shot\n")
	image := mustAttach("dir/shot").Images[0]
	fixture.assertEqual(image.MediaType+string(image.Data), "image/png"+pngHeader)
	fixture.assertEqual(mustAttach("dir/f").Text, "1\ta\n")
	fixture.mustCall(NewWriteFileTool(), writeParams{"dir/f", "b\n"})
}

func TestImageOverDimensionLimitIsRejected(t *testing.T) {
	encodeImage := func(height int) string {
		var data strings.Builder
		if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 1, height))); err != nil {
			t.Fatal(err)
		}
		return data.String()
	}
	fixture := newToolFixture(t, "fits.png", encodeImage(8000), "tall.png", encodeImage(8001))
	fixture.assertContains(fixture.mustReadFile("fits.png"), "image/png")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "tall.png"}, "1 by 8001 pixels")
}
