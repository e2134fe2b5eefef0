package agent_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
)

// newTruncatedStep is a script whose replies are all truncated and
// distinct.
func newTruncatedStep(request llm.Request) mockmodel.Step {
	return mockmodel.Step{Text: fmt.Sprintf("[%d]", mockmodel.CountTokens(request)), IsTruncated: true}
}

func TestContinuedAnswerIsOneMessageInHistory(t *testing.T) {
	f := newFixture(t, "ask", newSequence(mockmodel.Step{Text: "one tw", IsTruncated: true}, newTextStep("o"), newTextStep("ok")))
	if answer := f.mustCompleteTurn("count").Answer; answer != "one two" {
		t.Errorf("answer is %q", answer)
	}
	f.mustCompleteTurn("again")
	if actual := slices.Concat(listTexts(f.getLastRequest(), message.User), listTexts(f.getLastRequest(), message.Assistant)); !slices.Equal(actual, []string{"count", "again", "one two"}) {
		t.Errorf("history is %q", actual)
	}
}

func TestTruncatedSubagentReportFails(t *testing.T) {
	f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		switch {
		case request.Messages[0].Text == "report":
			return newTruncatedStep(request)
		case len(request.Messages) == 1:
			return newCallStep("run_agent", "agentName", "reporter", "task", "report")
		}
		return newTextStep("done")
	})
	f.writePromptFile("reporter", "")
	f.mustCompleteTurn("delegate")
	f.assertToolResults("The agent did not finish. the model's reply is truncated")
	if status := listEmitted[event.ToolEnd](f)[0].Status; status != event.Failed {
		t.Errorf("status is %s", status)
	}
}

func TestTruncatedSummaryIsDiscarded(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newTextStep("first")))
	f.mustCompleteTurn("one")
	f.model.Script = newTruncatedStep
	if done := f.agent.Compact(t.Context(), ""); done.Outcome != event.Truncated || len(listEmitted[event.Compaction](f)) > 0 {
		t.Errorf("compaction ended as %+v", done)
	}
}

func TestOneShotRequestIsContinuedOrFails(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newTextStep(""), mockmodel.Step{Text: "Fix the", IsTruncated: true}, newTextStep(" parser")))
	if text, _, err := f.runtime.DraftCommitMessage(t.Context(), f.model, "diff"); text != "Fix the parser" || err != nil {
		t.Errorf("commit message is %q, error is %v", text, err)
	}
	f.model.Script = newTruncatedStep
	if _, _, err := f.runtime.DraftCommitMessage(t.Context(), f.model, "diff"); !errors.Is(err, llm.ErrTruncated) {
		t.Errorf("error is %v", err)
	}
}

func TestContinuationRespectsCostLimit(t *testing.T) {
	f := newFixture(t, "ask", newTruncatedStep)
	f.model.RequestCost, f.runtime.Budget.CostLimit = 1, 2
	f.mustRunTurn(t.Context(), "write", event.CostLimit)
	if requestCount := len(f.model.Requests()); requestCount != 2 {
		t.Errorf("request count is %d, expected 2", requestCount)
	}
}
