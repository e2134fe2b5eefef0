package agent

import (
	"context"
	"crypto/rand"
	"sync"

	"gantry/agent/event"
)

// Requests tracks a session's unanswered approvals, questions and previews by
// ID. It is safe for concurrent use.
type Requests struct {
	emit       func(event.Event)
	promptLock chan struct{} // a mutex whose acquisition can be canceled

	mu                  sync.Mutex
	handlersByRequestID map[string]func(event.Answer)
}

// NewRequests returns a Requests that sends RequestClosed events to emit.
func NewRequests(emit func(event.Event)) *Requests {
	return &Requests{emit: emit, promptLock: make(chan struct{}, 1), handlersByRequestID: map[string]func(event.Answer){}}
}

// Register returns the ID of a new request. Respond calls handler at most once.
func (r *Requests) Register(handler func(event.Answer)) (requestID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requestID = rand.Text()
	r.handlersByRequestID[requestID] = handler
	return requestID
}

// Respond closes a request and passes answer to its handler. It reports whether the request was pending.
func (r *Requests) Respond(requestID string, answer event.Answer) bool {
	handler := r.closeRequest(requestID)
	if handler != nil {
		handler(answer)
	}
	return handler != nil
}

// Cancel closes a request without an answer. It reports whether the request was pending.
func (r *Requests) Cancel(requestID string) bool { return r.closeRequest(requestID) != nil }

// IsPending reports whether a request is neither answered nor canceled.
func (r *Requests) IsPending(requestID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.handlersByRequestID[requestID] != nil
}

func (r *Requests) closeRequest(requestID string) (handler func(event.Answer)) {
	r.mu.Lock()
	handler = r.handlersByRequestID[requestID]
	delete(r.handlersByRequestID, requestID)
	r.mu.Unlock()
	if handler != nil {
		r.emit(event.RequestClosed{RequestID: requestID})
	}
	return handler
}

// Await calls emitRequest with a new request ID, and blocks until the answer
// arrives. If ctx is canceled, it returns ctx.Err() even if there is an answer.
func (r *Requests) Await(ctx context.Context, emitRequest func(requestID string)) (answer event.Answer, err error) {
	answers := make(chan event.Answer, 1)
	requestID := r.Register(func(answer event.Answer) { answers <- answer })
	defer r.Cancel(requestID)
	emitRequest(requestID)
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	return answer, ctx.Err()
}

// acquirePromptLock serializes the prompts of a session's agents, so that a
// rule granted in one prompt can make the next one unnecessary.
func (r *Requests) acquirePromptLock(ctx context.Context) (releaseLock func(), err error) {
	select {
	case r.promptLock <- struct{}{}:
		return func() { <-r.promptLock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// AskQuestion emits question and blocks until it is answered or ctx is canceled.
func (r *Requests) AskQuestion(ctx context.Context, emit func(event.Event), question event.Question) (event.Answer, error) {
	releaseLock, err := r.acquirePromptLock(ctx)
	if err != nil {
		return event.Answer{}, err
	}
	defer releaseLock()
	return r.Await(ctx, func(requestID string) {
		question.RequestID = requestID
		emit(question)
	})
}
