package secret

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestMeasureCorpus logs each line that the syntax rules redact in the source files
// below the directories in GANTRY_CORPUS, and the totals. Run it with -v.
func TestMeasureCorpus(t *testing.T) {
	roots := filepath.SplitList(os.Getenv("GANTRY_CORPUS"))
	if len(roots) == 0 {
		t.Skip("GANTRY_CORPUS is not set")
	}
	extensions := strings.Fields(".go .py .js .ts .rs .c .h .java .sh .md .rst .yml .yaml .toml .json .ini .cfg .xml .tf")
	redactor := NewRedactor(Sources{})
	for _, root := range roots {
		var fileCount, lineCount, redactedFileCount, redactedLineCount, keyLineCount int
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !slices.Contains(extensions, filepath.Ext(path)) {
				return err
			}
			content := readSmallFile(path)
			fileCount++
			lineCount += bytes.Count(content, []byte("\n"))
			spans := redactor.findSpans(content)
			if len(spans) == 0 {
				return nil
			}
			redactedFileCount++
			keyScanner := scanner{text: content, isComplete: true}
			keyScanner.findPrivateKeys(keyState{})
			for _, match := range spans {
				if slices.Contains(keyScanner.spans, match) {
					keyLineCount++
					continue
				}
				redactedLineCount++
				precedingText := takeSuffix(string(content[max(match.startOffset-40, 0):match.startOffset]), func(c byte) bool { return c != '\n' })
				t.Logf("%s: %s«%.50s»", entry.Name(), strings.TrimLeft(precedingText, " \t"), content[match.startOffset:match.endOffset])
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %d of %d files; %d lines, with %d lines of private keys and %d other values", root, redactedFileCount, fileCount, lineCount, keyLineCount, redactedLineCount)
	}
}
