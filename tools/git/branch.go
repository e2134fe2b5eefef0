package git

import (
	"context"
	"fmt"
	"strings"
)

func formatBranchRef(branch string) string { return "refs/heads/" + branch }

func formatTipRef(branch string) string {
	if branch == "" {
		return "HEAD"
	}
	return formatBranchRef(branch)
}

// ResolveTip returns the commit of branch (HEAD if empty), or "" if unborn.
func (r *Repo) ResolveTip(ctx context.Context, branch string) (string, error) {
	return r.queryRefs(ctx, "rev-parse", "--quiet", "--verify", formatTipRef(branch)+"^{commit}")
}

// ReadHeadBranch returns the current branch, even if unborn, or "" if detached.
func (r *Repo) ReadHeadBranch(ctx context.Context) (string, error) {
	ref, err := r.queryRefs(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, formatBranchRef("")), err
}

// FindMergeBase returns the merge base of a and b, or "" if there is none.
func (r *Repo) FindMergeBase(ctx context.Context, a, b string) (string, error) {
	return r.queryRefs(ctx, "merge-base", a, b)
}

// queryRefs runs a command with newObjectRunner and returns "" for exit status 1.
func (r *Repo) queryRefs(ctx context.Context, args ...string) (string, error) {
	output, err := r.newObjectRunner(ctx).readLine(args...)
	if isExitCodeOne(err) {
		return "", nil
	}
	return output, err
}

// SetTip points branch (HEAD if empty) at commit, or deletes it for "". It changes no file.
func (r *Repo) SetTip(ctx context.Context, branch, commit string) error {
	args := []string{"update-ref", formatTipRef(branch), commit}
	if commit == "" {
		args = []string{"update-ref", "-d", formatBranchRef(branch)}
	}
	_, err := r.Run(ctx, nil, args...)
	return err
}

// RenameUnbornBranch renames the branch of a repository without commits.
func (r *Repo) RenameUnbornBranch(ctx context.Context, branch string) error {
	_, err := r.Run(ctx, nil, "symbolic-ref", "HEAD", formatBranchRef(branch))
	return err
}

// FastForwardBranch moves branch (HEAD if empty) from commit fromCommit ("" for a new
// branch) to its descendant toCommit. It updates the working tree that has branch
// checked out, or returns an *OverwriteError and changes nothing.
func (r *Repo) FastForwardBranch(ctx context.Context, branch, fromCommit, toCommit string) error {
	git := r.newRunner(ctx)
	if branch == "" || ReadBranchName(r.Root) == branch {
		return git.fastForward(fromCommit, toCommit)
	}
	dir, err := git.readLine("for-each-ref", "--format=%(worktreepath)", formatBranchRef(branch))
	if err != nil {
		return err
	}
	if dir == "" {
		_, err = git.runCommand("update-ref", formatBranchRef(branch), toCommit, fromCommit)
		return err
	}
	worktree, err := r.OpenWorktree(dir)
	if err != nil {
		return fmt.Errorf("%s is checked out in %s: %w", branch, dir, err)
	}
	return worktree.FastForwardBranch(ctx, "", fromCommit, toCommit)
}
