package shellanalysis

import "math"

// Span is a half-open range of byte offsets in the script.
type Span = [2]int

// EffectOrigin identifies the part of the script that has an effect.
type EffectOrigin struct {
	Span Span
	// Forms contains the command's representations, from innermost to outermost.
	Forms      []Form
	IsRedirect bool // the shell opens the file, not the program
	InLauncher bool // a launcher such as `uv run` or `npx` starts the command
}

// Form is one representation of a command: alone, or including its wrappers.
type Form struct {
	Words []Word
	// MinLiteralCount is the number of leading words that a wildcard pattern must
	// match literally, so that `timeout *` does not match the wrapped command.
	MinLiteralCount int
}

// exactMatchLiteralCount is the MinLiteralCount of a form that no wildcard may match.
const exactMatchLiteralCount = math.MaxInt32

// Effect is one operation of a script. The types below implement it.
type Effect interface{ isEffect() }

// Invocation is reported for each command, including wrappers and builtins,
// and again for each equivalent form of it.
type Invocation struct {
	Words []Word
	// IsGit marks a git command. Words[2:] may then abbreviate long options, and
	// ImpliedFlags are the flags that they imply, such as --force for +main.
	IsGit        bool
	ImpliedFlags []Word
}

// ReadOnlyCall is a command that writes no file and starts no process.
type ReadOnlyCall struct{}

// ProgramCall is a command that is not known to be read-only.
type ProgramCall struct {
	Name, BaseName    string // Name omits a system directory; BaseName omits any directory and is lowercase
	Hazard            Hazard
	IsUsuallyReadOnly bool // the program is read-only with other arguments
	NeedsHostAccess   bool // the program needs the network, or the host's sockets or processes
	DependsOnInput    bool // the effect depends on standard input or on an unknown argument
	// Targets are the files that the call modifies. Operands are files it may read.
	Targets, Operands []Operand
}

// Operand is an argument with the paths that it may refer to.
type Operand struct {
	Text          string
	Paths         []ResolvedPath // empty if unknown
	LooksLikePath bool
}

// FileAccess is an access to one of Paths, or to an unknown path if it is empty.
type FileAccess struct {
	Access    Access
	Paths     []ResolvedPath
	PathWords []string // the word that names the file, unless it is a glob
}

// Access is a kind of file access.
type Access int

const (
	AccessList Access = iota // reads names and metadata, but no content
	AccessRead
	AccessWrite
)

// TreeRead is a recursive read of Roots, which are real paths, or "" if unknown.
type TreeRead struct {
	FileTree
	Roots []string
}

// GitRead is a read-only git subcommand that runs in one of Dirs.
type GitRead struct {
	Dirs []string
	// Listings has, for each of Dirs, the git arguments that list the files that
	// the command prints. It is empty if FileAccess effects cover those files.
	Listings      [][]string
	PrintsContent bool
	// IsExact is false if an option, a word or the directory cannot be analyzed.
	// Listings then ignore that part, and a ProgramCall is reported next.
	IsExact        bool
	HasUnknownWord bool
}

// ShellOperation is shell syntax that can change what runs or expose a secret.
type ShellOperation struct {
	Description string // one sentence, for display only
	IsOpaque    bool   // the operation could run any command
}

// CriticalErasure is a command that erases a disk (IsDisk), / or the home directory.
type CriticalErasure struct {
	IsDisk        bool
	IsConditional bool // the deletion happens only if a variable is empty
}

// LimitExceeded is the last effect of a script that is too complex to analyze.
type LimitExceeded struct{}

func (Invocation) isEffect()      {}
func (ReadOnlyCall) isEffect()    {}
func (ProgramCall) isEffect()     {}
func (FileAccess) isEffect()      {}
func (TreeRead) isEffect()        {}
func (GitRead) isEffect()         {}
func (ShellOperation) isEffect()  {}
func (CriticalErasure) isEffect() {}
func (LimitExceeded) isEffect()   {}
