//go:build unix

package safefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrSymlink means that a path component is a symbolic link or not a directory.
var ErrSymlink = errors.New("a path component is a symbolic link or not a directory")

// Open is like os.OpenFile, but does not block on a pipe.
func Open(path string, flag int) (file *os.File, err error) {
	err = withParent("open", path, false, func(directoryFD int, name string) error {
		fd, err := openRelativePath(directoryFD, name, flag|unix.O_NONBLOCK|unix.O_NOCTTY)
		if err == nil {
			file = os.NewFile(uintptr(fd), path)
		}
		return err
	})
	return file, err
}

// Remove deletes the file at path, without following symbolic links.
func Remove(path string) error {
	return withParent("remove", path, false, func(directoryFD int, name string) error { return unix.Unlinkat(directoryFD, name, 0) })
}

// withParent calls runAction with the open parent and the base name of path.
func withParent(op, path string, shouldCreate bool, runAction func(directoryFD int, name string) error) error {
	directoryFD, err := openRelativePath(unix.AT_FDCWD, "/", directoryFlags)
	for name := range strings.SplitSeq(filepath.Dir(path), "/") {
		if err == nil && name != "" {
			directoryFD, err = openSubdirectory(directoryFD, name, shouldCreate)
		}
	}
	if err != nil {
		return wrapErrno("open", path, err)
	}
	defer unix.Close(directoryFD)
	return wrapErrno(op, path, runAction(directoryFD, filepath.Base(path)))
}

// openSubdirectory opens the directory name in parentFD, and closes parentFD.
func openSubdirectory(parentFD int, name string, shouldCreate bool) (int, error) {
	defer unix.Close(parentFD)
	directoryFD, err := openRelativePath(parentFD, name, directoryFlags)
	if !shouldCreate || !errors.Is(err, unix.ENOENT) {
		return directoryFD, err
	}
	if err := unix.Mkdirat(parentFD, name, 0o777); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return openRelativePath(parentFD, name, directoryFlags)
}

func openRelativePath(directoryFD int, name string, flag int) (int, error) {
	for {
		fd, err := unix.Openat(directoryFD, name, flag|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o666)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func wrapErrno(op, path string, err error) error {
	if _, isErrno := err.(unix.Errno); !isErrno { //nolint:errorlint // a wrapped errno already has its context
		return err
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		err = ErrSymlink
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// WithFastReader passes the file at path to readContent, faster than Open. It
// rejects only a final symbolic link, so use Open for content that is shown.
func WithFastReader(path string, readContent func(io.Reader) error) error {
	fd, err := openRelativePath(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return wrapErrno("open", path, err)
	}
	defer unix.Close(fd)
	return readContent(&descriptorReader{fd: fd})
}

type descriptorReader struct {
	fd      int
	isAtEOF bool
}

func (r *descriptorReader) Read(p []byte) (int, error) {
	for !r.isAtEOF {
		n, err := unix.Read(r.fd, p)
		switch {
		case errors.Is(err, unix.EINTR):
		case n > 0 || err != nil:
			return max(n, 0), err
		default:
			r.isAtEOF = true
		}
	}
	return 0, io.EOF
}
