package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/tools/textfmt"
	"gantry/ui/format"
)

func (l *launcher) newModelsCommand() *cobra.Command {
	var shouldRefresh bool
	command := &cobra.Command{
		Use:   "models [PROVIDER]",
		Short: "List the models of your providers, with context window and price",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return l.withWorkspace(command.Context(), func(ctx context.Context, workspace *app.Workspace) error {
				if shouldRefresh {
					if err := refreshCatalog(ctx, workspace); err != nil || len(args) == 0 {
						return err
					}
				}
				return printModels(ctx, workspace, strings.Join(args, ""))
			})
		},
	}
	command.Flags().BoolVar(&shouldRefresh, "refresh", false, "download current limits and prices from models.dev")
	return command
}

func refreshCatalog(ctx context.Context, workspace *app.Workspace) error {
	changes, err := workspace.RefreshModelCatalog(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Refreshed the model catalog to %s: %s, %d new, %d repriced, %d otherwise changed.\n",
		changes.Date, textfmt.FormatCount(changes.ModelCount, "model"), changes.AddedCount, changes.RepricedCount, changes.UpdatedCount)
	return err
}

func printModels(ctx context.Context, workspace *app.Workspace, provider string) error {
	models, err := workspace.ListModels(ctx, provider, workspace.Settings().Model)
	if setupErr, ok := errors.AsType[app.SetupRequiredError](err); ok && !setupErr.IsAPIKeyMissing {
		return exitError{exitUsage, err}
	}
	tableWriter := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, model := range models {
		fmt.Fprintf(tableWriter, "%s\t%s\n", formatOneLine(model.Name), format.ModelSummary(model))
	}
	return errors.Join(err, tableWriter.Flush())
}
