package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gantry/tools/patch"
)

// Revert discards all or some of a file's changes, and keeps the content for Undo.
type Revert struct {
	File       patch.File
	Selection  patch.LineSelection // the lines to revert; nil for the whole file
	Root       string              // the directory that File's paths are relative to
	Repo       *Repo               // required if BaseCommit is set
	BaseCommit string              // the old side of File, or "" if the diff does not come from git
	// Change is set if File is the diff against HEAD. The reverted lines are then
	// also unstaged; otherwise the next commit would still include them.
	Change      *Change
	Fingerprint string // the result of ReadFileFingerprint when File was computed; used if Change is nil

	statesBefore, statesAfter []pathState // the state of each of File.Paths() before and after Apply
	indexBefore, indexAfter   map[string]IndexEntry
}

// RetainedBytes returns the size of the content that r keeps for Undo.
func (r *Revert) RetainedBytes() (byteCount int) {
	for _, state := range slices.Concat(r.statesBefore, r.statesAfter) {
		byteCount += len(state.data)
	}
	return byteCount
}

// Apply reverts the file. It returns ErrStale if the file changed after the diff.
func (r *Revert) Apply(ctx context.Context) (err error) {
	r.statesBefore, err = r.readStates()
	if err != nil {
		return err
	}
	if err := r.checkPreconditions(ctx); err != nil {
		return err
	}
	r.statesAfter, err = r.computeStates(ctx)
	if err != nil {
		return err
	}
	if r.Change != nil && r.Change.Staged != nil {
		if err := r.unstageLines(ctx); err != nil {
			return err
		}
	}
	if err := r.writeStates(r.statesBefore, r.statesAfter); err != nil {
		return errors.Join(err, r.restoreIndex(ctx))
	}
	return nil
}

// Undo restores what Apply discarded, merged with later edits to the file.
func (r *Revert) Undo(ctx context.Context) error {
	currentStates, err := r.readStates()
	if err != nil {
		return err
	}
	restoredStates := slices.Clone(r.statesBefore)
	for i, currentState := range currentStates {
		stateBefore, stateAfter := r.statesBefore[i], r.statesAfter[i]
		if currentState == stateBefore || currentState.isPresent == stateAfter.isPresent && currentState.data == stateAfter.data {
			continue
		}
		mergedText, ok := patch.Merge(stateAfter.data, currentState.data, stateBefore.data)
		if !ok || !currentState.isPresent || !stateBefore.isPresent || currentState.isSymlink() || stateBefore.isSymlink() {
			return fmt.Errorf("a later edit to %s conflicts with the reverted lines, so nothing was undone", r.File.Paths()[i])
		}
		restoredStates[i].data = mergedText
	}
	if err := r.writeStates(currentStates, restoredStates); err != nil {
		return err
	}
	return r.restoreIndex(ctx)
}

func (r *Revert) checkPreconditions(ctx context.Context) error {
	if r.BaseCommit != "" {
		if err := r.Repo.newRunner(ctx).checkFilterTrust(r.File.Path); err != nil {
			return err
		}
	}
	if r.Change != nil {
		_, err := r.Repo.newVerifiedRunner(ctx, *r.Change)
		return err
	}
	if ReadFileFingerprint(r.Root, r.File.Path) != r.Fingerprint {
		return ErrStale
	}
	return nil
}

func (r *Revert) computeStates(ctx context.Context) ([]pathState, error) {
	currentState, statesAfter := r.statesBefore[0], slices.Clone(r.statesBefore)
	sourceIndex := len(statesAfter) - 1
	if (sourceIndex > 0 && r.Selection == nil || r.File.Status == patch.Deleted) && statesAfter[sourceIndex].isPresent {
		return nil, fmt.Errorf("cannot restore %s: another file exists at that path; move it first", r.File.SourcePath())
	}
	if r.Selection != nil {
		text, err := r.revertLines(currentState.data, r.Selection)
		statesAfter[0] = currentState.withContent(text, 0)
		if !currentState.isPresent {
			statesAfter[0] = currentState.withContent(text, r.File.OldMode)
		}
		return statesAfter, err
	}
	statesAfter[0] = pathState{}
	isNew := r.File.Status == patch.Added || r.Change != nil && r.Change.Staged != nil && r.Change.Staged.Status == patch.Added
	switch {
	case r.BaseCommit == "":
		text, err := r.revertLines(currentState.data, r.File.SelectLines(func(patch.NumberedLine) bool { return true }))
		if !isNew || text != "" { // keep lines that were added to a new file after the diff
			statesAfter[sourceIndex] = currentState.withContent(text, r.File.OldMode)
		}
		return statesAfter, err
	case !isNew:
		text, mode, err := r.Repo.newRunner(ctx).readCommitFile(r.BaseCommit, r.File.SourcePath())
		statesAfter[sourceIndex] = currentState.withContent(text, mode)
		return statesAfter, err
	}
	return statesAfter, nil
}

func (r *Revert) revertLines(text string, selection patch.LineSelection) (string, error) {
	revertedText, err := r.File.Revert(text, selection)
	if normalizedText, ok := convertToLF(text); err != nil && ok {
		revertedText, err = r.File.Revert(normalizedText, selection)
		revertedText = convertToCRLF(revertedText)
	}
	if errors.Is(err, patch.ErrMismatch) {
		err = fmt.Errorf("the selected lines no longer match %s on disk, so nothing was reverted", r.File.Path)
	}
	return revertedText, err
}

func (r *Revert) unstageLines(ctx context.Context) (err error) {
	git := r.Repo.newRunner(ctx)
	r.indexBefore, err = git.readIndexEntries(r.File.Paths()...)
	if err != nil {
		return err
	}
	if err = r.Repo.UnstageLines(ctx, *r.Change, r.Selection); err == nil {
		r.indexAfter, err = git.readIndexEntries(r.File.Paths()...)
	}
	return err
}

// restoreIndex reverses unstageLines, unless the index entries have changed since.
func (r *Revert) restoreIndex(ctx context.Context) error {
	if maps.Equal(r.indexBefore, r.indexAfter) {
		return nil
	}
	currentEntries, err := r.Repo.newRunner(ctx).readIndexEntries(r.File.Paths()...)
	if err != nil || !maps.Equal(currentEntries, r.indexAfter) {
		return err
	}
	return r.Repo.WriteIndexEntries(ctx, r.indexBefore)
}

func (r *Revert) readStates() (states []pathState, err error) {
	for _, path := range r.File.Paths() {
		state, err := readPathState(r.Root, path)
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	return states, nil
}

// writeStates writes the paths that differ, and rolls back earlier ones on error.
func (r *Revert) writeStates(oldStates, newStates []pathState) error {
	paths := r.File.Paths()
	for i, path := range paths {
		if oldStates[i] == newStates[i] {
			continue
		}
		if err := writePathState(r.Root, path, newStates[i]); err != nil {
			for j := range i {
				_ = writePathState(r.Root, paths[j], oldStates[j]) // ignore the error, which would have the same cause as err
			}
			return err
		}
	}
	return nil
}
