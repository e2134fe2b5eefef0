// Package sessionlog stores conversations as append-only JSON Lines files: a
// header, then one persistent event per line, written immediately.
package sessionlog

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"gantry/agent/event"
	"gantry/tools/secret"
)

// FormatVersion is the format version of new logs.
const FormatVersion = 2

// logHeader is the first line of a log.
type logHeader struct {
	Type            string    `json:"type"`
	Version         int       `json:"version"`
	ID              string    `json:"id"`
	Root            string    `json:"root"`
	CreationTime    time.Time `json:"created"`
	ParentSessionID string    `json:"forkedFrom,omitempty"`
}

// Store contains the session logs of one project.
type Store struct {
	Dir      string           // this project's log directory; its parent has one per project
	Root     string           // the project root
	Redactor *secret.Redactor // applied to everything that is written or exported
}

// Log is an open session log. Its file is created at the first prompt.
type Log struct {
	ID    string
	store Store
	path  string

	mu             sync.Mutex
	lock           *flock.Flock
	file           *os.File
	sizeBytes      int64  // length in bytes of the header and complete records in file
	pendingRecords []byte // records that are not in the file yet
	isStarted      bool
	isFailing      bool
}

// New returns an empty log.
func (s Store) New() *Log { return s.newLog("") }

func (s Store) newLog(parentSessionID string) *Log {
	now := time.Now()
	id := now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	headerLine, _ := json.Marshal(logHeader{"session", FormatVersion, id, s.Root, now, parentSessionID}) // cannot fail for logHeader's field types
	return &Log{ID: id, store: s, path: filepath.Join(s.Dir, id+fileExtension), pendingRecords: append(headerLine, '\n')}
}

const fileExtension = ".jsonl"

// Append records e if it is persistent. A failed write is retried with the next
// event, and only the first of consecutive errors is returned.
func (l *Log) Append(e event.Event) error {
	if !event.IsPersistent(e) {
		return nil
	}
	if done, ok := e.(event.Done); ok {
		done.Answer = "" // omit Answer, which duplicates the last Reply
		e = done
	}
	line, err := event.MarshalRedacted(e, l.store.Redactor)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pendingRecords = append(l.pendingRecords, line...)
	switch e.(type) {
	case event.Prompt, event.ToolStart:
		l.isStarted = true
	case event.Done:
		if file := l.file; file != nil {
			defer func() { go file.Sync() }() //nolint:errcheck // only against a power cut; Close reports failures
		}
	}
	err = l.flushPendingRecords()
	wasFailing := l.isFailing
	l.isFailing = err != nil
	if wasFailing {
		return nil
	}
	return err
}

// Tee returns a function that appends each event and forwards it to emit,
// followed by a warning if the write failed.
func (l *Log) Tee(emit func(event.Event)) func(event.Event) {
	return func(e event.Event) {
		err := l.Append(e)
		emit(e)
		if err != nil {
			emit(event.Notice{Text: err.Error(), IsWarning: true})
		}
	}
}

// IsSaved reports whether the log is on disk, and can therefore be resumed.
func (l *Log) IsSaved() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sizeBytes > 0
}

func (l *Log) flushPendingRecords() error {
	if !l.isStarted || len(l.pendingRecords) == 0 {
		return nil
	}
	// The file gets its final name only after the first write, so that an
	// incomplete fork is never resumed as the latest session.
	path := l.path
	if l.sizeBytes == 0 {
		path += ".part"
	}
	err := l.openFile(path)
	if err == nil {
		// WriteAt makes the retry after a short write idempotent.
		_, err = l.file.WriteAt(l.pendingRecords, l.sizeBytes)
	}
	if err == nil && path != l.path {
		err = os.Rename(path, l.path)
	}
	if err != nil {
		return fmt.Errorf("the session is not being saved: %w. Free disk space or fix that directory; gantry retries with the next event", err)
	}
	l.sizeBytes, l.pendingRecords = l.sizeBytes+int64(len(l.pendingRecords)), nil
	return nil
}

// openFile opens and locks path. The lock is released when the process exits.
func (l *Log) openFile(path string) error {
	if l.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path, flock.SetPermissions(0o600))
	if isLocked, err := lock.TryLock(); err != nil {
		return err
	} else if !isLocked {
		return errInUse
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		lock.Close()
		return err
	}
	l.lock, l.file = lock, file
	return nil
}

// ReadEvents returns all events of the log.
func (l *Log) ReadEvents() ([]event.Event, error) {
	records, err := l.readRecords()
	events, _ := decodeRecords(records)
	return events, err
}

// readRecords returns the log without its header.
func (l *Log) readRecords() (data []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sizeBytes > 0 {
		if data, err = os.ReadFile(l.path); err != nil {
			return nil, err
		}
		data = data[:min(l.sizeBytes, int64(len(data)))]
	}
	_, data, _ = bytes.Cut(append(data, l.pendingRecords...), []byte("\n"))
	return data, nil
}

// Fork returns a new log with a copy of the records.
func (l *Log) Fork() (*Log, error) {
	records, err := l.readRecords()
	if err != nil {
		return nil, err
	}
	return l.store.forkRecords(l.ID, records), nil
}

func (s Store) forkRecords(id string, records []byte) *Log {
	fork := s.newLog(id)
	fork.pendingRecords, fork.isStarted = append(fork.pendingRecords, records...), len(records) > 0
	_ = fork.flushPendingRecords() // on failure, the next Append retries the write and reports the error
	return fork
}

// Close flushes pending records and releases the lock.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.flushPendingRecords()
	if l.file != nil {
		l.file.Close()
		l.lock.Close()
	}
	l.file, l.isStarted = nil, false
	return err
}
