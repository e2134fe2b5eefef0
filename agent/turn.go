package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/snapshot"
)

// turn is an agent's state between a prompt and its answer.
type turn struct {
	*Agent
	turnConfig
	turnOptions  Options // a copy of Agent.options, taken when the turn starts
	snapshotTurn snapshot.Turn
	promptTexts  []string // the initial prompt and the steering messages
	answer       string

	interceptors        interceptorChain
	hasCompactionFailed bool

	totalsMu     sync.Mutex
	totals       turnTotals
	visitedPaths []string // paths that the current step's tool calls accessed
}

// turnTotals contains the totals of a turn, including those of its subagents.
type turnTotals struct {
	usage             message.Usage
	unapprovedCount   int
	hasUncheckedEdits bool // true if files were edited since the check last ran
}

func (a *Agent) newTurn() *turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := &turn{Agent: a, turnOptions: a.options}
	t.interceptors = t.buildInterceptorChain()
	return t
}

// beginTurn appends the initial prompt. A subagent uses its parent's snapshot
// turn, so both are undone together.
func (t *turn) beginTurn(ctx context.Context, input Input) {
	t.reportUndos()
	input.ID, input.Timestamp, input.Agent = cmp.Or(input.ID, event.NewID()), time.Now(), t.turnOptions.Name
	if t.parentTurn != nil {
		t.snapshotTurn = t.parentTurn.snapshotTurn
	} else {
		t.snapshotTurn = snapshot.Turn{ID: input.ID, Session: t.sessionID, Label: t.runtime.Redactor().RedactString(input.Text)}
	}
	t.appendUserMessage(ctx, input)
}

// appendUserMessage attaches mentioned files, redacts the text and emits the prompt.
func (t *turn) appendUserMessage(ctx context.Context, input Input) {
	warnings := t.attachMentions(ctx, &input)
	prompt := input.Prompt
	if redactedText := t.runtime.Redactor().RedactString(prompt.Text); redactedText != prompt.Text {
		prompt.Text = redactedText
		warnings = append(warnings, "Redacted a secret in this message. To let the model use one, put it in an environment variable or a file.")
	}
	t.promptTexts = append(t.promptTexts, prompt.Text)
	t.emit(prompt)
	for _, warning := range warnings {
		t.emit(event.Notice{Text: warning, IsWarning: true})
	}
}

// updateTotals applies modifyTotals to the totals of this turn and its ancestors.
func (t *turn) updateTotals(modifyTotals func(*turnTotals)) {
	for ; t != nil; t = t.parentTurn {
		t.totalsMu.Lock()
		modifyTotals(&t.totals)
		t.totalsMu.Unlock()
	}
}

// runAsTurn runs operation with a new turn, and emits and returns Done.
func (a *Agent) runAsTurn(ctx context.Context, operation func(*turn) error) event.Done {
	startTime := time.Now()
	t := a.newTurn()
	err := RunWithRecover(func() error { return operation(t) })
	done := event.Done{Outcome: event.Answered, Answer: t.answer, Usage: t.totals.usage, UnapprovedCount: t.totals.unapprovedCount, Duration: time.Since(startTime)}
	if err != nil {
		stopError := event.NewStopError(ctx, err)
		done.Outcome, done.Cause = stopError.Outcome, stopError.Cause
	}
	a.emit(done)
	return done
}

// RunWithRecover converts a panic to an error, so that a bug fails one call or
// turn instead of the process.
func RunWithRecover(operation func() error) (err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("internal error (panic): %v", panicValue)
		}
	}()
	return operation()
}

func (t *turn) warnOnce(text string) { t.runtime.WarnOnce(t.emit, text) }
