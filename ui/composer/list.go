package composer

import "gantry/ui/theme"

// List is the selection and scroll offset of a list of rows.
type List struct {
	SelectedIndex     int
	firstVisibleIndex int
}

// HandleKey moves the selection among rowCount rows, wrapping at both ends. It
// reports whether key is a navigation key.
func (l *List) HandleKey(key string, rowCount int) bool {
	indexDelta := getSelectionDelta(key)
	if rowCount > 0 {
		l.SelectedIndex = (l.SelectedIndex + indexDelta + rowCount) % rowCount
	}
	return indexDelta != 0
}

func getSelectionDelta(key string) int {
	switch key {
	case "up", "ctrl+p":
		return -1
	case "down", "ctrl+n":
		return 1
	}
	return 0
}

// ComputeVisibleRange returns a range of at most height rows with
// SelectedIndex.
func (l *List) ComputeVisibleRange(rowCount, height int) (startIndex, endIndex int) {
	l.firstVisibleIndex = max(min(l.firstVisibleIndex, l.SelectedIndex, rowCount-height), l.SelectedIndex-height+1, 0)
	return l.firstVisibleIndex, min(l.firstVisibleIndex+height, rowCount)
}

// RenderRow renders row i from sanitized, unstyled label and detail. The
// selected row has a marker, which is visible without color.
func (l *List) RenderRow(th *theme.Theme, i int, label, detail string) string {
	if detail != "" {
		detail = "  " + th.Dim.Render(detail)
	}
	if i == l.SelectedIndex {
		return th.Accent.Render("▸ "+label) + detail
	}
	return "  " + label + detail
}
