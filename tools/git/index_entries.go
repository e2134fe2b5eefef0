package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The flags of an IndexEntry, with git's values.
const (
	flagAssumeUnchanged = 0x8000
	FlagIntentToAdd     = 0x20000000
	flagSkipWorktree    = 0x40000000
)

// IndexEntry is the state of one path in an index or a tree. The zero value is an absent path.
type IndexEntry struct {
	Stages string // one "MODE OBJECT STAGE\n" line, or up to three for a conflict
	Flags  uint32
}

// ListBlobs returns the object names of the entry's files and symbolic links.
func (e IndexEntry) ListBlobs() (objectNames []string) {
	for line := range strings.Lines(e.Stages) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] != "160000" && e.Flags&FlagIntentToAdd == 0 {
			objectNames = append(objectNames, fields[1])
		}
	}
	return objectNames
}

// IndexPath returns the path of the working tree's index file, which may not exist.
func (r *Repo) IndexPath() string { return filepath.Join(r.gitDir, "index") }

// ReadTreeEntries returns, by path, the index entries that equal the files of
// commit. The result includes at least paths, or all files if paths is empty.
func (r *Repo) ReadTreeEntries(ctx context.Context, commit string, paths []string) (map[string]IndexEntry, error) {
	const maxPathArguments = 100
	args := []string{"ls-tree", "-r", "-z", "--end-of-options", commit}
	if len(paths) <= maxPathArguments {
		args = append(args, paths...)
	}
	output, err := r.Run(ctx, nil, args...)
	entries := map[string]IndexEntry{}
	for _, record := range splitNULSeparated(output) {
		metadata, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(metadata); len(fields) == 3 {
			entries[path] = IndexEntry{Stages: fields[0] + " " + fields[2] + " 0\n"}
		}
	}
	return entries, err
}

// WriteIndexEntries replaces the index entries of the given paths. It changes no other entry and no file.
func (r *Repo) WriteIndexEntries(ctx context.Context, entries map[string]IndexEntry) error {
	git := r.newRunner(ctx)
	objectName, err := git.readLine("hash-object", "--stdin") // a placeholder ID for removals; its length depends on the hash algorithm
	if err != nil {
		return err
	}
	var removalInput, additionInput strings.Builder
	pathsByFlag := map[uint32][]string{}
	for path, entry := range entries {
		fmt.Fprintf(&removalInput, "0 %s\t%s\x00", objectName, path)
		for _, flag := range []uint32{FlagIntentToAdd, flagAssumeUnchanged, flagSkipWorktree} {
			if entry.Flags&flag != 0 {
				pathsByFlag[flag] = append(pathsByFlag[flag], path)
			}
		}
		if entry.Flags&FlagIntentToAdd != 0 {
			continue
		}
		for line := range strings.Lines(entry.Stages) {
			fmt.Fprintf(&additionInput, "%s\t%s\x00", strings.TrimSuffix(line, "\n"), path)
		}
	}
	if err := git.runWithFileInput(removalInput.String()+additionInput.String(), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	return errors.Join(
		git.addIntentToAddEntries(pathsByFlag[FlagIntentToAdd], entries),
		git.setIndexFlag("--assume-unchanged", pathsByFlag[flagAssumeUnchanged]),
		git.setIndexFlag("--skip-worktree", pathsByFlag[flagSkipWorktree]))
}

func (r *runner) setIndexFlag(option string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return r.runWithFileInput(strings.Join(paths, "\x00"), "update-index", option, "-z", "--stdin")
}

// runWithFileInput runs git with input in a temporary file as stdin. From a
// pipe, git would apply partial input if this process died.
func (r *runner) runWithFileInput(input string, args ...string) error {
	file, err := os.CreateTemp("", "gantry-git-input-")
	if err != nil {
		return err
	}
	defer file.Close()
	_, writeErr := file.WriteString(input)
	_, seekErr := file.Seek(0, io.SeekStart)
	if err := errors.Join(writeErr, seekErr, os.Remove(file.Name())); err != nil {
		return err
	}
	_, err = r.runWithInput(file, args...)
	return err
}

// addIntentToAddEntries marks paths intent-to-add. `git add` requires existing
// files, so it runs in a temporary working tree of placeholders.
func (r *runner) addIntentToAddEntries(paths []string, entries map[string]IndexEntry) error {
	if len(paths) == 0 {
		return nil
	}
	directory, err := os.MkdirTemp("", "gantry-git-intents-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	for _, path := range paths {
		if !filepath.IsLocal(path) {
			return fmt.Errorf("index path %q is outside the working tree", path)
		}
		if err := createPlaceholder(filepath.Join(directory, path), entries[path]); err != nil {
			return err
		}
	}
	return r.runWithFileInput(strings.Join(paths, "\x00"), "--work-tree="+directory,
		"add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
}

func createPlaceholder(path string, entry IndexEntry) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	switch mode, _, _ := strings.Cut(entry.Stages, " "); mode {
	case "120000":
		return os.Symlink("placeholder", path)
	case "100755":
		return os.WriteFile(path, nil, 0o700)
	}
	return os.WriteFile(path, nil, 0o600)
}

// indexRecord is one stage of one path in an index.
type indexRecord struct {
	path  string
	stage string // "MODE OBJECT STAGE"
	flags uint32
}

// ReadIndexEntries returns, by path, the entries of the index file at indexPath:
// IndexPath or a copy of it. A missing file has no entries.
func (r *Repo) ReadIndexEntries(ctx context.Context, indexPath string) (map[string]IndexEntry, error) {
	records, err := r.newRunner(ctx).listIndexRecords(indexPath)
	return groupIndexRecords(records), err
}

// DiffIndex returns, by path, the entries of the index file at oldIndexPath and
// of the current index. It omits unconflicted entries that are equal in both.
func (r *Repo) DiffIndex(ctx context.Context, oldIndexPath string) (oldEntries, newEntries map[string]IndexEntry, err error) {
	var oldRecords []indexRecord
	var group errgroup.Group
	group.Go(func() (err error) {
		oldRecords, err = r.newRunner(ctx).listIndexRecords(oldIndexPath)
		return err
	})
	newRecords, err := r.newRunner(ctx).listIndexRecords(r.IndexPath())
	if err := cmp.Or(group.Wait(), err); err != nil {
		return nil, nil, err
	}
	// Both lists are sorted by path. A conflict keeps all its stages, so that its entry is complete.
	var oldOnlyRecords, newOnlyRecords []indexRecord
	for len(oldRecords) > 0 && len(newRecords) > 0 {
		switch oldRecord, newRecord := oldRecords[0], newRecords[0]; {
		case oldRecord == newRecord && strings.HasSuffix(oldRecord.stage, " 0"):
			oldRecords, newRecords = oldRecords[1:], newRecords[1:]
		case oldRecord.path <= newRecord.path:
			oldOnlyRecords, oldRecords = append(oldOnlyRecords, oldRecord), oldRecords[1:]
		default:
			newOnlyRecords, newRecords = append(newOnlyRecords, newRecord), newRecords[1:]
		}
	}
	return groupIndexRecords(append(oldOnlyRecords, oldRecords...)), groupIndexRecords(append(newOnlyRecords, newRecords...)), nil
}

// readIndexEntries returns an entry for each of paths, which is zero if it is absent.
func (r *runner) readIndexEntries(paths ...string) (map[string]IndexEntry, error) {
	records, err := r.listIndexRecords(r.IndexPath(), paths...)
	matchedEntries := groupIndexRecords(records) // also has the entries below any of paths that is a directory
	entries := map[string]IndexEntry{}
	for _, path := range paths {
		entries[path] = matchedEntries[path]
	}
	return entries, err
}

func (r *runner) listIndexRecords(indexPath string, paths ...string) ([]indexRecord, error) {
	args := append([]string{"ls-files", "-z", "--stage", "--debug", "--"}, paths...) // only --debug shows intent-to-add
	output, err := r.withEnv("GIT_INDEX_FILE=" + indexPath).runCommand(args...)
	if err != nil {
		return nil, err
	}
	return parseIndexListing(output)
}

// parseIndexListing parses records of the form "MODE OBJECT STAGE\tPATH\0STAT_LINES\tflags: HEX\n".
func parseIndexListing(output string) ([]indexRecord, error) {
	records := make([]indexRecord, 0, strings.Count(output, "\x00"))
	for output != "" {
		record, unparsedOutput, _ := strings.Cut(output, "\x00")
		stage, path, hasPath := strings.Cut(record, "\t")
		_, unparsedOutput, _ = strings.Cut(unparsedOutput, "\tflags: ")
		flagText, unparsedOutput, _ := strings.Cut(unparsedOutput, "\n")
		flags, err := strconv.ParseUint(flagText, 16, 32)
		if err != nil || !hasPath {
			return nil, fmt.Errorf("git ls-files printed the unexpected record %.100q", output)
		}
		records = append(records, indexRecord{path, stage, uint32(flags) & (flagAssumeUnchanged | FlagIntentToAdd | flagSkipWorktree)})
		output = unparsedOutput
	}
	return records, nil
}

// groupIndexRecords joins the stages of each path. It copies the paths, so that the listing can be freed.
func groupIndexRecords(records []indexRecord) map[string]IndexEntry {
	entries := make(map[string]IndexEntry, len(records))
	for _, record := range records {
		entries[strings.Clone(record.path)] = IndexEntry{entries[record.path].Stages + record.stage + "\n", record.flags}
	}
	return entries
}
