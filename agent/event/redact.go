package event

import (
	"bytes"
	"slices"
	"strings"

	"gantry/tools/patch"
	"gantry/tools/secret"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// Redact returns e with its secrets redacted. It skips model output, which must
// be replayed exactly; Approval, which must show exactly what will run; and
// ToolOutput, which package shell has already redacted.
func Redact(e Event, redactor *secret.Redactor) Event {
	redactText := redactor.RedactString
	switch e := e.(type) {
	case Prompt:
		e.Text, e.Attachments = redactText(e.Text), redactText(e.Attachments)
		return e
	case Reminder:
		e.Text, e.Label = redactText(e.Text), redactText(e.Label)
		return e
	case Notice:
		e.Text = redactText(e.Text)
		return e
	case Retry:
		e.Cause = redactText(e.Cause)
		return e
	case Done:
		e.Cause = redactText(e.Cause)
		return e
	case ToolStart:
		e.Intent = redactIntent(e.Intent, redactor)
		return e
	case ToolEnd:
		e.Result.Text, e.Result.Summary = redactText(e.Result.Text), redactText(e.Result.Summary)
		e.Result.Diff = redactDiff(e.Result.Diff, redactor)
		e.Rules = slices.Clone(e.Rules)
		for i, rule := range e.Rules {
			e.Rules[i] = redactText(rule)
		}
		return e
	case Nested:
		e.Event = Redact(e.Event, redactor)
		return e
	}
	return e
}

func redactIntent(intent toolcall.Intent, redactor *secret.Redactor) toolcall.Intent {
	redactText := redactor.RedactString
	if command := redactText(intent.Command); command != intent.Command {
		// Rebuild Target from Command, since truncation may have split a secret.
		intent.Command, intent.Target = command, textfmt.TruncateToFirstLine(command, toolcall.MaxTargetBytes)
	}
	intent.Target, intent.URL, intent.Detail = redactText(intent.Target), redactText(intent.URL), redactText(intent.Detail)
	intent.Diff = redactDiff(intent.Diff, redactor)
	return intent
}

// redactDiff returns a redacted copy of diff, or nil if diff is nil.
func redactDiff(diff *patch.File, redactor *secret.Redactor) *patch.File {
	if diff == nil {
		return nil
	}
	redactedDiff := *diff
	redactedDiff.Hunks = slices.Clone(diff.Hunks)
	for i, hunk := range diff.Hunks {
		redactedDiff.Hunks[i].Section, redactedDiff.Hunks[i].Lines = redactor.RedactString(hunk.Section), redactLines(hunk.Lines, redactor)
	}
	return &redactedDiff
}

// redactLines redacts lines as one text, since a private key is multiline.
func redactLines(lines []patch.Line, redactor *secret.Redactor) []patch.Line {
	var joinedText strings.Builder
	for _, line := range lines {
		joinedText.WriteString(strings.TrimSuffix(line.Text, "\n"))
		joinedText.WriteByte('\n')
	}
	text := redactor.RedactString(joinedText.String())
	if text == joinedText.String() {
		return lines
	}
	lines = slices.Clone(lines)
	for i, line := range lines {
		lines[i].Text, text, _ = strings.Cut(text, "\n")
		if strings.HasSuffix(line.Text, "\n") {
			lines[i].Text += "\n"
		}
	}
	return lines
}

// MarshalRedacted applies Redact and Marshal, and redacts known values in model output.
func MarshalRedacted(e Event, redactor *secret.Redactor) ([]byte, error) {
	e = Redact(e, redactor)
	line, err := Marshal(e)
	if err != nil || bytes.Equal(redactor.RedactKnownValues(line), line) {
		return line, err
	}
	line, err = Marshal(dropProviderData(e))
	return redactor.RedactKnownValues(line), err
}

// dropProviderData returns e without ProviderData, such as signed reasoning,
// which providers reject if it is altered.
func dropProviderData(e Event) Event {
	switch e := e.(type) {
	case Nested:
		e.Event = dropProviderData(e.Event)
		return e
	case Reply:
		unsignedMessage := *e.Message
		unsignedMessage.ProviderData = nil
		return Reply{Message: &unsignedMessage}
	}
	return e
}
