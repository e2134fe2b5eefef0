package chat

import (
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
)

func TestInterruptIsDroppedOnlyJustAfterChildProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var filter interruptFilter
		assertForwarded := func(expected bool) {
			t.Helper()
			if actual := filter.filterMsg(nil, tea.InterruptMsg{}) != nil; actual != expected {
				t.Errorf("interrupt forwarded: %v, expected %v", actual, expected)
			}
		}
		assertForwarded(true)
		filter.filterMsg(nil, tea.ExecProcess(exec.Command("true"), nil)())
		time.Sleep(time.Hour) // the editor runs
		assertForwarded(false)
		time.Sleep(lateInterruptWindow)
		assertForwarded(true)
	})
}
