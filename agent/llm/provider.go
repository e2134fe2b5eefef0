package llm

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"gantry/config"
)

// Provider describes a model API endpoint.
type Provider struct {
	Name      string // the PROVIDER of PROVIDER/ID; empty for a server selected by base URL
	Label     string
	APIKeyEnv string // environment variable for the API key
	IsLocal   bool   // on this machine or a private network
	BaseURL   string
	// DefaultModel is the model ID used when none is specified. It may be empty.
	DefaultModel string
	// RequiresAPIKey is false if unauthenticated requests may succeed.
	RequiresAPIKey bool
	// GatewayVariable is the environment variable that set BaseURL, if any.
	GatewayVariable string
	// MissingParameters must be set before a request to this cloud can be sent.
	MissingParameters []config.CloudParameter
	// SuggestedKeyCommand prints a token, for a provider whose tokens expire too soon to be stored.
	SuggestedKeyCommand []string
	// LacksModelList is true if the base URL has no endpoint that lists the models.
	LacksModelList bool

	settingsTable config.Provider // the provider's table in the settings
	sdkVariables
	cloudRoute

	api                string // chat (the default), responses or messages
	allowsChatFallback bool   // switch to Chat Completions if the server lacks the Responses API
	providerQuirks
}

// providerQuirks contains a provider's deviations from the standard API. The
// zero value describes a generic Chat Completions server.
type providerQuirks struct {
	isSelfHosted    bool   // requests are free
	truncatesPrompt bool   // drops old messages without an error (Ollama)
	alternateURL    string // used if BaseURL refuses the connection
	listPath        string // model list endpoint; default "models"
	keyCheckPath    string // API key check endpoint, if the model list is unauthenticated

	outputLimitField        string // default "max_tokens"
	defaultOutputLimit      int    // sent when no limit is set, because the provider's default is too low
	rejectsStreamOptions    bool
	acceptsOpenRouterFields bool // the fields reasoning, session_id and cache_control

	cacheKeyField         string // Chat Completions field for the conversation's cache key
	cacheKeyHeader        string // header for the conversation's cache key
	lacksAutomaticCaching bool   // the Messages API has no top-level cache_control
	// The field and JSON value that replace reasoning_effort for the effort "none".
	disableReasoningField, disableReasoningJSON string

	requiredReasoningField      string // the reasoning field that every assistant message must have
	sendsReasoningAsContent     bool   // reasoning is replayed as a content part
	requiresThoughtSignature    bool   // on the first tool call of each assistant message
	requiresShortCallIDs        bool   // tool call IDs must be nine alphanumeric characters
	requiresReplyAfterResults   bool   // a user message must not follow a tool message
	requiresSimpleSchemas       bool   // supports only basic JSON Schema keywords
	completionExcludesReasoning bool   // completion_tokens omits the reasoning tokens
}

const baseURLAPIKeyEnv = "GANTRY_API_KEY"

// ListProviders returns the built-in providers, then the configured ones. As in
// the vendors' SDKs, an explicit base URL overrides a gateway variable.
func ListProviders(settings *config.Settings) []Provider {
	providers := listBuiltInProviders()
	for i, p := range providers {
		if gateway, found := settings.Gateways[p.Name]; found && settings.Providers[p.Name].BaseURL+settings.Providers[p.Name].Resource == "" {
			providers[i].useGateway(gateway)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Providers)) {
		providerSettings := settings.Providers[name]
		i := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name })
		if i < 0 {
			i, providers = len(providers), append(providers, Provider{Name: name, Label: name, providerQuirks: detectQuirks(providerSettings.BaseURL)})
		}
		p := &providers[i]
		p.settingsTable = providerSettings
		p.restrictCredentialVariables(settings)
		p.APIKeyEnv, p.api = cmp.Or(providerSettings.KeyEnv, p.APIKeyEnv), cmp.Or(providerSettings.API, p.api)
		if providerSettings.BaseURL != "" {
			p.BaseURL, p.IsLocal, p.alternateURL = providerSettings.BaseURL, isLocalURL(providerSettings.BaseURL), ""
			p.allowsChatFallback = p.api == "responses"
			p.RequiresAPIKey = p.RequiresAPIKey && !isSecondaryProvider(name)
		}
		if providerSettings.API != "" {
			p.allowsChatFallback = false
		}
		if providerSettings.KeyEnv != "" {
			p.RequiresAPIKey = !p.IsLocal
		}
		if p.HasKeyCommand() || hasAuthenticationHeader(maps.Keys(providerSettings.Headers)) {
			p.RequiresAPIKey = false
		}
	}
	for i, p := range providers {
		// Send OLLAMA_API_KEY only to ollama.com: users of a local server may set it for web search.
		if p.Name == "ollama" && strings.TrimSuffix(parseHost(p.BaseURL), ":443") == "ollama.com" {
			p.APIKeyEnv = cmp.Or(p.APIKeyEnv, "OLLAMA_API_KEY")
		}
		if p.Name == "azure" && p.settingsTable.KeyEnv == "" {
			p.selectAzureKeyVariables(settings)
		}
		providers[i] = p.routeModel(settings, "")
	}
	return providers
}

// HasKeyCommand reports whether the provider's key_command supplies the API key.
func (p Provider) HasKeyCommand() bool { return len(p.settingsTable.KeyCommand) > 0 }

// findProvider returns the named provider, or for an empty name the server at settings.BaseURL.
func findProvider(settings *config.Settings, name string) (Provider, error) {
	if name == "" && settings.BaseURL != "" {
		baseURL := settings.BaseURL
		return Provider{Label: parseHost(baseURL), APIKeyEnv: baseURLAPIKeyEnv, IsLocal: isLocalURL(baseURL), BaseURL: baseURL, providerQuirks: detectQuirks(baseURL)}, nil
	}
	var names []string
	for _, p := range ListProviders(settings) {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Provider{}, fmt.Errorf("unknown provider %q; write the model as PROVIDER/ID, where PROVIDER is one of %s", name, strings.Join(names, ", "))
}

// detectQuirks returns the quirks of the built-in provider that has the host of baseURL, if any.
func detectQuirks(baseURL string) providerQuirks {
	normalizer := strings.NewReplacer("127.0.0.1", "localhost", "moonshot.cn", "moonshot.ai", "together.xyz", "together.ai")
	for _, p := range listBuiltInProviders() {
		// vLLM's default port is too common to identify the server.
		if p.Name != "vllm" && p.BaseURL != "" && normalizer.Replace(parseHost(p.BaseURL)) == normalizer.Replace(parseHost(baseURL)) {
			p.alternateURL = ""
			return p.providerQuirks
		}
	}
	return providerQuirks{}
}

func parseHost(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	return u.Host
}

func isLocalURL(baseURL string) bool {
	host := (&url.URL{Host: parseHost(baseURL)}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsGlobalUnicast() || ip.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(ip)
	}
	dotIndex := strings.LastIndexByte(host, '.')
	return dotIndex < 0 || slices.Contains([]string{"localhost", "local", "lan", "internal"}, host[dotIndex+1:])
}

// useGateway sets p.BaseURL to the URL of gateway. It keeps an invalid URL, so that
// newProviderClient fails and no request reaches the vendor.
func (p *Provider) useGateway(gateway config.Gateway) {
	p.BaseURL, p.GatewayVariable = gateway.URL, gateway.EnvVar
	parsedURL, err := url.Parse(gateway.URL)
	if err != nil || parsedURL.Host == "" {
		return
	}
	if !strings.HasSuffix(strings.TrimRight(parsedURL.Path, "/"), gateway.APIPath) {
		p.BaseURL = parsedURL.JoinPath(gateway.APIPath).String()
	}
	p.IsLocal = isLocalURL(gateway.URL)
	p.Label += " via " + parsedURL.Host
	p.allowsChatFallback = p.api == "responses"
}
