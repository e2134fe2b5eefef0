package event

import (
	"context"
	"strings"
	"sync"
	"time"
)

// maxPendingOutputBytes limits the undelivered live output of one call.
const maxPendingOutputBytes = 64 << 10

// outputWakeInterval throttles the wakeups that live output causes, so that
// heavy output does not delay key handling.
const outputWakeInterval = 50 * time.Millisecond

// Queue delivers events to one reader. Emit never blocks and drops no event:
// pending deltas are merged, and pending live output is limited to its tail.
type Queue struct {
	readySignal chan struct{}

	mu                sync.Mutex
	pendingEvents     []pendingEvent
	lastIndexBySource map[string]int // index in pendingEvents of each agent's last event
	outputWakeTime    time.Time      // time of the last or the scheduled wakeup for ToolOutput
}

// pendingEvent is an undelivered event and, for a delta, its merged text.
type pendingEvent struct {
	event  Event
	stream string
	text   []byte
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{readySignal: make(chan struct{}, 1), lastIndexBySource: map[string]int{}}
}

// Emit appends e to the queue. It is safe for concurrent use.
func (q *Queue) Emit(e Event) {
	source, stream, text := identifyStream(e)
	q.mu.Lock()
	defer q.mu.Unlock()
	if i, ok := q.lastIndexBySource[source]; ok && stream != "" && q.pendingEvents[i].stream == stream {
		q.pendingEvents[i].appendDelta(e, text)
	} else {
		q.lastIndexBySource[source] = len(q.pendingEvents)
		q.pendingEvents = append(q.pendingEvents, pendingEvent{e, stream, []byte(text)})
	}
	_, isOutput := Unwrap(e).(ToolOutput)
	switch elapsedTime := time.Since(q.outputWakeTime); {
	case !isOutput:
		q.signalReady()
	case elapsedTime >= outputWakeInterval:
		q.outputWakeTime = time.Now()
		q.signalReady()
	case elapsedTime >= 0:
		q.outputWakeTime = q.outputWakeTime.Add(outputWakeInterval)
		time.AfterFunc(outputWakeInterval-elapsedTime, q.signalReady)
	}
}

func (q *Queue) signalReady() {
	select {
	case q.readySignal <- struct{}{}:
	default:
	}
}

// Wait blocks until events may be pending. It returns false if ctx is canceled first.
func (q *Queue) Wait(ctx context.Context) bool {
	select {
	case <-q.readySignal:
		return true
	case <-ctx.Done():
		return false
	}
}

// Take removes and returns all pending events, without blocking.
func (q *Queue) Take() (batch []Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, pendingEntry := range q.pendingEvents {
		batch = append(batch, withText(pendingEntry.event, string(pendingEntry.text)))
	}
	q.pendingEvents = nil
	clear(q.lastIndexBySource)
	return batch
}

func (p *pendingEvent) appendDelta(e Event, text string) {
	p.event, p.text = e, append(p.text, text...)
	if _, isOutput := Unwrap(e).(ToolOutput); isOutput && len(p.text) > 2*maxPendingOutputBytes {
		p.text = append(p.text[:0], p.text[len(p.text)-maxPendingOutputBytes:]...)
	}
}

// identifyStream returns the agent of e and, for a delta, its stream and text.
func identifyStream(e Event) (source, stream, text string) {
	switch e := e.(type) {
	case Nested:
		source, stream, text = identifyStream(e.Event)
		return e.ID + "/" + source, stream, text
	case Text:
		return "", e.Kind(), e.Delta
	case Reasoning:
		return "", e.Kind(), e.Delta
	case Activity:
		return "", e.Kind(), ""
	case ToolOutput:
		return "", "output " + e.ID, e.Text
	}
	return "", "", ""
}

func withText(e Event, text string) Event {
	switch e := e.(type) {
	case Nested:
		e.Event = withText(e.Event, text)
		return e
	case Text:
		return Text{text}
	case Reasoning:
		return Reasoning{text}
	case ToolOutput:
		return ToolOutput{e.ID, strings.ToValidUTF8(text, "")}
	}
	return e
}
