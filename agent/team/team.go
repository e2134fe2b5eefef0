// Package team implements a goal with parallel agents. It generates a plan,
// commits a scaffold, runs each task in its own git worktree, and merges the
// tasks one at a time into an integration branch, checking each merge.
//
// Scheduling uses no model. The user's branch is only ever fast-forwarded.
package team

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/worktree"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/textfmt"
)

// The default and maximum of Request.WorkerCount.
const (
	DefaultWorkerCount = 4
	MaxWorkerCount     = 32
)

// Request contains the options that the user sets.
type Request struct {
	// A new run needs Goal or PlanFile. Continue resumes the last run, if any.
	Goal, PlanFile string
	ShouldResume   bool
	// If WorkerCount or Mode is zero, a resumed run keeps its stored value.
	WorkerCount int
	Mode        config.Mode
	// ShouldAutoApprove approves the plan, and lands the result if every task merged.
	ShouldAutoApprove bool
}

// Options configures a Run.
type Options struct {
	Request
	Runtime *agent.Runtime
	Model   llm.Model
	// ResumeCommand is the command that the result suggests for resuming the run.
	ResumeCommand string
	// Emit must be safe for concurrent use, and must not block or call the Run.
	Emit func(event.Event)
}

// Run is one execution of a team. Its methods are safe for concurrent use.
type Run struct {
	Options
	teamDir         string // the project's state directory for teams
	fileLock        *flock.Flock
	repo            worktree.Manager // repo.Repo is nil until the project has a git repository
	mergeQueue      *worktree.MergeQueue
	scratchWorktree *runWorktree // the merge queue's worktree; guarded by mergeQueue while workers run

	startupWarning   string   // warning from Open, which Execute emits
	scaffoldWarnings []string // warnings from generateScaffold, repeated on the approval screen
	emittedWarnings  sync.Map // set of the texts that emitWarningOnce has emitted

	wakeups        chan struct{} // signals the scheduler that a task's stage has changed
	stallDecisions chan bool     // receives the shouldLand argument of ResolveStall

	// While workers run, mu guards the fields below, including each taskState.
	// Agents emit with Agent.mu held, so never call an agent with mu held.
	mu        sync.Mutex
	state     runState
	isStalled bool
	stopErr   error // if set, no further task starts
}

// ErrNoRun means that the project has no run to resume.
var ErrNoRun = errors.New("this project has no team to resume; give a goal or a plan")

// Open locks the project's team state and creates or loads a run. It does not
// modify the project. The caller must call Close.
func Open(options Options) (*Run, error) {
	runtime := options.Runtime
	r := &Run{
		Options: options, teamDir: filepath.Join(fspath.RealPath(runtime.Dirs.ProjectStateDir(runtime.Project.Root)), "team"),
		wakeups: make(chan struct{}, 1), stallDecisions: make(chan bool, 1),
	}
	switch {
	case fspath.IsWithin(r.teamDir, r.getProjectRoot()):
		return nil, errors.New("this directory contains gantry's state directory, so worktrees would be inside the project; start in the project's directory")
	case r.WorkerCount < 0 || r.WorkerCount > MaxWorkerCount:
		return nil, fmt.Errorf("there must be from 1 to %d workers", MaxWorkerCount)
	case r.Mode == config.ModePlan:
		return nil, errors.New("workers cannot build in plan mode; choose another")
	}
	if err := os.MkdirAll(r.teamDir, 0o700); err != nil {
		return nil, err
	}
	r.fileLock = flock.New(filepath.Join(r.teamDir, "lock"))
	if isLocked, err := r.fileLock.TryLock(); err != nil {
		return nil, err
	} else if !isLocked {
		return nil, errors.New("another team is running in this project; wait for it, or stop it")
	}
	if err := r.loadState(); err != nil {
		r.Close()
		return nil, err
	}
	r.mergeQueue = worktree.NewMergeQueue(&r.repo, r.getRunPath(scratchDir))
	return r, nil
}

func (r *Run) loadState() error {
	previousState, err := readVersionedJSON[runState](r.getStatePath())
	switch isMissing := errors.Is(err, fs.ErrNotExist); {
	case r.ShouldResume && !isMissing:
		r.state = previousState
		for _, task := range r.state.Tasks {
			task.StartTime = time.Time{} // non-zero only if the last process crashed
		}
		r.resolveOptions()
		return err
	case r.Goal == "" && r.PlanFile == "":
		return ErrNoRun
	case err != nil && !isMissing:
		return fmt.Errorf("%w. To start a new team, move or delete that file", err)
	}
	if err == nil && (previousState.Phase == event.TeamBuilding || previousState.Phase == event.TeamLanding) {
		r.startupWarning = fmt.Sprintf("The last team did not finish. Its changes remain on %s and the branches gantry/%s/*, and in %s.",
			previousState.IntegrationBranch, previousState.ID, filepath.Join(r.teamDir, previousState.ID))
	}
	id := time.Now().Format("0102-1504-") + strings.ToLower(rand.Text()[:4])
	r.state = runState{Version: stateVersion, ID: id, Goal: strings.TrimSpace(r.Goal), Phase: event.TeamDesigning}
	r.resolveOptions()
	if r.PlanFile != "" {
		text, err := readPlanFile(r.PlanFile)
		if err != nil {
			return err
		}
		plan, err := parsePlan(text, r.Runtime.Settings.Check)
		if err != nil {
			return fmt.Errorf("%s: %w", r.PlanFile, err)
		}
		return r.savePlanDraft(plan, text)
	}
	return writeJSONFile(r.getStatePath(), r.state)
}

// resolveOptions fills unset options from the stored state. It never restores
// yolo mode, and restores ShouldAutoApprove only in a non-interactive run.
func (r *Run) resolveOptions() {
	s := &r.state
	if s.Mode == config.ModeYolo {
		s.Mode = ""
	}
	r.WorkerCount = cmp.Or(r.WorkerCount, s.WorkerCount, DefaultWorkerCount)
	r.Mode = cmp.Or(r.Mode, s.Mode, config.ModeAuto)
	r.ShouldAutoApprove = r.ShouldAutoApprove || s.ShouldAutoApprove && !r.Runtime.IsInteractive
	s.WorkerCount, s.Mode, s.ShouldAutoApprove = r.WorkerCount, r.Mode, r.ShouldAutoApprove
}

// The subdirectories of a run's directory.
const (
	draftDir      = "draft"   // the editable plan and scaffold
	worktreesDir  = "tasks"   // one worktree per task
	scratchDir    = "merge"   // the merge queue's worktree
	artifactsDir  = "setup"   // one setupArtifacts per task
	chatsDir      = "chats"   // one session log and Markdown export per task
	quarantineDir = "aside"   // changes to unowned files
	ignoredDir    = "ignored" // ignored files that were not committed
)

func (r *Run) getRunPath(elements ...string) string {
	return filepath.Join(r.teamDir, r.state.ID, filepath.Join(elements...))
}

func (r *Run) getProjectRoot() string { return r.Runtime.Project.Root }
func (r *Run) getStatePath() string   { return filepath.Join(r.teamDir, "run.json") }

// Close releases the project's team lock. Execute must have returned.
func (r *Run) Close() { r.fileLock.Close() }

// updateState calls mutateState under r.mu, then emits and stores the state.
func (r *Run) updateState(mutateState func(*runState)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	mutateState(&r.state)
	r.emitStatusLocked()
	if err := writeJSONFile(r.getStatePath(), r.state); err != nil {
		return fmt.Errorf("the team's progress cannot be saved: %w", err)
	}
	return nil
}

func (r *Run) formatResumeHint() string { return r.ResumeCommand + " resumes the run." }

// Execute runs the remaining phases until one stops or ctx is canceled. All
// processes that it started have exited when it returns.
func (r *Run) Execute(ctx context.Context) event.Done {
	startTime := time.Now()
	if r.startupWarning != "" {
		r.emitWarning("%s", r.startupWarning)
	}
	err := r.runPhases(ctx)
	r.removeScratchWorktree()
	done := event.Done{Outcome: event.Answered, Usage: r.Runtime.Budget.SpentUsage(), Duration: time.Since(startTime)}
	stopErr := event.NewStopError(ctx, err)
	if stopErr.Outcome == event.Answered {
		done.Answer = r.redactText(stopErr.Cause)
		return done
	} else if ctx.Err() != nil { // cancellation takes precedence over later errors
		stopErr = event.NewStopError(ctx, ctx.Err())
	}
	lines := []string{stopErr.Cause}
	if submoduleWarning := r.describeEmptySubmodules(); submoduleWarning != "" && stopErr.Outcome == event.Errored {
		lines = append(lines, submoduleWarning)
	}
	lines = slices.Concat(lines, r.describeRetainedFiles(), []string{r.formatResumeHint()})
	done.Outcome, done.Cause = stopErr.Outcome, r.redactText(strings.Join(lines, "\n"))
	return done
}

// runPhases runs phases until one returns an error. It never returns nil:
// success is a StopError with the outcome Answered.
func (r *Run) runPhases(ctx context.Context) error {
	if r.state.Phase == event.TeamFinished {
		return event.StopError{Outcome: event.Answered, Cause: "The last team has finished; there is nothing to resume."}
	}
	r.emitStatus()
	var err error
	if r.state.Phase == event.TeamBuilding || r.state.Phase == event.TeamLanding {
		err = r.resumeTasks(ctx)
	} else {
		err = r.openCheckout(ctx)
	}
	handlers := map[event.TeamPhase]func(context.Context) error{
		event.TeamDesigning: r.designPlan, event.TeamScaffolding: r.generateScaffold, event.TeamApproving: r.requestPlanApproval,
		event.TeamCommitting: r.commitScaffold, event.TeamBuilding: r.buildTasks, event.TeamLanding: r.landResult,
	}
	for err == nil {
		runPhase, ok := handlers[r.state.Phase]
		if !ok {
			return fmt.Errorf("%s is corrupt: unknown phase %q", r.getStatePath(), r.state.Phase)
		}
		err = runPhase(ctx)
	}
	return err
}

func formatNames(names []string) string { return textfmt.FormatList(names, 8) }
