package board

import (
	"fmt"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/toolcall"
	"gantry/ui/e2etest"
)

// TestScreens compares each screen of a run with its golden file.
// GANTRY_UPDATE=1 rewrites them.
func TestScreens(t *testing.T) { synctest.Test(t, assertScreens) } // synctest freezes the clock

func assertScreens(t *testing.T) {
	for _, screenSize := range [][2]int{{80, 24}, {160, 50}} {
		m, _ := newTestBoard()
		m.SetSize(screenSize[0], screenSize[1])
		assertGolden := func(name string) {
			t.Helper()
			if loadCmd := m.LoadReview(); loadCmd != nil {
				m.Update(loadCmd())
			}
			path := fmt.Sprintf("../../testdata/screens/team-%s-%dx%d.txt", name, screenSize[0], screenSize[1])
			e2etest.AssertGolden(t, path, regexp.MustCompile(`[⠀-⣿]`).ReplaceAllString(renderText(m), "⠋"))
		}
		status := event.TeamStatus{Goal: "A URL shortener in Go", Phase: event.TeamDesigning}
		m.Apply(status)
		m.Apply(event.Prompt{Text: "Goal: " + status.Goal})
		assertGolden("design")

		newProgress := func(name string, stage event.TaskStage) event.TaskProgress {
			return event.TaskProgress{Name: name, Stage: stage, Duration: time.Minute, Usage: message.Usage{Cost: 0.25}}
		}
		status.Phase, status.Tasks = event.TeamBuilding, []event.TaskProgress{
			newProgress("store", event.TaskDone), newProgress("http-handlers", event.TaskRunning), newProgress("short-codes", event.TaskRunning),
			{Name: "main-wiring", Dependencies: []string{"store", "http-handlers"}, Stage: event.TaskWaiting},
		}
		m.Apply(status)
		m.Apply(event.TeamHistory{TaskName: "http-handlers", Events: []event.Event{event.Prompt{Text: "Task: http-handlers\n\nServe the API."}}})
		m.Apply(nestEvent("short-codes", event.ToolStart{ID: "1", Intent: toolcall.Intent{Tool: "write_file", Effect: toolcall.EffectWrite, Target: "codes.go"}}))
		assertGolden("board")
		pressKeys(m, '\r')
		assertGolden("chat")
		pressKeys(m, '\x1b')

		status.IsStalled, status.Tasks[2].Stage = true, event.TaskDone
		status.Tasks[1].Stage, status.Tasks[1].Cause = event.TaskFailed, "the check fails after its merge: api.go:4: undefined: Serve"
		m.Apply(status)
		assertGolden("failed")

		m.Apply(event.TeamProposal{Title: "Land the result on main?", AcceptLabel: "land", Warning: "2 of 4 tasks did not merge."})
		assertGolden("land")
	}
}
