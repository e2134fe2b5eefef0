package llm

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"gantry/config"
)

func TestOllamaTruncation(t *testing.T) {
	respondWithTokenCount := func(tokenCount int) http.HandlerFunc {
		return respondWithEvents(`{"system_fingerprint":"fp_ollama","choices":[{"delta":{"content":"answer"},"finish_reason":"stop"}]}`, formatUsageChunk(tokenCount, 1), "[DONE]")
	}
	for name, testCase := range map[string]struct {
		model                      string
		promptBytes, countedTokens int
		isTruncated                bool
	}{
		"within context window":           {"ollama/m", 13000, 3300, false},
		"estimate exceeds context window": {"ollama/m", 40000, 1000, true},
		"dense text, truncated":           {"ollama/m", 14000, 1500, true},
		"dense text, at limit":            {"ollama/m", 9000, 4090, true},
		"detected by fingerprint":         {"m", 40000, 1000, true},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, testCase.model, respondWithTokenCount(testCase.countedTokens)).reopenWithSettings(func(s *config.Settings) { s.ContextWindow = 100000 })
			fixture.responsesByPath["/api/ps"] = `{"models":[{"name":"m:latest","context_length":4096}]}`
			reply, err := fixture.sendRequest(newRequest(newUserMessage(strings.Repeat("x", testCase.promptBytes))))
			assertEqual(t, "overflow", errors.Is(err, ErrContextOverflow), testCase.isTruncated)
			assertEqual(t, "has text", reply.Message.Text != "", !testCase.isTruncated)
			assertEqual(t, "context window", fixture.Info().ContextWindow, 4096)
			assertEqual(t, "notice count", len(fixture.notices), 1)
			assertContains(t, fixture.notices[0], "4096", "OLLAMA_CONTEXT_LENGTH=64000")
		})
	}
}

func TestOllamaTruncationOfDenseTextIsDetected(t *testing.T) {
	// The 6 kB of numbers are about 6,000 tokens, so Ollama dropped that message
	// and counted only the remaining ones.
	fixture := newClientFixture(t, "ollama/m", respondWithEvents(formatContentChunk("answer"), formatFinishChunk("stop"), formatUsageChunk(1400, 1), "[DONE]"))
	fixture.responsesByPath["/api/ps"] = `{"models":[{"name":"m:latest","context_length":4096}]}`
	_, err := fixture.sendRequest(newRequest(newUserMessage(strings.Repeat("123.45,", 850)), newUserMessage("Add them up.")))
	assertEqual(t, "overflow", errors.Is(err, ErrContextOverflow), true)
}
