package walk

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/textfile"
)

// maxFileBytes limits an ignore or configuration file. A larger one is skipped.
const maxFileBytes = 16 << 20

// ruleSet is an immutable linked list of the ignore files that apply in a
// directory, from the nearest to the repository root.
type ruleSet struct {
	parent     *ruleSet
	dir        string // the directory that patterns are relative to
	patterns   []pattern
	ignoreCase bool // git's core.ignoreCase
	// excludesTracked is set for an .ignore file, which git does not read.
	excludesTracked bool
}

// loadRules returns the rules that apply in root, starting at its ancestor dir.
func loadRules(dir, root string) *ruleSet {
	r := (*ruleSet)(nil).enterDirectory(dir, newEntryChecker(dir))
	for name := range strings.FieldsFuncSeq(withTrailingSlash(root)[len(dir):], func(c rune) bool { return c == '/' }) {
		if r.isIgnored(dir+name, true) {
			r = &ruleSet{ignoreCase: r.ignoreCase}
		}
		dir += name + "/"
		r = r.enterDirectory(dir, newEntryChecker(dir))
	}
	return r
}

// findRuleRoot returns the outermost directory whose ignore files apply.
func findRuleRoot(root, projectRoot string) string {
	for dir, previousDir := root, ""; dir != previousDir; dir, previousDir = filepath.Dir(dir), dir {
		if fspath.Exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	if projectRoot != "" && strings.HasPrefix(root, withTrailingSlash(projectRoot)) {
		return projectRoot
	}
	return root
}

func loadBaseRules(dir string) *ruleSet {
	gitDir := git.ResolveCommonDir(git.ResolveGitDir(dir))
	config := loadConfig(gitDir)
	r := &ruleSet{ignoreCase: config.ignoreCase}
	return r.withPatterns(dir, textfile.ReadOptionalFile(fspath.MakeAbsolute(dir, config.excludesPath), maxFileBytes, os.Stat), false).
		withPatterns(dir, textfile.ReadOptionalFile(filepath.Join(gitDir, "info", "exclude"), maxFileBytes, os.Stat), false)
}

// enterDirectory returns r extended by the ignore files in dir. If r is nil or
// dir is a repository, it extends the base rules instead.
func (r *ruleSet) enterDirectory(dir string, hasEntry func(name string) bool) *ruleSet {
	if r == nil || hasEntry(".git") {
		r = loadBaseRules(dir)
	}
	for _, name := range [...]string{".gitignore", ".ignore"} {
		if hasEntry(name) {
			r = r.withPatterns(dir, textfile.ReadOptionalFile(dir+name, maxFileBytes, os.Lstat), name == ".ignore") // Lstat, because git does not follow a symbolic link to an ignore file
		}
	}
	return r
}

func (r *ruleSet) withPatterns(dir, text string, excludesTracked bool) *ruleSet {
	patterns := parsePatterns(text, r.ignoreCase)
	if len(patterns) == 0 {
		return r
	}
	return &ruleSet{parent: r, dir: dir, patterns: patterns, ignoreCase: r.ignoreCase, excludesTracked: excludesTracked}
}

func (r *ruleSet) isIgnored(path string, isDir bool) bool {
	return r.findExcludingRules(path, isDir) != nil
}

// findExcludingRules returns the ruleSet that excludes path, or nil. The last
// matching pattern of the nearest ignore file takes precedence.
func (r *ruleSet) findExcludingRules(path string, isDir bool) *ruleSet {
	if r.ignoreCase {
		path = lowerASCII(path)
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; r != nil; r = r.parent {
		for i := range slices.Backward(r.patterns) {
			p := &r.patterns[i]
			if !p.matchPath(path[len(r.dir):], name, isDir) {
				continue
			}
			if p.isNegated {
				return nil
			}
			return r
		}
	}
	return nil
}

func newEntryChecker(dir string) func(name string) bool {
	return func(name string) bool { return fspath.Exists(dir + name) }
}

// maxIncludeDepth is git's limit on nested [include] sections.
const maxIncludeDepth = 10

type gitConfig struct {
	excludesPath string
	ignoreCase   bool
}

func loadConfig(gitDir string) gitConfig {
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expandHome("~/.config"))
	configPaths := []string{filepath.Join(configHome, "git", "config"), expandHome("~/.gitconfig")}
	if globalPath, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		configPaths = []string{globalPath}
	}
	c := gitConfig{excludesPath: filepath.Join(configHome, "git", "ignore")}
	for _, configPath := range append(configPaths, filepath.Join(gitDir, "config")) {
		c.readFile(configPath, 0)
	}
	return c
}

func (c *gitConfig) readFile(configPath string, includeDepth int) {
	section := ""
	for line := range strings.Lines(textfile.ReadOptionalFile(configPath, maxFileBytes, os.Stat)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			section, line, _ = strings.Cut(line[1:], "]")
		}
		key, value, hasValue := strings.Cut(line, "=")
		switch value = unquoteValue(value); strings.ToLower(section + "." + strings.TrimSpace(key)) {
		case "core.excludesfile":
			c.excludesPath = expandHome(value)
		case "core.ignorecase":
			c.ignoreCase = !hasValue || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
		case "include.path":
			if includeDepth < maxIncludeDepth {
				c.readFile(fspath.MakeAbsolute(filepath.Dir(configPath), expandHome(value)), includeDepth+1)
			}
		}
	}
}

// unquoteValue removes the quotes, escapes and trailing comment of value.
func unquoteValue(value string) string {
	var unquotedBytes []byte
	isQuoted := false
	for i := 0; i < len(value) && (isQuoted || value[i] != '#' && value[i] != ';'); i++ {
		switch {
		case value[i] == '"':
			isQuoted = !isQuoted
		case value[i] == '\\' && i+1 < len(value):
			i++
			fallthrough
		default:
			unquotedBytes = append(unquotedBytes, value[i])
		}
	}
	return strings.TrimSpace(string(unquotedBytes))
}

func expandHome(path string) string {
	if remainder, ok := strings.CutPrefix(path, "~/"); ok {
		homeDir, _ := os.UserHomeDir()
		return homeDir + "/" + remainder
	}
	return path
}
