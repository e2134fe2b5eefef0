package diagnostics

import (
	"fmt"
	"strings"

	"gantry/tools/lazyregexp"
)

const (
	// MaxFailures limits the result of ListFailures.
	MaxFailures     = 5000
	maxFailureBytes = 300
)

var (
	locationPattern = lazyregexp.New(`^(?:--> |❯ )?[^\s:()]+\.\w+(?::\d+|\(\d+,\d+\)| (?:format|lint\S*|parse) )`)
	failurePattern  = lazyregexp.New(`(?i)\b(?:fail(?:s|ed|ures?|ing)?|\w*errors?|\w*exception|panic(?:ked)?|fatal|missing|broken|undefined|cannot|not ok|not found|no such)\b|^[✗✘✖×●] `)
	successPattern  = lazyregexp.New(`^(?:ok\s|\?\s|PASS|--- (?:PASS|SKIP)|=== |\((?:pass|skip|todo)\)|[✓✔√] |\$ |> |at )|(?:\.\.\. ok| PASSED.*)$`)
	// summaryPattern matches failure totals, which change whenever one is fixed.
	summaryPattern = lazyregexp.New(`(?i)^FAIL$|^FAIL\s+\S+\s+[\d.]+s$|\b\d+ (?:previous |tests? )?(?:fail|error|problem|warning)|(?:fail\w*|errors)[=:]? ?\d|^make(?:\[\d+\])?: |` +
		`exit(?:ed with)? (?:status|code)|^npm (?:error|ERR!)|ELIFECYCLE|too many errors|^=+ .* =+$|^failures:$|(?:some|no) errors`)
	volatilePattern = lazyregexp.New(`(?:/tmp|/var/folders)/[^\s/]+|\b0x[0-9a-fA-F]+\b|\s*[(\[][\d.]+ ?(?:[nµum]?s)[)\]]|\b\d+(?:[.:,]\d+)*(?:[nµum]?s)?\b|━+`)
)

// Failure is one line of a failed command's output.
type Failure struct {
	Text string // the line as printed, prefixed with its path if that was on an earlier line
	// Fingerprint identifies the failure across runs. It has "#" for numbers,
	// durations, addresses and temporary directories.
	Fingerprint string
}

// ListFailures returns the lines of output that have a location or a failure
// keyword, so it supports any tool. If there is no such line, it returns all
// lines except summaries and successes.
func ListFailures(output string) []Failure {
	var failures, fallbackLines []Failure
	parseLines(output, func(line string, d Diagnostic) {
		if len(failures) == MaxFailures {
			return
		}
		line = strings.TrimSpace(line)
		if d.Path == "" {
			d.Message = line
		} else if !strings.Contains(line, d.Path) {
			line = d.Path + ":" + line
		}
		text := strings.Join(strings.Fields(fmt.Sprintf("%.*s", maxFailureBytes, d)), " ")
		isLocated := locationPattern().MatchString(text)
		switch isFailure := isLocated || failurePattern().MatchString(text); {
		case text == "", !isFailure && len(failures) > 0, successPattern().MatchString(text):
		case (!isLocated || strings.HasSuffix(text, "too many errors")) && summaryPattern().MatchString(text):
		case isFailure:
			failures, fallbackLines = append(failures, Failure{line, volatilePattern().ReplaceAllString(text, "#")}), nil
		case len(fallbackLines) < MaxFailures:
			fallbackLines = append(fallbackLines, Failure{line, volatilePattern().ReplaceAllString(text, "#")})
		}
	})
	return append(failures, fallbackLines...)
}
