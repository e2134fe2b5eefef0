package shell

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"gantry/tools/filetest"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("GANTRY_TEST_RUN_SCRIPT"); script != "" {
		r := NewRunner(Options{})
		_, _ = r.Run(context.Background(), Command{Script: script, OnOutput: func(s string) {
			r.mu.Lock() // waits until spawnProcess has registered the command with the watchdog
			defer r.mu.Unlock()
			fmt.Print(s)
		}})
		return
	}
	_ = flag.Set("rapid.seed", "1")
	goleak.VerifyTestMain(m)
}

func newRunner(t testing.TB, options Options) *Runner {
	if options.Root == "" {
		options.Root = filetest.CreateTempDir(t)
	}
	if options.OutputDir == "" {
		options.OutputDir = filepath.Join(filetest.CreateTempDir(t), "output")
	}
	r := NewRunner(options)
	t.Cleanup(r.Close)
	return r
}

func mustExecute(t testing.TB, r *Runner, c Command) Outcome {
	t.Helper()
	o, err := r.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

const gitCommand = "GIT_CONFIG_GLOBAL=/dev/null git -c user.name=t -c user.email=t@example.com"

// spawnChildrenScript starts three children: a default one, one that ignores
// SIGTERM and one in a new process group.
const spawnChildrenScript = `sleep 300 & a=$!; trap '' TERM; sleep 300 & b=$!; set -m; env -i sleep 300 & echo $$ $a $b $!; wait`
