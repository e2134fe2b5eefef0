package llm

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/agent/llm/catalog"
	"gantry/config"
)

func newGetenv(pairs ...string) func(string) string {
	return func(name string) string {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1]
		}
		return ""
	}
}

func TestOpenSelectsModelAndAPIKey(t *testing.T) {
	newCustomProviders := func(p config.Provider) map[string]config.Provider { return map[string]config.Provider{"work": p} }
	for name, testCase := range map[string]struct {
		settings config.Settings
		env      []string
		expected string // the model name and API key, or a substring of the error
	}{
		"API key selects default model":    {config.Settings{}, []string{"DEEPSEEK_API_KEY", " k\n"}, "deepseek/deepseek-v4-pro k"},
		"stored API key":                   {config.Settings{StoredAPIKeys: map[string]string{"xai": "stored"}}, nil, "xai/grok-4.7 stored"},
		"environment overrides stored key": {config.Settings{Model: "xai", StoredAPIKeys: map[string]string{"xai": "stored"}}, []string{"XAI_API_KEY", "k"}, "xai/grok-4.7 k"},
		"slashes in model ID":              {config.Settings{Model: "groq/a/b"}, []string{"GROQ_API_KEY", "k"}, "groq/a/b k"},
		"base URL":                         {config.Settings{Model: "openai/m", BaseURL: "https://api.openai.com/v1", APIKey: "own"}, []string{"OPENAI_API_KEY", "k"}, "openai/m own"},
		"custom provider":                  {config.Settings{Model: "work/m", Providers: newCustomProviders(config.Provider{BaseURL: "https://llm.example/v1", KeyEnv: "W"})}, []string{"W", "k"}, "work/m k"},
		"no configuration":                 {config.Settings{}, nil, "GANTRY_BASE_URL and GANTRY_MODEL"},
		"API key of another provider":      {config.Settings{Model: "openai/m"}, []string{"GROQ_API_KEY", "k"}, "set OPENAI_API_KEY"},
		"no provider":                      {config.Settings{Model: "gpt-4o"}, nil, "PROVIDER/ID"},
		"no model ID":                      {config.Settings{Model: "ollama"}, nil, "ollama/ID"},
		"base URL without model":           {config.Settings{BaseURL: "http://llm.example"}, nil, "set GANTRY_MODEL"},
		"no scheme":                        {config.Settings{Model: "m", BaseURL: "localhost:1"}, nil, "GANTRY_BASE_URL must be a URL"},
		"API key with line break":          {config.Settings{Model: "groq/m"}, []string{"GROQ_API_KEY", "a\nb"}, "line break"},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := Open(&testCase.settings, "", Options{Getenv: newGetenv(testCase.env...)})
			if err != nil {
				assertContains(t, err.Error(), testCase.expected)
				assertEqual(t, "ErrNoModel", errors.Is(err, ErrNoModel), name == "no configuration")
				return
			}
			assertEqual(t, "model and API key", client.Info().Name+" "+client.provider.apiKey, testCase.expected)
		})
	}
}

func TestDefaultModelsHaveBundledCapabilities(t *testing.T) {
	for _, p := range listBuiltInProviders() {
		if capabilities := p.lookupCapabilities(catalog.Open(""), p.DefaultModel); p.RequiresAPIKey && (capabilities.ContextWindow == 0 || capabilities.Price == nil) {
			t.Errorf("%s has no context window or price", p.qualifyModelID(p.DefaultModel))
		}
	}
}

func TestBaseURLClassification(t *testing.T) {
	for baseURL, expectedLocal := range map[string]bool{"http://localhost:1/v1": true, "http://[::1]:1": true, "http://192.168.1.9": true,
		"http://gpu-box:1": true, "http://box.local": true, "https://llm.example/v1": false, "http://203.0.113.9": false} {
		assertEqual(t, baseURL+" is local", isLocalURL(baseURL), expectedLocal)
	}
	assertEqual(t, "Ollama quirk from base URL", detectQuirks("http://127.0.0.1:11434/v1").truncatesPrompt, true)
	assertEqual(t, "Mistral quirk from base URL", detectQuirks("https://api.mistral.ai/v1").requiresShortCallIDs, true)

	fixture := newClientFixture(t, "m", respondWithText("x"))
	fixture.reopenWithSettings(func(s *config.Settings) { s.BaseURL += "/chat/completions/" }).mustSendMessages()
	assertEqual(t, "path", fixture.requests[0].URL.Path, "/v1/chat/completions")
}

func TestAPIKeyVariablesAndSecrets(t *testing.T) {
	settings := &config.Settings{APIKey: "none", StoredAPIKeys: map[string]string{"groq": "stored-key-1"},
		Providers: map[string]config.Provider{"openai": {KeyEnv: "WORK_KEY"}}}
	assertContains(t, strings.Join(ListAPIKeyVariables(settings), " "), "GANTRY_API_KEY", "OPENAI_API_KEY", "WORK_KEY", "LM_API_TOKEN")
	getenv := newGetenv("WORK_KEY", "the-longest-key-of-all\n", "OPENAI_API_KEY", "stored-key-1")
	assertEqual(t, "secrets", strings.Join(CollectSecrets(settings, getenv), " "), "the-longest-key-of-all stored-key-1")
	assertEqual(t, "HasAPIKey results", [2]bool{HasAPIKey(settings, "groq", getenv), HasAPIKey(settings, "xai", getenv)}, [2]bool{true, false})
}

func TestOnlyConfiguredAPIKeyIsSent(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "foreign")
	t.Setenv("OPENAI_ORG_ID", "foreign")
	fixture := newClientFixture(t, "m", respondWithText("x"), respondWithText("x"))
	fixture.mustSendMessages()
	assertEqual(t, "Authorization", fixture.requests[0].Header.Get("Authorization"), "Bearer "+testAPIKey)
	fixture.reopenWithSettings(func(s *config.Settings) { s.APIKey = "" }).mustSendMessages()
	for name := range fixture.requests[1].Header {
		assertContains(t, "Accept Accept-Encoding Content-Length Content-Type User-Agent", name)
	}
}

func TestCrossHostRedirectIsRejected(t *testing.T) {
	for _, name := range []string{"m", "anthropic/m"} {
		otherFixture := newClientFixture(t, "m")
		fixture := newClientFixture(t, name, respondWithStatus(http.StatusTemporaryRedirect, "", "Location", "/v2/x"), respondWithStatus(http.StatusTemporaryRedirect, "", "Location", otherFixture.baseURL))
		_, err := fixture.sendRequest(newRequest())
		assertContains(t, err.Error(), "redirects to")
		assertEqual(t, "body after same-host redirect", fixture.getRequestBody(1), fixture.getRequestBody(0))
		assertEqual(t, "connections to the other host", otherFixture.getConnectionCount(), 0)
	}
}

func TestEchoedAPIKeyIsRedacted(t *testing.T) {
	var logOutput strings.Builder
	respondWithSplitKey := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"error":{"message":"oops `+testAPIKey[:9])
		w.(http.Flusher).Flush()
		fmt.Fprint(w, testAPIKey[9:]+"\"}}\n\n")
	}
	fixture := newClientFixture(t, "m", respondWithSplitKey, respondWithStatus(http.StatusUnauthorized, formatOpenAIError(strings.Repeat("x", 590)+testAPIKey)))
	fixture.clientOptions.Logger = newDebugLogger(&logOutput)
	_, err := fixture.reopenWithSettings(func(*config.Settings) {}).sendRequest(newRequest(newUserMessage("my key is " + testAPIKey)))
	output := logOutput.String() + err.Error() + fixture.retries[0].Cause
	assertContains(t, output, "my key is [key]", `data: {\"error\":{\"message\":\"oops [key]\"}}`, "401 Unauthorized")
	if strings.Contains(output, testAPIKey[:9]) {
		t.Errorf("output contains the API key: %s", output)
	}
}

func newDebugLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func TestDebugLogContainsRequestAndResponseRecords(t *testing.T) {
	var log strings.Builder
	fixture := newClientFixture(t, "groq/m", respondWithText("x"))
	fixture.clientOptions.Logger = newDebugLogger(&log)
	fixture.reopenWithSettings(func(*config.Settings) {}).mustSendMessages(newUserMessage("a<b"))
	assertEqual(t, "request record", gjson.Get(log.String(), "..0.[level,msg,method,body]").Raw, `["DEBUG","request","POST",`+fixture.getRequestBody(0)+"]")
	assertEqual(t, "response record", gjson.Get(log.String(), "..1.[msg,status]").Raw, `["response","200 OK"]`)
	assertContains(t, gjson.Get(log.String(), "..2.data").Str, "data: "+formatContentChunk("x"))
}
