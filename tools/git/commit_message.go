package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/textfile"
)

const maxMessageBytes = 1 << 20

// scissorsMarker follows the comment prefix on the line at which git truncates a message.
const scissorsMarker = " ------------------------ >8 ------------------------"

// InitialMessage is the text with which `git commit` would open the editor, without the status.
type InitialMessage struct {
	Text        string
	IsTemplate  bool  // Text is from commit.template, and must be edited before a commit
	TemplateErr error // the reason that a configured template was not read

	commentPrefix string // empty if commit.cleanup keeps comments, or if there is no Text
	hasScissors   bool
}

// IsComment reports whether StripComments removes line.
func (m InitialMessage) IsComment(line string) bool {
	return m.commentPrefix != "" && strings.HasPrefix(line, m.commentPrefix)
}

// StripComments removes comment lines and surrounding white space from editedText.
// If Text is empty, a line such as "#12 Fix" is kept, as with `git commit -m`.
func (m InitialMessage) StripComments(editedText string) string {
	var cleanedText strings.Builder
	for line := range strings.Lines(editedText) {
		trimmedLine := strings.TrimRight(line, " \t\r\n")
		if m.hasScissors && strings.HasSuffix(trimmedLine, scissorsMarker) {
			break
		}
		if !m.IsComment(line) {
			cleanedText.WriteString(trimmedLine + "\n")
		}
	}
	return strings.TrimSpace(cleanedText.String())
}

// readInitialMessage prefers SQUASH_MSG and MERGE_MSG to the template, as git does.
// It does not read a template for whose absolute path isSecret is true.
func (r *runner) readInitialMessage(isSecret func(path string) bool) (message InitialMessage, err error) {
	for _, name := range []string{"SQUASH_MSG", "MERGE_MSG"} {
		message.Text += textfile.ReadOptionalFile(filepath.Join(r.gitDir, name), maxMessageBytes, os.Lstat)
	}
	if message.Text == "" {
		message.Text, message.TemplateErr = r.readTemplate(isSecret)
		message.IsTemplate = message.Text != ""
	}
	if message.Text == "" {
		return message, nil
	}
	cleanupMode, err := r.readLine("config", "--default=default", "commit.cleanup")
	if err != nil {
		return message, err
	}
	message.hasScissors = cleanupMode == "scissors"
	if cleanupMode == "default" || cleanupMode == "strip" {
		// Commenting an empty line returns the prefix that core.commentChar or core.commentString selects.
		var commentedLine string
		commentedLine, err = r.runWithInput(strings.NewReader("\n"), "stripspace", "--comment-lines")
		message.commentPrefix = strings.TrimSuffix(commentedLine, "\n")
	}
	return message, err
}

// readTemplate returns the content of commit.template, or "" if that is not set.
func (r *runner) readTemplate(isSecret func(path string) bool) (string, error) {
	configuredPath, err := r.readLine("config", "--type=path", "--default=", "commit.template")
	if err != nil || configuredPath == "" {
		return "", err
	}
	path := fspath.MakeAbsolute(r.Root, configuredPath)
	if isSecret(path) || isSecret(fspath.RealPath(path)) {
		return "", fmt.Errorf("commit.template was not read: %s may contain secrets", configuredPath)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("commit.template was not read: %w", err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxMessageBytes {
		return "", fmt.Errorf("commit.template was not read: %s is not a regular file of at most %d MiB", configuredPath, maxMessageBytes>>20)
	}
	content, err := os.ReadFile(path)
	return string(content), err
}
