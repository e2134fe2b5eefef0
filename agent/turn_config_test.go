package agent_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/prompts"
)

func TestPromptFileIsReloadedEachTurn(t *testing.T) {
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step { return newTextStep("ok") })
	f.agent.SetConfig("mine", f.model)
	for _, name := range []string{"read_file", "list_files"} {
		f.writePromptFile("mine", "tools: "+name+", teleport")
		f.mustCompleteTurn("go")
		if len(f.getLastRequest().Tools) != 1 || f.getLastRequest().Tools[0].Name != name {
			t.Errorf("offered %v, expected %s", f.getLastRequest().Tools, name)
		}
	}
	if notices := listEmitted[event.Notice](f); len(notices) != 1 || !strings.Contains(notices[0].Text, `"teleport"`) {
		t.Errorf("the warnings are %v", notices)
	}
}

func TestSystemPromptListsSkillsWithoutBodies(t *testing.T) {
	f := newFixture(t, "ask", newSequence(newTextStep("ok")))
	f.writeFiles("skills/release/SKILL.md", "---\nname: release\ndescription: How to cut a release.\n---\nThe secret steps.\n")
	f.mustCompleteTurn("go")
	if systemPrompt := f.getLastRequest().SystemPrompt; !strings.Contains(systemPrompt, "How to cut a release.") || strings.Contains(systemPrompt, "The secret steps.") {
		t.Errorf("the system prompt is %q", systemPrompt)
	}
	if actual := listTexts(f.getLastRequest(), message.User); !slices.Equal(actual, []string{"go"}) {
		t.Errorf("the user messages are %q", actual)
	}
}

func TestUserSkillHasProjectReadPermissions(t *testing.T) {
	for mode, expected := range map[string]string{"ask": "The steps.", "plan": "The steps.", "strict": "needs the user's approval"} {
		f := newFixture(t, mode, nil)
		path := filepath.Join(f.runtime.Dirs.Config, "skills", "release", "SKILL.md")
		f.writeFiles(path, "---\ndescription: How to cut a release.\n---\nThe steps.\n")
		f.model.Script = newSequence(newCallsStep(newCall("read_file", "path", path), newCall("bash", "command", "cat "+path)), newTextStep("ok"))
		f.mustCompleteTurn("go")
		f.assertToolResults(expected, expected)
	}
}

func TestSessionEffortAppliesToWorktreeAgents(t *testing.T) {
	f := newFixture(t, "ask", func(llm.Request) mockmodel.Step { return newTextStep("ok") })
	var requestBody []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			requestBody, _ = io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(requestBody))
		}
		f.model.ServeHTTP(w, r)
	}))
	defer server.Close()
	f.runtime.Settings.BaseURL = server.URL + "/v1"
	f.runtime.SetEffort("high")
	worktree := f.runtime.NewWorktreeRuntime(t.TempDir(), config.ModeEdit, "")
	defer worktree.Close()
	f.agent = worktree.NewAgent(agent.Options{Definition: &prompts.Agent{Name: "worker", Model: "scripted"}, Emit: f.recordEvent})
	f.mustCompleteTurn("go")
	if !bytes.Contains(requestBody, []byte(`"reasoning_effort":"high"`)) {
		t.Errorf("the request is %s", requestBody)
	}
}
