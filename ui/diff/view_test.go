package diff

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"gantry/tools/patch"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func newTestView(oldText, newText string) *View {
	return New(theme.New("dark"), patch.ComputeDiff("f.go", oldText, newText))
}

func renderPlainText(v *View, width int) string {
	var out strings.Builder
	for _, row := range v.RenderRows(width, 0, v.Height(width)) {
		out.WriteString(strings.TrimRight(ansi.Strip(row), " ") + "\n")
	}
	return out.String()
}

func assertRendered(t *testing.T, v *View, width int, expected string) {
	t.Helper()
	if actual := renderPlainText(v, width); actual != expected[1:] {
		t.Errorf("actual\n%sexpected%s", actual, expected)
	}
}

func TestUnifiedLayoutWrapsAndNumbersLines(t *testing.T) {
	assertRendered(t, newTestView("a\n\tb\n", "a\n\tone two three four five"), 24, `
@@ -1,2 +1,2 @@
  1   a
  2 -     b
  2 +     one two three
    + four five
    \ no newline at end…
`)
}

func TestSideBySideWithOverlay(t *testing.T) {
	v := newTestView("a\nb\n", "a\nc\nd\n")
	v.SetSideBySide(true)
	v.SetOverlay(Overlay{CursorEntry: 2, SelectionStart: 2, SelectionEnd: 3, IsRangeActive: true, StagedLines: patch.LineSelection{false, true}})
	v.SetAnnotations(map[int][]string{3: {"why?"}})
	assertRendered(t, v, 42, `
  @@ -1,2 +1,3 @@
    1   a            │   1   a
▶   2 - b            │●  2 + c
▌                    │   3 + d
▌     » why?
`)
}

func TestInvisibleCharactersAreEscaped(t *testing.T) {
	for _, test := range []struct{ oldText, newText, expected string }{
		{"a\r\nb\r\n", "a\r\nc\r\n", "  2 - b\n  2 + c\n"},
		{"a\r\nb\r\n", "a\r\nb\n", "  1   a\n  2 - b␍\n  2 + b\n"},
		{"\uFEFFa\n", "\uFEFFa\n\x1b[2Jb\rc\xff\u202e\n", "  1   a\n  2 + ␛[2Jb␍c\\xff<U+202E>\n"},
		{"\ta\n", "    a\n", "  1 - →   a\n  1 +     a\n"},
		{"a", "\x00", "binary file\n"},
	} {
		if actual := renderPlainText(newTestView(test.oldText, test.newText), 40); !strings.HasSuffix(actual, test.expected) {
			t.Errorf("%q to %q:\n%s", test.oldText, test.newText, actual)
		}
	}
}

func TestHunkSelectionCheckboxes(t *testing.T) {
	unchangedLines := strings.Repeat("x\n", 9)
	v := newTestView("a\n"+unchangedLines+"b\n", "c\n"+unchangedLines+"d\n")
	v.SetHunkSelection([]bool{true, false}, 1)
	rows := strings.Split(renderPlainText(v, 40), "\n")
	if !strings.HasPrefix(rows[0], "  [x] @@") || !strings.HasPrefix(rows[v.HunkStartRow(40, 1)], "▶ [ ] @@") {
		t.Errorf("actual %q", rows)
	}
}

func TestWordAndSyntaxHighlighting(t *testing.T) {
	v := newTestView("return old + 1\n", "return fresh + 1\n")
	row, th := v.RenderRows(40, 2, 1)[0], v.theme
	if !strings.Contains(row, th.AddedWord.Render("fresh")) || !strings.Contains(row, th.Syntax.Keyword.Render("return")) {
		t.Errorf("actual %q", row)
	}
}

func TestOverlayDefersHighlightingToJob(t *testing.T) {
	v := newTestView("", strings.Repeat("func f() {\n\treturn\n}\n\n", 200))
	v.SetOverlay(Overlay{})
	countHighlightedLines := func() int {
		return strings.Count(strings.Join(v.RenderRows(40, 301, 400), ""), v.theme.Syntax.Keyword.Render("return"))
	}
	initialCount := countHighlightedLines()
	v.NewHighlightJob(40, 301, 400)()
	if initialCount != 0 || countHighlightedLines() != 100 || v.NewHighlightJob(40, 301, 400) != nil {
		t.Errorf("%d highlighted before the job, %d after", initialCount, countHighlightedLines())
	}
}

func TestPartialRenderMatchesFullRender(t *testing.T) {
	fragmentGenerator := rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\t", "word ", "世界", "e\u0301", "\x1b]0;x\a", "\xff", `"`, "/*"})
	text := rapid.Map(rapid.SliceOfN(fragmentGenerator, 0, 80), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		oldText, newText, isSideBySide := text.Draw(t, "before"), text.Draw(t, "after"), rapid.Bool().Draw(t, "split")
		fullView, partialView, width := newTestView(oldText, newText), newTestView(oldText, newText), rapid.IntRange(0, 60).Draw(t, "width")
		fullView.SetSideBySide(isSideBySide)
		partialView.SetSideBySide(isSideBySide)
		rows := fullView.RenderRows(width, 0, 1<<20)
		startRow := rapid.IntRange(0, len(rows)).Draw(t, "from")
		if len(rows) != fullView.Height(width) || !slices.Equal(partialView.RenderRows(width, startRow, 3), rows[startRow:min(startRow+3, len(rows))]) {
			t.Fatalf("rows from %d differ", startRow)
		}
		for _, row := range rows {
			if termtext.Width(row) > width || strings.Contains(row, "\x1b]") || strings.ContainsAny(row, "\r\n\t\a") {
				t.Fatalf("row %q", row)
			}
		}
	})
}

func BenchmarkFirstRows(b *testing.B) {
	for _, lineCount := range []int{100, 10_000, 100_000} {
		file := patch.ComputeDiff("f.go", "", strings.Repeat("\tresult := compute(input, 42) // why\n", lineCount))
		b.Run(fmt.Sprint(lineCount), func(b *testing.B) {
			for b.Loop() {
				New(theme.New("dark"), file).RenderRows(100, 0, 40)
			}
		})
	}
}
