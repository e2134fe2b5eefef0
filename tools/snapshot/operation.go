//go:build unix

package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"gantry/tools/fspath"
	"gantry/tools/safefile"
)

// ErrBusy means that a command is running in the project. Nothing was written.
var ErrBusy = errors.New("nothing was changed, because an agent is running a command in this project; try again after it exits")

const heartbeatInterval = 200 * time.Millisecond

const changedAfterKillReason = "it changed after gantry was stopped, so the change may be yours"

// operation is a command, edit or transaction in progress. Its marker file lets
// the next lock holder complete the record if this process is killed.
type operation struct { // stored as gob: do not rename exported fields
	Turn Turn
	Head string // description of HEAD before a command

	RunsGit bool // a job's script calls git, so index changes between steps may be the job's

	Paths  []string // the paths that an edit may write; nil for a command or a transaction
	Before []fileVersion

	Transaction *transaction

	startTime int64     // when the marker file was created, in nanoseconds of file system time
	killTime  time.Time // approximate time at which the operation's process exited; zero while it is alive
}

func (op *operation) isCommand() bool { return op.Paths == nil && op.Transaction == nil }

func (s *Store) getMarkerPath() string { return filepath.Join(s.dir, "running") }

func writeMarker(path string, op operation) (*operation, error) {
	marker := logFile{path: path}
	defer marker.closeFile()
	if err := appendValue(&marker, op); err != nil {
		os.Remove(path)
		return nil, err
	}
	op.startTime = marker.info.ModTime().UnixNano()
	return &op, nil
}

func (s *Store) removeMarker() { os.Remove(s.getMarkerPath()) }

// startHeartbeat updates the mtime of markerPath until stopHeartbeat is called.
func startHeartbeat(markerPath string) (stopHeartbeat func()) {
	done, ticks := make(chan struct{}), time.Tick(heartbeatInterval)
	go func() {
		for {
			select {
			case now := <-ticks:
				_ = os.Chtimes(markerPath, now, now) // ignore the error: an old mtime only makes undo ask for more confirmations after a kill
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

func (s *Store) hasOrphanedMarker() bool {
	if !fspath.Exists(s.getMarkerPath()) {
		return false
	}
	probeLock := flock.New(s.lock.Path())
	defer probeLock.Close()
	isFree, _ := probeLock.TryLock()
	return isFree
}

// readMarker returns the operation in the marker file at path, or nil. It sets
// op.killTime from the last heartbeat, as if the process had been killed.
func readMarker(path string) (op *operation, err error) {
	marker := logFile{path: path}
	defer marker.closeFile()
	if err = readNewValues(&marker, func() {}, func(decodedOperation *operation) { op = decodedOperation }); op != nil {
		op.startTime, op.killTime = getBirthTime(marker.path), marker.info.ModTime().Add(2*heartbeatInterval)
	}
	return op, err
}

// GetRunningTurn returns the turn whose command is running in any process.
// Edits and other commands block until it exits.
func (s *Store) GetRunningTurn() (turn Turn, ok bool) {
	s.ensureInitialized()
	op, _ := readMarker(s.getMarkerPath())
	if op == nil || !op.isCommand() || s.hasOrphanedMarker() {
		return Turn{}, false
	}
	return op.Turn, true
}

// checkNoCommandRunning returns ErrBusy while a command runs. Waiting could
// take minutes, or deadlock if that command is the caller.
func (s *Store) checkNoCommandRunning() error {
	if _, isRunning := s.GetRunningTurn(); isRunning {
		return ErrBusy
	}
	return nil
}

// recoverOperation completes the record of an operation whose process was
// killed or could not write the journal.
func (s *Store) recoverOperation(ctx context.Context) error {
	if !fspath.Exists(s.getMarkerPath()) {
		return nil
	}
	op, err := readMarker(s.getMarkerPath())
	if err == nil && op != nil && op.isCommand() {
		_, err = s.tree.loadUpdates()
		s.isTreeStale = true
	}
	if err != nil {
		return err
	}
	reportedCauses := s.reportedCauses
	s.reportedCauses = map[string]bool{} // recovery displays no warning, so keep the causes unreported
	defer func() { s.reportedCauses = reportedCauses }()
	ctx = context.WithoutCancel(ctx)
	safefile.RemoveTemporaryFiles(s.dir)
	switch {
	case op == nil:
		s.removeMarker()
	case op.Transaction != nil:
		err = s.recoverTransaction(ctx, op.Transaction)
	case op.Paths != nil:
		removeTemporaryFiles(op.Paths)
		_, err = s.finishEdit(ctx, op, nil)
	case s.tree.index.file != nil:
		_, err = s.finishCommand(ctx, op)
	default: // the snapshot is missing, so finishCommand would record every file as new
		s.removeMarker()
		s.recordUncoveredStep(op.Turn, errors.New("its index file is missing"))
	}
	return err
}

// isChangedAfterKill reports whether the ctime of path, or of its nearest
// existing parent if path was deleted, is later than op.killTime.
func (op *operation) isChangedAfterKill(path string) bool {
	if op.killTime.IsZero() {
		return false
	}
	var status unix.Stat_t
	for unix.Lstat(path, &status) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return status.Ctim.Nano() > op.killTime.UnixNano()
}

// isPreexistingFile reports whether path predates op and has one hard link.
func (op *operation) isPreexistingFile(path string) bool {
	birthTime := getBirthTime(path)
	return birthTime != 0 && birthTime < op.startTime && countHardLinks(path) == 1
}

func countHardLinks(path string) int {
	var status unix.Stat_t
	if unix.Lstat(path, &status) != nil {
		return 0
	}
	return max(1, int(status.Nlink))
}
