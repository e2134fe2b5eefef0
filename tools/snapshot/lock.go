package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"
)

const lockFileName = "lock"

// withLock calls runAction with the tree lock and mu held, unless ctx is
// canceled first. storeErr means the store is unusable, and possibly unlocked.
func (s *Store) withLock(ctx context.Context, runAction func(storeErr error) error) error {
	select {
	case s.localLock <- struct{}{}:
		defer func() { <-s.localLock }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.ensureInitialized()
	storeErr := os.MkdirAll(s.dir, 0o700)
	if storeErr == nil {
		_, storeErr = s.lock.TryLockContext(ctx, 10*time.Millisecond)
		defer s.lock.Unlock() //nolint:errcheck // process exit also releases the lock
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if storeErr == nil {
		storeErr = s.loadUpdates()
	}
	if storeErr == nil {
		storeErr = s.migrateStore(ctx)
	}
	s.isWritable = storeErr == nil
	if storeErr == nil {
		storeErr = s.retryUnrecordedSteps()
	}
	if storeErr == nil {
		storeErr = s.recoverOperation(ctx)
	}
	return runAction(storeErr)
}

// loadUpdates reads new journal records, then new pack frames. In that order,
// the pack contains all content that the records reference.
func (s *Store) loadUpdates() error { return cmp.Or(s.history.loadUpdates(), s.pack.loadUpdates()) }

// withHistory reloads the history and calls runAction, even during a command.
func (s *Store) withHistory(ctx context.Context, runAction func() error) error {
	s.ensureInitialized()
	s.mu.Lock()
	hasUnrecordedSteps := len(s.unrecordedSteps) > 0
	s.mu.Unlock()
	if s.hasOrphanedMarker() || (hasUnrecordedSteps || len(s.listJobs()) > 0) && s.checkNoCommandRunning() == nil {
		if err := s.flushJobChanges(ctx); err != nil {
			return fmt.Errorf("cannot update the undo history: %w", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.loadUpdates(); err != nil {
		return err
	}
	return runAction()
}

// withoutMutex releases mu, which the caller holds, during a slow runAction.
func (s *Store) withoutMutex(runAction func() error) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	return runAction()
}
