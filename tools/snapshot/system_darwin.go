package snapshot

import "golang.org/x/sys/unix"

// watcher is a no-op on macOS, so every scan checks the stamp of every file.
type watcher struct{}

func (*watcher) addWatch(string, string) bool                                  { return false }
func (*watcher) drainEvents() (dirtyPaths map[string]bool, hasLostEvents bool) { return nil, false }
func (*watcher) closeWatches()                                                 {}

// getBirthTime returns the creation time of path in nanoseconds, or zero if it
// is unknown. Setting an earlier mtime, as tar does, also lowers the creation
// time, so it is unknown if the two are equal.
func getBirthTime(path string) int64 {
	var status unix.Stat_t
	if unix.Lstat(path, &status) != nil || status.Btim == status.Mtim {
		return 0
	}
	return status.Btim.Nano()
}

// isOpenForWriting is always false, because macOS has no file leases.
func isOpenForWriting(string) bool { return false }
