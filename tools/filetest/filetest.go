// Package filetest creates file trees for tests.
package filetest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gantry/tools/fspath"
)

// Reporter is implemented by a test, a benchmark or a property check.
type Reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// CreateTempDir creates a temporary directory, passes pathsAndContents to
// WriteFiles, and returns its path with symbolic links resolved.
func CreateTempDir(t testing.TB, pathsAndContents ...string) string {
	t.Helper()
	dir := fspath.RealPath(t.TempDir())
	WriteFiles(t, dir, pathsAndContents...)
	return dir
}

// WriteFiles writes each pair of path and content, and creates parent
// directories. A relative path is relative to dir.
func WriteFiles(t Reporter, dir string, pathsAndContents ...string) {
	t.Helper()
	for pair := range slices.Chunk(pathsAndContents, 2) {
		path := fspath.MakeAbsolute(dir, pair[0])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(pair[1]), 0o644)); err != nil {
			t.Fatalf("%v", err)
		}
	}
}
