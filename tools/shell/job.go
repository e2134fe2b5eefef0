package shell

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"gantry/tools/process"
)

const (
	maxRunningJobs  = 64  // Run rejects a Command with Background set when this many jobs are running
	maxRetainedJobs = 256 // an exited job is removed once this many newer jobs have been created
)

// CountRunningJobs returns the number of running jobs. It never blocks.
func (r *Runner) CountRunningJobs() int { return int(r.runningJobCount.Load()) }

// PollJob returns the state of job id and its output since the last call. If
// there is no new output, it waits up to timeout for output or the job's exit.
func (r *Runner) PollJob(ctx context.Context, id int, timeout time.Duration) (Outcome, error) {
	e, err := r.findJob(id)
	if err != nil {
		return Outcome{}, err
	}
	select {
	case <-e.output.outputAvailable:
	case <-e.unregisterDone:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	if process.IsClosed(e.executionDone) {
		<-e.unregisterDone
	}
	var outcome Outcome
	if process.IsClosed(e.unregisterDone) { // check before taking the output, so that a job reported as exited has no unread output
		outcome = r.takeFinalOutcome(e)
	} else {
		outcome = e.takeOutcome()
		outcome.State, outcome.ExitCode = Running, 0
		if e.isStopping() {
			outcome.State = Stopping
		}
	}
	outcome.JobID = id
	return outcome, nil
}

// TerminateJob sends SIGTERM to job id and its descendants, and SIGKILL after
// JobKillGracePeriod. If ctx is done before they exit, the state is Stopping.
func (r *Runner) TerminateJob(ctx context.Context, id int) (Outcome, error) {
	e, err := r.findJob(id)
	if err != nil {
		return Outcome{}, err
	}
	e.beginTermination(Stopped, JobKillGracePeriod)
	for _, phaseDone := range []<-chan struct{}{e.terminationDone, e.unregisterDone} {
		select {
		case <-phaseDone:
		case <-ctx.Done():
		}
	}
	return r.PollJob(ctx, id, 0)
}

// GetJobScript returns the script of job id.
func (r *Runner) GetJobScript(id int) (string, error) {
	e, err := r.findJob(id)
	if err != nil {
		return "", err
	}
	return e.script, nil
}

func (r *Runner) findJob(id int) (*execution, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.jobs[id]; e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("there is no job %d; jobs are terminated when gantry exits, so rerun the command", id)
}

func (r *Runner) addJob(e *execution, isChildrenOnly bool) int {
	e.isChildrenOnly.Store(isChildrenOnly)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastJobID++
	e.jobID = r.lastJobID
	r.jobs[e.jobID] = e
	if process.IsClosed(e.unregisterDone) {
		r.publishExit(e)
	} else {
		r.runningJobCount.Add(1)
	}
	for id, job := range r.jobs {
		if id <= r.lastJobID-maxRetainedJobs && process.IsClosed(job.unregisterDone) {
			job.takeOutcome()
			delete(r.jobs, id)
		}
	}
	return e.jobID
}

// JobExit describes a job that exited or timed out, and that no caller stopped.
type JobExit struct {
	ID      int
	Script  string
	Summary string // the final state, such as "exit 1"
	Output  string // the unread output; set only by TakeUnreportedExits
}

// JobExits returns a channel that receives each JobExit and is closed by Close.
// Values are dropped while maxRetainedJobs of them are buffered.
func (r *Runner) JobExits() <-chan JobExit { return r.jobExits }

// publishExit sends e's JobExit to r.jobExits. The caller must hold r.mu.
func (r *Runner) publishExit(e *execution) {
	if r.isClosed || e.getStatus().State == Stopped {
		return
	}
	select {
	case r.jobExits <- JobExit{ID: e.jobID, Script: e.script, Summary: e.getStatus().Summary()}:
	default:
	}
}

// TakeUnreportedExits returns, in ID order, the exits that neither PollJob nor
// an earlier call has reported. The next PollJob still returns their output.
func (r *Runner) TakeUnreportedExits() []JobExit {
	r.mu.Lock()
	defer r.mu.Unlock()
	var exits []JobExit
	for _, id := range slices.Sorted(maps.Keys(r.jobs)) {
		e := r.jobs[id]
		if e.isExitReported || !process.IsClosed(e.unregisterDone) || e.getStatus().State == Stopped {
			continue
		}
		outcome := e.takeOutcome()
		e.isExitReported, e.unreadOutcome = true, &outcome
		exits = append(exits, JobExit{ID: id, Script: e.script, Summary: outcome.Summary(), Output: outcome.Stdout.Text + outcome.Stderr.Text})
	}
	return exits
}

// takeFinalOutcome returns the outcome of exited job e and marks it as reported.
func (r *Runner) takeFinalOutcome(e *execution) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	unreadOutcome := e.unreadOutcome
	e.isExitReported, e.unreadOutcome = true, nil
	if unreadOutcome != nil {
		return *unreadOutcome
	}
	return e.takeOutcome()
}
