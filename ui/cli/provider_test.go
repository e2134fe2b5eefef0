package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gantry/agent/llm"
	"gantry/agent/mockmodel"
)

func assertOutputContains(t *testing.T, command *exec.Cmd, expected string) {
	t.Helper()
	if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), expected) {
		t.Fatalf("%v: error is %v, and the output must contain %q:\n%s", command.Args, err, expected, output)
	}
}

func TestTeamLandsAllTasksUnderConcurrencyLimit(t *testing.T) {
	const taskCount, maxConcurrency = 16, 2
	plan := "---\ncheck: 'true'\ntasks:\n"
	for index := range taskCount {
		plan += fmt.Sprintf("  - {name: t%d, description: Write it., owns: [t%d.txt]}\n", index, index)
	}
	designScript := mockmodel.NewSequence(mockmodel.NewTextStep(plan+"---\n# Architecture\nOne file for each task.\n"), mockmodel.NewTextStep(`[{"path": "README", "content": "x"}]`))
	model := &mockmodel.Model{Script: func(req llm.Request) mockmodel.Step {
		taskName, isWorker := strings.CutPrefix(req.Messages[0].Text, "Task: ")
		switch {
		case !isWorker:
			return designScript(req)
		case len(req.Messages) == 1:
			return mockmodel.NewCallStep("write_file", "path", strings.Fields(taskName)[0]+".txt", "content", "done\n")
		}
		return mockmodel.NewTextStep("Done.")
	}}
	var activeCount, rejectionCount atomic.Int32
	newCommand := newCommandFactory(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer activeCount.Add(-1)
		if activeCount.Add(1) > maxConcurrency {
			rejectionCount.Add(1)
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many concurrent requests", http.StatusTooManyRequests)
			return
		}
		// Workers' requests stay open until the limit was hit, so the test cannot pass without a rejection.
		for len(model.Requests()) >= 2 && req.Method == http.MethodPost && rejectionCount.Load() == 0 && req.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		model.ServeHTTP(w, req)
	}))
	command := newCommand("team", "--yes", "--workers", "8", "Write the files")
	assertOutputContains(t, command, fmt.Sprintf("Landed %d tasks", taskCount))
	for index := range taskCount {
		if content, err := os.ReadFile(filepath.Join(command.Dir, fmt.Sprintf("t%d.txt", index))); string(content) != "done\n" {
			t.Errorf("file of task %d contains %q, error is %v", index, content, err)
		}
	}
}

func TestRunEndsAfterFinishReasonDespitePings(t *testing.T) {
	newCommand := newCommandFactory(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			http.NotFound(w, req)
			return
		}
		_, _ = io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}]}`+"\n\n")
		fmt.Fprint(w, `data: {"choices":[],"usage":{"prompt_tokens":77,"completion_tokens":1}}`+"\n\n")
		for req.Context().Err() == nil {
			fmt.Fprint(w, ": ping\n\n")
			w.(http.Flusher).Flush()
			time.Sleep(time.Second)
		}
	}))
	assertOutputContains(t, newCommand("run", "--json", "go"), `"outcome":"answered","answer":"hello","usage":{"input":77`)
}

func TestAnthropicBaseURLSelectsGateway(t *testing.T) {
	const apiKey = "sk-ant-0123456789"
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.Header.Get("X-Api-Key") + " " + req.URL.Path {
		case apiKey + " /anthropic/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"claude-gateway"}]}`)
		case apiKey + " /anthropic/v1/messages":
			fmt.Fprint(w, `data: {"type":"content_block_delta","delta":{"text":"from the gateway"}}`+"\n\n")
			fmt.Fprint(w, `data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}`+"\n\n")
		default:
			t.Errorf("unexpected request: %s %s", req.Method, req.URL)
			http.NotFound(w, req)
		}
	}))
	defer gateway.Close()
	newCommand := newCommandFactory(t, http.NotFoundHandler())
	for expected, args := range map[string][]string{"from the gateway": {"run", "go"}, "anthropic/claude-gateway": {"models"}} {
		command := newCommand(args...)
		// HTTPS_PROXY routes any request for the real Anthropic API to the local
		// gateway.
		command.Env = append(command.Env, "GANTRY_BASE_URL=", "GANTRY_MODEL=", "HTTPS_PROXY="+gateway.URL,
			"ANTHROPIC_API_KEY="+apiKey, "ANTHROPIC_BASE_URL="+gateway.URL+"/anthropic")
		assertOutputContains(t, command, expected)
	}
}
