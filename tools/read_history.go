package tools

import (
	"cmp"
	"crypto/sha256"
	"math"
	"slices"
	"sync"
)

type digest = [sha256.Size]byte

// lineRange is an inclusive range of 1-based line numbers.
type lineRange struct{ firstLine, lastLine int }

// endOfFileLine is lineRange.lastLine for a range that includes the final line.
const endOfFileLine = math.MaxInt - 1

// readHistory records the lines of each file that an agent has read. write_file
// may overwrite a file only if all of its lines were read.
type readHistory struct {
	mu            sync.Mutex
	recordsByPath map[string]readRecord // keyed by absolute path
}

type readRecord struct {
	contentHash digest
	ranges      []lineRange // sorted by their first line
}

func (h *readHistory) recordRead(path string, contentHash digest, readRange lineRange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record := h.recordsByPath[path]
	if record.contentHash != contentHash {
		record = readRecord{contentHash: contentHash}
	}
	if !slices.Contains(record.ranges, readRange) {
		record.ranges = append(record.ranges, readRange)
		slices.SortFunc(record.ranges, func(a, b lineRange) int { return cmp.Compare(a.firstLine, b.firstLine) })
	}
	if h.recordsByPath == nil {
		h.recordsByPath = map[string]readRecord{}
	}
	h.recordsByPath[path] = record
}

// findFirstUnreadLine returns the first unread line of path with contentHash,
// or 0 if all were read. hasChanged means that different content was read.
func (h *readHistory) findFirstUnreadLine(path string, contentHash digest) (line int, hasChanged bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record, hasRecord := h.recordsByPath[path]
	if record.contentHash != contentHash {
		return 1, hasRecord
	}
	line = 1
	for _, r := range record.ranges {
		if r.firstLine <= line {
			line = max(line, r.lastLine+1)
		}
	}
	if line > endOfFileLine {
		return 0, false
	}
	return line, false
}

// ResetReadHistory marks every file as unread. Call it when results leave the model's
// context: after compaction or a rewind, and in a new conversation.
func (e *Env) ResetReadHistory() {
	e.readHistory.mu.Lock()
	defer e.readHistory.mu.Unlock()
	clear(e.readHistory.recordsByPath)
}
