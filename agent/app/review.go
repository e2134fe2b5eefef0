package app

import (
	"context"
	"path/filepath"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/tools/snapshot"
)

// The methods in this file serve the review screen, and may run during a task.

// ListLastTurnChanges returns the file changes of the conversation's last turn,
// or of the project's last turn if the conversation has none.
func (s *Session) ListLastTurnChanges(ctx context.Context) ([]patch.File, error) {
	s.mu.Lock()
	selection := s.selectLastTurn()
	s.mu.Unlock()
	return s.getRuntime().Snapshots.ListChanges(ctx, selection)
}

// ListChanges returns the file changes of turnIDs or, if there are none, of the whole conversation.
func (s *Session) ListChanges(ctx context.Context, turnIDs ...string) ([]patch.File, error) {
	selection := snapshot.Selection{TurnIDs: turnIDs}
	if len(turnIDs) == 0 {
		s.mu.Lock()
		selection = s.selectTurnsSince("")
		s.mu.Unlock()
	}
	return s.getRuntime().Snapshots.ListChanges(ctx, selection)
}

// RecordManualEdit runs modifyFiles, which changes paths, so that `gantry undo --revert` can reverse it.
func (s *Session) RecordManualEdit(ctx context.Context, label string, paths []string, modifyFiles func() error) error {
	_, err := s.getRuntime().Snapshots.RecordEdit(ctx, snapshot.Turn{ID: event.NewID(), Label: label, Manual: true}, paths, modifyFiles)
	return err
}

// OpenModel opens the model if SessionOptions.ShouldDeferModel postponed that.
func (s *Session) OpenModel() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ensureModel()
}

// DraftCommitMessage asks the model to describe stagedDiff, and adds the cost to the conversation.
func (s *Session) DraftCommitMessage(ctx context.Context, stagedDiff string) (string, error) {
	s.mu.Lock()
	err := s.ensureModel()
	runtime, model, activeAgent := s.runtime, s.model, s.agent
	s.mu.Unlock()
	if err != nil {
		return "", err
	}
	text, usage, err := runtime.DraftCommitMessage(ctx, model, stagedDiff)
	activeAgent.RecordUsage(usage)
	return text, err
}

// IsSecretPath reports whether the model must not see the file at path, which is relative to the project root.
func (s *Session) IsSecretPath(path string) bool {
	runtime := s.getRuntime()
	return runtime.IsSecretPath(filepath.Join(runtime.Tree.Root, path))
}

// ListAPIKeyVariables returns the environment variables that no child process may inherit.
func (s *Session) ListAPIKeyVariables() []string { return s.getRuntime().ListAPIKeyVariables() }

// RelativePath formats an absolute path for display.
func (s *Session) RelativePath(path string) string { return s.getRuntime().Tree.RelativePath(path) }

func (s *Session) getRuntime() *agent.Runtime {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runtime
}
