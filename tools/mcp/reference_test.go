package mcp

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gantry/config"
)

// loopbackPreloadScript stops the server from listening on every interface.
const loopbackPreloadScript = `
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
	return listen.call(this, 0, "127.0.0.1", () => console.error("port " + this.address().port));
};`

// TestReferenceServer runs if GANTRY_TEST_MCP_EVERYTHING names the program of
// the npm package @modelcontextprotocol/server-everything.
func TestReferenceServer(t *testing.T) {
	path := os.Getenv("GANTRY_TEST_MCP_EVERYTHING")
	if path == "" {
		t.Skip("GANTRY_TEST_MCP_EVERYTHING is not set")
	}
	for name, server := range map[string]config.MCPServer{
		"stdio": {Command: path, Args: []string{"stdio"}},
		"http":  {URL: startReferenceServer(t, path)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newManagerFixture(t, server)
			for _, c := range [][3]string{
				{"echo", `{"message": "señal"}`, "señal"},
				{"get-sum", `{"a": 2, "b": 40}`, "42"},
				{"get-structured-content", `{"location": "Chicago"}`, "temperature"},
				{"get-resource-links", `{"count": 2}`, "[resource "},
				{"get-resource-reference", `{"resourceType": "Blob"}`, "Resource 1"},
			} {
				if actual := f.mustCallTool(c[0], c[1]); actual.IsFailure || !strings.Contains(actual.Text, c[2]) {
					t.Errorf("%s: got %+v", c[0], actual)
				}
			}
			if actual := f.mustCallTool("get-tiny-image", ""); len(actual.Images) != 1 {
				t.Errorf("got %q", actual.Text)
			}
			if _, err := f.prepareCall("get-sum", `{"a": "two", "b": 1}`); err == nil || len(f.failures) > 0 {
				t.Errorf("got %v and %d failures", err, len(f.failures))
			}
		})
	}
}

func startReferenceServer(t *testing.T, path string) (url string) {
	preloadPath := filepath.Join(t.TempDir(), "loopback.cjs")
	if err := os.WriteFile(preloadPath, []byte(loopbackPreloadScript), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "node", "--require", preloadPath, path, "streamableHttp")
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lineScanner := bufio.NewScanner(stderr); lineScanner.Scan(); {
		if port, ok := strings.CutPrefix(lineScanner.Text(), "port "); ok {
			return "http://127.0.0.1:" + port + "/mcp"
		}
	}
	t.Fatal("the server did not listen")
	return ""
}
