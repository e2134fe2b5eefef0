package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"gantry/tools/fspath"
)

const (
	maxRetentionAge = 30 * 24 * time.Hour // retention of a turn, and of an unused project's store
	// projectFileName is the file with the project root; its mtime is the last use.
	projectFileName = "project"
)

// collectGarbage prunes turns and unused stores at a process's first snapshot,
// and when the pack reaches nextCollectionSize. s.tree must be up to date. It
// ignores errors, since the next collection retries.
func (s *Store) collectGarbage() {
	if s.pack.getSize() < s.nextCollectionSize {
		return
	}
	_ = os.WriteFile(filepath.Join(s.dir, projectFileName), []byte(s.root), 0o600)
	_ = s.pruneTurns()
	s.deleteUnusedStores()
	s.nextCollectionSize = s.pack.getSize() + s.limits.turnBytes/8
}

// pruneTurns drops the oldest turns, then the unreferenced content.
func (s *Store) pruneTurns() error {
	liveKeys, liveBytes := map[contentID]bool{}, int64(0)
	markVersionLive := func(v fileVersion) {
		for _, contentKey := range v.listContentKeys() {
			for _, key := range s.pack.listFrameKeys(contentKey) {
				if f, ok := s.pack.framesByKey[key]; ok && !liveKeys[key] {
					liveKeys[key], liveBytes = true, liveBytes+int64(f.byteCount)
				}
			}
		}
	}
	for u := range s.tree.listDescendants("") {
		markVersionLive(u.Entry.Version)
	}
	changesByTurn := s.history.listRetainedChanges()
	retainedTurns, maxLiveBytes := map[string]bool{}, liveBytes+s.limits.turnBytes
	for _, t := range slices.Backward(s.history.turns) {
		if len(retainedTurns) == s.limits.turnCount || liveBytes > maxLiveBytes || time.Since(t.lastStepTime) > maxRetentionAge {
			break
		}
		retainedTurns[t.Turn.ID] = true
		for _, c := range changesByTurn[t.Turn.ID] {
			markVersionLive(c.Before)
			markVersionLive(c.After)
		}
	}
	if len(retainedTurns) < len(s.history.turns) {
		if err := s.history.retainTurns(retainedTurns); err != nil {
			return err
		}
	}
	if garbageBytes := s.pack.getSize() - liveBytes; garbageBytes > liveBytes/2+s.limits.turnBytes/128 {
		return s.pack.retainFrames(liveKeys)
	}
	return nil
}

// listRetainedChanges returns, by turn ID, the changes that undo or redo needs.
func (h *history) listRetainedChanges() map[string][]pathChange {
	changesByTurn := map[string][]pathChange{}
	for _, t := range h.turns {
		changesByTurn[t.Turn.ID] = slices.Clone(t.Changes)
	}
	for _, u := range h.undos {
		if turns := h.findTurns(u.Turns); len(turns) > 0 {
			lastTurnID := turns[len(turns)-1].Turn.ID
			changesByTurn[lastTurnID] = append(changesByTurn[lastTurnID], u.Writes...)
		}
	}
	return changesByTurn
}

func (h *history) retainTurns(retainedTurns map[string]bool) error {
	retainedUndos := map[string]bool{}
	err := h.journal.replaceFile(func(newLog *logFile) error {
		for _, r := range h.records {
			if r.Undo != nil {
				retainedUndos[r.Undo.ID] = slices.ContainsFunc(r.Undo.Turns, func(turnID string) bool { return retainedTurns[turnID] })
			}
			if r.Step != nil && retainedTurns[r.Step.Turn.ID] || r.Undo != nil && retainedUndos[r.Undo.ID] || r.Redo != nil && retainedUndos[r.Redo.Undo] || retainedUndos[r.Final] {
				if err := appendValue(newLog, r); err != nil {
					return err
				}
			}
		}
		return newLog.file.Sync()
	})
	if err != nil {
		return err
	}
	h.journal.closeFile()
	return h.loadUpdates()
}

type storeInfo struct {
	dir         string
	lastUseTime time.Time
	byteCount   int64
}

// deleteUnusedStores deletes other projects' stores if they are unused for
// maxRetentionAge, their project is deleted, or all stores exceed limits.totalBytes.
func (s *Store) deleteUnusedStores() {
	totalBytes := int64(0)
	for _, store := range s.listStores() {
		totalBytes += store.byteCount
		idleDuration := time.Since(store.lastUseTime)
		if store.dir == s.dir || idleDuration < time.Hour {
			continue
		}
		root, _ := os.ReadFile(filepath.Join(store.dir, projectFileName))
		isProjectDeleted := len(root) > 0 && !fspath.Exists(string(root)) && idleDuration > 24*time.Hour
		if !isProjectDeleted && idleDuration < maxRetentionAge && totalBytes <= s.limits.totalBytes {
			continue
		}
		lock := flock.New(filepath.Join(store.dir, lockFileName))
		if isFree, _ := lock.TryLock(); isFree && os.RemoveAll(store.dir) == nil {
			totalBytes -= store.byteCount
		}
		lock.Close()
	}
}

// listStores returns the stores of all projects, most recently used first.
func (s *Store) listStores() (stores []storeInfo) {
	dirEntries, _ := os.ReadDir(s.baseDirectory)
	for _, dir := range dirEntries {
		store := storeInfo{dir: filepath.Join(s.baseDirectory, dir.Name())}
		if len(dir.Name()) != len(filepath.Base(s.dir)) || !fspath.Exists(filepath.Join(store.dir, lockFileName)) {
			continue
		}
		fileEntries, _ := os.ReadDir(store.dir)
		for _, fileEntry := range fileEntries {
			if info, err := fileEntry.Info(); err == nil {
				store.byteCount += info.Size()
				if info.ModTime().After(store.lastUseTime) {
					store.lastUseTime = info.ModTime()
				}
			}
		}
		stores = append(stores, store)
	}
	slices.SortFunc(stores, func(a, b storeInfo) int { return b.lastUseTime.Compare(a.lastUseTime) })
	return stores
}
