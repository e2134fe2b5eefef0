package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/secret"
	"gantry/tools/textfile"
)

type policy struct {
	options            Options
	mainCheckout       *Sandbox // nil if not configured
	root               string
	privateDir         string // contains the lock file, tmpDir, unreadableFilePath and lfsDirectory
	privateDirLock     *flock.Flock
	tmpDir             string // the commands' temporary directory
	unreadableFilePath string // a file with mode 0, mounted over hidden files; not empty, since tar archives an empty file without opening it
	lfsDirectory       string // the writable Git LFS store; empty if Git LFS is not installed
	hostTmpDir         string // the real path of /tmp; on Linux, tmpDir is mounted over it
	homeDir            string
	cacheDir           string
	env                []string
	hostEnv            []string // the environment of unsandboxed commands
	secretPaths        []string // credential and state paths that are hidden whenever they exist

	// sharedDirectories contain unrelated user files, so neither they nor their
	// ancestors count as a toolchain or a dependency.
	sharedDirectories   []string
	readOnlyPaths       []string
	systemRules         ruleSet
	dependencies        localDependencies
	gitControlPathCache *git.ControlCache
	allowlist           atomic.Pointer[allowlist]
	userScripts         atomic.Pointer[[]Script] // see Sandbox.ExposePrograms

	usesPrivateStores atomic.Bool
}

func (p *policy) loadPaths(environ []string) error {
	options := p.options
	homeDir, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	p.root, p.hostTmpDir = fspath.RealPath(options.Root), fspath.RealPath("/tmp")
	p.secretPaths = append([]string{"/run/secrets", "/etc/shadow", "/etc/gshadow"}, options.HiddenPaths...)
	for _, path := range secret.ListHomeCredentialPaths() {
		p.secretPaths = append(p.secretPaths, filepath.Join(homeDir, path))
	}
	// Write access to these paths would allow running programs outside the sandbox.
	for _, path := range append([]string{homeDir, p.hostTmpDir, options.CacheDir, options.OutputDir}, p.secretPaths...) {
		if path != "" && fspath.IsWithin(fspath.RealPath(path), p.root) {
			return fmt.Errorf("the project contains %s, which must not be writable; start gantry in a dedicated project directory", path)
		}
	}
	p.privateDir, p.privateDirLock, err = createPrivateDir(p.hostTmpDir)
	if err != nil {
		return err
	}
	p.tmpDir, p.unreadableFilePath = filepath.Join(p.privateDir, "tmp"), filepath.Join(p.privateDir, "unreadable")
	cacheDir, outputDir := cmp.Or(options.CacheDir, filepath.Join(p.privateDir, "cache")), cmp.Or(options.OutputDir, filepath.Join(p.privateDir, "output"))
	if err := cmp.Or(os.Mkdir(p.tmpDir, 0o700), os.MkdirAll(cacheDir, 0o700), os.MkdirAll(outputDir, 0o700), os.WriteFile(p.unreadableFilePath, []byte("\n"), 0)); err != nil {
		return err
	}
	p.homeDir, p.cacheDir = homeDir, fspath.RealPath(cacheDir)
	p.hostEnv = environ
	p.env = buildSandboxEnv(environ, homeDir, p.cacheDir)
	p.gitControlPathCache = cmp.Or(options.GitControls, new(git.ControlCache))
	p.sharedDirectories = []string{p.root, p.hostTmpDir, "/opt"}
	for _, template := range []string{"~", "~/.local/share", "~/Library", "CONFIG", "DATA", "CACHE"} {
		p.sharedDirectories = append(p.sharedDirectories, fspath.RealPath(p.expandPath(template, environ)))
	}
	p.readOnlyPaths = slices.Concat([]string{outputDir}, options.ReadOnlyPaths, listGitStorage(p.root))
	p.systemRules = p.buildSystemRules()
	return p.redirectLFSStorage()
}

// listGitStorage returns the common git directory and alternate object stores.
func listGitStorage(root string) (paths []string) {
	commonDir := git.ResolveCommonDir(git.ResolveGitDir(root))
	objectsDir := filepath.Join(commonDir, "objects")
	if !fspath.Exists(objectsDir) {
		return nil
	}
	for line := range strings.Lines(textfile.ReadOptionalFile(filepath.Join(objectsDir, "info/alternates"), maxManifestBytes, os.Stat)) {
		if path := fspath.MakeAbsolute(objectsDir, strings.TrimSpace(line)); filepath.Base(fspath.RealPath(path)) == "objects" {
			paths = append(paths, path)
		}
	}
	return append(paths, commonDir)
}

func (p *policy) isInProject(path string) bool { return fspath.IsWithin(path, p.root) }

func (p *policy) isWritable(path string) bool {
	return p.isInProject(path) || fspath.IsWithin(path, p.cacheDir)
}

// overlapsSandboxMount reports whether path overlaps the sandbox's own /tmp, /proc or /dev.
func (p *policy) overlapsSandboxMount(path string) bool {
	return fspath.IsWithin(p.hostTmpDir, path) || fspath.IsWithin(path, "/proc") || fspath.IsWithin(path, "/dev")
}

func (p *policy) isSharedDirectory(path string) bool {
	return slices.ContainsFunc(p.sharedDirectories, func(sharedDirectory string) bool { return fspath.IsWithin(sharedDirectory, path) })
}

func (p *policy) isReadDenied(path string) bool {
	return p.options.IsReadDenied != nil && p.options.IsReadDenied(path)
}

func (p *policy) isSecretAllowed(path string) bool {
	return p.options.IsSecretAllowed != nil && p.options.IsSecretAllowed(path)
}

func (p *policy) loadAllowlist() *allowlist {
	cachedAllowlist := p.allowlist.Load()
	if cachedAllowlist == nil || cachedAllowlist.userScripts != p.userScripts.Load() || !cachedAllowlist.stamps.AreCurrent() {
		cachedAllowlist = p.buildAllowlist()
		p.allowlist.Store(cachedAllowlist)
	}
	return cachedAllowlist
}

// buildBaseRules returns the rules that need no scan of the project, and
// sourceTrees: the real paths to expose after a scan for secrets.
func (p *policy) buildBaseRules() (rules ruleSet, sourceTrees []string) {
	hostAllowlist := p.loadAllowlist()
	rules = maps.Clone(hostAllowlist.rules)
	// Drop hidden rules for deleted paths: their mount points cannot be created.
	maps.DeleteFunc(rules, func(path string, r rule) bool { return r.access == accessHidden && !fspath.Exists(path) })
	rules.addRules(rule{path: p.root, access: accessWritable}, rule{path: p.cacheDir, access: accessWritable})
	if p.lfsDirectory != "" {
		rules.addRules(rule{path: p.lfsDirectory, access: accessWritable})
	}
	for _, path := range p.readOnlyPaths {
		p.addReadOnlyPath(rules, path)
	}
	rules.addLinks(p.dependencies.links)
	sourceTrees = slices.Concat(hostAllowlist.sourceTrees, p.dependencies.packageDirs)
	if p.options.ListAllowedPaths == nil {
		return rules, sourceTrees
	}
	for _, path := range p.options.ListAllowedPaths() {
		resolvedPath, links := fspath.TraceLinks(path)
		if !p.overlapsSandboxMount(resolvedPath) && !p.hasWritableLink(links) && !p.isReadDenied(resolvedPath) && fspath.Exists(resolvedPath) {
			rules.addLinks(links)
			sourceTrees = append(sourceTrees, resolvedPath)
		}
	}
	return rules, sourceTrees
}

// hasWritableLink reports whether a sandboxed command could redirect a path that passes through links.
func (p *policy) hasWritableLink(links []fspath.Link) bool {
	return slices.ContainsFunc(links, func(link fspath.Link) bool {
		return p.isWritable(link.Path) || p.mainCheckout != nil && fspath.IsWithin(link.Path, p.mainCheckout.policy.options.Root)
	})
}

// addReadOnlyPath exposes path and its entries' link targets, such as linked skills.
func (p *policy) addReadOnlyPath(rules ruleSet, path string) {
	resolvedPath, links := fspath.TraceLinks(path)
	if p.isWritable(resolvedPath) || !fspath.Exists(resolvedPath) {
		return
	}
	rules.exposeReadOnly(resolvedPath, links)
	entries, _ := os.ReadDir(resolvedPath)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		target, links := fspath.TraceLinks(filepath.Join(resolvedPath, entry.Name()))
		if !p.isWritable(target) && !p.hasWritableLink(links) && !p.isSharedDirectory(target) && !p.isReadDenied(target) && fspath.Exists(target) {
			rules.exposeReadOnly(target, links)
		}
	}
}

// protectCredentials adds rules that hide credential stores and filter
// configuration files. If hasNetwork is set, mirror URLs keep their userinfo.
func (p *policy) protectCredentials(rules ruleSet, hasNetwork bool) error {
	for _, path := range p.secretPaths {
		if !p.isSecretAllowed(path) {
			rules.hidePath(path)
		}
	}
	var err error
	for _, path := range p.allowlist.Load().configFiles {
		err = cmp.Or(err, p.addConfigFile(rules, path, hasNetwork))
	}
	gitFiles := slices.Clone(p.gitControlPathCache.ListUserFiles(p.root))
	for path, r := range rules {
		if configPath := filepath.Join(path, "config"); r.access == accessReadOnly && strings.HasSuffix(path, ".git") && rules.getAccess(fspath.RealPath(configPath)) == accessReadOnly {
			gitFiles = append(gitFiles, configPath)
		}
	}
	for _, path := range gitFiles {
		err = cmp.Or(err, p.addConfigFile(rules, path, false))
	}
	return err
}
