package review

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/git"
	"gantry/tools/patch"
	"gantry/tools/textfmt"
	"gantry/ui/diff"
)

func (m *Model) confirmRevert(f *fileState, isWholeFile bool) {
	revert := &git.Revert{File: f.File, Root: m.changes.rootDir, Repo: m.changes.repo, BaseCommit: m.changes.baseCommit, Fingerprint: f.fingerprint}
	if m.scope == (scope{}) {
		revert.Change = f.change
	}
	description := "all changes to " + diff.EscapePath(f.Path)
	selection, lineCount := f.getSelectedLines()
	if !isWholeFile && (lineCount < len(selection) || f.Status != patch.Added && f.Status != patch.Deleted) {
		revert.Selection = selection
		description = textfmt.FormatCount(lineCount, "changed line")
	}
	onConfirm := func() tea.Cmd { return m.applyRevert(f, revert) }
	switch {
	case !isWholeFile && lineCount == 0:
		m.showError(errNoChangedLine)
	case m.changes.isReadOnly:
		m.showError(errors.New("changes between two commits cannot be reverted here"))
	case filepath.IsAbs(f.Path):
		m.showError(errors.New("a file outside the project cannot be reverted here; use /undo"))
	case f.IsSubmodule || f.Status == patch.Conflicted:
		m.showError(errors.New("a submodule or a conflict cannot be reverted here; use git directly"))
	case revert.BaseCommit == "" && f.IsOpaque():
		m.showError(errors.New("this scope does not contain the file's old content; use /undo or the working tree scope"))
	case revert.Selection == nil && f.Status == patch.Added:
		m.confirmation = &confirmation{"Delete " + diff.EscapePath(f.Path) + "?", "delete", onConfirm}
	default:
		m.confirmation = &confirmation{"Revert " + description + "?", "revert", onConfirm}
	}
}

// applyRevert pushes revert on the undo stack, and drops the oldest entries
// once the stack retains more than git.MaxRevertBytes.
func (m *Model) applyRevert(f *fileState, revert *git.Revert) tea.Cmd {
	f.isRangeActive = false
	return m.runWithSnapshot("Revert "+f.Path, revert, revert.Apply, func() {
		m.undoStack = append(m.undoStack, revert)
		for totalBytes, i := 0, len(m.undoStack)-1; i > 0; i-- {
			if totalBytes += m.undoStack[i].RetainedBytes(); totalBytes > git.MaxRevertBytes {
				m.undoStack = slices.Delete(m.undoStack, 0, i)
				break
			}
		}
		m.showStatus("Reverted; press u to undo.")
	})
}

func (m *Model) undoRevert() tea.Cmd {
	if len(m.undoStack) == 0 {
		return m.showError(errors.New("there is no revert to undo"))
	}
	revert := m.undoStack[len(m.undoStack)-1]
	return m.runWithSnapshot("Undo the revert of "+revert.File.Path, revert, revert.Undo, func() {
		m.undoStack = m.undoStack[:len(m.undoStack)-1]
		m.showStatus("Restored " + revert.File.Path + ".")
	})
}

func (m *Model) runWithSnapshot(label string, revert *git.Revert, action func(context.Context) error, onSuccess func()) tea.Cmd {
	var paths []string
	for _, path := range revert.File.Paths() {
		paths = append(paths, filepath.Join(revert.Root, path))
	}
	runWithSnapshot := m.options.RunWithSnapshot
	return m.runAction(label+"…", func(ctx context.Context) error {
		return runWithSnapshot(label, paths, func() error { return action(ctx) })
	}, onSuccess)
}
