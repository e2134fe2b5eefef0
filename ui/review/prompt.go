package review

import (
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/composer"
	"gantry/ui/editor"
	"gantry/ui/termtext"
)

type textPrompt struct {
	title, actionLabel string
	onSubmit           func(text string) tea.Cmd
	onCancel           func(text string) // may be nil
	input              *composer.Model
}

// confirmation is a pending action that y confirms.
type confirmation struct {
	text, actionLabel string
	onConfirm         func() tea.Cmd
}

// IsPrompting reports whether a text prompt or a confirmation is open.
func (m *Model) IsPrompting() bool { return m.prompt != nil || m.confirmation != nil }

func (m *Model) openPrompt(p *textPrompt, text string) {
	p.input = composer.New(composer.Options{Theme: m.options.Theme})
	m.prompt = p
	m.resizePrompt()
	m.setPromptText(text)
}

func (m *Model) resizePrompt() {
	if m.prompt != nil {
		m.prompt.input.SetTheme(m.options.Theme)
		m.prompt.input.SetMaxHeight(m.height / 2)
		m.prompt.input.SetWidth(m.width)
	}
}

func (m *Model) setPromptText(text string) {
	m.prompt.input.SetText(termtext.Sanitize(text))
	m.scrollToCursor()
}

// updatePrompt handles a key or a paste, either of which may resize the footer.
func (m *Model) updatePrompt(msg tea.Msg) tea.Cmd {
	defer m.scrollToCursor()
	p, text := m.prompt, m.prompt.input.Text()
	switch key, _ := msg.(tea.KeyPressMsg); key.String() {
	case "enter":
		m.prompt, m.status = nil, statusMessage{}
		return p.onSubmit(strings.TrimSpace(text))
	case "esc", "ctrl+c":
		m.prompt, m.status = nil, statusMessage{}
		if p.onCancel != nil {
			p.onCancel(text)
		}
	case "ctrl+r": // there is no history to search
	case "ctrl+g": // handled here, because the composer's editor result would also reach the chat's composer
		return editor.EditText(text, ".txt", func(editedText string, err error) tea.Msg {
			return callbackMsg(func(m *Model) tea.Cmd {
				if err != nil {
					m.showError(err)
				} else if m.prompt == p {
					m.setPromptText(editedText)
				}
				return nil
			})
		})
	default:
		return p.input.Update(msg)
	}
	return nil
}

func (m *Model) openEditor(f *fileState) tea.Cmd {
	line := 0
	if entryIndex, found := f.view.FindEntry(f.cursorIndex, 1, isAnyLine); found {
		lines := f.view.LinesInRange(entryIndex, entryIndex)
		line = lines[len(lines)-1].NewNumber
	}
	return editor.OpenFile(filepath.Join(m.changes.rootDir, f.Path), line, func(err error) tea.Msg { return newActionResult(err, nil) })
}
