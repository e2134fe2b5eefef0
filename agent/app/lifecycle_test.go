package app_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/filetest"
)

func newScriptedWorkspace(t *testing.T, files ...string) *app.Workspace {
	t.Helper()
	dir := t.TempDir()
	filetest.WriteFiles(t, dir, files...)
	return openWorkspace(t, dir, &mockmodel.Model{Script: runPromptScript})
}

func TestClosedSessionStartsNothing(t *testing.T) {
	workspace := newScriptedWorkspace(t, ".gantry/config.toml", `mode = "edit"`)
	c := startClient(t, workspace, app.SessionOptions{})
	trustQuestion := waitForEvent[event.Question](c)
	assertNoError(t, c.Close())

	c.Start()
	c.Submit("!true")
	c.RunCommand("new", "")
	c.Prompt(app.Message{Text: "hello"})
	if c.Respond(trustQuestion.RequestID, event.Answer{IsAllowed: true}) || c.Fork() == nil {
		t.Error("Respond or Fork succeeded after Close")
	}
	for _, e := range c.TakeEvents() {
		if e != (event.StatusChange{}) { // Start's background discoverModel may emit StatusChange after Close
			t.Errorf("%T was emitted after Close", e)
		}
	}
	if actual := c.TakeQueuedTexts(); !slices.Equal(actual, []string{"!true", "/new", "hello"}) {
		t.Errorf("queued messages are %q", actual)
	}
}

func TestClosedWorkspaceLoadsNoServices(t *testing.T) {
	workspace := newScriptedWorkspace(t, ".gantry/config.toml", `mode = "edit"`)
	c := startClient(t, workspace, app.SessionOptions{})
	workspace.Close()

	if _, err := workspace.NewSession(t.Context(), app.SessionOptions{}); err == nil {
		t.Error("NewSession succeeded after Close")
	}
	c.mustRespond(waitForEvent[event.Question](c).RequestID, event.Answer{IsAllowed: true})
	if notice := waitForEvent[event.Notice](c); !strings.Contains(notice.Text, "workspace is closed") {
		t.Errorf("notice is %q", notice.Text)
	}
}

func TestModelErrorKeepsPromptAndEmitsIdle(t *testing.T) {
	home := t.TempDir()
	workspace, err := app.Open(app.Options{Dir: t.TempDir(), Getenv: func(name string) string { return map[string]string{"HOME": home}[name] }})
	assertNoError(t, err)
	t.Cleanup(workspace.Close)
	c := startClient(t, workspace, app.SessionOptions{ShouldDeferModel: true})

	c.Prompt(app.Message{Text: "hello"})
	c.assertOutcome(event.Errored)
	if actual := c.TakeQueuedTexts(); !slices.Equal(actual, []string{"hello"}) {
		t.Errorf("queued messages are %q", actual)
	}
}

func TestMeasureContextOpensDeferredModel(t *testing.T) {
	c := startClient(t, newScriptedWorkspace(t), app.SessionOptions{ShouldDeferModel: true})
	if usage, err := c.MeasureContext(t.Context()); err != nil || usage.TotalTokens == 0 {
		t.Errorf("usage is %+v, error is %v", usage, err)
	}
}

func TestSwitchingConversationCancelsUndoPreview(t *testing.T) {
	c := startClient(t, newScriptedWorkspace(t), app.SessionOptions{Mode: config.ModeEdit})
	c.Submit("write a")
	c.assertOutcome(event.Answered)
	assertNoError(t, c.Rewind(c.ListCheckpoints()[0].ID, app.RewindBoth))
	preview := waitForEvent[event.UndoPreview](c)

	c.RunCommand("new", "")
	if c.Respond(preview.RequestID, event.Answer{IsAllowed: true}) {
		t.Error("the previous conversation's rewind was accepted")
	}
}

// TestConcurrentSessionMethods calls Session methods from several goroutines.
// It finds deadlocks, panics and leaks, and data races under -race.
func TestConcurrentSessionMethods(t *testing.T) {
	const callerCount, callCount = 4, 150
	workspace := newScriptedWorkspace(t)
	projectDir := workspace.Project().Root
	pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(ctx context.Context) {
		for seed := range uint64(3) {
			// Change a setting to invalidate trust, so that /trust reloads the settings.
			filetest.WriteFiles(t, projectDir, ".gantry/config.toml", fmt.Sprintf(`allow = ["bash(echo %d)"]`, seed))
			session, err := workspace.NewSession(ctx, app.SessionOptions{MaxCost: 100})
			assertNoError(t, err)
			readerCtx, stopReader := context.WithCancel(ctx)
			var readerGroup, callerGroup sync.WaitGroup
			readerGroup.Go(func() { approveRequests(readerCtx, session) })
			session.Start()
			for callerIndex := range uint64(callerCount) {
				callerGroup.Go(func() {
					random, operations := rand.New(rand.NewPCG(seed, callerIndex)), listOperations(ctx, session)
					for i := range callCount {
						if callerIndex == 0 && i == callCount*9/10 {
							_ = session.Close() // the other goroutines keep calling the closed session
						}
						operations[random.IntN(len(operations))]()
						time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
					}
				})
			}
			callerGroup.Wait()
			assertNoError(t, session.Close())
			stopReader()
			readerGroup.Wait()
		}
		workspace.Close()
	})
	assertNoGoroutineHasLabel(t, t.Name())
	assertNoLogIsOpen(t)
}

func listOperations(ctx context.Context, session *app.Session) []func() {
	operations := []func(){
		session.Cancel,
		func() { session.Status() },
		func() { session.TakeQueuedTexts() },
		func() { session.Enqueue("queued") },
		func() { session.Steer(app.Message{Text: "steering"}) },
		func() { session.Prompt(app.Message{Text: "write b"}) },
		func() { session.SetMode(session.Status().Mode.Next()) },
		func() { _, _ = session.GrantRules("bash(true)", event.ScopeSession) },
		func() { session.ListRules() },
		func() { _, _ = session.MeasureContext(ctx) },
		func() { _, _ = session.DraftCommitMessage(ctx, "diff") },
		func() { _, _ = session.ListChanges(ctx) },
		func() { _ = session.Fork() },
		func() {
			if checkpoints := session.ListCheckpoints(); len(checkpoints) > 0 {
				_ = session.Rewind(checkpoints[0].ID, app.RewindBoth)
			}
		},
	}
	for _, line := range []string{"write a", "hello", "/new", "/undo", "/redo", "/compact", "/trust", "/export", "/effort low", "/model other", "/agent default", "/resume -"} {
		operations = append(operations, func() { session.Submit(line) })
	}
	return operations
}

func approveRequests(ctx context.Context, session *app.Session) {
	for session.WaitForEvents(ctx) {
		for _, e := range session.TakeEvents() {
			var requestID string
			switch e := e.(type) {
			case event.Approval:
				requestID = e.RequestID
			case event.Question:
				requestID = e.RequestID
			case event.UndoPreview:
				requestID = e.RequestID
			case event.Notice:
				if strings.Contains(e.Text, "(panic)") {
					panic(e.Text)
				}
			}
			session.Respond(requestID, event.Answer{IsAllowed: true})
		}
	}
}

// assertNoGoroutineHasLabel waits until all goroutines with that pprof label value have exited.
func assertNoGoroutineHasLabel(t *testing.T, label string) {
	t.Helper()
	for deadline := time.Now().Add(eventTimeout); ; time.Sleep(10 * time.Millisecond) {
		var profile strings.Builder
		assertNoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		if !strings.Contains(profile.String(), `"`+label+`"`) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("goroutines remain after Close:\n%s", &profile)
		}
	}
}

// assertNoLogIsOpen fails if a session log of t is still open. Without /proc,
// it always passes.
func assertNoLogIsOpen(t *testing.T) {
	t.Helper()
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		target, err := os.Readlink(link)
		if !errors.Is(err, os.ErrNotExist) && strings.Contains(target, t.Name()) && strings.Contains(target, "/sessions/") {
			t.Errorf("%s is still open", target)
		}
	}
}

func TestTrustReloadChangesCostLimitDuringRequests(t *testing.T) {
	c := startClient(t, newScriptedWorkspace(t, ".gantry/config.toml", "mode = \"edit\"\nmax_cost = 5"), app.SessionOptions{})
	requestID := waitForEvent[event.Question](c).RequestID
	var callerGroup sync.WaitGroup
	for range 8 {
		callerGroup.Go(func() { _, _ = c.DraftCommitMessage(t.Context(), strings.Repeat("+line\n", 10_000)) })
	}
	c.mustRespond(requestID, event.Answer{IsAllowed: true})
	callerGroup.Wait()
	if costLimit := c.Status().CostLimit; costLimit != 5 {
		t.Errorf("cost limit is %v, expected 5", costLimit)
	}
}

func TestAgentCommandUsesTrustOfItsSession(t *testing.T) {
	workspace := newScriptedWorkspace(t, ".gantry/agents/local.md", "---\ndescription: For a test.\nmodel: local/small\n---\nYou are local.\n")
	trustingClient, untrustingClient := startClient(t, workspace, app.SessionOptions{}), startClient(t, workspace, app.SessionOptions{})
	trustingClient.mustRespond(waitForEvent[event.Question](trustingClient).RequestID, event.Answer{IsAllowed: true})
	trustingClient.RunCommand("agent", "local")
	untrustingClient.RunCommand("agent", "local")
	if trustingAgent, untrustingAgent := trustingClient.Status().AgentName, untrustingClient.Status().AgentName; trustingAgent != "local" || untrustingAgent != "" {
		t.Errorf("agents are %q and %q, expected local and the default", trustingAgent, untrustingAgent)
	}
}
