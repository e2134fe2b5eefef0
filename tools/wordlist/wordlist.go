// Package wordlist tests membership in space-separated lists of words.
package wordlist

import "strings"

// IsOneOf reports whether word is an element of spaceSeparatedWords. It does not allocate.
func IsOneOf(word, spaceSeparatedWords string) bool {
	for candidateWord := range strings.SplitSeq(spaceSeparatedWords, " ") {
		if candidateWord == word {
			return true
		}
	}
	return false
}
