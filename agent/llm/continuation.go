package llm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gantry/agent/message"
)

const (
	maxContinuations = 5
	maxEmptyRetries  = 2
	// overlapSearchBytes is the number of bytes of a continuation that are buffered
	// to find the text that it repeats.
	overlapSearchBytes = 512
)

var (
	// ErrTruncated indicates that continuation requests did not complete a reply.
	ErrTruncated = errors.New("the model's reply is truncated at its output limit")
	// ErrEmptyReply indicates a reply without text or calls after all retries.
	ErrEmptyReply = errors.New("the model returned an empty reply")
)

const (
	continuationPrompt = "Your reply was truncated by the output limit. Continue it to its end, with no preamble and no new code fence. " +
		"Start by repeating its last characters exactly, which are:\n"
	emptyReplyPrompt      = "Your reply was empty. Continue the task, or give your final answer as text."
	exhaustedOutputPrompt = "Your reply reached the output limit before it had any text or tool call. Reason more briefly, and reply again."
)

// SendFunc sends one request, with the same contract as Model.Stream.
type SendFunc func(Request, func(Delta)) (Reply, error)

// StreamCompleteReply calls sendRequest until the reply is complete: it continues
// truncated text and retries an empty reply. The result and the deltas form a
// single reply, and the added prompts are not part of the conversation. A
// truncated reply with calls is returned unchanged. On error, the reply
// contains the usage and the partial text.
func StreamCompleteReply(request Request, reportDelta func(Delta), sendRequest SendFunc) (Reply, error) {
	joinedReply := Reply{Message: &message.Message{Role: message.Assistant}}
	nextRequest := request
	continuationCount, emptyReplyCount := 0, 0
	for {
		filter := overlapFilter{previousMessage: joinedReply.Message, reportDelta: reportDelta}
		partialReply, err := sendRequest(nextRequest, filter.forwardDelta)
		filter.flushText()
		isEmpty := partialReply.Message == nil || !isNonEmptyReply(partialReply.Message)
		joinedReply.Usage = joinedReply.Usage.Add(partialReply.Usage)
		if !isEmpty {
			joinedReply.Message = joinMessages(joinedReply.Message, partialReply.Message)
			joinedReply.IsTruncated, joinedReply.ContextTokens = partialReply.IsTruncated, partialReply.ContextTokens
		}
		var prompt string
		switch {
		case joinedReply.IsTruncated && errors.Is(err, ErrContextOverflow):
			return joinedReply, fmt.Errorf("%w, and %w", ErrTruncated, err)
		case err != nil:
			return joinedReply, err
		case isEmpty && emptyReplyCount < maxEmptyRetries:
			emptyReplyCount++
			cause := "The model returned an empty reply"
			prompt = emptyReplyPrompt
			if partialReply.IsTruncated {
				cause, prompt = "The model reached its output limit before any text", exhaustedOutputPrompt
			}
			filter.forwardDelta(Delta{Retry: &Retry{AttemptNumber: emptyReplyCount, MaxAttempts: maxEmptyRetries, Cause: cause}})
		case isEmpty && (partialReply.IsTruncated || joinedReply.IsTruncated):
			return joinedReply, ErrTruncated
		case isEmpty:
			return joinedReply, fmt.Errorf("%w %d times; try again, or choose another model", ErrEmptyReply, emptyReplyCount+1)
		case !partialReply.IsTruncated || len(partialReply.Message.Calls) > 0:
			return joinedReply, nil
		case continuationCount == maxContinuations:
			return joinedReply, fmt.Errorf("%w after %d continuations", ErrTruncated, continuationCount)
		default:
			continuationCount++
			reportDelta(Delta{Notice: fmt.Sprintf("The reply reached the model's output limit; requesting continuation %d of at most %d.", continuationCount, maxContinuations)})
		}
		nextRequest = buildFollowUpRequest(request, joinedReply.Message, prompt)
	}
}

// buildFollowUpRequest returns request with a prompt to continue partialMessage
// or, if partialMessage has no text, with retryPrompt.
func buildFollowUpRequest(request Request, partialMessage *message.Message, retryPrompt string) Request {
	followUpMessages := []*message.Message{{Role: message.User, Text: retryPrompt}}
	if partialMessage.Text != "" {
		request.isContinuation = true
		followUpMessages = []*message.Message{partialMessage, {Role: message.User, Text: continuationPrompt + getOverlapAnchor(partialMessage.Text)}}
	}
	request.Messages = slices.Concat(request.Messages, followUpMessages)
	return request
}

// joinMessages prepends previousMessage's text and reasoning to continuation.
func joinMessages(previousMessage, continuation *message.Message) *message.Message {
	if previousMessage.Text == "" {
		return continuation
	}
	joinedMessage := *continuation
	joinedMessage.Text = previousMessage.Text + trimOverlap(previousMessage.Text, continuation.Text)
	joinedMessage.Reasoning = strings.TrimSpace(previousMessage.Reasoning + paragraphBreak + continuation.Reasoning)
	// Extend the first text part to the whole text; later text parts become empty.
	replay := decodeReplay(continuation.ProviderData)
	if index := slices.IndexFunc(replay.Parts, func(p replayPart) bool { return p.TextBytes > 0 }); index >= 0 {
		replay.Parts[index].TextBytes = len(joinedMessage.Text)
		joinedMessage.ProviderData = replay.encodeWithCalls(nil)
	}
	return &joinedMessage
}

// overlapFilter forwards a continuation's deltas without the text that repeats
// the end of previousMessage.
type overlapFilter struct {
	previousMessage *message.Message
	reportDelta     func(Delta)
	bufferedText    string
	isFlushed       bool
}

func (f *overlapFilter) forwardDelta(delta Delta) {
	switch {
	case f.previousMessage.Text == "", delta.Retry == nil && (delta.Text == "" || f.isFlushed):
		f.reportDelta(delta)
	case delta.Retry != nil: // a retry discards all earlier deltas, including those of previousMessage
		f.bufferedText, f.isFlushed = "", false
		f.reportDelta(delta)
		f.reportDelta(Delta{Text: f.previousMessage.Text, Reasoning: f.previousMessage.Reasoning})
	default:
		f.bufferedText += delta.Text
		if len(f.bufferedText) >= overlapSearchBytes {
			f.flushText()
		}
	}
}

func (f *overlapFilter) flushText() {
	if text := trimOverlap(f.previousMessage.Text, f.bufferedText); text != "" {
		f.reportDelta(Delta{Text: text})
	}
	f.bufferedText, f.isFlushed = "", true
}

const (
	overlapAnchorBytes   = 48
	whitespaceCharacters = " \t\r\n"
)

// getOverlapAnchor returns the suffix of text that a continuation must repeat.
// Models do not start a reply in mid-word or with whitespace, so only a
// repeated anchor determines the exact join position.
func getOverlapAnchor(text string) string {
	text = strings.TrimRight(text, whitespaceCharacters)
	startIndex := max(len(text)-overlapAnchorBytes, 0)
	for startIndex > 0 && !utf8.RuneStart(text[startIndex]) {
		startIndex--
	}
	if offset := strings.IndexAny(text[startIndex:], whitespaceCharacters); startIndex > 0 && offset >= 0 && offset < overlapAnchorBytes/3 {
		startIndex += offset
	}
	return strings.TrimLeft(text[startIndex:], whitespaceCharacters)
}

// trimOverlap returns continuation without its leading repetition of the end of
// text. The repetition must include the whole anchor, and may follow a reopened
// code fence. Without one, continuation is returned unchanged.
func trimOverlap(text, continuation string) string {
	anchor, trimmedText := getOverlapAnchor(text), strings.TrimRight(text, whitespaceCharacters)
	remainder, found := cutOverlap(trimmedText, anchor, continuation)
	if !found && strings.HasPrefix(strings.TrimLeft(continuation, whitespaceCharacters), "```") {
		_, textAfterFence, _ := strings.Cut(strings.TrimLeft(continuation, whitespaceCharacters), "\n")
		remainder, found = cutOverlap(trimmedText, anchor, textAfterFence)
	}
	if !found {
		return continuation
	}
	for _, character := range text[len(trimmedText):] {
		remainder = strings.TrimPrefix(remainder, string(character))
	}
	return remainder
}

// cutOverlap removes the shortest prefix of continuation that ends with anchor and is a suffix of text.
func cutOverlap(text, anchor, continuation string) (remainder string, found bool) {
	continuation = strings.TrimLeft(continuation, whitespaceCharacters)
	for startIndex := 0; anchor != ""; startIndex++ {
		offset := strings.Index(continuation[startIndex:], anchor)
		if offset < 0 {
			break
		}
		startIndex += offset
		if endIndex := startIndex + len(anchor); strings.HasSuffix(text, continuation[:endIndex]) {
			return continuation[endIndex:], true
		}
	}
	return "", false
}
