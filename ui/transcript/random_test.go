package transcript

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/toolcall"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

type inputGenerator struct{ *rand.Rand }

func pickRandom[T any](g inputGenerator, values ...T) T { return values[g.IntN(len(values))] }

func (g inputGenerator) generateText() string {
	var out strings.Builder
	for range g.IntN(8) {
		out.WriteString(pickRandom(g, "word ", "日本語", "👩\u200d💻", "\n", "\n\n", "\t", "\r", "\x1b[5m", "\x1b]0;t\a", "\xff", "&#27;[5m",
			"```go\n", "- ", "> ", "# ", "a|b\n-|-\n", "**", " "))
	}
	if g.IntN(60) == 0 {
		return strings.Repeat(out.String(), 200)
	}
	return out.String()
}

func (g inputGenerator) generateEvent() event.Event {
	id := fmt.Sprint(g.IntN(3))
	return pickRandom(g,
		func() event.Event { return event.Prompt{ID: pickRandom(g, "", "", id), Text: g.generateText()} },
		func() event.Event { return event.Text{Delta: g.generateText()} },
		func() event.Event { return event.Reasoning{Delta: g.generateText()} },
		func() event.Event {
			return event.Reply{Message: &message.Message{Text: g.generateText(), Reasoning: g.generateText()}}
		},
		func() event.Event {
			return event.ToolStart{ID: id, Intent: toolcall.Intent{Tool: pickRandom(g, "bash", event.UserShell, g.generateText()), Target: g.generateText(), Command: g.generateText()}}
		},
		func() event.Event { return event.ToolOutput{ID: id, Text: g.generateText()} },
		func() event.Event {
			return newToolEndEvent(id, pickRandom(g, event.Succeeded, event.Failed, event.Denied), g.generateText(), g.generateText())
		},
		func() event.Event { return newEditEndEvent(id, g.generateText(), g.generateText()) },
		func() event.Event { return event.Nested{ID: id, Event: g.generateEvent()} },
		func() event.Event { return event.Nested{ID: id, Event: g.generateEvent()} },
		func() event.Event {
			return pickRandom[event.Event](g, event.Notice{Text: g.generateText()}, event.Retry{Cause: g.generateText()}, event.Rewind{ID: id},
				event.Compaction{ID: id, Summary: g.generateText()}, event.Done{Cause: g.generateText()}, event.Reply{})
		},
	)()
}

func (g inputGenerator) applyRandomAction(m *Model) {
	x, y := g.IntN(m.width+4)-2, g.IntN(m.height+4)-2
	pickRandom(g,
		func() { m.SetSize(pickRandom(g, 1, 2, 9, 13, 40, 120), pickRandom(g, 0, 1, 2, 10, 40)) },
		func() { m.ScrollRows(g.IntN(61) - 40) },
		func() { pickRandom(g, m.ScrollToTop, m.ScrollToBottom, m.ToggleExpandAll, m.ClearSearch)() },
		func() { m.HandleMouseDown(x, y) },
		func() { m.HandleMouseDrag(x, y) },
		func() { m.HandleMouseUp(x, y) },
		func() { m.HandleMouseDown(x, y); m.HandleMouseUp(x, y) },
		func() { m.FindNextMatch(pickRandom(g, "word", "d 日", " ", "\t", g.generateText()), g.IntN(2) == 0) },
		func() { m.SetAwaitingApproval(fmt.Sprint(g.IntN(3)), g.IntN(2) == 0) },
		func() { m.AppendMarkdown(g.generateText()) },
		func() { m.SetTheme(theme.New(pickRandom(g, "dark", "light", "terminal", "plain"))) },
	)()
}

func TestRandomInputPreservesFrameInvariants(t *testing.T) {
	stylePattern := regexp.MustCompile(`\x1b\[[0-9;]*m`)
	styleTracker := lipgloss.NewWrapWriter(io.Discard)
	defer styleTracker.Close()
	defaultStyle := styleTracker.Style()
	for seed := range uint64(20) {
		g, m := inputGenerator{rand.New(rand.NewPCG(seed, 1))}, New(theme.New("dark"))
		for stepIndex := range 400 {
			if g.IntN(2) == 0 {
				g.applyRandomAction(m)
			} else {
				m.ApplyEvent(g.generateEvent())
			}
			if g.IntN(3) == 0 {
				continue
			}
			if len(m.View()) != m.height {
				t.Fatalf("seed %d, step %d: %d rows for %d", seed, stepIndex, len(m.View()), m.height)
			}
			for _, row := range m.View() {
				_, _ = io.WriteString(styleTracker, row)
				if styleTracker.Style() != defaultStyle {
					t.Fatalf("seed %d, step %d: %q does not reset its style", seed, stepIndex, row)
				}
				text := stylePattern.ReplaceAllString(row, "")
				if ansi.StringWidth(row) > m.width || text != termtext.Sanitize(text) || strings.ContainsAny(text, "\n\t") || strings.Contains(row, "\x1b[5m") {
					t.Fatalf("seed %d, step %d: %q at width %d", seed, stepIndex, row, m.width)
				}
			}
		}
		m.RenderPlainText(m.width)
	}
}
