package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/textfmt"
)

func (r *Run) buildTasks(ctx context.Context) error {
	if err := r.scheduleTasks(ctx); err != nil {
		return err
	}
	unmergedSummary, unmergedErr := r.summarizeUnmergedTasks()
	if unmergedErr != nil {
		stallErr := fmt.Errorf("%w\nThe merged tasks are on the branch %s", unmergedErr, r.state.IntegrationBranch)
		if r.ShouldAutoApprove || !r.Runtime.IsInteractive {
			return stallErr
		} else if shouldLand, err := r.waitWhileStalled(ctx, stallErr); err != nil || !shouldLand {
			return err
		}
	}
	integrationTip, err := r.getIntegrationTip(ctx)
	if err != nil {
		return err
	}
	finalCheck, err := r.getFinalCheckResult(ctx, integrationTip)
	switch {
	case err != nil:
		return err
	case !finalCheck.HasPassed && unmergedErr == nil:
		r.emitNotice("The merged result fails its check, so an integration task may edit any file.")
		return r.addUnrestrictedTask("integration", "Every other task has merged, but the project fails its check. Make it pass. The check printed:\n\n"+finalCheck.Output, true)
	case r.ShouldAutoApprove:
		return r.updateState(func(s *runState) { s.Phase = event.TeamLanding })
	case !r.Runtime.IsInteractive:
		return event.StopError{Outcome: event.Answered, Cause: fmt.Sprintf("The result is on the branch %s, and passes its check.\n`gantry team --continue --yes` lands it.", r.state.IntegrationBranch)}
	}
	return r.reviewResult(ctx, unmergedSummary, finalCheck.HasPassed)
}

// summarizeUnmergedTasks returns the count of unmerged tasks as a sentence, and an
// error that lists them. Both are zero if all tasks merged.
func (r *Run) summarizeUnmergedTasks() (summary string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines, blockedNames []string
	outcome := event.Errored
	for _, task := range r.state.Tasks {
		switch task.Stage {
		case event.TaskDone:
		case event.TaskFailed:
			lines = append(lines, fmt.Sprintf("%s failed: %s", task.Name, task.Cause))
			if task.stopOutcome == event.StepLimit || task.stopOutcome == event.Repetition || task.stopOutcome == event.Truncated {
				outcome = task.stopOutcome
			}
		default:
			blockedNames = append(blockedNames, task.Name)
		}
	}
	unmergedCount := len(lines) + len(blockedNames)
	if unmergedCount == 0 {
		return "", nil
	}
	if len(blockedNames) > 0 {
		lines = append(lines, "Still waiting: "+formatNames(blockedNames))
	}
	summary = fmt.Sprintf("%d of %s did not merge.", unmergedCount, textfmt.FormatCount(len(r.state.Tasks), "task"))
	return summary, event.StopError{Outcome: outcome, Cause: summary + "\n" + strings.Join(lines, "\n")}
}

// waitWhileStalled blocks until a task is retried or ResolveStall is called.
func (r *Run) waitWhileStalled(ctx context.Context, stallErr error) (shouldLand bool, err error) {
	setStalled := func(isStalled bool) (hasReadyTask bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		hasReadyTask = slices.ContainsFunc(r.state.Tasks, r.isTaskReady)
		r.isStalled = isStalled && !hasReadyTask
		r.emitStatusLocked()
		return hasReadyTask
	}
	defer setStalled(false)
	for !setStalled(true) {
		select {
		case <-r.wakeups:
		case <-ctx.Done():
			return false, ctx.Err()
		case shouldLand := <-r.stallDecisions:
			if shouldLand {
				return true, nil
			}
			return false, stallErr
		}
	}
	return false, nil
}

func (r *Run) reviewResult(ctx context.Context, unmergedSummary string, hasPassed bool) error {
	proposal := event.TeamProposal{Title: "Land the result on " + cmp.Or(r.state.UserBranch, "HEAD") + "?", Warning: unmergedSummary, AcceptLabel: "land"}
	if r.isNewRepository() {
		proposal.Title, proposal.AcceptLabel = "The result is on "+r.state.IntegrationBranch+". Finish?", "finish"
	}
	if !hasPassed { // possible only if some tasks did not merge
		proposal.Warning += " The check fails."
	}
	switch answer, err := r.requestDecision(ctx, proposal); {
	case err != nil:
		return err
	case answer.Text != "":
		return r.addUnrestrictedTask("review", "The user has reviewed the team's result. Do what they ask.\n\n"+answer.Text, false)
	case answer.IsAllowed:
		return r.updateState(func(s *runState) { s.Phase = event.TeamLanding })
	case unmergedSummary != "":
		return nil // buildTasks runs again, and waits in waitWhileStalled
	}
	return event.StopError{Outcome: event.Answered, Cause: fmt.Sprintf("The result is on the branch %s, and passes its check.\n%s", r.state.IntegrationBranch, r.formatResumeHint())}
}

// addUnrestrictedTask adds a task that owns all files, so no worker may run.
func (r *Run) addUnrestrictedTask(name, description string, requiresPassingCheck bool) error {
	return r.updateState(func(s *runState) {
		task := newTaskState(Task{Name: name, Description: description, OwnedPatterns: []string{matchAllPattern}})
		task.RequiresPassingCheck = requiresPassingCheck
		for n := 2; r.findTask(task.Name) != nil; n++ {
			task.Name = fmt.Sprint(name, "-", n)
		}
		s.Tasks = append(s.Tasks, task)
	})
}
