//go:build unix

package e2etest

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func startProgram(s *scenario, args []string) {
	width, height := 100, 30
	if n, _ := fmt.Sscanf(args[0], "%dx%d", &width, &height); n == 2 {
		args = args[1:]
	}
	cmd := exec.Command("env", args...) // env searches the scenario's PATH
	cmd.Dir = s.MkAbs(".")
	cmd.Env = readEnvironment(s)
	terminal, err := StartTerminal(cmd, width, height)
	s.Check(err)
	s.Defer(terminal.Close)
	s.terminal = terminal
	s.Check(terminal.WaitUntil("the first frame", func() bool { return strings.TrimSpace(terminal.Text()) != "" }))
}

func resizeTerminal(s *scenario, args []string) {
	width, height, _ := strings.Cut(args[0], "x")
	s.Check(s.terminal.Resize(mustParseInt(s, width), mustParseInt(s, height)))
}

func sendSignal(s *scenario, args []string) {
	s.Check(s.terminal.Signal(unix.SignalNum("SIG" + args[0])))
}

func waitForExit(s *scenario, args []string) {
	exitStatus, err := s.terminal.Wait()
	s.Check(err)
	if exitStatus != mustParseInt(s, args[0]) {
		s.Fatalf("exit status is %d, expected %s; screen:\n%s", exitStatus, args[0], s.terminal.Text())
	}
	if exitStatus >= 0 {
		s.Check(s.terminal.WaitUntil("the terminal to be restored", s.terminal.IsRestored))
	}
}

func waitForProcessExit(s *scenario, args []string) {
	pid := mustParseInt(s, strings.TrimSpace(s.ReadFile(args[0])))
	for deadline := time.Now().Add(waitTimeout); syscall.Kill(pid, 0) == nil; time.Sleep(5 * time.Millisecond) {
		// An orphan remains a zombie if PID 1 does not reap it.
		if state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output(); strings.HasPrefix(string(state), "Z") {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("process %d is still running", pid)
		}
	}
}
