package app

import (
	"context"
	"errors"

	"gantry/agent"
	"gantry/agent/event"
)

// task is the background operation that has exclusive use of the conversation.
type task struct {
	cancel         context.CancelFunc
	finishedSignal chan struct{}
	isSteerable    bool
}

type taskResult struct {
	done event.Done
	// onFinish, if set, runs with Session.mu held, before any queued message.
	onFinish func()
	// keepsQueue leaves the queued messages unsent even after a success.
	keepsQueue bool
}

// newSuccessResult returns a successful taskResult that runs onFinish.
func newSuccessResult(onFinish func()) taskResult {
	return taskResult{done: event.Done{Outcome: event.Answered}, onFinish: onFinish}
}

// startTask calls runTask on a new goroutine. The caller holds s.mu, and no task may be running.
func (s *Session) startTask(busyEvent event.Busy, runTask func(context.Context) taskResult) {
	ctx, cancel := context.WithCancel(s.ctx)
	newTask := &task{cancel: cancel, finishedSignal: make(chan struct{}), isSteerable: busyEvent.IsSteerable}
	s.task = newTask
	s.state.Requests.Cancel(s.undoRequestID) // the task may change files, which invalidates a pending undo preview
	s.emit(busyEvent)
	go func() {
		defer close(newTask.finishedSignal)
		result := taskResult{done: event.Done{Outcome: event.Errored}}
		s.reportPanic(func() { result = runTask(ctx) })
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reportPanic(func() { s.finishTask(result) })
		if s.task == nil {
			s.emit(event.Idle{Done: result.done})
		}
	}()
}

// reportPanic runs operation and reports a panic as a warning, because a crash
// on this goroutine would leave the terminal in raw mode.
func (s *Session) reportPanic(operation func()) {
	s.reportError(agent.RunWithRecover(func() error {
		operation()
		return nil
	}))
}

// finishTask sends the queued messages, unless the task failed or an undo preview is open.
func (s *Session) finishTask(result taskResult) {
	s.task, s.team = nil, nil
	s.requeueSteering()
	if result.onFinish != nil {
		result.onFinish()
	}
	if s.isStartPending && s.ctx.Err() == nil {
		s.isStartPending = false
		s.runStartupTasks()
	}
	shouldSend := result.done.Outcome == event.Answered && !result.keepsQueue
	for shouldSend && len(s.queue) > 0 && s.task == nil && s.ctx.Err() == nil && !s.state.Requests.IsPending(s.undoRequestID) {
		nextMessage := s.queue[0]
		s.queue = s.queue[1:]
		if nextMessage.isTypedLine {
			s.dispatchLine(nextMessage.Text)
		} else {
			s.sendInput(nextMessage.Input)
		}
	}
}

// Cancel interrupts the running task, if any, and closes its pending requests.
func (s *Session) Cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.task != nil {
		s.task.cancel()
	}
}

// ErrBusy is returned by a method that cannot run during a task.
var ErrBusy = errors.New("the session is busy; wait for the current task or cancel it")

// runIfIdle calls operation with s.mu held, unless a task is running or the session is closed.
func (s *Session) runIfIdle(operation func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.isClosed:
		return errors.New("the session is closed")
	case s.task != nil:
		return ErrBusy
	}
	return operation()
}
