package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Dirs contains the home directory and gantry's XDG directories, which may not
// exist yet.
type Dirs struct{ Home, Config, State, Cache string }

// FindDirs resolves Dirs by the XDG base directory specification, also on
// macOS.
func FindDirs(getenv func(string) string) (Dirs, error) {
	home := getenv("HOME")
	if !filepath.IsAbs(home) {
		return Dirs{}, errors.New("cannot find the home directory: set HOME to an absolute path")
	}
	resolveAppDir := func(variable, fallbackPath string) string {
		if baseDir := getenv(variable); filepath.IsAbs(baseDir) {
			return filepath.Join(baseDir, "gantry")
		}
		return filepath.Join(home, fallbackPath, "gantry")
	}
	return Dirs{
		Home:   filepath.Clean(home),
		Config: resolveAppDir("XDG_CONFIG_HOME", ".config"),
		State:  resolveAppDir("XDG_STATE_HOME", ".local/state"),
		Cache:  resolveAppDir("XDG_CACHE_HOME", ".cache"),
	}, nil
}

// SettingsFile returns the path of the user's config.toml.
func (d Dirs) SettingsFile() string { return filepath.Join(d.Config, "config.toml") }

// CredentialsFile returns the path of the stored API keys. It is outside
// d.Config, because users copy and publish that directory.
func (d Dirs) CredentialsFile() string { return filepath.Join(d.State, "credentials.json") }

// ProjectStateDir returns the state directory of the project at root.
func (d Dirs) ProjectStateDir(root string) string {
	root = filepath.Clean(root)
	digest := sha256.Sum256([]byte(root))
	return filepath.Join(d.State, "projects", fmt.Sprintf("%.40s-%x", filepath.Base(root), digest[:8]))
}

// Project contains a project's directories. Both paths are absolute and contain
// no symlinks.
type Project struct {
	Root string // the git root, or Dir outside a repository
	Dir  string // the initial working directory
}

// FindProject returns the project that contains dir. It does not run git.
func FindProject(dir string) (Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Project{}, fmt.Errorf("cannot resolve the working directory: %w", err)
	}
	for root := dir; ; root = filepath.Dir(root) {
		if isGitRoot(root) {
			return Project{Root: root, Dir: dir}, nil
		}
		if root == filepath.Dir(root) {
			return Project{Root: dir, Dir: dir}, nil
		}
	}
}

// SettingsFile returns the path of the project's config.toml.
func (p Project) SettingsFile() string { return filepath.Join(p.Root, ".gantry", "config.toml") }

// isGitRoot reports whether dir is a repository, worktree or submodule root.
func isGitRoot(dir string) bool {
	gitPath := filepath.Join(dir, ".git")
	info, err := os.Stat(gitPath)
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(gitPath, "HEAD"))
	}
	return err == nil
}
