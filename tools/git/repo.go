// Package git is the only package that runs git. It uses plumbing commands, whose
// output is independent of the configuration and which read without locking. No
// call accesses the network or runs a repository-configured program, except for a
// trusted repository's filters and commit hooks.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/textfile"
)

// ErrNotRepository means that neither a directory nor an ancestor has a .git.
var ErrNotRepository = errors.New("not a git repository")

// Repo is a working tree. Its methods are safe for concurrent use, and take
// slash-separated paths relative to Root.
type Repo struct {
	Root      string   // absolute, without symbolic links
	IsTrusted bool     // the repository's filters and commit hooks may run
	SecretEnv []string // names of environment variables that git and hooks do not inherit

	gitDir string
}

// Open returns the working tree that contains dir. It starts no process.
func Open(dir string) (*Repo, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	for {
		if gitDir := ResolveGitDir(root); fspath.Exists(filepath.Join(gitDir, "HEAD")) {
			return &Repo{Root: root, gitDir: gitDir}, nil
		}
		if root == filepath.Dir(root) {
			return nil, fmt.Errorf("%s: %w", dir, ErrNotRepository)
		}
		root = filepath.Dir(root)
	}
}

// ResolveGitDir returns the git directory of the working tree at root, which
// for a submodule or linked worktree is outside root. It need not exist.
func ResolveGitDir(root string) string {
	dir := filepath.Join(root, ".git")
	if linkTarget, ok := strings.CutPrefix(readFirstLine(dir), "gitdir: "); ok {
		return fspath.MakeAbsolute(root, linkTarget)
	}
	return dir
}

// ResolveCommonDir returns the directory that all worktrees of gitDir share.
func ResolveCommonDir(gitDir string) string {
	return fspath.MakeAbsolute(gitDir, readFirstLine(filepath.Join(gitDir, "commondir")))
}

// ReadBranchName returns the branch at dir, or the short ID if HEAD is detached,
// without starting a process. It is "" outside a repository or with reftable.
func ReadBranchName(dir string) string {
	repo, err := Open(dir)
	if err != nil {
		return ""
	}
	headLine := readFirstLine(filepath.Join(repo.gitDir, "HEAD"))
	ref, isSymbolic := strings.CutPrefix(headLine, "ref: ")
	switch {
	case !isSymbolic:
		return headLine[:min(len(headLine), 7)]
	case ref == "refs/heads/.invalid":
		return ""
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

// ReadHeadFingerprint identifies HEAD's branch and commit. It starts no process.
func (r *Repo) ReadHeadFingerprint() string {
	commonDir := ResolveCommonDir(r.gitDir)
	headLine := readFirstLine(filepath.Join(r.gitDir, "HEAD"))
	fingerprint := headLine + readFirstLine(filepath.Join(commonDir, strings.TrimPrefix(headLine, "ref: ")))
	for _, dir := range []string{r.gitDir, commonDir} {
		tableList, _ := os.ReadFile(filepath.Join(dir, "reftable", "tables.list"))
		fingerprint += string(tableList)
	}
	if packedRefsInfo, err := os.Stat(filepath.Join(commonDir, "packed-refs")); err == nil {
		fingerprint += packedRefsInfo.ModTime().String()
	}
	return fingerprint
}

// ReadIndexSize returns the index size in bytes, or zero if it is missing.
func (r *Repo) ReadIndexSize() int64 {
	info, err := os.Stat(r.IndexPath())
	if err != nil {
		return 0
	}
	return info.Size()
}

// readFirstLine returns the first line of a small regular file, or else "".
func readFirstLine(path string) string {
	line, _, _ := strings.Cut(textfile.ReadOptionalFile(path, 8<<10, os.Stat), "\n")
	return strings.TrimSuffix(line, "\r")
}

// InitRepo creates a repository with the branch main in the existing dir.
func InitRepo(ctx context.Context, dir string) (*Repo, error) {
	if _, err := (&Repo{Root: dir}).newPlainRunner(ctx).runCommand("init", "--quiet", "--initial-branch=main"); err != nil {
		return nil, err
	}
	return Open(dir)
}

// ReadVersion returns git's version, and an error if git is missing or too old.
func ReadVersion(ctx context.Context) (string, error) {
	const minMajor, minMinor = 2, 31
	line, err := (&Repo{Root: "/"}).newPlainRunner(ctx).readLine("version")
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(line, "git version ")
	var major, minor int
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n < 2 || major < minMajor || major == minMajor && minor < minMinor {
		return version, fmt.Errorf("git %s is too old; install %d.%d or later", version, minMajor, minMinor)
	}
	return version, nil
}

// Operation is the name of a git command that is in progress.
type Operation string

// The operations during which a commit is possible.
const (
	NoOperation         Operation = ""
	OperationMerge      Operation = "merge"
	OperationRebase     Operation = "rebase"
	OperationApplyMail  Operation = "am"
	OperationCherryPick Operation = "cherry-pick"
	OperationRevert     Operation = "revert"
)

// DetectOperation returns the innermost operation in progress. It starts no process.
func (r *Repo) DetectOperation() Operation {
	// With reftable, CHERRY_PICK_HEAD and REVERT_HEAD are not files, so are missed.
	for _, marker := range []struct {
		name      string
		operation Operation
	}{
		{"MERGE_HEAD", OperationMerge},
		{"rebase-merge", OperationRebase},
		{"rebase-apply/applying", OperationApplyMail},
		{"rebase-apply", OperationRebase},
		{"CHERRY_PICK_HEAD", OperationCherryPick},
		{"REVERT_HEAD", OperationRevert},
	} {
		if r.hasStateFile(marker.name) {
			return marker.operation
		}
	}
	return NoOperation
}

func (r *Repo) hasStateFile(name string) bool { return fspath.Exists(filepath.Join(r.gitDir, name)) }

// DescribeNextStep names the command that continues an operation after a commit, or returns "" if none is left.
func (r *Repo) DescribeNextStep() string {
	if operation := r.DetectOperation(); operation != NoOperation {
		return "Run `git " + string(operation) + " --continue` to finish."
	}
	if r.hasStateFile("sequencer") {
		return "More commits are pending; `git status` shows how to continue."
	}
	return ""
}
