package app

import (
	"cmp"
	"context"
	"sync"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/agent/modelinfo"
	"gantry/config"
)

// Status is a snapshot of a session's state.
type Status struct {
	SessionID string
	Mode      config.Mode
	// AgentName is empty for the default agent.
	AgentName string
	Model     modelinfo.Info
	Effort    string
	// Usage and RequestCount are totals of the current conversation. Spent is the
	// total of all conversations since NewSession.
	Usage, SpentUsage message.Usage
	RequestCount      int
	ContextTokens     int
	CostLimit         float64
	JobCount          int
	// SteeringTexts lists the messages for the running turn's next step. Queued lists
	// the messages that wait for the task to end.
	SteeringTexts, QueuedTexts []string
}

// Status returns the current state. It is cheap enough to call for every frame.
func (s *Session) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{
		SessionID: s.log.ID, Mode: s.runtime.Mode(), Effort: cmp.Or(s.state.Effort(), s.services.Settings.Effort, agent.DefaultEffort),
		SpentUsage: s.state.Budget.SpentUsage(), CostLimit: s.state.Budget.CostLimit, JobCount: s.runtime.Tree.Shell.CountRunningJobs(),
	}
	if s.agentName != agent.DefaultAgent {
		status.AgentName = s.agentName
	}
	if s.model != nil {
		status.Model = s.model.Info()
	}
	for _, input := range s.agent.ListSteering() {
		status.SteeringTexts = append(status.SteeringTexts, input.Text)
	}
	for _, queueEntry := range s.queue {
		status.QueuedTexts = append(status.QueuedTexts, queueEntry.Text)
	}
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	status.Usage, status.RequestCount, status.ContextTokens = s.meter.usage, s.meter.requestCount, s.meter.contextTokens
	return status
}

// IsSaved reports whether the conversation is on disk, and can therefore be resumed.
func (s *Session) IsSaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.IsSaved()
}

// MeasureContext estimates the parts of the next request. It may block on the provider.
func (s *Session) MeasureContext(ctx context.Context) (message.ContextUsage, error) {
	if err := s.OpenModel(); err != nil {
		return message.ContextUsage{}, err
	}
	return s.getAgent().MeasureContext(ctx)
}

func (s *Session) getAgent() *agent.Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agent
}

// usageMeter accumulates a conversation's token usage and cost from its events.
type usageMeter struct {
	mu                        sync.Mutex
	usage                     message.Usage
	requestCount              int
	contextTokens             int
	contextTokensByCheckpoint map[string]int // contextTokens at each checkpoint, keyed by checkpoint ID
}

func (m *usageMeter) applyEvent(e event.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	loadedEvent, isLoaded := e.(event.Loaded)
	if !isLoaded {
		m.updateTotals(e)
		return
	}
	m.usage, m.requestCount, m.contextTokens, m.contextTokensByCheckpoint = message.Usage{}, 0, 0, map[string]int{}
	for _, storedEvent := range loadedEvent.History {
		m.updateTotals(storedEvent)
	}
}

func (m *usageMeter) updateTotals(e event.Event) {
	if usage, ok := event.Unwrap(e).(event.Usage); ok {
		m.usage = m.usage.Add(usage.Usage)
		m.requestCount++
	}
	switch e := e.(type) {
	case event.Usage:
		m.contextTokens = cmp.Or(e.ContextTokens, m.contextTokens)
	case event.Prompt:
		m.contextTokensByCheckpoint[e.ID] = m.contextTokens
	case event.Compaction:
		m.contextTokensByCheckpoint[e.ID] = m.contextTokens
		m.contextTokens = e.TokensAfter
	case event.Rewind:
		m.contextTokens = m.contextTokensByCheckpoint[e.ID]
	}
}
