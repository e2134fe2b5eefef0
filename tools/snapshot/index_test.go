package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// describeGitState returns the index entries with their flags, HEAD and the stash.
func (p *projectFixture) describeGitState() string {
	return p.mustRunShell("git ls-files --stage -v; git status --porcelain=2 --branch; git stash list; git diff --cached")
}

func TestIndexEntriesAreRestored(t *testing.T) {
	const userScript = `echo stashed >> a; git stash -q; echo staged >> partial; git add partial; echo unstaged >> partial
		echo mine > added; git add added; echo mine > intent; chmod +x intent; git add -N intent; git update-index --assume-unchanged b`
	for name, script := range map[string]string{
		"add":           "echo agent >> a; git add a",
		"add all":       "echo agent > 'new file'; git add -A",
		"rm":            "git rm -q a; git rm -qf --cached partial intent",
		"mv":            "mkdir d; git mv a partial d",
		"reset":         "git reset -q",
		"reset hard":    "git reset -q --hard",
		"partial":       "echo 1 >> a; git add a; echo 2 >> a",
		"intent":        "echo agent > new; git add -N new",
		"flags":         "git update-index --no-assume-unchanged b; git update-index --skip-worktree a",
		"file to dir":   "rm a; mkdir a; echo x > a/x; git add -A a",
		"deleted index": "rm .git/index",
		"pruned blob":   "git add partial|git gc -q --prune=now",
	} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t, "a", "a\n", "b", "b\n", "partial", "old\n")
			p.mustRunShell(userScript)
			stateBefore := p.describeGitState()
			for command := range strings.SplitSeq(script, "|") {
				p.mustRecordScript(command)
			}
			stateAfter := p.describeGitState()
			p.restartStore()
			for _, expected := range []string{stateBefore, stateAfter, stateBefore} {
				if expected == stateBefore {
					p.mustUndo()
				} else {
					p.mustRedo()
				}
				if actual := p.describeGitState(); actual != expected {
					t.Fatalf("git state:\n%s\nexpected:\n%s", actual, expected)
				}
			}
		})
	}
}

func (p *projectFixture) assertGitStatus(directoryPath, expected string) {
	p.t.Helper()
	if actual := p.mustRunShell("git -C " + directoryPath + " status --porcelain"); actual != expected {
		p.t.Fatalf("git status is %q, expected %q", actual, expected)
	}
}

func TestLaterStagingIsPreserved(t *testing.T) {
	p := newRepository(t, "a", "1\n", "b", "1\n", "c", "1\n")
	p.mustRecordScript("echo 2 > a; echo 2 > b; git add a b")
	p.mustRunShell("echo mine > c; echo mine > b; git add b c")
	if report := p.mustUndo(); strings.Join(report.RemainingPaths, ",") != "b,b (git index)" {
		t.Errorf("RemainingPaths = %q", report.RemainingPaths)
	}
	p.assertGitStatus(".", "M  b\nM  c\n")
}

func TestUndoAfterCommitStagesOnlyWhatWasStaged(t *testing.T) {
	p := newRepository(t, "a", "1\n", "partial", "1\n")
	p.mustRunShell("echo staged > partial; git add partial; echo unstaged > partial")
	p.mustRecordScript("echo 2 > a; git add a")
	p.mustRecordScript("git commit -qam agent")
	head := p.mustRunShell("git rev-parse HEAD")
	p.mustUndo()
	p.assertGitStatus(".", " M a\nMM partial\n")
	if p.mustRunShell("git show :partial") != "staged\n" || p.mustRunShell("git rev-parse HEAD") != head {
		t.Error("the staged version is lost, or HEAD has moved")
	}
}

func TestConflictEntriesAreRestored(t *testing.T) {
	p := newRepository(t, "a", "1\n")
	p.mustRunShell("git checkout -qb topic; echo 2 > a; git commit -qam 2; git checkout -q main; echo 3 > a; git commit -qam 3; git merge topic || true")
	p.mustRecordScript("echo resolved > a; git add a")
	plan := p.mustPlanUndo()
	assertContainsAll(t, strings.Join(plan.Warnings, " "), "git merge --abort")
	p.mustApplyPlan(plan)
	p.assertGitStatus(".", "UU a\n")
}

func TestOtherIndexLayoutsAreRestored(t *testing.T) {
	for name, layout := range map[string]struct{ setupScript, root, repositoryPath string }{
		"linked worktree": {"git worktree add -q ../linked", "../linked", "."},
		"nested worktree": {"git worktree add -q nested", ".", "nested"},
		"submodule":       {"git -c protocol.file.allow=always submodule -q add \"$PWD\" sub", ".", "sub"},
		"split index":     {"git update-index --split-index", ".", "."},
		"sha256":          {"rm -rf .git; git init -q --object-format=sha256; git add a; git -c user.name=a -c user.email=a@example.com commit -qm a", ".", "."},
	} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t, "a", "1\n")
			p.mustRunShell(layout.setupScript)
			p.root = p.resolvePath(layout.root)
			p.restartStore()
			p.mustRecordScript("cd " + layout.repositoryPath + "; echo 2 > a; echo new > b; git add a b")
			p.mustUndo()
			p.assertGitStatus(layout.repositoryPath, "")
		})
	}
}

func TestLockedIndexIsRetried(t *testing.T) {
	p := newRepository(t, "a", "1\n")
	p.mustRecordScript("echo 2 > a; git add a")
	p.writeFiles(".git/index.lock", "")
	if report, err := p.mustPlanUndo().Apply(t.Context()); err == nil || len(report.RemainingPaths) != 1 {
		t.Fatalf("unexpected report %+v or error %v", report, err)
	}
	p.mustRunShell("rm .git/index.lock")
	p.mustUndo()
	p.assertGitStatus(".", "")
	p.mustRedo()
	p.assertGitStatus(".", "M  a\n")
}

func TestStepWithUnchangedIndexRunsNoGit(t *testing.T) {
	p := newRepository(t, "a", "1\n")
	p.writeFiles("node_modules/x", "1")
	p.mustRecordScript("true")
	binaryDirectory := t.TempDir()
	p.assertNoError(os.WriteFile(filepath.Join(binaryDirectory, "git"), []byte("#!/bin/sh\necho \"$@\" >> "+p.resolvePath("../git.log")), 0o755))
	t.Setenv("PATH", binaryDirectory)
	p.mustRecordCommand(func() { p.writeFiles("a", "2", "d/new", "1", "__pycache__/x", "1") })
	p.mustRecordCommand(func() {})
	p.assertFileContents("../git.log", "")
}
