package sessionlog

import (
	"fmt"
	"strings"

	"gantry/agent/event"
	"gantry/tools/textfmt"
)

// ExportMarkdown returns the conversation as Markdown, without rewound turns.
func (l *Log) ExportMarkdown() ([]byte, error) {
	events, err := l.ReadEvents()
	if err != nil {
		return nil, err
	}
	document := fmt.Appendf(nil, "# Session %s\n", l.ID)
	startOffsets := map[string]int{}       // offset in document at which each checkpoint starts, by checkpoint ID
	targetsByCallID := map[string]string{} // each call's target or command, by call ID
	for _, e := range events {
		switch e := event.Redact(e, l.store.Redactor).(type) { // redact again, since log format 1 redacted only API keys
		case event.Prompt:
			startOffsets[e.ID] = len(document)
			document = fmt.Appendf(document, "\n## User\n\n%s\n\n## gantry\n", e.Text)
		case event.Reply:
			if e.Message.Text != "" {
				document = fmt.Appendf(document, "\n%s\n", strings.TrimSpace(e.Message.Text))
			}
		case event.ToolStart:
			targetsByCallID[e.ID] = strings.TrimSpace(e.Intent.Target)
			if e.Intent.Command != "" {
				targetsByCallID[e.ID] = "$ " + e.Intent.Command
			}
		case event.ToolEnd:
			language, body := "text", strings.TrimSpace(targetsByCallID[e.ID]+"\n"+e.Result.Text)
			if e.Result.Diff != nil {
				language, body = "diff", e.Result.Diff.FormatUnified()
			}
			document = fmt.Appendf(document, "\n**%s** (%s)\n\n%s", e.Tool, e.Status, textfmt.FormatCodeBlock(language, body))
		case event.Compaction:
			startOffsets[e.ID] = len(document)
			if e.Summary != "" {
				document = fmt.Appendf(document, "\n## Summary so far\n\n%s\n", e.Summary)
			}
		case event.Rewind:
			if startOffset, ok := startOffsets[e.ID]; ok {
				document = document[:min(startOffset, len(document))]
			}
		case event.Done:
			if e.Outcome != event.Answered {
				document = fmt.Appendf(document, "\n> %s\n", e.Cause)
			}
		}
	}
	return l.store.Redactor.RedactKnownValues(document), nil
}
