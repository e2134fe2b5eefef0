package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gantry/tools/fspath"
	"gantry/tools/safefile"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
	"gantry/tools/walk"
)

type fileSelection struct {
	root string // absolute path of a file or directory
	glob glob
}

func (e *Env) selectFiles(path, pattern string) (fileSelection, toolcall.Intent, error) {
	intent, err := e.newPathIntent(toolcall.EffectRead, path)
	if err != nil {
		return fileSelection{}, intent, err
	}
	if pattern != "" {
		intent.Target = strings.TrimPrefix(intent.Target+" ", ". ") + pattern
	}
	selection := fileSelection{root: intent.Paths[0]}
	selection.glob, err = parseGlob(pattern, selection.root, e.Dir)
	if err != nil {
		return selection, intent, err
	}
	mayEscapeRoot := slices.ContainsFunc([]string{"/", "../", "~/"}, func(prefix string) bool { return strings.HasPrefix(pattern, prefix) })
	if mayEscapeRoot && !selection.glob.mayIncludeDescendants(e.RelativePath(selection.root), strings.TrimSuffix(selection.root, "/")) {
		return selection, intent, fmt.Errorf("the glob %.200q names files outside %s; pass their directory as path", pattern, selection.root)
	}
	return selection, intent, nil
}

type selectedFile struct {
	path        string // absolute path
	displayPath string
	isSymlink   bool
}

type traversal struct {
	glob                          glob
	absolutePrefix, displayPrefix string
	omissions                     *omissions

	mu              sync.Mutex
	isIgnoredByPath map[string]bool // keyed by path relative to the selection's root
	symlinkPaths    []string        // symbolic links found by the walk, relative to the selection's root
}

// maySelectPath reports whether the glob can select relativePath or a file below it.
func (t *traversal) maySelectPath(relativePath string, isDir bool) bool {
	equivalentPaths := []string{relativePath}
	if t.glob.hasSlash {
		equivalentPaths = []string{relativePath, t.displayPrefix + relativePath, t.absolutePrefix + relativePath}
	}
	if isDir {
		return t.glob.mayIncludeDescendants(equivalentPaths...)
	}
	return t.glob.includesFile(equivalentPaths...)
}

// forEachFile calls visitFile concurrently for each selected file. It adds to
// omittedPaths the paths that the glob could select but the walk skips.
func (e *Env) forEachFile(ctx context.Context, selection fileSelection, omittedPaths *omissions, visitFile func(selectedFile)) error {
	isDir, err := checkRoot(selection.root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e.newNotExistError(ctx, selection.root)
	case err != nil:
		return e.wrapFileError("read", selection.root, err)
	case !isDir:
		visitFile(selectedFile{path: selection.root, displayPath: e.RelativePath(selection.root)})
		return ctx.Err()
	}
	t := &traversal{
		glob: selection.glob, omissions: omittedPaths, isIgnoredByPath: map[string]bool{},
		absolutePrefix: strings.TrimSuffix(selection.root, "/") + "/", displayPrefix: e.getDisplayPrefix(selection.root),
	}
	options := walk.Options{
		ProjectRoot: e.Root, IndexCache: &e.indexCache, OnSkip: t.addIgnoredPath,
		OnError: func(path string) { omittedPaths.addPath(reasonUnreadable, e.RelativePath(path)) },
	}
	if strings.HasPrefix(selection.glob.pattern, ".git/") && !selection.glob.isNegated && fspath.Exists(t.absolutePrefix+".git") {
		t.addIgnoredPath(".git", true, false)
	}
	err = walk.VisitFiles(ctx, selection.root, options, func(relativePath string, entry fs.DirEntry) error {
		isLink := entry.Type() == fs.ModeSymlink
		if isLink {
			t.mu.Lock()
			t.symlinkPaths = append(t.symlinkPaths, relativePath)
			t.mu.Unlock()
		}
		if t.maySelectPath(relativePath, false) {
			visitFile(selectedFile{path: t.absolutePrefix + relativePath, displayPath: t.displayPrefix + relativePath, isSymlink: isLink})
		}
		return nil
	})
	for _, relativePath := range t.symlinkPaths {
		t.recordUnfollowedLink(relativePath)
	}
	return err
}

func (t *traversal) addIgnoredPath(relativePath string, isDir, isTracked bool) {
	reason := reasonIgnored
	if isTracked {
		reason = reasonTracked
	}
	t.mu.Lock()
	t.isIgnoredByPath[relativePath] = true
	t.mu.Unlock()
	if t.maySelectPath(relativePath, isDir) {
		t.omissions.addPath(reason, t.displayPrefix+relativePath)
	}
}

// recordUnfollowedLink adds the symbolic link at relativePath to t.omissions if
// the glob selects its content and the walk did not visit its target.
func (t *traversal) recordUnfollowedLink(relativePath string) {
	info, err := os.Stat(t.absolutePrefix + relativePath)
	if err != nil || !t.maySelectPath(relativePath, info.IsDir()) {
		return
	}
	target, isCovered := strings.CutPrefix(fspath.RealPath(t.absolutePrefix+relativePath), t.absolutePrefix)
	reason := reasonDirectoryLink
	if info.IsDir() {
		isCovered = isCovered && !t.glob.hasSlash
	} else {
		reason, isCovered = reasonFileLink, isCovered && t.maySelectPath(target, false)
	}
	for ancestorPath := target; isCovered && ancestorPath != "."; ancestorPath = filepath.Dir(ancestorPath) {
		isCovered = !t.isIgnoredByPath[ancestorPath] && filepath.Base(ancestorPath) != ".git"
	}
	if !isCovered {
		t.omissions.addPath(reason, t.displayPrefix+relativePath)
	}
}

// checkRoot verifies that path is a directory or regular file, with no symbolic link.
func checkRoot(path string) (isDir bool, err error) {
	var f *os.File
	if isDir = isDirectory(path); isDir {
		f, err = safefile.Open(path, os.O_RDONLY)
	} else {
		f, _, err = textfile.OpenRegularFile(path, os.O_RDONLY)
	}
	if err != nil {
		return false, err
	}
	return isDir, f.Close()
}

func isDirectory(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// getDisplayPrefix returns RelativePath(dir) plus "/", or "" if dir is e.Dir.
func (e *Env) getDisplayPrefix(dir string) string {
	if relativePath := e.RelativePath(dir); relativePath != "." {
		return strings.TrimSuffix(relativePath, "/") + "/"
	}
	return ""
}

// omissionReason labels the paths that a listing or a search skipped.
type omissionReason string

const (
	reasonIgnored       omissionReason = "Ignored, and omitted unless given as path"
	reasonTracked       omissionReason = "Tracked, but omitted by an .ignore file unless given as path"
	reasonDirectoryLink omissionReason = "Symbolic links to directories, not followed unless given as path"
	reasonFileLink      omissionReason = "Symbolic links to files, not searched unless given as path"
	reasonUnreadable    omissionReason = "Unreadable, so the result may be incomplete"
	reasonBinary        omissionReason = "Binary, not searched"
)

const (
	maxOmittedNames     = 8
	maxOmittedNameBytes = 200
)

// omissions collects skipped paths. Only addPath is safe for concurrent use.
type omissions struct {
	mu            sync.Mutex
	pathsByReason map[omissionReason][]string // display paths of the skipped files and directories, by reason
}

func (o *omissions) addPath(reason omissionReason, path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pathsByReason == nil {
		o.pathsByReason = map[omissionReason][]string{}
	}
	o.pathsByReason[reason] = append(o.pathsByReason[reason], path)
}

// formatNotes returns a line for each of reasons, listing its shallowest paths.
func (o *omissions) formatNotes(reasons ...omissionReason) string {
	var notes strings.Builder
	for _, reason := range reasons {
		paths := o.pathsByReason[reason]
		if len(paths) == 0 {
			continue
		}
		slices.SortFunc(paths, func(a, b string) int {
			return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
		})
		names := slices.Clone(paths)
		listedCount, byteCount := 0, 0
		for ; listedCount < min(len(paths), maxOmittedNames) && byteCount < maxOmittedNameBytes; listedCount++ {
			byteCount += len(paths[listedCount])
			names[listedCount] = textfmt.TruncateWithEllipsis(quoteNameIfNeeded(paths[listedCount]), maxOmittedNameBytes)
		}
		notes.WriteString("[" + string(reason) + ": " + textfmt.FormatList(names, listedCount) + "]\n")
	}
	return notes.String()
}
