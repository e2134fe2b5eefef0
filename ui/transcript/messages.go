package transcript

import (
	"cmp"
	"fmt"
	"strings"

	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/format"
	"gantry/ui/markdown"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// banner is the first block, rendered by a callback.
type banner struct{ renderRows func(width int) []string }

func (*banner) countParts(renderContext) int        { return 1 }
func (*banner) containsText(func(string) bool) bool { return false }

func (b *banner) renderPart(c renderContext, _ int) (rows []termtext.Row) {
	for _, text := range b.renderRows(c.width) {
		rows = append(rows, termtext.Row{Text: text})
	}
	return rows
}

type prompt struct{ chunkedText }

// A collapsed prompt over maxCollapsedPromptRows rows is cut to half that limit.
const maxCollapsedPromptRows = 16

func newPrompt(e event.Prompt) *prompt {
	text := strings.Trim(e.Text, "\r\n")
	if len(e.Images) > 0 {
		text = strings.TrimPrefix(text+"\n["+textfmt.FormatCount(len(e.Images), "image")+"]", "\n")
	}
	return &prompt{chunkedText{text: text}}
}

func (p *prompt) containsText(predicate func(string) bool) bool { return predicate(p.text) }

func (p *prompt) countParts(c renderContext) int {
	if c.expanded {
		return p.chunkedText.countParts()
	}
	return min(p.chunkedText.countParts(), 1)
}

func (p *prompt) renderPart(c renderContext, partIndex int) []termtext.Row {
	rows := p.chunkedText.renderPart(partIndex, c.subtractGutter(2).width)
	if !c.expanded && (len(rows) > maxCollapsedPromptRows || p.findBoundary(textPartBytes) < len(p.text)) {
		rows = append(rows[:min(len(rows), maxCollapsedPromptRows/2)], c.renderExpandHint(textfmt.FormatCount(p.countLines(), "line")+" total"))
	}
	return c.prependGutter(c.Accent.Render("┃")+" ", rows)
}

// answer is a block of Markdown, such as a reply. getDocument parses it lazily.
type answer struct {
	source      string
	isStreaming bool
	isLocal     bool // true if gantry generated the text, not a model
	doc         *markdown.Document
}

func (a *answer) getDocument() *markdown.Document {
	if a.doc == nil {
		a.doc = new(markdown.Document)
		if !a.isStreaming {
			a.doc.Finish(a.source)
		}
	}
	return a.doc
}

// withFinalText returns a finished answer for source. It reuses the receiver if
// source equals the streamed text, so that the cached rows stay valid.
func (a *answer) withFinalText(source string) *answer {
	if a.getDocument().Text() != source {
		return &answer{source: source}
	}
	a.source = source
	a.isStreaming = false
	a.doc.Finish(source)
	return a
}

func (a *answer) countParts(renderContext) int { return a.getDocument().PartCount() }
func (a *answer) containsText(predicate func(string) bool) bool {
	return predicate(a.getDocument().Text())
}

func (a *answer) renderPart(c renderContext, partIndex int) []termtext.Row {
	return c.prependGutter("  ", c.getMarkdownRenderer().RenderPart(a.getDocument(), partIndex, c.subtractGutter(2).width))
}

// reasoning is a block of model reasoning. Collapsed, it shows its last
// liveReasoningRows rows while streaming, and one line afterwards.
type reasoning struct {
	text        string
	builder     strings.Builder
	isStreaming bool
}

const liveReasoningRows = 3

func (r *reasoning) appendDelta(delta string) {
	r.builder.WriteString(delta)
	r.text = r.builder.String()
}

func (r *reasoning) containsText(predicate func(string) bool) bool { return predicate(r.text) }

func (r *reasoning) countParts(c renderContext) int {
	body := newProseText(r.text, c.Dim)
	if c.expanded && body.text != "" {
		return 1 + body.countParts()
	}
	return min(body.countParts(), 1)
}

func (r *reasoning) renderPart(c renderContext, partIndex int) []termtext.Row {
	body, width := newProseText(r.text, c.Dim), c.subtractGutter(borderWidth).width
	if partIndex > 0 {
		return c.prependGutter(c.renderBorder(), body.renderPart(partIndex-1, width))
	}
	title := "Thought"
	var tailRows []termtext.Row
	switch {
	case r.isStreaming:
		title = "Thinking"
		if !c.expanded {
			tailRows, _ = body.renderTail(liveReasoningRows, width)
		}
	case !c.expanded:
		title += " · " + strings.ReplaceAll(sanitizeLine(body.text), "**", "")
	}
	headerRows := c.prependMarker(c.Dim.Render("∴"), []termtext.Row{{Text: c.Dim.Render(title)}})
	return append(headerRows, c.prependGutter(c.renderBorder(), tailRows)...)
}

type notice struct {
	severity severity
	text     string
}

type severity int

const (
	severityInfo severity = iota
	severityWarning
	severityError
)

// newStopNotice returns a notice of why turn e ended without an answer.
func newStopNotice(e event.Done) *notice {
	if e.Outcome == event.Errored {
		return &notice{severityError, cmp.Or(e.Cause, "The turn failed.")}
	}
	return &notice{severityWarning, cmp.Or(e.Cause, "Stopped: "+strings.ReplaceAll(string(e.Outcome), "_", " ")+".")}
}

func (n *notice) countParts(renderContext) int {
	return newProseText(n.text, theme.Style{}).countParts()
}
func (n *notice) containsText(predicate func(string) bool) bool { return predicate(n.text) }

func (n *notice) renderPart(c renderContext, partIndex int) []termtext.Row {
	style := [...]theme.Style{c.Dim, c.Warning, c.Error}[n.severity]
	rows := newProseText(n.text, style).renderPart(partIndex, c.subtractGutter(2).width)
	if partIndex > 0 {
		return c.prependGutter("  ", rows)
	}
	return c.prependMarker(style.Render([...]string{"·", "!", "✗"}[n.severity]), rows)
}

// compaction marks a compaction of the history, and expands to its summary.
type compaction struct {
	title   string
	summary answer
}

func newCompaction(e event.Compaction) *compaction {
	action := "Compacted the conversation"
	if e.Summary == "" {
		action = "Trimmed old tool output"
	}
	return &compaction{fmt.Sprintf("%s · %s → %s tokens", action, format.Tokens(e.TokensBefore), format.Tokens(e.TokensAfter)), answer{source: e.Summary}}
}

func (cp *compaction) containsText(predicate func(string) bool) bool {
	return predicate(cp.title) || cp.summary.containsText(predicate)
}

func (cp *compaction) countParts(c renderContext) int {
	if c.expanded {
		return 1 + cp.summary.countParts(c)
	}
	return 1
}

func (cp *compaction) renderPart(c renderContext, partIndex int) []termtext.Row {
	if partIndex == 0 {
		return c.prependMarker(c.Accent.Render("≡"), []termtext.Row{{Text: c.Dim.Render(cp.title)}})
	}
	return c.prependGutter(c.renderBorder(), c.getMarkdownRenderer().RenderPart(cp.summary.getDocument(), partIndex-1, c.subtractGutter(borderWidth).width))
}
