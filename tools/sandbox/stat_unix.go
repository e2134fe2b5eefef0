//go:build unix

package sandbox

import "golang.org/x/sys/unix"

type inode struct{ device, number uint64 }

// fileStatus is the result of lstat(2). It is zero if the call failed.
type fileStatus struct {
	inode           inode
	changeTimeNanos int64 // ctime in Unix nanoseconds
	ownerID         int
	isDirectory     bool
	isHardLinked    bool
}

func readFileStatus(path string) fileStatus {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return fileStatus{}
	}
	return fileStatus{
		inode:           inode{uint64(stat.Dev), stat.Ino}, //nolint:unconvert // Dev is narrower on some systems
		changeTimeNanos: stat.Ctim.Nano(), ownerID: int(stat.Uid),
		isDirectory: stat.Mode&unix.S_IFMT == unix.S_IFDIR, isHardLinked: stat.Nlink > 1,
	}
}

func canExecute(path string) bool { return unix.Access(path, unix.X_OK) == nil }
