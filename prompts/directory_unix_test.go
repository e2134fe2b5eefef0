//go:build unix

package prompts

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestUnsafeProjectFilesAreRejected(t *testing.T) {
	newSymlinkCreator := func(target string) func(string) error {
		return func(path string) error { return os.Symlink(target, path) }
	}
	for expectedWarning, createFile := range map[string]func(path string) error{
		"":                    newSymlinkCreator("docs/rules.md"),
		"outside the project": newSymlinkCreator("../notes.md"),
		"may contain secrets": newSymlinkCreator(".env"),
		"not a regular file":  func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"larger than":         func(path string) error { return os.WriteFile(path, []byte(strings.Repeat("x", maxFileBytes+1)), 0o600) },
	} {
		fixture := newPromptFixture(t)
		for _, path := range []string{"docs/rules.md", "../notes.md", ".env"} {
			fixture.mustWriteFile(filepath.Join(fixture.Root, path), "text")
		}
		fixture.mustSucceed(createFile(fixture.Root + "/AGENTS.md"))
		isLoaded, warningText := len(LoadInstructions(fixture.Sources)) > 0, strings.Join(Load(fixture.Sources).Warnings, "\n")
		if isLoaded != (expectedWarning == "") || isLoaded != (warningText == "") || !strings.Contains(warningText, expectedWarning) {
			t.Errorf("%s: read %v, warnings %q", expectedWarning, isLoaded, warningText)
		}
	}
}
