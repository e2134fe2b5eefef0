package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/sessionlog"
	"gantry/prompts"
	"gantry/tools/fspath"
	"gantry/tools/textfmt"
)

const maxReworkCount = 3

// worker implements one task in its worktree and merges it.
type worker struct {
	*Run
	task   *taskState
	cancel context.CancelFunc
	// agent is nil until the first turn. It is assigned under mu.
	agent *agent.Agent

	log           *sessionlog.Log
	worktree      *runWorktree
	baseCommit    string // the integration branch commit that the worktree is based on
	artifacts     setupArtifacts
	reportedPaths map[string]bool // unowned paths already reported to the agent

	hasReportedIgnoredFiles bool
}

// reworkError rejects a submission; feedback is the agent's next prompt.
type reworkError struct{ summary, feedback string }

func (e *reworkError) Error() string { return e.summary }

func joinReworkErrors(firstErr, secondErr *reworkError) *reworkError {
	if firstErr == nil || secondErr == nil {
		return cmp.Or(firstErr, secondErr)
	}
	return &reworkError{firstErr.summary + "; " + secondErr.summary, firstErr.feedback + "\n\n" + secondErr.feedback}
}

// runTask implements and merges w.task. It returns nil if the task merged.
func (w *worker) runTask(ctx context.Context) error {
	w.log = w.openTaskLog(w.task.Name).Log
	defer w.closeTaskLog(w.task.Name, w.log)
	err := w.openWorktree(ctx)
	if err == nil {
		err = w.runTaskLoop(ctx)
	}
	if w.worktree != nil {
		w.worktree.runtime.Close()
	}
	switch {
	case err == nil:
		w.removeTaskWorktree(ctx, w.copyTask())
	case w.baseCommit != "":
		// If the commit fails, the changes remain in the worktree.
		_, _ = w.commitChanges(context.WithoutCancel(ctx))
	}
	return err
}

func (w *worker) runTaskLoop(ctx context.Context) error {
	feedback := ""
	for reworkCount := 0; ; reworkCount++ {
		if feedback != "" || !w.copyTask().IsSubmitted {
			if err := w.runTurn(ctx, feedback); err != nil {
				return err
			}
		}
		err := w.submitChanges(ctx, reworkCount == maxReworkCount)
		reworkErr, ok := errors.AsType[*reworkError](err)
		if !ok {
			return err
		}
		if err := w.updateState(func(*runState) { w.task.Stage, w.task.IsSubmitted = event.TaskRunning, false }); err != nil {
			return err
		}
		if reworkCount == maxReworkCount {
			return errors.New(reworkErr.summary)
		}
		w.emitTaskEvent(event.Notice{Text: "Returned to the worker: " + reworkErr.summary, IsWarning: true})
		feedback = reworkErr.feedback
	}
}

// runTurn runs one agent turn on feedback; the first adds the initial prompt.
func (w *worker) runTurn(ctx context.Context, feedback string) error {
	prompt := agent.Input{Text: feedback}
	if w.agent == nil {
		prompt = w.buildInitialPrompt(ctx, feedback)
	}
	done := w.agent.RunTurn(ctx, prompt)
	if done.Outcome != event.Answered {
		return event.StopError{Outcome: done.Outcome, Cause: done.Cause}
	}
	if done.UnapprovedCount > 0 {
		if changedPaths, err := w.listChanges(ctx); err == nil && len(changedPaths) == 0 {
			return errors.New("its calls need approval, but the run is non-interactive; use another --mode, or --allow them")
		}
		w.emitWarning("%s finished without %s that needed approval; see its chat.", w.task.Name, textfmt.FormatCount(done.UnapprovedCount, "tool call"))
	}
	return w.updateState(func(*runState) {
		w.task.Report, w.task.IsSubmitted, w.task.Note, w.task.Cause = done.Answer, true, "", ""
	})
}

// emitTaskEvent logs e, and emits it nested under the task's name.
func (w *worker) emitTaskEvent(e event.Event) {
	if e, ok := e.(event.Usage); ok {
		w.mu.Lock()
		w.task.Usage = w.task.Usage.Add(e.Usage)
		w.emitStatusLocked()
		w.mu.Unlock()
	}
	if err := w.log.Append(e); err != nil {
		w.emitWarning("%v", err)
	}
	w.Emit(event.Nest(w.task.Name, w.task.Name, e))
}

// copyTask returns a shallow copy of w.task, whose slices are append-only.
func (w *worker) copyTask() *taskState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return new(*w.task)
}

const (
	maxAttachedFiles = 10
	maxReportBytes   = 4000
)

// buildInitialPrompt creates w.agent and returns its first prompt.
func (w *worker) buildInitialPrompt(ctx context.Context, feedback string) agent.Input {
	task, plan := w.task, w.state.Plan
	workerAgent := w.worktree.runtime.NewAgent(agent.Options{
		Name: "worker", Label: task.Name, Model: w.Model, Emit: w.emitTaskEvent, ShouldSkipCheckReminder: true,
		Interceptors: []agent.Interceptor{w.newOwnershipInterceptor()}, ExtraTools: w.newRequestTools(),
		Definition: &prompts.Agent{Name: "worker", Body: prompts.BuiltinText("team-worker"), Tools: []string{
			"bash", "list_files", "read_file", "write_file", "replace_in_file", "search_files", "run_check", "git_diff", "ask_user",
		}},
	})
	changedPaths, _ := w.listChanges(ctx) // on error, the prompt omits the earlier changes, but the worktree has them
	missingFiles := w.describeMissingFiles(ctx)
	// sharedContext is hidden in the chat, since most workers get the same text.
	var text, sharedContext strings.Builder
	writeSection := func(builder *strings.Builder, title, body string) {
		if body != "" {
			fmt.Fprintf(builder, "\n%s:\n%s\n", title, strings.TrimSpace(body))
		}
	}
	w.mu.Lock()
	w.agent = workerAgent
	ownedPatterns := task.listOwnedPatterns()
	fmt.Fprintf(&text, "Task: %s\n\n%s\n\nYour files: %s\nThe check: %s\n", task.Name, strings.TrimSpace(task.Description), strings.Join(ownedPatterns, ", "), plan.CheckCommand)
	writeSection(&sharedContext, "The team's goal", w.state.Goal)
	writeSection(&sharedContext, "The architecture", plan.Architecture)
	dependencies := plan.collectDependencies(task.Dependencies)
	for _, otherTask := range w.state.Tasks {
		if dependencies[otherTask.Name] {
			writeSection(&sharedContext, "What "+otherTask.Name+" reported", textfmt.TruncateWithEllipsis(otherTask.Report, maxReportBytes))
		}
	}
	writeSection(&text, "What the user's checkout has and your worktree lacks", missingFiles)
	if len(changedPaths) > 0 {
		writeSection(&text, "Earlier work", "An earlier attempt changed "+formatNames(changedPaths)+". Its changes are present; resume it.")
	}
	writeSection(&text, "Why the last attempt failed", task.Cause)
	writeSection(&text, "A note from the user", task.Note)
	writeSection(&text, "What is left to do", feedback)
	w.mu.Unlock()
	return agent.Input{Text: strings.TrimSpace(text.String()), Attachments: sharedContext.String() + "\n", Mentions: w.selectReadableFiles(append(ownedPatterns, changedPaths...))}
}

// selectReadableFiles filters patterns to files readable without approval.
func (w *worker) selectReadableFiles(patterns []string) (names []string) {
	for _, name := range patterns {
		target := filepath.Join(w.worktree.Root, name)
		info, err := os.Lstat(target)
		isSkipped := err != nil || !info.Mode().IsRegular() || isLockfile(name) && info.Size() > 4000 || slices.Contains(names, name)
		if !isSkipped && len(names) < maxAttachedFiles && w.worktree.runtime.CanRead(fspath.RealPath(target)) {
			names = append(names, name)
		}
	}
	return names
}
