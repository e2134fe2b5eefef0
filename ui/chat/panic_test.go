package chat

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"gantry/ui/e2etest"
)

// panickingPanel panics after its first input: in handleInput if phase is
// "update", and otherwise in View.
type panickingPanel struct {
	phase            string
	hasReceivedInput bool
}

func (p *panickingPanel) handleInput(tea.Msg) (tea.Cmd, bool) {
	p.hasReceivedInput = true
	if p.phase == "update" {
		panic("test panic in update")
	}
	return nil, false
}

func (p *panickingPanel) View(int, int) ([]string, *tea.Cursor) {
	if p.hasReceivedInput {
		panic("test panic in view")
	}
	return []string{"ready"}, nil
}

func (*panickingPanel) Hints() []string { return nil }

func TestPanicRestoresTerminal(t *testing.T) {
	const phaseVariable = "PANIC_IN"
	if phase := os.Getenv(phaseVariable); phase != "" {
		m := newTestModel(t.Context(), t, nil)
		m.overlays.panel = &panickingPanel{phase: phase}
		if _, err := runProgram(t.Context(), m, m.isAnswerExpected.Load); err == nil {
			t.Error("expected an error after the panic")
		}
		return
	}
	for _, phase := range []string{"update", "view"} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), phaseVariable+"="+phase, "TERM=xterm-256color")
		terminal, err := e2etest.StartTerminal(cmd, 80, 24)
		requireNoError(t, err)
		t.Cleanup(terminal.Close)
		requireNoError(t, terminal.WaitUntil("the panel", func() bool { return strings.Contains(terminal.Text(), "ready") }))
		requireNoError(t, terminal.SendInput("x"))
		if exitStatus, err := terminal.Wait(); exitStatus != 0 || err != nil {
			t.Fatalf("status %d, %v:\n%s", exitStatus, err, terminal.Text())
		}
		requireNoError(t, terminal.WaitUntil("the panic message on a restored terminal", func() bool {
			return terminal.IsRestored() && strings.Contains(terminal.RawOutput(), "test panic in "+phase)
		}))
	}
}
