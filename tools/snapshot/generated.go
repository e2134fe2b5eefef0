package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/textfile"
)

const cacheTagSignature = "Signature: 8a477f597d28d172789f06886806bc55"

// isGeneratedDirectory reports whether a tool regenerates the directory at
// path. An ambiguous name, such as build or vendor, is not sufficient.
func isGeneratedDirectory(path string) bool {
	hasEntry := func(name string) bool { return fspath.Exists(filepath.Join(path, name)) }
	switch filepath.Base(path) {
	case "node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".angular", ".turbo", ".parcel-cache",
		"__pycache__", "__pypackages__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".eggs",
		".gradle", ".dart_tool", ".zig-cache", ".stack-work":
		return true
	case "providers":
		return filepath.Base(filepath.Dir(path)) == ".terraform"
	case "target":
		if hasEntry("maven-status") {
			return true
		}
	}
	return hasEntry("pyvenv.cfg") && !containsPythonProject(path) || hasEntry("conda-meta/history") ||
		hasEntry("CMakeFiles/cmake.check_cache") && hasEntry("CMakeCache.txt") && !hasEntry("CMakeLists.txt") ||
		strings.HasPrefix(textfile.ReadOptionalFile(filepath.Join(path, "CACHEDIR.TAG"), 8<<10, os.Lstat), cacheTagSignature)
}

// containsPythonProject reports whether the directory at path directly contains
// project files, as after `python -m venv .` in a source directory.
func containsPythonProject(path string) bool {
	entries, _ := os.ReadDir(path)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.Contains([]string{"pyproject.toml", "requirements.txt", ".env", ".git"}, entry.Name()) ||
			slices.Contains([]string{".py", ".ipynb"}, filepath.Ext(entry.Name()))
	})
}

// pinPath makes later snapshots cover relativePath even if it is in a generated directory.
func (s *Store) pinPath(relativePath string) {
	for ; relativePath != ""; relativePath, _ = splitPath(relativePath) {
		s.pinnedPaths[relativePath] = true
		s.invalidateParent(relativePath)
	}
}

// invalidateParent makes the next scan recheck relativePath if it is generated.
func (s *Store) invalidateParent(relativePath string) {
	if s.tree.getEntry(relativePath).Version.Kind == kindGenerated {
		directoryPath, _ := splitPath(relativePath)
		s.tree.directoriesByPath[directoryPath].isWatched = false
	}
}

// reloadTrackedPaths makes the next scan cover newly tracked generated paths.
func (s *Store) reloadTrackedPaths() {
	if !s.repo.detectIndexChange() {
		return
	}
	for relativePath := range s.tree.uncoveredPathsByKind[kindGenerated] {
		s.invalidateParent(relativePath)
	}
}
