package patch

import (
	"cmp"
	"slices"
)

// CompositeDiff combines two consecutive diffs, such as the staged and unstaged
// changes. The version between them, such as git's index, is called middle.
type CompositeDiff struct {
	File
	// FirstDiffLines selects the lines that only the first diff changes.
	FirstDiffLines LineSelection
}

// ComposeDiffs combines firstDiff and secondDiff. It returns ErrMismatch if the
// old side of secondDiff differs from the new side of firstDiff.
func ComposeDiffs(firstDiff, secondDiff File) (CompositeDiff, error) {
	composite := CompositeDiff{File: File{
		Path: secondDiff.Path, OldPath: firstDiff.OldPath, Status: firstDiff.Status,
		OldMode: firstDiff.OldMode, NewMode: secondDiff.NewMode,
		IsBinary: firstDiff.IsBinary || secondDiff.IsBinary, IsLarge: firstDiff.IsLarge || secondDiff.IsLarge, IsUnreadable: secondDiff.IsUnreadable,
		IsSubmodule: firstDiff.IsSubmodule || secondDiff.IsSubmodule, ContentID: firstDiff.ContentID + secondDiff.ContentID,
	}}
	switch {
	case secondDiff.Status == Deleted:
		composite.Status = Deleted
	case firstDiff.Status == Deleted:
		composite.Status = Modified
	}
	if composite.IsOpaque() {
		return composite, nil
	}
	return composite, composite.interleaveLines(firstDiff, secondDiff)
}

// interleaveLines builds c.Hunks from both diffs, in middle-version order.
func (c *CompositeDiff) interleaveLines(firstDiff, secondDiff File) error {
	firstLines, secondLines := slices.Collect(firstDiff.NumberedLines()), slices.Collect(secondDiff.NumberedLines())
	var position NumberedLine // the next line's numbers in the old and the new version
	for middleNumber := 0; len(firstLines)+len(secondLines) > 0; {
		isInFirst := len(firstLines) > 0 && (len(secondLines) == 0 || firstLines[0].NewNumber <= secondLines[0].OldNumber)
		isInSecond := len(secondLines) > 0 && (len(firstLines) == 0 || secondLines[0].OldNumber <= firstLines[0].NewNumber)
		firstLine, secondLine, lineNumber, section := Line{Op: Context}, Line{Op: Context}, 0, ""
		if isInSecond {
			secondLine, lineNumber, section = secondLines[0].Line, secondLines[0].OldNumber, secondDiff.Hunks[secondLines[0].HunkIndex].Section
		}
		if isInFirst {
			firstLine, lineNumber, section = firstLines[0].Line, firstLines[0].NewNumber, firstDiff.Hunks[firstLines[0].HunkIndex].Section
		}
		if lineNumber != middleNumber {
			position.OldNumber, position.NewNumber, middleNumber = position.OldNumber+lineNumber-middleNumber, position.NewNumber+lineNumber-middleNumber, lineNumber
			c.Hunks = append(c.Hunks, Hunk{OldStart: position.OldNumber, NewStart: position.NewNumber, Section: section})
		}
		switch {
		case firstLine.Op == Delete:
			position.Line, isInSecond = firstLine, false
		case secondLine.Op == Add:
			position.Line, isInFirst = secondLine, false
		case isInFirst && isInSecond && firstLine.Text != secondLine.Text:
			return c.newMismatchError(position)
		default:
			position.Line = Line{composeOps(firstLine.Op, secondLine.Op), cmp.Or(firstLine.Text, secondLine.Text)}
			middleNumber++
		}
		hunk := &c.Hunks[len(c.Hunks)-1]
		hunk.Lines = append(hunk.Lines, position.Line)
		if position.Op != Context {
			c.FirstDiffLines = append(c.FirstDiffLines, isInFirst && position.Op == firstLine.Op)
		}
		position.advanceCounters()
		if isInFirst {
			firstLines = firstLines[1:]
		}
		if isInSecond {
			secondLines = secondLines[1:]
		}
	}
	return nil
}

func composeOps(firstOp, secondOp Op) Op {
	switch {
	case firstOp == Add && secondOp == Delete:
		return Intermediate
	case firstOp == Add:
		return Add
	}
	return secondOp
}

func (c CompositeDiff) isInMiddle(line NumberedLine) bool {
	return line.Op == Context || line.Op == Intermediate || (line.Op == Add) == c.FirstDiffLines.Contains(line)
}

// ApplyToMiddle makes the selected lines of middleText match the new version.
func (c CompositeDiff) ApplyToMiddle(middleText string, selection LineSelection) (string, error) {
	return c.rewriteText(middleText, c.isInMiddle, overrideSelectedLines(c.isInMiddle, selection, Op.IsInNew))
}

// RevertInMiddle makes the selected lines of middleText match the old version.
func (c CompositeDiff) RevertInMiddle(middleText string, selection LineSelection) (string, error) {
	return c.rewriteText(middleText, c.isInMiddle, overrideSelectedLines(c.isInMiddle, selection, Op.IsInOld))
}
