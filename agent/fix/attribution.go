package fix

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"gantry/tools/fspath"
	"gantry/tools/patch"
	"gantry/tools/snapshot"
	"gantry/tools/suppression"
	"gantry/tools/textfile"
	"gantry/tools/writeset"
)

// activityLog records a round's tool calls. A snapshot shows that a file
// changed during a command, but not whether the command or the user changed it.
type activityLog struct {
	mu          sync.Mutex
	editsByPath map[string][]toolEdit // file tool edits by absolute path, oldest first
	commands    []recordedCommand

	isUnbounded bool // true if a command may have written arbitrary files
	hasRunCode  bool
	hasRunGit   bool // true if a command may have changed the git index
}

type toolEdit struct{ oldText, newText string }

type recordedCommand struct {
	dir    string
	writes *writeset.Set
}

func (a *activityLog) recordEdit(path, oldText string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.editsByPath[path] = append(a.editsByPath[path], toolEdit{oldText, string(loadFile(path).RawContent)})
}

func (a *activityLog) recordCommand(script, dir string, isCheck bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	writes := writeset.AnalyzeScript(script)
	if isCheck && !writes.RewritesFiles {
		writes = &writeset.Set{RunsCode: true} // assume that a check only reads the files in its arguments
	}
	for path, edits := range a.editsByPath {
		if writes.IsUnbounded && writes.Contains(dir, path) { // the command may run a script that this round wrote
			writes.AddMentions(edits[len(edits)-1].newText)
		}
	}
	a.commands = append(a.commands, recordedCommand{dir, writes})
	a.isUnbounded = a.isUnbounded || writes.IsUnbounded
	a.hasRunCode = a.hasRunCode || writes.IsUnbounded || writes.RunsCode
	a.hasRunGit = a.hasRunGit || writes.IsUnbounded && slices.ContainsFunc(writes.Calls, func(words []string) bool { return words[0] == "git" })
}

func (a *activityLog) isCommandTarget(path string) bool {
	return slices.ContainsFunc(a.commands, func(c recordedCommand) bool { return c.writes.Contains(c.dir, path) })
}

// loadFile returns the text file at path, or an empty File on any error.
func loadFile(path string) *textfile.File {
	file, err := textfile.Load(path)
	if err != nil {
		return &textfile.File{}
	}
	return file
}

type changeAuthor int

const (
	authorUser    changeAuthor = iota
	authorUnknown              // either the user or a command that may write arbitrary files
	authorRound
)

// fileChange is one entry of a round's undo plan.
type fileChange struct {
	suppression.Change // Before and After are empty unless isText
	absPath            string
	isText             bool
	isAdded, isDeleted bool
	author             changeAuthor
	planEntry          *snapshot.File
}

// planRevert sets round.changes, and returns the undo plan, or nil if empty.
func (l *repairLoop) planRevert(ctx context.Context, round *round) (*snapshot.Plan, error) {
	round.changes = nil
	plan, err := l.Runtime.Snapshots.PlanUndo(ctx, snapshot.Selection{TurnIDs: []string{round.id}})
	if uncoveredErr, ok := errors.AsType[*snapshot.UncoveredError](err); ok {
		return nil, errors.New(uncoveredErr.Warning)
	} else if errors.Is(err, snapshot.ErrNoChanges) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for i := range plan.Files {
		planEntry := &plan.Files[i]
		if planEntry.IsIndexEntry {
			planEntry.ShouldSkip = !round.activity.hasRunGit
			continue
		}
		change, err := newFileChange(round.root, plan, planEntry)
		if err != nil {
			return nil, err
		}
		change.author = round.attributeChange(change)
		round.changes = append(round.changes, change)
	}
	return plan, nil
}

// maxTextBytes limits each version of a file that is compared as text.
const maxTextBytes = 8 << 20

func newFileChange(root string, plan *snapshot.Plan, planEntry *snapshot.File) (fileChange, error) {
	reverseDiff := planEntry.Diff
	change := fileChange{Path: reverseDiff.Path, absPath: fspath.MakeAbsolute(root, reverseDiff.Path), planEntry: planEntry}
	change.isAdded, change.isDeleted = reverseDiff.Status == patch.Deleted, reverseDiff.Status == patch.Added
	info, err := os.Lstat(change.absPath)
	if reverseDiff.IsBinary || reverseDiff.IsLarge && change.isDeleted || planEntry.IsDirectory || planEntry.Err != nil || err == nil && (!info.Mode().IsRegular() || info.Size() > maxTextBytes) {
		return change, nil
	}
	oldContent, err := plan.ReadTarget(*planEntry)
	if err == nil && len(oldContent) <= maxTextBytes {
		change.OldText, change.NewText, change.isText = string(oldContent), string(loadFile(change.absPath).RawContent), true
	}
	return change, err
}

func (r *round) attributeChange(change fileChange) changeAuthor {
	isInBatch := slices.ContainsFunc(r.batch, func(f finding) bool { return f.absPath == change.absPath })
	switch {
	case !change.planEntry.IsChangedDuringCommand, r.activity.editsByPath[change.absPath] != nil, r.activity.isCommandTarget(change.absPath):
		return authorRound
	case change.isDeleted && r.activity.hasRunCode: // if the user deleted the file, restoring it loses no data
		return authorRound
	case !r.activity.isUnbounded:
		return authorUser
	case isInBatch, r.affectsCheck(change):
		return authorRound
	}
	return authorUnknown
}

// affectsCheck reports whether change alone suppresses a finding of r.before.
func (r *round) affectsCheck(change fileChange) bool {
	return r.describeCheckEdit(change) != "" || r.describeHiddenFile(change) != "" ||
		slices.ContainsFunc(suppression.DetectFindings([]suppression.Change{change.Change}), func(f suppression.Finding) bool {
			return f.Kind == suppression.SettingsChanged || r.hasFindingsInFile(f.Path)
		})
}

func (r *round) hasAttributedChanges() bool {
	return slices.ContainsFunc(r.changes, func(change fileChange) bool { return change.author != authorUser })
}
