package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/tools/patch"
)

func (r *Run) scheduleTasks(ctx context.Context) error {
	var workerGroup sync.WaitGroup
	defer workerGroup.Wait()
	for {
		r.mu.Lock()
		activeCount := 0
		for _, task := range r.state.Tasks {
			if task.worker != nil {
				activeCount++
			}
		}
		stopErr := cmp.Or(ctx.Err(), r.stopErr)
		for _, task := range r.state.Tasks {
			if stopErr == nil && activeCount < r.WorkerCount && r.isTaskReady(task) {
				workerGroup.Go(r.startWorker(ctx, task))
				activeCount++
			}
		}
		r.mu.Unlock()
		if activeCount == 0 {
			return stopErr
		}
		<-r.wakeups
	}
}

func (r *Run) wakeScheduler() {
	select {
	case r.wakeups <- struct{}{}:
	default:
	}
}

// findTask returns the task with that name, or nil. The caller must hold r.mu.
func (r *Run) findTask(name string) *taskState {
	if i := slices.IndexFunc(r.state.Tasks, func(task *taskState) bool { return strings.EqualFold(task.Name, name) }); i >= 0 {
		return r.state.Tasks[i]
	}
	return nil
}

func (r *Run) isTaskReady(task *taskState) bool {
	return task.Stage == event.TaskWaiting && task.worker == nil && !slices.ContainsFunc(task.Dependencies, func(name string) bool { return r.findTask(name).Stage != event.TaskDone })
}

// startWorker returns the function that runs task. The caller must hold r.mu.
func (r *Run) startWorker(runCtx context.Context, task *taskState) func() {
	ctx, cancel := context.WithCancel(runCtx)
	w := &worker{Run: r, task: task, cancel: cancel, reportedPaths: map[string]bool{}}
	task.worker, task.Stage, task.StartTime = w, event.TaskRunning, time.Now()
	task.writtenPaths = nil
	r.emitStatusLocked()
	return func() {
		defer r.wakeScheduler()
		defer cancel()
		err := w.runTask(ctx)
		stopErr, _ := errors.AsType[event.StopError](err)
		saveErr := r.updateState(func(*runState) {
			task.Duration += time.Since(task.StartTime)
			task.worker, task.StartTime = nil, time.Time{}
			switch {
			case task.Stage == event.TaskDone:
			case runCtx.Err() != nil:
				task.Stage = event.TaskWaiting
			case stopErr.Outcome == event.CostLimit:
				task.Stage, r.stopErr = event.TaskWaiting, err
			case ctx.Err() != nil:
				task.Stage, task.Cause, task.IsSubmitted = event.TaskFailed, "You stopped it.", false
			default:
				task.Stage, task.Cause, task.stopOutcome = event.TaskFailed, err.Error(), stopErr.Outcome
			}
		})
		if saveErr != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.stopErr = saveErr
		}
	}
}

// SendTaskMessage steers a running task with text, adds text to the initial
// prompt of a waiting task, or retries a failed task with it.
func (r *Run) SendTaskMessage(taskName, text string) (err error) {
	var runningAgent *agent.Agent
	text = strings.TrimSpace(text)
	saveErr := r.updateState(func(*runState) {
		switch task := r.findTask(taskName); {
		case task == nil, task.Stage == event.TaskDone, task.Stage == event.TaskMerging:
			err = fmt.Errorf("%s has finished its work; comment on the result instead", taskName)
		case task.worker != nil && task.worker.agent != nil:
			runningAgent = task.worker.agent
		default:
			task.Note, task.IsSubmitted = strings.TrimSpace(task.Note+"\n"+text), task.IsSubmitted && text == ""
			if task.Stage == event.TaskFailed {
				task.Stage = event.TaskWaiting
			}
		}
	})
	if runningAgent != nil && text != "" {
		runningAgent.Steer(agent.Input{Text: text})
	}
	r.wakeScheduler()
	return errors.Join(err, saveErr)
}

// StopTask cancels the task's worker. The task fails and keeps its changes.
func (r *Run) StopTask(taskName string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if task := r.findTask(taskName); task != nil && task.worker != nil {
		task.worker.cancel()
	}
}

// ResolveStall ends a stall: if shouldLand it opens the review, else it stops.
func (r *Run) ResolveStall(shouldLand bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isStalled {
		r.isStalled = false
		select {
		case r.stallDecisions <- shouldLand:
		default:
		}
	}
}

// LoadTaskChanges returns the task's current diff.
func (r *Run) LoadTaskChanges(ctx context.Context, taskName string) ([]patch.File, error) {
	r.mu.Lock()
	mergedCommit := ""
	if task := r.findTask(taskName); task != nil && task.Stage == event.TaskDone {
		mergedCommit = task.MergedCommit
	}
	r.mu.Unlock()
	if mergedCommit != "" {
		return r.repo.DiffCommits(ctx, mergedCommit+"^", mergedCommit)
	}
	repo, err := r.repo.OpenWorktree(r.getRunPath(worktreesDir, taskName))
	if err != nil {
		return nil, nil // the task has not started, or changed nothing
	}
	mergeBase, err := repo.FindMergeBase(ctx, "HEAD", "refs/heads/"+r.state.IntegrationBranch)
	if err != nil {
		return nil, err
	}
	comparison, err := repo.CompareRevision(ctx, mergeBase)
	return comparison.Files, err
}
