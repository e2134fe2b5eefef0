package snapshot

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/safefile"
	"gantry/tools/textfile"
)

// The journal records a git index entry as a virtual path below indexDirectory,
// whose versions have kindIndexEntry, the stages in ID and the flags in Mode.
const indexDirectory = ".git/index/"

// sameAsHeadID is the ID of an index entry with nothing staged. Undo resolves it
// against the current HEAD, so it stages nothing after a commit or checkout.
const sameAsHeadID contentID = "HEAD"

func joinIndexPath(repositoryPath, entryPath string) string {
	return joinPath(repositoryPath, indexDirectory+entryPath)
}

func splitIndexPath(virtualPath string) (repositoryPath, entryPath string) {
	repositoryPath, entryPath, _ = strings.Cut("/"+virtualPath, "/"+indexDirectory)
	return strings.TrimPrefix(repositoryPath, "/"), entryPath
}

func newIndexVersion(entry git.IndexEntry) fileVersion {
	return fileVersion{Kind: kindIndexEntry, Mode: entry.Flags, ID: contentID(entry.Stages)}
}

func (v fileVersion) buildIndexEntry() git.IndexEntry {
	return git.IndexEntry{Stages: string(v.ID), Flags: v.Mode}
}

func (v fileVersion) listContentKeys() (keys []contentID) {
	if v.Kind.hasContent() {
		return []contentID{v.ID}
	}
	for _, objectName := range v.buildIndexEntry().ListBlobs() {
		if key := parseObjectName(objectName); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// parseObjectName returns the pack key of a SHA-1 blob, or "" for another hash algorithm.
func parseObjectName(objectName string) contentID {
	if key, err := hex.DecodeString(objectName); err == nil && len(key) == contentIDBytes {
		return contentID(key)
	}
	return ""
}

// indexSnapshot identifies the index file and the commit that the store has copied.
type indexSnapshot struct {
	stamp  fspath.Stamp
	commit string
}

func (s *Store) getIndexCopyPaths(repositoryPath string) (indexPath, commitPath string) {
	prefix := filepath.Join(s.dir, fmt.Sprintf("git-%x", string(hashContent([]byte(repositoryPath))[:8])))
	return prefix + "-index", prefix + "-commit"
}

// updateRepositories makes s.repositories match the .git entries of the snapshot.
func (s *Store) updateRepositories() {
	gitPaths := s.tree.uncoveredPathsByKind[kindGitData]
	for repositoryPath := range s.repositoriesByPath {
		if !gitPaths[joinPath(repositoryPath, ".git")] {
			s.repositoriesByPath[repositoryPath].git = nil
			delete(s.repositoriesByPath, repositoryPath)
			indexPath, commitPath := s.getIndexCopyPaths(repositoryPath)
			os.Remove(commitPath)
			os.Remove(indexPath)
		}
	}
	for gitPath := range gitPaths {
		if repositoryPath, _ := splitPath(gitPath); s.repositoriesByPath[repositoryPath] == nil {
			s.addRepository(repositoryPath)
		}
	}
}

func (s *Store) addRepository(repositoryPath string) {
	repo := &repository{git: openRepository(s.root, repositoryPath)}
	if repo.isOpen() {
		s.repositoriesByPath[repositoryPath] = repo
	}
	if repositoryPath == "" {
		s.repo = repo
	}
}

// saveIndexes copies each index file that has changed into the store. It runs git only if HEAD has moved.
func (s *Store) saveIndexes(ctx context.Context) (err error) {
	for repositoryPath, repo := range s.repositoriesByPath {
		repo.refreshHead(ctx)
		currentSnapshot := indexSnapshot{fspath.ReadStamp(repo.git.IndexPath()), repo.commit}
		if repo.savedIndex != nil && *repo.savedIndex == currentSnapshot {
			continue
		}
		repo.savedIndex = &currentSnapshot
		if saveErr := s.copyIndex(repositoryPath, repo); saveErr != nil {
			repo.savedIndex = nil
			err = fmt.Errorf("cannot copy the git index: %w", saveErr)
		}
	}
	return err
}

// copyIndex copies the index file and HEAD commit of repo into the store. It
// writes the commit file last, since that file marks the copy as valid.
func (s *Store) copyIndex(repositoryPath string, repo *repository) error {
	indexPath, commitPath := s.getIndexCopyPaths(repositoryPath)
	options := safefile.Options{Mode: new(uint32(0o600))}
	os.Remove(commitPath)
	os.Remove(indexPath)
	source, info, err := textfile.OpenRegularFile(fspath.RealPath(repo.git.IndexPath()), os.O_RDONLY)
	if err == nil {
		defer source.Close()
		err = safefile.Write(indexPath, io.NewSectionReader(source, 0, info.Size()), options)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefile.Write(commitPath, strings.NewReader(repo.commit), options)
}

// findIndexChanges compares each index with its copy, and saves the staged
// content that differs. It runs git only for an index file that has changed.
func (s *Store) findIndexChanges(ctx context.Context, op *operation) (changes []pathChange, err error) {
	for _, repositoryPath := range slices.Sorted(maps.Keys(s.repositoriesByPath)) {
		repo := s.repositoriesByPath[repositoryPath]
		if repo.savedIndex != nil && repo.savedIndex.stamp == fspath.ReadStamp(repo.git.IndexPath()) || openRepository(s.root, repositoryPath) == nil {
			continue
		}
		repositoryChanges, diffErr := s.diffIndex(ctx, repositoryPath, repo)
		if diffErr != nil {
			err = fmt.Errorf("cannot compare the git index: %w", diffErr)
		}
		isAfterKill := op.isChangedAfterKill(repo.git.IndexPath())
		for _, c := range repositoryChanges {
			c.Command = op.Paths == nil
			if isAfterKill {
				c.Doubt = changedAfterKillReason
			}
			changes = append(changes, c)
		}
	}
	return changes, err
}

func (s *Store) diffIndex(ctx context.Context, repositoryPath string, repo *repository) (changes []pathChange, err error) {
	indexPath, commitPath := s.getIndexCopyPaths(repositoryPath)
	oldCommit, err := os.ReadFile(commitPath)
	if err != nil {
		return nil, nil // no copy exists: the repository is new, or saveIndexes has reported its error
	}
	oldEntries, newEntries, err := repo.git.DiffIndex(ctx, indexPath)
	if err != nil {
		return nil, err
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(oldEntries)), maps.Keys(newEntries))
	paths = slices.DeleteFunc(paths, func(path string) bool { return oldEntries[path] == newEntries[path] })
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) == 0 {
		return nil, nil
	}
	repo.refreshHead(ctx)
	oldHeadEntries, err := readHeadEntries(ctx, repo.git, string(oldCommit), paths)
	newHeadEntries := oldHeadEntries
	if err == nil && repo.commit != string(oldCommit) {
		newHeadEntries, err = readHeadEntries(ctx, repo.git, repo.commit, paths)
	}
	if err != nil {
		return nil, err
	}
	var contentKeys []contentID
	for _, path := range paths {
		beforeVersion, afterVersion := describeIndexEntry(oldEntries[path], oldHeadEntries[path]), describeIndexEntry(newEntries[path], newHeadEntries[path])
		if beforeVersion != afterVersion {
			changes = append(changes, pathChange{Path: joinIndexPath(repositoryPath, path), Before: beforeVersion, After: afterVersion})
			contentKeys = append(append(contentKeys, beforeVersion.listContentKeys()...), afterVersion.listContentKeys()...)
		}
	}
	// A blob that leaves the index is unreachable, and git gc may delete it.
	return changes, s.importBlobs(ctx, repo.git, contentKeys)
}

func readHeadEntries(ctx context.Context, repo *git.Repo, commit string, paths []string) (map[string]git.IndexEntry, error) {
	if commit == "" {
		return nil, nil
	}
	return repo.ReadTreeEntries(ctx, commit, paths)
}

func describeIndexEntry(entry, headEntry git.IndexEntry) fileVersion {
	v := newIndexVersion(entry)
	if entry.Stages == headEntry.Stages && entry.Flags&git.FlagIntentToAdd == 0 {
		v.ID = sameAsHeadID
	}
	return v
}

// importBlobs copies the blobs of keys from repo, unless the pack has them.
func (s *Store) importBlobs(ctx context.Context, repo *git.Repo, keys []contentID) error {
	var objectNames []string
	for _, key := range keys {
		if !s.pack.hasContent(key) {
			objectNames = append(objectNames, hex.EncodeToString([]byte(key)))
		}
	}
	return repo.ReadBlobs(ctx, objectNames, func(content []byte) error { return s.pack.putContent(hashContent(content), content) })
}
