// Package snapshot is the undo store. It records each turn's changes to a
// project's files, and reverts them while preserving later changes.
//
// A project's store has three append-only files: the pack (content), the index
// (the last snapshot) and the journal (changes, undos and redos). In a git
// repository, only index entries and their blobs are ever written.
//
// The pack is hand-written so that a step starts no git process: in 100,000 files
// it adds 1.6 ms to a command with inotify, while git status alone takes 308 ms.
package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"gantry/tools/fspath"
)

// ErrNoChanges means that there is nothing to undo or to redo.
var ErrNoChanges = errors.New("there is nothing")

// Turn is the unit of undo.
type Turn struct { // stored as gob: do not rename exported fields
	ID      string // unique, and sorts by time
	Session string
	Label   string // the prompt, or the action in the review screen
	Manual  bool   // the user made the changes in the review screen
}

// Selection is a filter for turns. It never includes changes that are undone.
type Selection struct {
	SessionID        string   // if empty, the turns of every session of this project match
	TurnIDs          []string // the turns to select; if empty, All decides
	IncludesAllTurns bool     // if true, every matching turn; if false, the last that changed files
	// InheritedTurnIDs count as turns of SessionID, which was forked after them.
	InheritedTurnIDs []string
	SinceTurnID      string // if set, turns with a lower ID are excluded
	IsManual         bool   // if true, select manual turns; if false, agent turns
}

// Store is one project's undo store, safe across goroutines and processes.
type Store struct {
	baseDirectory string // contains the stores of all projects
	limits        storageLimits
	localLock     chan struct{} // the in-process part of the tree lock; the lock order is localLock, lock, mu

	mu        sync.Mutex // released during a change and the scan before it, so that the history stays readable
	root      string
	dir       string // directory of this project's store; empty until ensureInitialized runs
	statePath string // gantry's state directory, which scans skip if it is in the project
	lock      *flock.Flock

	pack              pack
	history           history
	cancelInitialScan context.CancelFunc // stops the scan of StartInitialScan; nil if none was started

	jobWatchers  sync.WaitGroup
	closeContext context.Context // canceled when Close is called
	signalClose  context.CancelFunc
	injectFault  func() error // test hook that runs before each write, to kill the process or return an error

	// The tree lock (localLock and lock together) guards the remaining fields.
	tree    snapshotTree
	watcher watcher
	repo    *repository // the repository at root
	// repositoriesByPath contains repo and the nested ones, by working tree path.
	repositoriesByPath map[string]*repository

	maxEntryCount      int
	disabledReason     string          // if set, the warning that explains why undo does not cover commands
	pinnedPaths        map[string]bool // edited files and their parents, which scans cover even in a generated directory
	isTreeStale        bool            // the next scan must visit every directory
	isWritable         bool            // the journal is locked and up to date
	needsFullScan      bool            // the next snapshot must examine every entry (scanner.isFullScan)
	unrecordedSteps    []*stepRecord   // steps whose journal write must be retried
	nextCollectionSize int64           // the pack size that triggers collectGarbage
	reportedCauses     map[string]bool // the warning causes already shown to the user
}

// Open returns the store for the project at root. dir contains the stores of
// all projects. Both are absolute. It does no I/O.
func Open(dir, root string) *Store {
	closeContext, signalClose := context.WithCancel(context.Background())
	return &Store{
		baseDirectory: dir, root: root, limits: newDefaultLimits(), localLock: make(chan struct{}, 1),
		pinnedPaths: map[string]bool{}, reportedCauses: map[string]bool{}, needsFullScan: true,
		repositoriesByPath: map[string]*repository{}, closeContext: closeContext, signalClose: signalClose,
		injectFault: func() error { return nil },
	}
}

// Close waits for the change in progress, records the changes of jobs, and
// releases the files and watches. Stop the jobs first.
func (s *Store) Close() {
	s.stopInitialScan()
	s.signalClose()
	s.jobWatchers.Wait()
	s.localLock <- struct{}{}
	defer func() { <-s.localLock }()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher.closeWatches()
	s.pack.log.closeFile()
	s.history.journal.closeFile()
	s.tree.index.closeFile()
}

func (s *Store) ensureInitialized() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != "" {
		return
	}
	s.root, s.baseDirectory = fspath.RealPath(s.root), fspath.RealPath(s.baseDirectory)
	rootHash := sha256.Sum256([]byte(s.root))
	s.dir = filepath.Join(s.baseDirectory, fmt.Sprintf("%x", rootHash[:12]))
	s.lock = flock.New(filepath.Join(s.dir, lockFileName), flock.SetPermissions(0o600))
	s.pack.log.path = filepath.Join(s.dir, "pack")
	s.tree.index.path = filepath.Join(s.dir, "index")
	s.history.journal.path = filepath.Join(s.dir, "journal")
	s.statePath = s.makeRelativePath(s.baseDirectory)
	if stateDirectory := filepath.Dir(s.baseDirectory); filepath.Base(stateDirectory) == "gantry" && stateDirectory != s.root {
		s.statePath = s.makeRelativePath(stateDirectory) // skip all of gantry's state, since the session logs are beside the store
	}
	s.addRepository("")
	s.maxEntryCount = 200_000
	if s.repo.isOpen() {
		s.maxEntryCount = 1_000_000
	}
	if homeDir, err := os.UserHomeDir(); err == nil && fspath.IsWithin(fspath.RealPath(homeDir), s.root) && s.isUserHome(fspath.RealPath(homeDir)) {
		s.disabledReason = "Undo does not cover commands in your home directory or above it; start gantry in a project directory."
	}
}

// isUserHome reports whether homeDir is real, not a temporary one in a repository.
func (s *Store) isUserHome(homeDir string) bool { return homeDir == s.root || !s.repo.isOpen() }

// makeRelativePath makes path relative to s.root, unless it is outside s.root.
func (s *Store) makeRelativePath(path string) string {
	if relativePath, isWithin := fspath.RelativeTo(path, s.root); isWithin {
		return relativePath
	}
	return path
}

func (s *Store) makeAbsolutePath(relativePath string) string {
	return fspath.MakeAbsolute(s.root, relativePath)
}

func isUnderGitDirectory(path string) bool {
	return strings.Contains("/"+strings.ToLower(path)+"/", "/.git/")
}
