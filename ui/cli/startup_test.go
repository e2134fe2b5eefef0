package cli_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gantry/agent/mockmodel"
)

func assertUsageError(t *testing.T, cmd *exec.Cmd, expected string) {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	if status := cmd.ProcessState.ExitCode(); status != 2 || !strings.Contains(string(output), expected) {
		t.Errorf("%v exited with status %d, expected 2 and %q:\n%s", cmd.Args, status, expected, output)
	}
}

func TestRunReportsConfigurationErrorsBeforeEOF(t *testing.T) {
	reader, writer, err := os.Pipe()
	assertNoError(t, err)
	defer reader.Close()
	defer writer.Close()
	newCommand := newCommandFactory(t, &mockmodel.Model{})
	for args, expected := range map[string]string{
		"run --mode invalid": "invalid", "run --agent missing": "missing", "run": "no model is configured", "run --continue": "no model is configured",
	} {
		cmd := newCommand(strings.Fields(args)...)
		cmd.Stdin, cmd.Env = reader, append(cmd.Env, "GANTRY_BASE_URL=", "GANTRY_MODEL=")
		assertUsageError(t, cmd, expected)
	}
}

// The session "missing" does not exist, so opening it before the usage checks
// would produce a different error.
func TestUsageErrorsPrecedeResume(t *testing.T) {
	newCommand := newCommandFactory(t, &mockmodel.Model{})
	assertUsageError(t, newCommand("run", "--resume", "missing"), "there is no prompt")
	assertUsageError(t, newCommand("--resume", "missing"), "the chat needs a terminal")
}
