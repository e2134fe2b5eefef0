package snapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ErrStalePlan means that the files changed after the plan was built.
var ErrStalePlan = errors.New("nothing was written; preview the change again")

// Report is the result of Plan.Apply.
type Report struct {
	ChangedPaths []string // the paths that were written or deleted
	// RemainingPaths conflicted or failed, and were not skipped by the user. The
	// next undo or redo includes them again.
	RemainingPaths []string
	// IsIncomplete means that the turns also made changes that undo cannot restore.
	IsIncomplete bool
	Summary      string // description of the result for the user
}

// Apply executes the plan. Call it once. If some files could not be written, it
// returns an error that names them, and the report for the others.
func (p *Plan) Apply(ctx context.Context) (report Report, err error) {
	s := p.store
	if err := s.checkNoCommandRunning(); err != nil {
		return report, err
	}
	s.stopInitialScan()
	err = s.withLock(ctx, func(storeErr error) error {
		if storeErr != nil {
			return storeErr
		}
		ctx, selectedFiles := context.WithoutCancel(ctx), p.selectFiles(File.ShouldWrite)
		if err := s.syncJobChanges(ctx, nil); err != nil {
			return fmt.Errorf("nothing was written, because the changes of a background job could not be recorded: %w", err)
		}
		if err := p.verifyAndBackUpFiles(ctx, selectedFiles); err != nil {
			return err
		}
		report, err = p.executeWrites(ctx, selectedFiles)
		return err
	})
	return report, err
}

// selectFiles returns the files of p that satisfy isMatch, and their parents
// among p.implicitDirectories, sorted by path.
func (p *Plan) selectFiles(isMatch func(File) bool) []File {
	files := slices.DeleteFunc(slices.Clone(p.Files), func(f File) bool { return !isMatch(f) })
	parentPaths := collectParents(files)
	for _, f := range p.implicitDirectories {
		if parentPaths[f.path] {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.path, b.path) })
	return files
}

// verifyAndBackUpFiles saves the current content of selectedFiles in the pack.
// It returns ErrStalePlan if any of them changed after p was built.
func (p *Plan) verifyAndBackUpFiles(ctx context.Context, selectedFiles []File) error {
	s := p.store
	if p.isAlreadyApplied() {
		return fmt.Errorf("another undo or redo has already applied this, so %w", ErrStalePlan)
	}
	indexes := s.newIndexReader()
	for _, f := range selectedFiles {
		currentVersion, err := p.saveCurrentVersion(ctx, f, indexes)
		if err == nil && currentVersion != f.currentVersion {
			return fmt.Errorf("%s has changed since the preview, so %w", f.describePath(), ErrStalePlan)
		}
		if err == nil && f.mergedContent != nil {
			err = s.pack.putContent(f.targetVersion.ID, f.mergedContent)
		}
		if err != nil {
			return fmt.Errorf("nothing was written, because %s could not be saved first: %w", f.describePath(), err)
		}
	}
	return s.pack.syncFile()
}

func (p *Plan) isAlreadyApplied() bool {
	h := &p.store.history
	if p.IsRedo {
		return !slices.ContainsFunc(h.undos, func(u *undoRecord) bool { return u.ID == p.undoID })
	}
	turns := h.findTurns(p.turnIDs)
	return len(listActiveChanges(turns)) == 0 && !slices.ContainsFunc(turns, (*turnLog).isUncovered) && h.findResumedUndo(p.turnIDs) == ""
}

// saveCurrentVersion returns f's current version, and backs it up if needed.
func (p *Plan) saveCurrentVersion(ctx context.Context, f File, indexes *indexReader) (fileVersion, error) {
	s := p.store
	if f.IsIndexEntry {
		currentVersion, state := indexes.readEntry(ctx, f.path)
		if state.err != nil || !state.isOpen() || !f.hasConflict {
			return currentVersion, state.err
		}
		return currentVersion, s.importBlobs(ctx, state.git, currentVersion.listContentKeys())
	}
	if f.currentVersion.Kind.hasContent() && !s.pack.hasContent(f.currentVersion.ID) {
		currentVersion, _, err := readPath(s.makeAbsolutePath(f.path), &s.pack)
		return currentVersion, err
	}
	currentVersion, _ := s.readCurrentVersion(f.fileTransition)
	return currentVersion, nil
}

func (f File) describePath() string {
	if f.IsIndexEntry {
		return f.Diff.Path + " (git index)"
	}
	return f.path
}

// executeWrites writes the marker file, selectedFiles, then the journal record.
func (p *Plan) executeWrites(ctx context.Context, selectedFiles []File) (Report, error) {
	s := p.store
	t := p.newTransaction(selectedFiles)
	if !p.IsRedo && len(selectedFiles) == 0 && len(t.Undo.Left) > 0 && !slices.ContainsFunc(p.Files, func(f File) bool { return f.ShouldSkip }) {
		return p.buildReport(nil)
	}
	if _, err := writeMarker(s.getMarkerPath(), operation{Transaction: t}); err != nil {
		return Report{}, fmt.Errorf("nothing was written, because the undo store is not writable: %w", err)
	}
	errorsByPath := s.writeFiles(ctx, selectedFiles)
	report, writeErr := p.buildReport(errorsByPath)
	if err := s.commitTransaction(t, slices.Collect(maps.Keys(errorsByPath)), len(errorsByPath) > 0); err != nil {
		return report, errors.Join(writeErr, fmt.Errorf("the result could not be recorded; free some disk space and repeat the command: %w", err))
	}
	_ = s.syncJobChanges(ctx, listPaths(t.Writes)) // ignore the error: the job's marker file remains, so the next step retries
	if p.IsPermanent && !p.IsRedo && len(errorsByPath)+len(t.Undo.Left) == 0 {
		return report, s.history.appendRecord(journalRecord{Final: t.Undo.ID})
	}
	return report, writeErr
}

func (p *Plan) newTransaction(selectedFiles []File) *transaction {
	t := &transaction{ID: rand.Text()}
	var overwrittenChanges []pathChange
	for _, f := range selectedFiles {
		c := pathChange{Path: f.path, Before: f.currentVersion, After: f.targetVersion, Replaced: f.isReplaced}
		t.Writes = append(t.Writes, c)
		if f.hasConflict {
			overwrittenChanges = append(overwrittenChanges, c)
		}
	}
	var pendingPaths []string
	for _, f := range p.selectFiles(File.isPending) {
		pendingPaths = append(pendingPaths, f.path)
	}
	if p.IsRedo {
		t.Redo = &redoRecord{Undo: p.undoID, Left: pendingPaths, Overwrote: overwrittenChanges}
	} else {
		t.Undo = &undoRecord{ID: cmp.Or(p.store.history.findResumedUndo(p.turnIDs), t.ID), Turns: p.turnIDs, Left: pendingPaths}
	}
	return t
}

func (f File) isPending() bool { return !f.ShouldSkip && !f.ShouldWrite() }

func (p *Plan) buildReport(errorsByPath map[string]error) (report Report, err error) {
	var skippedPaths, restagedPaths []string
	var errs []error
	for _, f := range p.Files {
		switch {
		case f.ShouldSkip:
			skippedPaths = append(skippedPaths, f.describePath())
		case f.isPending() || errorsByPath[f.path] != nil:
			report.RemainingPaths = append(report.RemainingPaths, f.describePath())
		case f.IsIndexEntry:
			restagedPaths = append(restagedPaths, f.Diff.Path)
		default:
			report.ChangedPaths = append(report.ChangedPaths, f.path)
		}
	}
	for _, f := range slices.Concat(p.Files, p.implicitDirectories) {
		if cause := cmp.Or(f.Err, errorsByPath[f.path]); cause != nil && !f.ShouldSkip && len(errs) < 10 {
			errs = append(errs, fmt.Errorf("%s was not restored: %w", f.describePath(), cause))
		}
	}
	summaryPrefix := "Undid the changes to"
	if p.IsRedo {
		summaryPrefix = "Redid the changes to"
	}
	report.Summary = joinSentences(formatPathSentence(summaryPrefix, report.ChangedPaths, 3), formatPathSentence("Restored the git index entries of", restagedPaths, 3))
	if p.isResumed && len(report.RemainingPaths) == 0 {
		report.Summary = joinSentences("Completed the interrupted undo.", report.Summary)
	}
	report.Summary = joinSentences(cmp.Or(report.Summary, "No file was changed."), formatPathSentence("Skipped", skippedPaths, 3),
		formatPathSentence("Not restored, to avoid losing changes:", report.RemainingPaths, 3))
	report.IsIncomplete = p.isIncomplete || p.isUncovered && len(p.Files) == 0 && !p.isResumed
	if report.IsIncomplete {
		report.Summary += " Changes that undo does not cover remain."
	}
	return report, errors.Join(errs...)
}

func formatPathSentence(prefix string, paths []string, maxPathCount int) string {
	if len(paths) == 0 {
		return ""
	}
	return prefix + " " + formatPathList(paths, maxPathCount) + "."
}

func joinSentences(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}
