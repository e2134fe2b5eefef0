package pdftext

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	RunWorkerIfRequested()
	os.Exit(m.Run())
}

func TestExtractSupportsSeveralProducers(t *testing.T) {
	const ghostscriptText = "--- page 1 of 1 ---\nThe office in PATTERN, reverse\nSecond line\n"
	for name, expected := range map[string]string{
		"ghostscript": ghostscriptText,
		"version2":    ghostscriptText,
		"typst":       "--- page 1 of 1 ---\nThe office ação.\nSecond line\n",
		"reportlab": "--- page 1 of 2 ---\nInvoice ação 42 € second column\nafter image\ninside a form\n[field \"who\": Ana]\n" +
			"--- page 2 of 2 ---\n[This page has no text. It may be a scanned image.]\n",
		"scan":      "the PDF has no extractable text; it may consist of scanned images; try a command",
		"encrypted": "the PDF is encrypted",
	} {
		data, err := os.ReadFile("testdata/" + name + ".pdf")
		if err != nil {
			t.Fatal(err)
		}
		if actual := extractTextOrError(t, string(data)); !strings.HasPrefix(actual, expected) {
			t.Errorf("%s: got %q, expected %q", name, actual, expected)
		}
	}
}

func extractTextOrError(t *testing.T, document string) string {
	text, err := ExtractText(t.Context(), strings.NewReader(document))
	if err != nil {
		return err.Error()
	}
	return text
}

// buildPDF returns a PDF that contains objects, numbered from 2 (object 1 is
// the catalog). The first of objects is the root of the page tree.
func buildPDF(objects ...string) string {
	document := "%PDF-1.4\n"
	xref := fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+2)
	for index, object := range append([]string{"<</Type/Catalog/Pages 2 0 R>>"}, objects...) {
		xref += fmt.Sprintf("%010d 00000 n \n", len(document))
		document += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", index+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", document, xref, len(objects)+2, len(document))
}

func buildStream(entries, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", entries, len(content), content)
}

func buildPage(font, content string, extraObjects ...string) string {
	return buildPDF(append([]string{
		"<</Type/Pages/Count 1/Kids[3 0 R]>>",
		"<</Type/Page/Contents 4 0 R/Resources<</XObject<</X 5 0 R>>/Font<</F<<" + font + ">>>>>>>>",
		buildStream("", "BT /F 10 Tf "+content),
	}, extraObjects...)...)
}

func TestExtractHandlesUnusualDocuments(t *testing.T) {
	for name, testCase := range map[string]struct{ document, expected string }{
		"escapes":          {buildPage("", `(a\(b\)\101 (c)) Tj <4 14> Tj`), "\na(b)A (c)A@\n"},
		"word gaps":        {buildPage("", `[(ke) 20 (rn) -300 (word)] TJ 12 TL (next) '`), "\nkern word\nnext\n"},
		"glyph names":      {buildPage("/Encoding<</Differences[1/ccedilla/f_i/uni20AC/g7]>>", `(\1\2\3\4) Tj`), "\nçfi€\uFFFD\n[\uFFFD stands"},
		"font program":     {buildPage("/FontDescriptor<</FontFile 5 0 R>>", `(\14:) Tj`, buildStream("", "dup 12 /fi put dup 58 /period put")), "\nfi.\n"},
		"unmapped glyphs":  {buildPage("/Subtype/Type0/Encoding/Identity-H", `<0041> Tj`), "no extractable text"},
		"recursive form":   {buildPage("", `(a) Tj /X Do`, buildStream("/Subtype/Form", "/X Do")), "\na\n[This page is incomplete: form XObjects"},
		"unknown filter":   {buildPage("", `/X Do`, buildStream("/Subtype/Form/Filter/Other", "a")), "unknown filter"},
		"cyclic page tree": {buildPDF("<</Type/Pages/Count 1/Kids[2 0 R]>>"), "levels deep"},
		"deep nesting":     {buildPDF(strings.Repeat("[", 2_000_000)), "PDF"},
		"padding":          {buildPage("", "(a) Tj") + strings.Repeat("\x00", 500), "\na\n"},
		"truncated":        {buildPage("", "(a) Tj")[:200], "corrupt"},
	} {
		if actual := extractTextOrError(t, testCase.document); !strings.Contains(actual, testCase.expected) {
			t.Errorf("%s: got %q, expected %q in it", name, actual, testCase.expected)
		}
	}
}

func FuzzParseOperations(f *testing.F) {
	f.Add("BT /F#31 1 Tf [(a\\1\\\n) -5 <4>] TJ % x\nBI /W 1 ID (\xff EI Q 1 beginbfrange <00> <02> [<41>] endbfrange")
	f.Fuzz(func(t *testing.T, content string) {
		pageInterpreter := newInterpreter(nil)
		pageInterpreter.font = &font{bytesPerCode: 1, textsByCode: map[int]string{}}
		tokenCount := 0
		for operator, operands := range parseOperations([]byte(content)) {
			tokenCount += 1 + len(operands)
			pageInterpreter.font.executeCMapOperator(operator, operands)
			pageInterpreter.executeOperator(operator, operands)
		}
		if tokenCount > len(content) {
			t.Errorf("%d tokens from %d bytes", tokenCount, len(content))
		}
	})
}
