package sandbox

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gantry/tools/fspath"
)

// maxProtectedPaths limits the project's rules, each of which needs a mount.
const maxProtectedPaths = 2000

// projectGuard protects the project paths that commands must not read or write.
// A mount can protect only an existing path, so the guard records a baseline and
// quarantines new paths. It renames them, since the user may have created them.
type projectGuard struct {
	policy *policy

	mu                  sync.Mutex
	scanner             protectedPathScanner
	secretGuard         secretGuard
	runningCommandCount int // the number of running sandboxed commands
	acceptedControlIDs  map[controlID]bool
	protectedTargets    map[string]string // the real path of each write-protected path in the baseline, or "" if it did not exist
	quarantinedPaths    []string          // new names of the quarantined paths that collectQuarantinedPaths has not returned yet
}

// runInitialScan scans the project, and returns the paths of its manifests.
func (g *projectGuard) runInitialScan() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.scanner = protectedPathScanner{root: g.policy.root, isReadDenied: g.policy.options.IsReadDenied, isWriteDenied: g.policy.options.IsWriteDenied}
	g.secretGuard = secretGuard{
		policy: g.policy, scannersByRoot: map[string]*protectedPathScanner{},
		hiddenPaths: map[hardLink]string{}, sandboxRepositories: map[inode]bool{},
	}
	_, _ = g.scanner.scanTree() // ignore the error: beginSandboxedCommand scans again and returns it
	return g.scanner.listManifests()
}

func (g *projectGuard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.scanner.watcher.Close()
	g.secretGuard.closeScanners(nil)
}

// beginSandboxedCommand registers a command, and adds the project and sourceTrees to rules.
func (g *projectGuard) beginSandboxedCommand(rules ruleSet, sourceTrees []string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quarantineNewControls()
	findings, err := g.scanner.scanTree()
	if err != nil {
		return err
	}
	g.secretGuard.addSourceTrees(rules, sourceTrees)
	baseRuleCount := len(rules)
	g.secretGuard.hideFindings(rules, findings)
	for _, c := range findings.controlPaths {
		if path := fspath.RealPath(c.path); g.policy.isInProject(path) && rules.getAccess(path) == accessWritable {
			rules.addRules(rule{path: path, access: accessReadOnly})
		}
	}
	writeProtectedPaths := g.listWriteProtectedPaths(findings)
	g.addReadOnlyRules(rules, writeProtectedPaths)
	if len(rules)-baseRuleCount > maxProtectedPaths {
		return fmt.Errorf("it has more than %d secret files, denied paths and repositories; deny directories instead of single files", maxProtectedPaths)
	}
	g.runningCommandCount++
	if g.runningCommandCount == 1 {
		g.recordBaseline(findings, writeProtectedPaths)
	}
	return nil
}

// listWriteProtectedPaths returns the project paths that a deny rule covers or
// that control which programs git runs. The latter need not exist.
func (g *projectGuard) listWriteProtectedPaths(findings scanResult) []string {
	paths := slices.Clone(findings.writeDeniedPaths)
	for _, c := range findings.controlPaths {
		if filepath.Base(c.path) == ".git" && !isInstalledPackage(c.path[len(g.policy.root):]) {
			paths = append(paths, g.policy.gitControlPathCache.ListPaths(filepath.Dir(c.path))...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return !g.policy.isInProject(path) || strings.Contains(path[len(g.policy.root):]+"/", "/.git/")
	})
}

// addReadOnlyRules makes paths read-only, and their ancestors mount points,
// since renaming an ancestor would let a command recreate the path.
func (g *projectGuard) addReadOnlyRules(rules ruleSet, paths []string) {
	var targetPaths []string
	for _, path := range paths {
		if target := fspath.RealPath(path); g.policy.isInProject(target) && fspath.Exists(target) {
			targetPaths = append(targetPaths, target)
		}
	}
	slices.Sort(targetPaths) // so that parent directories are processed first
	for _, target := range targetPaths {
		if rules.getAccess(target) != accessWritable {
			continue
		}
		rules.addRules(rule{path: target, access: accessReadOnly})
		for parentDir := filepath.Dir(target); len(parentDir) > len(g.policy.root); parentDir = filepath.Dir(parentDir) {
			rules.addRules(rule{path: parentDir, access: accessWritable})
		}
	}
}

// collectQuarantinedPaths returns the newly quarantined paths, and unregisters exitedCount sandboxed commands.
func (g *projectGuard) collectQuarantinedPaths(exitedCount int) (paths []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quarantineNewControls()
	g.runningCommandCount -= exitedCount
	paths, g.quarantinedPaths = g.quarantinedPaths, nil
	return paths
}

// beginUnsandboxedCommand quarantines new paths before the command uses them.
func (g *projectGuard) beginUnsandboxedCommand() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quarantineNewControls()
}

// endUnsandboxedCommand adds the command's new paths to the baseline.
func (g *projectGuard) endUnsandboxedCommand() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.runningCommandCount > 0 {
		findings, _ := g.scanner.scanTree()
		// Keep a new inert repository out of the baseline: running jobs can write it.
		findings.controlPaths = slices.DeleteFunc(findings.controlPaths, func(c controlPath) bool { return !g.acceptedControlIDs[c.id] && isInertRepository(c.path) })
		g.recordBaseline(findings, g.listWriteProtectedPaths(findings))
	}
	return nil
}

func (g *projectGuard) recordBaseline(findings scanResult, writeProtectedPaths []string) {
	g.protectedTargets = map[string]string{}
	for _, path := range writeProtectedPaths {
		g.protectedTargets[path] = resolveExistingPath(path)
	}
	g.acceptedControlIDs = map[controlID]bool{}
	for _, c := range findings.controlPaths {
		g.acceptedControlIDs[c.id] = true
	}
}

// quarantineNewControls quarantines each control or write-protected path that
// is not in the baseline. It rescans, as a renamed .git is a bare repository.
func (g *projectGuard) quarantineNewControls() {
	const maxPasses = 100 // limits the rescans, since a job may keep creating paths
	for passIndex, hasChanged := 0, g.runningCommandCount > 0; hasChanged && passIndex < maxPasses; passIndex++ {
		hasChanged = false
		findings, _ := g.scanner.scanTree() // if the tree is too large, the next command is rejected
		for _, c := range findings.controlPaths {
			switch {
			case g.acceptedControlIDs[c.id]:
			case isInertRepository(c.path):
				g.secretGuard.sandboxRepositories[c.id.inode] = true
			case g.quarantineControl(c) == nil:
				hasChanged = true
			}
		}
		for _, path := range g.listNewWriteProtectedPaths(findings) {
			if g.quarantineControl(controlPath{path: path}) == nil {
				hasChanged = true
			}
		}
	}
}

// listNewWriteProtectedPaths returns the write-protected paths that were
// created or redirected since recordBaseline. A new tracked file is exempt: a
// sandboxed command cannot change the index, so a checkout created it.
func (g *projectGuard) listNewWriteProtectedPaths(findings scanResult) []string {
	paths := slices.AppendSeq(slices.Clone(findings.writeDeniedPaths), maps.Keys(g.protectedTargets))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		target := resolveExistingPath(path)
		if target == "" || target == g.protectedTargets[path] || g.hasReadOnlyAncestor(path) {
			return true
		}
		return g.protectedTargets[path] == "" && g.secretGuard.isUserRepository(g.secretGuard.findTrackingRepository(path))
	})
}

// hasReadOnlyAncestor reports whether an ancestor of path is mounted read-only.
func (g *projectGuard) hasReadOnlyAncestor(path string) bool {
	for parentDir := filepath.Dir(path); g.policy.isInProject(parentDir); parentDir = filepath.Dir(parentDir) {
		if g.protectedTargets[parentDir] != "" {
			return true
		}
	}
	return false
}

// resolveExistingPath returns the real path of path, or "" if it is missing.
func resolveExistingPath(path string) string {
	if !fspath.Exists(path) {
		return ""
	}
	return fspath.RealPath(path)
}

// quarantineControl renames c to NAME.blocked-*, or makes it accessible for a
// rescan. It uses os.Root, since a job may replace a directory with a symlink.
func (g *projectGuard) quarantineControl(c controlPath) error {
	root, err := os.OpenRoot(g.policy.root)
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Join(".", strings.TrimPrefix(c.path, g.policy.root), c.headName)
	if c.isInaccessible {
		return restoreOwnerAccess(root, name)
	}
	newName := name + ".blocked-" + strings.ToLower(rand.Text()[:6])
	if err = root.Rename(name, newName); err != nil && restoreOwnerAccess(root, filepath.Dir(name)) == nil {
		err = root.Rename(name, newName)
	}
	if err != nil {
		return err
	}
	newPath := filepath.Join(g.policy.root, newName)
	g.protectedTargets[newPath] = resolveExistingPath(newPath) // a deny rule may match the new name too
	if !strings.Contains(filepath.Dir(name), ".blocked-") {
		g.quarantinedPaths = append(g.quarantinedPaths, newPath)
	}
	return nil
}

// restoreOwnerAccess adds mode 0700 to dir, and fails if it is already set.
func restoreOwnerAccess(root *os.Root, dir string) error {
	info, err := root.Lstat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&0o700 == 0o700 {
		return os.ErrPermission
	}
	return root.Chmod(dir, info.Mode()|0o700)
}
