//go:build unix

package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"gantry/tools/fspath"
)

// runWithAndWithoutWatcher calls runTest with the watcher, then with polling.
func runWithAndWithoutWatcher(t *testing.T, runTest func(*testing.T, *projectFixture), pathsAndContents ...string) {
	for _, mode := range []string{"watched", "unwatched"} {
		t.Run(mode, func(t *testing.T) {
			p := newProject(t, pathsAndContents...)
			if mode == "unwatched" {
				p.store.watcher.closeWatches()
			}
			runTest(t, p)
		})
	}
}

func TestRacyRewriteIsDetected(t *testing.T) {
	runWithAndWithoutWatcher(t, func(t *testing.T, p *projectFixture) {
		// The scan must run in the same clock tick as the write, which can take several
		// attempts under load.
		for attemptCount, isRacy := 0, false; !isRacy; attemptCount++ {
			if attemptCount == 200 {
				t.Fatal("no scan marked the newly written file as racy")
			}
			p.writeFiles("f", "aaa")
			p.mustRecordCommand(func() {
				entry := p.store.tree.getEntry("f")
				if isRacy = entry.Racy; isRacy {
					// Simulate a file system clock that has not advanced since the scan.
					p.writeFiles("f", "bbb")
					entry.Stamp = mustStatStamp(p, "f")
					p.store.tree.applyUpdate(entryUpdate{"f", entry})
				}
			})
		}
		p.mustUndo()
		p.assertFileContents("f", "aaa")
	})
}

func TestChangesWithoutWatchEventsAreRecorded(t *testing.T) {
	runWithAndWithoutWatcher(t, func(t *testing.T, p *projectFixture) {
		stateBefore := p.readTreeState()
		for _, script := range []string{
			"mv a x; mv b a; mv x b", "echo more >> a/sub/f", "ln a/sub/f second; echo more >> second", "echo again >> second",
			"touch -r b/sub/f time; echo c > b/sub/f; touch -r time b/sub/f",
		} {
			p.mustRecordScript(script)
		}
		p.mustUndo()
		p.assertTreeState(stateBefore)
	}, "a/sub/f", "a\n", "b/sub/f", "b\n")
}

func TestReplacedOpenDirectoryIsRescanned(t *testing.T) {
	runWithAndWithoutWatcher(t, func(t *testing.T, p *projectFixture) {
		p.mustRunShell("mkdir dir")
		dir, err := os.Open(p.resolvePath("dir"))
		p.assertNoError(err)
		defer dir.Close()
		p.mustRecordScript("rmdir dir; mkdir dir; echo x > dir/x")
		p.mustUndo()
		p.assertFileContents("dir/x", "")
	})
}

func TestDeletedProjectRootIsRestored(t *testing.T) {
	runWithAndWithoutWatcher(t, func(t *testing.T, p *projectFixture) {
		p.mustRecordCommand(func() { p.assertNoError(os.RemoveAll(p.root)) })
		p.mustUndo()
		p.assertFileContents("a", "1", "dir/b", "2")
	}, "a", "1", "dir/b", "2")
}

func TestIgnoreFileChangesDoNotAffectCoverage(t *testing.T) {
	runWithAndWithoutWatcher(t, func(t *testing.T, p *projectFixture) {
		stateBefore := p.readTreeState()
		p.mustRecordScript("echo src > .gitignore; echo changed > src/f")
		p.mustRecordScript("true")
		p.mustUndo()
		p.assertTreeState(stateBefore)

		p.startTurn()
		p.writeFiles(".gitignore", "")
		p.mustRecordScript("echo changed > deps/lib")
		p.mustUndo()
		p.assertFileContents("deps/lib", "lib")
	}, ".gitignore", "deps/\n.env\n", ".env", "key", "deps/lib", "lib", "src/f", "f")
}

func TestFileMovedIntoProjectNeedsConfirmation(t *testing.T) {
	p := newProject(t, "../cache/data", "only copy")
	if getBirthTime(p.resolvePath("../cache/data")) == 0 {
		t.Skip("the file system has no birth times")
	}
	time.Sleep(20 * time.Millisecond) // the kernel sets birth times, so a fake clock has no effect
	p.mustRecordScript("mv ../cache/data data; echo new > new")
	p.mustUndo()
	p.assertFileContents("data", "only copy", "new", "")
}

func TestOversizedFileIsReportedAndNotRead(t *testing.T) {
	p := newProject(t, "huge", "", "a", "1")
	p.assertNoError(os.Truncate(p.resolvePath("huge"), 5<<30))
	p.mustRunShell("mkfifo pipe")
	assertContainsAll(t, p.mustRecordScript("echo 2 > a"), "huge", "1 GB")
	assertContainsAll(t, p.mustPlanUndo().CoverageNote, "huge")
	p.mustRecordScript("echo more >> huge")
	assertContainsAll(t, strings.Join(p.mustPlanUndo().Warnings, " "), "huge")
	p.mustUndo()
	if p.assertFileContents("a", "1"); p.store.pack.getSize() > 1000 || !fspath.Exists(p.resolvePath("huge")) {
		t.Errorf("the pack has %d bytes", p.store.pack.getSize())
	}
}

func TestHomeAndOversizedRootsAreNotScanned(t *testing.T) {
	for expectedWarning, setUpFixture := range map[string]func(*testing.T, *projectFixture){
		"home directory": func(t *testing.T, p *projectFixture) { t.Setenv("HOME", p.root) },
		"over 2 files":   func(_ *testing.T, p *projectFixture) { p.store.ensureInitialized(); p.store.maxEntryCount = 2 },
	} {
		t.Run(expectedWarning, func(t *testing.T) {
			p := newProject(t, "a", "1", "b", "2", "c", "3")
			setUpFixture(t, p)
			assertContainsAll(t, p.mustRecordScript("echo ran > b"), expectedWarning)
			if p.store.pack.getSize() > 0 {
				t.Error("files were copied")
			}
			p.mustRecordEdit("a", "edited")
			assertContainsAll(t, strings.Join(p.mustPlanUndo().Warnings, " "), expectedWarning)
			p.mustUndo()
			p.assertFileContents("a", "1", "b", "ran\n")
		})
	}
}

func TestStateDirectoryInProjectIsExcluded(t *testing.T) {
	p := newProject(t, "state/gantry/sessions/log", "1")
	p.stateDirectory = p.resolvePath("state/gantry/snapshots")
	p.restartStore()
	p.mustRecordScript("echo x > a; printf 2 > state/gantry/sessions/log")
	p.mustUndo()
	p.assertFileContents("a", "", "state/gantry/sessions/log", "2")
}

func TestChangeRunsWhenStoreIsUnusable(t *testing.T) {
	p := newProject(t, "../state", "not a directory")
	assertContainsAll(t, p.mustRecordScript("echo ran > a"), "snapshot failed", "not a directory")
	p.mustRecordEdit("b", "ran")
	p.assertFileContents("a", "ran\n", "b", "ran")
}

func TestCanceledCommandIsRecorded(t *testing.T) {
	p := newProject(t, "a", "1")
	ctx, cancel := context.WithCancel(t.Context())
	err := p.store.RecordCommand(ctx, p.turn, ignoreWarning, func() error { p.writeFiles("a", "2"); cancel(); return ctx.Err() })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("unexpected error: %v", err)
	}
	if err := p.store.RecordCommand(ctx, p.turn, ignoreWarning, func() error { panic("the command ran after cancellation") }); err == nil {
		t.Fatal("expected an error for a canceled context")
	}
	p.mustUndo()
	p.assertFileContents("a", "1")
}

// runChildUntilKilled reruns the test in a child process, and asserts that a
// signal ends it.
func runChildUntilKilled(t *testing.T, p *projectFixture) {
	childCmd := exec.Command(os.Args[0], "-test.run", t.Name())
	childCmd.Env = append(os.Environ(), "KILLED_IN="+p.root)
	if output, err := childCmd.CombinedOutput(); childCmd.ProcessState.ExitCode() != -1 {
		t.Fatalf("the child was not killed (%v):\n%s", err, output)
	}
}

// killCurrentProcess updates the heartbeat and sends SIGKILL, so that all earlier writes
// precede the recorded kill time.
func killCurrentProcess(s *Store) error {
	_ = os.Chtimes(s.getMarkerPath(), time.Time{}, time.Now())
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

func TestKilledCommandIsRecovered(t *testing.T) {
	if root := os.Getenv("KILLED_IN"); root != "" {
		store := Open(root+"/../state", root)
		_ = store.RecordCommand(t.Context(), Turn{ID: "1"}, ignoreWarning, func() error {
			_ = errors.Join(os.WriteFile(root+"/a", []byte("agent"), 0o644), os.Remove(root+"/dir/b"))
			return killCurrentProcess(store)
		})
	}
	p := newProject(t, "a", "old", "dir/b", "old", "c", "old")
	runChildUntilKilled(t, p)
	time.Sleep(3 * heartbeatInterval) // the ctime of the next write must exceed the kill time
	p.writeFiles("c", "mine")
	plan := p.mustPlanUndo()
	assertContainsAll(t, strings.Join(plan.Warnings, " "), "stopped")
	p.mustApplyPlan(plan)
	p.assertFileContents("a", "old", "dir/b", "old", "c", "mine")
}

func TestKilledEditIsRecovered(t *testing.T) {
	if root := os.Getenv("KILLED_IN"); root != "" {
		store := Open(root+"/../state", root)
		_, _ = store.RecordEdit(t.Context(), Turn{ID: "1"}, []string{"a"}, func() error {
			_ = os.WriteFile(root+"/a", []byte("half"), 0o644)
			return killCurrentProcess(store)
		})
	}
	p := newProject(t, "a", "old")
	runChildUntilKilled(t, p)
	p.mustUndo()
	p.assertFileContents("a", "old")
}

// countdownContext is canceled after remainingCalls calls of Err.
type countdownContext struct {
	context.Context
	remainingCalls atomic.Int64
}

func (c *countdownContext) Err() error {
	if c.remainingCalls.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCanceledScanResumes(t *testing.T) {
	for callCount := range int64(30) {
		p := newProject(t, "a", "1", "d/b", "2", "d/e/c", "3", "f/g", "4", "f/h", "5")
		ctx := &countdownContext{Context: t.Context()}
		ctx.remainingCalls.Store(callCount)
		_ = p.store.RecordCommand(ctx, p.turn, ignoreWarning, func() error { return nil })
		if p.writeFiles("d/mine", "6"); callCount%2 == 0 {
			p.restartStore()
		}
		stateBefore := p.readTreeState()
		p.mustRecordCommand(func() {
			p.assertNoError(errors.Join(os.RemoveAll(p.resolvePath("d")), os.RemoveAll(p.resolvePath("f"))))
		})
		p.mustUndo()
		p.assertTreeState(stateBefore)
	}
}

func TestEditDoesNotWaitForInitialScan(t *testing.T) {
	p := newProject(t, "a", "1")
	ctx, cancel := context.WithCancel(t.Context())
	p.store.cancelInitialScan = cancel
	scanStarted := make(chan struct{})
	go p.store.withLock(ctx, func(error) error { //nolint:errcheck // simulates a scan that runs until it is canceled
		return p.store.withoutMutex(func() error { close(scanStarted); <-ctx.Done(); return nil })
	})
	<-scanStarted
	p.mustRecordEdit("a", "2")
	p.mustUndo()
	p.assertFileContents("a", "1")
}

func TestConcurrentStoresAreSerialized(t *testing.T) {
	p := newProject(t, "base", "x")
	var group sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		store := Open(p.stateDirectory, p.root)
		t.Cleanup(store.Close)
		store.StartInitialScan(t.Context())
		group.Go(func() {
			for i := range 10 {
				err := store.RecordCommand(t.Context(), Turn{ID: name, Session: name}, func(text string) { t.Error(text) }, func() error {
					return os.WriteFile(p.resolvePath(fmt.Sprint(name, i)), []byte(fmt.Sprint(name, i)), 0o644)
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	plan, err := p.store.PlanUndo(t.Context(), Selection{SessionID: "a"})
	p.assertNoError(err)
	if report := p.mustApplyPlan(plan); strings.Join(report.ChangedPaths, "") != "a0a1a2a3a4a5a6a7a8a9" {
		t.Errorf("ChangedPaths = %q", report.ChangedPaths)
	}
	p.assertFileContents("b9", "b9")
}

func mustStatStamp(p *projectFixture, relativePath string) fileStamp {
	var status unix.Stat_t
	p.assertNoError(unix.Lstat(p.resolvePath(relativePath), &status))
	return newFileStamp(&status)
}

func TestHistoryIsReadableDuringCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t)
		p.mustRecordEdit("a", "x")
		p.mustRecordCommand(func() {
			for _, store := range []*Store{p.store, Open(p.stateDirectory, p.root)} {
				if files, err := store.ListChanges(t.Context(), Selection{}); len(files) != 1 || err != nil {
					t.Errorf("unexpected files %v or error %v", files, err)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				if _, err := store.RecordEdit(ctx, p.turn, nil, func() error { return nil }); err == nil {
					t.Error("an edit ran during a command")
				}
				cancel()
				plan, _ := store.PlanUndo(t.Context(), Selection{})
				if _, err := plan.Apply(t.Context()); !errors.Is(err, ErrBusy) {
					t.Errorf("Apply during a command returned %v, expected ErrBusy", err)
				}
			}
		})
	})
}
