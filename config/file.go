package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	storeVersion = 1
	lockTimeout  = 10 * time.Second
)

// readUTF8File decodes a file to UTF-8 without a BOM. A missing file is empty.
func readUTF8File(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case isNotExist(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file: replace or remove it", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MB: shorten or remove it", path, maxFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func isNotExist(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// WriteFileAtomic replaces the file at path by renaming a temporary file.
func WriteFileAtomic(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	tempFile, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.Write(data)
	if err := errors.Join(err, tempFile.Chmod(mode), tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return os.Rename(tempFile.Name(), path)
}

// withLock calls applyUpdate while holding the cross-process lock that guards this
// package's files.
func (d Dirs) withLock(applyUpdate func() error) error {
	if err := os.MkdirAll(d.State, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(d.State, "config.lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s, which another gantry process may have locked: %w", lock.Path(), err)
	}
	defer lock.Unlock() //nolint:errcheck // the lock ends with its descriptor
	return applyUpdate()
}

// versionedFile is the envelope of every JSON file that this package writes.
type versionedFile[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// readVersionedFile decodes the data of the versionedFile at path. It returns
// the zero value if path does not exist.
func readVersionedFile[T any](path string) (T, error) {
	var file versionedFile[T]
	var zeroValue T
	data, err := readUTF8File(path)
	if err != nil || len(data) == 0 {
		return zeroValue, err
	}
	err = json.Unmarshal(data, &file)
	if file.Version > storeVersion {
		return zeroValue, fmt.Errorf("%s was written by a newer version of gantry: update gantry", path)
	}
	// The decoder's message is omitted because it may quote an API key.
	if err != nil || file.Version < 1 {
		return zeroValue, fmt.Errorf("%s is corrupt: repair or remove it", path)
	}
	return file.Data, nil
}

// updateVersionedFile replaces the data of the versionedFile at path with the
// result of updateValue, under the lock. It never overwrites a file that it cannot
// decode.
func updateVersionedFile[T any](d Dirs, path string, updateValue func(T) T) error {
	return d.withLock(func() error {
		value, err := readVersionedFile[T](path)
		if err != nil {
			return err
		}
		data, err := json.MarshalIndent(versionedFile[T]{storeVersion, updateValue(value)}, "", "  ")
		if err != nil {
			return err
		}
		if len(data) >= maxFileBytes {
			return fmt.Errorf("%s would exceed %d MB: remove some entries", path, maxFileBytes>>20)
		}
		return WriteFileAtomic(path, append(data, '\n'), 0o600)
	})
}
