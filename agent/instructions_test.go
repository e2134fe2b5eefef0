package agent_test

import (
	"strings"
	"testing"

	"gantry/agent/message"
	"gantry/agent/mockmodel"
)

func TestNestedInstructionsAreSentOnce(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newCallStep("read_file", "path", "web/a"), newCallStep("read_file", "path", "web/b"), newTextStep("ok")))
	f.writeFiles("AGENTS.md", "Root rule.", "web/AGENTS.md", "Web rule.", "api/AGENTS.md", "API rule.", "web/a", "a", "web/b", "b")
	f.mustCompleteTurn("go")
	userText := strings.Join(listTexts(f.getLastRequest(), message.User), "\n")
	if !strings.Contains(f.getLastRequest().SystemPrompt, "Root rule.") || strings.Count(userText, "Web rule.") != 1 || strings.Contains(userText+f.getLastRequest().SystemPrompt, "API rule.") {
		t.Errorf("the user messages are %q", userText)
	}
}

func TestCommandsAndSearchesLoadNestedInstructions(t *testing.T) {
	for _, step := range []mockmodel.Step{
		newCallStep("bash", "command", "cd web && false"), newCallStep("bash", "command", `cat "web/a"|wc`), newCallStep("search_files", "query", "a", "path", "web"),
	} {
		f := newFixture(t, "yolo", newSequence(newCallStep("bash", "command", "echo api"), step, newTextStep("ok")))
		f.writeFiles("web/AGENTS.md", "Web rule.", "api/AGENTS.md", "API rule.", "web/a", "a")
		f.mustCompleteTurn("go")
		if userText := strings.Join(listTexts(f.getLastRequest(), message.User), "\n"); !strings.Contains(userText, "Web rule.") || strings.Contains(userText, "API rule.") {
			t.Errorf("after %s, the user messages are %q", step.Calls[0].Args, userText)
		}
	}
}
