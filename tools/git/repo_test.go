package git

import (
	"errors"
	"testing"

	"gantry/tools/git/gittest"
)

func TestOpenAndReadBranchName(t *testing.T) {
	r := gittest.NewRepo(t, "sub/f", "1\n")
	worktreeDir := t.TempDir() + "/linked"
	_, err := mustOpenRepo(r).Run(t.Context(), nil, "worktree", "add", "-b", "side/topic", worktreeDir)
	r.AssertNoError(err)
	r.MustRunGit("checkout", "--detach")
	for dir, expected := range map[string]string{r.ResolvePath("sub"): r.MustRunGit("rev-parse", "HEAD")[:7], worktreeDir + "/sub": "side/topic", t.TempDir(): ""} {
		if actual := ReadBranchName(dir); actual != expected {
			t.Errorf("ReadBranchName(%s) = %q, expected %q", dir, actual, expected)
		}
	}
	if _, err := Open(t.TempDir()); !errors.Is(err, ErrNotRepository) {
		t.Errorf("Open outside a repository: %v", err)
	}
}
