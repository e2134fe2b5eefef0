package llm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gantry/agent/llm/catalog"
	"gantry/agent/modelinfo"
	"gantry/config"
)

func assertCost(t *testing.T, price *modelinfo.Price, usage tokenUsage, expected float64) {
	t.Helper()
	if price == nil {
		t.Fatal("the price is unknown")
	}
	if cost := computeCost(price, usage); math.Abs(cost-expected) > 1e-9 {
		t.Errorf("%+v costs %v, expected %v", usage, cost, expected)
	}
}

func TestCostUsesCatalogPrices(t *testing.T) {
	for _, testCase := range []struct {
		model    string
		usage    tokenUsage
		expected float64
	}{
		{"gemini/gemini-3.8-flash", tokenUsage{inputTokens: 1e6, outputTokens: 1e6}, 1.5 + 7.5},
		{"anthropic/claude-sonnet-5-5", tokenUsage{inputTokens: 1e6, cacheReadTokens: 1e6}, 0.1},
		{"anthropic/claude-opus-5-6-20270105", tokenUsage{inputTokens: 1e6, cacheWriteTokens: 1e6}, 5},
		{"openai/gpt-6.2-sol", tokenUsage{inputTokens: 272_000, outputTokens: 1000}, 0.272*2 + 0.001*10},
		{"openai/gpt-6.2-sol", tokenUsage{inputTokens: 300_000, cacheReadTokens: 200_000, outputTokens: 1000}, 0.1*4 + 0.2*0.2 + 0.001*15},
	} {
		assertCost(t, newClientFixture(t, testCase.model).Info().Price, testCase.usage, testCase.expected)
	}
}

func TestUnknownModelWorksWithoutPrice(t *testing.T) {
	fixture := newClientFixture(t, "gemini/gemini-3.8-flash-ultra", respondWithEvents(formatContentChunk("x"), formatFinishChunk("stop"), formatUsageChunk(10, 1)))
	reply := fixture.mustSendMessages()
	assertEqual(t, "text", reply.Message.Text, "x")
	assertEqual(t, "Unpriced", reply.Usage.HasUnpricedTokens, true)
}

func TestListedPriceKeepsCatalogTiers(t *testing.T) {
	fixture := newClientFixture(t, "openrouter/openai/gpt-6.2-sol")
	fixture.responsesByPath["/v1/models"] = `{"data":[{"id":"openai/gpt-6.2-sol","pricing":{"prompt":"0.000003","completion":"0.00002"}}]}`
	price := fixture.Discover(t.Context()).Price
	assertCost(t, price, tokenUsage{inputTokens: 100_000, outputTokens: 1e6}, 0.3+20)
	assertCost(t, price, tokenUsage{inputTokens: 500_000, outputTokens: 1e6}, 3+30)
}

func TestCatalogAppliesOnlyToProviderOrItsHost(t *testing.T) {
	for baseURL, hasPrice := range map[string]bool{"https://api.openai.com/v1": true, "https://llm.example.com/v1": false, "http://localhost:9/v1": false} {
		capabilities := Provider{Name: "work", BaseURL: baseURL}.lookupCapabilities(catalog.Open(""), "gpt-6.2-sol")
		assertEqual(t, "price is known at "+baseURL, capabilities.Price != nil, hasPrice)
	}
}

func TestClaudeThinkingModeOnEveryProvider(t *testing.T) {
	for name, expected := range map[string]thinkingMode{
		"anthropic/claude-haiku-4-5": thinkingBudget, "anthropic/claude-sonnet-4-6": thinkingAdaptive, "anthropic/claude-next": thinkingAdaptive,
		"vertex/claude-haiku-4-5": thinkingBudget, "bedrock/apac.anthropic.claude-next": thinkingAdaptive, "anthropic/claude-haiku-4-5-20270105": thinkingBudget,
	} {
		provider, id, _ := strings.Cut(name, "/")
		assertEqual(t, "thinking mode of "+name, Provider{Name: provider}.lookupCapabilities(catalog.Open(""), id).Thinking, expected)
	}
}

func TestPriceTierLimit(t *testing.T) {
	newCapabilities := func(contextWindow int, thresholds ...int) modelCapabilities {
		price := &modelinfo.Price{Input: 1}
		for _, threshold := range thresholds {
			price.Tiers = append(price.Tiers, modelinfo.PriceTier{ThresholdTokens: threshold, Input: 2})
		}
		return modelCapabilities{ContextWindow: contextWindow, Price: price}
	}
	for name, testCase := range map[string]struct {
		capabilities modelCapabilities
		overrides    config.ModelOverride
		expected     int
	}{
		"one tier":                {capabilities: newCapabilities(922_000, 272_000), expected: 272_000},
		"small first tier":        {capabilities: newCapabilities(1e6, 32_000, 256_000, 512_000), expected: 256_000},
		"tier above the window":   {capabilities: newCapabilities(128_000, 272_000), expected: 128_000},
		"explicit context window": {newCapabilities(500_000, 272_000), config.ModelOverride{ContextWindow: 500_000}, 500_000},
	} {
		assertEqual(t, name, describeModel("m", "m", testCase.capabilities, testCase.overrides).EffectiveContextWindow(), testCase.expected)
	}
}

func TestCloudsListCatalogModels(t *testing.T) {
	for provider, testCase := range map[string]struct {
		expectedID, omittedID string
		requestCount          int
	}{
		"bedrock": {"global.anthropic.claude-sonnet-5-5", "us.amazon.nova-pro-v1:0", 0},
		"vertex":  {"google/gemini-3.8-flash", "codestral-2", 0},
		"azure":   {"gpt-6.1-sol", "", 1}, // the server has no model list
	} {
		fixture := newClientFixture(t, provider+"/"+testCase.expectedID).reopenWithSettings(func(s *config.Settings) {
			s.Providers[provider] = config.Provider{BaseURL: strings.TrimSuffix(s.Providers[provider].BaseURL, "/v1"), Project: "my-project", Region: "global"}
		})
		infos, err := ListModels(t.Context(), fixture.settings, provider, fixture.clientOptions)
		assertEqual(t, "error", err, nil)
		isListed := func(id string) bool {
			return slices.ContainsFunc(infos, func(info modelinfo.Info) bool { return info.ID == id && info.Price != nil && info.ContextWindow > 0 })
		}
		assertEqual(t, testCase.expectedID+" is listed", isListed(testCase.expectedID), true)
		assertEqual(t, testCase.omittedID+" is listed", isListed(testCase.omittedID), false)
		assertEqual(t, "request count of "+provider, len(fixture.fetchedPaths), testCase.requestCount)
	}
}

func TestListModelsSortsUnknownModelsLast(t *testing.T) {
	fixture := newClientFixture(t, "openai/m")
	fixture.responsesByPath["/v1/models"] = `{"data":[{"id":"whisper-1"},{"id":"gpt-6.2-sol"}]}`
	infos, err := ListModels(t.Context(), fixture.settings, "openai", fixture.clientOptions)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, "models", fmt.Sprint(infos[0].ID, " ", infos[0].MaxOutputTokens, " ", infos[1].ID), "gpt-6.2-sol 128000 whisper-1")
}
