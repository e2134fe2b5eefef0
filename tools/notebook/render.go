package notebook

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gantry/tools/textfmt"

	"gantry/tools/lazyregexp"
)

// A cell's output is collapsed beyond these limits.
const (
	maxOutputLines = 20
	maxOutputBytes = 2000
)

// View is a notebook as text.
type View struct {
	Text string
	// CollapsedRanges maps the first line of each collapsed range to its last (1-based).
	CollapsedRanges map[int]int
	// IsLossless means that Text omits no output, image, attachment or cell metadata.
	IsLossless bool
}

type renderer struct {
	text            strings.Builder
	lineCount       int
	collapsedRanges map[int]int
}

// RenderView returns the sources and text outputs, with placeholders for other
// media. It applies redactText to each output before it splits long lines.
func (n *Notebook) RenderView(redactText func(string) string) View {
	r := &renderer{collapsedRanges: map[int]int{}}
	isLossless := true
	for index, c := range n.root.Cells {
		source := elidePayloads(c.Source.text)
		r.writeLines(fmt.Sprintf("--- cell %d: %s ---\n%s", index+1, c.Type, source))
		var outputs strings.Builder
		for _, name := range slices.Sorted(maps.Keys(c.Attachments)) {
			fmt.Fprintf(&outputs, "[attachment %q, not shown]\n", name)
		}
		for _, o := range c.Outputs {
			outputs.WriteString(terminateLine(o.renderText()))
		}
		r.writeSection("output", redactText(elidePayloads(outputs.String())))
		isLossless = isLossless && source == c.Source.text && len(c.Outputs)+len(c.Attachments)+len(c.Metadata) == 0
	}
	metadata := n.root.Metadata.Clone()
	_ = metadata.Compact() // ignore the error: Parse has validated the JSON
	r.writeSection("metadata", redactText(string(metadata)))
	return View{Text: r.text.String(), CollapsedRanges: r.collapsedRanges, IsLossless: isLossless && len(r.collapsedRanges) == 0}
}

func (r *renderer) writeLines(text string) {
	text = terminateLine(text)
	r.text.WriteString(text)
	r.lineCount += strings.Count(text, "\n")
}

// writeSection writes all of body, and marks what exceeds the output limits as collapsed.
func (r *renderer) writeSection(title, body string) {
	if body == "" {
		return
	}
	r.writeLines("--- " + title + " ---")
	lastVisibleLine, byteCount := r.lineCount, 0
	lineLimit := r.lineCount + maxOutputLines
	for line := range strings.Lines(textfmt.BreakLongLines(body, maxOutputBytes/2)) {
		r.writeLines(line)
		byteCount += len(line)
		if r.lineCount <= lineLimit && byteCount <= maxOutputBytes {
			lastVisibleLine = r.lineCount
		}
	}
	if r.lineCount > lastVisibleLine {
		r.collapsedRanges[lastVisibleLine+1] = r.lineCount
	}
}

var colorPattern = lazyregexp.New("\x1b\\[[0-9;]*m")

func (o output) renderText() string {
	text := terminateLine(o.Text.text)
	if o.ErrorName != "" {
		text += o.ErrorName + ": " + o.ErrorText + "\n" + strings.Join(o.Traceback, "\n")
	}
	// Show only one text type. Beside Markdown, text/plain is just Python's repr().
	textType := "text/plain"
	if o.Data["text/markdown"] != nil {
		textType = "text/markdown"
	}
	var placeholders, representation string
	for _, mediaType := range slices.Sorted(maps.Keys(o.Data)) {
		var value multilineString
		if mediaType == textType && json.Unmarshal(o.Data[mediaType], &value) == nil {
			representation = value.text
		} else {
			placeholders += fmt.Sprintf("[%s, %s, not shown]\n", mediaType, textfmt.FormatSize(int64(len(o.Data[mediaType]))))
		}
	}
	return colorPattern().ReplaceAllString(placeholders+cmp.Or(text, representation), "")
}

func terminateLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// payloadPattern matches the long payload of a data URL, the form in which
// Colab stores a pasted image in a cell's source.
var payloadPattern = lazyregexp.New(`;base64,[A-Za-z0-9+/=]{200,}`)

// payloadSentinel is invalid UTF-8, so it cannot occur in decoded JSON.
const payloadSentinel = "\xf5"

func elidePayloads(text string) string {
	return payloadPattern().ReplaceAllStringFunc(text, func(payload string) string {
		return ";base64,[" + textfmt.FormatSize(int64(len(payload))) + ", not shown]"
	})
}

// MaskPayloads replaces the data URL payloads in source with a sentinel, so that an
// edit cannot match inside an image. unmaskPayloads restores them in the edited text.
func MaskPayloads(source string) (maskedSource string, unmaskPayloads func(editedSource string) string) {
	payloads := payloadPattern().FindAllString(source, -1)
	return payloadPattern().ReplaceAllLiteralString(source, payloadSentinel), func(editedSource string) string {
		var restoredSource strings.Builder
		for _, payload := range payloads {
			textBefore, textAfter, _ := strings.Cut(editedSource, payloadSentinel)
			restoredSource.WriteString(textBefore + payload)
			editedSource = textAfter
		}
		return restoredSource.String() + editedSource
	}
}
