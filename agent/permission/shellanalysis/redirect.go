package shellanalysis

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// analyzeRedirect returns scope with the standard input that redirect provides.
func (a *analyzer) analyzeRedirect(redirect *syntax.Redirect, scope scope) scope {
	redirectScope := scope.withSpan(redirect)
	isInput := strings.HasPrefix(redirect.Op.String(), "<")
	// A file opened for reading on descriptor 1 is writable through /dev/stdout.
	if redirect.N != nil && (redirect.N.Value[0] == '{' || isInput && redirect.N.Value != "0") || redirect.Op == syntax.DplOut && strings.HasPrefix(redirect.Word.Lit(), "0") {
		a.reportShellOperation(redirectScope, "It redirects the shell's file descriptors.")
	}
	var heredocInput *Word
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		heredocInput = new(a.expandHeredoc(redirect, scope))
	case syntax.WordHdoc:
		heredocInput = new(a.expandValue(redirect.Word, scope))
	case syntax.RdrIn:
		a.reportRedirectTarget(redirect, AccessRead, redirectScope)
	case syntax.DplIn, syntax.DplOut:
		if target := redirect.Word.Lit(); target == "" || strings.Trim(target, "0123456789-") != "" {
			a.reportRedirectTarget(redirect, AccessWrite, redirectScope)
		}
	case syntax.RdrInOut:
		a.reportRedirectTarget(redirect, AccessRead, redirectScope)
		a.reportRedirectTarget(redirect, AccessWrite, redirectScope)
	default:
		a.reportRedirectTarget(redirect, AccessWrite, redirectScope)
	}
	if redirect.N == nil && isInput || redirect.N != nil && redirect.N.Value == "0" {
		// With /dev/null as input, rg searches the directory as if it had no input.
		scope.heredocInput, scope.hasInput, scope.findOutput = heredocInput, redirect.Op != syntax.RdrIn || !strings.Contains(scope.getSource(redirect.Word), "/dev/null"), nil
	}
	return scope
}

func (a *analyzer) reportRedirectTarget(redirect *syntax.Redirect, access Access, scope scope) {
	for _, target := range a.expandWords([]*syntax.Word{redirect.Word}, scope) {
		if access == AccessWrite {
			a.detectDiskOverwrite([]Word{target}, scope)
		}
		a.reportAccess(target, access, EffectOrigin{Span: scope.span, Forms: scope.listExactForms(), IsRedirect: true}, scope)
	}
}

func (a *analyzer) expandHeredoc(redirect *syntax.Redirect, scope scope) Word {
	if redirect.Hdoc == nil {
		return NewLiteral("")
	}
	isQuoted := strings.ContainsAny(scope.getSource(redirect.Word), `'"\`)
	var text strings.Builder
	isKnown := true
	for _, part := range redirect.Hdoc.Parts {
		switch literal, ok := part.(*syntax.Lit); {
		case ok && isQuoted:
			text.WriteString(literal.Value)
		case ok:
			text.WriteString(removeEscapes(literal.Value, "$`\\"))
		default:
			value := a.expandValue(&syntax.Word{Parts: []syntax.WordPart{part}}, scope)
			isKnown = isKnown && value.IsKnown && a.consumeWorkUnits(len(value.Text)/16)
			if isKnown {
				text.WriteString(value.Text)
			}
		}
	}
	return Word{Text: text.String(), IsKnown: isKnown}
}
