package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// StartInitialScan takes the first snapshot in the background, so that the
// first command need not wait for it. Canceling ctx, an edit or an undo stops
// the scan; the next StartInitialScan or RecordCommand resumes it.
func (s *Store) StartInitialScan(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelInitialScan != nil {
		return
	}
	ctx, s.cancelInitialScan = context.WithCancel(ctx)
	go s.withLock(ctx, func(storeErr error) error { //nolint:errcheck // the first command reports the same error
		if storeErr != nil || !s.needsFullScan {
			return storeErr
		}
		return s.updateSnapshot(ctx, nil)
	})
}

func (s *Store) stopInitialScan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelInitialScan != nil {
		s.cancelInitialScan()
		s.cancelInitialScan = nil
	}
}

// RecordCommand is like RecordEdit for a change to any file of the project. It
// compares snapshots from before and after applyChange, even if ctx is canceled
// meanwhile. onWarning is called before applyChange about paths that the
// snapshot does not cover, and afterwards about unrestorable changes.
func (s *Store) RecordCommand(ctx context.Context, turn Turn, onWarning func(text string), applyChange func() error) error {
	var op *operation
	var initialWarning, finalWarning string
	emitWarning := func(text string) {
		if text != "" {
			onWarning(text)
		}
	}
	err := s.withLock(ctx, func(saveErr error) error {
		if saveErr == nil {
			saveErr = s.updateSnapshot(ctx, nil)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if saveErr == nil && s.disabledReason == "" {
			op, saveErr = writeMarker(s.getMarkerPath(), operation{Turn: turn, Head: s.repo.headName})
		}
		if op == nil {
			initialWarning = s.recordUncoveredStep(turn, saveErr)
			return nil
		}
		initialWarning = s.formatNewWarnings(s.listQuotaWarnings()...)
		defer func() { finalWarning, _ = s.finishCommand(context.WithoutCancel(ctx), op) }()
		defer startHeartbeat(s.getMarkerPath())()
		return s.withoutMutex(func() error {
			emitWarning(initialWarning)
			return applyChange()
		})
	})
	if err == nil && op == nil { // nothing is recorded, so the command runs without the lock
		emitWarning(initialWarning)
		err = applyChange()
	}
	emitWarning(finalWarning)
	return err
}

func (s *Store) listQuotaWarnings() (warnings []coverageWarning) {
	for _, cause := range []fileKind{kindTooLarge, kindOverQuota} {
		if paths := s.tree.uncoveredPathsByKind[cause]; len(paths) > 0 {
			warnings = append(warnings, newUncoveredWarning(cause, slices.Collect(maps.Keys(paths))))
		}
	}
	return warnings
}

// updateSnapshot rescans and saves the snapshot, even a partial one if ctx is
// canceled. It attributes changes outside excludedPaths to any tracked jobs.
func (s *Store) updateSnapshot(ctx context.Context, excludedPaths map[string]bool) error {
	jobs := s.listJobs()
	if s.disabledReason != "" {
		removeFinishedJobs(jobs)
		return nil
	}
	var deltas []entryDelta
	hasSnapshot := false
	err := s.withoutMutex(func() error {
		hasChanged, err := s.tree.loadUpdates()
		s.isTreeStale = s.isTreeStale || hasChanged
		hasSnapshot = s.tree.index.file != nil
		if err == nil {
			deltas, err = s.scanTree(ctx, s.needsFullScan)
		}
		return err
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		return s.discardSnapshot(err)
	}
	if len(jobs) > 0 && hasSnapshot {
		s.updateRepositories()
		if err := s.recordJobChanges(ctx, jobs, deltas, excludedPaths); err != nil {
			return s.discardSnapshot(err)
		}
	}
	if writeErr := s.withoutMutex(func() error { return s.tree.saveDeltas(deltas) }); writeErr != nil {
		return s.discardSnapshot(writeErr)
	}
	if err != nil {
		return err
	}
	removeFinishedJobs(jobs)
	s.updateRepositories()
	err = s.saveIndexes(ctx)
	s.collectGarbage()
	return err
}

func (s *Store) discardSnapshot(err error) error {
	s.tree.index.closeFile()
	s.tree.resetEntries()
	s.needsFullScan = true
	if errors.Is(err, errTooManyFiles) {
		s.disabledReason = fmt.Sprintf("Undo does not cover commands in a directory of over %d files; start gantry in a smaller one.", s.maxEntryCount)
		s.watcher.closeWatches()
		return nil
	}
	return err
}

// finishCommand records op's changes and returns the user's warning. On error
// the marker file and old snapshot remain, so the next lock holder retries.
func (s *Store) finishCommand(ctx context.Context, op *operation) (string, error) {
	hadUnscannedDirectory := s.hasUnscannedDirectory()
	deltas, err := s.scanTree(ctx, false)
	if err != nil {
		s.removeMarker()
		return s.recordUncoveredStep(op.Turn, s.discardSnapshot(err)), nil
	}
	commandDeltas, err := s.extractJobDeltas(op, deltas)
	if err != nil {
		return "", s.discardSnapshot(err)
	}
	if !s.hasRunningJob(op.Turn.ID) { // the command has exited, so an append to an open log is another process's change
		commandDeltas = slices.DeleteFunc(slices.Clone(commandDeltas), func(d entryDelta) bool { return s.isLogAppend(ctx, d) })
	}
	builder := s.classifyDeltas(commandDeltas, op)
	builder.Uncovered = hadUnscannedDirectory
	s.updateRepositories()
	indexChanges, indexErr := s.findIndexChanges(ctx, op)
	builder.Changes = append(builder.Changes, indexChanges...)
	if len(builder.Changes) > 0 || builder.Uncovered {
		builder.Unsaved = s.listOversizedPaths()
	}
	head := s.repo.refreshHead(ctx)
	if head != op.Head && head != "" && op.Head != "" {
		builder.addHeadMove(op.Head, head)
	}
	if !op.killTime.IsZero() && len(builder.Changes) > 0 {
		builder.Warnings = append(builder.Warnings, "gantry was stopped during a command, so that command's changes were reconstructed afterwards.")
	}
	warning, err := s.recordStep(op.Turn, builder, indexErr)
	if err != nil {
		return warning, s.discardSnapshot(err)
	}
	if err := s.tree.saveDeltas(deltas); err != nil {
		_ = s.discardSnapshot(err) // ignore the error: the step is recorded, and the next command does a full scan
	}
	if len(indexChanges) > 0 || head != op.Head {
		_ = s.saveIndexes(ctx) // so that these index changes are not attributed to a job; on error, the next command retries
	}
	s.removeMarker()
	return warning, nil
}

func (s *Store) hasUnscannedDirectory() bool {
	for path := range s.tree.uncoveredPathsByKind[kindOverQuota] {
		if s.tree.getEntry(path).isDir() {
			return true
		}
	}
	return false
}

func (s *Store) classifyDeltas(deltas []entryDelta, op *operation) *stepBuilder {
	builder := &stepBuilder{}
	savedInodes := map[uint64]bool{} // inodes whose content the previous snapshot saved
	for _, d := range deltas {
		if d.oldEntry.Version.Kind.hasContent() {
			savedInodes[d.oldEntry.Stamp.Inode] = true
		}
	}
	newlyScannedPaths := map[string]bool{} // directories whose entries existed but were not scanned before
	for _, d := range deltas {
		if d.oldEntry.Version.Kind == kindGenerated && d.oldEntry.isDir() && d.Entry.Version.Kind.hasContent() {
			d.oldEntry = treeEntry{} // the file or link that replaced the directory is new
		}
		c := pathChange{Path: d.Path, Before: d.oldEntry.Version, After: d.Entry.Version, Command: true}
		parentPath, _ := splitPath(d.Path)
		switch {
		case newlyScannedPaths[parentPath] || newlyScannedPaths[d.Path] || d.oldEntry.isDir() && d.Entry.isDir() && !c.Before.Kind.isCovered():
			newlyScannedPaths[d.Path] = true
			if c.Before.Kind == kindUnreadable {
				builder.addUncoveredPath(kindUnreadable, d.Path)
			}
			continue
		case !isReportableDelta(d):
			continue
		case d.Entry.isDir() && (c.After.Kind == kindOverQuota || c.After.Kind == kindUnreadable):
			builder.addUncoveredPath(c.After.Kind, d.Path)
			continue
		case c.Before.Kind == kindDirectory && c.After.Kind == kindDirectory && !isListableDirectory(s.makeAbsolutePath(d.Path)):
			builder.addUncoveredPath(kindUnreadable, d.Path) // undo restores the directory's mode, but changes to its entries are unknown
		}
		c.Replaced = d.oldEntry.Stamp.Inode != d.Entry.Stamp.Inode
		switch path := s.makeAbsolutePath(d.Path); {
		case op.isChangedAfterKill(path):
			c.Doubt = changedAfterKillReason
		case c.Replaced && c.After.Kind == kindRegular && !savedInodes[d.Entry.Stamp.Inode] && op.isPreexistingFile(path):
			c.Doubt = "it was moved here from a path that undo does not cover, so this may be its only copy"
		}
		builder.addChange(c)
	}
	return builder
}

func isReportableDelta(d entryDelta) bool {
	beforeVersion, afterVersion := d.oldEntry.Version, d.Entry.Version
	switch {
	case beforeVersion.Kind == kindGenerated || beforeVersion.Kind == kindAbsent && afterVersion.Kind == kindGenerated:
		return false
	case max(beforeVersion.Kind, afterVersion.Kind) == kindSpecial:
		return beforeVersion.Kind.isCovered() && beforeVersion.Kind != kindAbsent
	case beforeVersion.Kind == kindGitData:
		return afterVersion.Kind != kindGitData
	case beforeVersion.Kind == kindAbsent || beforeVersion.Kind == kindDirectory:
		return beforeVersion != afterVersion
	}
	// An equal stamp that is not racy means that only the file's coverage changed.
	return (d.oldEntry.Racy || d.oldEntry.Stamp != d.Entry.Stamp) && (beforeVersion != afterVersion || !beforeVersion.Kind.isCovered())
}

func (s *Store) listOversizedPaths() []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(s.tree.uncoveredPathsByKind[kindTooLarge])), maps.Keys(s.tree.uncoveredPathsByKind[kindOverQuota]))
	slices.Sort(paths)
	return paths[:min(len(paths), 100)]
}
