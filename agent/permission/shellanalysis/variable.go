package shellanalysis

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// analyzeAssignmentPrefix analyzes a call that starts with NAME=value words.
func (a *analyzer) analyzeAssignmentPrefix(call simpleCommand, assignmentCount int) exitStates {
	for i, assignment := range call.args[:assignmentCount] {
		name := assignment.getAssignedName()
		isReadDelimiter := name == "IFS" && assignmentCount < len(call.args) && call.args[assignmentCount].Text == "read"
		if !isSafeVariable(name) && !isReadDelimiter && (!strings.HasSuffix(name, "PAGER") || assignment != NewLiteral(name+"=cat")) {
			origin := EffectOrigin{Span: call.span, Forms: call.sliceArgs(i).outerForms}
			a.reportEffect(origin, ShellOperation{Description: describeAssignment(name)})
		}
		if !isReadDelimiter {
			call.shellState = a.setVariable(call.shellState, name, Word{})
		}
	}
	if assignmentCount == len(call.args) {
		return call.toExitStates()
	}
	a.reportInvocation(call)
	return a.analyzeCall(call.sliceArgs(assignmentCount))
}

func describeAssignment(name string) string {
	return "Setting " + abbreviateText(name) + " can change what runs."
}

func (a *analyzer) expandAssignments(assigns []*syntax.Assign, scope scope) []Word {
	words := make([]Word, len(assigns))
	for i, assign := range assigns {
		words[i] = a.expandAssignment(assign, scope)
		if assign.Name != nil && i+1 < len(assigns) && !a.isPattern {
			scope.shellState = a.setVariable(scope.shellState, assign.Name.Value, Word{}) // the next value may reference this variable
		}
	}
	return words
}

// expandAssignment returns NAME=value as one word.
func (a *analyzer) expandAssignment(assign *syntax.Assign, scope scope) Word {
	word := a.expandValue(assign.Value, scope)
	switch {
	case assign.Name == nil:
		return word
	case assign.Naked && assign.Index == nil:
		return NewLiteral(assign.Name.Value)
	}
	if assign.Index != nil {
		a.analyzeArithmetic(assign.Index, scope)
	}
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			a.analyzeArithmetic(element.Index, scope)
			a.expandValue(element.Value, scope)
		}
	}
	if assign.Append || assign.Index != nil || assign.Array != nil {
		word = Word{Text: unknownMarker}
	}
	word.Text = assign.Name.Value + "=" + word.Text
	if word.Source != "" {
		word.Source = assign.Name.Value + "=" + word.Source
	}
	return word
}

// applyAssignment returns the state after a persistent assignment by call.
func (a *analyzer) applyAssignment(call simpleCommand, assignment Word, isExported bool) shellState {
	name, value, hasValue := strings.Cut(assignment.Text, "=")
	if (isExported || affectsExecution(name)) && !isSafeVariable(name) {
		origin := call.getOrigin()
		origin.Forms[0].MinLiteralCount = len(call.args)
		a.reportEffect(origin, ShellOperation{Description: describeAssignment(name)})
	}
	return a.setVariable(call.shellState, name, Word{Text: value, IsKnown: assignment.IsKnown && hasValue})
}

func (a *analyzer) expandDeclaration(decl *syntax.DeclClause, scope scope) []Word {
	words := append(a.expandAssignments(decl.Assigns, scope), NewLiteral(decl.Variant.Value))
	for _, arg := range decl.Args {
		words = append(words, a.expandAssignment(arg, scope))
	}
	return words
}

// analyzeDeclaration analyzes export, local, declare and similar builtins.
func (a *analyzer) analyzeDeclaration(decl *syntax.DeclClause, scope scope) shellState {
	call := simpleCommand{scope: scope, args: a.expandDeclaration(decl, scope)}
	a.reportInvocation(call)
	variant := decl.Variant.Value
	// An option or a computed name lets the builtin create a nameref or run code.
	if !isOneOf(variant, "export", "local") || len(decl.Assigns) > 0 || len(decl.Args) == 0 ||
		slices.ContainsFunc(decl.Args, func(arg *syntax.Assign) bool { return arg.Name == nil }) {
		a.analyzeProgram(call)
		return a.clobberVariables(call)
	}
	for _, assignment := range call.args[1:] {
		assignment.IsKnown = assignment.IsKnown && variant == "export" // the value of a local is unknown, since local fails outside a function
		call.shellState = a.applyAssignment(call, assignment, variant == "export")
	}
	return call.shellState
}

// clobberVariables invalidates all variables after a builtin that may set any.
func (a *analyzer) clobberVariables(call simpleCommand) shellState {
	clobberedState := a.invalidateVariables(call.shellState)
	for _, arg := range call.args[1:] {
		if name, _, _ := strings.Cut(arg.Text, "="); syntax.ValidName(name) {
			clobberedState = a.setVariable(clobberedState, name, Word{})
		}
	}
	return clobberedState
}

func isShellManagedVariable(name string) bool {
	return strings.HasPrefix(name, "BASH") || isOneOf(name, "_", "PWD", "OLDPWD", "REPLY", "OPTARG", "OPTIND", "MAPFILE", "DIRSTACK",
		"RANDOM", "SRANDOM", "SECONDS", "LINENO", "FUNCNAME", "PIPESTATUS", "HISTCMD", "UID", "EUID", "PPID", "GROUPS")
}

// isSafeVariable reports whether name cannot make a program run other code.
func isSafeVariable(name string) bool {
	return strings.HasPrefix(name, "LC_") || name == strings.ToLower(name) && !affectsExecution(name) || isOneOf(name,
		"CI", "LANG", "LANGUAGE", "TZ", "TERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE",
		"DEBUG", "VERBOSE", "LOG_LEVEL", "PORT", "NODE_ENV", "RAILS_ENV", "RACK_ENV", "MIX_ENV", "APP_ENV",
		"GOOS", "GOARCH", "GOMAXPROCS", "GOGC", "GOTRACEBACK", "GODEBUG", "GOEXPERIMENT", "GO111MODULE", "CGO_ENABLED",
		"RUST_BACKTRACE", "RUST_LOG", "RUST_TEST_THREADS", "CARGO_TERM_COLOR",
		"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8", "PYTHONIOENCODING")
}

// affectsExecution reports whether setting name has an effect without export,
// because the shell reads it or it is probably exported already.
func affectsExecution(name string) bool {
	upperName := strings.ToUpper(name)
	if strings.HasSuffix(upperName, "_PROXY") || strings.HasPrefix(upperName, "NPM_CONFIG") {
		return true
	}
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return hasAnyPrefix(name, "LD_", "DYLD_", "GIT_", "BASH", "XDG_", "SSH_", "PYTHON", "NODE_", "PERL", "RUBY", "RUST", "CARGO_", "GO", "LESS", "RIPGREP_") ||
		slices.ContainsFunc([]string{"PATH", "HOME", "FLAGS", "OPTIONS", "OPTS", "PAGER", "EDITOR", "IGNORE", "ASKPASS"}, hasSuffix) ||
		isOneOf(name, "IFS", "ENV", "PS4", "SHELL", "PROMPT_COMMAND", "POSIXLY_CORRECT", "VISUAL", "CC", "CXX", "TMPDIR", "VIRTUAL_ENV",
			"RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS") // the shell evaluates values assigned to these five variables as arithmetic
}
