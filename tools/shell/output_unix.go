//go:build unix

package shell

import (
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"

	"gantry/tools/secret"
)

type outputCollector struct {
	stdout, stderr  outputPipe
	maxOutputBytes  int
	outputAvailable chan struct{} // contains a value while there is unread output

	mu       sync.Mutex // held from each pipe read until its bytes are stored
	onOutput func(string)
}

// outputPipe passes one stream through its filters into a captureBuffer.
type outputPipe struct {
	collector  *outputCollector
	file       *os.File
	conn       syscall.RawConn
	readerDone chan struct{}

	escapeFilter escapeFilter
	redactor     *secret.Stream
	lineFilter   lineFilter
	buffer       captureBuffer
	buf          []byte
}

const (
	initialReadBytes = 2 << 10 // small, because most commands have little output
	maxReadBytes     = 64 << 10
)

func newOutputCollector(maxOutputBytes int, options Options, onOutput func(string)) *outputCollector {
	options.Redactor.Refresh()
	o := &outputCollector{maxOutputBytes: maxOutputBytes, outputAvailable: make(chan struct{}, 1), onOutput: onOutput}
	for _, p := range o.listPipes() {
		*p = outputPipe{collector: o, readerDone: make(chan struct{}), buffer: captureBuffer{maxRetainedBytes: maxOutputBytes, outputDir: options.OutputDir}}
		p.redactor, p.lineFilter.emitText = options.Redactor.NewStream(), p.buffer.appendText
	}
	return o
}

func (o *outputCollector) listPipes() [2]*outputPipe { return [2]*outputPipe{&o.stdout, &o.stderr} }

func (p *outputPipe) startReader() (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.file, p.buf = r, make([]byte, initialReadBytes)
	p.conn, _ = r.SyscallConn() // fails only for a nil file
	go func() {
		defer close(p.readerDone)
		_ = p.conn.Read(func(fd uintptr) bool { // fails once the pipe is closed
			for {
				if n, isEOF := p.readChunk(fd); n == 0 {
					return isEOF
				}
			}
		})
		r.Close()
	}()
	return w, nil
}

// readChunk performs one non-blocking read of fd, and stores the text.
func (p *outputPipe) readChunk(fd uintptr) (n int, isEOF bool) {
	p.collector.mu.Lock()
	defer p.collector.mu.Unlock()
	if p.buf == nil {
		return 0, true
	}
	n, err := syscall.Read(int(fd), p.buf)
	if n <= 0 {
		return 0, !errors.Is(err, syscall.EAGAIN)
	}
	p.storeText(p.redactor.Redact(p.escapeFilter.filterChunk(p.buf[:n])))
	if n == len(p.buf) && n < maxReadBytes {
		p.buf = make([]byte, maxReadBytes)
	}
	return n, false
}

func (p *outputPipe) storeText(text []byte) {
	if len(text) == 0 {
		return
	}
	p.lineFilter.writeText(text)
	if p.collector.onOutput != nil {
		p.collector.onOutput(strings.ReplaceAll(string(text), "\b", ""))
	}
	select {
	case p.collector.outputAvailable <- struct{}{}:
	default:
	}
}

// drainPipes stores all pending output, and returns even if writes continue.
func (o *outputCollector) drainPipes() {
	const maxPipeCapacity = 1 << 20 // Linux's default maximum size of a pipe buffer
	for _, p := range o.listPipes() {
		_ = p.conn.Control(func(fd uintptr) { // fails once the pipe is closed
			for totalBytes, n := 0, 1; n > 0 && totalBytes < maxPipeCapacity; totalBytes += n {
				n, _ = p.readChunk(fd)
			}
		})
	}
}

// flushRedactors stores the partial lines that the redactors buffer. Call it
// after the shell exits, even if its children keep the pipes open.
func (o *outputCollector) flushRedactors() {
	o.drainPipes()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.listPipes() {
		p.storeText(p.redactor.Flush())
	}
}

// Close stops reading, even if an unkillable process keeps the pipes open.
func (o *outputCollector) Close() {
	o.drainPipes()
	for _, p := range o.listPipes() {
		o.mu.Lock()
		p.storeText(p.redactor.Redact(p.escapeFilter.flushPartialRune()))
		p.storeText(p.redactor.Flush())
		p.buf, p.escapeFilter, p.redactor = nil, escapeFilter{}, new(secret.Stream)
		o.mu.Unlock()
		p.file.Close()
		<-p.readerDone
	}
}

// takeStreams returns the output since the last call and disables onOutput. The
// two streams total at most o.limit bytes; each may use at least half of that.
func (o *outputCollector) takeStreams() (stdout, stderr Stream) {
	o.drainPipes()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.onOutput = nil
	select {
	case <-o.outputAvailable:
	default:
	}
	o.stdout.lineFilter.flushLine()
	o.stderr.lineFilter.flushLine()
	maxOutputBytes := int64(o.maxOutputBytes)
	maxStderrBytes := int(min(o.stderr.buffer.totalBytes, max(maxOutputBytes/2, maxOutputBytes-o.stdout.buffer.totalBytes)))
	return o.stdout.buffer.takeStream(o.maxOutputBytes - maxStderrBytes), o.stderr.buffer.takeStream(maxStderrBytes)
}
