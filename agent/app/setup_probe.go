package app

import (
	"context"

	"gantry/agent"
	"gantry/agent/llm"
	"gantry/config"
)

// ProbeResult is the result of ProviderSetup.ProbeModel.
type ProbeResult = llm.ProbeResult

// ProbeOutputTokens is the output limit of ProviderSetup.ProbeModel.
const ProbeOutputTokens = llm.ProbeOutputTokens

// The values of ProbeResult.Outcome that a front end handles separately.
const (
	ProbePassed           = llm.ProbePassed
	ProbeInvalidAPIKey    = llm.ProbeInvalidAPIKey
	ProbeNoCredit         = llm.ProbeNoCredit
	ProbeModelUnavailable = llm.ProbeModelUnavailable
	ProbeNoToolCall       = llm.ProbeNoToolCall
	ProbeTruncated        = llm.ProbeTruncated
	ProbeModelLoading     = llm.ProbeModelLoading
	ProbeTimedOut         = llm.ProbeTimedOut
	ProbeUnreachable      = llm.ProbeUnreachable
)

// ProbeModel sends one small request with a tool, using the settings that Save
// would store. shouldForceReAct overrides tool_protocol for this request only. The
// request contains nothing from the project.
func (p ProviderSetup) ProbeModel(ctx context.Context, modelID string, shouldForceReAct bool) ProbeResult {
	settings := p.buildSettings()
	if shouldForceReAct {
		settings.ToolProtocol = "react"
	}
	client, err := llm.Open(settings, p.Name+"/"+modelID, p.workspace.getServices().ModelOptions())
	if err != nil {
		return ProbeResult{Cause: "Not sent: " + err.Error()}
	}
	defer client.Close()
	return client.ProbeToolCalling(ctx)
}

// CheckSandbox runs the sandbox's self-test for the project. If it passes,
// limitation describes what the sandbox lacks on this system, or is empty.
func (w *Workspace) CheckSandbox() (limitation string, err error) {
	services, err := w.acquireServices()
	if err != nil {
		return "", err
	}
	defer services.release()
	runtime := services.NewRuntime(&agent.SessionState{}, config.ModeAuto)
	defer runtime.Close()
	return runtime.Tree.Shell.DescribeSandboxLimitation(), runtime.Tree.Shell.CheckSandbox()
}

// LoadStoredMode rereads the settings files and returns their mode, ignoring the --mode flag.
func (w *Workspace) LoadStoredMode() config.Mode {
	settings, err := config.Load(w.Dirs(), w.Project(), w.Getenv)
	if err != nil { // a settings file became invalid after Open, so use the settings that Open loaded
		settings = w.Settings()
	}
	return config.Mode(settings.Mode)
}
