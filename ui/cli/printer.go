package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/format"
	"gantry/ui/termtext"
)

// consumeEvents calls handleEvent for each event until the session is idle, even
// after an interrupt, and returns the task's result.
func consumeEvents(session *app.Session, handleEvent func(event.Event)) event.Done {
	for {
		session.WaitForEvents(context.Background())
		for _, e := range session.TakeEvents() {
			if idleEvent, ok := e.(event.Idle); ok {
				return idleEvent.Done
			}
			handleEvent(e)
		}
	}
}

// textPrinter prints a session's progress to stderr, with secrets redacted.
type textPrinter struct {
	redactString func(string) string
	callTargets  map[string]string // target of each running call, keyed by line prefix and call ID
}

func newTextPrinter(session *app.Session) *textPrinter {
	return &textPrinter{session.Workspace().Redactor().RedactString, map[string]string{}}
}

func (p *textPrinter) printLine(text string) { printStderr("%s", p.redactString(text)) }

func (p *textPrinter) printEvent(e event.Event) { p.printWithPrefix("", e) }

func (p *textPrinter) printWithPrefix(prefix string, e event.Event) {
	switch e := e.(type) {
	case event.Nested:
		p.printWithPrefix(prefix+"["+e.Agent+"] ", e.Event)
	case event.Reply:
		if text := strings.TrimSpace(e.Message.Text); text != "" && len(e.Message.Calls) > 0 {
			p.printLine(prefix + text)
		}
	case event.ToolStart:
		p.callTargets[prefix+e.ID] = formatOneLine(e.Intent.Target)
	case event.ToolEnd:
		marker, summary := describeResult(e)
		p.printLine(fmt.Sprintf("%s%s %s: %s", prefix, marker, strings.TrimSpace(e.Tool+" "+p.callTargets[prefix+e.ID]), summary))
		delete(p.callTargets, prefix+e.ID)
		if len(e.Rules) > 0 {
			p.printLine(prefix + "  to allow it: " + formatAllowFlags(e.Rules))
		}
	case event.Retry:
		p.printLine(fmt.Sprintf("%s%s; attempt %d of %d in %s", prefix, strings.TrimSuffix(e.Cause, "."), e.AttemptNumber, e.MaxAttempts, e.Delay.Round(100*time.Millisecond)))
	case event.Reminder:
		if e.Label != "" {
			p.printLine(prefix + e.Label)
		}
	case event.Notice:
		if e.IsWarning {
			prefix += "warning: "
		}
		p.printLine(prefix + e.Text)
	case event.Compaction:
		p.printLine(fmt.Sprintf("%sCompacted from %s to %s tokens", prefix, format.Tokens(e.TokensBefore), format.Tokens(e.TokensAfter)))
	case event.Done:
		if prefix == "" && e.Usage.InputTokens > 0 {
			p.printLine(format.Usage(e.Usage))
		}
	}
}

func describeResult(e event.ToolEnd) (marker, summary string) {
	summary = formatOneLine(e.Result.Summary)
	switch e.Status {
	case event.Succeeded:
		return "✓", cmp.Or(summary, "done")
	case event.Failed:
		return "✗", cmp.Or(summary, formatOneLine(e.Result.Text))
	case event.Unapproved:
		return "✗", "refused, it needs approval"
	}
	return "✗", strings.TrimSuffix(string(e.Status)+", "+summary, ", ")
}

func formatOneLine(text string) string {
	return termtext.Truncate(termtext.SanitizeLine(fmt.Sprintf("%.1000s", text)), 200)
}

// formatAllowFlags returns rules as --allow flags, quoted for a shell.
func formatAllowFlags(rules []string) string {
	flags := make([]string, len(rules))
	for i, rule := range rules {
		quotedRule, _ := syntax.Quote(rule, syntax.LangBash) // fails only on NUL, which rules escape
		flags[i] = "--allow " + quotedRule
	}
	return strings.Join(flags, " ")
}
