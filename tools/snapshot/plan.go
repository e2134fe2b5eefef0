package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gantry/tools/patch"
)

// Plan is a computed undo or redo that has not been applied.
type Plan struct {
	IsRedo       bool
	Turns        []Turn   // the turns to undo or redo, oldest first
	Files        []File   // sorted by path, index entries last; empty if nothing needs writing
	Warnings     []string // text to display before the user confirms; HEAD moves come first
	CoverageNote string   // describes the changes that undo does not cover, if the turns ran a command
	// HasHeadMoved means that the restored files would not match the current HEAD.
	HasHeadMoved bool
	// IsPermanent, if set by the caller, makes an undo that leaves no file pending
	// remove its turns from the history, so that they cannot be redone.
	IsPermanent bool
	// UndoneAt is, for a redo, the time of the undo that it cancels.
	UndoneAt time.Time

	store               *Store
	turnIDs             []string
	implicitDirectories []File // parent directories that are created or removed only as Files require
	undoID              string // the ID of the undo that a redo cancels

	isUncovered  bool // a turn may have made unrestorable changes
	isIncomplete bool // a turn is known to have made unrestorable changes
	isResumed    bool // the plan resumes an interrupted undo
}

// File is the planned change to one path. The caller sets Skip and Overwrite.
type File struct {
	Diff                   patch.File // from the current to the target version; no hunks if too large
	IsDirectory            bool       // the current or the target version is a directory
	IsIndexEntry           bool       // the change is to the path's git index entry; Diff has no hunks
	IsChangedDuringJob     bool       // changed while a background job ran; implies IsChangedDuringCommand
	HasNoBackup            bool       // the current content cannot be saved before it is overwritten
	IsChangedDuringCommand bool       // changed during a command, so the user may have made the change
	ConflictReason         string     // if set, why writing the file would lose other changes
	Err                    error      // if set, why the file cannot be written

	ShouldSkip      bool // do not write the file, and do not include it in the next undo or redo
	ShouldOverwrite bool // write despite Conflict, after saving the current content

	fileTransition
}

// ShouldWrite reports whether Apply would write the file.
func (f File) ShouldWrite() bool {
	return !f.ShouldSkip && f.Err == nil && (f.ConflictReason == "" || f.ShouldOverwrite)
}

// ActionLabel returns a one-word label for the planned change.
func (f File) ActionLabel() string {
	switch {
	case f.IsIndexEntry:
		return "index"
	case f.targetVersion.Kind == kindAbsent:
		return "delete"
	case f.currentVersion.Kind == kindAbsent:
		return "restore"
	case f.currentVersion.Kind != f.targetVersion.Kind:
		return "replace"
	case f.currentVersion.ID == f.targetVersion.ID:
		return "chmod"
	case f.mergedContent != nil:
		return "merge"
	}
	return "revert"
}

// Permissions returns the current and the target permission bits. They differ
// only if the path keeps its type and its mode changes.
func (f File) Permissions() (currentMode, targetMode uint32) {
	if f.IsIndexEntry || f.currentVersion.Kind != f.targetVersion.Kind {
		return f.targetVersion.Mode, f.targetVersion.Mode
	}
	return f.currentVersion.Mode, f.targetVersion.Mode
}

// ReadTarget returns the content that Apply would write to f, or nil if the target has none.
func (p *Plan) ReadTarget(f File) ([]byte, error) {
	if !f.targetVersion.Kind.hasContent() {
		return nil, nil
	}
	if f.targetVersion.ID == f.currentVersion.ID && !p.store.pack.hasContent(f.targetVersion.ID) { // the target is the current content with another mode
		return os.ReadFile(p.store.makeAbsolutePath(f.path))
	}
	content, err := p.store.openTarget(f.fileTransition)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
}

// PlanUndo computes the undo of the selected turns. It modifies no file.
func (s *Store) PlanUndo(ctx context.Context, selection Selection) (plan *Plan, err error) {
	err = s.withHistory(ctx, func() error {
		turns, skippedTurns := s.history.selectTurns(selection)
		chains := buildChains(listActiveChanges(turns))
		isUncovered := slices.ContainsFunc(turns, (*turnLog).isUncovered)
		isResumed := s.history.findResumedUndo(listTurnIDs(turns)) != ""
		if len(chains) == 0 && !isResumed && (!isUncovered || len(selection.TurnIDs) > 0) {
			return newNothingToUndoError(slices.Concat(turns, skippedTurns))
		}
		if plan, err = s.buildPlan(ctx, turns, chains, false); err == nil {
			plan.isUncovered, plan.isResumed = isUncovered, isResumed
			plan.addWarnings(turns, skippedTurns[:min(len(skippedTurns), 3)])
		}
		return err
	})
	return plan, err
}

// UncoveredError is an ErrNoChanges for turns with only unrestorable changes.
type UncoveredError struct {
	Warning string // a sentence that names the paths or the cause
}

func (e *UncoveredError) Error() string { return ErrNoChanges.Error() + " to undo. " + e.Warning }
func (e *UncoveredError) Unwrap() error { return ErrNoChanges }

// newNothingToUndoError returns ErrNoChanges, as an UncoveredError if turns[0]
// has a warning but no changes.
func newNothingToUndoError(turns []*turnLog) error {
	if len(turns) > 0 && len(turns[0].Changes) == 0 && len(turns[0].Warnings) > 0 {
		return &UncoveredError{Warning: turns[0].Warnings[0]}
	}
	return fmt.Errorf("%w to undo", ErrNoChanges)
}

func (p *Plan) addWarnings(turns, laterTurns []*turnLog) {
	var headMoves, unsavedPaths []string
	addTurnWarnings := func(prefix string, t *turnLog) {
		for _, warning := range t.Warnings {
			if slices.Contains(t.HeadMoves, warning) {
				headMoves = append(headMoves, prefix+warning)
			} else if !slices.Contains(p.Warnings, prefix+warning) {
				p.Warnings = append(p.Warnings, prefix+warning)
			}
		}
	}
	for _, t := range turns {
		addTurnWarnings("", t)
		unsavedPaths = append(unsavedPaths, t.Unsaved...)
		p.isIncomplete = p.isIncomplete || t.Incomplete && t.isUncovered()
	}
	for _, t := range laterTurns {
		addTurnWarnings("In a later turn: ", t)
	}
	p.HasHeadMoved = len(headMoves) > 0
	p.Warnings = append(headMoves, p.Warnings...)
	if p.store.hasRunningJob(p.turnIDs...) {
		p.Warnings = append(p.Warnings, "A background job of this turn is still running and may write again; stop it first.")
	}
	if slices.ContainsFunc(p.Files, func(f File) bool { return f.IsChangedDuringCommand }) {
		p.CoverageNote = "Not covered: changes by commands outside the project."
	}
	if len(unsavedPaths) > 0 {
		p.CoverageNote = strings.TrimSpace(p.CoverageNote + " Too large to cover: " + formatPathList(unsavedPaths, 3) + ".")
	}
}

// PlanRedo computes the redo of the latest undo. It modifies no file.
func (s *Store) PlanRedo(ctx context.Context) (plan *Plan, err error) {
	err = s.withHistory(ctx, func() error {
		if len(s.history.undos) == 0 {
			return fmt.Errorf("%w to redo", ErrNoChanges)
		}
		u := s.history.undos[len(s.history.undos)-1]
		savedWrites := slices.DeleteFunc(slices.Clone(u.Writes), func(c pathChange) bool { return !c.Before.Kind.isCovered() })
		if plan, err = s.buildPlan(ctx, s.history.findTurns(u.Turns), buildChains(savedWrites), true); err == nil {
			plan.undoID, plan.UndoneAt = u.ID, u.appliedAt
		}
		return err
	})
	return plan, err
}

const maxPreviewBytes = 32 << 20

func (s *Store) buildPlan(ctx context.Context, turns []*turnLog, chains []changeChain, isRedo bool) (*Plan, error) {
	p := &Plan{store: s, IsRedo: isRedo, turnIDs: listTurnIDs(turns)}
	for _, t := range turns {
		p.Turns = append(p.Turns, t.Turn)
	}
	var files, indexFiles []File
	remainingBytes, caseCollisions, indexes := maxPreviewBytes, findCaseCollisions(chains), s.newIndexReader()
	for _, chain := range chains {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if chain[0].Before.Kind == kindIndexEntry {
			if f := indexes.revertChain(ctx, chain); f.currentVersion != f.targetVersion || f.Err != nil {
				indexFiles = append(indexFiles, f)
			}
			continue
		}
		f, currentContent := s.revertChain(chain, caseCollisions[chain[0].Path])
		if f.currentVersion == f.targetVersion {
			continue
		}
		if (f.IsChangedDuringCommand || isRedo) && f.currentVersion.Kind == kindRegular && f.currentVersion.ID != f.targetVersion.ID && isOpenForWriting(s.makeAbsolutePath(f.path)) {
			f.ConflictReason = openForWritingReason
		}
		targetContent, isLarge, err := s.loadDiffContent(f.fileTransition, currentContent)
		if remainingBytes -= len(currentContent) + len(targetContent); remainingBytes < 0 || err != nil {
			currentContent, targetContent = nil, nil
		}
		f.Err = cmp.Or(f.Err, err)
		f.Diff = describeDiff(f.path, f.currentVersion, f.targetVersion, currentContent, targetContent, isLarge || remainingBytes < 0 && f.currentVersion.ID != f.targetVersion.ID)
		f.IsDirectory = f.currentVersion.Kind == kindDirectory || f.targetVersion.Kind == kindDirectory
		files = append(files, f)
	}
	p.partitionFiles(files)
	p.Files = append(p.Files, indexFiles...)
	p.Warnings = indexes.listWarnings()
	return p, nil
}

// partitionFiles adds files to p.Files, except that a created or deleted parent
// of another file goes to p.implicitDirectories.
func (p *Plan) partitionFiles(files []File) {
	parentPaths := collectParents(files)
	for _, f := range files {
		isCreatedOrDeleted := f.IsDirectory && min(f.currentVersion.Kind, f.targetVersion.Kind) == kindAbsent
		if isCreatedOrDeleted && parentPaths[f.path] {
			p.implicitDirectories = append(p.implicitDirectories, f)
		} else {
			p.Files = append(p.Files, f)
		}
	}
}

func collectParents(files []File) map[string]bool {
	parentPaths := map[string]bool{}
	for _, f := range files {
		for dir, _ := splitPath(f.path); dir != "" && !parentPaths[dir]; dir, _ = splitPath(dir) {
			parentPaths[dir] = true
		}
	}
	return parentPaths
}
