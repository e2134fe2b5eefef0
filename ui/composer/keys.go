package composer

import (
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
)

// binding maps space-separated keys to an action. Help shows the first key.
type binding[T any] struct {
	keys, description string
	action            T
}

// listEditingBindings returns the bindings that Model and Line share.
func listEditingBindings() []binding[func(*buffer)] {
	bindMove := func(findTarget func(draft) int) func(*buffer) {
		return func(b *buffer) { b.cursorOffset = findTarget(b.draft) }
	}
	bindDelete := func(findTarget func(draft) int) func(*buffer) {
		return func(b *buffer) { b.deleteToOffset(findTarget(b.draft)) }
	}
	bindKill := func(findTarget func(draft) int) func(*buffer) {
		return func(b *buffer) { b.killToOffset(findTarget(b.draft)) }
	}
	return []binding[func(*buffer)]{
		{"left ctrl+b", "", bindMove(draft.findPreviousChar)},
		{"right ctrl+f", "", bindMove(draft.findNextChar)},
		{"backspace ctrl+h shift+backspace", "", bindDelete(draft.findPreviousChar)},
		{"delete ctrl+d", "", bindDelete(draft.findNextChar)},
		{"ctrl+a home", "start of line", bindMove(draft.findLineStart)},
		{"ctrl+e end", "end of line", bindMove(draft.findLineEnd)},
		{"alt+b alt+left ctrl+left", "previous word", bindMove(draft.findPreviousWord)},
		{"alt+f alt+right ctrl+right", "next word", bindMove(draft.findNextWordEnd)},
		{"ctrl+w", "cut to previous space", bindKill(draft.findPreviousField)},
		{"alt+backspace ctrl+backspace ctrl+alt+h", "cut previous word", bindKill(draft.findPreviousWord)},
		{"alt+d alt+delete ctrl+delete", "cut next word", bindKill(draft.findNextWordEnd)},
		{"ctrl+u", "cut to start of line", bindKill(draft.findKillLineStart)},
		{"ctrl+k", "cut to end of line", bindKill(draft.findKillLineEnd)},
		{"ctrl+y", "paste cut text", func(b *buffer) { b.insertText(b.killBuffer) }},
		{"ctrl+t", "transpose characters", (*buffer).transposeChars},
		{"ctrl+_ ctrl+- ctrl+/ ctrl+shift+-", "undo an edit", (*buffer).undoEdit},
	}
}

// listComposerBindings returns the bindings that apply only to Model.
func listComposerBindings() []binding[func(*Model) tea.Cmd] {
	wrapAction := func(action func(*Model)) func(*Model) tea.Cmd {
		return func(m *Model) tea.Cmd { action(m); return nil }
	}
	return []binding[func(*Model) tea.Cmd]{
		{"shift+enter alt+enter ctrl+j", "insert newline (also alt+enter, ctrl+j)", wrapAction(func(m *Model) { m.buf.insertText("\n") })},
		{"up ctrl+p", "previous row or history entry", wrapAction(func(m *Model) { m.moveVertically(-1) })},
		{"down ctrl+n", "next row or history entry", wrapAction(func(m *Model) { m.moveVertically(1) })},
		{"ctrl+r", "search the history", wrapAction((*Model).startSearch)},
		{"ctrl+g", "edit the draft in $EDITOR", (*Model).openEditor},
		{"ctrl+x", "expand a collapsed paste", wrapAction((*Model).expandNearestPaste)},
	}
}

var (
	getEditingActions  = sync.OnceValue(func() map[string]func(*buffer) { return indexActionsByKey(listEditingBindings()) })
	getComposerActions = sync.OnceValue(func() map[string]func(*Model) tea.Cmd { return indexActionsByKey(listComposerBindings()) })
)

func indexActionsByKey[T any](bindings []binding[T]) map[string]T {
	actionsByKey := map[string]T{}
	for _, b := range bindings {
		for name := range strings.FieldsSeq(b.keys) {
			actionsByKey[name] = b.action
		}
	}
	return actionsByKey
}

// KeyHelp is one row of the help screen.
type KeyHelp struct{ Key, Description string }

// ListKeyHelp describes the bindings, except the arrow and delete keys.
func ListKeyHelp() []KeyHelp {
	return append(describeBindings(listComposerBindings()), describeBindings(listEditingBindings())...)
}

func describeBindings[T any](bindings []binding[T]) (rows []KeyHelp) {
	for _, b := range bindings {
		if b.description != "" {
			rows = append(rows, KeyHelp{strings.Fields(b.keys)[0], b.description})
		}
	}
	return rows
}

// isTextKey reports whether keyMsg inserts text, such as "up" from an IME.
func isTextKey(keyMsg tea.KeyPressMsg) bool {
	return keyMsg.Text != "" && keyMsg.Mod&(tea.ModCtrl|tea.ModAlt|tea.ModMeta|tea.ModSuper) == 0
}

// getKeyName returns the keystroke of keyMsg, or "" if it inserts text.
func getKeyName(keyMsg tea.KeyPressMsg) string {
	if isTextKey(keyMsg) {
		return ""
	}
	return keyMsg.Keystroke()
}

// handleKey inserts the text of keyMsg, or runs its bound action.
func (b *buffer) handleKey(keyMsg tea.KeyPressMsg) {
	if isTextKey(keyMsg) {
		b.currentEdit = editTyping
		b.insertText(keyMsg.Text)
	} else if action := getEditingActions()[keyMsg.Keystroke()]; action != nil {
		action(b)
	}
}
