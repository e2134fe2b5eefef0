package board

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

// recordingTeam is a fake Session and TeamController that records its calls.
type recordingTeam []string

func (r *recordingTeam) SendTaskMessage(taskName, text string) error {
	*r = append(*r, "send "+taskName+" "+text)
	return nil
}
func (r *recordingTeam) StopTask(taskName string) { *r = append(*r, "stop "+taskName) }
func (r *recordingTeam) ResolveStall(shouldLand bool) {
	*r = append(*r, fmt.Sprint("resolve ", shouldLand))
}

func (r *recordingTeam) LoadTaskChanges(context.Context, string) ([]patch.File, error) {
	return nil, nil
}

func (r *recordingTeam) LoadProposalChanges(context.Context) ([]patch.File, error) {
	return []patch.File{patch.ComputeDiff("store/store.go", "", "package store\n")}, nil
}

func (r *recordingTeam) Team() app.TeamController { return r }

func (r *recordingTeam) Respond(requestID string, answer event.Answer) bool {
	*r = append(*r, fmt.Sprint("respond ", requestID, " ", answer.IsAllowed))
	return true
}

func newTestBoard(stages ...event.TaskStage) (*Model, *recordingTeam) {
	calls := &recordingTeam{}
	m := New(Options{
		Session: calls, Theme: theme.New("dark"),
	})
	status := event.TeamStatus{Goal: "A goal\x1b]0;title\a", Phase: event.TeamBuilding}
	for i, stage := range stages {
		status.Tasks = append(status.Tasks, event.TaskProgress{
			Name: fmt.Sprint("task", i), Description: "Do\x1b[2J it.\nWell.", Stage: stage,
			Duration: time.Minute, Usage: message.Usage{Cost: 0.25}, Cause: "one\x1b[2J\ntwo",
		})
	}
	m.Apply(status)
	m.SetSize(80, 24)
	return m, calls
}

func pressKeys(m *Model, keyCodes ...rune) {
	for _, keyCode := range keyCodes {
		keyMsg := tea.KeyPressMsg{Code: keyCode}
		if keyCode >= ' ' && keyCode < 0x7f {
			keyMsg.Text = string(keyCode)
		}
		m.Update(keyMsg)
	}
}

func renderText(m *Model) string {
	rows, _ := m.View()
	return termtext.Sanitize(strings.Join(rows, "\n"))
}

func nestEvent(taskName string, e event.Event) event.Event {
	return event.Nested{ID: taskName, Agent: taskName, Event: e}
}

func TestCardShowsActionTimeAndCost(t *testing.T) {
	m, _ := newTestBoard(slices.Repeat([]event.TaskStage{event.TaskRunning}, 8)...)
	m.Apply(nestEvent("task7", event.ToolStart{ID: "1", Intent: toolcall.Intent{Tool: "write_file", Effect: toolcall.EffectWrite, Target: "a.go"}}))
	if screen := renderText(m); strings.Count(screen, "1m00s $0.25") != 8 || !strings.Contains(screen, "Editing a.go") {
		t.Error(screen)
	}
}

func TestKeysSteerStopAndRetrySelectedTask(t *testing.T) {
	m, calls := newTestBoard(event.TaskWaiting, event.TaskRunning, event.TaskFailed)
	pressKeys(m, tea.KeyEnter, 'q', 'x')
	if !m.IsTyping() {
		t.Error("IsTyping() = false with unsent input")
	}
	pressKeys(m, tea.KeyEnter, tea.KeyEscape, 'x', tea.KeyRight, 'r', tea.KeyEnter, tea.KeyDown, tea.KeyEnter, 'n', tea.KeyEnter, tea.KeyEscape, 'L')
	if expected := (recordingTeam{"send task1 qx", "stop task1", "send task2 ", "send task0 n", "resolve true"}); !slices.Equal(*calls, expected) {
		t.Errorf("%q", *calls)
	}
}

func TestProposalDoesNotTakeFocusFromTaskChat(t *testing.T) {
	m, calls := newTestBoard(event.TaskRunning)
	pressKeys(m, tea.KeyEnter)
	m.Apply(event.TeamProposal{Title: "Land it?", AcceptLabel: "land", RequestID: "1"})
	pressKeys(m, 'y')
	if len(*calls) > 0 || !strings.Contains(renderText(m), "waits for your review") {
		t.Error(renderText(m))
	}
	pressKeys(m, tea.KeyEscape)
	if !strings.Contains(renderText(m), "Land it?") {
		t.Error(renderText(m))
	}
}

func TestViewsFitAllSizesAndShowSelection(t *testing.T) {
	m, _ := newTestBoard(slices.Repeat(listStages(), 40)...)
	pressKeys(m, tea.KeyUp, tea.KeyUp)
	for _, key := range []rune{0, tea.KeyEnter, tea.KeyEscape, 't', tea.KeyEscape, 'd'} {
		pressKeys(m, key)
		for _, width := range []int{1, 9, 75, 76, 80, 160} {
			for _, height := range []int{1, 3, 5, 8, 24, 50} {
				m.SetSize(width, height)
				rows, _ := m.View()
				isInvalidRow := func(row string) bool {
					return termtext.Width(row) > width || strings.ContainsAny(row, "\n\a") || strings.Contains(row, "[2J")
				}
				if len(rows) != height || slices.ContainsFunc(rows, isInvalidRow) || key == 0 && width > 9 && height >= 24 && !strings.Contains(renderText(m), "› "+m.selectedName) {
					t.Fatalf("after %q, at %dx%d:\n%s", key, width, height, renderText(m))
				}
			}
		}
	}
}

// BenchmarkStreamingWorkers measures one frame after a text delta from each
// worker.
func BenchmarkStreamingWorkers(b *testing.B) {
	for _, workerCount := range []int{8, 80} {
		b.Run(fmt.Sprint(workerCount), func(b *testing.B) { benchmarkFrame(b, workerCount) })
	}
}

func benchmarkFrame(b *testing.B, workerCount int) {
	m, _ := newTestBoard(slices.Repeat([]event.TaskStage{event.TaskRunning}, workerCount)...)
	m.SetSize(160, 50)
	deltas := strings.SplitAfter("Here is **one** more paragraph about `the code`, and why it is so.\n\n```go\nfunc main() { run(1) }\n```\n\n- a point\n- another\n\n", " ")
	for i := 0; b.Loop(); i++ {
		for _, task := range m.status.Tasks {
			m.Apply(nestEvent(task.Name, event.Text{Delta: deltas[i%len(deltas)]}))
		}
		m.View()
	}
}
