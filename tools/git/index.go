package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gantry/tools/patch"
)

// ErrStale means that nothing was written because a diff is out of date.
var ErrStale = errors.New("the file changed after its diff was computed")

// newVerifiedRunner returns a runner, or ErrStale if any of changes is stale.
func (r *Repo) newVerifiedRunner(ctx context.Context, changes ...Change) (*runner, error) {
	git := r.newRunner(ctx)
	var paths []string // if empty, listChanges lists all paths
	if len(changes) == 1 {
		paths = changes[0].Paths()
	}
	currentChanges, err := git.listChanges(paths)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		i, found := slices.BinarySearchFunc(currentChanges, c, comparePaths)
		if !found || !reflect.DeepEqual(currentChanges[i], c) {
			return nil, ErrStale
		}
	}
	return git, nil
}

// StageFiles stages the whole file of each change.
func (r *Repo) StageFiles(ctx context.Context, changes ...Change) error {
	git, err := r.newVerifiedRunner(ctx, changes...)
	if err != nil {
		return err
	}
	var paths []string
	for _, c := range changes {
		if c.Unstaged == nil || c.Unstaged.ContentID != "-dirty" { // skip a submodule with only uncommitted changes, whose ContentID markDirtySubmodules sets to "-dirty"
			paths = append(paths, c.Path)
		}
	}
	if len(paths) == 0 && len(changes) > 0 {
		return fmt.Errorf("submodule %s has only uncommitted changes; commit them inside it first", changes[0].Path)
	}
	return git.stageWithFilters(paths)
}

func (r *runner) stageWithFilters(paths []string) error {
	if err := r.checkFilterTrust(paths...); err != nil {
		return err
	}
	return r.stagePaths(paths)
}

// stagePaths stages paths with update-index: `git add` runs git in submodules.
func (r *runner) stagePaths(paths []string) error {
	_, err := r.runWithInput(joinNULSeparated(paths), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return err
}

// UnstageFiles resets the index entry of each change to HEAD.
func (r *Repo) UnstageFiles(ctx context.Context, changes ...Change) error {
	git, err := r.newVerifiedRunner(ctx, changes...)
	var paths []string
	for _, c := range changes {
		if c.Staged != nil {
			paths = append(paths, c.Paths()...)
		}
	}
	if err == nil && len(paths) > 0 {
		_, err = git.runWithInput(joinNULSeparated(paths), "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
	return err
}

// StageLines stages selection, or the whole file if it is nil or c cannot be split.
func (r *Repo) StageLines(ctx context.Context, c Change, selection patch.LineSelection) error {
	if selection == nil || !c.CanSplit() {
		return r.StageFiles(ctx, c)
	}
	git, err := r.newVerifiedRunner(ctx, c)
	if err != nil {
		return err
	}
	if err := git.checkFilterTrust(c.Path); err != nil {
		return err
	}
	return git.editIndex(c, c.Status == patch.Deleted, func(text string) (string, error) { return c.ApplyToMiddle(text, selection) })
}

// UnstageLines is the inverse of StageLines.
func (r *Repo) UnstageLines(ctx context.Context, c Change, selection patch.LineSelection) error {
	if selection == nil || !c.CanSplit() {
		return r.UnstageFiles(ctx, c)
	}
	git, err := r.newVerifiedRunner(ctx, c)
	if err != nil || c.Staged == nil {
		return err
	}
	return git.editIndex(c, c.Staged.Status == patch.Added, func(text string) (string, error) { return c.RevertInMiddle(text, selection) })
}

// editIndex replaces the indexed content of c with the result of editText. If that
// is empty and shouldRemoveIfEmpty is set, it removes the entry.
func (r *runner) editIndex(c Change, shouldRemoveIfEmpty bool, editText func(string) (string, error)) error {
	// Apply filters only to an untracked file; other diffs have filtered content.
	filterOption := "--no-filters"
	isUntracked := c.Unstaged != nil && c.Unstaged.Status == patch.Added
	if isUntracked && c.Staged == nil {
		filterOption = "--path=" + c.Path
	}
	var text, mode string
	if !isUntracked && (c.Staged == nil || c.Staged.Status != patch.Deleted) {
		entries, err := r.readIndexEntries(c.Path)
		if err == nil {
			mode, _, _ = strings.Cut(entries[c.Path].Stages, " ")
			text, err = r.runCommand("cat-file", "blob", ":0:"+c.Path)
		}
		if err != nil {
			return err
		}
	}
	editedText, err := editText(text)
	switch {
	case err != nil:
		return err
	case editedText == "" && shouldRemoveIfEmpty:
		_, err = r.runCommand("update-index", "--force-remove", "--", c.Path)
		return err
	case editedText == text:
		return nil
	}
	id, err := r.runWithInput(strings.NewReader(editedText), "hash-object", "-w", "--stdin", filterOption)
	if err != nil {
		return err
	}
	mode = cmp.Or(mode, fmt.Sprintf("%o", cmp.Or(c.OldMode, c.NewMode)))
	_, err = r.runCommand("update-index", "--add", "--cacheinfo", mode+","+strings.TrimSpace(id)+","+c.Path)
	return err
}

// readCommitFile returns the content and mode with which git would check out
// path from commit, which must be HEAD or a resolved ID.
func (r *runner) readCommitFile(commit, path string) (content string, mode uint32, err error) {
	if err := r.checkFilterTrust(path); err != nil {
		return "", 0, err
	}
	entry, err := r.runCommand("ls-tree", "-z", commit, "--", path)
	if err != nil {
		return "", 0, err
	}
	var id string
	if _, err := fmt.Sscanf(entry, "%o blob %s", &mode, &id); err != nil {
		return "", 0, fmt.Errorf("%s is not a file in %s", path, commit)
	}
	content, err = r.runCommand("cat-file", "--filters", commit+":"+path)
	return content, mode, err
}
