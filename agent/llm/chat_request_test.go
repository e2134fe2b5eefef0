package llm

import (
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
	"gantry/config"
)

func TestRequestBodyIsMinimal(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("x"))
	fixture.mustSendRequest(Request{SystemPrompt: "a<b", Messages: []*message.Message{newUserMessage("hi")}, CacheKey: "k"})
	assertEqual(t, "body", fixture.getRequestBody(0), `{"model":"m","stream":true,"stream_options":{"include_usage":true},`+
		`"messages":[{"role":"system","content":"a<b"},{"role":"user","content":"hi"}]}`)
	assertEqual(t, "path", fixture.requests[0].URL.Path, "/v1/chat/completions")
	assertEqual(t, "length", fixture.requests[0].ContentLength, int64(len(fixture.getRequestBody(0))))
}

func TestProviderSpecificRequestFields(t *testing.T) {
	for name, expected := range map[string][]string{
		"deepseek/m":             {"max_tokens", "99", "max_completion_tokens", "", "reasoning_effort", `"high"`},
		"ollama/m":               {"max_tokens", "99"},
		"groq/m":                 {"max_tokens", "", "max_completion_tokens", "99"},
		"moonshot/m":             {"max_completion_tokens", "99"},
		"mistral/m":              {"max_tokens", "99", "stream_options", ""},
		"gemini/m":               {"@keys", `["model","stream","stream_options","max_tokens","reasoning_effort","tools","messages"]`},
		"openrouter/anthropic/m": {"max_completion_tokens", "99", "cache_control", ephemeralCacheControl, "session_id", `"conversation"`, "reasoning", `{"effort":"high"}`},
		"openrouter/google/m":    {"model", `"google/m"`, "cache_control", ""},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, name, respondWithText("x")).reopenWithSettings(func(s *config.Settings) { s.Effort = "high" })
			req := newRequest()
			req.MaxOutputTokens = 99
			fixture.mustSendRequest(req)
			fixture.assertRequestFields(expected...)
		})
	}
}

func TestReasoningIsReplayedOnlyToSameModel(t *testing.T) {
	formatDetailsChunk := func(entry string) string { return formatDeltaChunk(`"reasoning_details":[` + entry + `]`) }
	const signatureJSON = `{"google":{"thought_signature":"sig"}}`
	const skipSignatureJSON = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
	for name, testCase := range map[string]struct {
		model, path                                 string
		chunks                                      []string
		expectedForSameModel, expectedForOtherModel string
	}{
		"DeepSeek":               {"deepseek/m", "reasoning_content", []string{formatDeltaChunk(`"reasoning_content":"why"`)}, `"why"`, `""`},
		"Moonshot, no reasoning": {"moonshot/m", "reasoning_content", nil, `""`, `""`},
		"Groq":                   {"groq/m", "[reasoning,reasoning_content]", []string{formatDeltaChunk(`"reasoning":"why"`)}, `["why"]`, `[]`},
		"unknown server":         {"m", "reasoning_text", []string{formatDeltaChunk(`"reasoning_text":"why"`)}, `"why"`, ""},
		"think tags":             {"m", "[content,reasoning,reasoning_content]", []string{formatContentChunk("<think>why</think>")}, `[]`, `[]`},
		"Mistral": {"mistral/m", "[content,reasoning_content]", []string{formatDeltaChunk(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"why"}]}]`)},
			`[[{"type":"thinking","thinking":[{"type":"text","text":"why"}]}]]`, `[]`},
		"OpenRouter": {"openrouter/a/m", "reasoning_details", []string{
			formatDetailsChunk(`{"type":"reasoning.text","text":"wh","format":"anthropic-claude-v1","index":0}`),
			formatDetailsChunk(`{"type":"reasoning.text","text":"y","format":"anthropic-claude-v1","index":0}`),
			formatDetailsChunk(`{"type":"reasoning.text","signature":"sig"}`),
			formatDetailsChunk(`{"type":"reasoning.summary","summary":"s"},{"type":"reasoning.encrypted","data":"e","new":1}`),
			formatDetailsChunk(`{"type":"reasoning.text","text":"unsigned","format":"anthropic-claude-v1"}`),
		}, `[{"type":"reasoning.text","format":"anthropic-claude-v1","index":0,"text":"why","signature":"sig"},` +
			`{"type":"reasoning.summary","summary":"s"},{"type":"reasoning.encrypted","data":"e","new":1}]`, ""},
		"OpenRouter, all entries dropped": {"openrouter/a/m", "reasoning_details", []string{formatDetailsChunk(`{"type":"reasoning.text","text":"x","format":"google-gemini-v1"}`)}, `[]`, ""},
		"OpenRouter, empty":               {"openrouter/a/m", "reasoning_details", []string{formatDetailsChunk("")}, `[]`, ""},
		"Gemini": {"gemini/m", "tool_calls.#.extra_content", []string{formatCallsChunk(`{"id":"g","function":{"name":"bash","arguments":"{}"},"extra_content":` + signatureJSON + `}`)},
			"[" + signatureJSON + "]", "[" + skipSignatureJSON + "]"},
		"Gemini, separate signature": {"gemini/m", "tool_calls.#.extra_content", []string{formatCallsChunk(`{"extra_content":` + signatureJSON + `}`)}, "[" + signatureJSON + "]", "[" + skipSignatureJSON + "]"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, testCase.model, respondWithEvents(append(testCase.chunks, formatCallsChunk(lsCallJSON), formatFinishChunk("tool_calls"))...), respondWithText("x"), respondWithText("x"))
			history := buildHistoryWithResults(t, fixture.mustSendMessages().Message)
			fixture.mustSendMessages(history...)
			fixture.assertRequestFields("messages.2."+testCase.path, testCase.expectedForSameModel)
			fixture.reopenWithSettings(func(s *config.Settings) { s.Model += "2" }).mustSendMessages(history...)
			fixture.assertRequestFields("messages.2."+testCase.path, testCase.expectedForOtherModel)
		})
	}
}

func TestUnknownReplayVersionIsIgnored(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("x"))
	fixture.mustSendMessages(newUserMessage("hi"), &message.Message{Role: message.Assistant, Model: "m", Text: "a", Reasoning: "why", ProviderData: json.RawMessage(`{"v":2,"field":"reasoning"}`)}, newUserMessage("more"))
	fixture.assertRequestFields("messages.2", `{"role":"assistant","content":"a"}`)
}

func TestHistoryIsNormalized(t *testing.T) {
	malformedMessage := newCallMessage("a", "b", "c")
	malformedMessage.Calls[0].Arguments, malformedMessage.Calls[1].Name = `{"command":`, "bash<|channel|>"
	fixture := newClientFixture(t, "m", respondWithText("x"))
	fixture.mustSendMessages(newUserMessage("hi"), &message.Message{Role: message.Assistant, Reasoning: "only"}, newUserMessage("again"), malformedMessage, newToolResult("b", ""), newToolResult("a", "out"), newToolResult("z", "orphan"), newUserMessage("next"))
	fixture.assertRequestFields("messages.#.role", `["system","user","user","assistant","tool","tool","tool","user"]`,
		"messages.3.content", "",
		"messages.3.tool_calls.0.function.arguments", `"{}"`,
		"messages.3.tool_calls.1.function.name", `"unknown"`,
		"messages.#.tool_call_id", `["a","b","c"]`,
		"messages.[4.content,5.content,6.content]", `["out","(no output)","The call was interrupted."]`)
}

func TestCallIDsOfOtherModelsAreNormalized(t *testing.T) {
	ids := []string{"functions.bash:0", strings.Repeat("x", 41), "call_ok"}
	history := []*message.Message{newUserMessage("hi"), newCallMessage(ids...), newToolResult(ids[0], "0"), newToolResult(ids[1], "1"), newToolResult(ids[2], "2"), newUserMessage("steer")}
	fixture := newClientFixture(t, "mistral/m", respondWithText("x"))
	fixture.mustSendMessages(history...)
	sentIDs := gjson.Get(fixture.getRequestBody(0), "messages.2.tool_calls.#.id")
	fixture.assertRequestFields("messages.#.tool_call_id", sentIDs.Raw, "messages.#.role", `["system","user","assistant","tool","tool","tool","assistant","user"]`)
	for _, id := range sentIDs.Array() {
		assertEqual(t, "length of "+id.Str, len(id.Str), 9)
	}

	fixture = newClientFixture(t, "moonshot/m", respondWithText("x"), respondWithText("x"))
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("messages.#.tool_call_id", `[`+sentIDs.Get("0").Raw+`,`+sentIDs.Get("1").Raw+`,"call_ok"]`)
	sameModelCallMessage := newCallMessage(ids[0])
	sameModelCallMessage.Model = "moonshot/m"
	fixture.mustSendMessages(buildHistoryWithResults(t, sameModelCallMessage)...)
	fixture.assertRequestFields("messages.3.tool_call_id", `"functions.bash:0"`)
}

func TestSchemasAreSimplified(t *testing.T) {
	req := newRequest()
	req.Tools = []Tool{{Name: "t", Schema: json.RawMessage(`{"$schema":"x","additionalProperties":false,"required":["n"],"properties":{
		"n":{"type":["null","integer"],"minimum":1,"description":"d"},"const":{"const":"v"},"u":{"anyOf":[{"type":"null"},{"type":"boolean"}]},
		"l":{"items":{"$ref":"#/$defs/leaf"}}},"$defs":{"leaf":{"enum":[1,2]}}}`)},
		{Name: "tree", Schema: json.RawMessage(`{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"next":{"$ref":"#/$defs/n"}}}}}`)}}
	fixture := newClientFixture(t, "moonshot/m", respondWithText("x"))
	fixture.mustSendRequest(req)
	fixture.assertRequestFields("tools.0.function.parameters", `{"type":"object","properties":{"n":{"type":"integer","description":"d"},"const":{"type":"string","enum":["v"]},`+
		`"u":{"type":"boolean"},"l":{"type":"array","items":{"type":"number","enum":[1,2]}}},"required":["n"]}`,
		"tools.1.function.parameters.properties.next.type", `"object"`)
}

func TestImagesAreOmittedWhenUnsupported(t *testing.T) {
	history := []*message.Message{attachImage(newUserMessage("see")), newCallMessage("a", "b"), attachImage(newToolResult("a", "one")), newToolResult("b", "two")}
	const imageJSON = `{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}`
	fixture := newClientFixture(t, "m", respondWithText("x"), respondWithStatus(http.StatusNotFound, `{"error":{"message":"No endpoints found that support image input"}}`), respondWithText("x"))
	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("messages.1.content.1", imageJSON, "messages.3.content", `"one"`, "messages.5.role", `"user"`, "messages.5.content.1", imageJSON)

	fixture.mustSendMessages(history...)
	fixture.assertRequestFields("messages.#", "5")
	assertContains(t, gjson.Get(fixture.getRequestBody(-1), "messages.1.content").Str, "see", "image was omitted")
	assertContains(t, strings.Join(fixture.notices, "\n"), "without the images")
	assertEqual(t, "Images", fixture.Info().SupportsImages, false)
}

func TestInvalidImageDoesNotDisableLaterImages(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithStatus(http.StatusBadRequest, formatOpenAIError("Could not process image")), respondWithText("x"), respondWithText("x"))
	firstMessage := attachImage(newUserMessage("bad"))
	fixture.mustSendMessages(firstMessage, fixture.mustSendMessages(firstMessage).Message, attachImage(newUserMessage("good")))
	fixture.assertRequestFields("messages.1.content.1", "", "messages.3.content.1.type", `"image_url"`)
}

func TestRequestPrefixIsByteStable(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"openrouter/anthropic/m": respondWithEvents(formatDeltaChunk(`"reasoning":"a<b","reasoning_details":[{"type":"reasoning.text","text":"a<b"}]`), formatCallsChunk(lsCallJSON), formatFinishChunk("tool_calls")),
		"openai/m":               respondWithEvents(buildResponsesEvents()...),
		"anthropic/claude-m":     respondWithEvents(buildMessagesEvents()...),
		"react":                  respondWithText("Thought: a<b\nAction: bash\nAction Input: {}"),
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, name, handler, handler, handler, handler, handler)
			if name == "react" {
				fixture.reopenWithSettings(func(s *config.Settings) { s.ToolProtocol = "react" })
			}
			history := []*message.Message{newUserMessage("hi")}
			for stepIndex := range 5 {
				if stepIndex == 3 {
					fixture.reopenWithSettings(func(*config.Settings) {})
					for i, m := range history {
						history[i] = mustRoundTripMessage(t, m)
					}
				}
				m := fixture.mustSendMessages(history...).Message
				history = append(history, m, newToolResult(m.Calls[0].ID, "<out>"), newUserMessage("steer"))
				if stepIndex > 0 && !strings.HasPrefix(fixture.getRequestBody(stepIndex), strings.TrimSuffix(fixture.getRequestBody(stepIndex-1), "]}")) {
					t.Fatalf("step %d changed the prefix:\n%s\n%s", stepIndex, fixture.getRequestBody(stepIndex-1), fixture.getRequestBody(stepIndex))
				}
			}
		})
	}
}

func TestForbidCallsReturnsOnlyText(t *testing.T) {
	req := newRequest()
	req.ShouldForbidCalls = true
	fixture := newClientFixture(t, "m", respondWithEvents(formatContentChunk("summary"), formatCallsChunk(lsCallJSON), formatFinishChunk("stop")))
	assertEqual(t, "calls", describeCalls(fixture.mustSendRequest(req).Message), "")
	fixture.assertRequestFields("tool_choice", `"none"`, "tools.#", "2")

	fixture = newClientFixture(t, "openrouter/anthropic/claude-m", respondWithBashCall(), respondWithText("summary"))
	assertEqual(t, "text", fixture.mustSendRequest(req).Message.Text, "summary")
	assertEqual(t, "first tool_choice", gjson.Get(fixture.getRequestBody(0), "tool_choice").Raw, "")
	fixture.assertRequestFields("tool_choice", `"none"`)
}

func TestChangedResultInvalidatesCachedEncoding(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("x"), respondWithText("x"))
	firstMessage, callMessage := newUserMessage("hi"), newCallMessage("a")
	fixture.mustSendMessages(firstMessage, callMessage, newToolResult("a", "long"))
	fixture.mustSendMessages(firstMessage, callMessage, newToolResult("a", "trimmed"))
	fixture.assertRequestFields("messages.3.content", `"trimmed"`)
}

func TestCachedEncodingsAreCollectedWithMessages(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("x"))
	fixture.mustSendMessages(newUserMessage("hi"), newCallMessage("a"), newToolResult("a", "out"))
	for range 1000 {
		runtime.GC()
		fixture.encodings.mu.Lock()
		entryCount := len(fixture.encodings.entries)
		fixture.encodings.mu.Unlock()
		if entryCount == 0 {
			return
		}
		runtime.Gosched() // cleanups run on another goroutine
	}
	t.Error("cache entries remain after their messages were collected")
}
