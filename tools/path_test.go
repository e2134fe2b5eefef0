package tools

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestIntentContainsResolvedPath(t *testing.T) {
	fixture := newToolFixture(t, "../outside/deep/f", "", "file", "")
	fixture.assertNoError(os.Symlink("../outside/deep", fixture.resolvePath("out")))
	fixture.assertNoError(os.Symlink(fixture.resolvePath("../outside/absent"), fixture.resolvePath("dangling")))
	fixture.assertNoError(os.Symlink("loop", fixture.resolvePath("loop")))
	for path, expected := range map[string]string{
		"new/dir/f":       "new/dir/f",
		"out/new":         "../outside/deep/new",
		"out/../new":      "../outside/new",
		"absent/../out/x": "../outside/deep/x",
		"dangling":        "../outside/absent",
	} {
		fixture.assertEqual(fixture.mustPrepare(NewWriteFileTool(), writeParams{path, "x"}).Intent.Paths[0], fixture.resolvePath(expected))
	}
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"loop", "x"}, "too many levels")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"file/x", "x"}, "not a directory")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"a\x00b", "x"}, "cannot use the path")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"dir/", "x"}, "must name a file")

	fixture.env.Dir = fixture.resolvePath("sub")
	for _, absolutePath := range []string{fixture.resolvePath("file"), fixture.resolvePath("sub/~"), fixture.resolvePath("../outside")} {
		resolvedPath, _ := fixture.env.ResolvePath(fixture.env.RelativePath(absolutePath))
		fixture.assertEqual(resolvedPath, absolutePath)
	}
}

func TestPathReplacedBySymlinkIsStale(t *testing.T) {
	for _, replacedPath := range []string{"dir", "dir/f"} {
		fixture := newToolFixture(t, "dir/f", "same\n", "other/f", "same\n")
		actions := []*Action{
			fixture.mustPrepare(NewReadFileTool(), readParams{Path: "dir/f"}),
			fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{Path: "dir/f", OldText: "same", NewText: "x"}),
			fixture.mustPrepare(NewListFilesTool(), listParams{Path: replacedPath}),
		}
		if replacedPath == "dir" {
			actions = append(actions, fixture.mustPrepare(NewWriteFileTool(), writeParams{"dir/sub/new", "x"}),
				fixture.mustPrepare(NewSearchFilesTool(), searchParams{Query: "same", Path: "dir/f"}))
		}
		fixture.assertNoError(os.RemoveAll(fixture.resolvePath(replacedPath)))
		fixture.assertNoError(os.Symlink(fixture.resolvePath(strings.Replace(replacedPath, "dir", "other", 1)), fixture.resolvePath(replacedPath)))
		for _, action := range actions {
			if _, err := action.Run(t.Context(), RunOptions{}); !errors.Is(err, ErrStale) {
				t.Errorf("%s after %s became a link: got %v, expected ErrStale", action.Intent.Tool, replacedPath, err)
			}
		}
		fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Path: "other"}).Text, "other/f\n")
		fixture.assertFileContents("other/f", "same\n")
	}
}
