package llm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"gantry/agent/modelinfo"
	"gantry/config"
)

// modelCapabilities describes a model's limits, price and features. Zero values
// mean unknown. It is stored as JSON in the model list cache.
type modelCapabilities struct {
	ContextWindow   int              `json:"window,omitzero"`
	MaxOutputTokens int              `json:"maxOutput,omitzero"`
	Price           *modelinfo.Price `json:"price,omitzero"`
	Thinking        thinkingMode     `json:"thinking,omitzero"`
	LacksImages     bool             `json:"noImages,omitzero"`
	LacksTools      bool             `json:"noTools,omitzero"`
	TruncatesPrompt bool             `json:"-"`
}

// thinkingMode selects the request parameters that enable reasoning.
type thinkingMode string

const (
	thinkingUnsupported thinkingMode = "none"
	thinkingBudget      thinkingMode = "budget"
	thinkingAdaptive    thinkingMode = "adaptive"
)

func (c modelCapabilities) buildInfo(id, name string) modelinfo.Info {
	return modelinfo.Info{ID: id, Name: name, ContextWindow: c.ContextWindow, MaxOutputTokens: c.MaxOutputTokens, Price: c.Price, SupportsImages: !c.LacksImages}
}

// withDefaults returns c with its zero fields taken from defaults.
func (c modelCapabilities) withDefaults(defaults modelCapabilities) modelCapabilities {
	return modelCapabilities{
		ContextWindow: cmp.Or(c.ContextWindow, defaults.ContextWindow), MaxOutputTokens: cmp.Or(c.MaxOutputTokens, defaults.MaxOutputTokens),
		Price: cmp.Or(c.Price, defaults.Price), Thinking: cmp.Or(c.Thinking, defaults.Thinking),
		LacksImages: c.LacksImages || defaults.LacksImages, LacksTools: c.LacksTools || defaults.LacksTools, TruncatesPrompt: c.TruncatesPrompt || defaults.TruncatesPrompt,
	}
}

// withOverrides returns c with the per-model settings applied.
func (c modelCapabilities) withOverrides(overrides config.ModelOverride) modelCapabilities {
	c.ContextWindow, c.MaxOutputTokens = cmp.Or(overrides.ContextWindow, c.ContextWindow), cmp.Or(overrides.MaxOutput, c.MaxOutputTokens)
	if overrides.Images != nil {
		c.LacksImages = !*overrides.Images
	}
	if c.Price == nil && (overrides.InputPrice == nil || overrides.OutputPrice == nil) ||
		cmp.Or(overrides.InputPrice, overrides.OutputPrice, overrides.CachedPrice, overrides.CacheWritePrice) == nil {
		return c
	}
	basePrice := cmp.Or(c.Price, &modelinfo.Price{})
	c.Price = &modelinfo.Price{
		Input:      *cmp.Or(overrides.InputPrice, &basePrice.Input),
		Output:     *cmp.Or(overrides.OutputPrice, &basePrice.Output),
		CacheRead:  *cmp.Or(overrides.CachedPrice, overrides.InputPrice, &basePrice.CacheRead),
		CacheWrite: *cmp.Or(overrides.CacheWritePrice, overrides.InputPrice, &basePrice.CacheWrite),
	}
	return c
}

// optionalNumber is a non-negative JSON number, optionally quoted. Other values
// decode as unset without an error, because servers send arbitrary ones.
type optionalNumber struct {
	value   float64
	isValid bool
}

func (n *optionalNumber) UnmarshalJSON(data []byte) error {
	if value, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && value >= 0 && !math.IsInf(value, 0) {
		*n = optionalNumber{value, true}
	}
	return nil
}

func getFirstField(entry gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := entry.Get(path); value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

func parseCapabilities(entry gjson.Result) modelCapabilities {
	isUnsupported := func(value gjson.Result, featureName string) bool {
		return value.Type == gjson.False || value.IsArray() && !slices.ContainsFunc(value.Array(), func(v gjson.Result) bool { return v.Str == featureName })
	}
	capabilities := modelCapabilities{
		ContextWindow:   max(0, int(getFirstField(entry, "context_length", "context_window", "max_context_length", "max_model_len", "max_input_tokens").Int())),
		MaxOutputTokens: max(0, int(getFirstField(entry, "top_provider.max_completion_tokens", "max_completion_tokens", "max_tokens").Int())),
		LacksImages: isUnsupported(getFirstField(entry, "architecture.input_modalities", "input_modalities", "capabilities.image_input.supported",
			"capabilities.vision", "supports_image_in"), "image"),
		LacksTools: isUnsupported(getFirstField(entry, "supported_parameters", "capabilities.function_calling"), "tools"),
	}
	if entry.Get("pricing.prompt").Exists() { // US dollars per token
		capabilities.Price = parsePrice(entry.Get("pricing"), 1e6, "prompt", "completion", "input_cache_read", "input_cache_write")
	} else { // xAI's unit is 1/10,000 US dollar per million tokens
		capabilities.Price = parsePrice(entry, 1e-4, "prompt_text_token_price", "completion_text_token_price", "cached_prompt_text_token_price", "")
	}
	switch thinkingSupport := entry.Get("capabilities.thinking"); {
	case thinkingSupport.Get("types.adaptive.supported").Bool():
		capabilities.Thinking = thinkingAdaptive
	case thinkingSupport.Get("supported").Bool():
		capabilities.Thinking = thinkingBudget
	case thinkingSupport.IsObject():
		capabilities.Thinking = thinkingUnsupported
	}
	return capabilities
}

func parsePrice(entry gjson.Result, scaleFactor float64, inputPath, outputPath, cacheReadPath, cacheWritePath string) *modelinfo.Price {
	var inputPrice, outputPrice optionalNumber
	_ = inputPrice.UnmarshalJSON([]byte(entry.Get(inputPath).Raw))
	_ = outputPrice.UnmarshalJSON([]byte(entry.Get(outputPath).Raw))
	if !inputPrice.isValid || !outputPrice.isValid {
		return nil
	}
	cacheReadPrice, cacheWritePrice := inputPrice, inputPrice
	_ = cacheReadPrice.UnmarshalJSON([]byte(entry.Get(cacheReadPath).Raw))
	_ = cacheWritePrice.UnmarshalJSON([]byte(entry.Get(cacheWritePath).Raw))
	return &modelinfo.Price{Input: inputPrice.value * scaleFactor, Output: outputPrice.value * scaleFactor, CacheRead: cacheReadPrice.value * scaleFactor, CacheWrite: cacheWritePrice.value * scaleFactor}
}

// addLocalCapabilities completes models with data from a local server's native
// API. owner is the model list's owned_by value, which identifies the server.
// An unrecognized server gets no price, because it may be a proxy for a paid
// provider.
func (c *providerClient) addLocalCapabilities(ctx context.Context, owner string, models []listedModel) {
	getLocalCapabilities := func(string) modelCapabilities { return modelCapabilities{} }
	switch {
	case owner == "library" || c.truncatesPrompt:
		getLocalCapabilities = func(id string) modelCapabilities {
			return modelCapabilities{ContextWindow: c.fetchOllamaContextWindow(ctx, id), TruncatesPrompt: true}
		}
	case owner == "llamacpp":
		properties, _ := c.fetchJSON(ctx, "../props")
		getLocalCapabilities = func(string) modelCapabilities {
			return modelCapabilities{
				ContextWindow: int(properties.Get("default_generation_settings.n_ctx").Int()),
				LacksImages:   properties.Get("modalities.vision").Type == gjson.False,
				LacksTools:    properties.Get("chat_template_caps.supports_tool_calls").Type == gjson.False,
			}
		}
	case owner == "organization_owner" || c.Name == "lmstudio":
		document, _ := c.fetchJSON(ctx, "../api/v1/models")
		getLocalCapabilities = func(id string) modelCapabilities {
			for _, m := range document.Get("models").Array() {
				if m.Get("key").String() == id {
					contextWindow := int(m.Get("loaded_instances.0.config.context_length").Int())
					return modelCapabilities{ContextWindow: contextWindow, LacksImages: m.Get("capabilities.vision").Type == gjson.False}
				}
			}
			return modelCapabilities{}
		}
	case owner != "vllm":
		return
	}
	for i, m := range models {
		models[i].modelCapabilities = getLocalCapabilities(m.ID).withDefaults(m.modelCapabilities).withDefaults(modelCapabilities{Price: &modelinfo.Price{}})
	}
}
