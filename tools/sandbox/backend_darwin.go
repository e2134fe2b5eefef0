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
	// ContainsDescendants reports whether a sandboxed command's output pipes close
	// only after all of its descendants have exited.
	ContainsDescendants = false

	backendProgram = "/usr/bin/sandbox-exec"
	backendHint    = "it cannot run inside another sandbox"
	// systemPaths are always exposed. /System is not: Volumes/Data has user files.
	systemPaths = "/usr /bin /sbin /etc /dev /System/Library /System/Cryptexes /System/Volumes/Preboot /System/iOSSupport " +
		"/Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Perl /Library/Python /Library/Ruby /Library/Preferences " +
		"/Applications/Xcode.app /var/db/timezone /var/db/xcode_select_link /var/select /opt/homebrew /opt/local /nix/store"
)

// backend is the state that sandboxed commands share. It has no network state on
// macOS, where sandboxed commands cannot use sockets.
type backend struct {
	userDirs []string // macOS's per-user directories in which the sandbox has a subdirectory; see getUserDirSuffix
}

func (s *Sandbox) initializeBackend() error {
	ctx, cancel := context.WithTimeout(context.Background(), selfTestTimeout)
	defer cancel()
	// A failure affects only the programs that ignore $TMPDIR, so the sandbox starts anyway.
	for _, name := range []string{"DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"} {
		cmd := process.NewCommand(ctx, "/usr/bin/getconf", name)
		cmd.Env = []string{} // an inherited DIRHELPER_USER_DIR_SUFFIX would change the result
		output, err := cmd.Output()
		dir := strings.TrimSpace(string(output))
		if err == nil && filepath.IsAbs(dir) && os.Mkdir(filepath.Join(dir, s.policy.getUserDirSuffix()), 0o700) == nil {
			s.userDirs = append(s.userDirs, fspath.RealPath(dir))
		}
	}
	return s.runSelfTest()
}

func (s *Sandbox) closeBackend() {
	for _, dir := range s.userDirs {
		removePrivateDir(filepath.Join(dir, s.policy.getUserDirSuffix()))
	}
}

// SharesLoopback reports whether sandboxed commands can connect to each other over TCP.
func (*Sandbox) SharesLoopback() bool { return false }

// DescribeLimitation returns what a working sandbox lacks on this system, or "".
func (*Sandbox) DescribeLimitation() string { return "" }

func (*Sandbox) getFailureHint(string) string { return backendHint }

// wrapCommand prefixes cmd with sandbox-exec.
func (s *Sandbox) wrapCommand(cmd *exec.Cmd, rules ruleSet, hasNetwork bool) (startProcess func() error, releaseFiles func(), err error) {
	seatbelt := s.policy.buildSeatbeltCommand(rules, s.userDirs, hasNetwork)
	cmd.Args = slices.Concat([]string{s.program}, seatbelt.parameters, []string{"-p", seatbelt.profile, "--", cmd.Path}, cmd.Args[1:])
	cmd.Path = s.program
	cmd.Env = append(s.policy.buildEnv(hasNetwork), seatbelt.env...)
	return cmd.Start, func() {}, nil
}
