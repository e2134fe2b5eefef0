package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/prompts"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

func (l *repairLoop) runRound(ctx context.Context, batch []finding) error {
	l.waitForNextSecond()
	l.roundCount++
	id, startTime := event.NewID(), time.Now()
	emitNested := func(e event.Event) { l.emit(event.Nest(id, fmt.Sprint("round ", l.roundCount), e)) }
	l.emit(event.ToolStart{ID: id, Intent: toolcall.Intent{Tool: event.FixRoundTool, Effect: toolcall.EffectNone, Target: formatRoundTitle(l.roundCount, batch)}})
	l.emit(event.Activity{Label: fmt.Sprintf("Round %d: %s left", l.roundCount, describeFindingCount(l.currentResult.findings))})

	round := &round{
		id: id, root: l.Runtime.Tree.Root, batch: batch, resultBefore: l.currentResult, scriptPaths: l.scriptPaths,
		activity: &activityLog{editsByPath: map[string][]toolEdit{}},
	}
	options := agent.Options{
		Name: "fix", Label: "fix", Definition: l.buildAgentDefinition(), Model: l.model,
		Emit: emitNested, SessionID: l.Log.ID, ShouldSkipCheckReminder: true,
		Interceptors: []agent.Interceptor{l.newInterceptor(round.activity)},
	}
	if l.checkCommand.isExplicit {
		options.CheckCommand = l.checkCommand.script
	}
	done := l.Runtime.NewAgent(options).RunTurn(ctx, agent.Input{ID: id, Text: fmt.Sprintf("Repair %s (round %d).", describeFindingCount(batch), l.roundCount), Attachments: l.buildRoundPrompt(batch)})
	l.usage = l.usage.Add(done.Usage)

	verdict, err := l.finishRound(ctx, round, emitNested)
	l.lastFeedback = strings.TrimSpace(verdict.rejectionReason + "\n" + verdict.commandOutput)
	l.attempts.recordRound(batch, l.lastFeedback)
	endEvent := event.ToolEnd{ID: id, Tool: event.FixRoundTool, Status: event.Failed, Duration: time.Since(startTime)}
	endEvent.Result = toolcall.Result{Text: verdict.rejectionReason, Summary: verdict.summary + " · " + l.FormatUsage(done.Usage)}
	l.consecutiveFailureCount++
	if verdict.rejectionReason == "" {
		endEvent.Status, l.consecutiveFailureCount = event.Succeeded, 0
	} else if ctx.Err() != nil {
		endEvent.Status = event.Canceled
	}
	l.emit(endEvent)
	return cmp.Or(err, l.checkTurnOutcome(done), ctx.Err())
}

// formatRoundTitle returns a title such as "3 a.go +2". It must be short, since
// the finding counts and the cost are on the same line.
func formatRoundTitle(roundNumber int, batch []finding) string {
	title, paths := strconv.Itoa(roundNumber), listPaths(batch)
	if len(paths) > 0 {
		title += " " + filepath.Base(paths[0])
	}
	if len(paths) > 1 {
		title += " +" + strconv.Itoa(len(paths)-1)
	}
	return title
}

func describeFindingCount(findings []finding) string {
	if len(findings) == 0 {
		return "the failure"
	}
	return textfmt.FormatCount(len(findings), "finding")
}

func (l *repairLoop) buildAgentDefinition() *prompts.Agent {
	scopePromptName := "fix-narrow"
	if l.AllowsLogicChanges {
		scopePromptName = "fix-logic"
	}
	body := prompts.BuiltinText("fix") + "\n" + prompts.BuiltinText(scopePromptName)
	if !l.AllowsSuppression {
		body += "\n" + prompts.BuiltinText("fix-silencing")
	}
	return &prompts.Agent{Name: "fix", Body: body, Tools: []string{
		"read_file", "replace_in_file", "write_file", "search_files", "list_files", "run_check", "bash", "job",
	}}
}

// checkTurnOutcome returns an error if done's failure would recur next round.
func (l *repairLoop) checkTurnOutcome(done event.Done) error {
	l.limitOutcome = ""
	switch done.Outcome {
	case event.Errored:
		return errors.New(done.Cause)
	case event.CostLimit:
		return event.StopError{Outcome: done.Outcome, Cause: done.Cause}
	case event.StepLimit, event.Repetition, event.Truncated:
		l.limitOutcome = done.Outcome
	}
	return nil
}

func (l *repairLoop) finishRound(ctx context.Context, round *round, emit func(event.Event)) (roundVerdict, error) {
	if _, err := l.planRevert(context.WithoutCancel(ctx), round); err != nil {
		return roundVerdict{summary: "not evaluated", rejectionReason: err.Error()},
			newStopError("Round %d cannot be evaluated or reverted, so review its changes: %s.", l.roundCount, strings.TrimSuffix(err.Error(), "."))
	}
	hadChanges := round.hasAttributedChanges()
	verdict := l.evaluateRound(ctx, round, emit)
	l.isLastRoundKept = verdict.rejectionReason == ""
	if l.isLastRoundKept {
		l.acceptedRoundCount++
		l.turnIDs = append(l.turnIDs, round.id)
		return verdict, nil
	}
	if err := l.revertRound(ctx, round, emit); err != nil {
		verdict.summary, l.turnIDs = "not reverted", append(l.turnIDs, round.id)
		return verdict, newStopError("Round %d could not be fully reverted: %s. `gantry undo` shows its remaining changes.", l.roundCount, strings.TrimSuffix(err.Error(), "."))
	}
	if ctx.Err() != nil {
		return verdict, nil
	}
	// Rerun the check, so that a user's edit is not blamed on the next round.
	err := l.refreshFindings(ctx, emit)
	if !hadChanges && l.currentResult.isClean() {
		verdict = roundVerdict{summary: formatFindingCounts(round.resultBefore, l.currentResult)}
	}
	return verdict, err
}

// waitForNextSecond sleeps, for Python findings, until the second after
// lastRunTime: .pyc files and mypy's cache compare only size and mtime seconds.
func (l *repairLoop) waitForNextSecond() {
	if slices.ContainsFunc(l.currentResult.findings, func(f finding) bool { return strings.HasSuffix(f.Path, ".py") }) {
		const clockTick = 10 * time.Millisecond // maximum lag of a file's mtime behind the clock
		time.Sleep(time.Until(l.lastRunTime.Truncate(time.Second).Add(time.Second + clockTick)))
	}
}

// round is the state of one agent turn and its evaluation.
type round struct {
	id, root                  string
	batch                     []finding
	activity                  *activityLog
	changes                   []fileChange
	resultBefore, resultAfter checkResult // check results around the round; after is zero until the check has run
	scriptPaths               []string
}
