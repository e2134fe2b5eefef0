package composer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const maxMatches = 50

// fuzzyIndex matches names against a query. It rejects most names with a bit
// mask, and stops at the first matching tier.
type fuzzyIndex struct {
	names   []string
	entries []indexEntry
}

type indexEntry struct {
	lowerName  string
	baseOffset int    // offset in lowerName of the last path component
	byteMask   uint64 // computeByteMask(lowerName)
}

// Match tiers, best first.
const (
	tierExactName = iota
	tierExactBase
	tierBasePrefix
	tierNamePrefix
	tierBaseSubstring
	tierNameSubstring
	tierBaseSubsequence
	tierNameSubsequence
	tierNoMatch
)

func newFuzzyIndex(names []string) *fuzzyIndex {
	index := &fuzzyIndex{names, make([]indexEntry, len(names))}
	for i, name := range names {
		lowerName := strings.ToLower(name)
		index.entries[i] = indexEntry{lowerName, strings.LastIndexByte(strings.TrimSuffix(lowerName, "/"), '/') + 1, computeByteMask(lowerName)}
	}
	return index
}

// computeByteMask returns a mask with bit c%64 set for each byte c of s.
func computeByteMask(s string) (mask uint64) {
	for i := range len(s) {
		mask |= 1 << (s[i] % 64)
	}
	return mask
}

// findMatches returns the indexes of query's best matches, by tier then length.
func (f *fuzzyIndex) findMatches(query string) []int {
	query = strings.ToLower(query)
	queryMask := computeByteMask(query)
	computeRank := func(tier, nameLength int) int { return tier<<24 + nameLength }
	var matchIndexes, ranks []int
	rankLimit := computeRank(tierNoMatch, 0) // exclusive upper bound on the rank of a match
	for i := range f.entries {
		entry := &f.entries[i]
		if entry.byteMask&queryMask != queryMask {
			continue
		}
		// Skip tiers that cannot rank below rankLimit.
		entryRank := computeRank(entry.computeTier(query, (rankLimit-len(entry.lowerName)-1)>>24), len(entry.lowerName))
		if entryRank >= rankLimit {
			continue
		}
		insertIndex, _ := slices.BinarySearch(ranks, entryRank+1)
		matchIndexes, ranks = slices.Insert(matchIndexes, insertIndex, i), slices.Insert(ranks, insertIndex, entryRank)
		if len(matchIndexes) >= maxMatches {
			matchIndexes = matchIndexes[:maxMatches]
			ranks = ranks[:maxMatches]
			rankLimit = ranks[maxMatches-1]
		}
	}
	return matchIndexes
}

func (e *indexEntry) computeTier(query string, maxTier int) int {
	baseName := e.lowerName[e.baseOffset:]
	switch {
	case e.lowerName == query:
		return tierExactName
	case baseName == query:
		return tierExactBase
	case strings.HasPrefix(baseName, query):
		return tierBasePrefix
	case strings.HasPrefix(e.lowerName, query):
		return tierNamePrefix
	case maxTier >= tierNameSubsequence && !isSubsequence(query, e.lowerName):
		return tierNoMatch // early exit, which most names take while there are few matches
	case maxTier >= tierBaseSubstring && strings.Contains(baseName, query):
		return tierBaseSubstring
	case maxTier >= tierNameSubstring && strings.Contains(e.lowerName, query):
		return tierNameSubstring
	case maxTier >= tierBaseSubsequence && isSubsequence(query, baseName):
		return tierBaseSubsequence
	case maxTier >= tierNameSubsequence:
		return tierNameSubsequence
	}
	return tierNoMatch
}

// isSubsequence reports whether s contains the runes of query in order.
func isSubsequence(query, s string) bool {
	for i, r := range query {
		if len(s) < len(query)-i {
			return false
		}
		index := strings.IndexRune(s, r)
		if index < 0 {
			return false
		}
		s = s[min(index+utf8.RuneLen(r), len(s)):]
	}
	return true
}
