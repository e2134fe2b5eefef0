package agent

import (
	"slices"
	"time"

	"gantry/agent/event"
)

// ListCheckpoints returns the possible targets of Rewind, oldest first.
func (a *Agent) ListCheckpoints() []Checkpoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.history.checkpoints)
}

// Rewind restores the conversation to the checkpoint id. No turn may be
// running. undoneTurnIDs are the turns whose file changes the caller undid.
func (a *Agent) Rewind(id string, undoneTurnIDs ...string) {
	a.emit(event.Rewind{ID: id, Timestamp: time.Now(), TurnIDs: undoneTurnIDs})
}

// ListTurnIDs returns all turn IDs, including rewound ones and those before a fork.
func (a *Agent) ListTurnIDs() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.history.turnIDs)
}

// LastRewind returns the latest rewind, unless a checkpoint was added since.
func (a *Agent) LastRewind() (rewind event.Rewind, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.history.rewinds) == 0 {
		return rewind, false
	}
	return a.history.rewinds[len(a.history.rewinds)-1], true
}

// Redo logs that rewind is canceled; recreate the Agent to apply that.
func (a *Agent) Redo(rewind event.Rewind) { a.emit(event.Redo{ID: rewind.ID}) }

// IsRewound reports whether a rewind removed turnID from the conversation.
func (a *Agent) IsRewound(turnID string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	containsTurn := func(checkpoint Checkpoint) bool { return slices.Contains(checkpoint.turnIDs, turnID) }
	return slices.Contains(a.history.turnIDs, turnID) && !slices.ContainsFunc(a.history.checkpoints, containsTurn)
}
