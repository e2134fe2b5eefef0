package llm

const geminiBaseURL = "https://generativelanguage.googleapis.com/v1beta/openai"

// listBuiltInProviders returns the presets, in order of precedence for selecting a default model.
func listBuiltInProviders() []Provider {
	const completionLimitField = "max_completion_tokens"
	newHostedProvider := func(name, label, apiKeyEnv, baseURL, model, api string, quirks providerQuirks) Provider {
		return Provider{Name: name, Label: label, APIKeyEnv: apiKeyEnv, BaseURL: baseURL, DefaultModel: model, RequiresAPIKey: true, api: api, providerQuirks: quirks}
	}
	newLocalProvider := func(name, label, apiKeyEnv, baseURL string, quirks providerQuirks) Provider {
		quirks.isSelfHosted = true
		return Provider{Name: name, Label: label, APIKeyEnv: apiKeyEnv, BaseURL: baseURL, IsLocal: true, providerQuirks: quirks}
	}
	providers := []Provider{
		newHostedProvider("openrouter", "OpenRouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5.5", "",
			providerQuirks{outputLimitField: completionLimitField, defaultOutputLimit: 32000, acceptsOpenRouterFields: true, keyCheckPath: "key"}),
		newHostedProvider("anthropic", "Anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", "claude-sonnet-5-5", "messages",
			providerQuirks{listPath: "models?limit=1000"}),
		newHostedProvider("openai", "OpenAI", "OPENAI_API_KEY", "https://api.openai.com/v1", "gpt-6.1-sol", "responses",
			providerQuirks{outputLimitField: completionLimitField}),
		newHostedProvider("gemini", "Google Gemini", "GEMINI_API_KEY", geminiBaseURL, "gemini-3.8-flash", "",
			providerQuirks{requiresThoughtSignature: true, requiresSimpleSchemas: true, completionExcludesReasoning: true}),
		newHostedProvider("deepseek", "DeepSeek", "DEEPSEEK_API_KEY", "https://api.deepseek.com/v1", "deepseek-v4-pro", "",
			providerQuirks{defaultOutputLimit: 64000, requiredReasoningField: "reasoning_content", disableReasoningField: "thinking", disableReasoningJSON: `{"type":"disabled"}`}),
		newHostedProvider("moonshot", "Moonshot", "MOONSHOT_API_KEY", "https://api.moonshot.ai/v1", "kimi-k3", "",
			providerQuirks{outputLimitField: completionLimitField, defaultOutputLimit: 32000, requiredReasoningField: "reasoning_content", requiresSimpleSchemas: true,
				disableReasoningField: "thinking", disableReasoningJSON: `{"type":"disabled"}`}),
		newHostedProvider("groq", "Groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b", "",
			providerQuirks{outputLimitField: completionLimitField, defaultOutputLimit: 32000}),
		newHostedProvider("mistral", "Mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1", "mistral-medium-latest", "",
			providerQuirks{rejectsStreamOptions: true, sendsReasoningAsContent: true, requiresShortCallIDs: true, requiresReplyAfterResults: true,
				cacheKeyField: "prompt_cache_key", cacheKeyHeader: "x-affinity"}),
		newHostedProvider("xai", "xAI", "XAI_API_KEY", "https://api.x.ai/v1", "grok-4.7", "",
			providerQuirks{listPath: "language-models", cacheKeyHeader: "x-grok-conv-id", completionExcludesReasoning: true}),
		newHostedProvider("cerebras", "Cerebras", "CEREBRAS_API_KEY", "https://api.cerebras.ai/v1", "gpt-oss-120b", "",
			providerQuirks{outputLimitField: completionLimitField, defaultOutputLimit: 16384, requiresSimpleSchemas: true}),
		newHostedProvider("together", "Together AI", "TOGETHER_API_KEY", "https://api.together.ai/v1", "moonshotai/Kimi-K3", "",
			providerQuirks{defaultOutputLimit: 32000, disableReasoningField: "reasoning", disableReasoningJSON: `{"enabled":false}`}),
		newHostedProvider("fireworks", "Fireworks AI", "FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1", "accounts/fireworks/models/glm-5p3", "",
			providerQuirks{defaultOutputLimit: 32000, cacheKeyHeader: "x-session-affinity"}),
		newHostedProvider("huggingface", "Hugging Face", "HF_TOKEN", "https://router.huggingface.co/v1", "moonshotai/Kimi-K3", "",
			providerQuirks{defaultOutputLimit: 32000}),
		// routeModel sets the base URL and the API of a cloud.
		newHostedProvider("azure", "Azure OpenAI", "AZURE_OPENAI_API_KEY", "", "gpt-6.1-sol", "", providerQuirks{}),
		newHostedProvider("bedrock", "Amazon Bedrock", "AWS_BEARER_TOKEN_BEDROCK", "", "global.anthropic.claude-sonnet-5-5", "", providerQuirks{}),
		newHostedProvider("vertex", "Google Vertex AI", "CLOUDSDK_AUTH_ACCESS_TOKEN", "", "gemini-3.8-flash", "", providerQuirks{}),
		newLocalProvider("ollama", "Ollama", "", "http://localhost:11434/v1", providerQuirks{truncatesPrompt: true, requiresSimpleSchemas: true}),
		newLocalProvider("llamacpp", "llama.cpp", "LLAMA_API_KEY", "http://127.0.0.1:9931/v1", providerQuirks{alternateURL: "http://127.0.0.1:8080/v1"}),
		newLocalProvider("vllm", "vLLM", "VLLM_API_KEY", "http://localhost:8000/v1", providerQuirks{}),
		newLocalProvider("lmstudio", "LM Studio", "LM_API_TOKEN", "http://localhost:1234/v1", providerQuirks{}),
	}
	for i := range providers {
		providers[i].sdkVariables = getSDKVariables(providers[i].Name)
	}
	return providers
}

// sdkVariables names the environment variables that a vendor's SDK reads, besides
// Provider.APIKeyEnv and the base URL.
type sdkVariables struct {
	// fallbackKeyVariables supply the API key if APIKeyEnv is unset and no key is stored.
	fallbackKeyVariables []string
	// tokenVariable is the element of fallbackKeyVariables that contains a bearer token.
	tokenVariable string
	// customHeadersVariable contains one "Name: value" header on each line.
	customHeadersVariable string
	// variablesByHeader maps a header name to the variable that supplies its value.
	variablesByHeader map[string]string
}

func getSDKVariables(provider string) sdkVariables {
	switch provider {
	case "anthropic":
		return sdkVariables{fallbackKeyVariables: []string{"ANTHROPIC_AUTH_TOKEN"}, tokenVariable: "ANTHROPIC_AUTH_TOKEN", customHeadersVariable: "ANTHROPIC_CUSTOM_HEADERS"}
	case "openai":
		return sdkVariables{customHeadersVariable: "OPENAI_CUSTOM_HEADERS", variablesByHeader: map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}}
	case "openrouter":
		return sdkVariables{variablesByHeader: map[string]string{"HTTP-Referer": "OPENROUTER_HTTP_REFERER", "X-OpenRouter-Title": "OPENROUTER_APP_TITLE", "X-OpenRouter-Categories": "OPENROUTER_APP_CATEGORIES"}}
	case "gemini":
		return sdkVariables{fallbackKeyVariables: []string{"GOOGLE_API_KEY"}}
	case "groq":
		return sdkVariables{customHeadersVariable: "GROQ_CUSTOM_HEADERS"}
	case "cerebras":
		return sdkVariables{customHeadersVariable: "CEREBRAS_CUSTOM_HEADERS"}
	case "together":
		return sdkVariables{customHeadersVariable: "TOGETHER_CUSTOM_HEADERS"}
	case "fireworks":
		return sdkVariables{customHeadersVariable: "FIREWORKS_CUSTOM_HEADERS"}
	case "huggingface":
		return sdkVariables{fallbackKeyVariables: []string{"HUGGING_FACE_HUB_TOKEN"}}
	case "azure":
		return sdkVariables{fallbackKeyVariables: []string{"AZURE_OPENAI_AD_TOKEN", foundryKeyVariable}, tokenVariable: "AZURE_OPENAI_AD_TOKEN"}
	case "vertex":
		return sdkVariables{fallbackKeyVariables: []string{"GOOGLE_OAUTH_ACCESS_TOKEN"}}
	}
	return sdkVariables{}
}

// isGeneralPurposeVariable reports whether users set name for services other than
// model inference. Such a variable does not show that the user chose its provider.
func isGeneralPurposeVariable(name string) bool {
	switch name {
	case "GOOGLE_API_KEY", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN":
		return true
	}
	return false
}

// isSecondaryProvider reports whether name is a preset that a user's settings may already
// define as a custom provider. With a base_url it needs no API key, and it ranks below
// the other presets for selecting a default model.
func isSecondaryProvider(name string) bool {
	switch name {
	case "cerebras", "together", "fireworks", "huggingface", "azure", "bedrock", "vertex":
		return true
	}
	return false
}
