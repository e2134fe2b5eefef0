// Package sandbox restricts the file and network access of commands, with
// bubblewrap and seccomp on Linux and with sandbox-exec on macOS.
//
// The seccomp broker is hand-written because no standard mechanism allows only
// the sandbox's own Unix sockets, which tsx and Python's multiprocessing need:
// namespaces and mounts do not block a socket whose path is visible, and a
// seccomp filter cannot read the path.
package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"

	"gantry/tools/fspath"
	"gantry/tools/git"
)

// ErrClosed means that the Sandbox, or its owner, is closed.
var ErrClosed = errors.New("gantry is shutting down")

// Options configures a Sandbox. Paths are absolute, and functions may be nil.
type Options struct {
	Root      string // the project directory, which is writable
	OutputDir string // if set, the directory of saved command output, which is exposed read-only
	CacheDir  string // the directory for build caches; if empty, a temporary one that Close deletes
	// HiddenPaths contain gantry's credentials and state. Root, OutputDir, CacheDir
	// and ReadOnlyPaths stay visible even if they are below a hidden path.
	HiddenPaths   []string
	ReadOnlyPaths []string // additional paths to expose, such as the user's skills
	// IsReadDenied and IsWriteDenied select the paths to hide and to make
	// read-only. Their result for a path must not change.
	IsReadDenied, IsWriteDenied func(path string) bool
	// ListAllowedPaths returns readable paths outside Root. Each command calls it.
	ListAllowedPaths func() []string
	// IsSecretAllowed reports whether the user currently allows reading a secret path.
	IsSecretAllowed func(path string) bool
	GitControls     *git.ControlCache // finds the git hooks and configuration to protect; may be nil
}

// Sandbox applies one policy to a project's commands. It is safe for concurrent use.
type Sandbox struct {
	// Check initializes and tests the sandbox once, and returns why it is unavailable, or nil.
	Check     func() error
	setupOnce sync.Once // lets Close wait for, or prevent, initialization

	program      string // the path of bwrap or sandbox-exec
	policy       policy
	guard        projectGuard
	cleanupGroup sync.WaitGroup
	lastRules    atomic.Pointer[ruleSet] // the rules of the most recent sandboxed command
	backend
}

// New returns a Sandbox without any I/O. The caller must Close it. getEnv returns
// the environment of unsandboxed commands. If Root is a temporary worktree, whose
// manifests agents have written, mainCheckout supplies the local dependencies.
func New(options Options, mainCheckout *Sandbox, getEnv func() []string) *Sandbox {
	s := &Sandbox{policy: policy{options: options, mainCheckout: mainCheckout}}
	s.guard.policy = &s.policy
	s.Check = sync.OnceValue(func() error {
		err := ErrClosed
		s.setupOnce.Do(func() { err = s.setUpPolicy(getEnv()) })
		return err
	})
	return s
}

func (s *Sandbox) setUpPolicy(environ []string) (err error) {
	if err := s.policy.loadPaths(environ); err != nil {
		return err
	}
	s.cleanupGroup.Go(func() { removeStalePrivateDirs(s.policy.hostTmpDir) })
	s.program, err = s.findProgram(backendProgram)
	if err != nil {
		return err
	}
	manifests := s.guard.runInitialScan()
	if mainCheckout := s.policy.mainCheckout; mainCheckout == nil {
		s.policy.dependencies = s.policy.findLocalDependencies(manifests)
	} else if mainCheckout.Check() == nil {
		s.policy.dependencies = mainCheckout.policy.dependencies
	}
	return s.initializeBackend()
}

func (s *Sandbox) findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s was not found; %s", name, backendHint)
	}
	if s.policy.isInProject(path) || s.policy.isInProject(fspath.RealPath(path)) {
		return "", fmt.Errorf("%s is inside the project, so it cannot be trusted to sandbox it; remove its directory from PATH", path)
	}
	return path, nil
}

// Launch is a command that is registered with a Sandbox.
type Launch struct {
	Start func() error // starts the command; call it instead of exec.Cmd.Start
	// Finish must be called once, after the command's descendants have exited or if
	// it does not start. It returns the newly quarantined paths.
	Finish func() []string
}

// PrepareUnsandboxedCommand registers cmd without modifying it. Every unsandboxed command
// must be registered, so that the paths that it creates are not quarantined.
func (s *Sandbox) PrepareUnsandboxedCommand(cmd *exec.Cmd) Launch {
	s.guard.beginUnsandboxedCommand()
	return Launch{Start: cmd.Start, Finish: s.guard.endUnsandboxedCommand}
}

// PrepareSandboxedCommand rewrites cmd, which must have Dir set, to run in the sandbox.
// hasNetwork grants the host's network, including loopback, but no Unix socket.
func (s *Sandbox) PrepareSandboxedCommand(cmd *exec.Cmd, hasNetwork bool) (Launch, error) {
	if err := s.Check(); err != nil {
		return Launch{}, fmt.Errorf("the sandbox is unavailable: %w", err)
	}
	rules, sourceTrees := s.policy.buildBaseRules()
	if err := s.guard.beginSandboxedCommand(rules, sourceTrees); err != nil {
		return Launch{}, fmt.Errorf("the sandbox cannot protect this project: %w; ask to run the command unsandboxed", err)
	}
	var startProcess func() error
	var releaseFiles func()
	err := s.policy.protectCredentials(rules, hasNetwork)
	if err == nil {
		startProcess, releaseFiles, err = s.wrapCommand(cmd, rules, hasNetwork)
	}
	if err != nil {
		s.guard.collectQuarantinedPaths(1)
		return Launch{}, err
	}
	s.lastRules.Store(&rules)
	return Launch{Start: startProcess, Finish: func() []string {
		releaseFiles()
		return s.guard.collectQuarantinedPaths(1)
	}}, nil
}

// CollectQuarantinedPaths returns the newly quarantined paths while a command runs.
func (s *Sandbox) CollectQuarantinedPaths() []string { return s.guard.collectQuarantinedPaths(0) }

// Close releases the sandbox's resources and removes its temporary directory.
func (s *Sandbox) Close() {
	s.setupOnce.Do(func() {})
	s.closeBackend()
	s.guard.Close()
	if s.policy.privateDir != "" {
		removePrivateDir(s.policy.privateDir)
		s.policy.privateDirLock.Close()
	}
	s.cleanupGroup.Wait()
}
