package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/agent/permission"
	"gantry/tools/textfmt"
)

const (
	// maxAttachments limits the number of files attached to one prompt.
	maxAttachments = 50
	// maxMissingDetails limits the missing paths that get an individual warning,
	// because each costs a search for similar names.
	maxMissingDetails = 5
)

// attachMentions appends the files that input mentions to its Attachments. It returns a
// warning for each skipped mention that is probably a path.
func (t *turn) attachMentions(ctx context.Context, input *Input) (warnings []string) {
	resolver := mentionResolver{t.runtime.Tree, map[string][]string{}}
	seenMentions := map[string]bool{}
	var missingPaths, excessMentions []string
	attachedCount := 0
	for i, text := range slices.Concat(input.Mentions, input.CommandMentions) {
		if seenMentions[text] {
			continue
		}
		seenMentions[text] = true
		target, found := resolver.resolveMention(text)
		switch {
		case !found:
			if resolver.isProbablePath(target.path) {
				missingPaths = append(missingPaths, target.path)
			}
		case attachedCount == maxAttachments:
			excessMentions = append(excessMentions, text)
		default:
			if err := t.attachFile(ctx, &input.Prompt, target, i >= len(input.Mentions)); err != nil {
				warnings = append(warnings, fmt.Sprintf("Did not attach %s: %v", text, err))
			} else {
				attachedCount++
			}
		}
	}
	if len(excessMentions) > 0 {
		warnings = append(warnings, fmt.Sprintf("Did not attach %s: a prompt takes at most %d files", textfmt.FormatList(excessMentions, 5), maxAttachments))
	}
	return append(warnings, t.describeMissingPaths(ctx, missingPaths)...)
}

// attachFile appends target's content to prompt. If isFromCommand, the file
// must be readable without approval.
func (t *turn) attachFile(ctx context.Context, prompt *event.Prompt, target fileMention, isFromCommand bool) error {
	resolvedPath, err := t.runtime.Tree.ResolvePath(target.path)
	if err != nil {
		return err
	}
	if err := t.runtime.checkAttachable(target.path, resolvedPath); err != nil {
		return err
	}
	if isFromCommand && !t.runtime.CanRead(resolvedPath) {
		return errors.New("a command file attaches only what the model may read without approval; mention it in the arguments")
	}
	attributes, lineCount := fmt.Sprintf("path=%q", target.path), 0
	if target.hasRange {
		firstLine := max(target.firstLine, 1)
		lineCount = max(target.lastLine-firstLine, 0) + 1
		attributes += fmt.Sprintf(` lines="%d-%d"`, firstLine, firstLine+lineCount-1)
	}
	t.runtime.Redactor().Refresh(resolvedPath)
	result, err := t.env.AttachLines(ctx, target.path, target.firstLine, lineCount)
	if err != nil {
		return err
	}
	prompt.Attachments += fmt.Sprintf("<file %s>\n%s\n</file>\n", attributes, result.Text)
	for _, image := range result.Images {
		prompt.Images = append(prompt.Images, message.Image(image))
	}
	return nil
}

// describeMissingPaths returns warnings for paths that do not exist, with read_file's suggestions for the first few.
func (t *turn) describeMissingPaths(ctx context.Context, paths []string) (warnings []string) {
	for i, path := range paths {
		if i == maxMissingDetails {
			return append(warnings, fmt.Sprintf("Did not attach %s: no such file", textfmt.FormatList(paths[i:], 5)))
		}
		_, err := t.env.AttachLines(ctx, path, 0, 0)
		warnings = append(warnings, fmt.Sprintf("Did not attach %s: %v", path, cmp.Or(err, fs.ErrNotExist)))
	}
	return warnings
}

// checkAttachable returns an error if a mentioned file must not be sent to the
// model. A mention can come from pasted text or a project's command file, so it
// does not unlock secret files.
func (r *Runtime) checkAttachable(namedPath, resolvedPath string) error {
	if !filepath.IsAbs(namedPath) && !strings.HasPrefix(namedPath, "~") {
		namedPath = filepath.Join(r.Tree.Dir, namedPath)
	}
	switch policy := r.Policy(); {
	case r.decideRead(resolvedPath) == permission.Denied, policy.IsReadDenied(namedPath):
		return errors.New("a deny rule matches it")
	case (policy.IsSecretPath(namedPath) || policy.IsSecretPath(resolvedPath)) && !r.CanRead(resolvedPath):
		return errors.New("it may contain secrets; the model can request it with read_file")
	case r.Tree.ContainsPath(filepath.Clean(namedPath)) && !r.Tree.ContainsPath(resolvedPath) && !r.CanRead(resolvedPath):
		return fmt.Errorf("it is a symbolic link to %s, outside the project; mention that path to attach it", resolvedPath)
	}
	return nil
}
