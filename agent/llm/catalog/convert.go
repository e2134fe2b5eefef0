package catalog

import (
	"cmp"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gantry/agent/modelinfo"
)

// upstreamModel is a model in models.dev's api.json.
type upstreamModel struct {
	Family           string `json:"family"`
	Status           string `json:"status"`
	LastUpdated      string `json:"last_updated"`
	SupportsTools    bool   `json:"tool_call"`
	Reasoning        *bool  `json:"reasoning"`
	ReasoningOptions []struct {
		Type   string    `json:"type"`
		Values []*string `json:"values"`
	} `json:"reasoning_options"`
	Modalities struct {
		Input  []string `json:"input"`
		Output []string `json:"output"`
	} `json:"modalities"`
	Limit struct {
		Context int `json:"context"`
		Input   int `json:"input"`
		Output  int `json:"output"`
	} `json:"limit"`
	Cost *upstreamCost `json:"cost"`
}

// upstreamCost is a model's price, or one of its tiers.
type upstreamCost struct {
	Input      *float64       `json:"input"`
	Output     *float64       `json:"output"`
	CacheRead  *float64       `json:"cache_read"`
	CacheWrite *float64       `json:"cache_write"`
	Tiers      []upstreamCost `json:"tiers"`
	Over200k   *upstreamCost  `json:"context_over_200k"` // the older form of Tiers
	Condition  struct {
		Type string `json:"type"`
		Size int    `json:"size"`
	} `json:"tier"`
}

// correction is an entry of corrections.json. Model is added only while
// models.dev lacks the ID. Cost replaces the price only while models.dev's
// input price equals ReplacedInputPrice.
type correction struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	Source   string `json:"source"`

	Model *upstreamModel `json:"model"`

	ReplacedInputPrice float64       `json:"replacedInputPrice"`
	Cost               *upstreamCost `json:"cost"`
}

//go:embed corrections.json
var correctionsJSON []byte

// Convert returns the snapshot file for the content of models.dev's api.json.
func Convert(document []byte, now time.Time) ([]byte, error) {
	s, err := convertDocument(document, now)
	return s.encodeSnapshot(), err
}

// convertDocument converts the content of api.json to a snapshot, skipping
// invalid models. It fails if at least half of the models are invalid or have
// no price, which indicates that the format has changed.
func convertDocument(document []byte, now time.Time) (snapshot, error) {
	var providers map[string]jsontext.Value
	if err := json.Unmarshal(document, &providers, jsontext.AllowInvalidUTF8(true)); err != nil {
		return snapshot{}, errors.New("the content is not a complete JSON object")
	}
	var corrections []correction
	if err := json.Unmarshal(correctionsJSON, &corrections, json.RejectUnknownMembers(true)); err != nil {
		return snapshot{}, fmt.Errorf("corrections.json: %w", err)
	}
	c := converter{today: now.UTC().Format(time.DateOnly), linesByKey: map[string]string{}}
	for _, provider := range listCoveredProviders() {
		c.addProvider(provider.name, providers[provider.upstreamName], corrections)
	}
	if c.pricedModelCount <= c.modelCount/2 {
		return snapshot{}, fmt.Errorf("the content is not in the format of models.dev's api.json: %d of %d tool-capable models have valid limits and prices", c.pricedModelCount, c.modelCount)
	}
	s := snapshot{date: cmp.Or(c.latestDate, c.today), lines: strings.Join(slices.Sorted(maps.Values(c.linesByKey)), "")}
	if len(s.encodeSnapshot()) > maxSnapshotBytes {
		return snapshot{}, fmt.Errorf("the converted catalog exceeds %d MiB", maxSnapshotBytes>>20)
	}
	return s, nil
}

// converter accumulates the lines of a snapshot.
type converter struct {
	today, latestDate            string
	linesByKey                   map[string]string
	modelCount, pricedModelCount int // excluding the models that corrections add
}

func (c *converter) addProvider(provider string, data jsontext.Value, corrections []correction) {
	var providerData struct {
		Models map[string]jsontext.Value `json:"models"`
	}
	if json.Unmarshal(data, &providerData, jsontext.AllowInvalidUTF8(true)) != nil {
		return
	}
	correctionsByID := map[string]correction{}
	for _, entry := range corrections {
		if entry.Provider == provider {
			correctionsByID[entry.ID] = entry
			if _, isListed := providerData.Models[entry.ID]; !isListed && entry.Model != nil {
				c.addModel(provider, entry.Model.convertToModel(entry.ID))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(providerData.Models)) {
		var m upstreamModel
		if json.Unmarshal(providerData.Models[id], &m, jsontext.AllowInvalidUTF8(true)) != nil {
			c.modelCount++
			continue
		}
		if !m.SupportsTools || slices.ContainsFunc(m.Modalities.Output, func(modality string) bool { return modality != "text" }) {
			continue
		}
		if entry := correctionsByID[id]; entry.Cost != nil && m.Cost != nil && m.Cost.Input != nil && *m.Cost.Input == entry.ReplacedInputPrice {
			m.Cost = entry.Cost
		}
		c.modelCount++
		if model := m.convertToModel(normalizeID(provider, id)); c.addModel(provider, model) && model.Price != nil {
			c.pricedModelCount++
		}
		// Ignore a future date, which would make this snapshot override those of later
		// releases.
		if _, err := time.Parse(time.DateOnly, m.LastUpdated); err == nil && m.LastUpdated <= c.today {
			c.latestDate = max(c.latestDate, m.LastUpdated)
		}
	}
}

func (c *converter) addModel(provider string, model Model) (isValid bool) {
	if !model.isValid() {
		return false
	}
	c.linesByKey[provider+"/"+model.ID] = formatLine(provider, model)
	return true
}

func (m upstreamModel) convertToModel(id string) Model {
	return Model{
		ID: id, ContextWindow: cmp.Or(m.Limit.Input, m.Limit.Context), MaxOutputTokens: m.Limit.Output,
		Price: m.Cost.convertToPrice(), Reasoning: m.classifyReasoning(), IsDeprecated: m.Status == "deprecated",
		SupportsImages: m.Modalities.Input == nil || slices.Contains(m.Modalities.Input, "image"),
	}
}

func (m upstreamModel) classifyReasoning() Reasoning {
	if m.Reasoning != nil && !*m.Reasoning {
		return ReasoningUnsupported
	}
	if !strings.HasPrefix(m.Family, "claude") {
		return ReasoningDefault
	}
	// Claude 4.6 introduced both adaptive thinking and the effort level "max".
	hasBudget, hasMaxEffort := false, false
	for _, option := range m.ReasoningOptions {
		hasBudget = hasBudget || option.Type == "budget_tokens"
		hasMaxEffort = hasMaxEffort || slices.ContainsFunc(option.Values, func(level *string) bool { return level != nil && *level == "max" })
	}
	if hasBudget && !hasMaxEffort {
		return ReasoningBudget
	}
	return ReasoningAdaptive
}

// convertToPrice returns nil if c is nil or incomplete.
func (c *upstreamCost) convertToPrice() *modelinfo.Price {
	if c == nil || c.Input == nil || c.Output == nil {
		return nil
	}
	price := &modelinfo.Price{Rates: c.convertToRates()}
	tiers := c.Tiers
	if len(tiers) == 0 && c.Over200k != nil {
		tiers = []upstreamCost{*c.Over200k}
		tiers[0].Condition.Size = 200_000
	}
	for _, tier := range tiers {
		if cmp.Or(tier.Condition.Type, "context") != "context" {
			continue
		}
		if tier.Input == nil || tier.Output == nil {
			return nil
		}
		price.Tiers = append(price.Tiers, modelinfo.PriceTier{ThresholdTokens: tier.Condition.Size, Rates: tier.convertToRates()})
	}
	slices.SortFunc(price.Tiers, func(a, b modelinfo.PriceTier) int { return a.ThresholdTokens - b.ThresholdTokens })
	return price
}

// convertToRates returns the rates of c. A missing cache price defaults to the input
// price.
func (c *upstreamCost) convertToRates() modelinfo.Rates {
	return modelinfo.Rates{Input: *c.Input, Output: *c.Output, CacheRead: *cmp.Or(c.CacheRead, c.Input), CacheWrite: *cmp.Or(c.CacheWrite, c.Input)}
}
