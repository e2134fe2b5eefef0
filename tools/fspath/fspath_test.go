package fspath_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gantry/tools/fspath"
)

func TestResolve(t *testing.T) {
	dir := fspath.RealPath(t.TempDir())
	err := errors.Join(os.MkdirAll(dir+"/a/b", 0o755), os.WriteFile(dir+"/file", nil, 0o644),
		os.Symlink("a/b", dir+"/deep"), os.Symlink(dir+"/a/new", dir+"/dangling"), os.Symlink("loop", dir+"/loop"))
	if err != nil {
		t.Fatal(err)
	}
	for _, testCase := range []struct {
		path, expected string
		err            error
	}{
		{"deep/x/y", "a/b/x/y", nil}, {"deep/../c", "a/c", nil}, {"dangling", "a/new", nil}, {"new/../deep", "a/b", nil},
		{"loop", "loop", syscall.ELOOP}, {"file/x", "file/x", syscall.ENOTDIR}, {"a\x00b", "a\x00b", syscall.EINVAL},
	} {
		if actual, err := fspath.Resolve(dir + "/" + testCase.path); actual != filepath.Join(dir, testCase.expected) || !errors.Is(err, testCase.err) {
			t.Errorf("%q resolves to %s (%v), expected %s (%v)", testCase.path, actual, err, testCase.expected, testCase.err)
		}
	}
}

func TestIsWithin(t *testing.T) {
	for _, testCase := range []struct {
		path, dir              string
		isWithin, isWithinFold bool
	}{
		{"/a/b", "/a", true, true}, {"/a", "/a", true, true}, {"/a", "/", true, true}, {"/A/b", "/a", false, true},
		{"/ab", "/a", false, false}, {"/a", "/a/b", false, false}, {"/a", "", false, false},
	} {
		if fspath.IsWithin(testCase.path, testCase.dir) != testCase.isWithin || fspath.IsWithinFold(testCase.path, testCase.dir) != testCase.isWithinFold {
			t.Errorf("%+v", testCase)
		}
	}
}

func TestEscapeGlob(t *testing.T) {
	for text, expected := range map[string]string{"a,b.go": "a,b.go", `[id]/{a}*?\`: `\[id\]/\{a\}\*\?\\`} {
		if actual := fspath.EscapeGlob(text); actual != expected {
			t.Errorf("EscapeGlob(%q) = %q, expected %q", text, actual, expected)
		}
	}
}
