package sessionlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Summary describes a stored session.
type Summary struct {
	ID         string
	UpdateTime time.Time
	SizeBytes  int64
	// Prompts are the user messages that start in the log's first summaryScanBytes.
	Prompts []string
	path    string
}

const summaryScanBytes = 256 << 10

// Title returns the start of the first prompt.
func (s Summary) Title() string {
	if len(s.Prompts) == 0 {
		return "(no prompt)"
	}
	return strings.Join(strings.Fields(fmt.Sprintf("%.200s", s.Prompts[0])), " ")
}

// List returns the project's sessions, newest first.
func (s Store) List() ([]Summary, error) {
	sessions, err := listSessionFiles(s.Dir)
	for i := range sessions {
		sessions[i].Prompts = readFirstPrompts(sessions[i].path)
	}
	return sessions, err
}

func listSessionFiles(dir string) (sessions []Summary, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Size() > 0 && strings.HasSuffix(entry.Name(), fileExtension) {
			path := filepath.Join(dir, entry.Name())
			sessions = append(sessions, Summary{ID: parseSessionID(path), UpdateTime: info.ModTime(), SizeBytes: info.Size(), path: path})
		}
	}
	slices.SortStableFunc(sessions, func(a, b Summary) int { return b.UpdateTime.Compare(a.UpdateTime) })
	return sessions, nil
}

func readFirstPrompts(path string) (prompts []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	lineReader := bufio.NewReader(file)
	for readByteCount := 0; readByteCount < summaryScanBytes && !errors.Is(err, io.EOF); {
		var line []byte
		if line, err = lineReader.ReadBytes('\n'); len(line) == 0 {
			break
		}
		readByteCount += len(line)
		if prompt, ok := decodePrompt(line); ok {
			prompts = append(prompts, prompt.Text)
		}
	}
	return prompts
}

func (s Summary) hasRecords() bool {
	file, err := os.Open(s.path)
	if err != nil {
		return true // select this log, so that Resume reports the open error
	}
	defer file.Close()
	lineReader := bufio.NewReader(file)
	for range 2 { // read the header line and the first record
		_, err = lineReader.ReadString('\n')
	}
	return err == nil
}

// findSessionFile returns the path of the log that matches id, searching this
// project before the others. If id is "", it returns the latest log.
func (s Store) findSessionFile(id string) (string, error) {
	sessions, err := listSessionFiles(s.Dir)
	if err != nil {
		return "", err
	}
	if id == "" {
		if len(sessions) == 0 {
			return "", errors.New("this project has no session to continue; start one with `gantry`")
		}
		// Prefer the newest log with records; a power failure can leave a log empty.
		return sessions[max(slices.IndexFunc(sessions, Summary.hasRecords), 0)].path, nil
	}
	isMismatch := func(session Summary) bool { return !strings.Contains(session.ID, strings.ToLower(id)) }
	if sessions = slices.DeleteFunc(sessions, isMismatch); len(sessions) == 0 {
		projectDirs, _ := os.ReadDir(filepath.Dir(s.Dir))
		for _, projectDir := range projectDirs {
			projectSessions, _ := listSessionFiles(filepath.Join(filepath.Dir(s.Dir), projectDir.Name()))
			sessions = append(sessions, slices.DeleteFunc(projectSessions, isMismatch)...)
		}
	}
	switch len(sessions) {
	case 0:
		return "", fmt.Errorf("there is no session %q; `gantry sessions` lists them", id)
	case 1:
		return sessions[0].path, nil
	}
	return "", fmt.Errorf("%d sessions match %q; `gantry sessions` lists their full IDs", len(sessions), id)
}

func parseSessionID(path string) string {
	return strings.TrimSuffix(filepath.Base(path), fileExtension)
}
