package fix

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/diagnostics"
	"gantry/tools/textfmt"
)

type roundVerdict struct {
	summary         string
	rejectionReason string // why the round is rejected; empty if it is kept
	commandOutput   string // check or verify output for the next round's prompt
}

// evaluateRound runs the check and verify on round's changes, and returns
// whether to keep them. For a kept round, it updates l.currentResult.
func (l *repairLoop) evaluateRound(ctx context.Context, round *round, emit func(event.Event)) roundVerdict {
	canceledVerdict := roundVerdict{summary: "reverted", rejectionReason: "It had not been checked."}
	if !round.hasAttributedChanges() {
		return roundVerdict{summary: "no change", rejectionReason: "It changed no file."}
	} else if ctx.Err() != nil {
		return canceledVerdict
	}
	if description := round.describeSuppression(); description != "" && !l.AllowsSuppression {
		return roundVerdict{summary: "reverted", rejectionReason: "It " + description + ". That counts as suppression."}
	}
	resultAfter := l.runInRound(ctx, l.checkCommand, round, emit)
	round.resultAfter = resultAfter
	verdict := roundVerdict{summary: formatFindingCounts(l.currentResult, resultAfter), rejectionReason: round.describeRegression(), commandOutput: describeNewFindings(l.currentResult, resultAfter)}
	lostTestCount := countLostTests(l.currentResult, resultAfter)
	var verifyResult checkResult
	if verdict.rejectionReason == "" && l.verifyCommand.script != "" {
		verifyResult = l.runInRound(ctx, l.verifyCommand, round, emit)
		lostTestCount = max(lostTestCount, countLostTests(l.lastVerifyResult, verifyResult))
		if !verifyResult.isSuccess() && l.isVerified {
			verdict.rejectionReason, verdict.commandOutput = fmt.Sprintf("It made --verify fail (%s).", verifyResult.exitSummary), verifyResult.truncateOutput(maxPromptOutputBytes/2)
		}
	}
	if verdict.rejectionReason == "" && lostTestCount > 0 && !l.AllowsSuppression {
		verdict.rejectionReason = "It stopped " + textfmt.FormatCount(lostTestCount, "test") + " from running. That counts as suppression."
	}
	switch {
	case ctx.Err() != nil:
		return canceledVerdict
	case verdict.rejectionReason != "":
		verdict.summary += ", reverted"
		return verdict
	}
	l.currentResult, l.lastVerifyResult = resultAfter, verifyResult
	l.isVerified = l.verifyCommand.script != "" && verifyResult.isSuccess()
	return roundVerdict{summary: verdict.summary}
}

// describeRegression returns why r.after is no better than r.before, or "".
func (r *round) describeRegression() string {
	resultBefore, resultAfter := r.resultBefore, r.resultAfter
	diff := r.compareFindings()
	isBlocking := func(f finding) bool { return f.IsBlocking }
	isError := func(f finding) bool { return !f.IsWarning }
	hasResolvedBlocking := slices.ContainsFunc(diff.resolvedFindings, func(f positionedFinding) bool { return f.IsBlocking })
	hasAddedBlocking := slices.ContainsFunc(diff.addedFindings, func(f positionedFinding) bool { return f.IsBlocking && f.isOnChangedLine })
	switch {
	case resultAfter.abortReason != "":
		return "After it the check " + resultAfter.abortReason + "."
	case resultAfter.hasStackTrace() && !resultBefore.hasStackTrace() && resultAfter.passedStepCount == resultBefore.passedStepCount && resultAfter.isSuccess() == resultBefore.isSuccess():
		return "After it the check crashed."
	case resultAfter.isClean(), resultAfter.passedStepCount > resultBefore.passedStepCount:
		return ""
	case resultAfter.passedStepCount < resultBefore.passedStepCount:
		return "It made an earlier step of the check fail."
	case resultBefore.isUnparsed():
		return "The check still fails."
	case resultAfter.isUnparsed():
		return "After it the check fails without any finding."
	case hasResolvedBlocking && !hasAddedBlocking: // fixing a blocking finding may expose any number of others
		return ""
	case hasAddedBlocking, countFindings(resultAfter.findings, isBlocking) > countFindings(resultBefore.findings, isBlocking):
		return "It introduced an error that hides the other findings."
	case len(resultAfter.findings) >= len(resultBefore.findings) && r.isProgress(diff):
		return ""
	case len(resultAfter.findings) > len(resultBefore.findings):
		return "It added more findings than it fixed."
	case len(resultAfter.findings) == len(resultBefore.findings):
		return "It left as many findings as before."
	case countFindings(resultAfter.findings, isError) > countFindings(resultBefore.findings, isError):
		return "It turned warnings into errors."
	}
	return ""
}

func countFindings(findings []finding, predicate func(finding) bool) (findingCount int) {
	for _, f := range findings {
		if predicate(f) {
			findingCount++
		}
	}
	return findingCount
}

// describeNewFindings lists the first new findings, or the unparsed output.
func describeNewFindings(resultBefore, resultAfter checkResult) string {
	if resultAfter.isUnparsed() {
		return resultAfter.truncateOutput(maxPromptOutputBytes / 2)
	}
	var lines []string
	for _, f := range diagnostics.SubtractBaseline(resultAfter.findings, resultBefore.findings, finding.getKey) {
		if !f.isRestricted && len(lines) < maxBatchFindings {
			lines = append(lines, "It added: "+f.String())
		}
	}
	return strings.Join(lines, "\n")
}

func countLostTests(resultBefore, resultAfter checkResult) int {
	if resultAfter.testTotals.HasStoppedEarly || resultAfter.passedStepCount < resultBefore.passedStepCount || (resultAfter.isTruncated || resultAfter.testTotals == diagnostics.TestTotals{}) && !resultAfter.isSuccess() {
		return 0
	}
	return max(0, resultBefore.testTotals.PassedCount+resultBefore.testTotals.FailedCount-resultAfter.testTotals.PassedCount-resultAfter.testTotals.FailedCount)
}

func formatFindingCounts(resultBefore, resultAfter checkResult) string {
	formatCount := func(result checkResult) string {
		if result.isUnparsed() || result.abortReason != "" {
			return result.exitSummary
		}
		return fmt.Sprint(len(result.findings))
	}
	if resultBefore.isUnparsed() && resultAfter.isClean() {
		return formatCount(resultBefore) + " → " + resultAfter.exitSummary
	}
	return formatCount(resultBefore) + " → " + formatCount(resultAfter)
}
