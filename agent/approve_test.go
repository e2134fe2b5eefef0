package agent_test

import (
	"sync"
	"testing"

	"gantry/agent/event"
	"gantry/config"
)

func TestRejectionWithFeedbackSkipsRemainingCalls(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallsStep(newCall("write_file", "path", "a", "content", "x"), newCall("write_file", "path", "b", "content", "x")), newTextStep("ok")))
	f.setApprover(func(event.Approval) event.Answer { return event.Answer{Text: "use tabs"} })
	f.mustCompleteTurn("go")
	f.assertToolResults("use tabs", "Not run")
	if f.readFile("a")+f.readFile("b") != "" {
		t.Error("a file was written")
	}
}

func TestRejectionForcesApprovalOfLaterCalls(t *testing.T) {
	f := newFixture(t, "edit", newSequence(newCallsStep(newCall("bash", "command", "touch mark"), newCall("write_file", "path", "b", "content", "x")), newTextStep("ok")))
	f.setApprover(func(a event.Approval) event.Answer { return event.Answer{IsAllowed: a.Intent.Tool == "write_file"} })
	f.mustCompleteTurn("go")
	if approvalCount := len(listEmitted[event.Approval](f)); approvalCount != 2 || f.readFile("b") != "x" {
		t.Errorf("%d approvals, and the file contains %q", approvalCount, f.readFile("b"))
	}
}

func TestFileChangedDuringApprovalPromptsAgain(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("replace_in_file", "path", "a", "oldText", "one", "newText", "1"), newTextStep("ok")))
	f.writeFiles("a", "one\ntwo\n")
	saveFile := sync.OnceFunc(func() { f.writeFiles("a", "one\nmine\n") })
	f.setApprover(func(event.Approval) event.Answer { saveFile(); return event.Answer{IsAllowed: true} })
	f.mustCompleteTurn("go")
	if approvalCount := len(listEmitted[event.Approval](f)); approvalCount != 2 || f.readFile("a") != "1\nmine\n" {
		t.Errorf("%d approvals, and the file contains %q", approvalCount, f.readFile("a"))
	}
}

func TestEmptyModeSettingSelectsAsk(t *testing.T) {
	if mode := newFixture(t, "", nil).runtime.Mode(); mode != config.ModeAsk {
		t.Errorf("mode is %q, expected ask", mode)
	}
}
