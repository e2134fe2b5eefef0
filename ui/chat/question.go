package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/ui/termtext"
)

// maxOptions limits selectable options; a longer list is shown as plain text.
const maxOptions = 9

// questionPrompt shows a Question, and accepts y or n, an option, or the draft.
type questionPrompt struct {
	viewport
	event.Question
	queue         *requestQueue
	selectedIndex int
}

func newQuestionPrompt(queue *requestQueue, question event.Question) *questionPrompt {
	if question.Agent != "" {
		question.Title = question.Agent + " asks"
	}
	if len(question.Options) > maxOptions {
		question.Text += "\n- " + strings.Join(question.Options, "\n- ")
		question.Options = nil
	}
	return &questionPrompt{Question: question, queue: queue}
}

func (p *questionPrompt) renderRows(maxHeight int, isArmed bool) ([]string, *tea.Cursor) {
	display := p.queue.display
	body := indentRows(termtext.WrapText(termtext.EscapeControlChars(p.Text), max(display.width-2, 1)), display.width)
	var optionRows []string
	for i, option := range p.Options {
		row := fmt.Sprintf("  %d. %s", i+1, termtext.SanitizeLine(option))
		if i == p.selectedIndex && isArmed {
			row = display.theme.Accent.Render("›" + row[1:])
		}
		optionRows = append(optionRows, termtext.Truncate(row, display.width))
	}
	startRow, endRow := p.setSize(len(body), maxHeight-1-len(optionRows))
	header := renderPromptHeader(display, termtext.SanitizeLine(cmp.Or(p.Title, "Question")), p.describeHiddenRows(), isArmed)
	return slices.Concat([]string{header}, body[startRow:endRow], optionRows), nil
}

func (p *questionPrompt) handleInput(msg tea.Msg) (tea.Cmd, bool) {
	keyMsg, _ := msg.(tea.KeyPressMsg)
	optionCount := len(p.Options)
	switch key := keyMsg.String(); {
	case p.IsConfirmation && (key == "y" || key == "n"), p.IsDismissible && key == "esc":
		return p.queue.sendAnswer(p.RequestID, event.Answer{IsAllowed: key == "y"}), true
	case optionCount > 0 && key == "up":
		p.selectedIndex = (p.selectedIndex + optionCount - 1) % optionCount
	case optionCount > 0 && key == "down":
		p.selectedIndex = (p.selectedIndex + 1) % optionCount
	case optionCount > 0 && key == "enter":
		return p.queue.sendAnswer(p.RequestID, event.Answer{Text: p.Options[p.selectedIndex]}), true
	default:
		return nil, p.handleScrollKey(key)
	}
	return nil, true
}

// answerWithDraft answers the question with the draft, unless that is empty or
// a slash command. A draft that is a number n selects the nth option.
func (p *questionPrompt) answerWithDraft() (cmd tea.Cmd, isHandled bool) {
	text := strings.TrimSpace(p.queue.draft.Text())
	name, _, isCommand := app.ParseCommand(text)
	if p.IsConfirmation || text == "" || isCommand && p.queue.session.Workspace().HasCommand(name) {
		return nil, false
	}
	p.queue.draft.TakeText()
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(p.Options) {
		text = p.Options[n-1]
	}
	return p.queue.sendAnswer(p.RequestID, event.Answer{Text: text}), true
}

func (p *questionPrompt) listHints() []string {
	hints := []string{"enter", "answer"}
	if p.IsConfirmation {
		hints = []string{"y", "yes", "n", "no"}
	} else if len(p.Options) > 0 {
		hints = []string{"↑↓", "move", "enter", "choose"}
	}
	if !p.IsDismissible {
		hints = append(hints, "esc", "stop")
	}
	if p.isScrollable() {
		hints = append(hints, "pgdown", "scroll")
	}
	return hints
}
