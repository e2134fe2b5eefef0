package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/event"
)

const (
	maxBatchFindings = 10
	maxBatchFiles    = 3
	// maxAttempts limits a finding's rounds: two in a row, then one at the end.
	maxAttempts = 3

	contextLineCount = 5
	// maxPromptOutputBytes limits the command output in a prompt.
	maxPromptOutputBytes = 6000
)

// findingKey identifies a finding across edits, so it omits the line number.
// The zero value represents unparsed output.
type findingKey struct{ path, message string }

func (f finding) getKey() findingKey {
	return findingKey{f.Path, cmp.Or(f.TestName, f.Message)}
}

func countFindingsByKey(findings []finding) map[findingKey]int {
	countsByKey := map[findingKey]int{}
	for _, f := range findings {
		countsByKey[f.getKey()]++
	}
	return countsByKey
}

// attemptHistory maps each finding to its consecutive rejected rounds.
type attemptHistory map[findingKey]attemptRecord

type attemptRecord struct {
	attemptCount int
	feedback     string // why the last round on the finding was rejected
}

// recordRound counts a rejected round for each finding of batch. If feedback is
// "", the round was kept, and their counts are reset.
func (h attemptHistory) recordRound(batch []finding, feedback string) {
	countsByKey := countFindingsByKey(batch)
	if len(batch) == 0 {
		countsByKey[findingKey{}] = 1
	}
	for key := range countsByKey {
		if feedback == "" {
			delete(h, key)
		} else {
			h[key] = attemptRecord{h[key].attemptCount + 1, feedback}
		}
	}
}

// selectBatch returns the findings for the next round. It prefers blocking
// findings, then errors, then warnings, each sorted by path and line.
func (h attemptHistory) selectBatch(findings []finding) (batch []finding) {
	candidates := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.isRestricted || h[f.getKey()].attemptCount >= maxAttempts })
	getPriority := func(f finding) int {
		switch {
		case h[f.getKey()].attemptCount == maxAttempts-1:
			return 3
		case f.IsBlocking:
			return 0
		case f.IsWarning:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(candidates, func(f, g finding) int {
		return cmp.Or(getPriority(f)-getPriority(g), strings.Compare(f.Path, g.Path), f.LineNumber-g.LineNumber)
	})
	for _, f := range candidates {
		if len(batch) == maxBatchFindings || getPriority(f) != getPriority(candidates[0]) || len(listPaths(append(batch, f))) > maxBatchFiles {
			break
		}
		batch = append(batch, f)
	}
	return batch
}

func listPaths(batch []finding) (paths []string) {
	for _, f := range batch {
		paths = append(paths, f.Path)
	}
	return slices.Compact(paths)
}

// selectNextBatch returns the next round's findings, which are empty if the
// output is unparsed. It returns a StopError if no further round may run.
func (l *repairLoop) selectNextBatch() ([]finding, error) {
	batch := l.attempts.selectBatch(l.currentResult.findings)
	var nextStep string
	switch {
	case l.roundCount >= l.MaxRounds:
		nextStep = "Raise --max-rounds to continue."
	case !l.currentResult.isUnparsed() && !slices.ContainsFunc(l.currentResult.findings, func(f finding) bool { return !f.isRestricted }):
		nextStep = "The remaining findings are in secret files or outside the project; fix them manually."
	case l.consecutiveFailureCount >= maxConsecutiveFailures, len(batch) == 0 && (!l.currentResult.isUnparsed() || l.attempts[findingKey{}].attemptCount >= maxAttempts):
		nextStep = "The agent makes no progress; try another model."
		if !l.AllowsLogicChanges {
			nextStep = "The agent makes no progress; try --logic, or another model."
		}
	default:
		return batch, nil
	}
	return nil, event.StopError{Outcome: cmp.Or(l.limitOutcome, event.Errored), Cause: "The check still fails. " + nextStep}
}

func (l *repairLoop) buildRoundPrompt(batch []finding) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The check is `%s`.\n", l.checkCommand.script)
	if l.verifyCommand.script != "" {
		fmt.Fprintf(&text, "`%s` must pass too.\n", l.verifyCommand.script)
	}
	if l.lastFeedback != "" {
		fmt.Fprintf(&text, "\nThe last round was rejected. %s\n", l.lastFeedback)
	}
	if len(batch) == 0 {
		fmt.Fprintf(&text, "\nIt fails with %s:\n<output>\n%s\n</output>\n", l.currentResult.exitSummary, l.currentResult.truncateOutput(maxPromptOutputBytes))
	} else if earlierFeedback := l.attempts[batch[0].getKey()].feedback; earlierFeedback != "" && earlierFeedback != l.lastFeedback {
		fmt.Fprintf(&text, "\nAn earlier round on these findings was rejected. %s\n", earlierFeedback)
	}
	for _, path := range listPaths(batch) {
		group := slices.DeleteFunc(slices.Clone(batch), func(f finding) bool { return f.Path != path })
		text.WriteString("\n")
		for _, f := range group {
			text.WriteString(f.String() + "\n" + f.Detail)
		}
		text.WriteString(l.formatSourceExcerpt(group))
	}
	return l.Runtime.Redactor().RedactString(text.String())
}

// formatSourceExcerpt returns the lines around findings, which share a file.
func (l *repairLoop) formatSourceExcerpt(findings []finding) string {
	absPath := findings[0].absPath
	if absPath == "" || !l.Runtime.CanRead(absPath) {
		return "" // the file was not found, or the model needs approval to read it
	}
	// Redact the whole file, since an excerpt may begin inside a private key.
	originalText := loadFile(absPath).Text
	redactedText := l.Runtime.Redactor().RedactString(originalText)
	if strings.Count(redactedText, "\n") != strings.Count(originalText, "\n") {
		return "" // redaction changed the line count, so line numbers would be wrong
	}
	var text strings.Builder
	lineNumber, lastLineNumber := 0, 0
	for line := range strings.Lines(redactedText) {
		lineNumber++
		if !slices.ContainsFunc(findings, func(f finding) bool { return max(f.LineNumber-lineNumber, lineNumber-f.LineNumber) <= contextLineCount }) {
			continue
		}
		if lastLineNumber != 0 && lastLineNumber != lineNumber-1 {
			text.WriteString("…\n")
		}
		lastLineNumber = lineNumber
		fmt.Fprintf(&text, "%d\t%.300s\n", lineNumber, strings.TrimRight(line, "\r\n"))
	}
	if lastLineNumber == 0 {
		return ""
	}
	return fmt.Sprintf("<lines path=%q>\n%s</lines>\n", findings[0].Path, strings.ToValidUTF8(text.String(), "\uFFFD"))
}
