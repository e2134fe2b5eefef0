package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/patch"
	"gantry/ui/diff"
	"gantry/ui/termtext"
)

// The screen consists of a header, a body and a footer. The body is the file
// list beside the diff, whose first row is the file's title.

func (m *Model) getBodyHeight() int { return max(m.height-1-len(m.renderFooter()), 0) }
func (m *Model) getDiffHeight() int { return max(m.getBodyHeight()-1, 1) }
func (m *Model) getDiffWidth() int  { return m.width - m.getListWidth() }

// getListWidth returns the width of the file list and its separator, or 0 if
// the list is hidden, as it is by default on a narrow screen.
func (m *Model) getListWidth() int {
	if isNarrow := m.width < 72 || m.sideBySide && m.width < 130; isNarrow != m.isListToggled {
		return 0
	}
	return min(m.width*3/10, 42)
}

// findFirstListedFile returns the index of the first visible file. The list
// scrolls by whole pages, so that clicking a file does not scroll the list.
func (m *Model) findFirstListedFile() int {
	height := max(m.getBodyHeight(), 1)
	return m.fileIndex / height * height
}

// View returns one row per screen line, and the cursor of an open prompt.
func (m *Model) View() (rows []string, cursor *tea.Cursor) {
	footerRows := m.renderFooter()
	rows = slices.Concat([]string{m.renderHeader()}, m.renderBody(m.getBodyHeight()), footerRows)
	if m.prompt != nil {
		var inputRows []string
		inputRows, cursor = m.prompt.input.View()
		cursor.Y = max(cursor.Y+m.height-1-len(inputRows), 0)
	}
	rows = rows[len(rows)-m.height:]
	return termtext.TruncateAll(rows, m.width), cursor
}

func (m *Model) renderHeader() string {
	th := m.options.Theme
	var names []string
	for _, s := range m.listScopes() {
		style := th.Dim
		if s == m.scope {
			style = th.Accent.WithOverlay(th.Bold)
		}
		names = append(names, style.Render(diff.EscapePath(s.formatName())))
	}
	summary := ""
	if changes := m.changes; len(changes.files) > 0 {
		summary = th.Dim.Render(fmt.Sprintf("file %d/%d ", m.fileIndex+1, len(changes.files))) + th.RenderLineCounts(changes.addedCount, changes.removedCount)
	}
	return termtext.JustifyRow(strings.Join(names, th.Dim.Render(" · ")), summary, m.width)
}

func (m *Model) renderBody(height int) []string {
	rows, th, f := make([]string, height), m.options.Theme, m.getCurrentFile()
	switch {
	case m.helpRow > 0:
		copy(rows, m.renderHelp()[m.helpRow-1:])
	case m.changes.err != nil:
		copy(rows, append([]string{""}, m.renderStatus(statusMessage{m.changes.err.Error(), true})...))
	case !m.changes.isLoaded:
		copy(rows, []string{"", th.Dim.Render("Loading…")})
	case f == nil && m.isOutsideRepository && m.options.Proposal == nil:
		copy(rows, []string{"", th.Dim.Render("No changes by the agent. Outside a git repository, other changes are not shown.")})
	case f == nil:
		copy(rows, []string{"", th.Dim.Render("No changes.")})
	default:
		firstEntry, lastEntry := f.getSelectedEntries()
		f.view.SetOverlay(diff.Overlay{CursorEntry: f.cursorIndex, SelectionStart: firstEntry, SelectionEnd: lastEntry, IsRangeActive: f.isRangeActive, StagedLines: f.stagedLines, FindMatches: m.search.findMatches})
		width, listWidth, firstFileIndex := m.getDiffWidth(), m.getListWidth(), m.findFirstListedFile()
		copy(rows, append([]string{m.renderFileTitle(f, width)}, f.view.RenderRows(width, f.topRow, height-1)...))
		for i := 0; i < height && listWidth > 0; i++ {
			rows[i] = termtext.PadToWidth(m.renderListRow(firstFileIndex+i, listWidth-2), listWidth-1) + th.Dim.Render("│") + rows[i]
		}
	}
	return rows
}

func (m *Model) renderFileTitle(f *fileState, width int) string {
	th := m.options.Theme
	_, details := f.describeStatus()
	if len(f.displayedDiff.Hunks) > 1 {
		details += fmt.Sprintf(" · hunk %d/%d", max(f.view.HunkIndex(f.cursorIndex), 0)+1, len(f.displayedDiff.Hunks))
	}
	name := shortenPath(diff.EscapePath(f.Path), width-termtext.Width(details)-3)
	return termtext.JustifyRow("  "+th.Bold.Render(name), th.Dim.Render(details), width)
}

func (m *Model) renderListRow(index, width int) string {
	if index >= len(m.changes.files) {
		return ""
	}
	f, th := m.changes.files[index], m.options.Theme
	statusLetter := map[patch.Status]string{
		patch.Modified: th.Warning.Render("M"), patch.Added: th.Added.Render("A"), patch.Deleted: th.Removed.Render("D"),
		patch.Renamed: th.Accent.Render("R"), patch.Conflicted: th.Error.Render("U"),
	}[f.Status]
	lineCountLabel := th.RenderLineCounts(f.addedCount, f.removedCount)
	if slices.ContainsFunc(m.comments, func(c comment) bool { return c.path == f.Path }) {
		lineCountLabel = th.Warning.Render("»") + lineCountLabel
	}
	availableWidth := width - termtext.Width(lineCountLabel) - 4
	name := shortenPath(diff.EscapePath(f.Path), availableWidth)
	if index == m.fileIndex {
		name = th.Selected.WithOverlay(th.Bold).Render(termtext.PadToWidth(name, availableWidth))
	} else {
		dir, baseName := path.Split(name)
		name = th.Dim.Render(dir) + baseName
	}
	stagedMarker, _ := f.describeStatus()
	return termtext.JustifyRow(th.Success.Render(stagedMarker)+statusLetter+" "+name, lineCountLabel, width)
}

// shortenPath removes leading directories from name until it fits in width.
func shortenPath(name string, width int) string {
	for remainingPath, found := name, true; termtext.Width(name) > width && found; {
		if _, remainingPath, found = strings.Cut(remainingPath, "/"); found {
			name = "…/" + remainingPath
		}
	}
	if termtext.Width(name) > width {
		name = strings.TrimPrefix(name, "…/")
	}
	return termtext.Truncate(name, width)
}

func (m *Model) renderFooter() []string {
	th := m.options.Theme
	rows := m.renderStatus(m.status)
	if maxRows := max(m.height/2, 2); len(rows) > maxRows {
		rows = append([]string{rows[0]}, rows[len(rows)-maxRows+1:]...)
	}
	actions, navigation := m.listKeyHints()
	switch {
	case m.prompt != nil:
		input, _ := m.prompt.input.View()
		rows = append(append(rows, th.Bold.Render(m.prompt.title)), input...)
	case m.confirmation != nil:
		rows = append(rows, th.Warning.Render(m.confirmation.text))
	default:
		rows = append(rows, th.RenderHints(m.width, actions...))
	}
	return append(rows, th.RenderHints(m.width, navigation...))
}

func (m *Model) renderStatus(status statusMessage) []string {
	if status.text == "" {
		return nil
	}
	style := m.options.Theme.Success
	if status.isError {
		style = m.options.Theme.Error
	}
	return style.RenderAll(termtext.SanitizeAndWrap(status.text, m.width))
}

// scheduleHighlighting highlights the visible and adjacent pages and the next file.
func (m *Model) scheduleHighlighting() tea.Cmd {
	if m.getCurrentFile() == nil || m.width == 0 {
		return nil
	}
	var cmds []tea.Cmd
	width, height := m.getDiffWidth(), m.getDiffHeight()
	scheduleJob := func(f *fileState, rowOffset, rowCount int) {
		if job := m.ensureView(f).NewHighlightJob(width, f.topRow+rowOffset, rowCount); job != nil {
			cmds = append(cmds, func() tea.Msg {
				job()
				return callbackMsg(func(*Model) tea.Cmd { return nil })
			})
		}
	}
	scheduleJob(m.getCurrentFile(), 0, height)
	scheduleJob(m.getCurrentFile(), -height, 3*height)
	if nextIndex := m.fileIndex + 1; nextIndex < len(m.changes.files) {
		scheduleJob(m.changes.files[nextIndex], 0, height)
	}
	return tea.Batch(cmds...)
}
