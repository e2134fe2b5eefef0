package agent_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/mockmodel"
	"gantry/tools/snapshot"
)

// restrictStepToAgent returns step, restricted to requests of the agent name, which
// writePromptFile must have defined.
func restrictStepToAgent(name string, step mockmodel.Step) mockmodel.Step {
	step.PromptFilter = "You are " + name
	return step
}

func newSubagentCall(name string) mockmodel.Call {
	return newCall("run_agent", "agentName", name, "task", "the task")
}

func TestSubagentsRunConcurrentlyWithEmptyHistory(t *testing.T) {
	var startBarrier sync.WaitGroup
	startBarrier.Add(2)
	mainScript := newSequence(newCallsStep(newSubagentCall("left"), newSubagentCall("right")), newTextStep("done"))
	f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		if strings.HasPrefix(request.SystemPrompt, "You are gantry") {
			return mainScript(request)
		}
		startBarrier.Done()
		startBarrier.Wait()
		if len(request.Messages) != 1 || request.Messages[0].Text != "the task" {
			t.Errorf("a subagent's request contains %q", joinRequestText(request))
		}
		return newTextStep(request.SystemPrompt[:13])
	})
	f.writePromptFile("left", "tools: []")
	f.writePromptFile("right", "tools: []")
	f.model.RequestCost = 1
	if done := f.mustCompleteTurn("go"); done.Usage.Cost != 4 {
		t.Errorf("four requests cost %v", done.Usage.Cost)
	}
	f.assertToolResults("You are left", "You are right")
}

func TestToolAndSubagentListsAreEnforced(t *testing.T) {
	f := newFixture(t, "yolo", newSequence(newCallsStep(newCall("bash", "command", "echo x > mark"), newSubagentCall("code-map"), newSubagentCall("poet")), newTextStep("a poem"), newTextStep("done")))
	f.writePromptFile("reader", "tools: [read_file]\nsubagents: [poet]")
	f.agent.SetConfig("reader", f.model)
	f.mustCompleteTurn("go")
	f.assertToolResults(`unknown tool "bash"`, "may not start", "a poem")
	if f.readFile("mark") != "" {
		t.Error("the command ran")
	}
}

func TestSubagentApprovalIsLabeledAndUndoneWithParent(t *testing.T) {
	f := newFixture(t, "ask", newSequence(restrictStepToAgent("writer", newCallStep("write_file", "path", "a", "content", "x")), restrictStepToAgent("writer", newTextStep("wrote")), newCallsStep(newSubagentCall("writer")), newTextStep("done")))
	f.writePromptFile("writer", "tools: [write_file]")
	f.setApprover(func(a event.Approval) event.Answer { return event.Answer{IsAllowed: a.Agent == "writer"} })
	f.mustCompleteTurn("go")
	if f.readFile("a") != "x" {
		t.Fatal("the file was not written")
	}
	plan, err := f.runtime.Snapshots.PlanUndo(t.Context(), snapshot.Selection{TurnIDs: []string{f.agent.ListCheckpoints()[0].ID}})
	assertNoError(t, err)
	_, err = plan.Apply(t.Context())
	assertNoError(t, err)
	if f.readFile("a") != "" {
		t.Error("the undo did not delete the file")
	}
}

func TestSubagentInheritsMode(t *testing.T) {
	f := newFixture(t, "plan", newSequence(restrictStepToAgent("writer", newCallStep("write_file", "path", "a", "content", "x")), restrictStepToAgent("writer", newTextStep("could not")), newCallsStep(newSubagentCall("writer")), newTextStep("done")))
	f.writePromptFile("writer", "tools: [write_file]")
	f.setApprover(func(event.Approval) event.Answer { return event.Answer{IsAllowed: true} }) // any other mode would write the file
	f.mustCompleteTurn("go")
	if f.readFile("a") != "" {
		t.Error("the file was written in plan mode")
	}
	f.assertToolResults("could not")
}

func TestDepthIsLimited(t *testing.T) {
	startedCount := 0
	f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		if len(request.Messages) > 1 {
			return newTextStep("back")
		}
		startedCount++
		return newCallsStep(newSubagentCall("echo"))
	})
	f.writePromptFile("echo", "tools: []\nsubagents: [echo]")
	f.mustCompleteTurn("go")
	if startedCount != 4 {
		t.Errorf("%d agents ran", startedCount)
	}
}

func TestInterruptStopsSubagents(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(t, "ask", newSequence(restrictStepToAgent("slow", mockmodel.Step{Text: "hm", ShouldKeepOpen: true}), newCallsStep(newSubagentCall("slow")), newTextStep("ok")))
	f.writePromptFile("slow", "tools: []")
	f.onEvent = func(e event.Event) {
		if _, ok := event.Unwrap(e).(event.Text); ok {
			cancel()
		}
	}
	f.mustRunTurn(ctx, "go", event.Interrupted)
	f.mustCompleteTurn("next")
	f.assertToolResults("interrupted")
}

func TestPromptFileModelIsCached(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallsStep(newSubagentCall("cheap"), newSubagentCall("cheap")), newCallsStep(newSubagentCall("cheap")), newTextStep("done")))
	f.writePromptFile("cheap", "tools: []\nmodel: local/small")
	var openedNames []string
	f.runtime.ModelFactory = func(name string) (llm.Model, error) {
		openedNames = append(openedNames, name)
		return &mockmodel.Model{Script: func(llm.Request) mockmodel.Step { return newTextStep("cheaply") }}, nil
	}
	f.mustCompleteTurn("go")
	f.assertToolResults("cheaply", "cheaply", "cheaply")
	if !slices.Equal(openedNames, []string{"local/small"}) {
		t.Errorf("opened %q", openedNames)
	}
}

func TestInterruptCancelsSubagentApprovals(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	writeStep := restrictStepToAgent("writer", newCallStep("write_file", "path", "a", "content", "x"))
	f := newFixture(t, "ask", newSequence(writeStep, writeStep, writeStep, newCallsStep(newSubagentCall("writer"), newSubagentCall("writer"), newSubagentCall("writer")), newTextStep("ok")))
	f.writePromptFile("writer", "tools: [write_file]")
	f.runtime.IsInteractive = true
	f.onEvent = func(e event.Event) {
		if _, ok := e.(event.Approval); ok {
			cancel()
		}
	}
	f.mustRunTurn(ctx, "go", event.Interrupted)
	f.model.Script = newSequence(newTextStep("ok"))
	f.mustCompleteTurn("next")
	f.assertToolResults("interrupted", "interrupted", "interrupted")
	if f.readFile("a") != "" {
		t.Error("the file was written")
	}
}

func TestSubagentsStopAtTheCostLimit(t *testing.T) {
	f := newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		if strings.HasPrefix(request.SystemPrompt, "You are gantry") {
			return newCallsStep(newSubagentCall("busy"))
		}
		return newCallStep("list_files")
	})
	f.writePromptFile("busy", "tools: [list_files]")
	f.model.RequestCost, f.runtime.Budget.CostLimit = 1, 3
	if done := f.mustRunTurn(t.Context(), "go", event.CostLimit); done.Usage.Cost != 3 {
		t.Errorf("%v dollars were spent", done.Usage.Cost)
	}
}
