package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/chat"
	"gantry/ui/undo"
)

type undoFlags struct{ shouldSkipPreview, isRedo, isRevert, isMovedHeadAllowed bool }

func (l *launcher) newUndoCommand() *cobra.Command {
	var flags undoFlags
	command := &cobra.Command{
		Use:   "undo",
		Short: "Undo the file changes of this project's last turn",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return l.withWorkspace(command.Context(), flags.runUndo)
		},
	}
	command.Flags().BoolVarP(&flags.shouldSkipPreview, "yes", "y", false, "skip the preview; a file with conflicting edits is not changed")
	command.Flags().BoolVar(&flags.isRedo, "redo", false, "reverse the last undo")
	command.Flags().BoolVar(&flags.isRevert, "revert", false, "undo your last revert in the review screen instead of a turn")
	command.Flags().BoolVar(&flags.isMovedHeadAllowed, "head-moved", false, "with --yes, continue even if the turn committed or checked out")
	return command
}

func (f undoFlags) runUndo(ctx context.Context, workspace *app.Workspace) error {
	target := app.LastTurn
	switch {
	case f.isRedo && f.isRevert:
		return newUsageError("--redo and --revert are mutually exclusive")
	case f.isRedo:
		target = app.LastUndo
	case f.isRevert:
		target = app.LastRevert
	}
	plan, err := workspace.PlanUndo(ctx, target)
	if err != nil {
		return err
	}
	answer, err := f.confirmUndo(ctx, workspace, plan.Preview)
	if err != nil || !answer.IsAllowed {
		return err
	}
	report, err := plan.Apply(ctx, answer.UndoChoices)
	_ = printStdout(report.Summary) // ignore a write error: the exit status describes the undo
	if err == nil && !report.IsComplete {
		return exitError{exitStatus: exitFailed}
	}
	return err
}

func (f undoFlags) confirmUndo(ctx context.Context, workspace *app.Workspace, preview event.UndoPreview) (answer event.Answer, err error) {
	switch {
	case f.shouldSkipPreview:
		for _, warning := range preview.Warnings {
			printStderr("warning: %s", warning)
		}
		// Without a preview, the user would see the warning about a moved HEAD too late.
		if preview.HasHeadMoved && !f.isMovedHeadAllowed {
			return answer, errors.New("nothing was changed, because HEAD moved; review the preview with `gantry undo`, or add --head-moved")
		}
		return event.Answer{IsAllowed: true}, nil
	case hasTerminal():
		return chat.RunUndoPreview(ctx, workspace, preview)
	}
	fmt.Print(undo.RenderPlainText(preview))
	requiredFlags := "--yes"
	if preview.HasHeadMoved {
		requiredFlags += " --head-moved"
	}
	return answer, newUsageError("nothing was changed, because confirmation needs a terminal; add %s to apply this", requiredFlags)
}
