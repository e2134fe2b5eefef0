//go:build unix

package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RollbackError is a failed in-place write after which the old content could not be restored.
type RollbackError struct{ Err error }

func (e *RollbackError) Error() string { return e.Err.Error() + "; the file may be partly written" }
func (e *RollbackError) Unwrap() error { return e.Err }

// writeFileInPlace overwrites the existing inode. It appends the bytes that need new
// space first, so that a full disk fails the write before an old byte is lost.
func (d *destination) writeFileInPlace(content Content) error {
	fd, err := unix.Openat(d.directoryFD, filepath.Base(d.path), unix.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), d.path)
	err = d.overwriteContent(file, content)
	// A write clears the set-user-ID and set-group-ID bits.
	if mode := *d.getMode(); err == nil && (mode > 0o777 || mode != uint32(d.existingStatus.Mode&0o7777)) { //nolint:unconvert // uint16 on macOS
		err = unix.Fchmod(fd, mode)
	}
	// A network file system may report a failed write only on close.
	if closeErr := file.Close(); err == nil && closeErr != nil {
		return &RollbackError{closeErr}
	}
	return err
}

func (d *destination) overwriteContent(file *os.File, content Content) error {
	oldSize, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	sharedSize := min(oldSize, content.Size())
	backupFile, err := createBackup(file, sharedSize)
	if err != nil {
		return err
	}
	defer backupFile.Close()
	if err := d.options.VerifyPrecondition(); err != nil {
		return err
	}
	var overwrittenSize int64
	if err = copyRange(file, content, sharedSize, content.Size()); err == nil {
		err = copyRange(file, content, 0, sharedSize)
		overwrittenSize, _ = file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		err = file.Truncate(content.Size())
	}
	if err != nil && errors.Join(file.Truncate(oldSize), copyRange(file, backupFile, 0, overwrittenSize)) != nil {
		return &RollbackError{err}
	}
	return err
}

// createBackup copies the first byteCount bytes of file to an unlinked temporary file.
func createBackup(file *os.File, byteCount int64) (*os.File, error) {
	backup, err := os.CreateTemp("", temporaryPrefix)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(backup.Name()), copyRange(backup, file, 0, byteCount)); err != nil {
		backup.Close()
		return nil, err
	}
	return backup, nil
}
