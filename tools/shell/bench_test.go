package shell

import (
	"context"
	"os/exec"
	"runtime"
	"testing"
)

func BenchmarkRun(b *testing.B) {
	r := newRunner(b, Options{})
	b.ReportAllocs()
	for b.Loop() {
		mustExecute(b, r, Command{Script: "echo hello", OnOutput: func(string) {}})
	}
}

// BenchmarkBareBash is the baseline for BenchmarkRun.
func BenchmarkBareBash(b *testing.B) {
	for b.Loop() {
		if _, err := exec.Command("bash", "-c", "echo hello").Output(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkGigabyteOutput(b *testing.B) {
	r := newRunner(b, Options{})
	b.SetBytes(1 << 30)
	for b.Loop() {
		mustExecute(b, r, Command{Script: "yes | head -c 1073741824", OnOutput: func(string) {}})
	}
	var memoryStats runtime.MemStats
	runtime.ReadMemStats(&memoryStats)
	b.ReportMetric(float64(memoryStats.Sys>>20), "MB-from-OS")
}

func BenchmarkInterrupt(b *testing.B) {
	for name, script := range map[string]string{"plain": "sleep 300 & echo up; wait", "ignores-SIGTERM": spawnChildrenScript} {
		b.Run(name, func(b *testing.B) {
			r := newRunner(b, Options{})
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				_, _ = r.Run(ctx, Command{Script: script, OnOutput: func(string) { cancel() }})
				cancel()
			}
		})
	}
}
