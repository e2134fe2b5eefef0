package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"gantry/tools"
	"gantry/tools/textfile"
)

// fileMention is a path mentioned in a prompt, with an optional line range.
type fileMention struct {
	path                string
	hasRange            bool
	firstLine, lastLine int
}

// lineRangePattern matches the suffixes :2, :2-3, :2:14, #2, #L2-3, #L2-L3 and #L2C5-L3C9. Columns are ignored.
var lineRangePattern = sync.OnceValue(func() *regexp.Regexp {
	const position = `L?(\d{1,9})(?:[:C]\d+)?`
	return regexp.MustCompile(`(?s)^(.+?)[:#]` + position + `(?:[-–]` + position + `)?$`)
})

// parseMention splits text into a path and an optional line range.
func parseMention(text string) fileMention {
	groups := lineRangePattern().FindStringSubmatch(text)
	if groups == nil {
		return fileMention{path: text}
	}
	firstLine, _ := strconv.Atoi(groups[2]) // cannot fail: the pattern matches at most nine digits
	lastLine, err := strconv.Atoi(groups[3])
	if err != nil {
		lastLine = firstLine
	}
	return fileMention{groups[1], true, min(firstLine, lastLine), max(firstLine, lastLine)}
}

// mentionResolver matches mentions against the file system, and reads each directory at most once.
type mentionResolver struct {
	tree                 *tools.Tree
	fileNamesByDirectory map[string][]string // cache of listFileNames, keyed by directory
}

// resolveMention parses text and reports whether its path exists. If a file is
// named exactly text, such as "a:2", no line range is parsed.
func (r *mentionResolver) resolveMention(text string) (target fileMention, found bool) {
	if r.pathExists(text) {
		return fileMention{path: text}, true
	}
	target = parseMention(text)
	return target, target.hasRange && r.pathExists(target.path)
}

// pathExists reports whether path exists. It returns true on other errors,
// which the later read reports.
func (r *mentionResolver) pathExists(path string) bool {
	resolvedPath, err := r.tree.ResolvePath(path)
	if err == nil {
		_, err = os.Stat(resolvedPath)
	}
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENAMETOOLONG)
}

// sourceExtensions lists the extensions that mark a mention as a path. It omits
// those that often end a decorator or a domain, such as .get, .log and .io.
const sourceExtensions = `c cc cfg cjs conf cpp cs css csv dart ex exs gif go gradle h hpp htm html ini ipynb java jpeg jpg js json
jsx kt lock lua md mdx mjs mod pdf php png proto py pyi rb rs rst scala scss sh sql svelte svg swift tf toml ts tsv tsx txt vue webp xml yaml yml zig`

// isProbablePath reports whether the nonexistent path was meant as a file,
// rather than as a decorator, a user name, an npm package or an import alias.
func (r *mentionResolver) isProbablePath(path string) bool {
	firstComponent, remainder, hasDirectory := strings.Cut(path, "/")
	isCall := strings.Contains(strings.ReplaceAll(path, "/(", "/"), "(")
	switch {
	case strings.Contains(path, " "): // only a quoted or escaped path can contain a space
		return true
	case isCall, strings.ContainsAny(path, `@"'={<`):
		return false
	case firstComponent == "": // an absolute path, or an import alias such as @/components/Button
		topDirectory, _, _ := strings.Cut(remainder, "/")
		return topDirectory != "" && r.pathExists("/"+topDirectory)
	case hasDirectory && r.pathExists("node_modules/@"+firstComponent):
		return false
	case hasDirectory && (remainder == "" || r.pathExists(firstComponent)):
		return true
	}
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	return slices.Contains(strings.Fields(sourceExtensions), extension) || r.hasSimilarFile(path)
}

// hasSimilarFile reports whether a file in path's directory differs from it
// only by an extension or a typo.
func (r *mentionResolver) hasSimilarFile(path string) bool {
	directory, name := filepath.Split(path)
	return slices.ContainsFunc(r.listFileNames(directory), func(siblingName string) bool {
		prefixLength, suffixLength := textfile.CountCommonAffixes(name, siblingName)
		sharedLength := prefixLength + suffixLength
		isTypo := sharedLength >= 4 && max(len(name), len(siblingName))-sharedLength <= 2
		return isTypo || name == strings.TrimSuffix(siblingName, filepath.Ext(siblingName))
	})
}

func (r *mentionResolver) listFileNames(directory string) []string {
	names, isCached := r.fileNamesByDirectory[directory]
	if isCached {
		return names
	}
	if resolvedDirectory, err := r.tree.ResolvePath(directory); err == nil {
		entries, _ := os.ReadDir(resolvedDirectory) // treat an unreadable directory as empty
		for _, entry := range entries {
			if !entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	r.fileNamesByDirectory[directory] = names
	return names
}
