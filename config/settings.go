// Package config loads settings and API keys, locates gantry's directories, and
// restricts the settings of an untrusted project.
package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
)

// Settings contains the values from the settings files and the environment.
// Command-line flags override its fields after loading.
type Settings struct {
	// Model is PROVIDER/ID. If BaseURL is set, it is an ID that is sent verbatim.
	Model string `toml:"model"`
	// BaseURL and APIKey, from GANTRY_BASE_URL and GANTRY_API_KEY, select a Chat
	// Completions server.
	BaseURL string `toml:"-"`
	APIKey  string `toml:"-"`

	Agent         string  `toml:"agent"`
	Mode          string  `toml:"mode"`
	ToolProtocol  string  `toml:"tool_protocol"` // auto, native or react
	Effort        string  `toml:"effort"`        // reasoning effort; empty selects the model's default
	ContextWindow int     `toml:"context_window"`
	MaxSteps      int     `toml:"max_steps"`
	MaxCost       float64 `toml:"max_cost"`
	Theme         string  `toml:"theme"` // auto, dark, light, terminal or plain

	Check string   `toml:"check"`
	Allow []string `toml:"allow"`
	Deny  []string `toml:"deny"`

	Providers map[string]Provider      `toml:"providers"`
	Models    map[string]ModelOverride `toml:"models"` // keyed by PROVIDER/ID
	MCP       map[string]MCPServer     `toml:"mcp"`

	// Gateways contains the base URLs that the environment sets, by provider name.
	Gateways map[string]Gateway `toml:"-"`
	// CloudVariables contains the environment variables of the CloudParameters, by name.
	CloudVariables map[string]string `toml:"-"`
	// StoredAPIKeys contains the keys in the credentials file, by provider name. A
	// provider's main key variable takes precedence.
	StoredAPIKeys map[string]string `toml:"-"`
}

// ModelOverride overrides model metadata. Prices are in USD per million tokens.
type ModelOverride struct {
	ContextWindow   int      `toml:"context_window"`
	MaxOutput       int      `toml:"max_output"`
	InputPrice      *float64 `toml:"input_price"`
	OutputPrice     *float64 `toml:"output_price"`
	CachedPrice     *float64 `toml:"cached_price"`
	CacheWritePrice *float64 `toml:"cache_write_price"`
	Images          *bool    `toml:"images"`
}

// MCPServer configures an MCP server, by Command or by URL.
type MCPServer struct {
	Command string            `toml:"command"`
	Args    []string          `toml:"args"`
	Env     map[string]string `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
	Timeout int               `toml:"timeout"` // in seconds per call; zero selects the default
}

const identifierCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

type valueError struct{ key, message string }

func (e *valueError) Error() string { return e.key + " " + e.message }

// Validate lowercases enumerated values and reports the first invalid value.
// Load calls it; call it again after flags change a field.
func (s *Settings) Validate() error {
	return cmp.Or(
		checkChoice("mode", &s.Mode, "strict", "ask", "edit", "auto", "plan", "yolo"),
		checkChoice("tool_protocol", &s.ToolProtocol, "auto", "native", "react"),
		checkChoice("effort", &s.Effort, EffortLevels()...),
		checkChoice("theme", &s.Theme, "auto", "dark", "light", "terminal", "plain"),
		checkNonNegative("context_window", &s.ContextWindow),
		checkNonNegative("max_steps", &s.MaxSteps),
		checkNonNegative("max_cost", &s.MaxCost),
		checkTables("providers", s.Providers, (*Provider).validateTable),
		checkTables("models", s.Models, (*ModelOverride).validateTable),
		checkTables("mcp", s.MCP, (*MCPServer).validateTable),
	)
}

func checkTables[T any](key string, tables map[string]T, validateTable func(*T, string) error) error {
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		table := tables[name]
		if err := validateTable(&table, joinKey(key, name)); err != nil {
			return err
		}
		tables[name] = table
	}
	return nil
}

func (m *ModelOverride) validateTable(key string) error {
	return cmp.Or(
		checkNonNegative(key+".context_window", &m.ContextWindow),
		checkNonNegative(key+".max_output", &m.MaxOutput),
		checkNonNegative(key+".input_price", m.InputPrice),
		checkNonNegative(key+".output_price", m.OutputPrice),
		checkNonNegative(key+".cached_price", m.CachedPrice),
		checkNonNegative(key+".cache_write_price", m.CacheWritePrice),
	)
}

func (m *MCPServer) validateTable(key string) error {
	switch {
	case (m.Command == "") == (m.URL == ""):
		return &valueError{key, "needs either command or url"}
	case m.URL != "" && len(m.Args)+len(m.Env) > 0:
		return &valueError{key, "has a url, so it takes headers, not args or env"}
	case m.Command != "" && len(m.Headers) > 0:
		return &valueError{key, "has a command, so it takes args and env, not headers"}
	}
	return cmp.Or(checkURL(key+".url", m.URL), checkNonNegative(key+".timeout", &m.Timeout))
}

func checkChoice(key string, value *string, validChoices ...string) error {
	choice := strings.ToLower(strings.TrimSpace(*value))
	if choice != "" && !slices.Contains(validChoices, choice) {
		return &valueError{key, fmt.Sprintf("cannot be %q: use one of %s", *value, strings.Join(validChoices, ", "))}
	}
	*value = choice
	return nil
}

func checkNonNegative[N int | float64](key string, value *N) error {
	if value != nil && (*value < 0 || math.IsNaN(float64(*value)) || math.IsInf(float64(*value), 0)) {
		return &valueError{key, fmt.Sprintf("cannot be %v: use zero or a positive number", *value)}
	}
	return nil
}

// checkURL returns an error unless rawURL is empty or an HTTP or HTTPS URL. The
// error omits rawURL, which may contain a token.
func checkURL(key, rawURL string) error {
	parsedURL, err := url.Parse(rawURL)
	if rawURL != "" && (err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https") {
		return &valueError{key, "must be a URL that starts with http:// or https://"}
	}
	return nil
}

// EffortLevels returns the reasoning effort levels in increasing order.
func EffortLevels() []string {
	return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
}
