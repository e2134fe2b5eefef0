package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/config"
	"gantry/tools"
	"gantry/tools/toolcall"
)

// managerFixture is a Manager with one server, named s.
type managerFixture struct {
	*Manager
	t        *testing.T
	env      *tools.Env
	failures chan string
}

func newManagerFixture(t *testing.T, serverConfig config.MCPServer) managerFixture {
	f := managerFixture{t: t, failures: make(chan string, 20), env: &tools.Env{Tree: &tools.Tree{Dir: t.TempDir(), OutputDir: t.TempDir()}}}
	f.Manager = StartManager(map[string]config.MCPServer{"s": serverConfig}, Options{
		Dir: f.env.Dir, SecretEnv: []string{"MODEL_KEY"}, ReportFailure: func(message string) { f.failures <- message },
	})
	t.Cleanup(f.Close)
	return f
}

func (f managerFixture) prepareCall(name, args string) (*tools.Action, error) {
	f.t.Helper()
	for _, tool := range f.ListTools(f.t.Context()) {
		if tool.Name == "mcp__s__"+name {
			return tool.Prepare(f.t.Context(), f.env, []byte(args))
		}
	}
	f.t.Fatalf("no tool %s in %+v", name, f.ListStatuses())
	return nil, nil
}

func (f managerFixture) callTool(ctx context.Context, name, args string) (toolcall.Result, error) {
	f.t.Helper()
	action, err := f.prepareCall(name, args)
	if err != nil {
		return toolcall.Result{}, err
	}
	return action.Run(ctx, tools.RunOptions{})
}

func (f managerFixture) mustCallTool(name, args string) toolcall.Result {
	f.t.Helper()
	result, err := f.callTool(f.t.Context(), name, args)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f managerFixture) assertFailureReported(substrings ...string) string {
	f.t.Helper()
	select {
	case actual := <-f.failures:
		if slices.ContainsFunc(substrings, func(substring string) bool { return !strings.Contains(actual, substring) }) {
			f.t.Errorf("got %q, expected %q", actual, substrings)
		}
		return actual
	case <-time.After(20 * time.Second):
		f.t.Fatalf("nothing was reported, expected %q", substrings)
		return ""
	}
}

func startHTTPServer(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newHTTPHandler(s *sdk.Server, options *sdk.StreamableHTTPOptions) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, options)
}
