package sandbox_test

import (
	"fmt"
	"testing"
	"time"

	"gantry/tools/filetest"
	"gantry/tools/shell"
)

// BenchmarkSandbox runs a command that creates a file, in a tree with a node_modules of half its size.
func BenchmarkSandbox(b *testing.B) {
	for _, fileCount := range []int{500, 10_000, 100_000} {
		b.Run(fmt.Sprint(fileCount, "-files"), func(b *testing.B) {
			root := filetest.CreateTempDir(b, ".env", "")
			for i := range fileCount {
				filetest.WriteFiles(b, root, fmt.Sprintf("%d/%d/%d.go", i/1000, i/10, i), "")
			}
			for i := range fileCount / 2 {
				filetest.WriteFiles(b, root, fmt.Sprintf("node_modules/%d/%d/%d.js", i/50, i/10, i), "")
			}
			time.Sleep(2 * time.Second) // wait for timestampResolution, after which the scanner relies on ctime
			r := newSandboxedRunner(b, shell.Options{Root: root})
			mustRunSandboxed(b, r, "true")
			for b.Loop() {
				mustRunSandboxed(b, r, ": >0/1/$RANDOM")
			}
		})
	}
}
