package snapshot

import (
	"bufio"
	"context"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"gantry/tools/safefile"
)

// transaction is an undo or a redo in progress. It is saved in the marker file
// before the first write, so that the next process can recover it after a kill.
type transaction struct { // stored as gob: do not rename exported fields
	ID     string
	Undo   *undoRecord // exactly one of Undo and Redo is set; Left in it lists the paths that are not attempted
	Redo   *redoRecord
	Writes []pathChange
}

// commitTransaction records t, of which unfinishedPaths were not written, and removes the marker.
// After an error the marker remains, and the next lock holder recovers it.
func (s *Store) commitTransaction(t *transaction, unfinishedPaths []string, isInterrupted bool) error {
	isUnfinished := buildSet(unfinishedPaths)
	selectFinishedChanges := func(changes []pathChange) []pathChange {
		return slices.DeleteFunc(slices.Clone(changes), func(c pathChange) bool { return isUnfinished[c.Path] })
	}
	r := journalRecord{Transaction: t.ID}
	if t.Undo != nil {
		r.Undo = &undoRecord{
			ID: t.Undo.ID, Turns: t.Undo.Turns, Left: slices.Concat(t.Undo.Left, unfinishedPaths),
			Writes: selectFinishedChanges(t.Writes), Interrupted: isInterrupted,
		}
	} else {
		r.Redo = &redoRecord{
			Undo: t.Redo.Undo, Left: slices.Concat(t.Redo.Left, unfinishedPaths),
			Overwrote: selectFinishedChanges(t.Redo.Overwrote), Interrupted: isInterrupted,
		}
	}
	err := s.injectFault()
	if err == nil {
		err = s.history.appendRecord(r)
	}
	if err == nil {
		s.removeMarker()
	}
	return err
}

// recoverTransaction records which writes of t happened before its process was
// killed. It completes partial writes, and leaves unstarted ones pending.
func (s *Store) recoverTransaction(ctx context.Context, t *transaction) error {
	if slices.ContainsFunc(s.history.records, func(r journalRecord) bool { return r.Transaction == t.ID }) {
		s.removeMarker()
		return nil
	}
	var unfinishedPaths, absolutePaths []string
	var partialFiles []File
	indexes, caseCollisions := s.newIndexReader(), findCaseCollisions(buildChains(t.Writes))
	for _, c := range t.Writes {
		var currentVersion fileVersion
		if c.After.Kind == kindIndexEntry {
			currentVersion, _ = indexes.readEntry(ctx, c.Path)
		} else {
			currentVersion, _ = s.readCurrentVersion(fileTransition{path: c.Path, hasCaseCollision: caseCollisions[c.Path]})
			absolutePaths = append(absolutePaths, s.makeAbsolutePath(c.Path))
		}
		switch {
		case currentVersion == c.After:
		case currentVersion != c.Before && s.isPartialWrite(c, currentVersion):
			partialFiles = append(partialFiles, File{IsIndexEntry: c.After.Kind == kindIndexEntry, fileTransition: fileTransition{path: c.Path, currentVersion: currentVersion, targetVersion: c.After}})
		default:
			unfinishedPaths = append(unfinishedPaths, c.Path)
		}
	}
	removeTemporaryFiles(absolutePaths)
	unfinishedPaths = slices.AppendSeq(unfinishedPaths, maps.Keys(s.writeFiles(ctx, partialFiles)))
	if err := s.commitTransaction(t, unfinishedPaths, true); err != nil {
		return err
	}
	return s.syncJobChanges(ctx, listPaths(t.Writes))
}

func listPaths(changes []pathChange) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

func removeTemporaryFiles(absolutePaths []string) {
	directories := map[string]bool{}
	for _, path := range absolutePaths {
		directories[filepath.Dir(path)] = true
	}
	for directoryPath := range directories {
		safefile.RemoveTemporaryFiles(directoryPath)
	}
}

// isPartialWrite reports whether currentVersion is a half-finished write of c.
func (s *Store) isPartialWrite(c pathChange, currentVersion fileVersion) bool {
	switch {
	case currentVersion.Kind == kindIndexEntry: // an index entry is written first, and its flags in a second step
		return c.After.Mode != 0 && (currentVersion.ID == "" || currentVersion.ID == c.After.ID)
	case currentVersion.Kind == kindAbsent:
		return (c.Before.Kind == kindDirectory) != (c.After.Kind == kindDirectory)
	case currentVersion.Kind == kindDirectory:
		return c.After.Kind == kindDirectory
	case currentVersion.Kind == kindRegular && c.Before.Kind == kindRegular && c.After.Kind == kindRegular:
		return currentVersion.Mode&0o777 == c.Before.Mode&0o777 && s.isPartialOverwrite(c)
	}
	return false
}

// isPartialOverwrite reports whether c.Path looks like an interrupted in-place
// write: at least as long as before, with each byte from c.Before or c.After.
func (s *Store) isPartialOverwrite(c pathChange) bool {
	oldContent, oldErr := s.pack.openContent(c.Before.ID)
	newContent, newErr := s.pack.openContent(c.After.ID)
	if oldErr != nil || newErr != nil {
		return false
	}
	file, err := openRegularFile(s.makeAbsolutePath(c.Path))
	if err != nil {
		return false
	}
	defer file.Close()
	openReader := func(content safefile.Content) *bufio.Reader {
		return bufio.NewReader(io.NewSectionReader(content, 0, content.Size()))
	}
	actualReader, oldReader, newReader := bufio.NewReader(file), openReader(oldContent), openReader(newContent)
	for byteOffset := int64(0); ; byteOffset++ {
		actualByte, err := actualReader.ReadByte()
		if err != nil {
			return byteOffset >= oldContent.Size() || byteOffset == newContent.Size()
		}
		oldByte, oldErr := oldReader.ReadByte()
		newByte, newErr := newReader.ReadByte()
		if (oldErr != nil || actualByte != oldByte) && (newErr != nil || actualByte != newByte) {
			return false
		}
	}
}
