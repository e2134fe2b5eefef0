// Package shelltest skips tests whose sandbox or programs are unavailable.
package shelltest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

const requireSandboxVariable = "GANTRY_TEST_REQUIRE_SANDBOX"

// CheckSandboxRequirement returns an error if sandboxErr is non-nil and GANTRY_TEST_REQUIRE_SANDBOX is set, as it is in CI.
func CheckSandboxRequirement(sandboxErr error) error {
	if sandboxErr == nil || os.Getenv(requireSandboxVariable) == "" {
		return nil
	}
	return fmt.Errorf("%s is set, and the sandbox is unavailable: %w", requireSandboxVariable, sandboxErr)
}

// RequireSandbox ends the test if sandboxErr is non-nil: as failed if GANTRY_TEST_REQUIRE_SANDBOX is set, otherwise as skipped.
func RequireSandbox(t testing.TB, sandboxErr error) {
	t.Helper()
	if err := CheckSandboxRequirement(sandboxErr); err != nil {
		t.Fatal(err)
	}
	if sandboxErr != nil {
		t.Skip(sandboxErr)
	}
}

// RequirePrograms skips the test unless each of programs is on PATH.
func RequirePrograms(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}
