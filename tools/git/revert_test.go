package git_test

import (
	"errors"
	"strings"
	"testing"

	"gantry/tools/git"
	"gantry/tools/git/gittest"
	"gantry/tools/patch"
)

const revertContextText = "1\n2\n3\n4\n5\n6\n7\n8\n"

// newRevert returns a whole-file Revert of the first uncommitted change in fixture.
func newRevert(t *testing.T, fixture *gittest.Repo) *git.Revert {
	t.Helper()
	repo, err := git.Open(fixture.Dir)
	fixture.AssertNoError(err)
	changes, err := repo.ListChanges(t.Context())
	fixture.AssertNoError(err)
	return &git.Revert{File: changes[0].File, Root: repo.Root, Repo: repo, BaseCommit: "HEAD", Change: &changes[0]}
}

func assertRevertResult(t *testing.T, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Fatalf("got %q, expected %q", actual, expected)
	}
}

func TestRevertUnstagesAndUndoRestoresIndex(t *testing.T) {
	fixture := gittest.NewRepo(t, "file", "old\n")
	fixture.WriteFiles("file", "staged\n")
	fixture.MustRunGit("add", "file")
	fixture.WriteFiles("file", "staged\nunstaged\n")
	revert := newRevert(t, fixture)
	fixture.AssertNoError(revert.Apply(t.Context()))
	assertRevertResult(t, fixture.ReadStatus(), "")
	fixture.AssertNoError(revert.Undo(t.Context()))
	assertRevertResult(t, fixture.MustRunGit("show", ":file")+fixture.ReadFile("file"), "staged\nstaged\nunstaged\n")
}

func TestRevertRejectsStaleFingerprint(t *testing.T) {
	fixture := gittest.NewRepo(t, "file", "new\n")
	revert := &git.Revert{File: patch.ComputeDiff("file", "old\n", "new\n"), Root: fixture.Dir, Fingerprint: git.ReadFileFingerprint(fixture.Dir, "file")}
	fixture.WriteFiles("file", "new\nlater\n")
	if err := revert.Apply(t.Context()); !errors.Is(err, git.ErrStale) {
		t.Errorf("Apply returned %v, expected ErrStale", err)
	}
	assertRevertResult(t, fixture.ReadFile("file"), "new\nlater\n")
}

func TestRevertRenameDoesNotOverwriteSourcePath(t *testing.T) {
	fixture := gittest.NewRepo(t, "old", revertContextText)
	fixture.MustRunGit("mv", "old", "new")
	fixture.WriteFiles("old", "untracked\n")
	if err := newRevert(t, fixture).Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot restore old") {
		t.Errorf("Apply returned %v, expected an error that names the source path", err)
	}
	assertRevertResult(t, fixture.ReadStatus(), "R  old -> new\n?? old\n")
}

func TestRevertHunkWithAutoCRLF(t *testing.T) {
	convertToCRLF := strings.NewReplacer("\n", "\r\n").Replace
	fixture := gittest.NewRepo(t, "file", "top\n"+revertContextText+"end\n")
	fixture.MustRunGit("config", "core.autocrlf", "true")
	fixture.WriteFiles("file", convertToCRLF("TOP\n"+revertContextText+"END\n"))
	revert := newRevert(t, fixture)
	revert.Selection = revert.File.SelectLines(func(line patch.NumberedLine) bool { return line.HunkIndex == 0 })
	fixture.AssertNoError(revert.Apply(t.Context()))
	assertRevertResult(t, fixture.ReadFile("file"), convertToCRLF("top\n"+revertContextText+"END\n"))
}

func TestUndoRestoresStagedRename(t *testing.T) {
	fixture := gittest.NewRepo(t, "old", revertContextText)
	fixture.MustRunGit("mv", "old", "new")
	revert := newRevert(t, fixture)
	fixture.AssertNoError(revert.Apply(t.Context()))
	assertRevertResult(t, fixture.ReadStatus(), "")
	fixture.AssertNoError(revert.Undo(t.Context()))
	assertRevertResult(t, fixture.ReadStatus(), "R  old -> new\n")
}
