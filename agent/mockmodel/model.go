package mockmodel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/modelinfo"
)

// Model replies from a Script, either as an llm.Model or as an HTTP handler.
type Model struct {
	Script Script
	// ContextWindow, if set, is the maximum request size in tokens.
	ContextWindow int
	// RequestCost is the cost of each request in US dollars.
	RequestCost float64

	mu       sync.Mutex
	requests []llm.Request
}

// Requests returns all requests received so far.
func (m *Model) Requests() []llm.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// selectStep records req, validates it and returns the reply.
func (m *Model) selectStep(req llm.Request) Step {
	m.mu.Lock()
	m.requests = append(m.requests, req)
	m.mu.Unlock()
	if err := validateCallPairing(req); err != nil {
		return Step{HTTPStatus: 400, Text: err.Error()}
	}
	if m.ContextWindow > 0 && CountTokens(req) > m.ContextWindow {
		return Step{HTTPStatus: 400, Text: fmt.Sprintf("%s %d tokens", overflowMessagePrefix, m.ContextWindow)}
	}
	return m.Script(req)
}

const overflowMessagePrefix = "This model's maximum context length is"

// Stream implements llm.Model.
func (m *Model) Stream(ctx context.Context, req llm.Request, reportDelta func(llm.Delta)) (llm.Reply, error) {
	step := m.selectStep(req)
	if step.HTTPStatus != 0 && strings.HasPrefix(step.Text, overflowMessagePrefix) {
		return llm.Reply{}, llm.ErrContextOverflow
	} else if step.HTTPStatus != 0 {
		return llm.Reply{}, errors.New(step.Text)
	}
	var text strings.Builder
	err := step.streamDeltas(ctx, func(delta llm.Delta) {
		text.WriteString(delta.Text)
		reportDelta(delta)
	})
	reply := llm.Reply{
		Message:       &message.Message{Role: message.Assistant, Text: text.String(), Reasoning: step.Reasoning},
		IsTruncated:   step.IsTruncated,
		Usage:         message.Usage{InputTokens: CountTokens(req), OutputTokens: text.Len() / 4, Cost: m.RequestCost},
		ContextTokens: CountTokens(req) + text.Len()/4,
	}
	if err != nil {
		return reply, err
	}
	for _, call := range step.Calls {
		reply.Message.Calls = append(reply.Message.Calls, message.Call{ID: newCallID(), Name: call.Name, Arguments: string(call.Args)})
	}
	return reply, nil
}

// Info implements llm.Model.
func (m *Model) Info() modelinfo.Info {
	return modelinfo.Info{ID: "scripted", Name: "scripted", ContextWindow: m.ContextWindow, Price: &modelinfo.Price{}}
}

// Discover implements llm.Model.
func (m *Model) Discover(context.Context) modelinfo.Info { return m.Info() }

func newCallID() string { return "call_" + rand.Text()[:12] }
