package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
)

const maxCheckedPaths, maxReportedPaths = 200, 3

// pathPattern matches a cd command, or a word that starts with /, ~, $HOME or "..".
var pathPattern = lazyregexp.New("(?:^|[\\s=:'\"`‘(<])(?:cd +([^\\s;&|'\"`)]+)|((?:/|~|\\$HOME|\\$\\{HOME\\}|\\.\\.)[^\\s:;,&|'\"`’)>]*))")

// DescribeAbsentPaths returns a note for the model, or "", about the host paths in
// texts that the last command could not see. Relative paths resolve against dir.
func (s *Sandbox) DescribeAbsentPaths(dir string, texts ...string) string {
	rules := s.lastRules.Load()
	if rules == nil {
		return ""
	}
	p := &s.policy
	var paths []string
	for _, text := range texts {
		for _, path := range p.findReferencedPaths(text, dir) {
			path = fspath.RealPath(path)
			if len(paths) < maxReportedPaths && !slices.Contains(paths, path) && p.isAbsent(*rules, path) {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) == 0 {
		return ""
	}
	pattern := paths[0]
	if info, err := os.Stat(pattern); err == nil && info.IsDir() {
		pattern += "/**"
	}
	return fmt.Sprintf("The sandbox exposes only the project, system directories, toolchains and dependency caches, so this command could not read %s. "+
		"The user can expose it with an allow rule such as read_file(%s); read_file on it prompts them.", strings.Join(paths, ", "), pattern)
}

// findReferencedPaths returns each pathPattern match in text as an absolute path.
func (p *policy) findReferencedPaths(text, directory string) (paths []string) {
	directory = cmp.Or(directory, p.root)
	for _, match := range pathPattern().FindAllStringSubmatch(text, maxCheckedPaths) {
		word := match[1] + match[2]
		if firstComponent, subpath, _ := strings.Cut(word, "/"); slices.Contains([]string{"~", "$HOME", "${HOME}"}, firstComponent) {
			word = filepath.Join(p.homeDir, subpath)
		}
		if globIndex := strings.IndexAny(word, "*?["); globIndex >= 0 {
			word = filepath.Dir(word[:globIndex])
		}
		path := fspath.MakeAbsolute(directory, word)
		if match[1] != "" {
			directory = path
		}
		paths = append(paths, path)
	}
	return paths
}

func (p *policy) isAbsent(rules ruleSet, path string) bool {
	if p.overlapsSandboxMount(path) || rules.getAccess(path) != accessAbsent { // this also excludes "/", which in a script is usually an operator, not a path
		return false
	}
	if name, ok := fspath.RelativeTo(path, p.hostTmpDir); ok && !rules.hasRuleWithin(path) && fspath.Exists(filepath.Join(p.tmpDir, name)) {
		return false
	}
	return fspath.Exists(path)
}
