package outputstore

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func mustSaveText(t *testing.T, dir, text string) string {
	t.Helper()
	path, err := SaveText(dir, text)
	if savedText, _ := os.ReadFile(path); err != nil || string(savedText) != text {
		t.Fatalf("saved %q: %v", savedText, err)
	}
	return path
}

func TestFileNameDependsOnContent(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	firstPath, differentPath, repeatedPath := mustSaveText(t, dir, "one"), mustSaveText(t, dir, "two"), mustSaveText(t, dir, "one")
	if entries, _ := os.ReadDir(dir); firstPath != repeatedPath || firstPath == differentPath || len(entries) != 2 {
		t.Errorf("%s, %s, %s in %v", firstPath, differentPath, repeatedPath, entries)
	}
}

func TestOldAndExcessOutputIsPruned(t *testing.T) {
	for _, c := range []struct {
		name        string
		byteCount   int64
		age         time.Duration
		shouldExist bool
	}{
		{"output-recent.txt", 1, time.Hour, true},
		{"output-old.txt", 1, maxAge + time.Hour, false},
		{"output-excess.txt", maxTotalBytes, time.Hour, false},
		{"rescued-1", 1, maxAge + time.Hour, true},
	} {
		dir := t.TempDir()
		newerPath, path, modTime := mustSaveText(t, dir, "newer"), filepath.Join(dir, c.name), time.Now().Add(-c.age)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, c.byteCount), os.Chtimes(path, modTime, modTime)); err != nil {
			t.Fatal(err)
		}
		mustSaveText(t, dir, "newest")
		_, err := os.Stat(path)
		if _, newerErr := os.Stat(newerPath); (err == nil) != c.shouldExist || newerErr != nil {
			t.Errorf("%s: %v, %v", c.name, err, newerErr)
		}
	}
}
