package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
	"gantry/ui/termtext"
)

// maxLiveOutputBytes is the number of bytes kept when live output is truncated.
const maxLiveOutputBytes = 32 << 10

// toolCall is the content of a tool call and its output.
type toolCall struct {
	id, tool           string
	target             string
	request            string // the full command or arguments, which the header may truncate
	isCommand          bool
	isAwaitingApproval bool
	liveOutput         strings.Builder
	subagentStream     *agentStream // nil unless the call started a subagent

	status   event.Status // empty while the call runs
	summary  string
	result   string
	diff     *patch.File
	duration time.Duration
}

func (t *toolCall) applyIntent(intent toolcall.Intent) {
	t.isCommand = intent.Effect == toolcall.EffectCommand
	t.target = cmp.Or(intent.Target, intent.Command)
	t.request = cmp.Or(intent.Command, intent.Detail)
}

func (t *toolCall) appendOutput(text string) {
	if t.liveOutput.Len()+len(text) > 2*maxLiveOutputBytes {
		text = text[max(len(text)-maxLiveOutputBytes, 0):]
		previousOutput := t.liveOutput.String()
		t.liveOutput.Reset()
		t.liveOutput.WriteString(previousOutput[max(len(previousOutput)+len(text)-maxLiveOutputBytes, 0):])
	}
	t.liveOutput.WriteString(text)
}

func (t *toolCall) applyResult(e event.ToolEnd) {
	t.status = cmp.Or(e.Status, event.Succeeded)
	t.summary = e.Result.Summary
	t.diff = e.Result.Diff
	t.duration = e.Duration
	t.result = strings.TrimPrefix(e.Result.Text, "$ "+t.request+"\n")
	t.isAwaitingApproval = false
	// Strip the summary and stream label that precede a command's output.
	if firstLine, remainder, _ := strings.Cut(t.result, "\n"); firstLine == t.summary && firstLine != "" {
		t.result = strings.TrimPrefix(strings.TrimPrefix(remainder, "stdout:\n"), "stderr:\n")
	}
	t.liveOutput.Reset()
}

func (t *toolCall) containsText(predicate func(string) bool) bool {
	texts := []string{t.getVerb(), t.target, t.request, t.describeStatus(), t.summary, t.result, t.liveOutput.String()}
	if slices.ContainsFunc(texts, predicate) {
		return true
	}
	if t.diff != nil {
		for line := range t.diff.NumberedLines() {
			if predicate(line.Text) {
				return true
			}
		}
	}
	return false
}

// renderHeader returns one row. If it is too wide, the target is truncated first.
func (t *toolCall) renderHeader(c renderContext) []termtext.Row {
	verb, outcome := c.Bold.Render(t.getVerb()), t.renderOutcome(c)
	if t.target != "" {
		targetWidth := c.subtractGutter(2).width - termtext.Width(verb) - termtext.Width(outcome) - 1
		verb += " " + termtext.Truncate(sanitizeLine(termtext.EscapeControlChars(t.target[:min(len(t.target), 1<<10)])), max(targetWidth, c.width/3))
	}
	return c.prependMarker(t.renderStatusIcon(c), []termtext.Row{{Text: verb + outcome}})
}

func (t *toolCall) renderStatusIcon(c renderContext) string {
	switch t.status {
	case "":
		if t.isAwaitingApproval {
			return c.Warning.Render("?")
		}
		return c.Accent.Render("●")
	case event.Succeeded:
		return c.Success.Render("✓")
	case event.Failed:
		return c.Error.Render("✗")
	}
	return c.Warning.Render("⊘")
}

func (t *toolCall) getVerb() string { return sanitizeLine(app.DescribeTool(t.tool).Verb) }

// describeStatus returns a status label, or "" if the icon and summary suffice.
func (t *toolCall) describeStatus() string {
	switch {
	case t.isAwaitingApproval:
		return "awaiting approval"
	case t.status == event.Unapproved:
		return "not approved"
	case t.status == event.Succeeded, t.status == event.Failed && t.summary != "":
		return ""
	}
	return sanitizeLine(string(t.status))
}

func (t *toolCall) renderOutcome(c renderContext) (outcome string) {
	appendField := func(field string) {
		if field != "" {
			outcome += c.Dim.Render(" · ") + field
		}
	}
	status, summary := t.describeStatus(), sanitizeLine(t.summary)
	switch {
	case t.status == event.Failed:
		appendField(c.Error.Render(cmp.Or(summary, status)))
	case t.diff != nil && !t.diff.IsLarge:
		addedCount, removedCount := t.diff.CountChanges()
		appendField(c.Added.Render(fmt.Sprint("+", addedCount)) + " " + c.Removed.Render(fmt.Sprint("-", removedCount)))
	case t.status == event.Canceled && t.isCommand: // omit the summary, which repeats the status
		appendField(c.Warning.Render(status))
	case status != "" && strings.Contains(summary, status):
		appendField(c.Warning.Render(summary))
	default:
		appendField(c.Warning.Render(status))
		appendField(c.Dim.Render(summary))
	}
	appendField(c.Dim.Render(formatDuration(t.duration)))
	return outcome
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return ""
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
