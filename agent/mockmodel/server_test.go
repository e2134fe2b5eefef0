package mockmodel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/config"
)

func TestServerIsCompatibleWithClient(t *testing.T) {
	step := Step{Reasoning: "reasoning", Text: "a <b> héllo", Calls: []Call{NewCall("bash", "command", "ls")}, IsTruncated: true}
	server := httptest.NewServer(&Model{ContextWindow: 5000, Script: NewSequence(step, Step{HTTPStatus: http.StatusBadRequest, Text: `a "quoted" error`})})
	defer server.Close()
	client, err := llm.Open(&config.Settings{BaseURL: server.URL + "/v1"}, "scripted", llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if actual := client.Discover(t.Context()).ContextWindow; actual != 5000 {
		t.Errorf("context window is %d, expected 5000", actual)
	}

	request := llm.Request{Messages: []*message.Message{{Role: message.User, Text: "hi"}}}
	reply, err := client.Stream(t.Context(), request, nil)
	if err != nil {
		t.Fatal(err)
	}
	if m := reply.Message; m.Text != step.Text || m.Reasoning != step.Reasoning || len(m.Calls) != 1 || m.Calls[0].Arguments != `{"command":"ls"}` {
		t.Errorf("message is %+v, expected the contents of %+v", m, step)
	}
	if !reply.IsTruncated || reply.Usage.InputTokens != CountTokens(request) {
		t.Errorf("reply is %+v, expected a truncated reply with %d input tokens", reply, CountTokens(request))
	}
	if _, err := client.Stream(t.Context(), request, nil); err == nil || !strings.Contains(err.Error(), `a "quoted" error (HTTP 400)`) {
		t.Errorf("error is %v, expected the scripted message and status", err)
	}
}
