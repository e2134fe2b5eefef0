package llm

import (
	"slices"
	"strings"
	"testing"
)

func TestCredentialVariablesReachOnlyTheirServer(t *testing.T) {
	const (
		customBaseURLSetting = `.base_url="https://own.test/v1"`
		customChatURL        = "https://own.test/v1/chat/completions"
		bearerHeader         = "Authorization: Bearer k"
		foundryURL           = "https://acme.services.ai.azure.com/anthropic/v1/messages"
	)
	for _, testCase := range []struct{ model, env, settings, url, headers string }{
		{"huggingface/m", "HF_TOKEN=foreign HUGGING_FACE_HUB_TOKEN=foreign", "huggingface" + customBaseURLSetting, customChatURL, ""},
		{"vertex/m", "CLOUDSDK_AUTH_ACCESS_TOKEN=foreign GOOGLE_OAUTH_ACCESS_TOKEN=foreign", "vertex" + customBaseURLSetting, customChatURL, ""},
		{"azure/m", "AZURE_OPENAI_API_KEY=foreign AZURE_OPENAI_AD_TOKEN=foreign AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com", "azure" + customBaseURLSetting, customChatURL, ""},
		{"bedrock/m", "AWS_BEARER_TOKEN_BEDROCK=foreign", "bedrock" + customBaseURLSetting, customChatURL, ""},
		{"huggingface/m", "HF_TOKEN=k", `huggingface={base_url="https://own.test/v1",key_env="HF_TOKEN"}`, customChatURL, bearerHeader},
		{"huggingface/m", "HF_TOKEN=k", `huggingface.base_url="https://router.huggingface.co/v1"`, "https://router.huggingface.co/v1/chat/completions", bearerHeader},

		{"anthropic/m", "ANTHROPIC_API_KEY=k ANTHROPIC_AUTH_TOKEN=foreign", "", "https://api.anthropic.com/v1/messages", "X-Api-Key: k"},
		{"anthropic/m", "ANTHROPIC_API_KEY=k ANTHROPIC_AUTH_TOKEN=foreign ANTHROPIC_CUSTOM_HEADERS=X-A:foreign ANTHROPIC_BASE_URL=https://gw.test",
			"anthropic" + customBaseURLSetting, "https://own.test/v1/messages", "X-Api-Key: k,X-A: "},
		{"anthropic/m", "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=https://own.test", "anthropic" + customBaseURLSetting, "https://own.test/v1/messages", bearerHeader},

		{"azure/claude", "AZURE_OPENAI_API_KEY=foreign ANTHROPIC_FOUNDRY_API_KEY=k ANTHROPIC_FOUNDRY_RESOURCE=acme", "", foundryURL, "X-Api-Key: k"},
		{"azure/claude", "AZURE_OPENAI_API_KEY=foreign ANTHROPIC_FOUNDRY_API_KEY=k ANTHROPIC_FOUNDRY_BASE_URL=https://gw.test/anthropic", "", "https://gw.test/anthropic/v1/messages", "X-Api-Key: k"},
		{"azure/claude", "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_RESOURCE_NAME=acme ANTHROPIC_FOUNDRY_API_KEY=foreign ANTHROPIC_FOUNDRY_BASE_URL=https://gw.test", "", foundryURL, "X-Api-Key: k"},
	} {
		t.Run(testCase.model, func(t *testing.T) {
			settings, options := mustLoadUserSettings(t, "[providers]\n"+testCase.settings, strings.Fields(testCase.env)...)
			_, modelID, _ := strings.Cut(testCase.model, "/")
			endpoint := documentedEndpoint{testCase.url, strings.FieldsFunc(testCase.headers, func(r rune) bool { return r == ',' }), modelID}
			assertCompletesToolTurn(t, mustOpenWithHandler(t, settings, options, testCase.model, endpoint.ServeHTTP))
		})
	}
}

func TestFoundryKeyIsNotSentToAnotherResource(t *testing.T) {
	settings, options := mustLoadUserSettings(t, "", "ANTHROPIC_FOUNDRY_API_KEY=k", "AZURE_OPENAI_RESOURCE_NAME=acme")
	assertEqual(t, "azure has an API key", HasAPIKey(settings, "azure", options.Getenv), false)
}

func TestGeneralPurposeVariableIsWithheldOnlyIfUsed(t *testing.T) {
	for _, testCase := range []struct {
		settings, variable string
		isWithheld         bool
	}{
		{`model="gemini"`, "GOOGLE_API_KEY", false},
		{`providers.vertex.key_command=["gcloud"]`, "CLOUDSDK_AUTH_ACCESS_TOKEN", false},
		{`providers.huggingface.base_url="https://own.test/v1"`, "HF_TOKEN", false},
		{`model="vertex"`, "CLOUDSDK_AUTH_ACCESS_TOKEN", true},
		{`providers.work={base_url="https://own.test/v1",key_env="HF_TOKEN"}`, "HF_TOKEN", true},
		{`providers.xai.headers.X-A="${HF_TOKEN}"`, "HF_TOKEN", true},
	} {
		settings, options := mustLoadUserSettings(t, testCase.settings, "GEMINI_API_KEY=k", testCase.variable+"=k")
		assertEqual(t, testCase.settings, slices.Contains(ListWithheldVariables(settings, options.Getenv), testCase.variable), testCase.isWithheld)
	}
}

func TestIncompleteCloudIsChosenOnlyBySettings(t *testing.T) {
	settings, options := mustLoadUserSettings(t, "[providers.vertex]", "AWS_BEARER_TOKEN_BEDROCK=k", "AZURE_OPENAI_API_KEY=k")
	for provider, expected := range map[string]bool{"azure": false, "bedrock": false, "vertex": true} {
		assertEqual(t, provider+" is chosen", IsProviderChosen(settings, provider, options.Getenv), expected)
	}
}
