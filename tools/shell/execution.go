package shell

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gantry/tools/process"
	"gantry/tools/sandbox"
)

// Grace periods between SIGTERM and SIGKILL, shorter where the caller blocks.
const (
	interruptGracePeriod = 30 * time.Millisecond // after context cancellation; long enough to remove a lock file
	shutdownGracePeriod  = 2 * time.Second       // for a timeout and Close, which block
	JobKillGracePeriod   = 5 * time.Second       // for TerminateJob, which does not block
)

type execution struct {
	*process.Process // the bash process
	script           string
	isSandboxed      bool
	output           *outputCollector
	isChildrenOnly   atomic.Bool // the job is only the children of an exited shell, so it has no exit code

	// Runner.mu guards jobID, isExitReported and unreadOutcome.
	jobID          int
	isExitReported bool     // PollJob or TakeUnreportedExits has returned the final state
	unreadOutcome  *Outcome // taken by TakeUnreportedExits, and stored for the next PollJob

	terminationDone chan struct{} // closed when beginTermination has sent its last signal
	executionDone   chan struct{} // closed when all descendants have exited and the output is read
	unregisterDone  chan struct{} // closed by Runner.unregisterExecution
	terminateOnce   sync.Once
	graceCtx        context.Context // canceled by expireGrace when SIGKILL is due
	expireGrace     func()

	mu               sync.Mutex
	stopReason       State // the reason passed to beginTermination; Running until then
	quarantinedPaths []string
}

func startExecution(c Command, cmd *exec.Cmd, startProcess func() error, marker string, output *outputCollector) (*execution, error) {
	stdout, err := output.stdout.startReader()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := output.stderr.startReader()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if c.ShouldMergeStderr {
		cmd.Stderr = stdout
	}
	cmd.Env = append(slices.Clip(cmd.Env), marker)
	if err := startProcess(); err != nil {
		return nil, err
	}
	e := &execution{
		Process: process.Monitor(cmd, marker), script: c.Script, isSandboxed: c.IsSandboxed, output: output, stopReason: Running,
		terminationDone: make(chan struct{}), executionDone: make(chan struct{}), unregisterDone: make(chan struct{}),
	}
	e.graceCtx, e.expireGrace = context.WithCancel(context.Background())
	return e, nil
}

// waitForCompletion waits for all descendants, then closes e.completed. timeout
// applies only to the shell: children that outlive it are deliberate.
func (e *execution) waitForCompletion(timeout time.Duration) {
	defer close(e.executionDone)
	if timeout > 0 {
		defer time.AfterFunc(timeout, func() {
			if !process.IsClosed(e.Exited) {
				e.beginTermination(TimedOut, shutdownGracePeriod)
			}
		}).Stop()
	}
	for _, phaseDone := range []<-chan struct{}{e.Exited, e.output.stdout.readerDone, e.output.stderr.readerDone} {
		select {
		case <-phaseDone:
		case <-e.terminationDone:
		}
	}
	// The pipes do not signal the exit of a child that closed them, so poll for it.
	isContained := e.isSandboxed && sandbox.ContainsDescendants
	for interval := time.Millisecond; !isContained && !process.IsClosed(e.terminationDone) && e.IsGroupRunning(); interval = min(2*interval, time.Second) {
		process.WaitClosed(e.terminationDone, interval)
	}
	e.output.Close()
}

func (e *execution) addQuarantinedPaths(paths []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quarantinedPaths = append(e.quarantinedPaths, paths...)
}

func (e *execution) getStatus() Outcome {
	hasExited := process.IsClosed(e.Exited)
	e.mu.Lock()
	defer e.mu.Unlock()
	o := Outcome{State: e.stopReason, IsSandboxed: e.isSandboxed}
	switch {
	case e.isChildrenOnly.Load() && o.State == Running:
		if process.IsClosed(e.executionDone) {
			o.State = ChildrenExited
		}
	case o.State == Exited, o.State == Running && hasExited:
		o.State, o.ExitCode = Exited, e.ExitCode()
	}
	return o
}

// takeOutcome returns the status and the unread output, and disables OnOutput.
func (e *execution) takeOutcome() Outcome {
	o := e.getStatus()
	e.mu.Lock()
	defer e.mu.Unlock()
	o.QuarantinedPaths, e.quarantinedPaths = e.quarantinedPaths, nil
	if o.State != Running {
		e.output.flushRedactors()
	}
	o.Stdout, o.Stderr = e.output.takeStreams()
	return o
}

// beginTermination sends SIGTERM to the process and its descendants on the first call, and
// SIGKILL when the earliest grace period of any call expires. It does not block.
func (e *execution) beginTermination(reason State, gracePeriod time.Duration) {
	e.terminateOnce.Do(func() {
		if process.IsClosed(e.executionDone) {
			close(e.terminationDone)
			return
		}
		e.mu.Lock()
		e.stopReason = reason
		e.mu.Unlock()
		go func() {
			e.Tree().Terminate(e.graceCtx)
			close(e.terminationDone)
		}()
	})
	time.AfterFunc(gracePeriod, e.expireGrace)
}

func (e *execution) terminateAndWait(reason State, gracePeriod time.Duration) {
	e.beginTermination(reason, gracePeriod)
	<-e.terminationDone
	<-e.executionDone
}

func (e *execution) isStopping() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.stopReason != Running
}
