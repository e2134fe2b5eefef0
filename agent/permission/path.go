package permission

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/secret"
)

func (e *evaluator) addAccessRequirement(path shellanalysis.ResolvedPath, access shellanalysis.Access, req requirement) {
	if rule := e.findDenyRule(path, access); rule != nil {
		e.denyCall(req.Span, formatDenial(*rule))
		return
	}
	req.realPath, req.access = path.RealPath, access
	if access == shellanalysis.AccessWrite {
		e.addWriteRequirement(path, req)
		return
	}
	if !fspath.IsWithin(path.RealPath, e.Root) && !e.isInReadableDir(path.RealPath) {
		req.level = levelReadOutside
	}
	switch {
	case access == shellanalysis.AccessRead && e.isSecretTarget(path):
		req.alwaysAsk, req.needsHostAccess = true, true
		req.reason = fmt.Sprintf("%s may contain secrets, so reading it always requires approval.", e.formatPath(path.RealPath))
	case req.level == levelReadOutside:
		req.reason = e.formatPath(path.RealPath) + " is outside the project."
	default:
		req.reason = strictModeReason
	}
	e.addRequirement(req)
}

const strictModeReason = "Strict mode asks before reading."

func (e *evaluator) addWriteRequirement(path shellanalysis.ResolvedPath, req requirement) {
	name := e.formatPath(path.RealPath)
	req.level, req.reason = levelEditProject, "Ask mode asks before edits; edit mode does not."
	if e.Mode == config.ModeStrict {
		req.reason = "Strict mode asks before edits; edit mode does not."
	}
	if e.intent.Command != "" {
		req.reason = "It writes " + name + ". " + req.reason
	}
	if !fspath.IsWithin(path.RealPath, e.Root) {
		req.level, req.reason, req.needsHostAccess = levelWriteOutside, name+" is outside the project.", true
		if e.intent.Command != "" && isTemporaryPath(path.RealPath) {
			req.level, req.needsHostAccess = levelRunProgram, false
		}
	}
	switch {
	case e.isProtectedPath(path.LexicalPath) || e.isProtectedPath(path.RealPath):
		req.alwaysAsk, req.needsHostAccess = true, true
		req.reason = name + " configures git or gantry, so writing it always requires approval."
	case e.isSecretTarget(path):
		req.alwaysAsk, req.needsHostAccess = true, true
		req.reason = name + " may contain secrets, so changing it always requires approval."
	}
	e.addRequirement(req)
}

func (e *evaluator) isSecretTarget(path shellanalysis.ResolvedPath) bool {
	return e.matchesSecretPath(path.LexicalPath) || path.RealPath != path.LexicalPath && e.matchesSecretPath(path.RealPath)
}

func (p *Policy) matchesSecretPath(path string) bool {
	if secret.IsSecretFile(path) {
		return true
	}
	if p.Home != "" && len(path) > len(p.Home) && fspath.IsWithinFold(path, p.Home) {
		remainder := strings.TrimPrefix(path[len(p.Home):], "/")
		if slices.ContainsFunc(secret.ListHomeCredentialPaths(), func(credentialPath string) bool { return fspath.IsWithinFold(remainder, credentialPath) }) {
			return true
		}
	}
	return p.isPrivatePath(path) && !p.isInReadableDir(path)
}

func (p *Policy) isPrivatePath(path string) bool {
	return slices.ContainsFunc(p.PrivateDirs, func(dir string) bool {
		return fspath.IsWithinFold(path, dir) && (!fspath.IsWithin(p.Root, dir) || !fspath.IsWithin(path, p.Root))
	})
}

// isProtectedPath reports whether path controls what git or gantry runs or allows.
func (p *Policy) isProtectedPath(path string) bool {
	relativePath := path
	if fspath.IsWithin(path, p.Root) {
		relativePath = path[len(p.Root):]
	}
	for name := range strings.SplitSeq(relativePath, "/") {
		if strings.EqualFold(name, ".git") || strings.EqualFold(name, ".gantry") {
			return true
		}
	}
	return p.isPrivatePath(path) || p.IsGitControl != nil && p.IsGitControl(path)
}

func (p *Policy) isInReadableDir(realPath string) bool {
	return slices.ContainsFunc(p.ReadableDirs, func(dir string) bool { return fspath.IsWithin(realPath, dir) })
}

func isTemporaryPath(path string) bool {
	return fspath.IsWithin(path, "/tmp") || fspath.IsWithin(path, "/private/tmp")
}

// relativizePath returns path relative to the project or to ~, as in a rule.
func (e *evaluator) relativizePath(path string) string {
	switch {
	case path == e.Root:
		return "."
	case fspath.IsWithin(path, e.Root):
		if remainder := strings.TrimPrefix(path[len(e.Root):], "/"); remainder[0] != '~' {
			return remainder
		}
	case e.Home != "/" && fspath.IsWithin(path, e.Home):
		return "~" + path[len(e.Home):]
	}
	return path
}

func (e *evaluator) formatPath(path string) string { return abbreviateText(e.relativizePath(path)) }

func (e *evaluator) addUnknownPathRequirement(access shellanalysis.Access, req requirement) {
	req.level, req.reason = levelReadOutside, "It reads a path that is not known before execution."
	if access == shellanalysis.AccessWrite {
		req.level, req.reason = levelRunProgram, "It writes to a path that is not known before execution."
	}
	req.alwaysAsk, req.isSandboxSafe = access != shellanalysis.AccessList, true
	req.mayEvadeDenyRule = req.alwaysAsk && e.hasFileDenyRule(access)
	e.addRequirement(req)
}

// ListDependencyCaches returns the source caches of package managers, for
// Policy.ReadableDirs. None of them contains credentials.
func ListDependencyCaches(home string, getenv func(string) string) []string {
	resolveDir := func(variable, defaultPath string) string {
		return cmp.Or(getenv(variable), filepath.Join(home, defaultPath))
	}
	gopath, _, _ := strings.Cut(resolveDir("GOPATH", "go"), string(filepath.ListSeparator))
	cargoHome := resolveDir("CARGO_HOME", ".cargo")
	caches := []string{
		filepath.Clean(cmp.Or(getenv("GOMODCACHE"), filepath.Join(gopath, "pkg/mod"))),
		filepath.Join(cmp.Or(getenv("GOROOT"), "/usr/local/go"), "src"),
		filepath.Join(cargoHome, "registry/src"),
		filepath.Join(cargoHome, "git/checkouts"),
		filepath.Join(resolveDir("RUSTUP_HOME", ".rustup"), "toolchains"),
		filepath.Join(resolveDir("GRADLE_USER_HOME", ".gradle"), "caches/modules-2"),
		filepath.Join(resolveDir("PUB_CACHE", ".pub-cache"), "hosted"),
		filepath.Join(resolveDir("XDG_DATA_HOME", ".local/share"), "pnpm/store"),
		filepath.Join(resolveDir("XDG_CACHE_HOME", ".cache"), "uv/archive-v0"),
		filepath.Join(resolveDir("XDG_CACHE_HOME", ".cache"), "pypoetry/virtualenvs"),
		filepath.Join(getenv("VIRTUAL_ENV"), "lib"),
		filepath.Clean(resolveDir("NUGET_PACKAGES", ".nuget/packages")),
		filepath.Join(home, ".m2/repository"),
		filepath.Join(home, ".bun/install/cache"),
	}
	return slices.DeleteFunc(caches, func(dir string) bool { return !filepath.IsAbs(dir) })
}
