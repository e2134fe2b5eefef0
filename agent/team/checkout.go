package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/textfmt"
	"gantry/tools/walk"
)

const maxMissingPaths = 40

// openCheckout opens the repository, if any, and loads the submodules of HEAD.
func (r *Run) openCheckout(ctx context.Context) error {
	if err := r.openRepository(ctx, false); errors.Is(err, git.ErrNotRepository) {
		return nil
	} else if err != nil {
		return err
	}
	return r.repo.LoadSubmodules(ctx, "")
}

// listLocalFiles lists uncommitted files; without a repository, all files.
func (r *Run) listLocalFiles(ctx context.Context) (git.LocalFiles, error) {
	const maxFileCount = 100_000
	if r.repo.Repo == nil {
		return git.LocalFiles{UntrackedPaths: walk.ListFiles(ctx, r.getProjectRoot(), maxFileCount, nil)}, ctx.Err()
	}
	return r.repo.ListLocalFiles(ctx)
}

// warnAboutCheckout emits and returns warnings about what could block landing.
func (r *Run) warnAboutCheckout(ctx context.Context, tasks []Task) ([]string, error) {
	overlapWarning, err := r.describeUncommittedOverlap(ctx, tasks)
	warnings := slices.DeleteFunc([]string{overlapWarning, r.describeEmptySubmodules()}, func(text string) bool { return text == "" })
	for _, warning := range warnings {
		r.emitWarningOnce(warning)
	}
	return warnings, err
}

func (r *Run) describeUncommittedOverlap(ctx context.Context, tasks []Task) (string, error) {
	localFiles, err := r.listLocalFiles(ctx)
	if err != nil {
		return "", err
	}
	var patterns []string
	for _, task := range tasks {
		patterns = append(patterns, task.OwnedPatterns...)
	}
	names := slices.Concat(localFiles.ModifiedPaths, localFiles.UntrackedPaths)
	// Expand only ignored paths that contain a pattern: others can be huge.
	ignoredPaths := slices.DeleteFunc(localFiles.IgnoredPaths, func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return fspath.IsWithin(pattern, strings.TrimSuffix(name, "/")) })
	})
	if len(ignoredPaths) > 0 {
		files, errExpand := expandIgnoredPaths(ctx, r.repo.Root, ignoredPaths, patterns)
		declaredPaths, errSelect := selectDeclaredFiles(ctx, r.repo.Repo, files, patterns)
		if err := errors.Join(errExpand, errSelect); err != nil {
			return "", err
		}
		names = append(names, declaredPaths...)
	}
	slices.Sort(names)
	var entries []string
	for _, name := range slices.Compact(names) {
		if i := slices.IndexFunc(tasks, func(task Task) bool { return matchAnyPattern(task.OwnedPatterns, name) }); i >= 0 && r.repo.Submodules.FindContainingSubmodule(name) == "" {
			entries = append(entries, fmt.Sprintf("%s (task %s)", quotePath(name), tasks[i].Name))
		}
	}
	if len(entries) == 0 {
		return "", nil
	}
	return fmt.Sprintf("Tasks own files with uncommitted content in your checkout: %s. Workers do not see that content, "+
		"and the result cannot land while it would be overwritten. Commit it or move it away first.", formatNames(entries)), nil
}

// describeMissingFiles tells the agent which paths its worktree lacks.
func (w *worker) describeMissingFiles(ctx context.Context) string {
	localFiles, err := w.listLocalFiles(ctx)
	if err != nil {
		return "Only committed files are in your worktree. The others could not be listed: " + err.Error()
	}
	var lines []string
	addLine := func(label string, names []string) {
		if len(names) > 0 {
			lines = append(lines, "- "+label+": "+formatPaths(names, maxMissingPaths))
		}
	}
	addLine("Ignored by git, and absent here", w.selectMissingPaths(localFiles.IgnoredPaths))
	addLine("Untracked, and absent here", w.selectMissingPaths(collapseDirectories(w.worktree.Root, localFiles.UntrackedPaths)))
	addLine("Changed but not committed, so you have the committed version", localFiles.ModifiedPaths)
	addLine("Submodules that are not initialized, and empty here", w.repo.Submodules.ListUnavailablePaths())
	addLine("Git LFS files that are only pointers here", w.worktree.missingLFSFiles)
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\nThe check runs without these too. If your task needs one, say so in your report, and do not commit a substitute."
}

// selectMissingPaths returns the names that the worktree lacks, with deeply
// nested and generated paths last.
func (w *worker) selectMissingPaths(names []string) []string {
	ranksByPath := map[string]int{}
	names = slices.DeleteFunc(names, func(name string) bool { return fspath.Exists(filepath.Join(w.worktree.Root, name)) })
	for _, name := range names {
		const generatedRank = 1000
		trimmedName, isDirectory := strings.CutSuffix(name, "/")
		ranksByPath[name] = strings.Count(trimmedName, "/")
		if getFileOrigin(trimmedName) == generatedOrigin || isDirectory && getDirectoryOrigin(w.getProjectRoot(), trimmedName) == generatedOrigin {
			ranksByPath[name] += generatedRank
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ranksByPath[a], ranksByPath[b]) })
	return names
}

// collapseDirectories replaces each of the sorted names with its outermost
// ancestor that does not exist under root, and removes duplicates.
func collapseDirectories(root string, names []string) (collapsedPaths []string) {
	for _, name := range names {
		if pathCount := len(collapsedPaths); pathCount > 0 && strings.HasSuffix(collapsedPaths[pathCount-1], "/") && strings.HasPrefix(name, collapsedPaths[pathCount-1]) {
			continue
		}
		prefix := ""
		for segment := range strings.SplitAfterSeq(name, "/") {
			prefix += segment
			if !fspath.Exists(filepath.Join(root, prefix)) {
				break
			}
		}
		collapsedPaths = append(collapsedPaths, prefix)
	}
	return collapsedPaths
}

// formatPaths joins the first maxPathCount names, and appends the count of the others.
func formatPaths(names []string, maxPathCount int) string {
	quotedNames := slices.Clone(names)
	for i, name := range quotedNames[:min(len(quotedNames), maxPathCount)] {
		quotedNames[i] = quotePath(name)
	}
	return textfmt.FormatList(quotedNames, maxPathCount)
}

func quotePath(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r == ',' || !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// checkWritable fails if name is in a submodule. The error omits the name.
func (r *Run) checkWritable(name string) error {
	if submodule := r.repo.Submodules.FindContainingSubmodule(name); submodule != "" {
		return fmt.Errorf("is in the submodule %s, which is a separate repository that a team cannot commit to", submodule)
	}
	return nil
}

// describeEmptySubmodules returns a warning if a submodule is empty, or "".
func (r *Run) describeEmptySubmodules() string {
	names := r.repo.Submodules.ListUnavailablePaths()
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("These submodules are not initialized or lack the pinned commit, so they are empty in the team's worktrees: %s. "+
		"If the check needs them, run `git submodule update --init --recursive` in your checkout.", formatPaths(names, 8))
}
