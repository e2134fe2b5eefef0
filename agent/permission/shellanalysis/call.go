package shellanalysis

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simpleCommand is a program or builtin with its expanded arguments.
type simpleCommand struct {
	scope
	args []Word // never empty; args[0] is the program
	// canonicalArgs is args without git's global options, or nil.
	canonicalArgs []Word
	// isExternal is true if another program, not the shell, starts the command, so
	// that args[0] is never a builtin or function.
	isExternal bool
}

func (c simpleCommand) listForms() []Form {
	forms := make([]Form, 0, len(c.outerForms)+2)
	if c.canonicalArgs != nil {
		forms = append(forms, Form{Words: c.canonicalArgs})
	}
	return append(append(forms, Form{Words: c.args}), c.outerForms...)
}

func (c simpleCommand) getOrigin() EffectOrigin {
	return EffectOrigin{Span: c.span, Forms: c.listForms()}
}

// getBaseName returns the program's lowercase base name, for matching hazards.
func (c simpleCommand) getBaseName() string { return strings.ToLower(path.Base(c.args[0].Text)) }

// getProgramName returns TrimSystemDir(args[0]), for matching safe programs.
func (c simpleCommand) getProgramName() string { return TrimSystemDir(c.args[0].Text) }

// sliceArgs returns the nested command that starts at c.args[i].
func (c simpleCommand) sliceArgs(i int) simpleCommand {
	outerForms := make([]Form, 0, len(c.outerForms)+1)
	outerForms = append(outerForms, Form{c.args, i + 1})
	for _, form := range c.outerForms {
		outerForms = append(outerForms, Form{form.Words, min(max(form.MinLiteralCount, 1)+i, exactMatchLiteralCount)})
	}
	c.outerForms, c.args, c.canonicalArgs = outerForms, c.args[i:], nil
	return c
}

// newNestedScope returns the scope of a script or command contained in c.args.
func (c simpleCommand) newNestedScope() scope {
	nestedScope := c.scope
	nestedScope.outerForms, nestedScope.isNested = c.listForms(), true
	nestedScope.outerForms = nestedScope.listExactForms()
	return nestedScope
}

func (a *analyzer) analyzeCallExpr(cmd *syntax.CallExpr, scope scope) exitStates {
	args := a.expandWords(cmd.Args, scope)
	if len(args) == 0 {
		for _, assign := range cmd.Assigns {
			assignment := a.expandAssignment(assign, scope)
			scope.shellState = a.applyAssignment(simpleCommand{scope: scope.withSpan(assign), args: []Word{assignment}}, assignment, false)
		}
		return scope.toExitStates()
	}
	if len(cmd.Assigns) == 0 {
		return a.analyzeCall(simpleCommand{scope: scope, args: args})
	}
	return a.analyzeAssignmentPrefix(simpleCommand{scope: scope, args: append(a.expandAssignments(cmd.Assigns, scope), args...)}, len(cmd.Assigns))
}

// analyzeCall analyzes call and, recursively, the commands that it runs.
func (a *analyzer) analyzeCall(call simpleCommand) exitStates {
	a.nestingDepth++
	defer func() { a.nestingDepth-- }()
	if !a.consumeWorkUnits(1 + len(call.args)/8) {
		return call.toExitStates()
	}
	if program := call.args[0]; !program.IsKnown || program.glob != "" {
		a.reportOpaqueOperation(call.newNestedScope(), "The program that it runs is not known before execution.")
		return call.toExitStates()
	}
	a.reportInvocation(call)
	if !call.isExternal {
		if functions := a.functionsByName[call.args[0].Text]; functions != nil {
			return a.analyzeFunctionCall(functions, call).toExitStates()
		}
		if resultStates, ok := a.analyzeBuiltin(call); ok {
			return resultStates
		}
	}
	a.analyzeExecutable(call)
	return call.toExitStates()
}

// analyzeFunctionCall analyzes call as each of functions, and also as a program
// or builtin, because the function definition may not have been executed.
func (a *analyzer) analyzeFunctionCall(functions []*shellFunction, call simpleCommand) shellState {
	a.analyzeExecutable(call)
	if resultStates, ok := a.analyzeBuiltin(call); ok {
		call.shellState = call.mergeState(resultStates.mergeStates())
	}
	for _, function := range functions {
		call.shellState = a.analyzeFunctionBody(function, call.shellState)
	}
	return call.shellState
}

// analyzeProgram analyzes call without the commands nested in it.
func (a *analyzer) analyzeProgram(call simpleCommand) {
	if call.getBaseName() == "git" {
		a.analyzeGit(call)
	} else if !a.analyzeReadOnlyProgram(call) {
		a.reportProgram(call, findHazard(call), needsHostAccess(call))
	}
}

// reportProgram reports a call that is not known to be read-only.
func (a *analyzer) reportProgram(call simpleCommand, hazard Hazard, needsHostAccess bool) {
	a.detectCriticalErasure(call)
	if a.SkipPaths {
		return
	}
	effect := ProgramCall{Name: call.getProgramName(), BaseName: call.getBaseName(), Hazard: hazard, NeedsHostAccess: needsHostAccess}
	_, isReadOnly := lookupReadOnlyProgram(effect.Name)
	effect.IsUsuallyReadOnly = isReadOnly || effect.Name == "find"
	effect.DependsOnInput = call.hasInput && readsCodeFromInput(call) || hazard.PathWords != nil && !areWordsExpressible(call.args)
	effect.Targets, effect.Operands = a.resolveOperands(call)
	a.reportEffect(call.getOrigin(), effect)
}

// reportInvocation reports call, and the script or module that it interprets.
func (a *analyzer) reportInvocation(call simpleCommand) {
	if a.SkipInvocations {
		return
	}
	a.reportEffect(call.getOrigin(), Invocation{Words: call.args})
	if !isInterpreter(call.getBaseName()) && !isOneOf(call.getBaseName(), "source", ".") {
		return
	}
	index := 1 + slices.IndexFunc(call.args[1:], func(word Word) bool { return !word.IsFlag() })
	if script := call.args[index]; index > 0 && script.IsKnown && !strings.ContainsAny(script.Text, " \t\n") {
		if !strings.Contains(script.Text, "/") {
			script.Text = "./" + script.Text
		}
		a.reportEffect(call.getOrigin(), Invocation{Words: append([]Word{script}, call.args[index+1:]...)})
	}
}

func readsCodeFromInput(call simpleCommand) bool {
	if isOneOf(call.getBaseName(), "psql", "mysql", "sqlite3", "ssh", "ed", "ex", "patch") {
		return true
	}
	operands := RemoveFlags(call.args[1:])
	return isInterpreter(path.Base(call.args[0].Text)) && (len(operands) == 0 || isOneOf(operands[0].Text, "-", "/dev/stdin"))
}

// TrimSystemDir strips a system directory from a program path, but not "./".
func TrimSystemDir(text string) string {
	dir, name := path.Split(text)
	if isOneOf(dir, "/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/", "/usr/local/bin/", "/opt/homebrew/bin/") {
		return name
	}
	return text
}
