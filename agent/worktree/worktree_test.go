package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"gantry/tools/filetest"
	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/git/gittest"
)

type repoFixture struct {
	*gittest.Repo
	manager *Manager
	dir     string // directory in which a test creates its worktree
}

func newRepoFixture(t *testing.T) repoFixture {
	f := repoFixture{Repo: gittest.NewRepo(t, "a.txt", "base\n", ".gitignore", "cache\n"), dir: filepath.Join(t.TempDir(), "worktree")}
	repo, err := git.Open(f.Dir)
	f.AssertNoError(err)
	f.manager = &Manager{Repo: repo}
	return f
}

// commitOnBranch creates branch from main, commits content as a.txt on it, and
// returns the commit's hash.
func (f repoFixture) commitOnBranch(branch, content string) string {
	f.MustRunGit("switch", "-qc", branch, "main")
	f.CommitFiles("a.txt", content)
	f.MustRunGit("switch", "-q", "main")
	return strings.TrimSpace(f.MustRunGit("rev-parse", branch))
}

func TestScratchKeepsOnlyIgnoredFilesUntilRemoved(t *testing.T) {
	f := newRepoFixture(t)
	queue := NewMergeQueue(f.manager, f.dir)
	_, err := queue.CheckOut(t.Context(), "main")
	f.AssertNoError(err)
	filetest.WriteFiles(t, f.dir, "cache", "x", "untracked", "x", "a.txt", "modified")
	scratch, err := queue.CheckOut(t.Context(), "main")
	f.AssertNoError(err)
	changedPaths, err := scratch.ListChangedPaths(t.Context(), "main")
	f.AssertNoError(err)
	if len(changedPaths) > 0 || !scratch.IsReused || !fspath.Exists(filepath.Join(f.dir, "cache")) {
		t.Errorf("changed paths %q, IsReused %v; expected a reused worktree with only its cache", changedPaths, scratch.IsReused)
	}
	f.AssertNoError(queue.RemoveScratchWorktree())
	if fspath.Exists(f.dir) || strings.Contains(f.MustRunGit("worktree", "list"), "detached") {
		t.Error("the scratch worktree was not removed")
	}
}

func TestMergeReportsConflictsAndMovesNoBranch(t *testing.T) {
	f := newRepoFixture(t)
	firstCommit, secondCommit := f.commitOnBranch("first", "first\n"), f.commitOnBranch("second", "second\n")
	queue := NewMergeQueue(f.manager, f.dir)
	for baseRevision, expected := range map[string][]string{"main": nil, firstCommit: {"a.txt"}} {
		scratch, err := queue.CheckOut(t.Context(), baseRevision)
		f.AssertNoError(err)
		commit, conflicts, err := scratch.Merge(t.Context(), secondCommit, git.CommitSpec{Message: "Merge", Parents: []string{baseRevision}})
		f.AssertNoError(err)
		if !slices.Equal(conflicts, expected) || (commit == "") != (expected != nil) {
			t.Errorf("merge onto %s: commit %q, conflicts %q, expected %q", baseRevision, commit, conflicts, expected)
		}
	}
	if isMerged, err := f.manager.BranchContains(t.Context(), "main", secondCommit); err != nil || isMerged {
		t.Errorf("BranchContains(main) = %v, %v, expected false", isMerged, err)
	}
}

func TestRebaseCommitsConflictMarkersDespiteCancellation(t *testing.T) {
	f := newRepoFixture(t)
	newBase, commit := f.commitOnBranch("first", "first\n"), f.commitOnBranch("second", "second\n")
	tree, err := f.manager.Create(t.Context(), f.dir, "topic", commit)
	f.AssertNoError(err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var conflicts []string
	f.AssertNoError(tree.Rebase(ctx, commit, newBase, "Rebase", func(names []string) error {
		conflicts = names
		return nil
	}))
	parentCommit, content := strings.TrimSpace(f.MustRunGit("rev-parse", "topic^")), f.MustRunGit("show", "topic:a.txt")
	if parentCommit != newBase || !slices.Equal(conflicts, []string{"a.txt"}) || !strings.Contains(content, "<<<<<<<") {
		t.Errorf("parent %s, conflicts %q, content %q; expected markers in a.txt on %s", parentCommit, conflicts, content, newBase)
	}
}

func TestMoveFilesSkipsSymlinkedParents(t *testing.T) {
	f := newRepoFixture(t)
	tree, err := f.manager.Create(t.Context(), f.dir, "", "main")
	f.AssertNoError(err)
	f.AssertNoError(os.Symlink(f.Dir, filepath.Join(f.dir, "link")))
	targetDir := t.TempDir()
	f.AssertNoError(tree.MoveFiles([]string{"link/a.txt", "missing", "a.txt"}, targetDir))
	if !fspath.Exists(f.ResolvePath("a.txt")) || !fspath.Exists(filepath.Join(targetDir, "a.txt")) {
		t.Error("expected only the worktree's a.txt to be moved")
	}
}

func TestAcquireBlocksUntilReleaseOrCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := NewMergeQueue(&Manager{}, "")
		releaseLock, _ := queue.Acquire(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		if _, err := queue.Acquire(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Acquire before release returned %v, expected a timeout", err)
		}
		releaseLock()
		if _, err := queue.Acquire(t.Context()); err != nil {
			t.Errorf("Acquire after release returned %v", err)
		}
	})
}
