package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/fspath"
	"gantry/tools/process"
	"gantry/tools/shell/shelltest"
)

// RequireBroker skips the test if seccomp notifications are unsupported.
func RequireBroker(t *testing.T) {
	t.Helper()
	b, err := startBroker("", "")
	if err != nil {
		t.Skip(err)
	}
	b.Close()
}

// newTestSandbox returns a Sandbox for home/project, with home as $HOME. Its
// cleanup asserts that Close removes the private directory.
func newTestSandbox(t *testing.T, files ...string) *Sandbox {
	t.Helper()
	homeDir := filetest.CreateTempDir(t, append(files, "project/README", "")...)
	t.Setenv("HOME", homeDir)
	s := New(Options{Root: homeDir + "/project"}, nil, os.Environ)
	t.Cleanup(func() {
		s.Close()
		if fspath.Exists(s.policy.privateDir) {
			t.Errorf("%s exists after Close", s.policy.privateDir)
		}
	})
	shelltest.RequireSandbox(t, s.Check())
	return s
}

func runScript(t *testing.T, s *Sandbox, script string) (stdout string, err error) {
	t.Helper()
	var output strings.Builder
	cmd := process.NewCommand(t.Context(), "bash", "-c", script)
	cmd.Dir, cmd.Stdout = s.policy.root, &output
	launch, err := s.PrepareSandboxedCommand(cmd, false)
	if err != nil {
		t.Fatal(err)
	}
	defer launch.Finish()
	if err := launch.Start(); err != nil {
		t.Fatal(err)
	}
	err = cmd.Wait()
	return output.String(), err
}

func TestMountNamespaceIsReusedUntilARuleChanges(t *testing.T) {
	if _, err := exec.LookPath("nsenter"); err != nil {
		t.Skip(err)
	}
	s := newTestSandbox(t)
	if s.mountCache == nil {
		t.Fatal("the self-test failed with a prepared mount namespace")
	}
	_, _ = runScript(t, s, "true")
	firstNamespace := s.mountCache.namespace
	_, _ = runScript(t, s, "mkdir sub && touch sub/file")
	if _, err := runScript(t, s, "touch .env"); err != nil || s.mountCache.namespace != firstNamespace {
		t.Errorf("the namespace was rebuilt although no rule changed; error %v", err)
	}
	firstID, _ := os.Readlink(getDescriptorPath(firstNamespace))
	if _, err := runScript(t, s, "cat .env"); err == nil {
		t.Error(".env is readable after the rules changed")
	}
	for _, descriptorPath := range globPaths("/proc/self/fd", "*") {
		if id, _ := os.Readlink(descriptorPath); id == firstID {
			t.Errorf("%s still refers to the old namespace", descriptorPath)
		}
	}
}

func TestSandboxWithoutPreparedMounts(t *testing.T) {
	s := newTestSandbox(t, "diary", "private-content", "project/.env", "private-content")
	s.mountCache.Close()
	s.mountCache = nil
	if stdout, _ := runScript(t, s, "touch ~/a || touch .env || touch a && echo written; grep -rls private-content ~"); stdout != "written\n" {
		t.Errorf("stdout %q, expected only a write to the project", stdout)
	}
}
