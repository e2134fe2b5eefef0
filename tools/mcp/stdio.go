package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"gantry/tools/process"
	"gantry/tools/textfmt"
)

const (
	maxStderrBytes = 600
	drainTimeout   = 100 * time.Millisecond
)

// serverProcess is a stdio server. Its process group is killed when it exits.
type serverProcess struct {
	*process.Process
	stdin         io.WriteCloser
	stdout        *os.File
	cmd           *exec.Cmd
	stderr        textfmt.TailBuffer // safe to read only after Exited is closed
	groupKillDone chan struct{}      // closed after the process group is killed
	stopOnce      sync.Once
}

func startServerProcess(command string, args, env []string, dir string) (*serverProcess, error) {
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdout.Close()
	cmd := process.NewCommand(context.Background(), command, args...)
	p := &serverProcess{cmd: cmd, stdout: stdout, stderr: textfmt.TailBuffer{MaxBytes: maxStderrBytes}, groupKillDone: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, childStdout, &p.stderr
	cmd.WaitDelay = drainTimeout
	p.stdin, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
		if errors.Is(err, exec.ErrNotFound) {
			err = fmt.Errorf("%q was not found: set command to the program name only, and put its arguments in args", command)
		}
		return nil, err
	}
	p.Process = process.Monitor(cmd, "")
	go func() {
		<-p.Exited
		p.KillGroup()
		// A child in another process group could keep the pipe open indefinitely.
		_ = stdout.SetReadDeadline(time.Now().Add(drainTimeout))
		close(p.groupKillDone)
	}()
	return p, nil
}

// Close closes stdin, as the protocol specifies, and then terminates the server.
func (p *serverProcess) Close() {
	p.stopOnce.Do(func() {
		defer p.stdout.Close()
		p.stdin.Close()
		if !process.WaitClosed(p.groupKillDone, closeGracePeriod) {
			graceCtx, cancel := context.WithTimeout(context.Background(), closeGracePeriod)
			defer cancel()
			p.Tree().Terminate(graceCtx)
			process.WaitClosed(p.groupKillDone, closeGracePeriod)
		}
	})
}

// describeExit returns the exit status and stderr, or "" if p is still running.
func (p *serverProcess) describeExit() string {
	if !process.WaitClosed(p.groupKillDone, 2*drainTimeout) {
		return ""
	}
	description := " (" + p.cmd.ProcessState.String() + ")"
	if stderr := p.stderr.String(); stderr != "" {
		description += "; stderr: " + stderr
	}
	return description
}
