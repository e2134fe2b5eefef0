package team

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"gantry/agent/event"
	"gantry/config"
)

// stateVersion is the format version of run.json and of setupArtifacts.
const stateVersion = 1

// runState is the content of run.json. A commit is stored here before a branch
// moves to it, so after a crash the branch shows whether the move happened.
type runState struct {
	Version int             `json:"version"`
	ID      string          `json:"id"`
	Goal    string          `json:"goal,omitempty"`
	Phase   event.TeamPhase `json:"phase"`
	// WorkerCount, Mode and ShouldAutoApprove are the options of the last invocation.
	WorkerCount       int         `json:"workers"`
	Mode              config.Mode `json:"mode"`
	ShouldAutoApprove bool        `json:"yes,omitempty"`
	// PlanName is the plan's path in the project.
	PlanName string `json:"planName"`
	Plan     Plan   `json:"plan"`
	Comments string `json:"comments,omitempty"` // the user's comments on the draft

	// BaseCommit is HEAD at the start of the run; empty in a new repository.
	BaseCommit string `json:"base,omitempty"`
	// UserBranch is the branch to land on; empty for a detached HEAD.
	UserBranch        string       `json:"branch,omitempty"`
	IntegrationBranch string       `json:"trunk,omitempty"`
	ScaffoldCommit    string       `json:"scaffold,omitempty"`
	LastCheck         checkResult  `json:"verdict,omitzero"` // latest check result of the integration branch
	Tasks             []*taskState `json:"jobs,omitempty"`
}

// taskState is the persistent and runtime state of a task.
type taskState struct {
	event.TaskProgress
	GrantedPaths []string `json:"granted,omitempty"` // paths that the request_file tool granted
	Note         string   `json:"note,omitempty"`    // the user's message for the next worker
	// RequiresPassingCheck rejects a merge even for preexisting failures.
	RequiresPassingCheck bool `json:"whole,omitempty"`
	// IsSubmitted means that the agent has finished and only the merge remains.
	IsSubmitted  bool     `json:"submitted,omitempty"`
	Conflicts    []string `json:"conflicts,omitempty"` // files written with conflict markers
	BranchCommit string   `json:"work,omitempty"`      // tip of the task's branch when it was merged
	MergedCommit string   `json:"commit,omitempty"`    // the task's commit on the integration branch

	writtenPaths []string      // paths that the current worker's file tools wrote
	worker       *worker       // nil unless the task is active
	stopOutcome  event.Outcome // the outcome of the turn that failed the task
}

func newTaskState(task Task) *taskState {
	return &taskState{Name: task.Name, Description: task.Description, OwnedPatterns: task.OwnedPatterns, Dependencies: task.Dependencies, Stage: event.TaskWaiting}
}

func (t *taskState) ownsPath(name string) bool {
	return matchAnyPattern(t.OwnedPatterns, name) || matchAnyPattern(t.GrantedPaths, name)
}

func (t *taskState) listOwnedPatterns() []string {
	return slices.Concat(t.OwnedPatterns, t.GrantedPaths)
}

// readVersionedJSON returns an error unless the file's version is stateVersion.
func readVersionedJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version != stateVersion {
		return value, fmt.Errorf("%s has format %d, but this gantry version reads format %d; use the version that wrote it", path, header.Version, stateVersion)
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s is corrupt: %w", path, err)
	}
	return value, nil
}

// writeJSONFile replaces path atomically.
func writeJSONFile[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return config.WriteFileAtomic(path, data, 0o600)
}
