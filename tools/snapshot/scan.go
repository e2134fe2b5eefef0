//go:build unix

package snapshot

import (
	"context"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

var errTooManyFiles = errors.New("too many files")

type scanner struct {
	*Store
	isFullScan         bool // if true, examine every entry, even if unchanged, and retry those that are not covered
	startTime          time.Time
	quota              *storageQuota
	entryCount         quotaCounter
	hasChangedHardLink atomic.Bool // a changed file has other hard links, whose directories get no inotify event
}

// scanTree updates s.tree and returns the deltas, which are partial on error.
func (s *Store) scanTree(ctx context.Context, isFullScan bool) ([]entryDelta, error) {
	s.reloadTrackedPaths()
	sc := &scanner{Store: s, isFullScan: isFullScan, startTime: time.Now(), quota: s.newStorageQuota()}
	sc.entryCount.Store(int64(s.tree.entryCount))
	dirtyPaths, hasLostEvents := s.watcher.drainEvents()
	shouldScanAll := hasLostEvents || isFullScan || s.isTreeStale
	deltas, err := sc.scanDirectories(ctx, func(node *directoryNode) bool { return shouldScanAll || !node.isWatched || dirtyPaths[node.path] })
	if err == nil && !shouldScanAll && sc.hasChangedHardLink.Load() {
		var extraDeltas []entryDelta
		extraDeltas, err = sc.scanDirectories(ctx, func(*directoryNode) bool { return true })
		deltas = append(deltas, extraDeltas...)
	}
	s.isTreeStale = err != nil
	s.needsFullScan = s.needsFullScan && (!isFullScan || s.isTreeStale) || sc.quota.isDiskFull.Load()
	return deltas, err
}

// scanDirectories scans the nodes that shouldScan accepts, and all new ones,
// breadth first, so that it never scans a deleted directory.
func (sc *scanner) scanDirectories(ctx context.Context, shouldScan func(*directoryNode) bool) ([]entryDelta, error) {
	nodesByDepth, isQueued := map[int][]*directoryNode{}, map[*directoryNode]bool{}
	enqueueNode := func(node *directoryNode) {
		if depth := strings.Count(node.path, "/") + min(1, len(node.path)); !isQueued[node] {
			nodesByDepth[depth], isQueued[node] = append(nodesByDepth[depth], node), true
		}
	}
	for _, node := range sc.tree.directoriesByPath {
		if shouldScan(node) {
			enqueueNode(node)
		}
	}
	var deltas []entryDelta
	for depth := 0; len(nodesByDepth) > 0; depth++ {
		levelNodes := slices.DeleteFunc(nodesByDepth[depth], func(node *directoryNode) bool { return sc.tree.directoriesByPath[node.path] != node })
		delete(nodesByDepth, depth)
		deltasByNode, err := sc.scanLevel(ctx, levelNodes)
		for _, d := range slices.Concat(deltasByNode...) {
			deltas = sc.applyDelta(deltas, d)
			if d.Entry.Version.Kind == kindDirectory && (d.oldEntry.Version.Kind != kindDirectory || d.oldEntry.Stamp != d.Entry.Stamp) {
				enqueueNode(sc.tree.directoriesByPath[d.Path])
			}
		}
		if sc.tree.entryCount > 2*sc.maxEntryCount {
			err = errTooManyFiles
		}
		if err != nil {
			return deltas, err
		}
	}
	return deltas, nil
}

// applyDelta applies d to the tree and appends it to deltas, preceded by the
// removals of the descendants if d replaces a directory.
func (sc *scanner) applyDelta(deltas []entryDelta, d entryDelta) []entryDelta {
	startIndex := len(deltas)
	if d.oldEntry.Version.Kind == kindDirectory && d.Entry.Version.Kind != kindDirectory {
		for u := range sc.tree.listDescendants(d.Path) {
			deltas = append(deltas, entryDelta{entryUpdate{Path: u.Path}, u.Entry})
		}
		slices.Reverse(deltas[startIndex:])
	}
	deltas = append(deltas, d)
	for _, d := range deltas[startIndex:] {
		sc.tree.applyUpdate(d.entryUpdate)
	}
	return deltas
}

func (sc *scanner) scanLevel(ctx context.Context, levelNodes []*directoryNode) ([][]entryDelta, error) {
	deltasByNode := make([][]entryDelta, len(levelNodes))
	var nextIndex atomic.Int64
	runWorker := func() (err error) {
		for i := nextIndex.Add(1) - 1; err == nil && i < int64(len(levelNodes)); i = nextIndex.Add(1) - 1 {
			deltasByNode[i], err = sc.scanDirectory(ctx, levelNodes[i])
			if err != nil {
				deltasByNode[i], levelNodes[i].listingStamp = nil, fileStamp{}
			}
		}
		return err
	}
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(levelNodes), 8) - 1 {
		workers.Go(runWorker)
	}
	return deltasByNode, errors.Join(runWorker(), workers.Wait())
}

// scanDirectory returns the deltas of node's entries; none if it is unreadable.
func (sc *scanner) scanDirectory(ctx context.Context, node *directoryNode) ([]entryDelta, error) {
	path := sc.makeAbsolutePath(node.path)
	node.isWatched = false
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		node.listingStamp = fileStamp{}
		return node.listRemovals(nil), nil
	} else if err != nil {
		return nil, nil
	}
	defer unix.Close(fd)
	isWatched := sc.watcher.addWatch(path, node.path)
	names, deltas, err := sc.listNames(fd, node)
	if err != nil {
		return nil, nil
	}
	if len(node.entriesByName) == 0 && len(names) > 0 && !sc.reserveEntries(ctx, node.path, len(names)) {
		if node.path == "" {
			return nil, errTooManyFiles
		}
		oldEntry := sc.tree.getEntry(node.path)
		return []entryDelta{{entryUpdate{node.path, treeEntry{Version: fileVersion{Kind: kindOverQuota}, Stamp: oldEntry.Stamp}}, oldEntry}}, nil
	}
	var status unix.Stat_t
	for _, name := range names {
		oldEntry, newEntry := node.entriesByName[name], treeEntry{}
		switch err = unix.Fstatat(fd, name, &status, unix.AT_SYMLINK_NOFOLLOW); {
		case err == nil:
			if newEntry = sc.examineEntry(ctx, node, name, &status, oldEntry); newEntry != oldEntry && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if newEntry.Version.Kind == kindRegular && status.Nlink > 1 {
				isWatched = false
				sc.hasChangedHardLink.CompareAndSwap(false, newEntry.Stamp != oldEntry.Stamp)
			}
		case !errors.Is(err, unix.ENOENT):
			newEntry, isWatched, node.listingStamp = oldEntry, false, fileStamp{}
		}
		if newEntry != oldEntry {
			deltas = append(deltas, entryDelta{entryUpdate{joinPath(node.path, name), newEntry}, oldEntry})
		}
	}
	node.isWatched = isWatched
	return deltas, ctx.Err()
}

// listNames returns the entry names of node, open as fd, and the removals of
// its other entries. It reads the directory only if node.listingStamp is stale.
func (sc *scanner) listNames(fd int, node *directoryNode) (names []string, removals []entryDelta, err error) {
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil {
		return nil, nil, err
	}
	if newFileStamp(&status) == node.listingStamp {
		return slices.AppendSeq(make([]string, 0, len(node.entriesByName)), maps.Keys(node.entriesByName)), nil, nil
	}
	dir, err := os.OpenFile(sc.makeAbsolutePath(node.path), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	if names, err = dir.Readdirnames(-1); err != nil {
		return nil, nil, err
	}
	slices.Sort(names)
	node.listingStamp = newFileStamp(&status)
	if node.listingStamp.isRacy(sc.startTime) {
		node.listingStamp = fileStamp{}
	}
	return names, node.listRemovals(names), nil
}

// listRemovals returns a removal for each entry not in the sorted names.
func (n *directoryNode) listRemovals(names []string) (removals []entryDelta) {
	for name, oldEntry := range n.entriesByName {
		if _, isPresent := slices.BinarySearch(names, name); !isPresent {
			removals = append(removals, entryDelta{entryUpdate{Path: joinPath(n.path, name)}, oldEntry})
		}
	}
	return removals
}

func (sc *scanner) reserveEntries(ctx context.Context, directoryPath string, entryCount int) bool {
	return sc.entryCount.reserveByPriority(int64(entryCount), int64(sc.maxEntryCount), func() bool {
		return directoryPath != "" && sc.repo.isIgnored(ctx, sc.root, directoryPath)
	})
}

func (sc *scanner) examineEntry(ctx context.Context, node *directoryNode, name string, status *unix.Stat_t, oldEntry treeEntry) treeEntry {
	newEntry := treeEntry{Version: newVersionFromStat(status), Stamp: newFileStamp(status)}
	isDir := newEntry.Version.Kind == kindDirectory
	if isDir {
		newEntry.Stamp = fileStamp{Inode: status.Ino, Size: directoryStampSize}
	}
	isUnchanged := !oldEntry.Racy && newEntry.Stamp == oldEntry.Stamp
	// A directory's stamp omits its mode and entries like CACHEDIR.TAG.
	isRechecked := oldEntry.Version.Kind == kindGenerated || isDir && oldEntry.Version.Kind != kindOverQuota
	switch {
	case isUnchanged && !sc.isFullScan && !isRechecked:
		return oldEntry
	case strings.EqualFold(name, ".git"):
		return treeEntry{Version: fileVersion{Kind: kindGitData}}
	}
	relativePath := joinPath(node.path, name)
	// A covered path stays covered, so a new CACHEDIR.TAG cannot hide source files.
	wasCovered := oldEntry.Version.Kind != kindAbsent && oldEntry.Version.Kind.isCovered() && oldEntry.isDir() == isDir && (!oldEntry.Ignored || !sc.isFullScan)
	if wasCovered {
		newEntry.Generated, newEntry.Ignored = oldEntry.Generated, oldEntry.Ignored
	} else {
		newEntry.Generated = sc.tree.getEntry(node.path).Generated || isDir && isGeneratedDirectory(sc.makeAbsolutePath(relativePath))
	}
	switch {
	case relativePath == sc.statePath || newEntry.Generated && !wasCovered && !sc.pinnedPaths[relativePath] && !sc.repo.isTracked(ctx, relativePath):
		newEntry.Version = fileVersion{Kind: kindGenerated}
	case isDir && !wasCovered && !isListableDirectory(sc.makeAbsolutePath(relativePath)):
		newEntry.Version = fileVersion{Kind: kindUnreadable}
	case !newEntry.Version.Kind.hasContent():
	case isUnchanged && oldEntry.Version.Kind.hasContent() && sc.pack.hasContent(oldEntry.Version.ID):
		newEntry.Version = oldEntry.Version
	default:
		newEntry.Version = sc.quota.saveFile(sc.makeAbsolutePath(relativePath), status, func() bool { return sc.repo.isIgnored(ctx, sc.root, relativePath) })
		newEntry.Racy = newEntry.Version.Kind.hasContent() && newEntry.Stamp.isRacy(sc.startTime)
	}
	return newEntry
}

func isListableDirectory(path string) bool {
	return !errors.Is(unix.Faccessat(unix.AT_FDCWD, path, unix.R_OK|unix.X_OK, unix.AT_EACCESS), unix.EACCES)
}

// directoryStampSize is the fileStamp.Size that identifies a directory.
const directoryStampSize = -1

func (e treeEntry) isDir() bool { return e.Stamp.Size == directoryStampSize }
