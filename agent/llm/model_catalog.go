package llm

import (
	"slices"
	"strings"

	"gantry/agent/llm/catalog"
	"gantry/agent/modelinfo"
	"gantry/config"
)

// getCatalogName returns the name of the provider whose catalog entries apply
// to p: p itself, or the built-in provider with the same host. It returns "" if
// there is none.
func (p Provider) getCatalogName() string {
	if catalog.HasProvider(p.Name) {
		return p.Name
	}
	if host := parseHost(p.BaseURL); host != "" && !p.IsLocal {
		for _, builtInProvider := range ListProviders(&config.Settings{}) {
			if parseHost(builtInProvider.BaseURL) == host {
				return builtInProvider.Name
			}
		}
	}
	return ""
}

// lookupCapabilities returns the capabilities of model id according to the
// catalog and p's quirks. They apply until the provider's model list is known.
func (p Provider) lookupCapabilities(modelCatalog catalog.Catalog, id string) modelCapabilities {
	var capabilities modelCapabilities
	if model, found := modelCatalog.FindModel(p.getCatalogName(), id); found {
		capabilities = modelCapabilities{ContextWindow: model.ContextWindow, MaxOutputTokens: model.MaxOutputTokens, Price: model.Price, LacksImages: !model.SupportsImages}
		capabilities.Thinking = convertToThinkingMode(model.Reasoning)
	} else if strings.Contains(id, "claude-") {
		capabilities.Thinking = thinkingAdaptive
	}
	if p.isSelfHosted && p.IsLocal {
		capabilities.Price = &modelinfo.Price{}
	}
	capabilities.TruncatesPrompt = p.truncatesPrompt
	return capabilities
}

func convertToThinkingMode(reasoning catalog.Reasoning) thinkingMode {
	switch reasoning {
	case catalog.ReasoningUnsupported:
		return thinkingUnsupported
	case catalog.ReasoningBudget:
		return thinkingBudget
	case catalog.ReasoningAdaptive:
		return thinkingAdaptive
	}
	return ""
}

// listCatalogModels returns the catalog's models for p, as a substitute for a
// provider's missing model list.
func (p Provider) listCatalogModels(modelCatalog catalog.Catalog) (listedModels []listedModel) {
	provider := p.getCatalogName()
	for _, model := range modelCatalog.ListModels(provider) {
		// These models have only native endpoints, which gantry does not implement.
		requiresNativeAPI := provider == "bedrock" && slices.Contains(strings.Split(model.ID, "."), "amazon") ||
			provider == "vertex" && !strings.Contains(model.ID, "/") && !strings.HasPrefix(model.ID, "claude-")
		if !requiresNativeAPI {
			listedModels = append(listedModels, listedModel{ID: model.ID})
		}
	}
	return listedModels
}
