package review

import "fmt"

// listKeyHints returns two rows of enabled keys, as key and label pairs.
func (m *Model) listKeyHints() (actionHints, navigationHints []string) {
	f := m.getCurrentFile()
	switch {
	case m.commit.isRunning:
		return nil, []string{"esc", "stop"}
	case m.prompt != nil:
		return nil, []string{"enter", m.prompt.actionLabel, "esc", "cancel", "ctrl+j", "new line", "ctrl+g", "editor"}
	case m.confirmation != nil:
		return nil, []string{"y", m.confirmation.actionLabel, "n", "cancel"}
	case m.helpRow > 0:
		return nil, []string{"q", "back", "j k", "scroll"}
	}
	addHint := func(row *[]string, isEnabled bool, key, label string) {
		if isEnabled && !m.isKeyDisabled(key) {
			*row = append(*row, key, label)
		}
	}
	if p := m.options.Proposal; p != nil {
		addHint(&actionHints, p.AcceptLabel != "", "y", p.AcceptLabel)
	}
	if f != nil {
		addHint(&actionHints, f.change != nil, "s", getStageLabel(f.isStaged(f.isWholeFileTargeted())))
		addHint(&actionHints, !m.changes.isReadOnly, "x", "revert")
		addHint(&actionHints, f.isRangeActive, "esc", "end range")
		addHint(&actionHints, !f.isRangeActive && len(f.Hunks) > 0, "v", "range")
		addHint(&actionHints, true, "c", "comment")
	}
	addHint(&actionHints, len(m.comments) > 0, "S", fmt.Sprint(m.getSendLabel(), " ", len(m.comments)))
	addHint(&actionHints, len(m.undoStack) > 0, "u", "undo")
	addHint(&actionHints, m.changes.stagedCount > 0 || m.changes.isMerging, "C", "commit")
	addHint(&actionHints, f != nil && f.change != nil, "a", getStageLabel(f != nil && f.isStaged(true))+" file")
	addHint(&actionHints, f != nil, "e", "edit")
	addHint(&actionHints, f != nil && len(f.Hunks) > 0, "+ -", "context")
	navigationHints = []string{"q", "back", "?", "keys"}
	addHint(&navigationHints, f != nil && m.search.query != "", "n N", "match")
	addHint(&navigationHints, f != nil, "j k", "line")
	addHint(&navigationHints, f != nil, "] [", "hunk")
	addHint(&navigationHints, len(m.changes.files) > 1, "tab", "file")
	addHint(&navigationHints, len(m.listScopes()) > 1, "w", "scope")
	addHint(&navigationHints, f != nil && !m.sideBySide, "t", "split")
	addHint(&navigationHints, f != nil && m.sideBySide, "t", "unified")
	addHint(&navigationHints, f != nil, "/", "search")
	addHint(&navigationHints, !m.isOutsideRepository, "r", "revision")
	return actionHints, navigationHints
}

func (m *Model) handleHelpKey(key string) {
	switch key {
	case "j", "down":
		m.helpRow = max(min(m.helpRow+1, len(m.renderHelp())-m.getBodyHeight()+1), 1)
	case "k", "up":
		m.helpRow = max(m.helpRow-1, 1)
	default:
		m.helpRow = 0
	}
}

func (m *Model) renderHelp() []string {
	var rows []string
	for _, pair := range [][2]string{
		{"j k  g G", "next or previous line; first or last"},
		{"] [", "next or previous hunk, across files"},
		{"tab shift+tab", "next or previous file"},
		{"pgdn pgup", "scroll a page; ctrl+d and ctrl+u scroll half a page"},
		{"/  n N", "search all files; next or previous match"},
		{"v", "start or end a range of lines"},
		{"s  a  A", "stage or unstage the hunk or range; the file; all files"},
		{"x  X", "revert the hunk or range; the file"},
		{"u", "undo the last revert"},
		{"c", "comment on the line or range, or edit its comment"},
		{"S  D", m.getSendLabel() + " the comments; discard them"},
		{"C", "commit the staged changes"},
		{"e", "open the line in $EDITOR"},
		{"t  l", "unified or side by side; hide or show the file list"},
		{"+ -", "more or fewer context lines"},
		{"w  r  R", "next scope; compare with a revision; refresh"},
		{"● ◐", "staged; partly staged"},
		{"~", "a line that is staged, but no longer in the file"},
	} {
		rows = append(rows, m.options.Theme.Accent.Render(fmt.Sprintf(" %-15s", pair[0]))+pair[1])
	}
	return rows
}
