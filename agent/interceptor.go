package agent

import (
	"context"
	"encoding/json"
	"slices"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/tools"
)

// Call is the tool call that is passed to an Interceptor's functions.
type Call struct {
	ID string
	// Tool is the zero value in AfterRun if the model named an unknown tool.
	Tool      tools.Tool
	Arguments json.RawMessage
	// Action is nil until the call has been prepared.
	Action *tools.Action
	// IsAmended is true if the user modified Action in the approval prompt.
	IsAmended bool
	// IsPreapproved, which BeforeRun may set, skips the approval. Deny rules still apply.
	IsPreapproved bool
}

// Interceptor observes or modifies the tool calls of an agent and its
// subagents. Any field may be nil. Functions that take a Call run concurrently
// for parallel calls. An error fails the call and skips later interceptors.
type Interceptor struct {
	// BeforePrepare may replace call.Arguments.
	BeforePrepare func(ctx context.Context, call *Call) error
	// BeforeRun receives each version of call.Action before the permission
	// policy does: after every Prepare, and after an amendment. It may wrap Action.Run.
	BeforeRun func(ctx context.Context, call *Call) error
	// AfterRun may modify the result of a call, including one that did not run.
	AfterRun func(ctx context.Context, call *Call, end *event.ToolEnd)
	// AfterTurn is called when the model has answered. A non-nil reminder continues the turn.
	AfterTurn func(ctx context.Context) *event.Reminder
}

// NewDenial returns an error for BeforePrepare or BeforeRun that ends the call with the status Denied.
func NewDenial(reason string) error {
	return newRefusal(permission.Verdict{Decision: permission.Denied, Reason: reason})
}

// interceptorChain is a list of interceptors that run in slice order.
type interceptorChain []Interceptor

// buildInterceptorChain returns the turn's interceptors. guardSecrets is first,
// because a denied call's diff is displayed and logged. The result redactor is
// last, so that it redacts text that other interceptors add.
func (t *turn) buildInterceptorChain() interceptorChain {
	return slices.Concat([]Interceptor{{BeforeRun: t.guardSecrets}}, t.turnOptions.Interceptors, []Interceptor{
		t.newCheckReminder(), t.newDirectoryTracker(), t.signedURLs.newInterceptor(t.runtime.Redactor()), t.newResultRedactor(),
	})
}

func (c interceptorChain) runBeforePrepare(ctx context.Context, call *Call) (err error) {
	for _, interceptor := range c {
		if err == nil && interceptor.BeforePrepare != nil {
			err = interceptor.BeforePrepare(ctx, call)
		}
	}
	return err
}

func (c interceptorChain) runBeforeRun(ctx context.Context, call *Call) (err error) {
	call.IsPreapproved = false
	for _, interceptor := range c {
		if err == nil && interceptor.BeforeRun != nil {
			err = interceptor.BeforeRun(ctx, call)
		}
	}
	return err
}

func (c interceptorChain) runAfterRun(ctx context.Context, call *Call, endEvent *event.ToolEnd) {
	for _, interceptor := range c {
		if interceptor.AfterRun != nil {
			interceptor.AfterRun(ctx, call, endEvent)
		}
	}
}

// runAfterTurn returns the first reminder that an interceptor produces.
func (c interceptorChain) runAfterTurn(ctx context.Context) (reminder *event.Reminder) {
	for _, interceptor := range c {
		if reminder == nil && interceptor.AfterTurn != nil {
			reminder = interceptor.AfterTurn(ctx)
		}
	}
	return reminder
}
