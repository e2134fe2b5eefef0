//go:build unix

package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"gantry/tools/fspath"
	"gantry/tools/safefile"
)

// writeFiles writes the targets of files, which must be sorted by path. It
// returns the errors, keyed by path.
func (s *Store) writeFiles(ctx context.Context, files []File) map[string]error {
	errorsByPath := map[string]error{}
	runPhase := func(files []File, writeFile func(f File, path string) error) {
		for _, f := range files {
			if f.IsIndexEntry || errorsByPath[f.path] != nil {
				continue
			}
			path := s.makeAbsolutePath(f.path)
			if err := withWritableParent(path, func() error { return writeFile(f, path) }); err != nil {
				errorsByPath[f.path] = err
			}
		}
	}
	filesDeepestFirst := slices.Clone(files)
	slices.Reverse(filesDeepestFirst)
	runPhase(files, s.checkPathWritable)
	runPhase(filesDeepestFirst, s.removeCurrentFile)
	runPhase(files, s.createTarget)
	runPhase(filesDeepestFirst, setDirectoryMode)
	s.writeIndexEntries(ctx, slices.DeleteFunc(filesDeepestFirst, func(f File) bool { return !f.IsIndexEntry }), errorsByPath)
	return errorsByPath
}

func withWritableParent(path string, runAction func() error) error {
	err := runAction()
	parent := filepath.Dir(path)
	var status unix.Stat_t
	if !errors.Is(err, fs.ErrPermission) || unix.Lstat(parent, &status) != nil {
		return err
	}
	v := newVersionFromStat(&status)
	if v.Kind != kindDirectory || v.Mode&0o700 == 0o700 || unix.Chmod(parent, v.Mode|0o700) != nil {
		return err
	}
	return errors.Join(runAction(), unix.Chmod(parent, v.Mode))
}

// checkPathWritable fails if path is in .git, or f's target content is missing.
func (s *Store) checkPathWritable(f File, path string) error {
	switch {
	case isUnderGitDirectory(path):
		return errors.New("the path is in a .git directory")
	case f.targetVersion.Kind.hasContent() && !s.pack.hasContent(f.targetVersion.ID):
		return errContentMissing
	}
	return nil
}

// removeCurrentFile deletes path if f.targetVersion is absent or cannot replace
// it by a rename. It keeps a non-empty directory.
func (s *Store) removeCurrentFile(f File, path string) error {
	if f.currentVersion.Kind == kindAbsent || f.targetVersion.Kind != kindAbsent && (f.currentVersion.Kind == kindDirectory) == (f.targetVersion.Kind == kindDirectory) {
		return nil
	}
	if err := s.injectFault(); err != nil {
		return err
	}
	err := os.Remove(path)
	switch {
	case f.currentVersion.Kind != kindDirectory || !errors.Is(err, fs.ErrExist):
		return err
	case f.targetVersion.Kind != kindAbsent:
		return errors.New("a directory that contains other files exists at this path")
	}
	return nil
}

func (s *Store) createTarget(f File, path string) error {
	if f.targetVersion.Kind == kindAbsent {
		return nil
	}
	if err := s.injectFault(); err != nil {
		return err
	}
	breaksHardLinks := f.isReplaced && countHardLinks(path) > 1
	switch {
	case f.targetVersion.Kind == kindDirectory:
		return createDirectory(f, path)
	case f.targetVersion.Kind == kindSymlink:
		linkTarget, err := s.loadTarget(f.fileTransition)
		if err != nil {
			return err
		}
		return safefile.WriteSymlink(path, string(linkTarget))
	case f.currentVersion.Kind == kindRegular && f.currentVersion.ID == f.targetVersion.ID && !breaksHardLinks:
		return unix.Chmod(path, f.targetVersion.Mode)
	}
	content, err := s.openTarget(f.fileTransition)
	if err != nil {
		return err
	}
	return safefile.Write(path, content, safefile.Options{Mode: &f.targetVersion.Mode, ShouldBreakHardLinks: breaksHardLinks, VerifyPrecondition: s.injectFault})
}

func (s *Store) openTarget(transition fileTransition) (safefile.Content, error) {
	if transition.mergedContent != nil || !transition.targetVersion.Kind.hasContent() {
		return bytes.NewReader(transition.mergedContent), nil
	}
	return s.pack.openContent(transition.targetVersion.ID)
}

// createDirectory creates path with u+rx; setDirectoryMode sets the final mode.
func createDirectory(f File, path string) error {
	if parent := filepath.Dir(path); fspath.RealPath(parent) != parent {
		return fmt.Errorf("a symbolic link has replaced a directory in %s", parent)
	}
	if f.currentVersion.Kind != kindDirectory {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
	}
	return unix.Chmod(path, f.targetVersion.Mode|0o500)
}

func setDirectoryMode(f File, path string) error {
	if f.targetVersion.Kind != kindDirectory || f.targetVersion.Mode&0o500 == 0o500 {
		return nil
	}
	return unix.Chmod(path, f.targetVersion.Mode)
}
