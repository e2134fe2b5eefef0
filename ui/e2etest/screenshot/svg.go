package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"image/color"
	"strings"

	"charm.land/cvt"
	uv "github.com/charmbracelet/ultraviolet"
)

// Grid dimensions in pixels. Most monospaced glyphs are 0.6 em wide.
const (
	fontSize, cellWidth, cellHeight, baselineOffset = 15, 9, 21, 15
	marginPixels                                    = 20

	foregroundColor, backgroundColor = "#d4d8e0", "#16181d"
	fontFamilies                     = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace"
)

// textRun is a range of cells in one row with one style.
type textRun struct {
	x, y, width int
	text        string
	style       uv.Style
}

// renderSVG converts a styled screen to SVG without scripts or embedded fonts.
func renderSVG(screen string, width int) []byte {
	height := strings.Count(screen, "\n") + 1
	emulator := cvt.NewEmulator(width, height)
	_, _ = emulator.WriteString(strings.ReplaceAll(screen, "\n", "\r\n")) // fails only after Close
	var backgroundElements, textElements bytes.Buffer
	for y := range height {
		for _, r := range splitRuns(emulator, y) {
			r.writeSVG(&backgroundElements, &textElements)
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>gantry shows the diff of an edit and requests approval</title>
<rect width="%[1]d" height="%[2]d" rx="10" fill="%s"/>
<g transform="translate(%[4]d %[4]d)" font-family="%s" font-size="%d" style="font-variant-ligatures: none">
<g shape-rendering="crispEdges">
%s</g>
%s</g>
</svg>
`, width*cellWidth+2*marginPixels, height*cellHeight+2*marginPixels, backgroundColor, marginPixels, fontFamilies, fontSize, &backgroundElements, &textElements)
}

// splitRuns splits row y into words, spaces and rules. Each is positioned
// separately, so columns align in any font.
func splitRuns(emulator *cvt.Emulator, y int) (runs []textRun) {
	canJoinCells := func(previousText, nextText string) bool {
		isPrintableASCII := func(s string) bool { return s[0] > ' ' && s[0] <= '~' }
		return isPrintableASCII(previousText) && isPrintableASCII(nextText) || (nextText == " " || nextText == "─") && strings.HasPrefix(previousText, nextText)
	}
	for x := range emulator.Width() {
		cell := emulator.CellAt(x, y)
		if cell == nil || cell.Content == "" {
			continue
		}
		if lastIndex := len(runs) - 1; lastIndex >= 0 && runs[lastIndex].style.Equal(&cell.Style) && canJoinCells(runs[lastIndex].text, cell.Content) {
			runs[lastIndex].text += cell.Content
			runs[lastIndex].width += cell.Width
		} else {
			runs = append(runs, textRun{x, y, cell.Width, cell.Content, cell.Style})
		}
	}
	return runs
}

func (r textRun) writeSVG(backgroundElements, textElements *bytes.Buffer) {
	x, y, width := r.x*cellWidth, r.y*cellHeight, r.width*cellWidth
	textColor, fillColor := cmp.Or(formatHexColor(r.style.Fg), foregroundColor), cmp.Or(formatHexColor(r.style.Bg), backgroundColor)
	if r.style.Attrs&uv.AttrReverse != 0 {
		textColor, fillColor = fillColor, textColor
	}
	writeRect := func(x, y, width, height int, fill string) {
		fmt.Fprintf(backgroundElements, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, width, height, fill)
	}
	if fillColor != backgroundColor {
		writeRect(x, y, width, cellHeight, fillColor)
	}
	switch {
	case r.text[0] == ' ':
	case strings.HasPrefix(r.text, "─"): // box-drawing glyphs would leave gaps
		writeRect(x, y+cellHeight/2, width, 1, textColor)
	case r.text == "│":
		writeRect(x+cellWidth/2, y, 1, cellHeight, textColor)
	default:
		fmt.Fprintf(textElements, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`+"\n", x, y+baselineOffset, width, textColor, r.formatAttributes(), html.EscapeString(r.text))
	}
}

func (r textRun) formatAttributes() (text string) {
	if r.style.Attrs&uv.AttrBold != 0 {
		text += ` font-weight="bold"`
	}
	if r.style.Attrs&uv.AttrItalic != 0 {
		text += ` font-style="italic"`
	}
	if r.style.Attrs&uv.AttrFaint != 0 {
		text += ` opacity="0.6"`
	}
	if r.style.Underline != uv.UnderlineNone {
		text += ` text-decoration="underline"`
	}
	return text
}

func formatHexColor(c color.Color) string {
	if c == nil {
		return ""
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
