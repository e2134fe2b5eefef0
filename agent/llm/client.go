package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"
	"weak"

	"gantry/agent/llm/catalog"
	"gantry/agent/message"
	"gantry/agent/modelinfo"
	"gantry/config"
)

// Options contains the external dependencies of a Client.
type Options struct {
	Getenv func(string) string
	// CacheDir is the directory for the cached model lists and the refreshed catalog. Empty disables caching.
	CacheDir string
	// Logger, if set, receives debug records of HTTP traffic, without API keys.
	Logger *slog.Logger
	// RateLimiters, if set, shares each provider's rate limit between clients.
	RateLimiters *RateLimiters
	// KeyCommands, if set, shares the results of key commands between clients.
	KeyCommands *KeyCommands
	// Sleep, if set, replaces the backoff timer. Throttled retries do not use it.
	Sleep func(ctx context.Context, d time.Duration) error
}

// ErrNoModel indicates that neither the settings nor an API key select a model.
var ErrNoModel = errors.New("no model is configured; set a provider's API key (such as OPENROUTER_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY), " +
	"or GANTRY_BASE_URL and GANTRY_MODEL for any Chat Completions server")

// Client implements Model for one model of one provider.
type Client struct {
	name, modelID string
	provider      *providerClient
	limiter       *rateLimiter
	effort        string
	options       Options
	toolProtocol  string
	modelSettings config.ModelOverride
	encodings     *encodingCache

	notifiedTopics sync.Map  // set of the topics that notifyOnce has reported
	discoveryLock  chan bool // a one-element lock: empty while model discovery runs, otherwise whether it has completed

	mu            sync.Mutex
	state         modelState
	issuedCallIDs map[[2]string]bool // keyed by conversation cache key and call ID
}

// modelState contains what a Client has detected about its model.
type modelState struct {
	capabilities             modelCapabilities
	enforcedContextWindow    int      // the context window that the server's responses have revealed
	rejectedFields           []string // optional request fields that the server has rejected
	requiresAlternatingRoles bool     // user and assistant messages must alternate
	usesChatFallback         bool     // the server has no Responses endpoint
	tokensPerByte            float64
	adaptations
}

// Open returns a client for name, which is PROVIDER/ID or, if settings.BaseURL
// is set, a model ID. An empty name selects settings.Model, or else the default
// model of the first provider with an API key. settings must be valid. Open
// uses no network, and reads only the refreshed model catalog.
func Open(settings *config.Settings, name string, options Options) (*Client, error) {
	p, id, err := selectModel(settings, strings.TrimSpace(cmp.Or(name, settings.Model)), options.Getenv)
	if err != nil {
		return nil, err
	}
	p = p.routeModel(settings, id)
	provider, err := newProviderClient(p, resolveAPIKey(p, settings, options.Getenv), settings, options)
	if err != nil {
		return nil, err
	}
	if provider.apiKey == "" && p.RequiresAPIKey && !hasAuthenticationHeader(maps.Keys(provider.customHeaders)) {
		return nil, fmt.Errorf("%w for %s; set %s", ErrNoAPIKey, p.Label, p.describeKeySetting())
	}
	c := &Client{
		name: p.qualifyModelID(id), modelID: id, provider: provider, effort: settings.Effort, options: options,
		toolProtocol:  cmp.Or(settings.ToolProtocol, "auto"),
		limiter:       options.RateLimiters.getLimiter(provider.BaseURL),
		encodings:     &encodingCache{entries: map[weak.Pointer[message.Message]]*encodingCacheEntry{}},
		discoveryLock: make(chan bool, 1),
		state:         modelState{capabilities: p.lookupCapabilities(catalog.Open(options.CacheDir), id), tokensPerByte: 0.25},
		issuedCallIDs: map[[2]string]bool{},
	}
	c.modelSettings = settings.Models[c.name]
	c.modelSettings.ContextWindow = cmp.Or(settings.ContextWindow, c.modelSettings.ContextWindow)
	c.discoveryLock <- false
	return c, nil
}

func selectModel(settings *config.Settings, name string, getenv func(string) string) (Provider, string, error) {
	if settings.BaseURL != "" {
		if name == "" {
			return Provider{}, "", errors.New("GANTRY_BASE_URL is set without a model; set GANTRY_MODEL to a model ID of that server")
		}
		p, err := findProvider(settings, "")
		return p, name, err
	}
	if name == "" {
		p, err := selectDefaultProvider(settings, getenv)
		return p, p.DefaultModel, err
	}
	providerName, id, _ := strings.Cut(name, "/")
	p, err := findProvider(settings, strings.TrimSpace(providerName))
	if id = cmp.Or(id, p.DefaultModel); err == nil && id == "" {
		err = fmt.Errorf("specify a model as %s/ID; `gantry models` lists them", providerName)
	}
	return p, id, err
}

// selectDefaultProvider returns the first usable provider that the user chose. A
// secondary provider, a fallback variable or a header counts only if no primary
// provider has an API key. The error wraps ErrNoModel.
func selectDefaultProvider(settings *config.Settings, getenv func(string) string) (Provider, error) {
	var fallbackProviders []Provider
	var hints string
	for _, p := range ListProviders(settings) {
		variable := findAPIKeyVariable(p, settings, getenv)
		hasPrimaryKey := resolvePrimaryKey(p, settings, getenv) != "" || p.HasKeyCommand()
		switch {
		case p.DefaultModel == "" || !hasPrimaryKey && variable == "" && !hasAuthenticationHeader(maps.Keys(p.settingsTable.Headers)):
		case !isProviderSelected(p, settings, getenv):
			hints += fmt.Sprintf(". To use %s with %s, pass --model %s", p.Label, variable, p.Name)
		case len(p.MissingParameters) > 0:
			hints += ". " + p.routeErr.Error()
		case hasPrimaryKey && !isSecondaryProvider(p.Name):
			return p, nil
		default:
			fallbackProviders = append(fallbackProviders, p)
		}
	}
	if len(fallbackProviders) == 0 {
		return Provider{}, fmt.Errorf("%w%s", ErrNoModel, hints)
	}
	return fallbackProviders[0], nil
}

func (p Provider) qualifyModelID(id string) string {
	if p.Name == "" {
		return id
	}
	return p.Name + "/" + id
}

func (c *Client) newProtocolAdapter(usesChatFallback bool) (adapter protocolAdapter, endpointPath string) {
	switch {
	case c.provider.api == "responses" && !usesChatFallback:
		return responsesAdapter{}, "responses"
	case c.provider.api == "messages":
		return messagesAdapter{}, cmp.Or(c.provider.modelPath, "messages")
	}
	return chatAdapter{c.provider.providerQuirks, c.modelID}, "chat/completions"
}

// Info implements Model.
func (c *Client) Info() modelinfo.Info {
	return describeModel(c.modelID, c.name, c.getState().capabilities, c.modelSettings)
}

// Provider returns the provider of the model.
func (c *Client) Provider() Provider { return c.provider.Provider }

// Close closes the idle HTTP connections.
func (c *Client) Close() { c.provider.httpClient.CloseIdleConnections() }

// getState returns a copy of c.state with c.modelSettings applied.
func (c *Client) getState() modelState {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state
	state.capabilities = state.capabilities.withOverrides(c.modelSettings)
	if state.enforcedContextWindow > 0 {
		state.capabilities.ContextWindow = min(cmp.Or(state.capabilities.ContextWindow, state.enforcedContextWindow), state.enforcedContextWindow)
	}
	return state
}

func (c *Client) updateState(applyUpdate func(*modelState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	applyUpdate(&c.state)
}

// notifyOnce reports notice unless one was already reported for topic.
func (c *Client) notifyOnce(reportDelta func(Delta), topic, notice string) {
	if _, wasNotified := c.notifiedTopics.Swap(topic, true); !wasNotified {
		reportDelta(Delta{Notice: notice})
	}
}
