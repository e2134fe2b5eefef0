package llm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"gantry/agent/message"
)

const (
	maxRetries     = 6
	initialBackoff = 500 * time.Millisecond // doubles with each retry, up to maxBackoff
	maxBackoff     = 16 * time.Second
	maxRetryAfter  = 2 * time.Minute // a longer Retry-After fails the request
)

// requestState is the state of one Request across its attempts.
type requestState struct {
	Request
	client      *Client
	reportDelta func(Delta)

	queueEntry          *queueEntry
	timeoutCount        int
	retryCount          int
	corrections         []exchange // malformed replies and correction prompts; not added to the conversation
	sendsToolChoiceNone bool
	omissions           omissions

	reducedOutputLimit        int  // zero unless the provider rejected the output limit
	isReducedLimitReusable    bool // later requests use reducedOutputLimit too, if the provider accepts it
	outputReductionCount      int
	hasChangedReasoningReplay bool
}

// Stream implements Model.
func (c *Client) Stream(ctx context.Context, req Request, reportDelta func(Delta)) (Reply, error) {
	if reportDelta == nil {
		reportDelta = func(Delta) {}
	}
	if c.provider.IsLocal && !c.provider.RequiresAPIKey && len(req.Tools) > 0 {
		c.Discover(ctx) // llama.cpp ignores tools without an error if the chat template lacks them
	}
	// For Claude, tool_choice is sent only after a forbidden call, because changing
	// it invalidates the prompt cache.
	state := &requestState{Request: req, client: c, reportDelta: reportDelta, sendsToolChoiceNone: req.ShouldForbidCalls && !strings.Contains(c.modelID, "claude")}
	state.queueEntry = c.limiter.newQueueEntry()
	state.resetAffordableLimit()
	ctx = withCacheKey(ctx, req.CacheKey)
	var usage message.Usage
	for {
		a, err := state.runAttemptWithLimiter(ctx)
		usage = usage.Add(a.reply.Usage)
		reply := a.reply
		reply.Usage = usage
		if err == nil {
			err = state.validateReply(a)
		}
		if err == nil {
			if req.ShouldForbidCalls {
				reply.Message.Calls = nil
			}
			state.assignCallIDs(reply.Message.Calls)
			return reply, nil
		}
		if ctx.Err() != nil {
			reply.Message.Calls, reply.Message.ProviderData = nil, nil
			return reply, ctx.Err()
		}
		if err := state.prepareRetry(ctx, a, convertToRequestError(err)); err != nil {
			return Reply{Message: &message.Message{Role: message.Assistant, Model: c.name}, Usage: usage}, err
		}
	}
}

// runAttemptWithLimiter waits for a rate limiter slot, and then runs one
// attempt. a.reply is set even on error.
func (r *requestState) runAttemptWithLimiter(ctx context.Context) (a *attempt, err error) {
	limiter := r.client.limiter
	if err := limiter.acquireSlot(ctx, r.queueEntry, func() { r.reportDelta(Delta{IsQueued: true}) }); err != nil {
		return &attempt{reply: Reply{Message: &message.Message{Role: message.Assistant, Model: r.client.name}}}, err
	}
	defer func() { // a panic must not leak the slot
		// A delay above maxRetryAfter fails only this request, since another model of
		// the provider may still have quota.
		if requestErr, ok := errors.AsType[*requestError](err); ok && requestErr.kind == kindThrottled && requestErr.retryAfter <= maxRetryAfter {
			a.throttledRetryNumber, a.throttleDelay = limiter.recordRejection(r.queueEntry, requestErr.retryAfter)
		} else {
			limiter.releaseSlot(r.queueEntry, err == nil)
		}
	}()
	return r.runAttempt(ctx)
}

// computeBackoff returns the delay before a retry, numbered from 1: the exponential
// backoff or retryAfter, whichever is longer, plus jitter of up to a quarter of the backoff.
func computeBackoff(retryNumber int, retryAfter time.Duration) time.Duration {
	backoff := min(initialBackoff<<(retryNumber-1), maxBackoff)
	return max(backoff, retryAfter) + rand.N(backoff/4)
}

// prepareRetry adapts the request or waits for the backoff, and returns nil if
// the request should be sent again. Otherwise it returns the error for the
// user.
func (r *requestState) prepareRetry(ctx context.Context, a *attempt, requestErr *requestError) error {
	provider := r.client.provider
	cause := provider.describeError(requestErr)
	if contextWindow := requestErr.limits.contextWindow; contextWindow > 0 {
		r.client.updateState(func(state *modelState) { state.enforcedContextWindow = contextWindow })
	}
	if requestErr.kind == kindMalformedCall && r.addCorrection(a, requestErr, cause) {
		return nil
	}
	if r.adaptRequest(a, requestErr, cause) {
		if m := a.reply.Message; m.Text != "" || m.Reasoning != "" {
			r.reportDelta(Delta{Retry: &Retry{AttemptNumber: 1, MaxAttempts: 1, Cause: cause}})
		}
		return nil
	}
	retryLimit := 0
	switch {
	case requestErr.retryAfter > maxRetryAfter:
		return fmt.Errorf("%s. The requested retry delay is %s; try again after that, or choose another model", cause, requestErr.retryAfter.Round(time.Second))
	case requestErr.kind == kindThrottled && a.throttledRetryNumber <= maxThrottledRetries:
		r.reportDelta(Delta{Retry: &Retry{AttemptNumber: a.throttledRetryNumber, MaxAttempts: maxThrottledRetries, Delay: a.throttleDelay, Cause: cause}})
		return nil // the limiter delays the next attempt
	case requestErr.kind == kindTransient, requestErr.kind == kindUnreachable && !provider.IsLocal:
		retryLimit = maxRetries
	case requestErr.kind == kindIdleTimeout, requestErr.kind == kindUnreachable:
		retryLimit = 2
	}
	if r.retryCount >= retryLimit {
		return provider.convertToUserError(requestErr)
	}
	if requestErr.kind == kindIdleTimeout {
		r.timeoutCount++
	}
	r.retryCount++
	delay := computeBackoff(r.retryCount, requestErr.retryAfter)
	r.reportDelta(Delta{Retry: &Retry{AttemptNumber: r.retryCount, MaxAttempts: retryLimit, Delay: delay, Cause: cause}})
	if r.client.options.Sleep != nil {
		return r.client.options.Sleep(ctx, delay)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
