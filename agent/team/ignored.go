package team

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/secret"
)

// An ignore rule can match source by accident, as lib/ matches src/lib/util.py.
// So an ignored file is committed if the task declared or wrote it, deleted if
// it is generated, and otherwise saved outside the project and reported.

// listIgnoredFiles returns the sorted ignored files of repo. It skips generated
// files, unless task wrote or owns them, or owns a path in their directory.
func listIgnoredFiles(ctx context.Context, repo *git.Repo, task *taskState) ([]string, error) {
	localFiles, err := repo.ListLocalFiles(ctx)
	if err != nil {
		return nil, err
	}
	return expandIgnoredPaths(ctx, repo.Root, localFiles.IgnoredPaths, append(task.listOwnedPatterns(), task.writtenPaths...))
}

func expandIgnoredPaths(ctx context.Context, root string, ignoredPaths, patterns []string) (names []string, err error) {
	// generatedRoots caches each directory's innermost generated ancestor.
	generatedRoots := map[string]string{".": ""}
	var findGeneratedRoot func(directory string) string
	findGeneratedRoot = func(directory string) string {
		switch _, isCached := generatedRoots[directory]; {
		case isCached:
		case getDirectoryOrigin(root, directory) != unknownOrigin:
			generatedRoots[directory] = directory
		default:
			generatedRoots[directory] = findGeneratedRoot(path.Dir(directory))
		}
		return generatedRoots[directory]
	}
	isSkipped := func(name, generatedRoot string) bool {
		return generatedRoot != "" && !slices.ContainsFunc(patterns, func(pattern string) bool {
			patternBase := getPatternBase(pattern)
			return fspath.IsWithin(patternBase, generatedRoot) && (fspath.IsWithin(patternBase, name) || fspath.IsWithin(name, patternBase))
		})
	}
	visitEntry := func(filePath string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(filePath, root+"/")
		switch {
		case err != nil: // skip an entry that is unreadable or was just deleted
		case entry.IsDir() && isSkipped(name, findGeneratedRoot(name)):
			return fs.SkipDir
		case !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink:
		case slices.Contains(patterns, name), getFileOrigin(name) != generatedOrigin && !isSkipped(name, findGeneratedRoot(path.Dir(name))):
			names = append(names, name)
		}
		return ctx.Err()
	}
	for _, name := range ignoredPaths {
		if err := filepath.WalkDir(filepath.Join(root, name), visitEntry); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}

// selectDeclaredFiles returns the names that equal a pattern, or match a
// pattern whose base directory is ignored. It excludes secrets and lockfiles.
func selectDeclaredFiles(ctx context.Context, repo *git.Repo, names, patterns []string) ([]string, error) {
	var patternBases []string
	for _, pattern := range patterns {
		patternBase := getPatternBase(pattern)
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, patternBase+"/") }) {
			patternBases = append(patternBases, patternBase)
		}
	}
	ignoredBases, err := repo.SelectIgnoredPaths(ctx, patternBases)
	ignoredPatterns := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !slices.Contains(ignoredBases, getPatternBase(pattern)) })
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		isDeclared := slices.Contains(patterns, name) || matchAnyPattern(ignoredPatterns, name) && getPathOrigin(repo.Root, name) == unknownOrigin
		return !isDeclared || secret.IsSecretFile(name) || isLockfile(name)
	}), err
}

func (w *worker) partitionIgnoredChanges(ctx context.Context) (includedPaths, excludedPaths []string, err error) {
	task := w.copyTask()
	names, err := listIgnoredFiles(ctx, w.worktree.Repo, task)
	if err != nil {
		return nil, nil, err
	}
	names = w.artifacts.filterChangedPaths(w.worktree.Root, names)
	declaredPaths, err := selectDeclaredFiles(ctx, w.worktree.Repo, names, task.listOwnedPatterns())
	for _, name := range names {
		_, isDeclared := slices.BinarySearch(declaredPaths, name)
		// A file that the user's checkout also has is a substitute, not source.
		isAuthored := slices.Contains(task.writtenPaths, name) && !secret.IsSecretFile(name) && getPathOrigin(w.worktree.Root, name) != generatedOrigin && checkPathAvailable(w.getProjectRoot(), name) == nil
		if _, pathErr := cleanPath(name); pathErr == nil && (isDeclared || isAuthored) {
			includedPaths = append(includedPaths, name)
		} else {
			excludedPaths = append(excludedPaths, name)
		}
	}
	return includedPaths, excludedPaths, err
}

// checkExcludedFiles returns, once per worker, a reworkError that asks the
// agent whether excludedPaths are source code.
func (w *worker) checkExcludedFiles(excludedPaths []string) *reworkError {
	task := w.copyTask()
	names := slices.DeleteFunc(slices.Clone(excludedPaths), func(name string) bool {
		return w.hasReportedIgnoredFiles || !task.ownsPath(name) || secret.IsSecretFile(name) || getFileOrigin(name) == generatedOrigin
	})
	if len(names) == 0 {
		return nil
	}
	w.hasReportedIgnoredFiles = true
	return &reworkError{"git ignores files that it created: " + formatNames(names), fmt.Sprintf(
		"Git ignores these files, so they will not be committed or checked: %s.\n"+
			"Call request_file for each one that belongs in the repository, or for its directory. If they are build output or local files, just finish.", formatPaths(names, 30))}
}

func (r *Run) describeSavedIgnoredFiles() (lines []string) {
	ownerDirs, _ := os.ReadDir(r.getRunPath(ignoredDir)) // ignore the error: the directory usually does not exist
	for _, ownerDir := range ownerDirs {
		directory := r.getRunPath(ignoredDir, ownerDir.Name())
		names, _ := doublestar.Glob(os.DirFS(directory), "**", doublestar.WithFilesOnly(), doublestar.WithNoFollow()) // fails only on a bad pattern
		slices.Sort(names)
		lines = append(lines, fmt.Sprintf("Not committed, because git ignores them: %s. They are saved in %s", formatPaths(names, 8), directory))
	}
	return lines
}

// fileOrigin classifies an ignored path by its name and location.
type fileOrigin int

const (
	unknownOrigin fileOrigin = iota
	// ambiguousOrigin is usually output, but can be source or a test fixture: a
	// log, or a directory such as build or dist next to a manifest.
	ambiguousOrigin
	// generatedOrigin is a cache, a dependency or compiler output.
	generatedOrigin
)

// getPathOrigin returns the maximum fileOrigin of name and its directories.
func getPathOrigin(root, name string) fileOrigin {
	result := getFileOrigin(name)
	for parentDir := path.Dir(name); parentDir != "."; parentDir = path.Dir(parentDir) {
		result = max(result, getDirectoryOrigin(root, parentDir))
	}
	return result
}

func getFileOrigin(name string) fileOrigin {
	const suffixes = ".pyc .pyo .o .class .gcda .gcno .tsbuildinfo .pid .coverage .eslintcache .DS_Store"
	switch suffix := path.Ext(name); {
	case isLockfile(name), slices.Contains(strings.Fields(suffixes), suffix):
		return generatedOrigin
	case suffix == ".log":
		return ambiguousOrigin
	}
	return unknownOrigin
}

func getDirectoryOrigin(root, name string) fileOrigin {
	const (
		generatedNames = "node_modules __pycache__ site-packages htmlcov .venv .tox .nox .pytest_cache .mypy_cache .ruff_cache .hypothesis .cache " +
			".gradle .next .nuxt .svelte-kit .turbo .parcel-cache .nyc_output .dart_tool .terraform .zig-cache .stack-work .build _build"
		markerFiles   = "CACHEDIR.TAG pyvenv.cfg CMakeCache.txt"
		buildNames    = "build dist target out bin obj coverage vendor"
		manifestNames = "package.json pyproject.toml setup.py Cargo.toml go.mod pom.xml build.gradle build.gradle.kts CMakeLists.txt Makefile"
	)
	containsAny := func(directory, names string) bool {
		return slices.ContainsFunc(strings.Fields(names), func(fileName string) bool { return fspath.Exists(filepath.Join(root, directory, fileName)) })
	}
	switch parentDir, baseName := path.Dir(name), path.Base(name); {
	case slices.Contains(strings.Fields(generatedNames), baseName), path.Ext(baseName) == ".egg-info", containsAny(name, markerFiles):
		return generatedOrigin
	case slices.Contains(strings.Fields(buildNames), baseName) && (parentDir == "." || containsAny(parentDir, manifestNames)):
		return ambiguousOrigin
	}
	return unknownOrigin
}
