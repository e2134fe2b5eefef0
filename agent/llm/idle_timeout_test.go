package llm

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

const commentKeepAlive = ": ping\n\n"

func formatEvent(data string) string { return "data: " + data + "\n\n" }

// streamWithKeepAlives returns a handler that writes each chunk, and then sends
// keepAliveText every second until interval has passed. After the last chunk, it
// sends keep-alives until the client disconnects.
func streamWithKeepAlives(keepAliveText string, interval time.Duration, chunks ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		for elapsedTime := time.Duration(0); ; elapsedTime += time.Second {
			if index := int(elapsedTime / interval); elapsedTime%interval == 0 && index < len(chunks) {
				fmt.Fprint(w, chunks[index])
			}
			if fmt.Fprint(w, keepAliveText); keepAliveText != "" || len(chunks) > 0 {
				w.(http.Flusher).Flush()
			}
			select {
			case <-req.Context().Done():
				return
			case <-time.After(time.Second):
			}
		}
	}
}

func TestKeepAlivesDoNotDelayFinishedReply(t *testing.T) {
	messagesReply := []string{formatEvent(buildMessagesEvents()[7]), formatEvent(buildMessagesEndEvents("end_turn")[0])}
	for _, testCase := range []struct {
		apiName, keepAlive string
		chunks             []string
	}{
		{"chat", commentKeepAlive, []string{formatEvent(formatContentChunk("Looking.")), formatEvent(formatFinishChunk("stop")), formatEvent(formatUsageChunk(1, 100))}},
		{"chat", formatEvent(formatDeltaChunk("")), []string{formatEvent(formatContentChunk("Looking.")), formatEvent(formatFinishChunk("stop")), formatEvent(formatUsageChunk(1, 100))}},
		{"messages", formatEvent(`{"type":"ping"}`), messagesReply},
		{"responses", commentKeepAlive, []string{formatEvent(buildResponsesEvents()[3]), formatEvent(responsesEndEvent)}},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := httptest.NewTestServer(t, streamWithKeepAlives(testCase.keepAlive, time.Second, testCase.chunks...))
			startTime := time.Now()
			reply, err := openInMemoryClient(t, server, testCase.apiName+"/m", nil).Stream(t.Context(), newRequest(), nil)
			assertEqual(t, testCase.apiName+" reply", fmt.Sprintf("%s %d %v", reply.Message.Text, reply.Usage.OutputTokens, err), "Looking. 100 <nil>")
			assertDurationBetween(t, "elapsed time", time.Since(startTime), time.Second, time.Second+usageTimeout)
		})
	}
}

func TestKeepAlivesDoNotResetIdleTimeout(t *testing.T) {
	for _, testCase := range []struct {
		apiName, keepAlive string
		chunks             []string
	}{
		{"chat", "", nil}, // no response headers either
		{"chat", "\n", nil},
		{"chat", commentKeepAlive, []string{formatEvent(formatContentChunk("a"))}},
		{"chat", formatEvent(formatContentChunk("")), []string{formatEvent(formatContentChunk("a"))}},
		{"messages", formatEvent(`{"type":"ping"}`), []string{formatEvent(buildMessagesEvents()[7])}},
		{"responses", formatEvent(`{"type":"keepalive"}`), []string{formatEvent(buildResponsesEvents()[3])}},
		{"responses", formatEvent(`{"type":"response.in_progress"}`), nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := httptest.NewTestServer(t, streamWithKeepAlives(testCase.keepAlive, time.Second, testCase.chunks...))
			startTime := time.Now()
			var retryTimes []time.Duration
			_, err := openInMemoryClient(t, server, testCase.apiName+"/m", nil).Stream(t.Context(), newRequest(), func(d Delta) {
				if d.Retry != nil {
					retryTimes = append(retryTimes, time.Since(startTime).Truncate(time.Minute))
				}
			})
			assertContains(t, fmt.Sprint(err), "no model output")
			assertEqual(t, testCase.apiName+" retry times", fmt.Sprint(retryTimes), "[5m0s 15m0s]")
		})
	}
}

func TestSlowOutputDoesNotTimeOut(t *testing.T) {
	for apiName, handler := range map[string]http.HandlerFunc{
		"chat": streamWithKeepAlives("", 4*time.Minute, formatEvent(formatContentChunk("a")), formatEvent(formatCallsChunk(lsCallJSON)), formatEvent(formatFinishChunk("stop"))),
		// The next two streams buffer a tool call, or reason without a summary, for
		// longer than remoteIdleTimeout.
		"messages": streamWithKeepAlives(commentKeepAlive, 10*time.Minute,
			formatEvent(buildMessagesEvents()[11]), formatEvent(buildMessagesEvents()[14])+formatEvent(buildMessagesEndEvents("tool_use")[0])),
		"responses": streamWithKeepAlives(commentKeepAlive, 10*time.Minute,
			formatEvent(buildResponsesEvents()[0]), formatEvent(buildResponsesEvents()[8])+formatEvent(responsesEndEvent)),
	} {
		synctest.Test(t, func(t *testing.T) {
			client := openInMemoryClient(t, httptest.NewTestServer(t, handler), apiName+"/m", nil)
			reply, err := client.Stream(t.Context(), newRequest(), func(d Delta) { assertEqual(t, apiName+" retry", d.Retry, nil) })
			assertEqual(t, "error", err, nil)
			assertEqual(t, "call count", len(reply.Message.Calls), 1)
		})
	}
}
