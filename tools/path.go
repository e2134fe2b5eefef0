package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"gantry/tools/fspath"
	"gantry/tools/safefile"
	"gantry/tools/textfile"
	"gantry/tools/toolcall"
)

// ResolvePath returns the absolute form of path, which need not exist, with
// symbolic links resolved. It is relative to Dir, and ~ is the home directory. A
// nonexistent name resolves to the only entry with the same normalizeName result.
func (t *Tree) ResolvePath(path string) (string, error) {
	resolvedPath, err := fspath.Resolve(resolveEquivalentPath(t.makeAbsolutePath(path), normalizeName))
	if err != nil {
		return "", fmt.Errorf("cannot use the path %.200q: %w", path, err)
	}
	return resolvedPath, nil
}

// makeAbsolutePath resolves path against Dir and expands ~. It does not clean the
// result, because "link/.." is the parent of the link's target.
func (t *Tree) makeAbsolutePath(path string) string {
	if homeDir, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return homeDir + path[1:]
	}
	if filepath.IsAbs(path) {
		return path
	}
	return t.Dir + "/" + path
}

// ContainsPath reports whether the clean, absolute path is within Root.
func (t *Tree) ContainsPath(path string) bool { return fspath.IsWithin(path, t.Root) }

// RelativePath returns absolutePath relative to Dir if it is within Root, and
// otherwise unchanged. ResolvePath is its inverse.
func (t *Tree) RelativePath(absolutePath string) string {
	relativePath, err := filepath.Rel(t.Dir, absolutePath)
	switch {
	case err != nil || !t.ContainsPath(absolutePath):
		return absolutePath
	case relativePath == "~" || strings.HasPrefix(relativePath, "~/"):
		return "./" + relativePath
	}
	return relativePath
}

// newPathIntent returns the intent of a call that has effect on path.
func (t *Tree) newPathIntent(effect toolcall.Effect, path string) (toolcall.Intent, error) {
	resolvedPath, err := t.ResolvePath(path)
	if err != nil {
		return toolcall.Intent{}, err
	}
	intent := toolcall.Intent{Effect: effect, Target: t.RelativePath(resolvedPath), Paths: []string{resolvedPath}}
	if namedPath := filepath.Clean(resolveEquivalentPath(t.makeAbsolutePath(path), normalizeName)); namedPath != resolvedPath {
		intent.UnresolvedPath = namedPath
		if t.ContainsPath(namedPath) {
			intent.Target = t.RelativePath(namedPath) + " → " + intent.Target
		}
	}
	if effect == toolcall.EffectRead && t.isSavedOutput(resolvedPath) {
		intent.Effect = toolcall.EffectNone
	}
	return intent, nil
}

// wrapFileError adds operation and path to err. It returns ErrStale if the file
// changed or a path component became a symbolic link.
func (t *Tree) wrapFileError(operation, path string, err error) error {
	if errors.Is(err, safefile.ErrSymlink) || errors.Is(err, textfile.ErrChanged) {
		return ErrStale
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // avoids repeating the operation and the path
	}
	return fmt.Errorf("cannot %s %s: %w", operation, t.RelativePath(path), err)
}

// normalizeName converts name to NFC and replaces Unicode spaces (as in macOS
// screenshot names) and curly quotes with ASCII, since models rarely type them.
func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
			return r
		case unicode.Is(unicode.Zs, r):
			return ' '
		case r == '‘' || r == '’' || r == 'ʼ':
			return '\''
		case r == '“' || r == '”':
			return '"'
		}
		return r
	}, norm.NFC.String(name))
}

func foldName(name string) string { return strings.ToLower(normalizeName(name)) }

// maxPathLength (Linux's PATH_MAX) limits resolveEquivalentPath's recursion.
const maxPathLength = 4096

// resolveEquivalentPath replaces each nonexistent component of the absolute path with
// the only directory entry, if any, that has the same computeKey result.
func resolveEquivalentPath(path string, computeKey func(name string) string) string {
	directory, name := filepath.Split(path)
	if directory == "" || len(path) > maxPathLength || fspath.Exists(path) {
		return path
	}
	directory = resolveEquivalentPath(directory[:len(directory)-1], computeKey) + "/"
	if fspath.Exists(directory + name) {
		return directory + name
	}
	expectedKey := computeKey(name)
	entries, _ := os.ReadDir(directory)
	matches := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return computeKey(entry.Name()) != expectedKey })
	if len(matches) == 1 {
		return directory + matches[0].Name()
	}
	return directory + name
}
