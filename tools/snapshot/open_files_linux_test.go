package snapshot

import (
	"os"
	"strings"
	"testing"
)

// openForAppend keeps the file open for writing until the test ends.
func (p *projectFixture) openForAppend(relativePath string) *os.File {
	file, err := os.OpenFile(p.resolvePath(relativePath), os.O_WRONLY|os.O_APPEND, 0)
	p.assertNoError(err)
	p.t.Cleanup(func() { file.Close() })
	return file
}

func TestOpenDatabaseIsNotReplaced(t *testing.T) {
	p := newProject(t, ".gitignore", "*.db-wal\n", "app.db-wal", "\x00\x00header", "a", "old")
	databaseFile := p.openForAppend("app.db-wal")
	p.mustRecordScript("printf row >> app.db-wal; echo new > a")
	if report := p.mustUndo(); strings.Join(report.RemainingPaths, ",") != "app.db-wal" {
		t.Errorf("report: %+v", report)
	}
	p.assertFileContents("a", "old", "app.db-wal", "\x00\x00headerrow")
	p.assertNoError(databaseFile.Close())
	p.mustUndo()
	p.assertFileContents("app.db-wal", "\x00\x00header")

	p.openForAppend("app.db-wal")
	if report := p.mustRedo(); strings.Join(report.RemainingPaths, ",") != "app.db-wal" {
		t.Errorf("redo report: %+v", report)
	}
}

func TestAppendToOpenLogIsNotAttributedToCommand(t *testing.T) {
	p := newProject(t, ".gitignore", "*.log\n", "app.log", "start\n", "rewritten.log", "start\n", "notes", "old\n", "closed.log", "start\n")
	for _, path := range []string{"app.log", "rewritten.log", "notes"} {
		p.openForAppend(path)
	}
	p.mustRecordScript("echo request | tee -a app.log notes closed.log; echo longer content > rewritten.log")
	p.startTurn()
	p.mustRecordScript("echo request >> app.log")
	report := p.mustUndo()
	if strings.Join(report.ChangedPaths, ",") != "closed.log" || strings.Join(report.RemainingPaths, ",") != "notes,rewritten.log" {
		t.Errorf("report: %+v", report)
	}
	p.assertFileContents("app.log", "start\nrequest\nrequest\n")
}
