package agent_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/agent/modelinfo"
	"gantry/tools"
)

// unknownWindowModel does not report its context window.
type unknownWindowModel struct{ *mockmodel.Model }

func (unknownWindowModel) Info() modelinfo.Info                      { return modelinfo.Info{Name: "unknown"} }
func (m unknownWindowModel) Discover(context.Context) modelinfo.Info { return m.Info() }

func TestLongTurnStaysWithinContextWindow(t *testing.T) {
	const contextWindow, prompt = 16_000, "Rename the widget, and keep the old name as an alias."
	for _, isKnown := range []bool{true, false} {
		random, callCount := rand.New(rand.NewPCG(1, 2)), 0
		f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
			if request.ShouldForbidCalls {
				return newTextStep(strings.Repeat("So far so good. ", 100))
			}
			callCount++
			if callCount > 1000 {
				return newTextStep("done")
			}
			byteCount := random.IntN(3000)
			if callCount%97 == 0 {
				byteCount = 200_000
			}
			step := newCallStep("fill", "n", fmt.Sprint(byteCount, " ", callCount))
			step.Text = strings.Repeat("Let me see. ", random.IntN(40))
			return step
		}, newFillTool())
		f.writeFiles("AGENTS.md", "Always use tabs.")
		f.model.ContextWindow, f.runtime.Settings.MaxSteps = contextWindow, 2000
		if !isKnown {
			f.agent.SetConfig(agent.DefaultAgent, unknownWindowModel{f.model})
		}
		f.mustCompleteTurn(prompt)

		overflowCount, wasOverflow := 0, false
		for i, request := range f.model.Requests() {
			isOverflow := mockmodel.CountTokens(request) > contextWindow
			if request.ShouldForbidCalls && len(request.Tools) > 0 {
				t.Fatalf("request %d for a summary offers tools", i)
			} else if request.ShouldForbidCalls {
				continue
			}
			if isOverflow && (wasOverflow || isKnown) {
				t.Fatalf("known=%v: request %d overflows, after %d others", isKnown, i, overflowCount)
			} else if wasOverflow = isOverflow; isOverflow {
				overflowCount++
			}
			if text := joinRequestText(request); !strings.Contains(text, prompt) || !strings.Contains(text, "Always use tabs.") {
				t.Fatalf("request %d lacks the prompt or the instructions", i)
			}
		}
		trimCount, summaryCount := 0, 0
		for _, c := range listEmitted[event.Compaction](f) {
			if c.Summary == "" {
				trimCount++
			} else {
				summaryCount++
			}
		}
		if trimCount == 0 || summaryCount == 0 || trimCount+summaryCount > 400 {
			t.Errorf("known=%v: %d trims and %d summaries", isKnown, trimCount, summaryCount)
		}
	}
}

func TestFailedSummaryPreservesHistory(t *testing.T) {
	for name, failureSteps := range map[string][]mockmodel.Step{"refused": {{HTTPStatus: 429, Text: "slow down"}}, "empty": {newTextStep(" "), newTextStep(""), newTextStep("")}} {
		f := newFixture(t, "ask", newSequence(slices.Concat([]mockmodel.Step{newTextStep("first")}, failureSteps, []mockmodel.Step{newTextStep("second")})...))
		f.mustCompleteTurn("one")
		if done := f.agent.Compact(t.Context(), ""); done.Outcome != event.Errored {
			t.Errorf("%s: compacting ended as %s", name, done.Outcome)
		}
		f.mustCompleteTurn("two")
		if actual := listTexts(f.getLastRequest(), message.Assistant); len(f.getLastRequest().Messages) != 3 || actual[0] != "first" {
			t.Errorf("%s: the request contains %q", name, actual)
		}
	}
}

func TestCompactionPreservesPromptsAndCanBeRewound(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("read_file", "path", "web/a"), newTextStep("the long answer"), newTextStep("THE SUMMARY"), newTextStep("ok"), newTextStep("ok")))
	f.writeFiles("web/a", "a")
	f.writeFiles("web/AGENTS.md", "Web rule.")
	f.mustCompleteTurn("my exact words")
	f.agent.Compact(t.Context(), "the parser")
	if summaryRequest := joinRequestText(f.getLastRequest()); !strings.Contains(summaryRequest, "the parser") || !strings.Contains(summaryRequest, "the long answer") {
		t.Errorf("the request for the summary is %q", summaryRequest)
	}
	f.mustCompleteTurn("next")
	for text, expected := range map[string]bool{"THE SUMMARY": true, "my exact words": true, "Web rule.": true, "the long answer": false} {
		if strings.Contains(joinRequestText(f.getLastRequest()), text) != expected {
			t.Errorf("after compacting, %q is in the request: %v", text, !expected)
		}
	}
	f.agent.Rewind(listEmitted[event.Compaction](f)[0].ID)
	f.mustCompleteTurn("next")
	if requestText := joinRequestText(f.getLastRequest()); strings.Contains(requestText, "THE SUMMARY") || !strings.Contains(requestText, "the long answer") {
		t.Errorf("after rewinding, the request contains %q", requestText)
	}
}

func TestResultIsTruncatedAfterContextOverflow(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("fill", "n", "70000"), newTextStep("done")), newFillTool())
	f.model.ContextWindow = 16_000
	f.agent.SetConfig(agent.DefaultAgent, unknownWindowModel{f.model})
	f.mustCompleteTurn("my request")
	f.assertToolResults("bytes cut")
	if n := len(f.model.Requests()); n != 3 || f.getLastRequest().Messages[0].Text != "my request" {
		t.Errorf("%d requests; the last begins with %.40q", n, f.getLastRequest().Messages[0].Text)
	}
}

func TestOversizedPromptFailsOnlyItsTurn(t *testing.T) {
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step { return newTextStep("ok") })
	f.model.ContextWindow = 16_000
	if done := f.mustRunTurn(t.Context(), strings.Repeat("long ", 30_000), event.Errored); !strings.Contains(done.Cause, "shorten the prompt") {
		t.Errorf("the cause is %q", done.Cause)
	}
	f.mustCompleteTurn("a short one")
}

func TestResumedHistoryEqualsLiveHistory(t *testing.T) {
	requestCount := 0
	f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		requestCount++
		if request.ShouldForbidCalls || requestCount%5 == 0 || mockmodel.GetLastMessageText(request) == "last" {
			return newTextStep(strings.Repeat("An answer. ", 300))
		}
		return newCallsStep(newCall("fill", "n", fmt.Sprint(4000+requestCount)), newCall("list_files"))
	})
	f.model.ContextWindow = 16_000
	log := f.runtime.LogStore.New()
	options := agent.Options{Name: agent.DefaultAgent, Model: f.model, Emit: f.recordEvent, ExtraTools: []tools.Tool{newFillTool()}, Log: log}
	f.agent = f.runtime.NewAgent(options)
	for i := range 12 {
		f.mustCompleteTurn(fmt.Sprint("prompt ", i))
		if i == 9 {
			checkpoints := f.agent.ListCheckpoints()
			f.agent.Rewind(checkpoints[len(checkpoints)-2].ID)
		}
	}
	history, err := log.ReadEvents()
	assertNoError(t, err)
	f.mustCompleteTurn("last")
	liveRequest := f.getLastRequest()

	options.Log, options.History = nil, history
	f.agent = f.runtime.NewAgent(options)
	f.mustCompleteTurn("last")
	if len(listEmitted[event.Compaction](f)) == 0 || !reflect.DeepEqual(liveRequest.Messages, f.getLastRequest().Messages) {
		t.Errorf("the resumed request has %d messages, the live one %d", len(f.getLastRequest().Messages), len(liveRequest.Messages))
	}
	assertNoError(t, log.Close())
}
