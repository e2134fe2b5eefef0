package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// OpenWorktree opens the working tree at dir, with r's Trusted and SecretEnv.
func (r *Repo) OpenWorktree(dir string) (*Repo, error) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return nil, err
	}
	worktree, err := Open(dir)
	if err == nil {
		worktree.IsTrusted, worktree.SecretEnv = r.IsTrusted, r.SecretEnv
	}
	return worktree, err
}

// AddWorktree creates a working tree at commit in the new dir, on branch (reset to
// commit) unless that is empty. It writes no file; ResetHard does. Git fails to list
// a partially created working tree, so AddWorktree, RemoveWorktree and
// FastForwardBranch must not run concurrently.
func (r *Repo) AddWorktree(ctx context.Context, dir, branch, commit string) (*Repo, error) {
	git := r.newRunner(ctx)
	// The second --force replaces the record of a deleted worktree directory.
	args := []string{"worktree", "add", "--quiet", "--force", "--force", "--no-checkout"}
	if branch == "" {
		args = append(args, "--detach", dir, commit)
	} else if _, err := git.runCommand("update-ref", formatBranchRef(branch), commit); err != nil {
		return nil, err
	} else {
		args = append(args, dir, branch)
	}
	if _, err := git.runCommand(args...); err != nil {
		return nil, err
	}
	worktree, err := r.OpenWorktree(dir)
	if err != nil {
		return nil, err
	}
	return worktree, worktree.disableSparseCheckout(ctx, commit)
}

// RemoveWorktree deletes dir recursively, and git's record of it.
func (r *Repo) RemoveWorktree(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	_, err := r.Run(ctx, nil, "worktree", "remove", "--force", "--force", dir)
	if _, isUnregistered := errors.AsType[*Error](err); isUnregistered {
		return nil
	}
	return err
}

// ResetHard resets HEAD, the index and the working tree to commit. It deletes
// untracked files unless ignored, so it is not for the user's checkout.
func (r *Repo) ResetHard(ctx context.Context, commit string) error {
	git := r.newRunner(ctx)
	if _, err := git.runCommand("reset", "--quiet", "--hard", commit); err != nil {
		return err
	}
	_, err := git.runCommand("clean", "--quiet", "--force", "--force", "-d") // the second --force removes nested repositories
	return err
}

// ListDifferences returns the sorted paths that differ from commit, including untracked
// files that are not ignored and submodules at another commit. It may write the index.
func (r *Repo) ListDifferences(ctx context.Context, commit string) ([]string, error) {
	git := r.newRunner(ctx)
	if err := git.clearAssumeUnchanged(); err != nil {
		return nil, err
	}
	trackedOutput, trackedErr := git.runCommand("-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty", commit, "--")
	untrackedOutput, untrackedErr := git.runCommand("ls-files", "-z", "--others", "--exclude-standard")
	paths := slices.Concat(splitNULSeparated(trackedOutput), splitNULSeparated(untrackedOutput))
	slices.Sort(paths)
	return slices.Compact(paths), cmp.Or(trackedErr, untrackedErr)
}

// restorePaths restores paths from commit, skipping those that it lacks.
func (r *Repo) restorePaths(ctx context.Context, commit string, paths []string) error {
	git := r.newRunner(ctx)
	for batch := range slices.Chunk(paths, 200) {
		existingPaths, err := git.runCommand(append([]string{"ls-tree", "-z", "--name-only", commit, "--"}, batch...)...)
		if err == nil && existingPaths != "" {
			_, err = git.runWithInput(strings.NewReader(existingPaths), "restore", "--quiet", "--source="+commit, "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) getSparsePatternPath() string {
	return filepath.Join(r.gitDir, "info", "sparse-checkout")
}

// disableSparseCheckout drops the patterns that a new working tree inherits, so
// that it gets every file of commit. A partial clone that lacks some of them keeps its patterns.
func (r *Repo) disableSparseCheckout(ctx context.Context, commit string) error {
	if !fspath.Exists(r.getSparsePatternPath()) {
		return nil
	}
	revListOutput, err := r.Run(ctx, nil, "rev-list", "--objects", "--no-object-names", "--missing=print", commit+"^{tree}")
	if err != nil || strings.Contains(revListOutput, "?") {
		return err
	}
	return os.RemoveAll(r.getSparsePatternPath())
}

// ListSparseFiles returns the tracked files that a sparse checkout excludes.
func (r *Repo) ListSparseFiles(ctx context.Context) ([]string, error) {
	if !fspath.Exists(r.getSparsePatternPath()) {
		return nil, nil
	}
	return r.newRunner(ctx).listAssumedUnchangedPaths()
}
