package permission

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"gantry/agent/permission/shellanalysis"
	"gantry/tools"
	"gantry/tools/toolcall"
)

// The rules for these tools also apply to other tools with the same effect.
const (
	shellToolName = "bash"
	readToolName  = "read_file"
	writeToolName = "write_file"
)

// listToolName is the only tool of toolcall.FamilyRead that reveals no content.
const listToolName = "list_files"

// Rule is TOOL or TOOL(PATTERN). Only ParseRule creates a valid one.
type Rule struct {
	tool    string
	family  toolcall.RuleFamily
	pattern string
	command commandPattern
}

// ParseRule parses one rule. The pattern may be a double-quoted string with
// backslash escapes, which String uses to keep a rule on one line.
func ParseRule(text string) (Rule, error) {
	rule, err := parseRule(strings.TrimSpace(text))
	if err != nil {
		return Rule{}, fmt.Errorf("rule %.80q: %w", text, err)
	}
	return rule, nil
}

func parseRule(text string) (Rule, error) {
	tool, pattern, hasPattern := strings.Cut(text, "(")
	if tool = strings.TrimSpace(tool); !strings.HasPrefix(tool, toolcall.MCPPrefix) {
		tool = strings.ToLower(tool)
	}
	metadata, found := tools.LookupMetadata(tool)
	if !found {
		return Rule{}, errors.New("it names no tool; write TOOL or TOOL(PATTERN), such as bash(go test *), " +
			"read_file(docs/**), write_file(docs/**), download_url(pkg.go.dev), run_check or mcp__SERVER")
	}
	if !hasPattern {
		return Rule{tool: tool, family: metadata.RuleFamily}, nil
	}
	pattern, isClosed := strings.CutSuffix(pattern, ")")
	if !isClosed {
		return Rule{}, errors.New("it must end with a closing parenthesis")
	}
	pattern = strings.TrimSpace(pattern)
	if unquotedPattern, err := strconv.Unquote(pattern); err == nil && pattern[0] == '"' {
		pattern = unquotedPattern
	}
	return newRule(tool, pattern)
}

func newRule(tool, pattern string) (Rule, error) {
	metadata, _ := tools.LookupMetadata(tool)
	rule := Rule{tool: tool, family: metadata.RuleFamily, pattern: pattern}
	if pattern == "" {
		return Rule{}, fmt.Errorf("its pattern is empty; write %s alone to cover every call", tool)
	}
	if len(pattern) > shellanalysis.MaxScriptBytes {
		return Rule{}, fmt.Errorf("its pattern is longer than %d KiB; shorten it", shellanalysis.MaxScriptBytes>>10)
	}
	switch rule.family {
	case toolcall.FamilyCommand:
		rule.command = compileCommandPattern(pattern)
	case toolcall.FamilyRead, toolcall.FamilyWrite:
		if !doublestar.ValidatePattern(pattern) {
			return Rule{}, errors.New(`its pattern is not a valid glob; put \ before a literal [ or {`)
		}
	case toolcall.FamilyWeb:
		host := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(pattern), "https://"), "http://")
		rule.pattern = strings.TrimRight(host, "/.")
		if _, err := path.Match(rule.pattern, ""); err != nil || rule.pattern == "" || strings.Contains(rule.pattern, "/") {
			return Rule{}, errors.New("its pattern must be a host, such as pkg.go.dev or *.python.org")
		}
	default:
		return Rule{}, fmt.Errorf("%s takes no pattern; write its name alone", tool)
	}
	return rule, nil
}

// ParseRules parses ruleTexts, and fails at the first invalid rule.
func ParseRules(ruleTexts []string) ([]Rule, error) {
	rules := make([]Rule, 0, len(ruleTexts))
	for _, text := range ruleTexts {
		rule, err := ParseRule(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// String formats the rule on one line that ParseRule and SplitRules accept.
func (r Rule) String() string {
	switch {
	case r.pattern == "":
		return r.tool
	case needsQuotes(r.pattern):
		return r.tool + "(" + strconv.Quote(r.pattern) + ")"
	}
	return r.tool + "(" + r.pattern + ")"
}

func needsQuotes(pattern string) bool {
	return pattern[0] == '"' || pattern != strings.TrimSpace(pattern) || !utf8.ValidString(pattern) ||
		strings.ContainsFunc(pattern, func(r rune) bool { return !strconv.IsPrint(r) }) ||
		findClosingParen(pattern+")") != len(pattern)
}

// SplitRules validates and normalizes the comma-separated rules in line.
func SplitRules(line string) ([]string, error) {
	var texts []string
	for {
		if line = strings.TrimLeft(line, ", \t\r\n"); line == "" {
			return texts, nil
		}
		endIndex := findRuleEnd(line)
		rule, err := ParseRule(line[:endIndex])
		if err != nil {
			return nil, err
		}
		if text := rule.String(); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		line = line[endIndex:]
	}
}

// findRuleEnd returns the offset after the first rule in line.
func findRuleEnd(line string) int {
	index := strings.IndexAny(line, ",(")
	switch {
	case index < 0:
		return len(line)
	case line[index] == ',':
		return index
	}
	remainder := line[index+1:]
	if quotedPattern, err := strconv.QuotedPrefix(remainder); err == nil && remainder[0] == '"' && strings.HasPrefix(remainder[len(quotedPattern):], ")") {
		return index + len(quotedPattern) + 2
	}
	if closingIndex := findClosingParen(remainder); closingIndex >= 0 {
		return index + closingIndex + 2
	}
	return len(line)
}

// findClosingParen returns the index of the first unmatched ')' in text, or -1.
func findClosingParen(text string) int {
	parenDepth := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			parenDepth++
		case ')':
			parenDepth--
			if parenDepth < 0 {
				return i
			}
		}
	}
	return -1
}

// matchesTool reports whether the rule names tool, or the MCP server of tool.
func (r Rule) matchesTool(tool string) bool {
	if r.tool == tool {
		return true
	}
	if !strings.HasPrefix(r.tool, toolcall.MCPPrefix) {
		return false
	}
	isMatch, _ := path.Match(r.tool, tool)
	return isMatch || strings.Count(r.tool, "__") == 1 && strings.HasPrefix(tool, r.tool+"__")
}

// matchesHost reports whether a web rule covers host, which must be lowercase.
// A pattern without a port covers every port.
func (r Rule) matchesHost(host, port string) bool {
	isMatch, _ := path.Match(r.pattern, host)
	matchesWithPort, _ := path.Match(r.pattern, host+":"+port)
	return isMatch || matchesWithPort
}
