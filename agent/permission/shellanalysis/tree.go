package shellanalysis

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"
)

// FileTree describes a superset of the files that a recursive command reads.
type FileTree struct {
	roots []Word
	// If include is not empty, a file name must match one of its patterns.
	includePatterns, excludePatterns, excludeDirPatterns []string
	skipsHidden, FollowsLinks                            bool
}

// getSearchedTree returns the tree below roots, and whether call is recursive.
func getSearchedTree(call simpleCommand, parsedArguments parsedArgs, roots []Word) (FileTree, bool) {
	if len(roots) == 0 {
		roots = []Word{NewLiteral(".")}
	}
	tree := FileTree{roots: roots}
	switch call.getBaseName() {
	case "grep", "egrep", "fgrep":
		// The last matching filter applies. If --exclude is first, other files match.
		hasExclude := false
		for _, flag := range parsedArguments.flags {
			switch {
			case flag.name == "--exclude":
				tree.excludePatterns = append(tree.excludePatterns, filterPortablePatterns(flag.value)...)
				hasExclude = true
			case flag.name == "--include" && hasExclude:
				tree.includePatterns, tree.excludePatterns = []string{"*"}, nil
			case flag.name == "--include":
				tree.includePatterns = append(tree.includePatterns, buildNamePattern(flag.value))
			}
		}
		tree.excludeDirPatterns = filterPortablePatterns(parsedArguments.getValues("--exclude-dir")...)
		tree.FollowsLinks = parsedArguments.hasFlag("-R", "--dereference-recursive")
		return tree, parsedArguments.hasFlag("-r", "-R", "-d", "--recursive", "--dereference-recursive")
	case "rg":
		tree.FollowsLinks = parsedArguments.hasFlag("-L", "--follow")
		// A glob or type that matches a hidden file includes that file.
		tree.skipsHidden = !parsedArguments.hasFlag("-.", "-u", "--hidden", "--unrestricted") &&
			!slices.ContainsFunc(parsedArguments.getValues("-t", "--type"), func(word Word) bool { return isOneOf(word.Text, "sh", "all") })
		for _, glob := range parsedArguments.getValues("-g", "--glob", "--iglob") {
			if excludedGlob, ok := strings.CutPrefix(glob.Text, "!"); ok {
				tree.excludePatterns = append(tree.excludePatterns, filterPortablePatterns(Word{Text: excludedGlob, IsKnown: glob.IsKnown})...)
			} else {
				tree.skipsHidden, tree.excludePatterns = false, nil
				tree.includePatterns = append(tree.includePatterns, buildNamePattern(glob))
			}
		}
		tree.excludeDirPatterns = tree.excludePatterns
		_, files := parsedArguments.splitScripts()
		return tree, len(files) > 0 || !call.hasInput
	case "diff":
		tree.FollowsLinks = true
		return tree, true
	}
	return tree, false
}

// buildNamePattern returns a pattern for a superset of the names matched by glob.
func buildNamePattern(glob Word) string {
	name := filepath.Base(glob.Text)
	if !glob.IsKnown || strings.ContainsAny(name, `[\`) || !doublestar.ValidatePattern(name) {
		return "*"
	}
	return strings.ToLower(name)
}

// filterPortablePatterns returns the globs that all programs interpret alike.
func filterPortablePatterns(globs ...Word) []string {
	var patterns []string
	for _, glob := range globs {
		if glob.IsKnown && !strings.ContainsAny(glob.Text, `/[]{}\`) {
			patterns = append(patterns, glob.Text)
		}
	}
	return patterns
}

func matchesAnyPattern(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

func (a *analyzer) reportTreeRead(tree FileTree, origin EffectOrigin, scope scope) {
	if a.SkipIndirectReads {
		return
	}
	effect := TreeRead{FileTree: tree}
	for _, root := range tree.roots {
		paths := a.resolvePaths(root, scope)
		if len(paths) == 0 {
			effect.Roots = append(effect.Roots, "")
		}
		for _, path := range paths {
			if !isStreamDevice(root.Text) {
				effect.Roots = append(effect.Roots, path.RealPath)
			}
		}
	}
	a.reportEffect(origin, effect)
}

// ExcludesEntry reports whether the command skips entry.
func (t FileTree) ExcludesEntry(entry fs.DirEntry) bool {
	name := entry.Name()
	switch {
	case t.skipsHidden && name[0] == '.':
		return true
	case entry.IsDir():
		return matchesAnyPattern(t.excludeDirPatterns, name)
	case entry.Type()&fs.ModeSymlink != 0:
		return !t.FollowsLinks
	}
	return matchesAnyPattern(t.excludePatterns, name) || len(t.includePatterns) > 0 && !matchesAnyPattern(t.includePatterns, strings.ToLower(name))
}

type findCommand struct {
	FileTree
	commands       [][]Word // the operands of -exec, -execdir, -ok and -okdir
	changesDir     bool     // if true, commands run in the directory of each file, as with -execdir
	isReadOnly     bool     // the expression has only tests, print actions and commands
	printsMetadata bool     // find prints more than paths, as with -ls or -printf
	hasFilter      bool     // a test selects a subset of the files
}

func parseFind(args []Word) findCommand {
	findCall := findCommand{FileTree: FileTree{FollowsLinks: true}, isReadOnly: true}
	for len(args) > 0 && isOneOf(args[0].Text, "-P", "-H", "-L", "-E") {
		findCall.isReadOnly, args = findCall.isReadOnly && args[0].Text != "-L", args[1:]
	}
	for len(args) > 0 && !args[0].IsFlag() && !isOneOf(args[0].Text, "(", "!") {
		findCall.roots, args = append(findCall.roots, args[0]), args[1:]
	}
	if len(findCall.roots) == 0 {
		findCall.roots = []Word{NewLiteral(".")}
	}
	findCall.isReadOnly = findCall.isReadOnly && !hasUnknownWord(findCall.roots) && !hasUnknownWord(args)
	hasBranches, hasAction := false, false
	for i := 0; i < len(args); i++ {
		switch text := args[i].Text; text {
		case "-exec", "-execdir", "-ok", "-okdir":
			startIndex := i + 1
			for i = startIndex; i < len(args) && args[i].Text != ";" && (args[i].Text != "+" || args[i-1].Text != "{}"); {
				i++
			}
			findCall.commands, findCall.changesDir, hasAction = append(findCall.commands, args[startIndex:i]), findCall.changesDir || strings.HasSuffix(text, "dir"), true
		case "-name", "-iname":
			if isNegated := i > 0 && isOneOf(args[i-1].Text, "!", "-not"); i+1 < len(args) && !isNegated && !hasAction && findCall.includePatterns == nil {
				findCall.includePatterns = []string{buildNamePattern(args[i+1])}
			}
			findCall.hasFilter = true
			i++
		case "-path", "-ipath", "-wholename", "-regex", "-iregex", "-size", "-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin",
			"-newer", "-newermt", "-perm", "-user", "-group":
			findCall.hasFilter = true
			i++
		case "-type", "-maxdepth", "-mindepth", "-regextype":
			i++
		case "-printf":
			findCall.printsMetadata = true
			i++
		case "-o", "-or", ",", "(", ")":
			hasBranches = true
		case "-print", "-print0", "-ls":
			hasAction, findCall.printsMetadata = true, findCall.printsMetadata || text == "-ls"
		case "-empty", "-executable":
			findCall.hasFilter = true
		case "!", "-not", "-a", "-and", "-prune", "-quit", "-depth", "-xdev", "-readable", "-writable", "-true", "-false":
		default:
			findCall.isReadOnly = false
		}
	}
	if hasBranches {
		findCall.includePatterns = nil
	}
	return findCall
}

func (a *analyzer) analyzeFind(call simpleCommand) {
	findCall := parseFind(call.args[1:])
	for _, root := range findCall.roots {
		a.reportAccess(root, AccessList, call.getOrigin(), call.scope)
	}
	if findCall.isReadOnly && call.isSystemProgram() {
		a.detectCriticalErasure(call)
		a.reportEffect(call.getOrigin(), ReadOnlyCall{})
	} else {
		a.reportProgram(call, findHazard(call), false)
	}
	for _, command := range findCall.commands {
		if len(command) == 0 {
			continue
		}
		nestedCall := simpleCommand{scope: call.newNestedScope(), args: replacePlaceholder(command, "{}", Word{Text: unknownMarker, findOutput: &findCall.FileTree}), isExternal: true}
		if findCall.changesDir {
			nestedCall.dirs = nil
		}
		a.analyzeCall(nestedCall)
	}
}

// getFindOutput returns the files that stmt lists, if it is a find command that
// prints only paths, and nil otherwise.
func (a *analyzer) getFindOutput(stmt *syntax.Stmt, scope scope) *FileTree {
	cmd, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(cmd.Args) == 0 || cmd.Args[0].Lit() != "find" || a.functionsByName["find"] != nil {
		return nil
	}
	findCall := parseFind(a.expandWords(cmd.Args[1:], scope))
	if !findCall.isReadOnly || findCall.printsMetadata || len(findCall.commands) > 0 {
		return nil
	}
	return &findCall.FileTree
}
