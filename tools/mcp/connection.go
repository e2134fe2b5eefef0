package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/tools/lazyregexp"
	"gantry/tools/process"
	"gantry/tools/textfmt"
)

const (
	// handshakeVersion is the last protocol version that starts with "initialize".
	handshakeVersion = "2025-11-25"
	maxBodyBytes     = 32 << 20
	maxErrorLength   = 1000
	closeGracePeriod = 300 * time.Millisecond
)

type connection struct {
	session        *sdk.ClientSession
	process        *serverProcess // the stdio server's process; nil for an HTTP server
	abortTransport func()         // closes the transport, which unblocks pending calls
	secrets        []string       // values that describeError redacts
}

// connectWithFallback connects to s. Even with an error it returns a
// connection, for describeError. It tries handshakeVersion first: a newer
// server rejects it cleanly, whereas an older one may crash or hang on the
// newer protocol.
func (s *server) connectWithFallback(ctx context.Context) (*connection, error) {
	c, err := s.connectWithVersion(ctx, handshakeVersion)
	if _, isRejected := errors.AsType[*jsonrpc.Error](err); isRejected {
		return s.connectWithVersion(ctx, "")
	}
	return c, err
}

func (s *server) connectWithVersion(ctx context.Context, protocolVersion string) (*connection, error) {
	c := &connection{}
	openTransport := c.openStdioTransport
	if s.config.URL != "" {
		openTransport = c.openHTTPTransport
	}
	transport, err := openTransport(s)
	if err != nil {
		return c, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "gantry", Version: s.manager.options.Version}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			select {
			case s.toolsChanged <- struct{}{}:
			default:
			}
		},
	})
	defer context.AfterFunc(ctx, c.abortTransport)()
	c.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: protocolVersion})
	if err != nil {
		c.abortTransport()
	}
	return c, err
}

func (c *connection) openStdioTransport(s *server) (sdk.Transport, error) {
	env := process.FilterEnv(s.manager.options.SecretEnv)
	serverEnv, err := c.expandVariables(s.config.Env, s.manager.options.SecretEnv)
	if err != nil {
		return nil, err
	}
	for name, value := range serverEnv {
		env = append(env, name+"="+value)
	}
	c.process, err = startServerProcess(s.config.Command, s.config.Args, env, s.manager.options.Dir)
	if err != nil {
		return nil, err
	}
	c.abortTransport = c.process.Close
	return &sdk.IOTransport{Reader: c.process.stdout, Writer: c.process.stdin}, nil
}

func (c *connection) openHTTPTransport(s *server) (sdk.Transport, error) {
	headers, err := c.expandVariables(s.config.Headers, s.manager.options.SecretEnv)
	if err != nil {
		return nil, err
	}
	if u, err := url.Parse(s.config.URL); err == nil {
		c.secrets = append(c.secrets, u.RawQuery, u.EscapedPath())
	}
	for _, value := range headers {
		c.secrets = append(c.secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	t := &httpTransport{headers: headers}
	t.connectionCtx, c.abortTransport = context.WithCancel(context.Background())
	// With no CheckRedirect, the SDK follows no redirect to another origin.
	return &sdk.StreamableClientTransport{Endpoint: s.config.URL, HTTPClient: &http.Client{Transport: t}}, nil
}

var variablePattern = lazyregexp.New(`\$\{(\w+)\}`)

// expandVariables returns values with each ${NAME} expanded from the
// environment, which keeps tokens out of the settings. A name in secretNames is
// an error.
func (c *connection) expandVariables(values map[string]string, secretNames []string) (_ map[string]string, err error) {
	expandedValues := map[string]string{}
	for key, value := range values {
		expandedValues[key] = variablePattern().ReplaceAllStringFunc(value, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value, isSet := os.LookupEnv(name)
			if slices.Contains(secretNames, name) {
				err = fmt.Errorf("%s contains an API key that is sent only to its provider: use another variable for this server", name)
			} else if !isSet {
				err = fmt.Errorf("its settings reference the environment variable %s, which is not set", name)
			}
			c.secrets = append(c.secrets, value)
			return value
		})
	}
	return expandedValues, err
}

func (c *connection) Close() {
	sessionClosed := make(chan struct{})
	go func() {
		defer close(sessionClosed)
		c.session.Close()
	}()
	if c.process == nil { // closing an HTTP session sends a request, so wait for it before aborting
		process.WaitClosed(sessionClosed, closeGracePeriod)
	}
	c.abortTransport()
}

// describeError formats err for the user and the model. It includes the stderr
// of an exited server, which is more informative than a broken pipe error.
func (c *connection) describeError(err error) string {
	text := "the connection closed"
	if err != nil {
		text = err.Error()
	}
	if c.process != nil {
		text += c.process.describeExit()
	}
	for _, value := range c.secrets {
		if len(value) >= 8 {
			text = strings.ReplaceAll(text, value, "[redacted]")
		}
	}
	return textfmt.TruncateWithEllipsis(strings.Join(strings.Fields(text), " "), maxErrorLength)
}

// httpTransport adds the configured headers and limits the response size.
type httpTransport struct {
	headers       map[string]string
	connectionCtx context.Context
}

func (t *httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stopCancel := context.AfterFunc(t.connectionCtx, cancel)
	releaseContext := func() { stopCancel(); cancel() }
	req = req.Clone(ctx)
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		releaseContext()
		return nil, err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") { // an event stream needs no total limit: the SDK limits the size of each event
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxBodyBytes)
	}
	resp.Body = releasingBody{resp.Body, releaseContext}
	return resp, nil
}

type releasingBody struct {
	io.ReadCloser
	releaseContext func()
}

func (b releasingBody) Close() error {
	defer b.releaseContext()
	return b.ReadCloser.Close()
}
