package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"gantry/tools/pdftext"
	"gantry/tools/secret"
)

func TestMain(m *testing.M) {
	pdftext.RunWorkerIfRequested()
	os.Exit(m.Run())
}

func TestWindows1252IsReadSearchedAndEdited(t *testing.T) {
	const undefinedBytes = "\x81\x8d\x8f\x90\x9d\n"
	for _, padding := range []string{"", strings.Repeat("x\n", 50_000)} {
		fixture := newToolFixture(t, "f", padding+"a\xe7\xe3o\ncaf\xe9, 5 \x80\n"+undefinedBytes)
		line := strings.Count(padding, "\n") + 1
		fixture.assertContains(fixture.mustCall(NewReadFileTool(), readParams{Path: "f", StartLine: line}).Text, "\tação\n", "windows-1252 was assumed")
		fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "(?i)AÇÃO"}).Text, fmt.Sprintf("f:%d:ação\n", line), "windows-1252 was assumed")
		fixture.assertContains(fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "ação", NewText: "opção"}).Text, "windows-1252")
		fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: ", 5 €", NewText: "; 6 €"})
		fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "opção", NewText: "a → b"}, "windows-1252 cannot represent '→' (U+2192)")
		fixture.assertFileContents("f", padding+"op\xe7\xe3o\ncaf\xe9; 6 \x80\n"+undefinedBytes)
	}
}

func TestTrailBytesAreNotReplaced(t *testing.T) {
	const shiftJISText, metaTag = "\x95\\\x8e\xa6\ndir\\file\n", "<meta charset=\"shift_jis\">\n"
	mixedContent := "é\n" + strings.Repeat("x\n", 500) + shiftJISText
	fixture := newToolFixture(t, "f", shiftJISText, "declared.html", metaTag+shiftJISText, "mixed", mixedContent)
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{"f", `\`, "/", true}, "line 1 follows a non-ASCII byte", "Shift JIS")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{"mixed", `\`, "/", true}, "line 502 follows a non-ASCII byte")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: `dir\`, NewText: "dir/"})
	fixture.assertFileContents("f", "\x95\\\x8e\xa6\ndir/file\n")
	fixture.assertContains(fixture.mustReadFile("declared.html"), "表示", "shift_jis was assumed")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{"declared.html", `\`, "/", true})
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "declared.html", OldText: "dir", NewText: "한"}, "cannot represent")
	fixture.assertFileContents("declared.html", metaTag+"\x95\\\x8e\xa6\ndir/file\n")
}

func TestCarriageReturnLineEndingsArePreserved(t *testing.T) {
	fixture := newToolFixture(t, "f", "a\rb\rc\r")
	fixture.assertEqual(fixture.mustReadFile("f"), "1\ta\n2\tb\n3\tc\n")
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "^b$"}).Text, "f:2:b\n")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "a\nb", NewText: "a\nx\ny"})
	fixture.assertFileContents("f", "a\rx\ry\rc\r")
}

func TestConfusableFileNamesAreResolvedOrSuggested(t *testing.T) {
	for actual, requestedName := range map[string]string{
		"Shot 9.41\u202fAM.txt": "Shot 9.41 AM.txt", "my\u00a0dir/a": "my dir/a", "cafe\u0301/a": "caf\u00e9/a", "Ana’s": "Ana's", "a b": "a\u202fb",
	} {
		fixture := newToolFixture(t, actual, "one\n")
		fixture.assertEqual(fixture.mustReadFile(requestedName), "1\tone\n")
		fixture.mustCall(NewWriteFileTool(), writeParams{requestedName, "two\n"})
		fixture.assertFileContents(actual, "two\n")
	}
	fixture := newToolFixture(t, "x\u00a0y", "", "x\u202fy", "", "p q", "exact\n", "p\u00a0q", "", "Docs/Ana’s.md", "")
	fixture.assertEqual(fixture.mustReadFile("p q"), "1\texact\n")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "x y"}, "Did you mean x\u00a0y, x\u202fy?")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "Ana's.md"}, "Did you mean Docs/Ana’s.md?")
}

func buildNotebook(t *testing.T, source string) string {
	plotOutputJSON := `{"output_type":"display_data","data":{"image/png":"` + strings.Repeat("dfAA", 11_250) + `"}}`
	logJSON, err := json.Marshal(generateNumberedLines(500))
	if err != nil {
		t.Fatal(err)
	}
	return `{"cells":[{"cell_type":"code","outputs":[` + plotOutputJSON + "," + plotOutputJSON + "," + plotOutputJSON + `,{"text":` + string(logJSON) + `}],"source":` + source +
		`},{"cell_type":"markdown","source":"End"}],"metadata":{"name":"python3"}}`
}

func TestNotebookIsReadAndEditedByCell(t *testing.T) {
	fixture := newToolFixture(t, "n.ipynb", buildNotebook(t, `["df = load(\"a\")\n","plot(df)"]`))
	text := fixture.mustReadFile("n.ipynb")
	fixture.assertContains(text, "2\tdf = load(\"a\")\n", "7\t[image/png, 43 kB, not shown]\n", "24\tline 17\n25\t[483 more lines not shown; read with startLine=25]\n508\t--- cell 2: markdown ---")
	if len(text) > 1000 {
		t.Errorf("the result has %d bytes", len(text))
	}
	fixture.assertContains(fixture.mustCall(NewReadFileTool(), readParams{"n.ipynb", 25, 2}).Text, "25\tline 18\n26\tline 19\n[Shown")
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: `df|line 400`}).Text, "n.ipynb:2:df = load(\"a\")\nn.ipynb:3:plot(df)\nn.ipynb:407:line 400\n")

	fixture.assertCallFails(NewWriteFileTool(), writeParams{"n.ipynb", `{"cells":[]}`}, "would be lost")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "n.ipynb", OldText: "df", NewText: "x"}, "2 times", "in cell 1")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{"n.ipynb", "df", "frame", true})
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{"n.ipynb", "df", "frame", true}, "within one cell's source")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "n.ipynb", OldText: "\"a\")\nplot", NewText: "\"b\")\nshow"})
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "n.ipynb", OldText: `"python3"`, NewText: "julia"}, "valid notebook JSON")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "n.ipynb", OldText: `"python3"`, NewText: `"julia"`})
	fixture.assertFileContents("n.ipynb", strings.Replace(buildNotebook(t, `["frame = load(\"b\")\n","show(frame)"]`), "python3", "julia", 1))
}

func TestImageInACellSourceIsElidedAndPreserved(t *testing.T) {
	buildContent := func(name string) string {
		imageMarkdown := "![" + name + "](data:image/png;base64," + strings.Repeat("dfAA", 11_250) + ")"
		return `{"cells":[{"cell_type":"markdown","source":["` + imageMarkdown + `\n","` + imageMarkdown + `"]}]}`
	}
	fixture := newToolFixture(t, "n.ipynb", buildContent("df"))
	fixture.assertContains(fixture.mustReadFile("n.ipynb"), "3\t![df](data:image/png;base64,[43 kB, not shown])\n")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"n.ipynb", `{"cells":[]}`}, "would be lost")
	fixture.assertContains(fixture.mustCall(NewReplaceInFileTool(), replaceParams{"n.ipynb", "df", "frame", true}).Text, "2 matches")
	fixture.assertFileContents("n.ipynb", buildContent("frame"))
}

func TestNotebookWithoutOutputsCanBeRewritten(t *testing.T) {
	fixture := newToolFixture(t, "n.ipynb", `{"cells":[{"cell_type":"code","source":"a"}]}`, "conflict.ipynb", "<<<<<<< HEAD\n{\n")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"n.ipynb", `{"cells":[]}`}, "not read")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"n.ipynb", fixture.mustReadFile("n.ipynb")}, "valid notebook JSON")
	fixture.mustCall(NewWriteFileTool(), writeParams{"n.ipynb", `{"cells":[]}`})
	fixture.assertEqual(fixture.mustReadFile("conflict.ipynb"), "1\t<<<<<<< HEAD\n2\t{\n")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "conflict.ipynb", OldText: "<<<<<<< HEAD\n"})
	fixture.assertFileContents("conflict.ipynb", "{\n")
}

func TestPDFIsReadSearchedAndDownloaded(t *testing.T) {
	data, err := os.ReadFile("pdftext/testdata/reportlab.pdf")
	fixture := newToolFixture(t, "a.pdf", string(data))
	fixture.assertNoError(err)
	fixture.assertEqual(fixture.mustCall(NewReadFileTool(), readParams{"a.pdf", 2, 1}).Text, "2\tInvoice ação 42 € second column\n[Shown: lines 2-2 of 7. Continue at startLine=3.]\n")
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "form", Path: "a.pdf"}).Text, "a.pdf:4:inside a form\n")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"a.pdf", fixture.mustReadFile("a.pdf")}, "a.pdf")
	serverURL := fixture.startServer(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) })
	fixture.assertContains(fixture.mustCall(NewDownloadURLTool(), downloadParams{serverURL}).Text, "Invoice ação")
}

func TestDownloadWithoutACharsetIsDecoded(t *testing.T) {
	fixture := newToolFixture(t)
	for mediaType, body := range map[string]string{"text/html": strings.Repeat("<br>", 500) + "ação", "text/plain": "a\xe7\xe3o"} {
		serverURL := fixture.startServer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			_, _ = w.Write([]byte(body))
		})
		fixture.assertContains(fixture.mustCall(NewDownloadURLTool(), downloadParams{serverURL}).Text, "ação")
	}
}

func TestReplaceAllAllocatesLinearly(t *testing.T) {
	const lineCount = 1_500_000
	fixture := newToolFixture(t, "f", strings.Repeat("a\n", lineCount))
	var statsBefore, statsAfter runtime.MemStats
	runtime.ReadMemStats(&statsBefore)
	result := fixture.mustCall(NewReplaceInFileTool(), replaceParams{"f", "a", "b", true})
	runtime.ReadMemStats(&statsAfter)
	if allocatedBytes := statsAfter.TotalAlloc - statsBefore.TotalAlloc; allocatedBytes > 40<<20 {
		t.Errorf("editing 3 MB allocated %d MB", allocatedBytes>>20)
	}
	fixture.assertContains(result.Text, "Replaced 1500000 matches", "19, 20 and 1499980 more")
	fixture.assertContains(result.Diff.FormatUnified(), "too large to compare; this is its first part", "first of 1500000 matches", "-a\n")
	fixture.assertFileContents("f", strings.Repeat("b\n", lineCount))
}

func TestDiffOfAVeryLongLineShowsTheChange(t *testing.T) {
	padding := strings.Repeat("é", maxDiffBytes)
	fixture := newToolFixture(t, "f", padding+"old"+padding)
	diff := fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "old", NewText: "new"}).Diff
	fixture.assertContains(diff.FormatUnified(), "too large", "\n-…é", "éoldé", "énewé", "é…\n")
	if diff.CountBytes() > 1000 {
		t.Errorf("the diff has %d bytes", diff.CountBytes())
	}
	fixture.assertFileContents("f", padding+"new"+padding)
}

func TestDecomposedAccentsAreFound(t *testing.T) {
	fixture := newToolFixture(t, "f", "cafe\u0301 noir\ncaf\u00e9\ncafe\n")
	for _, query := range []string{"caf\u00e9", "(?i)^CAFE\u0301", "caf\u00e9+"} {
		fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: query}).Text, "f:1:cafe\u0301 noir\nf:2:caf\u00e9\n")
	}
	excerptErr, _ := errors.AsType[*FileExcerptError](fixture.mustFail(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "caf\u00e9 noir"}))
	fixture.assertContains(excerptErr.Excerpt, "combining accents")
}

func TestSecretsCannotBeMatched(t *testing.T) {
	const content = "url = https://ana:Zq81hunter2x@example.com/Zq\n"
	fixture := newToolFixture(t, "f", content)
	fixture.env.Redactor = secret.NewRedactor(secret.Sources{})
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "Zq81h"}).Text, "No matches.\n")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "Zq81h", NewText: "x"}, "is not in f")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "@example.com/Zq", NewText: "@example.org"})
	fixture.assertFileContents("f", "url = https://ana:Zq81hunter2x@example.org\n")
	if text := fixture.mustReadFile("f"); strings.Contains(text, "hunter2") {
		t.Errorf("the result contains the secret: %q", text)
	}
}

func TestInvalidByteDoesNotChangeTheEncodingOfUTF8(t *testing.T) {
	for _, header := range []string{"é\n\xff\n", "\xa9 2001\n" + strings.Repeat("x\n", 2000), "\x93q\x94\n"} {
		fixture := newToolFixture(t, "f", header+"café\n")
		line := strings.Count(header, "\n") + 1
		fixture.assertContains(fixture.mustReadFile("f"), "\uFFFD")
		fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "café"}).Text, fmt.Sprintf("f:%d:café\n", line))
		fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "café", NewText: "thé →"})
		fixture.assertFileContents("f", header+"thé →\n")
	}
}

func TestLegacyEncodingsAreNotDetectedAsUTF8(t *testing.T) {
	for _, content := range []string{"caf\xe9", "\x84Gru\xdf\x93 f\xfcr \xc4rzte\n", "\x83\x65\x83\x58\x83\x67\xe3\x81\x95\\\x8e\xa6\n"} {
		fixture := newToolFixture(t, "f", content)
		fixture.assertContains(fixture.mustReadFile("f"), "windows-1252 was assumed")
	}
}
