package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/tools/secret"
)

const (
	maxDirectories = 500_000
	// minWatchedDirectories is the number of directories that are polled before
	// inotify is used, so that a small tree needs no inotify instance.
	minWatchedDirectories = 64
	// timestampResolution is the coarsest file time resolution in use. A directory
	// modified more recently could change again with the same timestamp.
	timestampResolution = 2 * time.Second
)

// protectedPathScanner finds a tree's protected paths, including ignored files. A
// rescan lists only changed directories, and costs one lstat per unwatched one.
type protectedPathScanner struct {
	root                        string
	isReadDenied, isWriteDenied func(path string) bool // nil if not configured

	watcher                   directoryWatcher
	listingsByPath            map[string]*directoryListing
	polledListings            map[string]*directoryListing // the directories without a watch
	protectedListings         map[string]*directoryListing // the directories that contribute to the scanResult
	previousProtectedListings map[inode]directoryListing   // protectedListings before this scan
}

// directoryListing contains a directory's relevant entries as absolute paths.
type directoryListing struct {
	inode           inode
	changeTimeNanos int64 // ctime, which unlike mtime cannot be set; zero if within timestampResolution of the scan
	watchDescriptor int   // zero if the directory is polled

	isInaccessible                                 bool   // the directory cannot be listed or entered
	headName                                       string // the name of its HEAD file, if the directory is a bare repository
	subdirectories                                 []string
	manifests                                      []string
	controlPaths                                   []string // the entries named .git or .gantry
	secretPaths, readDeniedPaths, writeDeniedPaths []string
}

// scanResult contains the protected paths, all absolute, that scanTree found.
type scanResult struct {
	secretPaths, readDeniedPaths, writeDeniedPaths []string
	controlPaths                                   []controlPath
}

// controlPath is a path whose content can run programs outside the sandbox, or
// an inaccessible directory, which could contain one.
type controlPath struct {
	path           string
	id             controlID
	headName       string // the name of the HEAD file, if path is a bare repository
	isInaccessible bool
}

// controlID identifies a controlPath: a directory by inode alone, and a file or
// symlink also by path and target, since its content may be a relative path.
type controlID struct {
	inode
	path, target string
}

func (s *protectedPathScanner) scanTree() (scanResult, error) {
	if s.listingsByPath == nil {
		s.listingsByPath, s.polledListings, s.protectedListings = map[string]*directoryListing{}, map[string]*directoryListing{}, map[string]*directoryListing{}
	}
	s.previousProtectedListings = map[inode]directoryListing{}
	for _, l := range s.protectedListings {
		s.previousProtectedListings[l.inode] = *l
	}
	changedPaths, replacedPaths, hasOverflowed := s.watcher.readChanges()
	if hasOverflowed {
		replacedPaths = []string{s.root}
	}
	for _, path := range replacedPaths {
		s.removeTree(path)
		changedPaths = append(changedPaths, filepath.Dir(path))
	}
	for path, l := range s.polledListings {
		if status := readFileStatus(path); status.changeTimeNanos != l.changeTimeNanos || status.inode != l.inode {
			changedPaths = append(changedPaths, path)
		}
	}
	slices.Sort(changedPaths) // so that parent directories are processed first
	for _, path := range slices.Compact(changedPaths) {
		if s.listingsByPath[path] != nil {
			s.updateTree(path, true)
		}
	}
	s.updateTree(s.root, false)
	if len(s.listingsByPath) > maxDirectories {
		s.removeTree(s.root)
		return scanResult{}, fmt.Errorf("%s has more than %d directories", s.root, maxDirectories)
	}
	return s.collectFindings(), nil
}

func (s *protectedPathScanner) collectFindings() (findings scanResult) {
	for _, path := range slices.Sorted(maps.Keys(s.protectedListings)) {
		l := s.protectedListings[path]
		if l.isInaccessible || l.headName != "" {
			findings.controlPaths = append(findings.controlPaths, controlPath{path: path, id: controlID{inode: l.inode}, headName: l.headName, isInaccessible: l.isInaccessible})
		}
		for _, path := range l.controlPaths {
			findings.controlPaths = append(findings.controlPaths, identifyControl(path))
		}
		findings.secretPaths = append(findings.secretPaths, l.secretPaths...)
		findings.readDeniedPaths = append(findings.readDeniedPaths, l.readDeniedPaths...)
		findings.writeDeniedPaths = append(findings.writeDeniedPaths, l.writeDeniedPaths...)
	}
	return findings
}

// listManifests returns the files of the last scan that can declare a dependency outside the tree.
func (s *protectedPathScanner) listManifests() (paths []string) {
	for _, l := range s.listingsByPath {
		paths = append(paths, l.manifests...)
	}
	return paths
}

// updateTree lists the directory at path if it is new or hasChanged is set, and then its new subdirectories.
func (s *protectedPathScanner) updateTree(path string, hasChanged bool) {
	status := readFileStatus(path)
	oldListing := s.listingsByPath[path]
	if oldListing != nil && (!status.isDirectory || oldListing.inode != status.inode) {
		s.removeTree(path)
		oldListing = nil
	}
	if !status.isDirectory || oldListing != nil && !hasChanged || len(s.listingsByPath) > maxDirectories {
		return
	}
	l := &directoryListing{inode: status.inode}
	if time.Since(time.Unix(0, status.changeTimeNanos)) > timestampResolution {
		l.changeTimeNanos = status.changeTimeNanos
	}
	if oldListing != nil {
		l.watchDescriptor = oldListing.watchDescriptor
	} else if len(s.listingsByPath) >= minWatchedDirectories {
		l.watchDescriptor = s.watcher.watchDirectory(path) // watch before readDirectory, so that no change is missed
	}
	s.readDirectory(path, l)
	s.storeListing(path, l)
	if oldListing != nil {
		for _, childPath := range oldListing.subdirectories {
			if _, found := slices.BinarySearch(l.subdirectories, childPath); !found {
				s.removeTree(childPath)
			}
		}
	}
	for _, childPath := range l.subdirectories {
		s.updateTree(childPath, false)
	}
}

func (s *protectedPathScanner) storeListing(path string, l *directoryListing) {
	s.listingsByPath[path] = l
	if l.watchDescriptor == 0 {
		s.polledListings[path] = l
	}
	delete(s.protectedListings, path)
	if l.isInaccessible || l.headName != "" || len(l.controlPaths)+len(l.secretPaths)+len(l.readDeniedPaths)+len(l.writeDeniedPaths) > 0 {
		s.protectedListings[path] = l
	}
}

func (s *protectedPathScanner) removeTree(path string) {
	l := s.listingsByPath[path]
	if l == nil {
		return
	}
	s.watcher.RemoveWatch(l.watchDescriptor)
	delete(s.listingsByPath, path)
	delete(s.polledListings, path)
	delete(s.protectedListings, path)
	for _, childPath := range l.subdirectories {
		s.removeTree(childPath)
	}
}

// readDirectory fills l with the entries of directory. An entry stays secret or
// read-denied after its directory has moved.
func (s *protectedPathScanner) readDirectory(directory string, l *directoryListing) {
	entries, err := os.ReadDir(directory)
	if os.IsNotExist(err) {
		return
	}
	if err != nil || !canExecute(directory) {
		l.isInaccessible = true
		return
	}
	hasEntry := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	previousListing := s.previousProtectedListings[l.inode]
	isInPackage := isInstalledPackage(directory[len(s.root):])
	// A denied directory is protected as a whole, so skip checking its entries.
	shouldCheckRead := s.isReadDenied != nil && !isInPackage && !s.isReadDenied(directory)
	shouldCheckWrite := s.isWriteDenied != nil && !isInPackage && !s.isWriteDenied(directory)
	for _, entry := range entries {
		name := entry.Name()
		path := directory + "/" + name
		if shouldCheckRead && !isInstalledPackage("/"+name+"/") && s.isReadDenied(path) || containsBaseName(previousListing.readDeniedPaths, name) {
			l.readDeniedPaths = append(l.readDeniedPaths, path)
		}
		if shouldCheckWrite && s.isWriteDenied(path) {
			l.writeDeniedPaths = append(l.writeDeniedPaths, path)
		}
		switch {
		case strings.EqualFold(name, ".git"):
			l.controlPaths = append(l.controlPaths, path)
		case strings.EqualFold(name, ".gantry"):
			l.controlPaths = append(l.controlPaths, path)
			l.subdirectories = append(l.subdirectories, path)
		case entry.IsDir():
			l.subdirectories = append(l.subdirectories, path)
		case strings.EqualFold(name, "HEAD") && (hasEntry("objects") && hasEntry("refs") || hasEntry("commondir")):
			l.headName = name
		case !isInPackage && secret.IsSecretFile(path) || containsBaseName(previousListing.secretPaths, name):
			l.secretPaths = append(l.secretPaths, path)
		case !isInPackage && isManifest(name):
			l.manifests = append(l.manifests, path)
		}
	}
}

func containsBaseName(paths []string, name string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return filepath.Base(path) == name })
}

// isInstalledPackage reports whether dir is inside an installed dependency. Key
// files there are public samples that the dependency may need.
func isInstalledPackage(dir string) bool {
	return strings.Contains(dir, "/node_modules/") || strings.Contains(dir, "/site-packages/")
}

func identifyControl(path string) controlPath {
	status := readFileStatus(path) // a deleted path gets the zero inode, which no other path has
	c := controlPath{path: path, id: controlID{inode: status.inode}}
	if !status.isDirectory {
		c.id.path = path
		c.id.target, _ = os.Readlink(path)
	}
	return c
}
