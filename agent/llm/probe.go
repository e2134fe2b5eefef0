package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"gantry/agent/message"
)

// ProbeOutputTokens is the output limit of a probe. The call needs about 20
// tokens, but a reasoning model's thinking counts against the limit too.
const ProbeOutputTokens = 2048

const (
	remoteProbeTimeout = 90 * time.Second
	localProbeTimeout  = 3 * time.Minute // includes loading the model
	probeToolName      = "report_status"
)

// ProbeOutcome classifies the result of ProbeToolCalling.
type ProbeOutcome int

// The values of ProbeOutcome.
const (
	ProbeFailed ProbeOutcome = iota // any other failure; ProbeResult.Hint has the next step
	ProbePassed
	ProbeInvalidAPIKey
	ProbeNoCredit
	ProbeModelUnavailable // the model is unknown, or not accessible to this account
	ProbeNoToolCall       // the model replied without a valid call, or tools were rejected
	ProbeTruncated        // the output limit was reached before a call
	ProbeModelLoading
	ProbeTimedOut
	ProbeUnreachable
)

// ProbeResult is the result of ProbeToolCalling. It never contains an API key.
type ProbeResult struct {
	Outcome     ProbeOutcome
	Cause, Hint string // as in ProviderError; empty if Outcome is ProbePassed
	UsesReAct   bool   // the last request used ReAct instead of native tool calling
	Usage       message.Usage
}

// ProbeToolCalling asks the model to call a tool that does nothing, which verifies
// the API key, the model and the tool protocol. The request is constant. It is
// repeated only after a rejection that Stream would also adapt to, so at most one
// reply is billed, and a temporary failure is reported instead of retried.
func (c *Client) ProbeToolCalling(ctx context.Context) (result ProbeResult) {
	timeout := remoteProbeTimeout
	if c.provider.IsLocal {
		timeout = localProbeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.Discover(ctx)
	state := &requestState{Request: buildProbeRequest(), client: c, reportDelta: func(Delta) {}}
	for {
		a, err := state.runAttempt(ctx)
		result.Usage = result.Usage.Add(a.reply.Usage)
		result.UsesReAct = a.encoding.usesReAct
		if err == nil {
			err = state.validateReply(a)
		}
		switch {
		case err == nil:
			result.Outcome, result.Cause = c.classifyProbeReply(a.reply)
			return result
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			result.Outcome, result.Cause = ProbeTimedOut, fmt.Sprintf("%s did not reply within %.0f seconds", c.name, timeout.Seconds())
			return result
		}
		requestErr := convertToRequestError(err)
		result.Cause = c.provider.describeError(requestErr)
		if ctx.Err() != nil || requestErr.kind == kindMalformedCall || !state.adaptRequest(a, requestErr, result.Cause) {
			result.Outcome, result.Hint = classifyProbeError(requestErr), c.provider.getHint(requestErr)
			return result
		}
	}
}

func buildProbeRequest() Request {
	return Request{
		SystemPrompt: "This is a connection test.",
		Messages:     []*message.Message{{Role: message.User, Text: `Call the ` + probeToolName + ` tool now, with status "ok". Do not answer in text.`}},
		Tools: []Tool{{
			Name:        probeToolName,
			Description: "Reports the status of the connection test.",
			Schema:      []byte(`{"type":"object","properties":{"status":{"type":"string"}},"required":["status"]}`),
		}},
		MaxOutputTokens: ProbeOutputTokens,
	}
}

func (c *Client) classifyProbeReply(reply Reply) (outcome ProbeOutcome, cause string) {
	hasValidCall := slices.ContainsFunc(reply.Message.Calls, func(call message.Call) bool {
		var arguments struct {
			Status string `json:"status"`
		}
		return call.Name == probeToolName && unmarshalJSON([]byte(call.Arguments), &arguments) == nil && arguments.Status != ""
	})
	switch {
	case hasValidCall:
		return ProbePassed, ""
	case reply.IsTruncated:
		return ProbeTruncated, c.name + " reached the test's output limit before it called the tool"
	case len(reply.Message.Calls) > 0:
		return ProbeNoToolCall, c.name + " made a tool call with the wrong name or arguments"
	}
	return ProbeNoToolCall, c.name + " replied, but did not call the tool"
}

func classifyProbeError(requestErr *requestError) ProbeOutcome {
	switch kind := requestErr.kind; {
	case kind == kindInvalidAPIKey:
		return ProbeInvalidAPIKey
	case kind == kindQuotaExhausted, requestErr.status == http.StatusPaymentRequired:
		return ProbeNoCredit
	case kind == kindUnknownModel, kind == kindRejected && requestErr.status == http.StatusForbidden:
		return ProbeModelUnavailable
	case kind == kindToolsUnsupported, kind == kindMalformedCall:
		return ProbeNoToolCall
	case requestErr.status >= 500 && requestErr.containsAnyFragment("loading model", "is loading", "currently loading"):
		return ProbeModelLoading
	case kind == kindIdleTimeout:
		return ProbeTimedOut
	case kind == kindUnreachable:
		return ProbeUnreachable
	}
	return ProbeFailed
}

// UsesDeploymentNames reports whether p's model IDs are user-defined deployment names.
// No model list contains those names, so only ProbeToolCalling can verify a model ID.
func (p Provider) UsesDeploymentNames() bool { return p.Name == "azure" }
