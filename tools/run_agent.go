package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// Subagent describes an agent that run_agent can start.
type Subagent struct{ Name, Description string }

type runAgentParams struct {
	AgentName string `json:"agentName"`
	Task      string `json:"task" jsonschema:"all it needs to know"`
}

// NewRunAgentTool returns the tool that delegates a task to one of Env.Subagents.
func NewRunAgentTool() Tool {
	metadata := toolcall.Metadata{Name: "run_agent", Effect: toolcall.EffectNone, Verb: "Agent", ProgressVerb: "Delegating to", IsParallel: true}
	tool := Define(metadata, "Hand a task to an agent with a fresh context; returns its last message. Calls in one reply run in parallel.", prepareSubagent)
	tool.Configure = func(tool *Tool, env *Env) bool {
		for _, subagent := range env.Subagents {
			tool.Description += fmt.Sprintf("\n%s: %s", subagent.Name, subagent.Description)
		}
		return len(env.Subagents) > 0
	}
	return tool
}

func prepareSubagent(_ context.Context, env *Env, params runAgentParams) (*Action, error) {
	var names []string
	for _, subagent := range env.Subagents {
		names = append(names, subagent.Name)
	}
	if !slices.Contains(names, params.AgentName) {
		return nil, fmt.Errorf("you may not start the agent %.60q; you may start: %s", params.AgentName, strings.Join(names, ", "))
	}
	return &Action{
		Intent: toolcall.Intent{Target: params.AgentName + ": " + textfmt.TruncateToFirstLine(params.Task, toolcall.MaxTargetBytes), Detail: params.Task},
		Run: func(ctx context.Context, options RunOptions) (toolcall.Result, error) {
			return env.RunSubagent(ctx, options.CallID, params.AgentName, params.Task), nil
		},
	}, nil
}
