package permission

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

// commandPattern is a compiled command rule. The pattern of a compound command
// has no words, and matches only a script with identical text.
type commandPattern struct {
	words         []shellanalysis.Word
	wildcardIndex int // index in words of the first word with a wildcard, or -1
}

func (p commandPattern) hasWildcard() bool { return p.wildcardIndex >= 0 }

func compileCommandPattern(pattern string) commandPattern {
	words := shellanalysis.ParsePattern(pattern)
	// A word with a variable is compared by Source, where * is not a wildcard.
	wildcardIndex := slices.IndexFunc(words, func(word shellanalysis.Word) bool {
		return word.IsKnown && strings.Contains(word.Text, shellanalysis.Wildcard)
	})
	return commandPattern{words: words, wildcardIndex: wildcardIndex}
}

func (r *Rule) coversEverything() bool { return r.pattern == "" || r.pattern == "*" }

func (e *evaluator) appliesToCommand(rule *Rule) bool {
	return e.intent.Command != "" && (rule.tool == shellToolName || rule.family == toolcall.FamilyCommand && rule.tool == e.intent.Tool)
}

func (e *evaluator) coversCommand(rule *Rule, req *requirement) bool {
	pattern := rule.command
	switch {
	case rule.coversEverything():
		return !req.alwaysAsk && !req.mayEvadeDenyRule && (!req.IsRedirect || rule.tool == e.intent.Tool && e.tool.RunsCheck && req.level != levelWriteOutside)
	case !pattern.hasWildcard() && rule.pattern == e.getExactCommandPattern():
		return true
	case pattern.words == nil, pattern.hasWildcard() && (req.mayEvadeDenyRule || req.alwaysAsk && !pattern.hasAllKeywords(req.keywords, e.Home)):
		return false
	}
	return slices.ContainsFunc(req.Forms, func(form shellanalysis.Form) bool {
		return (!pattern.hasWildcard() || pattern.wildcardIndex >= form.MinLiteralCount) && e.matchesWords(pattern.words, shellanalysis.RestoreGlobs(form.Words))
	})
}

func trimCommand(command string) string {
	return strings.TrimRight(strings.TrimLeft(command, " \t\n"), "\n")
}

// hasAllKeywords reports whether keywords is nonempty and p contains each one.
func (p commandPattern) hasAllKeywords(keywords []string, home string) bool {
	return len(keywords) > 0 && !slices.ContainsFunc(keywords, func(keyword string) bool {
		return !slices.ContainsFunc(p.words, func(word shellanalysis.Word) bool {
			return word.Text == keyword || shellanalysis.TrimSystemDir(word.Text) == keyword || word.Text == abbreviateHome(keyword, home)
		})
	})
}

// matchesWords matches words against pattern. A word of pattern that is only a
// wildcard matches any number of words.
func (e *evaluator) matchesWords(pattern, words []shellanalysis.Word) bool {
	return matchWildcards(len(pattern), len(words),
		func(patternIndex int) bool { return pattern[patternIndex].Text == shellanalysis.Wildcard },
		func(patternIndex, wordIndex int) bool {
			return e.matchesWord(pattern[patternIndex], words[wordIndex], wordIndex == 0)
		})
}

func (e *evaluator) matchesWord(pattern, word shellanalysis.Word, isProgram bool) bool {
	switch {
	case !pattern.IsKnown || !word.IsKnown:
		return pattern.Source != "" && pattern.Source == word.Source
	case isProgram:
		pattern.Text, word.Text = shellanalysis.TrimSystemDir(pattern.Text), shellanalysis.TrimSystemDir(word.Text)
	}
	if strings.Contains(pattern.Text, shellanalysis.Wildcard) && strings.Count(word.Text, "../") > strings.Count(pattern.Text, "../") {
		return false // build/* must not cover build/../src
	}
	return matchesText(pattern.Text, word.Text) || strings.HasPrefix(pattern.Text, "~") && matchesText(pattern.Text, abbreviateHome(word.Text, e.Home))
}

func abbreviateHome(text, home string) string {
	if fspath.IsWithin(text, home) {
		return "~" + text[len(home):]
	}
	return text
}

func matchesText(pattern, text string) bool {
	return pattern == text || strings.Contains(pattern, shellanalysis.Wildcard) && matchWildcards(len(pattern), len(text),
		func(patternIndex int) bool { return pattern[patternIndex] == shellanalysis.Wildcard[0] },
		func(patternIndex, textIndex int) bool { return pattern[patternIndex] == text[textIndex] })
}

// matchWildcards matches a sequence against a pattern in O(n*m) time.
func matchWildcards(patternLength, itemCount int, isWildcard func(patternIndex int) bool, isEqual func(patternIndex, i int) bool) bool {
	patternIndex, lastWildcardIndex, resumeIndex := 0, -1, 0
	for i := 0; i < itemCount; {
		switch {
		case patternIndex < patternLength && isWildcard(patternIndex):
			lastWildcardIndex, resumeIndex = patternIndex, i
			patternIndex++
		case patternIndex < patternLength && isEqual(patternIndex, i):
			patternIndex++
			i++
		case lastWildcardIndex >= 0:
			resumeIndex++
			patternIndex, i = lastWildcardIndex+1, resumeIndex
		default:
			return false
		}
	}
	for patternIndex < patternLength && isWildcard(patternIndex) {
		patternIndex++
	}
	return patternIndex == patternLength
}

// maxLeadingOptions limits the option words skipped to find a subcommand.
const maxLeadingOptions = 16

func (e *evaluator) hasCommandDenyRule() bool {
	return slices.ContainsFunc(e.DenyRules, func(rule Rule) bool { return e.appliesToCommand(&rule) && rule.pattern != "" })
}

// applyTextDenyRules matches compound patterns, such as `curl * | sh`, as text.
func (e *evaluator) applyTextDenyRules(command string) {
	for _, rule := range e.DenyRules {
		if e.appliesToCommand(&rule) && rule.pattern != "" && rule.command.words == nil &&
			matchesText(strings.ReplaceAll(rule.pattern, "*", shellanalysis.Wildcard), trimCommand(command)) {
			e.denyCall(shellanalysis.Span{0, len(command)}, formatDenial(rule))
		}
	}
}

// expandInvocation returns invocation.Words. For git, it appends ImpliedFlags
// and each long option of a deny rule that an argument abbreviates.
func (e *evaluator) expandInvocation(invocation shellanalysis.Invocation) []shellanalysis.Word {
	if !invocation.IsGit {
		return invocation.Words
	}
	words := slices.Concat(invocation.Words, invocation.ImpliedFlags)
	for _, rule := range e.DenyRules {
		for _, word := range rule.command.words {
			if strings.HasPrefix(word.Text, "--") && shellanalysis.FindFlag(invocation.Words[2:], word.Text) != "" {
				words = append(words, shellanalysis.NewLiteral(word.Text))
			}
		}
	}
	return words
}

// denyAncestorRemoval denies removing a dir that contains a write-denied path.
func (e *evaluator) denyAncestorRemoval(dir string, span shellanalysis.Span) {
	for _, rule := range e.DenyRules {
		if prefix, _ := e.splitPattern(&rule); rule.family == toolcall.FamilyWrite && fspath.IsWithin(prefix, dir) && e.Exists(prefix) {
			e.denyCall(span, formatDenial(rule))
		}
	}
}

// applyCommandDenyRules denies the call if args match a deny rule, ignoring the
// program's directory and, unlike allow rules, the order and grouping of flags.
func (e *evaluator) applyCommandDenyRules(args []shellanalysis.Word, req requirement) {
	for _, rule := range e.DenyRules {
		if !e.appliesToCommand(&rule) || rule.command.words == nil {
			continue
		}
		pattern, words := slices.Clone(rule.command.words), slices.Clone(args)
		if lastWord := pattern[len(pattern)-1].Text; lastWord != shellanalysis.Wildcard && strings.HasSuffix(lastWord, shellanalysis.Wildcard) {
			pattern = append(pattern, shellanalysis.NewLiteral(shellanalysis.Wildcard))
		}
		if isSameProgram(pattern[0], words[0]) {
			words[0] = shellanalysis.NewLiteral(path.Base(words[0].Text))
			pattern[0] = words[0]
		}
		switch unknownIndex := slices.IndexFunc(words, func(word shellanalysis.Word) bool { return !word.IsKnown }); {
		case e.matchesWords(pattern, words), e.matchesWords(pattern, shellanalysis.RestoreGlobs(words)), e.matchesAnyOrder(pattern, words):
			e.denyCall(req.Span, formatDenial(rule))
		case unknownIndex >= 0 && e.canExtendToMatch(pattern, words[:unknownIndex]), e.canReceiveFlags(pattern, words):
			req.reason = fmt.Sprintf("It has an argument that is not known before execution, so the rule %s may deny it.", abbreviateText(rule.String()))
			req.mayEvadeDenyRule = true
			e.addRequirement(req)
		}
	}
}

// isSameProgram reports whether pattern and program name the same executable.
func isSameProgram(pattern, program shellanalysis.Word) bool {
	if pattern.Text == shellanalysis.Wildcard || !pattern.IsKnown || !program.IsKnown {
		return false
	}
	name, baseName := path.Base(pattern.Text), path.Base(program.Text)
	switch unversionedName := strings.TrimRight(baseName, "0123456789."); {
	case !strings.Contains(pattern.Text, "/"):
		return matchesText(name, baseName) || name == unversionedName && isOneOf(name, "python", "pip")
	case strings.Contains(name, shellanalysis.Wildcard):
		return matchesText(path.Clean(pattern.Text), path.Clean(program.Text))
	}
	return name == baseName && baseName != program.Text // compare base names, since a relative path depends on the working directory
}

// matchesAnyOrder reports whether words match pattern with the flags in any
// order. It is false unless pattern ends in a wildcard.
func (e *evaluator) matchesAnyOrder(pattern, words []shellanalysis.Word) bool {
	if pattern[len(pattern)-1].Text != shellanalysis.Wildcard || slices.ContainsFunc(pattern, func(word shellanalysis.Word) bool { return word.IsFlag() && !e.hasFlag(words, word) }) {
		return false
	}
	pattern = shellanalysis.RemoveFlags(pattern)
	// The word after a leading flag may be its value, as in `kubectl -n prod
	// delete`. The analysis has already removed git's global options.
	for index := 1; index <= min(len(words), maxLeadingOptions); index++ {
		if e.matchesWords(pattern, shellanalysis.RemoveFlags(slices.Concat(words[:1], words[index:]))) {
			return true
		}
		if index == len(words) || !words[index].IsFlag() && !words[index-1].IsFlag() || path.Base(words[0].Text) == "git" {
			break
		}
	}
	return false
}

// hasFlag reports whether words contain flag, or each of its letters.
func (e *evaluator) hasFlag(words []shellanalysis.Word, flag shellanalysis.Word) bool {
	var presentLetters strings.Builder
	for _, word := range words {
		if e.matchesWord(flag, word, false) || shellanalysis.HasShortFlags(word, flag.Text) {
			return true
		}
		presentLetters.WriteString(getFlagLetters(word))
	}
	requiredLetters := getFlagLetters(flag)
	return requiredLetters != "" && strings.Trim(requiredLetters, presentLetters.String()) == ""
}

// getFlagLetters returns the short flags in word, with -R as -r. It returns ""
// for more than three letters, which may be a name such as -race.
func getFlagLetters(word shellanalysis.Word) string {
	switch {
	case isOneOf(word.Text, "--force", "--recursive"):
		return word.Text[2:3]
	case !word.IsFlag() || word.Text[1] == '-' || len(word.Text) > 4:
		return ""
	}
	return strings.ReplaceAll(word.Text[1:], "R", "r")
}

// canExtendToMatch reports whether prefix plus more words could match pattern.
func (e *evaluator) canExtendToMatch(pattern, prefix []shellanalysis.Word) bool {
	for i := range pattern {
		if e.matchesWords(pattern[:i+1], prefix) {
			return true
		}
	}
	return false
}

// canReceiveFlags reports whether words match pattern except for its flags,
// which a word that is unknown before execution could supply.
func (e *evaluator) canReceiveFlags(pattern, words []shellanalysis.Word) bool {
	return slices.ContainsFunc(words, func(word shellanalysis.Word) bool { return !word.IsKnown }) &&
		slices.ContainsFunc(pattern, shellanalysis.Word.IsFlag) && e.matchesAnyOrder(shellanalysis.RemoveFlags(pattern), words)
}
