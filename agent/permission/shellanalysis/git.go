package shellanalysis

import (
	"slices"
	"strings"
)

const gitGlobalOptions optionSpec = "-Pp -Cc= --no-pager --paginate --no-optional-locks --literal-pathspecs --no-replace-objects " +
	"--git-dir= --work-tree= --namespace= --config-env= --exec-path --bare --version"

func (a *analyzer) analyzeGit(call simpleCommand) {
	var globalOptions parsedArgs
	consumedCount, _, isListed := gitGlobalOptions.parseLeadingFlags(call.args[1:], &globalOptions)
	subcommandArgs := call.args[1+consumedCount:]
	if !isListed || len(subcommandArgs) > 0 && (!subcommandArgs[0].IsKnown || subcommandArgs[0].glob != "") {
		a.reportOpaqueOperation(call.newNestedScope(), "The git command that it runs is not known before execution.")
		return
	}
	if len(subcommandArgs) == 0 {
		if len(globalOptions.flags) != 1 || !globalOptions.hasFlag("--version") || !call.isSystemProgram() {
			a.reportProgram(call, Hazard{}, false)
		}
		return
	}
	for _, dir := range globalOptions.getValues("-C") {
		call.dirs = a.enterDirectory(dir, call)
	}
	canonicalCall := call
	if consumedCount > 0 {
		canonicalCall.args = append([]Word{call.args[0]}, subcommandArgs...)
		a.reportInvocation(canonicalCall)
	}
	a.reportImpliedGitFlags(canonicalCall, globalOptions)
	hasDefaultOptions := call.isSystemProgram() && !globalOptions.hasFlag("--git-dir", "--work-tree", "--namespace", "--bare", "-p", "--paginate")
	if keywords := findHazardousGitOption(globalOptions); keywords != nil {
		a.reportProgram(call, Hazard{PathWords: keywords, Description: "can change what git runs"}, false)
		hasDefaultOptions = false
	}
	if hasDefaultOptions && consumedCount > 0 {
		call.canonicalArgs = canonicalCall.args
	}
	subcommand, args := subcommandArgs[0].Text, subcommandArgs[1:]
	if !a.analyzeGitRead(call, subcommand, args, hasDefaultOptions) {
		_, isReadOnly := lookupGitReadOptions(subcommand, args)
		a.reportProgram(call, a.findGitHazard(call, subcommand, args), !isReadOnly && !isOneOf(subcommand, "apply", "clean"))
	}
}

// findHazardousGitOption returns the first option that may name a program.
func findHazardousGitOption(globalOptions parsedArgs) []string {
	for _, flag := range globalOptions.flags {
		configEntry := strings.ToLower(flag.value.Text)
		section, _, _ := strings.Cut(configEntry, ".")
		switch {
		case flag.name == "--exec-path", flag.name == "--config-env":
			return []string{flag.name}
		case flag.name != "-c", isOneOf(section, "color", "advice", "user", "init"):
		case !isOneOf(configEntry, "core.pager=cat", "core.pager=", "core.quotepath=false", "core.quotepath=off", "core.editor=true", "commit.gpgsign=false"):
			return []string{flag.name, flag.value.Text}
		}
	}
	return nil
}

func (a *analyzer) findGitHazard(call simpleCommand, subcommand string, args []Word) Hazard {
	newHazard := func(description string, extraKeywords ...string) Hazard {
		return Hazard{PathWords: append([]string{subcommand}, extraKeywords...), Description: description}
	}
	const workLossHazard = "discards work"
	var flags, actions []string
	switch subcommand {
	case "commit", "merge", "cherry-pick", "revert", "am", "commit-tree":
		return newHazard("makes commits")
	case "push", "send-email", "send-pack":
		return newHazard("publishes")
	case "rebase", "filter-branch", "filter-repo", "update-ref", "prune", "replace":
		return newHazard("rewrites history")
	case "restore", "rm", "checkout-index", "read-tree":
		return newHazard(workLossHazard)
	case "credential":
		return newHazard("handles secrets")
	case "clean":
		if parsedArguments, isListed := optionSpec("-ndfqxX -e= --dry-run --force --quiet --exclude=").parseArgs(args); !isListed || !parsedArguments.hasFlag("-n", "--dry-run") {
			return newHazard(workLossHazard)
		}
	case "config":
		parsedArguments, isListed := optionSpec("-l --list --get --get-all --get-regexp --local --global --system --show-origin").parseArgs(args)
		if !isListed || len(parsedArguments.operands) > 1 || slices.Contains(parsedArguments.operands, NewLiteral("edit")) {
			return newHazard("writes settings that can name programs")
		}
	case "checkout":
		if operand := a.findCheckoutPath(call, args); operand != "" {
			return newHazard(workLossHazard, operand)
		}
		flags = []string{"--", "-f", "-B", "-p", "--force", "--ours", "--theirs", "--patch", "--pathspec-from-file"}
	case "reset":
		flags = []string{"--hard", "--merge"}
	case "switch":
		flags = []string{"-f", "-C", "--force", "--force-create", "--discard-changes"}
	case "branch", "tag":
		flags = []string{"-d", "-D", "-f", "-M", "-C", "--delete", "--force"}
	case "gc":
		flags = []string{"--prune"}
	case "fetch", "pull", "clone", "ls-remote", "archive", "grep", "difftool":
		if flag := FindFlag(args, "-O", "-x", "--upload-pack", "--exec", "--extcmd", "--open-files-in-pager", "--config", "--template"); flag != "" {
			return newHazard("runs another program", flag)
		}
	case "stash", "reflog", "worktree", "submodule", "bisect":
		actions = []string{"drop", "clear", "expire", "delete", "remove", "deinit", "foreach", "run"}
	default:
		if _, isReadOnly := lookupGitReadOptions(subcommand, nil); !isReadOnly && !isOneOf(subcommand, "add", "mv", "apply", "init", "remote", "notes", "format-patch",
			"fsck", "help", "lfs", "sparse-checkout", "update-index", "hash-object", "range-diff", "cherry", "bundle", "symbolic-ref") {
			return Hazard{PathWords: []string{subcommand}, Description: "may be an alias for any command", IsSuspected: true}
		}
	}
	if flag := FindFlag(args, flags...); flag != "" {
		return newHazard(workLossHazard, flag)
	}
	if action := getFirstText(RemoveFlags(args)); slices.Contains(actions, action) {
		return newHazard("discards work or runs commands", action)
	}
	if (flags != nil || actions != nil) && hasUnknownWord(args) {
		return Hazard{PathWords: []string{subcommand, unknownMarker}, Description: unknownArgumentHazard, IsSuspected: true}
	}
	return Hazard{}
}

// findCheckoutPath returns an operand that is a path, not a branch, or "".
func (a *analyzer) findCheckoutPath(call simpleCommand, args []Word) string {
	if slices.Contains(args, NewLiteral("--")) {
		return "--"
	}
	parsedArguments, _ := optionSpec("-bB= --orphan=").parseArgs(args)
	for i, operand := range parsedArguments.operands {
		paths := a.resolvePaths(operand, call.scope)
		if i > 0 || strings.ContainsAny(operand.Text, "*?[:") || operand.IsKnown && len(paths) == 0 ||
			slices.ContainsFunc(paths, func(path ResolvedPath) bool { return a.Exists(path.RealPath) }) {
			return operand.Text
		}
	}
	return ""
}

// reportImpliedGitFlags reports the flags that the arguments imply, such as
// --force for `git push origin +main`. call.args excludes globalOptions.
func (a *analyzer) reportImpliedGitFlags(call simpleCommand, globalOptions parsedArgs) {
	if a.SkipInvocations {
		return
	}
	subcommand, args := call.args[1].Text, slices.Clone(call.args[2:])
	var impliedFlags []Word
	addImpliedFlags := func(isImplied bool, flags ...string) {
		for _, flag := range flags {
			if isImplied {
				impliedFlags = append(impliedFlags, NewLiteral(flag))
			}
		}
	}
	hasFlag := func(flags ...string) bool { return FindFlag(args, flags...) != "" }
	hasRefspec := func(prefix string) bool {
		return slices.ContainsFunc(args, func(word Word) bool { return len(word.Text) > len(prefix) && strings.HasPrefix(word.Text, prefix) })
	}
	switch subcommand {
	case "push":
		isMirror := hasFlag("--mirror") || slices.ContainsFunc(globalOptions.getValues("-c"), isForcedPushSetting)
		addImpliedFlags(isMirror || hasFlag("-f", "--force", "--force-with-lease") || hasRefspec("+"), "--force")
		addImpliedFlags(isMirror || hasFlag("-d", "--delete", "--prune") || hasRefspec(":") || hasRefspec("+:"), "--delete", "-d")
		for i := range args {
			args[i].Text = getRefspecDestination(args[i])
		}
	case "commit":
		addImpliedFlags(hasFlag("-n", "--no-verify"), "--no-verify", "-n")
	case "branch":
		isDelete := hasFlag("-d", "-D", "--delete")
		isForced := hasFlag("-f", "-D", "-M", "-C", "--force")
		addImpliedFlags(isDelete, "--delete", "-d")
		addImpliedFlags(isForced, "--force")
		addImpliedFlags(isDelete && isForced, "-D")
	}
	a.reportEffect(call.getOrigin(), Invocation{Words: slices.Concat(call.args[:2], args), IsGit: true, ImpliedFlags: impliedFlags})
}

// isForcedPushSetting reports whether a `-c` value forces every push.
func isForcedPushSetting(configEntry Word) bool {
	name, value, _ := strings.Cut(strings.ToLower(configEntry.Text), "=")
	return strings.HasPrefix(name, "remote.") && (strings.HasSuffix(name, ".mirror") || strings.HasSuffix(name, ".push") && strings.HasPrefix(value, "+"))
}

// getRefspecDestination returns "main" for `+main`, `HEAD:main` and
// `refs/heads/main`, and any other word unchanged.
func getRefspecDestination(word Word) string {
	if word.IsFlag() || containsAny(word.Text, "@", "://") {
		return word.Text
	}
	destination := word.Text[strings.LastIndexByte(word.Text, ':')+1:]
	return strings.TrimPrefix(strings.TrimPrefix(destination, "+"), "refs/heads/")
}
