package app

import (
	"context"
	"slices"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/mention"
)

// Message is a prompt for the model.
type Message struct {
	// Text is what the user typed. Its mentions are attached, and a custom command in it is expanded.
	Text string
	// LiteralText is appended verbatim, such as piped input or review comments.
	LiteralText string
}

// queuedMessage is user input that waits for the running task to end.
type queuedMessage struct {
	agent.Input
	// isTypedLine is true if Text must be parsed as a possible / or ! command.
	isTypedLine bool
}

// Submit executes a line that the user typed: a slash command, a "!" shell
// command or a prompt. A prompt steers a running turn, and a command that needs
// an idle session is queued. An unknown slash command is sent as a prompt.
func (s *Session) Submit(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatchLine(line)
}

// Enqueue queues line until the running task ends, or submits it if idle.
func (s *Session) Enqueue(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.task == nil {
		s.dispatchLine(line)
	} else {
		s.enqueueLine(line)
	}
}

// Prompt starts a turn, steers the running turn, or is queued behind a task.
func (s *Session) Prompt(prompt Message) {
	input := s.expandMessage(prompt)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendInput(input)
}

// Steer delivers prompt at the running turn's next step. It returns false, and
// discards prompt, if no turn is running.
func (s *Session) Steer(prompt Message) bool {
	input := s.expandMessage(prompt)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.steerTurn(input)
}

// TakeQueuedTexts removes the steering and queued messages, and returns their texts.
func (s *Session) TakeQueuedTexts() (texts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requeueSteering()
	for _, queueEntry := range s.queue {
		texts = append(texts, queueEntry.Text)
	}
	s.queue = nil
	return texts
}

func (s *Session) expandMessage(prompt Message) agent.Input {
	input := agent.Input{Text: prompt.Text, Mentions: mention.FindPaths(prompt.Text)}
	if name, args, ok := ParseCommand(prompt.Text); ok {
		if customCommand, found := s.workspace.LoadLibrary().FindCommand(name); found {
			// Mentions are parsed after the expansion, so that @$ARGUMENTS works.
			text := customCommand.ExpandArguments(args)
			input = agent.Input{Text: text, Mentions: mention.FindPaths(args), CommandMentions: mention.FindPaths(text)}
		}
	}
	if strings.TrimSpace(prompt.LiteralText) != "" {
		input.Text = strings.TrimLeft(input.Text+"\n\n", "\n") + prompt.LiteralText
	}
	return input
}

func (s *Session) dispatchLine(line string) {
	name, args, _ := ParseCommand(line)
	script, hasShellPrefix := strings.CutPrefix(line, "!")
	script = strings.TrimSpace(script)
	switch command, isBuiltIn := findBuiltInCommand(name); {
	case s.isClosed, isBuiltIn && s.task != nil && command.RequiresIdle:
		s.enqueueLine(line)
	case isBuiltIn && (command.handler == nil || command.hasPicker && args == ""):
		s.emit(event.ClientCommand{Name: command.Name, Args: args})
	case isBuiltIn:
		s.reportError(command.handler(s, args))
	case !hasShellPrefix || script == "":
		s.sendInput(s.expandMessage(Message{Text: line}))
	case s.task != nil:
		s.enqueueLine(line)
	default:
		activeAgent := s.agent
		s.startTask(event.Busy{Label: "Running"}, func(ctx context.Context) taskResult { return taskResult{done: activeAgent.RunUserCommand(ctx, script)} })
	}
}

func (s *Session) enqueueLine(line string) {
	s.queue = append(s.queue, queuedMessage{Text: line, isTypedLine: true})
}

func (s *Session) sendInput(input agent.Input) {
	switch {
	case s.steerTurn(input):
	case s.task != nil, s.isClosed:
		s.queue = append(s.queue, queuedMessage{Input: input})
	case s.reportError(s.ensureModel()):
		// Requeue input, and fail a task so that the front end calls TakeQueuedTexts.
		s.queue = slices.Insert(s.queue, 0, queuedMessage{Input: input})
		s.startTask(event.Busy{Label: "Thinking"}, func(context.Context) taskResult { return taskResult{done: event.Done{Outcome: event.Errored}} })
	default:
		s.declineTrust()
		activeAgent := s.agent
		s.startTask(event.Busy{Label: "Thinking", IsSteerable: true}, func(ctx context.Context) taskResult { return taskResult{done: activeAgent.RunTurn(ctx, input)} })
	}
}

func (s *Session) steerTurn(input agent.Input) bool {
	if s.task == nil || !s.task.isSteerable {
		return false
	}
	s.agent.Steer(input)
	return true
}

// requeueSteering moves unconsumed steering messages to the front of the queue.
func (s *Session) requeueSteering() {
	for _, input := range slices.Backward(s.agent.TakeSteering()) {
		s.queue = slices.Insert(s.queue, 0, queuedMessage{Input: input})
	}
}
