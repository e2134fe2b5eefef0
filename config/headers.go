package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

var variableReferencePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(\w+)\}`) })

// bareReferencePattern matches a header value that ends in the shell's $NAME, which is not expanded.
var bareReferencePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|\s)\$[A-Z_][A-Z0-9_]*$`) })

// commandReferencePattern matches a variable, a path, a file name or a host with its path in a command's argument.
var commandReferencePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{?\w+|(?:^|[\s;|&(])[.~]*/[\w./-]*|(?:[\w-]+\.)+[a-z]{2,}\b[\w./-]*`)
})

// CheckHeader returns an error if name and value cannot be sent as an HTTP
// header. The error quotes neither an invalid name nor the value, which may
// contain a secret.
func CheckHeader(name, value string) error {
	switch {
	case name == "" || strings.Trim(name, identifierCharacters+"!#$%&'*+-.^`|~") != "":
		return errors.New("has an invalid header name: use letters, digits and hyphens, without a colon or spaces")
	case slices.Contains([]string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding"}, strings.ToLower(name)):
		return fmt.Errorf("cannot set %s, which the HTTP client manages", name)
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		return fmt.Errorf("has a line break or another control character in the value of %s", name)
	}
	return nil
}

func checkHeaders(key string, headers map[string]string) error {
	seenNames := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch err := CheckHeader(name, headers[name]); {
		case err != nil:
			return &valueError{key, err.Error()}
		case seenNames[strings.ToLower(name)]:
			return &valueError{key, "sets " + name + " twice: header names are case-insensitive"}
		case strings.Contains(variableReferencePattern().ReplaceAllString(headers[name], ""), "${"), bareReferencePattern().MatchString(headers[name]):
			return &valueError{key, "has an invalid variable reference in the value of " + name + ": write ${NAME}"}
		}
		seenNames[strings.ToLower(name)] = true
	}
	return nil
}

// ListHeaderVariables returns the names that template references as ${NAME}.
func ListHeaderVariables(template string) (names []string) {
	for _, match := range variableReferencePattern().FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

// ExpandHeader replaces each ${NAME} in template with that environment
// variable. An unset or empty variable is an error.
func ExpandHeader(template string, getenv func(string) string) (value string, err error) {
	value = variableReferencePattern().ReplaceAllStringFunc(template, func(reference string) string {
		name := reference[2 : len(reference)-1]
		variableValue := strings.TrimSpace(getenv(name))
		if variableValue == "" {
			err = fmt.Errorf("references the environment variable %s, which is not set", name)
		}
		return variableValue
	})
	return value, err
}

// ListLiteralSecrets returns the literal secrets in the header with name and
// value: every word if name indicates a secret, and otherwise the words that
// look random. It skips ${NAME} references and a scheme such as Bearer.
func ListLiteralSecrets(name, value string) []string {
	literalText := variableReferencePattern().ReplaceAllString(value, " ")
	nameWords := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	isSecretName := slices.ContainsFunc(nameWords, func(word string) bool {
		return slices.ContainsFunc([]string{"auth", "authorization", "authentication", "key", "token", "secret", "password", "cookie", "credential", "credentials", "signature", "jwt"},
			func(suffix string) bool { return strings.HasSuffix(word, suffix) })
	})
	if !isSecretName {
		return listGeneratedTokens(literalText)
	}
	return slices.DeleteFunc(strings.Fields(literalText), func(word string) bool {
		return slices.Contains([]string{"bearer", "basic", "token", "api-key", "apikey"}, strings.ToLower(word))
	})
}

// listGeneratedTokens returns the words of text that look random, unlike a name, a date or a version.
func listGeneratedTokens(text string) []string {
	const minTokenLength, minSegmentLength = 16, 10
	words := strings.FieldsFunc(text, func(r rune) bool { return !strings.ContainsRune(identifierCharacters+"-", r) })
	return slices.DeleteFunc(words, func(word string) bool {
		segments := strings.FieldsFunc(word, func(r rune) bool { return r == '-' || r == '_' })
		return len(word) < minTokenLength || !slices.ContainsFunc(segments, func(segment string) bool {
			return len(segment) >= minSegmentLength && strings.ContainsFunc(segment, unicode.IsDigit)
		})
	})
}

// redactSecrets returns a copy of s for display, without the secrets written in
// its headers and key commands.
func redactSecrets(s Settings) Settings {
	s.Providers, s.MCP = maps.Clone(s.Providers), maps.Clone(s.MCP)
	for name, provider := range s.Providers {
		provider.Headers, provider.KeyCommand = redactValues(provider.Headers), slices.Clone(provider.KeyCommand)
		for i := 1; i < len(provider.KeyCommand); i++ {
			provider.KeyCommand[i] = redactLiterals(provider.KeyCommand[i], ListLiteralSecrets("", provider.KeyCommand[i]), commandReferencePattern())
		}
		s.Providers[name] = provider
	}
	for name, server := range s.MCP {
		server.Headers = redactValues(server.Headers)
		s.MCP[name] = server
	}
	return s
}

func redactValues(values map[string]string) map[string]string {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = redactLiterals(value, ListLiteralSecrets(name, value), variableReferencePattern())
	}
	return values
}

// redactLiterals redacts secrets in text, except inside matches of visiblePattern. The
// user must see the variables, programs and hosts that trusting the project permits.
func redactLiterals(text string, secrets []string, visiblePattern *regexp.Regexp) string {
	var replacements []string
	for _, match := range visiblePattern.FindAllString(text, -1) {
		replacements = append(replacements, match, match)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		replacements = append(replacements, secret, "[redacted]")
	}
	return strings.NewReplacer(replacements...).Replace(text)
}
