package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/secret"
	"gantry/tools/textfile"
)

var (
	urlUserinfoPattern = lazyregexp.New(`(?i)(https?://)[^/@\s]+@`)
	// assignmentPattern matches a setting that fits on one line, in INI, TOML or git's format.
	assignmentPattern = lazyregexp.New(`^\s*"?([\w.-]+)"?\s*=\s*(.*[^\s\[{\\])\s*$`)
)

// removeCredentials returns text without its secret settings and, unless
// shouldKeepUserinfo is set, without the userinfo of URLs.
func removeCredentials(text string, shouldKeepUserinfo bool) string {
	var filteredText strings.Builder
	for line := range strings.Lines(text) {
		strippedLine := urlUserinfoPattern().ReplaceAllString(line, "$1")
		if match := assignmentPattern().FindStringSubmatch(strippedLine); match != nil {
			name, value := strings.NewReplacer("-", "_", ".", "_").Replace(match[1]), strings.Trim(match[2], `"'`)
			isSecretValue := secretValuePattern().MatchString(value) && !strings.Contains(value, "://")
			if secret.IsSecretVariable(name) || strings.EqualFold(name, "extraheader") || isSecretValue {
				continue
			}
		}
		if !shouldKeepUserinfo {
			line = strippedLine
		}
		filteredText.WriteString(line)
	}
	return filteredText.String()
}

// addConfigFile exposes the file at path, or a copy without its credentials.
func (p *policy) addConfigFile(rules ruleSet, path string, shouldKeepUserinfo bool) error {
	text := textfile.ReadOptionalFile(path, maxManifestBytes, os.Stat)
	if text == "" {
		return nil
	}
	resolvedPath, links := fspath.TraceLinks(path)
	if currentAccess := rules.getAccess(resolvedPath); currentAccess == accessWritable || currentAccess == accessHidden || p.hasWritableLink(links) || p.isReadDenied(resolvedPath) {
		return nil
	}
	rules.addLinks(links)
	filteredText := removeCredentials(text, shouldKeepUserinfo)
	if filteredText == text {
		rules.addRules(rule{path: resolvedPath, access: accessReadOnly})
		return nil
	}
	filteredPath := filepath.Join(p.privateDir, fmt.Sprintf("config-%x", sha256.Sum256([]byte(filteredText))))
	rules.addRules(rule{path: resolvedPath, access: accessFiltered, sourcePath: filteredPath})
	if fspath.Exists(filteredPath) {
		return nil
	}
	return os.WriteFile(filteredPath, []byte(filteredText), 0o400)
}
