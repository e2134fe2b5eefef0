package sandbox_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

// createHomeDir creates a temporary home directory from path and content pairs.
// HOME in the content expands to the directory. Content with the prefix "-> "
// creates a symbolic link, and with "#!" an executable.
func createHomeDir(t *testing.T, files ...string) string {
	t.Helper()
	homeDir := filetest.CreateTempDir(t, "project/README", "")
	t.Setenv("HOME", homeDir)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "GIT_CONFIG_GLOBAL", "NVM_DIR", "PYENV_ROOT", "CARGO_HOME"} {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	for pathAndContent := range slices.Chunk(files, 2) {
		path, content := filepath.Join(homeDir, pathAndContent[0]), strings.ReplaceAll(pathAndContent[1], "HOME", homeDir)
		filetest.WriteFiles(t, homeDir, path, content)
		var err error
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(os.Remove(path), os.Symlink(target, path))
		} else if strings.HasPrefix(content, "#!") {
			err = os.Chmod(path, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return homeDir
}

func assertSandboxOutput(t *testing.T, r *testRunner, script, expected string) {
	t.Helper()
	if outcome := mustRunSandboxed(t, r, script); outcome.Stdout.Text != expected {
		t.Errorf("%s: expected stdout %q, got %v", script, expected, outcome)
	}
}

// listPrivateFilesScript prints the readable files that contain
// "private-content", which the tests write to every file that must be absent or
// hidden.
const listPrivateFilesScript = "grep -rls private-content ~"

func TestToolchainLayoutsAreVisible(t *testing.T) {
	const catScriptPrefix = "#!/bin/sh\ncat "
	for name, layout := range map[string]struct {
		path  string
		files []string
	}{
		"script in ~/bin": {"bin", []string{"bin/tool", "#!/bin/sh\necho works", "bin/.env", "private-content", "lib/notes", "private-content"}},
		"home on PATH":    {".", []string{"tool", "#!/bin/sh\necho works"}},
		"link to dotfiles": {"bin", []string{
			"bin/tool", "-> ../dotfiles/tool.sh", "dotfiles/tool.sh", "#!/bin/sh\necho works", "dotfiles/.git/config", "private-content", "dotfiles/lib/a", "private-content",
		}},
		"bin of another project": {"other/bin", []string{"other/bin/tool", "#!/bin/sh\necho works", "other/go.mod", "private-content", "other/lib/a", "private-content"}},
		"scripts directory":      {"scripts", []string{"scripts/tool", catScriptPrefix + "HOME/scripts/data/a", "scripts/data/a", "works\n", "scripts/data/.env", "private-content"}},
		"wrapper script": {"bin", []string{
			"bin/tool", "#!/bin/sh\nexec ~/apps/x/bin/x \"$@\"", "apps/x/bin/x", catScriptPrefix + "HOME/apps/x/lib/a", "apps/x/lib/a", "works\n", "apps/notes", "private-content",
		}},
		"nvm": {".nvm/versions/node/v26/bin", []string{
			".nvm/versions/node/v26/bin/tool", "-> ../lib/node_modules/tool/cli", ".nvm/versions/node/v26/lib/node_modules/tool/cli", "#!/bin/sh\necho works",
		}},
		"pyenv with a linked version": {".pyenv/shims", []string{
			".pyenv/shims/tool", catScriptPrefix + "HOME/.pyenv/versions/3/lib/a", ".pyenv/versions/3", "-> HOME/builds/python", "builds/python/lib/a", "works\n", "builds/notes", "private-content",
		}},
		"asdf": {".asdf/shims", []string{".asdf/shims/tool", catScriptPrefix + "HOME/.asdf/installs/x/$(cat ~/.tool-versions)/a", ".asdf/installs/x/1/a", "works\n", ".tool-versions", "1"}},
		"mise": {".local/share/mise/shims", []string{
			".local/share/mise/shims/tool", "-> HOME/.local/bin/mise", ".local/bin/mise", catScriptPrefix + "HOME/.local/share/mise/installs/x/1/a HOME/.config/mise/config.toml",
			".local/share/mise/installs/x/1/a", "wor", ".config/mise/config.toml", "ks\nAPI_TOKEN = 'private-content'\n", ".local/share/notes/a", "private-content",
		}},
		"conda": {"miniforge/condabin", []string{"miniforge/condabin/tool", catScriptPrefix + "HOME/miniforge/envs/a/data", "miniforge/conda-meta/history", "", "miniforge/envs/a/data", "works\n"}},
		"pipx": {".local/bin", []string{
			"venvs/tool/pyvenv.cfg", "", "venvs/tool/bin/python", "-> /bin/sh", "venvs/tool/lib/a", "works\n",
			".local/bin/tool", "#!HOME/venvs/tool/bin/python\ncat HOME/venvs/tool/lib/a", "venvs/notes", "private-content",
		}},
		"PATH through a link": {"current/bin", []string{"current", "-> releases/1", "releases/1/bin/tool", catScriptPrefix + "HOME/current/share/a", "releases/1/share/a", "works\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			homeDir := createHomeDir(t, append(layout.files, "diary", "private-content", "sibling/main.go", "private-content")...)
			t.Setenv("PATH", filepath.Join(homeDir, layout.path)+":/usr/bin:/bin")
			assertSandboxOutput(t, newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"}), "tool; "+listPrivateFilesScript, "works\n")
		})
	}
}

func TestProjectCannotWidenTheAllowlist(t *testing.T) {
	homeDir := createHomeDir(t, "other/go.mod", "private-content", "other/bin/tool", "#!/bin/sh\n# private-content", "notes/a", "private-content",
		"project/go.mod", "replace a => ../notes\nreplace b => ..\n", "project/bin", "-> ../other/bin", "project/.venv/pyvenv.cfg", "home = HOME/other/bin")
	t.Setenv("PATH", homeDir+"/project/bin:"+homeDir+"/project/tools:/usr/bin:/bin")
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"})
	mustRunSandboxed(t, r, "echo 'replace c => ../other' >>go.mod; mkdir tools; ln -s ../../other/bin/tool tools")
	assertSandboxOutput(t, r, listPrivateFilesScript, "")
	filetest.WriteFiles(t, homeDir, "worktree/go.mod", "replace c => ../other")
	assertSandboxOutput(t, newSandboxedRunner(t, shell.Options{Root: homeDir + "/worktree", MainCheckout: r.Runner}), listPrivateFilesScript, "")
}

func TestLocalDependenciesAreVisibleWithoutSecrets(t *testing.T) {
	for name, files := range map[string][]string{
		"go replace":     {"project/go.mod", "replace (\n\texample.com/lib v1.0.0 => \"../my lib\" // comment\n)\n", "my lib/go.mod", ""},
		"go.work":        {"go.work", "use (\n\t./project\n\t\"./my lib\"\n)\n", "my lib/go.mod", ""},
		"cargo path":     {"project/a/Cargo.toml", "b = { path = '../../b' }", "b/Cargo.toml", `lib = { path = "../my lib" }`, "my lib/Cargo.toml", ""},
		"npm link":       {"project/package.json", "{}", "project/node_modules/@scope/lib", "-> ../../../my lib", "my lib/package.json", "{}"},
		"uv source":      {"project/pyproject.toml", `lib = { path = "../my lib", editable = true }`, "my lib/pyproject.toml", ""},
		"pip install -e": {"project/.venv/pyvenv.cfg", "", "my lib/setup.py", "", "project/.venv/lib/python3.15/site-packages/lib-1.dist-info/direct_url.json", `{"url": "file://HOME/my%20lib", "dir_info": {"editable": true}}`},
	} {
		t.Run(name, func(t *testing.T) {
			homeDir := createHomeDir(t, append(files, "my lib/source", "works\n", "my lib/config/.env", "private-content", "other/go.mod", "private-content")...)
			assertSandboxOutput(t, newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"}), "cd '../my lib'; echo changed >source; cat source; "+listPrivateFilesScript, "works\n")
		})
	}
}

func TestAllowlistTracksChangesDuringSession(t *testing.T) {
	homeDir := createHomeDir(t, "bin/old", "", "apps/new", "#!/bin/sh\necho new", "notes/a", "note\n", "notes/.env", "private-content", ".aws/config", "private-content")
	t.Setenv("PATH", homeDir+"/bin:/usr/bin:/bin")
	var allowedPaths []string
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/project", ListAllowedPaths: func() []string { return allowedPaths }})
	const script = "new; cat ~/.cargo/registry/a ~/notes/a; " + listPrivateFilesScript
	assertSandboxOutput(t, r, script, "")
	mustSucceed(t, r, shell.Command{Script: "ln -s ../apps/new ~/bin && mkdir -p ~/.cargo/registry && echo crate >~/.cargo/registry/a"})
	assertSandboxOutput(t, r, script, "new\ncrate\n")
	allowedPaths = []string{homeDir}
	assertSandboxOutput(t, r, script+"; touch made && echo writable", "new\ncrate\nnote\nwritable\n")
	allowedPaths = nil
	assertSandboxOutput(t, r, script, "new\ncrate\n")
}

func TestGitReadsUserConfigWithoutCredentials(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	if runtime.GOOS != "linux" {
		t.Skip("only bubblewrap can substitute a file")
	}
	homeDir := createHomeDir(t, ".gitconfig", "-> dotfiles/gitconfig", "dotfiles/notes", "private-content", "dotfiles/ignore", "README\n", "dotfiles/user", "[user]\n\tname = Included\n",
		"dotfiles/gitconfig", "[include]\n\tpath = ~/dotfiles/user\n[core]\n\texcludesFile = ~/dotfiles/ignore\n[github]\n\ttoken = private-content\n"+
			"[url \"https://me:private-content@example.com/\"]\n\tinsteadOf = ex:\n[http]\n\textraHeader = X-Id: private-content\n")
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"})
	mustSucceed(t, r, shell.Command{Script: "git init -q && git remote add origin https://me:private-content@example.com/a.git"})
	assertSandboxOutput(t, r, "git config user.name && git status --short && git remote get-url origin; "+listPrivateFilesScript, "Included\nhttps://example.com/a.git\n")
}

func TestAbsentPathsAreDescribed(t *testing.T) {
	homeDir := createHomeDir(t, "sibling/a", "", "diary", "", "project/sub/a", "", "project/read.sh", "cat ~/diary")
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/project"})
	for script, expected := range map[string]string{
		"grep -r x ..":               "read_file(" + homeDir + "/**)",
		"cat ../sibling/*":           "read_file(" + homeDir + "/sibling/**)",
		"cd sub && ls ../../sibling": "read_file(" + homeDir + "/sibling/**)",
		"sh read.sh":                 "read_file(" + homeDir + "/diary)",
		"cd sub; cd ..; cat ../missing /etc/passwd /tmp /dev/null | tr / _": "",
	} {
		command := shell.Command{Script: script, IsSandboxed: true}
		if note := r.DescribeAbsentPaths(command, mustExecute(t, r, command)); !strings.Contains(note, expected) || expected == "" && note != "" {
			t.Errorf("%s: expected %q in the note, got %q", script, expected, note)
		}
	}
}
