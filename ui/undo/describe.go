package undo

import (
	"fmt"
	"strings"

	"gantry/agent/event"
	"gantry/ui/diff"
	"gantry/ui/termtext"
)

const (
	commandHeading = "Changed during a command, possibly by you"
	noFilesMessage = "No files to restore."
)

func getOperationName(preview event.UndoPreview) string {
	if preview.IsRedo {
		return "redo"
	}
	return "undo"
}

// describeTurns returns the first turn's label, and the turn count if above 1.
func describeTurns(preview event.UndoPreview) string {
	switch len(preview.TurnLabels) {
	case 0:
		return ""
	case 1:
		return termtext.SanitizeLine(preview.TurnLabels[0])
	}
	return fmt.Sprintf("%d turns, from: %s", len(preview.TurnLabels), termtext.SanitizeLine(preview.TurnLabels[0]))
}

func formatFileName(f *event.UndoFile) string {
	if f.IsDirectory {
		return diff.EscapePath(f.Diff.Path + "/")
	}
	return diff.EscapePath(f.Diff.Path)
}

// describeAction returns the operation that the current selection applies to f.
func describeAction(f *event.UndoFile) string {
	switch {
	case f.Error != "":
		return "cannot"
	case !f.ShouldWrite():
		return "keep"
	}
	return f.Action
}

// describeProblem explains the conflict or error of f, or returns "".
func describeProblem(f *event.UndoFile) string {
	switch {
	case f.Error != "":
		return "Skipped: " + termtext.SanitizeLine(f.Error) + "."
	case f.IsBackupMissing && f.ShouldOverwrite:
		return "Will be overwritten, although " + f.Conflict + "."
	case f.Conflict != "" && f.ShouldOverwrite:
		return "Will be overwritten, although " + f.Conflict + ". A copy is saved first."
	case f.Conflict != "":
		return "Skipped: " + f.Conflict + "."
	}
	return ""
}

// describeDetail returns the change of mode and the origin of f, where they apply.
func describeDetail(f *event.UndoFile) string {
	var details []string
	if f.OldMode != f.NewMode {
		details = append(details, fmt.Sprintf("mode %o → %o", f.OldMode, f.NewMode))
	}
	if f.WasChangedDuringJob {
		details = append(details, "(while a background job ran)")
	}
	return strings.Join(details, " ")
}

// RenderPlainText formats preview without diffs, styles or control characters.
func RenderPlainText(preview event.UndoPreview) string {
	var out strings.Builder
	writeLine := func(parts ...string) { out.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n") }
	writeFiles := func(files []*event.UndoFile) {
		for _, f := range files {
			details := []string{describeDetail(f), describeProblem(f)}
			if addedCount, removedCount := f.Diff.CountChanges(); addedCount+removedCount > 0 && f.ShouldWrite() {
				details[0] = fmt.Sprintf("+%d -%d %s", addedCount, removedCount, details[0])
			}
			writeLine(fmt.Sprintf("  %-8s", describeAction(f)), formatFileName(f), "  ", termtext.SanitizeLine(strings.Join(details, " ")))
		}
	}
	writeLine("To ", getOperationName(preview), ": ", termtext.Truncate(describeTurns(preview), 200))
	editedFiles, commandFiles := partitionFiles(preview)
	writeFiles(editedFiles)
	if len(commandFiles) > 0 {
		writeLine(commandHeading, ":")
		writeFiles(commandFiles)
	}
	if len(preview.Files) == 0 {
		writeLine(noFilesMessage)
	}
	for _, warning := range preview.Warnings {
		writeLine("Warning: ", termtext.SanitizeLine(warning))
	}
	if preview.CoverageNote != "" {
		writeLine(termtext.SanitizeLine(preview.CoverageNote))
	}
	return out.String()
}
