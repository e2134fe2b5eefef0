package fix

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/agent/event"
	"gantry/tools/fspath"
	"gantry/tools/patch"
	"gantry/tools/safefile"
	"gantry/tools/snapshot"
	"gantry/tools/textfmt"
)

// revertRound permanently undoes round's changes, and preserves the user's
// edits. Canceling ctx skips findFilesAffectingCheck, but not the revert.
func (l *repairLoop) revertRound(ctx context.Context, round *round, emit func(event.Event)) error {
	extraPaths, err := l.findFilesAffectingCheck(ctx, round, emit)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	plan, err := l.planPartialRevert(ctx, round, extraPaths)
	if plan == nil {
		return err
	}
	mergedContents, err := round.mergeUserEdits()
	if err != nil {
		return err
	}
	if err := l.saveBackups(round, plan, mergedContents); err != nil {
		return err
	}
	plan.IsPermanent = true
	l.waitForNextSecond()
	if _, err := plan.Apply(ctx); err != nil {
		return err
	}
	for path, content := range mergedContents {
		if err := safefile.Write(path, bytes.NewReader(content), safefile.Options{}); err != nil {
			return err
		}
	}
	if len(plan.Warnings) > 0 {
		return errors.New(strings.Join(plan.Warnings, " "))
	}
	return nil
}

// planPartialRevert returns a plan that reverts round's files and extraPaths.
func (l *repairLoop) planPartialRevert(ctx context.Context, round *round, extraPaths []string) (*snapshot.Plan, error) {
	plan, err := l.planRevert(ctx, round)
	for _, change := range round.changes {
		entry := change.planEntry
		entry.ShouldSkip = change.author != authorRound && !slices.Contains(extraPaths, change.absPath)
		if !entry.ShouldSkip && entry.Err == nil && !entry.ShouldWrite() {
			return nil, newConflictError(change.Path, entry.ConflictReason)
		}
	}
	return plan, err
}

func newConflictError(path, cause string) error {
	return fmt.Errorf("no file was reverted, because of a conflict in %s: %s", path, cause)
}

// mergeUserEdits removes from the plan the files that both a file tool and the
// user edited. It returns their content without the tool's edits, by path.
func (r *round) mergeUserEdits() (map[string][]byte, error) {
	mergedContents := map[string][]byte{}
	for _, change := range r.changes {
		edits := r.activity.editsByPath[change.absPath]
		if edits == nil || !change.planEntry.IsChangedDuringCommand || !change.isText || change.isDeleted || r.activity.isUnbounded || r.activity.isCommandTarget(change.absPath) {
			continue
		}
		text := change.NewText
		for _, edit := range slices.Backward(edits) {
			var isClean bool
			text, isClean = patch.Merge(edit.newText, text, edit.oldText)
			if !isClean {
				return nil, newConflictError(change.Path, "you changed the same lines")
			}
		}
		if text != change.OldText {
			mergedContents[change.absPath], change.planEntry.ShouldSkip = []byte(text), true
		}
	}
	return mergedContents, nil
}

// findFilesAffectingCheck returns the authorUnknown text files that must also
// be reverted to restore round.resultBefore, or nil. It tries no file, then the files
// whose findings differ, then all.
func (l *repairLoop) findFilesAffectingCheck(ctx context.Context, round *round, emit func(event.Event)) ([]string, error) {
	var unattributedPaths []string
	for _, change := range round.changes {
		isReported := round.hasFindingsInFile(change.Path) || slices.ContainsFunc(round.resultAfter.findings, func(f finding) bool { return f.absPath == change.absPath })
		isDocument := slices.Contains([]string{".md", ".rst", ".log"}, filepath.Ext(change.Path))
		if change.author == authorUnknown && change.isText && (!isDocument || isReported) {
			unattributedPaths = append(unattributedPaths, change.absPath)
		}
	}
	if len(unattributedPaths) == 0 {
		return nil, nil
	}
	changedFiles, err := l.tryRevert(ctx, round, nil, emit)
	if err != nil || len(changedFiles) == 0 {
		return nil, err
	}
	reportedPaths := slices.DeleteFunc(slices.Clone(unattributedPaths), func(path string) bool { return !changedFiles[path] })
	for _, candidates := range slices.CompactFunc([][]string{nil, reportedPaths, unattributedPaths}, slices.Equal)[1:] {
		changedFiles, err := l.tryRevert(ctx, round, candidates, emit)
		if err != nil || len(changedFiles) == 0 {
			return candidates, err
		}
	}
	return nil, nil
}

// tryRevert temporarily reverts round and candidates, runs the check and
// verify, and returns the differences from round.resultBefore as diffResults does.
func (l *repairLoop) tryRevert(ctx context.Context, round *round, candidates []string, emit func(event.Event)) (map[string]bool, error) {
	if ctx.Err() != nil {
		return map[string]bool{"": true}, nil
	}
	uncancelableCtx := context.WithoutCancel(ctx)
	plan, err := l.planPartialRevert(uncancelableCtx, round, candidates)
	if plan == nil {
		return nil, err
	}
	l.waitForNextSecond()
	hasWrites := slices.ContainsFunc(plan.Files, snapshot.File.ShouldWrite)
	if hasWrites {
		if _, err := plan.Apply(uncancelableCtx); err != nil {
			return nil, err
		}
	}
	changedFiles := diffResults(round.resultBefore, l.runCommand(ctx, l.checkCommand, emit))
	if len(changedFiles) == 0 && l.isVerified && !l.runCommand(ctx, l.verifyCommand, emit).isSuccess() {
		changedFiles[""] = true
	}
	if !hasWrites {
		return changedFiles, nil
	}
	redoPlan, err := l.Runtime.Snapshots.PlanRedo(uncancelableCtx)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(redoPlan.Turns, plan.Turns, func(a, b snapshot.Turn) bool { return a.ID == b.ID }) {
		return nil, errors.New("another gantry process ran an undo meanwhile")
	}
	_, err = redoPlan.Apply(uncancelableCtx)
	return changedFiles, err
}

// diffResults returns the files whose findings differ, ignoring line numbers.
// The key "" means that the exit status differs.
func diffResults(a, b checkResult) map[string]bool {
	changedFiles := map[string]bool{}
	countsA, countsB := countFindingsByKey(a.findings), countFindingsByKey(b.findings)
	if a.isSuccess() != b.isSuccess() || a.passedStepCount != b.passedStepCount || b.abortReason != "" {
		changedFiles[""] = true
	}
	for _, f := range slices.Concat(a.findings, b.findings) {
		if countsA[f.getKey()] != countsB[f.getKey()] {
			changedFiles[f.absPath] = true
		}
	}
	return changedFiles
}

const backupRetention = 30 * 24 * time.Hour

// saveBackups copies and reports the files that changed during a command, since
// their attribution may be wrong: the current version of a reverted file, and
// the previous version of a kept one.
func (l *repairLoop) saveBackups(round *round, plan *snapshot.Plan, mergedContents map[string][]byte) error {
	root := filepath.Join(l.Runtime.Dirs.ProjectStateDir(l.Runtime.Project.Root), "reverted")
	pruneBackups(root)
	revertedDirectory, previousDirectory := filepath.Join(root, round.id, "reverted"), filepath.Join(root, round.id, "previous")
	var revertedPaths, keptPaths []string
	hasPrevious := false
	for _, change := range round.changes {
		entry := change.planEntry
		if !entry.IsChangedDuringCommand || entry.IsDirectory || mergedContents[change.absPath] != nil {
			continue
		}
		var err error
		switch {
		case entry.ShouldSkip:
			keptPaths = append(keptPaths, change.Path)
			if !change.isAdded && entry.Err == nil && round.activity.hasRunCode {
				hasPrevious = true
				err = saveBackup(plan, change, filepath.Join(previousDirectory, change.Path))
			}
		case !change.isDeleted:
			revertedPaths = append(revertedPaths, change.Path)
			err = saveBackup(plan, change, filepath.Join(revertedDirectory, change.Path))
		}
		if err != nil {
			return fmt.Errorf("nothing was reverted, because the backup of %s failed: %w", change.Path, err)
		}
	}
	const maxListedFiles = 5
	if len(revertedPaths) > 0 {
		l.emit(event.Notice{Text: fmt.Sprintf("Reverted %s, which changed during a command of round %d. If a change was yours, copy it back from %s",
			textfmt.FormatList(revertedPaths, maxListedFiles), l.roundCount, revertedDirectory)})
	}
	if len(keptPaths) > 0 {
		text := fmt.Sprintf("Kept %s, which changed during a command of round %d but may be your work.", textfmt.FormatList(keptPaths, maxListedFiles), l.roundCount)
		if hasPrevious {
			text += " The previous content is in " + previousDirectory
		}
		l.emit(event.Notice{Text: text})
	}
	return nil
}

func saveBackup(plan *snapshot.Plan, change fileChange, destination string) error {
	if err := os.MkdirAll(filepath.Dir(destination), 0o700); err != nil {
		return err
	}
	destination, options := fspath.RealPath(destination), safefile.Options{Mode: new(uint32(0o600))}
	if change.planEntry.ShouldSkip {
		content, err := plan.ReadTarget(*change.planEntry)
		if err != nil {
			return err
		}
		return safefile.Write(destination, bytes.NewReader(content), options)
	}
	if target, err := os.Readlink(change.absPath); err == nil {
		return os.Symlink(target, destination)
	}
	info, err := os.Lstat(change.absPath)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.Open(change.absPath)
	if err != nil {
		return err
	}
	defer file.Close()
	return safefile.Write(destination, io.NewSectionReader(file, 0, info.Size()), options)
}

// pruneBackups deletes expired backups. An error only wastes disk space.
func pruneBackups(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > backupRetention {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}
