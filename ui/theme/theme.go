// Package theme defines the UI's colors. A theme keeps the terminal's default
// foreground and background and adds one accent color.
package theme

import (
	"cmp"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Theme is an immutable set of styles.
type Theme struct {
	Accent, Dim, Bold       Style
	Error, Warning, Success Style
	// Selected styles the cursor row and selections. Match styles search matches.
	Selected, Match Style
	// CurrentMatch styles the focused search match.
	CurrentMatch Style

	// Added and Removed style diff signs and line counts.
	Added, Removed Style
	// Diff backgrounds, applied under syntax styles. If the terminal's background
	// is unknown, the line styles are zero and the word styles use an attribute.
	AddedLine, RemovedLine, AddedWord, RemovedWord Style

	// Syntax sets only foregrounds and attributes.
	Syntax SyntaxStyles
	// AccentColor and CodeColor are Lip Gloss colors for Glamour, or "" for none.
	AccentColor, CodeColor string
}

// SyntaxStyles contains the styles for source code tokens.
type SyntaxStyles struct {
	Keyword, Type, Function, String, Number, Comment Style
}

// palette contains Lip Gloss colors; "" keeps the terminal's default.
type palette struct {
	accentColor, dimColor, red, yellow, green                          string
	selectionColor, matchColor                                         string
	addedLineColor, removedLineColor, addedWordColor, removedWordColor string
	keywordColor, typeColor, functionColor, stringColor, numberColor   string
}

// New returns the theme called name. An unknown name selects "terminal", which
// uses the 16 ANSI colors and works on any background.
func New(name string) *Theme {
	switch name {
	case "dark":
		return palette{
			accentColor: "#7aa2f7", dimColor: "#868c98", red: "#f47c7c", yellow: "#e0af68", green: "#8cc98a",
			selectionColor: "#33405e", matchColor: "#6b5518",
			addedLineColor: "#0c3a14", removedLineColor: "#48151a", addedWordColor: "#17752b", removedWordColor: "#8c252c",
			keywordColor: "#c099f0", typeColor: "#6cc7d0", functionColor: "#82aaff", stringColor: "#a9cf8a", numberColor: "#f0a878",
		}.buildTheme()
	case "light":
		return palette{
			accentColor: "#1f5fd0", dimColor: "#6e6e6e", red: "#c4242f", yellow: "#946200", green: "#1a7a37",
			selectionColor: "#d0def7", matchColor: "#ffe58a",
			addedLineColor: "#dcfbdc", removedLineColor: "#ffe0e0", addedWordColor: "#a4f2a8", removedWordColor: "#ffb6b6",
			keywordColor: "#8a3fc0", typeColor: "#0b7080", functionColor: "#1f55b8", stringColor: "#2d7020", numberColor: "#a84a08",
		}.buildTheme()
	case "plain":
		return palette{}.buildTheme()
	}
	return palette{
		accentColor: "6", red: "1", yellow: "3", green: "2",
		keywordColor: "5", typeColor: "6", functionColor: "4", stringColor: "2", numberColor: "3",
	}.buildTheme()
}

func (p palette) buildTheme() *Theme {
	baseStyle := lipgloss.NewStyle()
	boldStyle, underlineStyle, reverseStyle := newStyle(baseStyle.Bold(true)), newStyle(baseStyle.Underline(true)), baseStyle.Reverse(true)
	// The color "" produces the zero Style, so cmp.Or selects its fallback.
	newForeground := func(color string) Style { return newStyle(baseStyle.Foreground(lipgloss.Color(color))) }
	newBackground := func(color string) Style { return newStyle(baseStyle.Background(lipgloss.Color(color))) }
	redStyle, yellowStyle, greenStyle := newForeground(p.red), newForeground(p.yellow), newForeground(p.green)
	dimStyle := cmp.Or(newForeground(p.dimColor), newStyle(baseStyle.Faint(true)))
	return &Theme{
		Accent: cmp.Or(newForeground(p.accentColor), boldStyle), Dim: dimStyle, Bold: boldStyle,
		Error: cmp.Or(redStyle, boldStyle), Warning: cmp.Or(yellowStyle, boldStyle), Success: greenStyle, Added: greenStyle, Removed: redStyle,
		Selected:     cmp.Or(newBackground(p.selectionColor), newStyle(reverseStyle)),
		Match:        cmp.Or(newBackground(p.matchColor), newStyle(reverseStyle.Underline(true))),
		CurrentMatch: newStyle(reverseStyle.Bold(true)).WithOverlay(yellowStyle),
		AddedLine:    newBackground(p.addedLineColor), RemovedLine: newBackground(p.removedLineColor),
		AddedWord: cmp.Or(newBackground(p.addedWordColor), underlineStyle), RemovedWord: cmp.Or(newBackground(p.removedWordColor), underlineStyle),
		Syntax: SyntaxStyles{
			Keyword: cmp.Or(newForeground(p.keywordColor), boldStyle), Type: newForeground(p.typeColor), Function: newForeground(p.functionColor),
			String: newForeground(p.stringColor), Number: newForeground(p.numberColor), Comment: dimStyle,
		},
		AccentColor: p.accentColor, CodeColor: p.typeColor,
	}
}

// Style is a pair of SGR sequences that enable and disable text attributes.
// Close resets only what Open set, so a foreground style can be nested in a
// background style. The zero Style changes nothing.
type Style struct{ Open, Close string }

// newStyle precomputes the SGR sequences for the properties that themes use.
func newStyle(style lipgloss.Style) Style {
	var enableSequence, disableSequence ansi.Style
	if style.GetBold() {
		enableSequence, disableSequence = enableSequence.Bold(), disableSequence.Normal()
	}
	if style.GetFaint() {
		enableSequence, disableSequence = enableSequence.Faint(), disableSequence.Normal()
	}
	if style.GetUnderline() {
		enableSequence, disableSequence = enableSequence.Underline(true), disableSequence.Underline(false)
	}
	if style.GetReverse() {
		enableSequence, disableSequence = enableSequence.Reverse(true), disableSequence.Reverse(false)
	}
	if color := style.GetForeground(); color != (lipgloss.NoColor{}) {
		enableSequence, disableSequence = enableSequence.ForegroundColor(color), disableSequence.ForegroundColor(nil)
	}
	if color := style.GetBackground(); color != (lipgloss.NoColor{}) {
		enableSequence, disableSequence = enableSequence.BackgroundColor(color), disableSequence.BackgroundColor(nil)
	}
	if len(enableSequence) == 0 {
		return Style{}
	}
	return Style{enableSequence.String(), disableSequence.String()}
}

// Render returns text, which must be a single row, in this style.
func (s Style) Render(text string) string {
	if text == "" {
		return ""
	}
	return s.Open + text + s.Close
}

// RenderAll applies Render to each of rows, in place.
func (s Style) RenderAll(rows []string) []string {
	for index, row := range rows {
		rows[index] = s.Render(row)
	}
	return rows
}

// WithOverlay returns the style that applies overlay on top of s.
func (s Style) WithOverlay(overlay Style) Style {
	return Style{s.Open + overlay.Open, overlay.Close + s.Close}
}
