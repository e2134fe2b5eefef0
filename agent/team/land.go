package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"gantry/agent/event"
	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/textfmt"
)

// landResult updates the user's branch, and ends the run if all tasks merged.
func (r *Run) landResult(ctx context.Context) error {
	branch := cmp.Or(r.state.UserBranch, "HEAD")
	integrationTip, err := r.repo.ResolveTip(ctx, r.state.IntegrationBranch)
	isChecked := true
	switch checkedCommit := r.state.LastCheck.Commit; {
	case err != nil:
		return err
	case integrationTip == "":
		// The branch is deleted after landing, but the user may also have deleted it.
		if hasLanded, err := r.repo.BranchContains(ctx, r.state.UserBranch, checkedCommit); err != nil || !hasLanded {
			return errors.Join(err, fmt.Errorf("the branch %s was deleted before it landed; restore it with `git branch %[1]s %s`", r.state.IntegrationBranch, checkedCommit))
		}
		isChecked = false
	case integrationTip != checkedCommit: // the branch has unchecked commits
		return errors.Join(r.repo.LoadSubmodules(ctx, r.state.IntegrationBranch), r.updateState(func(s *runState) { s.Phase = event.TeamBuilding }))
	case !r.isNewRepository():
		if isChecked, err = r.fastForwardUserBranch(ctx, integrationTip); err != nil {
			return fmt.Errorf("%w\nThe result is on the branch %s", err, r.state.IntegrationBranch)
		}
	}
	if _, unmergedErr := r.summarizeUnmergedTasks(); unmergedErr != nil {
		return errors.Join(fmt.Errorf("the merged tasks have landed on %s, but %w", branch, unmergedErr), r.updateState(func(s *runState) { s.Phase = event.TeamBuilding }))
	}
	r.removeScratchWorktree()
	if !r.isNewRepository() && git.ReadBranchName(r.getProjectRoot()) != r.state.IntegrationBranch {
		err = r.repo.SetTip(ctx, r.state.IntegrationBranch, "")
	}
	if err := errors.Join(err, r.updateState(func(s *runState) { s.Phase = event.TeamFinished })); err != nil {
		return err
	}
	messageSuffix := ", and the check passes."
	if !isChecked {
		messageSuffix = ". The check passed on the team's result, and was not repeated on " + branch + "."
	}
	lines := []string{fmt.Sprintf("Landed %s on %s%s", textfmt.FormatCount(len(r.state.Tasks), "task"), branch, messageSuffix)}
	if names := listRemainingPlaceholders(r.state.Plan, r.getProjectRoot()); len(names) > 0 {
		lines = append(lines, "These files are still only placeholders: "+formatNames(names))
	}
	if setupCommand := r.state.Plan.SetupCommand; setupCommand != "" {
		lines = append(lines, "To fetch its dependencies here, run: "+setupCommand)
	}
	os.RemoveAll(r.getRunPath(draftDir))
	os.Remove(r.getRunPath(worktreesDir)) // fails harmlessly if a worktree was kept
	os.Remove(r.getRunPath(artifactsDir))
	return event.StopError{Outcome: event.Answered, Cause: strings.Join(append(lines, r.describeRetainedFiles()...), "\n")}
}

// fastForwardUserBranch advances the user's branch to integrationTip, or to a
// checked merge if they diverged. isChecked is false if the branch was ahead.
func (r *Run) fastForwardUserBranch(ctx context.Context, integrationTip string) (isChecked bool, err error) {
	branch := r.state.UserBranch
	manualMergeHint := fmt.Sprintf("run `git merge %s` yourself", r.state.IntegrationBranch)
	if headBranch, err := r.repo.ReadHeadBranch(ctx); err != nil || branch == "" && headBranch != "" {
		return false, errors.Join(err, errors.New("HEAD is no longer detached, so the target of the run no longer exists; "+manualMergeHint))
	}
	userTip, err := r.repo.ResolveTip(ctx, branch)
	if err != nil || userTip == "" {
		return false, errors.Join(err, fmt.Errorf("the branch %s no longer exists", branch))
	}
	switch mergeBase, err := r.repo.FindMergeBase(ctx, userTip, integrationTip); {
	case err != nil, mergeBase == integrationTip:
		return userTip == integrationTip, err
	case mergeBase == userTip:
		return true, r.repo.FastForward(ctx, branch, userTip, integrationTip)
	}
	// The user's commits can pin other submodule commits, so recreate the worktree.
	r.removeScratchWorktree()
	if err := r.repo.LoadSubmodules(ctx, branch); err != nil {
		return false, err
	}
	message := fmt.Sprintf("Merge %s into %s", r.state.IntegrationBranch, cmp.Or(branch, "HEAD"))
	merge, err := r.tryMerge(ctx, r.Emit, userTip, integrationTip, git.CommitSpec{Message: message, Parents: []string{userTip, integrationTip}})
	switch {
	case err != nil:
		return false, err
	case len(merge.conflicts) > 0:
		return false, fmt.Errorf("your new commits on %s conflict with the result in %s; %s", cmp.Or(branch, "HEAD"), formatNames(merge.conflicts), manualMergeHint)
	case !merge.HasPassed && r.state.LastCheck.HasPassed:
		return false, fmt.Errorf("the check fails together with your new commits on %s; %s:\n%s", cmp.Or(branch, "HEAD"), manualMergeHint, textfmt.ExtractLastLines(merge.Output, 15))
	}
	return true, r.repo.FastForward(ctx, branch, userTip, merge.Commit)
}

// removeTaskWorktree deletes a merged task's worktree and branch, unless they
// contain unmerged changes. It first saves the files of listIgnoredFiles.
func (r *Run) removeTaskWorktree(ctx context.Context, task *taskState) {
	ctx, dir := context.WithoutCancel(ctx), r.getRunPath(worktreesDir, task.Name)
	tipCommit, err := r.repo.ResolveTip(ctx, r.getTaskBranch(task.Name))
	if err != nil || tipCommit == "" {
		return
	}
	var unmergedPaths, ignoredPaths []string
	tree, openErr := r.repo.Open(dir)
	if openErr == nil {
		artifacts, _ := readVersionedJSON[setupArtifacts](r.getRunPath(artifactsDir, task.Name+".json")) // on error, setup's files count as the worker's changes
		var errIgnored error
		unmergedPaths, err = tree.ListChangedPaths(ctx, task.BranchCommit)
		ignoredPaths, errIgnored = listIgnoredFiles(ctx, tree.Repo, task)
		unmergedPaths, ignoredPaths = artifacts.filterChangedPaths(dir, unmergedPaths), artifacts.filterChangedPaths(dir, ignoredPaths)
		err = errors.Join(err, errIgnored)
	}
	if err == nil && (len(unmergedPaths) > 0 || tipCommit != task.BranchCommit) {
		r.emitWarning("The worktree of %s contains unmerged changes (%s), so it is kept in %s", task.Name, cmp.Or(formatNames(unmergedPaths), "commits"), dir)
		return
	}
	if err == nil && openErr == nil {
		err = tree.MoveFiles(ignoredPaths, r.getRunPath(ignoredDir, task.Name))
	}
	if err == nil {
		err = r.repo.Remove(ctx, dir)
	}
	if err == nil {
		os.Remove(r.getRunPath(artifactsDir, task.Name+".json"))
		err = r.repo.SetTip(ctx, r.getTaskBranch(task.Name), "")
	}
	if err != nil {
		r.emitWarning("Cannot remove the worktree of %s in %s: %v", task.Name, dir, err)
	}
}

func (r *Run) describeRetainedFiles() (lines []string) {
	if fspath.Exists(r.getRunPath(chatsDir)) {
		lines = append(lines, "The workers' chats are in "+r.getRunPath(chatsDir))
	}
	for _, task := range r.state.Tasks {
		if fspath.Exists(r.getRunPath(worktreesDir, task.Name)) {
			lines = append(lines, fmt.Sprintf("The work on %s is kept on the branch %s, in %s", task.Name, r.getTaskBranch(task.Name), r.getRunPath(worktreesDir, task.Name)))
		}
	}
	if fspath.Exists(r.getRunPath(quarantineDir)) {
		lines = append(lines, "Changes to files that workers did not own are quarantined in "+r.getRunPath(quarantineDir))
	}
	return append(lines, r.describeSavedIgnoredFiles()...)
}
