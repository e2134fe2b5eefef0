// Package gittest creates temporary git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/filetest"
)

// Repo is a temporary repository. Its methods fail the test on any error.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo creates a repository on the branch main, isolated from the user's
// configuration. It commits pathsAndContents, which are pairs of a path and its content.
func NewRepo(t testing.TB, pathsAndContents ...string) *Repo {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		t.Setenv("GIT_"+role+"_NAME", "Test")
		t.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
	}
	r := &Repo{filetest.CreateTempDir(t), t}
	r.MustRunGit("init", "--quiet", "--template=", "--initial-branch=main")
	if len(pathsAndContents) > 0 {
		r.CommitFiles(pathsAndContents...)
	}
	return r
}

// AssertNoError fails the test if err is not nil.
func (r *Repo) AssertNoError(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// RunGit runs git and returns its combined output.
func (r *Repo) RunGit(stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = r.Dir, strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// MustRunGit runs git and fails the test on an error.
func (r *Repo) MustRunGit(args ...string) string {
	r.t.Helper()
	output, err := r.RunGit("", args...)
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return output
}

// ResolvePath returns the absolute path of name in the repository.
func (r *Repo) ResolvePath(name string) string { return filepath.Join(r.Dir, name) }

// WriteFiles writes pairs of a path and its content.
func (r *Repo) WriteFiles(pathsAndContents ...string) {
	r.t.Helper()
	filetest.WriteFiles(r.t, r.Dir, pathsAndContents...)
}

// ReadFile returns the content of the file name.
func (r *Repo) ReadFile(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.ResolvePath(name))
	r.AssertNoError(err)
	return string(data)
}

// CommitFiles writes pathsAndContents and commits all changes.
func (r *Repo) CommitFiles(pathsAndContents ...string) {
	r.t.Helper()
	r.WriteFiles(pathsAndContents...)
	r.MustRunGit("add", "--all")
	r.MustRunGit("commit", "--quiet", "--allow-empty", "--message=Test")
}

// ReadStatus returns the output of git status --porcelain.
func (r *Repo) ReadStatus() string {
	r.t.Helper()
	return r.MustRunGit("status", "--porcelain", "--untracked-files=all")
}
