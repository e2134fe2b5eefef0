package snapshot

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// BenchmarkSnapshots measures the snapshots around one command, and git status
// in the same repository for comparison. -short omits the largest tree.
func BenchmarkSnapshots(b *testing.B) {
	for _, fileCount := range []int{500, 5000, 100_000} {
		b.Run(fmt.Sprint(fileCount), func(b *testing.B) {
			if fileCount > 5000 && testing.Short() {
				b.Skip("takes a minute to set up")
			}
			p := newSourceTree(b, fileCount)
			b.Run("git-status", func(b *testing.B) {
				for b.Loop() {
					p.assertNoError(exec.Command("git", "-C", p.root, "status", "--porcelain").Run())
				}
			})
			b.Run("first", func(b *testing.B) {
				for b.Loop() {
					p.assertNoError(os.RemoveAll(p.stateDirectory))
					reopenStore(b, p)
				}
				b.ReportMetric(float64(p.store.pack.getSize()+p.store.tree.index.endOffset)/1e6, "MB-stored")
			})
			b.Run("restart", func(b *testing.B) {
				for b.Loop() {
					reopenStore(b, p)
				}
			})
			benchmarkCommands(b, p, "")
			reopenStore(b, p)
			p.store.watcher.closeWatches()
			p.store.isTreeStale = true
			benchmarkCommands(b, p, "-unwatched")
		})
	}
}

func reopenStore(b *testing.B, p *projectFixture) {
	b.StopTimer()
	p.store.Close()
	b.StartTimer()
	p.restartStore()
	p.mustRecordCommand(func() {})
}

func benchmarkCommands(b *testing.B, p *projectFixture, suffix string) {
	iteration := 0
	for _, scenario := range []struct {
		name        string
		applyChange func()
	}{
		{"idle", func() {}},
		{"write", func() { iteration++; p.writeFiles("pkg0/sub1/file12.go", fmt.Sprint(suffix, iteration)) }},
		{"create", func() {
			iteration++
			_ = os.Remove(p.resolvePath(fmt.Sprint("pkg0/new", iteration-1)))
			p.writeFiles(fmt.Sprint("pkg0/new", iteration), "new")
		}},
	} {
		b.Run(scenario.name+suffix, func(b *testing.B) {
			p.mustRecordCommand(func() {})
			for b.Loop() {
				p.mustRecordCommand(scenario.applyChange)
			}
		})
	}
}

// newSourceTree commits fileCount files of about 2 kB, ten per directory. It
// adds an ignored directory and a node_modules with half as many files.
func newSourceTree(b *testing.B, fileCount int) *projectFixture {
	p := newRepository(b, ".gitignore", "build/\n*.log\nnode_modules/\n")
	for i := range fileCount {
		var source strings.Builder
		for line := range 40 {
			fmt.Fprintf(&source, "func name%d(arg int) int { return arg * %d }\n", line, i*line)
		}
		p.writeFiles(fmt.Sprintf("pkg%d/sub%d/file%d.go", i/200, i/10%20, i), source.String())
	}
	p.writeFiles("build/out", "ignored")
	for i := range fileCount / 2 {
		p.writeFiles(fmt.Sprintf("node_modules/package%d/file%d.js", i/10, i), "export {}")
	}
	time.Sleep(time.Second) // let the mtimes age: git rereads files that are as new as its index
	p.mustRunShell("git -c core.bigFileThreshold=1 add -A && git commit -qm all")
	return p
}
