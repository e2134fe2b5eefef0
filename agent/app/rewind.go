package app

import (
	"context"
	"fmt"
	"slices"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/tools/snapshot"
	"gantry/tools/textfmt"
)

// Checkpoint is a possible target of Session.Rewind.
type Checkpoint struct {
	ID string
	// Prompt started the turn after the checkpoint. It is nil for a compaction.
	Prompt *event.Prompt
}

// RewindScope selects what Session.Rewind restores.
type RewindScope int

// The values of RewindScope.
const (
	RewindBoth RewindScope = iota
	RewindConversation
	RewindFiles
)

// ListCheckpoints returns the conversation's checkpoints, newest first.
func (s *Session) ListCheckpoints() (checkpoints []Checkpoint) {
	for _, checkpoint := range slices.Backward(s.getAgent().ListCheckpoints()) {
		checkpoints = append(checkpoints, Checkpoint{checkpoint.ID, checkpoint.Prompt})
	}
	return checkpoints
}

// Rewind restores the state before a checkpoint, and emits its prompt as a
// Draft. If files would change, an UndoPreview must be approved first.
func (s *Session) Rewind(checkpointID string, scope RewindScope) error {
	return s.runIfIdle(func() error {
		checkpoints := s.agent.ListCheckpoints()
		i := slices.IndexFunc(checkpoints, func(checkpoint agent.Checkpoint) bool { return checkpoint.ID == checkpointID })
		if i < 0 {
			return fmt.Errorf("the conversation has no checkpoint %q; /rewind lists them", checkpointID)
		}
		finishRewind := func(undoneTurnIDs []string) {
			if scope != RewindFiles {
				s.agent.Rewind(checkpointID, undoneTurnIDs...)
			}
			if prompt := checkpoints[i].Prompt; prompt != nil {
				s.emit(event.Draft{Text: prompt.Text})
			}
		}
		if scope == RewindConversation {
			finishRewind(nil)
			return nil
		}
		flow := s.newUndoFlow("Rewind", s.selectTurnsSince(checkpointID))
		flow.afterApply = func(plan *snapshot.Plan) { finishRewind(listTurnIDs(plan)) }
		flow.onNoChanges = func() {
			finishRewind(nil)
			s.emitNotice("No file was restored.")
		}
		s.previewUndo(flow)
		return nil
	})
}

// redoLastUndo reverses the latest undo of files or rewind of the conversation, or both if they were one step.
func (s *Session) redoLastUndo(string) error {
	store, activeAgent := s.services.Snapshots, s.agent
	rewind, found := activeAgent.LastRewind()
	if !found {
		s.previewUndo(undoFlow{title: "Redo", afterApply: s.reportRewoundFiles, buildPlan: func(ctx context.Context) (*snapshot.Plan, error) {
			plan, err := store.PlanRedo(ctx)
			if err == nil && slices.ContainsFunc(listTurnIDs(plan), activeAgent.IsRewound) {
				plan.Warnings = append(plan.Warnings, "Only the files are restored: the conversation has continued since it was rewound.")
			}
			return plan, err
		}})
		return nil
	}
	isPartOfRewind := func(plan *snapshot.Plan) bool {
		return slices.ContainsFunc(listTurnIDs(plan), func(id string) bool { return slices.Contains(rewind.TurnIDs, id) })
	}
	s.previewUndo(undoFlow{
		title:       "Redo",
		onNoChanges: func() { s.cancelRewind(rewind) },
		afterApply: func(plan *snapshot.Plan) {
			if isPartOfRewind(plan) { // if false, plan redid a later /undo; the next /redo cancels the rewind
				s.cancelRewind(rewind)
			}
		},
		buildPlan: func(ctx context.Context) (*snapshot.Plan, error) {
			plan, err := store.PlanRedo(ctx)
			switch {
			case err != nil && (len(rewind.TurnIDs) > 0 || ctx.Err() != nil):
				return nil, err
			case err == nil && (isPartOfRewind(plan) || plan.UndoneAt.After(rewind.Timestamp)):
				return plan, nil
			}
			return nil, snapshot.ErrNoChanges // the rewind is the latest step, and restored no file
		},
	})
	return nil
}

// cancelRewind appends a Redo to the log, and reloads the conversation from it.
func (s *Session) cancelRewind(rewind event.Rewind) {
	s.agent.Redo(rewind)
	if history, err := s.log.ReadEvents(); !s.reportError(err) {
		s.loadConversation(s.log, history)
		s.emitNotice("Restored the rewound messages.")
	}
}

// reportRewoundFiles tells the model about files that a redo restored from rewound turns.
func (s *Session) reportRewoundFiles(plan *snapshot.Plan) {
	var paths []string
	for _, file := range plan.Files {
		if file.ShouldWrite() {
			paths = append(paths, file.Diff.Path)
		}
	}
	if len(paths) > 0 && slices.ContainsFunc(listTurnIDs(plan), s.agent.IsRewound) {
		text := "The user restored changes from a discarded part of the conversation, to " + textfmt.FormatList(paths, 50) + ". Read such a file again before you rely on it."
		s.agent.AddReminder(event.Reminder{Text: text})
	}
}
