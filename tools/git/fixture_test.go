package git

import (
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	"gantry/tools/git/gittest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "20")
	os.Exit(m.Run())
}

func mustOpenRepo(r *gittest.Repo) *Repo {
	repo, err := Open(r.Dir)
	r.AssertNoError(err)
	return repo
}

func mustListChanges(t testing.TB, repo *Repo, paths ...string) []Change {
	t.Helper()
	changes, err := repo.ListChanges(t.Context(), paths...)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func createRepoWithAllChangeKinds(t *testing.T) *gittest.Repo {
	r := gittest.NewRepo(t, "old name", "1\n2\n3\n", "deleted", "1\n", "mode", "1\n", "binary", "\x001", "link", "1\n", "señal \"dos\"\n", "1\n", "touched", "\x00")
	r.MustRunGit("init", "--quiet", "module")
	r.MustRunGit("-C", "module", "commit", "--allow-empty", "-m", "one")
	r.CommitFiles()
	r.MustRunGit("-C", "module", "commit", "--allow-empty", "-m", "two")
	r.MustRunGit("mv", "old name", "new näme")
	r.WriteFiles("new näme", "1\n2\n3\n4\n", "binary", "\x002", "señal \"dos\"\n", "2", "huge", "")
	r.AssertNoError(errors.Join(os.Remove(r.ResolvePath("deleted")), os.Chmod(r.ResolvePath("mode"), 0o755), os.Remove(r.ResolvePath("link")),
		os.Symlink("mode", r.ResolvePath("link")), os.Chtimes(r.ResolvePath("touched"), time.Time{}, time.Unix(1, 0)), os.Truncate(r.ResolvePath("huge"), MaxFileBytes+1)))
	return r
}

func writeHook(r *gittest.Repo, name, script string) {
	r.WriteFiles(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n")
	r.AssertNoError(os.Chmod(r.ResolvePath(".git/hooks/"+name), 0o755))
}
