// Package shell runs bash commands, each in a new session with no terminal and
// empty stdin, and optionally sandboxed. Memory and disk usage are bounded for
// any output, and no process outlives its Runner.
package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gantry/tools/process"
	"gantry/tools/sandbox"
	"gantry/tools/secret"
)

// Options configures a Runner. Paths are absolute.
type Options struct {
	sandbox.Options
	SecretEnv       []string         // names of environment variables that commands do not inherit
	BackgroundDelay time.Duration    // how long a command without Timeout runs before it becomes a job; zero means 120 s
	Redactor        *secret.Redactor // if set, filters output before it is streamed or stored
	MainCheckout    *Runner          // the main checkout's Runner, if Root is a temporary worktree; see sandbox.New
}

// Command is a bash script and its execution options.
type Command struct {
	Script            string
	Dir               string        // empty means Options.Root
	Timeout           time.Duration // zero means none
	IsBackground      bool          // start as a job
	IsForegroundOnly  bool          // never become a job, and terminate remaining children
	IsSandboxed       bool          // run sandboxed, or fail if the sandbox is unavailable
	HasNetwork        bool          // allow a sandboxed command the host's network, but no Unix socket
	ShouldMergeStderr bool          // redirect stderr to stdout, which preserves their order
	MaxOutputBytes    int           // in bytes, for both streams together; zero means 40,000
	// OnOutput is called serially with output until Run returns. The text is valid
	// UTF-8 without control characters other than \t, \n and \r.
	OnOutput func(string)
}

const (
	defaultBackgroundDelay = 120 * time.Second
	defaultMaxOutputBytes  = 40_000
	maxScriptBytes         = 128<<10 - 1 // the longest argument that Linux passes to a program
	// childGracePeriod is the time that an exited shell's children, such as a
	// process substitution, have to exit before they become a job.
	childGracePeriod   = 50 * time.Millisecond
	outputDrainTimeout = 2 * time.Second
)

// Runner runs commands and manages jobs. It is safe for concurrent use.
type Runner struct {
	options         Options
	findBash        func() (string, error)
	getEnv          func() []string
	sandbox         *sandbox.Sandbox
	markerPrefix    string // prefix of the environment entry that identifies this Runner's descendant processes
	runningJobCount atomic.Int32
	jobExits        chan JobExit

	mu                  sync.Mutex
	isClosed            bool
	startedCommandCount int
	activeExecutions    map[*execution]struct{}
	jobs                map[int]*execution
	lastJobID           int
	watchdog            *process.Watchdog
}

// NewRunner returns a Runner, without any I/O. The caller must Close it.
func NewRunner(options Options) *Runner {
	r := &Runner{
		options:          options,
		findBash:         sync.OnceValues(func() (string, error) { return exec.LookPath("bash") }),
		getEnv:           sync.OnceValue(func() []string { return buildCommandEnv(options.SecretEnv) }),
		markerPrefix:     "GANTRY_RUN_" + rand.Text()[:10] + "=",
		activeExecutions: map[*execution]struct{}{},
		jobs:             map[int]*execution{},
		jobExits:         make(chan JobExit, maxRetainedJobs),
	}
	var mainSandbox *sandbox.Sandbox
	if options.MainCheckout != nil {
		mainSandbox = options.MainCheckout.sandbox
	}
	r.sandbox = sandbox.New(options.Options, mainSandbox, r.getEnv)
	return r
}

// buildCommandEnv returns a non-interactive environment without secretNames.
func buildCommandEnv(secretNames []string) []string {
	// CDPATH would change the target of cd; GPG_TTY names gantry's terminal.
	return append(process.FilterEnv(secretNames, "CDPATH", "GPG_TTY"),
		"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat", "AWS_PAGER=",
		// With GIT_EDITOR=true, git keeps a prepared message and rejects an empty one.
		"EDITOR=false", "VISUAL=false", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true",
		"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "DEBIAN_FRONTEND=noninteractive",
		"PYTHONUNBUFFERED=1", "GANTRY=1")
}

// Run runs c until it exits or becomes a job. If ctx is done first, it terminates
// all descendants and returns the partial output. An error means c did not start.
func (r *Runner) Run(ctx context.Context, c Command) (Outcome, error) {
	if err := cmp.Or(ctx.Err(), ValidateScript(c.Script)); err != nil {
		return Outcome{}, err
	}
	if c.IsBackground && r.CountRunningJobs() >= maxRunningJobs {
		return Outcome{}, fmt.Errorf("%d jobs are running, which is the limit; kill one first", maxRunningJobs)
	}
	e, err := r.startCommand(c)
	if err != nil {
		return Outcome{}, err
	}
	if !c.IsBackground && r.waitOrBackground(ctx, e, c) {
		// If ctx is canceled during a timeout's grace period, send SIGKILL sooner.
		defer context.AfterFunc(ctx, func() { e.beginTermination(Stopped, interruptGracePeriod) })()
		<-e.unregisterDone
		if e.isStopping() {
			<-e.terminationDone
		}
		return e.takeOutcome(), nil
	}
	if c.IsSandboxed {
		e.addQuarantinedPaths(r.sandbox.CollectQuarantinedPaths())
	}
	outcome := e.takeOutcome()
	outcome.JobID, outcome.JobDone = r.addJob(e, !c.IsBackground && outcome.State == Exited), e.unregisterDone
	return outcome, nil
}

// ValidateScript returns an error if script cannot be passed to bash.
func ValidateScript(script string) error {
	switch {
	case strings.TrimSpace(script) == "":
		return errors.New("the command is empty")
	case len(script) > maxScriptBytes:
		return fmt.Errorf("the command has %d bytes and the limit is %d; put long text in a file", len(script), maxScriptBytes)
	case strings.ContainsRune(script, 0):
		return errors.New(`the command contains a NUL byte; write it as an escape, as in printf '\0'`)
	}
	return nil
}

// waitOrBackground returns true when e is finished, or false if it must become a job.
func (r *Runner) waitOrBackground(ctx context.Context, e *execution, c Command) bool {
	var backgroundTimer <-chan time.Time
	if c.Timeout <= 0 && !c.IsForegroundOnly {
		backgroundTimer = time.After(cmp.Or(r.options.BackgroundDelay, defaultBackgroundDelay))
	}
	select {
	case <-backgroundTimer:
		return false
	case <-ctx.Done():
		e.terminateAndWait(Stopped, interruptGracePeriod)
	case <-e.executionDone:
	case <-e.Exited:
		// Under load, the output can be delayed even if no child is running.
		if process.WaitClosed(e.executionDone, childGracePeriod) || e.isStopping() || len(e.Tree().ListPIDs()) == 0 && process.WaitClosed(e.executionDone, outputDrainTimeout) {
			break
		}
		if !c.IsForegroundOnly && ctx.Err() == nil {
			return false
		}
		e.terminateAndWait(Exited, interruptGracePeriod)
	}
	return true
}

func (r *Runner) startCommand(c Command) (*execution, error) {
	c.Dir = cmp.Or(c.Dir, r.options.Root, ".")
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the command cannot start in %s: no such directory", c.Dir)
	}
	bashPath, err := r.findBash()
	if err != nil {
		return nil, fmt.Errorf("commands require bash; install it: %w", err)
	}
	cmd := process.NewCommand(context.Background(), bashPath, "-c", "--", c.Script)
	cmd.Dir, cmd.Env = c.Dir, r.getEnv()
	var launch sandbox.Launch
	if !c.IsSandboxed {
		launch = r.sandbox.PrepareUnsandboxedCommand(cmd)
	} else if launch, err = r.sandbox.PrepareSandboxedCommand(cmd, c.HasNetwork); err != nil {
		return nil, err
	}
	e, err := r.spawnProcess(c, cmd, launch.Start)
	if err != nil {
		launch.Finish()
		return nil, fmt.Errorf("the command did not start: %w", err)
	}
	go func() {
		e.waitForCompletion(c.Timeout)
		e.addQuarantinedPaths(launch.Finish())
		r.unregisterExecution(e)
	}()
	return e, nil
}

// spawnProcess starts and registers cmd under r.mu, so Close cannot miss it.
func (r *Runner) spawnProcess(c Command, cmd *exec.Cmd, startProcess func() error) (e *execution, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isClosed {
		return nil, sandbox.ErrClosed
	}
	if r.watchdog == nil {
		r.watchdog, err = process.StartWatchdog()
		if err != nil {
			return nil, err
		}
	}
	r.startedCommandCount++
	output := newOutputCollector(cmp.Or(max(c.MaxOutputBytes, 0), defaultMaxOutputBytes), r.options, c.OnOutput)
	if e, err = startExecution(c, cmd, startProcess, r.markerPrefix+strconv.Itoa(r.startedCommandCount)+".", output); err != nil {
		return nil, err
	}
	r.activeExecutions[e] = struct{}{}
	r.watchdog.Register(e.Process)
	return e, nil
}

func (r *Runner) unregisterExecution(e *execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.activeExecutions, e)
	r.watchdog.Unregister(e.Process)
	if e.jobID != 0 {
		r.runningJobCount.Add(-1)
		r.publishExit(e)
	}
	close(e.unregisterDone)
}

// Close terminates every descendant, including daemons, and closes the sandbox.
func (r *Runner) Close() {
	var stopGroup sync.WaitGroup
	r.mu.Lock()
	if r.isClosed {
		r.mu.Unlock()
		return
	}
	r.isClosed = true
	close(r.jobExits)
	for e := range r.activeExecutions {
		stopGroup.Go(func() {
			if !e.isStopping() { // a command that is already stopping keeps its grace period
				e.terminateAndWait(Stopped, shutdownGracePeriod)
			}
			<-e.terminationDone
			<-e.unregisterDone
		})
	}
	r.mu.Unlock()
	graceCtx, cancel := context.WithTimeout(context.Background(), shutdownGracePeriod)
	defer cancel()
	stopGroup.Wait()
	if r.watchdog != nil {
		process.Tree{Marker: r.markerPrefix}.Terminate(graceCtx)
		r.watchdog.Close()
	}
	r.sandbox.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.jobs {
		e.takeOutcome() // closes the files that store the job's unread output
	}
}
