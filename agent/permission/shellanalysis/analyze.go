// Package shellanalysis parses a bash script and reports, without executing it,
// the programs that it runs and the files that it reads and writes. It reports
// what it cannot determine as unknown or opaque, and makes no decision.
package shellanalysis

import (
	"iter"

	"mvdan.cc/sh/v3/syntax"

	"gantry/tools/textfmt"
)

const (
	// MaxScriptBytes is the length limit that callers must enforce on a script.
	MaxScriptBytes  = 256 << 10
	maxNestingDepth = 64      // maximum nesting depth of commands
	maxWorkUnits    = 400_000 // limit on analyzer.usedWorkUnits, approximately the number of words processed
	maxLoopValues   = 256     // a for loop with more values than this gets an unknown loop variable
)

// Config contains the environment of a script, and the effects to omit.
type Config struct {
	FileSystem
	Dir, RepositoryRoot, Home string // absolute paths

	SkipInvocations bool
	// SkipIndirectReads omits TreeRead and GitRead.Listings.
	SkipIndirectReads bool
	// SkipPaths omits ProgramCall, GitRead and the FileAccess of each path.
	SkipPaths bool
}

type analyzer struct {
	Config
	yield     func(EffectOrigin, Effect) bool
	isStopped bool
	isPattern bool // the input is a rule pattern, so an unquoted * expands to Wildcard

	usedWorkUnits, nestingDepth, launcherDepth int

	changedNames    []string // names of the assigned variables, in order; workingDirKey for a directory change
	functionsByName map[string][]*shellFunction
}

// Analyze iterates over the effects of script in source order. It may report an
// effect more than once, and accesses the file system only to resolve paths.
func Analyze(script string, config Config) iter.Seq2[EffectOrigin, Effect] {
	return func(yield func(EffectOrigin, Effect) bool) {
		a := analyzer{Config: config, yield: yield, functionsByName: map[string][]*shellFunction{}}
		a.analyzeScript(script, scope{dirs: []string{config.Dir}, span: Span{0, len(script)}})
	}
}

// ParsePattern returns the words of a simple command, with Wildcard for each
// unquoted *. It returns nil if text is compound or has an inexpressible word.
func ParsePattern(text string) []Word {
	statements, err := parseScript(text)
	if err != nil || len(statements) != 1 || hasAmbiguousCharacter(text) {
		return nil
	}
	a := analyzer{Home: "~", isPattern: true, yield: func(EffectOrigin, Effect) bool { return true }}
	if words := a.expandSimpleCommand(statements[0], scope{script: text}); areWordsExpressible(words) {
		return words
	}
	return nil
}

// expandSimpleCommand returns the words of stmt, or nil if it is compound.
func (a *analyzer) expandSimpleCommand(stmt *syntax.Stmt, scope scope) []Word {
	if stmt == nil || len(stmt.Redirs) > 0 || stmt.Background || stmt.Negated {
		return nil
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return append(a.expandAssignments(cmd.Assigns, scope), a.expandWords(cmd.Args, scope)...)
	case *syntax.DeclClause:
		return a.expandDeclaration(cmd, scope)
	case *syntax.TimeClause:
		return a.expandSimpleCommand(cmd.Stmt, scope)
	}
	return nil
}

func (a *analyzer) reportEffect(origin EffectOrigin, effect Effect) {
	origin.InLauncher = a.launcherDepth > 0
	a.isStopped = a.isStopped || !a.yield(origin, effect)
}

// reportOpaqueOperation reports a construct that could run any command.
func (a *analyzer) reportOpaqueOperation(scope scope, description string) {
	a.reportEffect(scope.getShellOrigin(), ShellOperation{Description: description, IsOpaque: true})
}

func (a *analyzer) reportShellOperation(scope scope, description string) {
	a.reportEffect(scope.getShellOrigin(), ShellOperation{Description: description})
}

// consumeWorkUnits adds workUnits to a.usedWorkUnits, and reports whether to continue.
func (a *analyzer) consumeWorkUnits(workUnits int) bool {
	a.usedWorkUnits += workUnits
	if a.usedWorkUnits > maxWorkUnits || a.nestingDepth > maxNestingDepth {
		a.reportEffect(EffectOrigin{}, LimitExceeded{})
		a.isStopped = true
	}
	return !a.isStopped
}

func abbreviateText(text string) string { return textfmt.TruncateToFirstLine(text, 80) }
