package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gantry/tools/fspath"
	"gantry/tools/patch"
	"gantry/tools/safefile"
)

// maxUntrackedBytes limits the text of untracked files in one diff. Files
// beyond the limit are marked Large.
const maxUntrackedBytes = 64 << 20

// supplementalFiles are the files that runDiff omits.
type supplementalFiles struct {
	untrackedFiles []patch.File
	unmergedPaths  []string // the conflicted paths, sorted
	bytesRead      int64

	dirtySubmodules []gitlink
}

// loadSupplementalFiles loads the files in group. Read them after group.Wait.
func (r *runner) loadSupplementalFiles(group *errgroup.Group, paths []string) *supplementalFiles {
	s := &supplementalFiles{}
	group.Go(func() error { return s.loadUntrackedFiles(r, paths) })
	group.Go(func() (err error) {
		s.dirtySubmodules, err = r.findDirtySubmodules(paths)
		return err
	})
	return s
}

func (s *supplementalFiles) loadUntrackedFiles(git *runner, paths []string) error {
	output, err := git.runCommand(append([]string{"ls-files", "-z", "-t", "--others", "--exclude-standard", "--unmerged", "--"}, paths...)...)
	if err != nil {
		return err
	}
	for _, record := range splitNULSeparated(output) {
		path, isUntracked := strings.CutPrefix(record, "? ")
		if !isUntracked {
			_, path, _ = strings.Cut(record, "\t")
			s.unmergedPaths = append(s.unmergedPaths, path)
			continue
		}
		file, err := s.buildAddedDiff(git.Root, strings.TrimSuffix(path, "/"))
		switch {
		case git.ctx.Err() != nil:
			return git.ctx.Err()
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil: // one unreadable file must not fail the listing
			file.IsUnreadable = true
		}
		s.untrackedFiles = append(s.untrackedFiles, file)
	}
	s.unmergedPaths = slices.Compact(s.unmergedPaths)
	return nil
}

func (s *supplementalFiles) buildAddedDiff(root, path string) (patch.File, error) {
	file, absolutePath := patch.File{Path: path, Status: patch.Added, NewMode: patch.ModeFile}, filepath.Join(root, path)
	info, err := os.Lstat(absolutePath)
	if err != nil {
		return file, err
	}
	file.ContentID = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	if info.Mode()&0o100 != 0 {
		file.NewMode = patch.ModeExecutable
	}
	var text string
	switch {
	case info.IsDir():
		file.NewMode, file.IsSubmodule = patch.ModeSubmodule, true
	case info.Mode()&fs.ModeSymlink != 0:
		file.NewMode = patch.ModeSymlink
		text, err = os.Readlink(absolutePath)
	case !info.Mode().IsRegular() || info.Size() > min(MaxFileBytes, maxUntrackedBytes-s.bytesRead):
		file.IsLarge = true
	default:
		text, err = readText(absolutePath, info.Size())
		s.bytesRead += int64(len(text))
	}
	diff := patch.ComputeDiff(path, "", text)
	file.IsBinary, file.Hunks = diff.IsBinary, diff.Hunks
	file.IsLarge = file.IsLarge || diff.IsLarge
	return file, err
}

// readText reads up to byteCount bytes, or at most 8000 of a binary file.
func readText(path string, byteCount int64) (string, error) {
	file, err := safefile.Open(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	prefix, err := io.ReadAll(io.LimitReader(file, min(byteCount, 8000)))
	if err != nil || int64(len(prefix)) == byteCount || slices.Contains(prefix, 0) {
		return string(prefix), err
	}
	suffix, err := io.ReadAll(io.LimitReader(file, byteCount-int64(len(prefix))))
	return string(prefix) + string(suffix), err
}

// gitlink is the index entry of a submodule.
type gitlink struct{ path, commit, stage string }

func (r *runner) listGitlinks(paths []string) (links []gitlink, err error) {
	output, err := r.runCommand(append([]string{"ls-files", "-z", "--stage", "--"}, paths...)...)
	for record := range strings.SplitSeq(output, "\x00") {
		if entry, isGitlink := strings.CutPrefix(record, "160000 "); isGitlink {
			metadata, path, _ := strings.Cut(entry, "\t")
			commit, stage, _ := strings.Cut(metadata, " ")
			links = append(links, gitlink{path, commit, stage})
		}
	}
	return links, err
}

// findDirtySubmodules returns the submodules within paths that have uncommitted
// changes, or that cannot be checked. Git's own check would run the programs
// that a submodule configures, so each is opened as an untrusted repository.
func (r *runner) findDirtySubmodules(paths []string) ([]gitlink, error) {
	links, err := r.listGitlinks(paths)
	return slices.DeleteFunc(links, func(link gitlink) bool { return link.stage != "0" || r.isSubmoduleClean(link.path) }), err
}

// isSubmoduleClean reports whether the submodule at path has no uncommitted
// changes. It is also true if path is not checked out or contains a symlink.
func (r *runner) isSubmoduleClean(path string) bool {
	root := filepath.Join(r.Root, path)
	if fspath.RealPath(root) != root || !fspath.Exists(filepath.Join(ResolveGitDir(root), "HEAD")) {
		return true
	}
	submodule := (&Repo{Root: root, SecretEnv: r.SecretEnv, gitDir: ResolveGitDir(root)}).newRunner(r.ctx)
	status, err := submodule.runCommand("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
	if err != nil {
		return false
	}
	if status == "" {
		dirtySubmodules, err := submodule.findDirtySubmodules(nil)
		return err == nil && len(dirtySubmodules) == 0
	}
	if !submodule.hasDisabledFilter("lfs.") {
		return false
	}
	// With the LFS filter off, status lists a file whose mtime alone has changed.
	changes, err := submodule.listChanges(nil)
	return err == nil && len(changes) == 0
}

// markDirtySubmodules adds git diff's "-dirty" suffix to submodules in files.
func markDirtySubmodules(files []patch.File, submodules []gitlink) []patch.File {
	for _, link := range submodules {
		index := slices.IndexFunc(files, func(f patch.File) bool { return f.Path == link.path })
		if index < 0 {
			line := "Subproject commit " + link.commit + "\n"
			index = len(files)
			files = append(files, patch.File{
				Path: link.path, Status: patch.Modified, IsSubmodule: true,
				OldMode: patch.ModeSubmodule, NewMode: patch.ModeSubmodule,
				Hunks: []patch.Hunk{{OldStart: 1, NewStart: 1, Lines: []patch.Line{{Op: patch.Delete, Text: line}, {Op: patch.Add, Text: line}}}},
			})
		}
		files[index].ContentID += "-dirty"
		for _, hunk := range files[index].Hunks {
			for i, line := range hunk.Lines {
				if line.Op == patch.Add {
					hunk.Lines[i].Text = strings.TrimSuffix(line.Text, "\n") + "-dirty\n"
				}
			}
		}
	}
	return files
}
