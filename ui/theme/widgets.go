package theme

import (
	"fmt"
	"strings"
	"time"

	"gantry/ui/termtext"
)

// RenderHints returns a row of key hints. pairs alternates keys and labels;
// trailing pairs that do not fit in width are dropped.
func (t *Theme) RenderHints(width int, pairs ...string) string {
	var builder strings.Builder
	for separator := ""; len(pairs) >= 2; separator, pairs = "  ", pairs[2:] {
		hint := separator + t.Accent.Render(pairs[0]) + " " + t.Dim.Render(pairs[1])
		if width -= termtext.Width(hint); width < 0 {
			break
		}
		builder.WriteString(hint)
	}
	return builder.String()
}

// RenderRule returns a horizontal rule of width cells. It includes label, which
// may be styled, unless the rule is too short.
func (t *Theme) RenderRule(width int, label string) string {
	if label == "" || width < 8 {
		return t.Dim.Render(strings.Repeat("─", max(width, 0)))
	}
	label = termtext.Truncate(label, width-5)
	return t.Dim.Render("──") + " " + label + " " + t.Dim.Render(strings.Repeat("─", width-4-termtext.Width(label)))
}

// RenderLineCounts returns the added and removed line counts, omitting zeros.
func (t *Theme) RenderLineCounts(addedCount, removedCount int) string {
	var parts []string
	if addedCount > 0 {
		parts = append(parts, t.Added.Render(fmt.Sprint("+", addedCount)))
	}
	if removedCount > 0 {
		parts = append(parts, t.Removed.Render(fmt.Sprint("-", removedCount)))
	}
	return strings.Join(parts, " ")
}

// SpinnerInterval is the duration of one spinner frame.
const SpinnerInterval = 200 * time.Millisecond

// SpinnerFrame returns the frame to display after elapsedTime.
func SpinnerFrame(elapsedTime time.Duration) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[int(elapsedTime/SpinnerInterval)%len(frames)])
}
