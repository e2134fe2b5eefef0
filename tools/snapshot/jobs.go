package snapshot

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"gantry/tools/textfile"
)

// trackedJob is a turn's background job, which locks markerPath while it runs.
type trackedJob struct {
	*operation
	markerPath string
}

func (j trackedJob) isRunning() bool { return j.killTime.IsZero() }

func (s *Store) getJobDirectory() string { return filepath.Join(s.dir, "jobs") }

// TrackJob attributes all changes between steps to turn until done is closed.
// script is the command that started the job; call TrackJob from its
// applyChange function. If TrackJob fails, the job's changes are not recorded.
func (s *Store) TrackJob(turn Turn, script string, done <-chan struct{}) error {
	s.ensureInitialized()
	markerPath := filepath.Join(s.getJobDirectory(), fmt.Sprintf("%020d-%s", time.Now().UnixNano(), rand.Text()))
	if err := os.MkdirAll(s.getJobDirectory(), 0o700); err != nil {
		return err
	}
	runsGit := regexp.MustCompile(`(^|[^\w.-])git\s`).MatchString(script)
	if _, err := writeMarker(markerPath, operation{Turn: turn, RunsGit: runsGit}); err != nil {
		return err
	}
	lock := flock.New(markerPath)
	if err := lock.Lock(); err != nil {
		return err
	}
	s.jobWatchers.Go(func() {
		stopHeartbeat := startHeartbeat(markerPath)
		select {
		case <-done:
		case <-s.closeContext.Done():
		}
		stopHeartbeat()
		_ = os.Chtimes(markerPath, time.Time{}, time.Now())
		lock.Close()
		_ = s.flushJobChanges(context.Background()) // ignore the error: the marker file remains, so the next step retries
	})
	return nil
}

// listJobs returns the jobs of all processes whose changes are not all recorded, oldest first.
func (s *Store) listJobs() (jobs []trackedJob) {
	entries, _ := os.ReadDir(s.getJobDirectory())
	for _, entry := range entries {
		markerPath := filepath.Join(s.getJobDirectory(), entry.Name())
		op, _ := readMarker(markerPath)
		if op == nil {
			continue
		}
		probeLock := flock.New(markerPath, flock.SetFlag(os.O_RDONLY))
		if isFree, _ := probeLock.TryRLock(); !isFree {
			op.killTime = time.Time{}
		}
		probeLock.Close()
		jobs = append(jobs, trackedJob{op, markerPath})
	}
	return jobs
}

func (s *Store) hasRunningJob(turnIDs ...string) bool {
	return slices.ContainsFunc(s.listJobs(), func(j trackedJob) bool { return j.isRunning() && slices.Contains(turnIDs, j.Turn.ID) })
}

func (s *Store) flushJobChanges(ctx context.Context) error {
	return s.withLock(ctx, func(storeErr error) error {
		if storeErr != nil {
			return storeErr
		}
		return s.syncJobChanges(ctx, nil)
	})
}

// syncJobChanges updates the snapshot if any job is tracked. excludedPaths were
// written by the caller, so they are not attributed to the job.
func (s *Store) syncJobChanges(ctx context.Context, excludedPaths []string) error {
	if len(s.listJobs()) == 0 {
		return nil
	}
	return s.updateSnapshot(context.WithoutCancel(ctx), buildSet(excludedPaths))
}

// recordJobChanges attributes deltas, which occurred between steps, to the newest of jobs.
func (s *Store) recordJobChanges(ctx context.Context, jobs []trackedJob, deltas []entryDelta, excludedPaths map[string]bool) error {
	ownerOperation := *jobs[len(jobs)-1].operation
	for _, j := range jobs { // use the latest kill time, or none if any job is running
		if j.isRunning() || !ownerOperation.killTime.IsZero() && j.killTime.After(ownerOperation.killTime) {
			ownerOperation.killTime = j.killTime
		}
	}
	builder := s.classifyDeltas(slices.DeleteFunc(slices.Clone(deltas), func(d entryDelta) bool { return excludedPaths[d.Path] }), &ownerOperation)
	indexChanges, indexErr := s.findIndexChanges(context.WithoutCancel(ctx), &ownerOperation)
	indexChanges = slices.DeleteFunc(indexChanges, func(c pathChange) bool { return excludedPaths[c.Path] })
	if slices.ContainsFunc(jobs, func(j trackedJob) bool { return j.RunsGit }) {
		s.addJobIndexChanges(builder, ownerOperation.Turn, indexChanges)
	} else {
		markStagedFiles(builder, indexChanges)
	}
	// If HEAD moved, as after the user's checkout or pull, the deltas may be git's.
	_, commitPath := s.getIndexCopyPaths("")
	if oldCommit, err := os.ReadFile(commitPath); err == nil && len(builder.Changes) > 0 {
		if head := s.repo.refreshHead(ctx); head != "" && s.repo.commit != string(oldCommit) {
			builder.addHeadMove(abbreviateCommit(string(oldCommit)), head)
		}
	}
	return s.recordJobStep(ownerOperation.Turn, builder, indexErr)
}

// addJobIndexChanges adds to builder the indexChanges of the paths that turn
// has changed. The other indexChanges are attributed to the user.
func (s *Store) addJobIndexChanges(builder *stepBuilder, turn Turn, indexChanges []pathChange) {
	changedPaths := s.history.listChangedPaths(turn)
	for _, c := range builder.Changes {
		changedPaths[c.Path] = true
	}
	for _, c := range indexChanges {
		if changedPaths[joinPath(splitIndexPath(c.Path))] {
			builder.addChange(c)
		}
	}
}

// markStagedFiles requires confirmation to revert a file that the user staged.
func markStagedFiles(builder *stepBuilder, userIndexChanges []pathChange) {
	stagedPaths := map[string]bool{}
	for _, c := range userIndexChanges {
		stagedPaths[joinPath(splitIndexPath(c.Path))] = true
	}
	for i, c := range builder.Changes {
		if stagedPaths[c.Path] {
			builder.Changes[i].Doubt = "it was changed and staged while a background job ran, so the change may be yours"
		}
	}
}

func (s *Store) recordJobStep(turn Turn, builder *stepBuilder, saveErr error) error {
	builder.Background = true
	for i := range builder.Changes {
		builder.Changes[i].Job = true
	}
	_, err := s.recordStep(turn, builder, saveErr)
	return err
}

// extractJobDeltas records the deltas of another turn's job, and returns the
// others. A delta is a job's if its turn changed the file before, and the file
// has grown and is still open for writing after op has exited.
func (s *Store) extractJobDeltas(op *operation, deltas []entryDelta) ([]entryDelta, error) {
	if len(deltas) == 0 {
		return deltas, nil
	}
	for _, j := range s.listJobs() {
		if !j.isRunning() || j.Turn.ID == op.Turn.ID {
			continue
		}
		changedPaths := s.history.listChangedPaths(j.Turn)
		var jobDeltas, otherDeltas []entryDelta
		for _, d := range deltas {
			if changedPaths[d.Path] && d.hasGrown() && isOpenForWriting(s.makeAbsolutePath(d.Path)) {
				jobDeltas = append(jobDeltas, d)
			} else {
				otherDeltas = append(otherDeltas, d)
			}
		}
		if err := s.recordJobStep(j.Turn, s.classifyDeltas(jobDeltas, j.operation), nil); err != nil {
			return nil, err
		}
		deltas = otherDeltas
	}
	return deltas, nil
}

// removeFinishedJobs deletes the markers of the jobs that had exited when jobs was listed.
func removeFinishedJobs(jobs []trackedJob) {
	for _, j := range jobs {
		if !j.isRunning() {
			os.Remove(j.markerPath)
		}
	}
}

func (h *history) listChangedPaths(turn Turn) map[string]bool {
	return buildSet(listPaths(listActiveChanges(h.findTurns([]string{turn.ID}))))
}

// openForWritingReason is the File.ConflictReason of a file that a process has open.
// Replacing a database or a log would lose that process's later writes.
const openForWritingReason = "a running program has it open for writing"

// hasGrown reports whether d is a regular file that kept its inode and became larger.
func (d entryDelta) hasGrown() bool {
	return d.Entry.Version.Kind == kindRegular && d.oldEntry.Stamp.Inode == d.Entry.Stamp.Inode && d.oldEntry.Stamp.Size < d.Entry.Stamp.Size
}

// isLogAppend reports whether d only appends to an ignored text file that a process has open for writing.
func (s *Store) isLogAppend(ctx context.Context, d entryDelta) bool {
	path := s.makeAbsolutePath(d.Path)
	if !d.hasGrown() || !isOpenForWriting(path) || !s.repo.isIgnored(ctx, s.root, d.Path) {
		return false
	}
	file, err := openRegularFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	prefix, err := io.ReadAll(io.NewSectionReader(file, 0, 8<<10))
	if err != nil || textfile.IsBinary(prefix) {
		return false
	}
	prefixID, err := streamContent(file, d.oldEntry.Stamp.Size, nil)
	return err == nil && prefixID == d.oldEntry.Version.ID
}
