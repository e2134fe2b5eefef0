package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/agent/modelinfo"
	"gantry/tools/toolcall"
)

// newFillScript returns a script that calls the fill tool callCount times, each
// for a result of byteCount bytes, and that answers summary requests.
func newFillScript(callCount, byteCount int) mockmodel.Script {
	stepIndex := 0
	return func(request llm.Request) mockmodel.Step {
		if request.ShouldForbidCalls {
			return newTextStep(strings.Repeat("So far so good. ", 20))
		}
		stepIndex++
		if stepIndex > callCount {
			return newTextStep("done")
		}
		return newCallStep("fill", "n", fmt.Sprint(byteCount, " ", stepIndex))
	}
}

// countRequests returns the number of summary requests, and of requests that
// exceeded the context window.
func (f *fixture) countRequests() (summaryCount, overflowCount int) {
	for _, request := range f.model.Requests() {
		if request.ShouldForbidCalls {
			summaryCount++
		}
		if mockmodel.CountTokens(request) > f.model.ContextWindow {
			overflowCount++
		}
	}
	return summaryCount, overflowCount
}

func TestTokenEstimateIncludesLatestResults(t *testing.T) {
	largeCall := newCall("fill", "n", "11000")
	f := newFixture(t, "ask", newSequence(newCallsStep(slices.Repeat([]mockmodel.Call{largeCall}, 6)...), newTextStep("done")), newFillTool())
	f.model.ContextWindow = 16_000
	f.mustCompleteTurn("go")
	usage, err := f.agent.MeasureContext(t.Context())
	assertNoError(t, err)
	if _, overflowCount := f.countRequests(); overflowCount > 0 || usage.ContextWindow != 16_000 {
		t.Errorf("%d requests overflowed, and the context window is %d", overflowCount, usage.ContextWindow)
	}
}

func TestIncompressibleHistoryIsNotSummarizedRepeatedly(t *testing.T) {
	for name, byteCounts := range map[string][2]int{"request": {48_000, 0}, "instructions": {2, 48_000}} {
		f := newFixture(t, "ask", newFillScript(40, 300), newFillTool())
		f.model.ContextWindow = 16_000
		f.writeFiles("AGENTS.md", strings.Repeat("r", byteCounts[1]))
		f.mustCompleteTurn(strings.Repeat("q", byteCounts[0]))
		if summaryCount, _ := f.countRequests(); summaryCount > 5 {
			t.Errorf("long %s: %d summaries in 40 steps", name, summaryCount)
		}
	}
}

func TestMinimalContextWindowDoesNotOverflow(t *testing.T) {
	f := newFixture(t, "ask", newFillScript(100, 1500), newFillTool())
	f.model.ContextWindow = 4096
	f.mustCompleteTurn("my request")
	if summaryCount, overflowCount := f.countRequests(); summaryCount > 15 || overflowCount > 0 || !strings.Contains(joinRequestText(f.getLastRequest()), "my request") {
		t.Errorf("%d summaries and %d overflows in 100 steps", summaryCount, overflowCount)
	}
}

func TestOversizedPromptDoesNotTriggerSummary(t *testing.T) {
	f := newFixture(t, "ask", newFillScript(0, 0))
	f.model.ContextWindow = 16_000
	f.mustCompleteTurn("hello")
	f.mustRunTurn(t.Context(), strings.Repeat("long ", 30_000), event.Errored)
	if summaryCount, _ := f.countRequests(); summaryCount > 0 {
		t.Errorf("%d summaries were requested needlessly", summaryCount)
	}
}

func TestAttachmentIsSentBeforeCompaction(t *testing.T) {
	f := newFixture(t, "plan", newFillScript(1, 11_000), newFillTool())
	f.model.ContextWindow = 16_000
	attachment := strings.Repeat("a", 52_000)
	if done := f.agent.RunTurn(t.Context(), agent.Input{Text: "look", Attachments: attachment}); done.Outcome != event.Answered {
		t.Fatal(done.Cause)
	}
	if firstRequest := f.model.Requests()[0]; firstRequest.ShouldForbidCalls || !strings.Contains(joinRequestText(firstRequest), attachment) {
		t.Error("the first request lacks the attachment")
	}
}

func TestSummaryPreservesSteering(t *testing.T) {
	script, steeringText := newFillScript(60, 300), strings.Repeat("Do it this way. ", 100)
	f := newFixture(t, "ask", script, newFillTool())
	f.model.ContextWindow = 4096
	f.agent.Steer(agent.Input{Text: steeringText})
	f.mustCompleteTurn("go")
	if summaryCount, _ := f.countRequests(); summaryCount == 0 || !strings.Contains(joinRequestText(f.getLastRequest()), steeringText) {
		t.Errorf("after %d summaries, the steering message is missing", summaryCount)
	}
}

// lazyModel reports its context window only after its first request, as Ollama
// does.
type lazyModel struct {
	*mockmodel.Model
	isLoaded atomic.Bool
}

func (m *lazyModel) Stream(ctx context.Context, request llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	m.isLoaded.Store(true)
	return m.Model.Stream(ctx, request, onDelta)
}

func (m *lazyModel) Info() modelinfo.Info {
	if !m.isLoaded.Load() {
		return modelinfo.Info{}
	}
	return m.Model.Info()
}

func TestLateContextWindowReloadsConfig(t *testing.T) {
	for name, prompt := range map[string]string{"after a reply": "go", "by a refusal": strings.Repeat("go ", 3600)} {
		f := newFixture(t, "ask", newFillScript(1, 10), newFillTool())
		f.model.ContextWindow = 4096
		f.agent.SetConfig(agent.DefaultAgent, &lazyModel{Model: f.model})
		f.mustCompleteTurn(prompt)
		if len(f.getLastRequest().SystemPrompt) > 500 {
			t.Errorf("%s: the system prompt has %d bytes", name, len(f.getLastRequest().SystemPrompt))
		}
	}
}

func TestCostLimitAppliesAfterSummary(t *testing.T) {
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step { return newTextStep(strings.Repeat("word ", 10_000)) })
	f.model.ContextWindow, f.model.RequestCost, f.runtime.Budget.CostLimit = 16_000, 1, 2
	f.mustCompleteTurn("one")
	f.mustRunTurn(t.Context(), "two", event.CostLimit)
	if !f.getLastRequest().ShouldForbidCalls {
		t.Error("a request followed the summary")
	}
}

func TestSmallContextWindowUsesReducedConfig(t *testing.T) {
	largeOutputTool := newTestTool("flood", false, func(context.Context, string) toolcall.Result {
		return toolcall.Result{Text: strings.Repeat("word ", 50_000)}
	})
	f := newFixture(t, "ask", newSequence(newCallStep("flood"), newTextStep("ok")), largeOutputTool)
	f.model.ContextWindow = 8000
	f.mustCompleteTurn("go")
	request := f.getLastRequest()
	if result := listTexts(request, message.Tool)[0]; len(result)/4 > 8000/4 || !strings.Contains(result, "bytes cut") {
		t.Errorf("the result has %d bytes", len(result))
	}
	if len(request.SystemPrompt) > 500 || slices.ContainsFunc(request.Tools, func(tool llm.Tool) bool { return tool.Name == "run_agent" }) {
		t.Errorf("the prompt has %d bytes, with %d tools", len(request.SystemPrompt), len(request.Tools))
	}
}
