package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gantry/ui/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"gantry": func() { os.Exit(cli.Main(context.Background(), os.Args[1:])) }})
}

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCommandFactory returns a function that builds gantry commands for a new
// project and home directory, with modelHandler as the provider.
func newCommandFactory(t testing.TB, modelHandler http.Handler) func(args ...string) *exec.Cmd {
	server, home, projectDir := httptest.NewServer(modelHandler), t.TempDir(), t.TempDir()
	t.Cleanup(server.Close)
	return func(args ...string) *exec.Cmd {
		cmd := exec.Command("gantry", args...)
		cmd.Dir = projectDir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TERM=xterm-256color", "GANTRY_BASE_URL=" + server.URL + "/v1", "GANTRY_MODEL=scripted"}
		return cmd
	}
}
