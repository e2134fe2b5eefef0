package patch

import (
	"slices"
	"strings"
	"unicode"

	"gantry/tools/textfile"
)

// ContextLines is the number of unchanged lines around a change.
const ContextLines = 3

// maxComparedLines limits the lines of both sides that are compared. Each costs about 100 bytes.
const maxComparedLines = 500_000

// ComputeDiff compares two versions of a file. Status is Added if beforeText is
// empty, else Modified; callers may override it. Content with a NUL is Binary,
// and changes that span over maxComparedLines are Large; neither has hunks.
func ComputeDiff(path, beforeText, afterText string) File {
	fileDiff := File{Path: path, Status: Modified}
	if beforeText == afterText {
		return fileDiff
	}
	if beforeText == "" {
		fileDiff.Status = Added
	}
	if IsBinary(beforeText) || IsBinary(afterText) {
		fileDiff.IsBinary = true
		return fileDiff
	}
	var prefix, suffix string
	if countLines(beforeText, afterText) > maxComparedLines {
		prefix, suffix = findCommonLines(beforeText, afterText)
		beforeText, afterText = beforeText[len(prefix):len(beforeText)-len(suffix)], afterText[len(prefix):len(afterText)-len(suffix)]
	}
	if countLines(beforeText, afterText) > maxComparedLines {
		fileDiff.IsLarge = true
		return fileDiff
	}
	skippedLineCount := max(strings.Count(prefix, "\n")-ContextLines, 0)
	contextStart, _ := skipLines(prefix, skippedLineCount)
	if contextEnd, ok := skipLines(suffix, ContextLines); ok {
		suffix = suffix[:contextEnd]
	}
	oldLines, newLines := splitLines(beforeText), splitLines(afterText)
	lines := appendLines(make([]Line, 0, max(len(oldLines), len(newLines))), Context, splitLines(prefix[contextStart:]))
	oldIndex := 0
	for _, e := range computeEdits(oldLines, newLines) {
		lines = appendLines(lines, Context, oldLines[oldIndex:e.Start])
		lines = appendLines(lines, Delete, oldLines[e.Start:e.End])
		lines = appendLines(lines, Add, newLines[e.ReplStart:e.ReplEnd])
		oldIndex = e.End
	}
	lines = appendLines(lines, Context, oldLines[oldIndex:])
	fileDiff.Hunks = groupHunks(appendLines(lines, Context, splitLines(suffix)), skippedLineCount+1, ContextLines)
	return fileDiff
}

func countLines(a, b string) int { return strings.Count(a, "\n") + strings.Count(b, "\n") }

// findCommonLines returns the common prefix and suffix, in whole lines.
func findCommonLines(a, b string) (prefix, suffix string) {
	prefixLength, suffixLength := textfile.CountCommonAffixes(a, b)
	prefix = a[:strings.LastIndexByte(a[:prefixLength], '\n')+1]
	_, suffix, _ = strings.Cut(a[len(a)-suffixLength:], "\n")
	return prefix, suffix
}

// IsBinary reports whether content cannot be compared by lines.
func IsBinary(content string) bool { return strings.IndexByte(content, 0) >= 0 }

// ResizeContext regroups f's hunks with contextLines from afterText, the new text.
func (f File) ResizeContext(afterText string, contextLines int) (File, error) {
	var lines []Line
	err := f.walkText(afterText, isInNew,
		func(gap string) { lines = appendLines(lines, Context, splitLines(gap)) },
		func(line NumberedLine) { lines = append(lines, line.Line) })
	if err == nil {
		f.Hunks = groupHunks(lines, 1, contextLines)
	}
	return f, err
}

// splitLines splits text into lines, each including its line ending.
func splitLines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

func appendLines(lines []Line, op Op, texts []string) []Line {
	for _, text := range texts {
		lines = append(lines, Line{op, text})
	}
	return lines
}

func groupHunks(lines []Line, firstNumber, contextLines int) (hunks []Hunk) {
	position, section := NumberedLine{OldNumber: firstNumber, NewNumber: firstNumber}, ""
	for scannedCount, i := 0, 0; i < len(lines); i++ {
		if lines[i].Op == Context {
			continue
		}
		startIndex, lastChangeIndex := max(i-contextLines, 0), i
		for ; i < len(lines) && i-lastChangeIndex <= 2*contextLines+1; i++ {
			if lines[i].Op != Context {
				lastChangeIndex = i
			}
		}
		for _, position.Line = range lines[scannedCount:startIndex] {
			if position.Op.IsInOld() && isSectionStart(position.Text) {
				section = position.Text
			}
			position.advanceCounters()
		}
		scannedCount, i = startIndex, lastChangeIndex
		hunks = append(hunks, Hunk{
			OldStart: position.OldNumber, NewStart: position.NewNumber,
			Section: strings.ToValidUTF8(strings.TrimSpace(section[:min(len(section), 80)]), ""),
			// Clone, so that a small diff does not retain a large file's lines.
			Lines: slices.Clone(lines[startIndex:min(lastChangeIndex+1+contextLines, len(lines))]),
		})
	}
	return hunks
}

// isSectionStart reports whether line starts with an unindented identifier.
func isSectionStart(line string) bool {
	return line != "" && line[0] < unicode.MaxASCII && (unicode.IsLetter(rune(line[0])) || line[0] == '_')
}
