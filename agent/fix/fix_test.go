package fix

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/snapshot"
)

const twoFindingSource = "BAD one\nkeep\nkeep 2\nkeep 3\nBAD two\n"

func TestOnlyImprovingRoundsAreKept(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	result := f.mustRunFix(Request{CheckCommand: lintScript, VerifyCommand: "grep -qx keep a.src || { echo keep is gone; exit 1; }"}, newRoundScript(
		combineSteps(newReplaceStep("a.src", "BAD one", "BAD one\nBAD more"), mockmodel.NewCallStep("write_file", "path", "new/b.src", "content", "x")),
		newReplaceStep("a.src", "BAD one", "good one"),
		newReplaceStep("a.src", "keep\nkeep 2\nkeep 3\nBAD", "good"),
		newReplaceStep("a.src", "BAD two", "good two"),
	))
	f.assertRounds("2 → 3, reverted", "2 → 1", "1 → 0, reverted", "1 → 0")
	f.assertOutcome(result, event.Answered, "2 → 0 in 4 rounds, 2 kept; changed a.src")
	f.assertPromptContains(1, "a.src:1: found BAD one", "3\tkeep 2\n")
	f.assertPromptContains(2, "more findings than it fixed", "It added: a.src:2: found BAD more")
	f.assertPromptContains(4, "made --verify fail", "keep is gone")
	if _, err := os.Stat(filepath.Join(f.root, "new")); err == nil {
		t.Error("the directory that a reverted round created still exists")
	}
	if cost := result.Done.Usage.Cost; cost < 0.079 || cost != f.runtime.Budget.SpentUsage().Cost {
		t.Errorf("eight requests cost %v", cost)
	}

	f.assertNoRedo()
	for range 2 {
		plan, err := f.runtime.Snapshots.PlanUndo(t.Context(), snapshot.Selection{SessionID: f.log.ID})
		if err == nil {
			_, err = plan.Apply(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	f.assertFile("a.src", twoFindingSource)
	if _, err := f.runtime.Snapshots.PlanUndo(t.Context(), snapshot.Selection{}); !errors.Is(err, snapshot.ErrNoChanges) {
		t.Errorf("a reverted round is still in the undo stack: %v", err)
	}
}

func TestCleanCheckNeedsNoModel(t *testing.T) {
	for _, checkScript := range []string{lintScript, "echo 'a.src:1: warning: meh'", "echo 'elsewhere.go:1: a log line'"} {
		f := newFixFixture(t, fileContents{"a.src": "good\n"})
		options := f.newOptions(Request{CheckCommand: checkScript}, nil)
		options.LoadModel = func() (llm.Model, error) { return nil, llm.ErrNoModel }
		result := Run(t.Context(), options)
		f.assertOutcome(result, event.Answered, "The check passes.")
		if result.UsageError != "" {
			t.Error(result.UsageError)
		}
	}
}

func TestUnusableCommandSendsNoModelRequest(t *testing.T) {
	for expected, request := range map[string]Request{
		"could not start (exit 127)":        {CheckCommand: "no-such-checker"},
		"could not start: ":                 {CheckCommand: "no-such-checker 2>&1 | sort"},
		"could not start (exit 126)":        {CheckCommand: "./a.src"},
		"crashed (exit 137)":                {CheckCommand: "echo a.src:1: bad; kill -9 $$"},
		"crashed: error: INTERNAL ERROR":    {CheckCommand: "echo 'a.src:1: error: INTERNAL ERROR'; exit 2"},
		"timed out after 50ms":              {CheckCommand: "sleep 600", Timeout: 50 * time.Millisecond},
		"printed over 32 MB":                {CheckCommand: "yes " + strings.Repeat("x", 1000)},
		"--verify command fails before any": {CheckCommand: lintScript, VerifyCommand: "false"},
		"--verify command could not start":  {CheckCommand: lintScript, VerifyCommand: "no-such-tests"},
		"secret files or outside":           {CheckCommand: "echo .env:1: bad; echo ../other.src:1: bad; exit 1"},
	} {
		f := newFixFixture(t, fileContents{"a.src": twoFindingSource, ".env": "A=1\n"})
		f.assertOutcome(f.mustRunFix(request, nil), event.Errored, expected)
		if len(f.model.Requests()) > 0 {
			t.Errorf("%s: unexpected model request", expected)
		}
	}
}

func TestRoundVerdicts(t *testing.T) {
	const twoStepCheck = "! grep -Hn FIRST a.src | sed 's/:FIRST/: first/' | grep . && {\n" + lintScript + "\n}"
	newCrashingCheck := func(script string) string { return "if grep -q good a.src; then " + script + "; fi\n" + lintScript }
	for name, test := range map[string]struct{ text, checkScript, oldText, newText, expected string }{
		"exposes findings":        {"SYNTAX\n" + twoFindingSource, lintScript, "SYNTAX", "good", "1 → 2"},
		"exposes the next error":  {"SYNTAX 1\nx\ny\nSYNTAX 2\n", lintScript, "SYNTAX 1", "good", "1 → 1"},
		"rewords a syntax error":  {"SYNTAX 1\nx\n", lintScript, "1", "2", "1 → 1, reverted"},
		"adds a syntax error":     {twoFindingSource, lintScript, "BAD one", "SYNTAX", "2 → 1, reverted"},
		"replaces a finding":      {twoFindingSource, lintScript, "BAD one", "BAD other", "2 → 2, reverted"},
		"reaches a later step":    {"FIRST\n" + twoFindingSource, twoStepCheck, "FIRST", "good", "1 → 2"},
		"breaks an earlier step":  {twoFindingSource, twoStepCheck, "BAD one", "FIRST", "2 → 1, reverted"},
		"kills the checker":       {twoFindingSource, newCrashingCheck("kill -9 $$"), "BAD one", "good", "2 → exit 137, reverted"},
		"leaves no finding":       {twoFindingSource, newCrashingCheck("echo oh; exit 2"), "BAD one", "good", "2 → exit 2, reverted"},
		"prints a stack trace":    {twoFindingSource, newCrashingCheck("echo a.src:5: bad; echo 'panic: oh'; exit 2"), "BAD one", "good", "2 → 1, reverted"},
		"pipes the output":        {twoFindingSource, "(" + lintScript + ") | sort", "BAD one", "good", "2 → 1"},
		"passes without findings": {twoFindingSource, "grep -q good a.src", "BAD one", "good", "exit 1 → exit 0"},
		"fails without findings":  {twoFindingSource, "grep -q best a.src", "BAD one", "good", "exit 1 → exit 1, reverted"},
		"prints color codes":      {twoFindingSource, "(" + lintScript + `) | while read -r l; do printf '\033[31m%s\033[0m\r\n' "$l"; done`, "BAD one", "good", "2 → 1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixFixture(t, fileContents{"a.src": test.text})
			f.mustRunFix(Request{CheckCommand: test.checkScript, MaxRounds: 1}, newRoundScript(newReplaceStep("a.src", test.oldText, test.newText)))
			f.assertRounds(test.expected)
			if isReverted := strings.HasSuffix(test.expected, "reverted"); isReverted != (f.readFile("a.src") == test.text) {
				t.Errorf("the file contains %q", f.readFile("a.src"))
			}
		})
	}
}

func TestVerifyMayInitiallyFailOnFindings(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "SYNTAX\n" + twoFindingSource})
	result := f.mustRunFix(Request{CheckCommand: lintScript, VerifyCommand: "! grep -q SYNTAX a.src && grep -q keep a.src", MaxRounds: 2},
		newRoundScript(newReplaceStep("a.src", "SYNTAX", "good"), newReplaceStep("a.src", twoFindingSource, "good\n")))
	f.assertRounds("1 → 2", "2 → 0, reverted")
	f.assertOutcome(result, event.Errored, "--max-rounds")

	f = newFixFixture(t, fileContents{"a.src": "SYNTAX\n"})
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript, VerifyCommand: "false"}, newRoundScript(newReplaceStep("a.src", "SYNTAX", "good"))), event.Errored, "--verify fails")
}

func TestFailedRoundsRotateBatchesAndStop(t *testing.T) {
	var source strings.Builder
	for i := range 500 {
		fmt.Fprintf(&source, "BAD %d;\n", i)
	}
	f := newFixFixture(t, fileContents{"a.src": source.String()})
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript()), event.Errored, "makes no progress")
	f.assertPromptContains(2, "found BAD 0;", "It changed no file")
	f.assertPromptContains(3, "found BAD 10;")
	if prompts := f.listRoundPrompts(); len(prompts) != maxConsecutiveFailures || len(prompts[0]) > 1000 {
		t.Errorf("%d rounds, the first prompt has %d bytes", len(prompts), len(prompts[0]))
	}

	f = newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.mustRunFix(Request{CheckCommand: "echo it broke; false"}, newRoundScript())
	f.assertRounds("no change", "no change", "no change")
	f.assertPromptContains(1, "it broke")
}

func TestFindingPathsResolveFromSubdirectories(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "top\n", "web/a.src": "inner\r\n", "deep/pkg/src/b.src": "\uFEFFdeep\n", "c.src": "absolute\n"})
	f.mustRunFix(Request{CheckCommand: "cd web && printf '%s:1: bad\n' a.src src/b.src \"$PWD/../c.src\" && false", MaxRounds: 1}, newRoundScript())
	f.assertPromptContains(1, "web/a.src:1: bad", "1\tinner\n", "deep/pkg/src/b.src:1", "1\tdeep\n", "\nc.src:1", "1\tabsolute\n")
}

func TestPromptOmitsSecretFiles(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource, ".env": "BAD hunter2\n", "../out.src": "BAD hunter2\n", "denied.src": "BAD hunter2\n"})
	f.writeFile("lint.sh", "grep -Hn BAD *.src .env ../out.src; false")
	f.runtime.Settings.Deny = []string{"read_file(denied.src)"}
	f.resetRuntime()
	for link, target := range map[string]string{"link.src": ".env", "away.src": "../out.src"} {
		if err := os.Symlink(target, filepath.Join(f.root, link)); err != nil {
			t.Fatal(err)
		}
	}
	result := f.mustRunFix(Request{CheckCommand: "sh lint.sh"}, newRoundScript(newReplaceStep("a.src", twoFindingSource, "good\n")))
	f.assertRounds("7 → 5")
	f.assertOutcome(result, event.Errored, "fix them manually")
	if strings.Contains(f.listRoundPrompts()[0], "hunter2") {
		t.Errorf("the prompt contains the secret:\n%s", f.listRoundPrompts()[0])
	}
}

// runAfterFirstEdit calls callback once, after the agent's first edit.
func (f *fixFixture) runAfterFirstEdit(callback func()) {
	f.onEvent = func(e event.Event) {
		if endEvent, ok := event.Unwrap(e).(event.ToolEnd); ok && endEvent.Tool == "replace_in_file" && callback != nil {
			callback()
			callback = nil
		}
	}
}

func TestRevertPreservesUserEdit(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.runAfterFirstEdit(func() { f.writeFile("a.src", f.readFile("a.src")+"BAD of mine\nBAD of mine\n") })
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 2}, newRoundScript(newReplaceStep("a.src", "BAD one", "BAD uno"), newReplaceStep("a.src", "BAD one", "good")))
	f.assertRounds("2 → 4, reverted", "4 → 3")
	f.assertFile("a.src", "good\nkeep\nkeep 2\nkeep 3\nBAD two\nBAD of mine\nBAD of mine\n")
	f.assertNoRedo()
}

func TestRevertConflictStopsLoop(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.runAfterFirstEdit(func() { f.writeFile("a.src", strings.Replace(twoFindingSource, "one", "mine", 1)) })
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript(newReplaceStep("a.src", "BAD one", "BAD uno"))), event.Errored, "could not be fully reverted")
	f.assertRounds("not reverted")
	f.assertFile("a.src", strings.Replace(twoFindingSource, "one", "mine", 1))
}

func TestCancellationRevertsRound(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	ctx, cancel := context.WithCancel(t.Context())
	f.runAfterFirstEdit(cancel)
	result := Run(ctx, f.newOptions(Request{CheckCommand: lintScript}, newRoundScript(newReplaceStep("a.src", "BAD one", "good"))))
	f.assertOutcome(result, event.Interrupted, "0 kept")
	f.assertFile("a.src", twoFindingSource)
}

func TestLimitsAndModelErrorsStopLoop(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.runtime.Budget.CostLimit = 0.01
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript(newReplaceStep("a.src", "BAD one", "good"))), event.CostLimit, "2 → 1 in 1 round")

	f = newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript(mockmodel.Step{HTTPStatus: 401, Text: "no key"})), event.Errored, "No key")
	f.assertRounds("no change")

	f = newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.runtime.Settings.MaxSteps = 1
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(newReplaceStep("a.src", "BAD one", "good"))), event.StepLimit, "2 → 1")
}

func TestOnlyExplicitCommandsArePreapproved(t *testing.T) {
	// The check simulates a user who saves a file while the agent runs it.
	const checkScript, verifyScript = "echo saved >> mine.txt; false", "mkdir -p built"
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.mustRunFix(Request{CheckCommand: checkScript, VerifyCommand: verifyScript, MaxRounds: 1}, newRoundScript(combineSteps(
		mockmodel.NewCallStep("run_check"), mockmodel.NewCallStep("bash", "command", checkScript), mockmodel.NewCallStep("bash", "command", verifyScript),
		mockmodel.NewCallStep("bash", "command", verifyScript+" && touch mark"), newReplaceStep("a.src", "one", "uno"),
	)))
	results := f.model.Requests()[1].Messages[2:]
	for i, expected := range []string{"exit 1", "exit 1", "exit 0", "Refused"} {
		if !strings.Contains(results[i].Text, expected) {
			t.Errorf("call %d returned %q, expected %q", i, results[i].Text, expected)
		}
	}
	f.assertFile("mine.txt", strings.Repeat("saved\n", 5))
}

func TestInvalidRequestIsUsageError(t *testing.T) {
	for expected, test := range map[string]struct {
		request Request
		mode    string
		files   fileContents
	}{
		"plan mode":         {Request{CheckCommand: "touch mark"}, "plan", fileContents{"a": ""}},
		"may not run":       {Request{CheckCommand: "touch denied"}, "edit", fileContents{"a": ""}},
		"specify a check":   {Request{}, "edit", fileContents{"a": ""}},
		"--allow run_check": {Request{}, "edit", fileContents{"go.mod": "module m\n"}},
		"--max-rounds":      {Request{CheckCommand: "true", MaxRounds: -1}, "edit", fileContents{"a": ""}},
	} {
		f := newFixFixture(t, test.files)
		f.runtime.Settings.Mode, f.runtime.Settings.Deny = test.mode, []string{"bash(touch denied)"}
		f.resetRuntime()
		if actual := Run(t.Context(), f.newOptions(test.request, nil)).UsageError; !strings.Contains(actual, expected) {
			t.Errorf("actual %q, expected %q", actual, expected)
		}
	}
}

func TestRevertUndoesCommandWrites(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource, "b.src": "good\n"})
	f.runtime.SetMode(config.ModeYolo)
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(mockmodel.NewCallStep("bash", "command", "mv a.src a.old; echo mine >> b.src")))
	f.assertRounds("reverted")
	f.assertFile("a.src", twoFindingSource)
	f.assertFile("a.old", "")
	f.assertNoRedo()
	f.assertBackup("reverted", "b.src", "good\nmine\n")
}

func TestGitHistoryCommandsAreDenied(t *testing.T) {
	for script, isDenied := range map[string]bool{"git commit -am x": true, "cd a && git -C b stash": true, "git diff": false, "git log --grep commit": false} {
		if err := rejectHistoryChanges(checkCommand{script: script}.newIntent()); (err != nil) != isDenied {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestPipelineFailureIsDetected(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: "(echo cannot read the settings; exit 2) 2>&1 | tee log | tail -5"}, newRoundScript()), event.Errored, "still fails")

	f = newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.mustRunFix(Request{CheckCommand: lintScript, VerifyCommand: "grep -x keep a.src | tail -5", MaxRounds: 1}, newRoundScript(newReplaceStep("a.src", "BAD one\nkeep\n", "good\n")))
	f.assertRounds("2 → 1, reverted")

	f.assertOutcome(f.mustRunFix(Request{CheckCommand: "grep NEVER a.src | wc -l | grep -w 0"}, nil), event.Answered, "passes")
	f.writeFile("sourced.sh", "false | true\n")
	f.assertOutcome(f.mustRunFix(Request{CheckCommand: ". ./sourced.sh"}, nil), event.Answered, "passes")
}

func TestVerifyRunsWhenOnlyIgnoredFilesChange(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "good\n", ".gitignore": "lib/\n", "lib/old": "content"})
	f.runtime.SetMode(config.ModeYolo)
	result := f.mustRunFix(Request{CheckCommand: "test -e lib/new", VerifyCommand: "test -e lib/old"}, newRoundScript(mockmodel.NewCallStep("bash", "command", "mv lib/old lib/new")))
	f.assertOutcome(result, event.Errored, "still fails")
	f.assertPromptContains(2, "made --verify fail")
	f.assertRawFiles(fileContents{"lib/old": "content", "lib/new": ""})
}
