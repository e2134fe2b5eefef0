package snapshot

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/patch"
)

// fileTransition is a path's current version and the version to restore.
type fileTransition struct {
	path                          string
	currentVersion, targetVersion fileVersion
	mergedContent                 []byte // the target's content if it results from a merge, and so is not in the pack
	hasConflict                   bool   // writing targetVersion would discard later changes
	isReplaced                    bool   // the inode changed, so a restore must not write through hard links
	hasCaseCollision              bool   // another changed path differs from path only in case
}

func (f *File) addOrigin(c pathChange) {
	f.IsChangedDuringCommand = f.IsChangedDuringCommand || c.Command
	f.IsChangedDuringJob = f.IsChangedDuringJob || c.Job
	f.isReplaced = f.isReplaced || c.Replaced
	f.ConflictReason = cmp.Or(f.ConflictReason, c.Doubt)
}

// revertChain returns the File that reverts chain, last change first, and the
// current content of its path.
func (s *Store) revertChain(chain changeChain, hasCaseCollision bool) (File, []byte) {
	f := File{fileTransition: fileTransition{path: chain[0].Path, hasCaseCollision: hasCaseCollision}}
	currentVersion, content := s.readCurrentVersion(f.fileTransition)
	f.currentVersion, f.targetVersion = currentVersion, currentVersion
	for _, c := range slices.Backward(chain) {
		f.addOrigin(c)
		if previousTarget := f.targetVersion; s.revertChange(&f.fileTransition, content, c) || s.history.isExplainedByReverts(c, previousTarget) {
			continue
		}
		f.ConflictReason, f.hasConflict = "you later changed the same lines", true
		if currentVersion.Kind == kindAbsent {
			f.ConflictReason = "it was deleted later"
		} else if !c.After.Kind.isCovered() {
			f.ConflictReason = "the turn's version was not saved, so undo cannot detect later changes of yours"
		}
	}
	if !currentVersion.Kind.isCovered() {
		f.ConflictReason, f.HasNoBackup = "the current file is too large or unreadable, so redo could not restore it", true
	}
	return f, content
}

// revertChange reverts c in transition.targetVersion, by a three-way merge if
// needed. isClean reports that no other edit is lost.
func (s *Store) revertChange(transition *fileTransition, currentContent []byte, c pathChange) (isClean bool) {
	ourVersion, baseVersion, theirVersion := transition.targetVersion, c.After, c.Before
	switch {
	case ourVersion == theirVersion:
		return true
	case ourVersion == baseVersion,
		ourVersion.Kind == kindDirectory && baseVersion.Kind == kindDirectory && theirVersion.Kind != kindDirectory,  // a later chmod is not a conflict
		ourVersion.Kind == kindAbsent && (baseVersion.Kind == kindDirectory) != (theirVersion.Kind == kindDirectory): // a write failed between removal and creation
		transition.targetVersion, transition.mergedContent = theirVersion, nil
		return true
	case ourVersion.Kind == theirVersion.Kind && ourVersion.ID == theirVersion.ID && baseVersion.Kind != ourVersion.Kind:
		return true // already restored, with a different mode
	case ourVersion.Kind != baseVersion.Kind || ourVersion.Kind != theirVersion.Kind || ourVersion.Kind == kindSymlink:
		transition.targetVersion, transition.mergedContent = theirVersion, nil
		return false
	}
	changedBits := baseVersion.Mode ^ theirVersion.Mode
	transition.targetVersion.Mode = ourVersion.Mode&^changedBits | theirVersion.Mode&changedBits
	switch {
	case baseVersion.ID == theirVersion.ID || ourVersion.ID == theirVersion.ID:
		return true
	case ourVersion.ID == baseVersion.ID:
		transition.targetVersion.ID, transition.mergedContent = theirVersion.ID, nil
		return true
	}
	var err error
	if ourVersion.ID != transition.currentVersion.ID {
		currentContent, err = s.loadTarget(*transition)
	} else if currentContent == nil {
		err = errContentTooLarge
	}
	afterContent, afterErr := s.pack.getContent(baseVersion.ID)
	beforeContent, beforeErr := s.pack.getContent(theirVersion.ID)
	if cmp.Or(err, afterErr, beforeErr) != nil {
		transition.targetVersion, transition.mergedContent = theirVersion, nil
		return false
	}
	mergedText, isClean := patch.Merge(string(afterContent), string(currentContent), string(beforeContent))
	transition.mergedContent = append([]byte{}, mergedText...)
	transition.targetVersion.ID = hashContent(transition.mergedContent)
	return isClean
}

// loadDiffContent returns the content of transition.targetVersion. isLarge
// means that it or currentContent exceeds maxLoadBytes.
func (s *Store) loadDiffContent(transition fileTransition, currentContent []byte) (targetContent []byte, isLarge bool, err error) {
	if transition.currentVersion.Kind.hasContent() && transition.targetVersion.ID == transition.currentVersion.ID { // the pack may lack content that the user wrote
		return currentContent, false, nil
	}
	targetContent, err = s.loadTarget(transition)
	if errors.Is(err, errContentTooLarge) {
		return nil, true, nil
	}
	return targetContent, transition.currentVersion.Kind == kindRegular && currentContent == nil, err
}

func (s *Store) loadTarget(transition fileTransition) ([]byte, error) {
	if transition.mergedContent != nil || !transition.targetVersion.Kind.hasContent() {
		return transition.mergedContent, nil
	}
	return s.pack.getContent(transition.targetVersion.ID)
}

func (s *Store) readCurrentVersion(transition fileTransition) (fileVersion, []byte) {
	path := s.makeAbsolutePath(transition.path)
	for dir := path; transition.hasCaseCollision && s.isInProject(dir); dir = filepath.Dir(dir) {
		entries, _ := os.ReadDir(filepath.Dir(dir))
		if !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == filepath.Base(dir) }) {
			return fileVersion{}, nil
		}
	}
	v, content, _ := readPath(path, nil)
	return v, content
}

// findCaseCollisions returns the paths of chains that differ only in case,
// which a case-insensitive file system resolves to the same file.
func findCaseCollisions(chains []changeChain) map[string]bool {
	pathByFoldedPath, collisions := map[string]string{}, map[string]bool{}
	for _, chain := range chains {
		path := chain[0].Path
		foldedPath := strings.ToLower(path)
		if otherPath, ok := pathByFoldedPath[foldedPath]; ok {
			collisions[path], collisions[otherPath] = true, true
		}
		pathByFoldedPath[foldedPath] = path
	}
	return collisions
}
