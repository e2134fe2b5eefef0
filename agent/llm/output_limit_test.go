package llm

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/config"
)

func formatInsufficientCreditError(requestedTokens, affordableTokens int) string {
	return fmt.Sprintf("This request requires more credits, or fewer max_tokens. You requested up to %d tokens, but can only afford %d.", requestedTokens, affordableTokens)
}

func formatGroqQuotaError(quotaTokens, requestedTokens int) string {
	return fmt.Sprintf(`{"error":{"message":"Request too large for model m on tokens per minute (TPM): Limit %d, Requested %d, please reduce your message size and try again.",`+
		`"type":"tokens","code":"rate_limit_exceeded"}}`, quotaTokens, requestedTokens)
}

// getOutputLimit returns the output limit of a Chat Completions or Messages request.
func getOutputLimit(body gjson.Result, defaultOutputLimit int) int {
	if outputLimit := getFirstField(body, "max_completion_tokens", "max_tokens"); outputLimit.Exists() {
		return int(outputLimit.Int())
	}
	return defaultOutputLimit
}

// newOpenRouterFixture reserves the model's whole output limit if a request has none.
func newOpenRouterFixture(t *testing.T, affordableTokens *int, replyTokens int) *clientFixture {
	return newEnforcingFixture(t, "openrouter/vendor/m", func(body gjson.Result) http.HandlerFunc {
		switch outputLimit := getOutputLimit(body, 128000); {
		case outputLimit > *affordableTokens:
			return respondWithError(http.StatusPaymentRequired, formatInsufficientCreditError(outputLimit, *affordableTokens))
		case outputLimit < replyTokens:
			return respondWithEvents(formatContentChunk("x"), formatFinishChunk("length"), "[DONE]")
		}
		*affordableTokens -= 100
		return respondWithText("x")
	})
}

func TestOpenRouterOutputLimitFitsTheBalance(t *testing.T) {
	fixture := newOpenRouterFixture(t, new(40000), 0)
	fixture.mustSendMessages()
	assertEqual(t, "request count with a sufficient balance", len(fixture.requestBodies), 1)

	fixture = newOpenRouterFixture(t, new(30000), 0)
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "30000")
	fixture.mustSendMessages(buildHistoryWithResults(t, newCallMessage("a"))...)
	assertEqual(t, "request count of two steps", len(fixture.requestBodies), 3)
	assertContains(t, strings.Join(fixture.notices, "\n"), "covers only 30000 output tokens")

	fixture = newOpenRouterFixture(t, new(200), 0)
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, fmt.Sprint(err), "can only afford 200", "Add credit")
	assertEqual(t, "request count with an exhausted balance", len(fixture.requestBodies), 1)
}

func TestOutputLimitRecoversAfterCreditIsAdded(t *testing.T) {
	affordableTokens := 2000
	fixture := newOpenRouterFixture(t, &affordableTokens, 5000)
	assertEqual(t, "Truncated", fixture.mustSendMessages().IsTruncated, true)
	affordableTokens = 100000
	assertEqual(t, "Truncated with more credit", fixture.mustSendMessages(buildHistoryWithResults(t, newCallMessage("a"))...).IsTruncated, false)
}

func TestNewPromptRequestsTheFullOutputLimit(t *testing.T) {
	affordableTokens := 2000
	fixture := newOpenRouterFixture(t, &affordableTokens, 0)
	fixture.mustSendMessages()
	affordableTokens = 100000
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "32000")
}

func TestOutputLimitRecoversAfterTheQuotaIsRaised(t *testing.T) {
	fixture := newClientFixture(t, "groq/m", respondWithStatus(http.StatusRequestEntityTooLarge, formatGroqQuotaError(6000, 36000)),
		respondWithEvents(formatContentChunk("x"), formatFinishChunk("length"), "[DONE]"), respondWithText("x"))
	fixture.mustSendMessages()
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "32000")
}

func TestOutputLimitReductionsAreBounded(t *testing.T) {
	fixture := newEnforcingFixture(t, "openrouter/vendor/m", func(body gjson.Result) http.HandlerFunc {
		outputLimit := getOutputLimit(body, 0)
		return respondWithError(http.StatusPaymentRequired, formatInsufficientCreditError(outputLimit, outputLimit-1))
	})
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, fmt.Sprint(err), "Add credit")
	assertEqual(t, "request count", len(fixture.requestBodies), maxOutputReductions+1)
}

func TestLowDefaultOutputLimitIsReplaced(t *testing.T) {
	for _, name := range []string{"groq/m", "together/m", "fireworks/m", "huggingface/m", "deepseek/m", "moonshot/m", "cerebras/m"} {
		fixture := newEnforcingFixture(t, name, func(body gjson.Result) http.HandlerFunc {
			if getOutputLimit(body, 2048) < 10000 {
				return respondWithEvents(formatContentChunk("x"), formatFinishChunk("length"), "[DONE]")
			}
			return respondWithText("x")
		})
		assertEqual(t, "Truncated for "+name, fixture.mustSendMessages().IsTruncated, false)
	}
}

func TestGroqOutputLimitFitsTheTokenQuota(t *testing.T) {
	const quotaTokens = 8000
	fixture := newEnforcingFixture(t, "groq/openai/gpt-oss-120b", func(body gjson.Result) http.HandlerFunc {
		if requestedTokens := len(body.Get("messages").Raw)/4 + getOutputLimit(body, 2048); requestedTokens > quotaTokens {
			return respondWithStatus(http.StatusRequestEntityTooLarge, formatGroqQuotaError(quotaTokens, requestedTokens))
		}
		return respondWithText("x")
	})
	for _, promptTokens := range []int{3000, 4000, 5000} {
		fixture.mustSendMessages(newUserMessage(strings.Repeat("word", promptTokens)))
	}
	assertEqual(t, "request count of three steps", len(fixture.requestBodies), 4)
	if _, err := fixture.sendRequest(newRequest(newUserMessage(strings.Repeat("word", 7500)))); !errors.Is(err, ErrContextOverflow) {
		t.Errorf("a prompt that fills the quota returned %v, expected ErrContextOverflow", err)
	}
}

func TestOutputLimitFitsTheModel(t *testing.T) {
	fixture := newEnforcingFixture(t, "groq/m", func(body gjson.Result) http.HandlerFunc {
		if getOutputLimit(body, 2048) > 8192 {
			return respondWithError(http.StatusBadRequest, "`max_completion_tokens` must be less than or equal to `8192`")
		}
		return respondWithText("x")
	})
	fixture.mustSendMessages()
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "8192")
	assertEqual(t, "request count of two steps", len(fixture.requestBodies), 3)

	fixture.reopenWithSettings(func(*config.Settings) {}).updateState(func(state *modelState) { state.capabilities.MaxOutputTokens = 4096 })
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "4096")
}

func TestOutputLimitIsLoweredWithoutAStatedLimit(t *testing.T) {
	fixture := newRejectingFixture(t, "huggingface/m", "max_tokens is out of range", func(body gjson.Result) bool { return getOutputLimit(body, 0) > 4096 })
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_tokens", "2000")
}

func TestOutputLimitFitsTheContextWindow(t *testing.T) {
	const contextWindow = 16384
	fixture := newEnforcingFixture(t, "openrouter/vendor/m", func(body gjson.Result) http.HandlerFunc {
		if totalTokens := len(body.Get("messages").Raw)/4 + getOutputLimit(body, 0); totalTokens > contextWindow {
			return respondWithError(http.StatusBadRequest, fmt.Sprintf("This endpoint's maximum context length is %d tokens. However, you requested about %d tokens", contextWindow, totalTokens))
		}
		return respondWithText("x")
	})
	fixture.mustSendMessages()
	assertEqual(t, "context window", fixture.Info().ContextWindow, contextWindow)
	if _, err := fixture.sendRequest(newRequest(newUserMessage(strings.Repeat("word", 15000)))); !errors.Is(err, ErrContextOverflow) {
		t.Errorf("a prompt that fills the context window returned %v, expected ErrContextOverflow", err)
	}
}

func TestOutputLimitFitsTheContextWindowWithoutAStatedInputSize(t *testing.T) {
	for _, errorText := range []string{
		"Please reduce the length of the messages or completion.",
		"This model's maximum context length is 30000 tokens. However, you requested 32000 output tokens",
		"max_tokens plus the prompt exceeds the context window",
	} {
		fixture := newRejectingFixture(t, "groq/m", errorText, func(body gjson.Result) bool { return len(body.Raw)/4+getOutputLimit(body, 0) > 30000 })
		fixture.mustSendMessages()
		fixture.mustSendMessages()
		assertEqual(t, "request count of two steps after "+errorText, len(fixture.requestBodies), 3)
		if _, err := fixture.sendRequest(newRequest(newUserMessage(strings.Repeat("word", 29000)))); !errors.Is(err, ErrContextOverflow) {
			t.Errorf("a prompt that fills the context window returned %v, expected ErrContextOverflow", err)
		}
		assertEqual(t, "request count after a real overflow", len(fixture.requestBodies), 4)
	}
}

func TestRejectedReductionIsNotReused(t *testing.T) {
	fixture := newRejectingFixture(t, "groq/m", "Input is too long", func(body gjson.Result) bool { return strings.Contains(body.Raw, "dense") })
	if _, err := fixture.sendRequest(newRequest(newUserMessage("dense"))); !errors.Is(err, ErrContextOverflow) {
		t.Errorf("the request returned %v, expected ErrContextOverflow", err)
	}
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_completion_tokens", "32000")
}

func TestDefaultOutputLimitFitsUntilCompactionStarts(t *testing.T) {
	const contextWindow = 100000
	fixture := newRejectingFixture(t, "groq/m", "Input is too long", func(body gjson.Result) bool { return len(body.Raw)/4+getOutputLimit(body, 0) > contextWindow })
	fixture.updateState(func(state *modelState) { state.capabilities.ContextWindow = contextWindow })
	fixture.mustSendMessages(newUserMessage(strings.Repeat("word", contextWindow*79/100)))
	assertEqual(t, "request count", len(fixture.requestBodies), 1)
}

func TestGatewayMayRejectAProvidersOwnFields(t *testing.T) {
	fixture := newEnforcingFixture(t, "openrouter/vendor/m", func(body gjson.Result) http.HandlerFunc {
		for _, name := range []string{"max_completion_tokens", "session_id"} {
			if body.Get(name).Exists() {
				return respondWithError(http.StatusBadRequest, "Unrecognized request argument supplied: "+name)
			}
		}
		return respondWithText("x")
	})
	fixture.mustSendMessages()
	fixture.assertRequestFields("max_tokens", "32000")
}
