package team

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gantry/agent/event"
	"gantry/agent/mockmodel"
)

func TestNewFailureInMiddleOfLongOutputIsDetected(t *testing.T) {
	f := newTeamFixture(t, "check.sh", `pad() { yes "ok $(printf %0500d 0)" | head -n 1000; }
pad; grep -s BROKEN a.txt; pad
grep -qs done b.txt || { echo "error: not finished"; exit 1; }`)
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "BROKEN thing\n"), finishStep, newBashStep("echo fixed > a.txt")}, "b": {newWriteFileStep("b.txt", "done")}}
	f.mustRun(formatPlan("check: sh check.sh", "a: a.txt", "b: b.txt < a"), event.Answered)
	f.assertEqual(f.ReadFile("a.txt"), "fixed")
}

func TestKilledCheckIsNotReportedAsUnchanged(t *testing.T) {
	f := newTeamFixture(t, "check.sh", `grep -qs done b.txt || { echo "error: not finished"; exit 137; }`)
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}, "b": {newWriteFileStep("b.txt", "done")}}
	f.mustRun(formatPlan("check: sh check.sh", "a: a.txt", "b: b.txt < a"), event.Answered)
	f.assertContains(f.noticeText, "too incomplete to compare")
	f.assertOmits(f.noticeText, "no new failure")
}

func TestPipeDoesNotHideFailingCheck(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
	f.assertContains(f.mustRun(formatPlan("check: cat missing | tail -n 5", "a: a.txt"), event.Errored).Cause, "integration failed")
}

func TestCommandOutputIsRedacted(t *testing.T) {
	const apiKey = "sk-test-0123456789abcdefghij"
	const pemLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	f := newTeamFixture(t, "key.txt", apiKey+"\n-----BEGIN PRIVATE KEY-----\n"+pemLine+"\n-----END PRIVATE KEY-----\n")
	f.environment = map[string]string{"TAVILY_API_KEY": apiKey}
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
	done := f.mustRun(formatPlan("setup: cat key.txt\ncheck: printf 'error '; while read -r line; do echo $line; sleep 0.01; done < key.txt; false", "a: a.txt"), event.Errored)
	f.assertContains(f.getTaskMessages("integration"), "error [redacted")
	f.assertOmits(f.getTaskMessages("integration")+f.noticeText+done.Cause, apiKey, pemLine)
	f.AssertNoError(filepath.WalkDir(f.home, func(filePath string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(filePath); entry.Name() != "key.txt" {
			f.assertOmits(string(data), apiKey, pemLine)
		}
		return err
	}))
}

func TestTruncatedScaffoldIsContinued(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.scaffoldReplies = []mockmodel.Step{
		{Text: `[{"path": "first", "content": "1"}, {"path": "second", "content": "`, IsTruncated: true},
		mockmodel.NewTextStep(`2"}, {"path": "README", "content": ""}, {"path": "../x", "content": ""}]`),
		{HTTPStatus: 400, Text: "refused"},
	}
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("a.txt", "a")}}
	var warnings []string
	f.onEvent = func(run *Run, e event.Event) {
		if proposal, ok := e.(event.TeamProposal); ok {
			warnings = append(warnings, proposal.Warning)
			if len(warnings) == 1 {
				run.Runtime.Requests.Respond(proposal.RequestID, event.Answer{Text: "Change it"})
			} else {
				run.Runtime.Requests.Respond(proposal.RequestID, event.Answer{IsAllowed: true})
			}
		}
	}
	f.mustRun(formatPlan("check: 'true'", "a: a.txt"), event.Answered)
	f.assertEqual(f.ReadFile("first")+f.ReadFile("second"), "12")
	f.assertContains(warnings[0], `Dropped "README"`, `Dropped "../x"`)
	f.assertContains(warnings[1], "The scaffold is unchanged")
}

func TestRemainingPlaceholderIsReported(t *testing.T) {
	f := newTeamFixture(t, "README", "hi\n")
	f.stepsByTask = map[string][]mockmodel.Step{"a": {newWriteFileStep("test.py", "x")}}
	f.assertContains(f.mustRun(formatPlan("check: 'true'", "a: main.py test.py"), event.Answered).Answer, "still only placeholders: main.py\n")
}

func TestQuotedFailureKeepsColumn(t *testing.T) {
	result := checkResult{Output: "a.go:1:2: undefined: x\nb.go:3:4: undefined: y\n(exit 1)"}
	if actual := result.quoteFailure(listFingerprints(result.Output)[1:]); actual != "b.go:3:4: undefined: y" {
		t.Errorf("actual %q, expected the second line", actual)
	}
}
