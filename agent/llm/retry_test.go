package llm

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gantry/config"
)

func TestPermanentErrorsAreNotRetried(t *testing.T) {
	for _, testCase := range []struct {
		status                        int
		body, errorText, expectedHint string
	}{
		{401, formatOpenAIError("No auth credentials found"), "No auth credentials found (HTTP 401)", "Set GANTRY_API_KEY"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, "API key not valid", "Set GANTRY_API_KEY"},
		{400, `{"code":"Client specified an invalid argument","error":"Incorrect API key provided"}`, "Incorrect API key", "Set GANTRY_API_KEY"},
		{422, `{"object":"error","message":{"detail":[{"msg":"Field required"}]}}`, "Field required", "--debug"},
		{400, `{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":"upstream message"}}}`, "upstream message", "--debug"},
		{400, formatOpenAIError("tools: Tool names must be unique."), "must be unique", "--debug"},
		{404, formatOpenAIError("The model x does not exist"), "does not exist", "gantry models"},
		{400, formatOpenAIError("x is not a valid model ID"), "not a valid model", "gantry models"},
		{429, `{"error":{"message":"You exceeded your quota","code":"insufficient_quota"}}`, "exceeded your quota", "credit"},
		{429, `{"error":{"message":"No more","code":"project_spend_limit_exceeded"}}`, "No more", "credit"},
		{429, `{"error":{"message":"No more","code":"credit_balance_exhausted"}}`, "No more", "credit"},
		{429, `{"error":{"message":"Suspended","type":"exceeded_current_quota_error"}}`, "Suspended", "credit"},
		{429, `{"code":"x","error":"reached its monthly spending limit"}`, "spending limit", "credit"},
		{429, `[{"error":{"message":"Quota","details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}]`, "Quota", "limits"},
		{429, formatOpenAIError("Rate limit exceeded: free-models-per-day"), "per-day", "limits"},
		{402, formatOpenAIError("You can only afford 99"), "afford 99", "max_output"},
		{400, formatOpenAIError("Your credit balance is too low"), "too low", "credit"},
		{429, formatOpenAIError("Please try again in 1h2m"), "try again", "1h2m0s"},
		{200, "<!doctype html><p>hello", "web page", "/v1"},
		{200, `{"error":{"code":401,"message":"inside"}}`, "inside", "Set GANTRY_API_KEY"},
		{200, "data: " + formatFinishChunk("content_filter"), "content filter", "Rephrase"},
	} {
		t.Run(testCase.errorText, func(t *testing.T) {
			fixture := newClientFixture(t, "m", respondWithStatus(testCase.status, testCase.body))
			_, err := fixture.sendRequest(newRequest())
			if err == nil || errors.Is(err, ErrContextOverflow) {
				t.Fatalf("unexpected error: %v", err)
			}
			assertContains(t, err.Error(), testCase.errorText, testCase.expectedHint)
			assertEqual(t, "request count", len(fixture.requestBodies), 1)
		})
	}
}

func TestContextOverflowIsDetected(t *testing.T) {
	for _, testCase := range []struct {
		status        int
		errorText     string
		contextWindow int
	}{
		{400, "Your input exceeds the context window of this model", 0},
		{400, "This model's maximum context length is 4096 tokens", 4096},
		{400, "prompt is too long: 210000 tokens > 200000 maximum", 200000},
		{413, "Request exceeds the maximum size", 0},
		{400, "The input token count (9) exceeds the maximum number of tokens allowed (8)", 0},
		{400, "Your request exceeded model token limit: 8192", 8192},
		{400, "Please reduce the length of the messages or completion", 0},
		{400, "Prompt contains 9000 tokens, too large for model with 8192 maximum context length", 8192},
		{400, "This model's maximum prompt length is 131072", 131072},
		{400, "request (9000 tokens) exceeds the available context size (2048 tokens)", 2048},
		{400, "tokens to keep is greater than the context length", 0},
		{500, "the prompt is longer than the context length", 0},
		{429, "Request too large for m on tokens per min: Limit 6000, Requested 9000", 0},
	} {
		t.Run(testCase.errorText, func(t *testing.T) {
			fixture := newClientFixture(t, "m", respondWithStatus(testCase.status, formatOpenAIError(testCase.errorText)))
			if _, err := fixture.sendRequest(newRequest()); !errors.Is(err, ErrContextOverflow) || !strings.Contains(err.Error(), testCase.errorText) {
				t.Errorf("unexpected error: %v", err)
			}
			assertEqual(t, "context window", fixture.Info().ContextWindow, testCase.contextWindow)
		})
	}
}

func TestTransientErrorsAreRetried(t *testing.T) {
	respondWithPartialStream := func(lastEvent string) http.HandlerFunc {
		return respondWithEvents(formatContentChunk("discarded"), formatCallsChunk(lsCallJSON), lastEvent)
	}
	for name, testCase := range map[string]struct {
		handler http.HandlerFunc
		delay   time.Duration // zero for the initial backoff
	}{
		"Retry-After":                 {respondWithStatus(500, "", "Retry-After", "7"), 7 * time.Second},
		"408":                         {respondWithStatus(408, ""), 0},
		"HTML error page":             {respondWithStatus(502, "<html>"), 0},
		"connection reset":            {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 0},
		"empty body":                  {respondWithStatus(200, ""), 0},
		"no finish_reason":            {respondWithPartialStream(formatDeltaChunk("")), 0},
		"truncated event":             {respondWithPartialStream(`{"choices":[{"del`), 0},
		"error event with status 200": {respondWithPartialStream(`{"error":{"code":502,"message":"x"}}`), 0},
		"finish error":                {respondWithPartialStream(formatFinishChunk("error")), 0},
		"x_groq.error":                {respondWithPartialStream(`{"x_groq":{"error":"internal error"}}`), 0},
		"DONE with incomplete call":   {respondWithEvents(formatCallsChunk(`{"id":"1","function":{"name":"bash","arguments":"{\"a"}}`), "[DONE]"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, "m", testCase.handler, respondWithText("good"))
			m := fixture.mustSendMessages().Message
			assertEqual(t, "reply", m.Text+describeCalls(m)+"|"+fixture.text, "good|good")
			assertEqual(t, "reported delay", fixture.retries[0].Delay, fixture.retryDelays[0])
			if delay := fixture.retryDelays[0]; delay < max(testCase.delay, initialBackoff) || delay > max(testCase.delay, initialBackoff)+initialBackoff/4 {
				t.Errorf("retry delay %v is out of range", delay)
			}
		})
	}
}

func TestRetryAfterAcceptsHTTPDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delay := parseRetryAfter(http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}, "")
		assertEqual(t, "delay", delay, time.Hour)
	})
}

func TestRetriesAreBounded(t *testing.T) {
	fixture := newClientFixture(t, "m", slices.Repeat([]http.HandlerFunc{respondWithStatus(500, formatOpenAIError("busy"))}, 20)...)
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, err.Error(), "busy (HTTP 500)", "Try again later")
	assertEqual(t, "request count", len(fixture.requestBodies), maxRetries+1)
	assertEqual(t, "delays increase", slices.IsSorted(fixture.retryDelays), true)
}

func TestCancellationReturnsPartialReply(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithStatus(500, "", "Retry-After", "100"), keepConnectionOpen(respondWithEvents(formatContentChunk("partial"), formatCallsChunk(lsCallJSON))))
	fixture.clientOptions.Sleep = nil
	fixture.reopenWithSettings(func(*config.Settings) {})
	for _, expected := range []string{"", "partial"} {
		ctx, cancel := context.WithCancel(context.Background())
		reply, err := fixture.Stream(ctx, newRequest(), func(Delta) { cancel() })
		cancel()
		assertEqual(t, "error", err, context.Canceled)
		assertEqual(t, "reply", reply.Message.Text+describeCalls(reply.Message), expected)
		assertEqual(t, "has usage", reply.Usage.InputTokens > 0, expected != "")
	}
}

func TestUnreachableServerFallsBackToAlternateURL(t *testing.T) {
	closedServer := httptest.NewServer(nil)
	fixture := newClientFixture(t, "llamacpp/m", respondWithText("good"))
	closedServer.Close()
	fixture.provider.BaseURL = closedServer.URL
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, err.Error(), "refused", "Start the server")

	fixture.provider.alternateURL = fixture.baseURL
	assertEqual(t, "reply from the alternate URL", fixture.mustSendMessages().Message.Text, "good")
}

func TestRejectedOptionalFieldsAreOmitted(t *testing.T) {
	fixture := newClientFixture(t, "m",
		respondWithStatus(422, `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}`),
		respondWithStatus(400, formatOpenAIError("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
		respondWithStatus(400, formatOpenAIError("Function tools with reasoning_effort are not supported for m")),
		respondWithText("x"), respondWithText("x")).reopenWithSettings(func(s *config.Settings) { s.Effort = "low" })
	req := newRequest()
	req.MaxOutputTokens = 9
	fixture.mustSendRequest(req)
	fixture.mustSendRequest(req)
	fixture.assertRequestFields("@keys", `["model","stream","max_completion_tokens","tools","messages"]`)
	assertEqual(t, "notice count", len(fixture.notices), 3)
}

func FuzzParseErrorResponse(f *testing.F) {
	f.Add(429, `[{"error":{"code":429,"message":"try again in 1m2s","metadata":{"raw":"maximum context length is 999"}}}]`)
	f.Fuzz(func(t *testing.T, statusCode int, body string) {
		if actual := parseErrorResponse(statusCode, nil, []byte(body)); actual.retryAfter < 0 || actual.limits.contextWindow < 0 {
			t.Errorf("%+v", actual)
		}
	})
}

func TestRolesAlternateAfterRoleOrderError(t *testing.T) {
	for statusCode, errorText := range map[int]string{
		500: "Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/...",
		400: "Unexpected role 'user' after role 'tool'",
	} {
		fixture := newClientFixture(t, "m", respondWithStatus(statusCode, `{"error":{"message":"`+errorText+`"}}`), respondWithText("x"), respondWithText("x"))
		for range 2 {
			fixture.mustSendMessages(newUserMessage("one"), newUserMessage("two"), newCallMessage("a"), newToolResult("a", "out"), newUserMessage("three"), newUserMessage("four"))
			fixture.assertRequestFields("messages.#.role", `["system","user","assistant","tool","assistant","user"]`, "messages.1.content", `"one\n\ntwo"`)
		}
		assertEqual(t, "retry delay count", len(fixture.retryDelays), 0)
	}
}

func TestOversizedBodyIsRetriedWithoutImages(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithStatus(413, `{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}`), respondWithText("x"))
	fixture.mustSendMessages(attachImage(newUserMessage("look")))
	if strings.Contains(fixture.getRequestBody(1), "image_url") || len(fixture.notices) != 1 {
		t.Errorf("notices are %q and request is %s, expected one notice and no image", fixture.notices, fixture.getRequestBody(1))
	}
}
