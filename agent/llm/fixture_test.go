package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"gantry/agent/message"
	"gantry/config"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

const testAPIKey = "sk-test-0123456789"

// clientFixture is a Client and a loopback server with one handler per POST.
type clientFixture struct {
	*Client
	t             testing.TB
	baseURL       string
	settings      *config.Settings
	clientOptions Options

	mu              sync.Mutex
	handlers        []http.HandlerFunc
	responsesByPath map[string]string // response bodies by path
	fetchedPaths    []string
	requestBodies   []string
	requests        []*http.Request
	connectionCount int

	retryDelays     []time.Duration
	text, reasoning string // accumulated deltas since the last retry
	deltas          []Delta
	notices         []string
	retries         []Retry
}

// newClientFixture opens the model name with its provider's base URL set to the
// loopback server. A name without a provider uses Settings.BaseURL.
func newClientFixture(t testing.TB, name string, handlers ...http.HandlerFunc) *clientFixture {
	fixture := &clientFixture{t: t, handlers: handlers, responsesByPath: map[string]string{}}
	server := httptest.NewUnstartedServer(fixture)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		fixture.mu.Lock()
		defer fixture.mu.Unlock()
		if state == http.StateNew {
			fixture.connectionCount++
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	fixture.baseURL = server.URL + "/v1"
	fixture.settings = &config.Settings{Model: name, BaseURL: fixture.baseURL, APIKey: testAPIKey}
	if provider, _, ok := strings.Cut(name, "/"); ok {
		fixture.settings = &config.Settings{Model: name, Providers: map[string]config.Provider{provider: {BaseURL: fixture.baseURL}}, StoredAPIKeys: map[string]string{provider: testAPIKey}}
	}
	fixture.clientOptions.Sleep = func(_ context.Context, d time.Duration) error {
		fixture.retryDelays = append(fixture.retryDelays, d)
		return nil
	}
	return fixture.reopenWithSettings(func(*config.Settings) {})
}

// reopenWithSettings calls applyUpdate on the settings and replaces the client.
func (f *clientFixture) reopenWithSettings(applyUpdate func(*config.Settings)) *clientFixture {
	f.t.Helper()
	applyUpdate(f.settings)
	client, err := Open(f.settings, "", f.clientOptions)
	if err != nil {
		f.t.Fatal(err)
	}
	f.Client = client
	f.t.Cleanup(client.Close)
	return f
}

func (f *clientFixture) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	f.mu.Lock()
	handler := respondWithStatus(http.StatusTeapot, "no response handler remains")
	if req.Method == http.MethodGet {
		f.fetchedPaths = append(f.fetchedPaths, req.URL.Path)
		if handler = http.NotFound; f.responsesByPath[req.URL.Path] != "" {
			handler = respondWithStatus(http.StatusOK, f.responsesByPath[req.URL.Path])
		}
	} else {
		f.requestBodies, f.requests = append(f.requestBodies, string(body)), append(f.requests, req)
		if len(f.handlers) > 0 {
			handler, f.handlers = f.handlers[0], f.handlers[1:]
		}
		if !json.Valid(body) {
			f.t.Errorf("the request is not JSON: %s", body)
		}
	}
	f.mu.Unlock()
	handler(w, req)
}

func (f *clientFixture) recordDelta(d Delta) {
	f.deltas = append(f.deltas, d)
	f.text, f.reasoning = f.text+d.Text, f.reasoning+d.Reasoning
	if d.Notice != "" {
		f.notices = append(f.notices, d.Notice)
	}
	if d.Retry != nil {
		f.retries, f.text, f.reasoning = append(f.retries, *d.Retry), "", ""
	}
}

func (f *clientFixture) sendRequest(req Request) (Reply, error) {
	f.text, f.reasoning = "", ""
	return f.Stream(context.Background(), req, f.recordDelta)
}

func newRequest(messages ...*message.Message) Request {
	if len(messages) == 0 {
		messages = []*message.Message{newUserMessage("hi")}
	}
	return Request{SystemPrompt: "Be brief.", Messages: messages, CacheKey: "conversation", Tools: []Tool{
		{"bash", "Runs a command.", json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`)},
		{"read_file", "Reads a file.", json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}}}`)},
	}}
}

// mustSendMessages sends messages with two tools and fails the test on error.
func (f *clientFixture) mustSendMessages(messages ...*message.Message) Reply {
	f.t.Helper()
	return f.mustSendRequest(newRequest(messages...))
}

func (f *clientFixture) mustSendRequest(req Request) Reply {
	f.t.Helper()
	reply, err := f.sendRequest(req)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply
}

func (f *clientFixture) getRequestBody(i int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requestBodies[(i+len(f.requestBodies))%len(f.requestBodies)]
}

// assertRequestFields checks the JSON at each gjson path of the last request.
// An empty string expects the path to be absent.
func (f *clientFixture) assertRequestFields(pathsAndJSON ...string) {
	f.t.Helper()
	for i := 0; i < len(pathsAndJSON); i += 2 {
		if actual := gjson.Get(f.getRequestBody(-1), pathsAndJSON[i]).Raw; actual != pathsAndJSON[i+1] {
			f.t.Errorf("%s is\n%s\nexpected\n%s", pathsAndJSON[i], actual, pathsAndJSON[i+1])
		}
	}
}

func newUserMessage(text string) *message.Message {
	return &message.Message{Role: message.User, Text: text}
}

func newToolResult(id, text string) *message.Message {
	return &message.Message{Role: message.Tool, CallID: id, Text: text}
}

// newCallMessage returns another model's message with one bash call per ID.
func newCallMessage(ids ...string) *message.Message {
	m := &message.Message{Role: message.Assistant, Model: "other/model"}
	for _, id := range ids {
		m.Calls = append(m.Calls, message.Call{ID: id, Name: "bash", Arguments: `{"command":"ls"}`})
	}
	return m
}

// mustRoundTripMessage encodes and decodes m, like a session save and resume.
func mustRoundTripMessage(t testing.TB, m *message.Message) *message.Message {
	data, err := json.Marshal(m)
	var decodedMessage message.Message
	if err = cmp.Or(err, json.Unmarshal(data, &decodedMessage)); err != nil {
		t.Fatal(err)
	}
	return &decodedMessage
}

// buildHistoryWithResults returns a conversation with a round-tripped copy of m
// and a result for each of its calls.
func buildHistoryWithResults(t testing.TB, m *message.Message) []*message.Message {
	messages := []*message.Message{newUserMessage("hi"), mustRoundTripMessage(t, m)}
	for _, call := range m.Calls {
		messages = append(messages, newToolResult(call.ID, "done"))
	}
	if len(m.Calls) == 0 {
		messages = append(messages, newUserMessage("more"))
	}
	return messages
}

func respondWithStatus(statusCode int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(statusCode)
		fmt.Fprint(w, body)
	}
}

func respondWithEvents(data ...string) http.HandlerFunc {
	return respondWithStatus(http.StatusOK, "data: "+strings.Join(data, "\n\ndata: ")+"\n\n", "Content-Type", "text/event-stream")
}

// keepConnectionOpen runs handler and then blocks until the client disconnects.
func keepConnectionOpen(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		handler(w, req)
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}
}

func formatDeltaChunk(fields string) string {
	return `{"choices":[{"index":0,"delta":{` + fields + `}}]}`
}
func formatContentChunk(text string) string {
	return formatDeltaChunk(`"content":` + string(marshalJSON(text)))
}
func formatCallsChunk(callDeltas string) string {
	return formatDeltaChunk(`"tool_calls":[` + callDeltas + `]`)
}
func formatFinishChunk(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}
func formatUsageChunk(inputTokens, outputTokens int) string {
	return fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, inputTokens, outputTokens)
}
func respondWithText(text string) http.HandlerFunc {
	return respondWithEvents(formatContentChunk(text), formatFinishChunk("stop"), formatUsageChunk(10, 2), "[DONE]")
}

const lsCallJSON = `{"index":0,"id":"call_1","function":{"name":"bash","arguments":"{\"command\":\"ls\"}"}}`

func respondWithBashCall() http.HandlerFunc {
	return respondWithEvents(formatCallsChunk(lsCallJSON), formatFinishChunk("tool_calls"), "[DONE]")
}

func assertEqual[T comparable](t testing.TB, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %#v, expected %#v", name, actual, expected)
	}
}

func assertContains(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("%q does not contain %q", text, fragment)
		}
	}
}

func describeCalls(m *message.Message) string {
	var descriptions []string
	for _, call := range m.Calls {
		descriptions = append(descriptions, call.Name+call.Arguments)
	}
	return strings.Join(descriptions, " ")
}

func attachImage(m *message.Message) *message.Message {
	m.Images = []message.Image{{MediaType: "image/png", Data: []byte("png")}}
	return m
}

func formatOpenAIError(errorText string) string {
	return `{"error":{"message":` + string(marshalJSON(errorText)) + `}}`
}

func withToolProtocol(name string) func(*config.Settings) {
	return func(s *config.Settings) { s.ToolProtocol = name }
}

func (f *clientFixture) getConnectionCount() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.connectionCount
}
