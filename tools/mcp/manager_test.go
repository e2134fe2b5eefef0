package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/config"
	"gantry/tools/toolcall"
)

func TestCallsOverEachTransport(t *testing.T) {
	for name, server := range map[string]config.MCPServer{
		"stdio":        newStdioConfig("plain"),
		"http":         {URL: startHTTPServer(t, newHTTPHandler(newFakeServer(nil), nil))},
		"modern stdio": newStdioConfig("modern"),
		"modern http":  {URL: startHTTPServer(t, newHTTPHandler(newFakeServer(newLatestProtocolOptions()), &sdk.StreamableHTTPOptions{Stateless: true}))},
	} {
		t.Run(name, func(t *testing.T) {
			f := newManagerFixture(t, server)
			if actual := f.mustCallTool("echo", `{"text": "hi", "id": 9007199254740993}`); actual.Text != `{"id":9007199254740993,"text":"hi"}` || actual.IsFailure {
				t.Errorf("got %+v", actual)
			}
			if actual := f.mustCallTool("fail", ""); !actual.IsFailure || actual.Text != "no such row" {
				t.Errorf("got %+v", actual)
			}
			actual := f.mustCallTool("image", "null")
			if len(actual.Images) != 1 || actual.Images[0].MediaType != "image/png" || string(actual.Images[0].Data) != pngData || !strings.Contains(actual.Text, "omitted") {
				t.Errorf("got %+v", actual)
			}
			if s := f.ListStatuses()[0]; s.State != Ready || len(s.ToolNames) != 8 || !slices.IsSorted(s.ToolNames) {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestIntentAndValidation(t *testing.T) {
	f := newManagerFixture(t, newStdioConfig("plain"))
	action, err := f.prepareCall("echo", `{"text": "<a>", "id": null}`)
	if err != nil {
		t.Fatal(err)
	}
	if i := action.Intent; i.Tool != "mcp__s__echo" || i.Effect != toolcall.EffectExternal || !i.IsReadOnly || i.Detail != "{\n  \"text\": \"<a>\"\n}" {
		t.Errorf("got %+v", i)
	}
	if action, _ := f.prepareCall("fail", "{}"); action.Intent.IsReadOnly {
		t.Error("read-only without the annotation")
	}
	for args, expected := range map[string]string{`{}`: "text", `{"text": 1}`: "string", `{"text"`: "not valid JSON", `[]`: "object"} {
		if _, err := f.prepareCall("echo", args); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

func TestUnsupportedSchemasSkipValidation(t *testing.T) {
	for _, schema := range []string{
		`{"properties": {"a": {"pattern": "(?=x)"}}}`, `{"required": true}`, `{"$ref": "other.json"}`,
		`{"properties": {"b": {"items": [{"$ref": "#/definitions/n"}]}}, "definitions": {"n": {"type": "number"}}}`,
	} {
		if err := newValidator([]byte(schema))([]byte(`{"a": "x", "b": [1]}`)); err != nil {
			t.Errorf("%s: %v", schema, err)
		}
	}
}

func TestLongResultIsTruncatedAndSaved(t *testing.T) {
	f := newManagerFixture(t, newStdioConfig("plain"))
	f.env.MaxResultBytes = 1000
	args := `{"text":"start` + strings.Repeat("é", 50_000) + `end"}`
	actual := f.mustCallTool("echo", args).Text
	pathMatch := regexp.MustCompile(`is in (.*)\]`).FindStringSubmatch(actual)
	if len(actual) > 1000 || !strings.Contains(actual, "start") || !strings.Contains(actual, "end") || pathMatch == nil {
		t.Fatalf("got %q", actual)
	}
	if savedText, _ := os.ReadFile(pathMatch[1]); string(savedText) != args {
		t.Errorf("saved %d bytes", len(savedText))
	}
}

func TestServerDoesNotInheritAPIKey(t *testing.T) {
	t.Setenv("MODEL_KEY", "the-model-key")
	t.Setenv("MINE", "my-own-token")
	server := newStdioConfig("plain")
	server.Env["TOKEN"] = "$1 ${MINE}"
	if env := newManagerFixture(t, server).mustCallTool("get_env", "").Text; strings.Contains(env, "the-model-key") || !strings.Contains(env, "TOKEN=$1 my-own-token") {
		t.Error("expected TOKEN and no API key in the server's environment")
	}
	server = newStdioConfig("plain")
	server.Env["TOKEN"] = "${MODEL_KEY}"
	newManagerFixture(t, server).assertFailureReported("MODEL_KEY", "only to its provider")
}

func TestHeadersAreNotSentToRedirectTarget(t *testing.T) {
	t.Setenv("MINE", "my-own-token")
	var isRedirectFollowed, isHeaderSent atomic.Bool
	redirectURL := startHTTPServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { isRedirectFollowed.Store(true) }))
	serverURL := startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isHeaderSent.Store(r.Header.Get("Authorization") == "Bearer my-own-token")
		http.Redirect(w, r, redirectURL, http.StatusTemporaryRedirect)
	}))
	f := newManagerFixture(t, config.MCPServer{URL: serverURL + "?key=in-the-query", Headers: map[string]string{"Authorization": "Bearer ${MINE}"}})
	if actual := f.assertFailureReported("did not start"); strings.Contains(actual, "in-the-query") || isRedirectFollowed.Load() || !isHeaderSent.Load() {
		t.Errorf("%q; header sent: %v; redirect followed: %v", actual, isHeaderSent.Load(), isRedirectFollowed.Load())
	}
}

func TestStartFailureReportsCause(t *testing.T) {
	t.Setenv("MINE", "my-own-token")
	server := newStdioConfig("crash")
	server.Env["TOKEN"] = "${MINE}"
	f := newManagerFixture(t, server)
	f.assertFailureReported("MCP server s did not start", "exit status 3", "bad token [redacted]")
	if actual := f.ListTools(t.Context()); actual != nil || f.ListStatuses()[0].State != Failed {
		t.Errorf("got %v, %+v", actual, f.ListStatuses())
	}
	newManagerFixture(t, config.MCPServer{Command: "no-such-program --flag"}).assertFailureReported("not found", "args")
}

func TestUnresponsiveServerIsAwaitedOnce(t *testing.T) {
	unresponsiveURL := startHTTPServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		<-r.Context().Done()
	}))
	for _, server := range []config.MCPServer{newStdioConfig("silent"), {URL: unresponsiveURL}} {
		f := newManagerFixture(t, server)
		f.startupWaitTimeout = 50 * time.Millisecond
		f.ListTools(t.Context())
		f.assertFailureReported("still starting")
		f.startupWaitTimeout = time.Hour
		if f.ListTools(t.Context()) != nil || f.ListStatuses()[0].State != Starting || len(f.failures) > 0 {
			t.Errorf("got %+v", f.ListStatuses())
		}
		f.Close()
	}
}

func TestExitedServerRestarts(t *testing.T) {
	f := newManagerFixture(t, newStdioConfig("plain"))
	if _, err := f.callTool(t.Context(), "exit", ""); err == nil || !strings.Contains(err.Error(), "exit status 7") {
		t.Errorf("got %v", err)
	}
	f.assertFailureReported("disconnected", "exit status 7")
	if actual := f.mustCallTool("fail", ""); actual.Text != "no such row" || f.ListStatuses()[0].State != Ready {
		t.Errorf("got %+v", actual)
	}
}

func TestExpiredSessionReconnects(t *testing.T) {
	var currentHandler atomic.Value
	firstServer := newFakeServer(nil)
	defer func() {
		for session := range firstServer.Sessions() {
			session.Close()
		}
	}()
	currentHandler.Store(newHTTPHandler(firstServer, nil))
	f := newManagerFixture(t, config.MCPServer{URL: startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		currentHandler.Load().(http.Handler).ServeHTTP(w, r)
	}))})
	f.mustCallTool("fail", "")
	currentHandler.Store(newHTTPHandler(newFakeServer(nil), nil))
	if _, err := f.callTool(t.Context(), "fail", ""); err == nil {
		t.Error("the new server accepted the old session ID")
	}
	f.assertFailureReported("disconnected")
	f.mustCallTool("fail", "")
}

func TestBlockedCallTimesOutOrIsCanceled(t *testing.T) {
	server := newStdioConfig("plain")
	server.Timeout = 1
	f := newManagerFixture(t, server)
	if _, err := f.callTool(t.Context(), "hang", ""); err == nil || !strings.Contains(err.Error(), "within 1s") {
		t.Errorf("got %v", err)
	}
	f.assertFailureReported("did not respond")
	f.servers[0].config.Timeout = 0 // restores the default, so that a slow response does not time out
	f.mustCallTool("fail", "")

	f = newManagerFixture(t, newStdioConfig("stalled"))
	f.ListTools(t.Context())
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := f.callTool(ctx, "echo", `{"text": "`+strings.Repeat("x", 1<<20)+`"}`); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestToolListChangeIsApplied(t *testing.T) {
	f := newManagerFixture(t, newStdioConfig("plain"))
	f.mustCallTool("add_tool", "")
	for attemptIndex := 0; !slices.Contains(f.ListStatuses()[0].ToolNames, "mcp__s__zebra"); attemptIndex++ {
		time.Sleep(10 * time.Millisecond)
		if attemptIndex > 2000 {
			t.Fatalf("got %+v", f.ListStatuses())
		}
	}
}
