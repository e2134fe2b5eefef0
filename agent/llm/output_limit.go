package llm

import (
	"cmp"
	"fmt"

	"gantry/agent/message"
)

const (
	// minOutputLimit is the smallest output limit that gantry chooses to fit a
	// balance, a quota or a context window.
	minOutputLimit = 1024
	// maxOutputReductions limits the retries with a lower output limit in one request.
	maxOutputReductions = 3
	// maxDefaultOutputPercent is the part of the context window that is still free when compaction starts.
	maxDefaultOutputPercent = 20
)

// computeOutputLimit returns the output limit for a request of about
// estimatedTokens, or zero to select the provider's default.
func (r *requestState) computeOutputLimit(state modelState, estimatedTokens int) int {
	c := r.client
	outputLimit := cmp.Or(r.MaxOutputTokens, c.modelSettings.MaxOutput)
	if outputLimit == 0 {
		outputLimit = c.provider.defaultOutputLimit
		if c.provider.api == "messages" { // the Messages API requires max_tokens
			outputLimit = min(cmp.Or(state.capabilities.MaxOutputTokens, 32000), 64000)
		}
		outputLimit = min(outputLimit, cmp.Or(state.capabilities.ContextWindow*maxDefaultOutputPercent/100, outputLimit))
	}
	outputLimit = min(outputLimit, cmp.Or(state.capabilities.MaxOutputTokens, outputLimit))
	if r.reducedOutputLimit > 0 {
		return min(cmp.Or(outputLimit, r.reducedOutputLimit), r.reducedOutputLimit)
	}
	if state.requestTokenLimit > 0 {
		outputLimit = min(outputLimit, max(state.requestTokenLimit-estimatedTokens*5/4, minOutputLimit))
	}
	for _, learnedLimit := range []int{state.outputLimit, state.affordableOutputLimit} {
		if learnedLimit > 0 {
			outputLimit = min(cmp.Or(outputLimit, learnedLimit), learnedLimit)
		}
	}
	return outputLimit
}

// resetAffordableLimit discards the balance's output limit if the request ends
// with a user message, because the user may have added credit since the last turn.
func (r *requestState) resetAffordableLimit() {
	if len(r.Messages) > 0 && r.Messages[len(r.Messages)-1].Role == message.User {
		r.client.updateState(func(state *modelState) { state.affordableOutputLimit = 0 })
	}
}

// updateLearnedLimits runs after the provider has accepted attempt a. If the reply
// is truncated, it discards the learned limits, which may be too low or outdated.
func (r *requestState) updateLearnedLimits(a *attempt) {
	r.client.updateState(func(state *modelState) {
		switch {
		case a.reply.IsTruncated:
			state.outputLimit, state.affordableOutputLimit, state.requestTokenLimit = 0, 0, 0
		case r.isReducedLimitReusable:
			state.outputLimit = r.reducedOutputLimit
		}
	})
}

// reduceOutputLimit lowers the request's output limit to avoid requestErr, and
// reports whether it did.
func (r *requestState) reduceOutputLimit(a *attempt, requestErr *requestError) bool {
	c := r.client
	outputLimit := requestErr.findAcceptedOutputLimit(a.maxOutputTokens, a.estimatedTokens)
	if outputLimit == 0 || a.maxOutputTokens > 0 && outputLimit >= a.maxOutputTokens || r.outputReductionCount == maxOutputReductions {
		return false
	}
	r.reducedOutputLimit = outputLimit
	r.outputReductionCount++
	switch requestErr.kind {
	case kindOutputUnaffordable: // each reply lowers the balance, so later requests use 90% of the limit
		c.updateState(func(state *modelState) { state.affordableOutputLimit = outputLimit * 9 / 10 })
		c.notifyOnce(r.reportDelta, "balance", fmt.Sprintf("%s: the remaining credit covers only %d output tokens, so gantry limits the replies. Add credit for longer ones.", c.provider.Label, outputLimit))
	case kindOutputLimitTooHigh:
		r.isReducedLimitReusable = true
	case kindContextOverflow: // a stated context window already lowers the default limit of later requests
		r.isReducedLimitReusable = requestErr.limits.contextWindow == 0
	case kindTokenQuotaTooSmall:
		c.updateState(func(state *modelState) { state.requestTokenLimit = requestErr.limits.maxCount })
		c.notifyOnce(r.reportDelta, "quota", fmt.Sprintf("%s: the per-minute token quota leaves %d output tokens for this request, so gantry limits the replies.", c.provider.Label, outputLimit))
	}
	return true
}

// findAcceptedOutputLimit returns the output limit that e permits, or zero if
// it is unknown or too small. sentLimit is the output limit of the rejected
// request, and estimatedTokens is the approximate size of its input.
func (e *requestError) findAcceptedOutputLimit(sentLimit, estimatedTokens int) int {
	inputTokens := cmp.Or(e.limits.inputTokens, e.limits.totalTokens-sentLimit)
	if e.kind == kindContextOverflow && e.limits.inputTokens+e.limits.totalTokens == 0 {
		if e.limits.contextWindow > 0 {
			inputTokens = estimatedTokens * 3 / 2 // the estimate is too low for token-dense text
		} else if sentLimit > estimatedTokens && sentLimit/4 >= minOutputLimit {
			return sentLimit / 4 // the output limit is most of the request, so it is the likely cause
		}
	}
	outputLimit, minLimit := 0, minOutputLimit
	switch {
	case e.kind == kindOutputLimitTooHigh && e.limits.maxCount > 0:
		return e.limits.maxCount
	case e.kind == kindOutputUnaffordable:
		outputLimit = e.limits.maxCount
	case e.kind == kindOutputLimitTooHigh, e.kind == kindTokenQuotaTooSmall && e.limits.maxCount == 0:
		outputLimit = sentLimit / 4
	case sentLimit == 0 || inputTokens <= 0: // the request had no output limit, or the input size is unknown
	case e.kind == kindTokenQuotaTooSmall:
		outputLimit = e.limits.maxCount - inputTokens
	case e.kind == kindContextOverflow: // a nearly full context window needs compaction instead
		outputLimit, minLimit = e.limits.contextWindow-inputTokens, max(e.limits.contextWindow/8, minOutputLimit)
	}
	if outputLimit < minLimit {
		return 0
	}
	return outputLimit
}
