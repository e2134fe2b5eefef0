package catalog

import (
	"slices"
	"strings"
)

// coveredProvider pairs gantry's name for a provider with that of models.dev.
type coveredProvider struct{ name, upstreamName string }

func listCoveredProviders() []coveredProvider {
	return []coveredProvider{
		{"anthropic", "anthropic"},
		{"azure", "azure"},
		{"bedrock", "amazon-bedrock"},
		{"cerebras", "cerebras"},
		{"deepseek", "deepseek"},
		{"fireworks", "fireworks-ai"},
		{"gemini", "google"},
		{"groq", "groq"},
		{"huggingface", "huggingface"},
		{"mistral", "mistral"},
		{"moonshot", "moonshotai"},
		{"openai", "openai"},
		{"openrouter", "openrouter"},
		{"together", "togetherai"},
		{"vertex", "google-vertex"},
		{"xai", "xai"},
	}
}

// HasProvider reports whether the catalog covers provider.
func HasProvider(provider string) bool {
	return slices.ContainsFunc(listCoveredProviders(), func(p coveredProvider) bool { return p.name == provider })
}

// normalizeID maps the equivalent spellings of a model ID to one of them.
func normalizeID(provider, id string) string {
	switch provider {
	case "gemini":
		return strings.TrimPrefix(id, "models/")
	case "vertex":
		if strings.HasPrefix(id, "gemini-") { // the Chat Completions endpoint requires the publisher
			return "google/" + id
		}
		return strings.TrimSuffix(id, "@default")
	}
	return id
}
