//go:build unix && !linux

package safefile

import "golang.org/x/sys/unix"

const directoryFlags = unix.O_DIRECTORY | unix.O_RDONLY
