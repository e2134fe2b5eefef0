//go:build unix

package sandbox_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gantry/tools/shell"
)

// TestSandboxAsUnprivilegedUser repeats the tests whose mounts and file modes behave differently for root.
func TestSandboxAsUnprivilegedUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run unprivileged")
	}
	newSandboxedRunner(t, shell.Options{})
	directory, err := os.MkdirTemp("", "unprivileged")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(directory)
	executablePath, _ := os.Executable()
	binary, err := os.ReadFile(executablePath)
	if err := errors.Join(err, os.Chmod(directory, 0o777), os.WriteFile(directory+"/test", binary, 0o755)); err != nil {
		t.Fatal(err)
	}
	const unprivilegedID = 65534
	cmd := exec.Command(directory+"/test", "-test.v", "-test.run", "^Test(SandboxWritesOnly|SandboxHides|GitReads|AllowlistTracks|Replaced|MountNamespace)")
	cmd.Dir, cmd.Env = directory, []string{"PATH=/usr/bin:/bin", "HOME=" + directory}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID}}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if strings.Contains(string(output), "--- SKIP") {
		t.Skipf("unprivileged user namespaces are unavailable:\n%s", output)
	}
}
