package llm

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/agent/message"
)

func TestConnectionIsReusedAcrossRequests(t *testing.T) {
	fixture := newClientFixture(t, "m", respondWithText("x"), respondWithStatus(http.StatusBadGateway, "x"), respondWithBashCall(), respondWithText("x"))
	for range 3 {
		fixture.mustSendMessages()
	}
	assertEqual(t, "connection count", fixture.getConnectionCount(), 1)
}

func TestDeltasAreReportedBeforeTheReplyEnds(t *testing.T) {
	deltas := make(chan Delta, 8)
	fixture := newClientFixture(t, "m", func(w http.ResponseWriter, _ *http.Request) {
		for chunk, expected := range map[string]Delta{formatContentChunk("first"): {Text: "first"}, formatCallsChunk(lsCallJSON): {ToolName: "bash", ToolArgumentBytes: 16}} {
			fmt.Fprintf(w, "data: %s\n\n", chunk)
			w.(http.Flusher).Flush()
			assertEqual(t, "delta", <-deltas, expected)
		}
		fmt.Fprint(w, "data: "+formatFinishChunk("stop"))
	})
	_, err := fixture.Stream(t.Context(), newRequest(), func(d Delta) { deltas <- d })
	assertEqual(t, "error", err, nil)
}

func TestOnlySteadyStreamsArePaced(t *testing.T) {
	for name, testCase := range map[string]struct {
		interval   time.Duration // between events
		eventCount int
		expected   bool
	}{
		"steady":         {time.Millisecond, 100, true},
		"first interval": {time.Millisecond, 8, false},
		"slow":           {20 * time.Millisecond, 100, false},
		"burst":          {20 * time.Microsecond, 5000, false},
	} {
		var p readPacer
		now, isPaced := time.Unix(1, 0), false
		for range testCase.eventCount {
			now = now.Add(testCase.interval)
			p.eventCount, p.byteCount = p.eventCount+1, p.byteCount+170
			isPaced = p.shouldPace(now)
		}
		assertEqual(t, name+" is paced", isPaced, testCase.expected)
	}
}

func TestClientSupportsConcurrentConversations(t *testing.T) {
	const conversationCount = 8
	fixture := newClientFixture(t, "m")
	for range conversationCount {
		fixture.handlers = append(fixture.handlers, respondWithBashCall())
	}
	sharedMessage := newUserMessage("hi")
	var wg sync.WaitGroup
	for i := range conversationCount {
		wg.Go(func() {
			fixture.Discover(t.Context())
			req := newRequest(sharedMessage, newUserMessage(fmt.Sprint("worker ", i)))
			req.CacheKey = fmt.Sprint(i)
			reply, err := fixture.Stream(t.Context(), req, nil)
			assertEqual(t, "calls and error", fmt.Sprint(describeCalls(reply.Message), err), `bash{"command":"ls"}<nil>`)
		})
	}
	wg.Wait()
	for i := range conversationCount {
		assertEqual(t, "requests of one worker", strings.Count(strings.Join(fixture.requestBodies, ""), fmt.Sprint("worker ", i)), 1)
	}
}

// BenchmarkRequest measures building one request for each history size.
func BenchmarkRequest(b *testing.B) {
	for _, kB := range []int{700, 7000} {
		b.Run(fmt.Sprint(kB, "kB"), func(b *testing.B) {
			history := []*message.Message{newUserMessage("hi")}
			for i := range kB / 2 {
				history = append(history, newCallMessage(fmt.Sprint(i)), newToolResult(fmt.Sprint(i), strings.Repeat("a \"line\"\n", 160)))
			}
			state := &requestState{Request: newRequest(history...), client: newClientFixture(b, "m").Client}
			state.buildAttempt()
			b.ReportAllocs()
			for b.Loop() {
				state.buildAttempt()
			}
		})
	}
}

// BenchmarkStream measures decoding a reply sent without delay in 16-byte deltas.
func BenchmarkStream(b *testing.B) {
	const chunkText = "0123456789abcde}"
	for _, kB := range []int{100, 1000} {
		for _, testCase := range []struct{ name, protocol, firstChunk, repeatedChunk string }{
			{"text", "native", formatContentChunk("x"), formatContentChunk(chunkText)},
			{"argument", "native", formatCallsChunk(lsCallJSON), formatCallsChunk(`{"index":0,"function":{"arguments":"` + chunkText + `"}}`)},
			{"react", "react", formatContentChunk("Final Answer:"), formatContentChunk(chunkText)},
		} {
			b.Run(fmt.Sprint(testCase.name, "/", kB, "kB"), func(b *testing.B) {
				handler := respondWithStatus(http.StatusOK, "data: "+testCase.firstChunk+strings.Repeat("\n\ndata: "+testCase.repeatedChunk, kB*1000/len(chunkText))+"\n\ndata: "+formatFinishChunk("stop"))
				fixture := newClientFixture(b, "m").reopenWithSettings(withToolProtocol(testCase.protocol))
				b.ReportAllocs()
				for b.Loop() {
					fixture.handlers = append(fixture.handlers, handler)
					if _, err := fixture.Stream(b.Context(), newRequest(), nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
