// Package tools implements the tools that a model can call, one file for each.
//
// Prepare has no side effects and returns the intent that the permission policy
// evaluates; Run applies exactly that intent. Tools return data, never styled text.
package tools

import (
	"context"
	"encoding/json"
	"errors"

	"gantry/tools/toolcall"
)

// Tool is a function that a model can call.
type Tool struct {
	toolcall.Metadata
	Description string
	// Schema returns the JSON Schema of the arguments, the same bytes every time.
	Schema func() json.RawMessage
	// Prepare validates args and determines what the call would do.
	Prepare func(ctx context.Context, env *Env, args json.RawMessage) (*Action, error)
	// Configure, if set, adapts a copy of the tool to env before a turn, and
	// reports whether to offer it.
	Configure func(tool *Tool, env *Env) bool
}

// Action is a prepared call.
type Action struct {
	Intent toolcall.Intent
	// EditableText is the command or the new text, which Amend can replace.
	EditableText string
	// OriginalText is the file content that Intent.Diff applies to.
	OriginalText string
	// Amend returns a new action with the user's modification, whose result tells
	// the model what was applied. Amend is nil if the action cannot be modified.
	Amend func(toolcall.Amendment) (*Action, error)
	// Run executes the intent. When ctx is canceled, it returns the partial
	// result immediately. An error becomes a failed result.
	Run func(ctx context.Context, options RunOptions) (toolcall.Result, error)
}

// RunOptions configure one execution of an Action.
type RunOptions struct {
	CallID          string
	RequiresSandbox bool              // if true, a command must run sandboxed or fail
	OnOutput        func(text string) // receives output as it is produced; is never nil and must not block
	// OnJobStart, if set, is called if the call leaves a job running. The channel
	// is closed when that job has exited.
	OnJobStart func(done <-chan struct{})
}

// ErrStale is returned by Run if a file changed after Prepare. Nothing was
// written, and the caller must prepare the call again.
var ErrStale = errors.New("the file changed after the call was prepared")

// FileExcerptError is a Prepare error with an excerpt of the file at Path. No read is
// approved yet, so the caller forwards Excerpt only if the model may read Path.
type FileExcerptError struct {
	Path    string
	Message string
	Excerpt string
	// SafeMessage, if set, replaces Message if Path's content must not be revealed.
	SafeMessage string
}

func (e *FileExcerptError) Error() string { return e.Message }
