//go:build unix

package fspath

import "golang.org/x/sys/unix"

// Stamp identifies a version of a file or directory. It is zero if none exists.
type Stamp struct {
	inode      uint64
	sizeBytes  int64
	changeTime unix.Timespec
}

// ReadStamp returns the stamp of path, following symlinks.
func ReadStamp(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	return Stamp{stat.Ino, stat.Size, stat.Ctim}
}

// Stamps contains the versions of the files from which a cached value was computed.
type Stamps map[string]Stamp

// Record stores the stamp of path, unless it has one, and reports whether path exists. Call it before reading path.
func (s Stamps) Record(path string) bool {
	if _, ok := s[path]; !ok {
		s[path] = ReadStamp(path)
	}
	return s[path] != Stamp{}
}

// AreCurrent reports whether no recorded path has changed.
func (s Stamps) AreCurrent() bool {
	for path, stamp := range s {
		if ReadStamp(path) != stamp {
			return false
		}
	}
	return true
}
