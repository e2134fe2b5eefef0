package llm

import (
	"crypto/sha256"
	"encoding/hex"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"gantry/agent/message"
)

// exchange is an assistant message and all messages up to the next one,
// normalized so that every provider accepts it. It is the unit of encoding,
// because a result's encoding depends on its call and on adjacent messages.
type exchange struct {
	reply   *message.Message // nil at the start of a conversation
	replay  replayData       // empty unless the current model generated reply
	calls   []message.Call
	results []message.Message // one result for each of calls
	prompts []message.Message
	// If set, a user message must not follow a user or tool message.
	requiresAlternatingRoles bool
	reasoningReplay          reasoningReplayMode
}

// encodingOptions contains the model state that affects message encoding.
type encodingOptions struct {
	usesReAct, includesImages, requiresAlternatingRoles, usesChatFallback bool
	reasoningReplay                                                       reasoningReplayMode
}

// omissions lists the content removed because the provider rejected it.
type omissions struct {
	omitsReasoning bool
	imageCount     int // the number of oldest images
}

// encodingCache stores wire encodings, so that each message is encoded once.
type encodingCache struct {
	mu      sync.Mutex
	entries map[weak.Pointer[message.Message]]*encodingCacheEntry // keyed by the first message of an exchange
}

type encodingCacheEntry struct {
	options           encodingOptions
	followingMessages []*message.Message
	omitted           omissions
	data              []byte
}

// isNonEmptyReply reports whether m is an assistant message with text or calls.
// Providers reject empty ones.
func isNonEmptyReply(m *message.Message) bool {
	return m.Role == message.Assistant && (len(m.Calls) > 0 || strings.TrimSpace(m.Text) != "")
}

// encodeMessages returns the encoding of each exchange in messages, and the
// total number of images sent. It calls encodeExchange on a cache miss. The
// cache remembers omitted for these messages, so later requests omit the same
// content; messages added later are not affected.
func (c *encodingCache) encodeMessages(messages []*message.Message, options encodingOptions, omitted omissions, encodeExchange func([]*message.Message, omissions) []byte) (encodings [][]byte, sentImageCount int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(messages) > 0 {
		endIndex := len(messages)
		if i := slices.IndexFunc(messages[1:], isNonEmptyReply); i >= 0 {
			endIndex = i + 1
		}
		exchangeMessages := messages[:endIndex]
		messages = messages[endIndex:]
		entry := c.getEntry(exchangeMessages[0])
		followingMessages := exchangeMessages[1:]
		if previousCount := len(entry.followingMessages); !slices.Equal(entry.followingMessages, followingMessages[:min(previousCount, len(followingMessages))]) {
			entry.data, entry.omitted.imageCount = nil, 0 // the omitted images belonged to messages that were replaced
		}
		imageCount := countImages(exchangeMessages)
		exchangeOmissions := omissions{omitted.omitsReasoning || entry.omitted.omitsReasoning, min(max(omitted.imageCount, entry.omitted.imageCount), imageCount)}
		if !options.includesImages {
			exchangeOmissions.imageCount = imageCount
		}
		omitted.imageCount -= imageCount
		sentImageCount += imageCount - exchangeOmissions.imageCount
		if entry.data == nil || entry.options != options || entry.omitted != exchangeOmissions || len(entry.followingMessages) != len(followingMessages) {
			entry.options, entry.omitted, entry.followingMessages = options, exchangeOmissions, slices.Clone(followingMessages)
			entry.data = encodeExchange(exchangeMessages, exchangeOmissions)
		}
		encodings = append(encodings, entry.data)
	}
	return encodings, sentImageCount
}

// getEntry returns or creates the cache entry for firstMessage. The entry is
// deleted when firstMessage is garbage collected.
func (c *encodingCache) getEntry(firstMessage *message.Message) *encodingCacheEntry {
	key := weak.Make(firstMessage)
	if entry := c.entries[key]; entry != nil {
		return entry
	}
	entry, weakCache := &encodingCacheEntry{}, weak.Make(c)
	c.entries[key] = entry
	runtime.AddCleanup(firstMessage, func(key weak.Pointer[message.Message]) {
		if c := weakCache.Value(); c != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.entries, key)
		}
	}, key)
	return entry
}

// normalizeExchange converts messages to an exchange, repairing invalid calls,
// missing results and empty text.
func (c *Client) normalizeExchange(messages []*message.Message, shouldOmitReasoning bool) exchange {
	var turn exchange
	if isNonEmptyReply(messages[0]) {
		turn.reply = messages[0]
		isSameModelReply := turn.reply.Model == c.name
		if isSameModelReply && !shouldOmitReasoning {
			turn.replay = decodeReplay(turn.reply.ProviderData)
		}
		for _, call := range turn.reply.Calls {
			result := message.Message{Text: "The call was interrupted.", IsFailure: true}
			if i := slices.IndexFunc(messages, func(m *message.Message) bool { return m.Role == message.Tool && m.CallID == call.ID }); i >= 0 {
				result = normalizeContent(*messages[i], "(no output)")
			}
			call = normalizeCall(call, isSameModelReply, c.provider.requiresShortCallIDs)
			result.CallID = call.ID
			turn.calls = append(turn.calls, call)
			turn.results = append(turn.results, result)
		}
	}
	for _, m := range messages {
		if m.Role == message.User {
			turn.prompts = append(turn.prompts, normalizeContent(*m, "(no text)"))
		}
	}
	return turn
}

func normalizeContent(m message.Message, placeholder string) message.Message {
	if strings.TrimSpace(m.Text) == "" {
		m.Text = placeholder
	}
	return m
}

func normalizeCall(call message.Call, isSameModelReply, requiresShortIDs bool) message.Call {
	if !isJSONObject(call.Arguments) {
		call.Arguments = "{}"
	}
	if !isIdentifier(call.Name, 64) {
		call.Name = "unknown"
	}
	isValidID := isSameModelReply || isIdentifier(call.ID, 40)
	if requiresShortIDs {
		isValidID = len(call.ID) == 9 && isIdentifier(call.ID, 9) && !strings.ContainsAny(call.ID, "_-")
	}
	if !isValidID {
		digest := sha256.Sum256([]byte(call.ID))
		call.ID = hex.EncodeToString(digest[:])[:9]
	}
	return call
}

// isIdentifier reports whether s is a name or ID that every provider accepts.
func isIdentifier(s string, maxLength int) bool {
	return s != "" && len(s) <= maxLength && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}
