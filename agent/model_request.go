package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/prompts"
	"gantry/tools/textfmt"
)

// streamReply sends the conversation and appends the reply. If the reply is
// interrupted or truncated, its partial text is appended.
func (t *turn) streamReply(ctx context.Context) (llm.Reply, error) {
	request := llm.Request{SystemPrompt: t.systemPrompt, Tools: t.toolSchemas, Messages: t.snapshotState().listMessages(), CacheKey: t.sessionID}
	reply, err := t.runtime.sendRequest(ctx, t.model, request, t.emitDelta)
	if err == nil || reply.Message.Text != "" {
		t.emit(event.Reply{Message: reply.Message})
	}
	if err != nil {
		reply.ContextTokens = 0
	}
	t.recordUsage(reply.Usage, reply.ContextTokens)
	return reply, err
}

func (t *turn) emitDelta(delta llm.Delta) {
	if retry := delta.Retry; retry != nil {
		t.emit(event.Retry(*retry))
	}
	if delta.IsQueued {
		t.emit(event.Activity{Label: "Waiting for the provider's rate limit"})
	}
	if delta.Notice != "" {
		t.emit(event.Notice{Text: delta.Notice, IsWarning: true})
	}
	if delta.Reasoning != "" {
		t.emit(event.Reasoning{Delta: delta.Reasoning})
	}
	if delta.Text != "" {
		t.emit(event.Text{Delta: delta.Text})
	}
	if delta.ToolArgumentBytes >= 1000 {
		t.emit(event.Activity{Label: fmt.Sprintf("Writing %s, %d kB", delta.ToolName, delta.ToolArgumentBytes/1000)})
	}
}

// recordUsage adds usage to the totals of this turn and its ancestors.
func (t *turn) recordUsage(usage message.Usage, contextTokens int) {
	if usage == (message.Usage{}) && contextTokens == 0 {
		return
	}
	t.updateTotals(func(totals *turnTotals) { totals.usage = totals.usage.Add(usage) })
	t.emit(event.Usage{Usage: usage, ContextTokens: contextTokens})
}

// RecordUsage adds usage, of a request outside a turn, to the session's cost.
func (a *Agent) RecordUsage(usage message.Usage) {
	if usage != (message.Usage{}) {
		a.emit(event.Usage{Usage: usage})
	}
}

// RequestCompletion sends one request without history or tools, and charges it to the
// budget. If the error is nil, the reply is complete and has text.
func (r *Runtime) RequestCompletion(ctx context.Context, model llm.Model, systemPrompt, prompt string, onDelta func(llm.Delta)) (llm.Reply, error) {
	if onDelta == nil {
		onDelta = func(llm.Delta) {}
	}
	request := llm.Request{SystemPrompt: systemPrompt, Messages: []*message.Message{{Role: message.User, Text: prompt}}, ShouldForbidCalls: true}
	return r.sendRequest(ctx, model, request, onDelta)
}

// sendRequest sends request to model, enforces the budget, and fails on a
// truncated or empty reply. All requests use it. Reply.Message is never nil.
func (r *Runtime) sendRequest(ctx context.Context, model llm.Model, request llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	reply, err := llm.StreamCompleteReply(request, onDelta, func(request llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
		if err := r.Budget.Check(model.Info()); err != nil {
			return llm.Reply{}, err
		}
		partialReply, err := model.Stream(ctx, request, onDelta)
		r.Budget.Add(partialReply.Usage)
		return partialReply, err
	})
	if errors.Is(err, llm.ErrTruncated) {
		hintErr := event.StopError{Outcome: event.Truncated, Cause: fmt.Sprintf("Ask for a shorter answer, or raise max_output under [models.%q] in config.toml.", model.Info().Name)}
		if errors.Is(err, llm.ErrContextOverflow) {
			hintErr.Cause = "Ask the model to continue, or choose one with a larger context window."
		}
		err = fmt.Errorf("%w. %w", err, hintErr)
	}
	return reply, err
}

// DraftCommitMessage asks model for a commit message that describes stagedDiff.
func (r *Runtime) DraftCommitMessage(ctx context.Context, model llm.Model, stagedDiff string) (string, message.Usage, error) {
	maxDiffBytes := 60_000
	if contextWindow := model.Info().ContextWindow; contextWindow > 0 {
		maxDiffBytes = min(maxDiffBytes, contextWindow/2*bytesPerToken)
	}
	r.Redactor().Refresh()
	reply, err := r.RequestCompletion(ctx, model, prompts.BuiltinText("commit"), textfmt.TruncateMiddle(r.Redactor().RedactString(stagedDiff), maxDiffBytes), nil)
	if err != nil {
		return "", reply.Usage, err
	}
	return strings.TrimSpace(reply.Message.Text), reply.Usage, nil
}
