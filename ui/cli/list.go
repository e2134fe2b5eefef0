package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/ui/termtext"
)

func (l *launcher) newSessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sessions",
		Short: "List this project's sessions, newest first",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return l.withWorkspace(command.Context(), printSessions)
		},
	}
}

func printSessions(_ context.Context, workspace *app.Workspace) error {
	sessions, err := workspace.ListSessions()
	if err == nil && len(sessions) == 0 {
		printStderr("This project has no sessions yet.")
	}
	for _, summary := range sessions {
		fmt.Printf("%s  %s  %s\n", formatOneLine(summary.ID), summary.UpdateTime.Format("2006-01-02 15:04"), termtext.Truncate(formatOneLine(summary.Title()), 80))
	}
	return err
}
