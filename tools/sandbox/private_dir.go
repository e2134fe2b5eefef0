package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Each Sandbox has a private directory in /tmp and holds a file lock in it
// until Close, so that the directory of a killed process can be detected.
const privateDirPrefix, lockFileName = "gantry-sandbox-", "lock"

// createPrivateDir creates and locks a directory in tmpDir. If dir is not "",
// the caller must remove it, even after an error.
func createPrivateDir(tmpDir string) (dir string, lock *flock.Flock, err error) {
	if dir, err = os.MkdirTemp(tmpDir, privateDirPrefix); err != nil {
		return "", nil, err
	}
	// Lock before renaming, or the directory would briefly appear stale.
	lock = flock.New(filepath.Join(dir, "new"))
	if _, err = lock.TryLock(); err == nil {
		err = os.Rename(lock.Path(), filepath.Join(dir, lockFileName))
	}
	return dir, lock, err
}

// removeStalePrivateDirs removes this user's unlocked private directories.
func removeStalePrivateDirs(tmpDir string) {
	dirs, _ := filepath.Glob(filepath.Join(tmpDir, privateDirPrefix+"*"))
	for _, dir := range dirs {
		if status := readFileStatus(dir); !status.isDirectory || status.ownerID != os.Getuid() {
			continue
		}
		lock := flock.New(filepath.Join(dir, lockFileName), flock.SetFlag(os.O_RDONLY))
		if isStale, _ := lock.TryLock(); isStale {
			removePrivateDir(dir)
		}
		lock.Close()
	}
}

func removePrivateDir(dir string) {
	if !errors.Is(os.RemoveAll(dir), fs.ErrPermission) {
		return
	}
	// A command made a directory read-only, as Go does in its module cache.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	os.RemoveAll(dir)
}
