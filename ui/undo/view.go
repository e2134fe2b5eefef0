package undo

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/tools/textfmt"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// layout is the row allocation, in priority order: hints, title, warnings,
// list, pane.
type layout struct {
	headerRows, dividerRows, footerRows []string
	listHeight, paneHeight              int
	hasTruncatedWarnings                bool // some warnings do not fit in headerRows
}

func (m *Model) computeLayout() (l layout) {
	remainingRows := m.height - 1
	allocateRows := func(rows []string, maxRows int) []string {
		rows = rows[:max(min(len(rows), maxRows, remainingRows), 0)]
		remainingRows -= len(rows)
		return rows
	}
	th, warnings := m.theme, m.renderWarnings()
	l.headerRows = allocateRows([]string{th.Bold.Render(termtext.SanitizeLine(m.preview.Title)) + "  " + describeTurns(m.preview)}, 1)
	visibleWarnings := allocateRows(warnings, max(m.height/4, 1))
	l.headerRows = append(l.headerRows, visibleWarnings...)
	l.hasTruncatedWarnings = len(visibleWarnings) < len(warnings)
	if m.height >= 16 {
		l.headerRows = append(l.headerRows, allocateRows([]string{""}, 1)...)
		l.footerRows = allocateRows(m.renderParagraph(th.Dim, "", m.preview.CoverageNote), 2)
	}
	l.listHeight = max(min(m.countListRows(), max(remainingRows*2/5, 3), remainingRows), 0)
	remainingRows -= l.listHeight
	l.dividerRows = allocateRows(m.renderDivider(), 3)
	l.paneHeight = max(remainingRows, 0)
	return l
}

// View returns exactly m.height rows, and no cursor.
func (m *Model) View() ([]string, *tea.Cursor) {
	if m.height == 0 {
		return nil, nil
	}
	l := m.computeLayout()
	paneRows := make([]string, l.paneHeight)
	copy(paneRows, m.renderPane(l.paneHeight))
	rows := slices.Concat(l.headerRows, m.renderList(l.listHeight), l.dividerRows, paneRows, l.footerRows, []string{m.renderHints(l)})
	return termtext.TruncateAll(rows, m.width), nil
}

// renderParagraph sanitizes and wraps text, with prefix on the first row.
func (m *Model) renderParagraph(style theme.Style, prefix, text string) (rows []string) {
	if text == "" {
		return nil
	}
	for _, row := range termtext.WrapText(termtext.SanitizeLine(text), max(m.width-len(prefix), 1)) {
		rows = append(rows, style.Render(prefix+row))
		prefix = strings.Repeat(" ", len(prefix))
	}
	return rows
}

func (m *Model) renderWarnings() (rows []string) {
	for _, warning := range m.preview.Warnings {
		rows = append(rows, m.renderParagraph(m.theme.Warning.WithOverlay(m.theme.Bold), "! ", warning)...)
	}
	return rows
}

// countListRows counts the files, plus a commandHeading or noFilesMessage row.
func (m *Model) countListRows() int {
	if m.editedFileCount < len(m.files) || len(m.files) == 0 {
		return len(m.files) + 1
	}
	return len(m.files)
}

func (m *Model) renderList(height int) []string {
	selectedRow := m.selectedIndex
	if selectedRow >= m.editedFileCount {
		selectedRow++
	}
	m.listOffset = max(min(m.listOffset, selectedRow-1, m.countListRows()-height), selectedRow-height+1, 0)
	rows := make([]string, height)
	for i := range rows {
		switch rowIndex := m.listOffset + i; {
		case len(m.files) == 0:
			rows[i] = noFilesMessage
		case rowIndex < m.editedFileCount:
			rows[i] = m.renderFileRow(rowIndex)
		case rowIndex == m.editedFileCount || i == 0 && rowIndex != selectedRow: // the heading is pinned while its files scroll
			rows[i] = m.theme.Dim.Render(commandHeading)
		default:
			rows[i] = m.renderFileRow(rowIndex - 1)
		}
	}
	return rows
}

func (m *Model) renderFileRow(i int) string {
	th, f := m.theme, m.files[i]
	cursorMarker, checkbox, style := "  ", "[x] ", theme.Style{}
	if !f.ShouldWrite() {
		checkbox = "[ ] "
		style = th.Dim
	}
	if i == m.selectedIndex {
		cursorMarker = th.Accent.Render("› ")
		style = th.Accent
	}
	detail := m.renderFileDetail(f)
	prefix := fmt.Sprintf("%s%-8s", checkbox, describeAction(f))
	return cursorMarker + style.Render(prefix+termtext.TruncateStart(formatFileName(f), max(m.width-2-len(prefix)-termtext.Width(detail), 12))) + detail
}

func (m *Model) renderFileDetail(f *event.UndoFile) (text string) {
	th := m.theme
	if lineCountLabel := th.RenderLineCounts(f.Diff.CountChanges()); lineCountLabel != "" {
		text = " " + lineCountLabel
	}
	if detail := describeDetail(f); detail != "" {
		text += " " + th.Dim.Render(detail)
	}
	switch {
	case f.Error != "":
		text += "  " + th.Error.Render("error")
	case f.Conflict != "" && f.ShouldOverwrite:
		text += "  " + th.Error.Render("overwrites your changes")
	case f.Conflict != "":
		text += "  " + th.Warning.Render("conflict")
	}
	return " " + text
}

func (m *Model) renderDivider() []string {
	th, f := m.theme, m.getSelectedFile()
	if m.isShowingWarnings {
		return []string{th.RenderRule(m.width, th.Dim.Render("Warnings"))}
	} else if f == nil {
		return nil
	}
	label := fmt.Sprintf("%d/%d %s", m.selectedIndex+1, len(m.files), termtext.TruncateStart(formatFileName(f), max(m.width-20, 12)))
	return append([]string{th.RenderRule(m.width, th.Dim.Render(label))}, m.renderParagraph(th.Warning, "", describeProblem(f))...)
}

// shouldShowDiff reports whether the pane shows a diff. A mode change has none.
func (m *Model) shouldShowDiff() bool {
	f := m.getSelectedFile()
	return !m.isShowingWarnings && f != nil && (len(f.Diff.Hunks) > 0 || f.Diff.IsOpaque())
}

func (m *Model) countPaneRows() int {
	switch {
	case m.isShowingWarnings:
		return len(m.renderWarnings())
	case m.shouldShowDiff():
		return m.diffView.Height(m.width)
	}
	return 0
}

func (m *Model) renderPane(height int) []string {
	m.paneOffset = max(min(m.paneOffset, m.countPaneRows()-height), 0)
	switch f := m.getSelectedFile(); {
	case height == 0:
	case m.isShowingWarnings:
		return m.renderWarnings()[m.paneOffset:]
	case m.shouldShowDiff():
		return m.diffView.RenderRows(m.width, m.paneOffset, height)
	case f != nil && f.IsIndexEntry:
		return []string{m.theme.Dim.Render("Restores the git index entry: what was staged for this path.")}
	case f != nil:
		return []string{m.theme.Dim.Render("No lines to show.")}
	}
	return nil
}

func (m *Model) renderHints(l layout) string {
	selectedPaths := map[string]bool{} // a file and its index entry count once
	for _, f := range m.files {
		if f.ShouldWrite() {
			selectedPaths[f.Diff.Path] = true
		}
	}
	hints := []string{"y", getOperationName(m.preview) + " " + textfmt.FormatCount(len(selectedPaths), "file"), "n", "cancel"}
	switch f := m.getSelectedFile(); {
	case f == nil || f.Error != "":
	case f.ShouldWrite():
		hints = append(hints, "space", "exclude")
	case f.Conflict != "":
		hints = append(hints, "o", "overwrite")
	default:
		hints = append(hints, "space", "include")
	}
	if m.isShowingWarnings {
		hints = append(hints, "w", "diff")
	} else if l.hasTruncatedWarnings {
		hints = append(hints, "w", "more warnings")
	}
	if len(m.files) > 1 {
		hints = append(hints, "j/k", "file")
	}
	if m.countPaneRows() > l.paneHeight {
		hints = append(hints, "pgup/pgdn", "scroll")
	}
	return m.theme.RenderHints(m.width, hints...)
}
