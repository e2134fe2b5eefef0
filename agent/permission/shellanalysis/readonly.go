package shellanalysis

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"gantry/tools/secret"

	"gantry/tools/lazyregexp"
)

// readOnlyProgram describes a program that writes no file and starts no process
// if all its flags are in options. By default, it reads its operands as files.
type readOnlyProgram struct {
	options   optionSpec
	listsOnly bool // the program reads only file names and metadata
	takesText bool // the operands are not paths
	// takesScript marks the first operand as a pattern or script, unless -e is set.
	takesScript bool
	// isReadOnly, if not nil, must also accept the arguments.
	isReadOnly func(parsedArgs) bool
}

const (
	grepOptions = "-# -EFGPiywxcLloqsbHhnTZzaIrRvU -efmABCdD= --extended-regexp --fixed-strings --perl-regexp --regexp= --file= " +
		"--ignore-case --word-regexp --line-regexp --invert-match --count --color --colour --files-with-matches --files-without-match " +
		"--max-count= --only-matching --quiet --silent --no-messages --with-filename --no-filename --line-number --null --text " +
		"--after-context= --before-context= --context= --binary-files= --include= --exclude= --exclude-dir= --recursive " +
		"--dereference-recursive --line-buffered --no-group-separator"
	ripgrepOptions = "-FPSUiswxvclonNHIqabpuL0. -efgtTmABCMjrdE= --regexp= --file= --glob= --iglob= --type= --type-not= --type-list " +
		"--fixed-strings --pcre2 --smart-case --ignore-case --case-sensitive --word-regexp --line-regexp --invert-match --multiline " +
		"--multiline-dotall --count --count-matches --files --files-with-matches --files-without-match --only-matching --line-number " +
		"--no-line-number --column --with-filename --no-filename --heading --no-heading --quiet --text --hidden --follow --no-ignore " +
		"--no-ignore-vcs --unrestricted --no-messages --null --json --vimgrep --stats --trim --pretty --color= --sort= --sortr= " +
		"--max-count= --max-depth= --max-columns= --max-columns-preview --max-filesize= --context= --after-context= --before-context= --replace="
)

var lookupReadOnlyProgram = newLookupFunc(func() map[string]readOnlyProgram {
	return map[string]readOnlyProgram{
		"echo true false : sleep seq basename dirname tr which type pwd whoami id uname nproc": {takesText: true},
		"printf":        {takesText: true, isReadOnly: func(parsedArguments parsedArgs) bool { return isReadOnlyPrintf(parsedArguments.operands) }},
		"hostname wait": {takesText: true, isReadOnly: func(parsedArguments parsedArgs) bool { return len(parsedArguments.operands) == 0 }},
		"printenv": {takesText: true, isReadOnly: func(parsedArguments parsedArgs) bool {
			return len(parsedArguments.operands) > 0 && !slices.ContainsFunc(parsedArguments.operands, func(word Word) bool { return !word.IsKnown || word.IsFlag() || secret.IsSecretVariable(word.Text) })
		}},
		// test -v evaluates array subscripts, and a computed word could expand to -v.
		"test [": {takesText: true, isReadOnly: newOperandValidator(func(word Word) bool { return !word.isExpressible() || isOneOf(word.Text, "-v", "-R") })},
		"date": {takesText: true, isReadOnly: newOperandValidator(func(word Word) bool {
			return !word.IsKnown || !hasAnyPrefix(word.Text, "+", "-I") && !isOneOf(word.Text, "-u", "-R")
		})},

		"ls": {listsOnly: true, options: "-1aAbBcCdfFgGhHiklmnopqQrRsStuUvxX -I= --all --almost-all --color --classify --directory --human-readable " +
			"--recursive --reverse --group-directories-first --full-time --sort= --time-style= --ignore="},
		"tree":              {listsOnly: true, options: "-adfhipsCFn -LIP= --dirsfirst --noreport --prune --gitignore --du --charset= --filelimit="},
		"du":                {listsOnly: true, options: "-abchkmsx -d= --max-depth= --summarize --human-readable --apparent-size --exclude="},
		"df":                {listsOnly: true, options: "-hHikT"},
		"stat":              {listsOnly: true, options: "-Ltf -c= --format= --printf="},
		"file":              {listsOnly: true, options: "-bhiL --brief --mime --mime-type --mime-encoding"},
		"realpath readlink": {listsOnly: true, options: "-efmns"},

		"cat":       {options: "-AbeEnstTuv --number --show-all --show-ends --show-tabs --squeeze-blank"},
		"head tail": {options: "-# -qvzfF -nc= --lines= --bytes= --quiet"},
		"wc":        {options: "-clLmw --lines --words --bytes --chars --max-line-length"},
		"nl":        {options: "-p -bnwsvi="},
		"cut":       {options: "-sz -bcdf= --delimiter= --fields= --characters= --complement"},
		"sort":      {options: "-bdfghinrRsuVzM -kt= --reverse --unique --numeric-sort --human-numeric-sort --version-sort --key="},
		"uniq": {options: "-cdDiu -fsw= --count", isReadOnly: func(parsedArguments parsedArgs) bool { // a second operand is an output file
			return len(parsedArguments.operands) == 0 || len(parsedArguments.operands) == 1 && parsedArguments.operands[0].IsKnown
		}},
		"tac rev md5sum sha1sum sha256sum sha512sum cksum": {},
		"shasum":  {options: "-a="},
		"paste":   {options: "-s -d="},
		"column":  {options: "-t -s="},
		"fold":    {options: "-s -w="},
		"comm":    {options: "-123"},
		"cmp":     {options: "-bls"},
		"od":      {options: "-abcdosvx -AtjN="},
		"hexdump": {options: "-bcCdovx -ns="},
		"xxd": {options: "-pu -cgls=", isReadOnly: func(parsedArguments parsedArgs) bool { // any word after the input file, even a flag, is an output file
			return len(parsedArguments.operands) == 0 || len(parsedArguments.operands) == 1 && parsedArguments.operands[0].IsKnown && len(parsedArguments.flags) == 0
		}},
		"base64": {options: "-dD -w= --decode"},
		"strings": {options: "-a -n=", isReadOnly: func(parsedArguments parsedArgs) bool { // an @FILE argument makes strings read more arguments from FILE
			return !slices.ContainsFunc(slices.Concat(parsedArguments.operands, parsedArguments.getValues("-n")), func(word Word) bool { return strings.HasPrefix(word.Text, "@") })
		}},
		"diff":             {options: "-uqrNwbBiaycsp -UCWx= --brief --recursive --unified --color --side-by-side --ignore-all-space --strip-trailing-cr --exclude="},
		"grep egrep fgrep": {options: grepOptions, takesScript: true},
		"rg":               {options: ripgrepOptions, takesScript: true},
		"sed":              {options: "-nErsz -e= --quiet --regexp-extended --expression=", takesScript: true, isReadOnly: hasOnlyReadOnlySedScripts},
		"awk":              {options: "-Fv=", takesScript: true, isReadOnly: newScriptValidator(getAwkSideEffectPattern)},
		"jq":               {options: "-rcejsSnRMCa --raw-output --compact-output --sort-keys --slurp --tab --indent=", takesScript: true, isReadOnly: newScriptValidator(getJQSideEffectPattern)},
	}
})

var (
	// getReadOnlySedPattern matches scripts that only select, print and substitute.
	getReadOnlySedPattern = sync.OnceValue(func() *regexp.Regexp {
		// sed versions parse a delimiter inside brackets differently, so reject it.
		buildRegexPattern := func(delimiter string) string {
			return `(?:[^\\\n\[` + delimiter + `]|\\.|\[\^?(?:\[:\w+:\]|[^\\\n\[\]` + delimiter + `])+\])*`
		}
		buildSubstitution := func(delimiter string) string {
			return `s[` + delimiter + `]` + buildRegexPattern(delimiter) + `[` + delimiter + `](?:[^\\\n` + delimiter + `]|\\.)*[` + delimiter + `][gpiI0-9]*`
		}
		addressPattern := `(?:\d+(?:~\d+)?|\$|/` + buildRegexPattern("/") + `/I?)`
		addressRangePattern := `(?:` + addressPattern + `(?: *, *(?:` + addressPattern + `|\+\d+))? *!? *)?`
		commandPattern := `(?:[pdqnNl=}]|` + buildSubstitution("/") + `|` + buildSubstitution("|") + `|` + buildSubstitution("#") + `|` + buildSubstitution(",") + `|` + buildSubstitution("@") + `)`
		return regexp.MustCompile(`^(?:[ ;\n]*(?:` + addressRangePattern + `\{[ \n]*)*` + addressRangePattern + commandPattern + `[ }]*(?:[;\n]|$))+[ ;\n]*$`)
	})
	// getPrintfAssignmentPattern matches %n, which sets a variable.
	getPrintfAssignmentPattern = lazyregexp.New(`%[-+ #'.*\d]*[hjlLtz]*n`)
	getAwkSideEffectPattern    = lazyregexp.New(`system|getline|ENVIRON|ARG[VC]|SYMTAB|@|\\\n|(?s:print.*[>|])`)
	getJQSideEffectPattern     = lazyregexp.New(`(?:^|[^.\w])(?:env|ENV|import|include|modulemeta)\b`)
)

// isReadOnlyPrintf reports whether printf sets no variable with args.
func isReadOnlyPrintf(args []Word) bool {
	return len(args) > 0 && args[0].IsKnown && !args[0].IsFlag() && !getPrintfAssignmentPattern().MatchString(args[0].Text)
}

func hasOnlyReadOnlySedScripts(parsedArguments parsedArgs) bool {
	scripts, _ := parsedArguments.splitScripts()
	return !slices.ContainsFunc(scripts, func(word Word) bool { return !word.IsKnown || !getReadOnlySedPattern().MatchString(word.Text) })
}

func newOperandValidator(isUnsafe func(Word) bool) func(parsedArgs) bool {
	return func(parsedArguments parsedArgs) bool { return !slices.ContainsFunc(parsedArguments.operands, isUnsafe) }
}

func newScriptValidator(getPattern func() *regexp.Regexp) func(parsedArgs) bool {
	return func(parsedArguments parsedArgs) bool {
		return len(parsedArguments.operands) > 0 && parsedArguments.operands[0].IsKnown && !getPattern().MatchString(parsedArguments.operands[0].Text)
	}
}

func (p parsedArgs) splitScripts() (scripts, fileOperands []Word) {
	flagScripts := slices.DeleteFunc(p.getValues("-e", "--regexp", "--expression"), func(word Word) bool { return word == Word{} })
	if len(flagScripts) > 0 || len(p.operands) == 0 || p.hasFlag("-f", "--file", "--files") {
		return flagScripts, p.operands
	}
	return p.operands[:1], p.operands[1:]
}

// analyzeReadOnlyProgram returns true if call is read-only. It emits the
// effects for a readOnlyProgram's input files even if an option is unsafe.
func (a *analyzer) analyzeReadOnlyProgram(call simpleCommand) bool {
	if call.isSystemProgram() && isVersionQuery(call) {
		a.reportEffect(call.getOrigin(), ReadOnlyCall{})
		return true
	}
	program, ok := lookupReadOnlyProgram(call.getBaseName())
	if !ok {
		return false
	}
	parsedArguments, isReadOnly := parsedArgs{operands: call.args[1:]}, true
	if program.takesText {
		for _, arg := range parsedArguments.operands {
			if arg.glob != "" && !arg.isExtraMatch { // `echo dir/*` lists a directory
				a.reportAccess(arg, AccessList, call.getOrigin(), call.scope)
			}
		}
	} else {
		parsedArguments, isReadOnly = program.options.parseArgs(call.args[1:])
		a.reportInputFiles(call, program, parsedArguments)
	}
	if !isReadOnly || !call.isSystemProgram() || program.isReadOnly != nil && !program.isReadOnly(parsedArguments) {
		return false
	}
	a.reportEffect(call.getOrigin(), ReadOnlyCall{})
	return true
}

// isVersionQuery reports whether call is `PROGRAM --version`, for a program
// that reads no project file in that case.
func isVersionQuery(call simpleCommand) bool {
	return len(call.args) == 2 && call.args[1] == NewLiteral("--version") && isOneOf(call.getProgramName(), "node", "python", "python3", "gcc", "clang", "make", "rg", "jq")
}

func (a *analyzer) reportInputFiles(call simpleCommand, program readOnlyProgram, parsedArguments parsedArgs) {
	fileOperands, origin := parsedArguments.operands, call.getOrigin()
	if program.takesScript {
		var scripts []Word
		if scripts, fileOperands = parsedArguments.splitScripts(); hasUnknownWord(scripts) {
			a.reportEffect(origin, FileAccess{Access: AccessRead}) // an unknown script may split into several words, which name files
		}
		for _, fileOperand := range parsedArguments.getValues("-f", "--file") {
			a.reportAccess(fileOperand, AccessRead, origin, call.scope)
		}
	}
	access := AccessRead
	if program.listsOnly || call.getBaseName() == "rg" && parsedArguments.hasFlag("--files") || call.getBaseName() == "wc" && !hasUnknownWord(fileOperands) {
		access = AccessList
	}
	for _, fileOperand := range fileOperands {
		if fileOperand != NewLiteral("-") {
			a.reportAccess(fileOperand, access, origin, call.scope)
		}
	}
	if tree, isRecursive := getSearchedTree(call, parsedArguments, fileOperands); isRecursive && access == AccessRead {
		a.reportTreeRead(tree, origin, call.scope)
	}
}
