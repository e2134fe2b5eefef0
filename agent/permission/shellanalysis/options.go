package shellanalysis

import (
	"slices"
	"strings"
	"sync"
)

// optionSpec is a space-separated list of the flags that a program accepts:
//
//	-abc     letters that take no value
//	-n=      a letter that takes one
//	-i?      a letter whose value, if any, is attached
//	-#       a number, as in `head -5`
//	--all    a long flag, with or without an attached value
//	--max=   a long flag that takes a value, attached or as the next word
type optionSpec string

type parsedFlag struct {
	name  string // including the leading dashes
	value Word
}

type parsedArgs struct {
	flags    []parsedFlag
	operands []Word
	// trailingOperandCount is the number of operands after --.
	trailingOperandCount int
}

func (p parsedArgs) hasFlag(names ...string) bool {
	return slices.ContainsFunc(p.flags, func(flag parsedFlag) bool { return slices.Contains(names, flag.name) })
}

func (p parsedArgs) getValues(names ...string) []Word {
	var values []Word
	for _, flag := range p.flags {
		if slices.Contains(names, flag.name) {
			values = append(values, flag.value)
		}
	}
	return values
}

// parseArgs splits words into flags and operands, which may be interleaved. It
// returns false if a flag is unlisted, or an unknown word could be any flag.
func (o optionSpec) parseArgs(words []Word) (parsedArguments parsedArgs, ok bool) {
	ok = true
	for len(words) > 0 {
		consumedCount, hasTerminator, isListed := o.parseLeadingFlags(words, &parsedArguments)
		ok = ok && isListed
		if words = words[consumedCount:]; hasTerminator {
			parsedArguments.operands, parsedArguments.trailingOperandCount = append(parsedArguments.operands, words...), len(words)
			break
		}
		if len(words) > 0 {
			ok = ok && (words[0].IsKnown || words[0].findOutput != nil)
			parsedArguments.operands, words = append(parsedArguments.operands, words[0]), words[1:]
		}
	}
	return parsedArguments, ok
}

// filterKnownArgs returns parsedArguments without the flags that o does not list, and
// without any operand if one of them is unknown.
func (o optionSpec) filterKnownArgs(parsedArguments parsedArgs) parsedArgs {
	parsedArguments.flags = slices.DeleteFunc(slices.Clone(parsedArguments.flags), func(flag parsedFlag) bool {
		_, isListed := o.parseFlag(NewLiteral(flag.name), &parsedArgs{})
		return !isListed
	})
	if hasUnknownWord(parsedArguments.operands) {
		parsedArguments.operands, parsedArguments.trailingOperandCount = nil, 0
	}
	return parsedArguments
}

// parseLeadingFlags appends the leading flags of words to parsedArguments. sawTerminator
// is true if -- ended them, and isListed if all are known and listed in o.
func (o optionSpec) parseLeadingFlags(words []Word, parsedArguments *parsedArgs) (consumedCount int, sawTerminator, isListed bool) {
	isListed = true
	for consumedCount < len(words) && words[consumedCount].IsFlag() {
		word := words[consumedCount]
		consumedCount++
		if word == NewLiteral("--") {
			return consumedCount, true, isListed
		}
		takesValue, ok := o.parseFlag(word, parsedArguments)
		if takesValue && consumedCount < len(words) {
			parsedArguments.flags[len(parsedArguments.flags)-1].value = words[consumedCount]
			ok = ok && (words[consumedCount].IsKnown || words[consumedCount].findOutput != nil)
			consumedCount++
		}
		isListed = isListed && ok && word.IsKnown
	}
	return consumedCount, false, isListed
}

func (o optionSpec) parseFlag(word Word, parsedArguments *parsedArgs) (needsNextWord, isListed bool) {
	if strings.HasPrefix(word.Text, "--") {
		name, value, hasAttachedValue := strings.Cut(word.Text, "=")
		parsedArguments.flags = append(parsedArguments.flags, parsedFlag{name, Word{Text: value, IsKnown: word.IsKnown}})
		for entry := range strings.FieldsSeq(string(o)) {
			if entryName, takesValue := strings.CutSuffix(entry, "="); entryName == name {
				return takesValue && !hasAttachedValue, true
			}
		}
		return false, false
	}
	isListed = true
	for i := 1; i < len(word.Text); i++ {
		kind, flag := o.lookupShortFlag(word.Text[i]), parsedFlag{name: "-" + word.Text[i:i+1]}
		if kind == '=' || kind == '?' {
			flag.value = Word{Text: word.Text[i+1:], IsKnown: word.IsKnown}
			parsedArguments.flags = append(parsedArguments.flags, flag)
			return kind == '=' && flag.value.Text == "", isListed
		}
		parsedArguments.flags, isListed = append(parsedArguments.flags, flag), isListed && kind != 0
	}
	return false, isListed
}

// lookupShortFlag returns '=' or '?' if letter takes a value, '-' if it takes
// none, and 0 if it is unlisted.
func (o optionSpec) lookupShortFlag(letter byte) byte {
	for entry := range strings.FieldsSeq(string(o)) {
		letters := strings.TrimRight(entry[1:], "=?")
		switch {
		case entry[1] == '-':
		case entry == "-#" && letter >= '0' && letter <= '9':
			return '-'
		case strings.IndexByte(letters, letter) < 0:
		case len(letters) < len(entry)-1:
			return entry[len(entry)-1]
		default:
			return '-'
		}
	}
	return 0
}

// RemoveFlags returns a copy of words without the flags.
func RemoveFlags(words []Word) []Word {
	return slices.DeleteFunc(slices.Clone(words), Word.IsFlag)
}

// HasShortFlags reports whether word is a flag group with all letters of flag.
func HasShortFlags(word Word, flag string) bool {
	return word.IsFlag() && word.Text[1] != '-' && flag[1] != '-' && !strings.ContainsFunc(flag[1:], func(r rune) bool { return !strings.ContainsRune(word.Text, r) })
}

// FindFlag returns the first of words that is one of flags, also in a group or
// abbreviated, or "". It needs no optionSpec for the program.
func FindFlag(words []Word, flags ...string) string {
	for _, word := range words {
		name, _, _ := strings.Cut(word.Text, "=")
		if slices.ContainsFunc(flags, func(flag string) bool {
			return word.Text == flag || HasShortFlags(word, flag) || len(name) > 2 && name[1] == '-' && strings.HasPrefix(flag, name)
		}) {
			return word.Text
		}
	}
	return ""
}

func hasUnknownWord(words []Word) bool {
	return slices.ContainsFunc(words, func(word Word) bool { return !word.IsKnown && word.findOutput == nil })
}

// newLookupFunc returns a lookup function for a table that is built on first
// use. Each key of the table is a space-separated list of names.
func newLookupFunc[T any](buildTable func() map[string]T) func(name string) (T, bool) {
	getIndex := sync.OnceValue(func() map[string]T {
		index := map[string]T{}
		for names, value := range buildTable() {
			for name := range strings.FieldsSeq(names) {
				index[name] = value
			}
		}
		return index
	})
	return func(name string) (T, bool) {
		value, ok := getIndex()[name]
		return value, ok
	}
}

func isOneOf(text string, choices ...string) bool { return slices.Contains(choices, text) }

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, substrings ...string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(text, substring) })
}
