package llm

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Ollama drops the oldest messages of an oversized request without an error.
// Only its native API exposes the context window.

// fetchOllamaContextWindow returns the context window with which Ollama runs
// model id, or zero if the model is not loaded.
func (c *providerClient) fetchOllamaContextWindow(ctx context.Context, id string) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	document, _ := c.fetchJSON(ctx, "../api/ps")
	for _, m := range document.Get("models").Array() {
		if name := m.Get("name").String(); strings.EqualFold(name, id) || strings.EqualFold(name, id+":latest") {
			return int(m.Get("context_length").Int())
		}
	}
	return 0
}

// checkTruncation returns a kindContextOverflow error if the server has
// truncated the prompt or will do so. It is called with zero countedTokens when
// the response starts, and again with the server's input token count.
func (r *requestState) checkTruncation(ctx context.Context, a *attempt, countedTokens int) error {
	const recommendedContextWindow = 32000
	c := r.client
	if !c.getState().capabilities.TruncatesPrompt {
		return nil
	}
	if countedTokens == 0 || !a.capabilities.TruncatesPrompt {
		if contextWindow := c.provider.fetchOllamaContextWindow(ctx, c.modelID); contextWindow > 0 {
			c.updateState(func(state *modelState) { state.enforcedContextWindow = contextWindow })
		}
	}
	contextWindow := c.getState().enforcedContextWindow
	isTruncated := contextWindow > 0 && isPromptTruncated(contextWindow, a.estimatedTokens, countedTokens)
	if isTruncated || contextWindow > 0 && contextWindow < recommendedContextWindow {
		c.notifyOnce(r.reportDelta, "window", fmt.Sprintf("Ollama runs %s with a context window of %d tokens and truncates longer prompts. "+
			"To increase it, restart Ollama with OLLAMA_CONTEXT_LENGTH=%d.", c.modelID, contextWindow, max(64000, 2*contextWindow)))
	}
	if isTruncated {
		text := fmt.Sprintf("a prompt of about %d tokens exceeds Ollama's context window of %d", max(a.estimatedTokens, countedTokens), contextWindow)
		return &requestError{kind: kindContextOverflow, message: text}
	}
	if countedTokens > 0 && !a.hasImages {
		tokensPerByte := min(max(float64(countedTokens)/float64(a.textBytes), 0.2), 1)
		c.updateState(func(state *modelState) { state.tokensPerByte = tokensPerByte })
	}
	return nil
}

// isPromptTruncated reports whether the server truncated the prompt.
// estimatedTokens is the size of the full prompt, and countedTokens is the
// server's count, or zero if unknown. After truncation, the count is near
// contextWindow, or the estimate is near contextWindow and the count is far
// below it.
func isPromptTruncated(contextWindow, estimatedTokens, countedTokens int) bool {
	return estimatedTokens > contextWindow || countedTokens > contextWindow*95/100 ||
		countedTokens > 0 && estimatedTokens > contextWindow*3/4 && countedTokens < estimatedTokens*7/10
}

// computeDensityPadding returns the bytes to add to len(text) so that numbers,
// hashes and base64 have about as many bytes per token as prose. A digit, the
// character after one, and a change from lower to upper case each start a token.
func computeDensityPadding(text string) (byteCount int) {
	const paddingPerToken = 3
	var previousCharacter rune
	for _, character := range text {
		if unicode.IsDigit(character) || unicode.IsDigit(previousCharacter) || unicode.IsLower(previousCharacter) && unicode.IsUpper(character) {
			byteCount += paddingPerToken
		}
		previousCharacter = character
	}
	return byteCount
}
