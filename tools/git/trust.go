package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// ErrUntrusted means that a required program may not run in an untrusted project.
var ErrUntrusted = errors.New("this project is not trusted yet")

// programSetting is a configuration key whose value is a program that git runs.
type programSetting struct {
	key     string
	isLocal bool // set by the repository, not by the user
}

const programKeysPattern = `^(filter\..*\.(clean|smudge|process)|hook\..*\.command|merge\..*\.driver|` +
	`diff\.(external|.*\.(command|textconv))|gpg\.(.*program|ssh\.defaultkeycommand))$`

// newRunner returns a runner that overrides each setting that runs a program.
func (r *Repo) newRunner(ctx context.Context) *runner {
	git := r.newObjectRunner(ctx).withEnv("GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1")
	// --work-tree overrides core.worktree, which could point outside the project.
	// --git-dir is not passed, since it would skip git's ownership check.
	git.options = []string{"--no-pager", "--work-tree=" + r.Root}
	for _, setting := range []string{
		"core.fsmonitor=", "core.hooksPath=/dev/null", "safe.bareRepository=explicit",
		"submodule.recurse=false", "maintenance.auto=false", "gc.auto=0",
		"core.quotePath=true", "diff.suppressBlankEmpty=false", "color.ui=false",
	} {
		git.options = append(git.options, "-c", setting)
	}
	output, err := git.runCommand("config", "-z", "--show-scope", "--name-only", "--get-regexp", programKeysPattern)
	if err != nil && !isExitCodeOne(err) {
		git.configErr = err
		return git
	}
	for fields := splitNULSeparated(output); len(fields) >= 2; fields = fields[2:] {
		setting := programSetting{fields[1], fields[0] == "local" || fields[0] == "worktree"}
		git.programSettings = append(git.programSettings, setting)
		git.disableProgram(setting)
	}
	return git
}

func (r *runner) disableProgram(setting programSetting) {
	section, _, _ := strings.Cut(setting.key, ".")
	driverPrefix := setting.key[:strings.LastIndexByte(setting.key, '.')+1]
	switch {
	case section == "hook":
		r.overrideSetting(driverPrefix+"enabled", "false")
	case r.IsTrusted:
	case section == "filter":
		// Disable global filters too: Git LFS runs programs that a repository sets.
		r.overrideSetting(setting.key, "")
		r.overrideSetting(driverPrefix+"required", "false")
	case !setting.isLocal:
	case strings.HasSuffix(setting.key, ".textconv"):
		r.overrideSetting(setting.key, "cat")
	default:
		r.overrideSetting(setting.key, "false")
	}
}

// overrideSetting sets key via --config-env, since -c cannot set a key with "=".
func (r *runner) overrideSetting(key, value string) {
	name := "GANTRY_GIT_SETTING_" + value
	r.options = append(r.options, "--config-env="+key+"="+name)
	r.env = append(r.env, name+"="+value)
}

// checkFilterTrust returns ErrUntrusted if a path has a filter that may not run.
// Skipping it would store or write wrong content, such as a plaintext secret.
func (r *runner) checkFilterTrust(paths ...string) error {
	driversByPath, err := r.findDisabledFilters(paths)
	for _, path := range paths {
		if driver := driversByPath[path]; driver != "" {
			return fmt.Errorf("%s requires the git filter %q, and %w; run `gantry trust`, or use git directly", path, driver, ErrUntrusted)
		}
	}
	return err
}

// findDisabledFilters returns, by path, the filter drivers that may not run.
func (r *runner) findDisabledFilters(paths []string) (map[string]string, error) {
	if len(paths) == 0 || !r.hasDisabledFilter("") {
		return nil, r.configErr
	}
	driversByPath := map[string]string{}
	output, err := r.runWithInput(joinNULSeparated(paths), "check-attr", "-z", "--stdin", "filter")
	for fields := splitNULSeparated(output); len(fields) >= 3; fields = fields[3:] {
		if path, driver := fields[0], fields[2]; r.hasDisabledFilter(driver + ".") {
			driversByPath[path] = driver
		}
	}
	return driversByPath, err
}

// hasDisabledFilter reports whether a filter.<prefix>* setting exists and may not run.
func (r *runner) hasDisabledFilter(prefix string) bool {
	return !r.IsTrusted && slices.ContainsFunc(r.programSettings, func(p programSetting) bool { return strings.HasPrefix(p.key, "filter."+prefix) })
}

// readSideEffectKeysPattern matches further settings with which `git status`,
// `log` or `diff` may run a program, access the network or read another tree.
const readSideEffectKeysPattern = `^(core\.(fsmonitor|pager|hookspath|worktree)|pager\..*|remote\..*\.promisor|extensions\.partialclone)$`

// IsSafeToRead reports whether read-only git commands in dir, without overrides,
// run no repository-configured program. It is false on any error.
func IsSafeToRead(ctx context.Context, dir string) bool {
	const maxSubmoduleDepth = 4
	return isSafeToRead(ctx, dir, maxSubmoduleDepth)
}

func isSafeToRead(ctx context.Context, dir string, depth int) bool {
	repo, err := Open(dir)
	if err != nil || depth < 0 {
		return false
	}
	// A bare repository, with its own config, can be committed inside another.
	for ancestorDir := dir; ancestorDir != repo.Root && ancestorDir != filepath.Dir(ancestorDir); ancestorDir = filepath.Dir(ancestorDir) {
		if fspath.Exists(filepath.Join(ancestorDir, "HEAD")) {
			return false
		}
	}
	git := repo.newRunner(ctx)
	if git.hasUnsafeConfig() {
		return false
	}
	links, err := git.listGitlinks(nil)
	return err == nil && !slices.ContainsFunc(links, func(link gitlink) bool {
		submoduleDir := filepath.Join(repo.Root, link.path)
		return fspath.Exists(filepath.Join(submoduleDir, ".git")) && !isSafeToRead(ctx, submoduleDir, depth-1)
	})
}

func (r *runner) hasUnsafeConfig() bool {
	if slices.ContainsFunc(r.programSettings, func(setting programSetting) bool { return setting.isLocal }) {
		return true
	}
	output, err := r.runCommand("config", "-z", "--show-scope", "--get-regexp", readSideEffectKeysPattern)
	commonDir, dirErr := r.readLine("rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil && !isExitCodeOne(err) || dirErr != nil {
		return true
	}
	hooksDir := filepath.Join(commonDir, "hooks")
	for fields := splitNULSeparated(output); len(fields) >= 2; fields = fields[2:] {
		switch key, value, _ := strings.Cut(fields[1], "\n"); {
		case fields[0] != "local" && fields[0] != "worktree":
		case key == "core.hookspath" && !strings.HasPrefix(value, "~"):
			hooksDir = fspath.MakeAbsolute(r.Root, value)
		case key == "core.worktree" && fspath.MakeAbsolute(commonDir, value) == r.Root: // harmless: every submodule sets core.worktree to its own root
		default:
			return true
		}
	}
	// `git status` may refresh the index, which runs only post-index-change.
	return fspath.Exists(filepath.Join(hooksDir, "post-index-change"))
}
