package llm

import (
	"gantry/agent/modelinfo"
	"gantry/config"
)

func computeCost(price *modelinfo.Price, usage tokenUsage) float64 {
	rates := price.SelectRates(usage.inputTokens)
	uncachedTokens := max(usage.inputTokens-usage.cacheReadTokens-usage.cacheWriteTokens, 0)
	inputCost := float64(uncachedTokens)*rates.Input + float64(usage.cacheReadTokens)*rates.CacheRead + float64(usage.cacheWriteTokens)*rates.CacheWrite
	return (inputCost + float64(usage.outputTokens)*rates.Output) / 1e6
}

// mergeListedCapabilities returns listedCapabilities, which come from a provider's
// model list, with the zero fields taken from knownCapabilities. A listed price has
// no tiers, so it gets the known tiers, scaled by the ratio of the two base rates.
func mergeListedCapabilities(listedCapabilities, knownCapabilities modelCapabilities) modelCapabilities {
	mergedCapabilities := listedCapabilities.withDefaults(knownCapabilities)
	if listedCapabilities.Price == nil || knownCapabilities.Price == nil || knownCapabilities.Price.Input == 0 || knownCapabilities.Price.Output == 0 {
		return mergedCapabilities
	}
	mergedCapabilities.Price = &modelinfo.Price{Rates: listedCapabilities.Price.Rates}
	for _, tier := range knownCapabilities.Price.Tiers {
		inputFactor, outputFactor := tier.Input/knownCapabilities.Price.Input, tier.Output/knownCapabilities.Price.Output
		tier.Rates = modelinfo.Rates{
			Input: listedCapabilities.Price.Input * inputFactor, Output: listedCapabilities.Price.Output * outputFactor,
			CacheRead: listedCapabilities.Price.CacheRead * inputFactor, CacheWrite: listedCapabilities.Price.CacheWrite * inputFactor,
		}
		mergedCapabilities.Price.Tiers = append(mergedCapabilities.Price.Tiers, tier)
	}
	return mergedCapabilities
}

// minPriceTierLimit is the smallest tier threshold that compaction stays below.
// Under a smaller one, compaction would be too frequent to justify the lower
// price.
const minPriceTierLimit = 100_000

// describeModel returns a model's Info, including its PriceTierLimit.
// capabilities must already include overrides. If overrides sets a context
// window, there is no PriceTierLimit.
func describeModel(id, name string, capabilities modelCapabilities, overrides config.ModelOverride) modelinfo.Info {
	info := capabilities.buildInfo(id, name)
	if info.Price == nil || overrides.ContextWindow > 0 {
		return info
	}
	for _, tier := range info.Price.Tiers {
		if minPriceTierLimit <= tier.ThresholdTokens && tier.ThresholdTokens < info.ContextWindow && tier.Input > info.Price.Input {
			info.PriceTierLimit = tier.ThresholdTokens
			break
		}
	}
	return info
}
