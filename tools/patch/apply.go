package patch

import (
	"errors"
	"fmt"
	"strings"
)

// ErrMismatch means that a text differs from the corresponding side of a diff.
var ErrMismatch = errors.New("the text does not match the diff")

// LineSelection marks changed lines by ChangeIndex. Missing elements are false.
type LineSelection []bool

// Contains reports whether line is a changed line and is selected.
func (s LineSelection) Contains(line NumberedLine) bool {
	return line.Op != Context && line.ChangeIndex < len(s) && s[line.ChangeIndex]
}

// SelectLines selects the changed lines for which isSelected returns true.
func (f File) SelectLines(isSelected func(NumberedLine) bool) LineSelection {
	var selection LineSelection
	for line := range f.NumberedLines() {
		if line.Op != Context {
			selection = append(selection, isSelected(line))
		}
	}
	return selection
}

// FilterHunks returns the diff of only the hunks whose isSelected is true.
func (f File) FilterHunks(isSelected []bool) File {
	allHunks, lineOffset := f.Hunks, 0
	f.Hunks = nil
	for i, hunk := range allHunks {
		if i < len(isSelected) && isSelected[i] {
			hunk.NewStart += lineOffset
			f.Hunks = append(f.Hunks, hunk)
		} else {
			oldCount, newCount := hunk.CountLines()
			lineOffset += oldCount - newCount
		}
	}
	return f
}

// Apply converts the old text to the new. It returns ErrMismatch unless every
// hunk matches at its exact line number.
func (f File) Apply(beforeText string) (string, error) {
	return f.rewriteText(beforeText, isInOld, isInNew)
}

// Revert reverts the selected lines in afterText, the new text.
func (f File) Revert(afterText string, selection LineSelection) (string, error) {
	return f.rewriteText(afterText, isInNew, overrideSelectedLines(isInNew, selection, Op.IsInOld))
}

func isInOld(line NumberedLine) bool { return line.Op.IsInOld() }
func isInNew(line NumberedLine) bool { return line.Op.IsInNew() }

// overrideSelectedLines returns a predicate that applies isOnSide to the lines in
// selection, and isInBase to the others.
func overrideSelectedLines(isInBase func(NumberedLine) bool, selection LineSelection, isOnSide func(Op) bool) func(NumberedLine) bool {
	return func(line NumberedLine) bool {
		if selection.Contains(line) {
			return isOnSide(line.Op)
		}
		return isInBase(line)
	}
}

// rewriteText converts text, which has the lines that satisfy isInSource, to
// those that satisfy isInTarget. It adds missing line endings between lines.
func (f File) rewriteText(text string, isInSource, isInTarget func(NumberedLine) bool) (string, error) {
	if f.IsOpaque() {
		return "", fmt.Errorf("%s cannot be changed by lines, because it is binary, too large or unreadable", f.Path)
	}
	var builder strings.Builder
	builder.Grow(len(text))
	appendText := func(part string) {
		if output := builder.String(); part != "" && output != "" && !strings.HasSuffix(output, "\n") {
			builder.WriteString(detectLineEnding(output, part))
		}
		builder.WriteString(part)
	}
	err := f.walkText(text, isInSource, appendText, func(line NumberedLine) {
		if isInTarget(line) {
			appendText(line.Text)
		}
	})
	if err != nil {
		return "", err
	}
	return builder.String(), nil
}

func detectLineEnding(beforeText, afterText string) string {
	if strings.HasSuffix(beforeText[:strings.LastIndexByte(beforeText, '\n')+1], "\r\n") || strings.HasSuffix(afterText, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// walkText passes the text between hunks to visitGap, and each hunk line to
// visitLine. text must contain the lines for which isInText is true.
func (f File) walkText(text string, isInText func(NumberedLine) bool, visitGap func(string), visitLine func(NumberedLine)) error {
	hunkIndex, oldNumber := -1, 1
	for line := range f.NumberedLines() {
		if line.HunkIndex != hunkIndex {
			endOffset, ok := skipLines(text, line.OldNumber-oldNumber)
			if !ok {
				return f.newMismatchError(line)
			}
			visitGap(text[:endOffset])
			hunkIndex, oldNumber, text = line.HunkIndex, line.OldNumber, text[endOffset:]
		}
		if isInText(line) {
			remainder, ok := strings.CutPrefix(text, line.Text)
			if !ok || remainder != "" && !strings.HasSuffix(line.Text, "\n") {
				return f.newMismatchError(line)
			}
			text = remainder
		}
		if line.Op.IsInOld() {
			oldNumber++
		}
		visitLine(line)
	}
	visitGap(text)
	return nil
}

func (f File) newMismatchError(line NumberedLine) error {
	return fmt.Errorf("%s, near line %d: %w", f.Path, line.NewNumber, ErrMismatch)
}

// skipLines returns the offset after lineCount lines, if text has that many.
func skipLines(text string, lineCount int) (endOffset int, ok bool) {
	for range lineCount {
		i := strings.IndexByte(text[endOffset:], '\n')
		if i < 0 {
			return 0, false
		}
		endOffset += i + 1
	}
	return endOffset, lineCount >= 0
}
