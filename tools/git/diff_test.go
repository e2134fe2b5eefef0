package git

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"gantry/tools/git/gittest"
	"gantry/tools/patch"
)

func formatFileSummary(f patch.File) string {
	addedCount, removedCount := f.CountChanges()
	return fmt.Sprintf("%s %q %q %o %o +%d -%d binary=%v submodule=%v\n",
		f.Status, f.Path, f.OldPath, f.OldMode, f.NewMode, addedCount, removedCount, f.IsBinary, f.IsSubmodule)
}

func assertChanges(t *testing.T, r *gittest.Repo, expected string) {
	t.Helper()
	actual := "\n"
	for _, c := range mustListChanges(t, mustOpenRepo(r)) {
		actual += formatFileSummary(c.File)
	}
	if actual != expected {
		t.Errorf("got%sexpected%s", actual, expected)
	}
}

func TestChangesOnUnbornBranch(t *testing.T) {
	r := gittest.NewRepo(t)
	r.WriteFiles("staged", "a\n", "señal uno.txt", "b\n", "intent", "c\n", ".git/info/exclude", "ignored\n", "ignored", "d\n")
	r.MustRunGit("add", "staged")
	r.MustRunGit("add", "--intent-to-add", "intent")
	assertChanges(t, r, `
added "intent" "" 0 100644 +1 -0 binary=false submodule=false
added "señal uno.txt" "" 0 100644 +1 -0 binary=false submodule=false
added "staged" "" 0 100644 +1 -0 binary=false submodule=false
`)
	r.AssertNoError(mustOpenRepo(r).UnstageLines(t.Context(), mustListChanges(t, mustOpenRepo(r))[2], nil))
	if !strings.Contains(r.ReadStatus(), "?? staged") {
		t.Errorf("after unstaging:\n%s", r.ReadStatus())
	}
}

func TestEveryChangeKindIsClassified(t *testing.T) {
	assertChanges(t, createRepoWithAllChangeKinds(t), `
modified "binary" "" 100644 100644 +0 -0 binary=true submodule=false
deleted "deleted" "" 100644 0 +0 -1 binary=false submodule=false
added "huge" "" 0 100644 +0 -0 binary=false submodule=false
modified "link" "" 100644 120000 +1 -1 binary=false submodule=false
modified "mode" "" 100644 100755 +0 -0 binary=false submodule=false
modified "module" "" 160000 160000 +1 -1 binary=false submodule=true
renamed "new näme" "old name" 0 100644 +1 -0 binary=false submodule=false
modified "señal \"dos\"\n" "" 100644 100644 +1 -1 binary=false submodule=false
`)
}

func TestConflictIsListedAndStaged(t *testing.T) {
	r := gittest.NewRepo(t, "f", "base\n")
	r.MustRunGit("checkout", "-b", "other")
	r.CommitFiles("f", "theirs\n")
	r.MustRunGit("checkout", "main")
	r.CommitFiles("f", "ours\n")
	_, _ = r.RunGit("", "merge", "other")
	assertChanges(t, r, "\nconflicted \"f\" \"\" 100644 100644 +4 -0 binary=false submodule=false\n")
	if actual, err := mustOpenRepo(r).CompareRevision(t.Context(), "HEAD~"); err != nil || actual.Files[0].Status != patch.Conflicted {
		t.Errorf("CompareRevision = %+v, %v", actual, err)
	}
	r.WriteFiles("f", "both\n")
	r.AssertNoError(mustOpenRepo(r).StageLines(t.Context(), mustListChanges(t, mustOpenRepo(r))[0], nil))
	if actual := r.ReadStatus(); actual != "M  f\n" {
		t.Errorf("after staging: %q", actual)
	}
}

func TestConfigDoesNotAffectDiff(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n\n2\n")
	r.WriteFiles("f", "1\n\n3\n")
	expected := mustListChanges(t, mustOpenRepo(r))
	r.WriteFiles(".git/config", r.ReadFile(".git/config")+"[diff]\nmnemonicPrefix\nnoprefix\nsuppressBlankEmpty\nexternal = false\ncontext = 0\n"+
		"[color]\nui = always\ndiff = always\n[core]\nworktree = "+t.TempDir()+"\n")
	t.Setenv("GIT_DIFF_OPTS", "-u0")
	t.Setenv("GIT_INDEX_FILE", r.ResolvePath("elsewhere"))
	if actual := mustListChanges(t, mustOpenRepo(r)); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v\nexpected %+v", actual, expected)
	}
}

func TestListChangesDoesNotWriteIndex(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n")
	r.AssertNoError(os.Chtimes(r.ResolvePath("f"), time.Time{}, time.Unix(1, 0)))
	indexBefore := r.ReadFile(".git/index")
	assertChanges(t, r, "\n")
	if r.ReadFile(".git/index") != indexBefore {
		t.Error("the index was written")
	}
	r.WriteFiles(".git/index.lock", "")
	assertChanges(t, r, "\n")
}

func TestCorruptRepositoryReturnsError(t *testing.T) {
	for _, corruptedPath := range []string{".git/index", ".git/config", ".git/refs/heads/main"} {
		r := gittest.NewRepo(t, "f", "1\n")
		r.WriteFiles(corruptedPath, "[broken")
		if changes, err := mustOpenRepo(r).ListChanges(t.Context()); err == nil {
			t.Errorf("with a broken %s: %+v", corruptedPath, changes)
		}
	}
}

func TestCompareRevision(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n")
	r.MustRunGit("checkout", "-b", "topic")
	r.CommitFiles("theirs", "1\n")
	r.MustRunGit("checkout", "main")
	r.CommitFiles("f", "2\n")
	r.WriteFiles("-new", "1\n")
	for revision, expected := range map[string]string{
		"HEAD~": "-new f", "HEAD": "-new", "main..topic": "f theirs", "...topic": "theirs",
		"nowhere": "error", "--output=x": "error", "main..--output=x": "error",
	} {
		actual, err := mustOpenRepo(r).CompareRevision(t.Context(), revision)
		var names []string
		for _, file := range actual.Files {
			names = append(names, file.Path)
		}
		if err != nil {
			names = []string{"error"}
		}
		if strings.Join(names, " ") != expected {
			t.Errorf("%s: %v, %v", revision, names, err)
		}
	}
	if actual := mustListChanges(t, mustOpenRepo(r), "-new"); len(actual) != 1 {
		t.Errorf("a path that looks like an option returned %+v", actual)
	}
}

func TestLargeOrUnreadableFileIsNotMarkedBinary(t *testing.T) {
	r := gittest.NewRepo(t, "huge", "1\n")
	r.WriteFiles("locked", "1\n")
	r.AssertNoError(os.Truncate(r.ResolvePath("huge"), MaxFileBytes+1))
	r.AssertNoError(os.Chmod(r.ResolvePath("locked"), 0))
	changes, err := mustOpenRepo(r).ListChanges(t.Context())
	r.AssertNoError(err)
	if largeChange, unreadableChange := changes[0], changes[1]; !largeChange.IsLarge || largeChange.IsBinary || unreadableChange.IsBinary || unreadableChange.IsUnreadable != (os.Geteuid() != 0) {
		t.Errorf("got %+v and %+v", largeChange.File, unreadableChange.File)
	}
}
