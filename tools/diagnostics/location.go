package diagnostics

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gantry/tools/lazyregexp"
)

var (
	colonLocationPattern = lazyregexp.New(`^([^\s:"][^:"]*):(\d{1,9})(?:[:.-]\d+)*(?::\s*| - | )([^\s\d+])`)
	parenLocationPattern = lazyregexp.New(`^([^\s:"][^:"]*)\((\d{1,9})(?:,\d+)*\): (\S)`)
	arrowLocationPattern = lazyregexp.New(`^ *--> ([^:]+):(\d{1,9})(?::\d+)?$`)
	tableRowPattern      = lazyregexp.New(`^ +(\d{1,9}):\d+ +((?:error|warning) .*)`)
	rustPanicPattern     = lazyregexp.New(`^thread '(.+)' (?:\(\d+\) )?panicked at ([^:]+):(\d{1,9}):\d+:$`)
	// filePathPattern matches a path, but not a time, address or source line.
	filePathPattern        = lazyregexp.New(`^[^|:]*\.[A-Za-z][\w+-]*$|^\S*/[^\s/]*[A-Za-z][^\s/]*$|^[A-Za-z]+file$`)
	escapeSequencePattern  = lazyregexp.New(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
	blockingMessagePattern = lazyregexp.New(`^(error: )?expected |^error TS(100\d|11[0-3]\d|116[01]|138[12]|143[4-9])\b|^E999 |^error\[E043[23]\]`)
)

type locationParser struct {
	hasGoTestFailure     bool
	diagnostics          []Diagnostic
	heading              string // the last unindented line
	remainingDetailLines int    // number of lines that may still be appended to the last Detail
	blockingCount        int    // number of leading diagnostics marked IsBlocking because the checker aborted
	goTestName           string // the Go test whose output is being read
	isInPanic            bool   // true inside a Rust panic message, whose lines are not indented
}

// readLine returns the diagnostic that line starts, or the zero value.
func (p *locationParser) readLine(line string) (newEntry Diagnostic) {
	if p.hasGoTestFailure {
		if fields := strings.Fields(line); len(fields) > 2 && (fields[0] == "---" || fields[0] == "===") {
			p.goTestName = fields[2]
		}
	}
	p.isInPanic = p.isInPanic && line != "" && !isNote(line)
	switch d, ok := p.matchLocation(line); {
	case ok && d.Message == "too many errors", strings.Contains(line, "errors prevented further checking"):
		for ; p.blockingCount < len(p.diagnostics); p.blockingCount++ {
			p.diagnostics[p.blockingCount].IsBlocking = true
		}
		p.remainingDetailLines = 0
	case ok && isNote(d.Message) && p.remainingDetailLines > 0 && p.diagnostics[len(p.diagnostics)-1].Path == d.Path:
		p.appendDetail(d.Message)
	case ok && isNote(d.Message):
		p.remainingDetailLines = 0
	case ok:
		d.IsWarning = strings.HasPrefix(strings.ToLower(d.Message), "warning")
		d.IsBlocking = d.IsBlocking || !d.IsWarning && isBlockingMessage(d.Message)
		if d.TestName != "" {
			d.IsBlocking, d.IsWarning, p.isInPanic = false, false, true
		} else if isIndented(line) && p.goTestName != "" {
			d.IsBlocking, d.IsWarning, d.TestName = false, false, p.goTestName
		}
		newEntry = d
		p.diagnostics = append(p.diagnostics, d)
		p.remainingDetailLines = maxDetailLines
	case p.isInPanic || isIndented(line) || strings.Contains(line, " |"):
		p.appendDetail(line)
	default:
		p.remainingDetailLines = 0
	}
	if line != "" && !isIndented(line) {
		p.heading = line
	}
	return newEntry
}

func isBlockingMessage(message string) bool {
	lowercaseMessage := strings.ToLower(message)
	return blockingMessagePattern().MatchString(message) || slices.ContainsFunc([]string{
		"syntax error", "syntaxerror", "invalid syntax", "invalid-syntax", "[syntax]", "parse error", "parsing error", "couldn't parse",
		"fatal error", "unclosed delimiter", "closing delimiter", "unterminated", "(typecheck)",
	}, func(phrase string) bool { return strings.Contains(lowercaseMessage, phrase) })
}

func (p *locationParser) appendDetail(line string) {
	if p.remainingDetailLines > 0 {
		p.diagnostics[len(p.diagnostics)-1].Detail += line + "\n"
		p.remainingDetailLines--
	}
}

func (p *locationParser) matchLocation(line string) (Diagnostic, bool) {
	if !strings.Contains(line, ":") {
		return Diagnostic{}, false
	}
	if strings.HasPrefix(line, "thread '") {
		if match := rustPanicPattern().FindStringSubmatch(line); match != nil {
			d, ok := newDiagnostic(match[2], match[3], match[1]+" panicked")
			d.TestName = match[1]
			return d, ok
		}
	}
	if isIndented(line) {
		if match := arrowLocationPattern().FindStringSubmatch(line); match != nil {
			return newDiagnostic(match[1], match[2], p.heading)
		} else if match := tableRowPattern().FindStringSubmatch(line); match != nil {
			return newDiagnostic(p.heading, match[1], strings.Join(strings.Fields(match[2]), " "))
		} else if !p.hasGoTestFailure || !strings.Contains(line, "_test.go:") {
			return Diagnostic{}, false
		}
	}
	// A type error has the prefix "vet: ", and hides the package's other errors.
	line, isTypeError := strings.CutPrefix(strings.TrimSpace(line), "vet: ")
	for _, pattern := range []*regexp.Regexp{colonLocationPattern(), parenLocationPattern()} {
		if match := pattern.FindStringSubmatch(line); match != nil {
			d, ok := newDiagnostic(match[1], match[2], match[3]+line[len(match[0]):])
			d.IsBlocking = isTypeError
			return d, ok
		}
	}
	return Diagnostic{}, false
}

func newDiagnostic(path, line, message string) (Diagnostic, bool) {
	lineNumber, _ := strconv.Atoi(line) // cannot fail: the pattern matches at most nine digits
	return Diagnostic{Path: path, LineNumber: lineNumber, Message: message}, message != "" && filePathPattern().MatchString(path)
}

func isIndented(line string) bool {
	return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
}

func isNote(message string) bool {
	return strings.HasPrefix(message, "note:") || strings.HasPrefix(message, "help:") || strings.HasPrefix(message, "required from")
}
