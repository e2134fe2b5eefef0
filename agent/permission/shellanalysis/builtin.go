package shellanalysis

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// analyzeBuiltin handles the builtins that change shell state or run shell
// code, and reports whether call is one.
func (a *analyzer) analyzeBuiltin(call simpleCommand) (exitStates, bool) {
	args := call.args[1:]
	switch call.args[0].Text {
	case "cd", "pushd":
		return a.analyzeChangeDir(call), true
	case "popd":
		return a.setWorkingDirs(call.shellState, nil).toExitStates(), true
	case "exit":
		call.hasExited = call.hasExited || len(args) < 2
	case "break", "continue", "return", "shift":
	case "eval":
		script := JoinWords(args)
		if !script.IsKnown {
			a.reportOpaqueOperation(call.newNestedScope(), "The text that eval runs is not known before execution.")
			break
		}
		return a.analyzeScript(script.Text, call.newNestedScope()), true
	case "trap":
		if operands := RemoveFlags(args); len(operands) > 1 && operands[0].Text != "-" {
			// The handler runs later, in an unknown working directory.
			trapScope := call.newNestedScope()
			a.analyzeInIsolation(func() {
				a.analyzeChildScript(operands[0], trapScope.withState(a.setWorkingDirs(trapScope.shellState, nil)))
			})
		}
		a.analyzeProgram(call)
	case "command", "builtin":
		return a.analyzeCommandBuiltin(call), true
	case "read":
		return a.analyzeRead(call).toExitStates(), true
	case "set":
		if !setsOnlyOptions(args) {
			a.analyzeProgram(call)
		}
	case "printf":
		if isReadOnlyPrintf(args) {
			return exitStates{}, false
		}
		fallthrough
	case "unset", "mapfile", "readarray", "getopts", "export", "declare", "typeset", "local", "readonly", "let":
		a.analyzeProgram(call)
		return a.clobberVariables(call).toExitStates(), true
	default:
		return exitStates{}, false
	}
	return call.toExitStates(), true
}

func (a *analyzer) analyzeChangeDir(call simpleCommand) exitStates {
	args := call.args[1:]
	if getFirstText(args) == "--" {
		args = args[1:]
	}
	var target Word
	switch _, hasCDPath := call.vars["CDPATH"]; {
	case len(args) == 0 && call.args[0].Text == "cd" && a.Home != "":
		target = NewLiteral(a.Home)
	case len(args) == 1 && !hasCDPath && !hasAnyPrefix(args[0].Text, "-", "+"):
		target = args[0]
	}
	return exitStates{successState: a.setWorkingDirs(call.shellState, a.enterDirectory(target, call)), failureState: call.shellState}
}

// enterDirectory reports access to dir, and returns its possible paths.
func (a *analyzer) enterDirectory(dir Word, call simpleCommand) []string {
	a.reportAccess(dir, AccessList, call.getOrigin(), call.scope)
	var dirs []string
	for _, path := range a.resolvePaths(dir, call.scope) {
		dirs = append(dirs, path.LexicalPath)
		// The shell resolves .. lexically; other programs resolve symlinks first.
		if strings.Contains(dir.Text, "..") && a.ResolveSymlinks(path.LexicalPath) != path.RealPath {
			a.reportAccess(NewLiteral(path.LexicalPath), AccessList, call.getOrigin(), call.scope)
			dirs = append(dirs, path.RealPath)
		}
	}
	if filepath.IsAbs(dir.Text) || len(dirs) <= maxWorkingDirs {
		return dirs
	}
	return nil
}

func (a *analyzer) analyzeCommandBuiltin(call simpleCommand) exitStates {
	programIndex := 1
	for ; programIndex < len(call.args) && call.args[programIndex].IsKnown && call.args[programIndex].IsFlag(); programIndex++ {
		if isOneOf(call.args[programIndex].Text, "-v", "-V") {
			a.reportEffect(call.getOrigin(), ReadOnlyCall{})
			return call.toExitStates()
		}
	}
	if programIndex == len(call.args) {
		return call.toExitStates()
	}
	// The operand may not be a builtin, or an invalid option may prevent the call.
	return a.analyzeCall(call.sliceArgs(programIndex)).mergeStates().mergeState(call.shellState).toExitStates()
}

func (a *analyzer) analyzeRead(call simpleCommand) shellState {
	parsedArguments, ok := optionSpec("-rs -d= -n= -N= -t=").parseArgs(call.args[1:])
	if !ok || slices.ContainsFunc(parsedArguments.operands, func(word Word) bool { return !syntax.ValidName(word.Text) || affectsExecution(word.Text) }) {
		a.analyzeProgram(call)
		return a.clobberVariables(call)
	}
	for _, name := range parsedArguments.operands {
		call.shellState = a.setVariable(call.shellState, name.Text, Word{})
	}
	return call.shellState
}

// setsOnlyOptions reports whether args are only error or trace options of set.
func setsOnlyOptions(args []Word) bool {
	return len(args) > 0 && !slices.ContainsFunc(args, func(word Word) bool {
		isFlagGroup := len(word.Text) > 1 && strings.ContainsAny(word.Text[:1], "-+") && strings.Trim(word.Text[1:], "euxEo") == ""
		return !word.IsKnown || !isFlagGroup && !isOneOf(word.Text, "pipefail", "errexit", "nounset", "xtrace")
	})
}
