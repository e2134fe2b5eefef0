package permission

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/tools/fspath"
)

// maxTreeEntries limits the directory entries scanned for one command.
const maxTreeEntries = 200_000

func (e *evaluator) addTreeRequirements(tree shellanalysis.TreeRead, req requirement) {
	req.level, req.alwaysAsk, req.isSandboxSafe = levelReadOutside, true, true
	for _, root := range tree.Roots {
		if root == "" {
			e.addUnknownPathRequirement(shellanalysis.AccessRead, req)
		} else if e.scanTree(root, tree.FileTree, req) {
			return
		}
	}
}

// scanTree adds req if a file below root is secret or leaves the project. It
// reports whether the verdict is final, so that other roots can be skipped.
func (e *evaluator) scanTree(root string, tree shellanalysis.FileTree, req requirement) bool {
	walkDir := e.WalkDir
	if walkDir == nil {
		walkDir = filepath.WalkDir
	}
	hasDenyRule := e.hasFileDenyRule(shellanalysis.AccessRead)
	isFinished := func() bool { return e.denialReason != "" || req.reason != "" && !hasDenyRule }
	_ = walkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil { // the command cannot read this path either
			return nil
		}
		e.scannedEntryCount++
		if e.scannedEntryCount > maxTreeEntries {
			req.reason, req.mayEvadeDenyRule = "It searches too many files to check them for secrets.", hasDenyRule
			return fs.SkipAll
		}
		if path != root && tree.ExcludesEntry(entry) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		realPath := path
		if entry.Type()&fs.ModeSymlink != 0 {
			realPath = e.ResolveSymlinks(path)
		}
		leavesTree := realPath != path && !fspath.IsWithin(realPath, root)
		switch {
		case e.IsSecretPath(path) || realPath != path && e.IsSecretPath(realPath):
			req.reason = cmp.Or(req.reason, e.checkSecretRead(shellanalysis.ResolvedPath{LexicalPath: path, RealPath: realPath}, "search_files", req.Span))
		case leavesTree && !fspath.IsWithin(realPath, e.Root) && !e.isInReadableDir(realPath):
			req.reason = fmt.Sprintf("It would follow %s out of the project.", e.formatPath(path))
		case leavesTree && isDirectory(walkDir, realPath):
			req.reason = fmt.Sprintf("It would follow %s to a directory that is not checked for secrets.", e.formatPath(path))
			req.mayEvadeDenyRule = hasDenyRule
		case path != root && entry.IsDir() && !tree.FollowsLinks && isOneOf(entry.Name(), ".git", "node_modules", "site-packages"):
			return fs.SkipDir // these directories are large, and their key files are only test data of dependencies
		}
		if isFinished() {
			return fs.SkipAll
		}
		return nil
	})
	if req.reason != "" {
		e.addRequirement(req)
	}
	return isFinished()
}

func isDirectory(walkDir func(string, fs.WalkDirFunc) error, path string) (isDir bool) {
	_ = walkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		isDir = err == nil && entry.IsDir() // the command cannot search an unreadable path either
		return fs.SkipAll
	})
	return isDir
}

// checkSecretRead returns the approval reason for printing the secret at path,
// and denies the call if a rule denies reading it.
func (e *evaluator) checkSecretRead(path shellanalysis.ResolvedPath, saferTool string, span shellanalysis.Span) string {
	hint := saferTool + " excludes such files."
	if rule := e.findDenyRule(path, shellanalysis.AccessRead); rule != nil {
		e.denyCall(span, fmt.Sprintf("It would read %s. %s %s", e.formatPath(path.LexicalPath), formatDenial(*rule), hint))
	}
	return fmt.Sprintf("It would read %s, which may contain secrets. %s", e.formatPath(path.LexicalPath), hint)
}

func (e *evaluator) addGitRequirements(gitRead shellanalysis.GitRead, req requirement) {
	mayPrintDeniedFile := gitRead.PrintsContent && e.hasFileDenyRule(shellanalysis.AccessRead)
	if !gitRead.IsExact && mayPrintDeniedFile {
		e.addUnknownPathRequirement(shellanalysis.AccessRead, req)
	}
	for i := 0; i < len(gitRead.Listings) && e.denialReason == ""; i++ {
		e.checkGitListing(gitRead, i, req.EffectOrigin)
	}
	if !gitRead.IsExact {
		return
	}
	req.reason = strictModeReason
	if slices.ContainsFunc(gitRead.Dirs, func(dir string) bool { return !e.isGitSafe(dir) }) {
		req.level, req.reason = levelRunProgram, "The repository's configuration may make git run a program."
		req.mayEvadeDenyRule = mayPrintDeniedFile
	}
	e.addRequirement(req)
}

func (e *evaluator) checkGitListing(gitRead shellanalysis.GitRead, index int, origin shellanalysis.EffectOrigin) {
	output, err := "", errors.ErrUnsupported
	if e.RunGit != nil {
		output, err = e.RunGit(gitRead.Dirs[index], gitRead.Listings[index]...)
		// If an inexact listing fails or omits a word, assume all tracked files print.
		if !gitRead.IsExact && (err != nil || gitRead.HasUnknownWord) {
			output, err = e.RunGit(e.Root, "ls-files", "-z")
		}
	}
	if err != nil && !isEmptyResultError(err) {
		const reason = "git could not list the files that this would print."
		e.addRequirement(requirement{EffectOrigin: origin, level: levelReadOutside, reason: reason, mayEvadeDenyRule: e.hasFileDenyRule(shellanalysis.AccessRead)})
	}
	for entry := range strings.SplitSeq(output, "\x00") {
		entry = strings.TrimLeft(entry, "\n")
		_, pathAfterRevision, _ := strings.Cut(entry, ":") // git grep prints REVISION:PATH
		for _, name := range []string{entry, pathAfterRevision} {
			if path := filepath.Join(e.Root, name); name != "" && e.IsSecretPath(path) {
				reason := e.checkSecretRead(shellanalysis.ResolvedPath{LexicalPath: path, RealPath: path}, "git_diff", origin.Span)
				e.addRequirement(requirement{EffectOrigin: origin, reason: reason, alwaysAsk: true})
			}
		}
	}
}

// isEmptyResultError reports whether err means that git found nothing to print,
// as for a search without a match. It matches the text, since git has no error codes.
func isEmptyResultError(err error) bool {
	return strings.HasSuffix(err.Error(), "exit status 1") || slices.ContainsFunc(
		[]string{"unknown revision", "bad revision", "does not have any commits", "No stash entries"},
		func(message string) bool { return strings.Contains(err.Error(), message) })
}

func (e *evaluator) isGitSafe(dir string) bool {
	if _, isCached := e.isGitSafeByDir[dir]; !isCached {
		e.isGitSafeByDir[dir] = e.IsGitConfigSafe != nil && e.IsGitConfigSafe(dir)
	}
	return e.isGitSafeByDir[dir]
}
