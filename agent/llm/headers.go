package llm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"gantry/config"
)

const (
	authorizationHeader = "Authorization"
	anthropicKeyHeader  = "X-Api-Key"
	azureKeyHeader      = "Api-Key"
)

// setAuthenticationHeaders sends apiKey in the header that the provider's API expects.
func (c *providerClient) setAuthenticationHeaders(header http.Header, apiKey string) {
	keyHeader := c.keyHeader
	if c.api == "messages" {
		keyHeader = cmp.Or(keyHeader, anthropicKeyHeader)
	}
	bearerToken := c.gatewayToken
	switch {
	case apiKey == "":
	case keyHeader == "" || keyHeader == authorizationHeader || c.isBearerToken || c.Name == "azure" && isJSONWebToken(apiKey):
		bearerToken = apiKey
	case c.keyCommand != nil && c.keyHeader == "":
		// A Messages gateway may expect either header, and a command may print a key or a token.
		bearerToken = apiKey
		header.Set(keyHeader, apiKey)
	default:
		header.Set(keyHeader, apiKey)
	}
	if bearerToken != "" {
		header.Set(authorizationHeader, "Bearer "+bearerToken)
	}
}

// isJSONWebToken distinguishes a Microsoft Entra ID token from an Azure API key.
func isJSONWebToken(credential string) bool {
	return strings.HasPrefix(credential, "eyJ") && strings.Count(credential, ".") >= 2
}

// hasAuthenticationHeader reports whether names includes a header that makes an API key unnecessary.
func hasAuthenticationHeader(names iter.Seq[string]) bool {
	for name := range names {
		switch http.CanonicalHeaderKey(name) {
		case authorizationHeader, anthropicKeyHeader, azureKeyHeader, "X-Goog-Api-Key", "Cf-Aig-Authorization", "Ocp-Apim-Subscription-Key":
			return true
		}
	}
	return false
}

// buildCustomHeaders returns the headers from the SDK's environment variables and from
// the headers setting, which takes precedence.
func (p Provider) buildCustomHeaders(getenv func(string) string) (http.Header, error) {
	headers := http.Header{}
	setHeader := func(source, name, value string) error {
		if err := config.CheckHeader(name, value); err != nil {
			return fmt.Errorf("%s %w", source, err)
		}
		headers.Set(name, value)
		return nil
	}
	var firstErr error
	for name, variable := range p.variablesByHeader {
		if value := readVariable(getenv, variable); value != "" {
			firstErr = cmp.Or(firstErr, setHeader(variable, name, value))
		}
	}
	for _, line := range p.parseCustomHeadersVariable(getenv) {
		if !line.hasColon {
			firstErr = cmp.Or(firstErr, fmt.Errorf(`%s has a line without a colon: write one "Name: value" header on each line`, p.customHeadersVariable))
		}
		firstErr = cmp.Or(firstErr, setHeader(p.customHeadersVariable, line.name, line.value))
	}
	for _, name := range slices.Sorted(maps.Keys(p.settingsTable.Headers)) {
		source := "headers of [providers." + p.Name + "]"
		value, err := config.ExpandHeader(p.settingsTable.Headers[name], func(variable string) string { return readVariable(getenv, variable) })
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("%s in %s %w", name, source, err))
		}
		firstErr = cmp.Or(firstErr, setHeader(source, name, strings.TrimSpace(value)))
	}
	return headers, firstErr
}

// headerLine is a nonblank line of a variable such as ANTHROPIC_CUSTOM_HEADERS.
type headerLine struct {
	name, value string
	hasColon    bool
}

func (p Provider) parseCustomHeadersVariable(getenv func(string) string) (lines []headerLine) {
	for line := range strings.Lines(readVariable(getenv, p.customHeadersVariable)) {
		if name, value, hasColon := strings.Cut(line, ":"); strings.TrimSpace(line) != "" {
			lines = append(lines, headerLine{strings.TrimSpace(name), strings.TrimSpace(value), hasColon})
		}
	}
	return lines
}

// listHeaderVariables returns the variables that the settings' headers reference,
// except standard ones such as HOME, which are not secret and which every program needs.
func (p Provider) listHeaderVariables() (names []string) {
	for _, template := range p.settingsTable.Headers {
		names = append(names, config.ListHeaderVariables(template)...)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.Contains([]string{"USER", "LOGNAME", "HOME", "HOSTNAME", "PATH", "PWD", "SHELL", "LANG", "TERM"}, name)
	})
}

// listLiteralHeaderSecrets returns the secrets that are written in the custom headers.
func (p Provider) listLiteralHeaderSecrets(getenv func(string) string) (secrets []string) {
	for name, template := range p.settingsTable.Headers {
		secrets = append(secrets, config.ListLiteralSecrets(name, template)...)
	}
	for _, line := range p.parseCustomHeadersVariable(getenv) {
		secrets = append(secrets, config.ListLiteralSecrets(line.name, line.value)...)
	}
	return secrets
}
