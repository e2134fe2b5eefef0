package secret

import (
	"slices"
	"strings"
)

// nameClass ranks how strongly a name implies that its value is a secret.
type nameClass uint8

const (
	ordinaryName      nameClass = iota
	parameterName               // key, sig, code: a secret only in a URL's query
	ambiguousName               // auth, password_replica: a secret if the value looks generated
	tokenName                   // api_key, client_secret, access_token
	passwordName                // password, db_pass
	authorizationName           // the HTTP header, whose value starts with a scheme
)

// classifyName classifies an identifier in snake, kebab, dotted or camel case. It does not allocate.
func classifyName(name string) nameClass {
	name = name[:len(name)-len(takeSuffix(name, func(c byte) bool { return !isLetter(c) }))]
	if len(name) < 3 {
		return ordinaryName
	}
	switch name[len(name)-1] | 0x20 {
	case 'd':
		if hasSuffixFold(name, "password") || hasSuffixFold(name, "passwd") || len(name) > 3 && hasLastWord(name, "pwd") {
			if isPasswordFeatureName(name) {
				return ambiguousName
			}
			return passwordName
		}
	case 'w':
		if len(name) > 3 && hasLastWord(name, "pw") {
			return passwordName
		}
	case 's':
		if strings.EqualFold(name, "sshpass") || len(name) > 4 && hasLastWord(name, "pass") && hasQualifier(name, "pass", "db", "database", "rds", "smtp", "mail", "admin", "root", "user", "redis", "mysql", "pg", "ftp", "proxy", "auth", "ssh") {
			return passwordName
		}
	case 'e':
		switch {
		case hasSuffixFold(name, "passphrase"):
			return passwordName
		case hasSuffixFold(name, "secret_key_base"):
			return tokenName
		case hasSuffixFold(name, "signature"), strings.EqualFold(name, "code"):
			return parameterName
		}
	case 't':
		if hasSuffixFold(name, "secret") && hasQualifier(name, "secret", "existing", "pull", "tls") { // such as pullSecret, whose value names a Kubernetes object
			return ambiguousName
		}
		if hasSuffixFold(name, "secret") || hasLastWord(name, "pat") && len(name) > 3 && name[len(name)-4] == '_' && isUpper(name[0]) {
			return tokenName
		}
		if hasLastWord(name, "jwt") {
			return ambiguousName
		}
	case 'n':
		if hasSuffixFold(name, "authorization") {
			return authorizationName
		}
		// The model needs a pagination token to request the next page.
		if hasSuffixFold(name, "token") && !hasQualifier(name, "token", "page", "next", "continuation", "pagination", "cursor", "sync", "resume", "publickey", "client", "idempotency") {
			return tokenName
		}
	case 'y':
		if hasSuffixFold(name, "key") && hasQualifier(name, "key", "api", "secret", "access", "auth", "account", "master", "encryption", "signing", "license", "subscription", "app") {
			return tokenName
		}
		if hasSuffixFold(name, "key") && hasQualifier(name, "key", "private") {
			return ambiguousName
		}
		if strings.EqualFold(name, "key") {
			return parameterName
		}
	case 'h':
		if hasLastWord(name, "auth") {
			return ambiguousName
		}
	case 'g':
		if strings.EqualFold(name, "sig") {
			return parameterName
		}
	}
	if len(name) > len("password") && containsFold(name, "password") && !isSecretAttributeName(name) {
		return ambiguousName
	}
	return ordinaryName
}

// isPasswordFeatureName reports whether name, such as forgotPassword,
// identifies an action, a message or a test rather than a password.
func isPasswordFeatureName(name string) bool {
	return hasSuffixFold(name, "password") && (strings.HasPrefix(name, "Test") ||
		hasQualifier(name, "password", "forgot", "reset", "change", "update", "show", "hide", "toggle", "generate", "invalid", "incorrect", "wrong", "weak", "missing"))
}

// hasLastWord reports whether word, in any case, is the last word of the identifier name.
func hasLastWord(name, word string) bool {
	startOffset := len(name) - len(word)
	return hasSuffixFold(name, word) && (startOffset == 0 || !isLetter(name[startOffset-1]) || isLower(name[startOffset-1]) && isUpper(name[startOffset]))
}

// hasQualifier reports whether one of qualifiers directly precedes suffix, which name ends with.
func hasQualifier(name, suffix string, qualifiers ...string) bool {
	stem := strings.TrimRight(name[:len(name)-len(suffix)], "_-.")
	return slices.ContainsFunc(qualifiers, func(qualifier string) bool { return hasSuffixFold(stem, qualifier) })
}

// isSecretAttributeName reports whether name, such as PASSWORD_FILE or KEY_ID,
// refers to an attribute of a secret rather than its value.
func isSecretAttributeName(name string) bool {
	return slices.ContainsFunc([]string{
		"file", "path", "dir", "name", "id", "arn", "type", "length", "policy", "regex", "pattern", "format", "algorithm", "encoding",
		"version", "url", "uri", "host", "domain", "address", "user", "command", "label", "field", "header", "hasher", "encryption",
		"mode", "method", "provider", "backend", "issuer", "audience", "scope", "scopes", "region", "expiry", "ttl", "timeout", "opts", "options",
		"prefix", "env", "var",
	}, func(word string) bool { return hasLastWord(name, word) })
}

// isLookupKeyName reports whether name, such as CACHE_KEY, refers to a lookup
// key rather than a credential.
func isLookupKeyName(name string) bool {
	return hasLastWord(name, "key") && hasQualifier(name, "key", "cache", "sort", "partition", "foreign", "routing", "object", "project", "idempotency")
}
