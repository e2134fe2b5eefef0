package llm

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func respondWithTruncatedText(text string) http.HandlerFunc {
	return respondWithEvents(formatContentChunk(text), formatFinishChunk("length"), formatUsageChunk(10, 2), "[DONE]")
}

func (f *clientFixture) sendUntilReplyComplete(req Request) (Reply, error) {
	return StreamCompleteReply(req, f.recordDelta, func(req Request, reportDelta func(Delta)) (Reply, error) {
		return f.Stream(f.t.Context(), req, reportDelta)
	})
}

func TestContinuationIsJoined(t *testing.T) {
	const headText = "Here is the program that you asked for:\n```go\nfunc main() {\n\tfmt.Println(\"the first of several li"
	const tailText = "nes\")\n}\n```"
	anchor := getOverlapAnchor(headText)
	for name, testCase := range map[string]struct{ protocolName, firstText, secondText, expected string }{
		"no overlap":              {"native", headText, tailText, headText + tailText},
		"anchor":                  {"native", headText, anchor + tailText, headText + tailText},
		"restart":                 {"native", headText, headText + tailText, headText + tailText},
		"reopened fence":          {"native", headText, "```go\n" + anchor + tailText, headText + tailText},
		"closing fence":           {"native", headText + "\n", "```\nDone.", headText + "\n```\nDone."},
		"anchor only":             {"native", headText, anchor, headText},
		"trailing whitespace":     {"native", "one\n  ", "one\n    two", "one\n    two"},
		"coincidental overlap":    {"native", "a, b, a", ", b, a, c", "a, b, a, b, a, c"},
		"ReAct with a label":      {"react", "Final Answer: one", "Final Answer: one two", "one two"},
		"ReAct, space after":      {"react", "Final Answer: one", " two", "one two"},
		"ReAct, space before":     {"react", "Final Answer: one\n", "two", "one\ntwo"},
		"ReAct, quoted action":    {"react", "Final Answer: one", " two\n" + lsActionText, "one two\n" + lsActionText},
		"ReAct, observation line": {"react", "Final Answer: one", "\nObservation: two", "one\nObservation: two"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, "m", respondWithTruncatedText(testCase.firstText), respondWithText(testCase.secondText)).reopenWithSettings(withToolProtocol(testCase.protocolName))
			reply, err := fixture.sendUntilReplyComplete(newRequest())
			assertEqual(t, "error", err, nil)
			assertEqual(t, "text and calls", reply.Message.Text+describeCalls(reply.Message), testCase.expected)
			assertEqual(t, "streamed text", fixture.text, testCase.expected)
			assertEqual(t, "input tokens", reply.Usage.InputTokens, 20)
			fixture.assertRequestFields("messages.#.role", `["system","user","assistant","user"]`)
		})
	}
}

func TestAnySplitWithAnchorJoinsExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tokenGenerator := rapid.SliceOfN(rapid.SampledFrom([]string{" ", "\n", "\t", "ab", "ab", "é", "表", "```", "0000000000"}), 0, 60)
		headText := "x" + strings.Join(tokenGenerator.Draw(t, "head"), "")
		tailText := strings.Join(tokenGenerator.Draw(t, "tail"), "")
		continuation := getOverlapAnchor(headText) + headText[len(strings.TrimRight(headText, whitespaceCharacters)):] + tailText
		if actual := trimOverlap(headText, continuation); actual != tailText {
			t.Fatalf("remainder is %q, expected %q", actual, tailText)
		}
	})
}

func FuzzTrimOverlap(f *testing.F) {
	f.Add("one two\n", "```\none two\nthree")
	f.Fuzz(func(t *testing.T, text, continuation string) {
		if remainder := trimOverlap(text, continuation); !strings.HasSuffix(continuation, remainder) {
			t.Errorf("remainder %q is not a suffix of %q", remainder, continuation)
		}
		if utf8.ValidString(text) && !utf8.ValidString(getOverlapAnchor(text)) {
			t.Errorf("the anchor of %q splits a character", text)
		}
	})
}

func TestRetryDuringContinuationKeepsStreamedText(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithTruncatedText("one"), respondWithEvents(formatContentChunk(" discarded")), respondWithText(""), respondWithText(" two"))
	reply, err := fixture.sendUntilReplyComplete(newRequest())
	assertEqual(t, "result", fmt.Sprint(reply.Message.Text, "|", fixture.text, "|", err), "one two|one two|<nil>")
}

func TestContinuationWithCallsIsReplayedInOrder(t *testing.T) {
	truncatedHandler := respondWithEvents(slices.Concat(buildMessagesEvents()[6:9], buildMessagesEndEvents("pause_turn"))...)
	events := buildMessagesEvents()
	events[7] = strings.Replace(events[7], "Looking.", " Again.", 1)
	fixture := newClientFixture(t, "anthropic/claude-m", truncatedHandler, respondWithEvents(events...), respondWithEvents(buildMessagesEndEvents("end_turn")...))
	reply, err := fixture.sendUntilReplyComplete(newRequest())
	assertEqual(t, "error", err, nil)
	fixture.mustSendMessages(buildHistoryWithResults(t, reply.Message)...)
	fixture.assertRequestFields("messages.1.content.#.type", `["thinking","text","redacted_thinking","tool_use"]`, "messages.1.content.1.text", `"Looking. Again."`)
}

func TestIncompleteReplyIsAnError(t *testing.T) {
	overflowHandler := respondWithStatus(http.StatusBadRequest, formatOpenAIError("prompt is too long"))
	for name, testCase := range map[string]struct {
		handlers      []http.HandlerFunc
		expectedError error
		expectedText  string
	}{
		"always truncated":   {slices.Repeat([]http.HandlerFunc{respondWithTruncatedText("")}, maxEmptyRetries+1), ErrTruncated, ""},
		"always empty":       {[]http.HandlerFunc{respondWithText(""), respondWithText(" \n"), respondWithEvents("[DONE]")}, ErrEmptyReply, ""},
		"empty continuation": {[]http.HandlerFunc{respondWithTruncatedText("one"), respondWithText(""), respondWithText(""), respondWithText("")}, ErrTruncated, "one"},
		"context overflow":   {[]http.HandlerFunc{respondWithTruncatedText("one"), overflowHandler}, ErrTruncated, "one"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, "m", testCase.handlers...)
			reply, err := fixture.sendUntilReplyComplete(newRequest())
			if !errors.Is(err, testCase.expectedError) {
				t.Errorf("error is %v, expected %v", err, testCase.expectedError)
			}
			assertEqual(t, "text", reply.Message.Text, testCase.expectedText)
			assertEqual(t, "request count", len(fixture.requestBodies), len(testCase.handlers))
		})
	}
}

func TestFinishReasonsThatTruncate(t *testing.T) {
	for _, testCase := range []struct {
		model  string
		events []string
	}{
		{"m", []string{formatContentChunk("a"), formatFinishChunk("MAX_TOKENS")}},
		{"m", []string{formatContentChunk("a"), formatFinishChunk("model_context_window_exceeded")}},
		{"m", []string{formatContentChunk("a"), formatUsageChunk(1, 16), "[DONE]"}},
		{"anthropic/m", buildMessagesEndEvents("pause_turn")},
		{"openai/m", []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"unknown"}}}`}},
		{"openai/m", []string{`{"type":"response.completed","response":{"status":"incomplete"}}`}},
	} {
		req := newRequest()
		req.MaxOutputTokens = 16
		assertEqual(t, fmt.Sprint(testCase.events, " is truncated"), newClientFixture(t, testCase.model, respondWithEvents(testCase.events...)).mustSendRequest(req).IsTruncated, true)
	}
}

func TestFilteredReplyIsAnError(t *testing.T) {
	for _, testCase := range []struct {
		model, expectedCause string
		events               []string
	}{
		{"m", "content filter", []string{formatContentChunk("a"), formatFinishChunk("RECITATION")}},
		{"m", "declined", []string{formatContentChunk("a"), formatFinishChunk("refusal")}},
		{"m", "not that", []string{formatDeltaChunk(`"refusal":"not that"`), formatFinishChunk("stop")}},
		{"m", "not that", []string{formatDeltaChunk(`"refusal":"not that"`), "[DONE]"}},
		{"openai/m", "not that", []string{`{"type":"response.refusal.delta","delta":"not that"}`, responsesEndEvent}},
		{"openai/m", "not that", []string{`{"type":"response.output_item.done","item":{"type":"message","content":[{"refusal":"not that"}]}}`, responsesEndEvent}},
	} {
		_, err := newClientFixture(t, testCase.model, respondWithEvents(testCase.events...)).sendUntilReplyComplete(newRequest())
		assertContains(t, fmt.Sprint(err), testCase.expectedCause, "Rephrase")
	}
}

func TestReActActionAtOutputLimit(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithTruncatedText(lsActionText+"\nObservation: inv"), respondWithTruncatedText(strings.TrimSuffix(lsActionText, `"}`))).reopenWithSettings(withToolProtocol("react"))
	completeReply, partialReply := fixture.mustSendMessages(), fixture.mustSendMessages()
	assertEqual(t, "complete action", fmt.Sprint(describeCalls(completeReply.Message), completeReply.IsTruncated), `bash{"command":"ls"}false`)
	assertEqual(t, "partial action", fmt.Sprint(describeCalls(partialReply.Message), partialReply.IsTruncated), `bash{}true`)
}

func TestReActAnswerKeepsObservationLine(t *testing.T) {
	const answer = "The log says:\nObservation: disk full\nFree some space."
	for reply, expected := range map[string]string{
		"Thought: t\nFinal Answer: " + answer:                 answer,
		"Thought: t. Final Answer: " + answer:                 answer,
		"Thought: t\nObservation: u\nFinal Answer: " + answer: answer,
		"Action: final_answer\nAction Input: " + answer:       answer,
		answer:                     answer,
		"```\nObservation: a\n```": "```\nObservation: a\n```",
	} {
		fixture := newClientFixture(t, "m", respondWithText(reply)).reopenWithSettings(withToolProtocol("react"))
		assertEqual(t, "answer", fixture.mustSendMessages().Message.Text, expected)
		fixture.assertRequestFields("stop", "")
	}
}
