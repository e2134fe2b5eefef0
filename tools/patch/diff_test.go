package patch

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestComputeDiffTrimsCommonLinesOfLargeText(t *testing.T) {
	padding := strings.Repeat("a\n", maxComparedLines/2+1)
	for seed := range 10 {
		originalText := newTextGenerator().Example(seed)
		changedText := rapid.Custom(func(t *rapid.T) string { return drawEditedText(t, originalText) }).Example(seed)
		beforeText, afterText := padding+originalText, padding+changedText
		if seed%2 == 0 {
			beforeText, afterText = originalText+padding, changedText+padding
		}
		if actual, err := ComputeDiff("f", beforeText, afterText).Apply(beforeText); err != nil || actual != afterText {
			t.Errorf("seed %d: the diff does not produce the new text: %v", seed, err)
		}
	}
	if fileDiff := ComputeDiff("f", padding, strings.ToUpper(padding)); !fileDiff.IsLarge || fileDiff.Hunks != nil {
		t.Errorf("Large = %v with %d hunks", fileDiff.IsLarge, len(fileDiff.Hunks))
	}
}
