package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// LoadedSettings contains the effective settings and the project's trust state.
type LoadedSettings struct {
	Settings
	// IsTrusted reports whether the stored trust record matches the project.
	IsTrusted bool
	// PendingTrustLines has one line for each setting or agent that requires trust.
	PendingTrustLines []string
	Warnings          []string

	trustRecord trustRecord
}

// Load merges the defaults, the user's file, the project's file and the
// environment, in increasing precedence. It creates no files.
func Load(d Dirs, p Project, getenv func(string) string) (*LoadedSettings, error) {
	userSettings, err := readSettings(d.SettingsFile())
	if err != nil {
		return nil, err
	}
	projectSettings, err := readSettings(p.SettingsFile())
	if err != nil {
		return nil, err
	}
	loadedSettings := &LoadedSettings{Settings: Settings{Agent: "default", Mode: "ask", ToolProtocol: "auto", MaxSteps: 200, Theme: "auto"}}
	loadedSettings.evaluateTrust(d, p, projectSettings)
	if !loadedSettings.IsTrusted {
		projectSettings = Settings{Deny: projectSettings.Deny, Theme: projectSettings.Theme}
	}
	userSettings.resolveKeyCommandPaths(d.Home, d.Home)
	projectSettings.resolveKeyCommandPaths(p.Root, d.Home)
	loadedSettings.mergeFrom(userSettings)
	loadedSettings.mergeFrom(projectSettings)
	loadedSettings.loadAPIKeys(d.CredentialsFile())
	return loadedSettings, loadedSettings.applyEnvironment(getenv)
}

// mergeFrom applies the nonzero fields of overrideSettings to s. Allow and deny rules
// are appended, and a table replaces the one with the same name (see
// mergeProviders).
func (s *Settings) mergeFrom(overrideSettings Settings) {
	s.Model = cmp.Or(overrideSettings.Model, s.Model)
	s.Agent = cmp.Or(overrideSettings.Agent, s.Agent)
	s.Mode = cmp.Or(overrideSettings.Mode, s.Mode)
	s.ToolProtocol = cmp.Or(overrideSettings.ToolProtocol, s.ToolProtocol)
	s.Effort = cmp.Or(overrideSettings.Effort, s.Effort)
	s.ContextWindow = cmp.Or(overrideSettings.ContextWindow, s.ContextWindow)
	s.MaxSteps = cmp.Or(overrideSettings.MaxSteps, s.MaxSteps)
	s.MaxCost = cmp.Or(overrideSettings.MaxCost, s.MaxCost)
	s.Theme = cmp.Or(overrideSettings.Theme, s.Theme)
	s.Check = cmp.Or(overrideSettings.Check, s.Check)
	s.Allow = appendUniqueItems(s.Allow, overrideSettings.Allow)
	s.Deny = appendUniqueItems(s.Deny, overrideSettings.Deny)
	s.Providers = mergeProviders(s.Providers, overrideSettings.Providers)
	s.Models = mergeMaps(s.Models, overrideSettings.Models)
	s.MCP = mergeMaps(s.MCP, overrideSettings.MCP)
}

func (l *LoadedSettings) applyEnvironment(getenv func(string) string) error {
	getTrimmedEnv := func(name string) string { return strings.TrimSpace(getenv(name)) }
	l.Model = cmp.Or(getTrimmedEnv("GANTRY_MODEL"), l.Model)
	l.Gateways, l.CloudVariables = readGateways(getenv), readCloudVariables(getenv)
	l.BaseURL, l.APIKey = getTrimmedEnv("GANTRY_BASE_URL"), getTrimmedEnv("GANTRY_API_KEY")
	if l.BaseURL == "" && l.APIKey != "" {
		l.APIKey = ""
		l.Warnings = append(l.Warnings, "GANTRY_API_KEY is ignored, because GANTRY_BASE_URL is not set")
	}
	return checkURL("GANTRY_BASE_URL", l.BaseURL)
}

func (l *LoadedSettings) loadAPIKeys(path string) {
	var err error
	l.StoredAPIKeys, err = readVersionedFile[map[string]string](path)
	if err != nil {
		l.Warnings = append(l.Warnings, err.Error())
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("other users can read the API keys in %s: set its mode to 600", path))
	}
}

// appendUniqueItems concatenates list and additions, and removes later duplicates.
func appendUniqueItems(list, additions []string) []string {
	countsByItem := make(map[string]int, len(list))
	return slices.DeleteFunc(slices.Concat(list, additions), func(item string) bool {
		countsByItem[item]++
		return countsByItem[item] > 1
	})
}

func mergeMaps[V any](base, overrides map[string]V) map[string]V {
	if base == nil {
		return overrides
	}
	maps.Copy(base, overrides)
	return base
}
