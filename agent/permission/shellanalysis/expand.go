package shellanalysis

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"gantry/tools/fspath"
	"gantry/tools/secret"
)

// expansion is a word before pathname expansion.
type expansion struct {
	Word
	pattern   string // the glob pattern; empty unless the word has a wildcard
	hasQuotes bool
}

type wordSegment struct {
	text       string
	isUnquoted bool // if true, *, ? and [ in text are wildcards
}

type wordExpander struct {
	*analyzer
	scope           scope
	splitsFields    bool
	segments        []wordSegment
	hasQuotes       bool
	isUnknown       bool // the value is not known before the script runs
	usesEnvironment bool // the value depends on an inherited environment variable
}

func (a *analyzer) expandWord(node *syntax.Word, scope scope, splitsFields bool) expansion {
	if text := node.Lit(); text != "" && !strings.ContainsAny(text, `\~*?[`) {
		return expansion{Word: NewLiteral(text)}
	}
	expander := wordExpander{analyzer: a, scope: scope, splitsFields: splitsFields}
	for i, part := range node.Parts {
		if literal, ok := part.(*syntax.Lit); ok && i == 0 {
			expander.appendUnquotedText(expander.expandTilde(literal.Value, len(node.Parts) == 1))
		} else {
			expander.expandPart(part, false)
		}
	}
	var text, pattern strings.Builder
	hasWildcard := splitsFields && slices.ContainsFunc(expander.segments, func(segment wordSegment) bool { return segment.isUnquoted && strings.ContainsAny(segment.text, "*?[") })
	for _, segment := range expander.segments {
		switch {
		case text.Len()+len(segment.text) > maxWordBytes:
			expander.isUnknown = true
			continue
		case segment.isUnquoted && a.isPattern:
			segment.text = strings.ReplaceAll(segment.text, "*", Wildcard)
		case hasWildcard && segment.isUnquoted:
			pattern.WriteString(segment.text)
		case hasWildcard:
			pattern.WriteString(fspath.EscapeGlob(segment.text))
		}
		text.WriteString(segment.text)
	}
	a.consumeWorkUnits(text.Len() / 256)
	wordExpansion := expansion{Word: Word{Text: text.String(), IsKnown: !expander.isUnknown && !expander.usesEnvironment}, pattern: pattern.String(), hasQuotes: expander.hasQuotes}
	if expander.usesEnvironment && !expander.isUnknown && !hasWildcard {
		wordExpansion.Source = scope.getSource(node)
	}
	return wordExpansion
}

// expandTilde expands a leading ~, also after NAME=, and returns the remainder.
func (e *wordExpander) expandTilde(text string, isWholeWord bool) string {
	if name, value, ok := strings.Cut(text, "=~"); ok && syntax.ValidName(name) {
		e.segments = append(e.segments, wordSegment{text: name + "="})
		text = "~" + value
	}
	switch {
	case text == "~" && isWholeWord, strings.HasPrefix(text, "~/"):
		e.expandVariable("HOME", true)
	case strings.HasPrefix(text, "~"):
		e.appendUnknownSegment()
	default:
		return text
	}
	return text[1:]
}

func (e *wordExpander) appendUnknownSegment() {
	e.isUnknown = true
	e.segments = append(e.segments, wordSegment{text: unknownMarker})
}

func (e *wordExpander) appendUnquotedText(text string) {
	for {
		literalText, escapedText, _ := strings.Cut(text, `\`)
		if escapedText == "" {
			e.segments = append(e.segments, wordSegment{text: literalText, isUnquoted: true}, wordSegment{text: text[len(literalText):]})
			return
		}
		e.segments = append(e.segments, wordSegment{text: literalText, isUnquoted: true}, wordSegment{text: escapedText[:1]})
		text = escapedText[1:]
	}
}

func (e *wordExpander) expandPart(part syntax.WordPart, isQuoted bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		if isQuoted {
			e.segments = append(e.segments, wordSegment{text: removeEscapes(part.Value, "$`\"\\")})
		} else {
			e.appendUnquotedText(part.Value)
		}
	case *syntax.SglQuoted:
		text := part.Value
		if part.Dollar {
			text, _ = expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}}) // cannot fail for a quoted string
		}
		e.segments, e.hasQuotes = append(e.segments, wordSegment{text: text}), true
	case *syntax.DblQuoted:
		e.hasQuotes = true
		for _, innerPart := range part.Parts {
			e.expandPart(innerPart, true)
		}
	case *syntax.ParamExp:
		e.expandParameter(part, isQuoted)
	case *syntax.CmdSubst:
		e.analyzeSubshell(part.Stmts, e.scope)
		if _, isRedefined := e.functionsByName["pwd"]; !isRedefined && !e.isPattern && isOneOf(e.scope.getSource(part), "$(pwd)", "`pwd`") && len(e.scope.dirs) == 1 {
			e.appendValue(NewLiteral(e.scope.dirs[0]), isQuoted)
		} else {
			e.appendUnknownSegment()
		}
	case *syntax.ProcSubst:
		e.analyzeSubshell(part.Stmts, e.scope)
		e.segments = append(e.segments, wordSegment{text: "/dev/fd/63"})
		e.isUnknown = e.isUnknown || e.isPattern
	case *syntax.ArithmExp:
		e.analyzeArithmetic(part, e.scope)
		e.appendUnknownSegment()
	default:
		e.reportOpaqueOperation(e.scope.withSpan(part), "It has a pattern that cannot be analyzed.")
		e.appendUnknownSegment()
	}
}

// removeEscapes removes the backslash before each character in escapable.
func removeEscapes(text, escapableCharacters string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var unescapedText strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(escapableCharacters, text[i+1]) >= 0 {
			i++
		}
		unescapedText.WriteByte(text[i])
	}
	return unescapedText.String()
}

func (e *wordExpander) expandParameter(expression *syntax.ParamExp, isQuoted bool) {
	if expression.Param == nil {
		e.reportOpaqueOperation(e.scope.withSpan(expression), "It has an expansion that cannot be analyzed.")
		e.appendUnknownSegment()
		return
	}
	name := expression.Param.Value
	if _, isSet := e.scope.vars[name]; !isSet && secret.IsSecretVariable(name) {
		e.reportShellOperation(e.scope.withSpan(expression), "$"+name+" may contain a secret.")
	}
	if !expression.Excl && !expression.Length && expression.Index == nil && expression.Slice == nil && expression.Repl == nil && expression.Exp == nil {
		e.expandVariable(name, isQuoted)
		return
	}
	e.appendUnknownSegment()
	hasSideEffect := expression.Excl || expression.Exp != nil && expression.Exp.Op == syntax.OtherParamOps
	if expression.Index != nil && !isOneOf(e.scope.getSource(expression.Index), "@", "*") {
		e.analyzeArithmetic(expression.Index, e.scope)
	}
	var operands []*syntax.Word
	switch {
	case expression.Slice != nil:
		e.analyzeArithmetic(expression.Slice.Offset, e.scope)
		e.analyzeArithmetic(expression.Slice.Length, e.scope)
	case expression.Repl != nil:
		operands = []*syntax.Word{expression.Repl.Orig, expression.Repl.With}
	case expression.Exp != nil:
		operands = []*syntax.Word{expression.Exp.Word}
		hasSideEffect = hasSideEffect || expression.Exp.Op == syntax.AssignUnset || expression.Exp.Op == syntax.AssignUnsetOrNull
	}
	for _, operand := range operands {
		// If the expansion is double-quoted, substitutions run even in single quotes.
		if text := e.expandValue(operand, e.scope).Text; containsAny(text, "$(", "`", "<(", ">(") {
			e.reportOpaqueOperation(e.scope.withSpan(expression), "It has an expansion that cannot be analyzed.")
		}
	}
	if hasSideEffect {
		e.reportShellOperation(e.scope.withSpan(expression), "It has an expansion that can set a variable or run a command.")
	}
}

func (e *wordExpander) expandVariable(name string, isQuoted bool) {
	value, isSet := e.scope.vars[name]
	switch {
	case isSet:
		e.appendValue(value, isQuoted)
	case name == "HOME" && e.Home != "":
		e.appendValue(NewLiteral(e.Home), isQuoted)
	case name == "PWD" && len(e.scope.dirs) == 1:
		e.appendValue(NewLiteral(e.scope.dirs[0]), isQuoted)
	case syntax.ValidName(name) && !isShellManagedVariable(name):
		e.usesEnvironment = true
	default:
		e.appendUnknownSegment()
	}
}

func (e *wordExpander) appendValue(value Word, isQuoted bool) {
	_, hasCustomIFS := e.scope.vars["IFS"]
	if !value.IsKnown || e.splitsFields && !isQuoted && (value.Text == "" || hasCustomIFS || strings.ContainsAny(value.Text, " \t\n\\")) {
		e.appendUnknownSegment()
		return
	}
	e.segments = append(e.segments, wordSegment{text: value.Text, isUnquoted: !isQuoted})
}

// analyzeArithmetic reports a ShellOperation if expr has a non-numeric operand,
// because the shell evaluates a variable's text, even command substitutions.
func (a *analyzer) analyzeArithmetic(expr syntax.Node, scope scope) {
	if expr == nil {
		return
	}
	isNumeric := true
	syntax.Walk(expr, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Word:
			value := a.expandValue(node, scope)
			if variableValue, isSet := scope.vars[value.Text]; isSet && value.IsKnown {
				value = variableValue
			}
			isNumber := value.IsKnown && strings.Trim(value.Text, "-0123456789") == ""
			isNumeric = isNumeric && (isNumber || isOneOf(scope.getSource(node), "$?", "$#", `"$?"`))
			return false
		case *syntax.BinaryArithm:
			op := node.Op.String()
			isNumeric = isNumeric && (!strings.HasSuffix(op, "=") || isOneOf(op, "==", "!=", "<=", ">="))
		case *syntax.UnaryArithm:
			isNumeric = isNumeric && node.Op != syntax.Inc && node.Op != syntax.Dec
		}
		return true
	})
	if !isNumeric {
		a.reportShellOperation(scope.withSpan(expr), "It has arithmetic on variables, which can run a command.")
	}
}

// analyzeTestExpr analyzes the expression inside [[ ]].
func (a *analyzer) analyzeTestExpr(expr syntax.TestExpr, scope scope) {
	switch expr := expr.(type) {
	case *syntax.Word:
		a.expandValue(expr, scope)
	case *syntax.ParenTest:
		a.analyzeTestExpr(expr.X, scope)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsVarSet || expr.Op == syntax.TsRefVar {
			a.analyzeArithmetic(expr.X, scope)
		} else {
			a.analyzeTestExpr(expr.X, scope)
		}
	case *syntax.BinaryTest:
		if isOneOf(expr.Op.String(), "-eq", "-ne", "-lt", "-le", "-gt", "-ge") {
			a.analyzeArithmetic(expr, scope)
		} else {
			a.analyzeTestExpr(expr.X, scope)
			a.analyzeTestExpr(expr.Y, scope)
		}
	}
}
