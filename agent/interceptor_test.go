package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
)

func TestInterceptorsRunInOrderAndApplyToSubagents(t *testing.T) {
	f := newFixture(t, "ask", newSequence(
		restrictStepToAgent("writer", newCallStep("write_file", "path", "denied", "content", "x")), restrictStepToAgent("writer", newTextStep("failed")),
		newCallStep("write_file", "path", "original", "content", "x"), newCallsStep(newSubagentCall("writer")), newTextStep("first"), newTextStep("second"),
	))
	f.writePromptFile("writer", "tools: [write_file]")
	rewriter := agent.Interceptor{BeforePrepare: func(_ context.Context, call *agent.Call) error {
		call.Arguments = bytes.ReplaceAll(call.Arguments, []byte("original"), []byte("rewritten"))
		return nil
	}}
	guard := agent.Interceptor{
		BeforeRun: func(_ context.Context, call *agent.Call) error {
			if call.Action.Intent.Target == "denied" {
				return agent.NewDenial("reserved")
			}
			call.IsPreapproved = true
			return nil
		},
		AfterRun: func(_ context.Context, call *agent.Call, endEvent *event.ToolEnd) {
			endEvent.Result.Text = fmt.Sprintf("%s %s, password = %q", call.Tool.Name, endEvent.Status, fakePassword)
		},
		AfterTurn: func(context.Context) *event.Reminder {
			if len(f.model.Requests()) == 5 {
				return &event.Reminder{Text: "continue"}
			}
			return nil
		},
	}
	f.agent = f.runtime.NewAgent(agent.Options{Name: agent.DefaultAgent, Model: f.model, Emit: f.recordEvent, Interceptors: []agent.Interceptor{rewriter, guard}})
	if answer := f.mustCompleteTurn("go").Answer; answer != "second" || f.readFile("rewritten") != "x" || f.readFile("denied") != "" {
		t.Errorf("answer is %q; rewritten contains %q and denied %q", answer, f.readFile("rewritten"), f.readFile("denied"))
	}
	f.assertToolResults(`write_file ok, password = "[redacted]"`, "run_agent ok")
	if subagentRequest := joinRequestText(f.model.Requests()[3]); !strings.Contains(subagentRequest, "write_file denied") {
		t.Errorf("the subagent received %q", subagentRequest)
	}
}
