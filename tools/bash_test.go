package tools

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"gantry/tools/shell/shelltest"
	"gantry/tools/toolcall"
)

func TestBashReportsOutputAndExitStatus(t *testing.T) {
	fixture := newToolFixture(t).withShell()
	for _, testCase := range []struct {
		args, expectedText string
		isFailureExpected  bool
	}{
		{`{"command":"echo out; echo err >&2; exit 3"}`, "exit 3\nstdout:\nout\nstderr:\nerr\n", true},
		{`{"command":"true","timeout":1e30}`, "exit 0", false},
		{`{"command":"sleep 300","timeout":0.02}`, "timed out\n\nProcess tree killed after 20ms.", true},
		{`{"command":"sleep 300 & echo up"}`, "exit 0\nstdout:\nup\n\nA child is still running as job 1.", false},
	} {
		if actual := fixture.mustCall(NewBashTool(), json.RawMessage(testCase.args)); actual.Text != testCase.expectedText || actual.IsFailure != testCase.isFailureExpected {
			t.Errorf("%s: %+v", testCase.args, actual)
		}
	}
	for _, args := range []string{`{"command":" "}`, `{"command":"true","timeout":-1}`} {
		if _, err := fixture.prepareCall(NewBashTool(), json.RawMessage(args)); err == nil {
			t.Errorf("%s: expected a Prepare error", args)
		}
	}
}

func TestBashResultRespectsResultLimit(t *testing.T) {
	fixture := newToolFixture(t).withShell()
	fixture.env.MaxResultBytes = 4000
	actual := fixture.mustCall(NewBashTool(), json.RawMessage(`{"command":"seq 9999; seq 9999 >&2"}`))
	if len(actual.Text) > fixture.env.MaxResultBytes || strings.Count(actual.Text, "\n9999\n") != 2 || strings.Count(actual.Text, "bytes cut; all of it is in /") != 2 {
		t.Errorf("%d bytes: %q", len(actual.Text), actual.Text)
	}
}

func TestBashRunsAmendedCommand(t *testing.T) {
	fixture := newToolFixture(t).withShell()
	action := fixture.mustPrepare(NewBashTool(), json.RawMessage(`{"command":"touch marker\necho old","unsandboxed":true}`))
	if intent := action.Intent; intent.Effect != toolcall.EffectCommand || intent.Target != "touch marker …" || action.EditableText != intent.Command || intent.Dir != fixture.env.Dir {
		t.Errorf("%+v", intent)
	}
	amendedAction, err := action.Amend(toolcall.Amendment{Text: new("echo new\n")})
	if err != nil || amendedAction.Intent.Command != "echo new" || !amendedAction.Intent.IsUnsandboxed {
		t.Fatalf("%+v, %v", amendedAction, err)
	}
	expected := "The user changed the command. This ran instead:\necho new\n\nexit 0\nstdout:\nnew\n"
	if actual := fixture.mustRun(amendedAction); actual.Text != expected {
		t.Errorf("%q", actual.Text)
	}
	if _, err := os.Stat(fixture.env.Root + "/marker"); err == nil {
		t.Error("the original command ran")
	}
}

func TestOnlyRunOptionsControlSandboxing(t *testing.T) {
	fixture := newToolFixture(t, ".git/config", "").withShell()
	shelltest.RequireSandbox(t, fixture.env.Shell.CheckSandbox())
	action := fixture.mustPrepare(NewBashTool(), json.RawMessage(`{"command":"touch .git/x","unsandboxed":true}`))
	if actual := fixture.mustRunWithOptions(action, RunOptions{RequiresSandbox: true}); !actual.IsFailure || !strings.Contains(actual.Text, "unsandboxed: true") {
		t.Errorf("sandboxed: %+v", actual)
	}
	if actual := fixture.mustRun(action); actual.IsFailure {
		t.Errorf("unsandboxed: %+v", actual)
	}
}

func TestJobOutputAndKill(t *testing.T) {
	fixture := newToolFixture(t).withShell()
	result := fixture.mustCall(NewBashTool(), bashParams{Command: "until [ -e go ]; do sleep 0.01; done; echo ready; sleep 300", IsBackground: true})
	if result.IsFailure || result.Summary != "running as job 1" {
		t.Errorf("start: %+v", result)
	}
	fixture.writeFiles("go", "")
	pollJob := func() toolcall.Result { return fixture.mustCall(NewJobTool(), jobParams{1, "output"}) }
	for result = pollJob(); strings.Contains(result.Text, "No new output"); {
		result = pollJob()
	}
	if !result.IsPolling || result.Text != "running as job 1\nstdout:\nready\n" {
		t.Errorf("output: %+v", result)
	}
	killResult := fixture.mustCall(NewJobTool(), json.RawMessage(`{"id":1,"action":"kill"}`))
	for killResult.Summary == "stopping" {
		killResult = fixture.mustCall(NewJobTool(), jobParams{1, "kill"})
	}
	if killResult.Text != "stopped" || killResult.IsPolling || killResult.IsFailure {
		t.Errorf("kill: %+v", killResult)
	}
	if _, err := fixture.prepareCall(NewJobTool(), json.RawMessage(`{"id":2,"action":"output"}`)); err == nil {
		t.Error("expected an error for an unknown job ID")
	}
}
