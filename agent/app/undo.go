package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gantry/agent/event"
	"gantry/tools/snapshot"
	"gantry/tools/textfmt"
)

// undoFlow configures an undo, redo or rewind that is previewed, then applied.
type undoFlow struct {
	title     string
	buildPlan func(context.Context) (*snapshot.Plan, error)
	// afterApply and onNoChanges are optional callbacks, run with Session.mu held.
	afterApply  func(*snapshot.Plan)
	onNoChanges func() // called instead of emitting the notice that there is nothing to undo
}

// selectTurnsSince selects this conversation's turns from turnID on, or all if it is empty.
func (s *Session) selectTurnsSince(turnID string) snapshot.Selection {
	return snapshot.Selection{SessionID: s.log.ID, InheritedTurnIDs: s.agent.ListTurnIDs(), IncludesAllTurns: true, SinceTurnID: turnID}
}

// selectLastTurn selects the conversation's last turn, or else the project's.
func (s *Session) selectLastTurn() snapshot.Selection {
	if turnIDs := s.agent.ListTurnIDs(); turnIDs != nil {
		return snapshot.Selection{SessionID: s.log.ID, InheritedTurnIDs: turnIDs}
	}
	return snapshot.Selection{}
}

func (s *Session) undoLastTurn(string) error {
	s.previewUndo(s.newUndoFlow("Undo", s.selectLastTurn()))
	return nil
}

func (s *Session) newUndoFlow(title string, selection snapshot.Selection) undoFlow {
	store := s.services.Snapshots
	return undoFlow{title: title, buildPlan: func(ctx context.Context) (*snapshot.Plan, error) { return store.PlanUndo(ctx, selection) }}
}

// previewUndo computes the plan as a task, and then emits its UndoPreview.
func (s *Session) previewUndo(flow undoFlow) {
	s.startTask(event.Busy{Label: "Comparing files"}, func(ctx context.Context) taskResult {
		snapshotPlan, err := flow.buildPlan(ctx)
		plan, err := newUndoPlan(flow.title, snapshotPlan, err)
		return newSuccessResult(func() {
			switch {
			case errors.Is(err, snapshot.ErrNoChanges) && flow.onNoChanges != nil:
				flow.onNoChanges()
				if uncoveredErr, ok := errors.AsType[*snapshot.UncoveredError](err); ok {
					s.emit(event.Notice{Text: uncoveredErr.Warning, IsWarning: true})
				}
			case errors.Is(err, snapshot.ErrNoChanges):
				s.emitNotice(textfmt.CapitalizeSentence(strings.TrimSuffix(err.Error(), ".") + "."))
			case !s.reportError(err):
				s.undoRequestID = s.state.Requests.Register(func(answer event.Answer) { s.applyUndo(flow, plan, answer) })
				plan.Preview.RequestID = s.undoRequestID
				s.emit(plan.Preview)
			}
		})
	})
}

func (s *Session) applyUndo(flow undoFlow, plan *UndoPlan, answer event.Answer) {
	if !answer.IsAllowed {
		return
	}
	s.startTask(event.Busy{Label: "Restoring files"}, func(ctx context.Context) taskResult {
		report, err := plan.Apply(ctx, answer.UndoChoices)
		return newSuccessResult(func() {
			if err == nil && flow.afterApply != nil {
				flow.afterApply(plan.plan)
			}
			if report.Summary != "" {
				s.emitNotice(report.Summary)
			}
			s.reportError(err)
		})
	})
}

// UndoTarget selects what Workspace.PlanUndo reverses.
type UndoTarget int

// The values of UndoTarget.
const (
	LastTurn   UndoTarget = iota // the project's last turn that changed files
	LastRevert                   // the user's last revert in the review screen
	LastUndo                     // the last undo, which the plan then redoes
)

// UndoPlan is an undo or a redo that has been computed but not applied.
type UndoPlan struct {
	Preview event.UndoPreview
	plan    *snapshot.Plan
}

// UndoReport is the result of applying an UndoPlan.
type UndoReport struct {
	Summary string
	// IsComplete is true if every file that the user did not skip was restored.
	IsComplete bool
}

// PlanUndo computes the reversal of target, independently of any session. It changes no file.
func (w *Workspace) PlanUndo(ctx context.Context, target UndoTarget) (*UndoPlan, error) {
	store := w.getServices().Snapshots
	if target == LastUndo {
		plan, err := store.PlanRedo(ctx)
		return newUndoPlan("Redo", plan, err)
	}
	plan, err := store.PlanUndo(ctx, snapshot.Selection{IsManual: target == LastRevert})
	return newUndoPlan("Undo", plan, err)
}

func newUndoPlan(title string, plan *snapshot.Plan, planErr error) (*UndoPlan, error) {
	if planErr != nil {
		return nil, planErr
	}
	preview := event.UndoPreview{Title: title, IsRedo: plan.IsRedo, Warnings: plan.Warnings, CoverageNote: plan.CoverageNote, HasHeadMoved: plan.HasHeadMoved}
	for _, turn := range plan.Turns {
		preview.TurnLabels = append(preview.TurnLabels, turn.Label)
	}
	for _, f := range plan.Files {
		file := event.UndoFile{
			Diff: f.Diff, Action: f.ActionLabel(), IsDirectory: f.IsDirectory, IsIndexEntry: f.IsIndexEntry, WasChangedDuringCommand: f.IsChangedDuringCommand,
			WasChangedDuringJob: f.IsChangedDuringJob, IsBackupMissing: f.HasNoBackup, Conflict: f.ConflictReason, ShouldSkip: f.ShouldSkip, ShouldOverwrite: f.ShouldOverwrite,
		}
		file.OldMode, file.NewMode = f.Permissions()
		if f.Err != nil {
			file.Error = f.Err.Error()
		}
		preview.Files = append(preview.Files, file)
	}
	return &UndoPlan{preview, plan}, nil
}

// Apply writes the planned files; call it once. choices is nil, or parallel to
// Preview.Files. Apply ignores ctx's cancellation, to avoid a partial undo.
func (p *UndoPlan) Apply(ctx context.Context, choices []event.UndoChoice) (UndoReport, error) {
	if choices != nil && len(choices) != len(p.plan.Files) {
		return UndoReport{}, fmt.Errorf("the answer has %d undo choices for %d files", len(choices), len(p.plan.Files))
	}
	for i, choice := range choices {
		p.plan.Files[i].ShouldSkip, p.plan.Files[i].ShouldOverwrite = choice.ShouldSkip, choice.ShouldOverwrite
	}
	report, err := p.plan.Apply(context.WithoutCancel(ctx))
	return UndoReport{Summary: report.Summary, IsComplete: len(report.RemainingPaths) == 0 && !report.IsIncomplete}, err
}

func listTurnIDs(plan *snapshot.Plan) (ids []string) {
	for _, turn := range plan.Turns {
		ids = append(ids, turn.ID)
	}
	return ids
}
