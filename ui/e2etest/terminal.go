//go:build unix

// Package e2etest runs the real program in tests, on a pseudo-terminal with an
// emulated screen and against a mock model on loopback.
package e2etest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"charm.land/cvt"
	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// waitTimeout limits every wait for the program. Only failing tests reach it.
const waitTimeout = 60 * time.Second

// Terminal is a program running on a pseudo-terminal.
type Terminal struct {
	cmd          *exec.Cmd
	pty, tty     *os.File
	exitSignal   chan struct{}
	outputSignal chan struct{}

	mu        sync.Mutex
	screen    *cvt.Emulator
	rawOutput strings.Builder
}

// StartTerminal runs cmd on a pseudo-terminal of width by height cells.
func StartTerminal(cmd *exec.Cmd, width, height int) (t *Terminal, err error) {
	t = &Terminal{cmd: cmd, screen: cvt.NewEmulator(width, height), exitSignal: make(chan struct{}), outputSignal: make(chan struct{}, 1)}
	t.pty, t.tty, err = pty.Open()
	if err != nil {
		return nil, err
	}
	if err := t.Resize(width, height); err != nil {
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.tty, t.tty, t.tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go io.Copy(t.pty, t.screen) //nolint:errcheck // sends the emulator's replies to terminal queries; fails only after Close
	go io.Copy(t, t.pty)        //nolint:errcheck // feeds the program's output to the emulator; fails only after Close
	go func() {
		_ = cmd.Wait() // Terminal.Wait reports the status
		close(t.exitSignal)
	}()
	return t, nil
}

// Write feeds program output to the emulator.
func (t *Terminal) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rawOutput.Write(data)
	select {
	case t.outputSignal <- struct{}{}:
	default:
	}
	return t.screen.Write(data)
}

// SendInput writes input to the program as raw key presses.
func (t *Terminal) SendInput(input string) error {
	_, err := t.pty.WriteString(input)
	return err
}

// Resize changes the terminal's size.
func (t *Terminal) Resize(width, height int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Resize(width, height)
	return pty.Setsize(t.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
}

// Text returns the screen, without styles or trailing spaces.
func (t *Terminal) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := strings.Split(t.screen.String(), "\n")
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.Join(rows, "\n") + "\n"
}

// StyledText returns the screen with its SGR sequences.
func (t *Terminal) StyledText() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Render()
}

// RawOutput returns every byte that the program has written.
func (t *Terminal) RawOutput() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rawOutput.String()
}

// WaitUntil polls isReady until it is true. A timeout error names description.
func (t *Terminal) WaitUntil(description string, isReady func() bool) error {
	deadline := time.Now().Add(waitTimeout)
	for !isReady() {
		select {
		case <-t.exitSignal:
			if exitDeadline := time.Now().Add(2 * time.Second); exitDeadline.Before(deadline) {
				deadline = exitDeadline
			}
		default:
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("timed out waiting for %s; screen:\n%s", description, t.Text())
		}
		select {
		case <-t.outputSignal:
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// PID returns the program's process ID.
func (t *Terminal) PID() int { return t.cmd.Process.Pid }

// Signal sends the program a signal.
func (t *Terminal) Signal(signal os.Signal) error { return t.cmd.Process.Signal(signal) }

// Wait returns the program's exit status, or -1 if a signal terminated it.
func (t *Terminal) Wait() (int, error) {
	select {
	case <-t.exitSignal:
		return t.cmd.ProcessState.ExitCode(), nil
	case <-time.After(waitTimeout):
		return 0, fmt.Errorf("timed out waiting for the program to exit; screen:\n%s", t.Text())
	}
}

// IsRestored reports whether the main screen, echo and canonical mode are active.
func (t *Terminal) IsRestored() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	const cookedFlags = unix.ECHO | unix.ICANON
	state, err := term.GetState(t.pty.Fd())
	return err == nil && state.Lflag&cookedFlags == cookedFlags && !t.screen.IsAltScreen()
}

// Close terminates the program if it is still running.
func (t *Terminal) Close() {
	_ = t.Signal(syscall.SIGTERM) // fails only if the program has already exited
	select {
	case <-t.exitSignal:
	case <-time.After(5 * time.Second):
		_ = t.Signal(syscall.SIGKILL)
		<-t.exitSignal
	}
	t.tty.Close()
	t.pty.Close()
	if inputPipe, ok := t.screen.InputPipe().(io.Closer); ok {
		inputPipe.Close()
	}
}
