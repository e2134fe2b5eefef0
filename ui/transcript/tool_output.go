package transcript

import (
	"cmp"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/diff"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// Row limits of a collapsed tool call's preview.
const (
	livePreviewRows     = 5
	failurePreviewRows  = 6
	shellPreviewRows    = 12
	diffPreviewRows     = 12
	subagentPreviewRows = 3
	// diffPartRows is the number of rows in one part of an expanded diff.
	diffPartRows = 32
)

// countParts counts the header, plus the preview if collapsed, or the request,
// diff and output parts if expanded.
func (t *toolCall) countParts(c renderContext) int {
	switch {
	case t.isAwaitingApproval:
		return 1
	case !c.expanded:
		return 2
	}
	c = c.subtractGutter(borderWidth)
	return 1 + t.getExpandedRequest(c).countParts() + t.countDiffParts(c) + t.getExpandedOutput(c).countParts()
}

func (t *toolCall) renderPart(c renderContext, partIndex int) []termtext.Row {
	switch {
	case partIndex == 0:
		return t.renderHeader(c)
	case !c.expanded:
		return c.prependGutter(c.renderBorder(), t.renderPreview(c.subtractGutter(borderWidth)))
	}
	return c.prependGutter(c.renderBorder(), t.renderBodyPart(c.subtractGutter(borderWidth), partIndex-1))
}

func (t *toolCall) renderBodyPart(c renderContext, partIndex int) []termtext.Row {
	request := t.getExpandedRequest(c)
	if partIndex < request.countParts() {
		return request.renderPart(partIndex, c.width)
	}
	partIndex -= request.countParts()
	if partIndex < t.countDiffParts(c) {
		return renderDiffRows(c.getDiffView(t.diff), c.width, partIndex*diffPartRows, diffPartRows)
	}
	return t.getExpandedOutput(c).renderPart(partIndex-t.countDiffParts(c), c.width)
}

// getExpandedRequest returns the command or arguments, or no text if the header
// or a subagent's prompt already shows them.
func (t *toolCall) getExpandedRequest(c renderContext) chunkedText {
	request := cmp.Or(t.request, t.target)
	if t.subagentStream != nil || request == t.target && len(request) < c.width/2 {
		return chunkedText{}
	}
	return newOutputText(request, c.Accent)
}

// getExpandedOutput returns the output, unless a subagent's answer shows it.
func (t *toolCall) getExpandedOutput(c renderContext) chunkedText {
	if t.subagentStream != nil && t.status == event.Succeeded {
		return chunkedText{}
	}
	return t.getOutput(c)
}

func (t *toolCall) getOutput(c renderContext) chunkedText {
	switch {
	case t.status == "":
		return newOutputText(t.liveOutput.String(), c.Dim)
	case t.diff != nil:
		return newOutputText(t.result, c.Dim)
	}
	return newOutputText(t.result, theme.Style{})
}

func (t *toolCall) countDiffParts(c renderContext) int {
	if t.diff == nil {
		return 0
	}
	return (c.getDiffView(t.diff).Height(c.width) + diffPartRows - 1) / diffPartRows
}

func (t *toolCall) renderPreview(c renderContext) []termtext.Row {
	var rowCount int
	switch {
	case t.diff != nil:
		return renderDiffPreview(c, c.getDiffView(t.diff))
	case t.status == "" && t.subagentStream != nil:
		return t.subagentStream.renderRecentSteps(c)
	case t.status == "":
		rows, _ := t.getOutput(c).renderTail(livePreviewRows, c.width)
		return rows
	case t.tool == event.UserShell:
		rowCount = shellPreviewRows
	case t.status == event.Failed:
		rowCount = failurePreviewRows
	default:
		return nil
	}
	rows, isTruncated := t.getOutput(c).renderTail(rowCount, c.width)
	if isTruncated {
		rows = slices.Insert(rows, 0, c.renderExpandHint(textfmt.FormatCount(t.getOutput(c).countLines(), "line")+" total"))
	}
	return rows
}

// renderRecentSteps returns the first row of each of a subagent's last blocks.
func (s *agentStream) renderRecentSteps(c renderContext) (rows []termtext.Row) {
	for _, b := range slices.Backward(s.blocks) {
		if _, isPrompt := b.blockContent.(*prompt); isPrompt || b.index < 0 || b.countParts(c) == 0 {
			continue
		}
		firstRows := b.renderPart(c, 0)
		rows = append(firstRows[:min(len(firstRows), 1)], rows...)
		if len(rows) == subagentPreviewRows {
			break
		}
	}
	return rows
}

func renderDiffPreview(c renderContext, view *diff.View) []termtext.Row {
	startRow := 0
	if view.HunkIndex(0) == 0 {
		startRow = 1 // the line numbers make the first hunk header redundant
	}
	rows := renderDiffRows(view, c.width, startRow, diffPreviewRows+2)
	if len(rows) <= diffPreviewRows+1 {
		return rows
	}
	return append(rows[:diffPreviewRows], c.renderExpandHint(textfmt.FormatCount(view.EntryCount()-view.EntryAtRow(c.width, startRow+diffPreviewRows), "more line")))
}

// renderDiffRows returns rowCount rows of view from startRow. Line numbers and
// signs are marked as gutter, which selections omit.
func renderDiffRows(view *diff.View, width, startRow, rowCount int) (rows []termtext.Row) {
	for i, text := range view.RenderRows(width, startRow, rowCount) {
		row, entryIndex := termtext.Row{Text: text}, view.EntryAtRow(width, startRow+i)
		if lines := view.LinesInRange(entryIndex, entryIndex); len(lines) > 0 {
			entryStart, entryEnd := view.EntryStartRow(width, entryIndex), view.EntryStartRow(width, entryIndex+1)
			if startRow+i > entryStart {
				row.Break = termtext.CharWrap
			}
			row.GutterWidth = view.GutterWidth(width)
			if startRow+i == entryEnd-1 {
				row = trimRowPadding(row, strings.TrimRight(lines[0].Text, " \t\r\n"))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// trimRowPadding excludes the padding of a line's last row from selections, and
// restores the tabs of a line that fits in one row.
func trimRowPadding(row termtext.Row, source string) termtext.Row {
	row.Source = strings.TrimRight(row.PlainText(), " ")
	switch {
	case row.Source == "":
		row.GutterWidth = termtext.Width(row.Text)
	case row.Break == termtext.HardBreak && termtext.ExpandTabs(source, 0) == row.Source:
		row.Source = source
	}
	return row
}
