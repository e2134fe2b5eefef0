package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gantry/tools/textfmt"
)

type stepBuilder struct {
	stepRecord
	uncoveredPathsByKind map[fileKind][]string // changed paths that cannot be restored, by cause
}

// addChange adds c to Changes, or to uncoveredPathsByKind if c.Before was not saved.
func (b *stepBuilder) addChange(c pathChange) {
	switch cause := max(c.Before.Kind, c.After.Kind); {
	case !c.Before.Kind.isCovered():
		b.addUncoveredPath(c.Before.Kind, c.Path)
	case cause == kindGitData:
		b.addUncoveredPath(cause, c.Path)
	case c.Before != c.After:
		b.Changes = append(b.Changes, c)
	}
}

func (b *stepBuilder) addUncoveredPath(cause fileKind, path string) {
	if b.uncoveredPathsByKind == nil {
		b.uncoveredPathsByKind = map[fileKind][]string{}
	}
	b.uncoveredPathsByKind[cause] = append(b.uncoveredPathsByKind[cause], path)
}

func (b *stepBuilder) addHeadMove(oldHead, newHead string) {
	b.HeadMoves = []string{fmt.Sprintf("HEAD moved from %s to %s. Undo does not change commits or branches.", oldHead, newHead)}
	b.Warnings = append(b.Warnings, b.HeadMoves...)
}

type coverageWarning struct{ cause, text string }

func newUncoveredWarning(cause fileKind, paths []string) coverageWarning {
	descriptionsByKind := map[fileKind]string{
		kindIgnored:   "changes that commands make to ignored files",
		kindTooLarge:  fmt.Sprintf("files over %d GB", maxFileBytes>>30),
		kindOverQuota: "paths that exceed its storage quota",
		kindGitData:   "paths in a .git directory",
		kindSpecial:   "sockets, pipes and devices",
	}
	text := fmt.Sprintf("Undo does not cover %s: %s.", cmp.Or(descriptionsByKind[cause], "files that cannot be read"), formatPathList(paths, 3))
	return coverageWarning{text, text}
}

func (s *Store) formatNewWarnings(warnings ...coverageWarning) string {
	var texts []string
	for _, warning := range warnings {
		if !s.reportedCauses[warning.cause] {
			s.reportedCauses[warning.cause] = true
			texts = append(texts, warning.text)
		}
	}
	return strings.Join(texts, " ")
}

// recordStep appends a non-empty step to the journal and returns the warning
// for the user. saveErr, if not nil, is why content could not be saved.
func (s *Store) recordStep(turn Turn, builder *stepBuilder, saveErr error) (string, error) {
	warnings := s.completeStep(turn, builder, saveErr)
	var err error
	if len(builder.Changes)+len(builder.Warnings) > 0 || builder.Uncovered && !s.history.findLatestTurn(turn).isUncovered() {
		err = s.history.appendRecord(journalRecord{Step: &builder.stepRecord})
	}
	if err != nil {
		warnings = append(warnings, coverageWarning{"journal", fmt.Sprintf("Undo cannot record this change yet, and retries at the next step: %v.", err)})
	}
	if builder.Background { // a job step has no caller to display the warning
		return "", err
	}
	return s.formatNewWarnings(warnings...), err
}

// completeStep sets the turn, flags and warnings of builder. It returns
// warnings plus those for saveErr and the uncovered paths.
func (s *Store) completeStep(turn Turn, builder *stepBuilder, saveErr error, warnings ...coverageWarning) []coverageWarning {
	for _, cause := range slices.Sorted(maps.Keys(builder.uncoveredPathsByKind)) {
		warnings = append(warnings, newUncoveredWarning(cause, builder.uncoveredPathsByKind[cause]))
		builder.Incomplete = builder.Incomplete || cause != kindIgnored // kindIgnored is from format 1, which deliberately did not cover ignored files
	}
	if saveErr != nil {
		text := fmt.Sprintf("Undo does not cover this change, because the snapshot failed: %v.", saveErr)
		warnings = append(warnings, coverageWarning{"failure", text})
		builder.Incomplete = true
	}
	for _, warning := range warnings {
		if !slices.Contains(s.history.findLatestTurn(turn).Warnings, warning.text) {
			builder.Warnings = append(builder.Warnings, warning.text)
		}
	}
	const maxLabelLength = 500
	builder.Turn = turn
	builder.Turn.Label = fmt.Sprintf("%.*s", maxLabelLength, turn.Label)
	builder.Uncovered = builder.Uncovered || len(warnings) > 0
	return warnings
}

// recordUncoveredStep records a step that has no snapshot because of saveErr or
// s.disabledReason. The next lock holder retries a failed journal write.
func (s *Store) recordUncoveredStep(turn Turn, saveErr error) string {
	var builder stepBuilder
	var warnings []coverageWarning
	if saveErr == nil {
		warnings = append(warnings, coverageWarning{"disabled", s.disabledReason})
	}
	warnings = s.completeStep(turn, &builder, saveErr, warnings...)
	if len(builder.Warnings) > 0 || !s.history.findLatestTurn(turn).isUncovered() {
		s.unrecordedSteps = append(s.unrecordedSteps, &builder.stepRecord)
	}
	if s.isWritable {
		_ = s.retryUnrecordedSteps()
	}
	return s.formatNewWarnings(warnings...)
}

func (s *Store) retryUnrecordedSteps() error {
	for len(s.unrecordedSteps) > 0 {
		if err := s.history.appendRecord(journalRecord{Step: s.unrecordedSteps[0]}); err != nil {
			return err
		}
		s.unrecordedSteps = s.unrecordedSteps[1:]
	}
	return nil
}

func formatPathList(paths []string, maxPathCount int) string {
	return textfmt.FormatList(slices.Compact(slices.Sorted(slices.Values(paths))), maxPathCount)
}
