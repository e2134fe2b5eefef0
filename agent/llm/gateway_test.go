package llm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gantry/config"
)

// mustLoadSettings loads the settings from environment, without config files.
func mustLoadSettings(t *testing.T, environment map[string]string) *config.Settings {
	t.Helper()
	loadedConfig, err := config.Load(config.Dirs{Config: t.TempDir(), State: t.TempDir()}, config.Project{Root: t.TempDir()}, func(name string) string { return environment[name] })
	if err != nil {
		t.Fatal(err)
	}
	loadedConfig.StoredAPIKeys = map[string]string{"anthropic": testAPIKey, "openai": testAPIKey, "groq": testAPIKey, "gemini": testAPIKey}
	return &loadedConfig.Settings
}

func mustResolveBaseURL(t *testing.T, settings *config.Settings, provider string) string {
	t.Helper()
	client, err := Open(settings, provider, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return client.Provider().BaseURL
}

func TestGatewayBaseURL(t *testing.T) {
	for _, testCase := range []struct{ provider, variable, value, expected string }{
		{"anthropic", "ANTHROPIC_BASE_URL", "https://gw.test", "https://gw.test/v1"},
		{"anthropic", "ANTHROPIC_BASE_URL", " https://gw.test/v1/a/anthropic/\n", "https://gw.test/v1/a/anthropic/v1"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://gw.test/v1/", "https://gw.test/v1"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://gw.test/a?team=b", "https://gw.test/a/v1?team=b"},
		{"anthropic", "ANTHROPIC_BASE_URL", "", "https://api.anthropic.com/v1"},
		{"anthropic", "OPENAI_BASE_URL", "invalid", "https://api.anthropic.com/v1"},
		{"openai", "OPENAI_BASE_URL", "https://gw.test/v1/", "https://gw.test/v1"},
		{"openai", "OPENAI_BASE_URL", "https://gw.test/openai", "https://gw.test/openai"},
		{"openai", "OPENAI_API_BASE", "https://gw.test/v1", "https://gw.test/v1"},
		{"groq", "GROQ_BASE_URL", "https://gw.test", "https://gw.test/openai/v1"},
		{"gemini", "GOOGLE_GEMINI_BASE_URL", "https://gw.test", "https://gw.test/v1beta/openai"},
	} {
		settings := mustLoadSettings(t, map[string]string{testCase.variable: testCase.value})
		assertEqual(t, testCase.variable+"="+testCase.value, mustResolveBaseURL(t, settings, testCase.provider), testCase.expected)
	}
}

func TestGatewayPrecedence(t *testing.T) {
	settings := mustLoadSettings(t, map[string]string{"OPENAI_BASE_URL": "https://new.test", "OPENAI_API_BASE": "https://old.test"})
	settings.Providers = map[string]config.Provider{"openai": {API: "chat"}}
	assertEqual(t, "base URL from the environment", mustResolveBaseURL(t, settings, "openai"), "https://new.test")
	settings.Providers["openai"] = config.Provider{BaseURL: "https://explicit.test"}
	assertEqual(t, "base URL from the settings", mustResolveBaseURL(t, settings, "openai"), "https://explicit.test")
}

func TestInvalidGatewayIsAnError(t *testing.T) {
	for _, value := range []string{"gw.test/v1", "localhost:4000", "ftp://gw.test", "https://", "http://:80", "https://me:hunter2%@gw.test"} {
		_, err := Open(mustLoadSettings(t, map[string]string{"ANTHROPIC_BASE_URL": value}), "anthropic", Options{})
		assertContains(t, fmt.Sprint(err), "ANTHROPIC_BASE_URL must be a URL")
		assertEqual(t, "the error contains the password", strings.Contains(fmt.Sprint(err), "hunter2"), false)
	}
}

func TestMissingResponsesEndpointFallsBackToChat(t *testing.T) {
	for _, rejectionHandler := range []http.HandlerFunc{
		http.NotFound, respondWithStatus(http.StatusMethodNotAllowed, ""), respondWithStatus(http.StatusNotImplemented, ""),
		respondWithStatus(http.StatusBadRequest, formatOpenAIError("Unsupported endpoint: /v1/responses")),
	} {
		fixture := newClientFixture(t, "openai/m", rejectionHandler, respondWithBashCall(), respondWithText("done"))
		history := buildHistoryWithResults(t, fixture.mustSendMessages().Message)
		assertEqual(t, "answer", fixture.mustSendMessages(history...).Message.Text, "done")
		assertEqual(t, "path", fixture.requests[2].URL.Path, "/v1/chat/completions")
		fixture.assertRequestFields("messages.#.role", `["system","user","assistant","tool"]`)
		assertEqual(t, "notice count", len(fixture.notices), 1)
	}
}

func TestExplicitResponsesAPIDoesNotFallBack(t *testing.T) {
	fixture := newClientFixture(t, "openai/m", http.NotFound)
	fixture.reopenWithSettings(func(s *config.Settings) {
		s.Providers["openai"] = config.Provider{BaseURL: fixture.baseURL, API: "responses"}
	})
	_, err := fixture.sendRequest(newRequest())
	assertContains(t, fmt.Sprint(err), "HTTP 404")
	assertEqual(t, "request count", len(fixture.requestBodies), 1)
}

func TestShortAPIKeyIsRedactedUnlessPlaceholder(t *testing.T) {
	settings := &config.Settings{StoredAPIKeys: map[string]string{"a": "sk-1234", "b": "ollama", "c": "123456"}}
	assertEqual(t, "secrets", fmt.Sprint(CollectSecrets(settings, nil)), "[sk-1234]")
}

func TestDebugLogOmitsCredentialsOfTheBaseURL(t *testing.T) {
	const token = "a1B2c3D4" + "e5F6g7H8"
	var logOutput strings.Builder
	fixture := newClientFixture(t, "m", respondWithText("done"))
	fixture.clientOptions.Logger = newDebugLogger(&logOutput)
	fixture.reopenWithSettings(func(s *config.Settings) {
		s.BaseURL = strings.Replace(fixture.baseURL, "://", "://"+token+"@", 1) + "?api-key=" + token
	}).mustSendMessages()
	assertEqual(t, "query", fixture.requests[0].URL.RawQuery, "api-key="+token)
	assertContains(t, logOutput.String(), "api-key=[redacted]")
	assertEqual(t, "the log contains the token", strings.Contains(logOutput.String(), token), false)
}
