package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gantry/tools/notebook"
	"gantry/tools/patch"
	"gantry/tools/safefile"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// fileEdit is a change to one file, proposed by write_file or replace_in_file.
type fileEdit struct {
	env         *Env
	intent      toolcall.Intent
	file        *textfile.File
	displayPath string
	notebook    *notebook.Notebook // nil unless the file is a valid notebook

	newText        string                   // the model's replacement text
	buildContent   func(text string) string // returns the complete file content for a replacement text
	successMessage string                   // the result text if the user does not amend the edit
	// buildFirstMatchContent, if set, applies only the first of matchCount replacements.
	buildFirstMatchContent func() string
	matchCount             int
}

func (e *Env) newFileEdit(path string) (*fileEdit, error) {
	if path == "" || strings.HasSuffix(path, "/") {
		return nil, errors.New("path must name a file")
	}
	intent, err := e.newPathIntent(toolcall.EffectWrite, path)
	if err != nil {
		return nil, err
	}
	file, err := textfile.Load(intent.Paths[0])
	if err != nil {
		return nil, e.wrapFileError("edit", intent.Paths[0], err)
	}
	edit := &fileEdit{env: e, intent: intent, file: file, displayPath: e.RelativePath(file.Path)}
	if notebook.IsPath(file.Path) {
		edit.notebook, _ = notebook.Parse(file.Text) // an invalid notebook is edited as text
	}
	return edit, nil
}

func (e *fileEdit) findFirstUnreadLine() (line int, hasChanged bool) {
	if e.file.Text == "" {
		return 0, false
	}
	return e.env.readHistory.findFirstUnreadLine(e.file.Path, sha256.Sum256(e.file.RawContent))
}

func (e *fileEdit) computeDiff(newContent string) patch.File {
	diff := patch.ComputeDiff(e.displayPath, e.file.Text, newContent)
	if !e.file.Exists {
		diff.Status = patch.Added
	}
	return diff
}

func (e *fileEdit) buildProposedAction() (*Action, error) {
	newContent := e.buildContent(e.newText)
	if err := e.validateContent(e.newText, newContent); err != nil {
		return nil, err
	}
	diff := e.computeBoundedDiff(newContent)
	if encoding := e.file.AssumedEncoding(); encoding != "" {
		e.successMessage += " The file is not UTF-8, and was written as " + encoding + ", which was assumed."
	}
	action := e.buildWriteAction(newContent, diff, editReport{text: e.successMessage})
	action.EditableText, action.OriginalText = e.newText, e.file.Text
	action.Amend = func(amendment toolcall.Amendment) (*Action, error) {
		switch {
		case amendment.HunkSelection != nil && len(amendment.HunkSelection) != len(diff.Hunks):
			return nil, fmt.Errorf("the amendment selects from %d hunks, but the edit has %d", len(amendment.HunkSelection), len(diff.Hunks))
		case slices.Contains(amendment.HunkSelection, false):
			return e.buildSelectedHunksAction(diff, amendment.HunkSelection, amendment.Text)
		case amendment.Text != nil && *amendment.Text != e.newText:
			return e.buildUserTextAction(newContent, *amendment.Text)
		}
		return action, nil
	}
	return action, nil
}

// validateContent fails if the file cannot encode text, or if newContent would
// replace a valid notebook with an invalid one.
func (e *fileEdit) validateContent(text, newContent string) error {
	if err := e.file.CheckEncodable(text); err != nil {
		return e.env.wrapFileError("edit", e.file.Path, err)
	}
	if e.notebook == nil {
		return nil
	}
	if _, err := notebook.Parse(newContent); err != nil {
		return fmt.Errorf("not written: %s would no longer be valid notebook JSON (%w). Edit its cells with replace_in_file", e.displayPath, err)
	}
	return nil
}

// buildUserTextAction returns an action that writes userText instead of newText.
func (e *fileEdit) buildUserTextAction(proposedContent, userText string) (*Action, error) {
	newContent := e.buildContent(userText)
	report := editReport{text: "The user changed your text before it was written to " + e.displayPath + ".\n"}
	e.appendDiff(&report, "From your version to the user's", patch.ComputeDiff(e.displayPath, proposedContent, newContent))
	return e.buildUserEditedAction(userText, newContent, report)
}

// buildSelectedHunksAction applies the accepted hunks of diff. editedContent,
// if not nil, is the file content after the user's further edits.
func (e *fileEdit) buildSelectedHunksAction(diff patch.File, isAccepted []bool, editedContent *string) (*Action, error) {
	isRejected := make([]bool, len(isAccepted))
	for i := range isAccepted {
		isRejected[i] = !isAccepted[i]
	}
	acceptedDiff := diff.FilterHunks(isAccepted)
	newContent, err := acceptedDiff.Apply(e.file.Text)
	if err != nil {
		return nil, err
	}
	report := editReport{text: fmt.Sprintf("The user accepted %d of %s for %s.\n", len(acceptedDiff.Hunks), textfmt.FormatCount(len(isAccepted), "hunk"), e.displayPath)}
	e.appendDiff(&report, "Applied", acceptedDiff)
	e.appendDiff(&report, "Rejected, and not applied", diff.FilterHunks(isRejected))
	if editedContent != nil {
		e.appendDiff(&report, "Then the user edited the file", patch.ComputeDiff(e.displayPath, newContent, *editedContent))
		return e.buildUserEditedAction(*editedContent, *editedContent, report)
	}
	if err := e.validateContent("", newContent); err != nil {
		return nil, err
	}
	action := e.buildWriteAction(newContent, acceptedDiff, report)
	if len(acceptedDiff.Hunks) == 0 {
		action.Run = func(context.Context, RunOptions) (toolcall.Result, error) {
			return toolcall.Result{Text: report.text, Summary: "rejected"}, nil
		}
	}
	return action, nil
}

// buildUserEditedAction returns an action that writes newContent. On ErrStale
// it backs up userText, which preparing the call again would discard.
func (e *fileEdit) buildUserEditedAction(userText, newContent string, report editReport) (*Action, error) {
	if err := e.validateContent(userText, newContent); err != nil {
		return nil, err
	}
	action := e.buildWriteAction(newContent, e.computeDiff(newContent), report)
	writeFile := action.Run
	action.Run = func(ctx context.Context, options RunOptions) (toolcall.Result, error) {
		result, err := writeFile(ctx, options)
		if !errors.Is(err, ErrStale) {
			return result, err
		}
		backupPath, err := e.env.saveBackup([]byte(userText))
		if err != nil {
			return toolcall.Result{}, fmt.Errorf("not written: %s changed while the user was amending your edit, and their text could not be saved: %w", e.displayPath, err)
		}
		return toolcall.Result{}, fmt.Errorf("not written: %s changed while the user was amending your edit. Their text is in %s", e.displayPath, backupPath)
	}
	return action, nil
}

type editReport struct {
	text      string
	isPartial bool // if true, text omits some of the written content
}

// appendDiff appends diff to report. For a secret file it appends only line
// numbers, because approval of a write does not grant read access.
func (e *fileEdit) appendDiff(report *editReport, heading string, diff patch.File) {
	switch {
	case diff.IsLarge:
		report.text += heading + ": too large to show. Read the file.\n"
		report.isPartial = true
	case len(diff.Hunks) == 0:
	case e.env.IsSecretPath(e.file.Path):
		locations := make([]string, len(diff.Hunks))
		for i, hunk := range diff.Hunks {
			locations[i] = fmt.Sprint("line ", hunk.OldStart)
		}
		report.text += heading + ": near " + textfmt.FormatList(locations, 20) + "\n"
		report.isPartial = true
	default:
		body := replaceInvalidUTF8(e.env.Redactor.RedactString(strings.ReplaceAll(diff.FormatUnified(), "\r\n", "\n")))
		if maxBytes := e.env.getContentBudget() / 2; len(body) > maxBytes {
			body = textfmt.TruncateBytes(body, maxBytes) + "\n[Truncated. Read the file to see the rest.]\n"
			report.isPartial = true
		}
		report.text += heading + ":\n" + body
	}
}

func (e *fileEdit) buildWriteAction(newContent string, diff patch.File, report editReport) *Action {
	intent := e.intent
	intent.Diff = &diff
	return &Action{Intent: intent, Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
		if err := ctx.Err(); err != nil {
			return toolcall.Result{}, err
		}
		rawContent, err := e.file.Save(newContent)
		if err != nil {
			return toolcall.Result{}, e.wrapSaveError(err)
		}
		// The new content counts as read only if the old content was read completely.
		if unreadLine, _ := e.findFirstUnreadLine(); unreadLine == 0 && !report.isPartial {
			e.env.readHistory.recordRead(e.file.Path, sha256.Sum256(rawContent), lineRange{1, endOfFileLine})
		}
		addedCount, removedCount := diff.CountChanges()
		summary := fmt.Sprintf("+%d -%d", addedCount, removedCount)
		if diff.IsLarge {
			summary = "too large to compare"
		}
		return toolcall.Result{Text: report.text, Summary: summary, Diff: &diff}, nil
	}}
}

func (e *fileEdit) wrapSaveError(err error) error {
	_, isCorrupted := errors.AsType[*safefile.RollbackError](err)
	err = e.env.wrapFileError("write", e.file.Path, err)
	switch {
	case errors.Is(err, ErrStale):
		return err
	case !isCorrupted:
		return fmt.Errorf("%w; the file is unchanged", err)
	}
	if backupPath, backupErr := e.env.saveBackup(e.file.RawContent); backupErr == nil {
		return fmt.Errorf("%w; the file is corrupt, and its old content is in %s", err, backupPath)
	}
	return fmt.Errorf("%w; the file is corrupt, so tell the user", err)
}

const (
	// maxDiffBytes limits the size in bytes of an edit's diff, which is rendered,
	// sent in events and stored in the session log.
	maxDiffBytes = 1 << 20
	// previewContextBytes is the context on each side of a change in a long line.
	previewContextBytes = 200
)

// computeBoundedDiff returns the diff from the file to newContent. A diff over
// maxDiffBytes is reduced to its first change and has Large set.
func (e *fileEdit) computeBoundedDiff(newContent string) patch.File {
	diff := e.computeDiff(newContent)
	if !diff.IsLarge && diff.CountBytes() <= maxDiffBytes {
		return diff
	}
	if e.buildFirstMatchContent != nil {
		newContent = e.buildFirstMatchContent()
		diff = e.computeDiff(newContent)
		if len(diff.Hunks) > 0 {
			diff.Hunks[0].Section = "first of " + textfmt.FormatCount(e.matchCount, "match")
		}
	}
	diff.IsLarge = true
	offset, _ := textfile.CountCommonAffixes(e.file.Text, newContent)
	column := offset - strings.LastIndexByte(newContent[:offset], '\n') - 1
	for _, hunk := range diff.Hunks {
		for i, line := range hunk.Lines {
			hunk.Lines[i].Text = truncateLine(line.Text, column-previewContextBytes, len(e.newText)+2*previewContextBytes)
		}
	}
	return diff
}

// truncateLine returns a copy of at most maxBytes bytes of line. If line is
// longer, the copy starts at startOffset, provided that is in range.
func truncateLine(line string, startOffset, maxBytes int) string {
	if len(line) <= maxBytes {
		return strings.Clone(line)
	}
	prefix := ""
	if 0 < startOffset && startOffset < len(line) {
		prefix, line = "…", line[startOffset:]
	}
	return prefix + strings.ToValidUTF8(textfmt.TruncateWithEllipsis(strings.TrimSuffix(line, "\n"), maxBytes), "") + "\n"
}
