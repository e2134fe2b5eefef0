package patch

import (
	"testing"

	"pgregory.net/rapid"
)

func TestParseRoundTripsFormatUnified(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		beforeText := newTextGenerator().Draw(t, "before")
		path := rapid.SampledFrom([]string{"f", "a b/c", "señal uno.txt", "tab\t\"quote\"\n"}).Draw(t, "path")
		fileDiff := ComputeDiff(path, beforeText, drawEditedText(t, beforeText))
		fileDiffs, err := Parse(fileDiff.FormatUnified())
		if err != nil || len(fileDiffs) != 1 || fileDiffs[0].FormatUnified() != fileDiff.FormatUnified() || fileDiffs[0].Path != path {
			t.Fatalf("%v, %+v", err, fileDiffs)
		}
	})
}

func TestParseRejectsMalformedDiff(t *testing.T) {
	for _, text := range []string{"junk\n", "diff --git a/f b/f\n@@ -1,2 +1,2 @@\n a\n", "diff --git a/f b/f\n@@ -x +1 @@\n"} {
		if fileDiffs, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %+v, expected an error", text, fileDiffs)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(ComputeDiff("f", "a\nb\n", "a\nc").FormatUnified())
	f.Add("diff --git a/f b/g\nsimilarity index 90%\nrename from f\nrename to \"\\303\"\nindex 1..2 100644\n")
	f.Add("diff --git a/f b/f\ndeleted file mode 100644\n@@ -1 +0,0 @@\n-a\ndiff --git a/f b/f\nnew file mode 120000\n@@ -0,0 +1 @@\n+b\n")
	f.Fuzz(func(t *testing.T, text string) {
		fileDiffs, _ := Parse(text)
		for _, fileDiff := range fileDiffs {
			_, _ = fileDiff.Apply("a\nb\n")
			if _, err := Parse(fileDiff.FormatUnified()); err != nil && !fileDiff.IsBinary && fileDiff.Path != "" {
				t.Errorf("%v in\n%s", err, fileDiff.FormatUnified())
			}
		}
	})
}
