package sandbox_test

import (
	"testing"

	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

func TestGitReadsAnLFSProjectInTheSandbox(t *testing.T) {
	shelltest.RequirePrograms(t, "git", "git-lfs")
	homeDir := createHomeDir(t, ".gitconfig", "[user]\n\tname = t\n\temail = t@example.com\n", "main [1]/touched.bin", "a", "main [1]/edited.bin", "b")
	mustSucceed(t, newRunner(t, shell.Options{Root: homeDir + "/main [1]"}), shell.Command{
		Script: "git init -q && git lfs install && git lfs track '*.bin' && git add . && git commit -qm first && git worktree add -q ../linked",
	})
	for _, name := range []string{"main [1]", "linked"} {
		r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/" + name})
		assertSandboxOutput(t, r, "touch -t 200001010000 touched.bin && printf c >edited.bin && git status --short && git diff | grep -c '^+oid sha256' && git lfs ls-files -n",
			" M edited.bin\n1\nedited.bin\ntouched.bin\n")
		assertSandboxOutput(t, r, "cd $TMPDIR && git init -q other && git -C other config lfs.storage", "")
	}
}
