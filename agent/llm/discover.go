package llm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/agent/llm/catalog"
	"gantry/agent/modelinfo"
	"gantry/config"
)

const (
	discoverTimeout = 4 * time.Second
	cacheVersion    = 1
	cacheTTL        = 24 * time.Hour
)

// Discover implements Model.
func (c *Client) Discover(ctx context.Context) modelinfo.Info {
	select {
	case isDone := <-c.discoveryLock:
		c.discoveryLock <- isDone || c.fetchCapabilities(ctx) && ctx.Err() == nil
	case <-ctx.Done():
	}
	return c.Info()
}

// fetchCapabilities updates the model's capabilities from the cached or fetched
// model list. It returns false if a local server is not running yet, so that
// Discover tries again.
func (c *Client) fetchCapabilities(ctx context.Context) (isDone bool) {
	if c.provider.LacksModelList {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	cachedList := c.provider.readCachedModelList(c.options.CacheDir)
	if c.applyModelList(cachedList.Models) && time.Since(cachedList.FetchTime).Abs() < cacheTTL {
		return true
	}
	models, err := c.provider.refreshModelList(ctx, c.options.CacheDir)
	c.applyModelList(models)
	return err == nil || !c.provider.IsLocal || convertToRequestError(err).kind != kindUnreachable
}

// applyModelList stores the capabilities of the client's model from models, and
// reports whether models lists it.
func (c *Client) applyModelList(models []listedModel) bool {
	// A ":" suffix selects a model variant. llama.cpp accepts any model ID.
	baseID, _, _ := strings.Cut(c.modelID, ":")
	i := slices.IndexFunc(models, func(m listedModel) bool {
		return strings.TrimSuffix(m.ID, ":latest") == strings.TrimSuffix(c.modelID, ":latest")
	})
	if i < 0 {
		i = slices.IndexFunc(models, func(m listedModel) bool { return m.ID == baseID || len(models) == 1 && c.provider.IsLocal })
	}
	if i >= 0 {
		c.updateState(func(state *modelState) {
			state.capabilities = mergeListedCapabilities(models[i].modelCapabilities, state.capabilities)
		})
	}
	return i >= 0
}

// modelListCache is the cache file format for a provider's model list.
type modelListCache struct {
	Version   int           `json:"version"`
	FetchTime time.Time     `json:"fetched"`
	Models    []listedModel `json:"models"`
}

// getCachePath returns the path of the cached model list in dir. It returns ""
// if dir is empty, and for a local server, which responds quickly and can
// change its models on every restart.
func (c *providerClient) getCachePath(dir string) string {
	if dir == "" || c.IsLocal && !c.RequiresAPIKey {
		return ""
	}
	return filepath.Join(dir, "models", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(c.BaseURL))))
}

// readCachedModelList returns the model list cached in dir, or the zero value
// if the file is missing, corrupt or incompatible.
func (c *providerClient) readCachedModelList(dir string) modelListCache {
	var cache modelListCache
	data, _ := os.ReadFile(c.getCachePath(dir))
	if unmarshalJSON(data, &cache) != nil || cache.Version != cacheVersion {
		return modelListCache{}
	}
	return cache
}

// refreshModelList fetches the model list and caches it. Write errors and
// concurrent writes are ignored, because they only cause another request.
func (c *providerClient) refreshModelList(ctx context.Context, dir string) ([]listedModel, error) {
	models, err := c.fetchModels(ctx)
	if path := c.getCachePath(dir); err == nil && path != "" && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, marshalJSON(modelListCache{cacheVersion, time.Now(), models}), 0o600)
	}
	return models, err
}

const listTimeout = 15 * time.Second

// ListModels fetches the models of provider, and falls back to the cache if it
// is unreachable. A cloud without a model list gets the catalog's models. An
// empty provider selects the server at settings.BaseURL.
func ListModels(ctx context.Context, settings *config.Settings, provider string, options Options) ([]modelinfo.Info, error) {
	p, err := findProvider(settings, provider)
	if err != nil {
		return nil, err
	}
	var infos []modelinfo.Info
	err = withProviderClient(ctx, p, resolveAPIKey(p, settings, options.Getenv), settings, options, func(ctx context.Context, client *providerClient) error {
		knownModels := catalog.Open(options.CacheDir)
		models, err := client.loadModelList(ctx, options.CacheDir, knownModels)
		infos = p.describeListedModels(models, settings, knownModels)
		return err
	})
	return infos, err
}

func (c *providerClient) loadModelList(ctx context.Context, cacheDir string, knownModels catalog.Catalog) ([]listedModel, error) {
	if c.LacksModelList {
		return c.listCatalogModels(knownModels), nil
	}
	models, err := c.refreshModelList(ctx, cacheDir)
	if err == nil || convertToRequestError(err).kind == kindInvalidAPIKey {
		return models, err
	}
	if cachedModels := c.readCachedModelList(cacheDir).Models; cachedModels != nil {
		return cachedModels, nil
	}
	if isCloud := config.ListCloudParameters(c.Name) != nil; isCloud && convertToRequestError(err).status == http.StatusNotFound {
		return c.listCatalogModels(knownModels), nil
	}
	return nil, err
}

// describeListedModels returns the Info of each of models. Those without a
// context window and a price come last, because model lists include embedding,
// speech and image models.
func (p Provider) describeListedModels(models []listedModel, settings *config.Settings, knownModels catalog.Catalog) []modelinfo.Info {
	var knownInfos, unknownInfos []modelinfo.Info
	for _, m := range models {
		name := p.qualifyModelID(m.ID)
		capabilities := mergeListedCapabilities(m.modelCapabilities, p.lookupCapabilities(knownModels, m.ID)).withOverrides(settings.Models[name])
		if info := describeModel(m.ID, name, capabilities, settings.Models[name]); info.ContextWindow == 0 && info.Price == nil {
			unknownInfos = append(unknownInfos, info)
		} else {
			knownInfos = append(knownInfos, info)
		}
	}
	return append(knownInfos, unknownInfos...)
}

// CheckAPIKey verifies that provider accepts apiKey. It consumes no tokens, so
// it cannot verify the key of a provider that lacks a model list.
func CheckAPIKey(ctx context.Context, settings *config.Settings, provider, apiKey string, options Options) error {
	p, err := findProvider(settings, provider)
	if err != nil {
		return err
	}
	if apiKey = strings.TrimSpace(apiKey); apiKey == "" && p.RequiresAPIKey {
		return fmt.Errorf("%s requires an API key", p.Label)
	}
	return withProviderClient(ctx, p, apiKey, settings, options, func(ctx context.Context, client *providerClient) error {
		if client.LacksModelList {
			return nil
		}
		_, err := client.fetchJSON(ctx, cmp.Or(client.keyCheckPath, "models"))
		return err
	})
}

// CheckConnection verifies the API key and the model's listing, without using
// the cache or any tokens. model is valid even if err is not nil. It verifies
// nothing if the provider lacks a model list.
func (c *Client) CheckConnection(ctx context.Context) (model modelinfo.Info, isListed bool, err error) {
	if c.provider.LacksModelList {
		return c.Info(), true, nil
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if path := c.provider.keyCheckPath; path != "" {
		_, err = c.provider.fetchJSON(timeoutCtx, path)
	}
	if err == nil {
		var models []listedModel
		models, err = c.provider.fetchModels(timeoutCtx)
		isListed = c.applyModelList(models)
	}
	if err != nil {
		err = cmp.Or(ctx.Err(), c.provider.convertToUserError(err))
	}
	return c.Info(), isListed, err
}

// withProviderClient calls runOperation with a temporary client and listTimeout.
func withProviderClient(ctx context.Context, p Provider, apiKey string, settings *config.Settings, options Options, runOperation func(context.Context, *providerClient) error) error {
	client, err := newProviderClient(p, apiKey, settings, options)
	if err != nil {
		return err
	}
	defer client.httpClient.CloseIdleConnections()
	timeoutCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if err := runOperation(timeoutCtx, client); err != nil {
		return cmp.Or(ctx.Err(), client.convertToUserError(err))
	}
	return nil
}

// listedModel is one model in a provider's model list.
type listedModel struct {
	ID string `json:"id"`
	modelCapabilities
}

// fetchModels requests the provider's model list. It reads fields by gjson
// path, because each provider's schema differs.
func (c *providerClient) fetchModels(ctx context.Context) ([]listedModel, error) {
	document, err := c.fetchJSON(ctx, cmp.Or(c.listPath, "models"))
	if err != nil {
		return nil, err
	}
	entries := getFirstField(document, "data", "models", "@this")
	if !entries.IsArray() {
		if entries.Get("object").String() == "list" { // Ollama with no models installed
			return nil, nil
		}
		return nil, errors.New("the response contains no model list")
	}
	var models []listedModel
	for _, entry := range entries.Array() {
		if id := strings.TrimPrefix(entry.Get("id").String(), "models/"); id != "" {
			models = append(models, listedModel{id, parseCapabilities(entry)})
		}
	}
	if c.IsLocal {
		c.addLocalCapabilities(ctx, entries.Get("0.owned_by").String(), models)
	}
	return models, nil
}
