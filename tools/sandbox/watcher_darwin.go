package sandbox

// directoryWatcher watches nothing on macOS, where every directory is polled.
type directoryWatcher struct{}

func (*directoryWatcher) watchDirectory(string) int { return 0 }
func (*directoryWatcher) RemoveWatch(int)           {}
func (*directoryWatcher) readChanges() (changedPaths, replacedPaths []string, hasOverflowed bool) {
	return
}
func (*directoryWatcher) Close() {}
