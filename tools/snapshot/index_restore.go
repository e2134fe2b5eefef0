package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"gantry/tools/git"
	"gantry/tools/patch"
)

type indexState struct {
	repository
	entriesByPath map[string]git.IndexEntry
	headEntries   map[string]git.IndexEntry // the entries of HEAD's tree, by path; loaded on first use
	err           error
}

// indexReader reads each repository's index at most once.
type indexReader struct {
	root               string
	statesByRepository map[string]*indexState // keyed by repository path
}

func (s *Store) newIndexReader() *indexReader { return &indexReader{s.root, map[string]*indexState{}} }

// readEntry returns the current version of the index entry at virtualPath, and
// its repository's state, which is not open if the repository was deleted.
func (r *indexReader) readEntry(ctx context.Context, virtualPath string) (currentVersion fileVersion, state *indexState) {
	repositoryPath, entryPath := splitIndexPath(virtualPath)
	state = r.statesByRepository[repositoryPath]
	if state == nil {
		state = &indexState{repository: repository{git: openRepository(r.root, repositoryPath)}}
		r.statesByRepository[repositoryPath] = state
		if state.isOpen() {
			state.entriesByPath, state.err = state.git.ReadIndexEntries(ctx, state.git.IndexPath())
		}
	}
	return newIndexVersion(state.entriesByPath[entryPath]), state
}

// resolveVersion replaces sameAsHeadID with the entry of entryPath in the current HEAD.
func (state *indexState) resolveVersion(ctx context.Context, v fileVersion, entryPath string) fileVersion {
	if v.ID != sameAsHeadID {
		return v
	}
	if state.headEntries == nil && state.err == nil {
		if state.headFingerprint == "" {
			state.refreshHead(ctx)
		}
		state.headEntries, state.err = readHeadEntries(ctx, state.git, state.commit, nil)
	}
	v.ID = contentID(state.headEntries[entryPath].Stages)
	if v.ID == "" {
		v.Mode = 0
	}
	return v
}

func (r *indexReader) revertChain(ctx context.Context, chain changeChain) File {
	virtualPath := chain[0].Path
	repositoryPath, entryPath := splitIndexPath(virtualPath)
	currentVersion, state := r.readEntry(ctx, virtualPath)
	file := File{
		IsIndexEntry: true, Diff: patch.File{Path: joinPath(repositoryPath, entryPath), Status: patch.Modified},
		fileTransition: fileTransition{path: virtualPath, currentVersion: currentVersion, targetVersion: currentVersion},
	}
	if !state.isOpen() {
		return file
	}
	for _, c := range slices.Backward(chain) {
		beforeVersion, afterVersion := state.resolveVersion(ctx, c.Before, entryPath), state.resolveVersion(ctx, c.After, entryPath)
		file.addOrigin(c)
		if file.targetVersion != beforeVersion && file.targetVersion != afterVersion {
			file.ConflictReason, file.hasConflict = "you later staged or unstaged it", true
		}
		file.targetVersion = beforeVersion
	}
	file.Err = state.err
	return file
}

// listWarnings names the git operations in progress, whose state undo does not reset.
func (r *indexReader) listWarnings() (warnings []string) {
	for _, repositoryPath := range slices.Sorted(maps.Keys(r.statesByRepository)) {
		if state := r.statesByRepository[repositoryPath]; state.isOpen() {
			if operation := state.git.DetectOperation(); operation != git.NoOperation {
				warnings = append(warnings, fmt.Sprintf("A git %[1]s is in progress, and undo does not end it; `git %[1]s --abort` does.", operation))
			}
		}
	}
	return warnings
}

func (s *Store) writeIndexEntries(ctx context.Context, files []File, errorsByPath map[string]error) {
	entriesByRepository := map[string]map[string]git.IndexEntry{}
	for _, file := range files {
		repositoryPath, entryPath := splitIndexPath(file.path)
		if entriesByRepository[repositoryPath] == nil {
			entriesByRepository[repositoryPath] = map[string]git.IndexEntry{}
		}
		entriesByRepository[repositoryPath][entryPath] = file.targetVersion.buildIndexEntry()
	}
	for repositoryPath, entries := range entriesByRepository {
		if err := s.restoreIndex(ctx, repositoryPath, entries, errorsByPath); err != nil {
			for entryPath := range entries {
				errorsByPath[joinIndexPath(repositoryPath, entryPath)] = err
			}
		}
	}
}

// restoreIndex writes entries to the git index, and restores their deleted
// blobs from the pack. An entry whose blob is missing there moves to errorsByPath.
func (s *Store) restoreIndex(ctx context.Context, repositoryPath string, entries map[string]git.IndexEntry, errorsByPath map[string]error) error {
	repo := openRepository(s.root, repositoryPath)
	if err := s.injectFault(); err != nil || repo == nil {
		return cmp.Or(err, git.ErrNotRepository)
	}
	var objectNames []string
	for _, entry := range entries {
		objectNames = append(objectNames, entry.ListBlobs()...)
	}
	sizesByObjectName, err := repo.ReadObjectSizes(ctx, objectNames)
	if err != nil {
		return err
	}
	for entryPath, entry := range entries {
		for _, objectName := range entry.ListBlobs() {
			if _, hasObject := sizesByObjectName[objectName]; hasObject {
				continue
			}
			content, err := s.pack.openContent(parseObjectName(objectName))
			if err != nil {
				errorsByPath[joinIndexPath(repositoryPath, entryPath)] = errContentMissing
				delete(entries, entryPath)
			} else if err := repo.WriteBlob(ctx, io.NewSectionReader(content, 0, content.Size())); err != nil {
				return err
			}
		}
	}
	return repo.WriteIndexEntries(ctx, entries)
}
