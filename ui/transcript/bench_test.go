package transcript

import (
	"fmt"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/ui/theme"
)

const sectionTemplate = "## Step %d\n\nThe reader keeps **one buffer** for each connection and hands `Frame` values to the decoder.\n\n" +
	"- check the length\n- return the buffer\n\n```go\nfunc read%[1]d(r io.Reader) error {\n\treturn decode(r, \"frame\")\n}\n```\n\n"

func generateHistory(messageCount int) []event.Event {
	var events []event.Event
	for i := range messageCount / 2 {
		id := fmt.Sprint(i)
		events = append(events, event.Prompt{ID: id, Text: "Continue"}, newToolStartEvent(id, "bash", "ls"),
			newToolEndEvent(id, event.Succeeded, "exit 0", "a\nb"), newReplyEvent(repeatNumberedText(sectionTemplate, 3)))
	}
	return events
}

func loadTranscript(events []event.Event) *Model {
	m := New(theme.New("dark"))
	m.SetSize(120, 40)
	for _, e := range events {
		m.ApplyEvent(e)
	}
	m.View()
	return m
}

// BenchmarkFrame checks that the cost of a frame is independent of the
// transcript's size.
func BenchmarkFrame(b *testing.B) {
	for _, testCase := range []struct {
		name   string
		events []event.Event
	}{
		{"10-messages", generateHistory(10)},
		{"10000-messages", generateHistory(10_000)},
		{"huge-code", []event.Event{newReplyEvent("```go\n" + repeatNumberedText("\tsum += weigh(items[%d])\n", 50_000))}},
		{"huge-output", []event.Event{newToolStartEvent("a", "bash", "seq"), newToolEndEvent("a", event.Succeeded, "", repeatNumberedText("%d\n", 500_000))}},
		{"huge-diff", []event.Event{newToolStartEvent("a", "write_file", "a.go"), newEditEndEvent("a", strings.Fields(repeatNumberedText("f(%d) ", 20_000))...)}},
	} {
		m := loadTranscript(testCase.events)
		m.ToggleExpandAll()
		runCase := func(name string, action func(parity int)) {
			b.Run(name+"/"+testCase.name, func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					action(i % 2)
					m.View()
				}
			})
		}
		runCase("unchanged", func(int) {})
		runCase("scroll", func(parity int) { m.ScrollRows(6*parity - 3) })
		runCase("resize", func(parity int) { m.SetSize(100+parity, 40) })
	}
}

func BenchmarkResume(b *testing.B) {
	events := generateHistory(10_000)
	for b.Loop() {
		loadTranscript(events)
	}
}

func BenchmarkFindMiss(b *testing.B) {
	m := loadTranscript(generateHistory(10_000))
	for b.Loop() {
		m.FindNextMatch("nowhere", true)
	}
}

// BenchmarkStream streams a 16 kB answer in 4-byte deltas, and renders a frame
// after every eighth.
func BenchmarkStream(b *testing.B) {
	m, text := loadTranscript(generateHistory(1000)), repeatNumberedText(sectionTemplate, 100)[:16<<10]
	for b.Loop() {
		for i := 0; i < len(text); i += 4 {
			m.ApplyEvent(event.Text{Delta: text[i : i+4]})
			if i%32 == 0 {
				m.View()
			}
		}
		applyEvents(m, newReplyEvent(text))
	}
}
