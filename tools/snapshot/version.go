//go:build unix

package snapshot

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxFileBytes is the size of the largest file that the store reads.
	maxFileBytes = 1 << 30
	// maxLoadBytes limits content that is loaded whole, for a diff or a merge. Larger content is streamed.
	maxLoadBytes = 32 << 20
)

// fileKind is the type of a path. Its numeric values are stored.
type fileKind uint8

const (
	kindAbsent fileKind = iota
	kindRegular
	kindSymlink
	kindDirectory
	// The following kinds are the reasons why an existing path is not saved.
	kindIgnored // an ignored path; written only by format 1
	kindTooLarge
	kindOverQuota
	kindUnreadable
	kindSpecial // a socket, a pipe or a device
	kindGitData
	kindGenerated // a directory that a tool regenerates, or an untracked path in one
	// kindIndexEntry is the kind of the virtual paths of git index entries.
	kindIndexEntry
)

func (k fileKind) isCovered() bool  { return k <= kindDirectory || k == kindIndexEntry }
func (k fileKind) hasContent() bool { return k == kindRegular || k == kindSymlink }

// fileVersion is the state of a path that undo restores.
type fileVersion struct { // stored as gob: do not rename exported fields
	Kind fileKind
	Mode uint32    // the permission bits of a file or directory
	ID   contentID // hash of a file's content, or of a symbolic link's target
}

// fileStamp is the stat data that detects a change to a file; see isRacy.
type fileStamp struct { // stored as gob: do not rename exported fields
	Inode             uint64
	Size              int64
	Modified, Changed int64
}

func newFileStamp(status *unix.Stat_t) fileStamp {
	return fileStamp{status.Ino, status.Size, status.Mtim.Nano(), status.Ctim.Nano()}
}

// isRacy reports whether a write after scanTime could occur in the same tick of
// the file system's clock, which would leave the stamp unchanged.
func (s fileStamp) isRacy(scanTime time.Time) bool {
	timestampResolution := 50 * time.Millisecond
	if s.Changed%int64(10*time.Millisecond) == 0 { // the file system has coarse timestamps
		timestampResolution = 3 * time.Second
	}
	return s.Changed > scanTime.Add(-timestampResolution).UnixNano()
}

func newVersionFromStat(status *unix.Stat_t) fileVersion {
	mode := uint32(status.Mode & 0o7777) //nolint:unconvert // narrower on macOS
	switch status.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return fileVersion{Kind: kindDirectory, Mode: mode}
	case unix.S_IFLNK:
		return fileVersion{Kind: kindSymlink}
	case unix.S_IFREG:
		if status.Size > maxFileBytes {
			return fileVersion{Kind: kindTooLarge}
		}
		return fileVersion{Kind: kindRegular, Mode: mode}
	}
	return fileVersion{Kind: kindSpecial}
}

// readVersion returns path's version and, unless it is streamed, its content.
// It saves the content in destination, if not nil. err is a pack write error.
func readVersion(path string, status *unix.Stat_t, destination *pack) (v fileVersion, content []byte, err error) {
	v = newVersionFromStat(status)
	if !v.Kind.hasContent() {
		return v, nil, nil
	}
	if status.Size > maxLoadBytes || status.Size > chunkSize && destination != nil {
		v, err = streamFile(path, v, destination)
		return v, nil, err
	}
	if content, err = readContent(path, v.Kind, status.Size); err != nil {
		return fileVersion{Kind: kindUnreadable}, nil, nil
	}
	v.ID = hashContent(content)
	if destination != nil {
		err = destination.putContent(v.ID, content)
	}
	return v, content, err
}

// streamFile returns v with path's content ID, or an error from destination.
func streamFile(path string, v fileVersion, destination *pack) (fileVersion, error) {
	file, err := openRegularFile(path)
	if err != nil {
		return fileVersion{Kind: kindUnreadable}, nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fileVersion{Kind: kindUnreadable}, nil
	}
	v.ID, err = streamContent(file, info.Size(), destination)
	if pathErr, ok := errors.AsType[*os.PathError](err); err != nil && (!ok || pathErr.Path == path) { // the file shrank, or reading it failed
		return fileVersion{Kind: kindUnreadable}, nil
	}
	return v, err
}

// openRegularFile opens path without following a link or blocking on a pipe.
func openRegularFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

func readContent(path string, kind fileKind, byteCount int64) ([]byte, error) {
	if kind == kindSymlink {
		target, err := os.Readlink(path)
		return []byte(target), err
	}
	file, err := openRegularFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// If the file has grown since size was read, its stamp differs at the next scan.
	content := bytes.NewBuffer(make([]byte, 0, byteCount+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(file, byteCount+chunkSize))
	return content.Bytes(), err
}

// readPath stats path and calls readVersion. A path below a link is absent.
func readPath(path string, destination *pack) (fileVersion, []byte, error) {
	var status unix.Stat_t
	switch err := unix.Lstat(path, &status); {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP), !isSymlinkFree(filepath.Dir(path)):
		return fileVersion{}, nil, nil
	case err != nil:
		return fileVersion{Kind: kindUnreadable}, nil, nil
	}
	return readVersion(path, &status, destination)
}

// isSymlinkFree reports whether dir resolves to itself or cannot be resolved.
func isSymlinkFree(dir string) bool {
	resolvedPath, err := filepath.EvalSymlinks(dir)
	return err != nil || resolvedPath == dir
}
