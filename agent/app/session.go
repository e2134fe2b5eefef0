package app

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/sessionlog"
	"gantry/agent/team"
	"gantry/config"
	"gantry/tools/textfmt"
)

// SessionOptions configure a Session.
type SessionOptions struct {
	// ResumeID selects a stored session; ShouldResumeLatest selects the project's latest.
	ResumeID           string
	ShouldResumeLatest bool
	// Mode and MaxCost, if set, replace the workspace's settings for this session.
	Mode    config.Mode
	MaxCost float64
	// ShouldDeferModel postpones opening the model until a task needs it.
	ShouldDeferModel bool
	// FormatUsage formats the tokens and the cost of a fix round. Fix requires it.
	FormatUsage func(message.Usage) string
}

// Session owns one conversation: its mode, model, session rules, budget, jobs,
// message queue, pending requests and log. It is safe for concurrent use.
//
// It runs one task at a time, in the background. Methods without an error result
// report failures as warning notices.
type Session struct {
	workspace   *Workspace
	options     SessionOptions
	ctx         context.Context
	cancel      context.CancelFunc
	events      *event.Queue
	meter       usageMeter
	state       *agent.SessionState
	exportGroup sync.WaitGroup

	// mu guards the fields below. Emitting an event never acquires it.
	mu        sync.Mutex
	services  *sharedServices
	runtime   *agent.Runtime
	log       *sessionlog.Log
	agent     *agent.Agent
	agentName string
	model     llm.Model // nil until it is opened
	task      *task     // nil when idle
	queue     []queuedMessage
	team      *team.Run // nil unless task is a team run
	// The request IDs of the pending trust question and undo preview.
	trustRequestID, undoRequestID string
	isStartPending                bool // true if Start was called while the history was loading
	isReady, isClosed             bool
}

// NewSession opens a new or stored conversation, whose first event is Loaded.
// Canceling ctx cancels its task. The caller must call Start, and then Close.
func (w *Workspace) NewSession(ctx context.Context, options SessionOptions) (*Session, error) {
	services, err := w.acquireServices()
	if err != nil {
		return nil, err
	}
	s := &Session{workspace: w, options: options, events: event.NewQueue(), services: services}
	settings := services.Settings
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.state = &agent.SessionState{Budget: agent.Budget{CostLimit: cmp.Or(options.MaxCost, settings.MaxCost)}, Requests: agent.NewRequests(s.emit)}
	s.runtime = s.services.NewRuntime(s.state, cmp.Or(options.Mode, config.Mode(settings.Mode)))
	s.agentName = settings.Agent
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.openInitialConversation(); err != nil {
		s.cancel()
		s.releaseRuntime()
		return nil, err
	}
	return s, nil
}

func (s *Session) openInitialConversation() error {
	if !s.options.ShouldDeferModel {
		if err := s.ensureModel(); err != nil {
			return err
		}
	}
	if !s.options.ShouldResumeLatest && s.options.ResumeID == "" {
		return s.startNewConversation("")
	}
	resumedLog, err := s.services.LogStore.Resume(s.options.ResumeID)
	if err != nil {
		return err
	}
	s.agentName = cmp.Or(s.workspace.options.Overrides.Agent, resumedLog.FindAgentName(), s.agentName)
	s.loadResumedLog(resumedLog)
	return nil
}

// Start starts the MCP servers and asks whether to trust the project, and then
// emits Ready. NewSession omits this work, which would delay the first frame.
func (s *Session) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStartPending = s.task != nil
	if !s.isStartPending && !s.isClosed {
		s.runStartupTasks()
	}
}

func (s *Session) runStartupTasks() {
	s.connectServices()
	settings := s.services.Settings
	if !s.services.IsInteractive {
		s.reportReady()
		return
	}
	for _, warning := range settings.Warnings {
		s.reportError(errors.New(warning))
	}
	if len(settings.PendingTrustLines) == 0 || s.reportError(s.requestTrust()) {
		s.reportReady()
	}
}

// connectServices starts the MCP servers, model discovery and job reports.
func (s *Session) connectServices() {
	s.services.StartMCPServers(func(text string) { s.emit(event.Notice{Text: text, IsWarning: true}) })
	if !s.services.IsInteractive {
		return
	}
	s.discoverModel()
	go s.runtime.WarnIfSandboxMissing(s.emit)
	exits := s.runtime.Tree.Shell.JobExits()
	go func() {
		for exit := range exits {
			s.emit(event.JobExit{JobID: exit.ID, Text: agent.DescribeJobExit(exit)})
		}
	}()
}

func (s *Session) reportReady() {
	if !s.isReady {
		s.isReady = true
		s.emit(event.Ready{})
	}
}

// Workspace returns the workspace that created the session.
func (s *Session) Workspace() *Workspace { return s.workspace }

// WaitForEvents blocks until TakeEvents may return events. It returns false if ctx is canceled first.
func (s *Session) WaitForEvents(ctx context.Context) bool { return s.events.Wait(ctx) }

// TakeEvents returns the pending events without blocking. The events that a
// method causes directly are pending when it returns.
func (s *Session) TakeEvents() []event.Event { return s.events.Take() }

// Respond answers a pending request. It returns false if the request was already closed.
func (s *Session) Respond(requestID string, answer event.Answer) bool {
	s.mu.Lock() // the trust and undo request handlers require s.mu
	defer s.mu.Unlock()
	return !s.isClosed && s.state.Requests.Respond(requestID, answer)
}

// Close cancels the task and waits for it, terminates the session's jobs and
// closes its log. Later input stays queued, and a second Close does nothing.
func (s *Session) Close() error {
	s.cancel()
	s.mu.Lock()
	wasClosed, runningTask := s.isClosed, s.task
	s.isClosed = true
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	if runningTask != nil {
		<-runningTask.finishedSignal
	}
	s.exportGroup.Wait()
	s.releaseRuntime() // s.mu is not held: stopping jobs waits for a grace period, and no field changes after this point
	return s.log.Close()
}

func (s *Session) releaseRuntime() {
	s.runtime.Close()
	s.services.release()
}

func (s *Session) emit(e event.Event) {
	s.meter.applyEvent(e)
	s.events.Emit(e)
}

func (s *Session) emitNotice(text string) { s.emit(event.Notice{Text: text}) }

// reportError emits err, if any, as a warning, and reports whether it is non-nil.
func (s *Session) reportError(err error) bool {
	if err != nil && s.ctx.Err() == nil {
		s.emit(event.Notice{Text: textfmt.CapitalizeSentence(err.Error()), IsWarning: true})
	}
	return err != nil
}
