package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/toolcall"
)

func TestParallelCallsPreserveResultOrder(t *testing.T) {
	secondCallStarted := make(chan struct{})
	blockingTool := newTestTool("look", true, func(_ context.Context, n string) toolcall.Result {
		if n == "1" {
			<-secondCallStarted // blocks unless the calls run concurrently
		} else {
			close(secondCallStarted)
		}
		return toolcall.Result{Text: "saw " + n}
	})
	f := newFixture(t, "ask", newSequence(newCallsStep(newCall("look", "n", "1"), newCall("look", "n", "2")), newTextStep("done")), blockingTool)
	f.mustCompleteTurn("go")
	f.assertToolResults("saw 1", "saw 2")
}

func TestCallsRunInOrder(t *testing.T) {
	f := newFixture(t, "edit", newSequence(newCallsStep(
		newCall("write_file", "path", "a", "content", "one\n"), newCall("replace_in_file", "path", "a", "oldText", "one", "newText", "two"),
		newCall("read_file", "path", "a"), newCall("replace_in_file", "path", "a", "oldText", "two", "newText", "three"),
	), newTextStep("done")))
	f.mustCompleteTurn("go")
	f.assertToolResults("", "", "two", "")
	if actual := f.readFile("a"); actual != "three\n" {
		t.Errorf("the file contains %q", actual)
	}
}

func TestInvalidCallsReturnErrorResults(t *testing.T) {
	panickingTool := newTestTool("boom", false, func(context.Context, string) toolcall.Result { panic("test panic") })
	f := newFixture(t, "yolo", newSequence(newCallsStep(
		newCall("teleport"), mockmodel.Call{Name: "read_file", Args: []byte(`{"path": `)}, mockmodel.Call{Name: "read_file", Args: []byte(`{"path": 7}`)},
		newCall("read_file"), newCall("boom"),
	), newTextStep("done")), panickingTool)
	f.mustCompleteTurn("go")
	f.assertToolResults(`unknown tool "teleport"`, "JSON", "string", "path", "test panic")
}

func TestTruncatedReplyRunsNoCalls(t *testing.T) {
	truncatedStep := newCallStep("write_file", "path", "a", "content", "half")
	truncatedStep.IsTruncated = true
	f := newFixture(t, "yolo", newSequence(truncatedStep, newTextStep("done")))
	f.mustCompleteTurn("go")
	f.assertToolResults("output limit")
	if f.readFile("a") != "" {
		t.Error("the file was written")
	}
}

func TestInterruptPreservesPartialOutput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(t, "yolo", newSequence(newCallsStep(newCall("bash", "command", "echo so far; sleep 300"), newCall("bash", "command", "echo x > late")), newTextStep("ok")))
	f.onEvent = func(e event.Event) {
		if _, ok := e.(event.ToolOutput); ok {
			cancel()
		}
	}
	f.mustRunTurn(ctx, "go", event.Interrupted)
	f.mustCompleteTurn("and now?")
	f.assertToolResults("so far", "interrupted")
	if f.readFile("late") != "" {
		t.Error("a call ran after the interrupt")
	}
}

func TestInterruptPreservesPartialText(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(t, "ask", newSequence(mockmodel.Step{Text: "I was", ShouldKeepOpen: true}, newTextStep("ok")))
	f.onEvent = func(e event.Event) {
		if _, ok := e.(event.Text); ok {
			cancel()
		}
	}
	f.mustRunTurn(ctx, "go", event.Interrupted)
	f.mustCompleteTurn("go on")
	if actual := listTexts(f.getLastRequest(), message.Assistant); !slices.Equal(actual, []string{"I was"}) {
		t.Errorf("the model's messages are %q", actual)
	}
}

func TestSteeringArrivesAtTheNextStep(t *testing.T) {
	var f *fixture
	script := newSequence(newCallStep("list_files"), newTextStep("first answer"), newTextStep("second answer"))
	f = newFixture(t, "ask", func(request llm.Request) mockmodel.Step {
		if requestCount := len(f.model.Requests()); requestCount < 3 {
			f.agent.Steer(agent.Input{Text: fmt.Sprint("steer ", requestCount)})
		}
		return script(request)
	})
	if done := f.mustCompleteTurn("go"); done.Answer != "second answer" {
		t.Errorf("the answer is %q", done.Answer)
	}
	for i, expected := range []string{"go", "steer 1", "steer 2"} {
		if actual := mockmodel.GetLastMessageText(f.model.Requests()[i]); actual != expected {
			t.Errorf("request %d ends with %q", i+1, actual)
		}
	}
}

func TestRepetitionWarnsAndThenStops(t *testing.T) {
	for cycleLength := 1; cycleLength <= 3; cycleLength++ {
		stepCount := 0
		f := newFixture(t, "ask", func(llm.Request) mockmodel.Step {
			stepCount++
			return newCallStep("read_file", "path", fmt.Sprint("missing", stepCount%cycleLength))
		})
		f.mustRunTurn(t.Context(), "go", event.Repetition)
		if userText := strings.Join(listTexts(f.getLastRequest(), message.User), ""); stepCount > 10 || !strings.Contains(userText, "repeating") {
			t.Errorf("a cycle of %d took %d steps, and the user messages are %q", cycleLength, stepCount, userText)
		}
	}
}

func TestPollingIsNotRepetition(t *testing.T) {
	pollingTool := newTestTool("poll", false, func(context.Context, string) toolcall.Result {
		return toolcall.Result{Text: "running", IsPolling: true}
	})
	f := newFixture(t, "ask", newSequence(append(slices.Repeat([]mockmodel.Step{newCallStep("poll")}, 30), newTextStep("done"))...), pollingTool)
	f.mustCompleteTurn("go")
}

func TestStepLimitStopsOrPrompts(t *testing.T) {
	stepCount := 0
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step {
		stepCount++
		return newCallStep("read_file", "path", fmt.Sprint(stepCount))
	})
	f.runtime.Settings.MaxSteps = 3
	f.mustRunTurn(t.Context(), "go", event.StepLimit)
	if stepCount != 3 {
		t.Errorf("%d steps were taken", stepCount)
	}
	answers := []bool{true, false}
	f.runtime.IsInteractive, f.onEvent = true, func(e event.Event) {
		if q, ok := e.(event.Question); ok {
			f.runtime.Requests.Respond(q.RequestID, event.Answer{IsAllowed: answers[0]})
			answers = answers[1:]
		}
	}
	f.mustRunTurn(t.Context(), "go", event.StepLimit)
	if stepCount != 3+6 {
		t.Errorf("%d steps were taken", stepCount)
	}
}

func TestUsageIsSummedAndCostLimitStopsTurn(t *testing.T) {
	requestCount := 0
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step {
		requestCount++
		return newCallStep("read_file", "path", fmt.Sprint(requestCount))
	})
	f.model.RequestCost, f.runtime.Budget.CostLimit = 0.25, 1
	done, inputTokens := f.mustRunTurn(t.Context(), "go", event.CostLimit), 0
	for _, request := range f.model.Requests() {
		inputTokens += mockmodel.CountTokens(request)
	}
	if requestCount != 4 || done.Usage.Cost != 1 || done.Usage.InputTokens != inputTokens {
		t.Errorf("%d requests of %d tokens have the usage %+v", requestCount, inputTokens, done.Usage)
	}
}

func TestUncheckedEditsTriggerOneReminder(t *testing.T) {
	writeStep := newCallStep("write_file", "path", "a", "content", "x")
	for name, testCase := range map[string]struct {
		checkCommand string
		steps        []mockmodel.Step
		expected     int
	}{
		"unchecked":           {"true", []mockmodel.Step{writeStep, newTextStep("done"), newTextStep("still done")}, 1},
		"checked":             {"true", []mockmodel.Step{writeStep, newCallStep("run_check"), newTextStep("done")}, 0},
		"edited after":        {"true", []mockmodel.Step{newCallStep("run_check"), writeStep, newTextStep("done"), newTextStep("still done")}, 1},
		"no check configured": {"", []mockmodel.Step{writeStep, newTextStep("done")}, 0},
		"no edit":             {"true", []mockmodel.Step{newCallStep("list_files"), newTextStep("done")}, 0},
	} {
		f := newFixture(t, "yolo", newSequence(testCase.steps...))
		f.agent = f.runtime.NewAgent(agent.Options{Name: agent.DefaultAgent, Model: f.model, Emit: f.recordEvent, CheckCommand: testCase.checkCommand})
		f.mustCompleteTurn("go")
		if actual := len(listEmitted[event.Reminder](f)); actual != testCase.expected {
			t.Errorf("%s: %d reminders", name, actual)
		}
	}
}

func TestPlanModeReminderIsSentOnChange(t *testing.T) {
	f := newFixture(t, "plan", func(llm.Request) mockmodel.Step { return newTextStep("ok") })
	f.mustCompleteTurn("one")
	f.mustCompleteTurn("two")
	f.runtime.SetMode(config.ModeEdit)
	f.mustCompleteTurn("three")
	if actual := listTexts(f.getLastRequest(), message.User); !slices.EqualFunc(actual, []string{"one", "Plan mode is on", "two", "three", "Plan mode is off"}, strings.HasPrefix) {
		t.Errorf("the user messages are %q", actual)
	}
}

func TestRewindRestoresTheConversation(t *testing.T) {
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step { return newTextStep("ok") })
	f.mustCompleteTurn("one")
	f.mustCompleteTurn("two")
	f.mustCompleteTurn("three")
	f.agent.Rewind(f.agent.ListCheckpoints()[1].ID)
	f.mustCompleteTurn("again")
	if actual := listTexts(f.getLastRequest(), message.User); !slices.Equal(actual, []string{"one", "again"}) {
		t.Errorf("the request contains %q", actual)
	}
}

func TestAskUserInNonInteractiveSession(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("ask_user", "question", "Which?"), newTextStep("ok")))
	f.mustCompleteTurn("go")
	f.assertToolResults("non-interactive")
}

func TestRepetitionIgnoresKeyOrderAndWhitespace(t *testing.T) {
	stepCount := 0
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step {
		stepCount++
		format := []string{`{"path":"a",%s"unused":1}`, `{"unused":1,%s"path":"a"}`}[stepCount%2]
		return newCallsStep(mockmodel.Call{Name: "read_file", Args: fmt.Appendf(nil, format, strings.Repeat(" ", stepCount))})
	})
	f.mustRunTurn(t.Context(), "go", event.Repetition)
	if stepCount != 7 {
		t.Errorf("%d steps were taken, expected 7", stepCount)
	}
}
