package process

import (
	"context"
	"fmt"
	"io"
	"os/exec"
)

// Watchdog is a shell process that kills the registered sessions when its stdin
// closes, which happens even if this process receives SIGKILL.
type Watchdog struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
}

const watchdogScript = `
sessions=' '
while read -r change id; do
	case $change in
	+) sessions="$sessions$id " ;;
	-) sessions="${sessions%% $id *} ${sessions#* $id }" ;;
	esac
done
for id in $sessions; do kill -s KILL -- "-$id"; done
for id in $sessions; do pkill -KILL -s "$id"; done
`

// StartWatchdog starts a Watchdog, which the caller must Close.
func StartWatchdog() (*Watchdog, error) {
	cmd := NewCommand(context.Background(), "/bin/sh", "-c", watchdogScript, "gantry-watchdog")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	return &Watchdog{cmd, stdin}, nil
}

// Register adds p's session to those that w kills when this process exits.
func (w *Watchdog) Register(p *Process) { fmt.Fprintln(w.stdin, "+", p.PID) }

// Unregister removes p's session from those that w kills.
func (w *Watchdog) Unregister(p *Process) { fmt.Fprintln(w.stdin, "-", p.PID) }

// Close kills the registered sessions and waits for the watchdog to exit.
func (w *Watchdog) Close() {
	w.stdin.Close()
	_ = w.cmd.Wait()
}
