package llm

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// errorKind classifies a requestError by how it can be handled.
type errorKind int

const (
	kindRejected      errorKind = iota // invalid request with an unrecognized cause
	kindTransient                      // a retry may succeed
	kindThrottled                      // rate limit or overload; affects all requests to the provider
	kindIdleTimeout                    // no model output within the idle timeout
	kindUnreachable                    // connection failed
	kindWrongEndpoint                  // the base URL is not a model API
	kindInvalidAPIKey
	kindQuotaExhausted
	kindUnknownModel
	kindOutputUnaffordable // the account's credit does not cover the output limit
	kindOutputLimitTooHigh
	kindTokenQuotaTooSmall // the input plus the output limit exceeds the whole per-minute quota
	kindContextOverflow
	kindBodyTooLarge // the request is too large in bytes, not in tokens
	kindToolsUnsupported
	kindImagesUnsupported
	kindInvalidImage
	kindTooManyImages
	kindInvalidReasoning         // the provider rejected replayed reasoning
	kindReasoningTextRequired    // assistant messages must contain reasoning_content
	kindReasoningTextUnsupported // assistant messages must not contain reasoning text
	kindReasoningMandatory       // the model's reasoning cannot be disabled
	kindBetweenToolsRequired     // the model's lowest thinking type is between_tools
	kindRoleOrder                // the chat template requires alternating user and assistant roles
	kindMalformedCall            // the model's tool call cannot be parsed
	kindContentFiltered
)

// requestError is a failed attempt. Its message may contain an API key, so it
// must be displayed only through describeError or convertToUserError.
type requestError struct {
	kind       errorKind
	status     int
	message    string        // as sent by the provider
	searchText string        // message and error codes, in lower case
	retryAfter time.Duration // delay requested by the provider
	limits     statedLimits
	hint       string // overrides the hint of kind
}

func (e *requestError) Error() string { return e.message }

func (e *requestError) containsAnyFragment(fragments ...string) bool {
	return slices.ContainsFunc(fragments, func(s string) bool { return strings.Contains(e.searchText, s) })
}

func (e *requestError) isUnsupportedFeature(names ...string) bool {
	return e.containsAnyFragment(names...) && e.matchesPattern(errorPattern{textExpression: unsupportedPattern})
}

// isFieldRejected reports whether e rejects the field name or its value.
func (e *requestError) isFieldRejected(name string) bool {
	return e.isUnsupportedFeature(name) || e.containsAnyFragment(name) && e.containsAnyFragment("unexpected", "invalid value", "does not match", "must be", "should be")
}

// convertToRequestError unwraps a *requestError, or classifies a transport error.
func convertToRequestError(err error) *requestError {
	if requestErr, ok := errors.AsType[*requestError](err); ok {
		return requestErr
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	requestErr := &requestError{kind: kindTransient, message: err.Error()}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "dial" {
		requestErr.kind = kindUnreachable
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		requestErr.kind = kindWrongEndpoint
	}
	_, isUnknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	if _, lacksSystemRoots := errors.AsType[x509.SystemRootsError](err); isUnknownAuthority || lacksSystemRoots {
		requestErr.hint = "If you trust this server or your network's proxy, add its CA certificate to the system's trust store, or set SSL_CERT_FILE to a PEM file that contains it."
	}
	return requestErr
}

// parseErrorResponse parses any provider's error. status is zero in a stream.
func parseErrorResponse(status int, header http.Header, body []byte) *requestError {
	requestErr := &requestError{status: status, message: string(body)}
	var errorCodes []string
	if gjson.ValidBytes(body) {
		root := gjson.ParseBytes(body)
		if root.IsArray() {
			root = root.Get("0")
		}
		errorObject := root
		if nestedError := root.Get("error"); nestedError.IsObject() {
			errorObject = nestedError
		}
		requestErr.message = cmp.Or(errorObject.Get("message").String(), root.Get("error").String(), root.Get("detail").String(), requestErr.message)
		if upstreamMessage := errorObject.Get("metadata.raw").String(); upstreamMessage != "" {
			requestErr.message += ": " + upstreamMessage
		}
		for _, path := range []string{"code", "type", "param", "status", "details"} {
			errorCodes = append(errorCodes, errorObject.Get(path).String())
		}
		if statusCode := int(max(errorObject.Get("code").Int(), errorObject.Get("status_code").Int())); status == 0 && statusCode >= 400 && statusCode < 600 {
			requestErr.status = statusCode
		}
	} else if strings.HasPrefix(strings.TrimSpace(requestErr.message), "<") {
		requestErr.message = "" // a gateway's HTML page adds nothing to the status code
	}
	requestErr.searchText = strings.ToLower(requestErr.message[:min(len(requestErr.message), maxErrorBytes)] + " " + strings.Join(errorCodes, " "))
	requestErr.kind, requestErr.limits = requestErr.classifyError()
	requestErr.retryAfter = parseRetryAfter(header, requestErr.searchText)
	return requestErr
}

var retryDelayPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:try again in |retry in |"retrydelay": ?")((?:[\d.]+(?:ms|s|m|h))+)`)
})

// parseRetryAfter returns the delay in header or searchText, or zero.
func parseRetryAfter(header http.Header, searchText string) time.Duration {
	durationTexts := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if match := retryDelayPattern().FindStringSubmatch(searchText); match != nil {
		durationTexts = append(durationTexts, match[1])
	}
	for _, text := range durationTexts {
		if delay, err := time.ParseDuration(text); err == nil {
			return max(delay, 0)
		}
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// isMissingEndpoint reports whether a failed Responses request shows that the server does not have that API.
func (e *requestError) isMissingEndpoint() bool {
	switch e.status {
	case http.StatusNotFound:
		return !e.containsAnyFragment("model_not_found")
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	}
	return e.kind == kindRejected && e.isUnsupportedFeature("/responses", "responses api", "endpoint")
}
