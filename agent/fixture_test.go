package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gantry/agent"
	"gantry/agent/agenttest"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/tools"
	"gantry/tools/filetest"
	"gantry/tools/toolcall"
)

var (
	newCallStep = mockmodel.NewCallStep
	newTextStep = mockmodel.NewTextStep
	newCall     = mockmodel.NewCall
	newSequence = mockmodel.NewSequence
)

// fixture is an agent with a mock model in a temporary project.
type fixture struct {
	testing.TB
	runtime *agent.Runtime
	model   *mockmodel.Model
	agent   *agent.Agent
	// answerApproval, if set, responds to each approval.
	answerApproval func(event.Approval) event.Answer
	// onEvent, if set, receives each event. It must not call the agent.
	onEvent func(event.Event)

	mu     sync.Mutex
	events []event.Event
}

func newFixture(t testing.TB, mode string, script mockmodel.Script, extraTools ...tools.Tool) *fixture {
	t.Helper()
	setup := agenttest.NewSetup(t, t.TempDir(), t.TempDir())
	setup.Settings.Mode = mode
	f := &fixture{TB: t, runtime: agenttest.NewRuntime(t, setup), model: &mockmodel.Model{Script: script, ContextWindow: 200_000}}
	f.agent = f.runtime.NewAgent(agent.Options{Name: agent.DefaultAgent, Model: f.model, Emit: f.recordEvent, ExtraTools: extraTools})
	return f
}

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) recordEvent(e event.Event) {
	f.mu.Lock()
	f.events = append(f.events, e)
	f.mu.Unlock()
	if f.onEvent != nil {
		f.onEvent(e)
	}
	if approval, ok := e.(event.Approval); ok && f.answerApproval != nil {
		f.runtime.Requests.Respond(approval.RequestID, f.answerApproval(approval))
	}
}

func (f *fixture) setApprover(answerApproval func(event.Approval) event.Answer) {
	f.runtime.IsInteractive, f.answerApproval = true, answerApproval
}

// mustRunTurn runs a turn for prompt, and fails unless its outcome is expected.
func (f *fixture) mustRunTurn(ctx context.Context, prompt string, expected event.Outcome) event.Done {
	f.Helper()
	done := f.agent.RunTurn(ctx, agent.Input{Text: prompt})
	if done.Outcome != expected {
		f.Fatalf("the turn ended as %s (%s), expected %s", done.Outcome, done.Cause, expected)
	}
	return done
}

func (f *fixture) mustCompleteTurn(prompt string) event.Done {
	f.Helper()
	return f.mustRunTurn(f.Context(), prompt, event.Answered)
}

func (f *fixture) writeFiles(pathsAndContents ...string) {
	f.Helper()
	filetest.WriteFiles(f, f.runtime.Project.Root, pathsAndContents...)
}

// writePromptFile defines the agent name in the user's configuration directory.
func (f *fixture) writePromptFile(name, frontmatter string) {
	f.writeFiles(filepath.Join(f.runtime.Dirs.Config, "agents", name+".md"), "---\ndescription: For a test.\n"+frontmatter+"\n---\nYou are "+name+".\n")
}

// readFile returns the content of the project file at path, or "" if it is
// missing.
func (f *fixture) readFile(path string) string {
	data, _ := os.ReadFile(filepath.Join(f.runtime.Project.Root, path))
	return string(data)
}

func (f *fixture) getLastRequest() llm.Request {
	requests := f.model.Requests()
	return requests[len(requests)-1]
}

// listTexts returns the text of each message in request whose Role is role.
func listTexts(request llm.Request, role message.Role) (texts []string) {
	for _, m := range request.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// assertToolResults asserts that each tool result of the last request contains its expected substring.
func (f *fixture) assertToolResults(expected ...string) {
	f.Helper()
	if actual := listTexts(f.getLastRequest(), message.Tool); !slices.EqualFunc(actual, expected, strings.Contains) {
		f.Fatalf("the results are\n%q\nexpected them to contain\n%q", actual, expected)
	}
}

func listEmitted[E event.Event](f *fixture) (events []E) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.events {
		if e, ok := e.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

func newCallsStep(calls ...mockmodel.Call) mockmodel.Step { return mockmodel.Step{Calls: calls} }

type testToolParams struct {
	N string `json:"n,omitempty"`
}

// newTestTool returns a tool that calls runTool and needs no approval.
func newTestTool(name string, isParallel bool, runTool func(ctx context.Context, n string) toolcall.Result) tools.Tool {
	tool := tools.Define(toolcall.Metadata{Name: name, Effect: toolcall.EffectNone, IsParallel: isParallel}, "For a test.", func(_ context.Context, _ *tools.Env, p testToolParams) (*tools.Action, error) {
		return &tools.Action{
			Intent: toolcall.Intent{Effect: toolcall.EffectNone},
			Run:    func(ctx context.Context, _ tools.RunOptions) (toolcall.Result, error) { return runTool(ctx, p.N), nil },
		}, nil
	})
	return tool
}

func joinRequestText(request llm.Request) string {
	text := request.SystemPrompt
	for _, m := range request.Messages {
		text += m.Text
	}
	return text
}

// newFillTool returns a tool whose result has n bytes.
func newFillTool() tools.Tool {
	return newTestTool("fill", false, func(_ context.Context, n string) toolcall.Result {
		var byteCount int
		fmt.Sscan(n, &byteCount) //nolint:errcheck // n is always a number
		return toolcall.Result{Text: strings.Repeat("x", byteCount)}
	})
}
