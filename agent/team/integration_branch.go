package team

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gantry/agent/event"
	"gantry/tools/git"
)

func (r *Run) getTaskBranch(taskName string) string {
	return "gantry/" + r.state.ID + "/task/" + taskName
}

// isNewRepository reports whether the run started without a commit. If so, the
// integration branch is the user's branch.
func (r *Run) isNewRepository() bool { return r.state.BaseCommit == "" }

func (r *Run) openRepository(ctx context.Context, shouldCreate bool) (err error) {
	r.repo.Repo, err = git.Open(r.getProjectRoot())
	if shouldCreate && errors.Is(err, git.ErrNotRepository) {
		r.repo.Repo, err = git.InitRepo(context.WithoutCancel(ctx), r.getProjectRoot())
	}
	if err == nil {
		r.repo.IsTrusted, r.repo.SecretEnv = r.Runtime.Settings.IsTrusted, r.Runtime.ListAPIKeyVariables()
	}
	return err
}

// commitScaffold creates the integration branch from the approved draft.
func (r *Run) commitScaffold(ctx context.Context) error {
	if err := r.openRepository(ctx, true); err != nil {
		return err
	}
	if r.state.ScaffoldCommit == "" {
		if err := r.chooseIntegrationBranch(ctx); err != nil {
			return err
		}
		// The user may have edited the plan or the checkout during approval.
		if err := r.repo.LoadSubmodules(ctx, ""); err != nil {
			return err
		}
		if _, err := r.warnAboutCheckout(ctx, r.state.Plan.Tasks); err != nil {
			return err
		}
		commit, err := r.commitDraft(ctx)
		if setupErr, ok := errors.AsType[*setupError](err); ok && ctx.Err() == nil {
			// The plan or the manifest must change, which requires a new approval.
			return errors.Join(fmt.Errorf("%w\nFix the plan or the scaffold in %s", setupErr, r.getRunPath(draftDir)), r.updateState(func(s *runState) { s.Phase = event.TeamApproving }))
		} else if err != nil {
			return err
		}
		if err := r.updateState(func(s *runState) { s.ScaffoldCommit = commit }); err != nil {
			return err
		}
	}
	isCommitted, err := r.repo.BranchContains(ctx, r.state.IntegrationBranch, r.state.ScaffoldCommit)
	if err == nil && !isCommitted {
		err = r.repo.FastForward(ctx, r.state.IntegrationBranch, "", r.state.ScaffoldCommit)
	}
	if err != nil {
		return err
	}
	r.emitNotice("Committed the plan and the scaffold to %s.", r.state.IntegrationBranch)
	err = r.updateState(func(s *runState) {
		for _, task := range s.Plan.Tasks {
			s.Tasks = append(s.Tasks, newTaskState(task))
		}
		s.Phase = event.TeamBuilding
	})
	if err != nil {
		return err
	}
	return r.requestCheckRules(ctx)
}

// chooseIntegrationBranch stores BaseCommit, UserBranch and IntegrationBranch,
// and warns about uncommitted files.
func (r *Run) chooseIntegrationBranch(ctx context.Context) error {
	baseCommit, errBase := r.repo.ResolveTip(ctx, "")
	branch, errBranch := r.repo.ReadHeadBranch(ctx)
	mainTip, errMain := r.repo.ResolveTip(ctx, "main")
	localFiles, errChanges := r.repo.ListLocalFiles(ctx)
	if err := errors.Join(errBase, errBranch, errMain, errChanges); err != nil {
		return err
	}
	integrationBranch := "gantry/" + r.state.ID + "/trunk"
	if baseCommit == "" && mainTip == "" {
		branch = "main"
		if r.repo.RenameUnbornBranch(ctx, branch) != nil {
			return errors.New("cannot name the first branch main; check that the repository is writable")
		}
	}
	if baseCommit == "" {
		integrationBranch = branch
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(localFiles.ModifiedPaths, localFiles.UntrackedPaths))))
	if len(names) > 0 {
		r.emitWarning("Your uncommitted changes are excluded from the team's worktrees, and will not be modified: %s.", formatNames(names))
	}
	return r.updateState(func(s *runState) {
		s.BaseCommit, s.UserBranch, s.IntegrationBranch = baseCommit, branch, integrationBranch
	})
}

// commitDraft runs setup on the draft, and commits it with the lockfiles.
func (r *Run) commitDraft(ctx context.Context) (commit string, err error) {
	startCommit, parentCommits := r.state.BaseCommit, []string{r.state.BaseCommit}
	if r.isNewRepository() {
		if startCommit, err = r.repo.CreateEmptyCommit(ctx); err != nil {
			return "", err
		}
		parentCommits = nil
	}
	if err := r.checkOutScratchWorktree(ctx, startCommit); err != nil {
		return "", err
	}
	draft, err := r.readDraft()
	if err != nil {
		return "", err
	}
	names, err := r.writeDraftFiles(ctx, r.scratchWorktree, startCommit, draft)
	if err != nil {
		return "", err
	}
	message := "Add the plan and the scaffold\n\n" + r.state.Goal
	commit, err = r.scratchWorktree.CreateCommit(ctx, git.CommitSpec{Message: message, Parents: parentCommits, BaseCommit: startCommit, Paths: names})
	if err != nil {
		return "", err
	}
	return r.scratchWorktree.commitLockfiles(ctx, r.Emit, commit, git.CommitSpec{Message: message, Parents: parentCommits}, names)
}

func (r *Run) getIntegrationTip(ctx context.Context) (string, error) {
	tipCommit, err := r.repo.ResolveTip(ctx, r.state.IntegrationBranch)
	if err == nil && tipCommit == "" {
		err = fmt.Errorf("the integration branch %s no longer exists; start a new team", r.state.IntegrationBranch)
	}
	return tipCommit, err
}

// resumeTasks marks the tasks that merged as done, and the others as waiting.
func (r *Run) resumeTasks(ctx context.Context) error {
	if err := errors.Join(r.openRepository(ctx, false), r.checkPlanCommands(r.state.Plan)); err != nil || r.state.Phase == event.TeamLanding {
		return err
	}
	if err := r.repo.LoadSubmodules(ctx, r.state.IntegrationBranch); err != nil {
		return err
	}
	var tasks []Task
	for _, task := range r.state.Tasks {
		tasks = append(tasks, Task{Name: task.Name, OwnedPatterns: task.listOwnedPatterns()})
		isMerged, err := r.repo.BranchContains(ctx, r.state.IntegrationBranch, task.MergedCommit)
		if err != nil {
			return err
		}
		r.mu.Lock()
		if isMerged || task.Stage == event.TaskDone {
			task.Stage = event.TaskDone
		} else {
			task.Stage, task.MergedCommit = event.TaskWaiting, ""
		}
		r.mu.Unlock()
		r.emitTaskHistory(task.Name)
		if task.Stage == event.TaskDone {
			r.removeTaskWorktree(ctx, task)
		}
	}
	err := r.updateState(func(s *runState) {
		if !s.LastCheck.HasPassed {
			s.LastCheck = checkResult{} // rerun the check: the user may have fixed the cause, such as a missing submodule
		}
	})
	if err == nil {
		_, err = r.warnAboutCheckout(ctx, tasks)
	}
	if err != nil {
		return err
	}
	return r.requestCheckRules(ctx)
}
