package team

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/worktree"
	"gantry/config"
	"gantry/tools/git"
	"gantry/tools/shell"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// runWorktree is a worktree with a runtime for commands and agents.
type runWorktree struct {
	*worktree.Worktree
	runtime         *agent.Runtime
	plan            Plan
	missingLFSFiles []string // Git LFS pointer files whose content is not available locally
}

func (r *Run) newRunWorktree(tree *worktree.Worktree) *runWorktree {
	runtime := r.Runtime.NewWorktreeRuntime(tree.Root, r.Mode, r.state.Plan.CheckCommand, tree.Submodules.ListObjectDirs()...)
	if r.state.Plan.SetupCommand != "" && r.Mode != config.ModeYolo {
		runtime.Tree.Shell.UsePrivateDependencyStores()
	}
	return &runWorktree{Worktree: tree, runtime: runtime, plan: r.state.Plan}
}

// checkOutScratchWorktree sets r.scratch to the merge queue's worktree at commit.
func (r *Run) checkOutScratchWorktree(ctx context.Context, commit string) error {
	tree, err := r.mergeQueue.CheckOut(ctx, commit)
	if err == nil && r.scratchWorktree == nil {
		r.scratchWorktree = r.newRunWorktree(tree)
		// Probe the sandbox now, so that the first merge does not wait for it.
		go r.scratchWorktree.runtime.Tree.Shell.CheckSandbox() //nolint:errcheck // runCommand reads the cached result
	}
	return err
}

// rejectSparseFiles fails if patterns match a file omitted by a sparse clone.
func (w *runWorktree) rejectSparseFiles(ctx context.Context, patterns []string) error {
	names, err := w.ListSparseFiles(ctx)
	names = slices.DeleteFunc(names, func(name string) bool { return !matchAnyPattern(patterns, name) })
	if len(names) > 0 {
		return fmt.Errorf("the sparse checkout of this partial clone excludes %s; include that with `git sparse-checkout add`", formatNames(names))
	}
	return err
}

func (r *Run) removeScratchWorktree() {
	if r.scratchWorktree != nil {
		r.scratchWorktree.runtime.Close()
		r.scratchWorktree = nil
	}
	if err := r.mergeQueue.RemoveScratchWorktree(); err != nil {
		r.emitWarning("Cannot remove the scratch worktree: %v", err)
	}
}

// commandTimeout keeps a hung setup or check from blocking the merge queue.
const commandTimeout = 20 * time.Minute

// Byte limits of command output: for comparison, in the log, and in a prompt.
const (
	maxComparedOutputBytes = 16 << 20
	maxStoredOutputBytes   = 400_000
	maxPromptOutputBytes   = 12_000
)

type setupError struct{ shell.Outcome }

func (e *setupError) Error() string {
	text := strings.TrimSpace("setup failed (" + e.Summary() + "):\n" + textfmt.TruncateMiddle(textfmt.ExtractLastLines(e.Stdout.Text, 30), maxPromptOutputBytes))
	if e.IsSandboxed {
		text += "\nIt ran in the sandbox, where it can write only to the project and has none of the user's credentials; only `--mode yolo` disables it."
	}
	return text
}

// runCommand runs script, sandboxed if possible, and emits it as a redacted
// call of tool.
func (w *runWorktree) runCommand(ctx context.Context, emit func(event.Event), tool, script string, isNetworkAllowed bool) (outcome shell.Outcome, err error) {
	// In yolo mode, setup runs unsandboxed, like the workers' commands.
	isSandboxed := (!isNetworkAllowed || w.runtime.Mode() != config.ModeYolo) && w.runtime.Tree.Shell.CheckSandbox() == nil
	intent := toolcall.Intent{Tool: tool, Effect: toolcall.EffectCommand, Target: textfmt.TruncateToFirstLine(script, toolcall.MaxTargetBytes), Command: script}
	event.ReportCall(ctx, emit, intent, func(onOutput func(string)) (toolcall.Result, error) {
		command := shell.Command{
			Script: shell.EnablePipefail(script), IsSandboxed: isSandboxed, HasNetwork: isNetworkAllowed, IsForegroundOnly: true, ShouldMergeStderr: true,
			Timeout: commandTimeout, MaxOutputBytes: maxComparedOutputBytes, OnOutput: onOutput,
		}
		if outcome, err = w.runtime.Tree.Shell.Run(ctx, command); err != nil {
			return toolcall.Result{}, err
		}
		if !outcome.IsSuccess() {
			outcome.Stdout.Text = strings.TrimRight(outcome.Stdout.Text, "\n") + "\n" + w.runtime.Tree.Shell.DescribeAbsentPaths(command, outcome)
		}
		outcome.Stdout.Text = w.runtime.Redactor().RedactString(outcome.Stdout.Text)
		return toolcall.Result{Text: textfmt.TruncateMiddle(outcome.Stdout.Text, maxStoredOutputBytes), Summary: outcome.Summary(), IsFailure: !outcome.IsSuccess()}, nil
	})
	return outcome, cmp.Or(ctx.Err(), err)
}

// runSetup runs the plan's setup, the only command with network access.
func (w *runWorktree) runSetup(ctx context.Context, emit func(event.Event)) (err error) {
	w.missingLFSFiles, err = w.ExpandLFSPointers(ctx, w.Submodules)
	if err != nil || w.plan.SetupCommand == "" {
		return err
	}
	outcome, err := w.runCommand(ctx, emit, "setup", w.plan.SetupCommand, true)
	if err == nil && !outcome.IsSuccess() {
		return &setupError{outcome}
	}
	return err
}

// commitLockfiles runs setup at commit, and returns a commit based on spec
// that adds setup's changes to lockfiles and extraPaths. It restores all other
// tracked files, so that the worktree matches that commit.
func (w *runWorktree) commitLockfiles(ctx context.Context, emit func(event.Event), commit string, spec git.CommitSpec, extraPaths []string) (string, error) {
	if w.plan.SetupCommand == "" {
		return commit, nil
	}
	if err := w.runSetup(ctx, emit); err != nil {
		return "", err
	}
	changedPaths, err := w.ListChangedPaths(ctx, commit)
	if err != nil {
		return "", err
	}
	var otherPaths []string
	for _, name := range changedPaths {
		if slices.Contains(extraPaths, name) || isLockfile(name) && w.Submodules.FindContainingSubmodule(name) == "" && w.isTrackedDirectory(ctx, commit, path.Dir(name)) {
			spec.Paths = append(spec.Paths, name)
		} else {
			otherPaths = append(otherPaths, name)
		}
	}
	if err := w.RestoreWithSubmodules(ctx, commit, otherPaths, w.Submodules); err != nil || len(spec.Paths) == 0 {
		return commit, err
	}
	spec.BaseCommit = commit
	return w.CreateCommit(ctx, spec)
}

// isTrackedDirectory reports whether commit contains dir. This excludes
// dependency directories that setup created and git does not ignore.
func (w *runWorktree) isTrackedDirectory(ctx context.Context, commit, dir string) bool {
	if dir == "." {
		return true
	}
	output, _ := w.Run(ctx, nil, "ls-tree", "-d", commit, "--", dir) // on error, treat dir as untracked
	return output != ""
}
