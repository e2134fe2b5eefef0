package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/walk"
)

// repository caches query results of one git repository, and runs git only if
// its files changed. Without a repository, or if git fails, results are empty.
type repository struct {
	git *git.Repo

	headFingerprint, headName string
	commit                    string         // HEAD at the last refreshHead; empty on an unborn branch
	savedIndex                *indexSnapshot // nil until this process has saved the index

	mu              sync.Mutex // guards trackedPaths, which scan workers load
	indexSize       int64
	trackedPaths    git.TrackedPaths
	hasTrackedPaths bool
}

// openRepository opens the repository whose working tree is directoryPath,
// relative to root. It returns nil if there is none, or if a nested working
// tree's git directory belongs neither to the project nor to its repository.
func openRepository(root, directoryPath string) *git.Repo {
	workingTree := fspath.MakeAbsolute(root, directoryPath)
	repo, err := git.Open(workingTree)
	if err != nil || repo.Root != workingTree {
		return nil
	}
	indexPath := fspath.RealPath(repo.IndexPath())
	if directoryPath != "" && !fspath.IsWithin(indexPath, root) && !fspath.IsWithin(indexPath, fspath.RealPath(git.ResolveCommonDir(git.ResolveGitDir(root)))) {
		return nil
	}
	return repo
}

func (r *repository) isOpen() bool { return r.git != nil }

// refreshHead updates r.commit, and returns the branch and commit for display.
func (r *repository) refreshHead(ctx context.Context) string {
	if r.git == nil {
		return ""
	}
	if fingerprint := r.git.ReadHeadFingerprint(); fingerprint != r.headFingerprint {
		output, _ := r.git.Run(context.WithoutCancel(ctx), nil, "rev-parse", "--verify", "--quiet", "HEAD")
		r.commit = strings.TrimSpace(output)
		r.headFingerprint, r.headName = fingerprint, abbreviateCommit(r.commit)
		if branch := git.ReadBranchName(r.git.Root); !strings.HasPrefix(r.commit, branch) {
			r.headName = fmt.Sprintf("%s (%s)", branch, r.headName)
		}
	}
	return r.headName
}

func abbreviateCommit(commit string) string { return fmt.Sprintf("%.7s", cmp.Or(commit, "unborn")) }

// detectIndexChange reports whether the index size changed, and then expires
// trackedPaths. It ignores the mtime, which every git status may update.
func (r *repository) detectIndexChange() bool {
	oldSize := r.indexSize
	if r.isOpen() {
		r.indexSize = r.git.ReadIndexSize()
	}
	r.hasTrackedPaths = r.hasTrackedPaths && r.indexSize == oldSize
	return r.indexSize != oldSize
}

// isTracked reports whether git tracks relativePath or a file below it.
func (r *repository) isTracked(ctx context.Context, relativePath string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasTrackedPaths && r.isOpen() {
		r.trackedPaths, _ = new(git.IndexCache).ListTrackedPaths(context.WithoutCancel(ctx), r.git.Root)
		r.hasTrackedPaths = true
	}
	return r.trackedPaths.Contains(relativePath)
}

func (r *repository) isIgnored(ctx context.Context, root, relativePath string) bool {
	return walk.IsIgnored(root, relativePath) && !r.isTracked(ctx, relativePath)
}
