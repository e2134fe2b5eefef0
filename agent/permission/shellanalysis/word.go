package shellanalysis

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A word that exceeds one of these limits is unknown.
const (
	maxBraceWords = 1024
	maxGlobWords  = 4096
	maxGlobLevels = 4
	maxWordBytes  = MaxScriptBytes
)

// unknownMarker replaces an unknown segment in Word.Text.
const unknownMarker = "…"

// Wildcard represents an unquoted * in a pattern. No argument can contain NUL.
const Wildcard = "\x00"

// Word is one argument after shell expansion.
type Word struct {
	// Text is approximate unless IsKnown; inherited variables expand to "".
	Text    string
	IsKnown bool
	// Source is the unexpanded text, set if only inherited variables are unknown.
	Source string
	// glob is the pattern that expanded to this word. isExtraMatch is true for each
	// of its matches except the first.
	glob         string
	isExtraMatch bool
	// findOutput is set if the word is one of the paths that find prints.
	findOutput *FileTree
}

// NewLiteral returns a known Word with the given text.
func NewLiteral(text string) Word { return Word{Text: text, IsKnown: true} }

func (w Word) isExpressible() bool { return w.IsKnown || w.Source != "" }

func areWordsExpressible(words []Word) bool {
	return !slices.ContainsFunc(words, func(word Word) bool { return !word.isExpressible() })
}

// IsFlag reports whether w starts with a dash and is not just a dash.
func (w Word) IsFlag() bool { return len(w.Text) > 1 && w.Text[0] == '-' }

// getAssignedName returns NAME if w has the form NAME=value, and "" otherwise.
func (w Word) getAssignedName() string {
	if name, _, ok := strings.Cut(w.Text, "="); ok && syntax.ValidName(name) {
		return name
	}
	return ""
}

// RestoreGlobs returns words with each glob's matches replaced by the glob, so
// that rule matching does not depend on which files exist.
func RestoreGlobs(words []Word) []Word {
	if !slices.ContainsFunc(words, func(word Word) bool { return word.glob != "" }) {
		return words
	}
	var unexpandedWords []Word
	for _, word := range words {
		if word.glob == "" {
			unexpandedWords = append(unexpandedWords, word)
		} else if !word.isExtraMatch {
			unexpandedWords = append(unexpandedWords, NewLiteral(word.glob))
		}
	}
	return unexpandedWords
}

// expandWords expands a command's arguments, and analyzes their substitutions.
func (a *analyzer) expandWords(nodes []*syntax.Word, scope scope) []Word {
	words := make([]Word, 0, len(nodes))
	for _, node := range nodes {
		braceWord := *node
		if !syntax.SplitBraces(&braceWord) {
			words = a.appendGlobMatches(words, a.expandWord(node, scope, true), scope)
			continue
		}
		startIndex := len(words)
		for variant, err := range expand.BracesSeq(nil, &braceWord) {
			if err != nil || len(words)-startIndex > maxBraceWords || !a.consumeWorkUnits(len(variant.Parts)) {
				a.expandWord(node, scope, true)
				words = append(words[:startIndex], Word{Text: unknownMarker})
				break
			}
			expandedWord := a.expandWord(variant, scope, true)
			expandedWord.Source = ""
			if expandedWord.Text != "" || !expandedWord.IsKnown || expandedWord.hasQuotes {
				words = a.appendGlobMatches(words, expandedWord, scope)
			}
		}
	}
	a.consumeWorkUnits(len(words))
	return words
}

// expandValue expands node without field splitting or pathname expansion.
func (a *analyzer) expandValue(node *syntax.Word, scope scope) Word {
	if node == nil {
		return NewLiteral("")
	}
	return a.expandWord(node, scope, false).Word
}

// FormatWords quotes words as a pattern that matches only them, and appends
// suffix. It returns "" if a word is not expressible.
func FormatWords(words []Word, suffix string) string {
	texts := make([]string, len(words))
	programIndex := findProgramIndex(words)
	for i, word := range words {
		var prefix string
		if name, value, ok := strings.Cut(word.Text, "="); ok && i < programIndex {
			prefix, word.Text = name+"=", value
		}
		switch {
		case !word.isExpressible():
			return ""
		case !word.IsKnown:
			texts[i] = word.Source
		case i > programIndex && word.Text != "" && !strings.ContainsFunc(word.Text, needsShellQuoting):
			texts[i] = word.Text
		default:
			quotedText, err := syntax.Quote(word.Text, syntax.LangBash)
			if err != nil {
				return ""
			}
			texts[i] = prefix + quotedText
		}
	}
	return strings.Join(texts, " ") + suffix
}

func needsShellQuoting(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune("!\"#$&'()*;<>?[\\]`{|}~", r)
}

// findProgramIndex returns the index of the first word that is not NAME=value.
func findProgramIndex(words []Word) int {
	i := 0
	for i < len(words) && words[i].getAssignedName() != "" {
		i++
	}
	return i
}

// JoinWords joins words with spaces. The result is known if all of them are.
func JoinWords(words []Word) Word {
	texts := make([]string, len(words))
	isKnown := true
	for i, word := range words {
		texts[i] = word.Text
		isKnown = isKnown && word.IsKnown
	}
	return Word{Text: strings.Join(texts, " "), IsKnown: isKnown}
}

// getFirstText returns the text of words[0], or "" if words is empty.
func getFirstText(words []Word) string {
	if len(words) == 0 {
		return ""
	}
	return words[0].Text
}
