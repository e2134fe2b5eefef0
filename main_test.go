package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gantry/ui/e2etest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"gantry": main})
}

// TestScenarios runs each script in testdata/scenarios against the real program.
func TestScenarios(t *testing.T) {
	testscript.Run(t, e2etest.NewParams("testdata/scenarios"))
}
