package llm

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gantry/agent/message"
	"gantry/config"
)

func TestToolCallsAreAssembledFromDeltas(t *testing.T) {
	formatCallDelta := func(idFields, name, arguments string) string {
		return formatCallsChunk(fmt.Sprintf(`{%s"function":{"name":%q,"arguments":%q}}`, idFields, name, arguments))
	}
	const expectedTwoCalls = `a{"x":1} b{"y":2}`
	for name, testCase := range map[string]struct {
		chunks   []string
		expected string
	}{
		"interleaved by index": {[]string{formatCallDelta(`"index":0,"id":"1",`, "a", ""), formatCallDelta(`"index":1,"id":"2",`, "b", `{"y"`),
			formatCallDelta(`"index":0,`, "", `{"x":1}`), formatCallDelta(`"index":1,`, "", `:2}`)}, expectedTwoCalls},
		"no index":                          {[]string{formatCallDelta(`"id":"1",`, "a", `{"x"`), formatCallDelta("", "", `:1}`), formatCallDelta(`"id":"2",`, "b", `{"y":2}`)}, expectedTwoCalls},
		"every index zero":                  {[]string{formatCallDelta(`"index":0,"id":"1",`, "a", `{"x":1}`), formatCallDelta(`"index":0,"id":"2",`, "b", `{"y"`), formatCallDelta(`"index":0,`, "", `:2}`)}, expectedTwoCalls},
		"index -1":                          {[]string{formatCallDelta(`"index":-1,"id":"1",`, "a", `{"x"`), formatCallDelta(`"index":-1,`, "", `:1}`), formatCallDelta(`"index":-1,"id":"2",`, "b", `{"y":2}`)}, expectedTwoCalls},
		"no IDs":                            {[]string{formatCallDelta("", "a", `{"x":1}`), formatCallDelta(`"id":"",`, "b", `{"y":2}`)}, expectedTwoCalls},
		"null IDs":                          {[]string{formatCallDelta(`"id":"null",`, "a", `{"x":1}`), formatCallDelta(`"id":"null",`, "a", `{"x":2}`)}, `a{"x":1} a{"x":2}`},
		"one ID for two calls":              {[]string{formatCallDelta(`"index":0,"id":"1",`, "a", `{"x":1}`), formatCallDelta(`"index":1,"id":"1",`, "b", `{"y"`), formatCallDelta(`"index":1,"id":"1",`, "", `:2}`)}, expectedTwoCalls},
		"same ID and tool":                  {[]string{formatCallDelta(`"id":"1",`, "a", `{"x":1}`), formatCallDelta(`"id":"1",`, "a", ""), formatCallDelta("", "", `{"x":2}`)}, `a{"x":1} a{"x":2}`},
		"name in every delta":               {[]string{formatCallDelta(`"index":0,"id":"1",`, "a", `{"x":`), formatCallDelta(`"index":0,"id":"1",`, "a", `{}}`), formatCallDelta(`"index":0,"id":"1",`, "a", "")}, `a{"x":{}}`},
		"new ID in every delta":             {[]string{formatCallDelta(`"index":0,"id":"1",`, "a", `{"x"`), formatCallDelta(`"index":0,"id":"2",`, "", `:1}`)}, `a{"x":1}`},
		"duplicate call":                    {[]string{formatCallDelta(`"id":"1",`, "a", `{"x":1}`), formatCallDelta(`"id":"1",`, "a", `{"x":1}`)}, `a{"x":1}`},
		"no arguments":                      {[]string{formatCallDelta(`"id":"1",`, "a", ""), formatCallDelta(`"id":"2",`, "a", "")}, `a{} a{}`},
		"arguments as object":               {[]string{formatCallsChunk(`{"id":"1","function":{"name":"a","arguments":{"x":1}}}`)}, `a{"x":1}`},
		"malformed arguments are preserved": {[]string{formatCallDelta(`"id":"1",`, "a", `{"x":`)}, `a{"x":`},
	} {
		t.Run(name, func(t *testing.T) {
			// Gemini sends finish_reason "stop" for replies with tool calls.
			reply := newClientFixture(t, "m", respondWithEvents(append(testCase.chunks, formatFinishChunk("stop"), "[DONE]")...)).mustSendMessages()
			assertEqual(t, "calls", describeCalls(reply.Message), testCase.expected)
			assertEqual(t, "Truncated", reply.IsTruncated, false)
			usedIDs := map[string]bool{"": true, "null": true}
			for _, call := range reply.Message.Calls {
				if usedIDs[call.ID] {
					t.Errorf("call ID %q is not unique", call.ID)
				}
				usedIDs[call.ID] = true
			}
		})
	}
}

func TestCallIDsAreUniquePerConversation(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithBashCall(), respondWithBashCall(), respondWithBashCall())
	firstMessage := fixture.mustSendMessages().Message
	assertEqual(t, "provider call ID", firstMessage.Calls[0].ID, "call_1")
	if fixture.mustSendMessages().Message.Calls[0].ID == "call_1" {
		t.Error("call ID reused after compaction")
	}
	if fixture.reopenWithSettings(func(*config.Settings) {}).mustSendMessages(buildHistoryWithResults(t, firstMessage)...).Message.Calls[0].ID == "call_1" {
		t.Error("call ID reused after resume")
	}
}

func TestStreamFramingVariants(t *testing.T) {
	contentEvent := "data: " + formatContentChunk("héllo") + "\n\n"
	finishEvent := "data: " + formatFinishChunk("stop")
	for name, body := range map[string]string{
		"comments":                     ": OPENROUTER PROCESSING\n\n" + contentEvent + ": keep-alive\n\n" + finishEvent + "\n\ndata: [DONE]\n\n",
		"CRLF":                         strings.ReplaceAll(contentEvent+finishEvent+"\n\n", "\n", "\r\n"),
		"no final blank line":          contentEvent + finishEvent,
		"empty data":                   "data:\n\n" + contentEvent + finishEvent + "\n\n",
		"null error":                   `data: {"error":null,"choices":[]}` + "\n\n" + contentEvent + finishEvent + "\n\n",
		"DONE without finish_reason":   contentEvent + "data: [DONE]\n\n",
		"duplicate finish_reason":      contentEvent + finishEvent + "\n\n" + finishEvent + "\n\ndata: " + formatDeltaChunk("") + "\n\n",
		"malformed event after finish": contentEvent + finishEvent + "\n\ndata: {\"choi",
		"not streamed":                 `{"choices":[{"message":{"content":"héllo"},"finish_reason":"stop"}]}`,
		"not streamed, padded":         "\n\n " + `{"choices":[{"message":{"content":"héllo"},"finish_reason":"stop"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, "m", respondWithStatus(http.StatusOK, body))
			assertEqual(t, "text", fixture.mustSendMessages().Message.Text, "héllo")
			assertEqual(t, "streamed text", fixture.text, "héllo")
		})
	}
}

func TestReasoningIsSeparatedFromText(t *testing.T) {
	for name, testCase := range map[string]struct {
		chunks          []string
		reasoning, text string
	}{
		"duplicated fields": {[]string{formatDeltaChunk(`"reasoning_content":"a","reasoning":"a"`), formatDeltaChunk(`"reasoning_content":"","reasoning":"b"`), formatContentChunk("x")}, "ab", "x"},
		"reasoning_text":    {[]string{formatDeltaChunk(`"reasoning_text":"a"`), formatContentChunk("x")}, "a", "x"},
		"parts":             {[]string{formatDeltaChunk(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]},{"type":"text","text":"x"}]`)}, "a", "x"},
		"split tags":        {[]string{formatContentChunk("\n<th"), formatContentChunk("ink>a<b</"), formatContentChunk("think>\n\n"), formatContentChunk("x")}, "a<b", "x"},
		"no opening tag":    {[]string{formatContentChunk("a\n</think>\n\nx")}, "a", "x"},
		"non-leading tag":   {[]string{formatContentChunk("Use <think>a</think>")}, "", "Use <think>a</think>"},
		"tag in code block": {[]string{formatContentChunk("```\n</think>\n```")}, "", "```\n</think>\n```"},
		"incomplete tag":    {[]string{formatContentChunk("<thin")}, "", "<thin"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newClientFixture(t, "m", respondWithEvents(append(testCase.chunks, formatFinishChunk("stop"))...)).mustSendMessages().Message
			assertEqual(t, "reasoning", m.Reasoning, testCase.reasoning)
			assertEqual(t, "text", m.Text, testCase.text)
		})
	}
}

func TestThinkSplitterIgnoresChunkBoundaries(t *testing.T) {
	splitChunks := func(chunks ...string) (parts [2]string) {
		var s thinkSplitter
		for _, chunk := range chunks {
			thought, text := s.splitChunk(chunk)
			parts = [2]string{parts[0] + thought, parts[1] + text}
		}
		thought, text := s.flushPendingText()
		return [2]string{parts[0] + thought, parts[1] + text}
	}
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOfN(rapid.SampledFrom([]string{"<", "</", "think>", "thi", "nk>", "<think>", "\n", "a"}), 0, 12).Draw(t, "chunks")
		if actual, expected := splitChunks(chunks...), splitChunks(strings.Join(chunks, "")); actual != expected {
			t.Fatalf("chunked result is %q, expected %q", actual, expected)
		}
	})
}

func TestTruncatedReplyIsFlagged(t *testing.T) {
	partialCallChunk := formatCallsChunk(`{"id":"1","function":{"name":"bash","arguments":"{\"command\":\"ech"}}`)
	req := newRequest()
	req.MaxOutputTokens = 50
	fixture := newClientFixture(t, "m", respondWithEvents(partialCallChunk, formatFinishChunk("length")), respondWithEvents(partialCallChunk, formatFinishChunk("tool_calls"), formatUsageChunk(10, 50)))
	for range 2 {
		reply := fixture.mustSendRequest(req)
		assertEqual(t, "Truncated", reply.IsTruncated, true)
		assertEqual(t, "calls", describeCalls(reply.Message), `bash{"command":"ech`)
	}
}

func TestUsageAndCost(t *testing.T) {
	formatUsageWithFields := func(fields string) string {
		return `{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":100` + fields + `}}`
	}
	for name, testCase := range map[string]struct {
		model    string
		chunks   []string
		expected message.Usage
	}{
		"unknown price":        {"m", []string{formatUsageWithFields("")}, message.Usage{InputTokens: 1000, OutputTokens: 100, HasUnpricedTokens: true}},
		"last usage overrides": {"ollama/m", []string{formatUsageChunk(1000, 7), formatUsageWithFields(""), formatUsageWithFields("")}, message.Usage{InputTokens: 1000, OutputTokens: 100}},
		"usage in choice":      {"moonshot/kimi-k3", []string{`{"choices":[{"usage":{"prompt_tokens":1000,"completion_tokens":100,"cached_tokens":500}}]}`}, message.Usage{InputTokens: 1000, CachedTokens: 500, OutputTokens: 100, Cost: 0.00315}},
		"x_groq":               {"vllm/m", []string{`{"x_groq":{"usage":{"prompt_tokens":1000,"completion_tokens":100}}}`}, message.Usage{InputTokens: 1000, OutputTokens: 100}},
		"details":              {"gemini/gemini-3.1-pro-preview", []string{formatUsageWithFields(`,"total_tokens":1200,"prompt_tokens_details":{"cached_tokens":800}`)}, message.Usage{InputTokens: 1000, CachedTokens: 800, OutputTokens: 200, Cost: 0.00296}},
		"cache hits":           {"vllm/m", []string{formatUsageWithFields(`,"prompt_cache_hit_tokens":600`)}, message.Usage{InputTokens: 1000, CachedTokens: 600, OutputTokens: 100}},
		"timings":              {"llamacpp/m", []string{`{"timings":{"cache_n":900}}`, formatUsageWithFields("")}, message.Usage{InputTokens: 1000, CachedTokens: 900, OutputTokens: 100}},
		"reported cost":        {"openrouter/a/b", []string{formatUsageWithFields(`,"cost":0.25,"cost_details":{"upstream_inference_cost":0.25}`)}, message.Usage{InputTokens: 1000, OutputTokens: 100, Cost: 0.25}},
		"BYOK cost":            {"openrouter/a/b", []string{formatUsageWithFields(`,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}`)}, message.Usage{InputTokens: 1000, OutputTokens: 100, Cost: 5.25}},
		"non-numeric cost":     {"m", []string{formatUsageWithFields(`,"cost":{"total":1}`)}, message.Usage{InputTokens: 1000, OutputTokens: 100, HasUnpricedTokens: true}},
		"ticks":                {"xai/m", []string{formatUsageWithFields(`,"cost_in_usd_ticks":5000000000,"completion_tokens_details":{"reasoning_tokens":40}`)}, message.Usage{InputTokens: 1000, OutputTokens: 140, Cost: 0.5}},
		"long-context tier":    {"gemini/gemini-3.1-pro-preview", []string{formatUsageChunk(400000, 1000)}, message.Usage{InputTokens: 400000, OutputTokens: 1000, Cost: 1.618}},
	} {
		t.Run(name, func(t *testing.T) {
			reply := newClientFixture(t, testCase.model, respondWithEvents(append([]string{formatContentChunk("x"), formatFinishChunk("stop")}, testCase.chunks...)...)).mustSendMessages()
			reply.Usage.Cost = math.Round(reply.Usage.Cost*1e8) / 1e8
			assertEqual(t, "usage", reply.Usage, testCase.expected)
			assertEqual(t, "context", reply.ContextTokens, testCase.expected.InputTokens+testCase.expected.OutputTokens)
		})
	}
}

// FuzzDecoders checks that any stream, in any API, decodes to a message that
// re-encodes as valid JSON.
func FuzzDecoders(f *testing.F) {
	f.Add(strings.Join([]string{formatContentChunk("<think>a</think>b"), formatCallsChunk(lsCallJSON), formatDeltaChunk(`"reasoning_details":[{"type":"reasoning.text","text":"a"}]`), formatFinishChunk("stop"), formatUsageChunk(1, 1)}, "\n"))
	f.Add(strings.Join(buildResponsesEvents(), "\n"))
	f.Add(strings.Join(buildMessagesEvents(), "\n"))
	f.Fuzz(func(t *testing.T, stream string) {
		client := &Client{provider: &providerClient{}}
		for _, adapter := range []protocolAdapter{chatAdapter{}, responsesAdapter{}, messagesAdapter{}} {
			builder := newResponseBuilder(func(Delta) {}, false)
			decoder := adapter.newDecoder(builder)
			for line := range strings.Lines(stream) {
				_, _ = decoder.decodeEvent([]byte(line))
			}
			m, _ := builder.buildMessage("")
			var items itemList
			adapter.writeExchange(&items, client.normalizeExchange([]*message.Message{m, newUserMessage("x")}, false))
			if !isJSONObject(`{"a":[` + string(items[1:]) + `]}`) {
				t.Fatalf("not JSON: %s", items)
			}
		}
	})
}
