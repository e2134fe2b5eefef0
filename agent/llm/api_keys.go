package llm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"gantry/config"
)

// ErrNoAPIKey indicates that the provider requires an API key and none is set.
var ErrNoAPIKey = errors.New("no API key is set")

func readVariable(getenv func(string) string, name string) string {
	if getenv == nil || name == "" {
		return ""
	}
	return strings.TrimSpace(getenv(name))
}

// resolvePrimaryKey returns the value of p.APIKeyEnv, or else the stored API key.
func resolvePrimaryKey(p Provider, settings *config.Settings, getenv func(string) string) string {
	return cmp.Or(readVariable(getenv, p.APIKeyEnv), strings.TrimSpace(settings.StoredAPIKeys[p.Name]))
}

// findAPIKeyVariable returns the environment variable that supplies p's API key, if one does.
func findAPIKeyVariable(p Provider, settings *config.Settings, getenv func(string) string) string {
	if p.HasKeyCommand() {
		return ""
	}
	names := []string{p.APIKeyEnv}
	if settings.StoredAPIKeys[p.Name] == "" {
		names = append(names, p.fallbackKeyVariables...)
	} else if p.GatewayVariable != "" { // a gateway needs its own token, not the key stored for the vendor
		names = append(names, p.tokenVariable)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return readVariable(getenv, name) != "" }); i >= 0 {
		return names[i]
	}
	return ""
}

// resolveAPIKey returns p's API key from the environment or the key store. It returns ""
// if p has a key command, because the command runs only when a request is sent.
func resolveAPIKey(p Provider, settings *config.Settings, getenv func(string) string) string {
	switch {
	case p.Name == "":
		return strings.TrimSpace(settings.APIKey)
	case p.HasKeyCommand():
		return ""
	}
	return cmp.Or(readVariable(getenv, findAPIKeyVariable(p, settings, getenv)), strings.TrimSpace(settings.StoredAPIKeys[p.Name]))
}

// FindAPIKeyVariable returns the environment variable that supplies the API key of
// provider. It returns "" if the key is stored, missing or printed by a key command.
func FindAPIKeyVariable(settings *config.Settings, provider string, getenv func(string) string) string {
	p, _ := findProvider(settings, provider) // an unknown provider has no variables
	return findAPIKeyVariable(p, settings, getenv)
}

// HasAPIKey reports whether provider has a stored or environment API key, or a key command.
func HasAPIKey(settings *config.Settings, provider string, getenv func(string) string) bool {
	p, err := findProvider(settings, provider)
	return err == nil && (p.HasKeyCommand() || resolveAPIKey(p, settings, getenv) != "")
}

// IsProviderChosen reports whether the settings name provider, or the environment fully
// configures it. A general-purpose variable such as HF_TOKEN alone does not count.
func IsProviderChosen(settings *config.Settings, provider string, getenv func(string) string) bool {
	p, err := findProvider(settings, provider)
	return err == nil && isProviderSelected(p, settings, getenv) && (p.routeErr == nil || isNamedInSettings(p, settings))
}

func isProviderSelected(p Provider, settings *config.Settings, getenv func(string) string) bool {
	hasAPIKey := resolveAPIKey(p, settings, getenv) != ""
	return isNamedInSettings(p, settings) || hasAPIKey && (p.GatewayVariable != "" || !isGeneralPurposeVariable(findAPIKeyVariable(p, settings, getenv)))
}

func isNamedInSettings(p Provider, settings *config.Settings) bool {
	_, hasTable := settings.Providers[p.Name]
	modelProvider, _, _ := strings.Cut(settings.Model, "/")
	return hasTable || settings.StoredAPIKeys[p.Name] != "" || modelProvider == p.Name && settings.BaseURL == ""
}

// describeKeySetting returns the variable or setting that supplies p's API key, for an error message.
func (p Provider) describeKeySetting() string {
	if p.SuggestedKeyCommand == nil {
		return p.APIKeyEnv
	}
	return fmt.Sprintf(`%s to an access token, or key_command = ["%s"] in [providers.%s]`, p.APIKeyEnv, strings.Join(p.SuggestedKeyCommand, `", "`), p.Name)
}

// ListAPIKeyVariables returns the variables that may contain the API keys and secret
// headers of all providers.
func ListAPIKeyVariables(settings *config.Settings) []string {
	names := []string{baseURLAPIKeyEnv}
	for _, p := range slices.Concat(listBuiltInProviders(), ListProviders(settings)) {
		names = slices.Concat(names, []string{p.APIKeyEnv, p.customHeadersVariable}, p.fallbackKeyVariables, p.listHeaderVariables())
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// ListWithheldVariables returns the variables that child processes must not inherit:
// those of ListAPIKeyVariables, except a general-purpose variable that no chosen
// provider uses. The user's commands may need such a variable.
func ListWithheldVariables(settings *config.Settings, getenv func(string) string) []string {
	var usedNames []string
	for _, p := range ListProviders(settings) {
		if isProviderSelected(p, settings, getenv) {
			usedNames = slices.Concat(usedNames, []string{findAPIKeyVariable(p, settings, getenv)}, p.listHeaderVariables())
		}
	}
	return slices.DeleteFunc(ListAPIKeyVariables(settings), func(name string) bool {
		return isGeneralPurposeVariable(name) && !slices.Contains(usedNames, name)
	})
}

// isPlaceholderKey reports whether apiKey, like "none" or "ollama", may occur
// in ordinary text and must not be redacted.
func isPlaceholderKey(apiKey string) bool {
	hasLettersAndDigits := strings.ContainsFunc(apiKey, unicode.IsLetter) && strings.ContainsFunc(apiKey, unicode.IsDigit)
	return len(apiKey) < 6 || len(apiKey) < 8 && !hasLettersAndDigits
}

// CollectSecrets returns all configured API keys and the secrets in headers, longest first, for redaction.
func CollectSecrets(settings *config.Settings, getenv func(string) string) []string {
	keys := append(slices.Collect(maps.Values(settings.StoredAPIKeys)), settings.APIKey, readVariable(getenv, baseURLAPIKeyEnv))
	for _, p := range slices.Concat(listBuiltInProviders(), ListProviders(settings)) {
		for _, name := range slices.Concat([]string{p.APIKeyEnv}, p.fallbackKeyVariables, p.listHeaderVariables()) {
			keys = append(keys, readVariable(getenv, name))
		}
		keys = append(keys, p.listLiteralHeaderSecrets(getenv)...)
	}
	return filterSecrets(keys)
}

func filterSecrets(keys []string) []string {
	for i, apiKey := range keys {
		keys[i] = strings.TrimSpace(apiKey)
	}
	keys = slices.DeleteFunc(keys, isPlaceholderKey)
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(keys)
}
