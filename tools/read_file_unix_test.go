//go:build unix

package tools

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestSpecialAndLargeFilesDoNotBlock(t *testing.T) {
	fixture := newToolFixture(t, "binary", "\x7fELF\x00\x01", "huge", generateNumberedLines(20_000), "huge.png", pngHeader)
	fixture.assertNoError(os.Truncate(fixture.resolvePath("huge"), 2<<30))
	fixture.assertNoError(os.Truncate(fixture.resolvePath("huge.png"), 4<<20))
	fixture.assertNoError(syscall.Mkfifo(fixture.resolvePath("pipe"), 0o600))
	fixture.assertContains(fixture.mustReadFile("huge"), "lines 1-2000 of 2.0 GB")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "binary"}, "binary", "6 bytes")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "pipe"}, "named pipe")
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "huge.png"}, "limit is 3.8 MB")
	fixture.assertCallFails(NewSearchFilesTool(), searchParams{Query: "a", Path: "pipe"}, "not a regular file")
	for path, expected := range map[string]string{"binary": "binary", "huge": "larger than", "pipe": "named pipe", ".": "directory"} {
		fixture.assertCallFails(NewWriteFileTool(), writeParams{path, "x"}, expected)
		fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: path, OldText: "a"}, expected)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := fixture.mustPrepare(NewReadFileTool(), readParams{Path: "huge", StartLine: 1 << 30}).Run(ctx, RunOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, expected context.Canceled", err)
	}
}
