package patch

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

// newTextGenerator generates texts of few distinct lines, so that they have
// many lines in common.
func newTextGenerator() *rapid.Generator[string] {
	line := rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "}\n", "\n", "a\r\n", "-- x\n", "\xff\n", "d"})
	return rapid.Map(rapid.SliceOfN(line, 0, 300), func(lines []string) string { return strings.Join(lines, "") })
}

// drawEditedText draws a text that differs from baseText by up to four edits.
func drawEditedText(t *rapid.T, baseText string) string {
	lines := splitLines(baseText)
	for range rapid.IntRange(0, 4).Draw(t, "edits") {
		startIndex := rapid.IntRange(0, len(lines)).Draw(t, "from")
		endIndex := min(startIndex+rapid.IntRange(0, 3).Draw(t, "deletedCount"), len(lines))
		lines = append(append(lines[:startIndex:startIndex], newTextGenerator().Draw(t, "new")), lines[endIndex:]...)
	}
	return strings.Join(lines, "")
}

func generateLines(lineCount int, formatLine func(i int) string) string {
	var builder strings.Builder
	for i := range lineCount {
		builder.WriteString(formatLine(i) + "\n")
	}
	return builder.String()
}

func TestComputedDiffAppliesAndReverts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		beforeText := strings.Repeat(newTextGenerator().Draw(t, "before"), rapid.IntRange(1, 20).Draw(t, "repeatCount"))
		afterText := strings.Repeat(drawEditedText(t, beforeText), rapid.IntRange(1, 2).Draw(t, "repeatCount"))
		fileDiff := ComputeDiff("f", beforeText, afterText)
		if actual, err := fileDiff.Apply(beforeText); err != nil || actual != afterText {
			t.Fatalf("Apply = %q, %v", actual, err)
		}
		if actual, err := fileDiff.Revert(afterText, fileDiff.SelectLines(func(NumberedLine) bool { return true })); err != nil || actual != beforeText {
			t.Fatalf("Revert = %q, %v", actual, err)
		}
		widenedDiff, err := fileDiff.ResizeContext(afterText, 50)
		if narrowedDiff, _ := widenedDiff.ResizeContext(afterText, ContextLines); err != nil || !reflect.DeepEqual(narrowedDiff, fileDiff) {
			t.Fatalf("ResizeContext does not round-trip: %v\n%s", err, narrowedDiff.FormatUnified())
		}
	})
}

func TestFilterHunksSplitsDiff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		beforeText := generateLines(80, func(i int) string { return fmt.Sprint(i) })
		afterText := drawEditedText(t, beforeText)
		fileDiff := ComputeDiff("f", beforeText, afterText)
		isSelected := rapid.SliceOfN(rapid.Bool(), len(fileDiff.Hunks), len(fileDiff.Hunks)).Draw(t, "isSelected")
		filteredDiff := fileDiff.FilterHunks(isSelected)
		actual, err := filteredDiff.Apply(beforeText)
		expected, _ := fileDiff.Revert(afterText, fileDiff.SelectLines(func(line NumberedLine) bool { return !isSelected[line.HunkIndex] }))
		if err != nil || actual != expected {
			t.Fatalf("got %q, %v; expected %q", actual, err, expected)
		}
		for line := range filteredDiff.NumberedLines() {
			if line.Op.IsInNew() && splitLines(actual)[line.NewNumber-1] != line.Text {
				t.Fatalf("line %d is not %q", line.NewNumber, line.Text)
			}
		}
	})
}

func TestComputeDiffIsNearMinimalWithManyChanges(t *testing.T) {
	for name, formatLine := range map[string]func(int) string{
		"distinct lines": func(i int) string { return fmt.Sprint(i) },
		"repeated lines": func(i int) string { return fmt.Sprint(i % 7) },
	} {
		afterText := generateLines(5000, func(i int) string {
			if i%10 == 0 {
				return "changed"
			}
			return formatLine(i)
		})
		if addedCount, removedCount := ComputeDiff("f", generateLines(5000, formatLine), afterText).CountChanges(); addedCount > 550 || removedCount > 550 {
			t.Errorf("%s: +%d -%d for 500 changed lines", name, addedCount, removedCount)
		}
	}
}

func TestFormatUnified(t *testing.T) {
	for _, testCase := range []struct{ beforeText, afterText, expected string }{
		{"", "a", "new file mode 100644\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n"},
		{"a\x00", "b", "Binary files a/f and b/f differ\n"},
		{"func f\n 1\n 2\n 3\n 4\n", "func f\n 1\n 2\n 3\n", "--- a/f\n+++ b/f\n@@ -2,4 +2,3 @@ func f\n  1\n  2\n  3\n- 4\n"},
		{"/**\n * b\n", "/**\n * a\n\n/**\n * b\n", "--- a/f\n+++ b/f\n@@ -1,2 +1,5 @@\n+/**\n+ * a\n+\n /**\n  * b\n"},
	} {
		if actual := ComputeDiff("f", testCase.beforeText, testCase.afterText).FormatUnified(); actual != "diff --git a/f b/f\n"+testCase.expected {
			t.Errorf("%q to %q:\n%s", testCase.beforeText, testCase.afterText, actual)
		}
	}
}

func TestApplyRejectsMismatchedText(t *testing.T) {
	fileDiff := ComputeDiff("f", "a\nb", "a\nc")
	for _, text := range []string{"", "a\n", "x\na\nb", "a\nbb", "a\r\nb"} {
		if _, err := fileDiff.Apply(text); !errors.Is(err, ErrMismatch) {
			t.Errorf("Apply(%q): %v", text, err)
		}
	}
}

func TestRevertAddsMissingLineEnding(t *testing.T) {
	fileDiff := ComputeDiff("f", "a\r\nb", "a\r\nc")
	if actual, _ := fileDiff.Revert("a\r\nc", LineSelection{true, false}); actual != "a\r\nb\r\nc" {
		t.Errorf("got %q", actual)
	}
}

func TestMerge(t *testing.T) {
	const baseText, conflictResult = "a\nb\nc\nd\n", "conflict"
	for _, testCase := range []struct{ ourText, theirText, expected string }{
		{"A\nb\nc\nd\n", "a\nb\nc\nD", "A\nb\nc\nD"},
		{"A\nb\nc\nd\n", "a\nB\nc\nd\n", "A\nB\nc\nd\n"},
		{"A\nb\nc\nd\n", "A\nb\nd\n", "A\nb\nd\n"},
		{"A\nb\nc\nd\n", "X\nb\nc\nd\n", conflictResult},
		{"a\nx\nb\nc\nd\n", "a\ny\nb\nc\nd\n", conflictResult},
		{"a\nd\n", "a\nb\nx\nc\nd\n", conflictResult},
		{"a\nb\nc\nd", "a\nb\nc\nd\ne\n", conflictResult},
		{"\x00\nb\nc\nd\n", "a\nb\nc\nD\n", conflictResult},
		{baseText, "\x00", "\x00"},
	} {
		for _, sides := range [][2]string{{testCase.ourText, testCase.theirText}, {testCase.theirText, testCase.ourText}} {
			actual, ok := Merge(baseText, sides[0], sides[1])
			if !ok {
				actual = conflictResult
			}
			if actual != testCase.expected {
				t.Errorf("Merge of %q = %q, expected %q", sides, actual, testCase.expected)
			}
		}
	}
}

func TestMergeKeepsChangesOutsideConflict(t *testing.T) {
	if actual, isClean := Merge("a\nb\nc\nd\n", "ours\nb\nc\nD\n", "theirs\nb\nc\nd\n"); actual != "theirs\nb\nc\nD\n" || isClean {
		t.Errorf("got %q, %v", actual, isClean)
	}
}

func TestFileRoundTripsThroughJSON(t *testing.T) {
	fileDiff := ComputeDiff("f", "a\nb\n", "a\nc")
	data, _ := json.Marshal(fileDiff)
	var decodedFile File
	if err := json.Unmarshal(data, &decodedFile); err != nil || !reflect.DeepEqual(decodedFile, fileDiff) || !strings.Contains(string(data), `[" a\n","-b\n","+c"]`) {
		t.Errorf("%s: %v", data, err)
	}
	if json.Unmarshal([]byte(`""`), new(Line)) == nil {
		t.Error("a line without an Op was accepted")
	}
}

func BenchmarkComputeDiff(b *testing.B) {
	for _, lineCount := range []int{10_000, 100_000} {
		for _, distinctCount := range []int{lineCount, 7} {
			beforeText := generateLines(lineCount, func(i int) string { return fmt.Sprint("line ", i%distinctCount) })
			afterText := generateLines(lineCount, func(i int) string { return fmt.Sprint("line ", i%distinctCount, strings.Repeat("!", i%10/9)) })
			b.Run(fmt.Sprintf("lines=%d/distinct=%d", lineCount, distinctCount), func(b *testing.B) {
				for b.Loop() {
					ComputeDiff("f", beforeText, afterText)
				}
			})
		}
	}
}
