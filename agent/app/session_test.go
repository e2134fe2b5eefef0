package app_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/filetest"
)

// runPromptScript executes the prompts "write FILE" and "run COMMAND", and answers any other message.
func runPromptScript(request llm.Request) mockmodel.Step {
	lastMessage := request.Messages[len(request.Messages)-1]
	switch verb, argument, _ := strings.Cut(lastMessage.Text, " "); {
	case lastMessage.Role == message.User && verb == "write":
		return mockmodel.NewCallStep("write_file", "path", argument, "content", "x")
	case lastMessage.Role == message.User && verb == "run":
		return mockmodel.NewCallStep("bash", "command", argument)
	}
	return mockmodel.NewTextStep("Done.")
}

func listUserTexts(model *mockmodel.Model) (texts []string) {
	requests := model.Requests()
	for _, m := range requests[len(requests)-1].Messages {
		if m.Role == message.User {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func TestTwoSessionsHaveIndependentState(t *testing.T) {
	workspace := openWorkspace(t, t.TempDir(), &mockmodel.Model{Script: runPromptScript, RequestCost: 1})
	firstClient := startClient(t, workspace, app.SessionOptions{Mode: config.ModeAsk, MaxCost: 4})
	secondClient := startClient(t, workspace, app.SessionOptions{Mode: config.ModeEdit, MaxCost: 100})

	// Modes: the second session writes without approval while the first waits for one.
	firstClient.Prompt(app.Message{Text: "write first"})
	firstApproval := waitForEvent[event.Approval](firstClient)
	secondClient.Prompt(app.Message{Text: "write second"})
	secondClient.assertOutcome(event.Answered)
	secondClient.assertFileExists("second", true)

	// Approvals: both are pending at once, and each session accepts only its own.
	secondClient.Prompt(app.Message{Text: "run touch rejected"})
	secondApproval := waitForEvent[event.Approval](secondClient)
	if secondClient.Respond(firstApproval.RequestID, event.Answer{IsAllowed: true}) {
		t.Fatal("the second session accepted the first session's request ID")
	}
	secondClient.mustRespond(secondApproval.RequestID, event.Answer{})
	secondClient.assertOutcome(event.Answered)
	secondClient.assertFileExists("rejected", false)
	firstClient.assertFileExists("first", false)
	firstClient.mustRespond(firstApproval.RequestID, event.Answer{IsAllowed: true})
	firstClient.assertOutcome(event.Answered)
	firstClient.assertFileExists("first", true)

	// Grants: a session rule applies to its session only.
	_, err := firstClient.GrantRules("bash(touch *)", event.ScopeSession)
	assertNoError(t, err)
	firstClient.Prompt(app.Message{Text: "run touch granted"})
	firstClient.assertOutcome(event.Answered)
	firstClient.assertFileExists("granted", true)
	secondClient.Prompt(app.Message{Text: "run touch canceled"})
	canceledApproval := waitForEvent[event.Approval](secondClient)
	secondClient.Cancel()
	secondClient.assertOutcome(event.Interrupted)
	if secondClient.Respond(canceledApproval.RequestID, event.Answer{IsAllowed: true}) {
		t.Fatal("a canceled request was answered")
	}

	// Budgets: four requests exhaust the first session's budget. The second session
	// continues, and uses a project rule that the first session granted.
	firstClient.Prompt(app.Message{Text: "hello"})
	firstClient.assertOutcome(event.CostLimit)
	_, err = firstClient.GrantRules("bash(touch *)", event.ScopeProject)
	assertNoError(t, err)
	secondClient.Prompt(app.Message{Text: "run touch shared"})
	secondClient.assertOutcome(event.Answered)
	secondClient.assertFileExists("shared", true)
	if firstCost, secondCost := firstClient.Status().SpentUsage.Cost, secondClient.Status().SpentUsage.Cost; firstCost != 4 || secondCost != 7 {
		t.Errorf("costs are %v and %v, expected 4 and 7", firstCost, secondCost)
	}
}

func TestSteeringPrecedesQueuedMessages(t *testing.T) {
	model := &mockmodel.Model{Script: runPromptScript}
	c := startClient(t, openWorkspace(t, t.TempDir(), model), app.SessionOptions{})
	if c.Steer(app.Message{Text: "discarded"}) {
		t.Fatal("an idle session was steered")
	}
	c.Submit("write a")
	approval := waitForEvent[event.Approval](c)
	c.Enqueue("queued")
	c.Submit("steering")
	if err := c.Fork(); !errors.Is(err, app.ErrBusy) {
		t.Fatalf("Fork returned %v during a turn", err)
	}
	c.mustRespond(approval.RequestID, event.Answer{})
	c.assertOutcome(event.Answered)
	if actual := listUserTexts(model); !slices.Equal(actual, []string{"write a", "steering", "queued"}) {
		t.Errorf("user messages are %q", actual)
	}
}

func TestCancelKeepsQueuedMessages(t *testing.T) {
	c := startClient(t, openWorkspace(t, t.TempDir(), &mockmodel.Model{Script: runPromptScript}), app.SessionOptions{})
	c.Submit("write a")
	waitForEvent[event.Approval](c)
	c.RunCommand("new", "")
	c.Submit("steering")
	c.Cancel()
	c.assertOutcome(event.Interrupted)
	if actual := c.TakeQueuedTexts(); !slices.Equal(actual, []string{"steering", "/new"}) {
		t.Errorf("queued messages are %q", actual)
	}
}

func TestRewindAndRedoInFork(t *testing.T) {
	model := &mockmodel.Model{Script: runPromptScript}
	c := startClient(t, openWorkspace(t, t.TempDir(), model), app.SessionOptions{Mode: config.ModeEdit})
	c.Submit("write a")
	c.assertOutcome(event.Answered)
	originalID := c.Status().SessionID
	assertNoError(t, c.Fork())
	if loadedEvent := waitForEvent[event.Loaded](c); loadedEvent.SessionID == originalID || len(loadedEvent.History) == 0 {
		t.Fatalf("the fork has the ID %s and %d events", loadedEvent.SessionID, len(loadedEvent.History))
	}

	assertNoError(t, c.Rewind(c.ListCheckpoints()[0].ID, app.RewindBoth))
	c.mustRespond(waitForEvent[event.UndoPreview](c).RequestID, event.Answer{IsAllowed: true})
	if draft := waitForEvent[event.Draft](c); draft.Text != "write a" || len(c.ListCheckpoints()) != 0 {
		t.Fatalf("draft is %q, with %d checkpoints", draft.Text, len(c.ListCheckpoints()))
	}
	c.assertFileExists("a", false)

	c.RunCommand("redo", "")
	c.mustRespond(waitForEvent[event.UndoPreview](c).RequestID, event.Answer{IsAllowed: true})
	waitForEvent[event.Loaded](c)
	c.assertFileExists("a", true)
	if checkpointCount := len(c.ListCheckpoints()); checkpointCount != 1 {
		t.Errorf("%d checkpoints after the redo, expected 1", checkpointCount)
	}
}

func TestTrustReloadsOnlyItsSession(t *testing.T) {
	dir := t.TempDir()
	filetest.WriteFiles(t, dir, ".gantry/config.toml", `mode = "edit"`)
	workspace := openWorkspace(t, dir, &mockmodel.Model{Script: runPromptScript})
	trustingClient, untrustingClient := startClient(t, workspace, app.SessionOptions{}), startClient(t, workspace, app.SessionOptions{})
	trustingClient.mustRespond(waitForEvent[event.Question](trustingClient).RequestID, event.Answer{IsAllowed: true})
	waitForEvent[event.Ready](trustingClient)
	if trustingMode, untrustingMode := trustingClient.Status().Mode, untrustingClient.Status().Mode; trustingMode != config.ModeEdit || untrustingMode != config.ModeAsk {
		t.Fatalf("modes are %s and %s, expected edit and ask", trustingMode, untrustingMode)
	}
	// untrustingClient still works, since the reload did not close its services.
	untrustingClient.Submit("write a")
	untrustingClient.mustRespond(waitForEvent[event.Approval](untrustingClient).RequestID, event.Answer{IsAllowed: true})
	untrustingClient.assertOutcome(event.Answered)
	untrustingClient.assertFileExists("a", true)
}
