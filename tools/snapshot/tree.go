package snapshot

import (
	"iter"
	"path"
	"strings"
)

// treeEntry is the snapshot of one path.
type treeEntry struct { // stored as gob: do not rename exported fields
	Version   fileVersion
	Stamp     fileStamp
	Racy      bool // the file changed within a clock tick of the scan, so an equal Stamp does not imply equal content
	Ignored   bool // written only by format 1: an ignore rule matched the path
	Generated bool // the path is in a generated directory, so it is covered only if pinned or tracked
}

// directoryNode is a directory whose entries are covered.
type directoryNode struct {
	path          string // relative to the project root; "" for the root itself
	entriesByName map[string]treeEntry
	listingStamp  fileStamp // the directory's stamp at its last listing; zero forces a listing
	isWatched     bool      // the watcher reports every change to its entries
}

// entryUpdate sets Path to Entry. The zero Entry removes Path.
type entryUpdate struct { // stored as gob: do not rename exported fields
	Path  string
	Entry treeEntry
}

type entryDelta struct {
	entryUpdate
	oldEntry treeEntry
}

// snapshotTree is the project's last snapshot. It is persisted in index, as the
// next process's stamp cache and as the state before an interrupted command.
type snapshotTree struct {
	index                logFile
	updateCount          int // number of updates in index
	directoriesByPath    map[string]*directoryNode
	entryCount           int
	uncoveredPathsByKind map[fileKind]map[string]bool // the paths that are not covered, by cause
}

func (t *snapshotTree) resetEntries() {
	t.updateCount, t.entryCount = 0, 0
	t.directoriesByPath = map[string]*directoryNode{"": {entriesByName: map[string]treeEntry{}}}
	t.uncoveredPathsByKind = map[fileKind]map[string]bool{}
}

func (t *snapshotTree) loadUpdates() (hasChanged bool, err error) {
	err = readNewValues(&t.index, func() { t.resetEntries(); hasChanged = true }, func(updates []entryUpdate) {
		for _, u := range updates {
			t.applyUpdate(u)
		}
		t.updateCount += len(updates)
		hasChanged = true
	})
	return hasChanged, err
}

func splitPath(relativePath string) (dir, name string) {
	dir, name = path.Split(relativePath)
	return strings.TrimSuffix(dir, "/"), name
}

func joinPath(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func (t *snapshotTree) getEntry(relativePath string) treeEntry {
	dir, name := splitPath(relativePath)
	if node := t.directoriesByPath[dir]; node != nil {
		return node.entriesByName[name]
	}
	return treeEntry{}
}

// applyUpdate applies u to t. Callers must add a directory before its entries,
// and remove it after them.
func (t *snapshotTree) applyUpdate(u entryUpdate) {
	dir, name := splitPath(u.Path)
	node, kind := t.directoriesByPath[dir], u.Entry.Version.Kind
	if node == nil {
		return
	}
	delete(t.uncoveredPathsByKind[node.entriesByName[name].Version.Kind], u.Path)
	t.entryCount -= len(node.entriesByName)
	if kind == kindAbsent {
		delete(node.entriesByName, name)
	} else {
		node.entriesByName[name] = u.Entry
	}
	t.entryCount += len(node.entriesByName)
	if kind != kindDirectory {
		delete(t.directoriesByPath, u.Path)
	} else if t.directoriesByPath[u.Path] == nil {
		t.directoriesByPath[u.Path] = &directoryNode{path: u.Path, entriesByName: map[string]treeEntry{}}
	}
	if kind.isCovered() {
		return
	}
	if t.uncoveredPathsByKind[kind] == nil {
		t.uncoveredPathsByKind[kind] = map[string]bool{}
	}
	t.uncoveredPathsByKind[kind][u.Path] = true
}

// listDescendants iterates over the paths below dir, parents first.
func (t *snapshotTree) listDescendants(dir string) iter.Seq[entryUpdate] {
	return func(yield func(entryUpdate) bool) { t.walkDirectory(dir, yield) }
}

func (t *snapshotTree) walkDirectory(dir string, yield func(entryUpdate) bool) bool {
	node := t.directoriesByPath[dir]
	if node == nil {
		return true
	}
	for name, e := range node.entriesByName {
		relativePath := joinPath(dir, name)
		if !yield(entryUpdate{relativePath, e}) || e.Version.Kind == kindDirectory && !t.walkDirectory(relativePath, yield) {
			return false
		}
	}
	return true
}

// saveDeltas appends deltas, already applied to t, to t.index, or compacts it.
func (t *snapshotTree) saveDeltas(deltas []entryDelta) error {
	t.updateCount += len(deltas)
	if t.updateCount > 2*t.entryCount+maxUpdatesPerFrame {
		t.updateCount = t.entryCount
		return t.index.replaceFile(func(newLog *logFile) error { return appendUpdates(newLog, t.listDescendants("")) })
	}
	return appendUpdates(&t.index, func(yield func(entryUpdate) bool) {
		for _, d := range deltas {
			if !yield(d.entryUpdate) {
				return
			}
		}
	})
}

const maxUpdatesPerFrame = 4096

func appendUpdates(index *logFile, updates iter.Seq[entryUpdate]) error {
	var batch []entryUpdate
	for u := range updates {
		if batch = append(batch, u); len(batch) == maxUpdatesPerFrame {
			if err := appendValue(index, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	switch {
	case len(batch) > 0:
		return appendValue(index, batch)
	case index.file == nil: // an empty index file marks an empty snapshot
		return index.createFile()
	}
	return nil
}
