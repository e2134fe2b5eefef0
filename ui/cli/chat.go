package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/ui/chat"
	"gantry/ui/format"
)

func (l *launcher) newChatCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "gantry [PROMPT]",
		Short: "A coding agent for the terminal",
		Long:  "gantry is a coding agent for the terminal. Without a command it opens the chat.",
		Args:  rejectMistypedCommand,

		SuggestionsMinimumDistance: 1,
		RunE: func(command *cobra.Command, args []string) error {
			_, err := l.runChat(command.Context(), chat.Options{Prompt: strings.Join(args, " ")})
			return err
		},
	}
}

// rejectMistypedCommand returns an error if the only argument resembles a
// subcommand, so that a typo is not sent as a prompt.
func rejectMistypedCommand(rootCommand *cobra.Command, args []string) error {
	if len(args) != 1 || len(args[0]) < 4 || rootCommand.ArgsLenAtDash() == 0 {
		return nil
	}
	if suggestions := rootCommand.SuggestionsFor(args[0]); len(suggestions) > 0 {
		return fmt.Errorf("did you mean `gantry %s`? To send %q as a prompt, put -- before it", suggestions[0], args[0])
	}
	return nil
}

// runChat shows the chat, preceded by the setup screen if no model is usable.
func (l *launcher) runChat(ctx context.Context, options chat.Options) (result chat.Result, err error) {
	l.options.IsInteractive = true
	if !hasTerminal() {
		// Report configuration errors first, but do not open or fork a stored session.
		return result, l.withSession(ctx, app.SessionOptions{}, func(context.Context, *app.Session) error {
			return newUsageError("the chat needs a terminal; in a script or a pipe, use `gantry run`")
		})
	}
	sessionErr := l.withSession(ctx, l.resumeOptions, func(ctx context.Context, session *app.Session) error {
		result, err = showChat(ctx, session, options)
		return err
	})
	setupErr, needsSetup := errors.AsType[app.SetupRequiredError](sessionErr)
	if !needsSetup {
		return result, sessionErr
	}
	selection, err := l.runSetup(ctx, setupErr.IsAPIKeyMissing)
	switch {
	case err != nil || selection.IsDemo:
		return result, err
	case selection.Model == "":
		return result, sessionErr
	}
	l.options.Overrides.Model = selection.Model
	return l.runChat(ctx, options)
}

func showChat(ctx context.Context, session *app.Session, options chat.Options) (chat.Result, error) {
	options.Session, options.Version = session, getVersion()
	result, err := chat.Run(ctx, options)
	status := session.Status()
	if status.Usage.InputTokens > 0 {
		printStderr("%s", format.Usage(status.Usage))
	}
	if session.IsSaved() && options.Demo == "" {
		printStderr("To resume: gantry --resume %s", status.SessionID)
	}
	switch {
	case result.UsageError != nil:
		err = exitError{exitUsage, result.UsageError}
	case err == nil && result.IsInterrupted:
		err = exitError{exitStatus: exitInterrupted}
	}
	return result, err
}

func (l *launcher) newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Try the chat on a sample project, with a scripted model and no API key",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return l.runDemo(command.Context()) },
	}
}

func (l *launcher) runDemo(ctx context.Context) error {
	tempDir, err := os.MkdirTemp("", "gantry-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	l.options, err = app.PrepareDemo(ctx, tempDir, l.options)
	if err != nil {
		return err
	}
	_, err = l.runChat(ctx, chat.Options{
		Draft: app.DemoPrompt,
		Demo:  "Demo: the model is scripted; the tools are real, in a temporary directory. Press Enter to send the request. Try rejecting the first edit with r.",
	})
	return err
}

func (l *launcher) newDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [REV]",
		Short: "Review, stage, revert and commit changes",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if !hasTerminal() {
				return newUsageError("the review screen needs a terminal; in a script or a pipe, use `git diff`")
			}
			l.options.IsInteractive = true
			return l.withSession(command.Context(), app.SessionOptions{ShouldDeferModel: true}, func(ctx context.Context, session *app.Session) error {
				comments, err := chat.RunReview(ctx, session, strings.Join(args, ""))
				return cmp.Or(err, printStdout(comments))
			})
		},
	}
}
