package review

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/patch"
	"gantry/tools/textfmt"
	"gantry/ui/diff"
)

const (
	maxQuotedLines         = 60  // maximum number of lines quoted per comment
	maxQuotedColumns       = 400 // maximum number of characters per quoted line
	maxCommentLineDistance = 200 // maximum distance in lines at which findLine finds a moved line
)

// comment is a review comment. lines is a copy, so it survives file changes.
type comment struct {
	path  string
	lines []patch.NumberedLine // empty for a comment on the whole file
	text  string
}

func (c comment) getLastLine() (line patch.NumberedLine) {
	if len(c.lines) > 0 {
		line = c.lines[len(c.lines)-1]
	}
	return line
}

// formatLocation returns "path:lines", using old numbers if all were removed.
func (c comment) formatLocation() string {
	var lineNumbers, oldLineNumbers []int
	for _, l := range c.lines {
		if l.Op.IsInNew() {
			lineNumbers = append(lineNumbers, l.NewNumber)
		} else {
			oldLineNumbers = append(oldLineNumbers, l.OldNumber)
		}
	}
	suffix := ""
	if len(lineNumbers) == 0 {
		lineNumbers, suffix = oldLineNumbers, " (before the change)"
	}
	if len(lineNumbers) == 0 {
		return c.path
	} else if len(lineNumbers) > 1 {
		suffix = fmt.Sprintf("-%d%s", lineNumbers[len(lineNumbers)-1], suffix)
	}
	return fmt.Sprintf("%s:%d%s", c.path, lineNumbers[0], suffix)
}

// findLine locates c's last line in f. index is -1 if it is not found.
func (c comment) findLine(f *fileState) (index int, line patch.NumberedLine) {
	lastLine := c.getLastLine()
	index, minDistance, i := -1, maxCommentLineDistance, 0
	for l := range f.displayedDiff.NumberedLines() {
		lineDistance := max(l.NewNumber-lastLine.NewNumber, lastLine.NewNumber-l.NewNumber)
		if l.Line == lastLine.Line && (lineDistance < minDistance || l == lastLine) {
			index, line, minDistance = i, l, lineDistance
		}
		i++
	}
	return index, line
}

// buildAnnotations maps f's comments to line indexes. A comment whose line no
// longer exists is shown at the top of the file.
func (m *Model) buildAnnotations(f *fileState) map[int][]string {
	annotations := map[int][]string{}
	for _, c := range m.comments {
		if c.path == f.Path {
			index, _ := c.findLine(f)
			if index < 0 && len(c.lines) > 0 {
				c.text = c.formatLocation() + ": " + c.text
			}
			annotations[index] = append(annotations[index], c.text)
		}
	}
	return annotations
}

func (m *Model) setComments(comments []comment) {
	m.comments = comments
	for _, f := range m.changes.files {
		if f.view != nil {
			f.view.SetAnnotations(m.buildAnnotations(f))
		}
	}
}

// promptComment prompts for a comment on the active range, the cursor's line
// or, on a header, its hunk. It edits any existing comment there; empty text
// deletes it.
func (m *Model) promptComment(f *fileState) {
	c := comment{path: f.Path, lines: f.view.LinesInRange(f.cursorIndex, f.cursorIndex)}
	if f.isRangeActive || len(c.lines) == 0 {
		c.lines = f.view.LinesInRange(f.getSelectedEntries())
	}
	existingIndex := slices.IndexFunc(m.comments, func(existingComment comment) bool {
		if existingComment.path != f.Path {
			return false
		}
		_, line := existingComment.findLine(f)
		return line == c.getLastLine()
	})
	if existingIndex >= 0 && !f.isRangeActive {
		c = m.comments[existingIndex]
	} else if existingIndex >= 0 {
		c.text = m.comments[existingIndex].text
	}
	m.openPrompt(&textPrompt{title: "Comment on " + diff.EscapePath(c.formatLocation()), actionLabel: "save", onSubmit: func(text string) tea.Cmd {
		if existingIndex >= 0 {
			m.comments = slices.Delete(m.comments, existingIndex, existingIndex+1)
		}
		c.text = text
		if text != "" {
			m.comments = append(m.comments, c)
		}
		if currentFile := m.getCurrentFile(); currentFile != nil {
			currentFile.isRangeActive = false
		}
		m.setComments(m.comments)
		return nil
	}}, c.text)
}

func (m *Model) confirmDiscardComments() {
	if len(m.comments) > 0 {
		m.confirmation = &confirmation{"Discard " + textfmt.FormatCount(len(m.comments), "comment") + "?", "discard", func() tea.Cmd {
			m.setComments(nil)
			return nil
		}}
	}
}

func (m *Model) getSendLabel() string {
	if m.options.CanSend {
		return "send"
	}
	return "print"
}

func (m *Model) sendComments() tea.Cmd {
	text := m.FormatComments()
	if text == "" {
		return m.showError(errors.New("there are no comments to send; press c to add one"))
	}
	m.setComments(nil)
	if m.options.Proposal != nil {
		return m.finishProposal(false, text)
	}
	return tea.Sequence(func() tea.Msg { return SendCommentsMsg{text} }, m.exitScreen())
}

// FormatComments returns the unsent comments as one message, or "".
func (m *Model) FormatComments() string {
	if len(m.comments) == 0 {
		return ""
	}
	parts := []string{"My review of the changes:"}
	for _, c := range slices.SortedStableFunc(slices.Values(m.comments), func(a, b comment) int {
		return cmp.Or(strings.Compare(a.path, b.path), a.getLastLine().NewNumber-b.getLastLine().NewNumber)
	}) {
		parts = append(parts, c.formatLocation()+"\n"+m.quoteLines(c)+c.text)
	}
	return strings.Join(parts, "\n\n")
}

// quoteLines returns the commented lines as a code block, unless they are secret.
func (m *Model) quoteLines(c comment) string {
	if len(c.lines) == 0 || m.options.isSecret(c.path) {
		return ""
	}
	var body strings.Builder
	for _, l := range c.lines[:min(len(c.lines), maxQuotedLines)] {
		fmt.Fprintf(&body, "%c%.*s\n", l.Op, maxQuotedColumns, strings.ToValidUTF8(strings.TrimRight(l.Text, "\r\n"), "\uFFFD"))
	}
	if len(c.lines) > maxQuotedLines {
		fmt.Fprintf(&body, "[%d more lines]\n", len(c.lines)-maxQuotedLines)
	}
	return textfmt.FormatCodeBlock("diff", body.String())
}
