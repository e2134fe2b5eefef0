package llm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/openai/openai-go/v4/packages/ssestream"
)

const (
	maxStreamBytes = 1 << 30
	maxReplyBytes  = 32 << 20
	// drainTimeout limits the wait for EOF, which allows connection reuse.
	drainTimeout = 50 * time.Millisecond
)

// eventDecoder decodes the SSE events of one API into a responseBuilder.
type eventDecoder interface {
	// decodeEvent processes the data field of one event.
	decodeEvent(data []byte) (isLast bool, err error)
}

// streamReader wraps a response body. It flushes deltas before each read, which
// may block, so deltas received together are reported together.
type streamReader struct {
	body         io.Reader
	builder      *responseBuilder
	pacer        readPacer
	idleTimer    *time.Timer // cancels the attempt
	idleTimeout  time.Duration
	lastProgress responseProgress
}

// streamResponse posts body, calls onResponse on success, and decodes events.
func (c *providerClient) streamResponse(ctx context.Context, path string, body net.Buffers, idleTimeout time.Duration, builder *responseBuilder, decoder eventDecoder, onResponse func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reader := &streamReader{builder: builder, idleTimeout: idleTimeout}
	reader.idleTimer = time.AfterFunc(idleTimeout, func() {
		cancel(&requestError{kind: kindIdleTimeout, message: fmt.Sprint("no model output received for at least ", idleTimeout)})
	})
	defer reader.idleTimer.Stop()
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reader.pacer.attachConn(info.Conn) }}

	response, err := c.sendRequest(httptrace.WithClientTrace(ctx, trace), path, body)
	if err == nil {
		defer response.Body.Close()
		reader.body = io.LimitReader(response.Body, maxStreamBytes)
		if err = onResponse(); err == nil {
			err = reader.decodeResponse(decoder)
		}
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *streamReader) Read(p []byte) (int, error) {
	r.builder.flushDeltas()
	r.pacer.setPaced(r.pacer.shouldPace(time.Now()) && r.builder.isStreamingText())
	r.resetTimerOnProgress()
	n, err := r.body.Read(p)
	r.pacer.byteCount += n
	return n, err
}

func (r *streamReader) decodeResponse(decoder eventDecoder) error {
	defer r.pacer.setPaced(false)
	// The appended blank line terminates an unterminated final event.
	reader := bufio.NewReader(io.MultiReader(r, strings.NewReader("\n\n")))
	firstRune, err := skipWhitespace(reader)
	switch {
	case errors.Is(err, io.EOF):
		return r.resolveError(nil)
	case err != nil:
		return err
	case firstRune == '<':
		return &requestError{kind: kindWrongEndpoint, message: "the response is a web page"}
	case firstRune == '{' || firstRune == '[':
		return r.decodeDocument(reader, decoder)
	}
	eventStream := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(reader)})
	for eventStream.Next() {
		data := bytes.TrimSpace(eventStream.Event().Data)
		if len(data) == 0 {
			continue
		}
		r.pacer.eventCount++
		isLast, err := decoder.decodeEvent(data)
		switch {
		case err != nil:
			return r.resolveError(err)
		case r.builder.byteCount > maxReplyBytes:
			return &requestError{message: fmt.Sprintf("the reply exceeds %d MB", maxReplyBytes>>20)}
		case r.builder.shouldCancelAfterAction():
			return nil
		case isLast:
			r.drainBody()
			return r.resolveError(nil)
		}
	}
	return r.resolveError(eventStream.Err())
}

// skipWhitespace discards leading whitespace and byte order marks, and returns
// the next rune without consuming it.
func skipWhitespace(reader *bufio.Reader) (rune, error) {
	for {
		r, _, err := reader.ReadRune()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n\ufeff", r) {
			return r, reader.UnreadRune()
		}
	}
}

// decodeDocument decodes the response of a non-streaming server.
func (r *streamReader) decodeDocument(reader io.Reader, decoder eventDecoder) error {
	document, err := io.ReadAll(io.LimitReader(reader, maxDocumentBytes))
	if err != nil {
		return err
	}
	if _, err := decoder.decodeEvent(document); err != nil || r.builder.isFinished {
		return err
	}
	return parseErrorResponse(0, nil, document)
}

func (r *streamReader) drainBody() {
	r.builder.flushDeltas()
	r.pacer.setPaced(false)
	r.idleTimer.Reset(drainTimeout)
	_, _ = io.CopyN(io.Discard, r.body, maxErrorBytes)
}

// resolveError returns the result of a stream that ended with err: nil if the
// reply is complete, otherwise err or, if err is nil, a transient error.
func (r *streamReader) resolveError(err error) error {
	switch {
	case r.builder.isFinished, r.builder.hasCompleteAction():
		return nil
	case errors.Is(err, bufio.ErrTooLong):
		return &requestError{message: "a stream event exceeds 32 MB"}
	case err != nil:
		return err
	}
	return &requestError{kind: kindTransient, message: "the stream ended before the reply was complete"}
}

func newDecodeError(data []byte) error {
	if data[0] == '[' { // Gemini wraps errors in an array
		return parseErrorResponse(0, nil, data)
	}
	return &requestError{kind: kindTransient, message: "cannot decode stream event: " + string(data)}
}

const (
	remoteIdleTimeout = 5 * time.Minute
	// localIdleTimeout allows for loading the model and for slow prompt processing.
	localIdleTimeout = 15 * time.Minute
	// bufferedItemTimeout applies inside a tool call or a reasoning item, which a provider may send only once it is complete.
	bufferedItemTimeout = 15 * time.Minute
	// usageTimeout limits the wait for the usage event after a finished reply.
	usageTimeout = 3 * time.Second
)

// getIdleTimeout returns the maximum time without model output. It doubles
// after each timeout, so that long reasoning without output can finish.
func (r *requestState) getIdleTimeout() time.Duration {
	if r.client.provider.IsLocal {
		return localIdleTimeout << r.timeoutCount
	}
	return remoteIdleTimeout << r.timeoutCount
}

type responseProgress struct {
	byteCount, bufferedItemCount int
	isFinished                   bool
}

// resetTimerOnProgress restarts the idle timer if the reply has changed.
// Comments, ping events, empty deltas and other keep-alives do not change it.
func (r *streamReader) resetTimerOnProgress() {
	progress := responseProgress{r.builder.byteCount, r.builder.bufferedItemCount, r.builder.isFinished || r.builder.hasCompleteAction()}
	switch {
	case progress == r.lastProgress:
	case progress.isFinished:
		r.idleTimer.Reset(usageTimeout)
	case progress.bufferedItemCount > 0:
		r.idleTimer.Reset(max(r.idleTimeout, bufferedItemTimeout))
	default:
		r.idleTimer.Reset(r.idleTimeout)
	}
	r.lastProgress = progress
}
