package sessionlog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/secret"
	"gantry/tools/toolcall"
)

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t testing.TB) Store {
	return Store{Dir: filepath.Join(t.TempDir(), "sessions", "project"), Root: "/project"}
}

func appendPrompts(t testing.TB, log *Log, prompts ...string) *Log {
	t.Helper()
	for _, text := range prompts {
		assertNoError(t, log.Append(event.Prompt{ID: text, Text: text}))
	}
	return log
}

func mustResume(t *testing.T, store Store, id string, expected ...string) *ResumedLog {
	t.Helper()
	resumedLog, err := store.Resume(id)
	assertNoError(t, err)
	t.Cleanup(func() { resumedLog.Log.Close() })
	var actual []string
	for _, e := range resumedLog.ReadHistory() {
		if prompt, ok := e.(event.Prompt); ok {
			actual = append(actual, prompt.Text)
		}
	}
	if !slices.Equal(actual, expected) {
		t.Fatalf("the session contains %q, expected %q", actual, expected)
	}
	return resumedLog
}

func TestLogIsCreatedPrivatelyAtFirstPrompt(t *testing.T) {
	log := newStore(t).New()
	assertNoError(t, log.Append(event.Notice{Text: "hello"}))
	if log.IsSaved() {
		t.Error("a session without a prompt was stored")
	}
	defer appendPrompts(t, log, "one").Close()
	if info, err := os.Stat(log.path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestOnlyIncompleteRecordIsDropped(t *testing.T) {
	store := newStore(t)
	log := appendPrompts(t, store.New(), "one", "a long second prompt")
	assertNoError(t, log.Close())
	assertNoError(t, os.Truncate(log.path, log.sizeBytes-5))
	truncatedLog := mustResume(t, store, "", "one")
	if len(truncatedLog.Warnings) != 1 || !strings.Contains(truncatedLog.Warnings[0], "incomplete last record") {
		t.Errorf("warnings: %q", truncatedLog.Warnings)
	}
	assertNoError(t, appendPrompts(t, truncatedLog.Log, "3").Close())
	if resumedLog := mustResume(t, store, "", "one", "3"); resumedLog.Warnings != nil {
		t.Errorf("warnings: %q", resumedLog.Warnings)
	}
}

func TestCorruptRecordIsReportedAndSkipped(t *testing.T) {
	store := newStore(t)
	log := appendPrompts(t, store.New(), "one", "two", "three")
	assertNoError(t, log.Close())
	data, _ := os.ReadFile(log.path)
	assertNoError(t, os.WriteFile(log.path, []byte(strings.Replace(string(data), `"two"`, "\x00", 1)), 0o600))
	if resumedLog := mustResume(t, store, "", "one", "three"); len(resumedLog.Warnings) != 1 {
		t.Errorf("warnings: %q", resumedLog.Warnings)
	}
}

func TestLockedSessionIsForked(t *testing.T) {
	store := newStore(t)
	lockedLog := appendPrompts(t, store.New(), "one")
	resumedFork := mustResume(t, store, lockedLog.ID, "one")
	if resumedFork.Log.ID == lockedLog.ID || !strings.Contains(resumedFork.Notices[0], "Forked") {
		t.Fatalf("the log ID is %s, with the notices %q", resumedFork.Log.ID, resumedFork.Notices)
	}
	assertNoError(t, appendPrompts(t, lockedLog, "first's").Close())
	assertNoError(t, appendPrompts(t, resumedFork.Log, "second's").Close())
	mustResume(t, store, lockedLog.ID, "one", "first's")
	mustResume(t, store, resumedFork.Log.ID, "one", "second's")
}

func TestWriteErrorIsReportedOnceAndRetried(t *testing.T) {
	fullDevice, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no device that is always full")
	}
	defer fullDevice.Close()
	store := newStore(t)
	log := appendPrompts(t, store.New(), "one")
	file := log.file
	log.file = fullDevice
	if err := log.Append(event.Prompt{Text: "two"}); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Fatalf("error is %v", err)
	}
	appendPrompts(t, log, "three")
	log.file = file
	assertNoError(t, appendPrompts(t, log, "four").Close())
	mustResume(t, store, "", "one", "two", "three", "four")
}

func TestAPIKeysAreNeverStored(t *testing.T) {
	store := newStore(t)
	store.Redactor = secret.NewRedactor(secret.Sources{APIKeys: func() []string { return []string{"sk-0123456789abcdef", "none", ""} }})
	assertNoError(t, appendPrompts(t, store.New(), "none but sk-0123456789abcdef").Close())
	mustResume(t, store, "", "none but [redacted]")
}

func TestResumingFormat1RedactsItsSecrets(t *testing.T) {
	store := newStore(t)
	store.Redactor = secret.NewRedactor(secret.Sources{})
	content := `{"type":"session","version":1,"id":"x"}` + "\n" + `{"type":"prompt","text":"redis://:hunter2@cache"}` + "\n"
	assertNoError(t, os.MkdirAll(store.Dir, 0o700))
	assertNoError(t, os.WriteFile(filepath.Join(store.Dir, "x.jsonl"), []byte(content), 0o600))
	document, err := mustResume(t, store, "x", "redis://:[redacted]@cache").Log.ExportMarkdown()
	if err != nil || !strings.Contains(string(document), "redis://:[redacted]@cache") {
		t.Errorf("exported %q: %v", document, err)
	}
}

func TestResumeFindsSessionOfOtherProject(t *testing.T) {
	store := newStore(t)
	otherStore := Store{Dir: filepath.Join(store.Dir, "..", "other"), Root: "/other"}
	otherLog := appendPrompts(t, otherStore.New(), "there")
	assertNoError(t, otherLog.Close())
	if _, err := store.Resume(""); err == nil {
		t.Error("another project's session was continued")
	}
	if resumedLog := mustResume(t, store, strings.ToUpper(otherLog.ID[9:]), "there"); !strings.Contains(resumedLog.Notices[0], "/other") {
		t.Errorf("notices: %q", resumedLog.Notices)
	}
	if _, err := store.Resume("../other"); err == nil || !strings.Contains(err.Error(), "gantry sessions") {
		t.Errorf("error is %v", err)
	}
}

func TestNewerFormatIsRejectedUnmodified(t *testing.T) {
	store, content := newStore(t), `{"type":"session","version":99,"id":"x"}`+"\ntruncated"
	path := filepath.Join(store.Dir, "x.jsonl")
	assertNoError(t, os.MkdirAll(store.Dir, 0o700))
	assertNoError(t, os.WriteFile(path, []byte(content), 0o600))
	_, err := store.Resume("x")
	if data, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "upgrade") || string(data) != content {
		t.Errorf("error is %v, and the file contains %q", err, data)
	}
}

func TestExportOmitsRewoundTurns(t *testing.T) {
	log := appendPrompts(t, newStore(t).New(), "kept", "dropped")
	defer log.Close()
	for _, e := range []event.Event{
		event.Rewind{ID: "dropped"}, event.Reply{Message: &message.Message{Text: "An answer."}},
		event.ToolEnd{Tool: "bash", Status: event.Succeeded, Result: toolcall.Result{Text: "```"}},
	} {
		assertNoError(t, log.Append(e))
	}
	document, err := log.ExportMarkdown()
	expected := "# Session " + log.ID + "\n\n## User\n\nkept\n\n## gantry\n\nAn answer.\n\n**bash** (ok)\n\n``````text\n```\n``````\n"
	if err != nil || string(document) != expected {
		t.Errorf("exported %q, %v", document, err)
	}
}

func BenchmarkContinue(b *testing.B) {
	for _, sessionCount := range []int{100, 1000} {
		b.Run(fmt.Sprint(sessionCount, " sessions"), func(b *testing.B) {
			store := newStore(b)
			for range sessionCount {
				assertNoError(b, appendPrompts(b, store.New(), "one").Close())
			}
			for b.Loop() {
				resumedLog, err := store.Resume("")
				assertNoError(b, err)
				assertNoError(b, resumedLog.Log.Close())
			}
		})
	}
}

func TestResumeLatestSkipsEmptyLogs(t *testing.T) {
	for _, content := range []string{"", `{"type":"sess`, "\x00\x00\x00", `{"type":"session","version":1}` + "\n" + `{"type":"pro`} {
		store := newStore(t)
		log := appendPrompts(t, store.New(), "one")
		assertNoError(t, log.Close())
		assertNoError(t, os.Chtimes(log.path, time.Time{}, time.Now().Add(-time.Hour)))
		assertNoError(t, os.WriteFile(filepath.Join(store.Dir, "truncated.jsonl"), []byte(content), 0o600))
		mustResume(t, store, "", "one")
	}
}

func TestPlanModeIsDerivedForRecordsWithoutTheField(t *testing.T) {
	for text, expected := range map[string]bool{
		"Plan mode is on: you can read, but not edit files or run commands that change things. Work out a plan and present it.": true,
		"Plan mode is off: you can edit files and run commands again.":                                                          false,
	} {
		events, _ := decodeRecords([]byte(`{"type":"reminder","text":"` + text + `"}` + "\n"))
		if planMode := events[0].(event.Reminder).IsPlanMode; planMode == nil || *planMode != expected {
			t.Errorf("PlanMode of %q is %v, expected %v", text, planMode, expected)
		}
	}
}

func TestNonPersistentRecordIsCorrupt(t *testing.T) {
	if events, corruptCount := decodeRecords([]byte(`{"type":"approval","requestId":"1"}` + "\n")); len(events) != 0 || corruptCount != 1 {
		t.Errorf("decoded %v, with %d corrupt records", events, corruptCount)
	}
}
