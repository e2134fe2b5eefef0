package app

import (
	"context"
	"strings"
	"unicode"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/prompts"
)

// Command is a slash command.
type Command struct {
	Name, ArgsHint, Description string
	// RequiresIdle is true if the command is queued while a task runs.
	RequiresIdle bool

	// handler executes the command, with Session.mu held. If run is nil, or if
	// hasPicker is set and args is empty, the session emits a ClientCommand.
	handler   func(s *Session, args string) error
	hasPicker bool
}

func listBuiltInCommands() []Command {
	return []Command{
		{Name: "help", Description: "keys and commands"},
		{Name: "diff", ArgsHint: "[REV]", Description: "review, stage, revert and comment on changes"},
		{Name: "undo", Description: "undo the file changes of the last turn", RequiresIdle: true, handler: (*Session).undoLastTurn},
		{Name: "redo", Description: "reverse the last undo or rewind", RequiresIdle: true, handler: (*Session).redoLastUndo},
		{Name: "rewind", Description: "go back to an earlier prompt", RequiresIdle: true},
		{Name: "mode", ArgsHint: "[MODE]", Description: "choose what runs without approval", handler: (*Session).switchMode, hasPicker: true},
		{Name: "permissions", Description: "list and remove rules"},
		{Name: "model", ArgsHint: "[PROVIDER/ID]", Description: "choose the model", handler: (*Session).switchModel, hasPicker: true},
		{Name: "effort", ArgsHint: "[LEVEL]", Description: "choose the reasoning effort", RequiresIdle: true, handler: (*Session).switchEffort, hasPicker: true},
		{Name: "agent", ArgsHint: "[NAME]", Description: "choose the prompt file", handler: (*Session).switchAgent, hasPicker: true},
		{Name: "new", Description: "start a new session", RequiresIdle: true, handler: (*Session).startNewConversation},
		{Name: "clear", Description: "the same as /new", RequiresIdle: true, handler: (*Session).startNewConversation},
		{Name: "resume", ArgsHint: "[ID]", Description: "resume an earlier session", RequiresIdle: true, handler: (*Session).resumeConversation, hasPicker: true},
		{Name: "fork", Description: "continue in a copy of this session", RequiresIdle: true, handler: (*Session).forkConversation},
		{Name: "compact", ArgsHint: "[FOCUS]", Description: "replace the conversation with a summary", RequiresIdle: true, handler: (*Session).compactConversation},
		{Name: "context", Description: "show context window usage"},
		{Name: "cost", Description: "tokens and cost of this session"},
		{Name: "copy", ArgsHint: "[N]", Description: "copy the last answer, or one of its code blocks"},
		{Name: "export", ArgsHint: "[FILE]", Description: "save the conversation as Markdown", handler: (*Session).exportConversation},
		{Name: "init", Description: "draft AGENTS.md", RequiresIdle: true, handler: (*Session).draftInstructions},
		{Name: "fix", ArgsHint: "[CHECK]", Description: "repair the code until its check passes", RequiresIdle: true, handler: (*Session).runFixCommand},
		{Name: "team", ArgsHint: "[GOAL]", Description: "build with parallel agents, or show their board", handler: (*Session).runTeamCommand},
		{Name: "skills", Description: "list the skills"},
		{Name: "mcp", Description: "list MCP servers and their tools"},
		{Name: "trust", Description: "trust this project", RequiresIdle: true, handler: func(s *Session, _ string) error { return s.requestTrust() }},
		{Name: "theme", ArgsHint: "[NAME]", Description: "choose the color theme"},
		{Name: "mouse", Description: "turn mouse capture off or on"},
		{Name: "quit", Description: "exit gantry"},
	}
}

func findBuiltInCommand(name string) (Command, bool) {
	if name == "exit" {
		name = "quit"
	}
	for _, command := range listBuiltInCommands() {
		if strings.EqualFold(command.Name, name) {
			return command, true
		}
	}
	return Command{}, false
}

// ListCommands returns the built-in commands and then the custom ones, which it reads from disk.
func (w *Workspace) ListCommands() []Command {
	commands := listBuiltInCommands()
	for _, customCommand := range w.LoadLibrary().Commands {
		commands = append(commands, Command{Name: customCommand.Name, Description: customCommand.Description})
	}
	return commands
}

// HasCommand reports whether name is a command. It reads from disk only if name is not built in.
func (w *Workspace) HasCommand(name string) bool {
	_, found := findBuiltInCommand(name)
	if !found {
		_, found = w.LoadLibrary().FindCommand(name)
	}
	return found
}

// RequiresIdle reports whether the command name is queued while a task runs. It reads no file.
func RequiresIdle(name string) bool {
	command, _ := findBuiltInCommand(name)
	return command.RequiresIdle
}

// ParseCommand splits "/name args". A line that starts with a path is not a command.
func ParseCommand(line string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(line, "/")
	if nameEndIndex := strings.IndexFunc(name, unicode.IsSpace); nameEndIndex >= 0 {
		name, args = name[:nameEndIndex], strings.TrimSpace(name[nameEndIndex:])
	}
	if !ok || name == "" || strings.ContainsAny(name, "/.*") {
		return "", "", false
	}
	return name, args, true
}

// RunCommand executes or queues the slash command name.
func (s *Session) RunCommand(name, args string) { s.Submit(strings.TrimSpace("/" + name + " " + args)) }

func (s *Session) draftInstructions(string) error {
	s.sendInput(agent.Input{Text: strings.TrimSpace(prompts.BuiltinText("init"))})
	return nil
}

func (s *Session) compactConversation(focusInstructions string) error {
	if err := s.ensureModel(); err != nil {
		return err
	}
	activeAgent := s.agent
	s.startTask(event.Busy{Label: "Compacting"}, func(ctx context.Context) taskResult {
		return taskResult{done: activeAgent.Compact(ctx, focusInstructions)}
	})
	return nil
}
