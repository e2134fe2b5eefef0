package composer

import (
	"context"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/mention"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// completionMenu lists completions of the word at the cursor.
type completionMenu struct {
	List
	wordSpan    span
	typedText   string
	completions []completion
	isLoading   bool // true until the file list has been loaded
}

type completion struct{ text, label, detail string }

// fileSource is the state of the asynchronous file listing.
type fileSource struct {
	index     *fuzzyIndex // built for the previous @ mention until the new file list arrives
	requestID int
	cancel    context.CancelFunc // cancels ListFiles; non-nil while an @ mention is being typed
}

type fileListMsg struct {
	requestID int
	index     *fuzzyIndex
}

// updateCompletion opens, filters or closes the menu after an edit.
func (m *Model) updateCompletion() tea.Cmd {
	text, cursor := m.buf.text, m.buf.cursorOffset
	isTokenRune := func(r rune) bool { return !unicode.IsSpace(r) && !isPlaceholder(r) }
	wordSpan := span{len(strings.TrimRightFunc(text[:cursor], isTokenRune)), cursor}
	typedText := text[wordSpan.startOffset:wordSpan.endOffset]
	if wordSpan.startOffset == 0 && strings.HasPrefix(typedText, "/") && m.options.ListCommands != nil {
		if m.menu == nil || m.commands == nil {
			m.commands = m.options.ListCommands()
		}
		m.menu = &completionMenu{wordSpan: wordSpan, typedText: typedText, completions: completeCommands(m.commands, typedText[1:])}
		return nil
	}
	if !strings.HasPrefix(typedText, "@") || m.options.ListFiles == nil {
		m.closeMenu()
		return nil
	}
	m.menu = &completionMenu{wordSpan: wordSpan, typedText: typedText, completions: m.files.completePaths(typedText[1:]), isLoading: m.files.index == nil}
	if m.files.cancel != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.files.cancel = cancel
	requestID, listFiles := m.files.requestID, m.options.ListFiles
	return func() tea.Msg { return fileListMsg{requestID, newFuzzyIndex(listFiles(ctx))} }
}

func (m *Model) closeMenu() {
	m.menu = nil
	if m.files.cancel != nil {
		m.files.cancel()
		m.files.cancel = nil
		m.files.requestID++
	}
}

func (m *Model) handleFileList(msg fileListMsg) {
	if msg.requestID != m.files.requestID {
		return
	}
	m.files.index = msg.index
	if m.menu != nil && m.menu.SelectedIndex == 0 { // do not reorder the list after the user has moved the selection
		m.updateCompletion()
		m.cachedRows = nil
	}
}

func completeCommands(commands []Command, query string) (completions []completion) {
	names := make([]string, len(commands))
	for i, c := range commands {
		names[i] = strings.TrimPrefix(c.Name, "/")
	}
	matchIndexes := FilterByWords(names, "") // an empty query matches all commands, in their original order
	if query != "" {
		matchIndexes = newFuzzyIndex(names).findMatches(query)
	}
	for _, i := range matchIndexes {
		completions = append(completions, completion{"/" + names[i], "/" + names[i], commands[i].Description})
	}
	return completions
}

func (f *fileSource) completePaths(query string) (completions []completion) {
	if f.index == nil {
		return nil
	}
	for _, i := range f.index.findMatches(strings.TrimPrefix(strings.Trim(query, `"`), "./")) {
		path := f.index.names[i]
		completions = append(completions, completion{text: mention.Format(path), label: path})
	}
	return completions
}

func (c *completionMenu) shouldCaptureKey(key string) bool {
	hasCompletions := len(c.completions) > 0
	switch key {
	case "enter":
		return hasCompletions && !strings.EqualFold(c.completions[c.SelectedIndex].text, c.typedText)
	case "tab", "esc":
		return hasCompletions || c.isLoading
	}
	return hasCompletions && getSelectionDelta(key) != 0
}

func (m *Model) handleMenuKey(keyMsg tea.KeyPressMsg) {
	menu := m.menu
	switch key := getKeyName(keyMsg); {
	case menu.HandleKey(key, len(menu.completions)):
	case key == "esc":
		m.closeMenu()
	case len(menu.completions) > 0:
		suffix := strings.TrimPrefix(m.buf.text[menu.wordSpan.endOffset:], " ")
		m.buf.replaceRange(menu.wordSpan.startOffset, len(m.buf.text)-len(suffix), m.pastes.encodeText(menu.completions[menu.SelectedIndex].text, false)+" ")
		m.closeMenu()
	}
}

func (c *completionMenu) renderRows(th *theme.Theme, height, width int) (rows []string) {
	if c.isLoading && height > 0 {
		return []string{"  " + th.Dim.Render("listing files…")}
	}
	startIndex, endIndex := c.ComputeVisibleRange(len(c.completions), height)
	labelWidth := 0
	for _, item := range c.completions {
		if item.detail != "" {
			labelWidth = max(labelWidth, min(termtext.Width(termtext.SanitizeLine(item.label)), width/3))
		}
	}
	for i := startIndex; i < endIndex; i++ {
		label := termtext.TruncateStart(termtext.SanitizeLine(c.completions[i].label), width-gutterWidth)
		label += strings.Repeat(" ", max(labelWidth-termtext.Width(label), 0))
		rows = append(rows, c.RenderRow(th, i, label, termtext.SanitizeLine(c.completions[i].detail)))
	}
	return rows
}
