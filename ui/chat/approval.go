package chat

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
	"gantry/ui/composer"
	"gantry/ui/diff"
	"gantry/ui/editor"
)

// approvalPrompt shows exactly what one tool call will do, and answers its request.
type approvalPrompt struct {
	viewport
	event.Approval
	queue *requestQueue

	diffView         *diff.View // nil for a call without a diff
	selectedHunks    []bool
	currentHunkIndex int
	width            int      // screen width in the last frame
	bodyRows         []string // cached result of renderCallDetails; used if diffView is nil

	input     *composer.Line // nil unless the user is typing into the prompt
	inputKind approvalInputKind
	ruleScope event.Scope
}

type approvalInputKind int

const (
	inputFeedback approvalInputKind = iota
	inputRule
	inputCommand
)

func newApprovalPrompt(queue *requestQueue, approval event.Approval) *approvalPrompt {
	p := &approvalPrompt{Approval: approval, queue: queue, ruleScope: event.ScopeProject}
	if fileDiff := approval.Intent.Diff; fileDiff != nil {
		p.diffView = diff.New(queue.display.theme, *fileDiff)
		for _, hunk := range fileDiff.Hunks {
			hasSameLines := func(acceptedHunk patch.Hunk) bool { return slices.Equal(hunk.Lines, acceptedHunk.Lines) }
			p.selectedHunks = append(p.selectedHunks, p.AcceptedHunks == nil || slices.ContainsFunc(p.AcceptedHunks, hasSameLines))
		}
	}
	return p
}

func (p *approvalPrompt) canSelectHunks() bool {
	return len(p.selectedHunks) > 1 || len(p.selectedHunks) == 1 && p.AcceptedHunks != nil
}

func (p *approvalPrompt) isPartialSelection() bool { return slices.Contains(p.selectedHunks, false) }

func (p *approvalPrompt) handleInput(msg tea.Msg) (tea.Cmd, bool) {
	if p.input != nil {
		return p.handleLineInput(msg), true
	}
	keyMsg, _ := msg.(tea.KeyPressMsg)
	rules := strings.Join(p.SuggestedRules, ", ")
	switch key := keyMsg.String(); {
	case key == "y":
		return p.allowCall(nil), true
	case key == "a" && rules != "":
		return p.grantAndAllow(rules, event.ScopeProject), true
	case key == "s" && rules != "":
		return p.grantAndAllow(rules, event.ScopeSession), true
	case key == "A" && rules != "":
		p.openInput(inputRule, "Always allow: ", rules)
	case key == "n":
		return p.sendAnswer(event.Answer{}), true
	case key == "r":
		p.openInput(inputFeedback, "Reject with feedback: ", "")
	case key == "e" && p.IsAmendable:
		return p.editCall(), true
	case key == "j":
		p.moveToHunk(1)
	case key == "k":
		p.moveToHunk(-1)
	case key == "space" && p.canSelectHunks():
		p.selectedHunks[p.currentHunkIndex] = !p.selectedHunks[p.currentHunkIndex]
	default:
		return nil, p.handleScrollKey(key)
	}
	return nil, true
}

// moveToHunk moves by hunkDelta hunks or, if there are fewer than two, scrolls by hunkDelta rows.
func (p *approvalPrompt) moveToHunk(hunkDelta int) {
	if len(p.selectedHunks) < 2 {
		p.scrollRows(hunkDelta)
		return
	}
	p.currentHunkIndex = max(min(p.currentHunkIndex+hunkDelta, len(p.selectedHunks)-1), 0)
	startRow, endRow := p.diffView.HunkStartRow(p.width, p.currentHunkIndex), p.diffView.HunkStartRow(p.width, p.currentHunkIndex+1)
	if startRow < p.rowOffset || endRow > p.rowOffset+p.height {
		p.rowOffset = startRow
	}
}

// allowCall approves the selected hunks, and editedText if it is not nil.
// Selecting no hunk without an edit rejects the call.
func (p *approvalPrompt) allowCall(editedText *string) tea.Cmd {
	answer := event.Answer{IsAllowed: editedText != nil || len(p.selectedHunks) == 0 || slices.Contains(p.selectedHunks, true)}
	if p.isPartialSelection() {
		answer.Amendment = &toolcall.Amendment{HunkSelection: p.selectedHunks, Text: editedText}
	} else if editedText != nil {
		answer.Amendment = &toolcall.Amendment{Text: editedText}
	}
	return p.sendAnswer(answer)
}

// grantAndAllow grants the rules in ruleList for scope, and approves the call.
// If ruleList is empty or invalid, the request stays open.
func (p *approvalPrompt) grantAndAllow(ruleList string, scope event.Scope) tea.Cmd {
	rules, err := p.queue.session.GrantRules(ruleList, scope)
	if err != nil {
		p.queue.hintBar.message = textfmt.CapitalizeSentence(err.Error())
	} else if len(rules) > 0 {
		p.queue.hintBar.message = "Allowed for this " + string(scope) + ": " + strings.Join(rules, ", ")
		return p.allowCall(nil)
	}
	return nil
}

func (p *approvalPrompt) sendAnswer(answer event.Answer) tea.Cmd {
	p.queue.transcript.SetAwaitingApproval(p.CallID, false)
	return p.queue.sendAnswer(p.RequestID, answer)
}

// editCall edits a one-line command inline, and other text in $EDITOR. Since
// EditableText includes deselected hunks, a partial selection edits the whole file.
func (p *approvalPrompt) editCall() tea.Cmd {
	switch {
	case p.Intent.Effect == toolcall.EffectCommand && !strings.Contains(p.EditableText, "\n"):
		p.openInput(inputCommand, "$ ", p.EditableText)
	case !p.isPartialSelection():
		return p.openEditor(p.EditableText)
	default:
		if text, err := p.Intent.Diff.FilterHunks(p.selectedHunks).Apply(p.OriginalText); !p.queue.transcript.showError(err) {
			return p.openEditor(text)
		}
	}
	return nil
}

// openEditor opens text in $EDITOR, and approves the call with the saved text.
// If that is unchanged or an empty command, the request stays open.
func (p *approvalPrompt) openEditor(text string) tea.Cmd {
	suffix := ".sh"
	if p.diffView != nil {
		suffix = filepath.Ext(p.Intent.Diff.Path)
	}
	return editor.EditText(text, suffix, func(editedText string, err error) tea.Msg {
		return callbackMsg(func() tea.Cmd {
			if p.queue.transcript.showError(err) || editedText == text || p.diffView == nil && strings.TrimSpace(editedText) == "" {
				return nil
			}
			return p.allowCall(&editedText)
		})
	})
}

func (p *approvalPrompt) openInput(kind approvalInputKind, label, text string) {
	p.inputKind = kind
	p.input = composer.NewLine(p.queue.display.theme, label)
	p.input.SetValue(text)
	p.queue.isFocused = true
}

func (p *approvalPrompt) handleLineInput(msg tea.Msg) tea.Cmd {
	keyMsg, _ := msg.(tea.KeyPressMsg)
	text := p.input.Value()
	switch key := keyMsg.String(); {
	case key == "esc" || key == "ctrl+c":
		p.input = nil
	case key == "tab" && p.inputKind == inputRule && p.ruleScope == event.ScopeProject:
		p.ruleScope = event.ScopeSession
	case key == "tab" && p.inputKind == inputRule:
		p.ruleScope = event.ScopeProject
	case key == "ctrl+g" && p.inputKind == inputCommand:
		return p.openEditor(text)
	case key != "enter":
		p.input.Update(msg)
	case p.inputKind == inputFeedback:
		return p.sendAnswer(event.Answer{Text: text})
	case p.inputKind == inputRule:
		return p.grantAndAllow(text, p.ruleScope)
	case strings.TrimSpace(text) != "":
		return p.allowCall(&text)
	}
	return nil
}

func (p *approvalPrompt) listHints() []string {
	switch {
	case p.input != nil && p.inputKind == inputRule:
		return []string{"enter", "allow for this " + string(p.ruleScope), "tab", "project or session", "esc", "back"}
	case p.input != nil && p.inputKind == inputCommand:
		return []string{"enter", "run", "ctrl+g", "editor", "esc", "back"}
	case p.input != nil:
		return []string{"enter", "reject", "esc", "back"}
	}
	hints := []string{"y", "yes"}
	if len(p.SuggestedRules) > 0 {
		hints = append(hints, "a", "always")
	}
	feedbackLabel := "reject with feedback"
	if p.canSelectHunks() {
		feedbackLabel = "feedback" // shortened so that the hunk key hints fit in 80 columns
	}
	hints = append(hints, "n", "no", "r", feedbackLabel)
	if p.IsAmendable {
		hints = append(hints, "e", "edit")
	}
	if p.canSelectHunks() {
		hints = append(hints, "j/k/space", "hunks")
	}
	hints = append(hints, "esc", "stop")
	if p.isScrollable() {
		hints = append(hints, "↑↓", "scroll")
	}
	return hints
}
