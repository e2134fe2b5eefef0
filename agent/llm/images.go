package llm

import (
	"fmt"
	"slices"

	"gantry/agent/message"
)

func countImages(messages []*message.Message) (imageCount int) {
	for _, m := range messages {
		imageCount += len(m.Images)
	}
	return imageCount
}

// countExcessImages returns how many of imageCount images to omit to stay
// within imageLimit, which is zero if unknown. It rounds up to a multiple of
// imageLimit/10, because every change of the result invalidates the provider's
// prompt cache.
func countExcessImages(imageCount, imageLimit int) int {
	if imageLimit == 0 || imageCount <= imageLimit {
		return 0
	}
	batchSize := max(imageLimit/10, 1)
	return (imageCount - imageLimit + batchSize - 1) / batchSize * batchSize
}

// omitOldestImages returns messages with a note in place of their first omitCount images.
func omitOldestImages(messages []*message.Message, omitCount int) []*message.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if removedCount := min(omitCount, len(m.Images)); removedCount > 0 {
			messages[i] = new(*m)
			messages[i].Images = m.Images[removedCount:]
			messages[i].Text += "\n[An image was omitted because the provider rejects it.]"
			omitCount -= removedCount
		}
	}
	return messages
}

// omitRejectedImages omits the images that may have caused requestErr, oldest
// first, and reports whether there were any.
func (r *requestState) omitRejectedImages(a *attempt, requestErr *requestError, cause string) bool {
	c := r.client
	if a.sentImageCount == 0 {
		return false
	}
	keptCount := 0
	switch requestErr.kind {
	case kindImagesUnsupported:
		c.updateState(func(state *modelState) { state.capabilities.LacksImages = true })
		c.notifiedTopics.Store("images", true)
	case kindBodyTooLarge:
		keptCount = a.sentImageCount / 2
	case kindTooManyImages:
		keptCount = requestErr.limits.maxCount
		if keptCount == 0 || keptCount >= a.sentImageCount {
			keptCount = a.sentImageCount / 2
		}
		c.updateState(func(state *modelState) { state.imageLimit = keptCount })
	}
	r.omissions.imageCount = countImages(r.Messages) - keptCount
	notice := cause + ". Continuing without the images."
	if keptCount > 0 {
		notice = fmt.Sprintf("%s. Continuing without the oldest images; at most %d are sent.", cause, keptCount)
	}
	r.reportDelta(Delta{Notice: notice})
	return true
}

// prependResultImages returns prompts, preceded by a user message that contains
// images, if there are any. It is for images that an API does not accept in
// tool results.
func prependResultImages(images []message.Image, prompts []message.Message) []message.Message {
	if len(images) == 0 {
		return prompts
	}
	return append([]message.Message{{Text: "The images of those results:", Images: images}}, prompts...)
}
