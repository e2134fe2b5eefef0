package shellanalysis

import (
	"cmp"
	"slices"
	"strings"
)

// wrapperProgram is a program that runs the command in its arguments.
type wrapperProgram struct {
	options      optionSpec
	operandCount int // number of operands before the wrapped command
	// hasOwnEffect means that the wrapper is also reported as a ProgramCall.
	hasOwnEffect bool
}

var lookupWrapper = newLookupFunc(func() map[string]wrapperProgram {
	return map[string]wrapperProgram{
		"env":                        {options: "-iv0 -u= -C= --ignore-environment --unset= --chdir="},
		"xargs":                      {options: "-0rtx -nPLsdE= -I= -i? --null --no-run-if-empty --verbose --max-args= --max-procs= --delimiter= --replace"},
		"timeout gtimeout":           {options: "-v -sk= --signal= --kill-after= --foreground --preserve-status", operandCount: 1},
		"nice":                       {options: "-# -n= --adjustment="},
		"ionice":                     {options: "-t -cn="},
		"time":                       {options: "-pvl -f= --verbose --format="},
		"stdbuf":                     {options: "-ioe="},
		"exec":                       {options: "-c"},
		"command busybox caffeinate": {options: "-p"},
		"nohup setsid unbuffer":      {options: "-fw --fork --wait", hasOwnEffect: true},
		"taskset chrt chroot flock":  {options: "-cfnrsux -w=", operandCount: 1, hasOwnEffect: true},
		"strace ltrace":              {options: "-cfqtTvy -eoPps=", hasOwnEffect: true},
		"watch":                      {options: "-bcdegtx -n= --interval=", hasOwnEffect: true},
		"sudo doas pkexec":           {options: "-AbEHiknPSs -CDghpRrTtUu= --user= --group= --preserve-env --non-interactive --login", hasOwnEffect: true},
	}
})

func isShell(name string) bool { return isOneOf(name, "sh", "bash", "zsh", "dash", "ksh", "ash") }

// analyzeExecutable analyzes a program, and the commands nested in its arguments.
func (a *analyzer) analyzeExecutable(call simpleCommand) {
	baseName := call.getBaseName()
	a.analyzeInIsolation(func() {
		switch wrapper, isWrapper := lookupWrapper(baseName); {
		case isWrapper:
			a.analyzeWrapper(call, wrapper)
		case isShell(baseName), baseName == "su":
			a.analyzeShellCall(call)
		case baseName == "find":
			a.analyzeFind(call)
		default:
			a.analyzeProgram(call)
			a.analyzeLaunchedCommand(call)
		}
	})
}

// isSystemProgram reports whether c runs from PATH or a system directory.
func (c simpleCommand) isSystemProgram() bool { return c.getProgramName() == c.getBaseName() }

func (a *analyzer) analyzeWrapper(call simpleCommand, wrapper wrapperProgram) {
	var parsedArguments parsedArgs
	consumedCount, _, isListed := wrapper.options.parseLeadingFlags(call.args[1:], &parsedArguments)
	commandIndex := 1 + consumedCount + wrapper.operandCount
	if commandIndex >= len(call.args) {
		if !isListed || call.getProgramName() != "exec" && call.getProgramName() != "xargs" {
			a.analyzeProgram(call)
		}
		return
	}
	if !isListed || hasUnknownWord(call.args[1:commandIndex]) {
		a.reportOpaqueOperation(call.newNestedScope(), "What "+abbreviateText(call.getBaseName())+" would run cannot be determined from its options.")
	}
	if wrapper.hasOwnEffect || !call.isSystemProgram() {
		a.reportProgram(call, findHazard(call), needsHostAccess(call))
	}
	nestedCall := call.sliceArgs(commandIndex)
	nestedCall.isExternal = true
	for _, dir := range parsedArguments.getValues("--chdir", "-D") {
		nestedCall.dirs = a.enterDirectory(dir, call)
	}
	switch call.getBaseName() {
	case "env", "sudo":
		for _, dir := range parsedArguments.getValues("-C") {
			nestedCall.dirs = a.enterDirectory(dir, call)
		}
		assignmentCount := findProgramIndex(nestedCall.args)
		if a.analyzeAssignmentPrefix(nestedCall, assignmentCount); assignmentCount == len(nestedCall.args) {
			a.analyzeProgram(call) // without a command, env prints the environment
		}
	case "xargs":
		a.analyzeCall(appendXargsInput(nestedCall, parsedArguments))
	case "watch":
		a.analyzeChildScript(JoinWords(nestedCall.args), call.newNestedScope())
	default:
		if nestedCall.args[0].Text == "-c" && len(nestedCall.args) > 1 { // flock FILE -c SCRIPT
			a.analyzeChildScript(nestedCall.args[1], call.newNestedScope())
		} else {
			a.analyzeCall(nestedCall)
		}
	}
}

func appendXargsInput(call simpleCommand, parsedArguments parsedArgs) simpleCommand {
	inputWord := Word{Text: unknownMarker}
	if !parsedArguments.hasFlag("-d", "--delimiter") {
		inputWord.findOutput = call.findOutput
	}
	call.heredocInput, call.hasInput, call.findOutput = nil, false, nil
	placeholders := parsedArguments.getValues("-I", "-i", "--replace")
	if len(placeholders) == 0 {
		call.args = append(slices.Clip(call.args), inputWord)
	}
	for _, placeholder := range placeholders {
		call.args = replacePlaceholder(call.args, cmp.Or(placeholder.Text, "{}"), inputWord)
	}
	return call
}

// replacePlaceholder substitutes replacement for each word equal to
// placeholder. A word that only contains placeholder becomes unknown.
func replacePlaceholder(words []Word, placeholder string, replacement Word) []Word {
	words = slices.Clone(words)
	for i, word := range words {
		if word.Text == placeholder {
			words[i] = replacement
		} else if strings.Contains(word.Text, placeholder) {
			words[i] = Word{Text: strings.ReplaceAll(word.Text, placeholder, unknownMarker)}
		}
	}
	return words
}

func (a *analyzer) analyzeShellCall(call simpleCommand) {
	index, hasInlineScript, isTransparent := 1, false, call.isSystemProgram() && call.getBaseName() != "su" && call.getBaseName() != "zsh"
	if call.getBaseName() == "su" && len(call.args) > 2 {
		index = max(1, slices.IndexFunc(call.args, func(word Word) bool { return word.Text == "-c" }))
	}
	for ; index < len(call.args) && call.args[index].IsKnown && hasAnyPrefix(call.args[index].Text, "-", "+"); index++ {
		flag := call.args[index]
		hasInlineScript = hasInlineScript || HasShortFlags(flag, "-c")
		takesValue := HasShortFlags(flag, "-o") || HasShortFlags(flag, "-O") || isOneOf(flag.Text, "+o", "+O", "--rcfile", "--init-file")
		isTransparent = isTransparent && strings.Trim(flag.Text, "-celuxos") == "" && (!takesValue || setsOnlyOptions(call.args[index+1:min(index+2, len(call.args))]))
		if takesValue {
			index++
		}
	}
	readsStdin := !hasInlineScript && (index >= len(call.args) || FindFlag(call.args[1:index], "-s") != "" || isOneOf(call.args[index].Text, "/dev/stdin", "/dev/fd/63"))
	switch {
	case hasInlineScript && index < len(call.args):
		a.analyzeChildScript(call.args[index], call.newNestedScope())
	case readsStdin && call.heredocInput != nil && index >= len(call.args):
		a.analyzeChildScript(*call.heredocInput, call.newNestedScope())
	case readsStdin && (call.hasInput || index < len(call.args)), index < len(call.args) && !call.args[index].IsKnown:
		a.reportOpaqueOperation(call.newNestedScope(), "The script that it runs is not known before execution.")
	default:
		isTransparent = false
	}
	if !isTransparent {
		a.reportProgram(call, findHazard(call), needsHostAccess(call))
	}
}

// analyzeChildScript analyzes a script that a new shell process runs.
func (a *analyzer) analyzeChildScript(script Word, scope scope) {
	if !script.IsKnown {
		a.reportOpaqueOperation(scope, "The script that it runs is not known before execution.")
		return
	}
	scope.heredocInput, scope.findOutput = nil, nil
	if a.consumeWorkUnits(len(script.Text) / 16) {
		a.analyzeScript(script.Text, scope.withState(a.invalidateVariables(scope.shellState)))
	}
}

// analyzeLaunchedCommand analyzes the command after `uv run`, `npx` and similar.
func (a *analyzer) analyzeLaunchedCommand(call simpleCommand) {
	var commandIndex int
	switch baseName := call.getBaseName(); {
	case isOneOf(baseName, "npx", "bunx", "uvx"):
		commandIndex = 1
	case len(call.args) > 2 && isOneOf(baseName+" "+call.args[1].Text, "uv run", "poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec",
		"npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "mise exec"):
		commandIndex = 2
	default:
		return
	}
	const launcherOptions optionSpec = "-p= --with= --python= --package= --project= --directory= --group= --extra= --env-file= --from="
	consumedCount, _, _ := launcherOptions.parseLeadingFlags(call.args[commandIndex:], &parsedArgs{})
	if commandIndex += consumedCount; commandIndex < len(call.args) {
		nestedCall := call.sliceArgs(commandIndex)
		nestedCall.isExternal = true
		a.launcherDepth++
		a.analyzeCall(nestedCall)
		a.launcherDepth--
	}
}
