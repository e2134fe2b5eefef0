package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// pathChange is the change of one path from version Before to version After.
type pathChange struct { // stored as gob: do not rename exported fields
	Path          string
	Before, After fileVersion
	Command       bool   // the change occurred during a command, so the user may have made it
	Job           bool   // the change occurred between steps while a job of the turn ran; implies Command
	Replaced      bool   // the inode changed, so a restore must not write through hard links
	Doubt         string // if set, the reason why reverting the change needs confirmation

	recordIndex int    // 1-based position of the journal record that contains the change
	undoID      string // ID of the undo that reverted the change, or empty
}

// journalRecord has exactly one of Step, Undo, Redo and Final set.
type journalRecord struct { // stored as gob: do not rename exported fields
	Time  time.Time
	Step  *stepRecord
	Undo  *undoRecord
	Redo  *redoRecord
	Final string // the ID of an undo that can no longer be redone

	Transaction string // the ID of the transaction that Undo or Redo completes
}

// stepRecord records the changes of one step, which is one edit or command.
type stepRecord struct { // stored as gob: do not rename exported fields
	Turn      Turn
	Changes   []pathChange
	Warnings  []string
	HeadMoves []string // the Warnings that report a move of HEAD
	Unsaved   []string // a sample of the paths that a limit excluded from the snapshot

	Uncovered  bool // the step may have made unrestorable changes, so undo selects its turn even without Changes
	Incomplete bool // the step is known to have made unrestorable changes
	Background bool // a job made the changes, so the turn keeps its position in the history
}

// undoRecord reverts the changes of Turns, except for the paths in Left.
type undoRecord struct { // stored as gob: do not rename exported fields
	ID     string
	Turns  []string
	Left   []string
	Writes []pathChange // the writes that the undo performed
	// Interrupted is set after a kill or an error. The next undo resumes this ID.
	Interrupted bool

	appliedAt time.Time
}

// redoRecord cancels an undo, except for the paths in Left.
type redoRecord struct { // stored as gob: do not rename exported fields
	Undo      string
	Left      []string
	Overwrote []pathChange // conflicting writes; they replace the turns' changes, so that a later undo restores the overwritten content
	// Interrupted is set after a kill or an error. The next redo retries Undo.
	Interrupted bool
}

type turnLog struct {
	stepRecord
	lastStepTime time.Time
	// dismissingUndoID is the ID of the undo that has reported the uncovered changes.
	dismissingUndoID string
}

func (t *turnLog) isUncovered() bool { return t.Uncovered && t.dismissingUndoID == "" }

type history struct {
	journal logFile
	records []journalRecord
	turns   []*turnLog    // ordered by each turn's latest step, oldest first
	undos   []*undoRecord // the undos that can be redone; the last is redone first

	interruptedUndo *undoRecord // nil unless the latest step, undo or redo was an interrupted undo
}

func (h *history) resetState() { h.records, h.turns, h.undos, h.interruptedUndo = nil, nil, nil, nil }

func (h *history) loadUpdates() error { return readNewValues(&h.journal, h.resetState, h.replayRecord) }

func (h *history) appendRecord(r journalRecord) error {
	r.Time = time.Now()
	if err := appendValue(&h.journal, r); err != nil {
		return err
	}
	h.replayRecord(r)
	return nil
}

func (h *history) replayRecord(r journalRecord) {
	h.records = append(h.records, r)
	if r.Step == nil || !r.Step.Background {
		h.interruptedUndo = nil
	}
	switch {
	case r.Step != nil:
		h.replayStep(r.Step, r.Time)
	case r.Undo != nil:
		h.replayUndo(*r.Undo, r.Time)
	case r.Redo != nil:
		h.replayRedo(r.Redo)
	case r.Final != "":
		h.dropUndo(r.Final)
	}
}

// dropUndo removes undoID, the changes that it reverted, and emptied turns.
func (h *history) dropUndo(undoID string) {
	h.undos = slices.DeleteFunc(h.undos, func(u *undoRecord) bool { return u.ID == undoID })
	h.turns = slices.DeleteFunc(h.turns, func(t *turnLog) bool {
		previousCount := len(t.Changes)
		t.Changes = slices.DeleteFunc(t.Changes, func(c pathChange) bool { return c.undoID == undoID })
		return previousCount > 0 && len(t.Changes) == 0
	})
}

// replayUndo marks the changes of u.Turns as undone and pushes u on h.undos. It
// takes u by value, because replayRedo modifies the stored Writes.
func (h *history) replayUndo(u undoRecord, appliedAt time.Time) {
	u.appliedAt = appliedAt
	h.reassignChanges(u.Turns, "", u.ID, buildSet(u.Left))
	if lastIndex := len(h.undos) - 1; lastIndex >= 0 && h.undos[lastIndex].ID == u.ID {
		u.Writes = slices.Concat(h.undos[lastIndex].Writes, u.Writes)
		h.undos = h.undos[:lastIndex]
	}
	h.undos = append(h.undos, &u)
	if u.Interrupted {
		h.interruptedUndo = &u
	}
}

func (h *history) replayStep(step *stepRecord, stepTime time.Time) {
	t, insertIndex := &turnLog{stepRecord: stepRecord{Turn: step.Turn}}, -1
	if i := slices.IndexFunc(h.turns, func(t *turnLog) bool { return t.Turn.ID == step.Turn.ID }); i >= 0 {
		t, insertIndex = h.turns[i], i
		h.turns = slices.Delete(h.turns, i, i+1)
	} else if step.Background {
		insertIndex = slices.IndexFunc(h.turns, func(t *turnLog) bool { return t.Turn.ID > step.Turn.ID })
	}
	if insertIndex < 0 || !step.Background {
		insertIndex = len(h.turns)
	}
	if step.Uncovered {
		t.Uncovered, t.Incomplete, t.dismissingUndoID = true, t.Incomplete || step.Incomplete, ""
	}
	t.lastStepTime = stepTime
	for _, c := range step.Changes {
		c.recordIndex = len(h.records)
		t.Changes = append(t.Changes, c)
	}
	t.Warnings = append(t.Warnings, step.Warnings...)
	t.HeadMoves = append(t.HeadMoves, step.listHeadMoves()...)
	t.Unsaved = append(t.Unsaved, step.Unsaved...)
	h.turns = slices.Insert(h.turns, insertIndex, t)
}

func (h *history) replayRedo(redo *redoRecord) {
	i := slices.IndexFunc(h.undos, func(undo *undoRecord) bool { return undo.ID == redo.Undo })
	if i < 0 {
		return
	}
	undo, pendingPaths := h.undos[i], buildSet(redo.Left)
	undo.Writes = slices.DeleteFunc(slices.Clone(undo.Writes), func(c pathChange) bool { return !pendingPaths[c.Path] })
	if len(undo.Writes) == 0 && !redo.Interrupted {
		h.undos = slices.Delete(h.undos, i, i+1)
	}
	turns := h.findTurns(undo.Turns)
	for _, c := range redo.Overwrote {
		pendingPaths[c.Path] = true
		c.recordIndex = len(h.records)
		if len(turns) > 0 && c.Before.Kind.isCovered() {
			lastTurn := turns[len(turns)-1]
			lastTurn.Changes = append(lastTurn.Changes, c)
		}
	}
	h.reassignChanges(undo.Turns, undo.ID, "", pendingPaths)
}

// reassignChanges changes undoID from oldUndoID to newUndoID ("" means not
// undone) in the changes of turnIDs, except those of excludedPaths.
func (h *history) reassignChanges(turnIDs []string, oldUndoID, newUndoID string, excludedPaths map[string]bool) {
	for _, t := range h.findTurns(turnIDs) {
		if t.dismissingUndoID == oldUndoID {
			t.dismissingUndoID = newUndoID
		}
		for i := range t.Changes {
			if c := &t.Changes[i]; c.undoID == oldUndoID && !excludedPaths[c.Path] {
				c.undoID = newUndoID
			}
		}
	}
}

func (h *history) findTurns(turnIDs []string) []*turnLog {
	isSelected := buildSet(turnIDs)
	return slices.DeleteFunc(slices.Clone(h.turns), func(t *turnLog) bool { return !isSelected[t.Turn.ID] })
}

// selectTurns returns the turns that match selection. If it selects the latest
// turn with changes, skippedTurns are the later turns, which changed nothing.
func (h *history) selectTurns(selection Selection) (turns, skippedTurns []*turnLog) {
	turns = slices.Clone(h.turns)
	if len(selection.TurnIDs) > 0 {
		turns = h.findTurns(selection.TurnIDs)
	}
	isInherited := buildSet(selection.InheritedTurnIDs)
	turns = slices.DeleteFunc(turns, func(t *turnLog) bool {
		isOtherSession := selection.SessionID != "" && t.Turn.Session != selection.SessionID && !isInherited[t.Turn.ID]
		return isOtherSession || t.Turn.ID < selection.SinceTurnID || t.Turn.Manual != selection.IsManual
	})
	if len(selection.TurnIDs) > 0 || selection.IncludesAllTurns {
		return turns, nil
	}
	if u := h.interruptedUndo; u != nil {
		if resumedTurns := h.findTurns(u.Turns); len(resumedTurns) > 0 && slices.Contains(turns, resumedTurns[len(resumedTurns)-1]) {
			return resumedTurns, nil
		}
	}
	for i, t := range slices.Backward(turns) {
		if t.isUncovered() || len(buildChains(listActiveChanges(turns[i:i+1]))) > 0 {
			return turns[i : i+1], skippedTurns
		}
		if len(t.Changes) == 0 && !t.Uncovered {
			skippedTurns = append(skippedTurns, t)
		}
	}
	return nil, skippedTurns
}

// isExplainedByReverts reports whether later manual turns changed c.After into
// currentVersion.
func (h *history) isExplainedByReverts(c pathChange, currentVersion fileVersion) bool {
	turns, _ := h.selectTurns(Selection{IsManual: true, IncludesAllTurns: true})
	laterReverts := slices.DeleteFunc(listActiveChanges(turns), func(r pathChange) bool { return r.Path != c.Path || r.recordIndex <= c.recordIndex })
	return slices.ContainsFunc(slices.Concat(buildChains(laterReverts)...), func(r pathChange) bool { return r.Before == c.After && r.After == currentVersion })
}

// listActiveChanges returns the changes that are not undone, in journal order.
func listActiveChanges(turns []*turnLog) (changes []pathChange) {
	for _, t := range turns {
		changes = append(changes, t.Changes...)
	}
	changes = slices.DeleteFunc(changes, func(c pathChange) bool { return c.undoID != "" })
	slices.SortStableFunc(changes, func(a, b pathChange) int { return cmp.Compare(a.recordIndex, b.recordIndex) })
	return changes
}

// changeChain lists the changes to one path, oldest first. Between two of them,
// something outside the selected turns modified the path.
type changeChain []pathChange

// buildChains groups changes by path, sorted by path. It coalesces consecutive
// changes and drops those without a net effect.
func buildChains(changes []pathChange) []changeChain {
	chainsByPath := map[string]changeChain{}
	for _, c := range changes {
		chain := chainsByPath[c.Path]
		if lastIndex := len(chain) - 1; lastIndex >= 0 && chain[lastIndex].After == c.Before {
			previousChange := chain[lastIndex]
			c.Before, c.Doubt = previousChange.Before, cmp.Or(previousChange.Doubt, c.Doubt)
			c.Command, c.Replaced = c.Command || previousChange.Command, c.Replaced || previousChange.Replaced
			c.Job = c.Job || previousChange.Job
			chain = chain[:lastIndex]
		}
		if c.Before != c.After {
			chain = append(chain, c)
		}
		chainsByPath[c.Path] = chain
	}
	maps.DeleteFunc(chainsByPath, func(_ string, chain changeChain) bool { return len(chain) == 0 })
	return slices.SortedFunc(maps.Values(chainsByPath), func(a, b changeChain) int { return cmp.Compare(a[0].Path, b[0].Path) })
}

func buildSet(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// findLatestTurn returns the log of turn if it is the latest, or an empty log.
func (h *history) findLatestTurn(turn Turn) *turnLog {
	if lastIndex := len(h.turns) - 1; lastIndex >= 0 && h.turns[lastIndex].Turn.ID == turn.ID {
		return h.turns[lastIndex]
	}
	return &turnLog{}
}

// findResumedUndo returns the ID of the interrupted undo that an undo of turnIDs continues, or "".
func (h *history) findResumedUndo(turnIDs []string) string {
	if u := h.interruptedUndo; u != nil && slices.Equal(u.Turns, turnIDs) {
		return u.ID
	}
	return ""
}

func listTurnIDs(turns []*turnLog) (turnIDs []string) {
	for _, t := range turns {
		turnIDs = append(turnIDs, t.Turn.ID)
	}
	return turnIDs
}
