package llm

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gantry/config"
)

func TestAnthropicWorkspaceHeader(t *testing.T) {
	endpoint := documentedEndpoint{"https://api.anthropic.com/v1/messages", []string{"X-Api-Key: k", "anthropic-workspace-id: wrkspc_1", "X-Team: a:b"}, "m"}
	for _, testCase := range []struct{ settings, variable string }{
		{`providers.anthropic.headers = { anthropic-workspace-id = "wrkspc_${ID}", X-Team = "a:b" }`, "ID=1"},
		{"", "ANTHROPIC_CUSTOM_HEADERS=anthropic-workspace-id: wrkspc_1\r\n\n X-Team:a:b\n"},
		{`providers.anthropic.headers.x-team = "a:b"`, "ANTHROPIC_CUSTOM_HEADERS=anthropic-workspace-id: wrkspc_1\nX-Team: overridden"},
	} {
		settings, options := mustLoadUserSettings(t, testCase.settings, "ANTHROPIC_API_KEY=k", testCase.variable)
		assertCompletesToolTurn(t, mustOpenWithHandler(t, settings, options, "anthropic/m", endpoint.ServeHTTP))
	}
	settings, options := mustLoadUserSettings(t, "", "ANTHROPIC_API_KEY=k")
	_, err := mustOpenWithHandler(t, settings, options, "anthropic/m", endpoint.ServeHTTP).Stream(t.Context(), newRequest(), nil)
	assertContains(t, fmt.Sprint(err), "HTTP 400")
}

func TestAuthenticationHeaderReplacesAPIKey(t *testing.T) {
	endpoint := documentedEndpoint{"https://api.openai.com/v1/responses", []string{"Authorization: Basic abc"}, "m"}
	for _, testCase := range []struct{ settings, variable string }{
		{`providers.openai.headers.authorization = "Basic abc"`, "OPENAI_API_KEY=k"},
		{`providers.openai.headers.authorization = "Basic abc"`, ""},
		{"", "OPENAI_CUSTOM_HEADERS=Authorization: Basic abc"},
	} {
		settings, options := mustLoadUserSettings(t, testCase.settings, testCase.variable)
		assertCompletesToolTurn(t, mustOpenWithHandler(t, settings, options, "openai/m", endpoint.ServeHTTP))
	}
}

func TestInvalidHeaderErrorOmitsValue(t *testing.T) {
	const template = `providers.openai.headers.X-Gateway = "${TOKEN}"`
	for _, testCase := range []struct{ settings, variable, expected string }{
		{template, "", "X-Gateway in headers of [providers.openai] references the environment variable TOKEN, which is not set"},
		{template, "TOKEN=hunter2\nX-Other: 1", "line break or another control character in the value of X-Gateway"},
		{"", "OPENAI_CUSTOM_HEADERS=hunter2", "OPENAI_CUSTOM_HEADERS has a line without a colon"},
		{"", "OPENAI_CUSTOM_HEADERS=Bearer hunter2: x", "OPENAI_CUSTOM_HEADERS has an invalid header name"},
		{"", "OPENAI_ORG_ID=hunter2\nx", "OPENAI_ORG_ID has a line break"},
	} {
		settings, options := mustLoadUserSettings(t, testCase.settings, "OPENAI_API_KEY=k", "XAI_API_KEY=k", testCase.variable)
		_, err := Open(settings, "openai", options)
		assertContains(t, fmt.Sprint(err), testCase.expected)
		assertEqual(t, "the error contains the value", strings.Contains(fmt.Sprint(err), "hunter2"), false)
		_, err = Open(settings, "xai", options)
		assertEqual(t, "error of another provider", err, nil)
	}
}

func TestHeaderSecretsAreRedactedAndWithheld(t *testing.T) {
	settings, options := mustLoadUserSettings(t, `[providers.anthropic.headers]
Authorization = "Bearer literal-secret"
X-Gateway = "v1 ${GATEWAY}"
X-User = "${USER}"
X-Team = "platform-team"`, "GATEWAY=variable-secret", "USER=alexandra", "ANTHROPIC_CUSTOM_HEADERS=Helicone-Auth: Bearer custom-secret\nanthropic-beta: context-1m-2025-08-07")
	var log strings.Builder
	options.Logger = newDebugLogger(&log)
	_, err := mustOpenWithHandler(t, settings, options, "anthropic", func(w http.ResponseWriter, req *http.Request) {
		respondWithStatus(http.StatusUnauthorized, formatOpenAIError(fmt.Sprint(req.Header)))(w, req)
	}).Stream(t.Context(), newRequest(), nil)
	assertContains(t, fmt.Sprint(err), "Authorization:[Bearer [key]]", "v1 [key]", "alexandra", "platform-team", "context-1m-2025-08-07", "Check headers of [providers.anthropic]")
	assertEqual(t, "the output contains a secret", strings.Contains(fmt.Sprint(err, log.String()), "-secret"), false)
	withheldNames := ListWithheldVariables(settings, options.Getenv)
	for name, expected := range map[string]bool{"GATEWAY": true, "ANTHROPIC_CUSTOM_HEADERS": true, "ANTHROPIC_AUTH_TOKEN": true, "USER": false, "AWS_REGION": false} {
		assertEqual(t, name+" is withheld", slices.Contains(withheldNames, name), expected)
	}
}

func TestHeadersDoNotFollowRedirectToAnotherHost(t *testing.T) {
	otherFixture := newClientFixture(t, "m")
	fixture := newClientFixture(t, "work/m", respondWithStatus(http.StatusTemporaryRedirect, "", "Location", otherFixture.baseURL))
	_, err := fixture.reopenWithSettings(func(s *config.Settings) {
		s.Providers["work"] = config.Provider{BaseURL: fixture.baseURL, Headers: map[string]string{"X-Gateway": "1"}}
	}).sendRequest(newRequest())
	assertContains(t, fmt.Sprint(err), "redirects to")
	assertEqual(t, "header", fixture.requests[0].Header.Get("X-Gateway"), "1")
	assertEqual(t, "connections to the other host", otherFixture.getConnectionCount(), 0)
}
