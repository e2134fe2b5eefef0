package llm

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
	"gantry/config"
)

// error_patterns_test.go has the sources of these messages.
const (
	modifiedThinkingError     = "messages.1.content.0: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified"
	betweenToolsError         = `To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.`
	disabledThinkingError     = `"thinking.type.disabled" is not supported for this model.`
	mandatoryReasoningError   = "Reasoning is mandatory for this endpoint and cannot be disabled."
	missingReasoningError     = "The `reasoning_content` in the thinking mode must be passed back to the API."
	unsupportedReasoningError = "'messages.2' : property 'reasoning_content' is unsupported"
)

// newEnforcingFixture opens a client whose server selects each response from the request body.
func newEnforcingFixture(t *testing.T, name string, selectHandler func(body gjson.Result) http.HandlerFunc) *clientFixture {
	const maxRequests = 100
	fixture := newClientFixture(t, name)
	fixture.handlers = slices.Repeat([]http.HandlerFunc{func(w http.ResponseWriter, req *http.Request) {
		selectHandler(gjson.Parse(fixture.getRequestBody(-1)))(w, req)
	}}, maxRequests)
	return fixture
}

func respondWithError(status int, text string) http.HandlerFunc {
	return respondWithStatus(status, formatOpenAIError(text))
}

// respondInRequestFormat returns a successful reply in the API of the request body.
func respondInRequestFormat(body gjson.Result) http.HandlerFunc {
	switch {
	case body.Get("input").Exists():
		return respondWithEvents(buildResponsesEvents()...)
	case body.Get("system").Exists():
		return respondWithEvents(buildMessagesEvents()...)
	}
	return respondWithText("x")
}

// newRejectingFixture responds with status 400 and errorText to the requests for which isRejected is true.
func newRejectingFixture(t *testing.T, name, errorText string, isRejected func(body gjson.Result) bool) *clientFixture {
	return newEnforcingFixture(t, name, func(body gjson.Result) http.HandlerFunc {
		if isRejected(body) {
			return respondWithError(http.StatusBadRequest, errorText)
		}
		return respondInRequestFormat(body)
	})
}

func TestClaudeStreamsToolArguments(t *testing.T) {
	fixture := newEnforcingFixture(t, "anthropic/claude-m", func(body gjson.Result) http.HandlerFunc {
		events := buildMessagesEvents()
		if body.Get("tools.#.eager_input_streaming").Raw != "[true,true]" {
			return respondWithEvents(events[:12]...) // the arguments are buffered
		}
		return respondWithEvents(events...)
	})
	assertEqual(t, "calls", describeCalls(fixture.mustSendMessages().Message), `bash{"command": "ls"}`)
}

func TestGatewayMayRejectEagerStreaming(t *testing.T) {
	for _, errorText := range []string{"tools.0.custom.eager_input_streaming: Extra inputs are not permitted", "unknown field eager_input_streaming in tools"} {
		fixture := newRejectingFixture(t, "anthropic/claude-m", errorText, func(body gjson.Result) bool { return body.Get("tools.0.eager_input_streaming").Exists() })
		fixture.mustSendMessages()
		fixture.assertRequestFields("tools.#.name", `["bash","read_file"]`)
	}
}

func TestControlCharactersInArgumentsAreEscaped(t *testing.T) {
	for arguments, expected := range map[string]string{
		"{\n\t\"command\": \"a\n\tb \\\" \\\\\",\n\"c\":\"\r\"}": "{\n\t\"command\": \"a\\n\\tb \\\" \\\\\",\n\"c\":\"\\r\"}",
		"{\"command\": \"incomplete\n":                           "{\"command\": \"incomplete\n",
		"{\"command\": \"ambiguous \\\n\"}":                      "{\"command\": \"ambiguous \\\n\"}",
	} {
		chunk := formatCallsChunk(`{"id":"1","function":{"name":"bash","arguments":` + string(marshalJSON(arguments)) + `}}`)
		reply := newClientFixture(t, "m", respondWithEvents(chunk, formatFinishChunk("tool_calls"))).mustSendMessages()
		assertEqual(t, "arguments", reply.Message.Calls[0].Arguments, expected)
	}
}

func TestReasoningDetailsAreReplayedAsSeparateEntries(t *testing.T) {
	const prefix = `{"type":"reasoning.text","format":"anthropic-claude-v1",`
	for name, testCase := range map[string]struct {
		fragments []string
		expected  string
	}{
		"index and signature differ": {
			[]string{prefix + `"index":0,"text":"","signature":"a"}`, prefix + `"index":1,"text":"","signature":"b"}`},
			`[` + prefix + `"index":0,"text":"","signature":"a"},` + prefix + `"index":1,"text":"","signature":"b"}]`,
		},
		"only the signature differs": {
			[]string{prefix + `"signature":"a"}`, prefix + `"signature":"a"}`, prefix + `"signature":"b"}`},
			`[` + prefix + `"text":"","signature":"a"},` + prefix + `"text":"","signature":"b"}]`,
		},
		"summary fragments": {
			[]string{`{"type":"reasoning.summary","index":0,"summary":"a"}`, `{"type":"reasoning.summary","index":0,"format":"f","summary":"b"}`, `{"type":"reasoning.summary","index":1,"summary":"c"}`},
			`[{"type":"reasoning.summary","index":0,"format":"f","summary":"ab"},{"type":"reasoning.summary","index":1,"summary":"c"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newEnforcingFixture(t, "openrouter/anthropic/m", func(body gjson.Result) http.HandlerFunc {
				if reply := body.Get("messages.2"); reply.Exists() && reply.Get("reasoning_details").Raw != testCase.expected {
					return respondWithError(http.StatusBadRequest, "unexpected details: "+reply.Raw)
				}
				var chunks []string
				for _, fragment := range testCase.fragments {
					chunks = append(chunks, formatDeltaChunk(`"reasoning_details":[`+fragment+`]`))
				}
				return respondWithEvents(append(chunks, formatCallsChunk(lsCallJSON), formatFinishChunk("tool_calls"))...)
			})
			fixture.mustSendMessages(buildHistoryWithResults(t, fixture.mustSendMessages().Message)...)
			assertEqual(t, "request count", len(fixture.requestBodies), 2)
		})
	}
}

func TestModifiedThinkingIsOmitted(t *testing.T) {
	fixture := newRejectingFixture(t, "anthropic/claude-m", modifiedThinkingError, func(body gjson.Result) bool {
		return strings.Contains(body.Get("messages.1.content.#.type").Raw, "thinking")
	})
	history := buildHistoryWithResults(t, fixture.mustSendMessages().Message)
	history = append(history, buildHistoryWithResults(t, fixture.mustSendMessages(history...).Message)[1:]...)
	fixture.mustSendMessages(history...)
	assertEqual(t, "request count of three steps", len(fixture.requestBodies), 4)
}

func TestUnsupportedEffortIsReplaced(t *testing.T) {
	for name, testCase := range map[string]struct {
		model, effort, errorText, path string
		rejectedValues                 []string
		expectedFields                 []string
	}{
		"between_tools": {"anthropic/claude-sonnet-5-5", "none", betweenToolsError, "thinking.type", []string{"disabled"}, []string{"thinking", `{"type":"between_tools"}`}},
		"between_tools is rejected too": {"anthropic/claude-sonnet-5-5", "none", betweenToolsError, "thinking.type", []string{"disabled", "between_tools"},
			[]string{"output_config.effort", `"low"`}},
		"Claude always thinks": {"anthropic/claude-opus-5-5", "none", disabledThinkingError, "thinking.type", []string{"disabled", "between_tools"},
			[]string{"thinking.type", `"adaptive"`, "output_config.effort", `"low"`}},
		"OpenRouter": {"openrouter/vendor/m", "none", mandatoryReasoningError, "reasoning.effort", []string{"none"}, []string{"reasoning.effort", `"low"`}},
		"OpenAI": {"openai/m", "none", "Unsupported value: 'none' is not supported with this model (reasoning.effort)", "reasoning.effort", []string{"none"},
			[]string{"reasoning.effort", `"low"`}},
		"highest effort": {"groq/m", "xhigh", "reasoning_effort does not accept xhigh", "reasoning_effort", []string{"xhigh"}, []string{"reasoning_effort", `"high"`}},
		"no effort is supported": {"groq/m", "none", "invalid value 'none' or 'low' for reasoning_effort", "reasoning_effort", []string{"none", "low"},
			[]string{"reasoning_effort", ""}},
		"Kimi always thinks": {"moonshot/m", "none", "invalid thinking: only type=enabled is allowed for this model", "thinking.type", []string{"disabled"},
			[]string{"reasoning_effort", `"low"`}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newRejectingFixture(t, testCase.model, testCase.errorText, func(body gjson.Result) bool {
				return slices.Contains(testCase.rejectedValues, body.Get(testCase.path).String())
			}).reopenWithSettings(func(s *config.Settings) { s.Effort = testCase.effort })
			fixture.mustSendMessages()
			requestCount := len(fixture.requestBodies)
			fixture.mustSendMessages()
			fixture.assertRequestFields(testCase.expectedFields...)
			assertEqual(t, "request count of the second step", len(fixture.requestBodies)-requestCount, 1)
		})
	}
}

func TestEffortNoneUsesTheProvidersField(t *testing.T) {
	for name, expectedFields := range map[string][]string{
		"deepseek/m": {"thinking", `{"type":"disabled"}`}, "moonshot/m": {"thinking", `{"type":"disabled"}`}, "together/m": {"reasoning", `{"enabled":false}`},
	} {
		fixture := newRejectingFixture(t, name, "bad request", func(body gjson.Result) bool { return body.Get("reasoning_effort").String() == "none" })
		fixture.reopenWithSettings(func(s *config.Settings) { s.Effort = "none" }).mustSendMessages()
		fixture.assertRequestFields(expectedFields...)
	}
}

func TestReasoningTextFollowsTheBackendsRule(t *testing.T) {
	for errorText, isRequired := range map[string]bool{missingReasoningError: true, unsupportedReasoningError: false} {
		fixture := newRejectingFixture(t, "huggingface/m", errorText, func(body gjson.Result) bool {
			return slices.ContainsFunc(body.Get(`messages.#(role=="assistant")#`).Array(), func(reply gjson.Result) bool { return reply.Get("reasoning_content").Exists() != isRequired })
		})
		history := []*message.Message{newUserMessage("hi"), newCallMessage("a"), newToolResult("a", "out")}
		for _, id := range []string{"b", "c"} {
			reply := newCallMessage(id)
			reply.Model, reply.Reasoning, reply.ProviderData = "huggingface/m", "why", []byte(`{"v":1,"field":"reasoning_content"}`)
			history = append(history, reply, newToolResult(id, "out"))
			fixture.mustSendMessages(history...)
		}
		assertEqual(t, "request count of two steps", len(fixture.requestBodies), 3)
	}
}

func TestCacheKeyIsSentAsTheProviderExpects(t *testing.T) {
	headers := []string{"x-affinity", "x-grok-conv-id", "x-session-affinity"}
	for name, expected := range map[string]struct{ field, header string }{
		"mistral/m": {"conversation", "x-affinity"}, "xai/m": {"", "x-grok-conv-id"}, "fireworks/m": {"", "x-session-affinity"}, "gemini/m": {},
	} {
		var fixture *clientFixture
		fixture = newEnforcingFixture(t, name, func(body gjson.Result) http.HandlerFunc {
			hasExpectedHeaders := !slices.ContainsFunc(headers, func(header string) bool {
				return (fixture.requests[0].Header.Get(header) == "conversation") != (header == expected.header)
			})
			if !hasExpectedHeaders || body.Get("prompt_cache_key").String() != expected.field {
				return respondWithText("x") // a cache miss
			}
			return respondWithEvents(formatContentChunk("x"), formatFinishChunk("stop"), `{"usage":{"prompt_tokens":10,"completion_tokens":1,"num_cached_tokens":8}}`)
		})
		assertEqual(t, "cached tokens for "+name, fixture.mustSendMessages().Usage.CachedTokens, 8)
	}
}

func TestLastBlockIsMarkedWithoutAutomaticCaching(t *testing.T) {
	for name, expectedRequestCount := range map[string]int{"bedrock/anthropic.claude-m": 2, "anthropic/claude-m": 3} {
		fixture := newRejectingFixture(t, name, "cache_control: Extra inputs are not permitted", func(body gjson.Result) bool { return body.Get("cache_control").Exists() })
		if strings.HasPrefix(name, "bedrock/") { // with base_url, the mock would count as a generic server
			fixture.reopenWithSettings(func(s *config.Settings) {
				s.Providers = nil
				s.Gateways = map[string]config.Gateway{"bedrock": {URL: fixture.baseURL, EnvVar: "AWS_BEDROCK_BASE_URL"}}
			})
		}
		reply := fixture.mustSendMessages()
		fixture.assertRequestFields("messages.0.content.0.cache_control", ephemeralCacheControl)
		fixture.mustSendMessages(buildHistoryWithResults(t, reply.Message)...)
		fixture.assertRequestFields("system.0.cache_control", ephemeralCacheControl, "messages.0.content.0.cache_control", "", "messages.2.content.0.cache_control", ephemeralCacheControl)
		assertEqual(t, "request count for "+name, len(fixture.requestBodies), expectedRequestCount)
	}
	fixture := newRejectingFixture(t, "anthropic/claude-m", "unknown field cache_control", func(body gjson.Result) bool { return strings.Contains(body.Raw, "cache_control") })
	fixture.mustSendMessages()
}

func TestPolicyFailureIsNotRetried(t *testing.T) {
	for _, errorCode := range []string{"bio_policy", "cyber_policy", "misalignment_policy_violation", "image_content_policy_violation", "invalid_prompt", "data_residency_mismatch"} {
		fixture := newEnforcingFixture(t, "openai/m", func(gjson.Result) http.HandlerFunc {
			return respondWithEvents(`{"type":"response.failed","response":{"status":"failed","error":{"code":"` + errorCode + `","message":"This request was flagged."}}}`)
		})
		_, err := fixture.sendRequest(newRequest())
		assertContains(t, fmt.Sprint(err), "This request was flagged")
		assertEqual(t, "request count for "+errorCode, len(fixture.requestBodies), 1)
	}
}

func TestRefusalShowsItsExplanation(t *testing.T) {
	fixture := newClientFixture(t, "anthropic/claude-m", respondWithEvents(`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"explanation":"It is unsafe."}}}`))
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, fmt.Sprint(err), "declined to answer: It is unsafe")
}

func TestMalformedNativeFinishReasonIsRetried(t *testing.T) {
	formatNativeChunk := func(reason string) string {
		return `{"choices":[{"delta":{},"finish_reason":"stop","native_finish_reason":"` + reason + `"}]}`
	}
	for _, chunks := range [][]string{
		{formatDeltaChunk(`"reasoning":"why"`), formatNativeChunk("MALFORMED_RESPONSE")},
		{formatContentChunk("partial"), formatFinishChunk("stop"), formatNativeChunk("MALFORMED_RESPONSE")},
		{formatNativeChunk("MALFORMED_FUNCTION_CALL")},
		{formatFinishChunk("MALFORMED_RESPONSE")},
	} {
		fixture := newClientFixture(t, "openrouter/google/m", respondWithEvents(append(chunks, "[DONE]")...), respondWithEvents(formatContentChunk("good"), formatNativeChunk("STOP"), "[DONE]"))
		assertEqual(t, "reply", fixture.mustSendMessages().Message.Text+"|"+fixture.text, "good|good")
	}
}

func TestFinalCiphertextAndCallStatusAreReplayed(t *testing.T) {
	fixture := newEnforcingFixture(t, "openai/m", func(body gjson.Result) http.HandlerFunc {
		if body.Get("input.#").Int() > 1 && body.Get("[input.1.encrypted_content,input.2.id,input.2.status]").Raw != `["late","fc_1","completed"]` {
			return respondWithError(http.StatusBadRequest, "prefix_mismatch: "+body.Get("input").Raw)
		}
		return respondWithEvents(
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1"}}`,
			`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","id":"fc_1","call_id":"call_1","name":"bash","arguments":"{}"}}`,
			`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"rs_1","encrypted_content":"late"}]}}`)
	})
	fixture.mustSendMessages(buildHistoryWithResults(t, fixture.mustSendMessages().Message)...)
}

func TestUnfinishedResponsesCallIsRetried(t *testing.T) {
	fixture := newClientFixture(t, "openai/m", respondWithEvents(
		`{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","call_id":"call_1","name":"read_file"}}`,
		`{"type":"response.completed","response":{}}`), respondWithEvents(buildResponsesEvents()...))
	assertEqual(t, "calls", describeCalls(fixture.mustSendMessages().Message), `bash{"command":"ls"}`)
}

func TestRootSchemaCombinatorsAreFlattened(t *testing.T) {
	for name, path := range map[string]string{"anthropic/claude-m": "tools.0.input_schema", "openai/m": "tools.0.parameters", "m": "tools.0.function.parameters"} {
		fixture := newRejectingFixture(t, name, "input_schema does not accept oneOf, allOf, or anyOf at the top level", func(body gjson.Result) bool {
			return body.Get(path+".[oneOf,anyOf,allOf]").Raw != "[]"
		})
		request := newRequest()
		request.Tools[0].Schema = jsontext.Value(`{"$defs":{"b":{"properties":{"kind":{"const":"b"},"id":{"type":"integer"}}}},` +
			`"allOf":[{"required":["kind"]}],"oneOf":[{"properties":{"kind":{"const":"a"}},"required":["other"]},{"$ref":"#/$defs/b"}]}`)
		fixture.mustSendRequest(request)
		fixture.assertRequestFields(path+".properties", `{"kind":{"anyOf":[{"const":"a"},{"const":"b"}]},"id":{"type":"integer"}}`, path+".required", `["kind"]`)
	}
}

func TestUnknownCertificateAuthorityNamesTheVariable(t *testing.T) {
	server := httptest.NewUnstartedServer(respondWithText("x"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	fixture := newClientFixture(t, "m").reopenWithSettings(func(s *config.Settings) { s.BaseURL = server.URL })
	_, err := fixture.sendRequest(newRequest())
	providerErr, ok := errors.AsType[*ProviderError](err)
	if !ok {
		t.Fatalf("the error is %v, expected a *ProviderError", err)
	}
	assertContains(t, providerErr.Hint, "SSL_CERT_FILE")
	assertEqual(t, "HasSpecificHint", providerErr.HasSpecificHint, true)
	assertEqual(t, "retry count", len(fixture.retries), 0)
}

func TestErrorThatNamesBetweenToolsAppliesToOtherEfforts(t *testing.T) {
	fixture := newRejectingFixture(t, "anthropic/claude-haiku-4-5", `"thinking.type.enabled" is not supported. Use adaptive or between_tools`,
		func(body gjson.Result) bool { return body.Get("thinking").Exists() })
	fixture.reopenWithSettings(func(settings *config.Settings) { settings.Effort = "high" }).mustSendMessages()
	assertEqual(t, "request count", len(fixture.requestBodies), 2)
}

func TestEveryMalformedFinishReasonIsRetried(t *testing.T) {
	chunk := `{"choices":[{"delta":{"content":"x"},"finish_reason":"stop","native_finish_reason":"MALFORMED_OUTPUT"}]}`
	fixture := newClientFixture(t, "m", respondWithEvents(chunk, "[DONE]"), respondWithText("whole"))
	assertEqual(t, "reply text", fixture.mustSendMessages().Message.Text, "whole")
}
