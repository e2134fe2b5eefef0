package agent

import (
	"context"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/prompts"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// maxSubagentDepth limits the nesting of subagents below the main agent.
const maxSubagentDepth = 3

// listSubagents returns the agents that this turn may start.
func (t *turn) listSubagents() (allowedAgents []prompts.Agent) {
	depth := 0
	for ancestor := t.parentTurn; ancestor != nil; ancestor = ancestor.parentTurn {
		depth++
	}
	for _, agent := range t.library.Agents {
		isListed := slices.ContainsFunc(t.definition.Subagents, func(name string) bool { return strings.EqualFold(name, agent.Name) })
		// "*" matches every agent except the default agent and the caller.
		matchesWildcard := slices.Contains(t.definition.Subagents, "*") && agent.Name != DefaultAgent && agent.Name != t.definition.Name
		if depth < maxSubagentDepth && (isListed || matchesWildcard) {
			allowedAgents = append(allowedAgents, agent)
		}
	}
	return allowedAgents
}

// runSubagent runs a subagent in the parent's runtime, so it shares the mode,
// rules, budget and undo history.
func (t *turn) runSubagent(ctx context.Context, callID, agentName, task string) toolcall.Result {
	callCount := 0
	child := t.runtime.NewAgent(Options{
		Name: agentName, Model: t.model, Label: agentName, ShouldSkipCheckReminder: true,
		Interceptors: t.turnOptions.Interceptors, CheckCommand: t.turnOptions.CheckCommand,
		Emit: func(e event.Event) {
			if _, isToolEnd := e.(event.ToolEnd); isToolEnd {
				callCount++
			}
			t.emit(event.Nest(callID, agentName, e))
		},
	})
	child.parentTurn = t
	done := child.RunTurn(ctx, Input{Text: task})
	result := toolcall.Result{Text: done.Answer, Summary: textfmt.FormatCount(callCount, "call")}
	if done.Outcome != event.Answered {
		result.Text, result.IsFailure = strings.TrimSpace("The agent did not finish. "+done.Cause+"\n"+done.Answer), true
	}
	return result
}
