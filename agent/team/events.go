package team

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gantry/agent/event"
	"gantry/agent/sessionlog"
	"gantry/tools/patch"
)

// requestDecision blocks until the user answers proposal. The answer's Text has
// their comments; with neither Text nor Allow, the run stops.
func (r *Run) requestDecision(ctx context.Context, proposal event.TeamProposal) (event.Answer, error) {
	return r.Runtime.Requests.Await(ctx, func(requestID string) {
		proposal.RequestID = requestID
		r.Emit(proposal)
	})
}

// LoadProposalChanges returns the diff of the pending event.TeamProposal.
func (r *Run) LoadProposalChanges(ctx context.Context) ([]patch.File, error) {
	r.mu.Lock()
	phase, baseCommit, checkedCommit := r.state.Phase, r.state.BaseCommit, r.state.LastCheck.Commit
	r.mu.Unlock()
	if phase == event.TeamBuilding {
		return r.repo.DiffCommits(ctx, baseCommit, checkedCommit)
	}
	return r.loadDraftChanges()
}

func (r *Run) redactText(text string) string { return r.Runtime.Redactor().RedactString(text) }

func (r *Run) emitNotice(format string, args ...any) {
	r.Emit(event.Notice{Text: r.redactText(fmt.Sprintf(format, args...))})
}

func (r *Run) emitWarning(format string, args ...any) {
	r.Emit(event.Notice{Text: r.redactText(fmt.Sprintf(format, args...)), IsWarning: true})
}

// emitWarningOnce emits text as a warning, at most once per Run.
func (r *Run) emitWarningOnce(text string) {
	if _, isRepeat := r.emittedWarnings.LoadOrStore(text, true); !isRepeat {
		r.emitWarning("%s", text)
	}
}

func (r *Run) emitStatus() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.emitStatusLocked()
}

// emitStatusLocked emits the run's status. The caller must hold r.mu.
func (r *Run) emitStatusLocked() {
	status := event.TeamStatus{Goal: r.state.Goal, Phase: r.state.Phase, IntegrationBranch: r.state.IntegrationBranch, IsStalled: r.isStalled}
	for _, task := range r.state.Tasks {
		status.Tasks = append(status.Tasks, task.TaskProgress)
	}
	r.Emit(status)
}

func (r *Run) openTaskLog(taskName string) *sessionlog.ResumedLog {
	store := r.Runtime.LogStore
	store.Dir = r.getRunPath(chatsDir, "logs", taskName)
	if resumedLog, err := store.Resume(""); err == nil {
		return resumedLog
	}
	return &sessionlog.ResumedLog{Log: store.New()}
}

func (r *Run) closeTaskLog(taskName string, log *sessionlog.Log) {
	text, err := log.ExportMarkdown()
	if err == nil && log.IsSaved() {
		err = os.WriteFile(r.getRunPath(chatsDir, taskName+".md"), text, 0o600)
	}
	if err := errors.Join(err, log.Close()); err != nil {
		r.emitWarning("The chat of %s was not saved: %v", taskName, err)
	}
}

// emitTaskHistory emits the events that earlier processes logged for taskName.
func (r *Run) emitTaskHistory(taskName string) {
	resumedLog := r.openTaskLog(taskName)
	defer r.closeTaskLog(taskName, resumedLog.Log)
	events := resumedLog.ReadHistory()
	unfinishedToolsByCallID := map[string]string{} // tool name, by call ID, of each call that a crash interrupted
	for _, e := range events {
		switch e := e.(type) {
		case event.ToolStart:
			unfinishedToolsByCallID[e.ID] = e.Intent.Tool
		case event.ToolEnd:
			delete(unfinishedToolsByCallID, e.ID)
		}
	}
	for id, tool := range unfinishedToolsByCallID {
		endEvent := event.ToolEnd{ID: id, Tool: tool, Status: event.Canceled}
		events, _ = append(events, endEvent), resumedLog.Log.Append(endEvent) // ignore a write error: closeTaskLog reports it
	}
	r.Emit(event.TeamHistory{TaskName: taskName, Events: events})
}
