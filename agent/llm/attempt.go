package llm

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"slices"
	"strings"
	"time"

	"gantry/agent/llm/react"
	"gantry/agent/message"
)

// attempt is the state of one HTTP request for a model reply.
type attempt struct {
	requestBuilder
	encoding        encodingOptions
	adapter         protocolAdapter
	endpointPath    string
	estimatedTokens int // approximate request size
	textBytes       int
	hasImages       bool
	sentImageCount  int // excludes omitted images

	reply Reply
	step  react.Step

	// The rate limiter's retry number and delay for a throttled attempt.
	throttledRetryNumber int
	throttleDelay        time.Duration
}

// buildAttempt encodes the HTTP body for the current model state.
func (r *requestState) buildAttempt() (*attempt, net.Buffers) {
	c := r.client
	state := c.getState()
	a := &attempt{requestBuilder: requestBuilder{
		objectBuilder: newObjectBuilder(), systemPrompt: r.SystemPrompt, tools: r.Tools, shouldForbidCalls: r.sendsToolChoiceNone,
		cacheKey: r.CacheKey, capabilities: state.capabilities, rejectedFields: state.rejectedFields, effort: cmp.Or(state.effort, c.effort),
		usesBetweenTools: state.usesBetweenTools, lacksAutomaticCaching: c.provider.lacksAutomaticCaching || state.lacksAutomaticCaching,
	}}
	a.adapter, a.endpointPath = c.newProtocolAdapter(state.usesChatFallback)
	a.encoding = encodingOptions{
		usesReAct:      c.toolProtocol == "react" || c.toolProtocol == "auto" && state.capabilities.LacksTools,
		includesImages: !state.capabilities.LacksImages, requiresAlternatingRoles: state.requiresAlternatingRoles, usesChatFallback: state.usesChatFallback,
		reasoningReplay: state.reasoningReplay,
	}
	if a.encoding.usesReAct && len(r.Tools) > 0 {
		a.systemPrompt, a.tools = buildReActSystemPrompt(r.SystemPrompt, r.Tools), nil
	}
	a.estimateSize(r.Messages, state.tokensPerByte)
	a.maxOutputTokens = r.computeOutputLimit(state, a.estimatedTokens)
	requestOmissions := r.omissions
	requestOmissions.imageCount = max(requestOmissions.imageCount, countExcessImages(countImages(r.Messages), state.imageLimit))

	c.provider.writeModelField(a.objectBuilder, c.modelID)
	a.setField("stream", true)
	a.adapter.writeRequest(&a.requestBuilder)
	encodedExchanges, sentImageCount := c.encodings.encodeMessages(r.Messages, a.encoding, requestOmissions, func(messages []*message.Message, requestOmissions omissions) []byte {
		turn := c.normalizeExchange(omitOldestImages(messages, requestOmissions.imageCount), requestOmissions.omitsReasoning)
		return a.encodeExchanges(a.encoding.applyToolProtocol(turn))
	})
	a.sentImageCount = sentImageCount
	return a, a.buildBody(append(encodedExchanges, a.encodeExchanges(r.corrections)))
}

func (a *attempt) encodeExchanges(turns []exchange) itemList {
	var items itemList
	for _, turn := range turns {
		turn.reasoningReplay = a.encoding.reasoningReplay
		a.adapter.writeExchange(&items, turn)
	}
	return items
}

func (a *attempt) estimateSize(messages []*message.Message, tokensPerByte float64) {
	const framingBytes = 16 // chat template overhead per message or tool
	a.textBytes = len(a.systemPrompt)
	for _, tool := range a.tools {
		a.textBytes += framingBytes + len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range messages {
		a.textBytes += framingBytes + len(m.Text)
		a.hasImages = a.hasImages || len(m.Images) > 0
		for _, call := range m.Calls {
			a.textBytes += framingBytes + len(call.Name) + len(call.Arguments)
		}
		if a.capabilities.TruncatesPrompt { // checkTruncation needs a more accurate estimate to detect a truncated prompt
			a.textBytes += computeDensityPadding(m.Text)
		}
	}
	a.estimatedTokens = int(float64(a.textBytes) * tokensPerByte)
}

// runAttempt sends one request. The attempt's reply is set even on error.
func (r *requestState) runAttempt(ctx context.Context) (*attempt, error) {
	c := r.client
	a, body := r.buildAttempt()
	r.reportUnsupportedFeatures(a)
	builder := newResponseBuilder(r.reportDelta, a.encoding.usesReAct && (len(r.Tools) > 0 || r.isContinuation))
	if r.isContinuation {
		builder.parser.ExpectContinuation()
	}
	err := c.provider.streamResponse(ctx, a.endpointPath, body, r.getIdleTimeout(), builder, a.adapter.newDecoder(builder), func() error {
		return r.checkTruncation(ctx, a, 0)
	})
	a.reply.Message, a.step = builder.buildMessage(c.name)
	a.reply.Usage = c.computeUsage(builder, a)
	if builder.isOllama {
		c.updateState(func(state *modelState) { state.capabilities.TruncatesPrompt = true })
	}
	if err != nil {
		return a, err
	}
	if builder.usage.inputTokens > 0 {
		a.reply.ContextTokens = builder.usage.inputTokens + builder.usage.outputTokens
	}
	// vLLM can report normal completion for a reply truncated inside a call.
	hasReachedLimit := a.maxOutputTokens > 0 && builder.usage.outputTokens >= a.maxOutputTokens ||
		a.capabilities.ContextWindow > 0 && a.reply.ContextTokens >= a.capabilities.ContextWindow
	isTruncated := builder.isTruncated || hasReachedLimit && (builder.lacksFinishReason || slices.ContainsFunc(builder.calls, (*partialCall).hasIncompleteArguments))
	a.reply.IsTruncated = isTruncated && a.step.ToolName == "" // a parsed ReAct action is complete
	r.updateLearnedLimits(a)
	if builder.usage.inputTokens == 0 {
		return a, nil
	}
	return a, r.checkTruncation(ctx, a, builder.usage.inputTokens)
}

func (r *requestState) reportUnsupportedFeatures(a *attempt) {
	c := r.client
	if a.hasImages && a.capabilities.LacksImages {
		c.notifyOnce(r.reportDelta, "images", c.name+" does not support images, so they are omitted.")
	}
	switch {
	case !a.capabilities.LacksTools || len(r.Tools) == 0:
	case c.toolProtocol == "auto":
		c.notifyOnce(r.reportDelta, "tools", c.name+" does not support tool calling, so gantry uses the ReAct protocol.")
	case c.toolProtocol == "native":
		c.notifyOnce(r.reportDelta, "tools", c.name+" does not support tool calling, so it may ignore the tools. Use --tool-protocol react.")
	}
}

// computeUsage returns the usage and cost of an attempt. An attempt that ends
// before the provider reports usage is still billed, so it is estimated.
func (c *Client) computeUsage(builder *responseBuilder, a *attempt) message.Usage {
	tokenCounts := builder.usage
	if outputBytes := builder.countOutputBytes(); outputBytes > 0 && (!builder.isFinished || tokenCounts.inputTokens+tokenCounts.outputTokens == 0) {
		tokenCounts.inputTokens, tokenCounts.outputTokens = cmp.Or(tokenCounts.inputTokens, a.estimatedTokens), max(tokenCounts.outputTokens, outputBytes/4)
	}
	usage := message.Usage{InputTokens: tokenCounts.inputTokens, CachedTokens: min(tokenCounts.cacheReadTokens, tokenCounts.inputTokens), OutputTokens: tokenCounts.outputTokens}
	switch price := c.getState().capabilities.Price; {
	case tokenCounts.reportedCost != nil && c.modelSettings.InputPrice == nil:
		usage.Cost = *tokenCounts.reportedCost
	case price != nil:
		usage.Cost = computeCost(price, tokenCounts)
	default:
		usage.HasUnpricedTokens = tokenCounts.inputTokens+tokenCounts.outputTokens > 0
	}
	return usage
}

// assignCallIDs gives a random ID to each of calls whose ID is empty or already
// used in the conversation.
func (r *requestState) assignCallIDs(calls []message.Call) {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range calls {
		id := calls[i].ID
		if strings.TrimSpace(id) == "" || c.issuedCallIDs[[2]string{r.CacheKey, id}] ||
			slices.ContainsFunc(r.Messages, func(m *message.Message) bool {
				return slices.ContainsFunc(m.Calls, func(previousCall message.Call) bool { return previousCall.ID == id })
			}) {
			calls[i].ID = rand.Text()[:9] // a format that every provider accepts
		}
		c.issuedCallIDs[[2]string{r.CacheKey, calls[i].ID}] = true
	}
}
