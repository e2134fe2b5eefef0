package agent

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools/snapshot"
	"gantry/tools/toolcall"
)

// runWithSnapshot runs modifyFiles, and records its file changes for undo.
func (t *turn) runWithSnapshot(ctx context.Context, intent toolcall.Intent, modifyFiles func() error) error {
	store := t.runtime.Snapshots
	if t.runtime.isWorktree || intent.Effect != toolcall.EffectWrite && !t.canModifyFiles(intent) {
		return modifyFiles()
	}
	if otherTurn, isRunning := store.GetRunningTurn(); isRunning && otherTurn.ID != t.snapshotTurn.ID {
		t.emit(event.Notice{Text: fmt.Sprintf("Waiting for another gantry process in this project, which is running a command for %.60q.", otherTurn.Label)})
	}
	if intent.Effect != toolcall.EffectWrite {
		return store.RecordCommand(ctx, t.snapshotTurn, t.warnOnce, modifyFiles)
	}
	warning, err := store.RecordEdit(ctx, t.snapshotTurn, intent.Paths, modifyFiles)
	store.StartInitialScan(context.WithoutCancel(ctx)) // a check command usually follows an edit
	if warning != "" {
		t.warnOnce(warning)
	}
	return err
}

// trackJob attributes the file changes of a background job to this turn.
func (t *turn) trackJob(intent toolcall.Intent, jobDone <-chan struct{}) {
	if t.runtime.isWorktree || !t.canModifyFiles(intent) {
		return
	}
	if err := t.runtime.Snapshots.TrackJob(t.snapshotTurn, intent.Command, jobDone); err != nil {
		t.warnOnce(fmt.Sprintf("Undo does not cover what this background job writes: %v.", err))
	}
}

// canModifyFiles reports whether intent's command or MCP call may write files.
func (t *turn) canModifyFiles(intent toolcall.Intent) bool {
	if intent.Effect != toolcall.EffectCommand {
		return intent.Effect == toolcall.EffectExternal && !intent.IsReadOnly
	}
	// Evaluate intent in plan mode, which allows only read-only commands. The stub
	// functions disable the policy's checks of which files the command reads.
	policy := t.runtime.basePolicy
	policy.DenyRules = nil
	policy.Mode = config.ModePlan
	policy.IsGitConfigSafe = func(string) bool { return true }
	policy.RunGit = func(string, ...string) (string, error) { return "", nil }
	policy.WalkDir = func(string, fs.WalkDirFunc) error { return nil }
	return permission.Decide(intent, policy).Decision != permission.Allowed
}

// startSnapshotIfNeeded starts the snapshot store's initial scan if intent may
// modify files, so that the scan overlaps the approval prompt. In auto and yolo
// mode, a read also starts the scan, to overlap the next model request.
func (t *turn) startSnapshotIfNeeded(ctx context.Context, intent toolcall.Intent) {
	if t.runtime.isWorktree || intent.Effect == toolcall.EffectWrite {
		return
	}
	if mode := t.runtime.Mode(); mode == config.ModeAuto || mode == config.ModeYolo || mode != config.ModePlan && t.canModifyFiles(intent) {
		t.runtime.Snapshots.StartInitialScan(context.WithoutCancel(ctx))
	}
}

// reportUndos tells the model about undos and reverts since undosReportedAt,
// including those that `gantry undo` and `gantry diff` made.
func (a *Agent) reportUndos() {
	a.mu.Lock()
	reportedAt, turnIDs, checkpoints := a.history.undosReportedAt, slices.Clone(a.history.turnIDs), slices.Clone(a.history.checkpoints)
	a.mu.Unlock()
	if a.runtime.isWorktree || a.parentTurn != nil || reportedAt.IsZero() {
		return
	}
	isKnownTurn := func(turn snapshot.Turn) bool {
		if !slices.Contains(turnIDs, turn.ID) {
			return turn.Session == a.sessionID // a turn missing from the history, such as a round of a killed fix run
		}
		return slices.ContainsFunc(checkpoints, func(checkpoint Checkpoint) bool { return slices.Contains(checkpoint.turnIDs, turn.ID) }) // false for a rewound turn
	}
	now := time.Now()
	if description := a.runtime.Snapshots.DescribeUserChanges(isKnownTurn, reportedAt); description != "" {
		a.emit(event.Reminder{Text: description, Label: "Told the model which files you changed by undo or revert", Timestamp: now})
	}
}
