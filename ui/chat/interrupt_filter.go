package chat

import (
	"reflect"
	"time"

	tea "charm.land/bubbletea/v2"
)

// lateInterruptWindow is how long after a child program's exit a SIGINT is attributed to it.
const lateInterruptWindow = 500 * time.Millisecond

// interruptFilter drops the SIGINT of a Ctrl+C that was typed into $EDITOR or
// another child program. Bubble Tea ignores signals while the child runs, but
// may receive this one only after the child has exited.
type interruptFilter struct {
	wasChildStarted bool
	deadline        time.Time
}

// filterMsg is a tea.WithFilter function. The event loop blocks during a
// tea.Exec command, so the message after one marks the child's exit.
func (f *interruptFilter) filterMsg(_ tea.Model, msg tea.Msg) tea.Msg {
	if f.wasChildStarted {
		f.deadline = time.Now().Add(lateInterruptWindow)
	}
	f.wasChildStarted = reflect.TypeOf(msg) == reflect.TypeOf(tea.Exec(nil, nil)())
	switch msg.(type) {
	case tea.KeyPressMsg: // a signal that preceded this key has been received
		f.deadline = time.Time{}
	case tea.InterruptMsg:
		if time.Now().Before(f.deadline) {
			return nil
		}
	}
	return msg
}
