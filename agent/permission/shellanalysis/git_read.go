package shellanalysis

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

const (
	// gitSummaryOptions replace the content of a diff with a summary.
	gitSummaryOptions = "--stat --shortstat --numstat --dirstat --summary --compact-summary --name-only --name-status --raw --no-patch --quiet "
	// gitFormatOptions change the output format, but not the set of files.
	gitFormatOptions = gitSummaryOptions + "-spuzW -U? --patch --unified --color --no-color --word-diff --color-words --color-moved --function-context " +
		"--oneline --graph --pretty --format --date= --decorate --no-decorate --abbrev --abbrev-commit --no-abbrev --relative-date " +
		"--check --exit-code --relative --no-prefix --parents --left-right "
	gitHistoryOptions = gitFormatOptions + "-# -wbimcEFR -MC? -nSGL= --cached --staged --merge-base --diff-filter= --no-ext-diff --no-textconv --no-renames " +
		"--find-renames --ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-blank-lines --ignore-cr-at-eol --minimal " +
		"--patience --histogram --all --branches --tags --remotes --follow --first-parent --merges --no-merges --reverse --max-count= --skip= " +
		"--since= --until= --after= --before= --author= --committer= --grep= --all-match --invert-grep --regexp-ignore-case --topo-order " +
		"--date-order --ancestry-path --cherry-pick --full-history --simplify-by-decoration --no-walk --pickaxe-regex --not --count"
	gitRefListOptions = "-vi --list --verbose --color --no-color --sort= --format= --contains --no-contains --merged --no-merged --points-at= "
)

// lookupReadOnlySubcommand finds a subcommand that only reads, with any operands.
var lookupReadOnlySubcommand = newLookupFunc(func() map[string]optionSpec {
	return map[string]optionSpec{
		"status":                             "-sbz -u? --short --branch --porcelain --long --untracked-files --ignored --show-stash --no-renames",
		"log show diff rev-list whatchanged": gitHistoryOptions,
		"shortlog":                           "-# -sne --summary --numbered --email --all --no-merges --since= --until=",
		"blame":                              "-bceflnpstw -MC? -L= --porcelain --line-porcelain --date= --show-email --since=",
		"grep": "-# -EFGPiwvhHnlLcoqIWp -eABCm= --line-number --ignore-case --word-regexp --fixed-strings --extended-regexp --count " +
			"--files-with-matches --name-only --cached --untracked --heading --break --color --no-color --and --or --not",
		"ls-files": "-cdmoistuvz --cached --deleted --modified --others --ignored --stage --unmerged --exclude-standard --error-unmatch --full-name --directory --eol",
		"ls-tree":  "-drtlz --name-only --full-tree --long",
		"cat-file": "-ptse",
		"rev-parse": "-q --show-toplevel --show-prefix --show-cdup --abbrev-ref --short --verify --quiet --git-dir --absolute-git-dir " +
			"--git-common-dir --is-inside-work-tree --symbolic-full-name",
		"describe": "--tags --always --long --all --abbrev --exact-match --contains --match=",
		"merge-base show-ref for-each-ref name-rev count-objects check-ignore version": gitRefListOptions +
			"-qH --is-ancestor --fork-point --heads --tags --count= --name-only",
	}
})

// lookupGitReadOptions returns the safe options, and whether args only read.
func lookupGitReadOptions(subcommand string, args []Word) (optionSpec, bool) {
	operands := RemoveFlags(args)
	action := getFirstText(operands)
	switch subcommand {
	case "symbolic-ref":
		return "-q --short --quiet", len(operands) == 1 && FindFlag(args, "-d", "--delete") == ""
	case "branch":
		return gitRefListOptions + "-ar --all --remotes --show-current", action == "" || listsRefs(args)
	case "tag":
		return gitRefListOptions + "-l -n?", action == "" || listsRefs(args) || args[0].Text == "-l"
	case "remote":
		return "-v --verbose", action == "" || action == "get-url"
	case "stash":
		return gitHistoryOptions, isOneOf(getFirstText(args), "list", "show")
	case "reflog":
		return gitHistoryOptions, action == "" || args[0].Text == "show" || len(operands) == 1 && strings.Trim(action, "0123456789") == ""
	case "worktree", "submodule":
		return "--porcelain", len(operands) == 1 && isOneOf(subcommand+" "+action, "worktree list", "submodule status")
	case "config":
		// Only these sections are read-only, because others may contain tokens.
		return "--get --local --global", len(operands) == 1 && hasAnyPrefix(action, "user.", "core.", "branch.", "init.", "remote.")
	}
	return lookupReadOnlySubcommand(subcommand)
}

// listsRefs reports whether `git branch` or `git tag` selects refs, instead of creating one.
func listsRefs(args []Word) bool {
	return len(args) > 0 && slices.ContainsFunc(args[:min(2, len(args))], func(word Word) bool {
		return isOneOf(word.Text, "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at")
	}) && args[0].IsFlag() && !isOneOf(args[0].Text, "--sort", "--format")
}

// analyzeGitRead returns true if call is a read-only git command. It emits the
// effects for the files that call reads even if an option is unsafe.
func (a *analyzer) analyzeGitRead(call simpleCommand, subcommand string, args []Word, hasDefaultOptions bool) bool {
	spec, isReadOnly := lookupGitReadOptions(subcommand, args)
	if !isReadOnly || a.SkipPaths {
		return isReadOnly
	}
	parsedArguments, hasSafeOptions := spec.parseArgs(args)
	printsContent := mayPrintContent(subcommand, parsedArguments)
	a.reportGitPaths(call, subcommand, parsedArguments, printsContent)
	// A signature placeholder in a format, such as %G?, makes git run gpg.
	runsGPG := containsAny(JoinWords(parsedArguments.getValues("--format", "--pretty", "--sort")).Text, "%G", "signature")
	isExact := hasSafeOptions && !runsGPG && hasDefaultOptions && len(call.dirs) > 0
	effect := GitRead{Dirs: call.dirs, PrintsContent: printsContent, IsExact: isExact, HasUnknownWord: hasUnknownWord(call.args)}
	if printsContent && !printsOnlyNamedFiles(subcommand, parsedArguments) && !a.SkipIndirectReads {
		for _, dir := range call.dirs {
			a.consumeWorkUnits(maxWorkUnits / 100) // each listing costs the caller a git process
			effect.Listings = append(effect.Listings, a.buildListingArgs(subcommand, spec.filterKnownArgs(parsedArguments), dir))
		}
	}
	a.reportEffect(call.getOrigin(), effect)
	return isExact
}

func mayPrintContent(subcommand string, parsedArguments parsedArgs) bool {
	printsPatch := parsedArguments.hasFlag("-p", "-u", "-U", "-W", "-L", "-c", "--patch", "--unified", "--check", "--word-diff", "--color-words", "--function-context",
		"--cc", "--dd", "--binary", "--patch-with-stat", "--patch-with-raw", "--diff-merges", "--remerge-diff")
	switch subcommand {
	case "blame", "cat-file", "grep":
		return true
	case "status":
		return parsedArguments.hasFlag("-v", "--verbose")
	case "diff", "show":
		return printsPatch || !parsedArguments.hasFlag("-s") && !parsedArguments.hasFlag(strings.Fields(gitSummaryOptions)...)
	}
	return printsPatch && isOneOf(subcommand, "log", "whatchanged", "stash", "reflog")
}

// reportGitPaths reports the path operands, including those in REVISION:PATH.
func (a *analyzer) reportGitPaths(call simpleCommand, subcommand string, parsedArguments parsedArgs, printsContent bool) {
	operands := parsedArguments.operands
	switch subcommand {
	case "grep":
		_, operands = parsedArguments.splitScripts()
	case "log", "show":
		operands = slices.Concat(operands, parsedArguments.getValues("-L"))
	}
	for _, operand := range operands {
		access := AccessList
		if printsContent {
			access = AccessRead
		}
		if hasAnyPrefix(operand.Text, ":!", ":^", ":(exclude") {
			continue
		}
		if colonIndex := strings.LastIndexByte(operand.Text, ':'); colonIndex >= 0 && operand.IsKnown {
			// Depending on the subcommand, the path may be relative to RepositoryRoot.
			operand.Text = strings.TrimPrefix(operand.Text[colonIndex+1:], "/")
			access = AccessRead
			a.reportAccess(NewLiteral(filepath.Join(a.RepositoryRoot, operand.Text)), access, call.getOrigin(), call.scope)
		}
		if operand.IsKnown || access == AccessRead && !isOneOf(subcommand, "diff", "log") {
			a.reportAccess(operand, access, call.getOrigin(), call.scope)
		}
	}
}

func printsOnlyNamedFiles(subcommand string, parsedArguments parsedArgs) bool {
	namesOnlyBlobs := len(parsedArguments.operands) > 0 && !slices.ContainsFunc(parsedArguments.operands, func(word Word) bool {
		return !strings.Contains(word.Text, ":") || containsAny(word.Text, ":/", "{")
	})
	return isOneOf(subcommand, "blame", "cat-file") || subcommand == "log" && parsedArguments.hasFlag("-L") || subcommand == "show" && namesOnlyBlobs && parsedArguments.trailingOperandCount == 0
}

// buildListingArgs returns git arguments, valid at the repository root and free of
// path patterns, that list a superset of the files that a command prints.
func (a *analyzer) buildListingArgs(subcommand string, parsedArguments parsedArgs, dir string) []string {
	nameOnlyFlags := []string{"--name-only", "-z", "--no-renames", "--format="}
	if subcommand == "status" {
		return append([]string{"diff", "HEAD"}, nameOnlyFlags...)
	}
	args, operands := []string{subcommand}, parsedArguments.operands
	if isOneOf(subcommand, "stash", "reflog") && isOneOf(getFirstText(operands), "show", "list") {
		args, operands = append(args, operands[0].Text), operands[1:]
	}
	if slices.Equal(args, []string{"stash", "show"}) && parsedArguments.hasFlag("-u") {
		args = append(args, "--include-untracked") // for other subcommands, -u requests a patch
	}
	if subcommand == "grep" && !parsedArguments.hasFlag("-e") && len(operands) > 0 {
		args, operands = append(args, "-e", operands[0].Text), operands[1:]
	}
	revisions, paths, hasPatterns := a.classifyGitOperands(operands, parsedArguments.trailingOperandCount, dir)
	switch {
	case subcommand == "grep":
		args = append(append(args, "-l", "-z"), formatSelectionFlags(parsedArguments, "-cqLlo --count --heading --break --color")...)
	case hasPatterns || parsedArguments.hasFlag("--not"):
		// Without its path patterns the listing has more commits, so drop count limits.
		args = slices.Concat(args, nameOnlyFlags, formatSelectionFlags(parsedArguments, gitFormatOptions+"-# -MCn --find-renames --diff-filter --max-count --skip --follow --not"))
	default:
		args = slices.Concat(args, nameOnlyFlags, formatSelectionFlags(parsedArguments, gitFormatOptions+"-MC --find-renames --diff-filter"))
	}
	if args = append(args, revisions...); hasPatterns || len(paths) == 0 {
		return args
	}
	return append(append(args, "--"), paths...)
}

func (a *analyzer) classifyGitOperands(operands []Word, trailingCount int, dir string) (revisions, paths []string, hasPatterns bool) {
	for i, operand := range operands {
		text, path := operand.Text, fspath.MakeAbsolute(dir, operand.Text)
		switch {
		case strings.ContainsAny(text, `*?[\`) || strings.HasPrefix(text, ":"):
			hasPatterns = true
		case i >= len(operands)-trailingCount || trailingCount == 0 && a.Exists(path):
			paths = append(paths, path)
		default:
			revisions = append(revisions, text)
		}
	}
	return revisions, paths, hasPatterns
}

// formatSelectionFlags formats the flags of parsedArguments that are not formatOptions.
func formatSelectionFlags(parsedArguments parsedArgs, formatOptions optionSpec) []string {
	var flags []string
	isDigit := func(flag parsedFlag) bool { return flag.name[1] >= '0' && flag.name[1] <= '9' }
	for i, flag := range parsedArguments.flags {
		switch _, isFormatOption := formatOptions.parseFlag(NewLiteral(flag.name), &parsedArgs{}); {
		case isFormatOption:
		case isDigit(flag) && i > 0 && isDigit(parsedArguments.flags[i-1]):
			flags[len(flags)-1] += flag.name[1:]
		case flag.value.Text != "" && strings.HasPrefix(flag.name, "--"):
			flags = append(flags, flag.name+"="+flag.value.Text)
		case flag.value.IsKnown && !strings.HasPrefix(flag.name, "--"):
			flags = append(flags, flag.name, flag.value.Text)
		default:
			flags = append(flags, flag.name)
		}
	}
	return flags
}
