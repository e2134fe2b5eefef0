//go:build unix

package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gantry/tools/fspath"
)

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustCreateFile(t *testing.T, content string) string {
	path := filepath.Join(fspath.RealPath(t.TempDir()), "file")
	assertNoError(t, os.WriteFile(path, []byte(content), 0o640))
	return path
}

// assertContent checks that path contains expected, and that no temporary file
// remains beside it.
func assertContent(t *testing.T, path, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(path); err != nil || string(actual) != expected {
		t.Errorf("%s contains %.40q (%v), expected %.40q", path, actual, err, expected)
	}
	if temporaryFiles, _ := filepath.Glob(filepath.Join(filepath.Dir(path), temporaryPrefix+"*")); temporaryFiles != nil {
		t.Errorf("temporary files remain: %q", temporaryFiles)
	}
}

// failingContent returns ENOSPC for reads that include failOffset.
type failingContent struct {
	*strings.Reader
	failOffset int64
}

func (c failingContent) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset <= c.failOffset && c.failOffset < offset+int64(len(buffer)) {
		byteCount, _ := c.Reader.ReadAt(buffer[:c.failOffset-offset], offset)
		return byteCount, unix.ENOSPC
	}
	return c.Reader.ReadAt(buffer, offset)
}

func TestWritePreservesMetadata(t *testing.T) {
	path := mustCreateFile(t, "old content")
	hasAttribute := unix.Setxattr(path, "user.note", []byte("value"), 0) == nil
	hasOtherOwner := os.Chown(path, 1234, 1234) == nil
	assertNoError(t, Write(path, strings.NewReader("new"), Options{}))
	assertContent(t, path, "new")
	var status unix.Stat_t
	assertNoError(t, unix.Stat(path, &status))
	if status.Mode&0o7777 != 0o640 || hasOtherOwner && status.Uid != 1234 {
		t.Errorf("mode is %o and owner is %d", status.Mode, status.Uid)
	}
	if _, err := unix.Getxattr(path, "user.note", nil); hasAttribute && err != nil {
		t.Errorf("the extended attribute is lost: %v", err)
	}
}

func TestWriteDoesNotInheritTheDefaultACL(t *testing.T) {
	path := mustCreateFile(t, "old")
	// acl is a binary ACL: version 2, then the entries of the owner, user 77, the
	// group, the mask and others.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x07\x00\x4d\x00\x00\x00" +
		"\x04\x00\x05\x00\xff\xff\xff\xff" + "\x10\x00\x07\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	if err := unix.Setxattr(filepath.Dir(path), "system.posix_acl_default", []byte(acl), 0); err != nil {
		t.Skip("the file system has no ACLs:", err)
	}
	assertNoError(t, Write(path, strings.NewReader("new"), Options{}))
	if _, err := unix.Getxattr(path, aclAttribute, nil); err == nil {
		t.Error("the file gained an ACL")
	}
}

func TestWriteUpdatesOrBreaksHardLinks(t *testing.T) {
	path := mustCreateFile(t, "old content")
	assertNoError(t, os.Link(path, path+"2"))
	assertNoError(t, Write(path, strings.NewReader("shared"), Options{}))
	assertNoError(t, Write(path, strings.NewReader("separate"), Options{ShouldBreakHardLinks: true}))
	assertContent(t, path, "separate")
	assertContent(t, path+"2", "shared")
}

func TestWriteErrorLeavesOldContent(t *testing.T) {
	for _, isLinked := range []bool{false, true} {
		for _, content := range []string{"new", "new and longer content"} {
			for failOffset := range int64(len(content)) {
				path := mustCreateFile(t, "old content")
				if isLinked {
					assertNoError(t, os.Link(path, path+"2"))
				}
				if err := Write(path, failingContent{strings.NewReader(content), failOffset}, Options{}); !errors.Is(err, unix.ENOSPC) {
					t.Errorf("error is %v, expected ENOSPC", err)
				}
				assertContent(t, path, "old content")
			}
		}
	}
}

func TestWriteHonorsPreconditions(t *testing.T) {
	path := mustCreateFile(t, "old")
	if err := Write(path, strings.NewReader("new"), Options{IsExclusive: true}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Exclusive: error is %v, expected fs.ErrExist", err)
	}
	if err := Write(path, strings.NewReader("new"), Options{VerifyPrecondition: func() error { return fs.ErrInvalid }}); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("Verify: error is %v, expected fs.ErrInvalid", err)
	}
	assertContent(t, path, "old")
	assertNoError(t, Write(path+"2/a/b", strings.NewReader("new"), Options{IsExclusive: true}))
	assertContent(t, path+"2/a/b", "new")
}

func TestWriteDoesNotFollowSymlinks(t *testing.T) {
	path := mustCreateFile(t, "old")
	linkPath := path + "-link"
	assertNoError(t, WriteSymlink(linkPath, filepath.Dir(path)))
	if err := Write(linkPath+"/file", strings.NewReader("new"), Options{}); !errors.Is(err, ErrSymlink) {
		t.Errorf("error is %v, expected ErrSymlink", err)
	}
	assertNoError(t, WriteSymlink(linkPath, path))
	assertNoError(t, Write(linkPath, strings.NewReader("new"), Options{}))
	assertContent(t, path, "old")
	assertContent(t, linkPath, "new")
}

func TestRemoveTemporaryFilesKeepsOtherFiles(t *testing.T) {
	path := mustCreateFile(t, "old")
	assertNoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), temporaryPrefix+"X"), nil, 0o600))
	RemoveTemporaryFiles(filepath.Dir(path))
	assertContent(t, path, "old")
}
