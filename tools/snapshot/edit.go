package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"gantry/tools/fspath"
)

// RecordEdit runs applyChange under the tree lock and records its writes to
// paths under turn. Paths are absolute or relative to the root, and may be
// ignored or outside the project.
//
// applyChange runs unless ctx is canceled first, and err is its error. warning
// reports what undo cannot restore, once per cause. A manual turn may also
// change the git index. It fails if it could not be undone, and returns ErrBusy
// instead of waiting for a running command.
func (s *Store) RecordEdit(ctx context.Context, turn Turn, paths []string, applyChange func() error) (warning string, err error) {
	if turn.Manual {
		if err := s.checkNoCommandRunning(); err != nil {
			return "", err
		}
	}
	s.stopInitialScan()
	err = s.withLock(ctx, func(saveErr error) error {
		var op *operation
		if saveErr == nil {
			op, saveErr = s.beginEdit(ctx, turn, s.listAffectedPaths(paths))
		}
		switch {
		case saveErr != nil && turn.Manual:
			if op != nil {
				s.removeMarker()
			}
			return fmt.Errorf("nothing was changed, because the undo store cannot save the current state: %w", saveErr)
		case op == nil:
			warning = s.recordUncoveredStep(turn, saveErr)
			return s.withoutMutex(applyChange)
		}
		defer func() { warning, _ = s.finishEdit(context.WithoutCancel(ctx), op, saveErr) }()
		defer startHeartbeat(s.getMarkerPath())()
		return s.withoutMutex(applyChange)
	})
	return warning, err
}

// beginEdit saves the content of paths and writes the marker file. The
// operation is nil only if the marker file could not be written.
func (s *Store) beginEdit(ctx context.Context, turn Turn, paths []string) (*operation, error) {
	_ = s.syncJobChanges(ctx, nil) // ignore the error: the job's marker file remains, so the next step retries
	beforeVersions, saveErr := s.savePaths(paths)
	if turn.Manual {
		saveErr = cmp.Or(saveErr, s.saveIndexes(ctx))
		if i := slices.IndexFunc(beforeVersions, func(v fileVersion) bool { return !v.Kind.isCovered() }); i >= 0 {
			saveErr = cmp.Or(saveErr, fmt.Errorf("%s is too large or unreadable", paths[i]))
		}
	}
	op, err := writeMarker(s.getMarkerPath(), operation{Turn: turn, Paths: paths, Before: beforeVersions})
	return op, cmp.Or(err, saveErr)
}

// finishEdit records the changes to op.Paths and returns the user's warning.
func (s *Store) finishEdit(ctx context.Context, op *operation, saveErr error) (string, error) {
	afterVersions, afterErr := s.savePaths(op.Paths)
	var builder stepBuilder
	for i, path := range op.Paths {
		c := s.newEditChange(path, op.Before[i], afterVersions[i])
		if op.isChangedAfterKill(path) {
			c.Doubt = changedAfterKillReason
		}
		builder.addChange(c)
	}
	if op.Turn.Manual {
		indexChanges, err := s.findIndexChanges(ctx, op)
		builder.Changes = append(builder.Changes, indexChanges...)
		saveErr = cmp.Or(saveErr, err)
	}
	warning, err := s.recordStep(op.Turn, &builder, cmp.Or(saveErr, afterErr))
	if err == nil {
		s.removeMarker()
		_ = s.syncJobChanges(ctx, listPaths(builder.Changes)) // ignore the error: the job's marker file remains, so the next step retries
	}
	return warning, err
}

// listAffectedPaths returns what a write to paths may change: each path, its
// symbolic link target, and the parent directories that may be created.
func (s *Store) listAffectedPaths(paths []string) (affectedPaths []string) {
	for _, path := range paths {
		dir, name := filepath.Split(s.makeAbsolutePath(path))
		for _, path := range []string{filepath.Join(fspath.RealPath(dir), name), fspath.RealPath(dir + name)} {
			affectedPaths = append(affectedPaths, path)
			for dir := filepath.Dir(path); dir != "/" && (s.isInProject(dir) || !fspath.Exists(dir)); dir = filepath.Dir(dir) {
				affectedPaths = append(affectedPaths, dir)
			}
		}
	}
	slices.Sort(affectedPaths)
	return slices.Compact(affectedPaths)
}

func (s *Store) isInProject(path string) bool { return path != s.root && fspath.IsWithin(path, s.root) }

func (s *Store) savePaths(paths []string) (versions []fileVersion, saveErr error) {
	for _, path := range paths {
		destination := &s.pack
		if isUnderGitDirectory(path) {
			destination = nil
		}
		v, _, err := readPath(path, destination)
		if err != nil {
			v, saveErr = fileVersion{Kind: kindOverQuota}, err
		}
		versions = append(versions, v)
	}
	return versions, saveErr
}

// newEditChange returns the change to path from beforeVersion to afterVersion. It pins a
// written path, so that scans do not skip it as generated.
func (s *Store) newEditChange(path string, beforeVersion, afterVersion fileVersion) pathChange {
	c := pathChange{Path: s.makeRelativePath(path), Before: beforeVersion, After: afterVersion}
	switch {
	case isUnderGitDirectory(path) && beforeVersion == afterVersion:
		return pathChange{}
	case isUnderGitDirectory(path):
		c.Before.Kind = kindGitData
	case beforeVersion != afterVersion && afterVersion.Kind.hasContent() && s.isInProject(path):
		s.pinPath(c.Path)
	}
	return c
}
