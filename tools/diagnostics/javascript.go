package diagnostics

import (
	"cmp"
	"strconv"
	"strings"

	"gantry/tools/lazyregexp"
)

const scriptFileGroup = `(.+?\.[cm]?[jt]sx?)`

// These patterns match the default output of Jest, Vitest and node --test.
var (
	jestFilePattern      = lazyregexp.New(`^(?:FAIL | FAIL  )` + scriptFileGroup + `(?: \(.*\))?$`)
	jestFailurePattern   = lazyregexp.New(`^  ● (.+)`)
	vitestFailurePattern = lazyregexp.New(`^ FAIL  (?:\|.+?\| )?` + scriptFileGroup + `(?: > (.+)| \[ .* \])$`)
	nodeFailurePattern   = lazyregexp.New(`^test at ` + scriptFileGroup + `:(\d{1,9}):\d+$`)
	nodeTitlePattern     = lazyregexp.New(`^✖ (.+?)(?: \([\d.]+ms\))?$`)
	stackFramePattern    = lazyregexp.New(`^ +(?:at|❯) (?:.*[ (])?(?:file://)?([^\s()]+):(\d{1,9}):\d+\)?(?: \{)?$`)
	sourceExcerptPattern = lazyregexp.New(`^[ >\d]*\|`)
)

// javaScriptParser produces a Diagnostic per failed test or unloadable file.
type javaScriptParser struct {
	diagnostics    []Diagnostic
	currentFailure *javaScriptFailure
	jestFilePath   string // the file of the latest FAIL line
	// isRepeat means that Jest is listing the failures a second time.
	isRepeat bool
}

type javaScriptFailure struct {
	path, title      string // title is empty if the file did not load
	line             int
	origin           string // "path:line" of the innermost project frame, if it is not in the test file
	errorLines       []string
	hasFrames        bool
	hasTestFileFrame bool
}

// readLine reports whether line belongs to a failure.
func (p *javaScriptParser) readLine(line string) bool {
	if match := vitestFailurePattern().FindStringSubmatch(line); match != nil {
		p.startFailure(match[1], match[2], 1)
	} else if match := nodeFailurePattern().FindStringSubmatch(line); match != nil {
		lineNumber, _ := strconv.Atoi(match[2]) // cannot fail: the pattern matches at most nine digits
		p.startFailure(match[1], "", lineNumber)
	} else if match := jestFilePattern().FindStringSubmatch(line); match != nil {
		p.finishFailure()
		p.jestFilePath = match[1]
	} else if match := jestFailurePattern().FindStringSubmatch(line); match != nil && p.jestFilePath != "" {
		p.finishFailure()
		if match[1] != "Console" && !p.isRepeat {
			p.startFailure(p.jestFilePath, strings.TrimPrefix(match[1], "Test suite failed to run"), 1)
		}
	} else {
		return p.readFailureBody(line)
	}
	return true
}

func (p *javaScriptParser) readFailureBody(line string) bool {
	failure := p.currentFailure
	if line == "Summary of all failing tests" || strings.HasPrefix(line, "Test Suites:") {
		p.finishFailure()
		p.jestFilePath, p.isRepeat = "", strings.HasPrefix(line, "Summary")
		return true
	}
	if failure == nil {
		return false
	}
	if titleMatch := nodeTitlePattern().FindStringSubmatch(line); titleMatch != nil {
		if !strings.HasSuffix(titleMatch[1], failure.path) {
			failure.title = titleMatch[1]
		}
		return true
	}
	// Only Vitest has unindented lines in a failure: the message and the diff.
	if strings.HasPrefix(line, "⎯") || line != "" && !isIndented(line) && (failure.hasFrames || p.jestFilePath != "") {
		p.finishFailure()
		return false
	}
	if frameMatch := stackFramePattern().FindStringSubmatch(line); frameMatch != nil {
		failure.addFrame(frameMatch[1], frameMatch[2])
	} else if line != "" && !failure.hasFrames && !sourceExcerptPattern().MatchString(line) && len(failure.errorLines) < maxDetailLines {
		failure.errorLines = append(failure.errorLines, strings.TrimSpace(line))
	}
	return true
}

func (f *javaScriptFailure) addFrame(path, line string) {
	f.hasFrames = true
	switch {
	case f.hasTestFileFrame, strings.HasPrefix(path, "node:"), strings.Contains(path, "node_modules/"):
	case strings.HasSuffix("/"+path, "/"+strings.TrimPrefix(f.path, "./")):
		f.line, _ = strconv.Atoi(line) // cannot fail: the pattern matches at most nine digits
		f.hasTestFileFrame = true
	default:
		f.origin = cmp.Or(f.origin, path+":"+line)
	}
}

func (p *javaScriptParser) startFailure(path, title string, lineNumber int) {
	p.finishFailure()
	p.currentFailure = &javaScriptFailure{path: path, title: title, line: lineNumber}
}

func (p *javaScriptParser) finishFailure() {
	failure := p.currentFailure
	p.currentFailure = nil
	if failure == nil {
		return
	}
	d := Diagnostic{Path: failure.path, LineNumber: failure.line, Message: cmp.Or(failure.title, "failed to load"), TestName: failure.title, IsBlocking: failure.title == ""}
	for i, line := range failure.errorLines {
		if i == 0 {
			d.Message += ": " + line
		} else {
			d.Detail += "  " + line + "\n"
		}
	}
	if failure.origin != "" {
		d.Detail += "  raised at " + failure.origin + "\n"
	}
	p.diagnostics = append(p.diagnostics, d)
}
