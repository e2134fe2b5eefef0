package app_test

import (
	"path/filepath"
	"slices"
	"testing"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/mockmodel"
	"gantry/tools/filetest"
)

func TestStartTeamLeavesQueuedMessagesUnsent(t *testing.T) {
	dir, planDir := t.TempDir(), t.TempDir()
	filetest.WriteFiles(t, planDir, "plan.md", "---\ncheck: test -f a.txt\ntasks:\n  - name: a\n    description: Write a.\n    owns: [a.txt]\n---\nOne file.\n")
	model := &mockmodel.Model{Script: mockmodel.NewSequence(mockmodel.NewTextStep(`[{"path": "a.cfg", "content": "one\n"}]`))}
	c := startClient(t, openWorkspace(t, dir, model), app.SessionOptions{})
	assertNoError(t, c.StartTeam(app.TeamRequest{PlanFile: filepath.Join(planDir, "plan.md")}))
	c.Submit("queued")
	for {
		if proposal, ok := waitForEvent[event.Nested](c).Event.(event.TeamProposal); ok {
			c.mustRespond(proposal.RequestID, event.Answer{})
			break
		}
	}
	c.assertOutcome(event.Answered)
	if actual := c.TakeQueuedTexts(); !slices.Equal(actual, []string{"queued"}) {
		t.Errorf("queued messages are %q", actual)
	}
}
