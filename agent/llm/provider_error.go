package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"gantry/tools/textfmt"
)

// ProviderError describes a failed request. It never contains an API key.
type ProviderError struct {
	Cause           string // the provider's label and error message
	Hint            string // the suggested next step
	IsInvalidAPIKey bool
	// IsUnreachable indicates a connection error, timeout, 5xx or rate limit.
	IsUnreachable bool
	// HasSpecificHint is true if Hint was written for this particular failure, and
	// is not the default hint of its error kind.
	HasSpecificHint bool
}

func (e *ProviderError) Error() string { return e.Cause + ". " + e.Hint }

// sanitizeMessage redacts API keys, joins the lines and truncates text.
func (c *providerClient) sanitizeMessage(text string) string {
	const maxLength = 600
	text = strings.Join(strings.Fields(c.redactor.Replace(text)), " ")
	return strings.TrimSuffix(textfmt.TruncateWithEllipsis(text, maxLength), ".")
}

// describeError returns the provider label, error message and HTTP status.
func (c *providerClient) describeError(requestErr *requestError) string {
	text := c.Label + ": " + c.sanitizeMessage(cmp.Or(requestErr.message, http.StatusText(requestErr.status), "error response has no message"))
	if requestErr.status != 0 {
		text += fmt.Sprintf(" (HTTP %d)", requestErr.status)
	}
	return text
}

// convertToUserError returns a *ProviderError or a wrapped ErrContextOverflow.
func (c *providerClient) convertToUserError(err error) error {
	requestErr := convertToRequestError(err)
	if slices.Contains([]errorKind{kindContextOverflow, kindBodyTooLarge, kindTokenQuotaTooSmall}, requestErr.kind) {
		return fmt.Errorf("%w: %s", ErrContextOverflow, c.describeError(requestErr))
	}
	return &ProviderError{
		Cause: c.describeError(requestErr), Hint: c.getHint(requestErr), IsInvalidAPIKey: requestErr.kind == kindInvalidAPIKey,
		IsUnreachable:   slices.Contains([]errorKind{kindUnreachable, kindTransient, kindThrottled, kindIdleTimeout}, requestErr.kind),
		HasSpecificHint: requestErr.hint != "",
	}
}

func (c *providerClient) getHint(requestErr *requestError) string {
	switch kind := requestErr.kind; {
	case requestErr.hint != "":
		return requestErr.hint
	case kind == kindInvalidAPIKey && c.APIKeyEnv == "":
		return "Set key_env of [providers." + c.Name + "] to the environment variable that contains its API key."
	case kind == kindUnreachable && c.IsLocal:
		return "Start the server, or correct " + c.describeBaseURLSetting() + "."
	case kind == kindWrongEndpoint && c.GatewayVariable != "":
		return "Check " + c.GatewayVariable + "."
	case kind == kindTransient, kind == kindThrottled, kind == kindIdleTimeout:
		return "Try again later, or choose another model."
	}
	hints := map[errorKind]string{
		kindInvalidAPIKey:      "Set " + c.APIKeyEnv + " to a valid API key.",
		kindQuotaExhausted:     "Check the account's credit and limits, or choose another model.",
		kindOutputUnaffordable: "Add credit, or set a lower max_output for this model in config.toml.",
		kindOutputLimitTooHigh: "Set a lower max_output for this model in config.toml.",
		kindUnknownModel:       "Run `gantry models` to list the models, and check " + c.describeBaseURLSetting() + " if you set it.",
		kindUnreachable:        "Check the network and " + c.describeBaseURLSetting() + ".",
		kindWrongEndpoint:      "Check " + c.describeBaseURLSetting() + ", which usually ends in /v1.",
		kindToolsUnsupported:   "Use --tool-protocol react, or choose another model.",
		kindMalformedCall:      "Try again, use another --tool-protocol, or choose a stronger model.",
		kindContentFiltered:    "Rephrase the request, or choose another model.",
	}
	return cmp.Or(hints[requestErr.kind], "Run with --debug FILE to see the request.")
}
