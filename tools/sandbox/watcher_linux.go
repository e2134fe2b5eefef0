package sandbox

import (
	"golang.org/x/sys/unix"

	"gantry/tools/inotify"
)

// directoryWatcher reports the directories whose entries changed.
type directoryWatcher struct{ inotify.Instance }

const (
	entryEvents       = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	replacementEvents = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_IGNORED | unix.IN_UNMOUNT
)

// watchDirectory returns a watch descriptor, or zero if the directory at path must be polled.
func (w *directoryWatcher) watchDirectory(path string) int {
	// IN_MASK_CREATE fails for a directory that is already watched under another path, as through a bind mount.
	return w.AddWatch(path, path, entryEvents|unix.IN_ATTRIB|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF|unix.IN_MASK_CREATE)
}

// readChanges returns the directories whose entries or permissions changed since the last
// call, and those that were moved or deleted. If hasOverflowed is set, any may have changed.
func (w *directoryWatcher) readChanges() (changedPaths, replacedPaths []string, hasOverflowed bool) {
	hasOverflowed = w.ReadEvents(func(event inotify.Event) {
		switch {
		case event.Mask&replacementEvents != 0:
			replacedPaths = append(replacedPaths, event.Label)
		case event.Mask&entryEvents != 0, !event.HasName: // IN_ATTRIB matters only for the directory itself
			changedPaths = append(changedPaths, event.Label)
		}
	})
	return changedPaths, replacedPaths, hasOverflowed
}
