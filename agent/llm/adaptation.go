package llm

import (
	"slices"
	"strings"
	"unicode"
)

// adaptations contains what a Client has learned from rejected requests. A zero
// number means that no limit is known.
type adaptations struct {
	outputLimit           int    // the output limit that the model accepts
	affordableOutputLimit int    // the output limit that the account's credit covers
	requestTokenLimit     int    // the maximum of one request's input plus its output limit
	imageLimit            int    // the maximum number of images in one request
	effort                string // if set, sent instead of the configured effort
	usesBetweenTools      bool   // the thinking type for the effort "none" is between_tools
	lacksAutomaticCaching bool
	reasoningReplay       reasoningReplayMode
}

// reasoningReplayMode selects when Chat Completions messages contain their reasoning text.
type reasoningReplayMode int

const (
	replayIfReceived reasoningReplayMode = iota
	replayAlways
	replayNever
)

// adaptRequest changes the request or the model state to avoid requestErr, and
// reports whether a retry is useful. Each change is applied a bounded number of
// times. cause describes the error in notices.
func (r *requestState) adaptRequest(a *attempt, requestErr *requestError, cause string) bool {
	c := r.client
	if c.provider.allowsChatFallback && !a.encoding.usesChatFallback && requestErr.isMissingEndpoint() {
		c.updateState(func(state *modelState) { state.usesChatFallback = true })
		c.notifyOnce(r.reportDelta, "api", cause+". Switching from the Responses API to Chat Completions.")
		return true
	}
	switch requestErr.kind {
	case kindOutputUnaffordable, kindOutputLimitTooHigh, kindTokenQuotaTooSmall, kindContextOverflow:
		return r.reduceOutputLimit(a, requestErr)
	case kindImagesUnsupported, kindInvalidImage, kindTooManyImages, kindBodyTooLarge:
		return r.omitRejectedImages(a, requestErr, cause)
	case kindRoleOrder:
		c.updateState(func(state *modelState) { state.requiresAlternatingRoles = true })
		return !a.encoding.requiresAlternatingRoles
	case kindInvalidReasoning: // compaction or a new system prompt invalidates the signatures of later reasoning
		wasOmitted := r.omissions.omitsReasoning
		r.omissions.omitsReasoning = true
		return !wasOmitted
	case kindReasoningTextRequired:
		return r.changeReasoningReplay(replayAlways)
	case kindReasoningTextUnsupported:
		return r.changeReasoningReplay(replayNever)
	case kindBetweenToolsRequired, kindReasoningMandatory:
		if requestErr.kind == kindBetweenToolsRequired && a.effort == "none" && !a.usesBetweenTools {
			c.updateState(func(state *modelState) { state.usesBetweenTools = true })
			return true
		}
		if a.effort == "none" {
			return r.useNearestEffort(a, cause)
		}
		return r.replaceRejectedField(a, requestErr, cause)
	case kindToolsUnsupported:
		isAboutField := requestErr.isFieldRejected("reasoning_effort") || requestErr.isFieldRejected(eagerStreamingField)
		if c.toolProtocol == "auto" && len(a.tools) > 0 && !isAboutField {
			r.fallBackToReAct(cause)
			return true
		}
		return r.replaceRejectedField(a, requestErr, cause)
	case kindRejected:
		return r.replaceRejectedField(a, requestErr, cause)
	}
	return false
}

// changeReasoningReplay sets the replay mode and reports whether it did. It
// does so at most once per request, because a router's backends may require
// opposite modes.
func (r *requestState) changeReasoningReplay(mode reasoningReplayMode) bool {
	if r.hasChangedReasoningReplay {
		return false
	}
	r.hasChangedReasoningReplay = true
	r.client.updateState(func(state *modelState) { state.reasoningReplay = mode })
	return true
}

// useNearestEffort replaces a very low or very high effort with a more moderate
// level, which more models support. It reports whether such a level exists.
func (r *requestState) useNearestEffort(a *attempt, cause string) bool {
	effort := map[string]string{"none": "low", "minimal": "low", "max": "xhigh", "xhigh": "high"}[a.effort]
	if effort == "" {
		return false
	}
	r.client.updateState(func(state *modelState) { state.effort = effort })
	r.client.notifyOnce(r.reportDelta, "effort "+effort, cause+". Continuing with effort "+effort+".")
	return true
}

// replaceRejectedField changes or omits the optional request field that
// requestErr rejects, and reports whether it found one. For the effort and
// cache_control, it tries an alternative before it omits the field.
func (r *requestState) replaceRejectedField(a *attempt, requestErr *requestError, cause string) bool {
	c := r.client
	words := strings.FieldsFunc(requestErr.searchText, func(character rune) bool { return !unicode.IsLetter(character) && character != '_' })
	if requestErr.containsAnyFragment("effort", "reasoning", "thinking") && slices.Contains(words, a.effort) && r.useNearestEffort(a, cause) {
		return true
	}
	index := slices.IndexFunc(a.optionalFields, requestErr.isFieldRejected)
	if index < 0 {
		return false
	}
	field := a.optionalFields[index]
	if field == "cache_control" && c.provider.api == "messages" && !a.lacksAutomaticCaching {
		c.updateState(func(state *modelState) { state.lacksAutomaticCaching = true })
		return true
	}
	c.updateState(func(state *modelState) { state.rejectedFields = append(state.rejectedFields, field) })
	c.notifyOnce(r.reportDelta, field, cause+". Continuing without "+field+".")
	return true
}
