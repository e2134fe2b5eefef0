package toolcall

// Metadata contains the static properties of a tool. Other packages consult it
// instead of comparing tool names.
type Metadata struct {
	Name string
	// Effect is the default for a call whose Prepare sets none.
	Effect     Effect
	RuleFamily RuleFamily
	// Verb labels a call in the transcript, such as "Read".
	Verb string
	// ProgressVerb labels a running call, such as "Reading".
	ProgressVerb string
	// ApprovalSubject is the X in "Allow X?", if Effect is not specific enough.
	ApprovalSubject string
	// IsCore is true for the tools that a model with a small context window gets.
	IsCore bool
	// IsParallel is true if calls of the tool cannot affect each other.
	IsParallel bool
	// RunsCheck is true if a call runs the project's check.
	RunsCheck bool
}

// RuleFamily selects the pattern syntax of a tool's permission rules.
type RuleFamily int

// The values of RuleFamily.
const (
	FamilyPlain   RuleFamily = iota // rules take no pattern
	FamilyCommand                   // rules take a command pattern
	FamilyRead                      // rules take a glob of paths to read
	FamilyWrite                     // rules take a glob of paths to write
	FamilyWeb                       // rules take a host name
)

// MCPPrefix starts the name of every tool of an MCP server.
const MCPPrefix = "mcp__"
