package process

import (
	"bufio"
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// mustStartScript starts script and waits for its first line of output.
func mustStartScript(ctx context.Context, t *testing.T, script string) *Process {
	t.Helper()
	cmd := NewCommand(ctx, "/bin/sh", "-c", script)
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = bufio.NewReader(stdout).ReadString('\n')
	return Monitor(cmd, "")
}

func TestFilterEnvRemovesOnlyNamedVariables(t *testing.T) {
	for _, name := range []string{"TEST_SECRET", "TEST_OTHER", "TEST_SECRET_SUFFIX"} {
		t.Setenv(name, "1")
	}
	env := FilterEnv([]string{"TEST_SECRET"}, "TEST_OTHER")
	if slices.Contains(env, "TEST_SECRET=1") || slices.Contains(env, "TEST_OTHER=1") || !slices.Contains(env, "TEST_SECRET_SUFFIX=1") {
		t.Error("expected only TEST_SECRET_SUFFIX to remain")
	}
}

func TestCancellationSendsSIGTERM(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p := mustStartScript(ctx, t, "trap 'exit 3' TERM; echo ready; while :; do sleep 0.01; done")
	cancel()
	<-p.Exited
	if p.ExitCode() != 3 {
		t.Errorf("exit code %d, expected 3", p.ExitCode())
	}
}

func TestEmptyMarkerMatchesNoProcess(t *testing.T) {
	if pids := (Tree{}).ListPIDs(); len(pids) > 0 {
		t.Errorf("the zero Tree contains %v", pids)
	}
}

func TestTerminateKillsSessionAfterGracePeriod(t *testing.T) {
	p := mustStartScript(t.Context(), t, "trap '' TERM; sleep 60 & echo ready; wait")
	if pids := p.Tree().ListPIDs(); len(pids) != 2 {
		t.Fatalf("the tree contains %v, expected the shell and its child", pids)
	}
	expiredCtx, cancel := context.WithCancel(t.Context())
	cancel()
	p.Tree().Terminate(expiredCtx)
	<-p.Exited
	if p.ExitCode() != 128+9 || p.IsGroupRunning() {
		t.Errorf("exit code %d, remaining processes %v", p.ExitCode(), p.Tree().ListPIDs())
	}
}

func TestWaitClosedTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done := make(chan struct{})
		time.AfterFunc(time.Minute, func() { close(done) })
		if WaitClosed(done, time.Second) || IsClosed(done) || !WaitClosed(done, time.Hour) || !IsClosed(done) {
			t.Error("expected done to be closed only after one minute")
		}
	})
}
