package sandbox

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/secret"
)

// secretGuard hides the secret and read-denied files of the project and of
// exposed source trees. It is guarded by projectGuard.mu.
type secretGuard struct {
	policy         *policy
	indexCache     git.IndexCache
	scannersByRoot map[string]*protectedPathScanner // by source tree root; the value is nil for a tree that is too large to scan

	// hiddenPaths (where each secret was first hidden) and sandboxRepositories stop
	// a command from exposing a secret by moving it or tracking it in git.
	hiddenPaths         map[hardLink]string
	sandboxRepositories map[inode]bool // the inodes of the .git directories that were created during sandboxed commands
}

// hardLink identifies a file by inode and base name, in any directory.
type hardLink struct {
	inode
	baseName string
}

// findTrackingRepository returns the root of the working tree that tracks path, or "" if none does or git fails.
func (g *secretGuard) findTrackingRepository(path string) string {
	const gitTimeout = 10 * time.Second
	repo, err := git.Open(filepath.Dir(path))
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	trackedPaths, _ := g.indexCache.ListTrackedPaths(ctx, repo.Root)
	if name, _ := fspath.RelativeTo(path, repo.Root); !trackedPaths.Contains(name) {
		return ""
	}
	return repo.Root
}

// isUserRepository reports whether root names a working tree whose index no sandboxed command has written.
func (g *secretGuard) isUserRepository(root string) bool {
	return root != "" && !g.sandboxRepositories[readFileStatus(filepath.Join(root, ".git")).inode]
}

// hideFindings hides inaccessible directories, read-denied paths, and secret
// files that are neither tracked nor allowed.
func (g *secretGuard) hideFindings(rules ruleSet, findings scanResult) {
	for _, c := range findings.controlPaths {
		if c.isInaccessible {
			rules.addRules(rule{path: c.path, access: accessHidden, isDirectory: true})
		}
	}
	for _, path := range findings.readDeniedPaths {
		rules.hidePath(path)
	}
	for _, path := range findings.secretPaths {
		if file := fspath.RealPath(path); g.shouldHideSecret(file) {
			rules.hidePath(file)
		}
	}
}

func (g *secretGuard) shouldHideSecret(filePath string) bool {
	status := readFileStatus(filePath)
	// Skip directories too: one named .env is a Python virtual environment.
	if status == (fileStatus{}) || status.isDirectory || g.policy.isSecretAllowed(filePath) {
		return false
	}
	fileID := hardLink{status.inode, filepath.Base(filePath)}
	repositoryRoot := g.findTrackingRepository(filePath)
	if hiddenPath, wasHidden := g.hiddenPaths[fileID]; wasHidden {
		return hiddenPath != filePath || !g.isUserRepository(repositoryRoot)
	}
	if repositoryRoot == "" {
		g.hiddenPaths[fileID] = filePath
	}
	return repositoryRoot == ""
}

// addSourceTrees exposes paths read-only without their secrets, unless they exceed a limit.
func (g *secretGuard) addSourceTrees(rules ruleSet, paths []string) {
	g.closeScanners(paths)
	for _, path := range slices.Sorted(slices.Values(paths)) { // so that parent directories are processed first
		if rules.getAccess(path).isVisible() {
			continue
		}
		findings, ok := g.scanSourceTree(path)
		// A path that is already visible, such as a dependency cache, keeps its rules.
		isVisible := func(path string) bool { return rules.getAccess(path).isVisible() }
		findings.secretPaths = slices.DeleteFunc(findings.secretPaths, isVisible)
		findings.readDeniedPaths = slices.DeleteFunc(findings.readDeniedPaths, isVisible)
		findings.controlPaths = slices.DeleteFunc(findings.controlPaths, func(c controlPath) bool { return isVisible(c.path) })
		if !ok || len(findings.secretPaths)+len(findings.readDeniedPaths)+len(findings.controlPaths) > maxProtectedPaths {
			continue
		}
		rules.addRules(rule{path: path, access: accessReadOnly})
		g.hideFindings(rules, findings)
		for _, c := range findings.controlPaths {
			if c.id.path == "" && rules.getAccess(c.path) == accessReadOnly {
				rules.addRules(rule{path: c.path, access: accessReadOnly}) // lets protectCredentials find this repository and filter its config
			}
		}
	}
}

func (g *secretGuard) scanSourceTree(path string) (findings scanResult, ok bool) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		if secret.IsSecretFile(path) {
			findings.secretPaths = []string{path}
		}
		return findings, true
	}
	scanner, found := g.scannersByRoot[path]
	if !found {
		scanner = &protectedPathScanner{root: path, isReadDenied: g.policy.options.IsReadDenied}
		g.scannersByRoot[path] = scanner
	}
	if scanner == nil {
		return findings, false
	}
	findings, err := scanner.scanTree()
	if err != nil {
		scanner.watcher.Close()
		g.scannersByRoot[path] = nil
	}
	return findings, err == nil
}

func (g *secretGuard) closeScanners(retainedRoots []string) {
	maps.DeleteFunc(g.scannersByRoot, func(root string, scanner *protectedPathScanner) bool {
		isRetained := slices.Contains(retainedRoots, root)
		if !isRetained && scanner != nil {
			scanner.watcher.Close()
		}
		return !isRetained
	})
}
