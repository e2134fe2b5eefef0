package snapshot

import (
	"slices"
	"time"
)

// The prefixes of the sentences that report the user's changes to the model.
const (
	undoNotice   = "The user undid your changes to"
	redoNotice   = "The user redid your undone changes to"
	revertNotice = "In the review screen, the user reverted changes, or undid a revert, in"
)

// DescribeUserChanges returns a notice for the model of the user's reverts,
// undos and redos after startTime, in any process. It omits turns that fail
// isKnownTurn and changes without a net effect, so it is usually empty.
func (s *Store) DescribeUserChanges(isKnownTurn func(Turn) bool, startTime time.Time) string {
	s.ensureInitialized()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.history.loadUpdates() != nil { // ignore the error: the next RecordEdit reports it
		return ""
	}
	if recordCount := len(s.history.records); recordCount == 0 || !s.history.records[recordCount-1].Time.After(startTime) {
		return ""
	}
	changes, noticeByPath := s.history.listUserChanges(isKnownTurn, startTime)
	pathsByNotice := map[string][]string{}
	var deletedPaths []string
	for _, chain := range buildChains(changes) {
		firstChange, lastChange := chain[0], chain[len(chain)-1]
		if !firstChange.Before.Kind.hasContent() && !lastChange.After.Kind.hasContent() {
			continue
		}
		notice := noticeByPath[lastChange.Path]
		pathsByNotice[notice] = append(pathsByNotice[notice], lastChange.Path)
		if lastChange.After.Kind == kindAbsent {
			deletedPaths = append(deletedPaths, lastChange.Path)
		}
	}
	if len(pathsByNotice) == 0 {
		return ""
	}
	const maxListedPaths = 50
	return joinSentences(formatPathSentence(undoNotice, pathsByNotice[undoNotice], maxListedPaths), formatPathSentence(redoNotice, pathsByNotice[redoNotice], maxListedPaths),
		formatPathSentence(revertNotice, pathsByNotice[revertNotice], maxListedPaths), formatPathSentence("Now deleted:", deletedPaths, maxListedPaths),
		"This was deliberate. Read such a file again before you rely on it or edit it.")
}

// listUserChanges returns the user's undos, redos and reverts after startTime as
// changes, and the notice prefix of each path's last change.
func (h *history) listUserChanges(isKnownTurn func(Turn) bool, startTime time.Time) (changes []pathChange, noticeByPath map[string]string) {
	noticeByPath = map[string]string{}
	writesByUndo := map[string][]pathChange{} // by undo ID, the writes that have not been redone
	for _, r := range h.records {
		addChange := func(notice string, c pathChange) {
			if r.Time.After(startTime) {
				changes, noticeByPath[c.Path] = append(changes, c), notice
			}
		}
		switch {
		case r.Step != nil && r.Step.Turn.Manual:
			for _, c := range r.Step.Changes {
				addChange(revertNotice, c)
			}
		case r.Undo != nil:
			notice, turns := undoNotice, h.findTurns(r.Undo.Turns)
			if len(turns) > 0 && turns[0].Turn.Manual {
				notice = revertNotice
			} else if !slices.ContainsFunc(turns, func(t *turnLog) bool { return isKnownTurn(t.Turn) }) {
				continue
			}
			writesByUndo[r.Undo.ID] = append(writesByUndo[r.Undo.ID], r.Undo.Writes...)
			for _, c := range r.Undo.Writes {
				addChange(notice, c)
			}
		case r.Redo != nil:
			pendingPaths := buildSet(r.Redo.Left)
			writesByUndo[r.Redo.Undo] = slices.DeleteFunc(writesByUndo[r.Redo.Undo], func(c pathChange) bool {
				if !pendingPaths[c.Path] {
					addChange(redoNotice, pathChange{Path: c.Path, Before: c.After, After: c.Before})
				}
				return !pendingPaths[c.Path]
			})
		}
	}
	return changes, noticeByPath
}
