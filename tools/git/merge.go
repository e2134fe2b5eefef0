package git

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/textfmt"
)

// MergeWithoutCommit merges commit into the working tree and index, and leaves HEAD
// unchanged and no merge in progress. It stages conflictingPaths with their markers.
func (r *Repo) MergeWithoutCommit(ctx context.Context, commit string) (conflictingPaths []string, err error) {
	git := r.newRunner(ctx)
	_, mergeErr := git.runCommand(append(getFallbackIdentity(), "-c", "rerere.enabled=false",
		"merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash", "--no-verify-signatures", commit)...)
	if mergeErr != nil {
		output, err := git.runCommand("diff-files", "-z", "--name-only", "--diff-filter=U")
		if conflictingPaths = slices.Compact(splitNULSeparated(output)); err != nil || len(conflictingPaths) == 0 {
			return nil, mergeErr
		}
		if err := git.stagePaths(conflictingPaths); err != nil {
			return nil, err
		}
	}
	_, err = git.runCommand("merge", "--quit")
	return conflictingPaths, err
}

// OverwriteError means that a fast-forward would overwrite uncommitted content. Nothing was changed.
type OverwriteError struct{ Paths []string }

func (e *OverwriteError) Error() string {
	return "it would overwrite uncommitted changes, untracked files or ignored files: " + textfmt.FormatList(e.Paths, 20)
}

// fastForward moves HEAD and the working tree fromCommit commit fromCommit, or "", to to.
func (r *runner) fastForward(fromCommit, toCommit string) error {
	fromCommit, err := r.resolveOrEmptyTree(fromCommit)
	if err != nil {
		return err
	}
	output, err := r.runCommand("diff-tree", "-r", "-z", "--no-renames", "--name-status", fromCommit, toCommit)
	if err != nil {
		return err
	}
	statusesByPath := map[string]string{}
	for fields := range slices.Chunk(splitNULSeparated(output), 2) {
		statusesByPath[fields[1]] = fields[0]
	}
	changedPaths := slices.Sorted(maps.Keys(statusesByPath))
	if err := r.checkFilterTrust(changedPaths...); err != nil {
		return err
	}
	// Check for overwrites here: on an unborn branch, git overwrites ignored files.
	localFiles, err := r.listLocalFiles()
	if err != nil {
		return err
	}
	conflictingPaths := slices.DeleteFunc(localFiles.ModifiedPaths, func(name string) bool { return statusesByPath[name] == "" })
	for _, name := range changedPaths {
		if statusesByPath[name] == "A" {
			conflictingPaths = append(conflictingPaths, r.findPathConflicts(name, statusesByPath)...)
		}
	}
	if len(conflictingPaths) > 0 {
		slices.Sort(conflictingPaths)
		return &OverwriteError{slices.Compact(conflictingPaths)}
	}
	_, err = r.runCommand("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", toCommit)
	if err != nil {
		return r.diagnoseMergeFailure(err, statusesByPath)
	}
	return nil
}

// findPathConflicts returns an existing file at, above or below name, if there
// is one whose status in statusesByPath is not "D" (deleted).
func (r *runner) findPathConflicts(name string, statusesByPath map[string]string) (conflictingPaths []string) {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if info, err := os.Lstat(filepath.Join(r.Root, parent)); err == nil && !info.IsDir() {
			if statusesByPath[parent] == "D" {
				return nil
			}
			return []string{parent}
		}
	}
	_ = filepath.WalkDir(filepath.Join(r.Root, name), func(entryPath string, entry fs.DirEntry, err error) error {
		relativePath := strings.TrimPrefix(entryPath, r.Root+"/")
		if err != nil || entry.IsDir() || statusesByPath[relativePath] == "D" {
			return nil
		}
		conflictingPaths = append(conflictingPaths, relativePath)
		return fs.SkipAll
	})
	return conflictingPaths
}

func (r *runner) diagnoseMergeFailure(mergeErr error, statusesByPath map[string]string) error {
	if lockPath := filepath.Join(r.gitDir, "index.lock"); fspath.Exists(lockPath) {
		return fmt.Errorf("another git process has locked the index; wait for it, or delete %s if there is none", lockPath)
	}
	if operation := r.DetectOperation(); operation != NoOperation {
		return fmt.Errorf("`git %s` is in progress in %s; finish or abort it", operation, r.Root)
	}
	if unmergedOutput, _ := r.runCommand("ls-files", "--unmerged"); unmergedOutput != "" {
		return fmt.Errorf("%s has unresolved conflicts; resolve them", r.Root)
	}
	assumedUnchangedPaths, _ := r.listAssumedUnchangedPaths()
	assumedUnchangedPaths = slices.DeleteFunc(assumedUnchangedPaths, func(name string) bool {
		return statusesByPath[name] == "" || !fspath.Exists(filepath.Join(r.Root, name))
	})
	if len(assumedUnchangedPaths) > 0 {
		return &OverwriteError{assumedUnchangedPaths}
	}
	return mergeErr
}
