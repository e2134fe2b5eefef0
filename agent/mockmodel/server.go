package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"gantry/agent/llm"
	"gantry/agent/message"
)

type wireRequest struct {
	Messages []struct {
		Role       string
		Content    json.RawMessage
		ToolCallID string     `json:"tool_call_id"`
		ToolCalls  []wireCall `json:"tool_calls"`
	}
	Tools []struct {
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
}

type wireCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type wireDelta struct {
	Content   string     `json:"content,omitzero"`
	Reasoning string     `json:"reasoning_content,omitzero"`
	ToolCalls []wireCall `json:"tool_calls,omitzero"`
}

type wireChoice struct {
	Delta        wireDelta `json:"delta"`
	FinishReason string    `json:"finish_reason,omitzero"`
}

// wireResponse is a stream chunk, a model list or an error.
type wireResponse struct {
	Choices []wireChoice `json:"choices,omitzero"`
	Usage   struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
	} `json:"usage,omitzero"`
	Models [1]struct {
		ID            string `json:"id"`
		ContextWindow int    `json:"context_length"`
	} `json:"data,omitzero"`
	Error struct {
		Message *string `json:"message"`
	} `json:"error,omitzero"`
}

// ServeHTTP implements the Chat Completions API.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/v1/models"):
		var response wireResponse
		response.Models[0].ID, response.Models[0].ContextWindow = m.Info().ID, m.ContextWindow
		writeJSON(w, http.StatusOK, response)
	case r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/chat/completions"):
		m.serveCompletion(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (m *Model) serveCompletion(w http.ResponseWriter, r *http.Request) {
	var wire wireRequest
	if err := json.NewDecoder(r.Body).Decode(&wire); err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	req := wire.convertToModelRequest()
	step := m.selectStep(req)
	if step.HTTPStatus != 0 {
		writeError(w, step.HTTPStatus, step.Text)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	sendDelta := func(delta wireDelta) {
		writeEvent(w, wireResponse{Choices: []wireChoice{{Delta: delta}}})
		_ = http.NewResponseController(w).Flush() // fails only after the client has disconnected
	}
	if step.streamDeltas(r.Context(), func(delta llm.Delta) { sendDelta(wireDelta{Content: delta.Text, Reasoning: delta.Reasoning}) }) != nil {
		return
	}
	finishReason := "stop"
	for i, call := range step.Calls {
		wire := wireCall{Index: i, ID: newCallID(), Type: "function"}
		wire.Function.Name, wire.Function.Arguments = call.Name, string(call.Args)
		sendDelta(wireDelta{ToolCalls: []wireCall{wire}})
		finishReason = "tool_calls"
	}
	if step.IsTruncated {
		finishReason = "length"
	}
	finalChunk := wireResponse{Choices: []wireChoice{{FinishReason: finishReason}}}
	finalChunk.Usage.PromptTokens, finalChunk.Usage.CompletionTokens = CountTokens(req), len(step.Text)/4
	writeEvent(w, finalChunk)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func writeEvent(w io.Writer, chunk wireResponse) {
	data, _ := json.Marshal(chunk) // strings and integers always encode
	fmt.Fprintf(w, "data: %s\n\n", data)
}

func writeJSON(w http.ResponseWriter, status int, response wireResponse) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(response) // fails only after the client has disconnected
}

func writeError(w http.ResponseWriter, status int, text string) {
	var response wireResponse
	response.Error.Message = &text
	writeJSON(w, status, response)
}

func (w wireRequest) convertToModelRequest() (req llm.Request) {
	for _, tool := range w.Tools {
		req.Tools = append(req.Tools, llm.Tool{Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters})
	}
	for _, wireMessage := range w.Messages {
		m := &message.Message{Role: message.Role(wireMessage.Role), CallID: wireMessage.ToolCallID}
		if json.Unmarshal(wireMessage.Content, &m.Text) != nil {
			m.Text = string(wireMessage.Content) // keep an array of content parts, such as images, as raw JSON
		}
		for _, call := range wireMessage.ToolCalls {
			m.Calls = append(m.Calls, message.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		if wireMessage.Role == "system" {
			req.SystemPrompt = m.Text
		} else {
			req.Messages = append(req.Messages, m)
		}
	}
	return req
}
