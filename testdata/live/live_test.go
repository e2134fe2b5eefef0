//go:build live

// Package live tests the gantry binary against a real model. Start it with run.sh.
package live

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPromptRunsToolCallAndAnswers(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "gantry")
	if out, err := exec.Command("go", "build", "-o", binary, "gantry").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	baseURL := mustStartServer(t)
	for protocol, prompt := range map[string]string{
		"react": "Run the command: echo plum",
		// The smallest models are not trained for tool calling, so the prompt contains the call.
		"native": "Run the command: echo plum\nReply with exactly this:\n<tool_call>\n" +
			`{"name": "bash", "arguments": {"command": "echo plum"}}` + "\n</tool_call>",
	} {
		t.Run(protocol, func(t *testing.T) {
			home := t.TempDir()
			cmd := exec.CommandContext(t.Context(), binary, "run", "--json", "--mode", "yolo", "--max-steps", "8", "--tool-protocol", protocol, prompt)
			cmd.Dir = t.TempDir()
			cmd.Stderr = t.Output()
			cmd.Env = []string{"HOME=" + home, "PATH=" + createRestrictedPath(t), "GANTRY_BASE_URL=" + baseURL + "/v1", "GANTRY_MODEL=live"}
			var output strings.Builder
			cmd.Stdout = io.MultiWriter(&output, t.Output())
			if err := cmd.Run(); err != nil {
				t.Errorf("gantry run: %v", err)
			}
			assertCallAndAnswerEvents(t, output.String())
		})
	}
}

// createRestrictedPath returns a PATH with only bash and git, because the
// model's commands run without approval.
func createRestrictedPath(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"bash", "git"} {
		path, err := exec.LookPath(name)
		if err = cmp.Or(err, os.Symlink(path, filepath.Join(dir, name))); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func assertCallAndAnswerEvents(t *testing.T, lines string) {
	var hasRunCommand, hasAnswered bool
	for line := range strings.Lines(lines) {
		var e struct {
			Type, Tool, Status, Outcome, Answer string
			Result                              struct{ Text string }
			Usage                               struct{ Input, Output int }
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		switch e.Type {
		case "tool_end":
			hasRunCommand = hasRunCommand || e.Tool == "bash" && e.Status == "ok" && strings.Contains(e.Result.Text, "plum")
		case "done":
			hasAnswered = e.Outcome == "answered" && e.Answer != "" && e.Usage.Input > 0 && e.Usage.Output > 0
		}
	}
	if !hasRunCommand || !hasAnswered {
		t.Errorf("hasRunCommand is %v and hasAnswered is %v, expected both to be true", hasRunCommand, hasAnswered)
	}
}

func mustStartServer(t *testing.T) (baseURL string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	baseURL = "http://" + listener.Addr().String()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()

	server := exec.Command(os.Getenv("LIVE_SERVER"), "--model", os.Getenv("LIVE_MODEL"), "--host", host, "--port", port,
		"--ctx-size", "8192", "--parallel", "1", "--temp", "0", "--predict", "512", "--jinja",
		"--threads", "1") // more threads spin-wait on a loaded machine
	if template := os.Getenv("LIVE_TEMPLATE"); template != "" {
		server.Args = append(server.Args, "--chat-template-file", template)
	}
	var log strings.Builder
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		t.Fatalf("%v; run.sh sets LIVE_SERVER and LIVE_MODEL", err)
	}
	exited := make(chan struct{})
	go func() { _ = server.Wait(); close(exited) }()
	t.Cleanup(func() { _ = server.Process.Kill(); <-exited })

	for {
		select {
		case <-exited:
			t.Fatalf("llama-server exited:\n%s", &log)
		case <-time.After(200 * time.Millisecond):
		}
		if response, err := http.Get(baseURL + "/health"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return baseURL
		}
	}
}
