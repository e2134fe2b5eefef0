package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gantry/tools/git"
	"gantry/tools/patch"
)

// ListChanges returns the selected turns' diffs, sorted by path. Hunks apply to
// the current files, so they include later edits of the same lines. It omits
// index entries, and ignored files (possibly secret) changed only by commands.
func (s *Store) ListChanges(ctx context.Context, selection Selection) (fileDiffs []patch.File, err error) {
	err = s.withHistory(ctx, func() error {
		turns, _ := s.history.selectTurns(selection)
		chains := buildChains(s.selectDisplayedChanges(ctx, listActiveChanges(turns)))
		caseCollisions := findCaseCollisions(chains)
		detector := renameDetector{map[contentID][]int{}, map[contentID][]int{}}
		for _, chain := range chains {
			f, currentContent := s.revertChain(chain, caseCollisions[chain[0].Path])
			beforeVersion, afterVersion := f.targetVersion, f.currentVersion
			targetContent, isLarge, err := s.loadDiffContent(f.fileTransition, currentContent)
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return fmt.Errorf("cannot show the change to %s: %w", f.path, err)
			}
			if beforeVersion != afterVersion && (beforeVersion.Kind.hasContent() || afterVersion.Kind.hasContent()) {
				detector.addFile(len(fileDiffs), beforeVersion, afterVersion)
				fileDiffs = append(fileDiffs, describeDiff(f.path, beforeVersion, afterVersion, targetContent, currentContent, isLarge))
			}
		}
		fileDiffs = detector.mergeRenames(fileDiffs)
		return nil
	})
	return fileDiffs, err
}

func (s *Store) selectDisplayedChanges(ctx context.Context, changes []pathChange) []pathChange {
	isEdited := map[string]bool{}
	for _, c := range changes {
		isEdited[c.Path] = isEdited[c.Path] || !c.Command
	}
	repo := repository{git: openRepository(s.root, "")}
	return slices.DeleteFunc(changes, func(c pathChange) bool {
		return c.Before.Kind == kindIndexEntry || !isEdited[c.Path] && repo.isIgnored(ctx, s.root, c.Path)
	})
}

type renameDetector struct{ deletedIndexes, addedIndexes map[contentID][]int }

func (d renameDetector) addFile(fileIndex int, beforeVersion, afterVersion fileVersion) {
	if afterVersion.ID == "" {
		d.deletedIndexes[beforeVersion.ID] = append(d.deletedIndexes[beforeVersion.ID], fileIndex)
	} else if beforeVersion.ID == "" && afterVersion.ID != hashContent(nil) {
		d.addedIndexes[afterVersion.ID] = append(d.addedIndexes[afterVersion.ID], fileIndex)
	}
}

func (d renameDetector) mergeRenames(fileDiffs []patch.File) []patch.File {
	for key, addedIndexes := range d.addedIndexes {
		for i := range min(len(d.deletedIndexes[key]), len(addedIndexes)) {
			source, destination := &fileDiffs[d.deletedIndexes[key][i]], &fileDiffs[addedIndexes[i]]
			*destination = patch.File{Path: destination.Path, OldPath: source.Path, Status: patch.Renamed, OldMode: source.OldMode, NewMode: destination.NewMode}
			*source = patch.File{}
		}
	}
	return slices.DeleteFunc(fileDiffs, func(f patch.File) bool { return f.Path == "" })
}

func describeDiff(path string, oldVersion, newVersion fileVersion, oldContent, newContent []byte, isLarge bool) patch.File {
	f := patch.File{Path: path}
	switch cause := max(oldVersion.Kind, newVersion.Kind); {
	case isLarge || cause == kindTooLarge || cause == kindOverQuota || max(len(oldContent), len(newContent)) > git.MaxFileBytes:
		f.IsLarge = true
	case !cause.isCovered():
		f.IsUnreadable = true
	default:
		f = patch.ComputeDiff(path, string(oldContent), string(newContent))
	}
	f.OldMode, f.NewMode = convertToGitMode(oldVersion), convertToGitMode(newVersion)
	f.Status = patch.Modified
	switch {
	case newVersion.Kind == kindAbsent || newVersion.Kind == kindDirectory && oldVersion.Kind.hasContent():
		f.Status = patch.Deleted
	case oldVersion.Kind == kindAbsent || oldVersion.Kind == kindDirectory && newVersion.Kind.hasContent():
		f.Status = patch.Added
	}
	return f
}

func convertToGitMode(v fileVersion) uint32 {
	switch {
	case v.Kind == kindSymlink:
		return patch.ModeSymlink
	case v.Kind != kindRegular:
		return 0
	case v.Mode&0o100 != 0:
		return patch.ModeExecutable
	}
	return patch.ModeFile
}
