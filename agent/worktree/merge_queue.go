package worktree

import (
	"context"

	"golang.org/x/sync/semaphore"

	"gantry/tools/fspath"
)

// MergeQueue serializes merges through one scratch worktree, which keeps its
// ignored files so that builds are incremental. Concurrent callers must Acquire
// the queue before they call another method.
type MergeQueue struct {
	manager         *Manager
	dir             string
	lock            *semaphore.Weighted
	scratchWorktree *Worktree
}

// NewMergeQueue returns a queue that creates its scratch worktree in dir.
func NewMergeQueue(manager *Manager, dir string) *MergeQueue {
	return &MergeQueue{manager: manager, dir: dir, lock: semaphore.NewWeighted(1)}
}

// Acquire blocks until the caller has exclusive use of q, or ctx is canceled.
// The caller must call releaseLock unless there is an error.
func (q *MergeQueue) Acquire(ctx context.Context) (releaseLock func(), err error) {
	return func() { q.lock.Release(1) }, q.lock.Acquire(ctx, 1)
}

// CheckOut creates or resets the scratch worktree at commit.
func (q *MergeQueue) CheckOut(ctx context.Context, commit string) (scratchWorktree *Worktree, err error) {
	if q.scratchWorktree == nil {
		q.scratchWorktree, err = q.manager.Create(ctx, q.dir, "", commit)
		return q.scratchWorktree, err
	}
	q.scratchWorktree.IsReused = true
	if err := q.scratchWorktree.ResetHard(ctx, commit); err != nil {
		return nil, err
	}
	return q.scratchWorktree, q.scratchWorktree.ResetSubmodules(ctx, q.manager.Submodules)
}

// RemoveScratchWorktree deletes the scratch worktree, even if a crashed run created it.
func (q *MergeQueue) RemoveScratchWorktree() error {
	q.scratchWorktree = nil
	if q.manager.Repo == nil || !fspath.Exists(q.dir) {
		return nil
	}
	return q.manager.Remove(context.Background(), q.dir)
}
