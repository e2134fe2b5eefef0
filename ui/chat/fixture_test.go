package chat

import (
	"context"
	"testing"

	"gantry/agent/app"
	"gantry/agent/mockmodel"
	"gantry/tools/git"
	"gantry/ui/format"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTestModel returns an 80x24 chat in a new repository, with a temporary home
// directory and a scripted model. The session is closed when t ends.
func newTestModel(ctx context.Context, t testing.TB, script mockmodel.Script) *model {
	homeDir, rootDir := t.TempDir(), t.TempDir()
	_, err := git.InitRepo(ctx, rootDir)
	requireNoError(t, err)
	workspace, err := app.Open(app.Options{
		Dir: rootDir, IsInteractive: true, Model: &mockmodel.Model{Script: script, ContextWindow: 100_000},
		Getenv: func(name string) string { return map[string]string{"HOME": homeDir}[name] },
	})
	requireNoError(t, err)
	t.Cleanup(workspace.Close)
	session, err := workspace.NewSession(ctx, app.SessionOptions{FormatUsage: format.CompactUsage})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, session.Close()) })
	m := newModel(ctx, Options{Session: session})
	m.display.width, m.display.height = 80, 24
	return m
}
