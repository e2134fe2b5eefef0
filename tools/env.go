package tools

import (
	"cmp"
	"context"

	"gantry/tools/git"
	"gantry/tools/secret"
	"gantry/tools/shell"
	"gantry/tools/toolcall"
)

// Tree is the directory tree in which tools operate. Agents may share one.
type Tree struct {
	Root            string // the project root: absolute, without symbolic links
	Dir             string // the working directory for commands and relative paths
	ConfiguredCheck string // the check command from the settings; if empty, it is detected from manifests
	// OutputDir stores output that exceeds the result limit. It is outside the
	// project, and reading from it requires no approval.
	OutputDir string
	Shell     *shell.Runner // runs commands and tracks their background jobs
}

// Env is the per-agent state of the tools.
type Env struct {
	*Tree
	// IsSecretPath reports whether search and diff results must exclude the content
	// at an absolute path. It must not be nil, and is called concurrently.
	IsSecretPath func(path string) bool
	// Redactor filters content before a tool pages, truncates, searches or saves it. It may be nil.
	Redactor *secret.Redactor
	// MaxResultBytes is the maximum result size in bytes; 0 means DefaultMaxResultBytes.
	MaxResultBytes int
	// AskQuestion blocks until the user answers. It is nil in a non-interactive session.
	AskQuestion func(ctx context.Context, question string, options []string) (string, error)
	// Subagents are the agents that RunSubagent can run.
	Subagents   []Subagent
	RunSubagent func(ctx context.Context, callID, agentName, task string) toolcall.Result

	readHistory readHistory
	// indexCache caches the paths that git tracks, for listings and searches.
	indexCache git.IndexCache
}

// DefaultMaxResultBytes is the result size limit in bytes for a large context window.
const DefaultMaxResultBytes = 40_000

func (e *Env) getMaxResultBytes() int {
	return min(cmp.Or(e.MaxResultBytes, DefaultMaxResultBytes), DefaultMaxResultBytes)
}
