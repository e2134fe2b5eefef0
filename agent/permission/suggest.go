package permission

import (
	"path/filepath"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

// maxSuggestedRules limits SuggestedRules. If more are needed, one rule for the
// exact command is suggested instead.
const maxSuggestedRules = 8

func (e *evaluator) suggestRules(unmetRequirements []*requirement) []string {
	var rules []Rule
	var texts []string
	for _, req := range unmetRequirements {
		if e.isCoveredByRules(rules, req, false) {
			continue
		}
		rule, ok := e.suggestRule(req)
		if !ok || len(rules) == maxSuggestedRules {
			return e.suggestExactCommandRule()
		}
		rules = append(rules, rule)
		texts = append(texts, rule.String())
	}
	return texts
}

// suggestRule returns the broadest candidate rule that covers req, if any.
func (e *evaluator) suggestRule(req *requirement) (Rule, bool) {
	if rule := (Rule{tool: e.tool.Name, family: e.tool.RuleFamily}); e.tool.RunsCheck && e.isCoveredByRules([]Rule{rule}, req, false) {
		return rule, true
	}
	var candidates []Rule
	if len(req.Forms) > 0 && !req.IsRedirect && !req.dependsOnInput {
		words := shellanalysis.RestoreGlobs(req.Forms[0].Words)
		if prefixWordCount := shellanalysis.CountPrefixWords(words); prefixWordCount > 0 && req.realPath == "" && !req.alwaysAsk {
			candidates = append(candidates, Rule{tool: shellToolName, pattern: shellanalysis.FormatWords(words[:prefixWordCount], " *")})
		}
		candidates = append(candidates, Rule{tool: shellToolName, pattern: shellanalysis.FormatWords(words, "")})
		candidates = append(candidates, Rule{tool: shellToolName, pattern: shellanalysis.FormatWords(shellanalysis.RestoreGlobs(req.Forms[len(req.Forms)-1].Words), "")})
	}
	if req.realPath != "" {
		candidates = append(candidates, e.suggestFileRule(req))
	}
	for _, candidate := range candidates {
		rule, err := newRule(candidate.tool, candidate.pattern)
		if err == nil && e.isCoveredByRules([]Rule{rule}, req, false) {
			return rule, true
		}
	}
	return Rule{}, false
}

// suggestFileRule returns a rule for the directory of req.realPath or, at the
// project root, for its source file extension. Other root files, hidden
// directories and paths outside the project get an exact rule.
func (e *evaluator) suggestFileRule(req *requirement) Rule {
	rule := Rule{tool: readToolName, pattern: fspath.EscapeGlob(e.relativizePath(req.realPath))}
	switch {
	case req.access == shellanalysis.AccessWrite:
		rule.tool = writeToolName
	case e.tool.RuleFamily == toolcall.FamilyRead:
		rule.tool = e.intent.Tool
	}
	if req.alwaysAsk || !fspath.IsWithin(req.realPath, e.Root) || rule.tool != readToolName && rule.tool != writeToolName || req.realPath == e.Root ||
		strings.Contains(filepath.Dir(req.realPath)[len(e.Root):], "/.") {
		return rule
	}
	if dir := filepath.Dir(req.realPath); dir != e.Root {
		rule.pattern = fspath.EscapeGlob(e.relativizePath(dir)) + "/**"
	} else if extension := filepath.Ext(req.realPath); isSourceExtension(extension) && !req.IsRedirect {
		rule.pattern = "*" + extension
	}
	return rule
}

func isSourceExtension(extension string) bool {
	return isOneOf(extension, ".go", ".rs", ".c", ".h", ".cc", ".cpp", ".hpp", ".java", ".kt", ".swift", ".cs", ".py", ".rb", ".php", ".html", ".css", ".md")
}

func (e *evaluator) suggestExactCommandRule() []string {
	rule, err := newRule(shellToolName, e.getExactCommandPattern())
	if err != nil || rule.coversEverything() {
		return nil
	}
	return []string{rule.String()}
}

// getExactCommandPattern returns the command as a pattern, with each * quoted.
func (e *evaluator) getExactCommandPattern() string {
	if e.exactPattern != "" {
		return e.exactPattern
	}
	e.exactPattern = trimCommand(e.intent.Command)
	if strings.Contains(e.exactPattern, "*") {
		if pattern := compileCommandPattern(e.exactPattern); pattern.hasWildcard() {
			for i := range pattern.words {
				pattern.words[i].Text = strings.ReplaceAll(pattern.words[i].Text, shellanalysis.Wildcard, "*")
			}
			e.exactPattern = shellanalysis.FormatWords(pattern.words, "")
		}
	}
	return e.exactPattern
}
