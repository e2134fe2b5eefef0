package tools

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gantry/tools/fspath"
	"gantry/tools/outputstore"
)

// maxNotesBytes is the number of result bytes reserved for trailing notes.
const maxNotesBytes = 400

func (e *Env) getContentBudget() int {
	return max(e.getMaxResultBytes()-maxNotesBytes, e.getMaxResultBytes()/2)
}

// getContentBudgetWithNotes returns the content budget minus len(notes), for
// notes that may exceed maxNotesBytes.
func (e *Env) getContentBudgetWithNotes(notes string) int {
	return max(e.getContentBudget()-len(notes), e.getContentBudget()/2)
}

// quoteNameIfNeeded quotes a name that would not print as one line of valid UTF-8.
func quoteNameIfNeeded(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return name
}

func replaceInvalidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func formatEncodingNote(assumedEncoding string) string {
	return "[Not UTF-8: " + assumedEncoding + " was assumed. If the text looks garbled, decode it with iconv.]\n"
}

// TruncateResult removes the middle of text if it exceeds the result limit, and
// saves the unmodified text in OutputDir.
func (e *Env) TruncateResult(text string) string {
	if len(text) <= e.getMaxResultBytes() {
		return text
	}
	note := fmt.Sprintf("\n[the middle of %d bytes is omitted", len(text))
	if path, err := outputstore.SaveText(e.OutputDir, text); err == nil {
		note += "; all of it is in " + path
	}
	note += "]\n"
	halfBytes := max(e.getMaxResultBytes()-len(note), 0) / 2
	return strings.ToValidUTF8(text[:halfBytes]+note+text[len(text)-halfBytes:], "")
}

// saveBackup writes data, which would otherwise be lost, to a new file in
// OutputDir. Unlike saved output, the file is never pruned.
func (t *Tree) saveBackup(data []byte) (path string, err error) {
	if err := os.MkdirAll(t.OutputDir, 0o700); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(t.OutputDir, "rescued-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	return f.Name(), errors.Join(err, f.Close())
}

// isSavedOutput reports whether the resolved path is in OutputDir, which
// contains output that a model already received in truncated form.
func (t *Tree) isSavedOutput(path string) bool {
	dir, err := t.ResolvePath(t.OutputDir)
	return t.OutputDir != "" && err == nil && fspath.IsWithin(path, dir)
}
