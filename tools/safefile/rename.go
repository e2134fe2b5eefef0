//go:build unix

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

type destination struct {
	directoryFD    int
	path           string
	options        Options
	existingStatus *unix.Stat_t // status of the existing file; nil unless path is a regular file
}

func (d *destination) writeFileByRename(content Content) error {
	if d.existingStatus != nil && d.existingStatus.Nlink > 1 && !d.options.ShouldBreakHardLinks {
		return errRenameUnsuitable
	}
	mode, initialMode := d.getMode(), uint32(0o666)
	if mode != nil {
		initialMode = 0o600 // readable only by the owner until the final mode is set
	}
	temporaryName := temporaryPrefix + rand.Text()
	fd, err := unix.Openat(d.directoryFD, temporaryName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, initialMode)
	if err != nil {
		return d.classifyError(err)
	}
	defer unix.Unlinkat(d.directoryFD, temporaryName, 0) //nolint:errcheck // the name is gone after the rename
	file := os.NewFile(uintptr(fd), d.path)
	err = d.copyMetadata(fd)
	if err == nil {
		err = copyRange(file, content, 0, content.Size())
	}
	if err == nil && mode != nil {
		err = unix.Fchmod(fd, *mode)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = d.options.VerifyPrecondition()
	}
	if err != nil {
		return err
	}
	return d.commitTemporaryFile(temporaryName)
}

func (d *destination) commitTemporaryFile(temporaryName string) error {
	name := filepath.Base(d.path)
	if d.options.IsExclusive {
		// An error other than EEXIST means no hard link support; fall back to a rename.
		if err := unix.Linkat(d.directoryFD, temporaryName, d.directoryFD, name, 0); err == nil || errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return d.classifyError(unix.Renameat(d.directoryFD, temporaryName, d.directoryFD, name))
}

// classifyError returns errRenameUnsuitable for the errors that an in-place write avoids.
func (d *destination) classifyError(err error) error {
	isAvoidable := errors.Is(err, os.ErrPermission) || errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EROFS)
	if isAvoidable && d.existingStatus != nil {
		return errRenameUnsuitable
	}
	return err
}

// getMode returns the final permission bits, or nil if the umask determines them.
func (d *destination) getMode() *uint32 {
	if d.options.Mode != nil || d.existingStatus == nil {
		return d.options.Mode
	}
	return new(uint32(d.existingStatus.Mode & 0o7777)) //nolint:unconvert // uint16 on macOS
}

// copyMetadata gives fd the owner and the extended attributes, including ACLs, of the existing file.
func (d *destination) copyMetadata(fd int) error {
	if d.existingStatus == nil {
		return nil
	}
	var status unix.Stat_t
	err := unix.Fstat(fd, &status)
	if err == nil && (status.Uid != d.existingStatus.Uid || status.Gid != d.existingStatus.Gid) {
		err = unix.Fchown(fd, int(d.existingStatus.Uid), int(d.existingStatus.Gid))
	}
	if err == nil {
		err = copyExtendedAttributes(fd, d.path)
	}
	// Without write permission on the file, the rename is the only way to replace it.
	if err != nil && !d.options.ShouldBreakHardLinks && unix.Access(d.path, unix.W_OK) == nil {
		return errRenameUnsuitable
	}
	return nil
}

// aclAttribute stores a file's access control list on Linux.
const aclAttribute = "system.posix_acl_access"

func copyExtendedAttributes(fd int, sourcePath string) error {
	// A new file inherits the default ACL of its directory, which can grant more than the source does.
	_ = unix.Fremovexattr(fd, aclAttribute) // ignore the error: the file may have no ACL

	nameListBytes, _ := unix.Llistxattr(sourcePath, nil) // ignore the error: the file system may not support extended attributes
	if nameListBytes <= 0 {
		return nil
	}
	names, value := make([]byte, nameListBytes), make([]byte, 64<<10)
	nameListBytes, err := unix.Llistxattr(sourcePath, names)
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names[:nameListBytes]), "\x00"), "\x00") {
		valueSize, err := unix.Lgetxattr(sourcePath, name, value)
		if err == nil {
			err = unix.Fsetxattr(fd, name, value[:valueSize], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRange copies the bytes from startOffset to endOffset of source to the same offsets of file.
func copyRange(file *os.File, source io.ReaderAt, startOffset, endOffset int64) error {
	if _, err := file.Seek(startOffset, io.SeekStart); err != nil || startOffset >= endOffset {
		return err
	}
	_, err := io.CopyN(file, io.NewSectionReader(source, startOffset, endOffset-startOffset), endOffset-startOffset)
	return err
}
