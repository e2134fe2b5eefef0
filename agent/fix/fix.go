// Package fix runs a checker and has an agent fix its findings, one small batch
// per round, until the check passes. The checker, not the model, evaluates each
// round, and a round without progress is reverted.
package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/sessionlog"
	"gantry/tools/snapshot"
	"gantry/tools/textfmt"
)

// Request contains the options that the user sets.
type Request struct {
	CheckCommand       string        // checker command; empty selects the project's check
	VerifyCommand      string        // optional command that must still pass after each round
	MaxRounds          int           // maximum number of rounds; must be positive
	Timeout            time.Duration // time limit of each command run; must be positive
	AllowsLogicChanges bool          // let the agent change the code's behavior
	AllowsSuppression  bool          // keep rounds that suppress findings
}

// The default limits of a Request.
const (
	DefaultMaxRounds = 50
	DefaultTimeout   = 10 * time.Minute
)

// Options configures Run.
type Options struct {
	Request
	Runtime *agent.Runtime
	// LoadModel is called at most once, before the first round.
	LoadModel func() (llm.Model, error)
	// MainAgent is the session's main agent. Run adds the request and result to it.
	MainAgent *agent.Agent
	// Log and Emit receive every event. A round's events are nested in a tool call,
	// so they do not enter the conversation's history.
	Log  *sessionlog.Log
	Emit func(event.Event)
	// FormatUsage formats a round's token counts and cost.
	FormatUsage func(message.Usage) string
}

const maxConsecutiveFailures = 6

type repairLoop struct {
	Options
	emit                        func(event.Event) // appends an event to Log and passes it to Emit
	model                       llm.Model
	checkCommand, verifyCommand checkCommand
	scriptPaths                 []string // scripts and configuration files that check and verify use

	initialResult, currentResult checkResult
	lastVerifyResult             checkResult // result of the last verify run on files that were kept
	isVerified                   bool        // true if verify passes on the current files
	isLastRoundKept              bool
	lastRunTime                  time.Time
	attempts                     attemptHistory
	lastFeedback                 string // why the last round was rejected, or ""
	roundCount                   int
	consecutiveFailureCount      int
	acceptedRoundCount           int
	turnIDs                      []string
	usage                        message.Usage
	limitOutcome                 event.Outcome // the limit that the last round reached, or ""
}

func newStopError(format string, args ...any) error {
	return event.StopError{Outcome: event.Errored, Cause: fmt.Sprintf(format, args...)}
}

// usageError means that the request or the settings are invalid.
type usageError struct{ error }

// Run runs rounds until the check passes or a limit is reached. Canceling ctx
// reverts the current round. It emits the result's Done, whose Answer or Cause
// is a summary, and whose Outcome is Answered only if the check passes.
func Run(ctx context.Context, options Options) event.FixEnd {
	loop := &repairLoop{Options: options, emit: options.Log.Tee(options.Emit), attempts: attemptHistory{}}
	startTime := time.Now()
	err := loop.prepareCommands(ctx)
	hasStarted := err == nil
	if hasStarted {
		loop.MainAgent.RecordPrompt("/fix " + loop.checkCommand.script)
		err = loop.runRounds(ctx)
	}
	changedPaths := loop.listChangedPaths(ctx)
	result := loop.buildResult(ctx, changedPaths, err)
	result.Done.Duration = time.Since(startTime)
	loop.emit(result.Done)
	if hasStarted {
		loop.addReminder(result.Done, changedPaths)
	}
	return result
}

func (l *repairLoop) addReminder(done event.Done, changedPaths []string) {
	reminder := event.Reminder{TurnIDs: l.turnIDs}
	reminder.Text = fmt.Sprintf("The user ran a repair loop, which changed %s. %s", formatPaths(changedPaths, 50), cmp.Or(done.Answer, done.Cause))
	if len(changedPaths) > 0 {
		reminder.Text += " Read a file again before you edit it."
	}
	if l.Runtime.IsInteractive {
		reminder.Label = done.Answer
	}
	l.MainAgent.AddReminder(reminder)
}

func (l *repairLoop) runRounds(ctx context.Context) (err error) {
	if err := l.refreshFindings(ctx, l.emit); err != nil {
		return err
	}
	l.initialResult = l.currentResult
	if l.currentResult.isClean() {
		return nil
	}
	l.model, err = l.LoadModel()
	if err != nil {
		return usageError{err}
	}
	if err := l.runInitialVerify(ctx); err != nil {
		return err
	}
	l.scriptPaths = findCheckScripts(l.checkCommand.dir, l.checkCommand.script+"\n"+l.verifyCommand.script)
	l.Runtime.Snapshots.StartInitialScan(ctx)
	for !l.currentResult.isClean() {
		batch, err := l.selectNextBatch()
		if err != nil {
			return err
		}
		if err := l.runRound(ctx, batch); err != nil && !l.currentResult.isClean() {
			return err
		}
	}
	return l.runFinalVerify(ctx)
}

// runFinalVerify returns an error unless verify passes. It reruns verify if the
// last round was rejected, since unverified changes then made the check pass.
func (l *repairLoop) runFinalVerify(ctx context.Context) error {
	switch {
	case l.verifyCommand.script == "":
	case l.isLastRoundKept && !l.isVerified:
		return newStopError("The check passes, but --verify fails, as it did from the start.")
	case !l.isLastRoundKept && !l.runBetweenRounds(ctx, l.verifyCommand, l.emit).isSuccess():
		return cmp.Or(ctx.Err(), newStopError("The check passes, but --verify fails."))
	}
	return nil
}

func (l *repairLoop) refreshFindings(ctx context.Context, emit func(event.Event)) error {
	result := l.runBetweenRounds(ctx, l.checkCommand, emit)
	if err := ctx.Err(); err != nil {
		return err
	} else if result.abortReason != "" {
		return newStopError("The check %s.", result.abortReason)
	}
	l.currentResult = result
	return nil
}

// runInitialVerify records the verify baseline. If verify fails because of the
// findings, as tests do on a syntax error, it is enforced once it has passed.
func (l *repairLoop) runInitialVerify(ctx context.Context) error {
	if l.verifyCommand.script == "" {
		return nil
	}
	result := l.runBetweenRounds(ctx, l.verifyCommand, l.emit)
	l.lastVerifyResult, l.isVerified = result, result.isSuccess()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case result.abortReason != "":
		return newStopError("The --verify command %s.", result.abortReason)
	case !l.isVerified && !l.currentResult.mayCauseFailure(result):
		return newStopError("The --verify command fails before any change (%s), so it cannot detect a regression. Fix the command, or omit --verify.", result.exitSummary)
	case !l.isVerified:
		l.emit(event.Notice{IsWarning: true, Text: "The --verify command fails on the findings themselves. It is enforced once it has passed."})
	}
	return nil
}

func (l *repairLoop) listChangedPaths(ctx context.Context) (paths []string) {
	if len(l.turnIDs) == 0 {
		return nil
	}
	// Ignore the ListChanges error: the review screen reports it.
	files, _ := l.Runtime.Snapshots.ListChanges(context.WithoutCancel(ctx), snapshot.Selection{TurnIDs: l.turnIDs})
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

func (l *repairLoop) buildResult(ctx context.Context, changedPaths []string, err error) event.FixEnd {
	result := event.FixEnd{Done: event.Done{Outcome: event.Answered, Usage: l.usage}}
	if len(changedPaths) > 0 {
		result.TurnIDs = l.turnIDs
	}
	if usageErr, ok := errors.AsType[usageError](err); ok {
		result.UsageError = usageErr.Error()
	}
	var summary string
	if l.roundCount > 0 {
		result.FindingCounts = formatFindingCounts(l.initialResult, l.currentResult)
		summary = fmt.Sprintf(" %s in %s, %d kept; changed %s.", textfmt.CapitalizeSentence(result.FindingCounts), textfmt.FormatCount(l.roundCount, "round"), l.acceptedRoundCount, formatPaths(changedPaths, 3))
	}
	if err == nil {
		result.Done.Answer = "The check passes." + summary
	} else {
		stopErr := event.NewStopError(ctx, err)
		result.Done.Outcome, result.Done.Cause = stopErr.Outcome, textfmt.CapitalizeSentence(strings.TrimSuffix(stopErr.Cause, "."))+"."+summary
	}
	return result
}

func formatPaths(paths []string, maxPathCount int) string {
	return cmp.Or(textfmt.FormatList(paths, maxPathCount), "no file")
}
