package shellanalysis

import (
	"path/filepath"
	"slices"
	"strings"
)

const maxPathBytes = 4096 // a word longer than this is not treated as a path

// resolveOperands returns the files that call is known to modify, and its other
// arguments that may name a file.
func (a *analyzer) resolveOperands(call simpleCommand) (targets, operands []Operand) {
	baseName, targetWords := call.getBaseName(), listWriteTargets(call)
	for _, word := range targetWords {
		if !isStreamDevice(word.Text) {
			targets = append(targets, Operand{Text: word.Text, Paths: a.resolvePaths(word, call.scope)})
		}
	}
	program, isReadOnly := lookupReadOnlyProgram(baseName)
	if isReadOnly && !program.listsOnly || isOneOf(baseName, "find", "touch", "mkdir", "rm", "chmod") {
		return targets, nil
	}
	args := call.args[1:]
	if len(args) > 0 && hasSubcommands(baseName) && !strings.ContainsAny(args[0].Text, "./") {
		args = args[1:]
	}
	for i, arg := range args {
		isExcluded := strings.HasPrefix(arg.Text, "--exclude") || i > 0 && args[i-1].Text == "--exclude"
		path := extractPath(arg.Text)
		if arg.IsKnown && path != "" && !isExcluded && (baseName == "mv" || !slices.Contains(targetWords[max(0, len(targetWords)-2):], arg)) {
			looksLikePath := !strings.Contains(path, " ") && (path[0] == '.' || strings.Contains(path, "/"))
			operands = append(operands, Operand{arg.Text, a.resolvePaths(NewLiteral(path), call.scope), looksLikePath})
		}
	}
	return targets, operands
}

// extractPath returns the possible path in an argument such as --env-file=.env
// or @.env, or "" if it cannot contain one.
func extractPath(text string) string {
	if _, value, ok := strings.Cut(text, "="); ok {
		text = value
	}
	text = strings.TrimPrefix(strings.TrimPrefix(text, "@"), "file://")
	if strings.HasPrefix(text, "-") || len(text) > maxPathBytes || containsAny(text, "://", "\n") {
		return ""
	}
	return text
}

// listWriteTargets returns the files that call modifies, for common programs.
func listWriteTargets(call simpleCommand) []Word {
	args := call.args[1:]
	switch call.getBaseName() {
	case "rm", "rmdir", "unlink", "shred", "truncate", "touch", "mkdir", "tee", "chmod", "chown", "chgrp":
		return RemoveFlags(args)
	case "mv":
		return append(RemoveFlags(args), listCopyDestinations(args)...)
	case "cp", "ln", "install", "rsync":
		return listCopyDestinations(args)
	case "sed", "perl":
		if FindFlag(args, "-i", "--in-place") != "" {
			parsedArguments, _ := optionSpec("-i? -ef= --expression= --file=").parseArgs(args)
			_, fileOperands := parsedArguments.splitScripts()
			return slices.DeleteFunc(fileOperands, func(word Word) bool { return word == NewLiteral("") })
		}
	case "dd":
		for _, arg := range args {
			if outputPath, ok := strings.CutPrefix(arg.Text, "of="); ok {
				return []Word{{Text: outputPath, IsKnown: arg.IsKnown}}
			}
		}
	case "sort", "curl", "gcc", "cc", "clang", "go", "git":
		parsedArguments, _ := optionSpec("-o= --output=").parseArgs(args)
		return parsedArguments.getValues("-o", "--output")
	case "wget":
		parsedArguments, _ := optionSpec("-O= --output-document=").parseArgs(args)
		return parsedArguments.getValues("-O", "--output-document")
	case "find":
		if i := slices.IndexFunc(args, func(word Word) bool { return strings.HasPrefix(word.Text, "-fprint") || word.Text == "-fls" }); i >= 0 {
			return args[i+1 : min(i+2, len(args))]
		}
		if slices.Contains(args, NewLiteral("-delete")) {
			return parseFind(args).roots
		}
	}
	return nil
}

// listCopyDestinations returns the paths that cp, mv or ln may write with args:
// TARGET/NAME for each source, in case TARGET is a directory, and then TARGET.
func listCopyDestinations(args []Word) []Word {
	parsedArguments, _ := optionSpec("-tmS= --target-directory=").parseArgs(args)
	sources, targetDirs := parsedArguments.operands, parsedArguments.getValues("-t", "--target-directory")
	if len(targetDirs) == 0 && len(sources) > 1 {
		sources, targetDirs = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	var fileOperands []Word
	for _, source := range sources {
		if len(targetDirs) > 0 && source.IsKnown && targetDirs[0].IsKnown && filepath.Ext(targetDirs[0].Text) == "" && !isStreamDevice(targetDirs[0].Text) {
			fileOperands = append(fileOperands, NewLiteral(targetDirs[0].Text+"/"+filepath.Base(source.Text)))
		}
	}
	return append(fileOperands, targetDirs...)
}
