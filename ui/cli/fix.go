package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/chat"
)

func (l *launcher) newFixCommand() *cobra.Command {
	var request app.FixRequest
	command := &cobra.Command{
		Use:   "fix",
		Short: "Repair the code until its check passes",
		Long: "Run a checker, have the agent repair a few findings, and check again until it passes.\n" +
			"A round that makes no progress, breaks --verify or suppresses findings is reverted.\n" +
			"The --check and --verify commands need no approval. The default mode is edit. Nothing is committed.",
		Example: "  gantry fix --check 'mypy --strict .' --verify pytest\n  gantry fix --check 'go vet ./...' --max-cost 0.50",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("check") && strings.TrimSpace(request.CheckCommand) == "" {
				return newUsageError("--check is empty; pass a command, or omit the flag")
			}
			return l.runFix(command.Context(), request)
		},
	}
	command.Flags().AddGoFlagSet(request.NewFlagSet())
	return command
}

// runFix runs request in the chat if there is a terminal and a model, and
// otherwise non-interactively, because an already passing check needs no model.
func (l *launcher) runFix(ctx context.Context, request app.FixRequest) error {
	l.options.Overrides.PrefersEditMode = true
	if hasTerminal() {
		l.options.IsInteractive = true
		didOpenSession := false
		err := l.withSession(ctx, l.resumeOptions, func(ctx context.Context, session *app.Session) error {
			didOpenSession = true
			result, err := showChat(ctx, session, chat.Options{Fix: &request})
			if err != nil {
				return err
			} else if result.Done.Outcome == "" || result.Done.Outcome == event.Interrupted {
				return exitError{exitStatus: exitInterrupted}
			}
			return reportFixResult(result.Done)
		})
		if didOpenSession {
			return err
		}
		l.options.IsInteractive = false
	}
	options := l.resumeOptions
	options.ShouldDeferModel = true
	return l.withSession(ctx, options, func(_ context.Context, session *app.Session) error {
		if err := session.Fix(request); err != nil {
			return err
		}
		printer := &fixPrinter{textPrinter: newTextPrinter(session)}
		doneEvent := consumeEvents(session, printer.printEvent)
		if printer.usageError != "" {
			return newUsageError("%s", printer.usageError)
		}
		return reportFixResult(doneEvent)
	})
}

// fixPrinter extends textPrinter with the reason for each reverted round and,
// at the end, the output of the last failed command.
type fixPrinter struct {
	*textPrinter
	failureOutput, usageError string
}

func (p *fixPrinter) printEvent(e event.Event) {
	const maxOutputLines = 20
	if toolEnd, ok := event.Unwrap(e).(event.ToolEnd); ok && toolEnd.Tool == event.FixCheckTool {
		p.failureOutput = ""
		if toolEnd.Status == event.Failed {
			p.failureOutput = toolEnd.Result.Text
		}
	}
	if doneEvent, ok := e.(event.Done); ok && doneEvent.Outcome != event.Interrupted && p.failureOutput != "" {
		p.printLine("  " + strings.ReplaceAll(textfmt.ExtractLastLines(p.failureOutput, maxOutputLines), "\n", "\n  "))
	}
	p.textPrinter.printEvent(e)
	switch e := e.(type) {
	case event.ToolEnd:
		if e.Tool == event.FixRoundTool && e.Result.Text != "" {
			p.printLine("  " + e.Result.Text)
		} else if e.Tool == event.FixVerifyTool && e.Status == event.Failed {
			p.failureOutput = e.Result.Text
		}
	case event.FixEnd:
		p.usageError = e.UsageError
	}
}

func reportFixResult(doneEvent event.Done) error {
	switch doneEvent.Outcome {
	case event.Answered:
		return printStdout(doneEvent.Answer)
	case event.Interrupted:
		return exitError{exitInterrupted, errors.New(doneEvent.Cause)}
	}
	return convertOutcome(doneEvent)
}
