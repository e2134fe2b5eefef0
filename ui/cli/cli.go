// Package cli implements the command line: it parses flags, starts a screen or
// prints events as plain text, and selects the exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"gantry/agent/event"
	"gantry/tools/pdftext"
	"gantry/ui/termtext"
)

// version is set by the linker for a release.
var version string

// The exit statuses other than 0.
const (
	exitFailed           = 1
	exitUsage            = 2
	exitLimitReached     = 3
	exitApprovalRequired = 4
	exitInterrupted      = 130
)

// exitError is an error with an exit status. A nil cause prints no message.
type exitError struct {
	exitStatus int
	cause      error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

func newUsageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// convertOutcome returns the exitError for the outcome of a turn, or nil.
func convertOutcome(doneEvent event.Done) error {
	switch doneEvent.Outcome {
	case event.Interrupted:
		return exitError{exitStatus: exitInterrupted}
	case event.Errored:
		return exitError{exitFailed, errors.New(doneEvent.Cause)}
	case event.StepLimit, event.CostLimit, event.Repetition, event.Truncated:
		return exitError{exitLimitReached, errors.New(doneEvent.Cause)}
	}
	if doneEvent.UnapprovedCount > 0 {
		return exitError{exitStatus: exitApprovalRequired}
	}
	return nil
}

// Main runs the command in args and returns the exit status.
func Main(ctx context.Context, args []string) int {
	pdftext.RunWorkerIfRequested()
	l := &launcher{}
	defer func() { l.debugFile.Close() }() // debugFile may be nil, which Close tolerates
	root := l.newChatCommand()
	root.AddCommand(
		l.newRunCommand(), l.newDiffCommand(), l.newUndoCommand(), l.newFixCommand(), l.newTeamCommand(), l.newSetupCommand(),
		l.newDemoCommand(), l.newDoctorCommand(), l.newSessionsCommand(), l.newModelsCommand(), newTrustCommand(),
	)
	l.addFlags(root)
	root.SetArgs(args)
	root.Version = getVersion()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetVersionTemplate("gantry {{.Version}}\n")
	isParsed := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		isParsed = true
		return l.applyFlags(command.Flags().Changed)
	}

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exitErr, ok := errors.AsType[exitError](err)
	switch {
	case !isParsed:
		exitErr = exitError{exitUsage, fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())}
	case !ok && errors.Is(err, context.Canceled):
		exitErr = exitError{exitStatus: exitInterrupted}
	case !ok:
		exitErr = exitError{exitFailed, err}
	}
	if exitErr.cause != nil {
		printStderr("gantry: %v", exitErr.cause)
	}
	return exitErr.exitStatus
}

func getVersion() string {
	if version != "" {
		return version
	}
	if buildInfo, ok := debug.ReadBuildInfo(); ok && buildInfo.Main.Version != "" && buildInfo.Main.Version != "(devel)" {
		return buildInfo.Main.Version
	}
	return "dev"
}

// printStderr prints a formatted line to stderr, with escape sequences removed.
func printStderr(format string, args ...any) {
	fmt.Fprintln(os.Stderr, termtext.Sanitize(fmt.Sprintf(format, args...)))
}

// printStdout prints non-empty text to stdout, with escape sequences removed.
func printStdout(text string) (err error) {
	if text != "" {
		_, err = fmt.Println(termtext.Sanitize(text))
	}
	return err
}

func hasTerminal() bool { return term.IsTerminal(os.Stdin.Fd()) && term.IsTerminal(os.Stdout.Fd()) }
