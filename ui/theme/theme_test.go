package theme

import (
	"fmt"
	"image/color"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestRenderHintsDropsWholePairs(t *testing.T) {
	for width, expected := range map[int]string{0: "", 5: "", 6: "y once", 15: "y once", 16: "y once  n reject"} {
		if actual := ansi.Strip(New("dark").RenderHints(width, "y", "once", "n", "reject")); actual != expected {
			t.Errorf("width %d: actual %q, expected %q", width, actual, expected)
		}
	}
}

func TestForegroundStyleResetsOnlyForeground(t *testing.T) {
	if actual := New("dark").Syntax.Keyword.Close; actual != "\x1b[39m" {
		t.Errorf("actual %q", actual)
	}
}

func TestUnknownNameReturnsTerminalTheme(t *testing.T) {
	th := New("sepia")
	if *th != *New("terminal") || th.Error.Open != "\x1b[31m" || th.AddedLine != (Style{}) {
		t.Errorf("actual %#v", th)
	}
}

func TestPlainThemeHasNoColor(t *testing.T) {
	themeText := fmt.Sprint(*New("plain"))
	for _, sequence := range []string{"[38", "[39", "[48", "[49"} {
		if strings.Contains(themeText, sequence) {
			t.Errorf("the plain theme contains color sequence %q", sequence)
		}
	}
}

func TestDiffBackgroundsStayDistinctIn256Colors(t *testing.T) {
	for _, name := range []string{"dark", "light"} {
		th := New(name)
		usedIndexes := map[ansi.IndexedColor]bool{}
		for i, style := range []Style{th.AddedLine, th.AddedWord, th.RemovedLine, th.RemovedWord} {
			rgba := color.RGBA{A: 255}
			if _, err := fmt.Sscanf(style.Open, "\x1b[48;2;%d;%d;%dm", &rgba.R, &rgba.G, &rgba.B); err != nil {
				t.Fatal(err)
			}
			index := ansi.Convert256(rgba)
			r, g, _, _ := index.RGBA()
			if isAdded := i < 2; usedIndexes[index] || r == g || isAdded != (g > r) {
				t.Errorf("%s: %v maps to color %d", name, rgba, index)
			}
			usedIndexes[index] = true
		}
	}
}
