package review

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gantry/tools/git/gittest"
	"gantry/tools/patch"
)

func TestUndoRevertMergesLaterEdits(t *testing.T) {
	repo := newTwoHunkRepo(t)
	var snapshotLabels []string
	screen := openScreen(t, Options{Root: repo.Dir, RunWithSnapshot: func(label string, paths []string, change func() error) error {
		snapshotLabels = append(snapshotLabels, fmt.Sprint(label, paths[0] == repo.ResolvePath("a.txt")))
		return change()
	}})
	screen.typeKeys("sxn").assertScreenContains("+ TOP").typeKeys("xy").assertScreenContains("u undo")
	assertEqual(t, "reverted", repo.ReadStatus()+repo.ReadFile("a.txt"), " M a.txt\n?? b.txt\ntop\n"+unchangedLines+"END\nmore\n")
	repo.WriteFiles("a.txt", "mine\n"+unchangedLines)
	screen.typeKeys("u").assertScreenContains("nothing was undone")
	repo.WriteFiles("a.txt", "top\n"+unchangedLines+"mine\n")
	screen.typeKeys("u")
	assertEqual(t, "undone", repo.MustRunGit("show", ":a.txt")+repo.ReadFile("a.txt"), "TOP\n"+unchangedLines+"end\nTOP\n"+unchangedLines+"mine\n")
	assertEqual(t, "snapshot labels", strings.Join(snapshotLabels[:2], ","), "Revert a.txttrue,Undo the revert of a.txttrue")
}

func TestRevertAndUndoAllFileTypes(t *testing.T) {
	repo := gittest.NewRepo(t, "old", unchangedLines, "dir/deleted", "1\n", "mode", "1\n", "binary", "\x001", "link", "1\n", "private", "1\n")
	repo.MustRunGit("mv", "old", "renamed")
	repo.WriteFiles("renamed", unchangedLines+"9\n", "binary", "\x002", "private", "2\n", "untracked", "1", "added", "1\n", "empty", "")
	repo.MustRunGit("add", "added")
	repo.AssertNoError(errors.Join(os.RemoveAll(repo.ResolvePath("dir")), os.Chmod(repo.ResolvePath("mode"), 0o755), os.Chmod(repo.ResolvePath("private"), 0o600),
		os.Remove(repo.ResolvePath("link")), os.Symlink("mode", repo.ResolvePath("link"))))
	readState := func() string {
		return repo.ReadStatus() + repo.MustRunGit("diff", "--binary") + repo.MustRunGit("diff", "--cached")
	}
	initialState := readState()
	screen := openScreen(t, Options{Root: repo.Dir}).typeKeys(strings.Repeat("Xy", 9)).assertScreenContains("No changes.")
	assertEqual(t, "reverted", readState(), "")
	if info, err := os.Stat(repo.ResolvePath("private")); err != nil || info.Mode() != 0o600 {
		t.Errorf("file \"private\" is %v (error %v), expected mode 0600", info, err)
	}
	screen.typeKeys(strings.Repeat("u", 9))
	assertEqual(t, "undone", readState()+repo.ReadFile("untracked"), initialState+"1")
}

func TestRevertToRevision(t *testing.T) {
	repo := newTwoHunkRepo(t)
	repo.CommitFiles()
	openScreen(t, Options{Root: repo.Dir, Revision: "HEAD~..HEAD"}).typeKeys("xy").assertScreenContains("+ TOP")
	assertEqual(t, "status", repo.ReadStatus(), "")
	openScreen(t, Options{Root: repo.Dir, Revision: "HEAD~"}).typeKeys("]xy\tx").assertScreenContains("Delete b.txt?").typeKeys("y")
	assertEqual(t, "tree", repo.ReadStatus()+repo.ReadFile("a.txt"), " M a.txt\n D b.txt\nTOP\n"+unchangedLines+"end\n")
}

func TestRevertTurnOutsideRepository(t *testing.T) {
	repo := newTwoHunkRepo(t)
	repo.AssertNoError(os.RemoveAll(repo.ResolvePath(".git")))
	scopes := newTurnScopes(patch.ComputeDiff("a.txt", "top\n"+unchangedLines+"end\n", repo.ReadFile("a.txt")), patch.ComputeDiff("b.txt", "", "new\n"))
	repo.WriteFiles("b.txt", "new\nmine\n")
	openScreen(t, Options{Root: repo.Dir, Scopes: scopes}).typeKeys("]xy\txy")
	assertEqual(t, "files", repo.ReadFile("a.txt")+repo.ReadFile("b.txt"), "TOP\n"+unchangedLines+"end\nmine\n")
}

func TestRandomRevertsReachHeadAndAreUndoable(t *testing.T) {
	repo := gittest.NewRepo(t)
	fragmentGenerator := rapid.SampledFrom([]string{"a\n", "b\r\n", "\n", "\xff\x1b", unchangedLines})
	text := rapid.Map(rapid.SliceOfN(fragmentGenerator, 1, 6), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(rt *rapid.T) {
		headContent := text.Draw(rt, "head")
		repo.CommitFiles("f", headContent)
		repo.WriteFiles("f", text.Draw(rt, "index"))
		repo.MustRunGit("add", "f")
		repo.WriteFiles("f", text.Draw(rt, "disk"))
		initialState := repo.MustRunGit("show", ":f") + repo.ReadFile("f")
		screen := openScreen(t, Options{Root: repo.Dir})
		screen.typeKeys(rapid.StringMatching(`[j\]]{0,3}v?j{0,2}xy`).Draw(rt, "keys"))
		for attempt := 0; screen.getCurrentFile() != nil && attempt < 20; attempt++ {
			screen.getCurrentFile().isRangeActive = false
			screen.typeKeys("g]xy")
		}
		assertEqual(t, "reverted", repo.ReadStatus()+repo.ReadFile("f"), headContent)
		screen.typeKeys(strings.Repeat("u", len(screen.undoStack)))
		assertEqual(t, "undone", repo.MustRunGit("show", ":f")+repo.ReadFile("f"), initialState)
	})
}
