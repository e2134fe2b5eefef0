package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// SubmoduleSource is a submodule that a commit pins, and the local repository that can provide it.
type SubmoduleSource struct {
	Path         string // relative to the top-level working tree
	Commit       string
	GitDirectory string // empty if the submodule is not initialized or lacks Commit
}

// ListSubmoduleSources returns the submodules of commit, recursively and
// parents first, with their repositories in r. In a submodule, it reads only
// objects.
func (r *Repo) ListSubmoduleSources(ctx context.Context, commit string) ([]SubmoduleSource, error) {
	lsTreeOutput, err := r.queryRefs(ctx, "ls-tree", "--full-tree", "-r", "-d", "-z", commit)
	if err != nil {
		return nil, err
	}
	var sources []SubmoduleSource
	for _, entry := range splitNULSeparated(lsTreeOutput) {
		entry, isGitlink := strings.CutPrefix(entry, "160000 commit ")
		pinnedCommit, name, _ := strings.Cut(entry, "\t")
		if !isGitlink || !filepath.IsLocal(name) {
			continue
		}
		source := SubmoduleSource{Path: name, Commit: pinnedCommit}
		var nestedSources []SubmoduleSource
		if submodule := r.openSubmoduleTree(name); submodule != nil {
			nestedSources, err = submodule.ListSubmoduleSources(ctx, pinnedCommit)
			if err == nil {
				source.GitDirectory = ResolveCommonDir(submodule.gitDir)
			} else if _, isCommitMissing := errors.AsType[*Error](err); !isCommitMissing {
				return nil, err
			}
		}
		sources = append(sources, source)
		for _, nestedSource := range nestedSources {
			nestedSource.Path = path.Join(name, nestedSource.Path)
			sources = append(sources, nestedSource)
		}
	}
	return sources, nil
}

// openSubmoduleTree opens the submodule at the relative path name. It returns
// nil if name is not a working tree root or contains a symlink.
func (r *Repo) openSubmoduleTree(name string) *Repo {
	directory := filepath.Join(r.Root, name)
	worktree, err := r.OpenWorktree(directory)
	if err != nil || worktree.Root != directory {
		return nil
	}
	return worktree
}

// AddSubmodules checks out each available source whose directory in r is empty, as
// a new repository with the source as an alternate. It inherits no setting or hook,
// needs no network and leaves no record, so deleting the directory removes it.
func (r *Repo) AddSubmodules(ctx context.Context, sources []SubmoduleSource) error {
	for _, source := range sources {
		if source.GitDirectory == "" || !r.isEmptyDirectory(source.Path) {
			continue
		}
		if err := r.addSubmodule(ctx, source); err != nil {
			return fmt.Errorf("cannot check out submodule %s: %w", source.Path, err)
		}
	}
	return nil
}

func (r *Repo) isEmptyDirectory(name string) bool {
	directory := filepath.Join(r.Root, name)
	entries, err := os.ReadDir(directory)
	return err == nil && len(entries) == 0 && fspath.RealPath(directory) == directory
}

func (r *Repo) addSubmodule(ctx context.Context, source SubmoduleSource) error {
	const sha256HexLength = 64
	objectFormat := "sha1"
	if len(source.Commit) == sha256HexLength {
		objectFormat = "sha256"
	}
	// `git describe` in a build needs the tags.
	tagListing, err := r.queryRefs(ctx, "--git-dir="+source.GitDirectory, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil {
		return err
	}
	worktree := &Repo{Root: filepath.Join(r.Root, source.Path), IsTrusted: r.IsTrusted, SecretEnv: r.SecretEnv}
	worktree.gitDir = filepath.Join(worktree.Root, ".git")
	git := worktree.newPlainRunner(ctx).withEnv("GIT_DEFAULT_REF_FORMAT=files")
	if _, err := git.runCommand("init", "--quiet", "--template=", "--object-format="+objectFormat); err != nil {
		return err
	}
	shallowCommits, _ := os.ReadFile(filepath.Join(source.GitDirectory, "shallow")) // only a shallow clone has this file
	for name, content := range map[string]string{
		"objects/info/alternates": filepath.Join(source.GitDirectory, "objects"),
		"packed-refs":             tagListing,
		"shallow":                 strings.TrimSpace(string(shallowCommits)),
		"HEAD":                    source.Commit,
	} {
		if content == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(worktree.gitDir, name), []byte(content+"\n"), 0o644); err != nil {
			return err
		}
	}
	if _, err := git.runCommand("config", "lfs.storage", filepath.Join(source.GitDirectory, "lfs")); err != nil {
		return err
	}
	return worktree.ResetHard(ctx, source.Commit)
}

// ResetSubmodules hard-resets the checked-out sources, and checks out the rest.
func (r *Repo) ResetSubmodules(ctx context.Context, sources []SubmoduleSource) error {
	for _, source := range sources {
		if worktree := r.openSubmoduleTree(source.Path); worktree != nil {
			if err := worktree.ResetHard(ctx, source.Commit); err != nil {
				return fmt.Errorf("cannot reset submodule %s: %w", source.Path, err)
			}
		}
	}
	return r.AddSubmodules(ctx, sources)
}

// ListSubmoduleDifferences is ListDifferences for sources, relative to r. It lists
// a submodule itself if it was deleted or has content but no repository.
func (r *Repo) ListSubmoduleDifferences(ctx context.Context, sources []SubmoduleSource) ([]string, error) {
	var changedPaths []string
	for _, source := range sources {
		worktree := r.openSubmoduleTree(source.Path)
		if worktree == nil {
			if !r.isEmptyDirectory(source.Path) {
				changedPaths = append(changedPaths, source.Path)
			}
			continue
		}
		submodulePaths, err := worktree.ListDifferences(ctx, source.Commit)
		if _, lacksCommit := errors.AsType[*Error](err); lacksCommit {
			changedPaths = append(changedPaths, source.Path)
		} else if err != nil {
			return nil, err
		}
		for _, name := range submodulePaths {
			changedPaths = append(changedPaths, source.Path+"/"+name)
		}
	}
	return changedPaths, nil
}

// RestoreWithSubmodules restores paths from commit, or from their submodule in sources.
func (r *Repo) RestoreWithSubmodules(ctx context.Context, commit string, paths []string, sources []SubmoduleSource) error {
	paths = slices.Clone(paths)
	for _, source := range slices.Backward(sources) {
		var submodulePaths []string
		paths = slices.DeleteFunc(paths, func(name string) bool {
			relativePath, isInside := strings.CutPrefix(name, source.Path+"/")
			if isInside {
				submodulePaths = append(submodulePaths, relativePath)
			}
			return isInside
		})
		if worktree := r.openSubmoduleTree(source.Path); worktree != nil && len(submodulePaths) > 0 {
			if err := worktree.restorePaths(ctx, source.Commit, submodulePaths); err != nil {
				return err
			}
		}
	}
	if err := r.restorePaths(ctx, commit, paths); err != nil {
		return err
	}
	return r.AddSubmodules(ctx, sources)
}
