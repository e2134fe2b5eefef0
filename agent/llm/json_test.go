package llm

import (
	"net/http"
	"strings"
	"testing"

	"gantry/agent/message"
)

func TestNonconformingServerJSONIsAccepted(t *testing.T) {
	for name, testCase := range map[string]struct {
		model, event, expected string
	}{
		"chat, invalid UTF-8":       {"m", formatDeltaChunk("\"content\":\"a\xffb\\n\""), "a\ufffdb\n"},
		"chat, lone surrogate":      {"m", formatDeltaChunk(`"content":"a\ud800b"`), "a\ufffdb"},
		"chat, duplicate name":      {"m", formatDeltaChunk(`"content":"a","content":"b"`), "b"},
		"chat, upper-case name":     {"m", formatDeltaChunk(`"Content":"a"`), "a"},
		"chat, two choices":         {"m", `{"choices":[{"delta":{"content":"a"}},{"delta":{"content":"b"}}]}`, "a"},
		"chat, non-string metadata": {"m", `{"object":1,"system_fingerprint":{"a":[]},"choices":[{"delta":{"content":"a"}}]}`, "a"},
		"chat, null fields":         {"m", `{"object":null,"usage":null,"x_groq":null,"choices":[{"finish_reason":null,"delta":{"content":"a","tool_calls":null}}]}`, "a"},
		"chat, null choices":        {"m", `{"choices":[{"delta":{"content":"a"}}],"choices":null}`, "a"},
		"chat, unused fields":       {"m", `{"id":1,"created":"x","choices":[{"index":"0","delta":{"role":0,"content":"a"}}]}`, "a"},
		"chat, unknown part shape":  {"m", formatDeltaChunk(`"content":[{"image_url":"u"},{"thinking":"t"},{"text":"a"}]`), "a"},
		"messages, null duplicate":  {"anthropic/m", `{"type":"content_block_delta","delta":{"text":"a","text":null}}`, "a"},
		"messages, invalid UTF-8":   {"anthropic/m", "{\"type\":\"content_block_delta\",\"delta\":{\"text\":\"a\xff\"}}", "a\ufffd"},
		"responses, duplicate name": {"openai/m", `{"type":"response.output_text.delta","delta":"a","delta":"b"}`, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			endEvents := map[string]string{"m": formatFinishChunk("stop"), "anthropic/m": buildMessagesEndEvents("end_turn")[0], "openai/m": responsesEndEvent}
			fixture := newClientFixture(t, testCase.model, respondWithEvents(testCase.event, endEvents[testCase.model]))
			assertEqual(t, "text", fixture.mustSendMessages().Message.Text, testCase.expected)
		})
	}
}

func TestNonconformingHistoryEncodesAsValidJSON(t *testing.T) {
	for model, handler := range map[string]http.HandlerFunc{
		"m":           respondWithText("x"),
		"openai/m":    respondWithEvents(responsesEndEvent),
		"anthropic/m": respondWithEvents(buildMessagesEndEvents("end_turn")...),
	} {
		t.Run(model, func(t *testing.T) {
			callMessage := newCallMessage("a", "b")
			callMessage.Calls[0].Arguments = `{"duplicate":1,"duplicate":2}`
			callMessage.Calls[1].Arguments = "{}"
			fixture := newClientFixture(t, model, handler)
			// No system prompt and no tools: the message array starts with a cached encoding.
			fixture.mustSendRequest(Request{Messages: []*message.Message{newUserMessage("x\xffy"), callMessage, newToolResult("a", "\xff"), newToolResult("b", "ok")}})
			body := fixture.getRequestBody(0)
			assertContains(t, body, "x\ufffdy", "{}")
			assertEqual(t, "duplicate name count", strings.Count(body, "duplicate"), 2)
		})
	}
}
