package llm

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gantry/config"
)

const responsesEndEvent = `{"type":"response.completed","response":{"error":null,"usage":{"input_tokens":1000,"output_tokens":100,` +
	`"input_tokens_details":{"cached_tokens":600,"cache_write_tokens":200}}}}`

func buildResponsesEvents() []string {
	return []string{
		`{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"part"}}`,
		`{"type":"response.reasoning_summary_text.delta","delta":"why"}`,
		`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","status":"completed","encrypted_content":"whole"}}`,
		`{"type":"response.output_text.delta","output_index":1,"delta":"Looking."}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}}`,
		`{"type":"response.output_item.done","output_index":2,"item":{"type":"message","id":"msg_2","content":[{"type":"output_text","text":"Now."}]}}`,
		`{"type":"response.output_item.added","output_index":3,"item":{"type":"function_call","id":"fc_1","call_id":"call_1","name":"bash"}}`,
		`{"type":"response.function_call_arguments.delta","output_index":3,"delta":"{\"comm"}`,
		`{"type":"response.output_item.done","output_index":3,"item":{"type":"function_call","id":"fc_1","call_id":"call_1","name":"bash","arguments":"{\"command\":\"ls\"}"}}`,
		responsesEndEvent,
	}
}

func TestResponsesAPIRoundTrip(t *testing.T) {
	fixture := newClientFixture(t, "openai/gpt-5.6-terra", respondWithEvents(buildResponsesEvents()...), respondWithEvents(responsesEndEvent), respondWithEvents(responsesEndEvent)).reopenWithSettings(func(s *config.Settings) { s.Effort = "low" })
	reply := fixture.mustSendMessages()
	assertEqual(t, "path", fixture.requests[0].URL.Path, "/v1/responses")
	fixture.assertRequestFields("store", "false", "include", `["reasoning.encrypted_content"]`, "prompt_cache_key", `"conversation"`, "instructions", `"Be brief."`,
		"reasoning", `{"effort":"low","summary":"auto"}`, "tools.0.strict", "false", "tools.0.name", `"bash"`)
	assertEqual(t, "streamed output", fixture.reasoning+"|"+fixture.text, "why|Looking.\n\nNow.")
	assertEqual(t, "calls", describeCalls(reply.Message), `bash{"command":"ls"}`)
	assertEqual(t, "cost in microdollars", math.Round(reply.Usage.Cost*1e6), 200*2+600*0.2+200*2.5+100*12)

	history := buildHistoryWithResults(t, reply.Message)
	attachImage(history[2])
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("input.1", `{"type":"reasoning","id":"rs_1","encrypted_content":"whole","summary":[]}`,
		"input.2.[id,phase,content.0.text]", `["msg_1","commentary","Looking."]`,
		"input.3.[id,content.0.text]", `["msg_2","Now."]`,
		"input.4.[id,call_id]", `["fc_1","call_1"]`,
		"input.5.output.1", `{"type":"input_image","image_url":"data:image/png;base64,cG5n"}`)

	fixture.reopenWithSettings(func(s *config.Settings) { s.Model = "openai/gpt-4.1" }).mustSendMessages(history...)
	fixture.assertRequestFields("input.#.type", `["message","message","function_call","function_call_output"]`, "input.#.id", "[]", "reasoning", "", "include", "")
}

func TestResponsesAPIOmitsUnreplayableReasoning(t *testing.T) {
	unencryptedEvents := buildResponsesEvents()
	unencryptedEvents[2] = strings.Replace(unencryptedEvents[2], "whole", "", 1)
	fixture := newClientFixture(t, "openai/m", respondWithEvents(unencryptedEvents...), respondWithEvents(responsesEndEvent))
	fixture.mustSendMessages(buildHistoryWithResults(t, fixture.mustSendMessages().Message)...)
	fixture.assertRequestFields("input.#.id", "[]", "input.#.call_id", `["call_1","call_1"]`, "input.1.phase", `"commentary"`)

	trailingReasoningEvents := slices.Concat(buildResponsesEvents()[3:5], buildResponsesEvents()[:3], []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`})
	fixture = newClientFixture(t, "openai/m", respondWithEvents(trailingReasoningEvents...), respondWithEvents(responsesEndEvent))
	reply := fixture.mustSendMessages()
	assertEqual(t, "Truncated", reply.IsTruncated, true)
	fixture.mustSendMessages(buildHistoryWithResults(t, reply.Message)...)
	fixture.assertRequestFields("input.#.type", `["message","message","message"]`)

	invalidReasoningHandler := respondWithStatus(http.StatusBadRequest, `{"error":{"message":"It could not be verified.","code":"invalid_encrypted_content"}}`)
	fixture = newClientFixture(t, "openai/m", respondWithEvents(buildResponsesEvents()...), invalidReasoningHandler, respondWithEvents(responsesEndEvent), invalidReasoningHandler, invalidReasoningHandler)
	history := buildHistoryWithResults(t, fixture.mustSendMessages().Message)
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("input.#.id", "[]")
	if _, err := fixture.sendRequest(newRequest(history...)); err == nil || len(fixture.requestBodies) != 5 {
		t.Errorf("%d requests and error %v, expected one retry", len(fixture.requestBodies), err)
	}
}

func TestResponsesAPIErrors(t *testing.T) {
	fixture := newClientFixture(t, "openai/m", respondWithEvents(buildResponsesEvents()[:9]...),
		respondWithEvents(`{"type":"response.failed","response":{"error":{"code":"server_error","message":"oops"}}}`),
		respondWithEvents(`{"type":"error","code":"context_length_exceeded","message":"too much"}`))
	if _, err := fixture.sendRequest(newRequest()); !errors.Is(err, ErrContextOverflow) {
		t.Errorf("unexpected error: %v", err)
	}
	assertContains(t, fixture.retries[0].Cause, "stream ended")
	assertContains(t, fixture.retries[1].Cause, "oops")
}

func TestResponsesAPIOmitsRejectedSummaryOption(t *testing.T) {
	fixture := newClientFixture(t, "openai/m", respondWithStatus(http.StatusBadRequest, `{"error":{"message":"Your organization must be verified.","param":"reasoning.summary","code":"unsupported_value"}}`),
		respondWithEvents(responsesEndEvent)).reopenWithSettings(func(s *config.Settings) { s.Effort = "low" })
	fixture.mustSendMessages()
	fixture.assertRequestFields("reasoning", `{"effort":"low"}`)
}
