package review

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/sync/errgroup"

	"gantry/tools/git"
	"gantry/tools/patch"
)

// changeSet contains the loaded changes of a scope.
type changeSet struct {
	isLoaded    bool
	err         error
	files       []*fileState
	rootDir     string
	repo        *git.Repo // nil outside a repository
	baseCommit  string    // the old side's commit, if the diff comes from git
	isReadOnly  bool      // true if the new side is not the files on disk
	stagedCount int       // number of files in the repository with staged changes
	// isMerging is true during a merge, which can be committed with nothing staged.
	isMerging bool

	addedCount, removedCount int
}

// loadState tracks the load in progress, if any.
type loadState struct {
	cancel          context.CancelFunc
	isBlocking      bool // if true, keys are queued until the load finishes
	isReloadPending bool // true if Refresh was called during the load
}

func (s *loadState) cancelAndReset() {
	if s.cancel != nil {
		s.cancel()
	}
	*s = loadState{}
}

// Refresh reloads the changes of an open screen, keeping the cursor position.
func (m *Model) Refresh() tea.Cmd {
	if m.loadState.cancel != nil {
		m.loadState.isReloadPending = true
	} else if !m.isActionRunning {
		return m.loadChanges(false)
	}
	return nil
}

func (m *Model) showScope(s scope) tea.Cmd {
	m.scope, m.changes, m.fileIndex = s, changeSet{}, 0
	return m.loadChanges(true)
}

func (m *Model) loadChanges(isBlocking bool) tea.Cmd {
	m.loadState.cancelAndReset()
	if !m.isOpen {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.loadState = loadState{cancel: cancel, isBlocking: isBlocking}
	options, scope := m.options, m.scope
	return func() tea.Msg {
		changes := changeSet{isLoaded: true, rootDir: options.Root}
		changes.err = changes.loadScope(ctx, options, scope)
		return callbackMsg(func(m *Model) tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			isReloadPending := m.loadState.isReloadPending
			m.loadState.cancelAndReset()
			m.applyChangeSet(changes)
			if isReloadPending {
				return m.Refresh()
			}
			return nil
		})
	}
}

func (c *changeSet) loadScope(ctx context.Context, options Options, s scope) error {
	repo, err := git.Open(options.Root)
	if options.Proposal != nil {
		repo, c.isReadOnly = nil, options.Proposal.IsReadOnly
	} else if err == nil {
		repo.IsTrusted, repo.SecretEnv, c.repo = options.IsTrusted, options.SecretEnvVars, repo
	} else if s.customName == "" {
		return err
	}
	var changes []git.Change
	var files []patch.File
	var group errgroup.Group
	group.Go(func() (err error) {
		files, err = c.loadComparison(ctx, options, s)
		return err
	})
	if repo != nil {
		changes, err = repo.ListChanges(ctx)
		c.isMerging = repo.DetectOperation() == git.OperationMerge
	}
	if s.customName != "" {
		err = nil // ignore git errors: a custom scope needs git only for staging
	}
	if err := errors.Join(group.Wait(), err); err != nil {
		return err
	}
	c.buildFiles(s, files, changes)
	return nil
}

// loadComparison returns the files of any scope other than the working tree.
func (c *changeSet) loadComparison(ctx context.Context, options Options, s scope) ([]patch.File, error) {
	for _, customScope := range options.Scopes {
		if customScope.Name == s.customName {
			return customScope.Load(ctx)
		}
	}
	c.rootDir, c.baseCommit = c.repo.Root, "HEAD"
	if s.revision == "" {
		return nil, nil
	}
	comparison, err := c.repo.CompareRevision(ctx, s.revision)
	c.baseCommit, c.isReadOnly = comparison.BaseCommit, comparison.IsRange
	return comparison.Files, err
}

func (c *changeSet) buildFiles(s scope, files []patch.File, changes []git.Change) {
	changesByPath := make(map[string]*git.Change, len(changes))
	for i := range changes {
		change := &changes[i]
		changesByPath[change.Path] = change
		if change.Staged != nil {
			c.stagedCount++
		}
		if s == (scope{}) {
			c.files = append(c.files, &fileState{File: change.File, change: change, stagedLines: change.FirstDiffLines})
		}
	}
	for _, diff := range files {
		f := &fileState{File: diff}
		if !c.isReadOnly {
			f.fingerprint = git.ReadFileFingerprint(c.rootDir, f.Path)
			f.linkChange(changesByPath[f.Path])
		}
		c.files = append(c.files, f)
	}
	for _, f := range c.files {
		f.addedCount, f.removedCount = f.CountChanges()
		f.displayedDiff, f.contextLineCount = f.File, patch.ContextLines
		c.addedCount += f.addedCount
		c.removedCount += f.removedCount
	}
}

// applyChangeSet displays changes and restores each file's viewPosition.
func (m *Model) applyChangeSet(changes changeSet) {
	previousFiles, previousFile := map[string]*fileState{}, m.getCurrentFile()
	for _, f := range m.changes.files {
		previousFiles[f.Path] = f
	}
	m.changes, m.fileIndex = changes, max(min(m.fileIndex, len(changes.files)-1), 0)
	if changes.err != nil {
		m.queuedKeys = nil
	}
	for i, f := range changes.files {
		oldState := previousFiles[f.Path]
		if oldState == nil || oldState.view == nil {
			continue
		}
		if oldState == previousFile {
			m.fileIndex = i
		}
		f.viewPosition = oldState.viewPosition
		if reflect.DeepEqual(f.File, oldState.File) {
			f.view, f.displayedDiff, f.isSideBySide = oldState.view, oldState.displayedDiff, oldState.isSideBySide
			continue
		}
		f.isRangeActive = false
		f.restoreCursor(oldState.view, m.ensureView(f), oldState.cursorIndex)
	}
	if previousFile != nil && (m.getCurrentFile() == nil || m.getCurrentFile().view != previousFile.view) {
		m.confirmation = nil // the confirmation refers to lines that are no longer displayed
	}
	m.scrollToCursor()
}

// scope selects the displayed changes. The zero value is the working tree.
type scope struct {
	revision   string
	customName string // the name of an element of Options.Scopes
}

func (s scope) formatName() string {
	if s.revision != "" {
		return "vs " + s.revision
	}
	return cmp.Or(s.customName, "working tree")
}

func (m *Model) listScopes() []scope {
	if m.options.Proposal != nil {
		return []scope{m.scope}
	}
	var scopes []scope
	if !m.isOutsideRepository || len(m.options.Scopes) == 0 {
		scopes = append(scopes, scope{})
	}
	for _, s := range m.options.Scopes {
		scopes = append(scopes, scope{customName: s.Name})
	}
	if m.options.Revision != "" {
		scopes = append(scopes, scope{revision: m.options.Revision})
	}
	return scopes
}

func (m *Model) promptRevision() {
	m.openPrompt(&textPrompt{title: "Compare with a branch, tag or commit", actionLabel: "compare", onSubmit: func(revision string) tea.Cmd {
		m.setInitialScope(revision, "")
		return m.showScope(m.scope)
	}}, m.options.Revision)
}
