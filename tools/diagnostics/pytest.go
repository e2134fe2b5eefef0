package diagnostics

import (
	"cmp"
	"strconv"
	"strings"

	"gantry/tools/lazyregexp"
)

// These patterns match pytest's report, and every test runner's totals line.
var (
	pytestSectionPattern    = lazyregexp.New(`^=+ (.+?) =+$`)
	pytestFailurePattern    = lazyregexp.New(`^_+ (\S*[^\s_].*?) _+$`)
	pytestFramePattern      = lazyregexp.New(`^([^\s:<>][^:]*\.\w+):(\d{1,9}):(?: in \S+| [\w.]+)?$`)
	syntaxFramePattern      = lazyregexp.New(`^E +File "([^"]+)", line (\d{1,9})$`)
	pytestSummaryPattern    = lazyregexp.New(`^(FAILED|ERROR) ([^\s:][^:]*?\.\w+)(?:::(.+?\]|\S+))?(?: - (.*))?$`)
	totalsPattern           = lazyregexp.New(`(?m)^(?:=+ )?\d+ [a-z]+.* in [\d.]+s.*|^test result: .*`)
	javaScriptTotalsPattern = lazyregexp.New(`^(Tests: | +Tests  ) *\d|^ℹ (pass|fail) \d+$`)
	testCountPattern        = lazyregexp.New(`(\d{1,9}) (pass|fail)ed\b|^ℹ (pass|fail) (\d{1,9})`)
)

// pytestParser reports failed tests, and skips captured output and warnings.
type pytestParser struct {
	section        string // the current `=== title ===`; empty outside the report
	diagnostics    []Diagnostic
	currentFailure *pytestFailure
	// hasTracebacks means that the short summary repeats parsed failures.
	hasTracebacks bool
}

type pytestFailure struct {
	title      string
	frames     []Diagnostic // stack frames outside installed packages, with only Path and Line set
	errorLines []string
	isCaptured bool // true once the test's captured output has started
}

// readLine reports whether line belongs to pytest's report.
func (p *pytestParser) readLine(line string) bool {
	if p.section == "" && !strings.HasPrefix(line, "=") {
		return false
	}
	if strings.Contains(line, " in ") && totalsPattern().MatchString(line) {
		p.finishFailure()
		p.section, p.hasTracebacks = "", false
		return true
	}
	if match := pytestSectionPattern().FindStringSubmatch(line); match != nil {
		if p.section != "" || match[1] == "FAILURES" || match[1] == "ERRORS" || match[1] == "warnings summary" || match[1] == "short test summary info" {
			p.finishFailure()
			p.section = match[1]
		}
		return true
	}
	switch p.section {
	case "FAILURES", "ERRORS":
		p.readTraceback(line)
	case "short test summary info":
		if match := pytestSummaryPattern().FindStringSubmatch(line); match != nil && !p.hasTracebacks {
			testName := cmp.Or(match[3], match[2])
			p.diagnostics = append(p.diagnostics, Diagnostic{Path: match[2], LineNumber: 1, Message: strings.TrimSuffix(testName+": "+match[4], ": "), TestName: testName, IsBlocking: match[3] == ""})
		}
	}
	return p.section != ""
}

func (p *pytestParser) readTraceback(line string) {
	if match := pytestFailurePattern().FindStringSubmatch(line); match != nil {
		p.finishFailure()
		p.currentFailure = &pytestFailure{title: match[1]}
		return
	}
	failure := p.currentFailure
	if failure == nil || failure.isCaptured {
		return
	}
	frameMatch := pytestFramePattern().FindStringSubmatch(line)
	if frameMatch == nil {
		frameMatch = syntaxFramePattern().FindStringSubmatch(line)
	}
	switch {
	case frameMatch != nil && !strings.Contains(frameMatch[1], "/lib/python") && !strings.Contains(frameMatch[1], "-packages/"):
		location, _ := newDiagnostic(frameMatch[1], frameMatch[2], "")
		failure.frames = append(failure.frames, location)
	case strings.HasPrefix(line, "E ") && frameMatch == nil && len(failure.errorLines) < maxDetailLines-1:
		failure.errorLines = append(failure.errorLines, strings.TrimSpace(line[1:]))
	case strings.HasPrefix(line, "-") && strings.Contains(line, " Captured "):
		failure.isCaptured = true
	}
}

// finishFailure converts p.currentFailure to a Diagnostic, located at a test's
// first frame or at a collection error's last frame.
func (p *pytestParser) finishFailure() {
	failure := p.currentFailure
	p.currentFailure = nil
	if failure == nil {
		return
	}
	path, isCollectionError := strings.CutPrefix(failure.title, "ERROR collecting ")
	if isCollectionError && len(failure.frames) == 0 {
		failure.frames = []Diagnostic{{Path: path, LineNumber: 1}}
	}
	if len(failure.frames) == 0 {
		return
	}
	d, origin := failure.frames[0], failure.frames[len(failure.frames)-1]
	errorLines := append(failure.errorLines, "failed")
	messageIndex := 0
	if isCollectionError {
		d, messageIndex = origin, max(0, len(failure.errorLines)-1)
		d.IsBlocking = true
	} else {
		d.TestName = failure.title[strings.LastIndex(strings.SplitN(failure.title, "[", 2)[0], " ")+1:] // strip a prefix such as "ERROR at setup of "
	}
	d.Message = failure.title + ": " + errorLines[messageIndex]
	for i, line := range failure.errorLines {
		if i != messageIndex {
			d.Detail += "  " + line + "\n"
		}
	}
	if origin.Path != d.Path || origin.LineNumber != d.LineNumber {
		d.Detail += "  raised at " + origin.Path + ":" + strconv.Itoa(origin.LineNumber) + "\n"
	}
	p.diagnostics = append(p.diagnostics, d)
	p.hasTracebacks = true
}
