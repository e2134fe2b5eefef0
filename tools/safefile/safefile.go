//go:build unix

// Package safefile opens files without following symbolic links, and replaces
// them atomically: after a write error or SIGKILL, a path has either its old
// content or its new content. It does not call fsync.
//
// Paths are absolute. A link in any component is an ErrSymlink, so an approved
// path cannot be redirected. os.Root is insufficient for that: it follows links
// that stay inside the root, such as one to the project's .env.
package safefile

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const temporaryPrefix = ".gantry-tmp-"

// Content is the data to write. *bytes.Reader, *strings.Reader and *io.SectionReader implement it.
type Content interface {
	io.ReaderAt
	Size() int64
}

// Options control Write. The zero value creates or replaces the file.
type Options struct {
	// Mode is the permission bits, as for chmod(2). If it is nil, an existing
	// file keeps its mode and a new file gets 0666 minus the umask.
	Mode *uint32
	// IsExclusive makes Write fail with fs.ErrExist if path exists.
	IsExclusive bool
	// ShouldBreakHardLinks gives path a new inode even if the file has other links.
	ShouldBreakHardLinks bool
	// VerifyPrecondition, if not nil, runs immediately before path is modified. Its error aborts the write.
	VerifyPrecondition func() error
}

// errRenameUnsuitable means that a rename cannot replace the file or would lose its metadata.
var errRenameUnsuitable = errors.New("the file cannot be replaced by a rename")

// Write sets the content of path, and creates missing parent directories. It
// writes a temporary file and renames it, preserving owner and extended
// attributes. Like any rename, it replaces a symbolic link or a read-only file.
//
// It writes in place only where a rename cannot work: the file has other hard
// links, is a mount point, is in a read-only directory, or has metadata that this
// user cannot copy. A write error is then rolled back, but SIGKILL can leave
// partial content. On any error other than *RollbackError, path is unchanged.
func Write(path string, content Content, options Options) error {
	if options.VerifyPrecondition == nil {
		options.VerifyPrecondition = func() error { return nil }
	}
	return withParent("write", path, true, func(directoryFD int, name string) error {
		target := &destination{directoryFD: directoryFD, path: path, options: options}
		var status unix.Stat_t
		if unix.Fstatat(directoryFD, name, &status, unix.AT_SYMLINK_NOFOLLOW) == nil {
			if options.IsExclusive {
				return unix.EEXIST
			}
			if status.Mode&unix.S_IFMT == unix.S_IFREG {
				target.existingStatus = &status
			}
		}
		if err := target.writeFileByRename(content); !errors.Is(err, errRenameUnsuitable) {
			return err
		}
		return target.writeFileInPlace(content)
	})
}

// WriteSymlink atomically makes path a symbolic link to linkTarget, and creates missing parent directories.
func WriteSymlink(path, linkTarget string) error {
	return withParent("write", path, true, func(directoryFD int, name string) error {
		temporaryName := temporaryPrefix + rand.Text()
		if err := unix.Symlinkat(linkTarget, directoryFD, temporaryName); err != nil {
			return err
		}
		defer unix.Unlinkat(directoryFD, temporaryName, 0) //nolint:errcheck // the name is gone after the rename
		return unix.Renameat(directoryFD, temporaryName, directoryFD, name)
	})
}

// RemoveTemporaryFiles deletes the temporary files that a killed process left in
// directory. The caller must ensure that no write to that directory is in progress.
func RemoveTemporaryFiles(directory string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), temporaryPrefix) {
			_ = Remove(filepath.Join(directory, entry.Name()))
		}
	}
}
