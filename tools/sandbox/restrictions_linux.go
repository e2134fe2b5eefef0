package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/process"
)

const (
	apparmorSysctlPath = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	apparmorProgram    = "/usr/bin/bwrap" // the path to which bwrap-userns-restrict attaches
	apparmorHint       = "AppArmor restricts user namespaces. Load the bwrap-userns-restrict profile with `sudo apt install apparmor-profiles`, " +
		"`sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/` and " +
		"`sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"

	missingProcText = "/proc is empty in the sandbox, because this system refuses to mount a private one, as containers do. " +
		"ps, /dev/fd, /dev/stdout, <(...) and programs that locate themselves through /proc/self/exe, such as java and cargo, fail there. " +
		"To fix that, start the container with `--security-opt systempaths=unconfined` (Docker) or `--security-opt unmask=ALL` (Podman)"
)

// getFailureHint returns the next step after a self-test that printed output.
func (s *Sandbox) getFailureHint(output string) string {
	sysctlValue, _ := os.ReadFile(apparmorSysctlPath) // only Ubuntu's kernels have it
	return selectFailureHint(output, strings.TrimSpace(string(sysctlValue)), fspath.RealPath(s.program))
}

// selectFailureHint returns the AppArmor instructions if output shows a user namespace
// without capabilities, and otherwise backendHint. sysctlValue, the content of
// apparmorSysctlPath, is not sufficient: a container's seccomp filter can be the cause even if it is 1.
func selectFailureHint(output, sysctlValue, program string) string {
	isAppArmorError := slices.ContainsFunc([]string{
		"setting up uid map: Permission denied", "Failed RTM_NEWADDR: Operation not permitted", "Creating new namespace failed: Permission denied",
	}, func(fragment string) bool { return strings.Contains(output, fragment) })
	hint := apparmorHint
	switch {
	case !isAppArmorError || sysctlValue == "0":
		return backendHint
	case sysctlValue == "":
		hint = backendHint + ". On Ubuntu 24.04, this error means that " + hint
	}
	if program != apparmorProgram {
		hint += ". The profile applies only to " + apparmorProgram + ", so that must precede " + program + " on PATH"
	}
	return hint
}

// isProcMountRefused reports whether bubblewrap is denied permission to mount /proc, and
// works without it. The kernel refuses a new procfs if parts of the existing one are
// masked, as in a container. Any other failure may be temporary, so it does not count.
func (s *Sandbox) isProcMountRefused() bool {
	ctx, cancel := context.WithTimeout(context.Background(), selfTestTimeout)
	defer cancel()
	runBubblewrap := func(mountArgs ...string) (string, error) {
		args := slices.Concat([]string{"--unshare-all", "--ro-bind", "/", "/"}, mountArgs, []string{"/bin/sh", "-c", ":"})
		cmd := process.NewCommand(ctx, s.program, args...)
		cmd.Dir, cmd.Env = "/", []string{} // an empty environment selects untranslated error messages
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := runBubblewrap("--proc", "/proc")
	isDenied := strings.Contains(output, "Operation not permitted") || strings.Contains(output, "Permission denied")
	if err == nil || !isDenied || !strings.Contains(output, "Can't mount proc") {
		return false
	}
	_, err = runBubblewrap()
	return err == nil
}

// disableProcMount makes later commands run with an empty /proc. They must never see the
// host's /proc, which exposes other processes' environments, command lines and root
// directories. It closes the mount cache, because that namespace contains the host's /proc.
func (s *Sandbox) disableProcMount() {
	s.isProcDisabled = true
	s.closeMountCache()
	// Without /proc/self/exe, the go command finds its installation only through GOROOT.
	if path, err := exec.LookPath("go"); err == nil && lookupEnv(s.policy.env, "GOROOT") == "" {
		if goRoot := filepath.Dir(filepath.Dir(fspath.RealPath(path))); fspath.Exists(filepath.Join(goRoot, "pkg", "tool")) {
			s.policy.env = append(s.policy.env, "GOROOT="+goRoot)
		}
	}
}

// DescribeLimitation returns what a working sandbox lacks on this system, or "".
func (s *Sandbox) DescribeLimitation() string {
	if s.Check() != nil || !s.isProcDisabled {
		return ""
	}
	return missingProcText
}
