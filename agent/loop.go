package agent

import (
	"context"
	"errors"
	"fmt"

	"gantry/agent/event"
	"gantry/agent/llm"
)

// RunTurn runs steps until the model answers input. It returns its last event,
// Done. Canceling ctx interrupts the turn.
func (a *Agent) RunTurn(ctx context.Context, input Input) event.Done {
	return a.runAsTurn(ctx, func(t *turn) error {
		t.beginTurn(ctx, input)
		if err := t.loadTurnConfig(ctx); err != nil {
			return err
		}
		t.reportPromptFileWarnings()
		return t.runLoop(ctx)
	})
}

func (t *turn) runLoop(ctx context.Context) error {
	var detector repetitionDetector
	for stepIndex := 0; ; stepIndex++ {
		if err := t.checkTurnLimits(ctx, stepIndex); err != nil {
			return err
		}
		for _, input := range t.TakeSteering() {
			t.appendUserMessage(ctx, input)
			detector = repetitionDetector{}
		}
		t.reportPlanMode()
		t.reportJobExits()
		reply, err := t.requestReply(ctx)
		if err != nil {
			if reply.IsTruncated {
				t.answer = reply.Message.Text
			}
			return err
		}
		if len(reply.Message.Calls) == 0 {
			t.answer = reply.Message.Text
			if len(t.ListSteering()) == 0 {
				reminder := t.interceptors.runAfterTurn(ctx)
				if reminder == nil {
					return nil
				}
				t.emit(*reminder)
			}
			continue
		}
		results := t.runCalls(ctx, reply)
		t.sendNestedInstructions()
		t.reportUndos()
		switch repeatCount := detector.recordStep(reply.Message.Calls, results); {
		case repeatCount == repeatsBeforeWarning:
			t.emit(event.Reminder{Text: repetitionReminder, Label: "Warned the model about repeated calls"})
		case repeatCount >= repeatsBeforeStop:
			return event.StopError{Outcome: event.Repetition, Cause: "Stopped: the model kept repeating calls that gave the same results. Tell it what to try instead."}
		}
	}
}

// requestReply compacts the history if needed, and returns the model's next reply.
func (t *turn) requestReply(ctx context.Context) (llm.Reply, error) {
	if t.needsReducedConfig() {
		if err := t.loadTurnConfig(ctx); err != nil {
			return llm.Reply{}, err
		}
	}
	t.compactIfNeeded(ctx)
	reply, err := t.streamReply(ctx)
	for attemptIndex := 0; errors.Is(err, llm.ErrContextOverflow) && !reply.IsTruncated && attemptIndex < maxOverflowRetries; attemptIndex++ {
		if err := t.recoverFromOverflow(ctx, err); err != nil {
			return reply, err
		}
		reply, err = t.streamReply(ctx)
	}
	return reply, err
}

// checkTurnLimits enforces the cost and step limits before a step. At the step
// limit, an interactive user can choose to continue.
func (t *turn) checkTurnLimits(ctx context.Context, stepIndex int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.runtime.Budget.Check(t.model.Info()); err != nil {
		return err
	}
	if maxSteps := t.runtime.Settings.MaxSteps; maxSteps <= 0 || stepIndex == 0 || stepIndex%maxSteps != 0 {
		return nil
	}
	if t.runtime.IsInteractive && t.turnOptions.Label == "" {
		question := event.Question{Text: fmt.Sprintf("The agent has taken %d steps. Continue?", stepIndex), IsConfirmation: true}
		if answer, err := t.runtime.Requests.AskQuestion(ctx, t.emit, question); err != nil || answer.IsAllowed {
			return err
		}
	}
	return event.StopError{Outcome: event.StepLimit, Cause: fmt.Sprintf("Stopped at the limit of %d steps. Ask it to continue, or raise --max-steps.", stepIndex)}
}
