package llm

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/config"
)

// countingScript prints command-key-N at its Nth run.
const countingScript = `echo run >>runs; echo command-key-$(grep -c run runs)`

func mustLoadKeyCommand(t *testing.T, script string) (*config.Settings, Options) {
	t.Helper()
	settings, options := mustLoadUserSettings(t, "providers.xai.key_command = ['sh', '-c', '''"+script+"''']", "XAI_API_KEY=unused")
	options.KeyCommands = &KeyCommands{}
	t.Cleanup(options.KeyCommands.Close)
	return settings, options
}

func countKeyCommandRuns(settings *config.Settings) int {
	data, _ := os.ReadFile(filepath.Join(settings.Providers["xai"].KeyCommandDir, "runs"))
	return strings.Count(string(data), "run")
}

// requireKey returns a handler that accepts only key. It rejects any other key with status,
// and echoes the rejected key.
func requireKey(key string, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		handler := respondWithText("done")
		if authorization := req.Header.Get("Authorization"); authorization != "Bearer "+key {
			handler = respondWithStatus(status, formatOpenAIError("expired: "+authorization))
		}
		handler(w, req)
	}
}

func TestKeyCommandRunsOnceAndAgainAfterRejection(t *testing.T) {
	settings, options := mustLoadKeyCommand(t, countingScript)
	var reportedKeys []string
	options.KeyCommands.OnKey = func(key string) { reportedKeys = append(reportedKeys, key) }
	for i, status := range []int{http.StatusUnauthorized, http.StatusUnauthorized, http.StatusForbidden} {
		var clients []*Client
		for range 8 {
			clients = append(clients, mustOpenWithHandler(t, settings, options, "xai", requireKey(fmt.Sprint("command-key-", i+1), status)))
		}
		assertEqual(t, "run count after Open", countKeyCommandRuns(settings), i)
		var waitGroup sync.WaitGroup
		for _, client := range clients {
			waitGroup.Go(func() {
				_, err := client.Stream(t.Context(), newRequest(), nil)
				assertEqual(t, "error", err, nil)
			})
		}
		waitGroup.Wait()
	}
	assertEqual(t, "reported keys", strings.Join(reportedKeys, " "), "command-key-1 command-key-2 command-key-3")
}

func TestRejectedCommandKeyIsRetriedOnceAndRedacted(t *testing.T) {
	settings, options := mustLoadKeyCommand(t, countingScript)
	var log strings.Builder
	options.Logger = newDebugLogger(&log)
	_, err := mustOpenWithHandler(t, settings, options, "xai", requireKey("other", http.StatusUnauthorized)).Stream(t.Context(), newRequest(), nil)
	assertContains(t, fmt.Sprint(err), "expired: Bearer [key]", "Check that key_command of [providers.xai] prints a valid API key")
	assertEqual(t, "the log contains a key", strings.Contains(log.String(), "command-key"), false)
	assertEqual(t, "run count", countKeyCommandRuns(settings), 2)
}

func TestKeyCommandFailureSendsNoRequest(t *testing.T) {
	for script, expected := range map[string]string{
		"echo command-key-1; echo not signed in command-key-1 >&2; exit 3": "failed with exit status 3: not signed in [key]",
		"cat":                              "printed no API key",
		"echo command-key-1 >/dev/tty":     "failed with exit status",
		"echo command-key-1; echo user: a": "printed several lines",
		"yes command-key-1":                "printed more than 16 kB",
	} {
		settings, options := mustLoadKeyCommand(t, "echo run >>runs; "+script)
		client := mustOpenWithHandler(t, settings, options, "xai", func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
		for i := range 2 {
			_, err := client.Stream(t.Context(), newRequest(), nil)
			assertContains(t, fmt.Sprint(err), "key_command of [providers.xai] "+expected, "Run the command in a terminal")
			assertEqual(t, "the error contains the key", strings.Contains(fmt.Sprint(err), "command-key"), false)
			assertEqual(t, "run count", countKeyCommandRuns(settings), i+1)
		}
	}
}

func TestKeyCommandTimeoutAndMissingProgram(t *testing.T) {
	_, err := runKeyCommand(t.Context(), []string{"sleep", "1000"}, t.TempDir(), time.Nanosecond)
	assertContains(t, fmt.Sprint(err), "did not finish within 1ns")
	_, err = runKeyCommand(t.Context(), []string{"./print key"}, t.TempDir(), time.Minute)
	assertContains(t, fmt.Sprint(err), "cannot start", "./print key")
}

func TestUnsavedKeyCommandRunsInHomeDirectory(t *testing.T) {
	homeDir := t.TempDir()
	settings := &config.Settings{Providers: map[string]config.Provider{"xai": {KeyCommand: []string{"sh", "-c", `echo "$PWD"`}}}}
	client := mustOpenWithHandler(t, settings, Options{Getenv: newGetenv("HOME", homeDir)}, "xai", requireKey(homeDir, http.StatusUnauthorized))
	_, err := client.Stream(t.Context(), newRequest(), nil)
	assertEqual(t, "error", err, nil)
}

func TestKeyCommandOutlivesRequestUntilClose(t *testing.T) {
	settings, options := mustLoadKeyCommand(t, "sleep 1000")
	command := mustOpenWithHandler(t, settings, options, "xai", nil).provider.keyCommand
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := command.getKeyRun(ctx, nil)
	assertContains(t, fmt.Sprint(err), "has not finished")
	options.KeyCommands.Close()
	assertEqual(t, "error of the run", fmt.Sprint(command.latestRun.err), "was canceled")
}
