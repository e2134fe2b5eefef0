package event

import (
	"context"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"gantry/agent/message"
	"gantry/tools/patch"
	"gantry/tools/toolcall"
)

func waitForBatch(ctx context.Context, q *Queue) []Event {
	q.Wait(ctx)
	return q.Take()
}

// joinTextBySource concatenates each agent's events, independently of how its text
// was chunked.
func joinTextBySource(events []Event) map[string]string {
	textBySource := map[string]string{}
	for _, e := range events {
		source, stream, text := identifyStream(e)
		switch stream {
		case "":
			text = "<" + Unwrap(e).Kind() + ">"
		case "reasoning":
			text = strings.ToUpper(text)
		}
		textBySource[source] += text
	}
	return textBySource
}

func TestMergingPreservesOrderPerAgent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := NewQueue()
		var sentEvents, actual []Event
		for range rapid.IntRange(0, 60).Draw(t, "events") {
			text := rapid.StringMatching("[a-c]{1,3}").Draw(t, "text")
			e := rapid.SampledFrom([]Event{Text{text}, Reasoning{text}, ToolOutput{"1", text}, Notice{}, Retry{}}).Draw(t, "event")
			if id := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "agent"); id != "" {
				e = Nested{ID: id, Event: e}
			}
			q.Emit(e)
			if sentEvents = append(sentEvents, e); rapid.IntRange(0, 9).Draw(t, "read") == 0 {
				actual = append(actual, q.Take()...)
			}
		}
		if actual = append(actual, q.Take()...); !reflect.DeepEqual(joinTextBySource(sentEvents), joinTextBySource(actual)) {
			t.Fatalf("sent %v, received %v", joinTextBySource(sentEvents), joinTextBySource(actual))
		}
	})
}

func TestPendingOutputIsBounded(t *testing.T) {
	q := NewQueue()
	for range 10_000 {
		q.Emit(ToolOutput{"1", strings.Repeat("é", 500)})
	}
	q.Emit(ToolOutput{"1", "the end"})
	batch := q.Take()
	if text := batch[0].(ToolOutput).Text; len(batch) != 1 || len(text) > 2*maxPendingOutputBytes || !strings.HasSuffix(text, "éthe end") {
		t.Errorf("%d events, the first of %d bytes", len(batch), len(text))
	}
}

func listSampleEvents() []Event {
	diff := patch.ComputeDiff("a", "one\r\ntwo", "one\r\n2")
	return []Event{
		Prompt{ID: "1", Text: "<a> & \"b\"", Timestamp: time.Unix(1, 0).UTC(), Images: []message.Image{{MediaType: "image/png", Data: []byte{1}}}},
		Reminder{Text: "x", IsSticky: true}, Notice{}, Rewind{}, Usage{}, Done{},
		Reply{&message.Message{Role: message.Assistant, Calls: []message.Call{{ID: "c", Name: "bash", Arguments: "{"}}, ProviderData: []byte(`{"k":1}`)}},
		ToolStart{"c", toolcall.Intent{Tool: "write_file", Diff: &diff}},
		Nested{"c", "poet", Nested{"d", "other", ToolEnd{ID: "e", Status: Rejected, Duration: time.Second}}},
		Compaction{ID: "2", MessageCount: 3, Summary: "s", PreservedPrompts: []string{"k"}},
	}
}

func TestSampleEventsRoundTrip(t *testing.T) {
	for _, expected := range listSampleEvents() {
		line, err := Marshal(expected)
		if err != nil || strings.Index(string(line), "\n") != len(line)-1 {
			t.Fatalf("%q, %v", line, err)
		}
		if actual, err := Unmarshal(line); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s decoded as %+v, %v", line, actual, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, e := range listSampleEvents() {
		line, _ := Marshal(e)
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		e, err := Unmarshal(line)
		if err != nil {
			return
		}
		if encodedEvent, err := Marshal(e); err != nil || PeekKind(encodedEvent) != e.Kind() {
			t.Errorf("%q was encoded again as %q: %v", line, encodedEvent, err)
		}
	})
}

func TestArbitraryTextRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		diff := patch.ComputeDiff("a", "x\n"+text, text)
		expected := ToolEnd{Result: toolcall.Result{Text: text, Diff: &diff}}
		line, _ := Marshal(expected)
		if actual, err := Unmarshal(line); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%s decoded as %+v, %v", line, actual, err)
		}
	})
}

func TestThrottledOutputIsDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, startTime := NewQueue(), time.Now()
		for _, text := range []string{"one", "two", "three"} {
			q.Emit(ToolOutput{"1", text})
			if batch := waitForBatch(t.Context(), q); !reflect.DeepEqual(batch, []Event{ToolOutput{"1", text}}) {
				t.Fatalf("received %v, expected %s", batch, text)
			}
		}
		q.Emit(ToolOutput{"1", "four"})
		q.Emit(ToolEnd{ID: "1"})
		if batch := waitForBatch(t.Context(), q); len(batch) != 2 || time.Since(startTime) != 2*outputWakeInterval {
			t.Errorf("received %v after %v", batch, time.Since(startTime))
		}
	})
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func BenchmarkMarshal(b *testing.B) {
	e := ToolEnd{Result: toolcall.Result{Text: strings.Repeat("fmt.Println(\"é\")\n", 500)}}
	for b.Loop() {
		if _, err := Marshal(e); err != nil {
			b.Fatal(err)
		}
	}
}
