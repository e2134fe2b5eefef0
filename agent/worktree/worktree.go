// Package worktree manages git worktrees, and merges commits in a scratch
// worktree so that a merge can be checked before any branch moves.
package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"gantry/tools/fspath"
	"gantry/tools/git"
)

// Manager creates and removes the worktrees of one repository. Its methods,
// except LoadSubmodules, are safe for concurrent use.
type Manager struct {
	*git.Repo
	Submodules Submodules // the submodules to check out in each new worktree
	mu         sync.Mutex // held while git adds, removes or lists worktrees
}

// LoadSubmodules sets m.Submodules to those of branch, or of HEAD if it is "".
func (m *Manager) LoadSubmodules(ctx context.Context, branch string) error {
	m.Submodules = nil
	commit, err := m.ResolveTip(ctx, branch)
	if err == nil && commit != "" {
		m.Submodules, err = m.ListSubmoduleSources(ctx, commit)
	}
	return err
}

// Create replaces dir with a worktree at commit, detached if branch is "".
func (m *Manager) Create(ctx context.Context, dir, branch, commit string) (*Worktree, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	m.mu.Lock()
	repo, err := m.AddWorktree(context.WithoutCancel(ctx), dir, branch, commit)
	m.mu.Unlock()
	if err == nil {
		err = repo.ResetHard(ctx, commit)
	}
	if err != nil {
		return nil, err
	}
	return &Worktree{Repo: repo, Submodules: m.Submodules}, repo.AddSubmodules(ctx, m.Submodules)
}

// Open returns the existing worktree in dir.
func (m *Manager) Open(dir string) (*Worktree, error) {
	repo, err := m.OpenWorktree(dir)
	return &Worktree{Repo: repo, Submodules: m.Submodules}, err
}

// Remove deletes the worktree in dir, including uncommitted files.
func (m *Manager) Remove(ctx context.Context, dir string) error {
	// Delete without holding m.mu, since it is slow. Delete .git first, so that
	// Open rejects a worktree that a crash left partly deleted.
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, ".git")), os.RemoveAll(dir)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.RemoveWorktree(context.WithoutCancel(ctx), dir)
}

// BranchContains reports whether commit is reachable from branch.
func (m *Manager) BranchContains(ctx context.Context, branch, commit string) (bool, error) {
	tipCommit, err := m.ResolveTip(ctx, branch)
	if err != nil || tipCommit == "" || commit == "" {
		return false, err
	}
	mergeBase, err := m.FindMergeBase(ctx, tipCommit, commit)
	return mergeBase == commit, err
}

// FastForward moves branch from oldTip to newTip. It ignores the cancellation
// of ctx, since it may be writing the user's files.
func (m *Manager) FastForward(ctx context.Context, branch, oldTip, newTip string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.FastForwardBranch(context.WithoutCancel(ctx), branch, oldTip, newTip)
	if _, wouldOverwrite := errors.AsType[*git.OverwriteError](err); wouldOverwrite {
		return fmt.Errorf("cannot fast-forward %s, because %w\nYour files are unchanged. Commit those changes, or stash or move them away, and continue", cmp.Or(branch, "HEAD"), err)
	} else if err != nil {
		return fmt.Errorf("cannot fast-forward %s, and your files are unchanged: %w", cmp.Or(branch, "HEAD"), err)
	}
	return nil
}

// Worktree is a linked git worktree.
type Worktree struct {
	*git.Repo
	Submodules Submodules
	IsReused   bool // true if ignored files from earlier commands may be present
}

// ListChangedPaths returns the sorted paths, submodules included, that differ
// from commit. It omits untracked files that git ignores.
func (w *Worktree) ListChangedPaths(ctx context.Context, commit string) ([]string, error) {
	parentPaths, errParent := w.ListDifferences(ctx, commit)
	submodulePaths, errSubmodules := w.ListSubmoduleDifferences(ctx, w.Submodules)
	names := slices.Sorted(slices.Values(slices.Concat(parentPaths, submodulePaths)))
	return slices.Compact(names), errors.Join(errParent, errSubmodules)
}

// Merge merges commit into HEAD's files. Unless there are conflicts, it returns
// a new commit with the result. It moves no branch.
func (w *Worktree) Merge(ctx context.Context, commit string, spec git.CommitSpec) (mergeCommit string, conflicts []string, err error) {
	if conflicts, err = w.MergeWithoutCommit(ctx, commit); err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}
	mergeCommit, err = w.CreateCommit(ctx, spec)
	return mergeCommit, nil, err
}

// Rebase replaces HEAD with commit's changes as one commit on newBase. Conflicts
// are committed with their markers, after saveConflicts has stored their paths.
// It ignores cancellation, since a partial result would include newBase's changes.
func (w *Worktree) Rebase(ctx context.Context, commit, newBase, message string, saveConflicts func([]string) error) error {
	ctx = context.WithoutCancel(ctx)
	if err := w.ResetHard(ctx, commit); err != nil {
		return err
	}
	conflicts, err := w.MergeWithoutCommit(ctx, newBase)
	if err == nil {
		err = saveConflicts(conflicts)
	}
	if err == nil {
		commit, err = w.CreateCommit(ctx, git.CommitSpec{Message: message, Parents: []string{newBase}})
	}
	if err != nil {
		return err
	}
	return w.SetTip(ctx, "", commit)
}

// MoveFiles moves names to targetDir. It skips missing files and symlinked parents.
func (w *Worktree) MoveFiles(names []string, targetDir string) error {
	for _, name := range names {
		sourcePath, targetPath := filepath.Join(w.Root, name), filepath.Join(targetDir, name)
		if fspath.RealPath(filepath.Dir(sourcePath)) != filepath.Dir(filepath.Join(fspath.RealPath(w.Root), name)) {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(targetPath), 0o700), os.Rename(sourcePath, targetPath)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Submodules lists the submodules that a commit pins, nested ones included.
type Submodules []git.SubmoduleSource

// FindContainingSubmodule returns the path of the submodule that contains name, or "".
func (s Submodules) FindContainingSubmodule(name string) string {
	if i := slices.IndexFunc(s, func(source git.SubmoduleSource) bool { return fspath.IsWithin(name, source.Path) }); i >= 0 {
		return s[i].Path
	}
	return ""
}

// ListUnavailablePaths returns the paths of submodules that have no git directory.
func (s Submodules) ListUnavailablePaths() (names []string) {
	for _, submodule := range s {
		if submodule.GitDirectory == "" {
			names = append(names, submodule.Path)
		}
	}
	return names
}

// ListObjectDirs returns the submodules' object directories, for the sandbox.
func (s Submodules) ListObjectDirs() (dirs []string) {
	for _, submodule := range s {
		if submodule.GitDirectory != "" {
			dirs = append(dirs, filepath.Join(submodule.GitDirectory, "objects"))
		}
	}
	return dirs
}
