// Package modelinfo defines the model descriptions that front ends display.
package modelinfo

import "cmp"

// Info describes a model.
type Info struct {
	ID              string `json:"id"`                       // the provider's model ID
	Name            string `json:"name"`                     // PROVIDER/ID, or ID for a server selected by base URL
	ContextWindow   int    `json:"contextWindow,omitzero"`   // in tokens; zero if unknown
	MaxOutputTokens int    `json:"maxOutputTokens,omitzero"` // the model's output limit; zero if unknown
	Price           *Price `json:"price,omitzero"`           // nil if unknown; shared and read-only
	SupportsImages  bool   `json:"supportsImages"`           // true unless known to be unsupported
	// PriceTierLimit, if not zero, is the input token count above which the price
	// rises. It is less than ContextWindow, and compaction keeps the conversation
	// below it.
	PriceTierLimit int `json:"priceTierLimit,omitzero"`
}

// EffectiveContextWindow returns the size that compaction applies to, or zero if unknown.
func (i Info) EffectiveContextWindow() int { return cmp.Or(i.PriceTierLimit, i.ContextWindow) }

// Rates are in US dollars per million tokens.
type Rates struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cached"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Price contains a model's base rates. It is stored in the model list cache.
type Price struct {
	Rates
	Tiers []PriceTier `json:"-"` // in ascending order
}

// PriceTier contains the rates for a whole request whose input exceeds ThresholdTokens.
type PriceTier struct {
	ThresholdTokens int
	Rates
}

// SelectRates returns the rates of a request with inputTokens, including cached ones.
func (p *Price) SelectRates(inputTokens int) Rates {
	rates := p.Rates
	for _, tier := range p.Tiers {
		if inputTokens > tier.ThresholdTokens {
			rates = tier.Rates
		}
	}
	return rates
}

// CatalogChanges compares a downloaded model catalog with the previous one.
type CatalogChanges struct {
	Date          string // YYYY-MM-DD of the latest update to any model
	ModelCount    int
	AddedCount    int
	RepricedCount int
	UpdatedCount  int // models with the same price, but other limits or features
}
