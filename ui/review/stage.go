package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/git"
	"gantry/tools/patch"
	"gantry/tools/textfmt"
	"gantry/ui/diff"
)

var errNoChangedLine = errors.New("no changed line is selected")

func getStageLabel(isStaged bool) string {
	if isStaged {
		return "unstage"
	}
	return "stage"
}

// isStaged reports whether the file, or the selection, is fully staged.
func (f *fileState) isStaged(isWholeFile bool) bool {
	switch {
	case f.change == nil || f.change.Staged == nil:
		return false
	case isWholeFile && (f.changeIndexes == nil || !f.CanSplit()):
		return f.change.Unstaged == nil
	case isWholeFile:
		return !slices.Contains(f.stagedLines, false)
	}
	firstEntry, lastEntry := f.getSelectedEntries()
	entryIndex, found := f.view.FindEntry(firstEntry, 1, func(l patch.NumberedLine) bool { return isChangedLine(l) && !f.stagedLines.Contains(l) })
	return !found || entryIndex > lastEntry
}

func (f *fileState) describeStatus() (stagedMarker, label string) {
	switch {
	case f.isStaged(true):
		return "●", "staged"
	case f.change != nil && f.change.Staged != nil:
		return "◐", "partly staged"
	}
	return " ", string(f.Status)
}

// toggleStaging stages the file or selection, or unstages a fully staged one.
func (m *Model) toggleStaging(f *fileState, isWholeFile bool) tea.Cmd {
	selection, err := m.getLinesToStage(f, isWholeFile)
	if err != nil {
		return m.showError(err)
	}
	repo := m.changes.repo
	f.isRangeActive = false
	if f.isStaged(isWholeFile) {
		return m.runAction("", func(ctx context.Context) error { return repo.UnstageLines(ctx, *f.change, selection) }, nil)
	}
	return m.confirmStaging([]git.Change{*f.change}, selection, func() tea.Cmd {
		return m.runAction("", func(ctx context.Context) error { return repo.StageLines(ctx, *f.change, selection) }, nil)
	})
}

// getLinesToStage returns the selected lines of f.change, or nil for all.
func (m *Model) getLinesToStage(f *fileState, isWholeFile bool) (patch.LineSelection, error) {
	switch {
	case m.changes.repo == nil:
		return nil, git.ErrNotRepository
	case f.change == nil:
		return nil, errors.New("this file has no uncommitted change to stage")
	case isWholeFile && (f.changeIndexes == nil || !f.CanSplit()):
		return nil, nil
	case !f.change.CanSplit():
		return nil, errors.New("this file cannot be partially staged; stage it in the working tree scope")
	case isWholeFile:
		return f.mapToUncommittedLines(f.SelectLines(isChangedLine))
	}
	selection, lineCount := f.getSelectedLines()
	if lineCount == 0 {
		return nil, errNoChangedLine
	}
	return f.mapToUncommittedLines(selection)
}

// toggleStagingForAllFiles stages every file, or unstages them if all are staged.
func (m *Model) toggleStagingForAllFiles() tea.Cmd {
	if m.scope != (scope{}) {
		return m.showError(errors.New("staging all files requires the working tree scope"))
	}
	var allChanges, unstagedChanges []git.Change
	for _, f := range m.changes.files {
		allChanges = append(allChanges, *f.change)
		if f.change.Unstaged != nil {
			unstagedChanges = append(unstagedChanges, *f.change)
		}
	}
	repo := m.changes.repo
	if len(unstagedChanges) == 0 {
		return m.runAction("", func(ctx context.Context) error { return repo.UnstageFiles(ctx, allChanges...) }, nil)
	}
	return m.confirmStaging(unstagedChanges, nil, func() tea.Cmd {
		return m.runAction("", func(ctx context.Context) error { return repo.StageFiles(ctx, unstagedChanges...) }, nil)
	})
}

// markerLength is git's default conflict-marker-size. Longer markers also match.
const markerLength = 7

// isConflictMarker reports whether line is a conflict marker. A row of "=" may
// underline a heading, so it counts only at markerLength in an unmerged file.
func isConflictMarker(line string, isUnmerged bool) bool {
	marker, _, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
	if len(marker) < markerLength || strings.Trim(marker, marker[:1]) != "" {
		return false
	}
	return strings.Contains("<>|", marker[:1]) || isUnmerged && marker == strings.Repeat("=", markerLength)
}

// addsConflictMarkers reports whether selection (nil for all) adds a marker.
func addsConflictMarkers(file patch.File, selection patch.LineSelection) bool {
	for line := range file.NumberedLines() {
		if line.Op == patch.Add && (selection == nil || selection.Contains(line)) && isConflictMarker(line.Text, file.Status == patch.Conflicted) {
			return true
		}
	}
	return false
}

// confirmStaging calls runStage, after a confirmation if the selected lines
// contain conflict markers. A conflict whose lines are not on screen also needs
// confirmation, because staging marks it as resolved.
func (m *Model) confirmStaging(changes []git.Change, selection patch.LineSelection, runStage func() tea.Cmd) tea.Cmd {
	var pathsWithMarkers, uninspectedPaths []string
	for _, change := range changes {
		switch {
		case addsConflictMarkers(change.File, selection):
			pathsWithMarkers = append(pathsWithMarkers, diff.EscapePath(change.Path))
		case change.Status == patch.Conflicted && (change.IsOpaque() || change.Path != m.getCurrentFile().Path):
			uninspectedPaths = append(uninspectedPaths, diff.EscapePath(change.Path))
		}
	}
	switch {
	case len(pathsWithMarkers) > 0:
		m.confirmation = &confirmation{"Stage with conflict markers in " + textfmt.FormatList(pathsWithMarkers, 2) + "?", "stage", runStage}
	case len(uninspectedPaths) > 0:
		m.confirmation = &confirmation{"Mark the conflict in " + textfmt.FormatList(uninspectedPaths, 2) + " as resolved?", "stage", runStage}
	default:
		return runStage()
	}
	return nil
}

// confirmCommit calls continueCommit, after a confirmation if stagedChanges add
// conflict markers.
func (m *Model) confirmCommit(stagedChanges []git.Change, continueCommit func() tea.Cmd) tea.Cmd {
	var pathsWithMarkers []string
	for _, change := range stagedChanges {
		if addsConflictMarkers(*change.Staged, nil) {
			pathsWithMarkers = append(pathsWithMarkers, diff.EscapePath(change.Path))
		}
	}
	if len(pathsWithMarkers) == 0 {
		return continueCommit()
	}
	m.confirmation = &confirmation{"Commit with conflict markers in " + textfmt.FormatList(pathsWithMarkers, 2) + "?", "continue", continueCommit}
	m.queuedKeys = nil // keys typed ahead for the commit message must not confirm or act as shortcuts
	return nil
}
