package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"gantry/tools/fspath"
)

const (
	// ContainsDescendants reports whether a sandboxed command's output pipes close
	// only after all of its descendants have exited.
	ContainsDescendants = true

	backendProgram = "bwrap"
	backendHint    = "install bubblewrap and allow it to create user namespaces"
	// systemPaths are always exposed. /etc/resolv.conf may be a link into /run.
	systemPaths = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /sys /var/lib/dpkg /var/lib/rpm /var/lib/gems /var/lib/texmf " +
		"/var/lib/ca-certificates /var/cache/fontconfig /nix/store /gnu/store /run/current-system /run/opengl-driver /snap /home/linuxbrew/.linuxbrew"
)

// backend is the state that sandboxed commands share. A pointer is nil if the system
// does not support that feature.
type backend struct {
	namespaces     *sharedNamespaces
	broker         *broker
	mountCache     *mountCache // nil if namespaces is nil
	isProcDisabled bool        // /proc is empty in the sandbox; see disableProcMount
}

// initializeBackend sets up s.backend, and then disables its optional features one
// at a time until runSelfTest passes.
func (s *Sandbox) initializeBackend() error {
	s.namespaces, _ = s.createSharedNamespaces()
	s.broker, _ = startBroker(s.policy.tmpDir, s.policy.hostTmpDir)
	if s.namespaces != nil {
		s.mountCache = &mountCache{}
	}
	err := s.runSelfTest()
	if err != nil && s.isProcMountRefused() {
		s.disableProcMount()
		err = s.runSelfTest()
	}
	if err != nil && s.mountCache != nil {
		s.closeMountCache()
		err = s.runSelfTest()
	}
	if err != nil && s.namespaces != nil {
		s.namespaces.Close()
		s.namespaces = nil
		err = s.runSelfTest()
	}
	if s.broker != nil && (err != nil || !s.broker.hasHandledCall.Load()) {
		s.broker.Close()
		s.broker = nil
		err = s.runSelfTest()
	}
	return err
}

// SharesLoopback reports whether sandboxed commands can connect to each other over TCP.
func (s *Sandbox) SharesLoopback() bool { return s.Check() == nil && s.namespaces != nil }

func (s *Sandbox) closeMountCache() {
	if s.mountCache != nil {
		s.mountCache.Close()
		s.mountCache = nil
	}
}

func (s *Sandbox) closeBackend() {
	if s.mountCache != nil {
		s.mountCache.Close()
	}
	if s.namespaces != nil {
		s.namespaces.Close()
	}
	if s.broker != nil {
		s.broker.Close()
	}
}

// wrapCommand prefixes cmd with bubblewrap. The init process of the new PID
// namespace stays in cmd's process group, and killing it kills all descendants.
func (s *Sandbox) wrapCommand(cmd *exec.Cmd, rules ruleSet, hasNetwork bool) (startProcess func() error, releaseFiles func(), err error) {
	p := &s.policy
	effectiveRules := rules.listEffectiveRules()
	mountArgs := p.buildMountArgs(effectiveRules)
	var nsenterArgs []string
	if s.namespaces != nil && !hasNetwork {
		nsenterArgs = append(nsenterArgs, "--net="+getDescriptorPath(s.namespaces.networkNamespace))
	}
	var namespaceFile *os.File
	if s.mountCache != nil {
		namespaceFile, err = s.mountCache.openNamespace(mountArgs, effectiveRules, s.createMountNamespace)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot set up the sandbox's mounts: %w", err)
		}
		nsenterArgs = append(nsenterArgs, "--mount="+getDescriptorPath(namespaceFile))
		mountArgs = []string{"--dev-bind", "/", "/"} // reuses the cached mounts, with their flags unchanged
	}
	// The broker would allow connections to the host network's abstract sockets.
	hasBroker := s.broker != nil && !hasNetwork
	filterFile, err := openSeccompFilter(hasBroker)
	if err != nil {
		namespaceFile.Close()
		return nil, nil, err
	}
	args := slices.Concat([]string{fspath.RealPath(s.program), "--unshare-all", "--cap-drop", "ALL", "--seccomp", "3"}, mountArgs)
	if !s.isProcDisabled {
		args = append(args, "--proc", "/proc")
		if os.Geteuid() == 0 { // root could write to /proc/sys even without capabilities
			args = append(args, "--ro-bind", "/proc/sys", "/proc/sys")
		}
	}
	if hasNetwork || s.namespaces != nil {
		args = append(args, "--share-net")
	}
	if len(nsenterArgs) > 0 {
		args = slices.Concat(s.namespaces.buildNsenterArgs(nsenterArgs...), args)
	}
	cmd.Args = slices.Concat(args, []string{"--chdir", fspath.RealPath(cmd.Dir), "--", cmd.Path}, cmd.Args[1:])
	cmd.Path = cmd.Args[0]
	cmd.Env = append(p.buildEnv(hasNetwork), "TMPDIR="+p.hostTmpDir)
	cmd.ExtraFiles = []*os.File{filterFile}
	startProcess = cmd.Start
	if hasBroker {
		startProcess = func() error { return s.broker.runOnFilterThread(cmd.Start) }
	}
	return startProcess, func() {
		filterFile.Close()
		namespaceFile.Close()
	}, nil
}

// createMountNamespace returns a namespace with mountArgs, in which bubblewrap can nest.
func (s *Sandbox) createMountNamespace(mountArgs []string) (*os.File, error) {
	// The kernel lets a command mount a new /proc only if one is already visible.
	args := slices.Concat(s.namespaces.buildNsenterArgs(), []string{s.program, "--unshare-user"}, mountArgs, []string{"--bind", "/proc", "/proc"})
	namespaceFiles, err := openNamespaces(args, "mnt")
	if err != nil {
		return nil, err
	}
	return namespaceFiles[0], nil
}
