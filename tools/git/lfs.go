package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/patch"
	"gantry/tools/safefile"
	"gantry/tools/textfile"
)

const (
	lfsVersionLine  = "version https://git-lfs.github.com/spec/v1\n"
	maxPointerBytes = 1024 // in bytes, from the Git LFS specification
)

// diffWorkingTree is runDiff for files whose filter may be disabled. It diffs
// an LFS file by its computed pointer, and sets SkippedFilter on the others.
func (r *runner) diffWorkingTree(paths []string, command string, args ...string) ([]patch.File, error) {
	files, err := r.runDiff(paths, command, args...)
	if err != nil {
		return files, err
	}
	changedPaths := make([]string, len(files))
	for i, file := range files {
		changedPaths[i] = file.Path
	}
	driversByPath, err := r.findDisabledFilters(changedPaths)
	if err != nil || len(driversByPath) == 0 {
		return files, err
	}
	var lfsFiles []*patch.File
	for i := range files {
		file, driver := &files[i], driversByPath[files[i].Path]
		if file.Status == patch.Deleted || file.NewMode == patch.ModeSymlink {
			continue
		}
		file.SkippedFilter = driver
		if driver == "lfs" {
			lfsFiles = append(lfsFiles, file)
		}
	}
	unchangedByPath, err := r.comparePointers(lfsFiles)
	return slices.DeleteFunc(files, func(f patch.File) bool { return unchangedByPath[f.Path] }), err
}

// comparePointers replaces the diff of each file that is new, or whose old side is an LFS
// pointer, with a diff of pointers, and returns the paths that have no change.
func (r *runner) comparePointers(files []*patch.File) (unchangedByPath map[string]bool, err error) {
	oldIDs := make([]string, len(files))
	for i, file := range files {
		oldIDs[i], _, _ = strings.Cut(file.ContentID, "..")
	}
	oldBlobs := map[string]string{}
	err = r.readBlobs(r.ctx, oldIDs, maxPointerBytes, func(id, content string) error {
		oldBlobs[id] = content
		return nil
	})
	unchangedByPath = map[string]bool{}
	for i, file := range files {
		oldPointer := oldBlobs[oldIDs[i]]
		if file.Status != patch.Added && !strings.HasPrefix(oldPointer, lfsVersionLine) || r.ctx.Err() != nil {
			continue
		}
		newPointer, err := computePointer(filepath.Join(r.Root, file.Path))
		if err != nil {
			continue
		}
		file.Hunks = patch.ComputeDiff(file.Path, oldPointer, newPointer).Hunks
		file.IsBinary, file.IsLarge, file.SkippedFilter = false, false, ""
		unchangedByPath[file.Path] = oldPointer == newPointer && file.Status == patch.Modified && !file.HasModeChange()
	}
	return unchangedByPath, err
}

// computePointer returns what the clean filter of Git LFS would store for the file at path.
func computePointer(path string) (string, error) {
	file, _, err := textfile.OpenRegularFile(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	leadingBytes, err := io.ReadAll(io.LimitReader(file, maxPointerBytes))
	if err != nil || len(leadingBytes) == 0 || len(leadingBytes) < maxPointerBytes && strings.HasPrefix(string(leadingBytes), lfsVersionLine) {
		return string(leadingBytes), err
	}
	hash := sha256.New()
	hash.Write(leadingBytes)
	remainingByteCount, err := io.Copy(hash, file)
	return fmt.Sprintf("%soid sha256:%x\nsize %d\n", lfsVersionLine, hash.Sum(nil), int64(len(leadingBytes))+remainingByteCount), err
}

// expandedFileTime is the modification time, in Unix seconds, of a file that is still as ExpandLFSPointers wrote it.
const expandedFileTime = 1_000_000_000

var lfsPointerPattern = lazyregexp.New(`\Aversion https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*\z`)

// ExpandLFSPointers replaces the Git LFS pointers in r and sources from the local
// store, and returns the paths missing from it. It runs no filter, so it needs no
// trust. It marks the files assume-unchanged, so that git does not compare them
// with their pointers; ListDifferences still detects a change.
func (r *Repo) ExpandLFSPointers(ctx context.Context, sources []SubmoduleSource) (missingPaths []string, err error) {
	missingPaths, err = r.expandLFSPointers(ctx, "", nil)
	for _, source := range sources {
		if worktree := r.openSubmoduleTree(source.Path); worktree != nil && err == nil {
			missingPaths, err = worktree.expandLFSPointers(ctx, source.Path, missingPaths)
		}
	}
	return missingPaths, err
}

// expandLFSPointers expands the pointers of one working tree, and appends each
// path without a local object to missingPaths, prefixed with pathPrefix.
func (r *Repo) expandLFSPointers(ctx context.Context, pathPrefix string, missingPaths []string) ([]string, error) {
	git := r.newRunner(ctx).withEnv(enablePathspecsOption)
	lsFilesOutput, err := git.runCommand("ls-files", "-z", "--", ":(attr:filter=lfs)")
	if err != nil || lsFilesOutput == "" {
		return missingPaths, err
	}
	storageDir, err := r.queryRefs(ctx, "config", "--get", "lfs.storage")
	if err != nil {
		return nil, err
	}
	objectsDir := filepath.Join(fspath.MakeAbsolute(ResolveCommonDir(r.gitDir), cmp.Or(storageDir, "lfs")), "objects")
	var expandedPaths []string
	for _, name := range splitNULSeparated(lsFilesOutput) {
		filePath := filepath.Join(r.Root, name)
		match := lfsPointerPattern().FindStringSubmatch(textfile.ReadOptionalFile(filePath, maxPointerBytes, os.Lstat))
		if match == nil {
			continue
		}
		objectPath := filepath.Join(objectsDir, match[1][:2], match[1][2:4], match[1])
		info, err := os.Lstat(objectPath)
		if err != nil || !info.Mode().IsRegular() {
			missingPaths = append(missingPaths, path.Join(pathPrefix, name))
			continue
		}
		if err := cmp.Or(ctx.Err(), copyLFSObject(filePath, objectPath, info.Size())); err != nil {
			return nil, err
		}
		expandedPaths = append(expandedPaths, name)
	}
	return missingPaths, git.setIndexFlag("--assume-unchanged", expandedPaths)
}

// clearAssumeUnchanged makes git compare every file again, except those that are still as ExpandLFSPointers wrote them.
func (r *runner) clearAssumeUnchanged() error {
	paths, err := r.listAssumedUnchangedPaths()
	if err != nil {
		return err
	}
	return r.setIndexFlag("--no-assume-unchanged", slices.DeleteFunc(paths, func(name string) bool {
		info, err := os.Lstat(filepath.Join(r.Root, name))
		return err == nil && info.ModTime().Unix() == expandedFileTime
	}))
}

// copyLFSObject replaces targetPath with a copy of objectPath. It writes
// atomically, since a truncated file would be committed as a change.
func copyLFSObject(targetPath, objectPath string, expectedBytes int64) error {
	objectFile, err := os.Open(objectPath)
	if err != nil {
		return err
	}
	defer objectFile.Close()
	if err := safefile.Write(targetPath, io.NewSectionReader(objectFile, 0, expectedBytes), safefile.Options{ShouldBreakHardLinks: true}); err != nil {
		return err
	}
	return os.Chtimes(targetPath, time.Time{}, time.Unix(expandedFileTime, 0))
}
