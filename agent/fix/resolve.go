package fix

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gantry/tools/diagnostics"
	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/walk"
)

// finding is a diagnostic whose Path is in the form that file tools use.
type finding struct {
	diagnostics.Diagnostic
	absPath string // absolute path with symbolic links resolved; empty if the file was not found
	// isRestricted hides a secret or out-of-project file from the model.
	isRestricted bool
}

var directoryOptionPattern = lazyregexp.New(`(?:\bcd|\s-C|\s--(?:prefix|cwd|dir|directory))[ =]+("[^"]+"|'[^']+'|[^\s;&|)]+)`)

// listWorkingDirs returns script's working directories, likeliest first.
func listWorkingDirs(dir, script string) (dirs []string) {
	for _, match := range directoryOptionPattern().FindAllStringSubmatch(script, -1) {
		dirs = append(dirs, fspath.MakeAbsolute(dir, strings.Trim(match[1], `"'`)))
	}
	return append(dirs, dir)
}

// resolveFindings converts diagnostics to findings, resolving their paths.
func (l *repairLoop) resolveFindings(ctx context.Context, command checkCommand, parsedDiagnostics []diagnostics.Diagnostic) []finding {
	tree, policy := l.Runtime.Tree, l.Runtime.Policy()
	baseDirs := append(listWorkingDirs(command.dir, command.script), tree.Root)
	getFileIndex := sync.OnceValue(func() map[string][]string { return indexFilesByName(ctx, tree.Root, parsedDiagnostics) })
	findingsByPath := map[string]finding{}
	resolvedFindings := make([]finding, len(parsedDiagnostics))
	for i, f := range parsedDiagnostics {
		entry, isCached := findingsByPath[f.Path]
		if !isCached {
			path, exists := findFile(f.Path, baseDirs, getFileIndex)
			realPath, err := tree.ResolvePath(path)
			entry.Path = f.Path
			entry.isRestricted = err != nil || !tree.ContainsPath(realPath) || policy.IsSecretPath(realPath) || policy.IsSecretPath(path)
			if exists && err == nil {
				entry.Path, entry.absPath = tree.RelativePath(realPath), realPath
			}
			findingsByPath[f.Path] = entry
		}
		f.Path = entry.Path
		resolvedFindings[i] = finding{f, entry.absPath, entry.isRestricted}
	}
	return resolvedFindings
}

func findFile(path string, baseDirs []string, getFileIndex func() map[string][]string) (absPath string, exists bool) {
	for _, baseDir := range baseDirs {
		if info, err := os.Stat(fspath.MakeAbsolute(baseDir, path)); err == nil && !info.IsDir() {
			return fspath.MakeAbsolute(baseDir, path), true
		}
	}
	if !filepath.IsAbs(path) {
		suffix := filepath.Join("/", path) // joining to "/" removes leading ".." segments
		candidates := slices.DeleteFunc(slices.Clone(getFileIndex()[filepath.Base(path)]), func(absPath string) bool { return !strings.HasSuffix(absPath, suffix) })
		if len(candidates) == 1 {
			return candidates[0], true
		}
	}
	return fspath.MakeAbsolute(baseDirs[0], path), false
}

// indexFilesByName maps the base names of findings to the project's files.
func indexFilesByName(ctx context.Context, root string, findings []diagnostics.Diagnostic) map[string][]string {
	baseNames, pathsByName := map[string]bool{}, map[string][]string{}
	for _, f := range findings {
		baseNames[filepath.Base(f.Path)] = true
	}
	for _, relPath := range walk.ListFiles(ctx, root, math.MaxInt, func(name string) bool { return baseNames[name] }) {
		pathsByName[filepath.Base(relPath)] = append(pathsByName[filepath.Base(relPath)], filepath.Join(root, relPath))
	}
	return pathsByName
}
