//go:build unix

package process

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// NewCommand returns a command that runs in a new session. When ctx is done, its
// process group receives SIGTERM, which allows lock files to be removed, and the
// command receives SIGKILL after WaitDelay.
func NewCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := NewInteractiveCommand(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGTERM) }
	return cmd
}

// ExitCode returns the status as a shell reports it. Exited must be closed.
func (p *Process) ExitCode() int {
	state := p.cmd.ProcessState
	if state != nil && !state.Exited() {
		return 128 + int(state.Sys().(syscall.WaitStatus).Signal())
	}
	return state.ExitCode()
}

// KillGroup sends SIGKILL to p's process group.
func (p *Process) KillGroup() { _ = unix.Kill(-p.PID, unix.SIGKILL) }

// IsGroupRunning reports whether p's process group has a member and its Tree is
// not empty. It costs one system call if the group has exited.
func (p *Process) IsGroupRunning() bool {
	return unix.Kill(-p.PID, 0) == nil && len(p.Tree().ListPIDs()) > 0
}

// Tree returns p and its descendants.
func (p *Process) Tree() Tree {
	if IsClosed(p.Exited) && unix.Kill(p.PID, 0) == nil {
		return Tree{Marker: p.marker} // p has exited and its PID belongs to another process, so match by marker only
	}
	return Tree{sessionID: p.PID, Marker: p.marker}
}

// Tree identifies the descendants of a command. A process group is insufficient:
// timeout(1) and job control create groups, and a daemon creates a session.
type Tree struct {
	sessionID int    // the session whose processes belong to the tree; zero matches none
	Marker    string // a process belongs to the tree if an environment entry has this prefix; "" matches none
}

// ListPIDs returns the running processes of the tree.
func (t Tree) ListPIDs() []int {
	markerEntry := []byte("\x00" + t.Marker)
	return slices.DeleteFunc(ListNewerPIDs(), func(pid int) bool {
		sessionID, err := unix.Getsid(pid)
		isInSession := t.sessionID != 0 && sessionID == t.sessionID
		return err != nil || !isInSession && (t.Marker == "" || !bytes.Contains(readEnviron(pid), markerEntry))
	})
}

// sendSignal sends signal to t's processes, and reports whether there were any.
func (t Tree) sendSignal(signal unix.Signal) bool {
	pids := t.ListPIDs()
	if t.sessionID != 0 && signal == unix.SIGKILL {
		_ = unix.Kill(-t.sessionID, signal) // signal the whole group too, to reach children forked after ListPIDs
	}
	for _, pid := range pids {
		_ = unix.Kill(pid, signal) // fails if the process has just exited
	}
	return len(pids) > 0
}

// Terminate sends SIGTERM to the tree, and SIGKILL to what remains when graceCtx
// is done. It does not wait for an unkillable process, such as one run by sudo.
func (t Tree) Terminate(graceCtx context.Context) {
	const minPollInterval, maxPollInterval, maxKillAttempts = 5 * time.Millisecond, 50 * time.Millisecond, 6
	pollInterval := minPollInterval
	for isRunning := t.sendSignal(unix.SIGTERM); isRunning && graceCtx.Err() == nil; isRunning = len(t.ListPIDs()) > 0 {
		WaitClosed(graceCtx.Done(), pollInterval)
		pollInterval = min(pollInterval+minPollInterval, maxPollInterval)
	}
	for attemptIndex := 0; attemptIndex < maxKillAttempts && t.sendSignal(unix.SIGKILL); attemptIndex++ {
		time.Sleep(minPollInterval)
	}
}
