package llm

import (
	"context"
	"fmt"
	"os"
	"testing"

	"gantry/agent/modelinfo"
	"gantry/config"
)

const openRouterModelListJSON = `{"data":[{"id":"a/m","context_length":5000,"architecture":{"input_modalities":["text"]},"supported_parameters":["tools"],
	"pricing":{"prompt":"0.000002","completion":"0.000008","input_cache_read":"0.0000005"}},{"id":"auto","pricing":{"prompt":"-1","completion":"-1"}}]}`

// infoSummary is a comparable form of modelinfo.Info.
type infoSummary struct {
	Name                     string
	ContextWindow            int
	HasPrice, SupportsImages bool
}

func summarizeInfo(info modelinfo.Info) infoSummary {
	return infoSummary{info.Name, info.ContextWindow, info.Price != nil, info.SupportsImages}
}

func TestDiscoverReadsProviderCapabilities(t *testing.T) {
	for name, testCase := range map[string]struct {
		model     string
		responses []string
		expected  infoSummary
	}{
		"OpenRouter":         {"openrouter/a/m", []string{"/v1/models", openRouterModelListJSON}, infoSummary{ContextWindow: 5000, HasPrice: true}},
		"model variant":      {"openrouter/a/m:nitro", []string{"/v1/models", openRouterModelListJSON}, infoSummary{ContextWindow: 5000, HasPrice: true}},
		"router model":       {"openrouter/auto", []string{"/v1/models", openRouterModelListJSON}, infoSummary{SupportsImages: true}},
		"Anthropic":          {"anthropic/m", []string{"/v1/models", `{"data":[{"id":"m","max_input_tokens":5000,"capabilities":{"image_input":{"supported":true}}}]}`}, infoSummary{ContextWindow: 5000, SupportsImages: true}},
		"Groq":               {"groq/m", []string{"/v1/models", `{"data":[{"id":"m","context_window":5000}]}`}, infoSummary{ContextWindow: 5000, SupportsImages: true}},
		"Mistral":            {"mistral/m", []string{"/v1/models", `{"data":[{"id":"m","max_context_length":5000,"capabilities":{"vision":false}}]}`}, infoSummary{ContextWindow: 5000}},
		"xAI":                {"xai/m", []string{"/v1/language-models", `{"models":[{"id":"m","prompt_text_token_price":20000,"completion_text_token_price":60000}]}`}, infoSummary{HasPrice: true, SupportsImages: true}},
		"vLLM":               {"m", []string{"/v1/models", `{"data":[{"id":"m","owned_by":"vllm","max_model_len":5000}]}`}, infoSummary{ContextWindow: 5000, HasPrice: true, SupportsImages: true}},
		"proxy":              {"m", []string{"/v1/models", `{"data":[{"id":"m","owned_by":"openai"}]}`}, infoSummary{SupportsImages: true}},
		"no model list":      {"gemini/gemini-2.5-pro", nil, infoSummary{ContextWindow: 1 << 20, HasPrice: true, SupportsImages: true}},
		"invalid model list": {"m", []string{"/v1/models", `"what"`}, infoSummary{SupportsImages: true}},
		"llama.cpp": {"m", []string{"/v1/models", `{"data":[{"id":"file.gguf","owned_by":"llamacpp"}]}`,
			"/props", `{"default_generation_settings":{"n_ctx":5000},"modalities":{"vision":false}}`}, infoSummary{ContextWindow: 5000, HasPrice: true}},
		"LM Studio": {"lmstudio/m", []string{"/v1/models", `{"data":[{"id":"m"}]}`,
			"/api/v1/models", `{"models":[{"key":"m","max_context_length":99999,"loaded_instances":[{"config":{"context_length":5000}}]}]}`}, infoSummary{ContextWindow: 5000, HasPrice: true, SupportsImages: true}},
		"Ollama": {"m", []string{"/v1/models", `{"data":[{"id":"m:latest","owned_by":"library"}]}`,
			"/api/ps", `{"models":[{"name":"m:latest","context_length":5000}]}`}, infoSummary{ContextWindow: 5000, HasPrice: true, SupportsImages: true}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newClientFixture(t, testCase.model)
			for i := 0; i < len(testCase.responses); i += 2 {
				fixture.responsesByPath[testCase.responses[i]] = testCase.responses[i+1]
			}
			assertEqual(t, "connections before Discover", fixture.getConnectionCount(), 0)
			testCase.expected.Name = testCase.model
			assertEqual(t, "Info", summarizeInfo(fixture.Discover(t.Context())), testCase.expected)
			requestCount := len(fixture.fetchedPaths)
			fixture.Discover(t.Context())
			assertEqual(t, "requests after a second Discover", len(fixture.fetchedPaths), requestCount)
		})
	}
}

func TestSettingsOverrideDiscoveredCapabilities(t *testing.T) {
	fixture := newClientFixture(t, "openrouter/a/m", respondWithEvents(formatContentChunk("x"), formatFinishChunk("stop"), formatUsageChunk(1e6, 1e6))).reopenWithSettings(func(s *config.Settings) {
		s.Models = map[string]config.ModelOverride{"openrouter/a/m": {ContextWindow: 7, MaxOutput: 77, InputPrice: new(1.0), Images: new(true)}}
	})
	fixture.responsesByPath["/v1/models"] = openRouterModelListJSON
	assertEqual(t, "Info", summarizeInfo(fixture.Discover(t.Context())), infoSummary{"openrouter/a/m", 7, true, true})
	assertEqual(t, "cost", fixture.mustSendMessages().Usage.Cost, 1+8)
	fixture.assertRequestFields("max_completion_tokens", "77")
	assertEqual(t, "context window from the flag", fixture.reopenWithSettings(func(s *config.Settings) { s.ContextWindow = 9 }).Info().ContextWindow, 9)
}

func TestModelListCache(t *testing.T) {
	fixture := newClientFixture(t, "openrouter/a/m")
	fixture.clientOptions.CacheDir, fixture.responsesByPath["/v1/models"] = t.TempDir(), openRouterModelListJSON
	discoverContextWindow := func() int {
		return fixture.reopenWithSettings(func(*config.Settings) {}).Discover(t.Context()).ContextWindow
	}
	discoverContextWindow()
	assertEqual(t, "context window and request count", [2]int{discoverContextWindow(), len(fixture.fetchedPaths)}, [2]int{5000, 1})

	writeCache := func(text string) {
		if err := os.WriteFile(fixture.provider.getCachePath(fixture.clientOptions.CacheDir), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const staleCatalogFormat = `{"version":%d,"fetched":"2020-01-01T00:00:00Z","models":[{"id":"a/m","window":1}]}`
	for _, text := range []string{fmt.Sprintf(staleCatalogFormat, 1), `{"version":1,"mod`} {
		writeCache(text)
		assertEqual(t, "context window with cache "+text, discoverContextWindow(), 5000)
	}
	clear(fixture.responsesByPath)
	writeCache(fmt.Sprintf(staleCatalogFormat, 1))
	assertEqual(t, "stale context window on provider error", discoverContextWindow(), 1)
	writeCache(fmt.Sprintf(staleCatalogFormat, 2))
	assertEqual(t, "context window from an incompatible cache", discoverContextWindow(), 0)
}

func TestCanceledDiscoverIsRetried(t *testing.T) {
	fixture := newClientFixture(t, "openrouter/a/m")
	fixture.responsesByPath["/v1/models"] = openRouterModelListJSON
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assertEqual(t, "context window", fixture.Discover(ctx).ContextWindow, 0)
	assertEqual(t, "context window", fixture.Discover(t.Context()).ContextWindow, 5000)
}

func TestListModelsAndCheckAPIKey(t *testing.T) {
	fixture := newClientFixture(t, "openrouter/a/m")
	fixture.responsesByPath["/v1/models"] = openRouterModelListJSON
	modelInfos, err := ListModels(t.Context(), fixture.settings, "openrouter", fixture.clientOptions)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, "first model", fmt.Sprintln(modelInfos[0].Name, modelInfos[0].ContextWindow, modelInfos[0].Price.Input, modelInfos[0].Price.Output, modelInfos[0].Price.CacheRead), "openrouter/a/m 5000 2 8 0.5\n")
	assertEqual(t, "unknown price", modelInfos[1].Price, nil)

	// OpenRouter's model list does not require authentication.
	if CheckAPIKey(t.Context(), fixture.settings, "openrouter", "bad", fixture.clientOptions) == nil {
		t.Error("CheckAPIKey succeeded without the key endpoint")
	}
	fixture.responsesByPath["/v1/key"] = `{"data":{}}`
	assertEqual(t, "error", CheckAPIKey(t.Context(), fixture.settings, "openrouter", "good", fixture.clientOptions), nil)
}
