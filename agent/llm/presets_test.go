package llm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"gantry/config"
)

// handlerTransport serves every request in memory, so that no test connects to the host in its URL.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h(recorder, req)
	return recorder.Result(), nil
}

// mustLoadUserSettings loads settingsTOML with the variables in env, which has NAME=value entries.
func mustLoadUserSettings(t *testing.T, settingsTOML string, env ...string) (*config.Settings, Options) {
	t.Helper()
	variables := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	getenv := func(name string) string { return variables[name] }
	dirs := config.Dirs{Home: t.TempDir(), Config: t.TempDir(), State: t.TempDir()}
	if err := os.WriteFile(dirs.SettingsFile(), []byte(settingsTOML), 0o600); err != nil {
		t.Fatal(err)
	}
	loadedSettings, err := config.Load(dirs, config.Project{Root: t.TempDir()}, getenv)
	if err != nil {
		t.Fatal(err)
	}
	return &loadedSettings.Settings, Options{Getenv: getenv}
}

func mustOpenWithHandler(t *testing.T, settings *config.Settings, options Options, model string, handler http.HandlerFunc) *Client {
	t.Helper()
	client, err := Open(settings, model, options)
	if err != nil {
		t.Fatal(err)
	}
	client.provider.httpClient.Transport = handlerTransport(handler)
	return client
}

// documentedEndpoint is a mock that rejects any request that deviates from a provider's documentation.
type documentedEndpoint struct {
	url     string
	headers []string // the required "Name: value" headers; any other authentication header is rejected
	model   string   // the expected model field; empty if the URL names the model
}

func (e documentedEndpoint) findViolation(req *http.Request, body string) string {
	expectedHeaders := http.Header{authorizationHeader: nil, anthropicKeyHeader: nil, azureKeyHeader: nil}
	for _, entry := range e.headers {
		name, value, _ := strings.Cut(entry, ": ")
		expectedHeaders.Set(name, value)
	}
	if strings.HasSuffix(e.url, "/messages") {
		expectedHeaders.Set("Anthropic-Version", "2023-06-01")
	}
	for name := range expectedHeaders {
		if req.Header.Get(name) != expectedHeaders.Get(name) {
			return fmt.Sprintf("header %s is %q", name, req.Header.Get(name))
		}
	}
	switch {
	case req.URL.String() != e.url:
		return "URL is " + req.URL.String()
	case gjson.Get(body, "model").Str != e.model:
		return "model is " + gjson.Get(body, "model").Raw
	case (e.model == "") != (gjson.Get(body, "anthropic_version").Str == "vertex-2023-10-16"):
		return "anthropic_version is required on Vertex AI only"
	case !gjson.Get(body, "stream").Bool() || !gjson.Get(body, "tools.0").Exists():
		return "stream or tools is missing"
	case strings.Contains(e.url, "cerebras") && strings.Contains(body, "reasoning_content"):
		return "reasoning_content is unsupported"
	case strings.Contains(e.model, "gemini") && strings.Contains(body, "tool_calls") && !strings.Contains(body, "thought_signature"):
		return "a function call has no signature"
	case strings.Contains(e.model, "models/kimi") && strings.Contains(body, "tool_calls") && !strings.Contains(body, "reasoning_content"):
		return "reasoning_content is missing"
	}
	return ""
}

// ServeHTTP responds with a bash tool call, or with "Listed." if the request has that call's result.
func (e documentedEndpoint) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.Method == http.MethodGet {
		http.NotFound(w, req)
		return
	}
	data, _ := io.ReadAll(req.Body)
	body := string(data)
	var callEvents, answerEvents []string
	var resultPath string
	switch {
	case strings.HasSuffix(e.url, "/chat/completions"):
		resultPath = `messages.#(role=="tool").content`
		callEvents = []string{formatDeltaChunk(`"reasoning":"why"`), formatCallsChunk(lsCallJSON), formatFinishChunk("tool_calls"), "[DONE]"}
		answerEvents = []string{formatContentChunk("Listed."), formatFinishChunk("stop"), "[DONE]"}
	case strings.HasSuffix(e.url, "/responses"):
		resultPath, callEvents = `input.#(type=="function_call_output").output`, buildResponsesEvents()
		answerEvents = []string{`{"type":"response.output_text.delta","output_index":0,"delta":"Listed."}`, responsesEndEvent}
	default:
		resultPath, callEvents = `messages.2.content.#(type=="tool_result").content.0.text`, buildMessagesEvents()
		answerEvents = append([]string{`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Listed."}}`}, buildMessagesEndEvents("end_turn")...)
	}
	switch violation := e.findViolation(req, body); {
	case violation != "":
		respondWithStatus(http.StatusBadRequest, formatOpenAIError(violation))(w, req)
	case gjson.Get(body, resultPath).Str == "done":
		respondWithEvents(answerEvents...)(w, req)
	default:
		respondWithEvents(callEvents...)(w, req)
	}
}

func assertCompletesToolTurn(t *testing.T, client *Client) {
	t.Helper()
	reply, err := client.Stream(t.Context(), newRequest(), nil)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, "calls", strings.ReplaceAll(describeCalls(reply.Message), " ", ""), `bash{"command":"ls"}`)
	reply, err = client.Stream(t.Context(), newRequest(buildHistoryWithResults(t, reply.Message)...), nil)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, "answer", reply.Message.Text, "Listed.")
}

func TestPresetsCompleteToolTurn(t *testing.T) {
	const (
		chatPath         = "/chat/completions"
		bearerHeader     = "Authorization: Bearer k"
		azureEnv         = "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com/"
		bedrockEnv       = "AWS_BEARER_TOKEN_BEDROCK=k AWS_REGION=eu-west-1"
		bedrockURL       = "https://bedrock-runtime.eu-west-1.amazonaws.com"
		vertexEnvPrefix  = "CLOUDSDK_AUTH_ACCESS_TOKEN=k GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION="
		vertexClaudePath = "/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict"
		bedrockClaudeID  = "global.anthropic.claude-sonnet-5-5"
	)
	untestedProviders := map[string]bool{}
	for _, p := range listBuiltInProviders() {
		untestedProviders[p.Name] = true
	}
	for _, testCase := range []struct{ model, env, settings, url, headers, sentModel string }{
		{"openrouter", "OPENROUTER_API_KEY=k OPENROUTER_APP_TITLE=t", "", "https://openrouter.ai/api/v1" + chatPath, bearerHeader + ",X-OpenRouter-Title: t", "anthropic/claude-sonnet-5.5"},
		{"anthropic", "ANTHROPIC_API_KEY=k", "", "https://api.anthropic.com/v1/messages", "X-Api-Key: k", "claude-sonnet-5-5"},
		{"anthropic/m", "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=https://gw.test", "", "https://gw.test/v1/messages", bearerHeader, "m"},
		{"anthropic/m", "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_API_KEY=j ANTHROPIC_BASE_URL=https://gw.test", "", "https://gw.test/v1/messages", bearerHeader + ",X-Api-Key: j", "m"},
		{"anthropic/m", "ANTHROPIC_AUTH_TOKEN=foreign OWN=k", `anthropic.key_env="OWN"`, "https://api.anthropic.com/v1/messages", "X-Api-Key: k", "m"},
		{"anthropic/m", "", `anthropic.key_command=["echo","k"]`, "https://api.anthropic.com/v1/messages", bearerHeader + ",X-Api-Key: k", "m"},
		{"openai", "OPENAI_API_KEY=k OPENAI_ORG_ID=o OPENAI_PROJECT_ID=p OPENAI_CUSTOM_HEADERS=X-A:b", "", "https://api.openai.com/v1/responses", bearerHeader + ",OpenAI-Organization: o,OpenAI-Project: p,X-A: b", "gpt-6.1-sol"},
		{"gemini", "GEMINI_API_KEY=k GOOGLE_API_KEY=other", "", geminiBaseURL + chatPath, bearerHeader, "gemini-3.8-flash"},
		{"gemini", "GOOGLE_API_KEY=k", "", "https://generativelanguage.googleapis.com/v1beta/openai" + chatPath, bearerHeader, "gemini-3.8-flash"},
		{"deepseek", "DEEPSEEK_API_KEY=k OPENAI_ORG_ID=o ANTHROPIC_CUSTOM_HEADERS=X-A:b", "", "https://api.deepseek.com/v1" + chatPath, bearerHeader + ",OpenAI-Organization: ,X-A: ", "deepseek-v4-pro"},
		{"moonshot", "MOONSHOT_API_KEY=k", "", "https://api.moonshot.ai/v1" + chatPath, bearerHeader, "kimi-k3"},
		{"groq", "GROQ_API_KEY=k", "", "https://api.groq.com/openai/v1" + chatPath, bearerHeader, "openai/gpt-oss-120b"},
		{"mistral", "MISTRAL_API_KEY=k", "", "https://api.mistral.ai/v1" + chatPath, bearerHeader, "mistral-medium-latest"},
		{"xai", "XAI_API_KEY=k", "", "https://api.x.ai/v1" + chatPath, bearerHeader, "grok-4.7"},
		{"cerebras", "CEREBRAS_API_KEY=k", "", "https://api.cerebras.ai/v1" + chatPath, bearerHeader, "gpt-oss-120b"},
		{"cerebras/m", "CEREBRAS_API_KEY=k CEREBRAS_BASE_URL=https://gw.test", "", "https://gw.test/v1" + chatPath, bearerHeader, "m"},
		{"together", "TOGETHER_API_KEY=k", "", "https://api.together.ai/v1" + chatPath, bearerHeader, "moonshotai/Kimi-K3"},
		{"together/m", "TOGETHER_API_KEY=k TOGETHER_BASE_URL=https://gw.test/v1", "", "https://gw.test/v1" + chatPath, bearerHeader, "m"},
		{"fireworks", "FIREWORKS_API_KEY=k", "", "https://api.fireworks.ai/inference/v1" + chatPath, bearerHeader, "accounts/fireworks/models/glm-5p3"},
		{"fireworks/accounts/fireworks/models/kimi-k3", "FIREWORKS_API_KEY=k FIREWORKS_BASE_URL=https://gw.test", "", "https://gw.test/v1" + chatPath, bearerHeader, "accounts/fireworks/models/kimi-k3"},
		{"huggingface", "HF_TOKEN=k", "", "https://router.huggingface.co/v1" + chatPath, bearerHeader, "moonshotai/Kimi-K3"},

		{"azure", azureEnv, "", "https://acme.openai.azure.com/openai/v1/responses", "Api-Key: k", "gpt-6.1-sol"},
		{"azure/m", azureEnv + "openai/deployments/m/chat/completions?api-version=2024-10-21", "", "https://acme.openai.azure.com/openai/v1/responses", "Api-Key: k", "m"},
		{"azure/m", azureEnv, `azure.resource="own"`, "https://own.openai.azure.com/openai/v1/responses", "Api-Key: k", "m"},
		{"azure/m", "AZURE_OPENAI_AD_TOKEN=k AZURE_OPENAI_RESOURCE_NAME=acme", "", "https://acme.openai.azure.com/openai/v1/responses", bearerHeader, "m"},
		{"azure/m", "", `azure={resource="https://gw.test/ai/",key_command=["echo","k"]}`, "https://gw.test/ai/openai/v1/responses", "Api-Key: k", "m"},
		{"azure/m", "", `azure={resource="acme",key_command=["echo","eyJa.b.c"]}`, "https://acme.openai.azure.com/openai/v1/responses", "Authorization: Bearer eyJa.b.c", "m"},
		{"azure/claude", "", `azure={resource="acme",key_command=["echo","k"]}`, "https://acme.services.ai.azure.com/anthropic/v1/messages", "X-Api-Key: k", "claude"},
		{"azure/claude", "", `azure={resource="acme",key_command=["echo","eyJa.b.c"]}`, "https://acme.services.ai.azure.com/anthropic/v1/messages", "Authorization: Bearer eyJa.b.c", "claude"},
		{"azure/DeepSeek-V4-Pro", azureEnv, "", "https://acme.openai.azure.com/openai/v1" + chatPath, "Api-Key: k", "DeepSeek-V4-Pro"},
		{"azure/claude-sonnet-5-5", azureEnv, "", "https://acme.services.ai.azure.com/anthropic/v1/messages", "X-Api-Key: k", "claude-sonnet-5-5"},
		{"azure/coder", azureEnv, `azure.api="messages"`, "https://acme.services.ai.azure.com/anthropic/v1/messages", "X-Api-Key: k", "coder"},
		{"bedrock", bedrockEnv, "", bedrockURL + "/anthropic/v1/messages", "X-Api-Key: k", bedrockClaudeID},
		{"bedrock", "", `bedrock={region="eu-west-1",key_command=["echo","k"]}`, bedrockURL + "/anthropic/v1/messages", "X-Api-Key: k", bedrockClaudeID},
		{"bedrock/global.openai.gpt-6.1-sol", bedrockEnv, "", bedrockURL + "/openai/v1/responses", bearerHeader, "global.openai.gpt-6.1-sol"},
		{"bedrock/openai.gpt-oss-120b-1:0", "AWS_BEARER_TOKEN_BEDROCK=k AWS_DEFAULT_REGION=eu-west-1", "", bedrockURL + "/openai/v1" + chatPath, bearerHeader, "openai.gpt-oss-120b-1:0"},
		{"bedrock/anthropic.claude-opus-4-8", "AWS_BEARER_TOKEN_BEDROCK=k AWS_BEDROCK_BASE_URL=https://bedrock-mantle.us-east-1.api.aws/openai/v1", "",
			"https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages", "X-Api-Key: k", "anthropic.claude-opus-4-8"},
		{"bedrock", bedrockEnv, `bedrock={base_url="https://gw.test",region="eu-west-1"}`, "https://gw.test/anthropic/v1/messages", "X-Api-Key: k", bedrockClaudeID},
		{"vertex", vertexEnvPrefix + "global", "", "https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi" + chatPath, bearerHeader, "google/gemini-3.8-flash"},
		{"vertex/zai-org/glm-5-maas", vertexEnvPrefix + "eu", "", "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/endpoints/openapi" + chatPath, bearerHeader, "zai-org/glm-5-maas"},
		{"vertex/claude-sonnet-4-5@20250929", vertexEnvPrefix + "global CLOUD_ML_REGION=us-east5", `vertex.key_command=["echo","k"]`,
			"https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5" + vertexClaudePath, bearerHeader, ""},
		{"vertex/claude-sonnet-4-5@20250929", vertexEnvPrefix + "global ANTHROPIC_VERTEX_BASE_URL=https://gw.test/v1", "", "https://gw.test/v1/projects/p/locations/global" + vertexClaudePath, bearerHeader, ""},

		// Tables that were written before these providers were built in.
		{"bedrock/claude", "OWN=k", `bedrock={base_url="https://gw.test/api/v1",key_env="OWN"}`, "https://gw.test/api/v1" + chatPath, bearerHeader, "claude"},
		{"azure/m", "", `azure.base_url="https://gw.test/v1"`, "https://gw.test/v1" + chatPath, "", "m"},
		{"vertex/m", "", `vertex.base_url="http://localhost:4000"`, "http://localhost:4000" + chatPath, "", "m"},

		{"ollama/m", "OLLAMA_API_KEY=k", "", "http://localhost:11434/v1" + chatPath, "", "m"},
		{"ollama/m", "OLLAMA_HOST=ollama.com OLLAMA_API_KEY=k", "", "https://ollama.com/v1" + chatPath, bearerHeader, "m"},
		{"llamacpp/m", "LLAMA_API_KEY=k", "", "http://127.0.0.1:9931/v1" + chatPath, bearerHeader, "m"},
		{"vllm/m", "VLLM_API_KEY=k", "", "http://localhost:8000/v1" + chatPath, bearerHeader, "m"},
		{"lmstudio/m", "LM_API_TOKEN=k", "", "http://localhost:1234/v1" + chatPath, bearerHeader, "m"},
	} {
		providerName, _, _ := strings.Cut(testCase.model, "/")
		delete(untestedProviders, providerName)
		t.Run(testCase.model, func(t *testing.T) {
			settings, options := mustLoadUserSettings(t, "[providers]\n"+testCase.settings, strings.Fields(testCase.env)...)
			endpoint := documentedEndpoint{testCase.url, strings.FieldsFunc(testCase.headers, func(r rune) bool { return r == ',' }), testCase.sentModel}
			assertCompletesToolTurn(t, mustOpenWithHandler(t, settings, options, testCase.model, endpoint.ServeHTTP))
		})
	}
	assertEqual(t, "untested providers", strings.Join(slices.Sorted(maps.Keys(untestedProviders)), " "), "")
}

func TestOllamaHostForms(t *testing.T) {
	for value, expected := range map[string]string{
		"": "http://localhost:11434", `""`: "http://localhost:11434", "gpu": "http://gpu:11434", "gpu:1234": "http://gpu:1234", ":1234": "http://127.0.0.1:1234",
		"0.0.0.0": "http://127.0.0.1:11434", "0.0.0.0:80": "http://127.0.0.1:80", "[::]": "http://[::1]:11434", "::1": "http://[::1]:11434", "[::1]:1337": "http://[::1]:1337",
		` " 10.0.0.2 " `: "http://10.0.0.2:11434", "'gpu'": "http://gpu:11434", "gpu:66000": "http://gpu:11434", "http": "http://http:11434",
		"http://gpu": "http://gpu:80", "https://gpu/": "https://gpu:443", "https://gpu/ollama": "https://gpu:443/ollama", "http://gpu:1/v1": "http://gpu:1",
		"https://me:pw@gpu": "https://me:pw@gpu:443",
	} {
		settings, _ := mustLoadUserSettings(t, "", "OLLAMA_HOST="+value)
		assertEqual(t, "OLLAMA_HOST="+value, mustResolveBaseURL(t, settings, "ollama/m"), expected+"/v1")
	}
}

func TestDefaultProviderSelection(t *testing.T) {
	for _, testCase := range []struct{ env, settings, expected string }{
		{"HF_TOKEN=k", "", "with HF_TOKEN, pass --model huggingface"},
		{"GOOGLE_API_KEY=k", "", "with GOOGLE_API_KEY, pass --model gemini"},
		{"AWS_REGION=us-east-1 CLOUDSDK_AUTH_ACCESS_TOKEN=k GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=global", "", "pass --model vertex"},
		{"AWS_BEARER_TOKEN_BEDROCK=k", "", "set AWS_REGION"},
		{"XAI_API_KEY=k GOOGLE_API_KEY=k HF_TOKEN=k ANTHROPIC_AUTH_TOKEN=k CEREBRAS_API_KEY=k AWS_REGION=x AWS_BEARER_TOKEN_BEDROCK=k", "", "selected xai"},
		{"ANTHROPIC_AUTH_TOKEN=k", "", "selected anthropic"},
		{"GOOGLE_API_KEY=k GOOGLE_GEMINI_BASE_URL=https://gw.test", "", "selected gemini"},
		{"HF_TOKEN=k", "[providers.huggingface]", "selected huggingface"},
		{"AZURE_OPENAI_API_KEY=k AWS_BEARER_TOKEN_BEDROCK=k AWS_REGION=us-east-1", "", "selected bedrock"},
		{"XAI_API_KEY=k", `providers.openai.key_command=["false"]`, "selected openai"},
		{"", `providers.openai.headers.Authorization="Bearer k"`, "selected openai"},
	} {
		settings, options := mustLoadUserSettings(t, testCase.settings, strings.Fields(testCase.env)...)
		client, err := Open(settings, "", options)
		if err != nil {
			assertContains(t, err.Error(), testCase.expected)
			assertEqual(t, "ErrNoModel for "+testCase.env, errors.Is(err, ErrNoModel), true)
			continue
		}
		assertEqual(t, testCase.env, "selected "+client.Provider().Name, testCase.expected)
	}
}

func TestGeneralPurposeVariableAppliesOnlyToChosenProvider(t *testing.T) {
	for _, model := range []string{"xai", "huggingface/m"} {
		settings, options := mustLoadUserSettings(t, "", "GANTRY_MODEL="+model, "HF_TOKEN="+testAPIKey)
		isExpected := model != "xai"
		assertEqual(t, model+": is chosen", IsProviderChosen(settings, "huggingface", options.Getenv), isExpected)
		assertEqual(t, model+": is withheld", slices.Contains(ListWithheldVariables(settings, options.Getenv), "HF_TOKEN"), isExpected)
		assertEqual(t, model+": is redacted", slices.Contains(CollectSecrets(settings, options.Getenv), testAPIKey), true)
	}
}

func TestFallbackVariableRanksBelowStoredKey(t *testing.T) {
	for _, testCase := range []struct{ provider, env, expected string }{
		{"gemini", "GOOGLE_API_KEY=k", "stored"},
		{"anthropic", "ANTHROPIC_AUTH_TOKEN=k", "stored"},
		{"anthropic", "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=https://gw.test", "ANTHROPIC_AUTH_TOKEN"},
	} {
		settings, options := mustLoadUserSettings(t, "", strings.Fields(testCase.env)...)
		settings.StoredAPIKeys = map[string]string{testCase.provider: testAPIKey}
		assertEqual(t, testCase.env, cmp.Or(FindAPIKeyVariable(settings, testCase.provider, options.Getenv), "stored"), testCase.expected)
	}
}

func TestIncompleteCloudErrorNamesVariable(t *testing.T) {
	for _, testCase := range []struct{ model, env, expected string }{
		{"azure", "AZURE_OPENAI_API_KEY=k", "set AZURE_OPENAI_ENDPOINT"},
		{"azure", "AZURE_OPENAI_RESOURCE_NAME=acme", "set AZURE_OPENAI_API_KEY"},
		{"azure", "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_ENDPOINT=acme.openai.azure.com", "AZURE_OPENAI_ENDPOINT must be a URL"},
		{"azure", "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_RESOURCE_NAME=other.test/", "AZURE_OPENAI_RESOURCE_NAME must be a resource name"},
		{"bedrock", "AWS_BEARER_TOKEN_BEDROCK=k", "set AWS_REGION, or region in [providers.bedrock]"},
		{"bedrock", "AWS_BEARER_TOKEN_BEDROCK=k AWS_REGION=other.test#", "AWS_REGION must be a region"},
		{"vertex", "GOOGLE_CLOUD_LOCATION=global", "set GOOGLE_CLOUD_PROJECT"},
		{"vertex", "GOOGLE_CLOUD_PROJECT=p", "set GOOGLE_CLOUD_LOCATION"},
		{"vertex", "GOOGLE_CLOUD_PROJECT=.. GOOGLE_CLOUD_LOCATION=global", "GOOGLE_CLOUD_PROJECT must be a project ID"},
		{"vertex", "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=global", `key_command = ["gcloud", "auth", "print-access-token"]`},
	} {
		settings, options := mustLoadUserSettings(t, "", strings.Fields(testCase.env)...)
		_, err := Open(settings, testCase.model, options)
		assertContains(t, fmt.Sprint(err), testCase.expected)
	}
}

func TestCloudAccessErrorNamesNextStep(t *testing.T) {
	settings, options := mustLoadUserSettings(t, "", "AZURE_OPENAI_API_KEY=k", "AZURE_OPENAI_RESOURCE_NAME=acme", "AWS_BEARER_TOKEN_BEDROCK=k", "AWS_REGION=us-east-1",
		"CLOUDSDK_AUTH_ACCESS_TOKEN=k", "GOOGLE_CLOUD_PROJECT=p", "GOOGLE_CLOUD_LOCATION=eu")
	for _, testCase := range []struct {
		model    string
		status   int
		expected string
	}{
		{"azure", http.StatusNotFound, "azure/DEPLOYMENT"},
		{"bedrock", http.StatusForbidden, "inference profile"},
		{"vertex", http.StatusNotFound, "region eu serves it"},
		{"vertex", http.StatusUnauthorized, "The token may have expired"},
	} {
		client := mustOpenWithHandler(t, settings, options, testCase.model, respondWithStatus(testCase.status, formatOpenAIError("refused")))
		_, err := client.Stream(t.Context(), newRequest(), func(delta Delta) { assertEqual(t, "notice", delta.Notice, "") })
		assertContains(t, fmt.Sprint(err), testCase.expected)
	}
}

func TestMiscasedProviderTableIsNotIgnored(t *testing.T) {
	settings, options := mustLoadUserSettings(t, `providers.OpenAI.base_url="https://gw.test/v1"`, "OPENAI_API_KEY=k")
	for _, model := range []string{"", "openai/gpt-4.1"} {
		_, err := Open(settings, model, options)
		assertContains(t, fmt.Sprint(err), "rename the table to [providers.openai]")
	}
	if _, err := Open(settings, "OpenAI/coder", options); err != nil {
		t.Errorf("the table's own name failed: %v", err)
	}
}
