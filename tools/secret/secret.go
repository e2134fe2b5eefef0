// Package secret identifies credentials. IsSecretFile and IsSecretVariable
// match names case-insensitively; a Redactor finds the values in text.
package secret

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/lazyregexp"
)

// IsSecretFile reports whether path names an environment file, a private key or
// a credential store. Examples, templates, public keys and source are excluded.
func IsSecretFile(path string) bool {
	dir, name := filepath.Split(path)
	name = trimBackupSuffix(strings.ToLower(name))
	if name == "environ" {
		return strings.HasPrefix(dir, "/proc/")
	}
	if isEnvFile(name) || isPrivateKeyFile(name) || isCredentialStore(name) {
		return !hasWord(name, "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema")
	}
	return isSecretInDirectory(filepath.Base(dir), name)
}

// IsEnvironmentFile reports whether path names a dotenv file like .env.local.
func IsEnvironmentFile(path string) bool { return isEnvFile(strings.ToLower(filepath.Base(path))) }

// ListHomeCredentialPaths returns credential paths relative to the home directory.
func ListHomeCredentialPaths() []string {
	return []string{
		".ssh", ".gnupg", ".password-store", ".pki", ".netrc", ".authinfo", ".git-credentials",
		".aws", ".azure", ".kube", ".oci", ".docker", ".boto", ".s3cfg", ".vault-token",
		".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass", ".my.cnf",
		".bash_history", ".zsh_history", ".local/share/fish/fish_history",
		".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".composer/auth.json",
		".m2/settings.xml", ".gradle/gradle.properties", ".terraformrc", ".terraform.d/credentials.tfrc.json",
		".config/gh", ".config/glab-cli", ".config/hub", ".config/git/credentials", ".config/github-copilot",
		".config/gcloud", ".config/doctl", ".config/op", ".config/rclone", ".config/sops",
		".config/containers/auth.json", ".cache/huggingface/token", ".local/share/keyrings",
		".codex/auth.json", ".claude/.credentials.json", ".local/share/opencode/auth.json",
		".mozilla", ".config/google-chrome", ".config/chromium",
		"Library/Keychains", "Library/Cookies",
		"Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
	}
}

func trimBackupSuffix(name string) string {
	name = strings.TrimSuffix(name, "~")
	switch ext := filepath.Ext(name); ext {
	case ".bak", ".backup", ".old", ".orig", ".save", ".swp":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

func isEnvFile(name string) bool {
	if strings.HasSuffix(name, ".env") || name == ".envrc" || name == ".dev.vars" {
		return true
	}
	remainder, ok := strings.CutPrefix(name, ".env")
	if !ok || !strings.ContainsAny(remainder[:1], ".-_") && remainder != "rc.local" {
		return false
	}
	return !slices.Contains([]string{".md", ".js", ".mjs", ".cjs", ".ts", ".go", ".py", ".rb", ".rs"}, filepath.Ext(name))
}

func isPrivateKeyFile(name string) bool {
	switch ext := filepath.Ext(name); ext {
	case ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx", ".keytab":
		return name != ext
	case ".key":
		return name != ext && !hasWord(name, "pub", "public", "pubkey", "publickey")
	case ".pem":
		// A PEM file may contain a certificate instead of a key.
		if hasWord(name, "pub", "public", "pubkey", "publickey") {
			return false
		}
		return strings.Contains(name, "key") || strings.Contains(name, "priv") ||
			!hasWord(name, "ca", "cacert", "cacerts", "cert", "certs", "certificate", "chain", "fullchain", "crt", "csr", "crl", "roots")
	case "":
		if strings.HasPrefix(name, "ssh_host_") {
			return strings.HasSuffix(name, "_key")
		}
		return strings.HasPrefix(name, "id_") && hasWord(name, "rsa", "dsa", "ecdsa", "ed25519")
	}
	return false
}

func isCredentialStore(name string) bool {
	switch name {
	case ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials",
		".s3cfg", ".boto", ".dockercfg", ".vault-token", ".vault_pass", ".secrets", "kubeconfig", "secring.gpg":
		return true
	}
	switch ext := filepath.Ext(name); ext {
	case ".tfstate", ".kubeconfig":
		return true
	case ".json", ".yaml", ".yml", ".toml", ".ini", ".tfvars":
		stem := strings.TrimPrefix(strings.TrimSuffix(name, ext), ".")
		firstSegment, _, _ := strings.Cut(stem, ".")
		if firstSegment == "secrets" || firstSegment == "credentials" || strings.HasSuffix(stem, "_credentials") || strings.HasSuffix(stem, "-credentials") {
			return true
		}
		return ext == ".json" && hasAnyPrefix(stem, "client_secret", "service-account", "service_account", "serviceaccount")
	}
	return false
}

// isSecretInDirectory matches generic file names by their parent directory.
func isSecretInDirectory(dirName, name string) bool {
	switch name {
	case "credentials":
		return strings.HasPrefix(dirName, ".") && dirName != "." && dirName != ".."
	case "config":
		return strings.EqualFold(dirName, ".kube")
	case "config.json":
		return strings.EqualFold(dirName, ".docker")
	case "shadow", "gshadow":
		return dirName == "etc"
	}
	return false
}

func hasWord(name string, words ...string) bool {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}

// IsSecretVariable reports whether a variable's name indicates a credential.
func IsSecretVariable(name string) bool {
	return name != "PWD" && getSecretVariablePattern().MatchString(name)
}

var getSecretVariablePattern = lazyregexp.New(`(?i)secret|passw(or)?d|passphrase|credential|authorization|webhook|(token|apikey|accesskey)s?(_|\d|$)|` +
	`(^|_)(keys?|pass|pwd|pat|auth|jwt|dsn|cookie|session|bearer)(_|\d|$)|^database_url$`)

// RemoveVariables deletes the variables in names from environ, in place.
func RemoveVariables(environ, names []string) []string {
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}
