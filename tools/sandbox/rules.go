package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gantry/tools/fspath"
)

// access is a permission on a path. Of two rules for a path, the greater wins.
type access int

const (
	accessAbsent  access = iota // the path does not exist in the sandbox, or is an empty directory; the default
	accessSymlink               // a symbolic link to rule.sourcePath
	accessWritable
	accessReadOnly
	accessFiltered // a read-only file with the content of rule.sourcePath
	accessHidden   // the path exists, but cannot be opened
)

// rule sets the access of path and its descendants. No ancestor is a symlink.
type rule struct {
	path        string
	access      access
	sourcePath  string
	isDirectory bool // path is a directory; used only if access is hidden
}

func (a access) isVisible() bool { return a != accessAbsent && a != accessHidden }

type ruleSet map[string]rule

func (s ruleSet) addRules(rules ...rule) {
	for _, r := range rules {
		if existingRule, ok := s[r.path]; !ok || r.access > existingRule.access {
			s[r.path] = r
		}
	}
}

// addLinks recreates links in the sandbox, so that paths through them resolve.
func (s ruleSet) addLinks(links []fspath.Link) {
	for _, link := range links {
		s.addRules(rule{path: link.Path, access: accessSymlink, sourcePath: link.Target})
	}
}

func (s ruleSet) exposeReadOnly(path string, links []fspath.Link) {
	s.addLinks(links)
	s.addRules(rule{path: path, access: accessReadOnly})
}

// hidePath hides path's target, unless it is missing or a device such as /dev/null.
func (s ruleSet) hidePath(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeDevice == 0 {
		s.addRules(rule{path: fspath.RealPath(path), access: accessHidden, isDirectory: info.IsDir()})
	}
}

// getAccess returns the access of the nearest rule at or above path.
func (s ruleSet) getAccess(path string) access {
	for ; len(path) > 1; path = filepath.Dir(path) {
		if r, ok := s[path]; ok {
			return r.access
		}
	}
	return accessAbsent
}

// listEffectiveRules returns the rules that change the access inherited from above, parents first.
func (s ruleSet) listEffectiveRules() []rule {
	var rules []rule
	for _, r := range s {
		inheritedAccess := s.getAccess(filepath.Dir(r.path))
		isEffective := true // keep even a nested writable rule: it makes the path a mount point, which cannot be renamed
		switch r.access {
		case accessReadOnly:
			isEffective = inheritedAccess != accessReadOnly
		case accessSymlink:
			isEffective = !inheritedAccess.isVisible()
		case accessHidden:
			isEffective = inheritedAccess.isVisible()
		}
		if isEffective {
			rules = append(rules, r)
		}
	}
	slices.SortFunc(rules, func(a, b rule) int { return cmp.Compare(a.path, b.path) })
	return rules
}

func (s ruleSet) hasRuleWithin(directory string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s)), func(path string) bool { return fspath.IsWithin(path, directory) })
}
