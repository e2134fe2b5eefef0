package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/textfmt"
)

// PendingCommit describes the commit that CommitStaged would create.
type PendingCommit struct {
	Operation      Operation
	InitialMessage InitialMessage
	IsSigned       bool // the commit may prompt for a passphrase
}

// PrepareCommit describes the pending commit, or returns the error with which
// CommitStaged would fail before running hooks. A repository can set
// commit.template, so that file is not read if isSecret matches its path.
func (r *Repo) PrepareCommit(ctx context.Context, isSecret func(path string) bool) (PendingCommit, error) {
	git, err := r.newCommitRunner(ctx)
	if err != nil {
		return PendingCommit{}, err
	}
	initialMessage, err := git.readInitialMessage(isSecret)
	if err != nil {
		return PendingCommit{}, err
	}
	gpgSign, err := git.readLine("config", "--type=bool", "--default=false", "commit.gpgSign")
	return PendingCommit{r.DetectOperation(), initialMessage, gpgSign == "true"}, err
}

// CommitStaged commits the index, with hooks, and returns the short ID. Untrusted
// hooks may neither run nor be skipped, so they cause ErrUntrusted. isInteractive
// means that the caller has released the terminal for a passphrase prompt.
func (r *Repo) CommitStaged(ctx context.Context, message string, isInteractive bool) (string, error) {
	git, err := r.newCommitRunner(ctx)
	if err != nil {
		return "", err
	}
	commitRunner := new(*git)
	if r.IsTrusted { // hooks would inherit newRunner's overrides, so use a plain runner
		commitRunner = r.newPlainRunner(ctx).withOptions("--no-pager")
	}
	if !isInteractive {
		commitRunner = commitRunner.withEnv("GPG_TTY=")
	}
	commitRunner.isInteractive = isInteractive
	args := append([]string{"commit", "--quiet", "--cleanup=whitespace", "--file=-"}, git.getRebaseAuthorOptions()...)
	if _, err := commitRunner.runWithInput(strings.NewReader(message), args...); err != nil {
		return "", err
	}
	return git.readLine("rev-parse", "--short", "HEAD")
}

// getRebaseAuthorOptions returns --author and --date of the commit at which a
// rebase stopped. `git rebase --continue` keeps them; `git commit` does not.
func (r *runner) getRebaseAuthorOptions() []string {
	if !r.hasStateFile("rebase-merge") || !r.hasStateFile("MERGE_MSG") {
		return nil
	}
	options, err := r.readLine("rev-list", "--max-count=1", "--date=raw", "--format=--author=%an <%ae>%n--date=%ad", "REBASE_HEAD", "--")
	if err != nil {
		return nil // the rebase has stopped between commits
	}
	return strings.Split(options, "\n")[1:] // skip the first line, "commit ID"
}

// checkIndex returns an error if the index has conflicts or, except during a
// merge, no staged change.
func (r *runner) checkIndex() error {
	unmergedOutput, err := r.runCommand("ls-files", "-z", "--unmerged")
	if err != nil {
		return err
	}
	var paths []string
	for _, record := range splitNULSeparated(unmergedOutput) {
		_, path, _ := strings.Cut(record, "\t")
		paths = append(paths, path)
	}
	if len(paths) > 0 {
		return fmt.Errorf("resolve and stage the conflicts in %s first", textfmt.FormatList(slices.Compact(paths), 3))
	}
	headCommit, err := r.resolveHead()
	operation := r.DetectOperation()
	if err != nil || operation == OperationMerge {
		return err
	}
	// With nothing to commit, git would print a status, which enters submodules.
	_, err = r.runCommand("diff-index", "--cached", "--quiet", "--ita-invisible-in-index", "--ignore-submodules=dirty", headCommit, "--")
	switch {
	case isExitCodeOne(err):
		return nil
	case err != nil:
		return err
	case operation == OperationRebase:
		return errors.New("nothing is staged; `git rebase --continue` resumes the rebase")
	case operation != NoOperation:
		return fmt.Errorf("nothing is staged, so the commit would be empty; `git %s --skip` omits it", operation)
	}
	return errors.New("nothing is staged")
}

func (r *Repo) newCommitRunner(ctx context.Context) (*runner, error) {
	git := r.newRunner(ctx)
	if err := git.checkIndex(); err != nil || r.IsTrusted {
		return git, err
	}
	programs, err := git.listCommitPrograms()
	if len(programs) > 0 {
		err = fmt.Errorf("a commit would run %s, and %w; run `gantry trust`, or commit with git directly",
			strings.Join(programs, ", "), ErrUntrusted)
	}
	return git, err
}

// listCommitPrograms lists the hooks and signing programs of a commit.
func (r *runner) listCommitPrograms() ([]string, error) {
	dir, err := r.newPlainRunner(r.ctx).readLine("rev-parse", "--git-path", "hooks")
	if err != nil {
		return nil, err
	}
	dir = fspath.MakeAbsolute(r.Root, dir)
	var programNames []string
	for _, hookName := range []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "reference-transaction", "post-index-change"} {
		if info, err := os.Stat(filepath.Join(dir, hookName)); err == nil && info.Mode()&0o111 != 0 {
			programNames = append(programNames, "the "+hookName+" hook")
		}
	}
	for _, setting := range r.programSettings {
		if strings.HasPrefix(setting.key, "hook.") || setting.isLocal && strings.HasPrefix(setting.key, "gpg.") {
			programNames = append(programNames, setting.key)
		}
	}
	return programNames, nil
}

// CommitSpec describes a commit for CreateCommit.
type CommitSpec struct {
	Message    string
	Parents    []string
	BaseCommit string   // the commit whose tree Paths are staged onto; if empty, the current index is used
	Paths      []string // the paths to stage from the working tree, including deletions
}

// getFallbackIdentity returns the options for a user without a git identity.
func getFallbackIdentity() []string {
	return []string{"-c", "user.name=gantry", "-c", "user.email=gantry@localhost"}
}

// CreateCommit creates a commit, updates the index to match and returns its ID.
// It moves no branch, runs no hook and does not sign.
func (r *Repo) CreateCommit(ctx context.Context, spec CommitSpec) (string, error) {
	git := r.newRunner(ctx)
	var err error
	if spec.BaseCommit != "" {
		_, err = git.runCommand("read-tree", "--reset", spec.BaseCommit)
	}
	if err == nil && len(spec.Paths) > 0 {
		err = git.stageWithFilters(spec.Paths)
	}
	if err != nil {
		return "", err
	}
	return git.commitTree("write-tree", spec.Message, spec.Parents)
}

// CreateEmptyCommit creates an unreferenced commit without files or parents.
func (r *Repo) CreateEmptyCommit(ctx context.Context) (string, error) {
	return r.newRunner(ctx).commitTree("mktree", "Empty initial commit", nil)
}

// commitTree commits the tree whose ID treeCommand prints.
func (r *runner) commitTree(treeCommand, message string, parents []string) (string, error) {
	treeID, err := r.readLine(treeCommand)
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", treeID}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	message = strings.TrimSpace(strings.ReplaceAll(message, "\x00", "")) + "\n"
	id, err := r.runWithInput(strings.NewReader(message), args...)
	if _, isGitError := errors.AsType[*Error](err); isGitError {
		id, err = r.runWithInput(strings.NewReader(message), slices.Concat(getFallbackIdentity(), args)...)
	}
	return strings.TrimSpace(id), err
}
