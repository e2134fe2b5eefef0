package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/agent/app"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
	"gantry/ui/diff"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func (p *approvalPrompt) renderRows(maxHeight int, isArmed bool) ([]string, *tea.Cursor) {
	display := p.queue.display
	var footer, frame rowStack
	if p.input != nil {
		row, cursorX := p.input.View(max(display.width-2, 1))
		footer.addView(indentRows([]string{row}, display.width), tea.NewCursor(cursorX+2, 0))
	} else {
		footer.addRows(p.renderReasonAndRules(display.theme, display.width)...)
	}
	body := p.renderBody(display.width, maxHeight-1-len(footer.rows))
	frame.addRows(renderPromptHeader(display, p.formatTitle(), p.formatHeaderDetail(), isArmed))
	frame.addRows(body...)
	frame.addView(footer.rows, footer.cursor)
	return frame.rows, frame.cursor
}

func (p *approvalPrompt) renderBody(width, maxHeight int) []string {
	isResized := p.width != width
	p.width = width
	if p.diffView == nil {
		if isResized {
			p.bodyRows = indentRows(p.renderCallDetails(), width)
		}
		startRow, endRow := p.setSize(len(p.bodyRows), maxHeight)
		return p.bodyRows[startRow:endRow]
	}
	if p.canSelectHunks() {
		p.diffView.SetHunkSelection(p.selectedHunks, p.currentHunkIndex)
	}
	startRow, endRow := p.setSize(p.diffView.Height(width), maxHeight)
	return p.diffView.RenderRows(width, startRow, endRow-startRow)
}

func (p *approvalPrompt) formatTitle() string {
	intent := p.Intent
	subject := app.DescribeTool(intent.Tool).ApprovalSubject
	switch {
	case intent.Diff != nil && intent.Diff.Status == patch.Added:
		subject = "creating " + termtext.TruncateStart(diff.EscapePath(intent.Target), max(p.width-24, 8))
	case intent.Diff != nil:
		subject = "this edit of " + termtext.TruncateStart(diff.EscapePath(intent.Target), max(p.width-28, 8))
	case intent.IsUnsandboxed:
		subject = "this command outside the sandbox"
	case subject != "":
	case intent.Effect == toolcall.EffectCommand:
		subject = "this command"
	default:
		subject = termtext.SanitizeLine(intent.Tool)
	}
	if p.Agent != "" {
		return termtext.SanitizeLine(p.Agent) + ": Allow " + subject + "?"
	}
	return "Allow " + subject + "?"
}

func (p *approvalPrompt) formatHeaderDetail() string {
	if !p.isPartialSelection() {
		return p.describeHiddenRows()
	}
	selectedCount := len(slices.DeleteFunc(slices.Clone(p.selectedHunks), func(isSelected bool) bool { return !isSelected }))
	return strings.TrimSpace(fmt.Sprintf("%s  %d of %d hunks", p.describeHiddenRows(), selectedCount, len(p.selectedHunks)))
}

// renderReasonAndRules shows why the call needs approval, and the rules that "always" would add.
func (p *approvalPrompt) renderReasonAndRules(th *theme.Theme, screenWidth int) (rows []string) {
	const maxRows = 3
	width := max(screenWidth-2, 1)
	wrapText := func(text string) []string {
		wrappedRows := termtext.WrapText(termtext.EscapeControlChars(text), width)
		if len(wrappedRows) > maxRows {
			wrappedRows = append(wrappedRows[:maxRows-1], termtext.Truncate(strings.Join(wrappedRows[maxRows-1:maxRows+1], " "), width))
		}
		return th.Dim.RenderAll(wrappedRows)
	}
	if p.Reason != "" {
		rows = wrapText(p.Reason)
	}
	if len(p.SuggestedRules) > 0 {
		rows = append(rows, wrapText("Always: "+strings.Join(p.SuggestedRules, ", "))...)
		hints := th.RenderHints(width, "s", "this session only", "A", "edit the rule")
		if lastRow := &rows[len(rows)-1]; termtext.Width(*lastRow)+3+termtext.Width(hints) <= width {
			*lastRow += "   " + hints
		} else {
			rows = append(rows, hints)
		}
	}
	return indentRows(rows, screenWidth)
}

// renderCallDetails returns the complete description of a call that has no diff.
func (p *approvalPrompt) renderCallDetails() (rows []string) {
	intent, session, th, width := p.Intent, p.queue.session, p.queue.display.theme, max(p.width-4, 1)
	lines := []string{intent.Detail}
	if intent.Command != "" {
		prefix := th.Dim.Render("$ ")
		for _, row := range wrapCommand(th, intent.Command, p.HighlightRanges, width) {
			rows = append(rows, prefix+row)
			prefix = "  "
		}
		if intent.Dir != "" && intent.Dir != session.Workspace().Project().Dir {
			lines = append(lines, "in "+session.RelativePath(intent.Dir))
		}
	} else {
		lines = []string{cmp.Or(intent.URL, intent.Target), intent.Detail}
		for _, path := range intent.Paths {
			if !strings.Contains(intent.Target, session.RelativePath(path)) {
				lines = append(lines, path)
			}
		}
	}
	for _, line := range lines {
		if line != "" {
			rows = append(rows, termtext.WrapText(termtext.EscapeControlChars(line), width+2)...)
		}
	}
	return rows
}

// wrapCommand returns command as rows of width cells, with the byte ranges in
// highlightRanges styled. It wraps at the last column, so that no space is dropped.
func wrapCommand(th *theme.Theme, command string, highlightRanges [][2]int, width int) (rows []string) {
	var styledCommand strings.Builder
	offset := 0
	for _, highlightRange := range highlightRanges {
		if startOffset, endOffset := highlightRange[0], highlightRange[1]; offset <= startOffset && startOffset <= endOffset && endOffset <= len(command) {
			styledCommand.WriteString(termtext.EscapeControlChars(command[offset:startOffset]))
			styledCommand.WriteString(th.Warning.WithOverlay(th.Bold).Open + termtext.EscapeControlChars(command[startOffset:endOffset]) + ansi.ResetStyle)
			offset = endOffset
		}
	}
	styledCommand.WriteString(termtext.EscapeControlChars(command[offset:]))
	for _, row := range termtext.WrapCode(styledCommand.String(), width) {
		rows = append(rows, row.Text)
	}
	return rows
}
