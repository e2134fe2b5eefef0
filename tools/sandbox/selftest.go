package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gantry/tools/process"
)

const selfTestTimeout = 20 * time.Second

// selfTestScript prints the first policy violation. It runs no external program,
// because the self-test's sandbox does not hide the project's secrets.
const selfTestScript = `
fail() { echo "$1"; exit 1; }
exec 2>/dev/null
true >"$1.outside" && fail "it allowed a write outside the project"
true >"$1/new" && [ -w "$PWD" ] && [ -w "$TMPDIR" ] || fail "it denied a write to the project"
true >"$1/read-only" && fail "it allowed a write to a read-only file"
true <"$1/hidden" && fail "it exposed a hidden file"
true <"$1.absent" && fail "it exposed a file outside its allowlist"
read -r pid _ </proc/self/stat && [ "$pid" != $$ ] && fail "it exposed the host's /proc"
true 3<>"/dev/tcp/127.0.0.1/$2" && fail "it allowed a connection"
echo passed`

func (s *Sandbox) runSelfTest() error {
	probeDir := filepath.Join(s.policy.privateDir, "probe")
	rules, _ := s.policy.buildBaseRules()
	rules.addRules(rule{path: probeDir, access: accessWritable},
		rule{path: probeDir + "/read-only", access: accessReadOnly}, rule{path: probeDir + "/hidden", access: accessHidden})
	err := os.MkdirAll(probeDir, 0o700)
	for _, suffix := range []string{"/read-only", "/hidden", ".absent"} {
		err = cmp.Or(err, os.WriteFile(probeDir+suffix, nil, 0o600))
	}
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	ctx, cancel := context.WithTimeout(context.Background(), selfTestTimeout)
	defer cancel()
	var output strings.Builder
	cmd := process.NewCommand(ctx, "bash", "-pc", selfTestScript, "bash", probeDir, port)
	if cmd.Err != nil {
		return cmd.Err
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.policy.root, &output, &output
	startProcess, releaseFiles, err := s.wrapCommand(cmd, rules, false)
	if err != nil {
		return err
	}
	defer releaseFiles()
	if err = startProcess(); err == nil {
		err = cmd.Wait()
	}
	report := strings.TrimSpace(output.String())
	if err == nil && strings.HasSuffix(report, "passed") {
		return nil
	}
	return fmt.Errorf("%s failed its self-test (%s); %s", backendProgram, strings.TrimSpace(fmt.Sprint(report, " ", err)), s.getFailureHint(report))
}
