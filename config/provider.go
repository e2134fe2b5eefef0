package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Provider defines a provider, or overrides the built-in one of the same name.
type Provider struct {
	BaseURL string `toml:"base_url"`
	KeyEnv  string `toml:"key_env"` // the environment variable with the API key
	API     string `toml:"api"`     // chat (the default), responses or messages
	// Headers are sent with every request. ExpandHeader expands each value first.
	Headers map[string]string `toml:"headers"`
	// KeyCommand is an argument list whose stdout is the API key.
	KeyCommand []string `toml:"key_command"`
	// KeyCommandDir is the working directory of KeyCommand.
	KeyCommandDir string `toml:"-"`

	// Resource, Project and Region are the values of a cloud's CloudParameters.
	Resource string `toml:"resource"`
	Project  string `toml:"project"`
	Region   string `toml:"region"`
}

func (p *Provider) validateTable(key string) error {
	switch {
	case strings.Trim(p.KeyEnv, identifierCharacters) != "":
		return &valueError{key + ".key_env", "must be the name of an environment variable, such as MY_API_KEY"}
	case p.KeyCommand != nil && (len(p.KeyCommand) == 0 || strings.TrimSpace(p.KeyCommand[0]) == ""):
		return &valueError{key + ".key_command", `must start with a program, such as ["pass", "show", "llm"]`}
	case p.KeyCommand != nil && isCommandLine(p.KeyCommand[0]):
		return &valueError{key + ".key_command", `needs one string for each argument, such as ["pass", "show", "llm"]`}
	case p.KeyCommand != nil && p.KeyEnv != "":
		return &valueError{key + ".key_command", "conflicts with key_env: remove one of them"}
	}
	return cmp.Or(
		checkURL(key+".base_url", p.BaseURL),
		checkChoice(key+".api", &p.API, "chat", "responses", "messages"),
		checkHeaders(key+".headers", p.Headers),
		p.checkCloudParameters(key),
	)
}

// isCommandLine reports whether program is a name followed by arguments, rather than a path with spaces.
func isCommandLine(program string) bool {
	firstWord, _, hasSpace := strings.Cut(program, " ")
	return hasSpace && !strings.Contains(firstWord, "/")
}

// resolveKeyCommandPaths makes the key commands of s run in dir, and expands a leading
// "~/" in their program. The user's commands must not run in the project, whose
// files may be untrusted.
func (s *Settings) resolveKeyCommandPaths(dir, home string) {
	for name, provider := range s.Providers {
		if provider.KeyCommand == nil {
			continue
		}
		if path, isInHome := strings.CutPrefix(provider.KeyCommand[0], "~/"); isInHome {
			provider.KeyCommand = slices.Concat([]string{filepath.Join(home, path)}, provider.KeyCommand[1:])
		}
		provider.KeyCommandDir = dir
		s.Providers[name] = provider
	}
}

// mergeProviders replaces each table of base with the same-named table of
// overrides. An override without base_url is merged field by field instead,
// because dropping the base URL would send requests to the vendor.
func mergeProviders(base, overrides map[string]Provider) map[string]Provider {
	mergedProviders := maps.Clone(overrides)
	for name, provider := range overrides {
		if provider.BaseURL == "" {
			mergedProviders[name] = base[name].withOverrides(provider)
		}
	}
	return mergeMaps(base, mergedProviders)
}

func (p Provider) withOverrides(overrides Provider) Provider {
	if overrides.KeyEnv != "" || overrides.KeyCommand != nil {
		p.KeyEnv, p.KeyCommand, p.KeyCommandDir = overrides.KeyEnv, overrides.KeyCommand, overrides.KeyCommandDir
	}
	p.API = cmp.Or(overrides.API, p.API)
	p.Resource = cmp.Or(overrides.Resource, p.Resource)
	p.Project = cmp.Or(overrides.Project, p.Project)
	p.Region = cmp.Or(overrides.Region, p.Region)
	p.Headers = maps.Clone(p.Headers)
	for overrideName := range overrides.Headers {
		maps.DeleteFunc(p.Headers, func(name, _ string) bool { return strings.EqualFold(name, overrideName) })
	}
	p.Headers = mergeMaps(p.Headers, overrides.Headers)
	return p
}
