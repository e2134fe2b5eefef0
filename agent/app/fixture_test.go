package app_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/mockmodel"
)

// eventTimeout limits each wait, so that a deadlock fails the test.
const eventTimeout = time.Minute

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openWorkspace opens an interactive workspace in dir, with a temporary home directory.
func openWorkspace(t *testing.T, dir string, model *mockmodel.Model) *app.Workspace {
	t.Helper()
	home := t.TempDir()
	model.ContextWindow = 100_000
	getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
	workspace, err := app.Open(app.Options{Dir: dir, Getenv: getenv, IsInteractive: true, Model: model})
	assertNoError(t, err)
	t.Cleanup(workspace.Close)
	return workspace
}

// client is a test front end that round-trips each event through JSON, as an
// out-of-process front end would.
type client struct {
	*app.Session
	t             *testing.T
	pendingEvents []event.Event
}

func startClient(t *testing.T, workspace *app.Workspace, options app.SessionOptions) *client {
	t.Helper()
	session, err := workspace.NewSession(t.Context(), options)
	assertNoError(t, err)
	t.Cleanup(func() { assertNoError(t, session.Close()) })
	session.Start()
	return &client{Session: session, t: t}
}

// waitForEvent discards c's events until one of type E arrives, and returns it.
func waitForEvent[E event.Event](c *client) E {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), eventTimeout)
	defer cancel()
	for {
		for len(c.pendingEvents) > 0 {
			line, err := event.Marshal(c.pendingEvents[0])
			assertNoError(c.t, err)
			c.pendingEvents = c.pendingEvents[1:]
			decodedEvent, err := event.Unmarshal(line)
			assertNoError(c.t, err)
			if match, ok := decodedEvent.(E); ok {
				return match
			}
		}
		if !c.WaitForEvents(ctx) {
			c.t.Fatalf("no %T arrived within %v", *new(E), eventTimeout)
		}
		c.pendingEvents = c.TakeEvents()
	}
}

func (c *client) assertOutcome(expected event.Outcome) {
	c.t.Helper()
	if done := waitForEvent[event.Idle](c).Done; done.Outcome != expected {
		c.t.Fatalf("outcome is %s (%s), expected %s", done.Outcome, done.Cause, expected)
	}
}

func (c *client) mustRespond(requestID string, answer event.Answer) {
	c.t.Helper()
	if !c.Respond(requestID, answer) {
		c.t.Fatalf("request %s is not pending", requestID)
	}
}

func (c *client) assertFileExists(name string, expected bool) {
	c.t.Helper()
	if _, err := os.Stat(filepath.Join(c.Workspace().Project().Root, name)); (err == nil) != expected {
		c.t.Fatalf("stat of %s returned %v, expected the file to exist: %v", name, err, expected)
	}
}
