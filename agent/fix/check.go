package fix

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"gantry/agent/event"
	"gantry/tools"
	"gantry/tools/diagnostics"
	"gantry/tools/lazyregexp"
	"gantry/tools/shell"
	"gantry/tools/snapshot"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
	"gantry/tools/writeset"
)

// maxOutputBytes is the output size at which a command is aborted, since
// findings cannot be counted in truncated output.
const maxOutputBytes = 32 << 20

type checkCommand struct {
	script, dir string
	isExplicit  bool // true if the user specified the command; false if gantry detected it
	isCheck     bool
}

func (c checkCommand) newIntent() toolcall.Intent {
	intent := toolcall.Intent{Tool: event.FixVerifyTool, Effect: toolcall.EffectCommand, Target: c.script, Command: c.script, Dir: c.dir}
	if c.isCheck {
		intent.Tool = event.FixCheckTool
	}
	return intent
}

// checkResult is the result of one run of a checkCommand.
type checkResult struct {
	output      string
	exitSummary string // exit summary, such as "exit 1"
	exitCode    int
	findings    []finding
	// passedStepCount counts the steps that passed before the last && step run.
	passedStepCount int
	// abortReason, such as "was stopped", is set if the result is invalid.
	abortReason string
	testTotals  diagnostics.TestTotals
	// isTruncated means that the checker or a pipe limited the list of findings.
	isTruncated bool
}

func (c checkResult) isSuccess() bool  { return c.abortReason == "" && c.exitCode == 0 }
func (c checkResult) isClean() bool    { return c.isSuccess() && len(c.findings) == 0 }
func (c checkResult) isUnparsed() bool { return !c.isSuccess() && len(c.findings) == 0 }

func (c checkResult) truncateOutput(maxBytes int) string {
	return textfmt.TruncateMiddle(strings.TrimSpace(c.output), maxBytes)
}

// mayCauseFailure reports whether c's findings may have made verifyResult fail.
func (c checkResult) mayCauseFailure(verifyResult checkResult) bool {
	locations := map[finding]bool{}
	for _, f := range verifyResult.findings {
		locations[finding{absPath: f.absPath, LineNumber: f.LineNumber}] = true
	}
	return slices.ContainsFunc(c.findings, func(f finding) bool {
		return f.IsBlocking || locations[finding{absPath: f.absPath, LineNumber: f.LineNumber}]
	})
}

// runCommand runs command, and emits it as a tool call.
func (l *repairLoop) runCommand(ctx context.Context, command checkCommand, emit func(event.Event)) (result checkResult) {
	l.lastRunTime = time.Now()
	event.ReportCall(ctx, emit, command.newIntent(), func(onOutput func(string)) (toolcall.Result, error) {
		result = l.captureResult(ctx, command, onOutput)
		toolResult := toolcall.Result{Text: result.truncateOutput(tools.DefaultMaxResultBytes), Summary: result.exitSummary, IsFailure: !result.isSuccess()}
		if command.isCheck && len(result.findings) > 0 {
			toolResult.Summary, toolResult.IsFailure = textfmt.FormatCount(len(result.findings), "finding"), true
		}
		return toolResult, nil
	})
	return result
}

// runInRound runs command, whose writes are kept or reverted along with round.
func (l *repairLoop) runInRound(ctx context.Context, command checkCommand, round *round, emit func(event.Event)) checkResult {
	round.activity.recordCommand(command.script, command.dir, true)
	return l.runInTurn(ctx, command, round.id, emit)
}

// runBetweenRounds runs a command whose writes form a separate undo turn.
func (l *repairLoop) runBetweenRounds(ctx context.Context, command checkCommand, emit func(event.Event)) checkResult {
	turnID := event.NewID()
	if writeset.AnalyzeScript(command.script).RewritesFiles {
		l.turnIDs = append(l.turnIDs, turnID)
	}
	return l.runInTurn(ctx, command, turnID, emit)
}

// runInTurn runs command, and records any writes under turnID for undo.
func (l *repairLoop) runInTurn(ctx context.Context, command checkCommand, turnID string, emit func(event.Event)) (result checkResult) {
	if writes := writeset.AnalyzeScript(command.script); !writes.RewritesFiles && !writes.MayFix && !writes.IsUnbounded {
		return l.runCommand(ctx, command, emit)
	}
	turn := snapshot.Turn{ID: turnID, Session: l.Log.ID, Label: l.Runtime.Redactor().RedactString("/fix " + l.checkCommand.script)}
	err := l.Runtime.Snapshots.RecordCommand(ctx, turn, func(string) {}, func() error {
		result = l.runCommand(ctx, command, emit)
		return nil
	})
	if err != nil {
		return checkResult{exitSummary: "not started", abortReason: "could not start: " + err.Error()}
	}
	return result
}

func (l *repairLoop) captureResult(ctx context.Context, command checkCommand, onOutput func(string)) checkResult {
	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	outputBytes := 0
	outcome, err := l.Runtime.Tree.Shell.Run(runCtx, shell.Command{
		Script: insertStepMarkers(shell.EnablePipefail(command.script)), Dir: command.dir, Timeout: l.Timeout, IsForegroundOnly: true, ShouldMergeStderr: true,
		IsSandboxed: l.evaluateCommand(command).IsSandboxed, MaxOutputBytes: maxOutputBytes,
		OnOutput: func(text string) {
			outputBytes += len(text)
			if outputBytes > maxOutputBytes {
				cancel()
			}
			onOutput(strings.ReplaceAll(text, stepMarker, ""))
		},
	})
	if err != nil {
		return checkResult{exitSummary: "not started", abortReason: "could not start: " + err.Error()}
	}
	text := outcome.Stdout.Text
	result := checkResult{output: strings.ReplaceAll(text, stepMarker, ""), exitSummary: outcome.Summary(), exitCode: outcome.ExitCode, passedStepCount: strings.Count(text, stepMarker)}
	switch {
	case outputBytes > maxOutputBytes || outcome.Stdout.TruncatedBytes > 0:
		result.abortReason = fmt.Sprintf("printed over %d MB; give it fewer files at a time", maxOutputBytes>>20)
	case outcome.State == shell.TimedOut:
		result.abortReason = fmt.Sprintf("timed out after %v; if it needs longer, raise --timeout", l.Timeout)
	case outcome.State != shell.Exited:
		result.abortReason = "was stopped"
	default:
		result.abortReason = describeAbnormalExit(result)
	}
	if result.abortReason == "" {
		report := diagnostics.Parse(result.output)
		result.findings = l.resolveFindings(ctx, command, report.Diagnostics)
		result.testTotals = report.TestTotals
		result.isTruncated = report.IsTruncated || limitOptionPattern().MatchString(command.script)
	}
	if result.isSuccess() {
		// After exit 0, keep only errors in project files: a pipe can hide a failure.
		result.findings = slices.DeleteFunc(result.findings, func(f finding) bool { return f.IsWarning || f.absPath == "" || f.isRestricted })
	}
	return result
}

var (
	missingProgramPattern = lazyregexp.New(`(?m)^\S*(bash: (--: )?line \d+: \S+: command not found|python[\d.]*: No module named \S+)$`)
	limitOptionPattern    = lazyregexp.New(`\|\s*head\b|\s--?(failfast|bail)\b`)
	checkerCrashPattern   = lazyregexp.New(`(?m)error: (INTERNAL ERROR|internal compiler error).*|^Oops! Something went wrong.*`)
)

// describeAbnormalExit returns why the command crashed or did not start, or "".
func describeAbnormalExit(result checkResult) string {
	const exitNotExecutable, exitNotFound, maxSignalExit = 126, 127, 128 + 64
	// A checker prints a fatal error near the start or the end of its output.
	text := result.truncateOutput(64 << 10)
	missingProgram := missingProgramPattern().FindString(text)
	switch crashMessage := checkerCrashPattern().FindString(text); {
	case result.exitCode == exitNotExecutable || result.exitCode == exitNotFound:
		return fmt.Sprintf("could not start (%s): %.200s", result.exitSummary, text[strings.LastIndexByte(text, '\n')+1:])
	case missingProgram != "":
		return fmt.Sprintf("could not start: %.200s", missingProgram)
	case result.exitCode > 128 && result.exitCode <= maxSignalExit:
		return fmt.Sprintf("crashed (%s)", result.exitSummary)
	case crashMessage != "":
		return fmt.Sprintf("crashed: %.200s", crashMessage)
	}
	return ""
}

// hasStackTrace reports whether the output has a Python traceback or Go panic,
// which a failing test may also print.
func (c checkResult) hasStackTrace() bool {
	return slices.ContainsFunc([]string{"Traceback (most recent call last):", "panic: "}, func(prefix string) bool {
		return strings.HasPrefix(c.output, prefix) || strings.Contains(c.output, "\n"+prefix)
	})
}

const stepMarker = "[gantry: next step]\n"

// insertStepMarkers makes script print stepMarker at each && of its last list.
// A failing step skips the rest, so finding counts compare only within a step.
func insertStepMarkers(script string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || len(file.Stmts) == 0 {
		return script
	}
	for stmt := file.Stmts[len(file.Stmts)-1]; ; {
		list, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || list.Op != syntax.AndStmt {
			return script
		}
		offset := list.OpPos.Offset() // lists are left-associative, so earlier offsets remain valid
		script, stmt = script[:offset]+"&& echo '"+strings.TrimSpace(stepMarker)+"' "+script[offset:], list.X
	}
}
