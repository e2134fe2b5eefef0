package prompts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 256 << 10

// promptDir is a directory that may contain prompt files.
type promptDir struct {
	path string
	// projectRoot is empty for a user directory, whose symlinks are unrestricted.
	projectRoot string
}

// joinPromptDirs joins baseDir with each of names. It returns nil if baseDir is "".
func joinPromptDirs(baseDir, projectRoot string, names ...string) (dirs []promptDir) {
	for _, name := range names {
		if baseDir != "" {
			dirs = append(dirs, promptDir{filepath.Join(baseDir, name), projectRoot})
		}
	}
	return dirs
}

// listEntries returns the names of d's non-hidden entries, or nil on error.
func (d promptDir) listEntries() (names []string) {
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (d promptDir) listMarkdownFiles() (paths []string) {
	for _, name := range d.listEntries() {
		if strings.EqualFold(filepath.Ext(name), ".md") {
			paths = append(paths, filepath.Join(d.path, name))
		}
	}
	return paths
}

// findFile returns the path of the entry named fileName, ignoring case.
func (d promptDir) findFile(fileName string) (string, bool) {
	names := d.listEntries()
	i := slices.Index(names, fileName)
	if i < 0 {
		i = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, fileName) })
	}
	if i < 0 {
		return "", false
	}
	return filepath.Join(d.path, names[i]), true
}

// readText returns the file at path as UTF-8, with LF line endings and no BOM.
func (d promptDir) readText(path string) (string, error) {
	data, err := d.readBytes(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return "", fmt.Errorf("%s was not loaded: %w", path, err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

func (d promptDir) readBytes(path string) ([]byte, error) {
	if d.projectRoot != "" {
		var err error
		if path, err = d.resolveProjectFile(path); err != nil {
			return nil, err
		}
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it is larger than %d KB; shorten it", maxFileBytes>>10)
	}
	return os.ReadFile(path)
}

// resolveProjectFile resolves the symlinks in path. The content is sent to the
// model without approval, so the target must be a Markdown file in the project.
func (d promptDir) resolveProjectFile(path string) (string, error) {
	targetPath, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if relativePath, _ := filepath.Rel(d.projectRoot, targetPath); !filepath.IsLocal(relativePath) {
		return "", errors.New("it links to a path outside the project; copy the file instead")
	}
	name := strings.ToLower(filepath.Base(targetPath))
	isMarkdown := slices.Contains([]string{".md", ".mdc", ".markdown", ".cursorrules"}, filepath.Ext(name))
	if !isMarkdown || strings.HasPrefix(name, ".env") {
		return "", errors.New("it links to a file that is not Markdown, which may contain secrets")
	}
	return targetPath, nil
}
