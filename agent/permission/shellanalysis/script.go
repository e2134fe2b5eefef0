package shellanalysis

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

type shellFunction struct {
	body     *syntax.Stmt
	scope    scope
	isActive bool
}

// parseScript returns the statements of text. With an error, it returns the
// statements before it, because bash runs those.
func parseScript(text string) ([]*syntax.Stmt, error) {
	var statements []*syntax.Stmt
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return statements, err
		}
		statements = append(statements, stmt)
	}
	return statements, nil
}

// hasAmbiguousCharacter detects CR and NUL, which bash lexes unlike the parser.
func hasAmbiguousCharacter(text string) bool { return strings.ContainsAny(text, "\r\x00") }

func (a *analyzer) analyzeScript(text string, scope scope) exitStates {
	scope.script = text
	statements, err := parseScript(text)
	if err != nil {
		a.reportOpaqueOperation(scope, "It cannot be parsed: "+abbreviateText(err.Error())+".")
	} else if hasAmbiguousCharacter(text) {
		a.reportOpaqueOperation(scope, "It has a carriage return or a null byte, which can hide a command.")
	}
	return a.analyzeStatements(statements, scope)
}

func (a *analyzer) analyzeStatements(statements []*syntax.Stmt, scope scope) exitStates {
	resultStates := scope.toExitStates()
	for _, stmt := range statements {
		resultStates = a.analyzeStatement(stmt, scope.withState(resultStates.mergeStates()))
	}
	return resultStates
}

// analyzeInIsolation calls analyzeBody, and discards its state changes.
func (a *analyzer) analyzeInIsolation(analyzeBody func()) {
	changeCount := len(a.changedNames)
	analyzeBody()
	a.changedNames = a.changedNames[:changeCount]
}

func (a *analyzer) analyzeSubshell(statements []*syntax.Stmt, scope scope) {
	if !a.isPattern {
		a.analyzeInIsolation(func() { a.analyzeStatements(statements, scope) })
	}
}

// iterateToFixpoint analyzes code that may repeat or exit at any point,
// starting from a state in which everything that it changes is unknown.
func (a *analyzer) iterateToFixpoint(currentState shellState, analyzeBody func(shellState)) shellState {
	for hasChanged := true; hasChanged && a.consumeWorkUnits(1); {
		changeCount := len(a.changedNames)
		analyzeBody(currentState)
		currentState, hasChanged = a.invalidateNames(currentState, slices.Clone(a.changedNames[changeCount:]))
	}
	return currentState
}

func (a *analyzer) analyzeStatement(stmt *syntax.Stmt, scope scope) exitStates {
	a.nestingDepth++
	defer func() { a.nestingDepth-- }()
	if stmt == nil || !a.consumeWorkUnits(1+len(scope.vars)) {
		return scope.toExitStates()
	}
	if _, isSimpleCommand := stmt.Cmd.(*syntax.CallExpr); !isSimpleCommand {
		scope.heredocInput, scope.findOutput = nil, nil // an earlier command in the compound may consume part of standard input
	}
	for _, redirect := range stmt.Redirs {
		scope = a.analyzeRedirect(redirect, scope)
	}
	if stmt.Background {
		a.analyzeInIsolation(func() { a.analyzeCommandNode(stmt.Cmd, scope) })
		return scope.toExitStates()
	}
	resultStates := a.analyzeCommandNode(stmt.Cmd, scope)
	if len(stmt.Redirs) > 0 {
		resultStates.failureState = resultStates.failureState.mergeState(scope.shellState)
	}
	if stmt.Negated {
		resultStates.successState, resultStates.failureState = resultStates.failureState, resultStates.successState
	}
	return resultStates
}

func (a *analyzer) analyzeCommandNode(cmd syntax.Command, scope scope) exitStates {
	if cmd == nil {
		return scope.toExitStates()
	}
	switch scope = scope.withSpan(cmd); cmd := cmd.(type) {
	case *syntax.CallExpr:
		return a.analyzeCallExpr(cmd, scope)
	case *syntax.DeclClause:
		return a.analyzeDeclaration(cmd, scope).toExitStates()
	case *syntax.BinaryCmd:
		return a.analyzeBinaryCommand(cmd, scope)
	case *syntax.Block:
		return a.analyzeStatements(cmd.Stmts, scope)
	case *syntax.Subshell:
		a.analyzeSubshell(cmd.Stmts, scope)
	case *syntax.TimeClause:
		return a.analyzeStatement(cmd.Stmt, scope)
	case *syntax.IfClause:
		return a.analyzeIfClause(cmd, scope).toExitStates()
	case *syntax.WhileClause:
		return a.iterateToFixpoint(scope.shellState, func(currentState shellState) {
			a.analyzeStatements(cmd.Do, scope.withState(a.analyzeStatements(cmd.Cond, scope.withState(currentState)).mergeStates()))
		}).toExitStates()
	case *syntax.ForClause:
		return a.analyzeForLoop(cmd, scope).toExitStates()
	case *syntax.CaseClause:
		return a.analyzeCaseClause(cmd, scope).toExitStates()
	case *syntax.FuncDecl:
		a.defineFunction(cmd, scope)
	case *syntax.TestClause:
		a.analyzeTestExpr(cmd.X, scope)
	case *syntax.ArithmCmd, *syntax.LetClause:
		a.analyzeArithmetic(cmd, scope)
	case *syntax.CoprocClause:
		a.reportOpaqueOperation(scope, "It starts a coprocess.")
		a.analyzeSubshell([]*syntax.Stmt{cmd.Stmt}, scope)
	default:
		a.reportOpaqueOperation(scope, "It has syntax that cannot be analyzed.")
	}
	return scope.toExitStates()
}

// analyzeBinaryCommand analyzes &&, || and pipes. It flattens the left-nested
// syntax tree, so that a long list does not count toward maxNestingDepth.
func (a *analyzer) analyzeBinaryCommand(lastNode *syntax.BinaryCmd, scope scope) exitStates {
	nodes := []*syntax.BinaryCmd{lastNode}
	for leftmostStmt := lastNode.X; len(leftmostStmt.Redirs) == 0 && !leftmostStmt.Negated && !leftmostStmt.Background; leftmostStmt = nodes[len(nodes)-1].X {
		node, ok := leftmostStmt.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(node) != isPipe(lastNode) {
			break
		}
		nodes = append(nodes, node)
	}
	slices.Reverse(nodes)
	if isPipe(lastNode) {
		a.analyzePipeline(nodes, scope)
		return scope.toExitStates()
	}
	resultStates := a.analyzeStatement(nodes[0].X, scope)
	for _, node := range nodes {
		if node.Op == syntax.AndStmt {
			rightStates := a.analyzeStatement(node.Y, scope.withState(resultStates.successState))
			resultStates = exitStates{rightStates.successState, rightStates.failureState.mergeState(resultStates.failureState)}
		} else {
			rightStates := a.analyzeStatement(node.Y, scope.withState(resultStates.failureState))
			resultStates = exitStates{rightStates.successState.mergeState(resultStates.successState), rightStates.failureState}
		}
	}
	return resultStates
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

func (a *analyzer) analyzePipeline(nodes []*syntax.BinaryCmd, scope scope) {
	a.analyzeSubshell([]*syntax.Stmt{nodes[0].X}, scope)
	scope.hasInput, scope.findOutput = true, a.getFindOutput(nodes[0].X, scope)
	for _, node := range nodes {
		a.analyzeSubshell([]*syntax.Stmt{node.Y}, scope)
		scope.findOutput = nil
	}
}

func (a *analyzer) analyzeIfClause(clause *syntax.IfClause, scope scope) shellState {
	finalState := shellState{hasExited: true}
	for ; clause != nil; clause = clause.Else {
		conditionStates := a.analyzeStatements(clause.Cond, scope)
		finalState = finalState.mergeState(a.analyzeStatements(clause.Then, scope.withState(conditionStates.successState)).mergeStates())
		scope.shellState = conditionStates.failureState
		if len(clause.Cond) == 0 {
			return finalState
		}
	}
	return finalState.mergeState(scope.shellState)
}

func (a *analyzer) analyzeForLoop(loop *syntax.ForClause, scope scope) shellState {
	wordIter, ok := loop.Loop.(*syntax.WordIter)
	if !ok {
		a.analyzeArithmetic(loop.Loop, scope)
		return a.iterateToFixpoint(scope.shellState, func(currentState shellState) { a.analyzeStatements(loop.Do, scope.withState(currentState)) })
	}
	name, values := wordIter.Name.Value, a.expandWords(wordIter.Items, scope)
	if len(values) == 0 || len(values) > maxLoopValues || loop.Select {
		values = []Word{{}}
	}
	if affectsExecution(name) {
		a.reportShellOperation(scope.withSpan(wordIter), describeAssignment(name))
	}
	return a.iterateToFixpoint(a.setVariable(scope.shellState, name, Word{}), func(currentState shellState) {
		for _, value := range values {
			if a.usedWorkUnits > maxWorkUnits/4 {
				a.analyzeStatements(loop.Do, scope.withState(currentState))
				return
			}
			a.analyzeStatements(loop.Do, scope.withState(a.setVariable(currentState, name, value)))
		}
	})
}

func (a *analyzer) analyzeCaseClause(clause *syntax.CaseClause, scope scope) shellState {
	a.expandValue(clause.Word, scope)
	finalState := scope.shellState
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			a.expandValue(pattern, scope.withState(finalState))
		}
		finalState = finalState.mergeState(a.analyzeStatements(item.Stmts, scope.withState(finalState)).mergeStates()) // an item may fall through to the next
	}
	return finalState
}

// defineFunction records decl. It also analyzes the body, because the function
// may be called indirectly.
func (a *analyzer) defineFunction(decl *syntax.FuncDecl, scope scope) {
	if decl.Name == nil {
		a.reportOpaqueOperation(scope, "It has syntax that cannot be analyzed.")
		return
	}
	function := &shellFunction{body: decl.Body, scope: scope}
	if name := decl.Name.Value; !slices.ContainsFunc(a.functionsByName[name], func(existingFunction *shellFunction) bool { return existingFunction.body == function.body }) {
		a.functionsByName[name] = append(a.functionsByName[name], function)
	}
	a.analyzeInIsolation(func() { a.analyzeFunctionBody(function, a.invalidateVariables(scope.shellState)) })
}

func (a *analyzer) analyzeFunctionBody(function *shellFunction, currentState shellState) shellState {
	if function.isActive {
		a.reportOpaqueOperation(function.scope, "It has a recursive function.")
		return currentState
	}
	function.isActive = true
	defer func() { function.isActive = false }()
	return a.iterateToFixpoint(currentState, func(currentState shellState) {
		a.analyzeStatement(function.body, function.scope.withState(currentState))
	})
}
