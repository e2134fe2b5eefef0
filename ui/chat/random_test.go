package chat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"go.uber.org/goleak"

	"gantry/agent/app"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
)

// fakeProgram replaces Bubble Tea's runtime: it runs commands, and buffers their messages until deliverMsg.
type fakeProgram struct {
	*model
	runningCmds sync.WaitGroup
	mu          sync.Mutex
	pendingMsgs []tea.Msg
}

func (p *fakeProgram) runCmd(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	p.runningCmds.Go(func() {
		switch msg := cmd().(type) {
		case nil:
		case tea.BatchMsg:
			for _, cmd := range msg {
				p.runCmd(cmd)
			}
		default:
			// Drop Bubble Tea's internal messages, which would quit or start an editor.
			if !strings.HasPrefix(reflect.TypeOf(msg).PkgPath(), "charm.land/") {
				p.mu.Lock()
				p.pendingMsgs = append(p.pendingMsgs, msg)
				p.mu.Unlock()
			}
		}
	})
}

func (p *fakeProgram) deliverMsg(msg tea.Msg) {
	p.mu.Lock()
	pendingMsgs := p.pendingMsgs
	p.pendingMsgs = nil
	p.mu.Unlock()
	for _, msg := range append(pendingMsgs, msg) {
		_, cmd := p.Update(msg)
		p.runCmd(cmd)
	}
}

// inputGenerator produces random keys, mouse input and events.
type inputGenerator struct{ *rand.Rand }

func pickRandom[T any](g inputGenerator, values ...T) T { return values[g.IntN(len(values))] }

func (g inputGenerator) generateText() string {
	var text strings.Builder
	for range g.IntN(12) {
		text.WriteString(pickRandom(g, "word ", "日本語", "👩‍👩‍👧", "e\u0301", "\n", "\n\n", "\t", "\r", "```go\n", "- ", "| a | b |\n|---|---|\n", "**", "> ", "# ",
			"\x1b[2J", "\x1b]0;x\a", "\xff", "\u202e", strings.Repeat("long", 40)))
	}
	return text.String()
}

func (g inputGenerator) generateKey() tea.Msg {
	switch g.IntN(4) {
	case 0:
		return tea.KeyPressMsg{Code: pickRandom(g, tea.KeyEnter, tea.KeyEnter, tea.KeyTab, tea.KeyEscape, tea.KeyBackspace, tea.KeyUp, tea.KeyDown,
			tea.KeyLeft, tea.KeyRight, tea.KeyPgUp, tea.KeyPgDown, tea.KeyHome, tea.KeyEnd), Mod: pickRandom(g, 0, 0, 0, tea.ModShift, tea.ModAlt)}
	case 1:
		return tea.KeyPressMsg{Code: pickRandom(g, []rune("acccefjkoruwxyy")...), Mod: tea.ModCtrl}
	}
	r := pickRandom(g, []rune("yanrsejkqvxctuwAS[]/@? 1語")...)
	return tea.KeyPressMsg{Code: r, Text: string(r)}
}

func (g inputGenerator) generateMouse() tea.Msg {
	mouse := tea.Mouse{X: g.IntN(130) - 2, Y: g.IntN(50) - 2, Button: tea.MouseLeft}
	wheelMsg := tea.MouseWheelMsg{X: mouse.X, Y: mouse.Y, Button: pickRandom(g, tea.MouseWheelUp, tea.MouseWheelDown)}
	return pickRandom[tea.Msg](g, tea.MouseClickMsg(mouse), tea.MouseMotionMsg(mouse), tea.MouseReleaseMsg(mouse), wheelMsg)
}

func (g inputGenerator) generateEvent() event.Event {
	id, diff := fmt.Sprint(g.IntN(6)), patch.ComputeDiff(g.generateText(), g.generateText()+strings.Repeat("\nsame", 9)+g.generateText(), g.generateText()+strings.Repeat("\nsame", 9))
	intent := pickRandom(g, toolcall.Intent{Tool: "bash", Effect: toolcall.EffectCommand, Command: g.generateText(), Target: g.generateText()},
		toolcall.Intent{Tool: "write_file", Effect: toolcall.EffectWrite, Target: g.generateText(), Diff: &diff}, toolcall.Intent{Tool: g.generateText(), Detail: g.generateText()})
	e := pickRandom[event.Event](g,
		event.Text{Delta: g.generateText()}, event.Text{Delta: g.generateText()}, event.Reasoning{Delta: g.generateText()}, event.Activity{Label: g.generateText()},
		event.Reply{Message: &message.Message{Text: g.generateText()}}, event.Retry{Cause: g.generateText()}, event.Notice{Text: g.generateText()},
		event.ToolStart{ID: id, Intent: intent}, event.ToolOutput{ID: id, Text: g.generateText()},
		event.ToolEnd{ID: id, Status: pickRandom(g, event.Succeeded, event.Failed, event.Rejected), Result: toolcall.Result{Text: g.generateText(), Summary: g.generateText(), Diff: intent.Diff}},
		event.Compaction{Summary: g.generateText()}, event.Usage{ContextTokens: g.IntN(200_000)}, event.Done{Outcome: event.Errored, Cause: g.generateText()},
	)
	switch g.IntN(24) {
	case 0:
		return event.Approval{RequestID: id, CallID: id, EditableText: "ls", Agent: g.generateText(), Intent: intent, IsAmendable: true, Reason: g.generateText(), HighlightRanges: [][2]int{{g.IntN(5), g.IntN(20)}},
			SuggestedRules: []string{"bash(ls *)"}}
	case 1:
		return event.Question{RequestID: id, Text: g.generateText(), Options: pickRandom(g, nil, []string{g.generateText(), "b"})}
	case 5, 6:
		return event.RequestClosed{RequestID: id}
	case 2, 3, 4:
		return event.Nested{ID: id, Agent: g.generateText(), Event: e}
	}
	return e
}

func TestRandomInputPreservesFrameInvariants(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
	t.Setenv("TMPDIR", t.TempDir()) // receives the temporary files of editor.EditText
	t.Setenv("PATH", createGitOnlyPath(t))
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runRandomSteps(t, seed, 5000) })
	}
}

// createGitOnlyPath returns a PATH without clipboard programs, so that the test cannot modify the clipboard.
func createGitOnlyPath(t *testing.T) string {
	gitPath, err := exec.LookPath("git")
	requireNoError(t, err)
	dir := t.TempDir()
	requireNoError(t, os.Symlink(gitPath, filepath.Join(dir, "git")))
	return dir
}

func runRandomSteps(t *testing.T, seed uint64, stepCount int) {
	g := inputGenerator{rand.New(rand.NewPCG(seed, 1))}
	ctx, cancel := context.WithCancel(t.Context())
	p := &fakeProgram{model: newTestModel(ctx, t, func(req llm.Request) mockmodel.Step {
		g := inputGenerator{rand.New(rand.NewPCG(seed, uint64(len(req.Messages))))}
		writeStep := mockmodel.NewCallStep("write_file", "path", fmt.Sprint(g.IntN(99), ".go"), "content", g.generateText())
		return pickRandom(g, mockmodel.NewTextStep(g.generateText()), mockmodel.NewTextStep(g.generateText()), writeStep)
	})}
	defer p.runningCmds.Wait()
	defer cancel()
	p.runCmd(p.Init())
	controlPattern := regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f]`)
	stylePattern := regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	widthsByRow := map[string]int{} // width of each row already validated; most rows repeat between frames
	for stepIndex := range stepCount {
		var msg tea.Msg
		switch n := g.IntN(100); {
		case n < 55:
			msg = g.generateKey()
		case n < 68:
			msg = g.generateMouse()
		case n < 70:
			msg = tea.PasteMsg{Content: g.generateText()}
		case n < 74:
			msg = tea.WindowSizeMsg{Width: 1 + g.IntN(pickRandom(g, 4, 30, 160)), Height: 1 + g.IntN(pickRandom(g, 4, 12, 50))}
		case n < 76 && p.overlays.screen == nil && p.overlays.panel == nil:
			p.session.RunCommand(pickRandom(g, p.session.Workspace().ListCommands()...).Name, "")
			msg = callbackMsg(func() tea.Cmd { return nil })
		default:
			e := g.generateEvent()
			msg = callbackMsg(func() tea.Cmd { return p.applyEvents([]event.Event{e}) })
		}
		if g.IntN(3) == 0 {
			p.requests.armTime = time.Time{} // simulates a pause of armingDelay
		}
		if name, args, _ := app.ParseCommand(p.composer.Text()); strings.EqualFold(name, "fix") && args != "" {
			p.composer.SetText("") // random text must not run as a shell command
		}
		p.deliverMsg(msg)
		view := p.View()
		rows := strings.Split(view.Content, "\n")
		if len(rows) != p.display.height {
			t.Fatalf("step %d: %d rows on a screen of %d:\n%s", stepIndex, len(rows), p.display.height, view.Content)
		}
		if controlPattern.MatchString(view.WindowTitle) {
			t.Fatalf("step %d: invalid title: %q", stepIndex, view.WindowTitle)
		}
		for _, row := range rows {
			_, isValid := widthsByRow[row]
			if !isValid {
				widthsByRow[row] = ansi.StringWidth(row)
				isValid = !controlPattern.MatchString(stylePattern.ReplaceAllString(row, ""))
			}
			if !isValid || widthsByRow[row] > p.display.width {
				t.Fatalf("step %d, %T: invalid row at width %d: %q", stepIndex, p.overlays.screen, p.display.width, row)
			}
		}
	}
}
