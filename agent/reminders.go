package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gantry/agent/event"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/shell"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// RecordPrompt adds request to the history as a prompt and a checkpoint,
// without running a turn. The caller reports the outcome with AddReminder.
func (a *Agent) RecordPrompt(request string) {
	a.reportUndos()
	a.emit(event.Prompt{ID: event.NewID(), Text: request, Timestamp: time.Now()})
}

// AddReminder appends reminder to the history, for the next model request.
func (a *Agent) AddReminder(reminder event.Reminder) {
	a.reportUndos()
	reminder.Timestamp = time.Now()
	a.emit(reminder)
}

const (
	planModeOnReminder  = "Plan mode is on: you can read, but not edit files or run commands that change things. Work out a plan and present it."
	planModeOffReminder = "Plan mode is off: you can edit files and run commands again."
)

// reportPlanMode tells the model when plan mode starts or ends, in a reminder,
// because changing the system prompt would invalidate the prompt cache.
func (a *Agent) reportPlanMode() {
	a.mu.Lock()
	wasPlanMode := a.history.isPlanMode
	a.mu.Unlock()
	if isPlanMode := a.runtime.Mode() == config.ModePlan; isPlanMode && !wasPlanMode {
		a.emit(event.Reminder{Text: planModeOnReminder, IsPlanMode: new(true)})
	} else if wasPlanMode && !isPlanMode {
		a.emit(event.Reminder{Text: planModeOffReminder, IsPlanMode: new(false)})
	}
}

// jobExitOutputLimit limits the output quoted in a job exit reminder, in bytes.
const jobExitOutputLimit = 2000

// reportJobExits sends a reminder for each unreported exit of a background job.
// It does nothing in a subagent, so that the longer-lived parent is told.
func (t *turn) reportJobExits() {
	if t.parentTurn != nil {
		return
	}
	for _, exit := range t.runtime.Tree.Shell.TakeUnreportedExits() {
		text := DescribeJobExit(exit)
		output := strings.TrimSpace(exit.Output)
		if len(output) > jobExitOutputLimit {
			text += " The job tool returns more of its output."
		}
		if output != "" {
			text += " Unread output:\n" + textfmt.TruncateMiddle(output, jobExitOutputLimit)
		}
		t.emit(event.Reminder{Text: text})
	}
}

// DescribeJobExit returns one sentence about exit, for the model and the user.
func DescribeJobExit(exit shell.JobExit) string {
	return fmt.Sprintf("Job %d (%s) is no longer running: %s.", exit.ID, textfmt.TruncateToFirstLine(exit.Script, toolcall.MaxTargetBytes), exit.Summary)
}

// newCheckReminder returns the interceptor that continues the turn, once, if
// the model answers without having run the check since its last edit.
func (t *turn) newCheckReminder() Interceptor {
	checkCommand, wasSent := t.env.ConfiguredCheck, false
	return Interceptor{
		AfterRun: func(_ context.Context, call *Call, endEvent *event.ToolEnd) {
			if call.Action == nil {
				return
			}
			intent := call.Action.Intent
			t.updateTotals(func(totals *turnTotals) {
				switch {
				case intent.Effect == toolcall.EffectWrite && endEvent.Status == event.Succeeded:
					totals.hasUncheckedEdits = true
				case call.Tool.RunsCheck, checkCommand != "" && strings.Contains(intent.Command, checkCommand):
					totals.hasUncheckedEdits = false
				}
			})
		},
		AfterTurn: func(context.Context) *event.Reminder {
			i := slices.IndexFunc(t.tools, func(tool tools.Tool) bool { return tool.RunsCheck })
			if !t.totals.hasUncheckedEdits || wasSent || checkCommand == "" || t.turnOptions.ShouldSkipCheckReminder || i < 0 {
				return nil
			}
			wasSent = true
			return &event.Reminder{
				Text:  "You edited files and have not run the check since. Call " + t.tools[i].Name + ", and fix what it reports before you finish.",
				Label: "Reminded the model to run the check",
			}
		},
	}
}
