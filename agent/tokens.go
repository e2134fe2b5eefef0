package agent

import (
	"context"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/tools"
)

const (
	// bytesPerToken is conservative even for code, which is denser than prose.
	bytesPerToken = 3
	imageTokens   = 1500
)

// getContextWindow returns the smallest of the model's context window, its price
// tier limit and contextTokenLimit, in tokens. It returns zero if all are unknown.
func (t *turn) getContextWindow() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	info := t.model.Info()
	contextWindow := info.EffectiveContextWindow()
	// Compaction preserves this turn's prompts, so with large ones it cannot stay
	// below the price tier.
	if t.estimatePromptTokens() > contextWindow*compactionTargetPercent/100 {
		contextWindow = info.ContextWindow
	}
	if t.contextTokenLimit > 0 && (contextWindow == 0 || t.contextTokenLimit < contextWindow) {
		return t.contextTokenLimit
	}
	return contextWindow
}

func (t *turn) estimatePromptTokens() int {
	byteCount := 0
	for _, text := range t.promptTexts {
		byteCount += len(text)
	}
	return byteCount / bytesPerToken
}

// computeResultLimit returns a tool result's hard limit in bytes, at most a
// quarter of the context window. Tools truncate their own output to a lower
// limit, at better boundaries.
func (t *turn) computeResultLimit() int {
	maxResultBytes := 2 * tools.DefaultMaxResultBytes
	if contextWindow := t.getContextWindow(); contextWindow > 0 {
		maxResultBytes = min(maxResultBytes, contextWindow/4*bytesPerToken)
	}
	return maxResultBytes
}

func (e historyEntry) estimateTokens() int {
	byteCount := len(e.Text) + len(e.Reasoning)
	for _, call := range e.Calls {
		byteCount += len(call.Name) + len(call.Arguments)
	}
	return 6 + byteCount/bytesPerToken + len(e.Images)*imageTokens
}

func estimateTokens(entries []historyEntry) (tokenCount int) {
	for _, e := range entries {
		tokenCount += e.estimateTokens()
	}
	return tokenCount
}

func estimateToolTokens(schemas []llm.Tool) (tokenCount int) {
	for _, tool := range schemas {
		tokenCount += (len(tool.Name) + len(tool.Description) + len(tool.Schema)) / bytesPerToken
	}
	return tokenCount
}

// estimateFixedTokens returns the size of the system prompt and tool schemas.
func (c *turnConfig) estimateFixedTokens() int {
	return len(c.systemPrompt)/bytesPerToken + estimateToolTokens(c.toolSchemas)
}

// estimateRequestTokens returns the provider's last token count plus an
// estimate for later entries. A count below half of the full estimate is
// ignored, because some servers omit cached or dropped tokens.
func (c *turnConfig) estimateRequestTokens(s conversationState) int {
	estimatedTokens := c.estimateFixedTokens() + estimateTokens(s.entries)
	if s.countedTokens == 0 {
		return estimatedTokens
	}
	return max(s.countedTokens+estimateTokens(s.entries[s.countedEntryCount:]), estimatedTokens/2)
}

// MeasureContext estimates the next request's size. It may run during a turn.
func (a *Agent) MeasureContext(ctx context.Context) (message.ContextUsage, error) {
	measuringAgent := a.runtime.NewAgent(Options{Emit: func(event.Event) {}})
	t := measuringAgent.newTurn()
	a.mu.Lock()
	t.turnOptions, measuringAgent.contextTokenLimit = a.options, a.contextTokenLimit
	a.mu.Unlock()
	if err := t.loadTurnConfig(ctx); err != nil {
		return message.ContextUsage{}, err
	}
	s := a.snapshotState()
	c := message.ContextUsage{ContextWindow: t.getContextWindow(), TotalTokens: t.estimateRequestTokens(s)}
	// Scale the estimates so that they add up to Total, which is more accurate.
	scaleTokens := func(tokenCount int) int {
		return tokenCount * c.TotalTokens / max(t.estimateFixedTokens()+estimateTokens(s.entries), 1)
	}
	var promptTokens, answerTokens, callTokens, outputTokens int
	for _, e := range s.entries {
		switch e.Role {
		case message.User:
			promptTokens += e.estimateTokens()
		case message.Tool:
			outputTokens += e.estimateTokens()
		default:
			textTokens := (len(e.Text) + len(e.Reasoning)) / bytesPerToken
			answerTokens, callTokens = answerTokens+textTokens, callTokens+e.estimateTokens()-textTokens
		}
	}
	c.SystemTokens, c.ToolSchemaTokens = scaleTokens(len(t.systemPrompt)/bytesPerToken), scaleTokens(estimateToolTokens(t.toolSchemas))
	c.PromptTokens, c.AnswerTokens, c.CallTokens, c.ToolOutputTokens = scaleTokens(promptTokens), scaleTokens(answerTokens), scaleTokens(callTokens), scaleTokens(outputTokens)
	return c, nil
}
