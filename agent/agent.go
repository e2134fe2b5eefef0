// Package agent implements the loop of sessions, subagents, fix rounds and team
// workers: it sends a conversation to the model, runs the permitted tool calls,
// appends their results, and reports each step as an event.
package agent

import (
	"cmp"
	"slices"
	"sync"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/sessionlog"
	"gantry/prompts"
	"gantry/tools"
)

// Options configure an Agent.
type Options struct {
	// Name selects the prompt file, which is reloaded for each turn.
	Name string
	// Definition, if set, replaces the prompt file.
	Definition *prompts.Agent
	// Model is used unless the prompt file specifies another.
	Model llm.Model
	// Emit receives every event, one at a time. It must not block or call the agent.
	Emit func(event.Event)
	// Log, if set, stores the events. History contains its earlier events.
	Log     *sessionlog.Log
	History []event.Event
	// SessionID identifies the session in snapshots if Log is nil.
	SessionID string
	// Label names the agent in approvals and questions; "" for the main agent.
	Label string
	// ExtraTools are offered regardless of the prompt file.
	ExtraTools []tools.Tool
	// Interceptors run before the built-in ones except the secret guard, and also apply to subagents.
	Interceptors []Interceptor
	// CheckCommand, if set, replaces the tree's configured check command.
	CheckCommand string
	// ShouldSkipCheckReminder disables the reminder to run the check after edits.
	ShouldSkipCheckReminder bool
}

// Input is a user message whose mentioned files are not attached yet.
type Input struct {
	event.Prompt
	// Mentions are the paths to attach, each with an optional line range such as ":2-3".
	Mentions []string
	// CommandMentions come from a command file, which may be the project's. They
	// are attached only if the model could read them without approval.
	CommandMentions []string
}

// Agent is one conversation with a model. Its methods are safe for concurrent
// use, but only one of RunTurn, Compact and RunUserCommand may run at a time.
type Agent struct {
	runtime    *Runtime
	env        *tools.Env
	parentTurn *turn // the turn that started this subagent
	sessionID  string

	signedURLs signedURLs

	mu                sync.Mutex
	options           Options
	history           history
	steeringInputs    []Input
	contextTokenLimit int // inferred from a context overflow error; zero if none occurred
}

// NewAgent starts a conversation, or resumes the one in options.History.
func (r *Runtime) NewAgent(options Options) *Agent {
	a := &Agent{runtime: r, options: options, sessionID: cmp.Or(options.SessionID, event.NewID())}
	tree := *r.Tree
	tree.ConfiguredCheck = cmp.Or(options.CheckCommand, tree.ConfiguredCheck)
	a.env = &tools.Env{Tree: &tree, IsSecretPath: r.IsSecretPath, Redactor: r.Redactor()}
	if options.Log != nil {
		a.sessionID, a.options.Emit = options.Log.ID, options.Log.Tee(options.Emit)
	}
	for _, e := range options.History {
		a.history.applyEvent(e)
	}
	a.options.History = nil
	return a
}

// emit redacts e and passes it to the history, the log and Options.Emit. Every
// history change must use emit, so that all three receive the same events.
func (a *Agent) emit(e event.Event) {
	e = event.Redact(e, a.runtime.Redactor())
	a.mu.Lock()
	defer a.mu.Unlock()
	a.history.applyEvent(e)
	switch e.(type) {
	case event.Compaction, event.Rewind:
		a.env.ResetReadHistory() // the file contents are no longer in the context
	}
	a.options.Emit(e)
}

// Steer queues input for the next step of the running turn.
func (a *Agent) Steer(input Input) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.steeringInputs = append(a.steeringInputs, input)
}

// ListSteering returns the steering messages that the turn has not consumed.
func (a *Agent) ListSteering() []Input {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.steeringInputs)
}

// TakeSteering removes and returns the unconsumed steering messages.
func (a *Agent) TakeSteering() []Input {
	a.mu.Lock()
	defer a.mu.Unlock()
	inputs := a.steeringInputs
	a.steeringInputs = nil
	return inputs
}

// SetConfig changes the prompt file and the model for subsequent turns.
func (a *Agent) SetConfig(name string, model llm.Model) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.options.Name, a.options.Model = name, model
	a.contextTokenLimit = 0
}
