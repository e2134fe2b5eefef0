package llm

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
	"gantry/config"
)

func newNumberedImage(imageNumber int) message.Image {
	return message.Image{MediaType: "image/png", Data: fmt.Appendf(nil, "image-%03d", imageNumber)}
}

// listSentImages returns the numbers of the newNumberedImage images in body.
func listSentImages(body string) (imageNumbers []int) {
	for imageNumber := range 200 {
		if strings.Contains(body, base64.StdEncoding.EncodeToString(newNumberedImage(imageNumber).Data)) {
			imageNumbers = append(imageNumbers, imageNumber)
		}
	}
	return imageNumbers
}

// appendImageStep appends a call and its result, which contains the numbered images.
func appendImageStep(history []*message.Message, imageNumbers ...int) []*message.Message {
	result := newToolResult(fmt.Sprint("call", len(history)), "read")
	for _, imageNumber := range imageNumbers {
		result.Images = append(result.Images, newNumberedImage(imageNumber))
	}
	return append(history, newCallMessage(result.CallID), result)
}

func newImageLimitFixture(t *testing.T, name string, imageLimit int, rejectionHandler http.HandlerFunc) *clientFixture {
	return newEnforcingFixture(t, name, func(body gjson.Result) http.HandlerFunc {
		if len(listSentImages(body.Raw)) > imageLimit {
			return rejectionHandler
		}
		return respondInRequestFormat(body)
	})
}

func TestOldestImagesAreOmittedOnEveryLaterTurn(t *testing.T) {
	for _, name := range []string{"m", "openai/m", "anthropic/claude-m", "react"} {
		t.Run(name, func(t *testing.T) {
			fixture := newImageLimitFixture(t, name, 2, respondWithError(http.StatusBadRequest, "request contains 3 images, exceeding the maximum of 2"))
			if name == "react" {
				fixture.reopenWithSettings(withToolProtocol("react"))
			}
			assertSentImages := func(history []*message.Message, expected string, expectedRequestCount int) {
				t.Helper()
				fixture.mustSendMessages(history...)
				assertEqual(t, "sent images", fmt.Sprint(listSentImages(fixture.getRequestBody(-1))), expected)
				assertEqual(t, "request count", len(fixture.requestBodies), expectedRequestCount)
			}
			history := appendImageStep([]*message.Message{newUserMessage("look")}, 1, 2, 3)
			assertSentImages(history, "[2 3]", 2)
			assertContains(t, fixture.getRequestBody(-1), "An image was omitted")
			assertContains(t, strings.Join(fixture.notices, "\n"), "without the oldest images; at most 2")

			history = append(history, &message.Message{Role: message.User, Text: "and this", Images: []message.Image{newNumberedImage(4)}})
			assertSentImages(history, "[3 4]", 3)
			history = appendImageStep(history, 5)
			assertSentImages(history, "[4 5]", 4)
			assertEqual(t, "images in the conversation", countImages(history), 5)

			fixture.reopenWithSettings(func(*config.Settings) {}) // like a resumed session
			assertSentImages(history, "[4 5]", 6)
		})
	}
}

func TestImagesAreHalvedWithoutAStatedLimit(t *testing.T) {
	for _, handler := range []http.HandlerFunc{respondWithError(http.StatusBadRequest, "Too many images"), respondWithStatus(http.StatusRequestEntityTooLarge, "<html>")} {
		fixture := newImageLimitFixture(t, "m", 2, handler)
		history := appendImageStep([]*message.Message{newUserMessage("look")}, 1, 2, 3, 4, 5, 6, 7, 8)
		fixture.mustSendMessages(history...)
		fixture.mustSendMessages(append(history, newUserMessage("more"))...)
		assertEqual(t, "sent images", fmt.Sprint(listSentImages(fixture.getRequestBody(-1))), "[7 8]")
		assertEqual(t, "request count", len(fixture.requestBodies), 4)
	}
}

func TestImageOmissionKeepsThePrefixStable(t *testing.T) {
	fixture := newImageLimitFixture(t, "m", 50, respondWithError(http.StatusBadRequest, "At most 50 image(s) may be provided in one request."))
	history := []*message.Message{newUserMessage("look")}
	for imageNumber := range 55 {
		history = appendImageStep(history, imageNumber)
		fixture.mustSendMessages(history...)
		if imageNumber > 50 && !strings.HasPrefix(fixture.getRequestBody(-1), strings.TrimSuffix(fixture.getRequestBody(-2), "]}")) {
			t.Errorf("image %d changed the request prefix", imageNumber)
		}
	}
}

func TestImageAfterARewindIsSent(t *testing.T) {
	fixture := newEnforcingFixture(t, "m", func(body gjson.Result) http.HandlerFunc {
		if slices.Contains(listSentImages(body.Raw), 1) {
			return respondWithError(http.StatusBadRequest, "Could not process image")
		}
		return respondWithText("x")
	})
	firstMessage := newUserMessage("look")
	for _, imageNumber := range []int{1, 2} {
		fixture.mustSendMessages(firstMessage, &message.Message{Role: message.User, Images: []message.Image{newNumberedImage(imageNumber)}})
	}
	assertEqual(t, "sent images", fmt.Sprint(listSentImages(fixture.getRequestBody(-1))), "[2]")
}

func TestErrorResultContainsOnlyTextForAnthropic(t *testing.T) {
	fixture := newEnforcingFixture(t, "anthropic/claude-m", func(body gjson.Result) http.HandlerFunc {
		if strings.Contains(body.Get("messages.#.content.#(is_error==true).content.#.type").Raw, "image") {
			return respondWithError(http.StatusBadRequest, "messages.2.content.0.tool_result: all content must be type `text` if `is_error` is true")
		}
		return respondInRequestFormat(body)
	})
	history := appendImageStep([]*message.Message{newUserMessage("look")}, 1)
	history[2].IsFailure = true
	fixture.mustSendMessages(history...)
	assertEqual(t, "sent images", fmt.Sprint(listSentImages(fixture.getRequestBody(-1))), "[1]")
}
