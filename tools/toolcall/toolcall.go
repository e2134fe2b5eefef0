// Package toolcall defines the plain data of a tool call, for tools, permissions,
// events and front ends. The JSON names are part of the session format.
package toolcall

import "gantry/tools/patch"

// Effect classifies a call for the permission policy.
type Effect string

// The effects of a call.
const (
	EffectNone     Effect = "inert"    // changes only gantry's own state
	EffectRead     Effect = "read"     // reads Intent.Paths
	EffectWrite    Effect = "write"    // modifies Intent.Paths
	EffectCommand  Effect = "command"  // runs Intent.Command in Intent.Dir
	EffectWeb      Effect = "web"      // fetches Intent.URL
	EffectExternal Effect = "external" // calls an MCP server
)

// Intent describes exactly what a prepared call will do.
type Intent struct {
	Tool   string `json:"tool"`
	Effect Effect `json:"effect"`
	// Target is a one-line label: a relative path, a query or a command.
	Target string `json:"target,omitempty"`
	// Paths are absolute, with symbolic links resolved.
	Paths []string `json:"paths,omitempty"`
	// UnresolvedPath is Paths[0] before symbolic links were resolved, if the two differ.
	UnresolvedPath string `json:"unresolvedPath,omitempty"`
	Command        string `json:"command,omitempty"`
	Dir            string `json:"dir,omitempty"`
	// IsUnsandboxed is true if the model asks to run Command outside the sandbox.
	IsUnsandboxed bool   `json:"unsandboxed,omitempty"`
	URL           string `json:"url,omitempty"`
	// IsReadOnly is true if an MCP server declares that the call modifies nothing.
	IsReadOnly bool `json:"readOnly,omitempty"`
	// Detail is additional text for the approval prompt, such as MCP arguments.
	Detail string      `json:"detail,omitempty"`
	Diff   *patch.File `json:"diff,omitempty"`
}

// MaxTargetBytes limits the part of Intent.Target that comes from the model.
const MaxTargetBytes = 200

// Amendment is the user's modification of a prepared call. If both fields are
// set, Text is the whole file, edited with only the selected hunks applied.
type Amendment struct {
	HunkSelection []bool  `json:"hunks,omitempty"` // for each hunk of Intent.Diff, whether to apply it
	Text          *string `json:"text,omitempty"`  // replaces the command or the new text
}

// Result is the outcome of a call.
type Result struct {
	Text      string `json:"text"` // the output that is sent to the model
	IsFailure bool   `json:"failed,omitempty"`
	// Summary is a short label, such as "exit 1" or "12 matches".
	Summary string      `json:"summary,omitempty"`
	Diff    *patch.File `json:"diff,omitempty"` // the applied change
	Images  []Image     `json:"images,omitempty"`
	// IsPolling is true for a read of a running job, which the repetition detector ignores.
	IsPolling bool `json:"polling,omitempty"`
}

// Image is an encoded image for the model.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}
