package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/tools/secret"
)

func (r *Run) getPlanPath() string { return r.getRunPath(draftDir, r.state.PlanName) }

// readDraft returns the plan and the scaffold, without editor temporary files.
func (r *Run) readDraft() (fileContents, error) {
	contents, draftFS := fileContents{}, os.DirFS(r.getRunPath(draftDir))
	return contents, fs.WalkDir(draftFS, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(name, "~") || path.Ext(name) == ".swp" || entry.Name() == ".DS_Store" {
			return err
		}
		data, err := fs.ReadFile(draftFS, name)
		contents[name] = string(data)
		return err
	})
}

func (r *Run) replaceScaffold(scaffold fileContents) error {
	oldDraft, err := r.readDraft()
	for name := range oldDraft {
		if err == nil && name != r.state.PlanName {
			err = os.Remove(r.getRunPath(draftDir, name))
		}
	}
	if err != nil {
		return err
	}
	return scaffold.writeFiles(r.getRunPath(draftDir))
}

// writeFiles creates the files below dir. A file with a shebang is executable.
func (f fileContents) writeFiles(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range f {
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(content, "#!/") {
			mode = 0o755
		}
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.WriteFile(name, []byte(content), mode)); err != nil {
			return err
		}
	}
	return nil
}

// writeDraftFiles writes draft to scratchWorktree, which is at commit, and returns the
// paths to commit. Ignored secrets and generated files are saved separately.
func (r *Run) writeDraftFiles(ctx context.Context, scratchWorktree *runWorktree, commit string, draft fileContents) ([]string, error) {
	// A sparse checkout has tracked files that are not on disk.
	trackedPaths, err := scratchWorktree.Run(ctx, nil, append([]string{"ls-tree", "-z", "--name-only", commit, "--"}, slices.Collect(maps.Keys(draft))...)...)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(draft, func(name, _ string) bool {
		_, err := cleanPath(name)
		err = cmp.Or(err, r.checkWritable(name), checkPathAvailable(scratchWorktree.Root, name))
		if err == nil && strings.Contains("\x00"+trackedPaths, "\x00"+name+"\x00") {
			err = errors.New("already exists")
		}
		if err != nil {
			r.emitWarning("Dropped %q from the scaffold: it %v.", name, err)
		}
		return err != nil
	})
	if err := draft.writeFiles(scratchWorktree.Root); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(draft))
	ignoredPaths, err := scratchWorktree.SelectIgnoredPaths(ctx, names)
	if err != nil {
		return nil, err
	}
	var excludedPaths []string
	for _, name := range ignoredPaths {
		if !secret.IsSecretFile(name) && getPathOrigin(scratchWorktree.Root, name) != generatedOrigin {
			continue
		}
		names = slices.DeleteFunc(names, func(otherName string) bool { return otherName == name })
		if !isPlaceholder(r.state.Plan, scratchWorktree.Root, name) {
			excludedPaths = append(excludedPaths, name)
		} else if err := os.Remove(filepath.Join(scratchWorktree.Root, name)); err != nil {
			return nil, err
		}
	}
	return names, scratchWorktree.MoveFiles(excludedPaths, r.getRunPath(ignoredDir, "_scaffold")) // a task name cannot start with "_", so this directory is unique
}

func (r *Run) requestPlanApproval(ctx context.Context) error {
	warnings, err := r.warnAboutCheckout(ctx, r.state.Plan.Tasks)
	if err != nil {
		return err
	}
	draftHint := fmt.Sprintf("The plan is in %s, with the scaffold beside it; you may edit both. Nothing in the project has changed.\n", r.getPlanPath())
	if !r.ShouldAutoApprove && !r.Runtime.IsInteractive {
		return event.StopError{Outcome: event.Answered, Cause: draftHint + "`gantry team --continue --yes` approves and builds it."}
	}
	if r.ShouldAutoApprove {
		return r.acceptDraft()
	}
	warnings = slices.Concat([]string{r.describeMissingSandbox()}, warnings, r.scaffoldWarnings)
	proposal := event.TeamProposal{Title: "Approve the plan and the scaffold?", AcceptLabel: "approve", Dir: r.getRunPath(draftDir)}
	proposal.Warning = strings.TrimSpace(strings.Join(warnings, "\n"))
	for {
		switch answer, err := r.requestDecision(ctx, proposal); {
		case err != nil:
			return err
		case answer.Text != "":
			return r.requestRevision(answer.Text)
		case !answer.IsAllowed:
			return event.StopError{Outcome: event.Answered, Cause: draftHint + r.formatResumeHint()}
		}
		if err = r.acceptDraft(); err == nil {
			return nil
		}
		proposal.Warning = err.Error()
	}
}

// requestRevision returns to scaffolding, or to design if comments cite the
// plan.
func (r *Run) requestRevision(comments string) error {
	return r.updateState(func(s *runState) {
		s.Phase, s.Comments = event.TeamScaffolding, comments
		if strings.Contains(comments, "\n"+s.PlanName) {
			s.Phase = event.TeamDesigning
		}
	})
}

func (r *Run) loadDraftChanges() ([]patch.File, error) {
	draft, err := r.readDraft()
	changes := []patch.File{patch.ComputeDiff(r.state.PlanName, "", draft[r.state.PlanName])}
	delete(draft, r.state.PlanName)
	for _, name := range slices.Sorted(maps.Keys(draft)) {
		changes = append(changes, patch.ComputeDiff(name, "", draft[name]))
	}
	return changes, err
}

// acceptDraft validates the edited plan and updates the placeholders to match.
func (r *Run) acceptDraft() error {
	text, err := readPlanFile(r.getPlanPath())
	if err != nil {
		return err
	}
	plan, err := r.parseWritablePlan(text)
	if err != nil {
		return fmt.Errorf("%s: %w", r.getPlanPath(), err)
	}
	draft, err := r.readDraft()
	if err := errors.Join(err, r.checkPlanCommands(plan)); err != nil {
		return err
	}
	delete(draft, r.state.PlanName)
	oldPlaceholders, newPlaceholders := buildPlaceholders(r.state.Plan, draft, r.getProjectRoot()), buildPlaceholders(plan, draft, r.getProjectRoot())
	for name, content := range oldPlaceholders {
		if draft[name] == content && newPlaceholders[name] != content {
			delete(draft, name)
		}
	}
	for name, content := range newPlaceholders {
		if _, found := draft[name]; !found && oldPlaceholders[name] != content && r.checkScaffoldPath(name, draft) == nil {
			draft[name] = content
		}
	}
	if err := r.replaceScaffold(draft); err != nil {
		return err
	}
	return r.updateState(func(s *runState) { s.Plan, s.Phase = plan, event.TeamCommitting })
}
