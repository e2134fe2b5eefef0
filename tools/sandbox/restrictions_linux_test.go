package sandbox

import (
	"strings"
	"testing"
)

func TestFailureHintNamesAppArmorOnlyIfItCanBeTheCause(t *testing.T) {
	const uidMapError = "bwrap: setting up uid map: Permission denied"
	for _, test := range []struct{ output, sysctlValue, expected string }{
		{uidMapError, "1", apparmorHint},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "1", apparmorHint},
		{"bwrap: Creating new namespace failed: Permission denied", "1", apparmorHint},
		{uidMapError, "", backendHint + ". On Ubuntu 24.04, this error means that " + apparmorHint},
		{uidMapError, "0", backendHint},
		{"bwrap: No permissions to create new namespace", "1", backendHint},
		{"it exposed a hidden file", "1", backendHint},
	} {
		if actual := selectFailureHint(test.output, test.sysctlValue, apparmorProgram); actual != test.expected {
			t.Errorf("output %q and sysctl %q: actual %q, expected %q", test.output, test.sysctlValue, actual, test.expected)
		}
	}
	if actual := selectFailureHint(uidMapError, "1", "/opt/conda/bin/bwrap"); !strings.Contains(actual, "only to /usr/bin/bwrap, so that must precede /opt/conda/bin/bwrap") {
		t.Errorf("the hint does not name the program: %s", actual)
	}
}
