// Package fspath resolves symlinks, tests path containment and escapes globs.
// Permissions, the sandbox and undo share it, to resolve links identically.
package fspath

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks limits the symlinks followed for one path, as Linux does.
const maxLinks = 40

// Resolve resolves every symlink in an absolute path. Unlike
// filepath.EvalSymlinks, it accepts a nonexistent file, even behind a dangling
// link. On error, resolvedPath contains the unresolved components unchanged.
func Resolve(path string) (resolvedPath string, firstErr error) {
	resolvedPath, _, firstErr = traceLinks(path)
	return resolvedPath, firstErr
}

// Link is a symlink at Path that points to Target. Path's directory is real.
type Link struct{ Path, Target string }

// TraceLinks is like RealPath, and also returns the links followed, in order.
func TraceLinks(path string) (resolvedPath string, links []Link) {
	resolvedPath, links, _ = traceLinks(path)
	return resolvedPath, links
}

func traceLinks(path string) (resolvedPath string, links []Link, firstErr error) {
	resolvedPath = "/"
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		dir := resolvedPath
		if resolvedPath = filepath.Join(dir, name); name == "" || name == "." || name == ".." {
			continue
		}
		target, err := os.Readlink(resolvedPath)
		switch {
		case errors.Is(err, syscall.EINVAL) && !strings.Contains(name, "\x00"), errors.Is(err, fs.ErrNotExist):
		case err != nil:
			firstErr = cmp.Or(firstErr, errors.Unwrap(err))
		case len(links) == maxLinks:
			firstErr = cmp.Or(firstErr, error(syscall.ELOOP))
		default:
			links = append(links, Link{resolvedPath, target})
			resolvedPath, path = dir, target+"/"+path
			if filepath.IsAbs(target) {
				resolvedPath = "/"
			}
		}
	}
	return resolvedPath, links, firstErr
}

// RealPath is Resolve without the error, which recurs when path is accessed.
func RealPath(path string) string {
	resolvedPath, _ := Resolve(path)
	return resolvedPath
}

// MakeAbsolute cleans path, resolving it against dir if it is relative.
func MakeAbsolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// IsWithin reports whether the clean path equals dir or is a descendant of it.
// It returns false if dir is empty.
func IsWithin(path, dir string) bool {
	return strings.HasPrefix(path, dir) && endsAtSeparator(path, dir)
}

// IsWithinFold is IsWithin for a case-insensitive file system.
func IsWithinFold(path, dir string) bool {
	return len(path) >= len(dir) && endsAtSeparator(path, dir) && strings.EqualFold(path[:len(dir)], dir)
}

func endsAtSeparator(path, dir string) bool {
	return dir != "" && (len(path) == len(dir) || path[len(dir)] == '/' || dir[len(dir)-1] == '/')
}

// RelativeTo returns path relative to dir, and whether path is within dir.
func RelativeTo(path, dir string) (relativePath string, isWithin bool) {
	relativePath, err := filepath.Rel(dir, path)
	return relativePath, err == nil && filepath.IsLocal(relativePath)
}

// Exists reports whether path exists. A dangling symlink counts as existing.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// GlobCharacters contains the bytes that are special in a doublestar pattern.
const GlobCharacters = `*?[]{}\`

// EscapeGlob returns a pattern that matches only text. It does not escape a
// comma, which is special only inside braces. Saved rules contain its output.
func EscapeGlob(text string) string {
	if !strings.ContainsAny(text, GlobCharacters) {
		return text
	}
	var escapedText strings.Builder
	for i := range len(text) {
		if strings.IndexByte(GlobCharacters, text[i]) >= 0 {
			escapedText.WriteByte('\\')
		}
		escapedText.WriteByte(text[i])
	}
	return escapedText.String()
}

// HasGlob reports whether pattern has an unescaped wildcard.
func HasGlob(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?', '[', '{':
			return true
		}
	}
	return false
}
