package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/secret"
	"gantry/tools/textfile"
)

// allowlist contains the exposed host paths: system directories, toolchains and
// dependency caches. It is valid until a path in stamps changes.
type allowlist struct {
	policy        *policy
	stamps        fspath.Stamps
	rules         ruleSet
	sourceTrees   []string // directories that are exposed only after a scan for secrets
	configFiles   []string // files that are exposed with their credentials removed
	addedPrograms map[string]bool
	userScripts   *[]Script // the value of policy.userScripts when this allowlist was built
}

// toolDirectories are dependency caches and version managers' installations, as templates for expandPath.
// None contains its tool's credentials.
const toolDirectories = `
	${GOMODCACHE} ${GOPATH:-~/go}/pkg/mod ~/sdk/go*
	${CARGO_HOME:-~/.cargo}/registry ${CARGO_HOME:-~/.cargo}/git ${RUSTUP_HOME:-~/.rustup}
	${PYENV_ROOT:-~/.pyenv} ${UV_PYTHON_INSTALL_DIR:-DATA/uv/python} ${UV_TOOL_DIR:-DATA/uv/tools} CACHE/uv/archive-v0
	${POETRY_VIRTUALENVS_PATH:-CACHE/pypoetry/virtualenvs} ${WORKON_HOME:-DATA/virtualenvs} ~/.virtualenvs DATA/hatch/env ~/.conda/envs
	~/.local/lib ~/Library/Python ${HF_HOME:-CACHE/huggingface}/hub
	${NVM_DIR:-~/.nvm} ${FNM_DIR:-DATA/fnm} ${VOLTA_HOME:-~/.volta} ${PNPM_HOME:-DATA/pnpm} ~/.yarn/berry/cache ~/.bun/install
	${COREPACK_HOME:-CACHE/node/corepack} ${PLAYWRIGHT_BROWSERS_PATH:-CACHE/ms-playwright} ${DENO_DIR:-CACHE/deno}
	~/.m2/repository ~/.m2/wrapper ~/.m2/toolchains.xml ~/.jdks ${SDKMAN_DIR:-~/.sdkman}/candidates ~/.ivy2/cache
	${GRADLE_USER_HOME:-~/.gradle}/caches/modules-2 ${GRADLE_USER_HOME:-~/.gradle}/wrapper ${GRADLE_USER_HOME:-~/.gradle}/jdks
	${NUGET_PACKAGES:-~/.nuget/packages} ${PUB_CACHE:-~/.pub-cache}/hosted ${PUB_CACHE:-~/.pub-cache}/git ~/.gem/ruby DATA/gem/ruby
	~/.hex/packages ~/.mix/archives ~/.conan2/p
	${ASDF_DATA_DIR:-~/.asdf} ${MISE_DATA_DIR:-DATA/mise} ~/.local/state/mise`

// toolConfigFiles are the user's settings that change how a build runs, as templates for expandPath.
const toolConfigFiles = `
	${GOENV:-CONFIG/go/env} ${CARGO_HOME:-~/.cargo}/config.toml ${CARGO_HOME:-~/.cargo}/config
	/etc/gitconfig /etc/pip.conf ${PIP_CONFIG_FILE} CONFIG/pip/pip.conf ~/.pip/pip.conf ${UV_CONFIG_FILE:-CONFIG/uv/uv.toml} CONFIG/uv/.python-version
	CONFIG/pypoetry/config.toml CONFIG/ruff/*.toml ~/.condarc ~/.yarnrc
	${GRADLE_USER_HOME:-~/.gradle}/init.gradle ${GRADLE_USER_HOME:-~/.gradle}/init.d/*
	~/.asdfrc ~/.tool-versions CONFIG/mise/*.toml`

// inheritedConfigNames are the files that tools look for in the project's ancestor directories.
const inheritedConfigNames = ".tool-versions mise.toml .mise.toml .python-version .nvmrc .node-version rust-toolchain rust-toolchain.toml " +
	".cargo/config.toml .editorconfig go.work go.work.sum"

// toolVariables name toolchains, or files that they read. sourceVariables name directories that may belong to another project.
const (
	toolVariables = "GOROOT JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME DOTNET_ROOT CUDA_HOME CUDA_PATH " +
		"VCPKG_ROOT SDKROOT DEVELOPER_DIR VIRTUAL_ENV CONDA_PREFIX PYTHONHOME GEM_HOME GEM_PATH ASDF_DIR " +
		"SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT"
	sourceVariables = "PYTHONPATH MYPYPATH NODE_PATH CLASSPATH PERL5LIB RUBYLIB PIP_FIND_LINKS " +
		"LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH"
)

func (p *policy) buildAllowlist() *allowlist {
	a := &allowlist{policy: p, stamps: fspath.Stamps{}, rules: maps.Clone(p.systemRules), addedPrograms: map[string]bool{}, userScripts: p.userScripts.Load()}
	// Go's env file overrides Go's default paths, and only the user can change it.
	goSettings := textfile.ReadOptionalFile(p.expandPath("${GOENV:-CONFIG/go/env}", p.env), 64<<10, os.Stat)
	environ := append(strings.Split(goSettings, "\n"), p.hostEnv...)
	for _, path := range a.expandPaths(toolDirectories, environ) {
		a.addInstallation(path)
	}
	a.configFiles = a.expandPaths(toolConfigFiles, environ)
	for directory := filepath.Dir(p.root); directory != "/"; directory = filepath.Dir(directory) {
		a.addPath(filepath.Join(directory, "node_modules")) // Node.js resolves packages in every ancestor
		for name := range strings.FieldsSeq(inheritedConfigNames) {
			a.configFiles = append(a.configFiles, filepath.Join(directory, name))
		}
	}
	a.configFiles = slices.DeleteFunc(a.configFiles, func(path string) bool { return !a.stamps.Record(path) })
	for name := range strings.FieldsSeq(toolVariables) {
		for _, path := range filepath.SplitList(lookupEnv(p.env, name)) {
			a.addInstallation(path)
		}
	}
	a.addLocalMirrors(environ)
	a.addToolchains()
	a.addUserPrograms()
	for name := range strings.FieldsSeq(sourceVariables) {
		for _, path := range filepath.SplitList(lookupEnv(p.env, name)) {
			a.addSourceTree(path)
		}
	}
	return a
}

// addLocalMirrors exposes the file: URLs in variables such as GOPROXY.
func (a *allowlist) addLocalMirrors(environ []string) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !mirrorVariablePattern().MatchString(name) {
			continue
		}
		for rawURL := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(",| ", r) }) {
			if mirrorURL, err := url.Parse(rawURL); err == nil && mirrorURL.Scheme == "file" {
				a.addPath(mirrorURL.Path)
			}
		}
	}
}

var variablePattern = lazyregexp.New(`^\$\{(\w+)(?::-([^}]*))?\}(.*)`)

// expandPath replaces a leading ${NAME} or ${NAME:-default}, and then a leading ~, or CONFIG, DATA or CACHE for the XDG directories.
func (p *policy) expandPath(template string, environ []string) string {
	if match := variablePattern().FindStringSubmatch(template); match != nil {
		value, _, _ := strings.Cut(lookupEnv(environ, match[1]), string(filepath.ListSeparator))
		template = cmp.Or(value, match[2]) + match[3]
	}
	xdgTemplates := map[string]string{"CONFIG": "${XDG_CONFIG_HOME:-~/.config}", "DATA": "${XDG_DATA_HOME:-~/.local/share}", "CACHE": "${XDG_CACHE_HOME:-~/.cache}"}
	switch firstComponent, subpath, _ := strings.Cut(template, "/"); {
	case firstComponent == "~":
		return filepath.Join(p.homeDir, subpath)
	case xdgTemplates[firstComponent] != "":
		return p.expandPath(xdgTemplates[firstComponent]+"/"+subpath, p.hostEnv)
	}
	return template
}

// expandPaths expands each template, and then a * in its last component.
func (a *allowlist) expandPaths(templates string, environ []string) (paths []string) {
	for template := range strings.FieldsSeq(templates) {
		path := a.policy.expandPath(template, environ)
		switch directory, pattern := filepath.Split(path); {
		case !filepath.IsAbs(path):
		case !strings.Contains(pattern, "*"):
			paths = append(paths, path)
		case a.stamps.Record(directory):
			paths = append(paths, globPaths(directory, pattern)...)
		}
	}
	return paths
}

// resolvePath returns the real path of an existing path and adds rules for its
// symbolic links. It fails if a sandboxed command could redirect path.
func (a *allowlist) resolvePath(path string) (resolvedPath string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	resolvedPath, links := fspath.TraceLinks(path)
	if a.policy.isWritable(resolvedPath) || a.policy.hasWritableLink(links) {
		return "", false
	}
	if !a.isVisible(resolvedPath) && !a.stamps.Record(path) {
		return "", false
	}
	a.rules.addLinks(slices.DeleteFunc(links, func(link fspath.Link) bool { return a.isVisible(link.Path) }))
	return resolvedPath, true
}

func (a *allowlist) isVisible(path string) bool {
	return a.rules.getAccess(path) == accessReadOnly || slices.ContainsFunc(a.sourceTrees, func(treeRoot string) bool { return fspath.IsWithin(path, treeRoot) })
}

func (a *allowlist) canAdd(path string) bool {
	return !a.isVisible(path) && !a.policy.isSharedDirectory(path) && !a.policy.isReadDenied(path)
}

// addPath exposes path read-only, if canAdd accepts it, and hides the secret
// files directly in it.
func (a *allowlist) addPath(path string) (resolvedPath string, isAdded bool) {
	resolvedPath, ok := a.resolvePath(path)
	if !ok || !a.canAdd(resolvedPath) {
		return "", false
	}
	a.rules.addRules(rule{path: resolvedPath, access: accessReadOnly})
	entries, _ := os.ReadDir(resolvedPath)
	for _, entry := range entries {
		if filePath := filepath.Join(resolvedPath, entry.Name()); entry.Type().IsRegular() && secret.IsSecretFile(filePath) {
			a.rules.hidePath(filePath)
		}
	}
	return resolvedPath, true
}

func (a *allowlist) addSourceTree(path string) {
	if resolvedPath, ok := a.resolvePath(path); ok && a.canAdd(resolvedPath) {
		a.sourceTrees = append(a.sourceTrees, resolvedPath)
	}
}

// buildSystemRules exposes the system directories, except for the project's
// siblings and files that only root can read.
func (p *policy) buildSystemRules() ruleSet {
	rules := ruleSet{}
	for path := range strings.FieldsSeq(systemPaths) {
		if resolvedPath, links := fspath.TraceLinks(path); fspath.Exists(resolvedPath) {
			rules.exposeReadOnly(resolvedPath, links)
		}
	}
	homeDir, links := fspath.TraceLinks(p.homeDir)
	rules.addLinks(links)
	if !fspath.IsWithin(p.hostTmpDir, homeDir) {
		rules.addRules(rule{path: homeDir, access: accessAbsent})
	}
	for _, parentDir := range []string{"/usr/src", "/usr/local/src"} {
		if fspath.IsWithin(p.root, parentDir) {
			rules.addRules(rule{path: parentDir, access: accessAbsent})
		}
	}
	if os.Geteuid() != 0 {
		return rules
	}
	_ = filepath.WalkDir(fspath.RealPath("/etc"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() || p.isWritable(path) {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 && info.Size() > 0 {
			rules.hidePath(path)
		}
		return nil
	})
	return rules
}
