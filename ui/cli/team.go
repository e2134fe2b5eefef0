package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/config"
	"gantry/ui/chat"
)

func (l *launcher) newTeamCommand() *cobra.Command {
	var request app.TeamRequest
	command := &cobra.Command{
		Use:   "team [GOAL]",
		Short: "Build a goal with parallel agents in git worktrees",
		Long: "Design a plan, commit a scaffold, build each task in its own git worktree, and merge those that pass\n" +
			"the check. Workers run in auto mode unless --mode is set. --continue resumes the last run and\n" +
			"retries its failed tasks. Without a terminal and without --yes, it only writes the plan.",
		Example: "  gantry team 'A URL shortener in Go'\n  gantry team --plan plan.md --workers 8 --yes",
		RunE: func(command *cobra.Command, args []string) error {
			request.Goal = strings.TrimSpace(strings.Join(args, " "))
			if err := l.applyTeamFlags(&request, command.Flags().Changed("workers")); err != nil {
				return exitError{exitUsage, err}
			}
			return l.runTeam(command.Context(), request)
		},
	}
	command.Flags().StringVar(&request.PlanFile, "plan", "", "start from the plan in `FILE`")
	command.Flags().IntVar(&request.WorkerCount, "workers", app.DefaultTeamWorkerCount, "run `N` tasks concurrently")
	command.Flags().BoolVarP(&request.ShouldAutoApprove, "yes", "y", false, "approve the plan and its commands without review, and merge the result")
	return command
}

func (l *launcher) applyTeamFlags(request *app.TeamRequest, isWorkerCountSet bool) (err error) {
	if !isWorkerCountSet {
		request.WorkerCount = 0 // 0 lets a resumed run keep its stored worker count
	}
	// For this command, --continue resumes the last run instead of a session.
	request.ShouldResume = l.resumeOptions.ShouldResumeLatest
	l.resumeOptions.ShouldResumeLatest = false
	switch mode := l.options.Overrides.Mode; {
	case isWorkerCountSet && request.WorkerCount < 1:
		return errors.New("--workers must be at least 1")
	case l.resumeOptions.ResumeID != "":
		return errors.New("team does not support --resume; --continue resumes the last run")
	case request.Goal == "" && request.PlanFile == "" && !request.ShouldResume:
		return errors.New("pass a goal, --plan FILE or --continue")
	case mode != "":
		request.Mode, err = config.ParseMode(strings.ToLower(mode))
	}
	return err
}

func (l *launcher) runTeam(ctx context.Context, request app.TeamRequest) error {
	if hasTerminal() {
		result, err := l.runChat(ctx, chat.Options{Team: &request})
		if err != nil && (result.Done.Cause == "" || result.UsageError != nil) {
			return err
		}
		result.Done.Outcome = cmp.Or(result.Done.Outcome, event.Interrupted)
		return reportTeamResult(result.Done)
	}
	return l.withSession(ctx, l.resumeOptions, func(_ context.Context, session *app.Session) error {
		if err := session.StartTeam(request); err != nil {
			return exitError{exitUsage, err}
		}
		printer := &teamPrinter{textPrinter: newTextPrinter(session), stagesByTask: map[string]event.TaskStage{}}
		doneEvent := consumeEvents(session, printer.printEvent)
		printer.textPrinter.printEvent(doneEvent)
		return reportTeamResult(doneEvent)
	})
}

func reportTeamResult(doneEvent event.Done) error {
	if doneEvent.Outcome == event.Answered {
		_ = printStdout(doneEvent.Answer) // ignore a write error: the exit status describes the merge
	} else if doneEvent.Outcome == event.Interrupted && doneEvent.Cause != "" {
		printStderr("%s", doneEvent.Cause)
	}
	return convertOutcome(doneEvent)
}

// teamPrinter extends textPrinter with a line per phase or task stage change.
type teamPrinter struct {
	*textPrinter
	phase        event.TeamPhase
	stagesByTask map[string]event.TaskStage
}

func (p *teamPrinter) printEvent(e event.Event) {
	if nestedEvent, ok := e.(event.Nested); ok && nestedEvent.ID == event.TeamID {
		e = nestedEvent.Event
	}
	switch e := e.(type) {
	case event.TeamStatus:
		p.printStatus(e)
	case event.Done: // skip the design turn's Done, whose usage is only part of the total
	default:
		p.textPrinter.printEvent(e)
	}
}

func (p *teamPrinter) printStatus(status event.TeamStatus) {
	phaseMessages := map[event.TeamPhase]string{event.TeamDesigning: "Designing the plan.", event.TeamScaffolding: "Writing the scaffold."}
	if text, ok := phaseMessages[status.Phase]; ok && status.Phase != p.phase {
		p.printLine(text)
	}
	p.phase = status.Phase
	for _, task := range status.Tasks {
		if oldStage := p.stagesByTask[task.Name]; oldStage != task.Stage && (oldStage != "" || task.Stage != event.TaskWaiting && task.Stage != event.TaskFailed) {
			text := string(task.Stage)
			if task.Stage == event.TaskFailed {
				text += ": " + formatOneLine(task.Cause)
			}
			p.printLine("[" + task.Name + "] " + text)
		}
		p.stagesByTask[task.Name] = task.Stage
	}
}
