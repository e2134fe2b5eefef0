package secret

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// Sources specifies the known values of a Redactor. Every field is optional.
type Sources struct {
	// APIKeys returns the keys of model providers and other services.
	APIKeys func() []string
	// Environ returns the environment, as NAME=value entries.
	Environ func() []string
	// ProjectRoot is the directory whose secret files Refresh reads.
	ProjectRoot string
}

func (s Sources) listValues() (values []string) {
	if s.APIKeys != nil {
		values = filterDistinctiveValues(s.APIKeys())
	}
	variables := s.listVariables()
	return append(values, s.removeNonSecretNames(extractVariableSecrets(variables), variables)...)
}

// variable is an entry of the environment or of a file such as .env.
type variable struct{ name, value string }

func (s Sources) listVariables() (variables []variable) {
	if s.Environ != nil {
		for _, entry := range s.Environ() {
			name, value, _ := strings.Cut(entry, "=")
			variables = append(variables, variable{name, strings.TrimSpace(value)})
		}
	}
	return variables
}

// removeNonSecretNames returns secrets without those that equal a component of
// s.ProjectRoot, or a user or database name in variables. Redacting such a
// default password would hide paths and imports.
func (s Sources) removeNonSecretNames(secrets []string, variables []variable) []string {
	names := strings.Split(s.ProjectRoot, "/")
	for _, entry := range variables {
		if hasSuffixFold(entry.name, "user") || hasSuffixFold(entry.name, "name") || hasSuffixFold(entry.name, "database") || hasLastWord(entry.name, "db") {
			names = append(names, entry.value)
		}
	}
	return slices.DeleteFunc(secrets, func(value string) bool { return slices.Contains(names, value) && !looksGenerated(value) })
}

// extractVariableSecrets returns the values of variables that are secrets, and
// the secrets embedded in values, such as a URL's password.
func extractVariableSecrets(variables []variable) (secrets []string) {
	for _, entry := range variables {
		if len(entry.value) < minValueLength {
			continue
		}
		embeddedSecrets := extractEmbeddedSecrets([]byte(entry.value))
		secrets = append(secrets, embeddedSecrets...)
		if credentials, _, isDSN := strings.Cut(entry.value, "@tcp("); isDSN { // Go's MySQL driver takes no URL scheme
			secrets = append(secrets, extractEmbeddedSecrets([]byte("mysql://"+credentials+"@host"))...)
		}
		isDocument := entry.value[0] == '{' || strings.Contains(entry.value, "\n") // such as a service account's JSON, most of which is not secret
		if hasSecretValue(entry.name, entry.value) && (!isDocument || len(embeddedSecrets) == 0) {
			secrets = append(secrets, entry.value)
		}
	}
	return secrets
}

func hasSecretValue(name, value string) bool {
	if containsFold(name, "webhook") && strings.Contains(value, "://") {
		return looksGenerated(value) // a webhook URL's path is the credential
	}
	class := classifyName(name)
	isPublic := class != passwordName && containsAnyFold(name, "public", "publishable")
	if isPublic || isSecretAttributeName(name) || isLookupKeyName(name) {
		return false
	}
	if class >= tokenName || hasLastWord(name, "pass") {
		return isDistinctiveValue(value, name) || len(value) >= 12 && consistsOf(value, isDigit)
	}
	// IsSecretVariable also accepts names such as XDG_SESSION_DESKTOP, and SSH_KEY
	// may be a relative path.
	isLong := len(value) >= 16 || len(value) >= 10 && hasLetterAndDigit(value)
	isPath := strings.Contains(value, "/") && !containsByte(value, isUpper)
	return (looksGenerated(value) || isLong && !isPath && isCredentialName(name)) && isDistinctiveValue(value, name) && IsSecretVariable(name)
}

func isCredentialName(name string) bool {
	return containsAnyFold(name, "secret", "token", "credential", "passw") ||
		hasLastWord(name, "key") || hasLastWord(name, "keys") || hasLastWord(name, "auth") || hasLastWord(name, "cookie")
}

// isDistinctiveValue reports whether value is so unlikely in ordinary text that every occurrence can be redacted.
func isDistinctiveValue(value, name string) bool {
	isWord := len(value) < 12 && consistsOf(value, func(c byte) bool { return isLetter(c) || c == '-' }) && countCaseChanges(value) < 2
	return len(value) >= minValueLength && !isWord && !isNumber(value) && !isPlaceholder(value, name) && !isSecretLocation(value)
}

func filterDistinctiveValues(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !isDistinctiveValue(value, "") })
}

// extractEmbeddedSecrets returns the distinctive secrets that the syntax rules find in text.
func extractEmbeddedSecrets(text []byte) (secrets []string) {
	s := scanner{text: text, isComplete: true}
	s.applyRules(new(valueIndex), keyState{})
	for _, match := range s.spans {
		for _, value := range filterDistinctiveValues(strings.Split(string(text[match.startOffset:match.endOffset]), `\n`)) {
			secrets = append(secrets, value)
			if decodedValue, err := url.PathUnescape(value); err == nil && decodedValue != value {
				secrets = append(secrets, decodedValue)
			}
		}
	}
	return secrets
}

// extractFileSecrets returns the secrets in content, the file at path, that
// become known values.
func (s Sources) extractFileSecrets(path string, content []byte) []string {
	if len(content) == 0 {
		return nil
	}
	if !isCredentialFile(path) {
		return extractPrivateKeyLines(content)
	}
	name := trimBackupSuffix(strings.ToLower(filepath.Base(path)))
	var variables []variable
	if isEnvFile(name) || strings.HasSuffix(name, ".tfvars") {
		variables = parseAssignments(string(content))
	}
	positionalSecrets := filterDistinctiveValues(extractPositionalSecrets(name, string(content)))
	secrets := slices.Concat(extractEmbeddedSecrets(content), extractVariableSecrets(variables), positionalSecrets)
	return s.removeNonSecretNames(secrets, append(variables, s.listVariables()...))
}

// extractPositionalSecrets returns the secrets that the format of the
// credential file name identifies by position, such as the fifth field in
// .pgpass.
func extractPositionalSecrets(name, content string) (secrets []string) {
	words := strings.Fields(content)
	switch {
	case name == ".netrc" || name == "_netrc":
		for index := 1; index < len(words); index++ {
			if words[index-1] == "password" {
				secrets = append(secrets, strings.Trim(words[index], `"`))
			}
		}
	case name == ".pgpass":
		for line := range strings.Lines(content) {
			if fields := strings.SplitN(strings.TrimSpace(line), ":", 5); len(fields) == 5 {
				secrets = append(secrets, fields[4])
			}
		}
	case strings.HasSuffix(name, ".ppk"):
		_, body, _ := strings.Cut(content, "Private-Lines:")
		body, _, _ = strings.Cut(body, "Private-MAC:")
		secrets = strings.Fields(body)
	case len(words) == 1 && (strings.HasSuffix(name, ".key") || strings.HasPrefix(name, ".vault")): // such as Rails's master.key
		secrets = words
	}
	return secrets
}

// extractPrivateKeyLines returns the lines of each key's body, so that they are redacted without their BEGIN line too.
func extractPrivateKeyLines(content []byte) (lines []string) {
	s := scanner{text: content}
	s.findPrivateKeys(keyState{})
	for _, match := range s.spans {
		lines = append(lines, strings.Split(string(content[match.startOffset:match.endOffset]), `\n`)...)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return len(line) < minLineLength })
}

// parseAssignments returns the NAME=value lines of a .env or .tfvars file.
func parseAssignments(content string) (variables []variable) {
	for line := range strings.Lines(content) {
		name, value, _ := strings.Cut(line, "=")
		name, value = takeSuffix(strings.TrimSpace(name), isWordByte), strings.TrimSpace(value)
		if value != "" && isQuote(value[0]) {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		variables = append(variables, variable{name, strings.TrimSpace(value)})
	}
	return variables
}
