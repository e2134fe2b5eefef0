//go:build unix

package secret

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"gantry/tools/fspath"
)

const (
	maxFileBytes = 1 << 20 // in bytes; larger files are not searched for secrets
	// maxSearchDirectories and maxSearchEntries bound the one breadth-first search for a project's secret files.
	maxSearchDirectories = 200
	maxSearchEntries     = 5000
	maxWatchedFiles      = 100
)

type fileCache struct {
	mu           sync.Mutex
	stamps       fspath.Stamps // nil before the first Refresh
	watchedPaths []string      // secret files, which Refresh reads again when they change
}

// Refresh adds the secrets in the project's secret files, and in paths, to the
// known values. A path may name a file or a directory, and need not exist. An
// unchanged file costs one stat.
func (r *Redactor) Refresh(paths ...string) {
	if r == nil {
		return
	}
	cache := &r.fileCache
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.stamps == nil {
		cache.stamps = fspath.Stamps{}
		cache.searchProject(r.sources.ProjectRoot)
	}
	var values []string
	for _, path := range slices.Concat(paths, []string{r.sources.ProjectRoot}) {
		values = append(values, r.sources.extractFileSecrets(path, cache.readIfChanged(path))...)
	}
	for _, path := range slices.Clone(cache.watchedPaths) {
		values = append(values, r.sources.extractFileSecrets(path, cache.readIfChanged(path))...)
	}
	allowedValues := r.loadValues().allowedValues
	r.AddValues(slices.DeleteFunc(values, func(value string) bool { return allowedValues[value] })...)
}

func (c *fileCache) searchProject(root string) {
	queue, entryCount := []string{root}, 0
	for i := 0; i < min(len(queue), maxSearchDirectories) && entryCount < maxSearchEntries; i++ {
		entries := c.watchSecretFiles(queue[i])
		entryCount += len(entries)
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() && !strings.HasPrefix(name, ".") && !slices.Contains([]string{"node_modules", "vendor", "venv", "target", "testdata"}, name) {
				queue = append(queue, filepath.Join(queue[i], name))
			}
		}
	}
}

// watchSecretFiles adds the secret files of directory to c.watchedPaths, and returns its entries.
func (c *fileCache) watchSecretFiles(directory string) []fs.DirEntry {
	file, err := os.OpenFile(directory, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(maxSearchEntries) // on error, use the entries read so far
	for _, entry := range entries {
		if entry.IsDir() || len(c.watchedPaths) == maxWatchedFiles || !isCredentialFile(entry.Name()) && !isProbableKeyFile(entry.Name()) {
			continue
		}
		if path := filepath.Join(directory, entry.Name()); !slices.Contains(c.watchedPaths, path) {
			c.watchedPaths = append(c.watchedPaths, path)
		}
	}
	return entries
}

// isCredentialFile reports whether the secrets in path become known values.
func isCredentialFile(path string) bool {
	return IsSecretFile(path) || strings.HasSuffix(path, ".tfvars") || strings.HasSuffix(path, "/.git/config")
}

// isProbableKeyFile reports whether name, such as deploy_key, suggests a
// private key. A recursive grep can print lines of such a file without the
// BEGIN line.
func isProbableKeyFile(name string) bool {
	extension := filepath.Ext(name)
	return extension == ".pem" || (extension == "" || extension == ".asc") && containsAnyFold(name, "key", "rsa", "ed25519")
}

// readIfChanged returns the content of the file at path, or nil if it is
// unchanged since the last call. If path is a changed directory, it watches its
// secret files.
func (c *fileCache) readIfChanged(path string) []byte {
	stamp := fspath.ReadStamp(path)
	if c.stamps[path] == stamp {
		return nil
	}
	c.stamps[path] = stamp
	c.watchSecretFiles(path)
	return readSmallFile(path)
}

// FileContainsSecret reports whether Redact would change the content of the
// regular file at path.
func (r *Redactor) FileContainsSecret(path string) bool {
	return len(r.findSpans(readSmallFile(path))) > 0
}

// readSmallFile returns nil unless path is a readable regular file of at most maxFileBytes bytes.
func readSmallFile(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxFileBytes {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxFileBytes)) // a partial read may still contain secrets
	return content
}
