package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"gantry/tools/filetest"
)

func TestScannerDetectsChangeWithRestoredModTime(t *testing.T) {
	root := filetest.CreateTempDir(t, "a/b/main.go", "")
	// Advance past the kernel's timestamp granularity, so that the next write changes ctime.
	for probeDir := t.TempDir(); readFileStatus(probeDir).changeTimeNanos <= readFileStatus(root+"/a/b").changeTimeNanos; {
		_ = os.Chmod(probeDir, 0o700)
	}
	scanner := protectedPathScanner{root: root}
	scanTime := time.Now().Add(2 * timestampResolution)
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(scanTime))
		_, _ = scanner.scanTree()
	})
	if scanner.listingsByPath[root+"/a/b"].changeTimeNanos == 0 {
		t.Fatal("the scanner did not record ctime")
	}
	info, _ := os.Stat(root + "/a/b")
	filetest.WriteFiles(t, root, "a/b/.env", "")
	_ = os.Chtimes(root+"/a/b", time.Time{}, info.ModTime())
	if findings, err := scanner.scanTree(); err != nil || !slices.Equal(findings.secretPaths, []string{root + "/a/b/.env"}) {
		t.Error(findings, err)
	}
}

func TestIncrementalScanEqualsFullScan(t *testing.T) {
	root := filetest.CreateTempDir(t)
	for i := range minWatchedDirectories { // fill the polling quota, so that the directories created later get inotify watches
		filetest.WriteFiles(t, root, fmt.Sprintf("0/%d/file", i), "")
	}
	scanner := protectedPathScanner{root: root}
	defer scanner.watcher.Close()
	_, _ = scanner.scanTree()
	directoryGenerator := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3), func(names []string) string {
		return filepath.Join(root, filepath.Join(names...))
	})
	rapid.Check(t, func(t *rapid.T) {
		for range rapid.IntRange(1, 6).Draw(t, "operation count") {
			// An operation that fails, such as a move into itself, changes nothing.
			switch path := directoryGenerator.Draw(t, "path"); rapid.IntRange(0, 5).Draw(t, "operation") {
			case 0:
				_ = os.MkdirAll(path+"/.git", 0o755)
			case 1, 2:
				_ = os.MkdirAll(path, 0o755)
				_ = os.WriteFile(path+"/.env", nil, 0o644)
			case 3:
				_ = os.Rename(path, directoryGenerator.Draw(t, "destination"))
			case 4:
				_ = os.RemoveAll(path)
			case 5:
				_ = os.Remove(path + "/.env")
			}
		}
		actual, _ := scanner.scanTree()
		fullScanner := protectedPathScanner{root: root}
		fullScanner.watcher.Close()
		if expected, _ := fullScanner.scanTree(); !reflect.DeepEqual(actual, expected) || len(scanner.listingsByPath) != len(fullScanner.listingsByPath) {
			t.Fatalf("incremental scan found %v, expected %v", actual, expected)
		}
	})
}
