package patch

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Parse reads a git diff with the prefixes a/ and b/. Lines share memory with text.
func Parse(text string) ([]File, error) {
	p := parser{input: text, lines: make([]Line, 0, strings.Count(text, "\n")+1)}
	var fileDiffs []File
	for p.input != "" {
		fileDiff := p.parseFile()
		// git shows a change of type, such as from file to link, as a deletion and an addition.
		if lastIndex := len(fileDiffs) - 1; lastIndex >= 0 && fileDiffs[lastIndex].Path == fileDiff.Path && fileDiffs[lastIndex].Status == Deleted && fileDiff.Status == Added {
			composite, err := ComposeDiffs(fileDiffs[lastIndex], fileDiff)
			if err != nil {
				return nil, err
			}
			fileDiffs[lastIndex] = composite.File
			continue
		}
		fileDiffs = append(fileDiffs, fileDiff)
	}
	if p.err != nil {
		return nil, p.err
	}
	return fileDiffs, nil
}

type parser struct {
	input      string
	lineNumber int    // number of the last line read
	lines      []Line // backing array that the Lines of all hunks share
	err        error
}

func (p *parser) setError(expected string) {
	p.err = cmp.Or(p.err, fmt.Errorf("line %d of the diff: expected %s", p.lineNumber, expected))
	p.input = ""
}

// readLine consumes one line, including its newline.
func (p *parser) readLine() string {
	endOffset := strings.IndexByte(p.input, '\n') + 1
	if endOffset == 0 {
		endOffset = len(p.input)
	}
	line := p.input[:endOffset]
	p.input, p.lineNumber = p.input[endOffset:], p.lineNumber+1
	return line
}

// consumeLine consumes a line that has prefix, and sets value to the remainder.
func (p *parser) consumeLine(prefix string, value *string) bool {
	if !strings.HasPrefix(p.input, prefix) {
		return false
	}
	*value = strings.TrimSuffix(p.readLine()[len(prefix):], "\n")
	return true
}

func (p *parser) parseFile() File {
	var names, header string
	if !p.consumeLine("diff --git ", &names) {
		p.readLine()
		p.setError(`"diff --git"`)
	}
	fileDiff := File{Status: Modified}
	for p.parseHeaderLine(&fileDiff) {
	}
	// Without a rename both names are equal, so the second starts at the midpoint.
	if fileDiff.Path == "" {
		fileDiff.Path = strings.TrimPrefix(p.unquotePath(names[min(len(names)/2+1, len(names)):]), "b/")
	}
	fileDiff.IsSubmodule = fileDiff.OldMode == ModeSubmodule || fileDiff.NewMode == ModeSubmodule
	for p.consumeLine("@@ -", &header) {
		fileDiff.Hunks = append(fileDiff.Hunks, p.parseHunk(header))
	}
	return fileDiff
}

// parseHeaderLine parses the next line into fileDiff if it is a header line.
func (p *parser) parseHeaderLine(fileDiff *File) bool {
	var value string
	switch {
	case p.consumeLine("index ", &value):
		objectNames, mode, hasMode := strings.Cut(value, " ")
		fileDiff.ContentID = objectNames
		if hasMode {
			fileDiff.OldMode, fileDiff.NewMode = p.parseMode(mode), p.parseMode(mode)
		}
	case p.consumeLine("--- ", &value), p.consumeLine("+++ ", &value), p.consumeLine("similarity index ", &value):
	case p.consumeLine("new file mode ", &value):
		fileDiff.Status, fileDiff.NewMode = Added, p.parseMode(value)
	case p.consumeLine("deleted file mode ", &value):
		fileDiff.Status, fileDiff.OldMode = Deleted, p.parseMode(value)
	case p.consumeLine("old mode ", &value):
		fileDiff.OldMode = p.parseMode(value)
	case p.consumeLine("new mode ", &value):
		fileDiff.NewMode = p.parseMode(value)
	case p.consumeLine("rename from ", &value):
		fileDiff.Status, fileDiff.OldPath = Renamed, p.unquotePath(value)
	case p.consumeLine("rename to ", &value):
		fileDiff.Path = p.unquotePath(value)
	case p.consumeLine("Binary files ", &value):
		fileDiff.IsBinary = true
	default:
		return false
	}
	return true
}

func (p *parser) parseMode(text string) uint32 {
	mode, err := strconv.ParseUint(text, 8, 32)
	if err != nil {
		p.setError("a mode")
	}
	return uint32(mode)
}

func (p *parser) unquotePath(name string) string {
	var err error
	if strings.HasPrefix(name, `"`) {
		name, err = strconv.Unquote(name)
	}
	if err != nil || name == "" {
		p.setError("a file name")
	}
	return name
}

func (p *parser) parseHunk(header string) Hunk {
	ranges, section, _ := strings.Cut(header, " @@")
	oldRange, newRange, _ := strings.Cut(ranges, " +")
	hunk := Hunk{Section: strings.TrimSpace(section)}
	oldCount, newCount, startIndex := p.parseRange(oldRange, &hunk.OldStart), p.parseRange(newRange, &hunk.NewStart), len(p.lines)
	for (oldCount > 0 || newCount > 0) && p.err == nil {
		line := p.parseHunkLine()
		if line.Op.IsInOld() {
			oldCount--
		}
		if line.Op.IsInNew() {
			newCount--
		}
		p.lines = append(p.lines, line)
	}
	if oldCount < 0 || newCount < 0 || startIndex == len(p.lines) {
		p.setError("the number of lines in the hunk header")
	}
	hunk.Lines = p.lines[startIndex:len(p.lines):len(p.lines)]
	return hunk
}

func (p *parser) parseRange(text string, startLine *int) int {
	startText, countText, hasCount := strings.Cut(text, ",")
	if !hasCount {
		countText = "1"
	}
	startNumber, startErr := strconv.ParseUint(startText, 10, 31)
	lineCount, countErr := strconv.ParseUint(countText, 10, 31)
	if startErr != nil || countErr != nil {
		p.setError("a hunk's line numbers")
	}
	*startLine = int(startNumber)
	if lineCount == 0 || startNumber == 0 {
		*startLine++
	}
	return int(lineCount)
}

func (p *parser) parseHunkLine() Line {
	text := p.readLine()
	if len(text) < 2 || !Op(text[0]).IsInOld() && !Op(text[0]).IsInNew() {
		p.setError("a hunk line")
		return Line{}
	}
	line := Line{Op(text[0]), text[1:]}
	if strings.HasPrefix(p.input, `\`) {
		p.readLine()
		line.Text = strings.TrimSuffix(line.Text, "\n")
	}
	return line
}
