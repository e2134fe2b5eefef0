package fix

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/agent"
	"gantry/agent/agenttest"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/agent/sessionlog"
	"gantry/tools/filetest"
	"gantry/tools/snapshot"
)

// lintScript reports each line of a *.src file that contains BAD. A line with
// SYNTAX hides all other findings.
const lintScript = `out=$(grep -Hn SYNTAX *.src | head -1 | sed 's/^\([^:]*:[0-9]*\).*/\1: syntax error/')
[ -n "$out" ] || out=$(grep -Hn BAD *.src | sed 's/^\([^:]*:[0-9]*\):/\1: found /')
echo "$out"; [ -z "$out" ]`

type fileContents map[string]string

// fixFixture is a project directory with a runtime and a mock model.
type fixFixture struct {
	*testing.T
	root    string
	setup   agent.Setup
	runtime *agent.Runtime
	log     *sessionlog.Log
	model   *mockmodel.Model
	onEvent func(event.Event)

	mu     sync.Mutex
	events []event.Event
}

func newFixFixture(t *testing.T, content fileContents) *fixFixture {
	t.Helper()
	baseDir := filetest.CreateTempDir(t)
	f := &fixFixture{T: t, root: filepath.Join(baseDir, "project")}
	for name, text := range content {
		f.writeFile(name, text)
	}
	f.setup = agenttest.NewSetup(t, filepath.Join(baseDir, "home"), f.root)
	f.setup.Settings.Mode = "edit"
	f.resetRuntime()
	f.log = f.runtime.LogStore.New()
	t.Cleanup(func() { f.log.Close() })
	return f
}

func (f *fixFixture) writeFile(name, text string) { filetest.WriteFiles(f, f.root, name, text) }

func (f *fixFixture) readFile(name string) string { return loadFile(filepath.Join(f.root, name)).Text }

// newRoundScript returns a script that replies with one element of rounds per
// round, and with "Done." to all other requests.
func newRoundScript(rounds ...mockmodel.Step) mockmodel.Script {
	return func(req llm.Request) mockmodel.Step {
		if len(req.Messages) > 1 || len(rounds) == 0 {
			return mockmodel.NewTextStep("Done.")
		}
		step := rounds[0]
		rounds = rounds[1:]
		return step
	}
}

func newReplaceStep(path, oldText, newText string) mockmodel.Step {
	return mockmodel.NewCallStep("replace_in_file", "path", path, "oldText", oldText, "newText", newText)
}

func combineSteps(steps ...mockmodel.Step) (combinedStep mockmodel.Step) {
	for _, step := range steps {
		combinedStep.Calls = append(combinedStep.Calls, step.Calls...)
	}
	return combinedStep
}

func (f *fixFixture) newOptions(request Request, script mockmodel.Script) Options {
	f.model = &mockmodel.Model{Script: script, RequestCost: 0.01}
	request.MaxRounds, request.Timeout = cmp.Or(request.MaxRounds, DefaultMaxRounds), cmp.Or(request.Timeout, 10*time.Minute)
	return Options{
		Request: request, Runtime: f.runtime, Log: f.log,
		MainAgent:   f.runtime.NewAgent(agent.Options{Log: f.log, Emit: func(event.Event) {}}),
		LoadModel:   func() (llm.Model, error) { return f.model, nil },
		FormatUsage: func(message.Usage) string { return "" },
		Emit: func(e event.Event) {
			f.mu.Lock()
			f.events = append(f.events, e)
			f.mu.Unlock()
			if f.onEvent != nil {
				f.onEvent(e)
			}
		},
	}
}

func (f *fixFixture) mustRunFix(request Request, script mockmodel.Script) event.FixEnd {
	f.Helper()
	result := Run(f.Context(), f.newOptions(request, script))
	if result.UsageError != "" {
		f.Fatal(result.UsageError)
	}
	return result
}

// assertRounds compares the rounds' summaries with expected.
func (f *fixFixture) assertRounds(expected ...string) {
	f.Helper()
	var actual, reasons []string
	for _, e := range f.events {
		if endEvent, ok := e.(event.ToolEnd); ok && endEvent.Tool == event.FixRoundTool {
			actual, reasons = append(actual, strings.TrimSuffix(endEvent.Result.Summary, " · ")), append(reasons, endEvent.Result.Text)
		}
	}
	if !slices.Equal(actual, expected) {
		f.Errorf("the rounds are %q, expected %q; the reasons are %q", actual, expected, reasons)
	}
}

func (f *fixFixture) assertOutcome(result event.FixEnd, outcome event.Outcome, substring string) {
	f.Helper()
	if done := result.Done; done.Outcome != outcome || !strings.Contains(done.Answer+done.Cause, substring) {
		f.Errorf("ended with %+v, expected %s and %q", done, outcome, substring)
	}
}

func (f *fixFixture) assertFile(name, expected string) {
	f.Helper()
	if actual := f.readFile(name); actual != expected {
		f.Errorf("%s contains %q, expected %q", name, actual, expected)
	}
}

func (f *fixFixture) assertNoRedo() {
	f.Helper()
	if _, err := f.runtime.Snapshots.PlanRedo(context.Background()); !errors.Is(err, snapshot.ErrNoChanges) {
		f.Errorf("expected an empty redo stack: %v", err)
	}
}

// listRoundPrompts returns the first message of each round.
func (f *fixFixture) listRoundPrompts() (prompts []string) {
	for _, req := range f.model.Requests() {
		if len(req.Messages) == 1 {
			prompts = append(prompts, req.Messages[0].Text)
		}
	}
	return prompts
}

func (f *fixFixture) assertPromptContains(roundNumber int, substrings ...string) {
	f.Helper()
	for _, expected := range substrings {
		if prompt := f.listRoundPrompts()[roundNumber-1]; !strings.Contains(prompt, expected) {
			f.Errorf("the prompt of round %d does not contain %q:\n%s", roundNumber, expected, prompt)
		}
	}
}

// resetRuntime recreates f.runtime, so that changed settings take effect.
func (f *fixFixture) resetRuntime() { f.runtime = agenttest.NewRuntime(f.T, f.setup) }
