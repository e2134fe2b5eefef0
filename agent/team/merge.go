package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/git"
)

type mergeResult struct {
	checkResult
	conflicts []string
}

// submitChanges commits and merges the worker's changes, or returns a
// *reworkError. If isLastAttempt, it merges without the quarantined changes.
func (w *worker) submitChanges(ctx context.Context, isLastAttempt bool) error {
	if err := w.detachNestedRepositories(ctx); err != nil {
		return err
	}
	changes, err := w.commitChanges(ctx)
	if err == nil {
		err = w.quarantineChanges(ctx, changes.unownedPaths)
	}
	reworkErr, isRework := errors.AsType[*reworkError](err)
	if err != nil && !isRework {
		return err
	}
	if reworkErr = joinReworkErrors(reworkErr, w.checkExcludedFiles(changes.excludedPaths)); reworkErr != nil && !isLastAttempt {
		return reworkErr
	}
	if names := w.listUnresolvedConflicts(); len(names) > 0 {
		return newConflictError(names)
	}
	if err := w.updateState(func(*runState) { w.task.Stage = event.TaskMerging }); err != nil {
		return err
	}
	if w.agent != nil && len(w.agent.ListSteering()) > 0 {
		return &reworkError{"you sent it a message", "The user sent a message."}
	}
	w.emitTaskEvent(event.Activity{Label: "In the merge queue"})
	integrationTip, err := w.mergeChanges(ctx, changes)
	if reworkErr, isRework := errors.AsType[*reworkError](err); isRework {
		if len(changes.excludedPaths) > 0 {
			reworkErr.feedback += "\n\nThe merge did not include these files, which git ignores: " + formatPaths(changes.excludedPaths, 30)
		}
		conflicts, rebaseErr := w.rebaseWorktree(ctx, integrationTip, changes.commit)
		if rebaseErr != nil {
			return rebaseErr
		} else if len(conflicts) > 0 {
			return newConflictError(conflicts)
		}
	}
	return err
}

func newConflictError(names []string) *reworkError {
	return &reworkError{"its changes conflict with the integration branch in " + formatNames(names), fmt.Sprintf(
		"Your changes conflict with newly merged work, which is now in your worktree. Resolve the conflict in: %s.\n"+
			"Keep both sides' intent, and leave no <<<<<<< marker.", strings.Join(names, ", "))}
}

// mergeChanges advances the integration branch unless changes add a failure. It
// returns the tip that they were merged onto.
func (w *worker) mergeChanges(ctx context.Context, changes changeSet) (integrationTip string, err error) {
	releaseLock, err := w.mergeQueue.Acquire(ctx)
	if err != nil {
		return "", err
	}
	defer releaseLock()
	w.emitTaskEvent(event.Activity{Label: "Merging"})
	if integrationTip, err = w.getIntegrationTip(ctx); err != nil {
		return "", err
	}
	if len(changes.ownedPaths) == 0 && !w.task.RequiresPassingCheck {
		return integrationTip, w.acceptUnchangedTask(ctx, integrationTip, changes)
	}
	if w.task.RequiresPassingCheck {
		w.removeScratchWorktree() // check in a new worktree, as getFinalCheckResult does
	}
	merge, err := w.tryMerge(ctx, w.emitTaskEvent, integrationTip, changes.commit, git.CommitSpec{Message: w.formatCommitMessage(), Parents: []string{integrationTip}})
	if setupErr, ok := errors.AsType[*setupError](err); ok {
		return integrationTip, &reworkError{"setup fails after its merge", "With your work merged, " + setupErr.Error()}
	}
	if err == nil {
		err = w.scratchWorktree.rejectSparseFiles(ctx, changes.ownedPaths)
	}
	if err == nil {
		err = w.validateMerge(ctx, integrationTip, merge, changes)
	}
	if err == nil {
		err = w.updateState(func(*runState) { w.task.BranchCommit, w.task.MergedCommit = changes.commit, merge.Commit })
	}
	if err == nil {
		err = w.repo.FastForward(ctx, w.state.IntegrationBranch, integrationTip, merge.Commit)
	}
	if err != nil {
		return integrationTip, err
	}
	defer w.wakeScheduler()
	return integrationTip, w.updateState(func(s *runState) { w.task.Stage, s.LastCheck = event.TaskDone, merge.checkResult })
}

// acceptUnchangedTask completes a task with no changes, provided that its files
// exist, are not placeholders, and appear in no failure of the check.
func (w *worker) acceptUnchangedTask(ctx context.Context, integrationTip string, changes changeSet) error {
	const prefix = "You changed none of your files. "
	trackedPaths, err := w.worktree.Run(ctx, nil, "ls-tree", "-r", "-z", "--name-only", changes.commit)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(strings.Split(strings.TrimSuffix(trackedPaths, "\x00"), "\x00"), func(name string) bool { return matchAnyPattern(w.task.OwnedPatterns, name) }) {
		return &reworkError{"it wrote none of its files", prefix + "None of them exists yet. Do the task."}
	}
	if name := getPlaceholderPath(w.task.OwnedPatterns); isPlaceholder(w.worktree.plan, w.worktree.Root, name) {
		return &reworkError{name + " is still its placeholder", prefix + name + " is still a placeholder. Do the task."}
	}
	result, err := w.getCheckResult(ctx, w.emitTaskEvent, integrationTip)
	if err != nil {
		return err
	}
	if ownedFailures := findNewFailures(nil, result.FailureFingerprints, func(failure string) bool { return !mentionsFile(failure, w.task.OwnedPatterns) }); len(ownedFailures) > 0 {
		return &reworkError{"it changed nothing, and the check fails: " + result.quoteFailure(ownedFailures), prefix + "The check fails in them:\n" + result.Output}
	}
	w.emitWarning("%s finished without changing a file.", w.task.Name)
	return w.updateState(func(*runState) { w.task.Stage, w.task.BranchCommit = event.TaskDone, changes.commit })
}

// validateMerge returns a *reworkError if merge conflicts or adds a failure.
// Existing failures are tolerated, since the final check must pass anyway.
func (w *worker) validateMerge(ctx context.Context, integrationTip string, merge mergeResult, changes changeSet) error {
	const prefix = "Your worktree now includes the integration branch, and the check fails"
	failureErr := &reworkError{"the check fails after its merge: " + merge.quoteFailure(merge.FailureFingerprints), prefix + ". Fix that. The check printed:\n" + merge.Output}
	switch {
	case len(merge.conflicts) > 0:
		return newConflictError(merge.conflicts)
	case merge.HasPassed:
		return nil
	case w.task.RequiresPassingCheck:
		return failureErr
	}
	baseline, err := w.getCheckResult(ctx, w.emitTaskEvent, integrationTip)
	switch newFailures := findNewFailures(baseline.FailureFingerprints, merge.FailureFingerprints, w.newPendingFailureFilter(changes.ownedPaths)); {
	case err != nil:
		return err
	case baseline.HasPassed:
		return failureErr
	case len(newFailures) > 0:
		return &reworkError{"its merge adds a failure: " + merge.quoteFailure(newFailures), fmt.Sprintf(
			"%s. It failed before too, so fix only what is new (# stands for a number):\n%s\n\nThe check printed:\n%s",
			prefix, strings.Join(newFailures[:min(len(newFailures), 30)], "\n"), merge.Output)}
	case baseline.isPartial || merge.isPartial:
		w.emitWarning("The check fails before and after the merge of %s, and its output is too incomplete to compare. The final check must pass.", w.task.Name)
	default:
		w.emitTaskEvent(event.Notice{Text: "The check does not pass yet, but its output shows no new failure."})
	}
	return nil
}

// newPendingFailureFilter returns a predicate for failures that mention a file
// of another unmerged task and none of changedPaths.
func (w *worker) newPendingFailureFilter(changedPaths []string) func(failure string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	var pendingPatterns []string
	for _, task := range w.state.Tasks {
		if task != w.task && task.Stage != event.TaskDone {
			pendingPatterns = append(pendingPatterns, task.OwnedPatterns...)
		}
	}
	return func(failure string) bool {
		return mentionsFile(failure, pendingPatterns) && !mentionsFile(failure, changedPaths)
	}
}

func (r *Run) tryMerge(ctx context.Context, emit func(event.Event), baseCommit, commit string, spec git.CommitSpec) (result mergeResult, err error) {
	if err := r.checkOutScratchWorktree(ctx, baseCommit); err != nil {
		return result, err
	}
	commit, result.conflicts, err = r.scratchWorktree.Merge(ctx, commit, spec)
	if err != nil || len(result.conflicts) > 0 {
		return result, err
	}
	commit, err = r.scratchWorktree.commitLockfiles(ctx, emit, commit, spec, nil)
	if err == nil {
		err = r.scratchWorktree.SetTip(ctx, "", commit)
	}
	if err == nil {
		result.checkResult, err = r.scratchWorktree.runCheck(ctx, emit, commit)
	}
	return result, err
}

func (w *worker) formatCommitMessage() string {
	task := w.copyTask()
	subject, _, _ := strings.Cut(strings.TrimSpace(task.Description), "\n")
	subject, _, _ = strings.Cut(subject, ". ")
	subject = strings.TrimRight(task.Name+": "+subject, ".: ")
	if runes := []rune(subject); len(runes) > 72 {
		subject = string(runes[:71]) + "…"
	}
	return subject + "\n\n" + task.Report
}
