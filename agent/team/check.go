package team

import (
	"context"
	"path"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/diagnostics"
	"gantry/tools/lazyregexp"
	"gantry/tools/shell"
	"gantry/tools/textfmt"
)

// checkResult is the result of the plan's check command on one commit.
type checkResult struct {
	Commit              string   `json:"commit"`
	HasPassed           bool     `json:"passed"`
	FailureFingerprints []string `json:"failures,omitempty"` // the Fingerprint of each diagnostics.Failure
	Output              string   `json:"output,omitempty"`   // the check's output, truncated to maxPromptOutputBytes

	// isPartial means that the check was killed, or its output truncated or empty.
	isPartial bool
	// isFromNewWorktree is true if no earlier command had run in the worktree.
	isFromNewWorktree bool
}

// quoteFailure returns the output line for failures[0], or else the last line.
func (c checkResult) quoteFailure(failures []string) string {
	for _, failure := range diagnostics.ListFailures(c.Output) {
		if len(failures) > 0 && failure.Fingerprint == failures[0] {
			return failure.Text
		}
	}
	return textfmt.ExtractLastLines(c.Output, 1)
}

func (r *Run) getCheckResult(ctx context.Context, emit func(event.Event), commit string) (checkResult, error) {
	if r.state.LastCheck.Commit == commit {
		return r.state.LastCheck, nil
	}
	emit(event.Notice{Text: "Checking the integration branch."})
	return r.checkCommit(ctx, emit, commit)
}

// getFinalCheckResult returns the check's result for commit in a new worktree,
// which has no stale ignored files.
func (r *Run) getFinalCheckResult(ctx context.Context, commit string) (checkResult, error) {
	if lastCheck := r.state.LastCheck; lastCheck.Commit == commit && lastCheck.isFromNewWorktree {
		return lastCheck, nil
	}
	r.emitNotice("Checking the result in a new worktree.")
	r.removeScratchWorktree()
	return r.checkCommit(ctx, r.Emit, commit)
}

func (r *Run) checkCommit(ctx context.Context, emit func(event.Event), commit string) (checkResult, error) {
	err := r.checkOutScratchWorktree(ctx, commit)
	if err == nil {
		err = r.scratchWorktree.runSetup(ctx, emit)
	}
	if err != nil {
		return checkResult{}, err
	}
	result, err := r.scratchWorktree.runCheck(ctx, emit, commit)
	if err != nil {
		return result, err
	}
	return result, r.updateState(func(s *runState) { s.LastCheck = result })
}

// killedExitCode is the exit status after SIGKILL, as from the OOM killer.
const killedExitCode = 137

// runCheck runs the plan's check command without network access.
func (w *runWorktree) runCheck(ctx context.Context, emit func(event.Event), commit string) (checkResult, error) {
	if _, err := w.ExpandLFSPointers(ctx, w.Submodules); err != nil {
		return checkResult{}, err
	}
	outcome, err := w.runCommand(ctx, emit, "run_check", w.plan.CheckCommand, false)
	result := checkResult{Commit: commit, HasPassed: err == nil && outcome.IsSuccess(), isFromNewWorktree: !w.IsReused}
	if err != nil || result.HasPassed {
		return result, err
	}
	output := strings.ReplaceAll(outcome.Stdout.Text, w.Root+"/", "")
	result.FailureFingerprints = listFingerprints(output)
	hasEndedEarly := outcome.State != shell.Exited || outcome.ExitCode == killedExitCode
	result.isPartial = hasEndedEarly || outcome.Stdout.TruncatedBytes > 0 || len(result.FailureFingerprints) == 0 || len(result.FailureFingerprints) >= diagnostics.MaxFailures
	if hasEndedEarly {
		result.FailureFingerprints = append(result.FailureFingerprints, "the check ended early: "+outcome.Summary())
	}
	result.Output = strings.TrimSpace(textfmt.TruncateMiddle(strings.TrimSpace(output), maxPromptOutputBytes) + "\n(" + outcome.Summary() + ")")
	return result, nil
}

func listFingerprints(output string) (fingerprints []string) {
	for _, failure := range diagnostics.ListFailures(output) {
		fingerprints = append(fingerprints, failure.Fingerprint)
	}
	return fingerprints
}

// findNewFailures returns the multiset currentFailures minus baselineFailures, unless isExempt.
func findNewFailures(baselineFailures, currentFailures []string, isExempt func(string) bool) []string {
	return slices.DeleteFunc(diagnostics.SubtractBaseline(currentFailures, baselineFailures, func(failure string) string { return failure }), isExempt)
}

var pathTokenPattern = lazyregexp.New(`[\pL\pN_./\[\]@+-]+`)

// mentionsFile reports whether line names a file that matches one of patterns.
func mentionsFile(line string, patterns []string) bool {
	return slices.ContainsFunc(pathTokenPattern().FindAllString(line, -1), func(token string) bool {
		token = path.Clean(strings.TrimRight(token, "."))
		return strings.ContainsAny(token, "./") && matchAnyPattern(patterns, token) ||
			slices.ContainsFunc(patterns, func(pattern string) bool { return path.Base(pattern) == token })
	})
}
