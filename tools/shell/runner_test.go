package shell

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/tools/filetest"
	"gantry/tools/process"
	"gantry/tools/shell/shelltest"
)

// assertProcessesExit waits for the processes whose IDs are listed in text.
func assertProcessesExit(t *testing.T, text string) {
	t.Helper()
	if len(strings.Fields(text)) == 0 {
		t.Fatal("the command printed no process ID")
	}
	for pidText := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(pidText)
		if err != nil {
			t.Fatalf("unexpected output %q", text)
		}
		for deadline := time.Now().Add(10 * time.Second); slices.Contains(process.ListNewerPIDs(), pid); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("process %d is still running", pid)
			}
		}
	}
}

// mustWaitForJob polls a job until it exits, and returns its complete stdout.
func mustWaitForJob(t *testing.T, r *Runner, jobID int) (o Outcome, stdout string) {
	t.Helper()
	for o.State = Running; o.State == Running; stdout += o.Stdout.Text {
		var err error
		if o, err = r.PollJob(t.Context(), jobID, time.Minute); err != nil {
			t.Fatal(err)
		}
	}
	return o, stdout
}

func TestOutcomeReportsExitCodeAndOutput(t *testing.T) {
	t.Setenv("MODEL_KEY", "private-content")
	r := newRunner(t, Options{SecretEnv: []string{"MODEL_KEY"}})
	filetest.WriteFiles(t, r.options.Root, ".env", "STORE=live\n")
	for script, expected := range map[string]string{
		`true`:                                   "exit 0",
		`echo out; echo err >&2; exit 3`:         "exit 3\nstdout:\nout\nstderr:\nerr\n",
		`cat`:                                    "exit 0",
		`{ read -r < /dev/tty; } 2>&-`:           "exit 1",
		`printf '1/3\r3/3\n\033[32mok\033[0m\n'`: "exit 0\nstdout:\n3/3\nok\n",
		`echo "<$STORE><$MODEL_KEY>"`:            "exit 0\nstdout:\n<><>\n",
		`kill -TERM $$`:                          "exit 143",
		`printf 'a\342\202'`:                     "exit 0\nstdout:\na\uFFFD\uFFFD",
		`-v 2>&-`:                                "exit 127",
	} {
		if o := mustExecute(t, r, Command{Script: script}); o.String() != expected || o.JobID != 0 {
			t.Errorf("%s: got %q and job %d, expected %q", script, o, o.JobID, expected)
		}
	}
	if o := mustExecute(t, r, Command{Script: "echo 1; echo 2 >&2; echo 3", ShouldMergeStderr: true}); o.Stdout.Text != "1\n2\n3\n" {
		t.Errorf("merged: %q", o)
	}
	if _, err := os.Stat(r.options.OutputDir); err == nil {
		t.Error("short output created OutputDir")
	}
}

func TestGitRunsNonInteractively(t *testing.T) {
	shelltest.RequirePrograms(t, "git")
	for _, name := range []string{"PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR"} {
		t.Setenv(name, "sleep 300 #")
	}
	o := mustExecute(t, newRunner(t, Options{}), Command{Script: strings.ReplaceAll(
		"GIT init -q && GIT commit -q --allow-empty -m first && GIT -p log && LC_ALL=C GIT commit --allow-empty", "GIT", gitCommand)})
	if o.ExitCode != 1 || !strings.Contains(o.Stdout.Text, "first") || !strings.Contains(o.Stderr.Text, "empty commit message") {
		t.Error(o)
	}
}

func TestInvalidCommandsDoNotStart(t *testing.T) {
	r := newRunner(t, Options{})
	for expected, c := range map[string]Command{
		"empty":             {Script: " \n"},
		"NUL":               {Script: "echo \x00"},
		"the limit is":      {Script: strings.Repeat("#", maxScriptBytes+1)},
		"no such directory": {Script: "true", Dir: filepath.Join(r.options.Root, "gone")},
	} {
		if _, err := r.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	if o := mustExecute(t, r, Command{Script: strings.Repeat("#", maxScriptBytes)}); !o.IsSuccess() {
		t.Errorf("the longest command: %v", o)
	}
	r.Close()
	if _, err := r.Run(t.Context(), Command{Script: "true"}); err == nil {
		t.Error("a closed runner ran a command")
	}
}

func TestOrphanedChildBecomesJob(t *testing.T) {
	for _, script := range []string{"sleep 300 & echo $!", "sleep 300 >/dev/null 2>&1 & echo $!"} {
		r := newRunner(t, Options{})
		o := mustExecute(t, r, Command{Script: script})
		if !o.IsSuccess() || o.JobID != 1 || r.CountRunningJobs() != 1 {
			t.Fatalf("%s: %+v with %d jobs", script, o, r.CountRunningJobs())
		}
		if polledOutcome, _ := r.PollJob(t.Context(), 1, 0); polledOutcome.State != Running {
			t.Errorf("PollJob: %v", polledOutcome)
		}
		if finalOutcome, err := r.TerminateJob(t.Context(), 1); err != nil || finalOutcome.State != Stopped || r.CountRunningJobs() != 0 {
			t.Errorf("TerminateJob: %v, %v, %d jobs", finalOutcome, err, r.CountRunningJobs())
		}
		assertProcessesExit(t, o.Stdout.Text)
	}
}

func TestEveryStopCauseTerminatesAllChildren(t *testing.T) {
	for _, cause := range []string{"timeout", "interrupt", "close"} {
		t.Run(cause, func(t *testing.T) {
			r := newRunner(t, Options{})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c, expected := Command{Script: spawnChildrenScript}, Stopped
			switch cause {
			case "timeout":
				c.Timeout, expected = 100*time.Millisecond, TimedOut
			case "interrupt":
				c.OnOutput = func(string) { cancel() }
			case "close":
				var closeGroup sync.WaitGroup
				defer closeGroup.Wait()
				c.OnOutput = func(string) { closeGroup.Go(r.Close) }
			}
			o, err := r.Run(ctx, c)
			for o.State == TimedOut && o.Stdout.Text == "" && c.Timeout < time.Minute { // the timeout expired before the children started
				c.Timeout *= 2
				o, err = r.Run(ctx, c)
			}
			if err != nil || o.State != expected || o.JobID != 0 {
				t.Fatalf("%+v, %v", o, err)
			}
			assertProcessesExit(t, o.Stdout.Text)
		})
	}
}

func TestCloseTerminatesDaemons(t *testing.T) {
	shelltest.RequirePrograms(t, "setsid")
	r := newRunner(t, Options{})
	o := mustExecute(t, r, Command{Script: `read -r pid < <(setsid sh -c 'echo $$; exec sleep 300' 2>&-); echo $pid`})
	r.Close()
	assertProcessesExit(t, o.Stdout.Text)
}

func TestCloseHonorsGracePeriodOfTerminatedJob(t *testing.T) {
	r := newRunner(t, Options{})
	cleanupSeconds := shutdownGracePeriod.Seconds() + 0.2
	jobOutcome := mustExecute(t, r, Command{Script: fmt.Sprintf("trap 'sleep %f; touch saved; exit' TERM; echo ready; while :; do sleep 0.05; done", cleanupSeconds), IsBackground: true})
	for outcome := jobOutcome; outcome.Stdout.Text == ""; {
		outcome, _ = r.PollJob(t.Context(), jobOutcome.JobID, time.Minute)
	}
	canceledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	if outcome, err := r.TerminateJob(canceledCtx, jobOutcome.JobID); err != nil || outcome.State != Stopping {
		t.Fatalf("%v, %v", outcome, err)
	}
	r.Close()
	if _, err := os.Stat(filepath.Join(r.options.Root, "saved")); err != nil {
		t.Error(err)
	}
}

func TestWatchdogKillsChildrenOfKilledParent(t *testing.T) {
	parentCmd := exec.Command(os.Args[0])
	parentCmd.Env = append(os.Environ(), "GANTRY_TEST_RUN_SCRIPT=sleep 300 & echo $$ $!; wait")
	stdout, _ := parentCmd.StdoutPipe()
	if err := parentCmd.Start(); err != nil {
		t.Fatal(err)
	}
	pidLine, _ := bufio.NewReader(stdout).ReadString('\n')
	_ = parentCmd.Process.Kill()
	_ = parentCmd.Wait()
	assertProcessesExit(t, pidLine)
}

func TestSlowCommandBecomesJob(t *testing.T) {
	r := newRunner(t, Options{BackgroundDelay: 20 * time.Millisecond})
	o := mustExecute(t, r, Command{Script: "echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 4"})
	if o.State != Running || r.CountRunningJobs() != 1 {
		t.Fatal(o)
	}
	filetest.WriteFiles(t, r.options.Root, "go", "")
	finalOutcome, laterOutput := mustWaitForJob(t, r, o.JobID)
	if stdout := o.Stdout.Text + laterOutput; stdout != "one\ntwo\n" || finalOutcome.ExitCode != 4 || r.CountRunningJobs() != 0 {
		t.Errorf("%q, then %v", stdout, finalOutcome)
	}
	if secondOutcome, _ := r.PollJob(t.Context(), o.JobID, time.Minute); secondOutcome.String() != "exit 4" {
		t.Errorf("second poll: %q", secondOutcome)
	}
	if _, err := r.TerminateJob(t.Context(), o.JobID+1); err == nil {
		t.Error("killed a job that does not exist")
	}
}

func TestTimeoutAppliesToBackgroundJob(t *testing.T) {
	r := newRunner(t, Options{})
	o := mustExecute(t, r, Command{Script: "sleep 300", IsBackground: true, Timeout: 20 * time.Millisecond})
	if finalOutcome, _ := mustWaitForJob(t, r, o.JobID); finalOutcome.State != TimedOut {
		t.Error(finalOutcome)
	}
}

func TestJobThatTimesOutIsReported(t *testing.T) {
	r := newRunner(t, Options{})
	job := mustExecute(t, r, Command{Script: "sleep 300", IsBackground: true, Timeout: 20 * time.Millisecond})
	<-job.JobDone
	exits := r.TakeUnreportedExits()
	if len(exits) != 1 || exits[0].Summary != "timed out" || len(r.JobExits()) != 1 {
		t.Errorf("got %v for the model, and %d exits for the user", exits, len(r.JobExits()))
	}
}

func TestForegroundOnlyWaitsAndTerminatesChildren(t *testing.T) {
	r := newRunner(t, Options{BackgroundDelay: time.Millisecond})
	o := mustExecute(t, r, Command{Script: "sleep 300 & sleep 0.05; echo $!; exit 2", IsForegroundOnly: true})
	if o.State != Exited || o.ExitCode != 2 || o.JobID != 0 {
		t.Fatalf("%+v", o)
	}
	assertProcessesExit(t, o.Stdout.Text)
}

func TestLiveOutputKeepsOnlyCarriageReturns(t *testing.T) {
	var liveOutput strings.Builder
	mustExecute(t, newRunner(t, Options{}), Command{
		Script:   `printf '\033]0;title\a1\r2\b\342'; sleep 0.02; printf '\202\254\033['; sleep 0.02; printf '2J\377\n'`,
		OnOutput: func(s string) { liveOutput.WriteString(strings.ToValidUTF8(s, "BROKEN")) },
	})
	if expected := "1\r2€\uFFFD\n"; liveOutput.String() != expected {
		t.Errorf("got %q, expected %q", liveOutput.String(), expected)
	}
}

func TestLargeOutputIsTruncated(t *testing.T) {
	r := newRunner(t, Options{})
	const outputBytes = maxSavedBytes + 8<<20
	var statsBefore, statsAfter runtime.MemStats
	runtime.ReadMemStats(&statsBefore)
	o := mustExecute(t, r, Command{Script: fmt.Sprintf("echo first; yes | head -c %d; echo last; echo why >&2", outputBytes), MaxOutputBytes: 1000})
	runtime.ReadMemStats(&statsAfter)
	if allocatedBytes := statsAfter.TotalAlloc - statsBefore.TotalAlloc; allocatedBytes > 4<<20 {
		t.Errorf("allocated %d bytes", allocatedBytes)
	}
	text := o.Stdout.Text
	if !strings.HasPrefix(text, "first\ny\n") || !strings.HasSuffix(text, "y\nlast\n") || len(text) > 1300 || o.Stderr.Text != "why\n" ||
		o.Stdout.TruncatedBytes < outputBytes-1000 || !strings.Contains(text, fmt.Sprintf("[%d bytes cut; the first %d bytes are in %s]", o.Stdout.TruncatedBytes, maxSavedBytes, o.Stdout.SavedPath)) {
		t.Errorf("%q", o)
	}
	if info, err := os.Stat(o.Stdout.SavedPath); err != nil || info.Size() != maxSavedBytes || info.Mode() != 0o600 {
		t.Errorf("saved output: %v, %v", info, err)
	}
	if info, _ := os.Stat(r.options.OutputDir); info.Mode().Perm() != 0o700 {
		t.Errorf("OutputDir has mode %v", info.Mode())
	}
}

func TestContinuousChildOutputDoesNotBlockRun(t *testing.T) {
	if o := mustExecute(t, newRunner(t, Options{}), Command{Script: "yes & echo up >&2"}); o.JobID == 0 || o.Stderr.Text != "up\n" {
		t.Errorf("job %d, stderr %q", o.JobID, o.Stderr.Text)
	}
}

func TestSlowOutputCallbackDoesNotCreateJob(t *testing.T) {
	o := mustExecute(t, newRunner(t, Options{}), Command{Script: "echo done", OnOutput: func(string) { time.Sleep(3 * childGracePeriod) }})
	if o.JobID != 0 || o.Stdout.Text != "done\n" {
		t.Errorf("got %+v", o)
	}
}

func TestSandboxedProcessesAreTerminated(t *testing.T) {
	r := newRunner(t, Options{})
	shelltest.RequireSandbox(t, r.CheckSandbox())
	countProcesses := func() int { return len(process.Tree{Marker: r.markerPrefix}.ListPIDs()) }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o, err := r.Run(ctx, Command{Script: spawnChildrenScript, IsSandboxed: true, OnOutput: func(string) { cancel() }})
	if err != nil || o.State != Stopped || o.Stdout.Text == "" || countProcesses() > 0 {
		t.Errorf("%v, %v, %d remaining processes", o, err, countProcesses())
	}
	o = mustExecute(t, r, Command{Script: "sleep 300 >/dev/null 2>&1 & echo up", IsSandboxed: true})
	if !o.IsSuccess() || o.JobID == 0 || o.Stdout.Text != "up\n" || countProcesses() == 0 {
		t.Errorf("%+v, %d remaining processes", o, countProcesses())
	}
	r.Close()
	if countProcesses() > 0 {
		t.Errorf("%d remaining processes after Close", countProcesses())
	}
}
