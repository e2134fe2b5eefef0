// Package process implements the lifecycle of child processes: the environment,
// a session without a terminal, and termination with all descendants.
package process

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"time"

	"gantry/tools/secret"
)

// FilterEnv returns this process's environment without secretNames and otherNames.
func FilterEnv(secretNames []string, excludedNames ...string) []string {
	return secret.RemoveVariables(os.Environ(), slices.Concat(secretNames, excludedNames))
}

// NewInteractiveCommand returns a command that shares this process's terminal.
// Wait closes pipes that descendants keep open 1 s after the command exits.
func NewInteractiveCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = time.Second
	return cmd
}

// Process is a started command from NewCommand.
type Process struct {
	PID    int
	Exited <-chan struct{} // closed after cmd.Wait returns
	cmd    *exec.Cmd
	marker string
}

// Monitor waits for the started cmd in the background. marker is its Tree.Marker.
func Monitor(cmd *exec.Cmd, marker string) *Process {
	exitChan := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the result is in cmd.ProcessState
		close(exitChan)
	}()
	return &Process{PID: cmd.Process.Pid, Exited: exitChan, cmd: cmd, marker: marker}
}

// IsClosed reports whether done is closed, without blocking.
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// WaitClosed reports whether done is closed within timeout.
func WaitClosed(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
