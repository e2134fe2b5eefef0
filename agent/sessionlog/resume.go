package sessionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"gantry/agent/event"
	"gantry/tools/textfmt"
)

var errInUse = errors.New("another gantry process has the session open")

// ResumedLog is a stored log that was reopened.
type ResumedLog struct {
	Log *Log
	// Notices tell the user if the log was forked or belongs to another project.
	Notices []string
	// Warnings describe lost records. ReadHistory may add to them.
	Warnings []string
	records  []byte
	version  int // format version from the log's header
}

// Resume opens the log whose ID uniquely contains id, or the project's latest
// if id is empty. A log that is locked is forked.
func (s Store) Resume(id string) (*ResumedLog, error) {
	path, err := s.findSessionFile(id)
	if err != nil {
		return nil, err
	}
	log := &Log{ID: parseSessionID(path), store: s, path: path}
	openErr := log.openFile(path)
	header, records, sizeBytes, hasIncompleteRecord, err := readLogFile(path)
	if err != nil {
		log.Close()
		return nil, err
	}
	resumedLog := &ResumedLog{Log: log, records: records, version: header.Version}
	if hasIncompleteRecord && !errors.Is(openErr, errInUse) { // with errInUse, another process may still be writing the last record
		resumedLog.Warnings = append(resumedLog.Warnings, fmt.Sprintf(
			"Dropped the incomplete last record of session %s, which a crash or a full disk truncated. Its last message or tool result is missing.", log.ID))
	}
	if openErr == nil {
		// Truncate an incomplete last record, which would corrupt the next one.
		log.sizeBytes, log.isStarted = sizeBytes, true
		openErr = log.truncateIncompleteRecord()
	}
	if openErr != nil {
		log.Close()
		resumedLog.Log = s.forkRecords(log.ID, records)
		resumedLog.addNotice("Forked session %s as %s, because %v.", log.ID, resumedLog.Log.ID, openErr)
	}
	if header.Root != s.Root {
		resumedLog.addNotice("This session began in %s.", header.Root)
	}
	return resumedLog, nil
}

// ReadHistory decodes and releases the records that Resume read. Call it once.
func (r *ResumedLog) ReadHistory() []event.Event {
	events, corruptCount := decodeRecords(r.records)
	r.records = nil
	if corruptCount > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("Skipped %s of %s.", textfmt.FormatCount(corruptCount, "corrupt record"), r.Log.path))
	}
	if r.version == 1 { // format 1 redacted only API keys, so redact the other secrets now
		for i, e := range events {
			events[i] = event.Redact(e, r.Log.store.Redactor)
		}
	}
	return events
}

// ReadTail returns the last events of a log that is large enough for
// ReadHistory to be slow, and nil otherwise.
func (r *ResumedLog) ReadTail() []event.Event {
	const longSessionBytes, tailBytes = 2 << 20, 256 << 10
	if len(r.records) < longSessionBytes {
		return nil
	}
	events, _ := decodeRecords(r.records[bytes.LastIndexByte(r.records[:len(r.records)-tailBytes], '\n')+1:])
	return events
}

func (r *ResumedLog) addNotice(format string, args ...any) {
	r.Notices = append(r.Notices, fmt.Sprintf(format, args...))
}

// truncateIncompleteRecord truncates the file to l.size. It leaves an intact
// file unmodified, because sessions are sorted by mtime.
func (l *Log) truncateIncompleteRecord() error {
	if info, err := l.file.Stat(); err != nil || info.Size() == l.sizeBytes {
		return err
	}
	return l.file.Truncate(l.sizeBytes)
}

// readLogFile returns a log's header, its complete records, their combined
// size, and whether an incomplete record follows.
func readLogFile(path string) (header logHeader, records []byte, sizeBytes int64, hasIncompleteRecord bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return header, nil, 0, false, err
	}
	hasIncompleteRecord = !bytes.HasSuffix(data, []byte("\n"))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	headerLine, records, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(headerLine, &header) != nil || header.Type != "session" {
		return header, nil, 0, false, fmt.Errorf("%s has no session header; `gantry sessions` lists the others", filepath.Base(path))
	}
	if header.Version > FormatVersion {
		return header, nil, 0, false, fmt.Errorf("session %s has format %d, and this gantry reads up to %d; upgrade gantry", header.ID, header.Version, FormatVersion)
	}
	return header, records, int64(len(data)), hasIncompleteRecord, nil
}

// decodeRecords decodes records in parallel, and counts the corrupt ones.
func decodeRecords(records []byte) (events []event.Event, corruptCount int) {
	lines := slices.Collect(bytes.Lines(records))
	events = make([]event.Event, len(lines))
	workerCount := runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for workerIndex := range workerCount {
		group.Go(func() {
			// Give each worker a contiguous range: striding would be unbalanced, because
			// large and small records alternate.
			for i := len(lines) * workerIndex / workerCount; i < len(lines)*(workerIndex+1)/workerCount; i++ {
				if e, err := event.Unmarshal(lines[i]); err == nil && event.IsPersistent(e) {
					events[i] = migratePlanReminder(e)
				}
			}
		})
	}
	group.Wait()
	events = slices.DeleteFunc(events, func(e event.Event) bool { return e == nil })
	return event.ResolveRedos(events), len(lines) - len(events)
}

// FindAgentName returns the last turn's agent, or "". Call before ReadHistory.
func (r *ResumedLog) FindAgentName() string {
	for records := r.records; len(records) > 0; {
		lineOffset := bytes.LastIndexByte(records[:len(records)-1], '\n') + 1
		if prompt, ok := decodePrompt(records[lineOffset:]); ok && prompt.Agent != "" {
			return prompt.Agent
		}
		records = records[:lineOffset]
	}
	return ""
}

// decodePrompt decodes record only if it is a prompt.
func decodePrompt(record []byte) (prompt event.Prompt, ok bool) {
	if event.PeekKind(record) == prompt.Kind() {
		e, _ := event.Unmarshal(record) // e is nil if record is corrupt
		prompt, ok = e.(event.Prompt)
	}
	return prompt, ok
}

// The texts of the plan mode reminders in records that have no planMode field.
const (
	storedPlanModeOn  = "Plan mode is on: you can read, but not edit files or run commands that change things. Work out a plan and present it."
	storedPlanModeOff = "Plan mode is off: you can edit files and run commands again."
)

// migratePlanReminder sets IsPlanMode if e is a Reminder with a stored plan text.
func migratePlanReminder(e event.Event) event.Event {
	if reminder, ok := e.(event.Reminder); ok && (reminder.Text == storedPlanModeOn || reminder.Text == storedPlanModeOff) {
		reminder.IsPlanMode = new(reminder.Text == storedPlanModeOn)
		return reminder
	}
	return e
}
