package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/lazyregexp"
)

// defaultConfigPattern matches only what `git init` and a first push configure.
var defaultConfigPattern = lazyregexp.New(`^(?:(?:\[(?:core|user|(?:remote|branch) "[\w./-]+")\]|` +
	`\t(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|name|email|fetch|merge) = [^\\\n\r]*|` +
	`\tremote = \w+|\turl = (?:https://|git@)[\w.:/-]+)\n)*$`)

// isInertRepository reports whether path is a .git directory that cannot make
// git run a program or write elsewhere, as after `git init` or `cargo new`.
func isInertRepository(path string) bool {
	const maxEntries, maxConfigBytes = 10_000, 4096
	standardEntries := []string{"HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "config", "description", "index", "packed-refs", "branches", "hooks", "info", "logs", "objects", "refs"}
	entryCount, hasDefaultConfig := 0, false
	err := filepath.WalkDir(path, func(entryPath string, entry fs.DirEntry, err error) error {
		entryCount++
		if err != nil || entryPath == path {
			return err
		}
		name := entryPath[len(path)+1:]
		firstComponent, subpath, _ := strings.Cut(name, "/")
		info, err := entry.Info()
		switch {
		case err != nil, entryCount > maxEntries, !slices.Contains(standardEntries, firstComponent), firstComponent == "hooks" && subpath != "" && !strings.HasSuffix(subpath, ".sample"):
			return fs.ErrInvalid
		case info.IsDir():
		case !info.Mode().IsRegular(), readFileStatus(entryPath).isHardLinked:
			return fs.ErrInvalid
		case name == "config" && info.Size() <= maxConfigBytes:
			text, err := os.ReadFile(entryPath)
			hasDefaultConfig = err == nil && defaultConfigPattern().Match(text)
		}
		return nil
	})
	return err == nil && hasDefaultConfig && filepath.Base(path) == ".git"
}
