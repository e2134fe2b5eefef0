package e2etest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// setDigestVariable implements setdigest. It duplicates the hash with which released
// versions name their directories, because calling the production code would hide
// a change that orphans stored data.
func setDigestVariable(s *scenario, args []string) {
	hexDigest := fmt.Sprintf("%x", sha256.Sum256([]byte(args[2])))
	s.Setenv(args[0], hexDigest[:mustParseInt(s, args[1])])
}

// copyFixture copies testdata/formats/args[0] to args[1]. The copies have the
// owner-only permissions that gantry gives its own files.
func copyFixture(s *scenario, args []string) {
	sourceDir := filepath.Join(s.testdataDir, "formats", args[0])
	s.Check(filepath.WalkDir(sourceDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		targetPath := filepath.Join(s.MkAbs(args[1]), path[len(sourceDir):])
		if err := os.MkdirAll(filepath.Dir(targetPath), 0o700); err != nil {
			return err
		}
		return os.WriteFile(targetPath, []byte(expandPlaceholders(s, s.ReadFile(path))), 0o600)
	}))
}

// expandPlaceholders replaces {{NOW}} with the current time and any other
// {{NAME}} with that environment variable.
func expandPlaceholders(s *scenario, text string) string {
	return regexp.MustCompile(`\{\{[A-Z_]+\}\}`).ReplaceAllStringFunc(text, func(placeholder string) string {
		name := placeholder[2 : len(placeholder)-2]
		if name == "NOW" {
			return time.Now().Format(time.RFC3339Nano)
		}
		if s.Getenv(name) == "" {
			s.Fatalf("the fixture requires $%s; set it with env", name)
		}
		return s.Getenv(name)
	})
}
