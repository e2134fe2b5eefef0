package team

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/fspath"
	"gantry/tools/git"
)

func (w *worker) openWorktree(ctx context.Context) error {
	name := w.task.Name
	w.emitTaskEvent(event.Activity{Label: "Creating its worktree"})
	integrationTip, err := w.getIntegrationTip(ctx)
	if err != nil {
		return err
	}
	tree, openErr := w.repo.Open(w.getRunPath(worktreesDir, name))
	w.artifacts, err = readVersionedJSON[setupArtifacts](w.getRunPath(artifactsDir, name+".json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Without an artifacts record, the worktree is incomplete and can be replaced.
	isReady := openErr == nil && err == nil
	startCommit, err := w.repo.ResolveTip(ctx, w.getTaskBranch(name))
	baseCommit := integrationTip
	if err == nil && startCommit != "" {
		baseCommit, err = w.repo.FindMergeBase(ctx, startCommit, integrationTip)
	}
	if err != nil {
		return err
	}
	if isReady {
		w.worktree, w.baseCommit = w.newRunWorktree(tree), baseCommit
		return tree.AddSubmodules(ctx, w.repo.Submodules) // the user may have initialized one since the last run
	}
	if startCommit == "" || startCommit == baseCommit {
		startCommit, baseCommit = integrationTip, integrationTip
	}
	return w.createWorktree(ctx, startCommit, baseCommit)
}

func (w *worker) createWorktree(ctx context.Context, startCommit, baseCommit string) error {
	name := w.task.Name
	os.Remove(w.getRunPath(artifactsDir, name+".json"))
	tree, err := w.repo.Create(ctx, w.getRunPath(worktreesDir, name), w.getTaskBranch(name), startCommit)
	if err != nil {
		return err
	}
	w.worktree = w.newRunWorktree(tree)
	// Skip patterns with the base ".": mergeChanges checks their changed files.
	if err := w.worktree.rejectSparseFiles(ctx, slices.DeleteFunc(w.copyTask().listOwnedPatterns(), func(pattern string) bool { return getPatternBase(pattern) == "." })); err != nil {
		return err
	}
	w.baseCommit = baseCommit
	err = w.installDependencies(ctx)
	if _, isSetupError := errors.AsType[*setupError](err); isSetupError && startCommit != baseCommit {
		return nil // the task's earlier changes may have broken setup, and the agent can fix them
	} else if err != nil {
		w.baseCommit = "" // makes runTask skip commitChanges, since there are no new changes
		os.Remove(w.getRunPath(artifactsDir, name+".json"))
	}
	return err
}

// installDependencies runs setup, and records the files that it wrote.
func (w *worker) installDependencies(ctx context.Context) error {
	workerPaths, err := w.listAllChangedFiles(ctx)
	if err != nil {
		return err
	}
	workerPaths = w.artifacts.filterChangedPaths(w.worktree.Root, workerPaths)
	setupErr := w.worktree.runSetup(ctx, w.emitTaskEvent)
	changedPaths, err := w.listAllChangedFiles(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	w.artifacts = setupArtifacts{stateVersion, map[string]string{}}
	for _, name := range changedPaths {
		if _, isWorkerPath := slices.BinarySearch(workerPaths, name); !isWorkerPath {
			w.artifacts.StampsByPath[name] = getFileStamp(w.worktree.Root, name)
		}
	}
	if missingPaths := w.worktree.missingLFSFiles; len(missingPaths) > 0 {
		w.emitWarningOnce("These Git LFS files are only pointers in the team's worktrees: " + formatPaths(missingPaths, 8) + ". If the check needs them, run `git lfs pull` in your checkout.")
	}
	return errors.Join(setupErr, writeJSONFile(w.getRunPath(artifactsDir, w.task.Name+".json"), w.artifacts))
}

// listAllChangedFiles returns the sorted paths that differ from baseCommit,
// including ignored files and setup artifacts.
func (w *worker) listAllChangedFiles(ctx context.Context) ([]string, error) {
	changedPaths, errChanged := w.worktree.ListChangedPaths(ctx, w.baseCommit)
	ignoredPaths, errIgnored := listIgnoredFiles(ctx, w.worktree.Repo, w.copyTask())
	return slices.Sorted(slices.Values(slices.Concat(changedPaths, ignoredPaths))), errors.Join(errChanged, errIgnored)
}

// listChanges returns changed paths, except ignored files and setup artifacts.
func (w *worker) listChanges(ctx context.Context) ([]string, error) {
	changedPaths, err := w.worktree.ListChangedPaths(ctx, w.baseCommit)
	return w.artifacts.filterChangedPaths(w.worktree.Root, changedPaths), err
}

// changeSet classifies a worker's changes. commit contains only ownedPaths.
type changeSet struct {
	commit                   string
	ownedPaths, unownedPaths []string
	excludedPaths            []string // ignored files that are not committed
}

func (w *worker) commitChanges(ctx context.Context) (changes changeSet, err error) {
	changedPaths, err := w.listChanges(ctx)
	if err != nil {
		return changes, err
	}
	changes.ownedPaths, changes.excludedPaths, err = w.partitionIgnoredChanges(ctx)
	if err != nil {
		return changes, err
	}
	if len(changes.ownedPaths) > 0 {
		w.emitNotice("Committing files of %s although git ignores them: %s.", w.task.Name, formatPaths(changes.ownedPaths, 8))
	}
	task := w.copyTask()
	for _, name := range changedPaths {
		isInOtherRepository := w.repo.Submodules.FindContainingSubmodule(name) != "" || fspath.Exists(filepath.Join(w.worktree.Root, name, ".git"))
		if _, pathErr := cleanPath(name); pathErr == nil && task.ownsPath(name) && !isInOtherRepository {
			changes.ownedPaths = append(changes.ownedPaths, name)
		} else {
			changes.unownedPaths = append(changes.unownedPaths, name)
		}
	}
	// The branch is always one commit on baseCommit, replacing the agent's commits.
	changes.commit = w.baseCommit
	if len(changes.ownedPaths) > 0 {
		changes.commit, err = w.worktree.CreateCommit(ctx, git.CommitSpec{Message: w.formatCommitMessage(), Parents: []string{w.baseCommit}, BaseCommit: w.baseCommit, Paths: changes.ownedPaths})
	}
	if err != nil {
		return changes, err
	}
	return changes, w.worktree.SetTip(ctx, "", changes.commit)
}

// quarantineChanges moves the changes to unownedPaths out of the worktree. It
// returns a reworkError only once per path, since tests can recreate files.
func (w *worker) quarantineChanges(ctx context.Context, unownedPaths []string) error {
	if len(unownedPaths) == 0 {
		return nil
	}
	dir := w.getRunPath(quarantineDir, w.task.Name, event.NewID())
	if err := w.worktree.MoveFiles(unownedPaths, dir); err != nil {
		return err
	}
	if err := w.worktree.RestoreWithSubmodules(ctx, w.baseCommit, unownedPaths, w.repo.Submodules); err != nil {
		return err
	}
	w.emitWarning("%s changed files that it does not own: %s. Those changes are quarantined in %s", w.task.Name, formatNames(unownedPaths), dir)
	if !slices.ContainsFunc(unownedPaths, func(name string) bool { return !w.reportedPaths[name] }) {
		return nil
	}
	for _, name := range unownedPaths {
		w.reportedPaths[name] = true
	}
	feedback := fmt.Sprintf("You changed files that you do not own, and those changes were reverted: %s.\n"+
		"If the task needs one of them, call request_file and change it again. If they were only build output, just finish.", formatNames(unownedPaths))
	if slices.ContainsFunc(unownedPaths, func(name string) bool { return w.repo.Submodules.FindContainingSubmodule(name) != "" }) {
		feedback += "\nNo task can change a submodule. If yours needs such a change, describe it in your report."
	}
	return &reworkError{"it changed files that it does not own: " + formatNames(unownedPaths), feedback}
}

// rebaseWorktree rebases the worktree's commit onto integrationTip.
func (w *worker) rebaseWorktree(ctx context.Context, integrationTip, commit string) (conflicts []string, err error) {
	if integrationTip == w.baseCommit {
		return nil, nil
	}
	if err := os.Remove(w.getRunPath(artifactsDir, w.task.Name+".json")); err != nil {
		return nil, err
	}
	err = w.worktree.Rebase(ctx, commit, integrationTip, w.formatCommitMessage(), func(names []string) error {
		conflicts = names
		return w.updateState(func(*runState) { w.task.Conflicts = append(w.task.Conflicts, names...) })
	})
	if err == nil {
		w.baseCommit = integrationTip
		err = w.installDependencies(ctx)
	}
	if _, isSetupError := errors.AsType[*setupError](err); isSetupError {
		err = nil // the agent's next turn may fix the setup failure
	}
	return conflicts, err
}

// listUnresolvedConflicts returns the files that still have conflict markers.
func (w *worker) listUnresolvedConflicts() (names []string) {
	for _, name := range w.task.Conflicts {
		data, _ := os.ReadFile(filepath.Join(w.worktree.Root, name)) // a deleted file counts as resolved
		if bytes.Contains(data, []byte("<<<<<<< HEAD")) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// setupArtifacts records the files that setup wrote in a task's worktree,
// except generated ignored ones. While its getFileStamp is unchanged, a file
// does not count as the task's change. It is stored once the worktree is ready.
type setupArtifacts struct {
	Version      int               `json:"version"`
	StampsByPath map[string]string `json:"stamps"`
}

func getFileStamp(root, name string) string {
	info, err := os.Lstat(filepath.Join(root, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "gone"
	} else if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// filterChangedPaths removes the unmodified artifacts from changedPaths.
func (a setupArtifacts) filterChangedPaths(root string, changedPaths []string) []string {
	return slices.DeleteFunc(changedPaths, func(name string) bool {
		stamp, isArtifact := a.StampsByPath[name]
		return isArtifact && stamp == getFileStamp(root, name)
	})
}

// detachNestedRepositories quarantines the .git directory of each repository
// that the worker created, since git does not add a nested repository's files.
func (w *worker) detachNestedRepositories(ctx context.Context) error {
	for {
		changedPaths, err := w.listChanges(ctx)
		var names []string
		for _, name := range changedPaths {
			if strings.HasSuffix(name, "/") { // git lists a nested repository with a trailing slash
				names = append(names, name+".git")
			}
		}
		if err != nil || len(names) == 0 {
			return err
		}
		directory := w.getRunPath(quarantineDir, w.task.Name, event.NewID())
		if err := w.worktree.MoveFiles(names, directory); err != nil {
			return err
		}
		w.emitWarning("%s created a nested git repository, which cannot be committed: %s. That was moved to %s", w.task.Name, formatNames(names), directory)
	}
}
