package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
)

// LocalFiles lists the paths at which a working tree differs from HEAD. A
// trailing slash denotes a whole directory.
type LocalFiles struct {
	ModifiedPaths  []string // staged or unstaged, including deletions
	UntrackedPaths []string // files, and nested repositories
	IgnoredPaths   []string // the files and directories that match an ignore rule
}

// ListLocalFiles reads the working tree's status, without entering submodules.
func (r *Repo) ListLocalFiles(ctx context.Context) (LocalFiles, error) {
	return r.newRunner(ctx).listLocalFiles()
}

func (r *runner) listLocalFiles() (files LocalFiles, err error) {
	output, err := r.runCommand("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty")
	for _, record := range splitNULSeparated(output) {
		switch name := record[len("XY "):]; record[0] {
		case '?':
			files.UntrackedPaths = append(files.UntrackedPaths, name)
		case '!':
			files.IgnoredPaths = append(files.IgnoredPaths, name)
		default:
			files.ModifiedPaths = append(files.ModifiedPaths, name)
		}
	}
	return files, err
}

// SelectIgnoredPaths returns those of paths that an ignore rule covers, even if they are tracked.
func (r *Repo) SelectIgnoredPaths(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// check-ignore rejects literal pathspecs, so enable patterns. The "./" prefix
	// keeps a leading colon from being parsed as pathspec magic.
	git := r.newRunner(ctx).withEnv(enablePathspecsOption)
	output, err := git.runWithInput(strings.NewReader("./"+strings.Join(paths, "\x00./")), "check-ignore", "-z", "--stdin", "--no-index")
	if isExitCodeOne(err) {
		return nil, nil
	}
	ignoredPaths := splitNULSeparated(output)
	for i, name := range ignoredPaths {
		ignoredPaths[i] = strings.TrimPrefix(name, "./")
	}
	return ignoredPaths, err
}

// listAssumedUnchangedPaths returns the files that are marked skip-worktree or assume-unchanged, whose edits no status shows.
func (r *runner) listAssumedUnchangedPaths() ([]string, error) {
	output, err := r.runCommand("ls-files", "-z", "-v")
	names := slices.DeleteFunc(splitNULSeparated(output), func(record string) bool { return record[0] != 'S' && record[0] < 'a' })
	for i, record := range names {
		names[i] = record[len("S "):]
	}
	return names, err
}

// TrackedPaths are the sorted paths of an index, relative to its working tree.
type TrackedPaths []string

// Contains reports whether path is tracked, or is a directory with a tracked path below it.
func (t TrackedPaths) Contains(path string) bool {
	if _, found := slices.BinarySearch(t, path); found {
		return true
	}
	index, _ := slices.BinarySearch(t, path+"/")
	return index < len(t) && strings.HasPrefix(t[index], path+"/")
}

// IndexCache stores the tracked paths of each working tree until its index file
// changes. The zero value is ready for concurrent use.
type IndexCache struct {
	entries sync.Map // working tree root → indexCacheEntry
}

type indexCacheEntry struct {
	info  fs.FileInfo
	paths TrackedPaths
}

// ListTrackedPaths returns the tracked paths of the working tree at root. If root
// has no index, it returns nil and starts no process.
func (c *IndexCache) ListTrackedPaths(ctx context.Context, root string) (TrackedPaths, error) {
	repo := &Repo{Root: root, gitDir: ResolveGitDir(root)}
	info, err := os.Stat(repo.IndexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if value, found := c.entries.Load(root); found {
		if entry := value.(indexCacheEntry); isSameVersion(entry.info, info) {
			return entry.paths, nil
		}
	}
	output, err := repo.Run(ctx, nil, "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	paths := TrackedPaths(splitNULSeparated(output))
	c.entries.Store(root, indexCacheEntry{info, paths})
	return paths, nil
}

func isSameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
