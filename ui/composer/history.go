package composer

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"gantry/config"
)

const (
	historyVersion      = 1
	maxHistoryBytes     = 2 << 20   // bytes; the older half of a larger file is dropped
	maxStoredEntryBytes = 128 << 10 // bytes; a larger entry is kept in memory only
)

// history stores sent messages in a JSON Lines file that processes may share.
type history struct {
	path           string
	redactRecord   func([]byte) []byte // removes secrets from a record; may be nil
	storedEntries  []string            // entries from the file; nil until it is read
	sessionEntries []string            // added by this process; ordered after storedEntries
}

type historyRecord struct {
	Version int    `json:"v"`
	Text    string `json:"text"`
}

// listEntries returns the distinct entries, newest first.
func (h *history) listEntries() (entries []string) {
	if h.storedEntries == nil {
		h.storedEntries = []string{}
		for line := range bytes.Lines(h.readTail(2 * maxHistoryBytes)) {
			var record historyRecord
			if json.Unmarshal(line, &record) == nil && record.Version == historyVersion {
				h.storedEntries = append(h.storedEntries, record.Text)
			}
		}
	}
	isListed := map[string]bool{}
	for _, text := range slices.Backward(slices.Concat(h.storedEntries, h.sessionEntries)) {
		if !isListed[text] {
			isListed[text] = true
			entries = append(entries, text)
		}
	}
	return entries
}

// readTail returns the complete lines in the file's last maxBytes bytes, or nil.
func (h *history) readTail(maxBytes int64) []byte {
	file, err := os.Open(h.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, err = file.Seek(-maxBytes, io.SeekEnd)
	data, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	if err == nil { // the file exceeds maxBytes, so the first line is partial
		data = data[bytes.IndexByte(data, '\n')+1:]
	}
	return data
}

func (h *history) addEntry(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	h.sessionEntries = append(h.sessionEntries, text)
	if h.path == "" || len(text) > maxStoredEntryBytes {
		return nil
	}
	err := h.appendRecord(text)
	if err != nil {
		h.path = "" // stop writing the file, so that the error is reported only once
	}
	return err
}

func (h *history) appendRecord(text string) error {
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	record, _ := json.Marshal(historyRecord{historyVersion, text})
	if h.redactRecord != nil {
		record = h.redactRecord(record)
	}
	// A leading newline prevents a partial write from corrupting the next record.
	_, err = file.Write(append([]byte("\n"), record...))
	fileByteCount, _ := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, file.Close()); err != nil || fileByteCount <= maxHistoryBytes {
		return err
	}
	// Drop the older half of the file, unless another process is doing so.
	lock := flock.New(h.path + ".lock")
	if ok, err := lock.TryLock(); !ok {
		return err
	}
	defer lock.Close()
	return config.WriteFileAtomic(h.path, h.readTail(maxHistoryBytes/2), 0o600)
}

// historyCursor is the state of history navigation, including edits. Position 0 is
// the original draft, and position n the nth newest entry.
type historyCursor struct {
	entries       []string
	entryIndex    int
	draftsByIndex map[int]draft // edited text, by position
}

func (m *Model) navigateHistory(entryDelta int) {
	if m.historyCursor == nil && entryDelta < 0 {
		m.historyCursor = &historyCursor{entries: m.history.listEntries(), draftsByIndex: map[int]draft{}}
	}
	cursor := m.historyCursor
	if cursor == nil {
		return
	}
	position := cursor.entryIndex - entryDelta
	if position < 0 || position > len(cursor.entries) {
		m.buf.currentEdit = m.buf.previousEdit
		return
	}
	cursor.draftsByIndex[cursor.entryIndex] = m.buf.draft
	cursor.entryIndex = position
	if _, ok := cursor.draftsByIndex[position]; !ok {
		text := m.pastes.encodeText(cursor.entries[position-1], false)
		cursor.draftsByIndex[position] = draft{text, len(text)}
	}
	m.buf.draft = cursor.draftsByIndex[position]
	m.buf.undoStack = nil
	if position > 0 {
		m.buf.currentEdit = editHistoryMove
	}
}

// endHistoryNavigation resets historyCursor. If a history entry replaced the
// original draft, it saves that draft in sessionEntries.
func (m *Model) endHistoryNavigation() {
	if cursor := m.historyCursor; cursor != nil && cursor.entryIndex > 0 && cursor.draftsByIndex[0].text != "" {
		m.history.sessionEntries = append(m.history.sessionEntries, m.pastes.expandPlaceholders(cursor.draftsByIndex[0].text))
	}
	m.historyCursor = nil
}
