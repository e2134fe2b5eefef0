package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"gantry/agent/llm"
	"gantry/agent/modelinfo"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/textfile"
)

// MaxAPIKeyBytes is the size limit of an API key. Servers accept no header this long.
const MaxAPIKeyBytes = 16 << 10

// ProviderSetup is a provider that is being configured. Only Save writes files.
type ProviderSetup struct {
	llm.Provider
	IsNew bool // the provider is not in the settings yet
	// The API keys in the environment, gantry's key store and .env files.
	// EnvironmentKey is empty if another source takes precedence over it.
	EnvironmentKey, StoredKey, DotenvKey string
	KeyVariable                          string // the variable that supplies EnvironmentKey
	NewKey                               string // the API key for Save to store, if any
	ConfiguredModelID                    string // the ID in the model setting, if that setting selects this provider

	newParameters []parameterValue // the cloud parameters for Save to store
	newKeyCommand []string         // the key_command for Save to store, if any
	workspace     *Workspace
}

// parameterValue pairs the Key of a config.CloudParameter with the value that the user entered.
type parameterValue struct{ key, value string }

// SetupFailure describes a failed request to a provider.
type SetupFailure struct {
	Cause           string
	Hint            string // the next step, if the cause has a specific one
	IsInvalidAPIKey bool
	IsUnreachable   bool
	// IsNotSent is true if invalid input or settings prevented the request.
	IsNotSent bool
}

// ListProviderSetups returns the built-in and configured providers. It contacts none.
func (w *Workspace) ListProviderSetups() (setups []ProviderSetup) {
	settings := &w.Settings().Settings
	dotenvKeys := loadDotenvKeys(w.Project(), llm.ListAPIKeyVariables(settings))
	configuredProvider, configuredID, _ := strings.Cut(settings.Model, "/")
	for _, provider := range llm.ListProviders(settings) {
		setup := ProviderSetup{Provider: provider, StoredKey: settings.StoredAPIKeys[provider.Name], DotenvKey: dotenvKeys[provider.APIKeyEnv], workspace: w}
		setup.KeyVariable = llm.FindAPIKeyVariable(settings, provider.Name, w.Getenv)
		if setup.KeyVariable != "" {
			setup.EnvironmentKey = strings.TrimSpace(w.Getenv(setup.KeyVariable))
		}
		if provider.Name == configuredProvider {
			setup.ConfiguredModelID = cmp.Or(configuredID, provider.DefaultModel)
		}
		setups = append(setups, setup)
	}
	return setups
}

// ResolveProviderSetup returns the provider at baseURL, or a new one that is
// named after its host. ok is false if baseURL is not an HTTP or HTTPS URL.
func (w *Workspace) ResolveProviderSetup(baseURL string) (setup ProviderSetup, ok bool) {
	parsedURL, err := url.Parse(strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/chat/completions"))
	if err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" {
		return setup, false
	}
	setups := w.ListProviderSetups()
	if i := slices.IndexFunc(setups, func(p ProviderSetup) bool { return p.BaseURL == parsedURL.String() }); i >= 0 {
		return setups[i], true
	}
	// Reusing a name would send that provider's API key to this server.
	name := parsedURL.Hostname()
	for n := 2; slices.ContainsFunc(setups, func(p ProviderSetup) bool { return p.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", parsedURL.Hostname(), n)
	}
	return ProviderSetup{Name: name, Label: name, BaseURL: parsedURL.String(), IsNew: true, workspace: w}, true
}

// WithParameter returns p with the cloud parameter named key, such as region, set to value.
func (p ProviderSetup) WithParameter(key, value string) ProviderSetup {
	p.newParameters = append(slices.Clip(p.newParameters), parameterValue{key, value})
	return p.resolveProvider()
}

// WithSuggestedKeyCommand returns p with SuggestedKeyCommand as its key_command.
func (p ProviderSetup) WithSuggestedKeyCommand() ProviderSetup {
	p.newKeyCommand = p.SuggestedKeyCommand
	p.KeyVariable, p.EnvironmentKey = "", ""
	return p.resolveProvider()
}

// resolveProvider returns p with the unsaved settings applied to p.Provider.
func (p ProviderSetup) resolveProvider() ProviderSetup {
	providers := llm.ListProviders(p.buildSettings())
	p.Provider = providers[slices.IndexFunc(providers, func(provider llm.Provider) bool { return provider.Name == p.Name })]
	return p
}

// KeyCommand returns the program and arguments of key_command, or nil if it is unset.
func (p ProviderSetup) KeyCommand() []string { return p.buildSettings().Providers[p.Name].KeyCommand }

// HasNewParameters reports whether WithParameter was applied.
func (p ProviderSetup) HasNewParameters() bool { return len(p.newParameters) > 0 }

// CanStoreKey reports whether requests would use a NewKey. A key command and the
// provider's APIKeyEnv variable override a stored key, and a stored access token would expire.
func (p ProviderSetup) CanStoreKey() bool {
	p.NewKey = "placeholder"
	return !p.HasKeyCommand() && p.SuggestedKeyCommand == nil && llm.FindAPIKeyVariable(p.buildSettings(), p.Name, p.workspace.Getenv) == ""
}

// Host returns the host of the base URL, or the label if the URL is invalid.
func (p ProviderSetup) Host() string {
	parsedURL, err := url.Parse(p.BaseURL)
	if err != nil || parsedURL.Host == "" {
		return p.Label
	}
	return parsedURL.Host
}

// HasAPIKey reports whether requests to the provider will include an API key.
func (p ProviderSetup) HasAPIKey() bool {
	return llm.HasAPIKey(p.buildSettings(), p.Name, p.workspace.Getenv)
}

// CheckAPIKey verifies the key that requests will use, and returns nil if it is valid.
func (p ProviderSetup) CheckAPIKey(ctx context.Context) *SetupFailure {
	return classifySetupError(llm.CheckAPIKey(ctx, p.buildSettings(), p.Name, cmp.Or(p.NewKey, p.EnvironmentKey), p.workspace.getServices().ModelOptions()))
}

// ListModels lists the models, with ConfiguredModelID and DefaultModel first.
func (p ProviderSetup) ListModels(ctx context.Context) ([]modelinfo.Info, *SetupFailure) {
	models, err := llm.ListModels(ctx, p.buildSettings(), p.Name, p.workspace.getServices().ModelOptions())
	for _, id := range []string{p.DefaultModel, p.ConfiguredModelID} {
		if i := slices.IndexFunc(models, func(model modelinfo.Info) bool { return model.ID == id || model.ID == "google/"+id }); i > 0 {
			models = slices.Concat(models[i:i+1], models[:i], models[i+1:])
		}
	}
	return models, classifySetupError(err)
}

// Save stores the API key, the provider, the model and, unless it is empty, the mode. It
// returns the model's name. It saves the model last, so that after an error the
// settings do not select a model whose provider is incomplete.
func (p ProviderSetup) Save(modelID string, mode config.Mode) (modelName string, err error) {
	dirs, modelName := p.workspace.Dirs(), p.Name+"/"+modelID
	if p.IsNew || p.NewKey != "" {
		err = config.SaveAPIKey(dirs, p.Name, p.NewKey)
	}
	if err == nil && p.IsNew {
		err = config.SaveProviderSetting(dirs, p.Name, "base_url", p.BaseURL)
	}
	for _, parameter := range p.newParameters {
		if err == nil {
			err = config.SaveProviderSetting(dirs, p.Name, parameter.key, parameter.value)
		}
	}
	if err == nil && p.newKeyCommand != nil {
		err = config.SaveProviderSetting(dirs, p.Name, "key_command", p.newKeyCommand)
	}
	if err == nil && mode != "" {
		err = config.SaveSetting(dirs, "mode", string(mode))
	}
	if err == nil {
		err = config.SaveSetting(dirs, "model", modelName)
	}
	return modelName, err
}

// buildSettings returns a copy of the settings as they will be after Save.
func (p ProviderSetup) buildSettings() *config.Settings {
	settings := p.workspace.Settings().Settings
	settings.BaseURL = "" // GANTRY_BASE_URL would redirect the probe from the selected provider
	providerSettings := settings.Providers[p.Name]
	if p.IsNew {
		providerSettings.BaseURL = p.BaseURL
	}
	for _, parameter := range p.newParameters {
		providerSettings = providerSettings.WithParameter(parameter.key, parameter.value)
	}
	if p.newKeyCommand != nil {
		providerSettings.KeyCommand = p.newKeyCommand
	}
	if p.IsNew || p.HasNewParameters() || p.newKeyCommand != nil {
		settings.Providers = cloneWithEntry(settings.Providers, p.Name, providerSettings)
	}
	if p.IsNew || p.NewKey != "" {
		settings.StoredAPIKeys = cloneWithEntry(settings.StoredAPIKeys, p.Name, p.NewKey)
	}
	return &settings
}

func cloneWithEntry[V any](originalMap map[string]V, key string, value V) map[string]V {
	clonedMap := map[string]V{}
	maps.Copy(clonedMap, originalMap)
	clonedMap[key] = value
	return clonedMap
}

func classifySetupError(err error) *SetupFailure {
	if providerErr, ok := errors.AsType[*llm.ProviderError](err); ok {
		failure := &SetupFailure{Cause: providerErr.Cause, IsInvalidAPIKey: providerErr.IsInvalidAPIKey, IsUnreachable: providerErr.IsUnreachable}
		if providerErr.HasSpecificHint {
			failure.Hint = providerErr.Hint
		}
		return failure
	} else if err != nil {
		return &SetupFailure{Cause: "Not sent: " + err.Error(), IsNotSent: true}
	}
	return nil
}

// loadDotenvKeys returns the values of variables in the .env files of the project
// root and the working directory, which takes precedence. It skips unreadable files.
func loadDotenvKeys(project config.Project, variables []string) map[string]string {
	keysByVariable := map[string]string{}
	for _, dir := range slices.Compact([]string{project.Root, project.Dir}) {
		if file, err := textfile.Load(fspath.RealPath(filepath.Join(dir, ".env"))); err == nil {
			parseDotenvKeys(file.Text, variables, keysByVariable)
		}
	}
	return keysByVariable
}

// parseDotenvKeys adds to keysByVariable the value that text assigns to each name in variables. It
// parses each line alone, so a syntax error affects no other line and expansion cannot exhaust memory.
func parseDotenvKeys(text string, variables []string, keysByVariable map[string]string) {
	for line := range strings.Lines(text) {
		if assignment, _, _ := strings.Cut(line, " #"); len(line) > MaxAPIKeyBytes || strings.Contains(assignment, "$") {
			continue // too long for an API key, or requires shell expansion
		}
		for _, name := range variables {
			if !strings.Contains(line, name) {
				continue
			}
			valuesByVariable, _ := godotenv.Unmarshal(line) // an invalid line sets no value
			if key := strings.TrimSpace(valuesByVariable[name]); key != "" && key[0] != '#' {
				keysByVariable[name] = key
			}
		}
	}
}
