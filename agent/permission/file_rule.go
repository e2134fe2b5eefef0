package permission

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gantry/agent/permission/shellanalysis"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

// findDenyRule returns the rule that denies access to path, or nil.
func (e *evaluator) findDenyRule(path shellanalysis.ResolvedPath, access shellanalysis.Access) *Rule {
	// A partial edit reveals whether the old text is present, so it is also a read.
	isPartialEdit := e.tool.RuleFamily == toolcall.FamilyWrite && e.intent.Tool != writeToolName
	for i := range e.DenyRules {
		rule := &e.DenyRules[i]
		isApplicable := e.appliesToAccess(rule, access) || isPartialEdit && rule.tool == readToolName
		if isApplicable && (e.matchesPath(rule, path.LexicalPath, true) || e.matchesRealPath(rule, path.RealPath, true)) {
			return rule
		}
	}
	return nil
}

func (e *evaluator) appliesToAccess(rule *Rule, access shellanalysis.Access) bool {
	if access == shellanalysis.AccessWrite {
		return rule.family == toolcall.FamilyWrite
	}
	return rule.tool == readToolName || rule.tool == e.intent.Tool && rule.family == toolcall.FamilyRead
}

func (e *evaluator) hasFileDenyRule(access shellanalysis.Access) bool {
	return slices.ContainsFunc(e.DenyRules, func(rule Rule) bool { return e.appliesToAccess(&rule, access) })
}

func (e *evaluator) coversFile(rule *Rule, req *requirement) bool {
	return e.matchesRealPath(rule, req.realPath, false) && (!req.alwaysAsk || e.matchesPathExplicitly(rule, req.realPath, req.access))
}

// matchesRealPath is matchesPath that also resolves symlinks in rule's prefix.
// For an allow rule it skips the project's symlinks: the model can create them.
func (e *evaluator) matchesRealPath(rule *Rule, realPath string, isDenyRule bool) bool {
	if e.matchesPath(rule, realPath, isDenyRule) {
		return true
	}
	prefix, _ := e.splitPattern(rule)
	if !isDenyRule && fspath.IsWithin(prefix, e.Root) {
		return false
	}
	resolvedPrefix := e.ResolveSymlinks(prefix)
	return resolvedPrefix != prefix && fspath.IsWithin(realPath, resolvedPrefix) && e.matchesPath(rule, filepath.Join(prefix, realPath[len(resolvedPrefix):]), isDenyRule)
}

// matchesPath matches a file rule. A literal directory covers its descendants.
// A deny rule also ignores case, covers the descendants of any match, and
// matches at any depth if it has no slash.
func (p *Policy) matchesPath(rule *Rule, path string, isDenyRule bool) bool {
	if rule.pattern == "" {
		return true
	}
	pattern := rule.pattern
	if !isDenyRule {
		pattern = p.makePatternAbsolute(pattern)
		return doublestar.MatchUnvalidated(pattern, path) || !fspath.HasGlob(rule.pattern) && fspath.IsWithin(fspath.EscapeGlob(path), pattern)
	}
	if name := strings.TrimSuffix(pattern, "/"); !strings.Contains(name, "/") && !isOneOf(name, "", ".", "..", "~") {
		pattern = "**/" + name
	}
	pattern, path = strings.ToLower(p.makePatternAbsolute(pattern)), strings.ToLower(path)
	return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(strings.TrimSuffix(pattern, "/")+"/**", path)
}

// splitPattern returns the absolute literal prefix of a file rule, and the rest
// of its pattern with a trailing slash.
func (p *Policy) splitPattern(rule *Rule) (prefix, remainder string) {
	return doublestar.SplitPattern(p.makePatternAbsolute(rule.pattern) + "/")
}

func (p *Policy) makePatternAbsolute(pattern string) string {
	if pattern == "~" || strings.HasPrefix(pattern, "~/") {
		return filepath.Join(fspath.EscapeGlob(p.Home), pattern[1:])
	}
	return fspath.MakeAbsolute(fspath.EscapeGlob(p.Root), pattern)
}

// matchesPathExplicitly reports whether rule targets secret or protected paths, as
// *.pem and .git/** do, instead of matching path only by being broad.
func (p *Policy) matchesPathExplicitly(rule *Rule, path string, access shellanalysis.Access) bool {
	if rule.pattern == "" {
		return false
	}
	pattern := p.makePatternAbsolute(rule.pattern)
	if pattern == fspath.EscapeGlob(path) {
		return true
	}
	return slices.ContainsFunc([]string{"", "x"}, func(replacement string) bool {
		samplePath := strings.ReplaceAll(pattern, "*", replacement)
		return access == shellanalysis.AccessWrite && p.isProtectedPath(samplePath) || p.matchesSecretPath(samplePath) && (access != shellanalysis.AccessWrite || !p.isProtectedPath(path))
	})
}

// maxAllowedMatchCount limits the sandbox mounts for one wildcard allow rule.
const maxAllowedMatchCount = 500

// IsSecretPath reports whether search and diff results must exclude the
// absolute path: reading it is denied, or it is a secret that no rule
// explicitly allows. It does not access the file system.
func (p Policy) IsSecretPath(path string) bool {
	for i := range p.DenyRules {
		rule := &p.DenyRules[i]
		deniesContent := rule.tool == readToolName || rule.pattern != "" && rule.family == toolcall.FamilyRead && rule.tool != listToolName
		if deniesContent && p.matchesPath(rule, path, true) {
			return true
		}
	}
	return p.matchesSecretPath(path) && !p.IsSecretAllowed(path)
}

// IsSecretAllowed reports whether a read_file rule explicitly allows the secret
// at the absolute path, and no deny rule covers it.
func (p Policy) IsSecretAllowed(path string) bool {
	return slices.ContainsFunc(p.AllowRules, func(rule Rule) bool {
		return rule.tool == readToolName && p.matchesPath(&rule, path, false) && p.matchesPathExplicitly(&rule, path, shellanalysis.AccessRead)
	}) && !p.IsReadDenied(path)
}

// IsReadDenied reports whether a read_file deny pattern covers the absolute path.
func (p Policy) IsReadDenied(path string) bool {
	return slices.ContainsFunc(p.DenyRules, func(rule Rule) bool {
		return rule.tool == readToolName && rule.pattern != "" && p.matchesPath(&rule, path, true)
	})
}

// ListDeniedExternalPaths returns the literal read_file deny paths outside the project.
func (p Policy) ListDeniedExternalPaths() (paths []string) {
	for _, rule := range p.DenyRules {
		path, remainder := p.splitPattern(&rule)
		if rule.tool == readToolName && isOneOf(remainder, "", "**/") && !fspath.IsWithin(path, p.Root) && !fspath.IsWithin(p.Root, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// IsWriteDenied reports whether a write deny pattern covers the absolute path
// or, as dir/* does, every possible entry of that directory.
func (p Policy) IsWriteDenied(path string) bool {
	return slices.ContainsFunc(p.DenyRules, func(rule Rule) bool {
		// "\x00" represents any entry: only a pattern such as dir/* matches that name.
		return rule.family == toolcall.FamilyWrite && rule.pattern != "" && (p.matchesPath(&rule, path, true) || p.matchesPath(&rule, path+"/\x00", true))
	})
}

// ResolveDenyRules returns p with an additional deny rule for each pattern that
// traverses a symlink, so that IsReadDenied and IsWriteDenied match real paths.
func (p Policy) ResolveDenyRules() Policy {
	p.DenyRules = slices.Clone(p.DenyRules)
	for _, rule := range p.DenyRules {
		if rule.pattern == "" || rule.tool != readToolName && rule.family != toolcall.FamilyWrite {
			continue
		}
		prefix, remainder := p.splitPattern(&rule)
		if target := fspath.RealPath(prefix); target != prefix {
			rule.pattern = filepath.Join(fspath.EscapeGlob(target), remainder)
			p.DenyRules = append(p.DenyRules, rule)
		}
	}
	return p
}

// ListAllowedExternalPaths returns the read_file allow paths outside the project.
func (p Policy) ListAllowedExternalPaths() (paths []string) {
	for _, rule := range p.AllowRules {
		if rule.tool != readToolName || rule.pattern == "" {
			continue
		}
		switch prefix, remainder := p.splitPattern(&rule); {
		case fspath.IsWithin(prefix, p.Root):
		case isOneOf(remainder, "", "**/", "**/*/"):
			paths = append(paths, prefix)
		default:
			paths = append(paths, p.listMatchingFiles(prefix, strings.TrimSuffix(remainder, "/"))...)
		}
	}
	return paths
}

// listMatchingFiles returns the non-secret files below prefix that match
// pattern. It excludes symlinks, because a rule covers only real paths.
func (p Policy) listMatchingFiles(prefix, pattern string) (paths []string) {
	realBaseDir := fspath.RealPath(prefix)
	_ = doublestar.GlobWalk(os.DirFS(prefix), pattern, func(name string, entry fs.DirEntry) error { // ignore the error: an unreadable path is not mounted
		path := filepath.Join(prefix, name)
		if entry.Type().IsRegular() && fspath.RealPath(path) == filepath.Join(realBaseDir, name) && !p.IsSecretPath(path) {
			paths = append(paths, path)
		}
		if len(paths) == maxAllowedMatchCount {
			return fs.SkipAll
		}
		return nil
	}, doublestar.WithNoFollow())
	return paths
}
