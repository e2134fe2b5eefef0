package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"gantry/agent/llm"
	"gantry/agent/modelinfo"
)

// modelCache contains the clients of the models that prompt files name, and the rate
// limiters and key commands that all clients share.
type modelCache struct {
	rateLimiters llm.RateLimiters
	keyCommands  llm.KeyCommands

	mu     sync.Mutex
	models map[modelKey]llm.Model
}

type modelKey struct{ name, effort string }

// DefaultEffort is the effort level that leaves the choice to the provider.
const DefaultEffort = "default"

// OpenModel returns a new client. An empty name or effort selects the configured one.
func (s *Services) OpenModel(name, effort string) (llm.Model, error) {
	if s.ModelFactory != nil {
		return s.ModelFactory(name)
	}
	settings := s.Settings.Settings
	settings.Effort = strings.TrimPrefix(cmp.Or(effort, settings.Effort), DefaultEffort)
	client, err := llm.Open(&settings, name, s.ModelOptions())
	if err != nil {
		return nil, err
	}
	return client, nil
}

// getCachedModel returns one shared client for each name and effort, so that callers
// reuse its connections and detected capabilities.
func (s *Services) getCachedModel(name, effort string) (llm.Model, error) {
	s.models.mu.Lock()
	defer s.models.mu.Unlock()
	key := modelKey{name, effort}
	if model, ok := s.models.models[key]; ok {
		return model, nil
	}
	model, err := s.OpenModel(name, effort)
	if err == nil {
		s.models.models[key] = model
	}
	return model, err
}

// ListModels queries the providers that the user chose with an API key or the settings,
// and the provider of currentModel. It returns the successful
// listings together with the errors of the others.
func (s *Services) ListModels(ctx context.Context, currentModel string) ([]modelinfo.Info, error) {
	settings := &s.Settings.Settings
	if settings.BaseURL != "" {
		return llm.ListModels(ctx, settings, "", s.ModelOptions())
	}
	providers := slices.DeleteFunc(llm.ListProviders(settings), func(p llm.Provider) bool {
		return !llm.IsProviderChosen(settings, p.Name, s.Getenv) && !strings.HasPrefix(currentModel, p.Name+"/")
	})
	if len(providers) == 0 {
		return nil, llm.ErrNoModel
	}
	modelLists, errs := make([][]modelinfo.Info, len(providers)), make([]error, len(providers))
	var group sync.WaitGroup
	for i, p := range providers {
		group.Go(func() { modelLists[i], errs[i] = llm.ListModels(ctx, settings, p.Name, s.ModelOptions()) })
	}
	group.Wait()
	return slices.Concat(modelLists...), errors.Join(errs...)
}

// ModelOptions returns the options of every provider client.
func (s *Services) ModelOptions() llm.Options {
	return llm.Options{Getenv: s.Getenv, CacheDir: s.Dirs.Cache, Logger: s.Logger, RateLimiters: &s.models.rateLimiters, KeyCommands: &s.models.keyCommands}
}
