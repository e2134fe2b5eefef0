package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %v, expected %v", name, actual, expected)
	}
}

// getTestTime returns a time after the date of any embedded snapshot.
func getTestTime() time.Time { return time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC) }

// formatUpstreamModel returns a member of a "models" object of api.json.
func formatUpstreamModel(id string, inputPrice float64) string {
	return fmt.Sprintf(`%q:{"tool_call":true,"last_updated":"2099-01-01","limit":{"context":8000,"output":1000},"cost":{"input":%g,"output":9}}`, id, inputPrice)
}

func formatDocument(upstreamProvider string, models ...string) []byte {
	return fmt.Appendf(nil, `{%q:{"models":{%s}}}`, upstreamProvider, strings.Join(models, ","))
}

func mustConvertDocument(t *testing.T, document []byte) Catalog {
	t.Helper()
	s, err := convertDocument(document, getTestTime())
	if err != nil {
		t.Fatal(err)
	}
	return Catalog{[]snapshot{s}}
}

// describeInputPrice returns the input price of the model name, "no price" or "unknown".
func describeInputPrice(c Catalog, name string) string {
	provider, id, _ := strings.Cut(name, "/")
	switch model, found := c.FindModel(provider, id); {
	case !found:
		return "unknown"
	case model.Price == nil:
		return "no price"
	default:
		return fmt.Sprint(model.Price.Input)
	}
}

func TestEmbeddedSnapshotIsValid(t *testing.T) {
	decodedSnapshot, isValid := decodeSnapshot(embeddedSnapshot)
	if !isValid {
		t.Fatal("snapshot.tsv has a wrong header or checksum; regenerate it with `task catalog`")
	}
	for line := range strings.Lines(decodedSnapshot.lines) {
		name, _, _ := strings.Cut(line, "\t")
		provider, id, _ := strings.Cut(name, "/")
		model, _ := Open("").FindModel(provider, id)
		assertEqual(t, "entry found for "+name, formatLine(provider, model), line)
	}
	for _, provider := range listCoveredProviders() {
		if len(Open("").ListModels(provider.name)) == 0 {
			t.Errorf("%s has no models", provider.name)
		}
	}
}

// The expected prices are those in @earendil-works/pi-ai 1.12.0.
func TestCurrentModelsHaveKnownPrices(t *testing.T) {
	for name, expected := range map[string][3]float64{
		"anthropic/claude-opus-5-6":     {4, 20, 0.2},
		"anthropic/claude-sonnet-5-6":   {2, 10, 0.1},
		"anthropic/claude-sonnet-5-5":   {2, 10, 0.1},
		"openai/gpt-6.2-sol":            {2, 10, 0.1},
		"openai/gpt-6-cyber":            {20, 100, 2},
		"gemini/gemini-4-argon":         {4, 20, 0.2},
		"gemini/gemini-4-neon":          {3, 15, 0.15},
		"gemini/gemini-3.8-flash":       {1.5, 7.5, 0.15},
		"deepseek/deepseek-v4-pro":      {1.32, 3.96, 0.044},
		"groq/openai/gpt-oss-120b":      {0.33, 0.71, 0.17},
		"mistral/mistral-medium-latest": {1.5, 7.5, 0.15},
	} {
		provider, id, _ := strings.Cut(name, "/")
		model, _ := Open("").FindModel(provider, id)
		if model.Price == nil {
			t.Errorf("%s has no price", name)
			continue
		}
		assertEqual(t, "input, output and cached price of "+name, [3]float64{model.Price.Input, model.Price.Output, model.Price.CacheRead}, expected)
	}
}

func TestFindModelResolvesOnlyEquivalentIDs(t *testing.T) {
	modelsJSON := strings.Join([]string{
		formatUpstreamModel("m", 1), formatUpstreamModel("m-mini", 2), formatUpstreamModel("v", 3), formatUpstreamModel("v-2026-08-06", 4),
		formatUpstreamModel("gemini-9", 5), formatUpstreamModel("claude-9@default", 6), formatUpstreamModel("claude-8@20260101", 7),
		formatUpstreamModel("w-20260101", 8), formatUpstreamModel("w-20260202", 9),
	}, ",")
	c := mustConvertDocument(t, fmt.Appendf(nil, `{"openai":{"models":{%[1]s}},"google":{"models":{%[1]s}},"google-vertex":{"models":{%[1]s}}}`, modelsJSON))
	for expected, names := range map[string][]string{
		"1":        {"openai/m", "openai/m-2027-01-05", "openai/m-20270105"},
		"2":        {"openai/m-mini", "openai/m-mini-2027-01-05"},
		"3":        {"openai/v"},
		"4":        {"openai/v-2026-08-06"},
		"5":        {"gemini/models/gemini-9", "vertex/gemini-9", "vertex/google/gemini-9"},
		"6":        {"vertex/claude-9", "vertex/claude-9@default", "vertex/claude-9@20270105"},
		"7":        {"vertex/claude-8", "vertex/claude-8@20260101"},
		"no price": {"openai/v-2026-05-13"},
		"unknown": {
			"openai/m-pro", "openai/m-min", "openai/m-latest", "openai/m:free", "openai/ft:m:org", "openai/m-2508", "openai/m-20271399", "openai/w",
			"openai/", "openai/m\t8000", "openai/-20270105", "openai/google/gemini-9", "vertex/claude-8@20270105", "groq/m", "/m", "zzz/m",
		},
	} {
		for _, name := range names {
			assertEqual(t, "input price of "+name, describeInputPrice(c, name), expected)
		}
	}
}

func TestListModelsOmitsDeprecatedModels(t *testing.T) {
	deprecatedModel := strings.Replace(formatUpstreamModel("old", 1), "{", `{"status":"deprecated",`, 1)
	c := mustConvertDocument(t, formatDocument("groq", formatUpstreamModel("b", 1), deprecatedModel, formatUpstreamModel("a", 1)))
	var ids []string
	for _, model := range c.ListModels("groq") {
		ids = append(ids, model.ID)
	}
	assertEqual(t, "IDs", strings.Join(ids, " "), "a b")
	assertEqual(t, "price of the deprecated model", describeInputPrice(c, "groq/old"), "1")
}

func TestOpenIgnoresUnusableCache(t *testing.T) {
	const name = "anthropic/claude-opus-5-6"
	embeddedPrice := describeInputPrice(Open(""), name)
	cachedSnapshot := mustConvertDocument(t, formatDocument("anthropic", formatUpstreamModel("claude-opus-5-6", 77))).snapshots[0]
	validText := string(cachedSnapshot.encodeSnapshot())
	openWithCache := func(text string) Catalog {
		cacheDir := t.TempDir()
		path := getCachePath(cacheDir)
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Open(cacheDir)
	}
	assertEqual(t, "price with a valid cache", describeInputPrice(openWithCache(validText), name), "77")
	assertEqual(t, "price of a model that the cache lacks", describeInputPrice(openWithCache(validText), "openai/gpt-6.2-sol"), describeInputPrice(Open(""), "openai/gpt-6.2-sol"))
	for cause, text := range map[string]string{
		"empty":         "",
		"truncated":     validText[:len(validText)-5],
		"changed digit": strings.Replace(validText, "0/77/", "0/78/", 1),
		"newer format":  strings.Replace(validText, "\t1\t", "\t2\t", 1),
		"no header":     strings.TrimPrefix(validText, headerPrefix),
		"older":         string(snapshot{"2020-01-01", cachedSnapshot.lines}.encodeSnapshot()),
		"invalid entry": string(snapshot{cachedSnapshot.date, strings.Replace(cachedSnapshot.lines, "0/77/", "0/NaN/", 1)}.encodeSnapshot()),
		"too large":     string(snapshot{cachedSnapshot.date, cachedSnapshot.lines + strings.Repeat("z", maxSnapshotBytes) + "\n"}.encodeSnapshot()),
	} {
		assertEqual(t, "price with the cache: "+cause, describeInputPrice(openWithCache(text), name), embeddedPrice)
	}
}

func FuzzFindModel(f *testing.F) {
	f.Add("p/m\t8000\t1\ttext\tnone\tactive\t0/1/2/3/4\t9/1/2/3/4\n", "m-20270105")
	f.Add("p/m\t\np/", "m")
	f.Fuzz(func(t *testing.T, lines, id string) {
		if model, found := (Catalog{[]snapshot{{lines: lines}}}).FindModel("p", id); found && !model.isValid() {
			t.Errorf("found the invalid model %+v", model)
		}
	})
}

func BenchmarkFindModel(b *testing.B) {
	cacheDir := b.TempDir()
	path := getCachePath(cacheDir)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(embeddedSnapshot), 0o600); err != nil {
		b.Fatal(err)
	}
	for name, directory := range map[string]string{"embedded": b.TempDir(), "refreshed": cacheDir} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Open(directory).FindModel("anthropic", "claude-sonnet-5-5")
			}
		})
	}
}
