package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/tools"
	"gantry/tools/patch"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

const (
	maxParallelCalls = 8
	// maxPrepareAttempts limits the retries of an edit whose file keeps changing.
	maxPrepareAttempts = 5
)

// refusalError is the reason why a call did not run.
type refusalError struct {
	status  event.Status
	text    string // the tool result that is sent to the model
	summary string
	rules   []string
	// hasFeedback is true for a rejection that tells the model what to do instead.
	hasFeedback bool
}

func (r *refusalError) Error() string { return r.text }

// callState tracks a tool call through preparation, approval and execution.
type callState struct {
	Call
	request             message.Call
	shouldForceApproval bool
	signalStarted       func() // called once the call's first event has been emitted
	result              toolcall.Result
	startTime           time.Time // zero until the call runs
	// wasPrompted is true once the user has been asked to approve this call.
	wasPrompted   bool
	acceptedHunks []patch.Hunk // nil unless the user rejected some hunks
}

// runCalls returns a result for every call of reply, in order. Adjacent calls
// of parallel tools run concurrently.
func (t *turn) runCalls(ctx context.Context, reply llm.Reply) []event.ToolEnd {
	calls := reply.Message.Calls
	results := make([]event.ToolEnd, len(calls))
	refusals := make([]*refusalError, len(calls))
	var skipReason *refusalError
	if reply.IsTruncated {
		skipReason = &refusalError{status: event.Failed, summary: "truncated", text: "Not run: your reply hit the output limit. Send the call again, in smaller parts."}
	}
	forceApproval := false // set after a rejection, because later calls may depend on the rejected call
	for endIndex := 0; endIndex < len(calls); {
		startIndex := endIndex
		for endIndex++; endIndex < len(calls) && t.findTool(calls[startIndex].Name).IsParallel && t.findTool(calls[endIndex].Name).IsParallel; {
			endIndex++
		}
		var group errgroup.Group
		group.SetLimit(maxParallelCalls)
		for i := startIndex; i < endIndex; i++ {
			startedSignal := make(chan struct{})
			call := &callState{request: calls[i], shouldForceApproval: forceApproval, signalStarted: sync.OnceFunc(func() { close(startedSignal) })}
			group.Go(func() error {
				defer call.signalStarted()
				results[i], refusals[i] = t.executeCall(ctx, call, skipReason)
				return nil
			})
			<-startedSignal // wait for the call's first event, so that the transcript lists the calls in order
		}
		_ = group.Wait() // always nil: failures are stored in results
		for _, refusal := range refusals[startIndex:endIndex] {
			forceApproval = forceApproval || refusal != nil && refusal.status == event.Rejected
			if refusal != nil && refusal.hasFeedback {
				skipReason = &refusalError{status: event.Canceled, summary: "skipped", text: "Not run, because the user rejected an earlier call of this reply."}
			}
		}
	}
	return results
}

// executeCall runs one call unless skipReason is set, and always emits its ToolEnd.
func (t *turn) executeCall(ctx context.Context, call *callState, skipReason *refusalError) (event.ToolEnd, *refusalError) {
	call.ID, call.Tool = call.request.ID, t.findTool(call.request.Name)
	var err error = skipReason
	if skipReason == nil {
		err = tools.ErrStale
		for attemptIndex := 0; errors.Is(err, tools.ErrStale) && attemptIndex < maxPrepareAttempts; attemptIndex++ {
			err = RunWithRecover(func() error { return t.attemptCall(ctx, call) })
		}
	}
	endEvent := event.ToolEnd{ID: call.ID, Tool: call.request.Name, Status: event.Succeeded, Result: call.result}
	if !call.startTime.IsZero() {
		endEvent.Duration = time.Since(call.startTime)
	}
	refusal, _ := errors.AsType[*refusalError](err)
	switch {
	case refusal != nil:
		endEvent.Status, endEvent.Rules, endEvent.Result = refusal.status, refusal.rules, toolcall.Result{Text: refusal.text, Summary: refusal.summary}
	case ctx.Err() != nil && (err != nil || call.result.IsFailure):
		endEvent.Status, endEvent.Result.Text = event.Canceled, strings.TrimSpace(call.result.Text+"\nThe user interrupted this call.")
	case err != nil:
		endEvent.Status, endEvent.Result = event.Failed, toolcall.Result{Text: "Error: " + err.Error()}
	case call.result.IsFailure:
		endEvent.Status = event.Failed
	}
	endEvent.Result.IsFailure = endEvent.Status != event.Succeeded
	t.interceptors.runAfterRun(ctx, &call.Call, &endEvent)
	// Truncate after redaction, which may not recognize part of a secret.
	endEvent.Result.Text = textfmt.TruncateMiddle(endEvent.Result.Text, t.computeResultLimit())
	if endEvent.Status == event.Unapproved {
		t.updateTotals(func(totals *turnTotals) { totals.unapprovedCount++ })
	}
	if logger := t.runtime.Logger; logger != nil {
		logger.Debug("tool call", "session", t.sessionID, "tool", call.Tool.Name, "status", endEvent.Status, "duration", endEvent.Duration)
	}
	t.emit(endEvent)
	return endEvent, refusal
}

// attemptCall prepares, authorizes and runs call.
func (t *turn) attemptCall(ctx context.Context, call *callState) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if call.Tool.Prepare == nil {
		var names []string
		for _, tool := range t.tools {
			names = append(names, tool.Name)
		}
		return fmt.Errorf("unknown tool %.60q; your tools are: %s", call.request.Name, strings.Join(names, ", "))
	}
	call.Arguments, call.IsAmended = json.RawMessage(call.request.Arguments), false
	if err := t.interceptors.runBeforePrepare(ctx, &call.Call); err != nil {
		return err
	}
	call.Action, err = call.Tool.Prepare(ctx, t.env, call.Arguments)
	if err != nil {
		return t.redactPrepareError(call, err)
	}
	if err := t.reportAction(ctx, call); err != nil {
		return err
	}
	t.startSnapshotIfNeeded(ctx, call.Action.Intent)
	isSandboxed, err := t.authorizeAction(ctx, call)
	if err != nil {
		return err
	}
	call.startTime = time.Now()
	return t.runAction(ctx, call, isSandboxed)
}

// reportAction runs the BeforeRun interceptors on call, and emits ToolStart if
// they accept or deny it. After any other interceptor error it emits nothing,
// because the call's diff may expose a secret.
func (t *turn) reportAction(ctx context.Context, call *callState) error {
	err := t.interceptors.runBeforeRun(ctx, &call.Call)
	if _, isDenied := errors.AsType[*refusalError](err); err == nil || isDenied {
		t.emit(event.ToolStart{ID: call.ID, Intent: call.Action.Intent})
		call.signalStarted()
	}
	return err
}

// runAction runs call.Action, and records its file changes for undo.
func (t *turn) runAction(ctx context.Context, call *callState, isSandboxed bool) error {
	options := tools.RunOptions{
		CallID: call.ID, RequiresSandbox: isSandboxed,
		OnOutput:   func(text string) { t.emit(event.ToolOutput{ID: call.ID, Text: text}) },
		OnJobStart: func(jobDone <-chan struct{}) { t.trackJob(call.Action.Intent, jobDone) },
	}
	return t.runWithSnapshot(ctx, call.Action.Intent, func() error {
		return RunWithRecover(func() (err error) {
			call.result, err = call.Action.Run(ctx, options)
			return err
		})
	})
}
