package shellanalysis

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxWorkingDirs limits state.dirs. With more, the directory is unknown.
const maxWorkingDirs = 8

// shellState is the immutable abstract state of the shell at one point of a script.
type shellState struct {
	dirs      []string        // possible working directories; empty if unknown
	vars      map[string]Word // the variables that the script has set
	hasExited bool
}

// scope is a state with its position in the script.
type scope struct {
	shellState
	script string // the source text of the syntax nodes
	// outerForms contains the forms of the enclosing commands.
	outerForms []Form
	// span is reported as Origin.Span. In a nested script, it is the outer command.
	span     Span
	isNested bool

	heredocInput *Word     // nil without a heredoc or here-string
	hasInput     bool      // standard input is piped or redirected
	findOutput   *FileTree // the files that find pipes to standard input
}

type exitStates struct{ successState, failureState shellState }

func (s shellState) toExitStates() exitStates { return exitStates{s, s} }
func (e exitStates) mergeStates() shellState  { return e.successState.mergeState(e.failureState) }

func (s scope) withState(nextState shellState) scope {
	s.shellState = nextState
	return s
}

func (s scope) withSpan(node syntax.Node) scope {
	if !s.isNested {
		s.span = s.getSpan(node)
	}
	return s
}

func (s scope) getSpan(node syntax.Node) Span {
	endOffset := min(int(node.End().Offset()), len(s.script))
	return Span{min(int(node.Pos().Offset()), endOffset), endOffset}
}

func (s scope) getSource(node syntax.Node) string {
	nodeSpan := s.getSpan(node)
	return s.script[nodeSpan[0]:nodeSpan[1]]
}

// getShellOrigin returns the origin of shell syntax, which belongs to no program.
func (s scope) getShellOrigin() EffectOrigin {
	return EffectOrigin{Span: s.span, Forms: s.listExactForms()}
}

func (s scope) listExactForms() []Form {
	forms := make([]Form, len(s.outerForms))
	for i, form := range s.outerForms {
		forms[i] = Form{form.Words, exactMatchLiteralCount}
	}
	return forms
}

// mergeState returns the state where the branches s and otherState join.
func (s shellState) mergeState(otherState shellState) shellState {
	switch {
	case s.hasExited:
		return otherState
	case otherState.hasExited:
		return s
	}
	if !slices.Equal(s.dirs, otherState.dirs) {
		dirs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.dirs, otherState.dirs))))
		if len(s.dirs) == 0 || len(otherState.dirs) == 0 || len(dirs) > maxWorkingDirs {
			dirs = nil
		}
		s.dirs = dirs
	}
	if maps.Equal(s.vars, otherState.vars) {
		return s
	}
	vars := make(map[string]Word)
	for _, branchVars := range []map[string]Word{s.vars, otherState.vars} {
		for name, value := range branchVars {
			if s.vars[name] != otherState.vars[name] {
				value = Word{}
			}
			vars[name] = value
		}
	}
	s.vars = vars
	return s
}

// workingDirKey represents the working directory in analyzer.changedNames.
const workingDirKey = "/"

// setVariable returns currentState with name set to value, which may be unknown.
func (a *analyzer) setVariable(currentState shellState, name string, value Word) shellState {
	a.changedNames = append(a.changedNames, name)
	if !value.IsKnown || isShellManagedVariable(name) {
		value = Word{}
	}
	vars := make(map[string]Word, len(currentState.vars)+1)
	maps.Copy(vars, currentState.vars)
	vars[name] = Word{Text: value.Text, IsKnown: value.IsKnown}
	currentState.vars = vars
	a.consumeWorkUnits(len(vars))
	return currentState
}

func (a *analyzer) setWorkingDirs(currentState shellState, dirs []string) shellState {
	a.changedNames = append(a.changedNames, workingDirKey)
	currentState.dirs = dirs
	return currentState
}

// invalidateNames marks names as unknown, and reports whether any was known.
func (a *analyzer) invalidateNames(currentState shellState, names []string) (shellState, bool) {
	wasKnown := false
	for _, name := range names {
		if value, isSet := currentState.vars[name]; name == workingDirKey && len(currentState.dirs) > 0 {
			currentState, wasKnown = a.setWorkingDirs(currentState, nil), true
		} else if name != workingDirKey && (!isSet || value.IsKnown) {
			currentState, wasKnown = a.setVariable(currentState, name, Word{}), true
		}
	}
	return currentState, wasKnown
}

func (a *analyzer) invalidateVariables(currentState shellState) shellState {
	currentState, _ = a.invalidateNames(currentState, slices.Sorted(maps.Keys(currentState.vars)))
	return currentState
}
