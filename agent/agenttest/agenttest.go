// Package agenttest creates runtimes for tests, isolated from the user's settings and API keys.
package agenttest

import (
	"testing"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/config"
)

// NewSetup loads the Setup of dir, with only HOME=home in its environment.
func NewSetup(t testing.TB, home, dir string) agent.Setup {
	t.Helper()
	getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
	dirs, err := config.FindDirs(getenv)
	if err != nil {
		t.Fatal(err)
	}
	project, err := config.FindProject(dir)
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load(dirs, project, getenv)
	if err != nil {
		t.Fatal(err)
	}
	return agent.Setup{Dirs: dirs, Project: project, Settings: settings, Getenv: getenv}
}

// NewRuntime returns a runtime for setup, which is closed when the test ends.
func NewRuntime(t testing.TB, setup agent.Setup) *agent.Runtime {
	t.Helper()
	services, err := agent.NewServices(setup)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(services.Close)
	state := &agent.SessionState{Budget: agent.Budget{CostLimit: setup.Settings.MaxCost}, Requests: agent.NewRequests(func(event.Event) {})}
	runtime := services.NewRuntime(state, config.Mode(setup.Settings.Mode))
	t.Cleanup(runtime.Close)
	return runtime
}
