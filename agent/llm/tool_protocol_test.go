package llm

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
)

const lsActionText = "Thought: Look.\nAction: run_command\nAction Input: {\"command\":\"ls\"}"

func getLastMessageText(fixture *clientFixture) string {
	return gjson.Get(fixture.getRequestBody(-1), "messages.@reverse.0.content").Str
}

func TestReActRoundTrip(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText(lsActionText+"\nObservation: invented\nFinal Answer: invented"), respondWithText("Thought: Done.\nFinal Answer: One file.")).reopenWithSettings(withToolProtocol("react"))
	m := fixture.mustSendMessages().Message
	fixture.assertRequestFields("tools", "", "stop", "")
	assertContains(t, gjson.Get(fixture.getRequestBody(0), "messages.0.content").Str, "Be brief.", "bash: Runs a command.", `"required":["command"]`, "Example")
	assertEqual(t, "call", fixture.reasoning+m.Text+describeCalls(m), "Look.\n"+`bash{"command":"ls"}`)

	m = fixture.mustSendMessages(append(buildHistoryWithResults(t, m), newUserMessage("steer"))...).Message
	fixture.assertRequestFields("messages.#.role", `["system","user","assistant","user"]`,
		"messages.2.content", string(marshalJSON(strings.Replace(lsActionText, "run_command", "bash", 1))), "messages.3.content", `"Observation: done\n\nsteer"`)
	assertEqual(t, "answer", fixture.reasoning+"|"+fixture.text+"|"+m.Text, "Done.\n|One file.|One file.")
}

func TestReActConvertsNativeHistory(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("Plain.")).reopenWithSettings(withToolProtocol("react"))
	assertEqual(t, "text", fixture.mustSendMessages(newUserMessage("hi"), newCallMessage("a", "b"), newToolResult("a", "1"), newToolResult("b", "2"),
		&message.Message{Role: message.Assistant, Text: "Two."}, newUserMessage("more")).Message.Text, "Plain.")
	fixture.assertRequestFields("messages.#.role", `["system","user","assistant","user","assistant","user","assistant","user"]`,
		"messages.5.content", `"Observation: 2"`, "messages.6.content", `"Final Answer: Two."`)
}

func TestReActIsDisabledWithoutTools(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText(lsActionText)).reopenWithSettings(withToolProtocol("react"))
	assertEqual(t, "text", fixture.mustSendRequest(Request{SystemPrompt: "s", Messages: []*message.Message{newUserMessage("hi")}}).Message.Text, lsActionText)
	fixture.assertRequestFields("messages.0.content", `"s"`, "stop", "")
}

func TestReActForbidsCalls(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText(lsActionText), respondWithText("Final Answer: summary")).reopenWithSettings(withToolProtocol("react"))
	req := newRequest()
	req.ShouldForbidCalls = true
	m := fixture.mustSendRequest(req).Message
	assertEqual(t, "reply", m.Text+describeCalls(m), "summary")
}

func TestReActCorrections(t *testing.T) {
	malformedHandler := respondWithText("Action: bash\nAction Input: ls")
	fixture := newClientFixture(t, "m", malformedHandler, respondWithText(lsActionText)).reopenWithSettings(withToolProtocol("react"))
	reply := fixture.mustSendMessages()
	assertContains(t, getLastMessageText(fixture), "Observation: Nothing ran", "not a JSON object")
	assertEqual(t, "call", describeCalls(reply.Message), `bash{"command":"ls"}`)
	assertEqual(t, "input tokens of both attempts", reply.Usage.InputTokens, 20)

	fixture = newClientFixture(t, "m", slices.Repeat([]http.HandlerFunc{malformedHandler}, 9)...).reopenWithSettings(withToolProtocol("react"))
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, err.Error(), "not a JSON object", "stronger model")
	assertEqual(t, "request count", len(fixture.requestBodies), maxCorrections+1)

	fixture = newClientFixture(t, "m", slices.Repeat([]http.HandlerFunc{respondWithText("Thought: It is 4.")}, 9)...).reopenWithSettings(withToolProtocol("react"))
	assertEqual(t, "thought used as answer", fixture.mustSendMessages().Message.Text, "It is 4.")
}

func TestReActCancelsOutputAfterAction(t *testing.T) {
	fixture := newClientFixture(t, "m", keepConnectionOpen(respondWithEvents(formatContentChunk(lsActionText+strings.Repeat("\nObservation: more", 500))))).reopenWithSettings(withToolProtocol("react"))
	assertEqual(t, "call", describeCalls(fixture.mustSendMessages().Message), `bash{"command":"ls"}`)
}

func TestAutoProtocolFallsBackWhenToolsAreRejected(t *testing.T) {
	for errorText, statusCode := range map[string]int{
		"registry.example/library/m does not support tools":              400,
		"tools param requires --jinja flag":                              500,
		`"auto" tool choice requires --enable-auto-tool-choice`:          400,
		"No endpoints found that support tool use":                       404,
		"Unrecognized request argument supplied: tools":                  400,
		"Function calling is not enabled for this model, so unsupported": 400,
	} {
		rejectionHandler := respondWithStatus(statusCode, formatOpenAIError(errorText))
		fixture := newClientFixture(t, "m", rejectionHandler, respondWithText(lsActionText), respondWithText("Final Answer: x"), rejectionHandler)
		assertEqual(t, "call", describeCalls(fixture.mustSendMessages().Message), `bash{"command":"ls"}`)
		fixture.mustSendMessages()
		fixture.assertRequestFields("tools", "")
		assertContains(t, strings.Join(fixture.notices, ""), errorText, "ReAct")

		_, err := fixture.reopenWithSettings(withToolProtocol("native")).sendRequest(newRequest())
		assertContains(t, err.Error(), errorText, "--tool-protocol react")
	}
}

func TestUnparsedCallsAreCorrected(t *testing.T) {
	unparsedCallHandler := respondWithText(`<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>`)
	fixture := newClientFixture(t, "m", unparsedCallHandler, respondWithBashCall())
	assertEqual(t, "call", describeCalls(fixture.mustSendMessages().Message)+fixture.text, `bash{"command":"ls"}`)
	assertContains(t, getLastMessageText(fixture), "written as text")

	fixture = newClientFixture(t, "m", unparsedCallHandler, unparsedCallHandler, respondWithText(lsActionText))
	assertEqual(t, "call", describeCalls(fixture.mustSendMessages().Message), `bash{"command":"ls"}`)
	fixture.assertRequestFields("tools", "", "messages.#", "2")

	fixture = newClientFixture(t, "m", slices.Repeat([]http.HandlerFunc{unparsedCallHandler}, 9)...).reopenWithSettings(withToolProtocol("native"))
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, err.Error(), "written as text", "--tool-protocol")
}

func TestProviderCallParseErrorIsCorrected(t *testing.T) {
	fixture := newClientFixture(t, "groq/m", respondWithStatus(http.StatusBadRequest, `{"error":{"message":"Failed to call a function.","code":"tool_use_failed","failed_generation":"<function"}}`),
		respondWithEvents(formatFinishChunk("function_call_filter: MALFORMED_FUNCTION_CALL")), respondWithBashCall())
	assertEqual(t, "call", describeCalls(fixture.mustSendMessages().Message), `bash{"command":"ls"}`)
	assertContains(t, fixture.getRequestBody(-1), "Failed to call a function", "malformed tool call", `"tools"`)
}

func TestTemplateWithoutToolSupportIsDetected(t *testing.T) {
	for name, expectedToolCount := range map[string]string{"auto": "", "native": "2"} {
		fixture := newClientFixture(t, "m", respondWithText("x")).reopenWithSettings(withToolProtocol(name))
		fixture.responsesByPath["/v1/models"] = `{"data":[{"id":"m","owned_by":"llamacpp"}]}`
		fixture.responsesByPath["/props"] = `{"chat_template_caps":{"supports_tool_calls":false}}`
		fixture.mustSendMessages()
		fixture.assertRequestFields("tools.#", expectedToolCount)
		assertContains(t, strings.Join(fixture.notices, ""), "does not support tool calling")
	}
}
