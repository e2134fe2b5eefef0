package llm

import (
	"errors"
	"net/http"
	"slices"
	"testing"
)

// errorSample is a provider's error message and the expected classification.
type errorSample struct {
	source string // the provider, and where the wording is recorded
	status int
	text   string // the message, or the whole body if it is JSON
	kind   errorKind
	limits statedLimits
}

// Sources of errorSample. OWNER/NAME#N is a GitHub issue or pull request. A sample
// may shorten the recorded message, and fill in its placeholders.
const (
	piOverflowSource = ": @earendil-works/pi-ai 1.12.0, utils/overflow.js"
	piRetrySource    = ": @earendil-works/pi-ai 1.12.0, utils/retry.js"
	openAISDKSource  = "OpenAI: openai-go, ResponseErrorCode in responses/response.go"
	sdkRetrySource   = "OpenAI and Anthropic: the SDKs' retry rules, as in @earendil-works/pi-ai 1.12.0, utils/provider-retry.js"
	publicCodeSource = ": quoted in several public clients' tests"
	httpStatusSource = "any provider: the meaning of the HTTP status"
	unverifiedSource = ": unverified, no record was found"
)

func listOverflowSamples() []errorSample {
	newSample := func(source, text string, window int) errorSample {
		return errorSample{source, http.StatusBadRequest, text, kindContextOverflow, statedLimits{contextWindow: window}}
	}
	return []errorSample{
		newSample("Anthropic"+piOverflowSource, "prompt is too long: 213462 tokens > 200000 maximum", 200000),
		newSample("OpenAI"+piOverflowSource, "Your input exceeds the context window of this model", 0),
		newSample("OpenAI"+piOverflowSource, `{"error":{"message":"No.","code":"context_length_exceeded"}}`, 0),
		newSample("LiteLLM"+piOverflowSource, "Requested token count exceeds the model's maximum context length of 131,072 tokens", 131072),
		newSample("LiteLLM"+piOverflowSource, "litellm.ContextWindowExceededError: Context Window exceeded for given call.", 0),
		newSample("a compatible server"+piOverflowSource, "Input length (265330) exceeds model's maximum context length (262144).", 262144),
		newSample("Gemini"+piOverflowSource, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1048575),
		newSample("xAI"+piOverflowSource, "This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131072),
		newSample("Groq"+piOverflowSource, "Please reduce the length of the messages or completion", 0),
		newSample("Cerebras"+unverifiedSource, `{"message":"Please reduce the length of the messages or completion. Current length is 70000 while limit is 65536"}`, 65536),
		newSample("OpenRouter"+piOverflowSource, "Input length 140000 exceeds the maximum allowed input length of 131,040 tokens.", 131040),
		newSample("Together"+piOverflowSource, "The input (140000 tokens) is longer than the model's context length (131072 tokens).", 131072),
		newSample("Bedrock"+piOverflowSource, `{"message":"Input is too long for requested model."}`, 0),
		newSample("llama.cpp"+piOverflowSource, "the request exceeds the available context size, try increasing it", 0),
		newSample("llama.cpp"+unverifiedSource, "Context size has been exceeded.", 0),
		newSample("LM Studio"+piOverflowSource, "tokens to keep from the initial prompt is greater than the context length", 0),
		newSample("LM Studio"+publicCodeSource, `{"error":"Cannot truncate prompt with n_keep (12378) >= n_ctx (4096)"}`, 4096),
		newSample("GitHub Copilot"+piOverflowSource, "prompt token count of 140000 exceeds the limit of 128000", 128000),
		newSample("MiniMax"+piOverflowSource, "invalid params, context window exceeds limit", 0),
		newSample("Kimi"+piOverflowSource, "Your request exceeded model token limit: 262144 (requested: 270000)", 262144),
		newSample("DS4"+piOverflowSource, "Prompt has 40,000 tokens, but the configured context size is 32,768 tokens", 32768),
		newSample("Mistral"+piOverflowSource, "Prompt contains 140000 tokens, too large for model with 131072 maximum context length", 131072),
		newSample("z.ai"+piOverflowSource, `{"code":"1261","message":"Prompt too long"}`, 0),
		newSample("z.ai"+piOverflowSource, `{"code":"1261","message":"Prompt exceeds max length"}`, 0),
		newSample("z.ai"+piOverflowSource, "model_context_window_exceeded", 0),
		newSample("DashScope"+piOverflowSource, "Range of input length should be [1, 129024]", 129024),
		newSample("Ollama"+piOverflowSource, "prompt too long; exceeded max context length by 512 tokens", 0),
		newSample("vLLM"+unverifiedSource, "The decoder prompt (length 50100) is longer than the maximum model length of 50000", 0),
		newSample("Ollama"+unverifiedSource, "the input length exceeds the context length", 0),
		newSample("SGLang"+unverifiedSource, "Input length (51000 tokens) exceeds the maximum allowed length (50000 tokens)", 0),
		newSample("any provider"+piOverflowSource, "too many tokens", 0),
		newSample("any provider"+piOverflowSource, "token limit exceeded", 0),
		newSample("a gateway"+unverifiedSource, "Token limit exceeded for minimax/minimax-m2", 0),
		{"OpenRouter" + piOverflowSource, 400, "This endpoint's maximum context length is 32768 tokens. However, you requested about 40000 tokens", kindContextOverflow, statedLimits{contextWindow: 32768, totalTokens: 40000}},
		{"vLLM" + unverifiedSource, 400, "'max_tokens' is too large: 32000. This model's maximum context length is 8192 tokens and your request has 900 input tokens", kindContextOverflow, statedLimits{contextWindow: 8192, inputTokens: 900}},
		{"Hugging Face: huggingface/chat-ui#340", 422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 1512. Given: 1000 `inputs` tokens and 1024 `max_new_tokens`", kindContextOverflow, statedLimits{contextWindow: 1512, inputTokens: 1000}},
		{"Anthropic" + unverifiedSource, 400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", kindContextOverflow, statedLimits{contextWindow: 200000, inputTokens: 190000}},
		{httpStatusSource, 413, "The request has more tokens than this server accepts", kindContextOverflow, statedLimits{}},
		{"Anthropic" + piOverflowSource, 413, `{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}`, kindBodyTooLarge, statedLimits{}},
		{"OpenCode" + piOverflowSource, 400, "Upstream request failed: [invalid_request_error] decoded body exceeds 50331648 bytes", kindBodyTooLarge, statedLimits{}},
		{"GitHub Copilot" + piOverflowSource, 413, "failed to parse request", kindBodyTooLarge, statedLimits{}},
		{"Groq: ITSpecialist111/ai_automation_suggester#61", 413, formatGroqQuotaError(6000, 14810), kindTokenQuotaTooSmall, statedLimits{maxCount: 6000, totalTokens: 14810}},
		{"Groq" + unverifiedSource, 413, "Request too large for model `m` on tokens per minute (TPM)", kindTokenQuotaTooSmall, statedLimits{}},
	}
}

// listAccountLimitSamples includes messages that resemble an overflow.
func listAccountLimitSamples() []errorSample {
	newSample := func(source string, status int, text string, kind errorKind) errorSample {
		return errorSample{source: source, status: status, text: text, kind: kind}
	}
	return []errorSample{
		{"OpenRouter: can1357/oh-my-pi#9569", 402, formatInsufficientCreditError(65536, 30104), kindOutputUnaffordable, statedLimits{maxCount: 30104}},
		newSample("OpenRouter: macanderson/stella#4380", 402, "This request would exceed your available credits given your current in-flight requests.", kindThrottled),
		newSample("OpenRouter: anomalyco/opencode#12219", 402, "Prompt tokens limit exceeded: 230799 > 91442.", kindQuotaExhausted),
		newSample("OpenRouter: Gitlawb/openclaude#936", 429, "Rate limit exceeded: free-models-per-day", kindQuotaExhausted),
		newSample("OpenAI"+piRetrySource, 429, `{"error":{"message":"No.","code":"insufficient_quota"}}`, kindQuotaExhausted),
		newSample("Moonshot: MoonshotAI/kimi-code#1857", 429, `{"error":{"message":"No.","type":"exceeded_current_quota_error"}}`, kindQuotaExhausted),
		newSample("xAI: continuedev/continue#10373", 429, "Your team has reached its monthly spending limit", kindQuotaExhausted),
		newSample("Anthropic: anthropics/claude-code#4684", 400, "Your credit balance is too low", kindQuotaExhausted),
		newSample("OpenCode"+piRetrySource, 429, "Monthly usage limit reached", kindQuotaExhausted),
		newSample("a gateway"+piRetrySource, 400, "Token limit exceeded: quota exceeded", kindQuotaExhausted),
		newSample("a gateway"+unverifiedSource, 403, "Daily token limit exceeded", kindQuotaExhausted),
		newSample("a gateway"+unverifiedSource, 413, "Token quota exceeded", kindQuotaExhausted),
		newSample("Bedrock"+unverifiedSource, 429, "Too many tokens per day, please wait before trying again.", kindQuotaExhausted),
		newSample("Groq"+unverifiedSource, 413, "Request too large for model `m` on tokens per day (TPD): Limit 1000, Requested 2000", kindQuotaExhausted),
		newSample("Groq"+unverifiedSource, 429, "Rate limit reached on tokens per day (TPD): Limit 9000, Used 8000, Requested 2000. Please try again in 20s", kindThrottled),
		newSample("Bedrock"+piOverflowSource, 400, "ThrottlingException: Too many tokens, please wait before trying again.", kindThrottled),
		newSample("Cerebras: continuedev/continue#9800", 429, "Tokens per minute limit exceeded - too many tokens processed.", kindThrottled),
		newSample("Cerebras: continuedev/continue#9800", statusInStream, "Tokens per minute limit exceeded - too many tokens processed.", kindThrottled),
		newSample(openAISDKSource, statusInStream, `{"code":"rate_limit_exceeded","message":"Token limit exceeded"}`, kindThrottled),
		newSample("a gateway"+unverifiedSource, 400, "Token limit exceeded: 60000 per minute", kindThrottled),
		newSample("a gateway"+unverifiedSource, 413, "TPM limit exceeded", kindThrottled),
		newSample("a gateway"+unverifiedSource, 503, "Too many tokens in the queue", kindThrottled),
		newSample(httpStatusSource, 503, "No.", kindThrottled),
		newSample("Anthropic"+piRetrySource, statusInStream, "Overloaded", kindThrottled),
		newSample("Gemini"+piRetrySource, 500, "This model is currently experiencing high demand", kindThrottled),
	}
}

func listOtherErrorSamples() []errorSample {
	newSample := func(source, text string, kind errorKind, limit int) errorSample {
		return errorSample{source, http.StatusBadRequest, text, kind, statedLimits{maxCount: limit}}
	}
	return []errorSample{
		newSample("OpenCode: anomalyco/opencode#47721", "request contains 52 images, exceeding the maximum of 50 allowed per request", kindTooManyImages, 50),
		newSample("Anthropic: anthropics/claude-code#24541", "too many images and documents: 120 + 0 > 100", kindTooManyImages, 100),
		newSample("Anthropic: anthropics/claude-code#3397", "Too much media: 0 document pages + 103 images > 100", kindTooManyImages, 100),
		newSample("vLLM: vllm-project/vllm#17092", "At most 5 image(s) may be provided in one request.", kindTooManyImages, 5),
		newSample("LiteLLM: AgnesAI-Labs/AgnesCode#50", "Image count 5 exceeds limit 4 per request.", kindTooManyImages, 4),
		newSample("GitHub Copilot: microsoft/vscode#306919", "Too many images in request: 11 images provided, but the model supports a maximum of 10 images.", kindTooManyImages, 10),
		newSample("a gateway: QuantumNous/new-api#1233", "too many images in the message, max allowed is 16", kindTooManyImages, 16),
		newSample("Groq"+unverifiedSource, "Too many images provided. This model supports up to 5 images", kindTooManyImages, 5),
		newSample("a gateway"+unverifiedSource, "This model does not support more than 3 images", kindTooManyImages, 3),
		newSample("a gateway"+unverifiedSource, "You sent 4 images, but the limit is 3", kindTooManyImages, 3),
		newSample("a gateway"+unverifiedSource, "Only one image per request is allowed", kindTooManyImages, 0),
		newSample("Anthropic"+unverifiedSource, "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels", kindTooManyImages, 0),

		newSample("Anthropic"+publicCodeSource, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022", kindOutputLimitTooHigh, 8192),
		newSample("Groq: Alishahryar1/free-claude-code#955", "max_completion_tokens must be less than or equal to 40960, the maximum value for max_completion_tokens is less than the context_window for this model", kindOutputLimitTooHigh, 40960),
		newSample("Groq"+unverifiedSource, "Request too large for model `m` on output tokens per minute (OTPM): Limit 1000, Requested 32000", kindOutputLimitTooHigh, 1000),
		newSample("OpenAI"+publicCodeSource, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens", kindOutputLimitTooHigh, 16384),
		newSample("Ollama: DaviRain-Su/hyper-grok-build#44", "max_tokens (384000) exceeds model's maximum output tokens (65536) for model m", kindOutputLimitTooHigh, 65536),
		newSample("DeepSeek: deepseek-ai/DeepSeek-V3#69", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", kindOutputLimitTooHigh, 8192),
		newSample("a compatible server"+unverifiedSource, "max_tokens must be between 0 and 16384", kindOutputLimitTooHigh, 0),

		newSample("Gemini"+unverifiedSource, "API key not valid. Please pass a valid API key.", kindInvalidAPIKey, 0),
		newSample("Mistral: avante-corp/avante.nvim#2695", "Unexpected role 'user' after role 'tool'", kindRoleOrder, 0),
		newSample("Groq: groq/groq-typescript#28", `{"error":{"message":"Failed to call a function.","code":"tool_use_failed"}}`, kindMalformedCall, 0),
		newSample("OpenAI: Wei-Shaw/sub2api#3138", `{"error":{"message":"No.","code":"invalid_encrypted_content"}}`, kindInvalidReasoning, 0),
		newSample("OpenAI: continuedev/continue#8933", "Item 'rs_1' of type 'reasoning' was provided without its required following item.", kindInvalidReasoning, 0),
		newSample("Gemini: intrafind/ihub-apps#2240", "Function call is missing a thought_signature", kindInvalidReasoning, 0),
		newSample("Anthropic"+publicCodeSource, "messages.1.content.0: Invalid `signature` in `thinking` block.", kindInvalidReasoning, 0),
		newSample("Anthropic"+publicCodeSource, modifiedThinkingError, kindInvalidReasoning, 0),
		newSample("DeepSeek: anomalyco/opencode#24722", missingReasoningError, kindReasoningTextRequired, 0),
		newSample("Groq: janhq/jan#8136", unsupportedReasoningError, kindReasoningTextUnsupported, 0),
		newSample("Anthropic"+publicCodeSource, betweenToolsError, kindBetweenToolsRequired, 0),
		newSample("Anthropic: Yeachan-Heo/gajae-code#1542", disabledThinkingError, kindReasoningMandatory, 0),
		newSample("OpenRouter"+publicCodeSource, mandatoryReasoningError, kindReasoningMandatory, 0),
		newSample("Anthropic"+unverifiedSource, "Could not process image", kindInvalidImage, 0),
		newSample("llama.cpp"+unverifiedSource, "image input is not supported", kindImagesUnsupported, 0),
		newSample("DeepSeek"+unverifiedSource, "unknown variant `image_url`, expected `text`", kindImagesUnsupported, 0),
		newSample("Ollama"+unverifiedSource, "registry.ollama.ai/library/m does not support tools", kindToolsUnsupported, 0),
		newSample("a compatible server"+unverifiedSource, "Unrecognized request argument supplied: tools", kindToolsUnsupported, 0),
		newSample("OpenRouter"+unverifiedSource, "m is not a valid model ID", kindUnknownModel, 0),
		newSample("Azure"+unverifiedSource, `{"error":{"message":"The response was filtered","code":"content_filter"}}`, kindContentFiltered, 0),
		newSample("Anthropic: UKGovernmentBEIS/inspect_ai#3851", "cache_control: Extra inputs are not permitted", kindRejected, 0),

		{source: openAISDKSource, text: `{"code":"image_too_small","message":"No."}`, kind: kindInvalidImage},
		{source: openAISDKSource, text: `{"code":"misalignment_policy_violation","message":"No."}`, kind: kindContentFiltered},
		{source: "OpenAI" + unverifiedSource, text: `{"code":"future_policy","message":"No."}`, kind: kindContentFiltered},
		{source: "OpenAI" + unverifiedSource, text: `{"code":"moderation_blocked","message":"No."}`, kind: kindContentFiltered},
		{source: "a gateway" + unverifiedSource, text: "context deadline exceeded while reading the context window", kind: kindTransient},
		{source: httpStatusSource, status: 529, text: "Too many tokens", kind: kindThrottled},
		{source: openAISDKSource, text: `{"code":"data_residency_mismatch","message":"No."}`, kind: kindRejected},
		{source: openAISDKSource, text: `{"code":"server_error","message":"No."}`, kind: kindTransient},
		{source: sdkRetrySource, status: 409, text: "No.", kind: kindTransient},
		{source: httpStatusSource, status: 401, text: "No.", kind: kindInvalidAPIKey},
		{source: httpStatusSource, status: 403, text: "The key is disabled", kind: kindInvalidAPIKey},
		{source: httpStatusSource, status: 404, text: "No.", kind: kindUnknownModel},
	}
}

func (s errorSample) formatBody() string {
	if isJSONObject(s.text) {
		return s.text
	}
	return formatOpenAIError(s.text)
}

func TestEveryErrorPatternClassifiesItsSample(t *testing.T) {
	patterns := listErrorPatterns()
	usedIndexes := map[int]bool{}
	for _, sample := range slices.Concat(listOverflowSamples(), listAccountLimitSamples(), listOtherErrorSamples()) {
		requestErr := parseErrorResponse(sample.status, nil, []byte(sample.formatBody()))
		if requestErr.kind != sample.kind || requestErr.limits != sample.limits {
			t.Errorf("%q (%s) has kind %d and limits %+v, expected %d and %+v", sample.text, sample.source, requestErr.kind, requestErr.limits, sample.kind, sample.limits)
		}
		usedIndexes[slices.IndexFunc(patterns, requestErr.matchesPattern)] = true
	}
	for index, pattern := range patterns {
		if !usedIndexes[index] {
			t.Errorf("pattern %+v has no sample", pattern)
		}
	}
}

func TestEveryOverflowWordingRequestsCompaction(t *testing.T) {
	for _, sample := range listOverflowSamples() {
		for _, handler := range []http.HandlerFunc{respondWithStatus(sample.status, sample.formatBody()), respondWithStatus(sample.status, "["+sample.formatBody()+"]")} {
			fixture := newClientFixture(t, "m", handler)
			if _, err := fixture.sendRequest(newRequest()); !errors.Is(err, ErrContextOverflow) {
				t.Errorf("%q (%s) returned %v, expected ErrContextOverflow", sample.text, sample.source, err)
			}
			assertEqual(t, "context window after "+sample.text, fixture.Info().ContextWindow, sample.limits.contextWindow)
		}
	}
}

func TestAccountLimitsAreNeverOverflows(t *testing.T) {
	client := newClientFixture(t, "m").provider
	assertNotOverflow := func(status int, body string) {
		t.Helper()
		if requestErr := parseErrorResponse(status, nil, []byte(body)); errors.Is(client.convertToUserError(requestErr), ErrContextOverflow) || requestErr.limits.contextWindow > 0 {
			t.Errorf("status %d with %s is classified as an overflow", status, body)
		}
	}
	for _, sample := range listAccountLimitSamples() {
		for _, status := range []int{sample.status, statusInStream, http.StatusBadRequest, http.StatusInternalServerError} { // gateways change the status
			assertNotOverflow(status, sample.formatBody())
		}
	}
	for _, sample := range listOverflowSamples() {
		assertNotOverflow(http.StatusPaymentRequired, sample.formatBody())
		if sample.kind != kindTokenQuotaTooSmall {
			assertNotOverflow(http.StatusTooManyRequests, sample.formatBody())
			assertNotOverflow(http.StatusBadRequest, formatOpenAIError("Rate limit reached: "+sample.text))
		}
	}
}
