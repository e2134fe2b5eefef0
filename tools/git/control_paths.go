package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/textfile"
)

// ControlCache finds the paths that determine which programs git runs, and reruns
// git only after a configuration change. The zero value is safe for concurrent use.
type ControlCache struct {
	mu            sync.Mutex
	configsByRoot map[string]*configFiles // by working tree root
}

func (c *ControlCache) loadConfig(root string) *configFiles {
	c.mu.Lock()
	defer c.mu.Unlock()
	if files := c.configsByRoot[root]; files != nil && files.stamps.AreCurrent() {
		return files
	}
	if c.configsByRoot == nil {
		c.configsByRoot = map[string]*configFiles{}
	}
	c.configsByRoot[root] = readConfigFiles(root)
	return c.configsByRoot[root]
}

// ListUserFiles returns the user's global configuration, ignore and attributes files, as git reads them in root.
func (c *ControlCache) ListUserFiles(root string) []string { return c.loadConfig(root).userSourcePaths }

// ListPaths returns the control paths of the working tree at root, both as git names them and
// with symbolic links resolved. They need not exist, and none is root or an ancestor of it.
func (c *ControlCache) ListPaths(root string) []string {
	config := c.loadConfig(root)
	paths := slices.Concat([]string{ResolveGitDir(root), ResolveCommonDir(ResolveGitDir(root))}, config.sourcePaths, config.programs)
	for _, directory := range config.hookDirectories {
		paths = append(paths, listHookPaths(root, directory)...)
	}
	for _, path := range paths {
		resolvedPath, links := fspath.TraceLinks(path)
		paths = append(paths, resolvedPath)
		if len(links) > 0 {
			paths = append(paths, filepath.Join(fspath.RealPath(filepath.Dir(path)), filepath.Base(path)))
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return fspath.IsWithin(root, path) })
}

// ContainsPath reports whether path is within a control path of the working
// tree at root, or of a nested one that contains path.
func (c *ControlCache) ContainsPath(root, path string) bool {
	containsPath := func(controlPath string) bool { return fspath.IsWithinFold(path, controlPath) }
	for directory := filepath.Dir(path); len(directory) > len(root) && fspath.IsWithin(directory, root); directory = filepath.Dir(directory) {
		if fspath.Exists(filepath.Join(directory, ".git")) && slices.ContainsFunc(c.ListPaths(directory), containsPath) {
			return true
		}
	}
	return fspath.Exists(filepath.Join(root, ".git")) && slices.ContainsFunc(c.ListPaths(root), containsPath)
}

const clientHookNames = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit " +
	"pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc post-index-change reference-transaction sendemail-validate"

// listHookPaths returns a hook directory, its hooks, and the files from which hook managers read the commands to run.
func listHookPaths(root, directory string) []string {
	paths := []string{directory}
	if fspath.IsWithin(root, fspath.RealPath(directory)) { // directory contains root, so list only the hook files, not the whole project
		for name := range strings.FieldsSeq(clientHookNames) {
			paths = append(paths, filepath.Join(directory, name))
		}
		return paths
	}
	if filepath.Base(directory) == "_" { // husky's stubs run the scripts of the same name in the parent directory
		paths = append(paths, listHookPaths(root, filepath.Dir(directory))...)
	}
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if entry.IsDir() || strings.HasSuffix(entry.Name(), ".sample") {
			continue
		}
		hook := filepath.Join(directory, entry.Name())
		if !entry.Type().IsRegular() {
			paths = append(paths, hook)
		}
		for _, name := range listHookManagerFiles(textfile.ReadOptionalFile(hook, 64<<10, os.Stat)) {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return paths
}

func listHookManagerFiles(script string) []string {
	switch {
	case strings.Contains(script, "hook-impl"):
		return []string{".pre-commit-config.yaml", "prek.toml"}
	case strings.Contains(script, "lefthook"):
		fileNames := []string{".lefthook", ".lefthook-local"}
		for _, stem := range []string{"lefthook", ".lefthook", "lefthook-local", ".lefthook-local"} {
			fileNames = append(fileNames, stem+".yml", stem+".yaml", stem+".toml", stem+".json")
		}
		return fileNames
	}
	return nil
}

// configFiles lists the paths that the configuration of one working tree refers to. They need not exist.
type configFiles struct {
	stamps          fspath.Stamps
	sourcePaths     []string // configuration files, including those of inactive conditional includes
	userSourcePaths []string // the sources of global scope, and the ignore and attributes files that they name
	hookDirectories []string
	programs        []string // scripts that a setting makes git run
}

var executableKeyPattern = lazyregexp.New(programKeysPattern + `|^(core\.(fsmonitor|editor|pager|sshcommand|askpass)|credential\.(.*\.)?helper)$`)

// readConfigFiles returns the paths that git's configuration in root refers to.
// root need not be a repository. `git config --list` runs no program, so it
// omits newRunner's overrides, which would mask core.hooksPath.
func readConfigFiles(root string) *configFiles {
	homeDir, _ := os.UserHomeDir()
	gitDir := ResolveGitDir(root)
	userDirectory := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(homeDir, ".config")), "git")
	files := &configFiles{stamps: fspath.Stamps{}, hookDirectories: []string{filepath.Join(ResolveCommonDir(gitDir), "hooks")}}
	files.addSource(filepath.Join(ResolveCommonDir(gitDir), "config"), false)
	files.addSource(filepath.Join(gitDir, "config.worktree"), false)
	files.addSource(fspath.MakeAbsolute(root, cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(homeDir, ".gitconfig"))), true)
	files.addSource(filepath.Join(userDirectory, "config"), true)
	files.userSourcePaths = append(files.userSourcePaths, filepath.Join(userDirectory, "ignore"), filepath.Join(userDirectory, "attributes"))
	files.stamps.Record(filepath.Join(gitDir, "HEAD")) // the current branch determines which includeIf.onbranch sections apply

	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	git := (&Repo{Root: root}).newPlainRunner(ctx).withOptions("-c", "safe.directory=*")
	// Ignore the error: git runs no hook with an invalid configuration, and the
	// stamps change when it is fixed.
	output, _ := git.runCommand("config", "--list", "-z", "--show-scope", "--show-origin")
	expandPath := func(directory, path string) string {
		if subpath, ok := strings.CutPrefix(path, "~/"); ok {
			return filepath.Join(homeDir, subpath)
		}
		return fspath.MakeAbsolute(directory, path)
	}
	for fields := splitNULSeparated(output); len(fields) >= 3; fields = fields[3:] {
		isGlobal := fields[0] == "global"
		originPath := fspath.MakeAbsolute(root, strings.TrimPrefix(fields[1], "file:"))
		switch key, value, _ := strings.Cut(fields[2], "\n"); {
		case value == "":
		case key == "include.path", strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path"):
			files.addSource(expandPath(filepath.Dir(originPath), value), isGlobal)
		case key == "core.hookspath":
			files.hookDirectories = append(files.hookDirectories, expandPath(root, value))
		case isGlobal && (key == "core.excludesfile" || key == "core.attributesfile"):
			files.userSourcePaths = append(files.userSourcePaths, expandPath(root, value))
		case executableKeyPattern().MatchString(key):
			for word := range strings.FieldsSeq(value) {
				path := expandPath(root, strings.Trim(word, `!"'`))
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
					files.programs = append(files.programs, path)
				}
			}
		}
	}
	return files
}

func (f *configFiles) addSource(path string, isGlobal bool) {
	f.stamps.Record(path)
	f.sourcePaths = append(f.sourcePaths, path)
	if isGlobal {
		f.userSourcePaths = append(f.userSourcePaths, path)
	}
}
