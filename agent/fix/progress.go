package fix

import (
	"slices"
	"strings"

	"gantry/tools/diagnostics"
	"gantry/tools/lazyregexp"
	"gantry/tools/patch"
)

// positionedFinding is a finding with a position that edits do not shift.
type positionedFinding struct {
	finding
	isOnChangedLine  bool
	stableLineNumber int // the line number, not counting changed lines
}

// positionFindings returns findings with their positions. changedLines maps
// each absolute path to its changed line numbers, in ascending order.
func positionFindings(findings []finding, changedLines map[string][]int) []positionedFinding {
	result := make([]positionedFinding, len(findings))
	for i, f := range findings {
		changedCount, isOnChangedLine := slices.BinarySearch(changedLines[f.absPath], f.LineNumber)
		result[i] = positionedFinding{f, isOnChangedLine, f.LineNumber - changedCount}
	}
	return result
}

// matchKey identifies the same finding before and after a round.
type matchKey struct {
	findingKey
	stableLineNumber int // positionedFinding.position, or -1 if the finding is on a changed line
}

func (f positionedFinding) getMatchKey() matchKey {
	if f.isOnChangedLine {
		return matchKey{f.getKey(), -1}
	}
	return matchKey{f.getKey(), f.stableLineNumber}
}

// findingDiff compares the findings before and after a round.
type findingDiff struct {
	oldFindings, newFindings []positionedFinding
	// resolvedFindings are only in before; addedFindings are only in after.
	resolvedFindings, addedFindings []positionedFinding
	identifiers                     map[string]bool // set of the identifiers on the changed lines
}

func (r *round) compareFindings() findingDiff {
	removedLines, addedLines, identifiers := map[string][]int{}, map[string][]int{}, map[string]bool{}
	for _, change := range r.changes {
		for line := range patch.ComputeDiff(change.Path, change.OldText, change.NewText).NumberedLines() {
			switch line.Op {
			case patch.Delete:
				removedLines[change.absPath] = append(removedLines[change.absPath], line.OldNumber)
			case patch.Add:
				addedLines[change.absPath] = append(addedLines[change.absPath], line.NewNumber)
			default:
				continue
			}
			for _, name := range identifierPattern().FindAllString(line.Text, -1) {
				identifiers[name] = true
			}
		}
	}
	oldFindings, newFindings := positionFindings(r.resultBefore.findings, removedLines), positionFindings(r.resultAfter.findings, addedLines)
	getKey := positionedFinding.getMatchKey
	return findingDiff{oldFindings, newFindings, diagnostics.SubtractBaseline(oldFindings, newFindings, getKey), diagnostics.SubtractBaseline(newFindings, oldFindings, getKey), identifiers}
}

// isProgress reports whether the round resolved more findings than it caused. A
// new finding on an unchanged line is exempt if the checker had omitted it.
func (r *round) isProgress(diff findingDiff) bool {
	// A checker caps the findings per message (golangci-lint: per linter), and
	// which it prints can vary. Only editing a reported line frees a slot.
	freedSlotsByGroup, lastPositionsByPath := map[string]int{}, map[string]int{}
	for _, f := range diff.resolvedFindings {
		if f.isOnChangedLine && f.TestName == "" {
			freedSlotsByGroup[f.getLimitGroup()]++
		}
	}
	for _, f := range diff.oldFindings {
		lastPositionsByPath[f.Path] = max(lastPositionsByPath[f.Path], f.stableLineNumber)
	}
	hasReachedNextStep := diff.reachesNextStep()
	causedCount := 0
	for _, f := range diff.addedFindings {
		switch {
		case f.isOnChangedLine:
			causedCount++
		case hasReachedNextStep, diff.continuesTest(f):
		case f.TestName != "" && r.resultBefore.testTotals.HasStoppedEarly && r.resultAfter.testTotals.PassedCount > r.resultBefore.testTotals.PassedCount:
		case r.resultBefore.isTruncated && f.stableLineNumber >= lastPositionsByPath[f.Path]:
		case freedSlotsByGroup[f.getLimitGroup()] > 0:
			freedSlotsByGroup[f.getLimitGroup()]--
		default:
			causedCount++
		}
	}
	return len(diff.resolvedFindings) > causedCount
}

// continuesTest reports whether f's test previously failed at an earlier line.
func (d findingDiff) continuesTest(f positionedFinding) bool {
	return f.TestName != "" && slices.ContainsFunc(d.resolvedFindings, func(previousFinding positionedFinding) bool {
		return previousFinding.getKey() == f.getKey() && previousFinding.stableLineNumber < f.stableLineNumber && !previousFinding.isOnChangedLine
	})
}

// reachesNextStep reports whether the failing linter now passes, and the script
// fails in another checker whose findings mention no changed identifier.
func (d findingDiff) reachesNextStep() bool {
	if len(d.resolvedFindings) < len(d.oldFindings) || len(d.oldFindings) == 0 || d.oldFindings[0].TestName != "" {
		return false
	}
	previousFormatIndex := d.oldFindings[0].detectFormat()
	return !slices.ContainsFunc(d.newFindings, func(f positionedFinding) bool {
		if f.TestName != "" {
			return false
		}
		formatIndex := f.detectFormat()
		quotedText := strings.Join(quotedPattern().FindAllString(f.Message, -1), " ")
		mentionsChange := slices.ContainsFunc(identifierPattern().FindAllString(quotedText, -1), func(name string) bool { return d.identifiers[name] })
		return formatIndex == 0 || previousFormatIndex == 0 || formatIndex == previousFormatIndex || mentionsChange
	})
}

var (
	identifierPattern = lazyregexp.New(`[\pL_][\pL\pN_]*`)
	quotedPattern     = lazyregexp.New("`[^`]+`|\"[^\"]+\"|'[^']+'")
	// formatPattern has one group each for golangci-lint, mypy, tsc and ruff.
	formatPattern = lazyregexp.New(` (\([a-z][a-z0-9_]+\))$|(  \[[a-z-]+\]$)|(^error TS\d+)|(^[A-Z]+\d+ )`)
)

// detectFormat returns the group of formatPattern that matches Message, or 0.
func (f finding) detectFormat() int {
	groups := formatPattern().FindStringSubmatch(f.Message)
	if groups == nil {
		return 0
	}
	return 1 + slices.IndexFunc(groups[1:], func(group string) bool { return group != "" })
}

// getLimitGroup returns the linter or message under which a checker caps f.
func (f finding) getLimitGroup() string {
	if groups := formatPattern().FindStringSubmatch(f.Message); groups != nil && groups[1] != "" {
		return groups[1]
	}
	return f.Message
}
