package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/textfile"
)

const (
	// installationMarkers identify the prefix of a toolchain: a version manager, a Python or
	// conda environment, Python, Go, Node.js, Rust, a JDK, Maven, Flutter, Homebrew.
	installationMarkers = "shims pyvenv.cfg conda-meta lib/python3*/os.py pkg/tool lib/node_modules lib/rustlib lib/modules jre/lib bin/m2.conf bin/internal Cellar"
	// projectMarkers identify another project, of which only programs are exposed.
	projectMarkers = ".git go.mod package.json pyproject.toml Cargo.toml Gemfile"
	// versionPatterns match the entries that a version manager may link to an installation elsewhere.
	versionPatterns = "versions/* toolchains/* installs/*/*"
	maxWrapperBytes = 16 << 10
)

// addToolchains exposes the PATH directories and their programs' runtime files.
func (a *allowlist) addToolchains() {
	var directories []string
	for _, path := range filepath.SplitList(lookupEnv(a.policy.env, "PATH")) {
		directory, ok := a.resolvePath(path)
		if !ok || slices.Contains(directories, directory) || !a.stamps.Record(directory) {
			continue
		}
		directories = append(directories, directory)
		a.addPrefix(directory)
		if !hasMarker(directory, projectMarkers) {
			a.addSourceTree(directory)
		}
	}
	for _, directory := range directories {
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			// Skip Windows files: WSL puts thousands on PATH, on a slow file system.
			isWindowsFile := slices.Contains([]string{".dll", ".exe", ".mui"}, strings.ToLower(filepath.Ext(entry.Name())))
			if !isWindowsFile && (entry.Type() == fs.ModeSymlink || !a.isSystemPackaged(directory)) {
				a.addProgram(filepath.Join(directory, entry.Name()))
			}
		}
	}
	// Vendors install toolchains in /opt, often without an entry on PATH.
	for _, directory := range globPaths("/opt", "*") {
		if hasMarker(directory, "include "+installationMarkers) && !hasMarker(directory, projectMarkers) {
			a.addInstallation(directory)
		}
	}
	for _, interpreter := range a.policy.dependencies.interpreterPaths {
		a.addProgram(interpreter)
	}
}

// isSystemPackaged reports whether the system package manager owns path. Such a
// program depends only on system directories.
func (a *allowlist) isSystemPackaged(path string) bool {
	return a.policy.systemRules.getAccess(path) == accessReadOnly && !fspath.IsWithin(path, "/usr/local")
}

var (
	// wrapperLinePattern matches a shebang and the lines that run a wrapped program.
	wrapperLinePattern = lazyregexp.New(`(?m)\A#!.*|^[^#\n]*(\bexec\b|\$@|\$\*).*`)
	wrappedPathPattern = lazyregexp.New(`(?:^#!|[\s"'=])((?:~|\$HOME|\$\{HOME\})?)"?(/[^\s"';)]+)`)
)

// addProgram exposes path, its installation and the programs that it wraps.
func (a *allowlist) addProgram(path string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 && !slices.Contains([]string{".jar", ".js", ".py", ".phar"}, filepath.Ext(path)) {
		return
	}
	program, ok := a.resolvePath(path)
	if !ok || a.addedPrograms[program] || a.isSystemPackaged(program) {
		return
	}
	a.addedPrograms[program] = true
	if !a.isVisible(program) {
		a.addPrefix(filepath.Dir(program))
		a.addPath(program)
	}
	script := textfile.ReadOptionalFile(program, maxWrapperBytes, os.Stat)
	if !strings.HasPrefix(script, "#!") {
		return
	}
	for _, line := range wrapperLinePattern().FindAllString(script, -1) {
		for _, match := range wrappedPathPattern().FindAllStringSubmatch(line, -1) {
			wrappedPath := match[2]
			if match[1] != "" {
				wrappedPath = a.policy.homeDir + wrappedPath
			}
			a.addVirtualEnvironment(wrappedPath)
			a.addProgram(wrappedPath)
		}
	}
}

// addVirtualEnvironment exposes the virtual environment whose bin directory
// contains path. addProgram would miss it, since its python links elsewhere.
func (a *allowlist) addVirtualEnvironment(path string) {
	if directory, ok := a.resolvePath(filepath.Dir(path)); ok && hasMarker(filepath.Dir(directory), "pyvenv.cfg") {
		a.addPrefix(directory)
	}
}

// Script is a bash script and its working directory, which is Root if empty.
type Script struct{ Text, Dir string }

// ExposePrograms exposes each program whose path appears in scripts, until the
// next call. The scripts must come from the user, never from the model.
func (s *Sandbox) ExposePrograms(scripts []Script) { s.policy.userScripts.Store(&scripts) }

func (a *allowlist) addUserPrograms() {
	if a.userScripts == nil {
		return
	}
	for _, script := range *a.userScripts {
		for _, path := range a.policy.findReferencedPaths(script.Text, script.Dir) {
			if filepath.Base(filepath.Dir(path)) == "bin" {
				a.addVirtualEnvironment(path)
			}
			if canExecute(path) {
				a.addProgram(path)
			}
		}
	}
}

// addPrefix exposes the parts of the install prefix that directory's programs need.
func (a *allowlist) addPrefix(directory string) {
	prefix := directory
	if slices.Contains([]string{"bin", "sbin", "shims", "condabin", "libexec"}, filepath.Base(directory)) {
		prefix = filepath.Dir(directory)
	}
	if parent, _, ok := strings.Cut(directory+"/", "/node_modules/"); ok {
		a.addPath(parent + "/node_modules")
		return
	}
	switch {
	case a.isVisible(prefix), a.policy.isSharedDirectory(prefix):
	case hasMarker(prefix, installationMarkers):
		a.addInstallation(prefix)
	case hasMarker(prefix, projectMarkers):
		a.addPath(filepath.Join(prefix, "libexec"))
	case fspath.IsWithin(prefix, "/opt"):
		a.addInstallation(prefix)
	default:
		for _, name := range []string{"bin", "lib", "lib64", "libexec", "include", "share"} {
			a.addPath(filepath.Join(prefix, name))
		}
	}
}

// addInstallation exposes path and the other installations that it links to.
func (a *allowlist) addInstallation(path string) {
	prefix, isAdded := a.addPath(path)
	if !isAdded {
		return
	}
	if interpreter := findBaseInterpreter(prefix); interpreter != "" {
		a.addProgram(interpreter)
	}
	for _, versionDir := range globPaths(prefix, versionPatterns) {
		a.stamps.Record(filepath.Dir(versionDir))
		a.addInstallation(versionDir)
	}
}

func hasMarker(directory, patterns string) bool { return len(globPaths(directory, patterns)) > 0 }

// globPaths returns the paths in directory that match any of the space-separated patterns.
func globPaths(directory, patterns string) (paths []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		names, _ := fs.Glob(os.DirFS(directory), pattern) // Glob fails only for a malformed pattern, and all patterns are valid constants
		for _, name := range names {
			paths = append(paths, filepath.Join(directory, name))
		}
	}
	return paths
}
