package inotify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Instance is a set of watches. The zero value is ready to use, and it is safe for concurrent use.
type Instance struct {
	mu            sync.Mutex
	isStarted     bool
	fd            int
	maxWatchCount int            // limit on the number of watches; zero if fd is not open
	labelsByWatch map[int]string // the label passed to AddWatch, by watch descriptor
}

// Event is a change in a watched directory.
type Event struct {
	Label   string // the label that AddWatch received for the directory
	Mask    uint32
	HasName bool // the event concerns an entry, not the directory itself
}

func (in *Instance) initDescriptor() {
	in.isStarted = true
	var maxUserWatches int
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	if _, err := fmt.Sscan(string(text), &maxUserWatches); err != nil {
		return
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return
	}
	// Use a quarter of maxUserWatches, leaving the remainder to other programs.
	in.fd, in.maxWatchCount, in.labelsByWatch = fd, max(1, maxUserWatches/4), map[int]string{}
}

// AddWatch watches the directory at path for the events in mask. It returns the watch
// descriptor, or zero if the directory must be polled. It does not follow a final symbolic link.
func (in *Instance) AddWatch(path, label string, mask uint32) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.isStarted {
		in.initDescriptor()
	}
	if in.maxWatchCount == 0 || !isOnLocalFileSystem(path) {
		return 0
	}
	watchDescriptor, err := unix.InotifyAddWatch(in.fd, path, mask|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return 0
	}
	if _, isWatched := in.labelsByWatch[watchDescriptor]; !isWatched && len(in.labelsByWatch) >= in.maxWatchCount {
		_, _ = unix.InotifyRmWatch(in.fd, uint32(watchDescriptor)) // fails only if the directory is gone
		return 0
	}
	in.labelsByWatch[watchDescriptor] = label
	return watchDescriptor
}

// RemoveWatch ends a watch, if it still exists.
func (in *Instance) RemoveWatch(watchDescriptor int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, isWatched := in.labelsByWatch[watchDescriptor]; isWatched {
		delete(in.labelsByWatch, watchDescriptor)
		_, _ = unix.InotifyRmWatch(in.fd, uint32(watchDescriptor)) // fails only if the directory is gone
	}
}

// isOnLocalFileSystem reports whether path is on a known local file system.
// Network and shared file systems can change without an inotify event.
func isOnLocalFileSystem(path string) bool {
	const zfsMagic = 0x2fc12fc1
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}, uint32(stat.Type))
}

// ReadEvents passes the queued events to handleEvent, which must not call the Instance.
// If hasOverflowed is set, events were lost and any directory may have changed.
func (in *Instance) ReadEvents(handleEvent func(Event)) (hasOverflowed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var buffer [4096]byte
	for in.maxWatchCount > 0 {
		byteCount, err := unix.Read(in.fd, buffer[:])
		if err != nil {
			return hasOverflowed || !errors.Is(err, unix.EAGAIN)
		}
		for eventBytes := buffer[:byteCount]; len(eventBytes) > 0; {
			watchDescriptor := int(int32(binary.NativeEndian.Uint32(eventBytes)))
			mask, nameSize := binary.NativeEndian.Uint32(eventBytes[4:]), binary.NativeEndian.Uint32(eventBytes[12:])
			eventBytes = eventBytes[unix.SizeofInotifyEvent+nameSize:]
			hasOverflowed = hasOverflowed || mask&unix.IN_Q_OVERFLOW != 0
			if label, isWatched := in.labelsByWatch[watchDescriptor]; isWatched {
				handleEvent(Event{Label: label, Mask: mask, HasName: nameSize > 0})
			}
			if mask&unix.IN_IGNORED != 0 {
				delete(in.labelsByWatch, watchDescriptor)
			}
		}
	}
	return false
}

// Close ends all watches. AddWatch then returns zero.
func (in *Instance) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.maxWatchCount > 0 {
		unix.Close(in.fd)
	}
	in.isStarted, in.maxWatchCount, in.labelsByWatch = true, 0, nil
}
