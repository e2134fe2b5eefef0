package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/shell"
)

// wrapBubblewrap puts a bwrap on PATH that runs script before the real program.
func wrapBubblewrap(t *testing.T, script string) {
	newSandboxedRunner(t, shell.Options{}) // skips the test if there is no sandbox
	program, err := exec.LookPath("bwrap")
	if err != nil {
		t.Fatal(err)
	}
	dir := filetest.CreateTempDir(t)
	if err := os.WriteFile(filepath.Join(dir, "bwrap"), fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", script, program), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestSandboxStartsWithEmptyProcIfMountIsRefused(t *testing.T) {
	wrapBubblewrap(t, `case " $* " in *" --proc "*) echo "bwrap: Can't mount proc on /newroot/proc: Operation not permitted" >&2; exit 1;; esac`)
	r := newRunner(t, shell.Options{})
	if err := r.CheckSandbox(); err != nil || !strings.Contains(r.DescribeSandboxLimitation(), "/proc is empty") {
		t.Fatalf("CheckSandbox returned %v, and the limitation is %q", err, r.DescribeSandboxLimitation())
	}
	for _, script := range []string{
		`test -z "$(ls -A /proc)"`,
		fmt.Sprintf("! kill -0 %d", os.Getpid()),
		fmt.Sprintf("! test -e /proc/%d/environ && ! test -e /proc/%[1]d/root", os.Getpid()),
		"! mkdir /proc/self",
		"echo text >file",
		"! command -v go || go version",
	} {
		mustSucceed(t, r, shell.Command{Script: script, IsSandboxed: true})
		mustSucceed(t, r, shell.Command{Script: script, IsSandboxed: true, HasNetwork: true})
	}
}

func TestOtherFailureDoesNotDisableProc(t *testing.T) {
	for _, errorText := range []string{"Creating new namespace failed: Operation not permitted", "Can't mount proc on /newroot/proc: Cannot allocate memory", ""} {
		t.Run(errorText, func(t *testing.T) {
			wrapBubblewrap(t, fmt.Sprintf(`case " $* " in *" --proc "*) echo "bwrap: %s" >&2; exit 1;; esac`, errorText))
			if err := newRunner(t, shell.Options{}).CheckSandbox(); err == nil || !strings.Contains(err.Error(), errorText) {
				t.Errorf("CheckSandbox returned %v, expected bubblewrap's error", err)
			}
		})
	}
}

func TestSelfTestRejectsHostProc(t *testing.T) {
	wrapBubblewrap(t, `for argument; do shift; case "$argument" in --proc) set -- "$@" --ro-bind /proc;; *) set -- "$@" "$argument";; esac; done`)
	if err := newRunner(t, shell.Options{}).CheckSandbox(); err == nil || !strings.Contains(err.Error(), "it exposed the host's /proc") {
		t.Errorf("CheckSandbox returned %v", err)
	}
}

func TestCompleteSandboxHasNoLimitation(t *testing.T) {
	r := newSandboxedRunner(t, shell.Options{})
	if exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run() != nil {
		t.Skip("this system refuses --proc")
	}
	if limitation := r.DescribeSandboxLimitation(); limitation != "" {
		t.Error(limitation)
	}
	mustSucceed(t, r, shell.Command{Script: "test -e /proc/self/exe", IsSandboxed: true})
}
