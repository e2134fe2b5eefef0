package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gantry/tools/patch"
)

// MaxFileBytes is the size in bytes above which a file is not compared by lines.
const MaxFileBytes = 16 << 20

// Change is the difference of one file between HEAD and the working tree,
// composed of Staged and Unstaged. FirstDiffLines selects the staged lines.
type Change struct {
	patch.CompositeDiff
	Staged   *patch.File // from HEAD to the index; nil if equal
	Unstaged *patch.File // from the index to the working tree; nil if equal
}

// ListChanges returns the staged, unstaged, untracked and conflicted files,
// sorted by path. If paths is not empty, only files within them are listed.
func (r *Repo) ListChanges(ctx context.Context, paths ...string) ([]Change, error) {
	git := r.newRunner(ctx)
	changes, err := git.listChanges(paths)
	if errors.Is(err, patch.ErrMismatch) { // the index changed between the two diffs
		return git.listChanges(paths)
	}
	return changes, err
}

func (r *runner) listChanges(paths []string) ([]Change, error) {
	var stagedFiles, unstagedFiles []patch.File
	var group errgroup.Group
	group.Go(func() (err error) {
		unstagedFiles, err = r.diffWorkingTree(paths, "diff-files", "-0")
		return err
	})
	supplementalState := r.loadSupplementalFiles(&group, paths)
	headCommit, err := r.resolveHead()
	if err == nil {
		stagedFiles, err = r.runDiff(paths, "diff-index", "--cached", "-M", "--ita-invisible-in-index", headCommit)
	}
	if err := cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	conflictDiffs, err := r.diffConflicts(headCommit, supplementalState.unmergedPaths)
	if err != nil {
		return nil, err
	}
	return composeChanges(stagedFiles, slices.Concat(markDirtySubmodules(unstagedFiles, supplementalState.dirtySubmodules), supplementalState.untrackedFiles, conflictDiffs))
}

func (r *runner) diffConflicts(headCommit string, paths []string) ([]patch.File, error) {
	var conflictDiffs []patch.File
	for batch := range slices.Chunk(paths, 200) {
		files, err := r.runDiff(batch, "diff-index", headCommit)
		if err != nil {
			return nil, err
		}
		for _, path := range batch {
			file := patch.File{Path: path}
			if i := slices.IndexFunc(files, func(f patch.File) bool { return f.Path == path }); i >= 0 {
				file = files[i]
			}
			file.Status = patch.Conflicted
			conflictDiffs = append(conflictDiffs, file)
		}
	}
	return conflictDiffs, nil
}

func composeChanges(stagedFiles, unstagedFiles []patch.File) ([]Change, error) {
	changes := make([]Change, len(stagedFiles), len(stagedFiles)+len(unstagedFiles))
	indexByPath := make(map[string]int, len(stagedFiles))
	for i := range stagedFiles {
		allLines := stagedFiles[i].SelectLines(func(patch.NumberedLine) bool { return true })
		changes[i] = Change{File: stagedFiles[i], FirstDiffLines: allLines, Staged: &stagedFiles[i]}
		indexByPath[stagedFiles[i].Path] = i
	}
	for i := range unstagedFiles {
		stagedIndex, isStaged := indexByPath[unstagedFiles[i].Path]
		if !isStaged {
			changes = append(changes, Change{File: unstagedFiles[i], Unstaged: &unstagedFiles[i]})
			continue
		}
		composedDiff, err := patch.ComposeDiffs(stagedFiles[stagedIndex], unstagedFiles[i])
		if err != nil {
			return nil, err
		}
		changes[stagedIndex].CompositeDiff, changes[stagedIndex].Unstaged = composedDiff, &unstagedFiles[i]
	}
	slices.SortFunc(changes, comparePaths)
	return changes, nil
}

func comparePaths(a, b Change) int { return strings.Compare(a.Path, b.Path) }

// Comparison is the diff from a revision to the working tree or a revision.
type Comparison struct {
	BaseCommit string // the commit on the old side
	IsRange    bool   // if true, the new side is a commit; if false, the working tree
	Files      []patch.File
}

// CompareRevision compares revision with the working tree, including untracked
// files. A range, "A..B" or "A...B", compares two commits as git diff does.
func (r *Repo) CompareRevision(ctx context.Context, revision string, paths ...string) (Comparison, error) {
	git := r.newRunner(ctx)
	if strings.Contains(revision, "..") {
		return git.compareRange(revision, paths)
	}
	var trackedFiles []patch.File
	var group errgroup.Group
	supplementalState := git.loadSupplementalFiles(&group, paths)
	baseCommit, err := git.resolveCommit(revision)
	if err != nil && revision == "HEAD" { // the branch may be unborn
		baseCommit, err = git.resolveHead()
	}
	if err == nil {
		trackedFiles, err = git.diffWorkingTree(paths, "diff-index", "-M", baseCommit)
	}
	if err := cmp.Or(err, group.Wait()); err != nil {
		return Comparison{}, err
	}
	result := Comparison{BaseCommit: baseCommit}
	changes, err := composeChanges(markDirtySubmodules(trackedFiles, supplementalState.dirtySubmodules), supplementalState.untrackedFiles)
	for _, change := range changes {
		if _, found := slices.BinarySearch(supplementalState.unmergedPaths, change.Path); found {
			change.Status = patch.Conflicted
		}
		result.Files = append(result.Files, change.File)
	}
	return result, err
}

func (r *runner) compareRange(revisionRange string, paths []string) (Comparison, error) {
	fromRevision, toRevision, _ := strings.Cut(revisionRange, "..")
	toRevision, shouldUseMergeBase := strings.CutPrefix(toRevision, ".")
	baseCommit, baseErr := r.resolveCommit(cmp.Or(fromRevision, "HEAD"))
	tipCommit, tipErr := r.resolveCommit(cmp.Or(toRevision, "HEAD"))
	err := cmp.Or(baseErr, tipErr)
	if err == nil && shouldUseMergeBase {
		if baseCommit, err = r.readLine("merge-base", baseCommit, tipCommit); isExitCodeOne(err) {
			err = fmt.Errorf("the revisions in %q have no common ancestor", revisionRange)
		}
	}
	if err != nil {
		return Comparison{}, err
	}
	files, err := r.runDiff(paths, "diff-tree", "-r", "-M", baseCommit, tipCommit)
	return Comparison{baseCommit, true, files}, err
}

// resolveCommit returns revision's commit ID, which is safe as an argument.
func (r *runner) resolveCommit(revision string) (string, error) {
	unknownErr := fmt.Errorf("%q is not a commit; specify a branch, a tag or a commit ID", revision)
	if strings.HasPrefix(revision, "-") || strings.HasPrefix(revision, "^") || strings.ContainsAny(revision, ":\x00") {
		return "", unknownErr
	}
	id, err := r.readLine("rev-parse", "--quiet", "--verify", revision+"^{commit}")
	if isExitCodeOne(err) {
		return "", unknownErr
	}
	return id, err
}

// resolveHead returns HEAD's commit, or the empty tree on an unborn branch.
func (r *runner) resolveHead() (string, error) {
	id, err := r.readLine("rev-parse", "--quiet", "--verify", "HEAD")
	if !isExitCodeOne(err) {
		return id, err
	}
	// This fails if the branch is corrupt rather than unborn.
	if _, err := r.runCommand("symbolic-ref", "HEAD"); err != nil {
		return "", err
	}
	return r.resolveOrEmptyTree("")
}

// runDiff runs a git diff command on paths and parses the patch. It omits
// conflicts and uncommitted changes in submodules; see findDirtySubmodules.
func (r *runner) runDiff(paths []string, command string, args ...string) ([]patch.File, error) {
	limitedRunner := r.withOptions("-c", fmt.Sprint("core.bigFileThreshold=", MaxFileBytes))
	output, err := limitedRunner.runCommand(slices.Concat([]string{
		command, "--patch", "--full-index", "--no-ext-diff", "--no-textconv", "--no-color",
		"--ignore-submodules=dirty", "--submodule=short", "--diff-filter=u",
	}, args, []string{"--"}, paths)...)
	if err != nil {
		return nil, err
	}
	files, err := patch.Parse(output)
	for i := range files {
		if f := &files[i]; f.IsBinary { // git reports every file above the threshold as binary
			info, err := os.Lstat(filepath.Join(r.Root, f.Path))
			f.IsLarge = err == nil && info.Size() > MaxFileBytes
			f.IsBinary = !f.IsLarge
		}
	}
	return files, err
}

func (r *runner) resolveOrEmptyTree(commit string) (string, error) {
	if commit != "" {
		return commit, nil
	}
	return r.readLine("hash-object", "-t", "tree", "--stdin")
}

// DiffCommits compares two commit IDs. An empty fromCommit means the empty tree.
func (r *Repo) DiffCommits(ctx context.Context, fromCommit, toCommit string) ([]patch.File, error) {
	git := r.newRunner(ctx)
	fromCommit, err := git.resolveOrEmptyTree(fromCommit)
	if err != nil {
		return nil, err
	}
	return git.runDiff(nil, "diff-tree", "-r", "-M", fromCommit, toCommit)
}
