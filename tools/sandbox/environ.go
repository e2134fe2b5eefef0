package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/lazyregexp"
	"gantry/tools/secret"
	"gantry/tools/textfile"
)

// buildSandboxEnv removes probable secrets from environ and moves build caches
// to cacheDir. Downloaded dependencies are not moved, and are read-only.
func buildSandboxEnv(environ []string, homeDir, cacheDir string) []string {
	overrides := []string{"GANTRY_SANDBOX=1", "XDG_CACHE_HOME=" + cacheDir, "npm_config_update_notifier=false", "UV_LINK_MODE=copy"}
	// Maven cannot create lock files in its read-only repository. Without the hidden settings.xml
	// it would also reject every artifact that came from a mirror, so it must not read their origins.
	overrides = append(overrides, "MAVEN_OPTS="+strings.TrimSpace(lookupEnv(environ, "MAVEN_OPTS")+
		" -Daether.syncContext.named.factory=rwlock-local"+
		" -Daether.enhancedLocalRepository.trackingFilename=_sandbox.repositories -Daether.lrm.enhanced.trackingFilename=_sandbox.repositories"))
	for _, name := range []string{"GOCACHE", "GOLANGCI_LINT_CACHE", "STATICCHECK_CACHE", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR"} {
		overrides = append(overrides, name+"="+filepath.Join(cacheDir, strings.ToLower(name)))
	}
	// These tools store downloads below XDG_CACHE_HOME, which is overridden above.
	for _, toolSetting := range [][2]string{
		{"COREPACK_HOME", "node/corepack"}, {"PLAYWRIGHT_BROWSERS_PATH", "ms-playwright"},
		{"POETRY_VIRTUALENVS_PATH", "pypoetry/virtualenvs"}, {"HF_HOME", "huggingface"}, {"DENO_DIR", "deno"},
	} {
		dir := filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(homeDir, ".cache")), toolSetting[1])
		if _, err := os.Stat(dir); err == nil && os.Getenv(toolSetting[0]) == "" {
			overrides = append(overrides, toolSetting[0]+"="+dir)
		}
	}
	hostOnlyNames := []string{"PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP", "GOTMPDIR", "GOCACHEPROG", "CARGO_TARGET_DIR", "NPM_CONFIG_CACHE", "XDG_RUNTIME_DIR"}
	filteredEnv := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(hostOnlyNames, name) || isSecretEntry(name, value)
	})
	return append(filteredEnv, overrides...)
}

func isSecretEntry(name, value string) bool {
	// Remove all of git's setting variables together: a value may be a token, and
	// git fails if GIT_CONFIG_COUNT counts a variable that is missing.
	if strings.HasPrefix(name, "GIT_CONFIG_") {
		return name == "GIT_CONFIG_COUNT" || name == "GIT_CONFIG_PARAMETERS" || strings.ContainsAny(name, "0123456789")
	}
	return secret.IsSecretVariable(name) || secretValuePattern().MatchString(value)
}

// secretValuePattern matches URL userinfo, private keys and common tokens.
var secretValuePattern = lazyregexp.New(`://[^/@\s]+@|PRIVATE KEY-----|(?i:password=)|^(sk-|sk_live_|gh[pousr]_|github_pat_|glpat-|xox[abps]-|AKIA|eyJ)\S{12}`)

// buildEnv returns a sandboxed command's environment; the last duplicate wins.
func (p *policy) buildEnv(hasNetwork bool) []string {
	var overrides []string
	if p.usesPrivateStores.Load() {
		overrides = p.buildStoreEnv()
	}
	if hasNetwork {
		overrides = append(overrides, p.buildMirrorEnv()...)
	} else { // make package managers fail without retries
		overrides = append(overrides, "CARGO_NET_OFFLINE=true", "UV_OFFLINE=1", "PIP_RETRIES=0", "npm_config_fetch_retries=0")
	}
	return slices.Concat(p.env, overrides)
}

// lookupEnv returns the last value of name in environ, ignoring case.
func lookupEnv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if key, value, _ := strings.Cut(entry, "="); strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// UsePrivateDependencyStores moves the package stores of later commands into the cache.
// Commands must not write to the user's stores, whose code later runs unsandboxed.
func (s *Sandbox) UsePrivateDependencyStores() { s.policy.usesPrivateStores.Store(true) }

// buildStoreEnv returns the variables that move each store into cacheDir.
func (p *policy) buildStoreEnv() []string {
	getStoreDir := func(name string) string { return filepath.Join(p.cacheDir, "dependencies", strings.ToLower(name)) }
	overrides := []string{"MAVEN_OPTS=" + strings.TrimSpace(lookupEnv(p.env, "MAVEN_OPTS")+" -Dmaven.repo.local="+getStoreDir("maven"))}
	for _, name := range []string{
		"GOPATH", "GOMODCACHE", "CARGO_HOME", "GRADLE_USER_HOME", "NUGET_PACKAGES", "DOTNET_CLI_HOME", "PUB_CACHE", "HEX_HOME", "BUNDLE_PATH",
		"BUN_INSTALL_CACHE_DIR", "PNPM_HOME", "YARN_CACHE_FOLDER", "YARN_GLOBAL_FOLDER", "COREPACK_HOME", "DENO_DIR", "COMPOSER_CACHE_DIR",
		"POETRY_CACHE_DIR", "POETRY_VIRTUALENVS_PATH", "UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH",
	} {
		overrides = append(overrides, name+"="+getStoreDir(name))
	}
	// Commands can write to cacheDir, so symbolic links must not escape it.
	cacheRoot, err := os.OpenRoot(p.cacheDir)
	if err != nil {
		return overrides
	}
	defer cacheRoot.Close()
	// These tools read their configuration from the relocated directory.
	for _, toolStore := range [][3]string{{"CARGO_HOME", ".cargo", "config.toml"}, {"GRADLE_USER_HOME", ".gradle", "init.d"}, {"GRADLE_USER_HOME", ".gradle", "init.gradle"}} {
		configPath := filepath.Join(cmp.Or(lookupEnv(p.env, toolStore[0]), filepath.Join(p.homeDir, toolStore[1])), toolStore[2])
		dir, _ := filepath.Rel(p.cacheDir, getStoreDir(toolStore[0]))
		if _, err := os.Stat(configPath); err == nil && cacheRoot.MkdirAll(dir, 0o700) == nil {
			_ = cacheRoot.Symlink(configPath, filepath.Join(dir, toolStore[2])) // fails if the link exists from a previous command
		}
	}
	return overrides
}

var (
	// mirrorVariablePattern matches the names of proxy and mirror variables.
	// Downloads require them, so they are passed even with credentials in the URL.
	mirrorVariablePattern = lazyregexp.New(`(?i)(proxy|registry|registry_server|index|index_url)$`)
	// npmSettingPattern matches .npmrc package and registry settings, but no token.
	npmSettingPattern = lazyregexp.New(`(?m)^[ \t]*((?:@[\w.-]+:)?registry|(?:https-|no)?proxy|cafile|strict-ssl|nodedir|audit|fund|ignore-scripts|before|` +
		`(?:min|minimum)-release-age|legacy-peer-deps|engine-strict|save-exact|node-linker|shamefully-hoist|omit-lockfile-registry-resolved)[ \t]*=[ \t]*"?([^\s"\x00]+)`)
)

// buildMirrorEnv returns environment entries for the user's registry and proxy
// settings, which the sandbox otherwise hides.
func (p *policy) buildMirrorEnv() (overrides []string) {
	// .npmrc files are hidden because they contain tokens.
	const maxNpmrcBytes = 64 << 10
	userConfig := textfile.ReadOptionalFile(cmp.Or(lookupEnv(p.hostEnv, "npm_config_userconfig"), filepath.Join(p.homeDir, ".npmrc")), maxNpmrcBytes, os.Stat)
	projectConfig := textfile.ReadOptionalFile(filepath.Join(p.root, ".npmrc"), maxNpmrcBytes, os.Lstat) // a command may have replaced it with a symbolic link
	for _, text := range []string{userConfig, projectConfig} {
		for _, match := range npmSettingPattern().FindAllStringSubmatch(text, 100) {
			name := "npm_config_" + match[1]
			if !strings.HasPrefix(match[1], "@") {
				name = strings.ReplaceAll(name, "-", "_")
			}
			if lookupEnv(p.hostEnv, name) == "" {
				overrides = append(overrides, name+"="+match[2])
			}
		}
	}
	for _, entry := range p.hostEnv {
		if name, value, _ := strings.Cut(entry, "="); mirrorVariablePattern().MatchString(name) && !secret.IsSecretVariable(name) && strings.Contains(value, "://") {
			overrides = append(overrides, entry)
		}
	}
	return overrides
}

// redirectLFSStorage gives the project's repositories a temporary Git LFS store. Even `git status`
// runs the clean filter on a changed file, which writes to the store, and .git/lfs is read-only.
func (p *policy) redirectLFSStorage() error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return nil
	}
	p.lfsDirectory = filepath.Join(p.privateDir, "lfs")
	if err := os.Mkdir(p.lfsDirectory, 0o700); err != nil {
		return err
	}
	configPath := filepath.Join(p.lfsDirectory, "config")
	// Conditional includes leave other repositories, such as those that tests create in $TMPDIR, unchanged.
	directories := []string{p.root, git.ResolveCommonDir(git.ResolveGitDir(p.root))}
	p.env = append(p.env, "GIT_CONFIG_COUNT="+strconv.Itoa(len(directories)))
	for i, directory := range directories {
		p.env = append(p.env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=includeIf.gitdir:%s/.path", i, fspath.EscapeGlob(directory)),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, configPath))
	}
	return os.WriteFile(configPath, []byte("[lfs]\n\tstorage = "+p.lfsDirectory+"\n"), 0o600)
}
