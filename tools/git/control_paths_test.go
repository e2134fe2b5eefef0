package git_test

import (
	"os"
	"os/exec"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/git"
)

func TestControlPaths(t *testing.T) {
	for name, c := range map[string]struct {
		setupScript                 string
		controlPaths, ordinaryPaths []string
	}{
		"hooksPath":         {"git config core.hooksPath .githooks", []string{".githooks/pre-commit", ".GitHooks/new"}, []string{".githooks2/a", "a"}},
		"global hooksPath":  {"git config --global core.hooksPath tools/hooks", []string{"tools/hooks/pre-push"}, []string{"tools/a"}},
		"husky":             {"git config core.hooksPath web/.husky/_", []string{"web/.husky/_/h", "web/.husky/pre-commit"}, []string{"web/a"}},
		"hooks at the root": {"git config core.hooksPath .", []string{"pre-commit"}, []string{"main.go"}},
		"linked hook":       {"mkdir -p .git/hooks; ln -s ../../scripts/a.sh .git/hooks/pre-commit", []string{"scripts/a.sh"}, []string{"scripts/b.sh"}},
		"linked hooks":      {"mv .git/hooks hooks || mkdir hooks; ln -s ../hooks .git/hooks", []string{"hooks/pre-commit"}, []string{"a"}},
		"nested includes": {
			"mkdir c; git config include.path ../c/a; git config -f c/a include.path b; git config includeIf.onbranch:other.path ../c/branch",
			[]string{"c/a", "c/b", "c/branch"}, []string{"c/d"},
		},
		"linked user config": {"touch gitconfig; ln -s $PWD/gitconfig ~/.gitconfig", []string{"gitconfig"}, []string{"a"}},
		"separate git dir":   {"git init -q --separate-git-dir store", []string{"store/config", "store/hooks/pre-commit"}, []string{"a"}},
		"filter script":      {"touch clean.py; git config filter.x.clean 'python3 clean.py %f'", []string{"clean.py"}, []string{"python3"}},
		"pre-commit":         {"mkdir -p .git/hooks; echo 'pre-commit hook-impl' >.git/hooks/pre-commit", []string{".pre-commit-config.yaml"}, []string{"lefthook.yml"}},
		"lefthook":           {"mkdir -p .git/hooks; echo 'lefthook run' >.git/hooks/pre-push", []string{"lefthook.yml", "lefthook-local.yml"}, []string{"a"}},
		"nested repository":  {"git init -q sub; git -C sub config core.hooksPath hooks", []string{"sub/hooks/pre-commit"}, []string{"hooks/a", "sub/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := filetest.CreateTempDir(t)
			t.Setenv("HOME", filetest.CreateTempDir(t))
			t.Setenv("GIT_CONFIG_GLOBAL", os.Getenv("HOME")+"/.gitconfig")
			var cache git.ControlCache
			for _, script := range []string{"git init -q", c.setupScript} {
				cache.ListPaths(root) // populates the cache, which the script must invalidate
				cmd := exec.Command("sh", "-ec", script)
				cmd.Dir = root
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", script, err, output)
				}
			}
			for _, path := range c.controlPaths {
				if !cache.ContainsPath(root, root+"/"+path) {
					t.Errorf("%s is not a control path", path)
				}
			}
			for _, path := range c.ordinaryPaths {
				if cache.ContainsPath(root, root+"/"+path) {
					t.Errorf("%s is a control path", path)
				}
			}
		})
	}
}
