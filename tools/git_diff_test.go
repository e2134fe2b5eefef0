package tools

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"gantry/tools/git/gittest"
	"gantry/tools/secret"
)

func runGitDiff(t *testing.T, root, dir, args string) string {
	t.Helper()
	env := &Env{Tree: &Tree{Root: root, Dir: dir}, IsSecretPath: secret.IsSecretFile, MaxResultBytes: 4000}
	action, err := NewGitDiffTool(GitDiffOptions{}).Prepare(t.Context(), env, json.RawMessage(args))
	if err != nil {
		t.Fatal(err)
	}
	result, err := action.Run(t.Context(), RunOptions{})
	if err != nil {
		return "error: " + err.Error()
	}
	if len(result.Text) > env.getMaxResultBytes() {
		t.Errorf("%s: the result has %d bytes", args, len(result.Text))
	}
	return result.Text
}

func TestGitDiffSelectsByPathAndRef(t *testing.T) {
	repo := gittest.NewRepo(t, "a", "1\n", "sub/b", "1\n", "gone/c", "1\n", ".env", "KEY=hunter2\n")
	repo.WriteFiles("a", "2\n")
	repo.MustRunGit("add", "a")
	repo.MustRunGit("mv", ".env", "moved")
	repo.WriteFiles("sub/b", "3\n", "sub/.env", "KEY=hunter2\n", "new", "4\n", "big", strings.Repeat("generated\n", 1000))
	repo.AssertNoError(os.RemoveAll(repo.ResolvePath("gone")))
	for args, expected := range map[string][]string{
		`{}`:                      {"# Staged\ndiff --git a/../a b/../a\n", "# Not staged\n", "+++ b/b\n", "+4\n", "denied: ../moved, .env]", "../big (+1000 -0)"},
		`{"path":"../big"}`:       {"+generated\n", "[Truncated"},
		`{"path":"../gone/c"}`:    {"deleted file"},
		`{"path":"*"}`:            {"No changes."},
		`{"ref":"HEAD"}`:          {"-1\n+2\n", "+4\n"},
		`{"ref":"main...HEAD"}`:   {"No changes."},
		`{"ref":"--output=mark"}`: {"error: ", "is not a commit"},
		`{"ref":"HEAD:sub"}`:      {"error: ", "is not a commit"},
	} {
		actual := runGitDiff(t, repo.Dir, repo.ResolvePath("sub"), args)
		for _, substring := range expected {
			if !strings.Contains(actual, substring) || strings.Contains(actual, "hunter2") {
				t.Errorf("%s: expected %q and no secret in\n%s", args, substring, actual)
			}
		}
	}
}

func TestGitDiffOfManyFilesRespectsResultLimit(t *testing.T) {
	repo := gittest.NewRepo(t)
	for i := range 300 {
		repo.WriteFiles(fmt.Sprint("file", 100+i), "text\n")
	}
	if actual := runGitDiff(t, repo.Dir, repo.Dir, `{}`); !strings.Contains(actual, "+text") || !strings.Contains(actual, "[Omitted 2") {
		t.Errorf("expected a diff and an omission note, got\n%s", actual)
	}
}

func TestGitDiffOutsideARepository(t *testing.T) {
	dir := t.TempDir()
	if actual := runGitDiff(t, dir, dir, `{}`); !strings.Contains(actual, "not a git repository") {
		t.Errorf("expected a missing-repository error, got %q", actual)
	}
}
