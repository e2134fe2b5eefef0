package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// newProviderCommandFactory is like newCommandFactory, but handler is the built-in
// provider openai and, at /api.json, the source of the model catalog.
func newProviderCommandFactory(t *testing.T, handler http.HandlerFunc) func(args ...string) *exec.Cmd {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	newCommand := newCommandFactory(t, http.NotFoundHandler())
	return func(args ...string) *exec.Cmd {
		command := newCommand(args...)
		// HTTPS_PROXY keeps a request for a real host on loopback.
		command.Env = append(command.Env, "GANTRY_BASE_URL=", "GANTRY_MODEL=", "HTTPS_PROXY="+server.URL,
			"OPENAI_API_KEY=sk-test-0123456789", "OPENAI_BASE_URL="+server.URL+"/v1", "GANTRY_MODELS_URL="+server.URL+"/api.json")
		return command
	}
}

func writeResponsesReply(w io.Writer, text string, inputTokens int) {
	fmt.Fprintf(w, `data: {"type":"response.output_text.delta","delta":%q}`+"\n\n", text)
	fmt.Fprintf(w, `data: {"type":"response.completed","response":{"usage":{"input_tokens":%d,"output_tokens":0}}}`+"\n\n", inputTokens)
}

func TestModelsRefreshDownloadsOnlyWhenAsked(t *testing.T) {
	var downloadCount atomic.Int32
	newCommand := newProviderCommandFactory(t, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/api.json":
			if req.Header.Get("Authorization") != "" {
				t.Error("the catalog request has an API key")
			}
			if downloadCount.Add(1) > 2 {
				fmt.Fprint(w, "<html>Sign in</html>")
				return
			}
			const modelJSON = `{"tool_call":true,"limit":{"context":500000,"output":9000},"cost":{"input":7,"output":21}}`
			fmt.Fprint(w, `{"openai":{"models":{"gpt-next":`+modelJSON+`,"gpt-6.2-sol":`+modelJSON+`}}}`)
		case "/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"gpt-next"},{"id":"gpt-6.2-sol"},{"id":"gpt-6.1-sol"}]}`)
		default:
			writeResponsesReply(w, "hello", 100_000)
		}
	})
	assertOutputContains(t, newCommand("models"), "gpt-6.2-sol  922k tokens, $2 in, $10 out per million, more above 272k")
	assertOutputContains(t, newCommand("run", "--model", "openai/gpt-next", "go"), "cost unknown")
	if actualCount := downloadCount.Load(); actualCount != 0 {
		t.Fatalf("%d downloads without --refresh", actualCount)
	}

	assertOutputContains(t, newCommand("models", "--refresh"), " models, 1 new, 1 repriced, 0 otherwise changed.\n")
	assertOutputContains(t, newCommand("models", "--refresh", "openai"), "0 new, 0 repriced, 0 otherwise changed.\nopenai/gpt-next     500k tokens, $7 in")
	output, err := newCommand("models", "--refresh").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "The catalog is unchanged") {
		t.Errorf("an invalid download ended with %v: %s", err, output)
	}
	assertOutputContains(t, newCommand("run", "--model", "openai/gpt-next", "go"), "$0.70")
	assertOutputContains(t, newCommand("models"), "gpt-6.1-sol  922k tokens, $2 in")
}

func TestCompactionStartsBelowPriceTier(t *testing.T) {
	const tierTokens, turnCount = 272_000, 7
	turnPrompt, largePrompt := strings.Repeat("word ", 40_000), strings.Repeat("word ", 250_000)
	for name, testCase := range map[string]struct {
		flags               []string
		prompts             []string
		isCompactionEnabled bool
	}{
		"default":                 {nil, slices.Repeat([]string{turnPrompt}, turnCount), true},
		"explicit context window": {[]string{"--context-window", "922000"}, slices.Repeat([]string{turnPrompt}, turnCount), false},
		"prompt above the tier":   {nil, []string{"hello", largePrompt}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var summaryCount, surchargedCount atomic.Int32
			newCommand := newProviderCommandFactory(t, func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				inputTokens := len(body) / 4
				if inputTokens > tierTokens {
					surchargedCount.Add(1)
				}
				if !gjson.GetBytes(body, "tools").Exists() {
					summaryCount.Add(1)
				}
				writeResponsesReply(w, "noted", inputTokens)
			})
			args := append([]string{"run", "--model", "openai/gpt-6.2-sol"}, testCase.flags...)
			for i, prompt := range testCase.prompts {
				command := newCommand(args...)
				command.Stdin = strings.NewReader(fmt.Sprint(i, " ", prompt))
				assertOutputContains(t, command, "noted")
				if i == 0 {
					args = append(args, "--continue")
				}
			}
			if (summaryCount.Load() > 0) != testCase.isCompactionEnabled || (surchargedCount.Load() == 0) != testCase.isCompactionEnabled {
				t.Errorf("%d summary requests, and %d requests above %d tokens", summaryCount.Load(), surchargedCount.Load(), tierTokens)
			}
		})
	}
}
