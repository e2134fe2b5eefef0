package agent

import (
	"context"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/tools/toolcall"
)

// authorizeAction evaluates call.Action against the policy, and prompts the
// user on NeedsApproval. It reports whether the action must run sandboxed.
func (t *turn) authorizeAction(ctx context.Context, call *callState) (isSandboxed bool, err error) {
	intent := call.Action.Intent
	// The sandbox must start, and read the manifests, before any edit.
	if intent.Effect == toolcall.EffectCommand || intent.Effect == toolcall.EffectWrite {
		t.runtime.WarnIfSandboxMissing(t.emit)
	}
	verdict := t.evaluateCall(call)
	if verdict.Decision == permission.NeedsApproval && t.runtime.IsInteractive {
		releaseLock, err := t.runtime.Requests.acquirePromptLock(ctx)
		if err != nil {
			return false, err
		}
		defer releaseLock()
		// The answer to another prompt may have added a rule in the meantime.
		if verdict = t.evaluateCall(call); verdict.Decision == permission.NeedsApproval {
			return t.requestApproval(ctx, call, verdict)
		}
	}
	if verdict.Decision != permission.Allowed {
		return false, newRefusal(verdict)
	}
	if verdict.Reason != "" {
		t.warnOnce(intent.Target + ": " + verdict.Reason)
	}
	return verdict.IsSandboxed, nil
}

func (t *turn) evaluateCall(call *callState) permission.Verdict {
	intent := call.Action.Intent
	verdict := t.evaluateIntent(intent)
	if verdict.Decision == permission.NeedsApproval && call.IsPreapproved {
		verdict = permission.Verdict{Decision: permission.Allowed, IsSandboxed: verdict.IsSandboxed}
	}
	if call.shouldForceApproval && verdict.Decision == permission.Allowed && intent.Effect != toolcall.EffectRead && intent.Effect != toolcall.EffectNone {
		verdict.Decision, verdict.Reason = permission.NeedsApproval, "You rejected an earlier call of the same reply."
	}
	return verdict
}

// evaluateIntent returns the verdict on intent, with t.skillDirs readable.
func (t *turn) evaluateIntent(intent toolcall.Intent) permission.Verdict {
	policy := t.runtime.Policy()
	policy.ReadableDirs = slices.Concat(t.skillDirs, policy.ReadableDirs)
	return permission.Decide(intent, policy)
}

// newRefusal converts a Denied verdict, or NeedsApproval in a non-interactive session, to an error.
func newRefusal(verdict permission.Verdict) *refusalError {
	if verdict.Decision == permission.Denied {
		return &refusalError{status: event.Denied, summary: verdict.Reason, text: "Denied: " + verdict.Reason + " Do not try to bypass this."}
	}
	return &refusalError{
		status: event.Unapproved, summary: "needs approval", rules: verdict.SuggestedRules,
		text: "Refused: this call needs the user's approval, and the session is non-interactive. " + verdict.Reason + " Continue without it if you can, and say what you could not do.",
	}
}

// requestApproval prompts the user. If the answer has an amendment, it replaces call.Action.
func (t *turn) requestApproval(ctx context.Context, call *callState, verdict permission.Verdict) (isSandboxed bool, err error) {
	action := call.Action
	if call.wasPrompted {
		verdict.Reason = "The file changed while you were deciding, so nothing was written. This is the edit to the file as it is now."
	}
	call.wasPrompted = true
	answer, err := t.runtime.Requests.Await(ctx, func(requestID string) {
		t.emit(event.Approval{
			RequestID: requestID, CallID: call.ID, Agent: t.turnOptions.Label, Intent: action.Intent,
			IsAmendable: action.Amend != nil, EditableText: action.EditableText, OriginalText: action.OriginalText, AcceptedHunks: call.acceptedHunks,
			Reason: verdict.Reason, HighlightRanges: verdict.ApprovalSpans, SuggestedRules: verdict.SuggestedRules,
		})
	})
	switch feedback := strings.TrimSpace(answer.Text); {
	case err != nil:
		return false, &refusalError{status: event.Rejected, text: "The user rejected this call and stopped the turn. It did not run."}
	case !answer.IsAllowed && feedback != "":
		return false, &refusalError{status: event.Rejected, summary: feedback, hasFeedback: true, text: "The user rejected this call, and said: " + feedback}
	case !answer.IsAllowed:
		return false, &refusalError{status: event.Rejected, text: "The user rejected this call. Do not repeat it; try another approach, or ask what they want."}
	case answer.Amendment == nil || action.Amend == nil:
		return verdict.IsSandboxed, nil
	}
	amendedAction, err := action.Amend(*answer.Amendment)
	if err != nil {
		return false, err
	}
	call.Action, call.IsAmended = amendedAction, true
	if answer.Amendment.HunkSelection != nil { // a new rule or mode must not approve the rejected hunks on a retry
		call.shouldForceApproval, call.acceptedHunks = true, amendedAction.Intent.Diff.Hunks
	}
	if err := t.reportAction(ctx, call); err != nil {
		return false, err
	}
	// The user's own edit needs no second approval, but deny rules apply to it.
	if verdict = t.evaluateIntent(amendedAction.Intent); verdict.Decision == permission.Denied {
		return false, newRefusal(verdict)
	}
	return verdict.IsSandboxed, nil
}

// askQuestion implements tools.Env.AskQuestion.
func (t *turn) askQuestion(ctx context.Context, text string, options []string) (string, error) {
	answer, err := t.runtime.Requests.AskQuestion(ctx, t.emit, event.Question{Agent: t.turnOptions.Label, Text: text, Options: options})
	return answer.Text, err
}
