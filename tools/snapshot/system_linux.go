package snapshot

import (
	"errors"

	"golang.org/x/sys/unix"

	"gantry/tools/inotify"
)

// watcher lets a scan skip the directories in which nothing has changed.
type watcher struct{ instance inotify.Instance }

const watchedEventMask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
	unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_EXCL_UNLINK

// addWatch watches path and reports whether all changes will produce events.
func (w *watcher) addWatch(path, relativePath string) bool {
	return w.instance.AddWatch(path, relativePath, watchedEventMask) != 0
}

// drainEvents returns the directories with events since the last call. After a
// queue overflow or a move, hasLostEvents is set: any directory may have changed.
func (w *watcher) drainEvents() (dirtyPaths map[string]bool, hasLostEvents bool) {
	dirtyPaths = map[string]bool{}
	hasOverflowed := w.instance.ReadEvents(func(event inotify.Event) {
		dirtyPaths[event.Label] = true
		hasLostEvents = hasLostEvents || event.Mask&(unix.IN_MOVE_SELF|unix.IN_UNMOUNT) != 0
	})
	return dirtyPaths, hasLostEvents || hasOverflowed
}

func (w *watcher) closeWatches() { w.instance.Close() }

func getBirthTime(path string) int64 {
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &status) != nil || status.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return status.Btime.Sec*1e9 + int64(status.Btime.Nsec)
}

// isOpenForWriting reports whether any process has the file open for writing, which makes a read lease fail.
func isOpenForWriting(path string) bool {
	file, err := openRegularFile(path)
	if err != nil {
		return false
	}
	defer file.Close() // releases the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
