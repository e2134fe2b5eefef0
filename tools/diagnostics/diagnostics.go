// Package diagnostics parses the output of compilers, linters and test runners.
package diagnostics

import (
	"slices"
	"strconv"
	"strings"
)

// Diagnostic is a problem that a checker reports.
type Diagnostic struct {
	Path       string // file path as the checker printed it; empty if the line has no location
	LineNumber int
	Message    string
	Detail     string // the first lines that the checker printed after Message
	IsWarning  bool
	IsBlocking bool   // true if the error can hide other errors, as a syntax error does
	TestName   string // the failed test; empty for a linter or a compiler
}

// String formats d as "path:line: message", or as Message if Path is empty.
func (d Diagnostic) String() string {
	if d.Path == "" {
		return d.Message
	}
	return d.Path + ":" + strconv.Itoa(d.LineNumber) + ": " + d.Message
}

const (
	maxLineBytes   = 1000 // longer lines are truncated
	maxDetailLines = 8
)

// Report is the parsed output of one command.
type Report struct {
	Diagnostics []Diagnostic // each has a Path; a compiler's notes are in the preceding Detail
	TestTotals  TestTotals
	IsTruncated bool // true if the compiler stopped at its error limit
}

// TestTotals sums the summary lines of the test runners that Parse supports.
type TestTotals struct {
	PassedCount, FailedCount int
	HasStoppedEarly          bool // true if the runner skipped tests after a failure
}

// Parse extracts the diagnostics and test totals from output, ignoring escape
// sequences. It supports "file:line[:column]: message", tsc, cargo, ruff,
// eslint, pytest, go test, cargo test, Jest, Vitest and node --test.
func Parse(output string) Report { return parseLines(output, func(string, Diagnostic) {}) }

// parseLines calls visit with each line and the diagnostic, if any, that it starts.
func parseLines(output string, visitLine func(line string, d Diagnostic)) (report Report) {
	locationLineParser := locationParser{hasGoTestFailure: strings.Contains(output, "--- FAIL")}
	var pytestLineParser pytestParser
	var javaScriptLineParser javaScriptParser
	for line := range strings.Lines(strings.TrimPrefix(output, "\uFEFF")) {
		line = cleanLine(line)
		report.TestTotals.readLine(line)
		var d Diagnostic
		if !pytestLineParser.readLine(line) && !javaScriptLineParser.readLine(line) {
			d = locationLineParser.readLine(line)
		}
		visitLine(line, d)
	}
	pytestLineParser.finishFailure()
	javaScriptLineParser.finishFailure()
	report.Diagnostics = slices.Concat(locationLineParser.diagnostics, pytestLineParser.diagnostics, javaScriptLineParser.diagnostics)
	report.IsTruncated = strings.Contains(output, "too many errors emitted") || strings.Contains(output, "terminated due to -fmax-errors")
	return report
}

func cleanLine(line string) string {
	if strings.Contains(line, "\x1b") {
		line = escapeSequencePattern().ReplaceAllString(line, "")
	}
	line = strings.TrimRight(line, " \t\r\n")
	line = line[strings.LastIndexByte(line, '\r')+1:] // drop text that a progress bar overwrote
	return strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "")
}

func (t *TestTotals) readLine(line string) {
	t.HasStoppedEarly = t.HasStoppedEarly || strings.HasPrefix(line, "!!") || strings.Contains(line, "to rerun pass")
	isTotals := strings.Contains(line, " in ") && totalsPattern().MatchString(line) || javaScriptTotalsPattern().MatchString(line)
	if !isTotals {
		return
	}
	for _, match := range testCountPattern().FindAllStringSubmatch(line, -1) {
		testCount, _ := strconv.Atoi(match[1] + match[4]) // cannot fail: the pattern matches at most nine digits
		if match[2]+match[3] == "pass" {
			t.PassedCount += testCount
		} else {
			t.FailedCount += testCount
		}
	}
}

// SubtractBaseline returns the multiset difference of items and baseline, by key.
func SubtractBaseline[T any, K comparable](items, baseline []T, getKey func(T) K) []T {
	countsByKey := map[K]int{}
	for _, item := range baseline {
		countsByKey[getKey(item)]++
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		countsByKey[getKey(item)]--
		return countsByKey[getKey(item)] >= 0
	})
}
