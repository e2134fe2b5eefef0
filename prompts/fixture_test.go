package prompts

import (
	"os"
	"path/filepath"
	"testing"
)

// promptFixture is a home directory and a trusted project.
type promptFixture struct {
	Sources
	t testing.TB
}

func newPromptFixture(t testing.TB) promptFixture {
	baseDir, _ := filepath.EvalSymlinks(t.TempDir())
	return promptFixture{Sources{Root: baseDir + "/app", Dir: baseDir + "/app", Home: baseDir, ConfigDir: baseDir + "/config", IsTrusted: true}, t}
}

func (f promptFixture) mustSucceed(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f promptFixture) mustWriteFile(path, text string) {
	f.mustSucceed(os.MkdirAll(filepath.Dir(path), 0o700))
	f.mustSucceed(os.WriteFile(path, []byte(text), 0o600))
}
