package snapshot

import (
	"context"
	"errors"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// formatOneHeader starts the files of format 1, which relied on git for
// content. Format 2 adds chunked content, index entries and record fields.
const formatOneHeader = "gantry snapshots 1\n"

// migrateStore upgrades a store of format 1. It needs the tree lock. The pack's
// header changes last, so an interrupted migration runs again.
func (s *Store) migrateStore(ctx context.Context) error {
	if !s.pack.log.isFormatOne && !s.history.journal.isFormatOne && (s.pack.log.file != nil || !fspath.Exists(s.tree.index.path)) {
		return nil
	}
	if _, err := s.tree.loadUpdates(); err != nil {
		return err
	}
	s.isTreeStale = true
	// Only an interrupted command needs the old snapshot's content; any other scan rereads the files.
	if s.tree.index.isFormatOne && s.repo.isOpen() && fspath.Exists(s.getMarkerPath()) {
		var contentKeys []contentID
		for u := range s.tree.listDescendants("") {
			contentKeys = append(contentKeys, u.Entry.Version.listContentKeys()...)
		}
		_ = s.importBlobs(context.WithoutCancel(ctx), s.repo.git, contentKeys) // ignore the error: the plan reports each file whose content is missing
	}
	return errors.Join(s.tree.index.upgradeHeader(), s.history.journal.upgradeHeader(), s.pack.log.upgradeHeader())
}

func (l *logFile) upgradeHeader() error {
	if !l.isFormatOne {
		return nil
	}
	_, err := l.file.WriteAt([]byte(fileHeader), 0)
	l.isFormatOne = err != nil
	return err
}

// listHeadMoves returns r.HeadMoves or, for a record that predates that field,
// the Warnings that report a move of HEAD.
func (r *stepRecord) listHeadMoves() []string {
	if r.HeadMoves != nil {
		return r.HeadMoves
	}
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(text string) bool { return !strings.HasPrefix(text, "HEAD moved from ") })
}
