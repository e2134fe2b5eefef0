package tools

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gantry/tools/notebook"
	"gantry/tools/secret"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

type replaceParams struct {
	Path       string `json:"path"`
	OldText    string `json:"oldText"`
	NewText    string `json:"newText"`
	ReplaceAll bool   `json:"replaceAll,omitempty"`
}

// NewReplaceInFileTool returns the tool that replaces exact text in a file.
func NewReplaceInFileTool() Tool {
	metadata := toolcall.Metadata{
		Name: "replace_in_file", Effect: toolcall.EffectWrite, RuleFamily: toolcall.FamilyWrite,
		Verb: "Edit", ProgressVerb: "Editing", IsCore: true,
	}
	return Define(metadata,
		"Edit a file. oldText must match exactly, without line numbers, and once unless replaceAll.", prepareReplace)
}

func prepareReplace(ctx context.Context, env *Env, params replaceParams) (*Action, error) {
	switch params.OldText {
	case "":
		return nil, errors.New("oldText is empty. Quote the text next to the change, or use write_file for a new file")
	case params.NewText:
		return nil, errors.New("oldText and newText are the same, so nothing would change")
	}
	edit, err := env.newFileEdit(params.Path)
	if err != nil {
		return nil, err
	}
	if !edit.file.Exists {
		return nil, edit.newMismatchError(edit.displayPath+" does not exist.", env.suggestPaths(ctx, edit.file.Path))
	}
	if edit.targetsCellSources(params.OldText) {
		return edit.buildCellReplacementAction(params)
	}
	matches := edit.findMatches(edit.file.Text, params.OldText)
	if matches.Count() == 0 {
		return nil, edit.newNotFoundError(edit.file.Text, params.OldText, "")
	}
	if err := edit.file.CheckBoundaries(matches.Matches); err != nil {
		return nil, edit.newMismatchError(env.wrapFileError("edit", edit.file.Path, err).Error(), "")
	}
	location := "on " + formatNumbers("line", matches.LineNumbers())
	if err := edit.checkMatchCount(params, matches.Count(), matches.HasOverlap(), location); err != nil {
		return nil, err
	}
	edit.newText, edit.buildContent = params.NewText, matches.replaceAllMatches
	if matches.Count() > 1 {
		edit.matchCount = matches.Count()
		edit.buildFirstMatchContent = func() string { return matches.replaceFirstMatches(params.NewText, 1) }
	}
	edit.successMessage = fmt.Sprintf("Replaced %s in %s, %s.", textfmt.FormatCount(matches.Count(), "match"), edit.displayPath, location)
	return edit.buildProposedAction()
}

// maskedMatches are matches in which a secret matches only its placeholder, so
// that the outcome of a call cannot depend on the secret's value.
type maskedMatches struct {
	*textfile.Matches
	maskedEdit secret.MaskedEdit
}

func (e *fileEdit) findMatches(text, oldText string) maskedMatches {
	maskedEdit := e.env.Redactor.MaskEdit(text, oldText)
	return maskedMatches{textfile.FindMatches(maskedEdit.Text, maskedEdit.OldText), maskedEdit}
}

func (m maskedMatches) replaceFirstMatches(newText string, maxMatchCount int) string {
	return m.maskedEdit.Unmask(m.ReplaceFirst(m.maskedEdit.MaskNewText(newText), maxMatchCount))
}

func (m maskedMatches) replaceAllMatches(newText string) string {
	return m.replaceFirstMatches(newText, m.Count())
}

// newMismatchError returns the error of a failed match. Its SafeMessage is the
// same for every failure, so that a model cannot probe the file's content.
func (e *fileEdit) newMismatchError(message, excerpt string) error {
	safeMessage := fmt.Sprintf("oldText must occur in %s exactly once, and does not; read the file first", e.displayPath)
	return &FileExcerptError{Path: e.file.Path, Message: message, Excerpt: excerpt, SafeMessage: safeMessage}
}

func (e *fileEdit) newNotFoundError(text, oldText, hint string) error {
	excerpt := textfmt.TruncateWithEllipsis(formatClosestLines(e.env.Redactor.RedactString(text), oldText), e.env.getContentBudget())
	return e.newMismatchError("oldText is not in "+e.displayPath+". It must match exactly, whitespace too."+hint, excerpt)
}

// checkMatchCount fails if the matches are ambiguous, or replacing them would make the file too large.
func (e *fileEdit) checkMatchCount(params replaceParams, matchCount int, hasOverlap bool, location string) error {
	occurrenceCount := matchCount
	if hasOverlap {
		occurrenceCount = max(matchCount, 2)
	}
	switch {
	case occurrenceCount > 1 && !params.ReplaceAll:
		const format = "oldText occurs %d times in %s, %s. Quote more of the text around it, or set replaceAll"
		return e.newMismatchError(fmt.Sprintf(format, occurrenceCount, e.displayPath, location), "")
	case len(e.file.Text)+matchCount*(len(params.NewText)-len(params.OldText)) > 2*textfile.MaxFileBytes:
		return fmt.Errorf("%s would exceed %s; change it with a command", e.displayPath, textfmt.FormatSize(2*textfile.MaxFileBytes))
	}
	return nil
}

// formatNumbers lists the first distinct values of an ascending sequence, as in "lines 1, 2", and counts the others.
func formatNumbers(noun string, numbers iter.Seq2[int, int]) string {
	const maxListedCount = 20
	var listedNumbers []string
	distinctCount, previousNumber := 0, 0
	for _, number := range numbers {
		if number == previousNumber {
			continue
		}
		distinctCount++
		previousNumber = number
		if distinctCount <= maxListedCount {
			listedNumbers = append(listedNumbers, strconv.Itoa(number))
		}
	}
	if distinctCount > 1 {
		noun += "s"
	}
	text := noun + " " + strings.Join(listedNumbers, ", ")
	if distinctCount > maxListedCount {
		text += fmt.Sprintf(" and %d more", distinctCount-maxListedCount)
	}
	return text
}

// targetsCellSources reports whether oldText is matched against cell sources. The raw
// JSON is used only if oldText contains a quotation mark and occurs in no source, since
// a bare word could match inside image data.
func (e *fileEdit) targetsCellSources(oldText string) bool {
	if e.notebook == nil {
		return false
	}
	isInSource := slices.ContainsFunc(e.notebook.Sources(), func(source string) bool { return e.findMatches(source, oldText).Count() > 0 })
	return isInSource || !strings.Contains(oldText, `"`) || e.findMatches(e.file.Text, oldText).Count() == 0
}

func (e *fileEdit) buildCellReplacementAction(params replaceParams) (*Action, error) {
	var matches []maskedMatches
	var unmaskFuncs []func(string) string
	var cellNumbers []int
	matchCount, hasOverlap := 0, false
	for index, source := range e.notebook.Sources() {
		maskedSource, unmaskPayloads := notebook.MaskPayloads(source)
		cellMatches := e.findMatches(maskedSource, params.OldText)
		matches, unmaskFuncs = append(matches, cellMatches), append(unmaskFuncs, unmaskPayloads)
		if cellMatches.Count() > 0 {
			cellNumbers = append(cellNumbers, index+1)
			matchCount += cellMatches.Count()
			hasOverlap = hasOverlap || cellMatches.HasOverlap()
		}
	}
	if matchCount == 0 {
		return nil, e.newNotFoundError(e.notebook.RenderView(e.env.Redactor.RedactString).Text, params.OldText, " It must be within one cell's source, and outside any base64 data.")
	}
	location := "in " + formatNumbers("cell", slices.All(cellNumbers))
	if err := e.checkMatchCount(params, matchCount, hasOverlap, location); err != nil {
		return nil, err
	}
	e.newText = params.NewText
	e.buildContent = func(text string) string {
		sources := make([]string, len(matches))
		for index, cellMatches := range matches {
			sources[index] = unmaskFuncs[index](cellMatches.replaceAllMatches(text))
		}
		return e.notebook.WithSources(sources)
	}
	e.successMessage = fmt.Sprintf("Replaced %s in %s, %s. Stored outputs are unchanged.", textfmt.FormatCount(matchCount, "match"), e.displayPath, location)
	return e.buildProposedAction()
}
