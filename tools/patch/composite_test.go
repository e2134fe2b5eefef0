package patch

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestCompositeDiffReconstructsAllVersions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		oldText := newTextGenerator().Draw(t, "first")
		middleText := drawEditedText(t, oldText)
		newText := drawEditedText(t, middleText)
		composite, err := ComposeDiffs(ComputeDiff("f", oldText, middleText), ComputeDiff("f", middleText, newText))
		if err != nil {
			t.Fatal(err)
		}
		allLines := composite.SelectLines(func(NumberedLine) bool { return true })
		appliedText, _ := composite.Apply(oldText)
		appliedMiddleText, _ := composite.ApplyToMiddle(middleText, allLines)
		revertedMiddleText, _ := composite.RevertInMiddle(middleText, allLines)
		unchangedText, _ := composite.ApplyToMiddle(middleText, composite.FirstDiffLines)
		if actual, expected := []string{appliedText, appliedMiddleText, revertedMiddleText, unchangedText}, []string{newText, newText, oldText, middleText}; !reflect.DeepEqual(actual, expected) {
			t.Fatalf("actual   %q\nexpected %q", actual, expected)
		}
	})
}
