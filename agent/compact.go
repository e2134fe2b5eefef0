package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/prompts"
	"gantry/tools/textfmt"
)

// Compaction thresholds. compactionTriggerPercent and summaryInputPercent are
// percentages of the context window. The other percentages refer to the tokens
// that remain after the system prompt and the tool schemas.
const (
	compactionTriggerPercent = 80
	summaryInputPercent      = 60 // the size of the summary request
	compactionTargetPercent  = 50
	recentMessagesPercent    = 20 // the latest messages, which are not summarized
	preservedPromptsPercent  = 10 // earlier user messages, which are preserved verbatim
	summaryPercent           = 20
	maxOverflowRetries       = 2
)

var errNothingToCompact = errors.New("there is nothing to compact yet")

// Compact replaces the conversation with a summary that emphasizes focusInstructions, if
// set. Its last event is Done.
func (a *Agent) Compact(ctx context.Context, focusInstructions string) event.Done {
	return a.runAsTurn(ctx, func(t *turn) error {
		if err := t.loadTurnConfig(ctx); err != nil {
			return err
		}
		s := t.snapshotState()
		if !slices.ContainsFunc(s.entries, func(e historyEntry) bool { return e.Role == message.Assistant }) {
			return errNothingToCompact
		}
		c, err := t.summarizeEntries(ctx, s, len(s.entries), focusInstructions)
		if err == nil {
			t.commitCompaction(s, c)
		}
		return err
	})
}

// compactIfNeeded compacts the history above compactionTriggerPercent. A
// failure is only a warning, because the request may still fit.
func (t *turn) compactIfNeeded(ctx context.Context) {
	contextWindow := t.getContextWindow()
	if contextWindow == 0 || t.hasCompactionFailed || t.estimateRequestTokens(t.snapshotState()) < contextWindow*compactionTriggerPercent/100 {
		return
	}
	if err := t.compactHistory(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errNothingToCompact) {
		t.hasCompactionFailed = true
		t.emit(event.Notice{Text: "Compaction failed, so the conversation is unchanged: " + err.Error(), IsWarning: true})
	}
}

// recoverFromOverflow lowers contextTokenLimit below the size of the rejected
// request, and compacts the history to fit.
func (t *turn) recoverFromOverflow(ctx context.Context, overflowErr error) error {
	if t.needsReducedConfig() {
		return t.loadTurnConfig(ctx)
	}
	s := t.snapshotState()
	rejectedTokenCount, tokenLimit := t.estimateRequestTokens(s), t.getContextWindow()
	if tokenLimit == 0 || rejectedTokenCount <= tokenLimit {
		// The real limit is between the last accepted size and rejectedTokens.
		tokenLimit = min(rejectedTokenCount*9/10, max(s.countedTokens, rejectedTokenCount/2))
	}
	t.mu.Lock()
	previousLimit := t.contextTokenLimit
	t.contextTokenLimit = tokenLimit
	t.mu.Unlock()
	err := t.compactHistory(ctx)
	if errors.Is(err, errNothingToCompact) {
		t.mu.Lock()
		t.contextTokenLimit = previousLimit // one oversized prompt is no evidence of a smaller limit
		t.mu.Unlock()
		return fmt.Errorf("%w. Nothing is left to compact: shorten the prompt, or choose a model with a larger context window", overflowErr)
	} else if err != nil {
		return fmt.Errorf("the conversation does not fit the model's context window, and is unchanged because compacting failed: %w", err)
	}
	return nil
}

// computeTokenBudget returns budgetPercent of the tokens that remain after the system
// prompt and the tool schemas.
func (t *turn) computeTokenBudget(budgetPercent int) int {
	contextWindow := t.getContextWindow()
	if contextWindow == 0 {
		contextWindow = 128_000
	}
	return max(contextWindow-t.estimateFixedTokens(), contextWindow/4) * budgetPercent / 100
}

// computeRecentBudget returns the tokens for unsummarized messages. It
// subtracts this turn's prompts, which are always preserved.
func (t *turn) computeRecentBudget() int {
	return max(t.computeTokenBudget(100)-t.estimatePromptTokens(), t.computeTokenBudget(25)) * recentMessagesPercent / 100
}

// compactHistory shortens the history with as little loss as possible. It trims
// old tool output; if that is not enough, it summarizes old messages, and then
// truncates recent results too.
func (t *turn) compactHistory(ctx context.Context) error {
	s := t.snapshotState()
	estimateCompactedTokens := func(c event.Compaction) int { return estimateTokens(s.applyCompaction(c).entries) }
	c := event.Compaction{MessageCount: findRecentStart(s.entries, t.computeRecentBudget())}
	// A summary frees no tokens if preserved messages fill the context window.
	summaryCompaction := event.Compaction{MessageCount: c.MessageCount, Summary: "-", PreservedPrompts: t.selectPreservedPrompts(s, c.MessageCount)}
	if estimateCompactedTokens(c) > t.computeTokenBudget(compactionTargetPercent) && estimateCompactedTokens(c)-estimateCompactedTokens(summaryCompaction) > t.computeSummaryWordLimit() {
		var err error
		if c, err = t.summarizeEntries(ctx, s, c.MessageCount, ""); err != nil {
			return err
		}
	}
	// Recent results may use half of the tokens that the other entries leave free.
	minimalCompaction := c
	minimalCompaction.MaxResultBytes = minTrimBytes
	targetTokens := (estimateCompactedTokens(minimalCompaction) + t.computeTokenBudget(100)) * compactionTargetPercent / 100
	for maxResultBytes := t.computeResultLimit() / 2; estimateCompactedTokens(c) > targetTokens && maxResultBytes >= minTrimBytes; maxResultBytes /= 2 {
		c.MaxResultBytes = maxResultBytes
	}
	if estimateCompactedTokens(c) >= estimateTokens(s.entries) {
		return errNothingToCompact
	}
	t.commitCompaction(s, c)
	return nil
}

func (t *turn) commitCompaction(s conversationState, c event.Compaction) {
	c.ID, c.TokensBefore = event.NewID(), t.estimateRequestTokens(s)
	c.TokensAfter = c.TokensBefore * t.estimateRequestTokens(s.applyCompaction(c)) / max(t.estimateFixedTokens()+estimateTokens(s.entries), 1)
	t.emit(c)
}

// findRecentStart returns the index of the longest suffix of entries that fits
// in maxTokens. The suffix never starts with a tool result, so calls and results
// stay paired. It includes the last exchange, unless that exchange's assistant
// message exceeds twice the budget.
func findRecentStart(entries []historyEntry, maxTokens int) int {
	startIndex, tokenCount := len(entries), 0
	for i := len(entries) - 1; i >= 0; i-- {
		tokenCount += entries[i].estimateTokens()
		if !entries[i].startsExchange() {
			continue
		}
		isLastExchange := startIndex == len(entries)
		if tokenCount > maxTokens && (!isLastExchange || entries[i].Role == message.Assistant && entries[i].estimateTokens() > 2*maxTokens) {
			break
		}
		startIndex = i
	}
	return startIndex
}

func (t *turn) computeSummaryWordLimit() int {
	return min(t.computeTokenBudget(summaryPercent)/2, 1500)
}

// summarizeEntries requests a summary of the first entryCount entries, without tools.
func (t *turn) summarizeEntries(ctx context.Context, s conversationState, entryCount int, focusInstructions string) (event.Compaction, error) {
	t.emit(event.Activity{Label: "Compacting"})
	instruction := fmt.Sprintf("Write the summary now, in at most %d words.", t.computeSummaryWordLimit())
	if focusInstructions != "" {
		instruction += " The user wants it to focus on: " + focusInstructions
	}
	maxTranscriptBytes := (t.computeTokenBudget(100) + t.estimateFixedTokens()) * summaryInputPercent / 100 * bytesPerToken
	for attemptIndex := 0; ; attemptIndex++ {
		text := "<conversation>\n" + formatTranscript(s.entries[:entryCount], maxTranscriptBytes>>attemptIndex) + "</conversation>\n\n" + instruction
		reply, err := t.runtime.RequestCompletion(ctx, t.model, prompts.BuiltinText("summary"), text, func(d llm.Delta) { t.emitDelta(llm.Delta{Retry: d.Retry, Notice: d.Notice}) })
		t.recordUsage(reply.Usage, 0)
		switch {
		case errors.Is(err, llm.ErrContextOverflow) && attemptIndex < maxOverflowRetries:
			continue
		case err != nil:
			return event.Compaction{}, err
		}
		summary := textfmt.TruncateMiddle(strings.TrimSpace(reply.Message.Text), t.computeTokenBudget(summaryPercent)*bytesPerToken*2)
		return event.Compaction{MessageCount: entryCount, Summary: summary, PreservedPrompts: t.selectPreservedPrompts(s, entryCount)}, nil
	}
}

// selectPreservedPrompts returns the user messages that a summary preserves
// verbatim: all of this turn's, and the latest others that fit the budget.
func (t *turn) selectPreservedPrompts(s conversationState, entryCount int) (preservedPrompts []string) {
	remainingBytes := t.computeTokenBudget(preservedPromptsPercent) * bytesPerToken
	for _, e := range slices.Backward(s.entries[:entryCount]) {
		for _, userText := range slices.Backward(e.userTexts) {
			if isCurrentTurn := slices.Contains(t.promptTexts, userText); !slices.Contains(preservedPrompts, userText) && (isCurrentTurn || len(userText) <= remainingBytes) {
				preservedPrompts = append(preservedPrompts, userText)
				if !isCurrentTurn {
					remainingBytes -= len(userText)
				}
			}
		}
	}
	slices.Reverse(preservedPrompts)
	return preservedPrompts
}

// formatTranscript renders entries in maxBytes bytes, truncating tool output first.
func formatTranscript(entries []historyEntry, maxBytes int) string {
	var text strings.Builder
	for maxEntryBytes := maxBytes / 2; ; maxEntryBytes /= 2 {
		text.Reset()
		for i, e := range entries {
			switch {
			case e.Role == message.Tool:
				fmt.Fprintf(&text, "[result]\n%s\n\n", textfmt.TruncateMiddle(e.Text, maxEntryBytes/4))
			case i == 0: // the first prompt, or the previous summary
				fmt.Fprintf(&text, "[%s]\n%s\n\n", e.Role, textfmt.TruncateMiddle(e.Text, maxBytes/3))
			case e.Text != "":
				fmt.Fprintf(&text, "[%s]\n%s\n\n", e.Role, textfmt.TruncateMiddle(e.Text, maxEntryBytes))
			}
			for _, call := range e.Calls {
				fmt.Fprintf(&text, "[call] %s %s\n", call.Name, textfmt.TruncateMiddle(call.Arguments, maxEntryBytes/4))
			}
		}
		if text.Len() <= maxBytes || maxEntryBytes <= 2*minTrimBytes {
			return textfmt.TruncateMiddle(text.String(), maxBytes)
		}
	}
}
