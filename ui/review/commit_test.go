package review

import (
	"context"
	"strings"
	"testing"

	"gantry/tools/git/gittest"
)

// newConflictedRepo returns a repository in which `git ARGS` has stopped at a
// conflict in a.txt.
func newConflictedRepo(t *testing.T, args ...string) *gittest.Repo {
	repo := gittest.NewRepo(t, "a.txt", "base\n")
	repo.MustRunGit("switch", "--quiet", "--create", "topic")
	repo.WriteFiles("a.txt", "theirs\n")
	repo.MustRunGit("commit", "--quiet", "--all", "--author=Ada <ada@example.com>", "--date=@1000000000 +0200", "--message=Use theirs")
	repo.MustRunGit("switch", "--quiet", "main")
	repo.CommitFiles("a.txt", "ours\n")
	if output, err := repo.RunGit("", args...); err == nil {
		t.Fatalf("git %v found no conflict: %s", args, output)
	}
	return repo
}

func TestStagingConflictMarkersNeedsConfirmation(t *testing.T) {
	for _, key := range []string{"a", "s", " ", "A"} {
		repo := newConflictedRepo(t, "merge", "topic")
		screen := openScreen(t, Options{Root: repo.Dir})
		screen.typeKeys("C").assertScreenContains("resolve and stage the conflicts in a.txt first")
		screen.typeKeys(key).assertScreenContains("Stage with conflict markers in a.txt?").typeKeys("n")
		assertEqual(t, "status after n", repo.ReadStatus(), "UU a.txt\n")
		screen.typeKeys(key + "y")
		assertEqual(t, "status after y", repo.ReadStatus(), "M  a.txt\n")
		screen.typeKeys("C").assertScreenContains("Commit with conflict markers in a.txt?").typeKeys("y").assertScreenContains("› Merge branch 'topic'")
	}
}

func TestMarkersOutsideMergeNeedConfirmation(t *testing.T) {
	repo := gittest.NewRepo(t, "a.txt", "top\n"+unchangedLines+"end\n")
	repo.WriteFiles("a.txt", "Title\n=======\n"+unchangedLines+"<<<<<<< HEAD\r\nend\n")
	screen := openScreen(t, Options{Root: repo.Dir}).typeKeys("s")
	assertEqual(t, "status", repo.ReadStatus(), "MM a.txt\n")
	screen.typeKeys("]s").assertScreenContains("Stage with conflict markers in a.txt?")
}

func TestStageAllDoesNotUnstageMerge(t *testing.T) {
	repo := newConflictedRepo(t, "merge", "topic")
	repo.WriteFiles("a.txt", "resolved\n", "0.txt", "merged\n")
	repo.MustRunGit("add", "0.txt")
	openScreen(t, Options{Root: repo.Dir}).typeKeys("A").assertScreenContains("Mark the conflict in a.txt as resolved?").typeKeys("y")
	assertEqual(t, "status", repo.ReadStatus(), "A  0.txt\nM  a.txt\n")
}

func TestCommitDuringGitOperation(t *testing.T) {
	for _, test := range []struct {
		args                            []string
		expectedLog, expectedScreenText string
	}{
		{[]string{"merge", "topic"}, "Test: Merge branch 'topic'", "Committed"},
		{[]string{"merge", "--squash", "topic"}, "Test: Squashed commit of the following:", "Committed"},
		{[]string{"cherry-pick", "topic"}, "Ada: Use theirs", "Committed"},
		{[]string{"revert", "topic"}, `Test: Revert "Use theirs"`, "Committed"},
		{[]string{"rebase", "main", "topic"}, "Ada: Use theirs", "git rebase --continue"},
	} {
		t.Run(strings.Join(test.args, " "), func(t *testing.T) {
			repo := newConflictedRepo(t, test.args...)
			repo.WriteFiles("a.txt", "resolved\n")
			openScreen(t, Options{Root: repo.Dir}).typeKeys("aC").typeKeys("\n").assertScreenContains(test.expectedScreenText)
			log := repo.MustRunGit("log", "-1", "--format=%an: %B")
			if !strings.HasPrefix(log, test.expectedLog+"\n") || strings.Contains(log, "#") {
				t.Errorf("the commit is %q, expected %q and no comment", log, test.expectedLog)
			}
			if strings.HasPrefix(log, "Ada") {
				assertEqual(t, "author date", repo.MustRunGit("log", "-1", "--date=raw", "--format=%ad"), "1000000000 +0200\n")
			}
		})
	}
}

func TestEmptyCherryPickSuggestsSkip(t *testing.T) {
	repo := newConflictedRepo(t, "cherry-pick", "topic")
	repo.WriteFiles("a.txt", "ours\n")
	openScreen(t, Options{Root: repo.Dir}).typeKeys("aC").assertScreenContains("git cherry-pick --skip")
}

func TestCommitTemplate(t *testing.T) {
	for name, test := range map[string]struct {
		template, setting, value, keys, expected string
	}{
		"comments are stripped":            {"fix: \n\n# Say why.\nRefs: none\n", "", "", "typo", "fix: typo\n\nRefs: none\n"},
		"core.commentChar":                 {"#\n; Say why.\n", "core.commentChar", ";", "12 typo", "#12 typo\n"},
		"commit.cleanup":                   {"fix: \n# Kept.\n", "commit.cleanup", "whitespace", "typo", "fix: typo\n# Kept.\n"},
		"scissors":                         {"fix: \n# ------------------------ >8 ------------------------\ncut\n", "commit.cleanup", "scissors", "typo", "fix: typo\n"},
		"comment-only template is drafted": {"# Say why.\n", "", "", "!", "Drafted!\n"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := newTwoHunkRepo(t)
			repo.WriteFiles(".git/template", test.template)
			repo.MustRunGit("config", "commit.template", ".git/template")
			if test.setting != "" {
				repo.MustRunGit("config", test.setting, test.value)
			}
			draftMessage := func(_ context.Context, stagedDiff string) (string, error) {
				if strings.Contains(stagedDiff, "Say why") {
					t.Error("the template reached the model")
				}
				return "Drafted", nil
			}
			screen := openScreen(t, Options{Root: repo.Dir, DraftCommitMessage: draftMessage}).typeKeys("AC")
			if !strings.HasPrefix(test.expected, "Drafted") {
				screen.typeKeys("\n").assertScreenContains("unedited commit.template")
			}
			screen.typeKeys(test.keys + "\n").assertScreenContains("Committed")
			assertEqual(t, "message", repo.MustRunGit("log", "-1", "--format=%B"), test.expected+"\n")
		})
	}
}

func TestUnusableCommitTemplateIsReported(t *testing.T) {
	for path, expected := range map[string]string{".git/.env": "may contain secrets", "missing": "commit.template was not read", ".git": "not a regular file"} {
		repo := newTwoHunkRepo(t)
		repo.WriteFiles(".git/.env", "TOKEN=hunter2\n")
		repo.MustRunGit("config", "commit.template", path)
		screen := openScreen(t, Options{Root: repo.Dir}).typeKeys("AC").assertScreenContains(expected)
		if strings.Contains(screen.renderScreen(), "hunter2") {
			t.Errorf("commit.template=%s shows the secret", path)
		}
		screen.typeKeys("#12 Typed\n").assertScreenContains("Committed", "#12 Typed")
	}
}

func TestStagingDirtySubmoduleReportsError(t *testing.T) {
	repo := gittest.NewRepo(t, "a.txt", "text\n")
	repo.WriteFiles("module/b.txt", "old\n")
	for _, args := range []string{"init --quiet", "add b.txt", "commit --quiet --message=Test"} {
		repo.MustRunGit(strings.Fields("-C module " + args)...)
	}
	repo.CommitFiles()
	repo.WriteFiles("module/b.txt", "new\n")
	openScreen(t, Options{Root: repo.Dir}).typeKeys("a").assertScreenContains("submodule module has only uncommitted changes")
}
