package review

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/patch"
)

// handleNavigationKey applies a view-only key, and returns false for any other.
func (m *Model) handleNavigationKey(f *fileState, key string) bool {
	pageFractions := map[string]float64{"pgdown": 1, "pgup": -1, "ctrl+d": 0.5, "ctrl+u": -0.5}
	if fraction, ok := pageFractions[key]; ok {
		m.scrollRows(f, int(fraction*float64(max(m.getDiffHeight()-1, 2))))
		return true
	}
	switch key {
	case "j", "down":
		f.cursorIndex = min(f.cursorIndex+1, f.view.EntryCount()-1)
	case "k", "up":
		f.cursorIndex = max(f.cursorIndex-1, 0)
	case "g", "home":
		f.cursorIndex = 0
	case "G", "end":
		f.cursorIndex = f.view.EntryCount() - 1
	case "]":
		m.jumpToHunk(f, 1)
	case "[":
		m.jumpToHunk(f, -1)
	case "tab":
		m.selectFile(m.fileIndex + 1)
	case "shift+tab":
		m.selectFile(m.fileIndex - 1)
	case "n":
		m.findNextMatch(1)
	case "N":
		m.findNextMatch(-1)
	case "t":
		m.sideBySide = !m.sideBySide
	case "l":
		m.isListToggled = !m.isListToggled
	case "+", "=":
		m.changeContext(f, 1)
	case "-":
		m.changeContext(f, -1)
	default:
		return false
	}
	m.scrollToCursor()
	return true
}

// selectFile displays the file at index, which wraps around.
func (m *Model) selectFile(index int) *fileState {
	m.getCurrentFile().isRangeActive = false
	m.fileIndex = (index + len(m.changes.files)) % len(m.changes.files)
	return m.getCurrentFile()
}

// jumpToHunk moves the cursor to the first change of the next (step 1) or
// previous (step -1) hunk, and scrolls to show as much of that hunk as fits.
func (m *Model) jumpToHunk(f *fileState, direction int) {
	hunkIndex := f.view.HunkIndex(f.cursorIndex) + direction
	if hunkIndex < 0 || hunkIndex >= len(f.displayedDiff.Hunks) {
		if index := m.fileIndex + direction; index < 0 || index == len(m.changes.files) || f.isRangeActive {
			return
		}
		f, hunkIndex = m.selectFile(m.fileIndex+direction), 0
		if direction < 0 {
			hunkIndex = max(len(f.displayedDiff.Hunks)-1, 0)
		}
	}
	firstEntry, lastEntry := f.view.HunkEntryRange(hunkIndex)
	f.cursorIndex, _ = f.view.FindEntry(firstEntry, 1, isChangedLine)
	width := m.getDiffWidth()
	bottomRow := f.view.EntryStartRow(width, min(lastEntry+1, firstEntry+m.getDiffHeight()))
	f.topRow = min(max(f.topRow, bottomRow-m.getDiffHeight()), f.view.EntryStartRow(width, firstEntry))
}

func (m *Model) changeContext(f *fileState, direction int) {
	contextSizes := []int{0, 1, patch.ContextLines, 10, 30, math.MaxInt32}
	contextLines := contextSizes[min(max(slices.Index(contextSizes, f.contextLineCount)+direction, 0), len(contextSizes)-1)]
	if len(f.Hunks) == 0 {
		return
	}
	if _, err := m.resizeContext(f, contextLines); errors.Is(err, patch.ErrMismatch) {
		m.showError(errors.New("cannot load context lines: the file on disk no longer matches the diff"))
	} else if err != nil {
		m.showError(err)
	} else {
		f.contextLineCount = contextLines
		m.rebuildView(f)
	}
}

// scrollToCursor scrolls just enough to show the cursor with a margin.
func (m *Model) scrollToCursor() {
	f := m.getCurrentFile()
	if f == nil {
		return
	}
	width, height := m.getDiffWidth(), m.getDiffHeight()
	topRow, bottomRow := f.view.EntryStartRow(width, f.cursorIndex), f.view.EntryStartRow(width, f.cursorIndex+1)
	if bottomRow-topRow > height && topRow <= f.topRow && f.topRow < bottomRow {
		return // the viewport is already inside the cursor's line, which is taller than it
	}
	marginRows := max(min(3, (height-(bottomRow-topRow))/2), 0)
	m.scrollToRow(f, min(max(f.topRow, bottomRow+marginRows-height), topRow-marginRows))
}

// scrollToRow sets the first visible row, leaving no gap after the last row.
func (m *Model) scrollToRow(f *fileState, row int) {
	width, height := m.getDiffWidth(), m.getDiffHeight()
	endRow := f.view.EntryStartRow(width, f.view.EntryAtRow(width, row+height)+1)
	f.topRow = max(min(row, endRow-height), 0)
}

// scrollRows moves the viewport and the cursor by rowCount rows.
func (m *Model) scrollRows(f *fileState, rowCount int) {
	width := m.getDiffWidth()
	cursorRow := max(f.view.EntryStartRow(width, f.cursorIndex), f.topRow)
	m.scrollToRow(f, f.topRow+rowCount)
	f.cursorIndex = f.view.EntryAtRow(width, cursorRow+rowCount)
}

// searchState is a literal search, case-insensitive if query is all lowercase.
type searchState struct {
	query            string
	shouldIgnoreCase bool
	findMatches      func(text string) [][]int
}

func (s searchState) isMatch(text string) bool {
	if s.shouldIgnoreCase {
		text = strings.ToLower(text)
	}
	return strings.Contains(text, s.query)
}

func (m *Model) promptSearch() {
	m.openPrompt(&textPrompt{title: "Search lines and file names", actionLabel: "search", onSubmit: func(query string) tea.Cmd {
		m.search = searchState{query: query, shouldIgnoreCase: query == strings.ToLower(query)}
		if query == "" || m.getCurrentFile() == nil {
			return nil
		}
		expression := regexp.QuoteMeta(query)
		if m.search.shouldIgnoreCase {
			expression = "(?i)" + expression
		}
		if pattern, err := regexp.Compile(expression); err == nil {
			m.search.findMatches = func(text string) [][]int { return pattern.FindAllStringIndex(text, -1) }
		}
		m.findMatchFromEntry(m.getCurrentFile().cursorIndex, 1)
		return nil
	}}, "")
}

func (m *Model) findNextMatch(direction int) {
	if m.search.query != "" {
		m.findMatchFromEntry(m.getCurrentFile().cursorIndex+direction, direction)
	}
}

// findMatchFromEntry moves the cursor to the first match from entryIndex in direction
// step (1 or -1). It continues into the other files, and wraps around.
func (m *Model) findMatchFromEntry(entryIndex, direction int) {
	matchesLine := func(l patch.NumberedLine) bool { return m.search.isMatch(l.Text) }
	if matchEntry, ok := m.getCurrentFile().view.FindEntry(entryIndex, direction, matchesLine); ok {
		m.getCurrentFile().cursorIndex = matchEntry
		return
	}
	files := m.changes.files
	for distance := 1; distance <= len(files); distance++ {
		index := (m.fileIndex + distance*direction + len(files)) % len(files)
		if !files[index].hasMatch(m.search) {
			continue
		}
		f, startEntry := m.selectFile(index), 0
		if direction < 0 {
			startEntry = f.view.EntryCount() - 1
		}
		if matchEntry, ok := f.view.FindEntry(startEntry, direction, matchesLine); ok {
			f.cursorIndex = matchEntry
		}
		return
	}
	m.showError(fmt.Errorf("no match for %q", m.search.query))
}

func (f *fileState) hasMatch(s searchState) bool {
	return s.isMatch(f.Path) || slices.ContainsFunc(f.displayedDiff.Hunks, func(h patch.Hunk) bool {
		return slices.ContainsFunc(h.Lines, func(l patch.Line) bool { return s.isMatch(l.Text) })
	})
}
