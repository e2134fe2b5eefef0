package sandbox_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"gantry/tools/filetest"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

func TestMain(m *testing.M) {
	if network := os.Getenv("GANTRY_TEST_DIAL"); network != "" {
		fmt.Print(dialAddress(network, os.Args[1]))
		return
	}
	_ = flag.Set("rapid.seed", "1")
	goleak.VerifyTestMain(m)
}

// testRunner runs commands in a Sandbox the way that gantry does.
type testRunner struct {
	*shell.Runner
	root string
}

func newRunner(t testing.TB, options shell.Options) *testRunner {
	if options.Root == "" {
		options.Root = filetest.CreateTempDir(t)
	}
	if options.OutputDir == "" {
		options.OutputDir = filepath.Join(filetest.CreateTempDir(t), "output")
	}
	r := &testRunner{shell.NewRunner(options), options.Root}
	t.Cleanup(r.Close)
	return r
}

func mustExecute(t testing.TB, r *testRunner, c shell.Command) shell.Outcome {
	t.Helper()
	o, err := r.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

const gitCommand = "GIT_CONFIG_GLOBAL=/dev/null git -c user.name=t -c user.email=t@example.com"

// newSandboxedRunner skips the test only if the system supports no sandbox, so
// that a policy bug fails it.
func newSandboxedRunner(t testing.TB, options shell.Options) *testRunner {
	t.Helper()
	r := newRunner(t, options)
	if err := r.CheckSandbox(); err != nil {
		if runtime.GOOS != "linux" || exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run() != nil {
			shelltest.RequireSandbox(t, err)
		}
		t.Fatal(err)
	}
	return r
}

func mustRunSandboxed(t testing.TB, r *testRunner, script string) shell.Outcome {
	t.Helper()
	return mustExecute(t, r, shell.Command{Script: script, IsSandboxed: true})
}

func mustSucceed(t testing.TB, r *testRunner, c shell.Command) shell.Outcome {
	t.Helper()
	o := mustExecute(t, r, c)
	if !o.IsSuccess() {
		t.Fatalf("%s: %v", c.Script, o)
	}
	return o
}
