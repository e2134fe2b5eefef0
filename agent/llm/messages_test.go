package llm

import (
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"gantry/config"
)

func buildMessagesEndEvents(reason string) []string {
	return []string{`{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":100}}`, `{"type":"message_stop"}`}
}

func buildMessagesEvents() []string {
	return append([]string{
		`{"type":"message_start","message":{"usage":{"input_tokens":200,"cache_read_input_tokens":600,"cache_creation_input_tokens":200,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"why"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"sig"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"ping"}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Looking."}}`,
		`{"type":"content_block_stop","index":1}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"redacted_thinking","data":"dark"}}`,
		`{"type":"content_block_stop","index":2}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"toolu_1","name":"bash","input":{}}}`,
		`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{\"command\":"}}`,
		`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":" \"ls\"}"}}`,
		`{"type":"content_block_stop","index":3}`,
	}, buildMessagesEndEvents("tool_use")...)
}

func TestMessagesAPIRoundTrip(t *testing.T) {
	endHandler := respondWithEvents(buildMessagesEndEvents("end_turn")...)
	fixture := newClientFixture(t, "anthropic/claude-sonnet-5", respondWithEvents(buildMessagesEvents()...), endHandler, endHandler).reopenWithSettings(func(s *config.Settings) { s.Effort = "high" })
	reply := fixture.mustSendMessages()
	sentRequest := fixture.requests[0]
	assertEqual(t, "path and headers", [4]string{sentRequest.URL.Path, sentRequest.Header.Get("X-Api-Key"), sentRequest.Header.Get("Anthropic-Version"), sentRequest.Header.Get("Authorization")},
		[4]string{"/v1/messages", testAPIKey, "2023-06-01", ""})
	fixture.assertRequestFields("cache_control", ephemeralCacheControl, "system.0.cache_control", ephemeralCacheControl, "max_tokens", "64000",
		"thinking.type", `"adaptive"`, "output_config", `{"effort":"high"}`, "tools.0.input_schema.type", `"object"`)
	assertEqual(t, "streamed output", fixture.reasoning+"|"+fixture.text, "why|Looking.")
	assertEqual(t, "tokens", [3]int{reply.Usage.InputTokens, reply.Usage.CachedTokens, reply.ContextTokens}, [3]int{1000, 600, 1100})
	assertEqual(t, "cost in microdollars", math.Round(reply.Usage.Cost*1e6), 200*2+600*0.2+200*2.5+100*10)

	history := buildHistoryWithResults(t, reply.Message)
	attachImage(history[2]).IsFailure = true
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("messages.1.content", `[{"type":"thinking","thinking":"why","signature":"sig"},{"type":"text","text":"Looking."},`+
		`{"type":"redacted_thinking","data":"dark"},{"type":"tool_use","id":"toolu_1","name":"bash","input":{"command":"ls"}}]`,
		"messages.2.content.0", `{"type":"tool_result","tool_use_id":"toolu_1","content":[{"type":"text","text":"done"}],"is_error":true}`,
		"messages.3.content.0", `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}`)

	fixture.reopenWithSettings(func(s *config.Settings) { s.Model = "anthropic/claude-haiku-4-5-20251001" }).mustSendMessages(history...)
	fixture.assertRequestFields("messages.1.content.#.type", `["text","tool_use"]`, "thinking", `{"type":"enabled","budget_tokens":8192}`, "output_config", "")
}

func TestOnlyInvalidatedThinkingIsOmitted(t *testing.T) {
	invalidSignatureHandler := respondWithStatus(http.StatusBadRequest, `{"type":"error","error":{"type":"invalid_request_error","message":"messages.1.content.0: Invalid signature in thinking block"}}`)
	fixture := newClientFixture(t, "anthropic/claude-m", respondWithEvents(buildMessagesEvents()...), invalidSignatureHandler, respondWithEvents(buildMessagesEvents()...), respondWithEvents(buildMessagesEndEvents("end_turn")...))
	history := buildHistoryWithResults(t, fixture.mustSendMessages().Message)
	history = append(history, buildHistoryWithResults(t, fixture.mustSendMessages(history...).Message)[1:]...)
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("messages.1.content.0.type", `"text"`, "messages.3.content.0.type", `"thinking"`)
}

func TestMessagesAPIStopReasons(t *testing.T) {
	overloadHandler := respondWithEvents(buildMessagesEvents()[0], `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
	synctest.Test(t, func(t *testing.T) { // the overload pauses the rate limiter
		fixture := &clientFixture{t: t}
		fixture.Client = openInMemoryClient(t, httptest.NewTestServer(t, fixture), "messages/claude-m", nil)
		fixture.handlers = append(fixture.handlers, overloadHandler, respondWithEvents(append(buildMessagesEvents()[:13], buildMessagesEndEvents("max_tokens")...)...), respondWithEvents(buildMessagesEndEvents("refusal")...))
		reply := fixture.mustSendMessages()
		assertEqual(t, "Truncated", reply.IsTruncated, true)
		assertEqual(t, "input tokens of both attempts", reply.Usage.InputTokens, 2000)
		assertContains(t, fixture.retries[0].Cause, "Overloaded")
		_, err := fixture.sendRequest(newRequest())
		assertContains(t, err.Error(), "declined")
	})
}
