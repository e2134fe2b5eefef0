package llm

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// errorPattern is one rule for classifying a provider's error. All of its
// nonzero conditions must hold. The regular expressions apply to searchText.
type errorPattern struct {
	kind        errorKind
	statusCodes []int
	// textExpression may capture numbers in groups named after the fields of statedLimits.
	textExpression     string
	requiredExpression string // a second expression that must match
	excludedExpression string // an expression that must not match
}

// statedLimits contains the numbers in an error message. Zero means not stated.
type statedLimits struct {
	contextWindow int // the model's context window
	maxCount      int // the maximum of output tokens, quota tokens or images, depending on the error's kind
	inputTokens   int // the request's input tokens
	totalTokens   int // the request's input tokens plus its output limit
}

const (
	// statusInStream is the status of an error event that has no status code.
	statusInStream = 0
	// statusOverloaded is Anthropic's nonstandard HTTP status for an overload.
	statusOverloaded = 529
	// statusServerError matches every 5xx status in errorPattern.statusCodes.
	statusServerError = -1

	unsupportedPattern = `unsupported|not support|n't support|unknown|unrecognized|extra_forbidden|not permitted|not allowed`
)

// listErrorPatterns returns the rules in order of precedence. Quotas and rate
// limits precede overflows, because their messages also mention token limits.
// error_patterns_test.go has a sample message and its source for each rule.
func listErrorPatterns() []errorPattern {
	const accountLimitPattern = `quota|billing|credit|budget|balance|\bplan\b|hourly|daily|weekly|monthly|per (second|hour|week|month)|\bwait\b|again later`
	const (
		tokenExcessPattern = `too many (input )?tokens|token limit exceeded`
		excessPattern      = `exceed|too (long|large|big)|(longer|larger|greater) than|overflow`
	)
	invalidRequestStatuses := []int{http.StatusBadRequest, http.StatusUnprocessableEntity, statusInStream}
	return []errorPattern{
		{kind: kindThrottled, textExpression: `in_flight_budget_exhausted|current in-flight requests`},
		{kind: kindOutputUnaffordable, textExpression: `can only afford (?P<limit>[\d,]+)`},
		{kind: kindQuotaExhausted, statusCodes: []int{http.StatusPaymentRequired}},
		{kind: kindQuotaExhausted, textExpression: `insufficient_quota|credit_balance_exhausted|spend_limit_`},
		{kind: kindQuotaExhausted, textExpression: `exceeded_current_quota_error`},
		{kind: kindQuotaExhausted, textExpression: `spending limit`},
		{kind: kindQuotaExhausted, textExpression: `credit balance is too low`},
		{kind: kindQuotaExhausted, textExpression: `usagelimiterror|monthly usage limit|out of budget`},
		{kind: kindQuotaExhausted, textExpression: `perday|per-day`},
		{kind: kindQuotaExhausted, textExpression: `per day`, excludedExpression: `try again in`},

		// One request exceeds the per-minute quota, so waiting cannot help.
		{kind: kindOutputLimitTooHigh, textExpression: `request too large.* output tokens per min.*limit (?P<limit>[\d,]+)`},
		{kind: kindTokenQuotaTooSmall, textExpression: `request too large.*limit:? (?P<limit>[\d,]+) requested:? (?P<total>[\d,]+)`},
		{kind: kindTokenQuotaTooSmall, textExpression: `request too large.*tokens per min`},

		{kind: kindThrottled, statusCodes: []int{http.StatusTooManyRequests}},
		{kind: kindThrottled, textExpression: `(^|[^a-z])rate[ _-]?limit|too many requests|tokens per min`},
		{kind: kindThrottled, textExpression: `throttling|too many tokens, please wait`},
		{kind: kindThrottled, textExpression: tokenExcessPattern + `|tokens? limit|limit exceeded`, requiredExpression: `minute|/min\b|\b[io]?tpm\b|overloaded|concurren|queue|in.flight`},
		{kind: kindThrottled, statusCodes: []int{http.StatusServiceUnavailable, statusOverloaded}, textExpression: tokenExcessPattern},

		{kind: kindTooManyImages, textExpression: `images, exceeding the maximum of (?P<limit>\d+)`},
		{kind: kindTooManyImages, textExpression: `(too many images|too much media).* > (?P<limit>\d+)`},
		{kind: kindTooManyImages, textExpression: `at most (?P<limit>\d+) image`},
		{kind: kindTooManyImages, textExpression: `image count \d+ exceeds limit (?P<limit>\d+)`},
		{kind: kindTooManyImages, textExpression: `(too many images|number of images).*(maximum of|up to|allowed is|allowed of) (?P<limit>\d+)`},
		{kind: kindTooManyImages, textExpression: `(maximum of|up to|more than|limit of) (?P<limit>\d+) images?\b`, excludedExpression: `token`},
		{kind: kindTooManyImages, textExpression: `\d+ images\b.*(limit|maximum|max)( allowed)?( is| of|:) (?P<limit>\d+)`, excludedExpression: `token`},
		{kind: kindTooManyImages, textExpression: `too many images|number of images|many-image request`},
		{kind: kindTooManyImages, textExpression: `images? per (request|prompt|message)|(more than|only( supports)?) (one|1) image|image (count )?limit`, excludedExpression: `token`},

		{kind: kindOutputLimitTooHigh, textExpression: `> (?P<limit>\d+), which is the maximum allowed number of output tokens`},
		{kind: kindOutputLimitTooHigh, textExpression: `max_\w*tokens\W+must be less than or equal to \W?(?P<limit>\d+)`},
		{kind: kindOutputLimitTooHigh, textExpression: `supports at most (?P<limit>\d+) completion tokens`},
		{kind: kindOutputLimitTooHigh, textExpression: `maximum output tokens \((?P<limit>\d+)\)`},
		{kind: kindOutputLimitTooHigh, textExpression: `range of max_tokens (is|should be) \[1, (?P<limit>\d+)\]`},

		// These messages add the output limit to the input, so a lower limit may fit.
		{kind: kindContextOverflow, textExpression: `maximum context length is (?P<window>[\d,]+) tokens\. however, you requested (about )?(?P<total>[\d,]+) tokens`},
		{kind: kindContextOverflow, textExpression: `maximum context length is (?P<window>[\d,]+) tokens and your request has (?P<input>[\d,]+) input tokens`},
		{kind: kindContextOverflow, textExpression: `max_new_tokens\W+must be <= (?P<window>\d+)\. given: (?P<input>\d+)`},
		{kind: kindContextOverflow, textExpression: `exceed context limit(: (?P<input>\d+) \+ \d+ > (?P<window>\d+))?`},

		{kind: kindContextOverflow, textExpression: `too large for model with (?P<window>[\d,]+)`},
		{kind: kindContextOverflow, textExpression: `maximum (context|prompt) length( is | of | \()?(?P<window>[\d,]*)`},
		{kind: kindContextOverflow, textExpression: `prompt (is )?too long(: \d+ tokens > (?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `prompt exceeds max length`},
		{kind: kindContextOverflow, textExpression: `input is too long`},
		{kind: kindContextOverflow, textExpression: `exceeds the context window`},
		{kind: kindContextOverflow, textExpression: `context[ _]?window[ _]?exceed`},
		{kind: kindContextOverflow, textExpression: `input token count.*exceeds the maximum( number of tokens allowed \((?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `prompt token count of [\d,]+ exceeds the limit of (?P<window>[\d,]+)`},
		{kind: kindContextOverflow, textExpression: `maximum allowed input length( of (?P<window>[\d,]+) tokens)?`},
		{kind: kindContextOverflow, textExpression: `than the (model'?s )?context length( \((?P<window>\d+) tokens)?`},
		{kind: kindContextOverflow, textExpression: `exceeded model token limit(: (?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `reduce the length of the messages(.*while limit is (?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `(exceeds the available|but the configured) context size( \(| is )?(?P<window>[\d,]*)`},
		{kind: kindContextOverflow, textExpression: `context size has been exceeded`},
		{kind: kindContextOverflow, textExpression: `cannot truncate prompt with n_keep(.*n_ctx \((?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `range of input length should be( \[1, (?P<window>\d+))?`},
		{kind: kindContextOverflow, textExpression: `context[_ ]length[_ ]exceeded`},
		{kind: kindContextOverflow, textExpression: tokenExcessPattern + `|request too large.*token`, excludedExpression: accountLimitPattern},
		{kind: kindOutputLimitTooHigh, statusCodes: []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, textExpression: `max_\w*tokens`,
			requiredExpression: `too (large|high)|exceed|less than|<=|between|at most|range`, excludedExpression: accountLimitPattern},
		// These two rules cover unlisted wordings. OpenRouter's "prompt tokens limit" refers to credit.
		{kind: kindContextOverflow, statusCodes: invalidRequestStatuses, textExpression: `context[ _](length|window|size|limit)|model[ _]len`, requiredExpression: excessPattern, excludedExpression: accountLimitPattern + `|deadline`},
		{kind: kindContextOverflow, statusCodes: invalidRequestStatuses, textExpression: `\b(input|prompt|conversation)\b[^.]{0,40}(` + excessPattern + `)`, requiredExpression: `\btokens\b`, excludedExpression: accountLimitPattern + `|tokens limit`},

		{kind: kindQuotaExhausted, statusCodes: []int{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge}, textExpression: `(quota|budget).{0,20}exceeded|exceeded.{0,30}quota|(daily|monthly) token limit`},
		{kind: kindBodyTooLarge, textExpression: `\brequest_too_large\b|request too large|decoded body exceeds \d+ bytes`, excludedExpression: `token`},
		{kind: kindBodyTooLarge, statusCodes: []int{http.StatusRequestEntityTooLarge}, excludedExpression: `token`},
		{kind: kindContextOverflow, statusCodes: []int{http.StatusRequestEntityTooLarge}, excludedExpression: accountLimitPattern},

		{kind: kindInvalidAPIKey, statusCodes: []int{http.StatusUnauthorized}},
		{kind: kindInvalidAPIKey, textExpression: `api key not valid|valid api key|incorrect api key|invalid_api_key|authentication_error`},
		{kind: kindRoleOrder, textExpression: `roles must alternate|role 'user' after role 'tool'`},
		{kind: kindMalformedCall, textExpression: `tool_use_failed|error parsing tool call|failed to parse tool call`},

		{kind: kindInvalidReasoning, textExpression: `invalid_encrypted_content`},
		{kind: kindInvalidReasoning, textExpression: `thought[ _]signature`},
		{kind: kindInvalidReasoning, textExpression: `thinking`, requiredExpression: `signature|cannot be modified`},
		{kind: kindInvalidReasoning, textExpression: `required following item|required 'reasoning' item|items are not persisted`},
		{kind: kindReasoningTextRequired, textExpression: `reasoning_content`, requiredExpression: `missing|must be passed back`},
		{kind: kindReasoningTextUnsupported, textExpression: `messages\W+\d.*\breasoning(_content|_text)?\b`, requiredExpression: unsupportedPattern},
		{kind: kindBetweenToolsRequired, textExpression: `between_tools`},
		{kind: kindReasoningMandatory, textExpression: `reasoning is mandatory`},
		{kind: kindReasoningMandatory, textExpression: `thinking\.type\.disabled\W+is not supported|only type=enabled`},

		{kind: kindInvalidImage, textExpression: `could not process image|image exceeds|image dimensions|valid image`},
		{kind: kindInvalidImage, textExpression: `invalid_(base64_)?image|image_(file_)?too_|image_parse_error|image_content_policy|unsupported_image_media_type|empty_image_file`},
		{kind: kindContentFiltered, textExpression: `(bio|cyber)_policy|policy_violation|content_filter|violating our usage policy`},
		{kind: kindContentFiltered, statusCodes: []int{statusInStream}, textExpression: `\w_policy\b|moderation_blocked`},
		{kind: kindImagesUnsupported, textExpression: `support image|image input|image_url is only|not a multimodal|content must be a string`},
		{kind: kindImagesUnsupported, textExpression: `image`, requiredExpression: unsupportedPattern},
		{kind: kindToolsUnsupported, textExpression: `support tool|support function|--jinja|--enable-auto-tool-choice|no endpoints.*tool_choice`},
		{kind: kindToolsUnsupported, textExpression: `tools|tool use|tool calling|function calling`, requiredExpression: unsupportedPattern, excludedExpression: `tools[\[.]`},
		{kind: kindUnknownModel, statusCodes: []int{http.StatusNotFound}},
		{kind: kindUnknownModel, textExpression: `model_not_found|not a valid model|model not exist|invalid model|model not found|model identifier is invalid`},

		{kind: kindThrottled, statusCodes: []int{http.StatusServiceUnavailable, statusOverloaded}},
		{kind: kindThrottled, statusCodes: []int{statusInStream, statusServerError}, textExpression: `overloaded|(over|at) capacity|high demand|resource_?exhausted|throttl`},
		{kind: kindTransient, statusCodes: []int{http.StatusRequestTimeout, http.StatusConflict, statusServerError}},
		{kind: kindTransient, statusCodes: []int{statusInStream}, excludedExpression: `invalid_request|invalid_prompt|data_residency_mismatch`},
		{kind: kindInvalidAPIKey, statusCodes: []int{http.StatusForbidden}, textExpression: `key`},
	}
}

// getErrorExpressions maps each expression of listErrorPatterns to its compiled form.
var getErrorExpressions = sync.OnceValue(func() map[string]*regexp.Regexp {
	expressions := map[string]*regexp.Regexp{}
	for _, pattern := range listErrorPatterns() {
		for _, text := range []string{pattern.textExpression, pattern.requiredExpression, pattern.excludedExpression} {
			expressions[text] = regexp.MustCompile("(?s)" + text)
		}
	}
	return expressions
})

func (e *requestError) matchesPattern(pattern errorPattern) bool {
	expressions := getErrorExpressions()
	hasStatus := pattern.statusCodes == nil || slices.Contains(pattern.statusCodes, e.status) ||
		e.status >= http.StatusInternalServerError && slices.Contains(pattern.statusCodes, statusServerError)
	return hasStatus && expressions[pattern.textExpression].MatchString(e.searchText) && expressions[pattern.requiredExpression].MatchString(e.searchText) &&
		(pattern.excludedExpression == "" || !expressions[pattern.excludedExpression].MatchString(e.searchText))
}

// classifyError returns the kind of the first pattern that matches e, and the
// numbers that the pattern captures.
func (e *requestError) classifyError() (errorKind, statedLimits) {
	patterns := listErrorPatterns()
	index := slices.IndexFunc(patterns, e.matchesPattern)
	if index < 0 {
		return kindRejected, statedLimits{}
	}
	expression := getErrorExpressions()[patterns[index].textExpression]
	groups := expression.FindStringSubmatch(e.searchText)
	parseGroup := func(name string) int {
		groupIndex := expression.SubexpIndex(name)
		if groupIndex < 0 {
			return 0
		}
		groupValue, err := strconv.ParseInt(strings.ReplaceAll(groups[groupIndex], ",", ""), 10, 32)
		if err != nil {
			return 0
		}
		return int(groupValue)
	}
	limits := statedLimits{contextWindow: parseGroup("window"), maxCount: parseGroup("limit"), inputTokens: parseGroup("input"), totalTokens: parseGroup("total")}
	const minContextWindow = 256 // a smaller number comes from an abbreviation, such as the 128 of 128k
	if limits.contextWindow < minContextWindow {
		limits.contextWindow = 0
	}
	return patterns[index].kind, limits
}
