package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"gantry/config"
	"gantry/tools/secret"
)

const (
	maxErrorBytes    = 64 << 10
	maxDocumentBytes = 64 << 20 // a model list or a non-streamed reply
)

// providerClient sends all HTTP requests to one provider. It ensures that the
// API key is sent only to that provider and appears in no error or log.
type providerClient struct {
	Provider
	apiKey           string
	isBearerToken    bool        // apiKey is the value of tokenVariable
	gatewayToken     string      // the value of tokenVariable, if it is sent in addition to apiKey
	keyCommand       *keyCommand // replaces apiKey, if set
	customHeaders    http.Header
	httpClient       *http.Client
	redactor         keyRedactor
	logger           *slog.Logger // nil disables logging
	usesAlternateURL atomic.Bool
}

func newProviderClient(p Provider, apiKey string, settings *config.Settings, options Options) (*providerClient, error) {
	token := readVariable(options.Getenv, p.tokenVariable)
	parsedURL, err := url.Parse(strings.TrimSpace(p.BaseURL))
	switch tableName := findMiscasedTable(settings, p.Name); {
	case tableName != "":
		return nil, fmt.Errorf("[providers.%s] does not apply to the provider %s, because names are case-sensitive; rename the table to [providers.%[2]s], or to a distinct name", tableName, p.Name)
	case p.routeErr != nil:
		return nil, p.routeErr
	case err != nil || parsedURL.Hostname() == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https":
		return nil, fmt.Errorf("%s must be a URL that starts with http:// or https:// and has a host, such as http://localhost:8080/v1", p.describeBaseURLSetting())
	case !isPrintableASCII(apiKey + token):
		return nil, fmt.Errorf("the API key for %s contains a line break or another character outside printable ASCII; copy it again", p.Label)
	}
	p.BaseURL = strings.TrimSuffix(strings.TrimRight(parsedURL.String(), "/"), "/chat/completions")
	customHeaders, err := p.buildCustomHeaders(options.Getenv)
	if err != nil {
		return nil, err
	}
	c := &providerClient{Provider: p, apiKey: apiKey, customHeaders: customHeaders, httpClient: newHTTPClient(), logger: options.Logger}
	c.isBearerToken = token != "" && token == apiKey
	// A gateway may need both ANTHROPIC_AUTH_TOKEN and ANTHROPIC_API_KEY. Anthropic's own
	// API needs only the key, and must not receive a token that is meant for a gateway.
	if p.Name == "anthropic" && parsedURL.Host != "api.anthropic.com" && apiKey == readVariable(options.Getenv, p.APIKeyEnv) {
		c.gatewayToken = token
	}
	keyCommands := cmp.Or(options.KeyCommands, &KeyCommands{})
	c.redactor = keyRedactor{filterSecrets(append(CollectSecrets(settings, options.Getenv), apiKey)), keyCommands}
	if p.HasKeyCommand() {
		c.keyCommand = keyCommands.getCommand(p, readVariable(options.Getenv, "HOME"))
	}
	return c, nil
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

func (p Provider) describeBaseURLSetting() string {
	if p.Name == "" {
		return "GANTRY_BASE_URL"
	}
	return cmp.Or(p.GatewayVariable, p.parameterSources, "base_url of [providers."+p.Name+"]")
}

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dialPacedConn,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 20 * time.Second,
			IdleConnTimeout:     5 * time.Minute,
			MaxIdleConnsPerHost: 16,
			ReadBufferSize:      32 << 10,
			WriteBufferSize:     32 << 10,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if originalURL := via[0].URL; req.URL.Scheme != originalURL.Scheme || req.URL.Host != originalURL.Host || len(via) > 5 {
				return &requestError{kind: kindWrongEndpoint, message: "the server redirects to " + req.URL.Scheme + "://" + req.URL.Host + ", which gantry does not follow"}
			}
			return nil
		},
	}
}

// sendRequest sends a POST, or a GET if body is nil. Errors are *requestError.
func (c *providerClient) sendRequest(ctx context.Context, path string, body net.Buffers) (*http.Response, error) {
	if c.keyCommand != nil {
		return c.sendWithKeyCommand(ctx, path, body)
	}
	response, err := c.sendWithKey(ctx, c.apiKey, path, body)
	if isKeyRejected(err) {
		convertToRequestError(err).hint = c.getRejectedKeyHint()
	}
	return response, err
}

// sendWithKeyCommand sends the request with the key command's key. If the provider rejects
// that key, it reruns the command, and repeats the request once if the new key differs.
func (c *providerClient) sendWithKeyCommand(ctx context.Context, path string, body net.Buffers) (*http.Response, error) {
	firstRun, err := c.keyCommand.getKeyRun(ctx, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.sendWithKey(ctx, firstRun.key, path, body)
	if !isKeyRejected(err) {
		return response, err
	}
	secondRun, commandErr := c.keyCommand.getKeyRun(ctx, firstRun)
	if commandErr != nil {
		return nil, commandErr
	}
	if secondRun.key != firstRun.key {
		response, err = c.sendWithKey(ctx, secondRun.key, path, body)
	}
	if isKeyRejected(err) {
		convertToRequestError(err).hint = "Check that " + c.keyCommand.settingName + " prints a valid API key."
	}
	return response, err
}

// isKeyRejected reports whether err means an invalid or expired credential. Amazon
// Bedrock reports an expired token with status 403.
func isKeyRejected(err error) bool {
	requestErr, ok := errors.AsType[*requestError](err)
	return ok && (requestErr.status == http.StatusUnauthorized || requestErr.kind == kindInvalidAPIKey ||
		requestErr.status == http.StatusForbidden && strings.Contains(strings.ToLower(requestErr.message), "expired"))
}

// getRejectedKeyHint returns the next step after the provider rejects the credential,
// or "" if the default hint, which names APIKeyEnv, applies.
func (c *providerClient) getRejectedKeyHint() string {
	switch {
	case hasAuthenticationHeader(maps.Keys(c.settingsTable.Headers)):
		return "Check headers of [providers." + c.Name + "]."
	case c.isBearerToken:
		return "Set " + c.tokenVariable + " to a valid token."
	case c.SuggestedKeyCommand != nil:
		return "The token may have expired. Set " + c.describeKeySetting() + "."
	}
	return ""
}

func (c *providerClient) sendWithKey(ctx context.Context, apiKey, path string, body net.Buffers) (*http.Response, error) {
	shouldUseAlternateURL := c.usesAlternateURL.Load()
	response, err := c.sendToBaseURL(ctx, shouldUseAlternateURL, apiKey, path, body)
	if c.alternateURL != "" && errors.Is(err, syscall.ECONNREFUSED) {
		if alternateResponse, alternateErr := c.sendToBaseURL(ctx, !shouldUseAlternateURL, apiKey, path, body); !errors.Is(alternateErr, syscall.ECONNREFUSED) {
			c.usesAlternateURL.Store(!shouldUseAlternateURL)
			response, err = alternateResponse, alternateErr
		}
	}
	if err != nil {
		if c.logger != nil {
			c.logger.Debug("request failed", "error", c.redactor.Replace(redactURLs(err.Error())))
		}
		return nil, convertToRequestError(err)
	}
	return response, nil
}

func (c *providerClient) sendToBaseURL(ctx context.Context, shouldUseAlternateURL bool, apiKey, path string, body net.Buffers) (*http.Response, error) {
	baseURL, method := c.BaseURL, http.MethodGet
	if shouldUseAlternateURL {
		baseURL = c.alternateURL
	}
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, baseURL, nil)
	if err != nil {
		return nil, err
	}
	path, query, _ := strings.Cut(path, "?")
	req.URL.Path = cmp.Or(req.URL.Path, "/")
	req.URL = req.URL.JoinPath(path)
	req.URL.RawQuery = strings.Trim(req.URL.RawQuery+"&"+query, "&")
	c.prepareRequest(req, apiKey, body)
	response, err := c.httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	if c.logger != nil {
		c.logResponse(response)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	errorBody, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	requestErr := parseErrorResponse(response.StatusCode, response.Header, errorBody)
	if requestErr.kind == kindUnknownModel || requestErr.status == http.StatusForbidden {
		requestErr.hint = cmp.Or(requestErr.hint, c.accessHint)
	}
	return nil, requestErr
}

// prepareRequest sets req's headers and body, without copying the buffers.
func (c *providerClient) prepareRequest(req *http.Request, apiKey string, body net.Buffers) {
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "gantry")
	if c.api == "messages" && c.modelPath == "" {
		req.Header.Set("Anthropic-Version", "2023-06-01")
	}
	setCacheKeyHeader(req, c.cacheKeyHeader)
	c.setAuthenticationHeaders(req.Header, apiKey)
	defer maps.Copy(req.Header, c.customHeaders) // deferred, so that custom headers override all others
	if c.logger != nil {
		c.logRequest(req, body)
	}
	if body == nil {
		return
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("Accept-Encoding", "identity") // compression would buffer the deltas
	for _, buffer := range body {
		req.ContentLength += int64(len(buffer))
	}
	req.GetBody = func() (io.ReadCloser, error) {
		buffers := slices.Clone(body)
		return io.NopCloser(&buffers), nil
	}
	req.Body, _ = req.GetBody()
}

func (c *providerClient) fetchJSON(ctx context.Context, path string) (gjson.Result, error) {
	response, err := c.sendRequest(ctx, path, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	if err != nil {
		return gjson.Result{}, convertToRequestError(err)
	}
	if !isValidJSON(body) {
		return gjson.Result{}, &requestError{kind: kindWrongEndpoint, message: "the response is not from a model API"}
	}
	return gjson.ParseBytes(body), nil
}

// redactURLs redacts credentials in the userinfo or query of URLs in text.
func redactURLs(text string) string { return secret.NewRedactor(secret.Sources{}).RedactString(text) }

// logRequest logs req with its body as a nested JSON value.
func (c *providerClient) logRequest(req *http.Request, buffers net.Buffers) {
	text := c.redactor.Replace(string(bytes.Join(buffers, nil)))
	body := slog.String("body", text)
	if isJSONObject(text) { // false for a GET, or if redaction replaced JSON syntax
		body = slog.Any("body", jsontext.Value(text))
	}
	c.logger.Debug("request", "method", req.Method, "url", c.redactor.Replace(redactURLs(req.URL.Redacted())), body)
}

// logResponse logs the status of response, and its body as it is read.
func (c *providerClient) logResponse(response *http.Response) {
	c.logger.Debug("response", "status", c.redactor.Replace(response.Status))
	response.Body = &loggedBody{ReadCloser: response.Body, logLines: func(data string) {
		c.logger.Debug("response body", "data", c.redactor.Replace(data))
	}}
}

// loggedBody logs complete lines, so that redaction never sees a split API key.
type loggedBody struct {
	io.ReadCloser
	logLines    func(string)
	partialLine []byte
}

func (b *loggedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	endIndex := bytes.LastIndexByte(p[:n], '\n') + 1
	if endIndex > 0 {
		b.logLines(string(b.partialLine) + string(p[:endIndex]))
		b.partialLine = b.partialLine[:0]
	}
	b.partialLine = append(b.partialLine, p[endIndex:n]...)
	return n, err
}

func (b *loggedBody) Close() error {
	if len(b.partialLine) > 0 {
		b.logLines(string(b.partialLine))
		b.partialLine = nil
	}
	return b.ReadCloser.Close()
}

// findMiscasedTable returns the name of a provider table that differs from name
// only in letter case, or "" if there is none or name has its own table. Ignoring
// that table would send requests past the base URL that the user configured.
func findMiscasedTable(settings *config.Settings, name string) string {
	if _, hasTable := settings.Providers[name]; !hasTable {
		for tableName := range settings.Providers {
			if strings.EqualFold(tableName, name) {
				return tableName
			}
		}
	}
	return ""
}
