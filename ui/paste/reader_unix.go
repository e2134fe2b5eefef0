//go:build unix

// Package paste adds bracketed-paste markers to input from terminals that omit them.
//
// It operates on raw bytes, because the boundaries and arrival times of writes
// are lost once they are decoded into keys. A marked paste costs one update.
package paste

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Reader is a terminal whose Read encloses each detected paste in markers.
type Reader struct {
	*os.File
	detector detector
}

// NewReader wraps terminal. isAnswerExpected reports whether a single key would
// answer an approval; it is called from the reading goroutine.
func NewReader(terminal *os.File, isAnswerExpected func() bool) *Reader {
	r := &Reader{File: terminal}
	r.detector = detector{now: time.Now, waitForInput: r.waitForInput, isAnswerExpected: isAnswerExpected}
	return r
}

// Read reads terminal input and adds paste markers. It buffers input only while
// more is ready, because the caller polls the descriptor before each Read.
func (r *Reader) Read(buffer []byte) (int, error) {
	maxReadSize := computeMaxInputSize(len(buffer))
	if maxReadSize <= 0 {
		return r.File.Read(buffer)
	}
	for {
		byteCount, err := r.File.Read(buffer[:maxReadSize])
		if err != nil {
			return byteCount, err
		}
		if output := r.detector.markPastes(string(buffer[:byteCount])); len(output) > 0 {
			return copy(buffer, output), nil
		}
	}
}

// waitForInput reports whether the terminal becomes readable within timeout. It
// uses select, since poll does not support terminals on macOS.
func (r *Reader) waitForInput(timeout time.Duration) bool {
	descriptor := int(r.Fd())
	for deadline := time.Now().Add(timeout); ; {
		var readSet unix.FdSet
		readSet.Set(descriptor)
		remainingTime := unix.NsecToTimeval(max(time.Until(deadline), 0).Nanoseconds())
		readyCount, err := unix.Select(descriptor+1, &readSet, nil, nil, &remainingTime)
		if !errors.Is(err, unix.EINTR) {
			return readyCount > 0
		}
	}
}
