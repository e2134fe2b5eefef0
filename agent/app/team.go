package app

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"gantry/agent/event"
	"gantry/agent/team"
	"gantry/config"
	"gantry/tools/patch"
)

// DefaultTeamWorkerCount is the default of TeamRequest.WorkerCount.
const DefaultTeamWorkerCount = team.DefaultWorkerCount

// TeamRequest configures Session.StartTeam.
type TeamRequest struct{ team.Request }

// StartTeam starts a team run. It emits TeamStart, then the run's events as
// Nested under event.TeamID, then TeamEnd. Messages queued during the run stay
// unsent, because `gantry team` exits afterwards.
func (s *Session) StartTeam(request TeamRequest) error {
	return s.runIfIdle(func() error { return s.startTeam(request, true) })
}

// runTeamCommand starts or resumes a run, or shows the running team's board.
func (s *Session) runTeamCommand(goal string) error {
	switch {
	case s.team != nil && goal == "":
		s.emit(event.ClientCommand{Name: "team"})
		return nil
	case s.task != nil:
		s.enqueueLine(strings.TrimSpace("/team " + goal))
		return nil
	}
	request := TeamRequest{Goal: goal, ShouldResume: goal == ""}
	// Pass on the session's mode unless it is an implicit ask or edit mode.
	if mode := s.runtime.Mode(); s.isModeExplicit() || mode != config.ModeAsk && mode != config.ModeEdit {
		request.Mode = mode
	}
	err := s.startTeam(request, false)
	if errors.Is(err, team.ErrNoRun) {
		s.emitNotice("Give the team a goal: /team GOAL")
		return nil
	}
	return err
}

func (s *Session) startTeam(request TeamRequest, isStandalone bool) error {
	if err := s.ensureModel(); err != nil {
		return err
	}
	resumeCommand := "/team"
	if isStandalone {
		resumeCommand = "`gantry team --continue`"
	}
	run, err := team.Open(team.Options{
		Request: request.Request, Runtime: s.runtime, Model: s.model, ResumeCommand: resumeCommand,
		Emit: func(e event.Event) { s.emit(event.Nest(event.TeamID, "", e)) },
	})
	if err != nil {
		return err
	}
	s.declineTrust()
	s.team = run
	s.emit(event.TeamStart{Mode: string(run.Mode)})
	s.startTask(event.Busy{Label: "The team is working; /team shows its board"}, func(ctx context.Context) taskResult {
		defer run.Close()
		done := run.Execute(ctx)
		return taskResult{done: done, keepsQueue: isStandalone, onFinish: func() {
			s.agent.AddReminder(event.Reminder{Text: "The user ran a team of agents in this project, so its files may have changed. Its result:\n" + cmp.Or(done.Cause, done.Answer)})
			s.emit(event.TeamEnd{Done: done})
		}}
	})
	return nil
}

// TeamController controls a running team. See team.Run for its methods.
type TeamController interface {
	SendTaskMessage(task, text string) error
	StopTask(task string)
	ResolveStall(shouldLand bool)
	LoadProposalChanges(ctx context.Context) ([]patch.File, error)
	LoadTaskChanges(ctx context.Context, task string) ([]patch.File, error)
}

// Team returns the running team, or nil.
func (s *Session) Team() TeamController {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.team == nil {
		return nil
	}
	return s.team
}
