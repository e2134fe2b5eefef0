package cli

import (
	"context"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/config"
	"gantry/ui/format"
)

// launcher contains the global flags, and opens workspaces and sessions with them.
type launcher struct {
	options       app.Options
	resumeOptions app.SessionOptions // set by --continue and --resume
	debugPath     string
	debugFile     *os.File
}

func (l *launcher) addFlags(rootCommand *cobra.Command) {
	flags, overrides := rootCommand.PersistentFlags(), &l.options.Overrides
	flags.StringVar(&overrides.Model, "model", "", "the model, as `PROVIDER/ID`")
	flags.StringVar(&overrides.Agent, "agent", "", "the prompt file to run, by `NAME`")
	flags.StringVar(&overrides.Mode, "mode", "", "the permission `MODE`: strict, ask, edit, auto, plan or yolo")
	flags.StringArrayVar(&overrides.AllowRules, "allow", nil, "allow calls that match `RULE`, such as 'bash(go test *)'; repeatable")
	flags.BoolVarP(&l.resumeOptions.ShouldResumeLatest, "continue", "c", false, "resume this project's latest session")
	flags.StringVar(&l.resumeOptions.ResumeID, "resume", "", "resume the session with this `ID`")
	flags.StringVar(&overrides.ToolProtocol, "tool-protocol", "", "the `PROTOCOL` of tool calls: auto, native or react")
	flags.StringVar(&overrides.Effort, "effort", "", "the reasoning effort `LEVEL`, such as low, medium or high")
	flags.IntVar(&overrides.ContextWindow, "context-window", 0, "the model's context window in `TOKENS`")
	flags.IntVar(&overrides.MaxSteps, "max-steps", 200, "stop a turn after `N` requests")
	flags.Float64Var(&overrides.MaxCost, "max-cost", 0, "stop when the cost reaches this many `USD`")
	flags.StringVar(&l.debugPath, "debug", "", "log requests, responses and tool calls, without API keys, to `FILE`")
	var modes []string
	for _, mode := range config.ListModes() {
		modes = append(modes, string(mode))
	}
	for flagName, values := range map[string][]string{"mode": modes, "tool-protocol": {"auto", "native", "react"}, "effort": config.EffortLevels()} {
		_ = rootCommand.RegisterFlagCompletionFunc(flagName, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
	}
}

// applyFlags validates the parsed flags and completes l.options.
func (l *launcher) applyFlags(isFlagSet func(flag string) bool) (err error) {
	overrides := &l.options.Overrides
	switch {
	case overrides.MaxSteps < 1:
		return newUsageError("--max-steps must be at least 1")
	case isFlagSet("context-window") && overrides.ContextWindow < 1000:
		return newUsageError("--context-window is in tokens, and must be at least 1000")
	case isFlagSet("max-cost") && (overrides.MaxCost <= 0 || math.IsNaN(overrides.MaxCost)):
		return newUsageError("--max-cost is in US dollars, and must be above 0")
	case l.resumeOptions.ShouldResumeLatest && l.resumeOptions.ResumeID != "":
		return newUsageError("--continue and --resume are mutually exclusive")
	case !isFlagSet("max-steps"):
		overrides.MaxSteps = 0 // the flag's default must not override the settings
	}
	l.options.Dir, l.options.Getenv = ".", os.Getenv
	if l.debugPath == "" {
		return nil
	}
	l.debugFile, err = os.OpenFile(l.debugPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return newUsageError("--debug: %w", err)
	}
	l.options.Logger = slog.New(slog.NewJSONHandler(l.debugFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return nil
}

// withWorkspace opens the workspace, calls useWorkspace and closes it. SIGINT cancels
// useWorkspace's context only if non-interactive; a screen handles that signal itself.
func (l *launcher) withWorkspace(ctx context.Context, useWorkspace func(context.Context, *app.Workspace) error) error {
	if !l.options.IsInteractive {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
	}
	workspace, err := app.Open(l.options)
	if err != nil {
		return exitError{exitUsage, err}
	}
	defer workspace.Close()
	return useWorkspace(ctx, workspace)
}

// withSession calls useSession with a session opened with options, and then closes it.
// Every command that needs a session starts here.
func (l *launcher) withSession(ctx context.Context, options app.SessionOptions, useSession func(context.Context, *app.Session) error) error {
	options.FormatUsage = format.CompactUsage
	return l.withWorkspace(ctx, func(ctx context.Context, workspace *app.Workspace) error {
		if !l.options.IsInteractive { // an interactive session emits the warnings as events
			printSettingsWarnings(workspace.Settings())
		}
		session, err := workspace.NewSession(ctx, options)
		if err != nil {
			return exitError{exitUsage, err}
		}
		err = useSession(ctx, session)
		// If non-interactive, ignore log errors: the exit status describes the task.
		if closeErr := session.Close(); err == nil && l.options.IsInteractive {
			return closeErr
		}
		return err
	})
}

func printSettingsWarnings(settings *config.LoadedSettings) {
	for _, warning := range settings.Warnings {
		printStderr("warning: %s", warning)
	}
	if len(settings.PendingTrustLines) > 0 {
		printStderr("warning: this project is not trusted, so these settings are disabled (`gantry trust` enables them):\n  %s", strings.Join(settings.PendingTrustLines, "\n  "))
	}
}
